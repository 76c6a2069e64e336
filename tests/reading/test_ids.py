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
