"""`auto`: its two stages, and its promises."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize
from scipy.special import logsumexp

import aftertaste as at
from aftertaste.evaluation.metrics import Ranks
from aftertaste.holdout.holdout import Holdout, HoldoutPlan
from aftertaste.holdout.tasks import Task
from aftertaste.log.histories import Histories
from aftertaste.recommenders.auto import learning, logit, ranker
from aftertaste.recommenders.auto.examples import SAMPLED, RankerExamples
from aftertaste.recommenders.auto.model import Auto
from aftertaste.recommenders.auto.subsets import subset_rankers
from aftertaste.runtime.errors import InputError
from benchmarks.mechanisms import MECHANISMS
from tests.logs import small_logs
from tests.naive.signals import squash

SPLITS = [None, "random", "leave-last-out", "leave-last-session-out", "global-time"]


def fitted(log, task=None, **options):
    model = Auto(**options)
    model.set_task(task or Task())
    model.fit(log)
    return model


def scores(log, task=None, **options):
    return fitted(log, task, **options).score(np.arange(min(log.n_users, 20), dtype=np.int32))


@pytest.fixture(scope="module")
def chain():
    return MECHANISMS["item-chain"].log(events=4000, seed=1)


def test_the_weights_minimise_each_loss():
    random = np.random.default_rng(0)
    terms, sizes = random.normal(size=(900, 5, 3)).astype("f4"), random.random((900, 5), "f4")
    terms[:, :2] += [0.5, -0.3, 0]
    chosen, pairs, prior = sizes * (np.arange(5) < 2), random.random((900, 2, 3), "f4"), np.ones(3)

    def softmax(found):
        return (chosen * (logsumexp(found, 1, sizes, keepdims=True) - found)).sum()

    def pairwise(found):
        return (pairs * np.logaddexp(0, found[:, None, 2:] - found[:, :2, None])).sum()

    losses = {softmax: logit.softmax_loss(chosen, sizes), pairwise: logit.pairwise_loss(pairs)}
    for literal, loss in losses.items():
        best = minimize(lambda w, f=literal: f(terms @ w) + 50 * np.square(w - prior).sum(), prior)
        assert logit.minimise(terms, loss, prior, 100.0) == pytest.approx(best.x, abs=0.01)


def examples_from(table, chosen):
    draws = np.random.default_rng(0).random((len(chosen), SAMPLED + 1))
    return RankerExamples.draw(
        table.values, np.ones(chosen.shape, bool), chosen.astype("f4"), draws, 1
    )


def test_the_ranker_finds_planted_weights_that_vary():
    random = np.random.default_rng(0)
    values = random.normal(size=(2500, 5, 64)).astype("f4")  # a score, its share, two covariates
    strength = squash(values[:, 0] * 2 / np.abs(values[:, 0]).mean())
    truth = strength * (1 + 0.7 * values[:, 2]) - 0.5 * values[:, 3]
    chosen = np.eye(64)[(truth + random.gumbel(size=truth.shape)).argmax(axis=1)]
    table = ranker.FeatureTable(values, 1)
    found = ranker.fit(examples_from(table, chosen), 1, learning.discounts(10))
    found = ranker.scores(found, table, np.ones(chosen.shape, bool))
    errors = found - truth
    assert (errors - errors.mean(axis=1, keepdims=True)).std() < 0.2 * truth.std()


def test_a_single_signal_replaces_a_ranker_that_makes_worse_lists():
    """The signal names the target in a few requests, and is rather low for it in the rest."""
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 5, 64)).astype("f4")
    target, rows = random.integers(64, size=1500), np.arange(1500)
    values[rows, 0, target] = np.where(rows % 6, -1.2, 4)
    found = ranker.fit(
        examples_from(ranker.FeatureTable(values, 1), np.eye(64)[target]), 1, np.ones(3)
    )
    assert found["linear"][:4].tolist() == [1, 0, 0, 0]


@settings(max_examples=4, deadline=None)
@given(small_logs())
def test_any_small_log_gets_scores_for_any_task(log):
    for number, split in enumerate(SPLITS):
        assert not np.isnan(scores(log, Task(repeats=number % 2 == 0, split=split))).any()


def test_the_files_order_of_ties_counts_only_when_asked_for(chain):
    hour = 3600 * 10**9
    log = replace(chain, time=chain.time // hour * hour)
    backwards = log.take(np.arange(len(log))[::-1])
    for ties, same in (("random", True), ("file", False)):
        task = Task(ties=ties, split="leave-last-out")
        assert np.array_equal(scores(log, task), scores(backwards, task)) == same


def test_a_random_split_and_timeless_signals_read_no_order(chain):
    retimed = replace(chain, time=np.random.default_rng(0).permutation(chain.time))
    assert not Auto(signals="popularity+taste").uses_order
    for task, signals in ((Task(split="random"), None), (Task(), "popularity+taste")):
        assert np.array_equal(*(scores(log, task, signals=signals) for log in (chain, retimed)))


def test_order_pays_on_a_chain_and_is_given_as_the_reason(chain):
    methods = ["auto(signals=popularity+trends+repeats)", "auto"]
    without, whole = at.evaluate(chain, methods, split="leave-last-out").summary["ndcg"]
    assert whole > 2 * without
    model = fitted(chain, Task(split="leave-last-out"), signals="order")
    users, events = np.arange(50, dtype=np.int32), Histories.of_every_event(chain)
    best = np.where(chain.matrix()[:50].toarray(), -np.inf, model.score(users)).argmax(axis=1)
    reasons = model.reasons(chain, users[::-1], best[::-1].astype(np.int32))
    assert np.mean(np.array(reasons.kind) == "order") > 0.8
    assert np.mean(reasons.because[::-1] == events.item[events.starts[1:51] - 1]) > 0.6


def test_a_subset_ranks_alike_alone_and_on_the_ladder(chain):
    events = Histories.of_every_event(chain)
    plan = HoldoutPlan(0.2, 300, in_time=True)
    test = Holdout.cut(events, "within-visit", plan)
    learn = Holdout.cut(test.training, "within-visit", plan)
    subsets = [["popularity"], ["popularity", "repeats"], ["visit"], ["visit", "order"]]
    first, second = (subset_rankers([(learn, test)], subsets[-1])[0] for _ in range(2))
    plain, void, visit, order = first.rankings(subsets)
    assert void is plain
    [alone] = second.rankings([["visit"]])
    assert np.array_equal(visit.greater, alone.greater)
    values = [Ranks.of(each, test.targets).ndcg(10).value.mean() for each in (plain, visit, order)]
    assert values[0] + 0.05 < values[1] < values[2] - 0.05


def test_the_dial_favours_niche_items():
    log = at.planted(users=500, items=900, events=15_000, taste=0.6)
    low, high = at.evaluate(log, ["auto(niche=1)", "auto(niche=8)"], split="random").summary[
        "niche_ranking_score"
    ]
    assert high < low - 0.05


def test_the_metric_changes_nothing_on_the_shortlist(chain):
    usual, ndcg = (scores(chain, Task(split="random"), metric=m) for m in ("ranking_score", "ndcg"))
    assert np.array_equal(usual.clip(0), ndcg.clip(0))
    assert usual.clip(0).sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert not np.array_equal(usual, ndcg)


def test_a_sample_of_the_users_hides_no_item(chain, monkeypatch):
    monkeypatch.setattr("aftertaste.recommenders.auto.model.MOST_TRAINING_EVENTS", 200)
    model = fitted(chain)
    assert np.array_equal(model.trained.degrees, chain.links.item_degrees)
    assert np.isfinite(model.score(np.arange(chain.n_users, dtype=np.int32))).all()


def test_an_unknown_family_is_refused():
    with pytest.raises(InputError, match="mood"):
        Auto(signals="taste+mood")


def test_the_published_split(data):
    train, test = (at.read(data / f"ml-100k/published-split-{p}.tsv") for p in ("train", "test"))
    found = at.evaluate(train, "auto", test=test).summary.row(0, named=True)
    assert found["ranking_score"] <= 0.080
    assert found["niche_ranking_score"] <= 0.36
