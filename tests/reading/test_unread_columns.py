"""A large source's other columns are read on first use, and are then as if read at once."""

import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aftertaste as at
from aftertaste.reading.sources import table, text

ROWS = np.arange(300)
EVENTS = pl.DataFrame(
    {
        "user": [f"u{n % 7}" if n % 50 else None for n in ROWS],
        "item": [f"i{n * n % 23}" for n in ROWS],
        "time": 10**9 + 3000 * ROWS,
        "store": [f"s{n % 3}" for n in ROWS],
        "review": [f"Review, number {n}" for n in ROWS],
    }
)
FILTERS = {"where": "item!=i1", "since": 10**9 + 9000, "drop_repeats": True}


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(table, "_FEW_CELLS", 10)


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "pandas"])
def test_unread_columns_follow_their_events(tmp_path, request, form):
    source = EVENTS.to_pandas() if form == "pandas" else tmp_path / f"log.{form}"
    if form != "pandas":
        getattr(EVENTS, f"write_{form}")(source)
    at_once = at.read(source, **FILTERS)
    request.getfixturevalue("large")
    log = at.read(source, **FILTERS)
    assert at_once.columns.unread is None
    assert at.describe(log).tables["columns"]["column"].to_list() == ["store", "review"]
    assert not log.columns.held.width and not log.columns.unread.kept
    shuffled = at.shuffle(pickle.loads(pickle.dumps(log)), strata="store")
    assert list(shuffled.columns.unread.kept) == ["store"]
    written = at.read(shuffled.save(tmp_path / "null.csv")).to_frame()
    assert written.equals(at.shuffle(at_once, strata="store").to_frame())


def test_a_late_column_is_read_beside_times_in_a_zone_that_polars_lacks(tmp_path, large):
    times = pa.array(EVENTS["time"].to_list(), pa.timestamp("s", "+05:30"))
    pq.write_table(EVENTS.drop("time").to_arrow().append_column("time", times), tmp_path / "a.pq")
    log = at.read(tmp_path / "a.pq")
    assert not log.columns.held.width
    assert set(log.column("store")) == {"s0", "s1", "s2"}


def test_a_changed_source_is_refused_but_columns_in_use_stay(tmp_path, large):
    EVENTS.write_csv(path := tmp_path / "log.csv")
    log = at.read(path)
    stores = log.column("store")
    EVENTS.with_columns(review=pl.lit("other")).write_csv(path)
    assert pickle.loads(pickle.dumps(log)).column("store").to_list() == stores.to_list()
    with pytest.raises(at.InputError, match="has changed"):
        log.column("review")


def test_an_unread_column_that_sorts_the_rows_takes_their_order_away(large):
    events = EVENTS.drop("time").with_columns(plays=ROWS * 37 % 101)
    assert at.read(events).order == "file"
    assert at.read(events.sort("user", "plays")).order == "none"


def test_a_table_that_was_changed_in_place_is_refused(large):
    users = ROWS % 7
    log = at.read(pl.DataFrame({"user": users, "item": ROWS, "store": ROWS % 3}))
    users[:] = users[::-1].copy()  # the table shares this memory
    with pytest.raises(at.InputError, match="has changed"):
        log.column("store")
