import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.log.log import NO_TIME

# Models of a simulated log, saved in the first format. Never regenerate them.
FROZEN = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("name", ["markov", "mood"])
def test_the_first_format_still_opens_and_simulates_the_same(name):
    simulated = at.load_model(FROZEN / f"{name}.json").simulate(seed=1).to_frame()
    expected = pl.read_csv(FROZEN / f"{name}-seed-1.csv")
    assert simulated.with_columns(pl.col("time").dt.epoch("s")).equals(expected)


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
    )
    model = at.fit(log, name, per_user=name == "markov", seed=np.int64(3))
    loaded = at.load_model(model.save(tmp_path / "model.json"))
    assert (loaded.parameters, loaded.settings) == (model.parameters, model.settings)
    assert loaded.simulate(seed=5).to_frame().equals(model.simulate(seed=5).to_frame())
    assert loaded.simulate().columns.held.equals(log.columns.select("visit"))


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
        (lambda record: record.update(format_version=2), "newer"),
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


def test_other_files_get_a_message(tmp_path):
    for path in (tmp_path, tmp_path / "missing.json", FROZEN / "mood-seed-1.csv"):
        with pytest.raises(at.InputError, match=path.name):
            at.load_model(path)
