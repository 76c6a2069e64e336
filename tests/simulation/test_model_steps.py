"""The models' kernels against their literal twins. Random ones can agree only in distribution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aftertaste.papers.memory.series import Repeats
from aftertaste.simulation import markov, mood
from aftertaste.simulation.rating_histories import NEW_USER, MemorySummary, RatingHistories
from tests.naive import models as naive

USERS = 10_000
HASHES = np.arange(USERS, dtype=np.uint64)


def starts(length):
    return np.arange(USERS + 1) * length


@pytest.mark.parametrize(
    ("sigmas", "scale"), [((0.5, 1.0), np.arange(1.0, 6)), ((3.0, 0.2), np.arange(0.5, 5.5, 0.5))]
)
def test_the_markov_chain_matches_the_equations(sigmas, scale):
    random = np.random.default_rng(0)
    literal = np.array([naive.markov_series(8, *sigmas, scale, random) for _ in HASHES])
    series = markov.simulate_series(starts(8), HASHES, sigmas, scale, seed=0)
    mine = np.stack([series[name].reshape(-1, 8) for name in ("quality", "rating")], axis=1)
    assert set(series["rating"]) == set(scale)
    assert scale[0] < series["quality"].min() and series["quality"].max() < scale[-1]
    for view in (
        lambda each: each[:, 0, 0],
        lambda each: each[:, 0, 7] - each[:, 0, 6],
        lambda each: each[:, 1, 7],
        lambda each: each[:, 1, 7] - each[:, 0, 7],
    ):
        assert stats.ks_2samp(view(mine), view(literal)).pvalue > 0.001


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 40))
def test_each_quality_is_given_the_nearest_unused_item(seed, items, length):
    random = np.random.default_rng(seed)
    quality, wanted = random.uniform(1, 5, items), random.uniform(1, 5, (2, length))
    by_quality = markov.ItemsByQuality.of(quality)
    picked = by_quality.pick(starts(length)[:3], HASHES[:2], wanted.ravel(), seed)
    assert picked.reshape(2, -1).tolist() == [naive.pick_items(quality, each) for each in wanted]


def test_items_of_equal_quality_are_equally_likely_and_unrated_ones_never_named():
    by_quality = markov.ItemsByQuality.of(np.array([5, np.nan, 5, 1, 5]))
    counts = np.bincount(by_quality.pick(starts(1), HASHES, np.full(USERS, 4.0), 0), minlength=5)
    assert counts[[1, 3]].sum() == 0 and stats.chisquare(counts[[0, 2, 4]]).pvalue > 0.001


def test_the_noise_is_normal_and_independent():
    first, second = np.empty((2, 10 * USERS))
    mood.draw_normal_pairs(starts(10), HASHES, np.uint64(1), first, second)
    assert min(stats.kstest(each, "norm").pvalue for each in (first, second)) > 0.001
    assert np.abs(np.corrcoef([first, second, np.roll(first, 1)]) - np.eye(3)).max() < 0.02


def test_the_mood_model_orders_events_as_its_definition_does():
    random = np.random.default_rng(1)
    steps = np.array([NEW_USER, 1, 0, 1, 1, 2, 0, 1, 2, 1, 1], np.uint8)
    quality, rating = random.normal(size=(2, len(steps)))
    traits = (0.8, 0.7, -0.4), (0.9, 0.3, 0.8)
    values = {"quality": np.tile(quality, USERS), "rating": np.tile(rating, USERS)}
    histories = RatingHistories(
        starts(11), HASHES, np.tile(steps, USERS), values, Repeats.ignored(USERS)
    )
    parameters = dict(zip(mood.RANGES, np.ravel(traits), strict=True))
    mine = mood.MoodOrdering(histories, np.uint64(0)).order(parameters).reshape(-1, 11) % 11
    literal = np.array(
        [
            naive.mood_order(quality, rating, *(naive.leanings(steps, *t, random) for t in traits))
            for _ in HASHES
        ]
    )
    ours, theirs = (np.corrcoef(np.hstack([quality[o], rating[o]]).T) for o in (mine, literal))
    assert np.abs(ours - theirs).max() < 0.06  # four standard errors
    assert ours[1, 2] > ours[2, 3] > 0 > ours[4, 5]


@given(*[st.lists(st.integers(1, 30), min_size=1)] * 2)
def test_the_distance_between_durations_is_kolmogorov_and_smirnovs(first, second):
    one, other = (MemorySummary(np.empty(0), np.bincount(each)) for each in (first, second))
    with np.errstate(all="ignore"):
        literal = stats.ks_2samp(first, second, method="asymp").statistic
    assert one.distance(other) == pytest.approx(literal)
