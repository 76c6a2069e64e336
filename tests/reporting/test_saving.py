from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import matplotlib as mpl
import polars as pl
import pytest

import aftertaste as at
from aftertaste.results import tables


@pytest.fixture(scope="module")
def tail():
    return at.fit_tail([1] * 60 + [2] * 20 + [3] * 9 + [5, 8, 40], replicates=0)


def result(*names):
    table = pl.DataFrame({"value": [len(names)]})
    return at.Result("plain", table, dict.fromkeys(names, table))


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.glob("[!.]*")}


def test_an_export_takes_the_place_of_the_last_and_of_nothing_else(tmp_path, tail):
    (tmp_path / "notes.csv").write_text("mine")
    tail.export(tmp_path)
    assert any(name.endswith(".svg") for name in contents(tmp_path))
    result("a", "b").export(tmp_path)
    result("a").export(tmp_path)
    assert contents(tmp_path) == {
        "notes.csv": b"mine", "plain-summary.csv": b"value\n1\n", "plain-a.csv": b"value\n1\n"
    }  # fmt: skip


@pytest.mark.parametrize("name", ["plain-a.csv", "plain-b.csv", "memory-summary.csv"])
def test_an_edited_or_unknown_file_in_the_way_stops_an_export(tmp_path, name):
    result("a").export(tmp_path)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(at.InputError, match=name):
        result("c", "b").export(tmp_path)
    assert contents(tmp_path) == before


def test_an_export_keeps_an_exported_file_that_is_now_the_input(tmp_path):
    result("a").export(tmp_path)
    with pytest.raises(at.InputError, match="is an input"):
        replace(result(), inputs=(tmp_path / "plain-a.csv",)).export(tmp_path)


def test_an_export_that_fails_leaves_the_last_one(tmp_path, monkeypatch):
    def fill(table, path):
        path.write_text("half")
        if "plain-b" in path.name:
            raise OSError(28, "No space left on device")

    result("a").export(tmp_path)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    monkeypatch.setitem(tables.TABLE_WRITERS, ".csv", fill)
    with pytest.raises(at.InputError, match="No space"):
        result("a", "b").export(tmp_path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_a_page_is_the_same_from_any_thread_and_under_any_style(tmp_path, tail):
    def page(number):
        return tail.save(tmp_path / f"{number}.html").read_bytes()

    alone = page(0)
    with mpl.rc_context({"axes.facecolor": "black"}), ThreadPoolExecutor(3) as pool:
        settings = dict(mpl.rcParams.copy().find_all("^(?!backend)"))
        assert set(pool.map(page, range(6))) == {alone}
        assert dict(mpl.rcParams.copy().find_all("^(?!backend)")) == settings
