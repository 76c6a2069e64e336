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
     "31/01/2024 12:00", "01/31/2024 12:00", "2024-01-31 12", "Wed Jan 31 13:00:00 +0100 2024",
     "Wed, 31 Jan 2024 12:00:00 GMT", "31/Jan/2024:12:00:00 +0000"],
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


@pytest.mark.parametrize(
    ("written", "options"),
    [("45322.5", {"time_unit": "spreadsheet"}), ("19753.5", {"time_unit": "days"}),
     ("31|01|2024 12", {"time_format": "%d|%m|%Y %H"})],
)  # fmt: skip
def test_one_moment_with_its_form_given(written, options):
    assert first_time([written], **options) == NOON


@pytest.mark.parametrize(
    "columns",
    [{"date_year": 2024, "date_month": 1, "date_day": 31, "date_hour": 12, "date_minute": 0},
     {"date": "2024-01-31", "time": "12:00"},
     {"session": 1, "eventdate": "2024-01-31", "timeframe": 43_200_000}],
)  # fmt: skip
def test_a_time_spread_over_columns(columns):
    assert (
        at.read(pl.DataFrame({"user": ["u"], "item": "i", **columns})).to_frame()["time"][0] == NOON
    )


def test_a_time_in_an_unknown_form_is_not_passed_over():
    with pytest.raises(at.InputError, match="may say when"):
        at.read({"user": ["u"], "item": ["i"], "shipTime": ["week 5 of 2024"]})


@pytest.mark.parametrize(
    ("real", "placeholder"),
    [("1706702400", "0"), ("1706702400000", "-1"), ("1706702400", "9999999999"), ("20240131", "0"),
     ("2024-01-31", "1753-01-01"), ("2024-01-31", "2200-01-01"), ("2024-01-31", "9999-12-31"),
     ("2024-01-31", "0000-00-00"), (NOON, datetime(1, 1, 1, tzinfo=UTC))],
)  # fmt: skip
def test_a_placeholder_far_from_all_other_times_is_missing(real, placeholder):
    log = read([placeholder, real, real])
    assert log.to_frame()["time"].dt.year().to_list() == [None, 2024, 2024]
    assert len(read([placeholder, real], until="2025")) == 1


def test_the_first_day_of_1970_is_real_among_its_neighbours():
    assert first_time(["1970-01-01", "1972-05-04"]).year == 1970
