"""Saved models."""

import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import aftertaste as at
from aftertaste.recommenders.models.builtin import BUILT_IN
from tests.narrow_numbers import ROUNDING

FROZEN = Path(__file__).parent / "version-1"
SESSIONS = [[1003, 1001, 1007], [1020]]


def simulated_shop():
    log = at.planted(users=60, items=40, events=900, taste=0.6, groups=3)
    events = log.to_frame().with_columns(
        user=pl.format("shopper-{}", "user"),
        item=pl.Series(log.item + 1000),
        session=pl.format("visit-{}", pl.int_range(len(log)) // 3),
    )
    log = at.read(events["user", "item", "rating", "time", "session"])
    return replace(log, item_attributes=pl.DataFrame({"title": "Item " + log.item_ids}))


@pytest.fixture(scope="module")
def log():
    return simulated_shop()


@pytest.fixture(scope="module")
def saved(log, tmp_path_factory):
    return at.train(log, "recency").save(tmp_path_factory.mktemp("models") / "shop.model")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, target, **changes):
    found = members(path)
    found["model.json"] = json.dumps(json.loads(found["model.json"]) | changes)
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in found.items():
            archive.writestr(name, data)
    return target


@pytest.mark.parametrize("method", [*BUILT_IN, "hybrid(0.4)", "ease(3, item=0)"])
def test_a_saved_model_gives_the_same_lists_with_or_without_its_users(log, method, tmp_path):
    model = at.train(log, method, min_rating=2)
    loaded = at.load_model(model.save(tmp_path / "shop.model"))
    assert loaded.recommend().equals(model.recommend())
    new = {log.user_ids[0]: [1005]}
    assert loaded.recommend(histories=new).equals(model.recommend(histories=new))
    anonymous = at.load_model(loaded.save(tmp_path / "open.model", anonymous=True))
    assert_frame_equal(anonymous.recommend(histories=SESSIONS), model.recommend(histories=SESSIONS))


@pytest.mark.parametrize("method", BUILT_IN)
def test_an_anonymous_file_holds_nothing_by_user_or_event(log, method, tmp_path):
    path = at.train(log, method).save(tmp_path / "open.model", anonymous=True)
    by_user = {log.n_users, log.n_users + 1, len(log), len(log.links)}
    for name, data in members(path).items():
        if name.endswith(".npy"):
            assert not by_user & set(np.load(io.BytesIO(data)).shape), name
        elif name.endswith(".parquet"):
            table = pl.read_parquet(data)
            assert len(table) in (0, log.n_items), name
            data = table.write_csv().encode()
        assert b"shopper-" not in data and b"visit-" not in data
    with pytest.raises(at.InputError, match="without its users"):
        at.load_model(path).recommend(users=log.user_ids[0])


def test_the_command_line_gives_the_same_lists_in_a_fresh_process(log, saved, tmp_path):
    stock = log.items_of()[::2]
    stock.to_frame().with_columns(left=3).write_csv(tmp_path / "stock.csv")
    (tmp_path / "new.csv").write_text("user,item\nguest,1001\nguest,1003\n", encoding="utf-8")
    command = "recommend --histories new.csv --candidates stock.csv --explain -o lists.parquet"
    subprocess.run(
        [sys.executable, "-m", "aftertaste", *command.split(), saved], cwd=tmp_path, check=True
    )
    expected = at.train(log, "recency").recommend(
        histories={"guest": [1001, 1003]}, candidates=stock
    )
    assert pl.read_parquet(tmp_path / "lists.parquet").equals(expected)


@pytest.mark.parametrize("path", sorted(FROZEN.glob("*.model")), ids=lambda path: path.stem)
def test_files_of_the_first_format_still_give_their_lists(path):
    """They were trained on `simulated_shop`, and must never be written again."""
    expected = pl.read_csv(FROZEN / "lists.csv").filter(model=path.stem)
    found = at.load_model(path).recommend(3, histories=SESSIONS)
    assert found["item"].to_list() == expected["item"].to_list()
    rounded = path.stem.startswith("auto")  # its operators go to half precision as they load
    np.testing.assert_allclose(found["score"], expected["score"], ROUNDING if rounded else 1e-4)


def test_a_file_of_the_first_format_still_knows_its_users():
    lists = at.load_model(FROZEN / "recency.model").recommend(2)
    assert len(lists) == 120 and set(lists["source"]) == {"model"}
    assert lists["title"].equals("Item " + lists["item"].cast(pl.String), check_names=False)


def test_a_later_change_of_defaults_leaves_a_saved_model_alone(saved):
    parameters = json.loads(members(saved)["model.json"])["parameters"]
    assert parameters == {"half_life": 2.0, "lambda_": 0.3, "floor": 0.003}


@pytest.mark.parametrize("changes", [{"format_version": 3}, {"method": "os:getcwd"}])
def test_a_newer_file_is_refused(saved, tmp_path, changes):
    with pytest.raises(at.InputError, match="newer aftertaste"):
        at.load_model(rewritten(saved, tmp_path / "new.model", **changes))


def test_a_damaged_file_is_refused_or_unharmed(saved, tmp_path):
    data, path = saved.read_bytes(), tmp_path / "damaged.model"
    expected = at.load_model(saved).recommend()
    for size in 0, 1, 100, len(data) - 30:
        path.write_bytes(data[:size])
        with pytest.raises(at.InputError, match="damaged"):
            at.load_model(path)
    for place in range(0, len(data), len(data) // 150):
        path.write_bytes(data[:place] + bytes([data[place] ^ 255]) + data[place + 1 :])
        try:
            model = at.load_model(path)
        except at.InputError as error:
            assert "damaged" in str(error)
        else:
            assert model.recommend().equals(expected)


def test_a_saved_result_is_no_model(log, tmp_path):
    with pytest.raises(at.InputError, match="is a saved result, not a trained model"):
        at.load_model(at.describe(log).save(tmp_path / "log.aftertaste"))
