"""Ids go back in the type that they came in, and a second table's ids find the log's."""

import pandas as pd
import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading.alignment import align


@pytest.mark.parametrize(
    "ids",
    [pl.Series([10, 9, 10]), pl.Series([2**63 + 1, 9, 9], dtype=pl.UInt64),
     pl.Series(["07", "7", "7"]), pl.Series([b"ab", b"\xab", b"0xab"]), pl.Series([1.5, 2.0, 2.0])],
)  # fmt: skip
def test_ids_keep_their_type(ids):
    log = at.read(pl.DataFrame({"user": ids, "item": ids, "session": ids}))
    assert log.n_users == ids.n_unique()
    for returned in log.to_frame():
        assert returned.equals(ids, check_dtypes=True)
    assert log.users_of(log.user_numbers(ids)).equals(ids)


def test_a_pandas_merge_works():
    events = pd.DataFrame({"user": [1, 1, 2], "item": [30, 4, 30]})
    assert len(at.read(events).to_frame().to_pandas().merge(events)) == 3


def test_the_type_of_ids_changes_no_draw():
    texts = at.planted(users=20, items=30, events=300).to_frame()
    texts = texts.with_columns(pl.col("user", "item").rank("dense").cast(pl.String))
    numbers = texts.with_columns(pl.col("user", "item").cast(pl.Int32))
    assert (at.shuffle(at.read(texts)).item == at.shuffle(at.read(numbers)).item).all()


def test_a_second_table_takes_the_numbers_of_the_log():
    titles = pl.DataFrame({"item": ["e\u0301", "x"], "title": ["Acute", "Ex"]})
    log = at.read({"user": [5, 10], "item": ["x", "e\u0301"]}, attributes=titles)
    second = align(at.read({"user": ["10.0", "7", "5"], "item": ["\xe9", "x", "new"]}), log)
    assert second.user.tolist() == [1, 2, 0]
    assert second.to_frame().rows() == [(10, "e\u0301"), (7, "x"), (5, "new")]
    assert second.item_attributes["title"].to_list() == ["Ex", "Acute", None]


def test_the_same_spelling_wins_and_zeros_in_front_count():
    log = at.read({"user": ["5", "5.0", "7"], "item": ["a", "b", "c"]})
    assert log.user_numbers(["5.0", "5", "007", None]).tolist() == [2, 0, -1, -1]


PADDED = ["tea", "tea\xa0", "\u3000tea", "tea\u202f ", "\ttea", "tea\u200b"]
JOINED = ["a\u3000b", "a\u200cb", "a\u200db\u200d"]


@pytest.mark.parametrize("form", ["csv", "quoted", "xlsx"])
def test_white_space_round_an_id_in_a_file_is_no_part_of_it(tmp_path, form):
    table = pl.DataFrame({"customer": "a\xa0", "product": PADDED + JOINED})
    path = tmp_path / f"log.{form}"
    if form == "xlsx":
        table.write_excel(path)
    else:
        table.write_csv(path, quote_style="always" if form == "quoted" else "necessary")
    log = at.read(path, attributes={"product": ["tea\xa0"], "colour": ["green\xa0"]})
    assert (log.user_ids.to_list(), set(log.item_ids)) == (["a"], {"tea", *JOINED})
    assert log.item_attributes["colour"].drop_nulls().to_list() == ["green"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".inter", ".jsonl", ".xlsx", ".parquet"])
def test_a_written_log_keeps_its_padding(tmp_path, suffix):
    log = at.read({"user": ["a\xa0"] * 9, "item": PADDED + JOINED, "time": range(9)})
    assert log.n_items == 9
    assert at.read(log.save(tmp_path / f"log{suffix}")).to_frame().equals(log.to_frame())
