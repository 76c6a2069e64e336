"""The parts of the order test against their literal twins."""

from dataclasses import astuple, replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.log.histories import Histories
from aftertaste.log.log import DAY
from aftertaste.patterns.order import sorting
from aftertaste.patterns.order.comparisons import Comparisons, ratio_estimate
from aftertaste.patterns.order.controls import matched_controls
from aftertaste.patterns.order.predictors import predictors_of
from aftertaste.patterns.order.scales import WITHIN, Covariates, Scale, scales_of
from aftertaste.patterns.order.transitions import largest_steps
from aftertaste.runtime.arrays import opens
from tests.logs import make_log
from tests.naive import order as naive

ITEMS = 12
RANDOM = np.random.default_rng(0)
QUALITY, RESIDUAL = RANDOM.random((2, ITEMS))
LABELS = RANDOM.integers(-1, 3, ITEMS).astype(np.int32)
VECTORS = RANDOM.normal(size=(ITEMS, 3))

units = st.lists(st.integers(0, ITEMS - 1), min_size=1, max_size=3, unique=True)
groups = st.lists(st.lists(units, min_size=2, max_size=6), min_size=1, max_size=2)
logs = st.lists(groups, min_size=2, max_size=3)


def scale_of(log):
    rows, group_number, unit_number = [], 0, 0
    for user, own in enumerate(log):
        for group in own:
            for unit in group:
                rows += [(user, group_number, unit_number, item) for item in unit]
                unit_number += 1
            group_number += 1
    user, group, unit, item = np.array(rows).T
    events = make_log(user.tolist(), item.tolist(), seconds=unit.tolist())
    events = replace(events, item=item.astype(np.int32), item_ids=pl.Series(list("abcdefghijkl")))
    covariates = Covariates(
        {"quality": QUALITY[item], "residual": RESIDUAL[item]}, {"genre": LABELS[item]}
    )
    histories, rng = Histories.of(events, ties="file"), np.random.default_rng(0)
    return Scale.of(WITHIN, histories, covariates, opens(unit), opens(group), rng)


@settings(max_examples=12)
@given(logs)
def test_every_predictor_wins_and_loses_the_comparisons_that_its_twin_does(log):
    scale = scale_of(log)
    twins = {
        ("transition", "item"): naive.by_transitions(log),
        ("kind", "item"): naive.by_kind(log, VECTORS),
        ("level", "quality"): naive.by_level(log, QUALITY, QUALITY),
        ("level", "residual"): naive.by_level(log, RESIDUAL, RESIDUAL),
        ("anchoring", "rating"): naive.by_level(log, QUALITY, RESIDUAL),
        ("label", "genre"): naive.by_label(log, LABELS),
    }
    scores = {(each.statistic, each.series): each.score for each in predictors_of(scale, VECTORS)}
    assert scores.keys() == twins.keys()
    comparisons = Comparisons.of(scale).without_repeats()
    for name, score in scores.items():
        outcomes = astuple(comparisons.by_user(comparisons.scores(score)))
        np.testing.assert_array_equal(outcomes, naive.outcomes(log, twins[name]), str(name))


@given(logs)
def test_shared_items_are_counted_at_every_lag(log):
    scale = scale_of(log)
    listed = [set(unit) for own in log for group in own for unit in group]
    for lag, others in scale.at_lag.items():
        expected = [len(listed[i] & listed[j]) if j >= 0 else 0 for i, j in enumerate(others)]
        assert scale.shared_items[lag].tolist() == expected


def test_a_marked_unit_takes_part_in_no_comparison():
    clear = Comparisons(None, np.ones((6, 20), bool)).without_units(np.arange(20) == 10).made
    ahead_by_three = np.flatnonzero(~clear[1]).tolist()
    assert ahead_by_three == [7, 9, 10]
    assert np.flatnonzero(~clear[3]).tolist() == [10, 11, 12]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), min_size=1))
def test_the_ranking_is_fitted_as_its_twin_is(pairs):
    first, second, used = np.array(pairs, np.int32).T.copy()
    rank = np.zeros(6)
    sorting._fit_ranking(first, second, used > 0, 3, np.ones(6), rank)
    assert rank == pytest.approx(naive.ranking([pair[:2] for pair in pairs if pair[2]], 6, 3))


def test_heavy_users_lower_the_degrees_of_freedom():
    net_wins, counts = np.array([3.0, -1, 2, 0, 40]), np.array([10.0, 10, 10, 0, 100])
    found = ratio_estimate(net_wins, counts)
    residuals = net_wins - 44 / 130 * counts
    assert found.value == pytest.approx(44 / 130)
    assert found.standard_error == pytest.approx(np.sqrt((residuals**2).sum() * 4 / 3) / 130)
    assert found.degrees_of_freedom == 1


def timed(user, hours):
    seconds = [round(3600 * hour) for hour in hours]
    return make_log(list(user), range(len(user)), seconds=seconds)


def test_tied_events_are_one_unit_and_a_session_cut_by_a_pause_is_one_session():
    log = timed([0] * 7, [0, 0, 0.1, 1, 24, 48, 72])
    within, across = scales_of(log, Covariates(), False, RANDOM)
    assert within.sizes.tolist() == [2, 1, 1, 1, 1, 1]
    assert within.sequence.tolist() == [0, 0, 1, 2, 3, 4]
    assert across.sizes.tolist() == [4, 1, 1, 1]
    named = make_log([0] * 7, range(7), seconds=[0, 0, 360, 3600, 3600, 9000, 99_000])
    named = at.read(named.to_frame().with_columns(session=pl.Series(list("aaabcde"))))
    for ties_are_ordered, units, sessions in (True, 7, [3, 1, 1, 1, 1]), (False, 6, [3, 2, 1, 1]):
        within, across = scales_of(named, Covariates(), ties_are_ordered, RANDOM)
        assert (len(within), across.sizes.tolist()) == (units, sessions)


def test_controls_are_the_nearest_units_of_other_users_in_the_same_stratum():
    user = np.repeat(np.arange(20), 10)  # too few for a second cluster of taste
    hours = np.sort(RANDOM.choice(200, (20, 10)) * 24 + RANDOM.random((20, 10)) * 9).ravel()
    log = timed(user.tolist(), hours)
    _, across = scales_of(log, Covariates(stratum=np.sort(log.user) % 2), False, RANDOM)
    time = across.one_of_each(across.histories.time)
    found = matched_controls(across, RANDOM.normal(size=(200, 2)), RANDOM)
    for name, key in ("date", time), ("hour", time % (7 * DAY)), ("time-of-day", time % DAY):
        for unit, own in enumerate(across.user):
            others = key[(across.user != own) & (across.user % 2 == own % 2)]
            if others.min() < key[unit] < others.max():
                nearest = {others[others < key[unit]].max(), others[others > key[unit]].min()}
                assert {key[side[unit]] for side in found[name]} == nearest


def test_the_largest_step_has_its_count_and_what_skips_lead_to_expect():
    log = [[[[0], [1], [2 + user % 5], [7 + user % 4]]] for user in range(30)]
    log += [[[[0], [11], [1]]], [[[5], [6], [5], [6], [5], [6]]]]
    steps = largest_steps(scale_of(log), 0.05)
    near, far = 30 * 3 + 2 + 5, 30 * 3 + 1 + 3
    assert steps.row(0) == pytest.approx((0, 1, 30, near / far, 30, 30 / near, True))
    assert steps.filter(item=5, next_item=6).is_empty()  # one user's alone
