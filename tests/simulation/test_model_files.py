import base64
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.log.log import NO_TIME

pytestmark = pytest.mark.usefixtures("few_copies")

# Models of a simulated log, saved in the first format. Never regenerate them.
# Beside each is the log that version 0.2.0.dev0 simulated from it.
FROZEN = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("name", ["markov", "mood"])
def test_the_first_format_still_opens_and_simulates_the_same(name):
    model = at.load_model(FROZEN / f"{name}.json")
    simulated = model.simulate(seed=1).to_frame()
    expected = pl.read_csv(FROZEN / f"{name}-seed-1.csv")
    assert simulated.with_columns(pl.col("time").dt.epoch("s")).equals(expected)


@pytest.mark.parametrize("name", ["markov", "mood"])
def test_the_first_format_draws_new_users_and_saves_without_the_real_ones(tmp_path, name):
    model = at.load_model(FROZEN / f"{name}.json")
    simulated = model.simulate(seed=1)
    assert simulated.user_ids.str.starts_with("simulated-").all()
    again = at.load_model(model.save(tmp_path / "model.json"))
    assert again.simulate(seed=1).to_frame().equals(simulated.to_frame())
    assert "template" not in json.loads((tmp_path / "model.json").read_text())


@pytest.mark.parametrize("name", ["markov", "mood"])
def test_the_second_format_still_opens(name):
    model = at.load_model(FROZEN.with_name("version-2") / f"{name}.json")
    assert model.parameters == at.load_model(FROZEN / f"{name}.json").parameters
    assert len(model.simulate()) == 60


@pytest.mark.parametrize("name", ["markov", "mood"])
def test_a_saved_model_is_the_same_whoever_has_which_history(tmp_path, name):
    log = at.planted(users=20, items=100, events=800, memory=0.5)
    model = at.fit(log, name, per_user=name == "markov")
    renamed = replace(log, user=log.n_users - 1 - log.user, user_ids="other " + log.user_ids)
    other = at.fit(renamed, name, per_user=True) if name == "markov" else model.applied_to(renamed)
    first, second = (at.load_model(each.save(tmp_path / "m.json")) for each in (model, other))
    assert first.simulate().to_frame().equals(second.simulate().to_frame())
    record = json.loads((tmp_path / "m.json").read_text())
    texts = re.findall(r'"(UEFSM[^"]*)"', json.dumps(record))  # Parquet's mark, in base 64
    tables = [pl.read_parquet(base64.b64decode(text)) for text in texts]
    assert len(tables) > 5 and max(map(len, tables)) < len(log)
    assert not any("other" in table.write_csv() for table in tables)


@pytest.mark.parametrize("name", ["markov", "mood"])
def test_a_loaded_model_simulates_as_the_original(tmp_path, name):
    log = at.planted(users=40, items=200, events=2000, memory=0.5)
    rows = np.arange(len(log))
    log = replace(
        log,
        rating=np.where(rows % 9, log.rating, np.nan),
        time=np.where(rows % 11, log.time, NO_TIME),
        columns=pl.DataFrame({"visit": rows // 5, "unused": rows}),
        session_column="visit",
        item_ids=log.item_ids.str.strip_prefix("i"),
        id_types={"item": pl.Int32()},
    )
    model = at.fit(log, name, per_user=name == "markov", seed=np.int64(3))
    loaded = at.load_model(model.save(tmp_path / "model.json"))
    assert (loaded.parameters, loaded.settings) == (model.parameters, model.settings)
    assert loaded.simulate(seed=5).to_frame().equals(model.simulate(seed=5).to_frame())
    events = loaded.simulate().to_frame()
    assert events.columns == ["user", "item", "rating", "time", "session"]
    assert events["item"].dtype == pl.Int32


def test_a_model_never_overwrites_its_source(tmp_path):
    source = tmp_path / "ratings.csv"
    source.write_bytes((FROZEN / "mood-seed-1.csv").read_bytes())
    model = at.fit(at.read(source), min_events=5)
    assert model.simulate().origin.files == (source,)
    with pytest.raises(at.InputError, match="is an input"):
        model.save(source)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda record: record.update(format_version=3), "newer"),
        (lambda record: record.update(format="other"), "not a saved model"),
        (lambda record: record.update(model="mood"), "damaged"),
        (lambda record: record.update(parameters=[1, 2]), "damaged"),
        (lambda record: record["parameters"].update(sigma_ss=1e9), "sigma_ss must be"),
        (lambda record: record["tables"].pop("items"), "damaged"),
        (lambda record: record["tables"].update(scale="AAAA"), "damaged"),
        (lambda r: r["template"].update(item_ids=r["template"]["user_ids"]), "damaged"),
    ],
)
def test_a_damaged_file_gets_a_message(tmp_path, damage, message):
    record = json.loads((FROZEN / "markov.json").read_text())
    damage(record)
    (tmp_path / "model.json").write_text(json.dumps(record))
    with pytest.raises(at.InputError, match=message):
        at.load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record["timelines"].update(tick=0),
        lambda record: record["timelines"].pop("lengths"),
        lambda record: record["choices"].update(user_spread="wide"),
        lambda record: record.update(item_ids=record["choices"]["scale"]),
        lambda record: record.update(choices=None),
    ],
)
def test_a_damaged_file_of_the_second_format_gets_a_message(tmp_path, damage):
    record = json.loads((FROZEN.with_name("version-2") / "mood.json").read_text())
    damage(record)
    (tmp_path / "model.json").write_text(json.dumps(record))
    with pytest.raises(at.InputError, match="damaged"):
        at.load_model(tmp_path / "model.json")


def test_other_files_get_a_message(tmp_path):
    for path in (tmp_path, tmp_path / "missing.json", FROZEN / "mood-seed-1.csv"):
        with pytest.raises(at.InputError, match=path.name):
            at.load_model(path)
