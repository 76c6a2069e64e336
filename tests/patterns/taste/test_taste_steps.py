from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.log.visits import one_visit_each
from aftertaste.patterns.taste import confounders, divisions, fading, matching, vectors
from aftertaste.patterns.taste.residuals import Residuals
from aftertaste.patterns.taste.split import LONGEST, Parts, SplitHistories
from benchmarks.mechanisms import MECHANISMS
from tests.logs import make_log, small_logs
from tests.naive import taste as naive

LOGS = small_logs(users=8, items=25, min_events=30, max_events=150)


def whole_numbers(choices, seed):
    """Features whose sums are exact, so that ties are ties."""
    return np.random.default_rng(seed).integers(-3, 4, (len(choices), 3)).astype(np.float32)


def test_choices_are_first_times_with_their_visits():
    log = make_log("aaaaaaab", "xyyxzwvx", seconds=[0, 1, 2, 9000, 9001, 9002, 99_000, 5])
    split = SplitHistories.of(log, 0)
    assert "".join(split.histories.log.items_of(split.histories.item)) == "xyzwv"
    assert split.histories.opens_visit.tolist() == [True, False, True, False, True]
    assert split.since_repeat.tolist() == [LONGEST, LONGEST, 1, 2, 3]
    assert (split.cut.tolist(), split.repeat_share) == ([2], 2 / 8)


def test_a_giant_history_is_cut():
    split = SplitHistories.of(make_log("a" * 3000, range(3000)), 0)
    assert (len(split.histories), split.activity.tolist()) == (LONGEST, [3000])


def test_a_log_without_order_keeps_its_sessions_whole():
    log = make_log("a" * 30, range(30), session=list("xyz") * 10)
    histories = SplitHistories.of(replace(log, order="none"), 0).histories
    assert np.bincount(histories.visit)[1:].tolist() == [10] * 3
    assert histories.log.column("session").rle().len() == 3


def test_short_histories_may_be_one_visit_each_unless_the_log_marks_visits():
    short, long = (np.repeat(range(30), length) for length in (4, 5))
    assert one_visit_each(make_log(short, range(120)))
    assert not one_visit_each(make_log(short, range(120), seconds=range(120)))
    assert not one_visit_each(make_log(long, range(150)))


@given(LOGS, st.sampled_from([-8, -1, 1, 3, 200]))
def test_neighbours_are_other_users_choices_next_in_time(log, window):
    split = SplitHistories.of(log, 0)
    choices = split.histories
    assume(choices.n_users > 1)
    features, timeline = whole_numbers(choices, 0), confounders.Timeline.of(split)
    assert np.all(np.diff(choices.moment[timeline.order]) >= 0)
    starts, first = choices.starts[1:], choices.starts[1]
    found = timeline.window_means(starts, features[first:], timeline.totals(features), window)
    expected = naive.window_means(choices.user, timeline.rank, features, window)
    np.testing.assert_allclose(found, expected[first:], atol=1e-5)


@given(LOGS)
def test_similarity_by_lag_follows_its_definition(log):
    split = SplitHistories.of(log, 0)
    choices = split.histories
    assume(choices.n_users)
    forms = whole_numbers(choices, 0), whole_numbers(choices, 1)
    found = fading.similarity_by_lag(choices.starts, split.visit_start, *forms)
    expected = naive.similarity_by_lag(choices.user, split.visit_start, *forms, fading.LAGS)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("seed", "gap"), [(0, 2), (1, 2), (2, 7)])
def test_win_rates_follow_their_definition(seed, gap):
    log = at.planted(users=50, items=40, events=600, session_length=3, seed=seed)
    split = SplitHistories.of(log, 0)
    choices = split.histories
    parts, fold = Parts.apart(split, gap), np.arange(choices.n_users) % 2
    assert np.all(parts.later_start - parts.earlier_stop == gap)
    assert np.all(split.visit_start[parts.later_start] >= parts.earlier_stop)
    assert np.all(parts.earlier_start < parts.earlier_stop)
    assert np.all(parts.later_start < parts.later_stop)
    forms = whole_numbers(choices, 0), whole_numbers(choices, 1)
    starts, members = groups = matching.matched_groups(split, parts, fold, by_time=True)
    found = matching.win_rates(choices, parts, groups, *forms)
    spans = [
        (range(start, stop), range(start, later), range(later, end))
        for _, start, stop, later, end in zip(*vars(parts).values(), strict=True)
    ]
    for group in np.split(members, starts[1:-1]):
        assert len(set(fold[parts.user[group]])) == 1
        for row in group:
            partners = [spans[other] for other in group if other != row]
            expected = naive.win_rate(choices.item, *forms, spans[row], partners)
            assert found[row] == pytest.approx(expected, nan_ok=True)


def test_item_vectors_follow_their_definition():
    split = SplitHistories.of(at.planted(users=100, items=55, events=1500, taste=0.5, groups=20), 0)
    choices = split.histories
    blocks, training = vectors.Stretches.quarters(split), np.arange(choices.n_users) >= 25
    found = vectors.item_vectors(choices, blocks, training, None, np.random.default_rng(0))
    block = np.searchsorted(blocks.starts, np.arange(len(choices)), side="right") - 1
    expected, values = naive.item_vectors(
        choices.user, choices.item, block, blocks.pool, training[choices.user], 16, 10
    )
    assert values[-1] > 0 and blocks.pool.max() > 0
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)


def test_the_calendar_loses_an_hourly_effect_and_keeps_noise():
    log = at.planted(users=300, items=500, events=9000, session_length=1)
    choices = SplitHistories.of(log, 0).histories
    noise = np.random.default_rng(0).normal(size=(len(choices), 2)).astype(np.float32)
    evening = choices.moment // (3600 * 10**9) % 24 >= 18
    features = noise + np.float32([4, 0]) * (evening - evening.mean())[:, None].astype(np.float32)
    confounders.subtract_calendar(features, choices)
    assert np.abs(features - noise).mean() < 0.06


def test_agreement_is_fleiss_kappa():
    random = np.random.default_rng(0)
    owner = random.integers(40, size=120)
    label = np.where(random.random(120) < 0.6, owner % 3, random.integers(3, size=120))
    assert divisions.agreement(owner, label) == pytest.approx(naive.kappa(owner, label))


@pytest.mark.parametrize(
    ("similarity", "expected"),
    [
        (lambda lag: 1 + 0 * lag, (2, True)),
        (lambda lag: 0.8**lag, (24, False)),
        (lambda lag: 0.3 + 0.7**lag, (6, True)),
        (lambda lag: lag**-0.6, (192, True)),
    ],
)
def test_the_gap_passes_what_fades(similarity, expected):
    """Flat, a chain, a chain on top of taste, and a taste that drifts."""
    means = similarity(fading.LAGS[:, None] * np.array([1.5, 3]))
    noisy = means + np.random.default_rng(0).normal(0, 0.05, (500, *means.shape))
    assert fading.choose_gap(np.dstack([noisy, np.ones(noisy.shape[:2])])) == expected


def test_the_two_sides_share_no_error_of_the_trend(monkeypatch):
    monkeypatch.setattr(confounders, "WINDOWS", (8,))  # so narrow that its error is large
    split = SplitHistories.of(MECHANISMS["passing-readers"].log(8000), 0)
    found = Residuals.of(split, 0, lasting=False)
    inside = ~found.split.histories.opens_visit[1:]

    def next_to_each_other(first, second):
        return np.corrcoef(first[:-1][inside].ravel(), second[1:][inside].ravel())[0, 1]

    assert next_to_each_other(found.with_trends, found.with_trends) > 0.3
    assert next_to_each_other(found.earlier, found.earlier) > 0.07
    assert abs(next_to_each_other(found.earlier, found.later)) < 0.05


def test_activity_leaves_no_trace_on_either_side():
    found = Residuals.of(SplitHistories.of(MECHANISMS["heavy-users-dig-deeper"].log(6000), 0), 0)
    split = found.split
    activity, later = np.log(split.activity)[split.histories.user], split.is_later
    for features, side in ((found.earlier, ~later), (found.later, later)):
        assert np.abs(np.corrcoef(activity[side], features[side].T)[0, 1:]).max() < 1e-3
