import errno
import os
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
import pytest

import aftertaste as at
from aftertaste.log import ids
from tests.logs import make_log

TEXT_FORMATS = [".csv", ".tsv", ".jsonl", ".inter", ".dat", ".csv.gz", ".jsonl.zst"]


@pytest.fixture(scope="module")
def log():
    return at.planted(users=40, items=200, events=2000)


@pytest.mark.parametrize("suffix", [*TEXT_FORMATS, ".parquet", ".xlsx"])
def test_blocks_join_into_one_table(log, tmp_path, monkeypatch, suffix):
    log = replace(log, columns=pl.DataFrame({"shop": ["north", "south"] * 1000}))
    with monkeypatch.context() as patch:
        patch.setattr(ids, "_BLOCK", 700)
        path = log.save(tmp_path / f"log{suffix}")
    assert at.read(path).to_frame().equals(log.to_frame())


@pytest.mark.parametrize("name", ["null.parquet", "day=2/null.PQ"])
def test_an_output_may_not_join_its_input_folder(log, tmp_path, name):
    (tmp_path / "day=2").mkdir()
    log.save(tmp_path / "0.parquet")
    read = at.read(tmp_path)
    for saved in (read, at.describe(read)):
        with pytest.raises(at.InputError, match="would become part of that log"):
            saved.save(tmp_path / name if saved is read else tmp_path / "summary.parquet")
    assert at.describe(read).save(tmp_path / "summary.json").exists()
    assert at.read(tmp_path / "0.parquet").save(tmp_path / "beside.parquet").exists()


def test_a_workbook_keeps_every_value(tmp_path):
    columns = {
        "Weight": [1e-12, 0.1 + 0.2, 2.5, 1e300, float("inf")],
        "weight": [1234567890123456789, -(2**53) - 1, 7, 10**15 - 1, 0],
        "note": ["_x0041_\x01", "=1+1", "a\nb", "http://a.test", "<r>"],
    }
    log = make_log("abcde", "vwxyz", [1 / 3, 1, 2, 3, 4.5], range(10**9, 10**9 + 5), **columns)
    written, read = log.to_frame(), at.read(log.save(tmp_path / "log.xlsx")).to_frame()
    assert read.cast(dict(written.schema)).equals(written)


def test_a_workbook_holds_a_cell_of_the_greatest_length(tmp_path):
    path = make_log("ab", "xy", note=["y", "x" * 32_767]).save(tmp_path / "log.xlsx")
    assert pl.read_excel(path)["note"].str.len_chars().to_list() == [1, 32_767]


@pytest.mark.parametrize("text", ["x" * 32_768, "<r><t>bold</t></r>"], ids=["long", "xml"])
def test_a_workbook_refuses_text_that_it_would_change(tmp_path, text):
    with pytest.raises(at.InputError, match="cell cannot hold"):
        make_log("ab", "xy", note=["", text]).save(tmp_path / "log.xlsx")
    assert not list(tmp_path.iterdir())


def as_recbole_reads(path):
    """Each field's type and values: the header is split by hand, and the rest left to pandas."""
    pandas = pytest.importorskip("pandas")
    header = path.read_text().partition("\n")[0].split("\t")
    table = pandas.read_csv(path, delimiter="\t", usecols=header)
    return {tuple(field.split(":")): table[field].to_list() for field in header}


@pytest.mark.parametrize("seconds", [(0, 10**9), (5, 6)])
def test_recbole_finds_its_own_names_and_types(tmp_path, seconds):
    columns = {
        "label": ["0", "1"],
        "shop_id": ["1", "2"],
        "zip": ["1", "2"],
        "size:cm": ["S", "M"],
        "tags:token_seq": ["a b", "c"],
    }
    log = make_log("ab", ["#1 Crush", "y"], [4, 5], seconds, **columns)
    log = replace(log, origin=replace(log.origin, field_types={"zip": "token"}))
    assert as_recbole_reads(log.save(tmp_path / "log.inter")) == {
        ("user_id", "token"): ["a", "b"],
        ("item_id", "token"): ["#1 Crush", "y"],
        ("rating", "float"): [4, 5],
        ("timestamp", "float"): list(seconds),
        ("label", "float"): [0, 1],
        ("shop_id", "token"): [1, 2],
        ("zip", "token"): [1, 2],
        ("size_cm", "token"): ["S", "M"],
        ("tags", "token_seq"): ["a b", "c"],
    }


@pytest.mark.parametrize("suffix", [".csv.zst", ".csv.gz"])
def test_a_changed_byte_of_a_compressed_log_is_an_error(log, tmp_path, suffix):
    path = log.save(tmp_path / f"log{suffix}")
    whole = path.read_bytes()
    assert suffix == ".csv.gz" or whole[4] & 0b100  # the frame's checksum flag
    for place in range(100, len(whole), len(whole) // 12):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(at.InputError):
            at.read(path)


@contextmanager
def room_for(size):
    """Writes past this size fail, as they do on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("what", "suffix"),
    [("log", each) for each in (".csv", ".jsonl.zst", ".csv.gz", ".parquet", ".xlsx")]
    + [("result", each) for each in (".csv", ".parquet", ".xlsx", ".aftertaste")],
)
def test_a_full_disk_is_named_and_the_old_file_stays(log, tmp_path, what, suffix):
    (path := tmp_path / f"old{suffix}").write_text("old")
    saved = log if what == "log" else at.Result("recommend", log.to_frame())
    with pytest.raises(at.InputError, match=os.strerror(errno.EFBIG)), room_for(1000):
        saved.save(path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


def test_a_table_is_written_as_the_log_that_it_holds(tmp_path):
    path = at.write(pl.DataFrame({"customer": [7, 8], "product": [1, 2]}), tmp_path / "log.csv")
    assert path.read_text().split() == ["user,item", "7,1", "8,2"]
