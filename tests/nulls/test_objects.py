from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.nulls.registry import as_nulls
from aftertaste.nulls.strata import window_openings


@pytest.fixture(scope="module")
def log():
    log = at.planted(users=60, items=40, events=900)
    columns = {"department": [None if i % 5 == 0 else f"d{i % 5}" for i in log.item.tolist()]}
    return replace(log, columns=pl.DataFrame(columns | {"till": np.arange(len(log)) % 7}))


def drawn(null, log):
    return null.draw(log, np.random.default_rng(0))


def pairs(first, second):
    return sorted(zip(first.tolist(), second.tolist(), strict=True))


@pytest.mark.parametrize("rewire", [at.rewire, lambda log: drawn(at.Rewire(4), log)])
def test_a_column_that_describes_the_item_follows_it(log, rewire):
    null = rewire(log)
    assert np.mean(null.item != log.item) > 0.5
    departments = dict(zip(log.item.tolist(), log.columns["department"], strict=True))
    assert null.columns["department"].to_list() == [departments[i] for i in null.item.tolist()]
    assert null.columns["till"].equals(log.columns["till"])


def test_a_rating_stays_with_its_user_or_follows_its_item(log):
    for kept, lost in (("user", "item"), ("item", "user")):
        logs = at.rewire(log, ratings=kept), drawn(at.Rewire(3, ratings=kept), log)
        for null in logs:
            assert pairs(getattr(null, kept), null.rating) == pairs(getattr(log, kept), log.rating)
            assert pairs(getattr(null, lost), null.rating) != pairs(getattr(log, lost), log.rating)
        assert f"stays with its {kept}" in logs[0].origin.notes[-1]
        assert at.Rewire(ratings=kept).keeps.endswith(f"rating with its {kept}")


@pytest.mark.parametrize("kind", [at.Rewire, at.Shuffle])
def test_strata_may_be_a_column_an_array_and_a_function_at_once(log, kind):
    odd = np.arange(len(log)) % 2 * 10**12 - 5
    null = drawn(kind(strata=("till", odd, lambda each: each.user % 3)), log)
    cell = np.arange(len(log)) % 14 * 3 + log.user % 3
    assert pairs(cell, null.item) == pairs(cell, log.item)
    assert np.any(null.item != log.item)


def test_composed_nulls_destroy_what_each_does(log):
    each, composed = as_nulls(["user", [at.Rewire(), "user"]])
    assert (each.name, composed.name) == ("user", "rewired + user")
    null = drawn(composed, log)
    assert null.links.item_degrees.tolist() == log.links.item_degrees.tolist()
    assert pairs(null.user, null.item) != pairs(log.user, log.item)
    assert pairs(null.user, null.rating) == pairs(log.user, log.rating)
    assert null.rating.tolist() != log.rating.tolist()


@pytest.mark.parametrize("nulls", ["sessions", [], at.Rewire, ["user", at.Shuffle()], at.Null()])
def test_what_is_no_null_is_refused(nulls):
    with pytest.raises(at.InputError, match="null"):
        as_nulls(nulls)


def test_counts_give_the_windows_of_the_events_that_they_stand_for():
    times, counts = np.array([1, 4, 5, 9, 12]), np.array([3, 1, 6, 1, 4])
    assert window_openings(times, 4, counts).tolist() == [1, 4, 5, 12]
    assert window_openings(np.repeat(times, counts), 4).tolist() == [1, 4, 5, 12]
