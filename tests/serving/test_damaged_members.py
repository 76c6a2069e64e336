"""A model file that is a sound zip, but whose members disagree, is refused."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.recommenders.auto.examples import RankerExamples
from aftertaste.recommenders.models.builtin import BUILT_IN
from tests.logs import make_log
from tests.serving.test_storage import FROZEN, members, simulated_shop

# Any length of these is a sound model; and any value of those, which are times or amounts.
ANY_LENGTH = "trends.leaders", "trends.lags"
ANY_HIGH_VALUE = "now", "end", "grain", "lags", "stream times"
ANY_LOW_VALUE = "now", "times"


def damaged_arrays(name, array):
    """What was done, and the array."""
    yield "another type", array.astype({"f": "c8", "U": "S"}.get(array.dtype.kind, "f4"))
    yield "another axis", array[None]
    for axis in range(array.ndim * (not name.endswith(ANY_LENGTH)) * bool(array.size)):
        yield f"shorter on {axis}", np.delete(array, -1, axis)
        yield f"longer on {axis}", np.append(array, array.take([-1], axis), axis)
    values = [np.nan] if array.dtype.kind == "f" else []
    if array.dtype == np.uint16:  # the infinities, in half precision
        values += [0x7F80, 0xFF80]
    if array.dtype.kind == "i" and name not in ("method/ridge", "method/item", "method/user"):
        values += [] if name.endswith(ANY_HIGH_VALUE) else [np.iinfo(array.dtype).max]
        values += [] if name.endswith(ANY_LOW_VALUE) else [-2]
    for value in values if array.size else ():
        changed = array.copy()
        changed.flat[array.size // 2] = value
        yield f"holds {value}", changed


def damaged_tables(name, table):
    if name == "id_types" or table.is_empty():
        return
    yield "shorter", table.head(-1)
    yield "longer", pl.concat([table, table.tail(1)])
    if name in ("users", "items"):
        yield "an id twice", pl.concat([table.head(-1), table.head(1)])
    if name == "events":
        yield "reversed", table.reverse()
        for column in ("user", "item", "time", "rating"):
            yield f"no {column}", table.drop(column)
            yield f"{column} narrowed", table.cast({column: pl.Float32})
        for column in ("user", "item"):
            for shift in (-1, 1):
                yield f"{column} moved by {shift}", table.with_columns(pl.col(column) + shift)


def damaged_members(sound):
    """A member's name, what was done, and its new bytes or None."""
    for member, data in sound.items():
        name, _, kind = member.rpartition(".")
        if name != "attributes":  # which a model need not have
            yield member, "missing", None
        if kind == "npy":
            for what, array in damaged_arrays(name, np.load(io.BytesIO(data))):
                np.save(file := io.BytesIO(), array)
                yield member, what, file.getvalue()
        elif kind == "parquet":
            for what, table in damaged_tables(name, pl.read_parquet(data)):
                table.write_parquet(file := io.BytesIO())
                yield member, what, file.getvalue()


def opens(found, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in found.items():
            if data is not None:
                archive.writestr(name, data)
    try:
        at.load_model(path)
    except at.InputError as error:
        assert "damaged" in str(error)
        return False
    return True


def unnoticed(path, folder, only=""):
    sound, target = members(path), folder / "damaged.model"
    assert opens(sound, target)
    chosen = {name: data for name, data in sound.items() if name.startswith(only)}
    assert chosen
    return [
        (name, what)
        for name, what, data in damaged_members(chosen)
        if opens(sound | {name: data}, target)
    ]


@pytest.fixture(scope="module")
def log():
    return simulated_shop()


@pytest.mark.parametrize("anonymous", [False, True])
@pytest.mark.parametrize("method", [name for name in BUILT_IN if name != "auto"])
def test_a_methods_arrays(log, method, anonymous, tmp_path):
    path = at.train(log, method).save(tmp_path / "shop.model", anonymous=anonymous)
    assert not unnoticed(path, tmp_path, "method/")


def test_the_arrays_of_auto(log, monkeypatch, every_family):
    """In memory, since there are a thousand cases."""
    monkeypatch.setattr("aftertaste.recommenders.auto.ranker._FEWEST_FOR_GATES", 1)
    # A ranker stays only if it lowers the loss.
    losses = iter(range(0, -1000, -1))
    monkeypatch.setattr(RankerExamples, "losses", lambda self, _: np.full(len(self), next(losses)))
    model = at.train(log, repeats=True, split="leave-last-out")._contents.fitted.model
    state = model.state(anonymous=False)
    groups = "ranker.gated", "repeats.", "visit.", "taste.across", "order.ridge", "trends."
    groups += "popularity.stage", "trends.sure hour", "taste.groups", "order.next"
    assert all(any(group in name for name in state) for group in groups)
    model.check(state, log, log.n_users)
    for name, array in state.items():
        for what, damaged in damaged_arrays(name, array):
            with pytest.raises(ValueError, match="expected"):
                model.check(state | {name: damaged}, log, log.n_users)
                pytest.fail(f"{name}: {what}")


def test_the_tables_and_the_best_sellers(log, tmp_path):
    path = at.train(log, "popularity").save(tmp_path / "shop.model")
    assert not unnoticed(path, tmp_path)


def test_a_file_of_the_first_format(tmp_path):
    assert not unnoticed(FROZEN / "recency.model", tmp_path)


def test_an_array_that_the_index_does_not_list_either(tmp_path):
    """A model is whole without the few that are left."""
    sound = members(FROZEN / "auto-anonymous.model")
    index = json.loads(sound["model.json"])

    def without(name):
        kept = [each for each in index["arrays"] if each != name]
        return sound | {"model.json": json.dumps(index | {"arrays": kept})}

    spare = [name for name in index["arrays"] if opens(without(name), tmp_path / "less.model")]
    assert spare == ["method/for ranks"]


@pytest.mark.parametrize("order", ["time", "counter", "none"])
@pytest.mark.parametrize("method", ["auto", "ease", "hybrid", "buy-again"])
def test_the_smallest_sound_files_open(method, order, tmp_path):
    for log in (make_log("a", "x", seconds=[5]), make_log("aab", "xxy", seconds=[None, 5, 5])):
        model = at.train(replace(log, order=order), method, repeats=True)
        for anonymous in (False, True):
            loaded = at.load_model(model.save(tmp_path / "tiny.model", anonymous=anonymous))
            assert loaded.recommend(histories=["x"]).equals(model.recommend(histories=["x"]))
