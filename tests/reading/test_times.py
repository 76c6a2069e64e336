from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import aftertaste as at


def read(times, **options):
    items = [str(n * 7 % 5) for n in range(len(times))]
    return at.read(pl.DataFrame({"user": "u", "item": items, "time": times}), **options)


def first_time(times, **options):
    return read(times, **options).to_frame()["time"][0]


NOON = datetime(2024, 1, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    ["1706702400", "1706702400000", "1706702400000000", "1706702400000000000", "1706702400.0",
     "2024-01-31T12:00:00Z", "2024-01-31 12:00:00", "2024-01-31T14:00:00+02:00",
     "31/01/2024 12:00", "01/31/2024 12:00"],
)  # fmt: skip
def test_one_moment_in_many_forms(written):
    assert first_time([written, written]) == NOON


def test_dates():
    assert first_time(["20240131", "20240201"]) == NOON.replace(hour=0)
    assert first_time(["1969-07-20", "2024-02-01"]).year == 1969
    assert first_time(["-14182940", "1706702400"]).year == 1969


@pytest.mark.parametrize(
    "times",
    [["1706702400000000001", "1706702400000000002"], ["1706702400.000001", "1706702400.000002"]],
)
def test_distinct_times_never_tie(times):
    assert np.diff(read(times).time) > 0


def test_the_whole_column_settles_day_or_month_first():
    unclear = ["01/02/2024"] * 30_000
    assert first_time([*unclear, "13/02/2024"]).month == 2
    assert first_time([*unclear, "02/13/2024"]).month == 1
    with pytest.raises(at.InputError, match="`time_format"):
        read(unclear)
    assert first_time(unclear, time_format="%d/%m/%Y").month == 2


def test_a_counter_gives_order_but_no_sessions_or_gaps():
    events = at.planted(memory=0.3).to_frame()
    log = at.read(events.with_columns(time=pl.int_range(pl.len()).over("user")))
    result = at.memory(log, replicates=19)
    assert log.order == "counter"
    assert set(result.summary["null"]) == {"user"}
    assert "gaps" not in result.tables
