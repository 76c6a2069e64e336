from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.inference.differences import (
    Question,
    contrasts,
    contrasts_between,
    differences_table,
)
from aftertaste.inference.estimates import Estimate, Observations
from aftertaste.inference.lengths import matched_lengths, unequal
from aftertaste.inference.segments import NONE, Segments
from tests.logs import make_log
from tests.naive import segments as naive


def seconds(year, month, day=15):
    return datetime(year, month, day, tzinfo=UTC).timestamp()


def test_what_a_column_keeps_whole_is_found():
    users, items = np.divmod(np.arange(120), 4)
    log = make_log(users, items, town=users % 2, kind=items % 2, till=(users + items) % 2)
    levels = [Segments.of(log, by).level for by in ("town", "kind", "till")]
    assert levels == ["user", "item", "event"]
    assert Segments.of(log, "town").of_users(log).tolist() == [0, 1] * 15
    with pytest.raises(at.InputError, match=r"activity, week.*'town'.*got 'twon'"):
        Segments.of(log, "twon")
    with pytest.raises(at.Unsupported, match="real times"):
        Segments.of(log, "month")


def test_small_segments_are_pooled_and_lose_their_labels():
    names = ["all"] * 10 + [None] * 12 + ["ann@example.org"] + ["nine"] * 9
    log = make_log(range(32), [0] * 32, name=names)
    found = Segments.of(log, "name")
    assert found.labels == ["(none)", "all (a label)", "other (2 pooled)"]
    assert found.codes(log).tolist() == [1] * 10 + [0] * 12 + [2] * 10
    assert "pools 2 values" in found.notes[0]


def test_activity_and_measurements_are_cut_at_quartiles():
    users = np.repeat(np.arange(40), np.repeat([1, 1, 2, 3, 4, 5, 6, 9], 5))
    log = make_log(users, range(len(users)), price=np.arange(len(users)) + 0.5)
    found = Segments.of(log, "activity")
    assert found.labels == ["1 event", "2–3 events", "4–5 events", "6+ events"]
    assert found.of_users(log).tolist() == np.repeat(range(4), 10).tolist()
    prices = Segments.of(log, "price")
    assert prices.labels == ["under 39", "39 to 77.5", "77.5 to 116", "116 or more"]
    assert np.bincount(prices.codes(log)).tolist() == [39, 38, 39, 39]


def test_periods_follow_the_calendar_and_show_turnover():
    # January has too few users to stand alone. In April, half the users and one item are new.
    months = [1] * 3 + [2] * 10 + [4] * 20
    users = [*range(3), *range(10), *range(5, 15), *range(5, 15)]
    items = ["a"] * 3 + ["b"] * 10 + ["b"] * 15 + ["c"] * 5
    times = [seconds(2024, month) for month in months]
    log = make_log([*users, 0], [*items, "a"], seconds=[*times, None])
    found = Segments.of(log, "month")
    assert found.labels == ["2024-01 to 2024-02", "2024-04"]
    assert found.codes(log).tolist() == [0] * 13 + [1] * 20 + [NONE]
    assert found.turnover.drop("segment", "start").row(1, named=True) == {
        "events": 20, "users": 10, "new_user_share": 0.5, "returning_user_share": 0.5,
        "items": 2, "new_item_share": 0.25, "returning_item_share": 0.5,
    }  # fmt: skip
    assert Segments.of(log, "quarter").labels == ["2024-Q1", "2024-Q2"]
    assert Segments.of(log, "week").labels[-1] == "2024-W16"
    films = replace(log, item_attributes=pl.DataFrame({"year": [1990, 1991, 1991]}))
    assert Segments.of(films, "year").level == "item"


def test_a_difference_has_the_error_of_resampling_users():
    random = np.random.default_rng(0)
    user, segment = np.repeat(np.arange(300), 6), np.tile([0, 0, 0, 1, 1, 1], 300)
    value = random.normal(size=300)[user] + random.normal(size=1800) + 0.3 * segment
    found = contrasts(Observations(user, value), segment, 2)
    expected = naive.jackknifed_difference(user, value, segment, 1, 0)
    difference = found.difference(1, found.testable)
    assert (difference.value, difference.standard_error) == pytest.approx(expected, rel=1e-3)
    own = Observations(user, value).where(segment == 1).estimate()
    assert (found.estimate(1).low, found.estimate(1).high) == pytest.approx((own.low, own.high))


def verdicts_of(found, band=0.0):
    labels = list("abcdef"[: len(found)])
    return differences_table(labels, [Question("x", found, band)], 0.05)["verdict"].to_list()


def test_random_segments_of_skewed_users_seldom_differ():
    random, user = np.random.default_rng(0), np.arange(300)

    def differs():
        segment = random.choice(3, 300, p=[0.8, 0.14, 0.06])
        hits = random.exponential(size=300) * (random.random(300) < 0.3)
        return "present" in verdicts_of(contrasts(Observations(user, hits), segment, 3))

    assert sum(differs() for _ in range(200)) <= 10


def test_random_sets_of_unlike_items_do_not_differ():
    random = np.random.default_rng(0)
    user, item = np.repeat(np.arange(400), 20), random.integers(60, size=8000)
    observed = Observations(user, random.normal(size=60)[item])
    assert "present" in verdicts_of(contrasts(observed, item % 3, 3))
    assert "present" not in verdicts_of(contrasts(observed, item % 3, 3, items=item))


def test_an_outlier_does_not_make_the_others_differ():
    def estimates(*values):
        return contrasts_between([Estimate(value, 0.01, 500) for value in values])

    assert verdicts_of(estimates(0, 0.01, 1, 0), 0.1) == [
        "negligible", "negligible", "present", "negligible",
    ]  # fmt: skip
    assert verdicts_of(estimates(0, 1)) == ["present", "present"]
    assert verdicts_of(estimates(0, 0.05), 0.1) == ["negligible", "negligible"]
    # Alone it would have p = 0.034, but two segments are two tests.
    assert verdicts_of(estimates(0, 0.03)) == ["undecided", "undecided"]


def test_a_segment_with_few_users_shows_no_figure():
    user = np.arange(49)
    found = contrasts(Observations(user, user / 7), user // 20, 3)
    row = differences_table(list("abc"), [Question("x", found)], 0.05).row(2, named=True)
    assert (row["users"], row["value"], row["verdict"]) == (9, None, "undecided")


def test_histories_are_cut_to_the_shortest_at_their_quantile():
    groups = [np.arange(20), np.arange(20, 60)]
    lengths = np.r_[np.arange(20) + 5, np.repeat([8, 90], 20)[::-1], 500]
    cut = matched_lengths(lengths, groups)
    assert cut[:20].tolist() == [5, 6, 7, *[8] * 7, *range(15, 25)]
    assert sorted(cut[20:60]) == np.repeat(cut[:20], 2).tolist()
    assert cut[60] == 500 and (cut <= lengths).all()


def test_lengths_that_differ_by_chance_are_seldom_cut():
    draws = np.random.default_rng(0).geometric(0.05, (200, 90))
    groups = np.split(np.arange(90), [10, 40])
    assert sum(unequal(lengths, groups) for lengths in draws) <= 10
    assert not unequal(np.full(90, 7), groups)
