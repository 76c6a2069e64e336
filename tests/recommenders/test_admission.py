"""Lifts beyond chance, and the weights that held-out events support."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import poisson

import aftertaste as at
from aftertaste.recommenders.auto import learning, logit, ranker
from aftertaste.recommenders.operators.lifts import Lifts
from benchmarks.mechanisms import MECHANISMS
from benchmarks.mechanisms.mixtures import ONBOARDING, Mixture
from tests.naive import signals as naive
from tests.recommenders.test_auto import examples_from

cells = st.tuples(st.integers(0, 3), st.integers(0, 5), st.sampled_from([1, 2, 3, 30]))


@given(st.lists(cells, max_size=12))
def test_lifts_against_their_definition(cells):
    events = [(context, item) for context, item, times in cells for _ in range(times)]
    counts, expected = Counter(events), np.zeros((6, 6))
    for context, item in np.ndindex(4, 6):
        sizes = sum(c == context for c, _ in events) * sum(i == item for _, i in events)
        n, e = counts[context, item], sizes / max(len(events), 1)
        if (n >= 2 and poisson.sf(n - 1, e) < 0.001) or (e and poisson.cdf(n, e) < 0.001):
            expected[1 + context, item] = np.log((n + 0.5) / e)
    lifts = Lifts.counted(*np.array(events, np.int32).reshape(-1, 2).T.copy(), 4, 6)
    lifts.check(4, 6)
    np.testing.assert_allclose(naive.whole(lifts.rows(np.arange(-1, 5)), 6), expected, atol=1e-5)


def test_pruning_keeps_one_of_two_twins_and_no_noise():
    random = np.random.default_rng(0)
    terms = random.normal(size=(1500, 12, 4)).astype("f4")
    terms[..., 1] = terms[..., 0] + 0.01 * terms[..., 1]
    chosen = np.eye(12, dtype="f4")[(terms[..., 0] + random.gumbel(size=(1500, 12))).argmax(axis=1)]
    loss, ridge = logit.softmax_loss(chosen, np.ones_like(chosen)), np.ones(4)
    best = logit.minimise(terms, loss, np.zeros(4), ridge)
    found = logit.pruned(terms, loss, best, ridge, np.arange(4) < 3, 3.0)
    assert sorted(found[:2]) == pytest.approx([0, 1], abs=0.1)
    assert np.count_nonzero(found[:3]) == 1 and found[3] != 0  # which may not be dropped


def test_optimism_against_fitting_without_each_example():
    random = np.random.default_rng(0)
    terms = random.normal(size=(120, 10, 8)).astype("f4")
    chosen = np.eye(10, dtype="f4")[(terms[..., 0] + random.gumbel(size=(120, 10))).argmax(axis=1)]
    ridge = 20.0

    def loss_of(rows):
        return logit.softmax_loss(chosen[rows], np.ones_like(chosen[rows]))

    def best_on(rows):
        def objective(weights):
            value, slopes, _ = loss_of(rows)(terms[rows] @ weights)
            gradient = np.tensordot(slopes, terms[rows])
            return value + ridge * weights @ weights / 2, gradient + ridge * weights

        return minimize(objective, np.zeros(8), jac=True).x

    everybody = np.arange(120)
    best, loss = best_on(everybody), loss_of(everybody)
    rises = [
        loss_of([row])(terms[[row]] @ best_on(everybody[everybody != row]))[0]
        - loss_of([row])(terms[[row]] @ best)[0]
        for row in everybody
    ]
    found = logit.optimism(terms, loss, best, logit.hessian_at(terms, loss, best), ridge)
    np.testing.assert_allclose(found, rises, rtol=0.08)


def test_a_ranker_with_a_little_to_add_is_kept():
    for seed in range(5):
        random = np.random.default_rng(seed)
        values = random.normal(size=(500, 21, 64)).astype("f4")
        utility = values[:, -1] + 0.3 * values[:, 16:19].sum(axis=1)
        chosen = np.eye(64)[(utility + random.gumbel(size=(500, 64))).argmax(axis=1)]
        examples = examples_from(ranker.FeatureTable(values, 8), chosen)
        assert (ranker.fit(examples, 8, learning.discounts(10))["linear"][16:19] > 0).all()


def test_a_ranker_with_nothing_to_add_is_left_out():
    random = np.random.default_rng(0)
    values = random.normal(size=(600, 21, 64)).astype("f4")
    chosen = np.eye(64)[(values[:, -1] + random.gumbel(size=(600, 64))).argmax(axis=1)]
    examples = examples_from(ranker.FeatureTable(values, 8), chosen)
    assert ranker.fit(examples, 8, learning.discounts(10)) == {}


@pytest.mark.parametrize("mixture", [Mixture(), Mixture(order=0.1)])
def test_a_model_keeps_only_the_families_that_its_log_supports(mixture):
    model = at.train(mixture.simulate(15_000, 3)[0])._contents.fitted.model
    assert set(model.trained.families) == {"popularity", *mixture.planted}


@pytest.mark.parametrize(("name", "steps"), [("baskets", ["visit"]), ("replays", ["repeats"])])
def test_the_visits_own_items_are_credited_to_the_right_behaviour(name, steps):
    """A basket holds no item twice, and a replay is the last item again."""
    advice = at.advise(MECHANISMS[name].log(events=20_000, seed=1))
    assert list(advice.decisions["build"].about[1:]) == steps


def test_popularity_follows_the_stage_of_a_history():
    """First visits are to twenty items, which later ones seldom are."""
    log = Mixture(onboarding=True, stay=30).simulate(15_000, 3)[0]
    model = at.train(log, "auto(signals=popularity+trends)", repeats=True)
    first, later = model.recommend(histories=[0])["item"], model.recommend(users=0)["item"]
    assert (first < ONBOARDING).all() and (later < ONBOARDING).sum() <= 2
