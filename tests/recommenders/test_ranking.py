import time
from contextlib import contextmanager
from dataclasses import fields, replace
from threading import get_ident
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion import hubs, lanes, routes
from aftertaste.recommenders.diffusion.hubs import Hubs
from aftertaste.recommenders.diffusion.routes import choose_hubs
from aftertaste.recommenders.methods import resolve
from aftertaste.recommenders.operators.simd import padded
from aftertaste.recommenders.ranking import collector
from aftertaste.recommenders.ranking.batches import rows_within
from aftertaste.recommenders.ranking.engine import Fitted, rank
from aftertaste.runtime.options import running
from tests.logs import make_log, small_logs
from tests.naive import recommenders as naive

EXACT = ["popularity", "buy-again", "item-cf", "mass-diffusion", "heat-conduction"]
POWERS = {
    "hybrid": 0.3,
    "biased-heat-conduction": 0.8,
    "balanced-diffusion": 0.7,
    "preferential-diffusion": -0.6,
}
ROUTES = ["lanes", "all hubs", "some hubs", "whole rows", "listed rows"]


@pytest.fixture(scope="module", params=ROUTES)
def route(request):
    def choose(links, histories, users, walks):
        counts = {"lanes": None, "all hubs": padded(links.n_items), "some hubs": 32}
        return counts.get(request.param, 0)

    share = {"whole rows": -1, "listed rows": 1e9}.get(request.param, 0.5)
    with (
        patch.object(routes, "choose_hubs", choose),
        patch.object(hubs, "LISTED_SHARE", share),
        patch.object(hubs, "_LINKS_TO_SCALE", 0.2),
        patch.object(lanes, "_PART_USERS", 2),
    ):
        yield


class Fixed:
    """A user's model with given scores."""

    def __init__(self, scores):
        self.scores = scores

    def fit(self, log):
        pass

    def score(self, users):
        return self.scores[users]


def split(log, repeats=False, seed=0):
    random = np.random.default_rng(seed)
    train = log.take(random.random(len(log)) < 0.8)
    wanted = random.random((log.n_users, log.n_items)) < 0.3
    users, items = np.nonzero(wanted & (repeats | (naive.adjacency(train) == 0)))
    return train, Links.from_pairs(users.astype("i4"), items.astype("i4"), *wanted.shape)


def tie_order(train, seed=0):
    constant = resolve(Fixed(np.zeros((train.n_users, train.n_items))))
    options = {"k": train.n_items, "repeats": True, "users": np.array([0]), "seed": seed}
    return rank([constant], train, train.links, **options)[0].top_items[0].tolist()


def check(method, scores, train, probe, repeats, k):
    users = np.arange(train.n_users)[::-1]
    [found] = rank([resolve(method)], train, probe, k=k, repeats=repeats, users=users, totals=True)
    a = naive.adjacency(train)
    assert (found.greater.tolist(), found.tied.tolist()) == naive.ranks(
        scores, a, probe, users, repeats
    )
    assert found.candidates.tolist() == [len(naive.candidates(a, u, repeats)) for u in users]
    assert found.top_items.tolist() == naive.lists(scores, a, users, repeats, k, tie_order(train))
    listed = np.where(found.top_items < 0, np.nan, scores[users[:, None], found.top_items])
    np.testing.assert_allclose(found.top_scores, listed.astype(float), rtol=1e-5)
    np.testing.assert_allclose(found.total_scores, naive.totals(scores, a, users), rtol=1e-5)


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        for field in fields(one):
            np.testing.assert_array_equal(getattr(one, field.name), getattr(other, field.name))


@pytest.fixture(scope="module")
def wide():
    """More than two tiles of items, and more than one crossing of users."""
    random = np.random.default_rng(1)
    return make_log(random.integers(0, 45, 220), (90 * random.random(220) ** 1.5).astype(int))


@pytest.fixture(scope="module")
def planted():
    log = at.planted(users=1500, items=400, events=30_000, taste=0.3, seed=0)
    held = np.random.default_rng(0).random(len(log.links))[log.links.find(log.user, log.item)] < 0.1
    return log.take(~held), log.take(held).links


@given(small_logs(), st.sampled_from(EXACT), st.booleans(), st.integers(1, 10))
def test_ranks_and_lists_are_those_of_exact_arithmetic(route, log, method, repeats, k):
    train, probe = split(log, repeats)
    check(method, naive.scores(train, method), train, probe, repeats, k)


@contextmanager
def small_blocks(size):
    with pytest.MonkeyPatch.context() as patch:
        for module in ("diffusion.hubs", "ranking.scorers"):
            name = f"aftertaste.recommenders.{module}.rows_within"
            patch.setattr(name, lambda _, row_bytes: rows_within(size, row_bytes))
        yield


@pytest.mark.parametrize("repeats", [False, True])
def test_a_wider_log_in_small_blocks(route, wide, repeats):
    train, probe = split(wide, repeats)
    assert train.n_items > 64
    with small_blocks(3000):
        check("heat-conduction", naive.scores(train, "heat-conduction"), train, probe, repeats, 30)


@given(small_logs(), st.sampled_from(EXACT), st.booleans(), st.integers(1, 10), st.integers(0, 99))
def test_only_some_items_may_be_candidates(route, log, method, repeats, k, seed):
    train, probe = split(log, repeats)
    among = np.random.default_rng(seed).random(log.n_items) < 0.6
    found = Fitted.train(resolve(method), train).rank(
        probe, k=k, repeats=repeats, among=among, users=np.arange(log.n_users)
    )
    scores, order = naive.scores(train, method), tie_order(train)
    offered = among & (repeats | (naive.adjacency(train) == 0))
    assert found.candidates.tolist() == offered.sum(axis=1).tolist()
    for link, (user, item) in enumerate(zip(probe.users(), probe.items, strict=True)):
        rivals = scores[user, offered[user]]
        if among[item]:
            assert found.greater[link] == sum(rivals > scores[user, item])
            assert found.tied[link] == sum(rivals == scores[user, item])
    for user, listed in enumerate(found.top_items):
        best = sorted(
            (item for item in order if offered[user, item]), key=lambda i: -scores[user, i]
        )
        assert listed[listed >= 0].tolist() == best[:k]


@pytest.mark.parametrize("method", ["buy-again", "hybrid", "recency", "ease"])
def test_a_history_is_scored_alike_under_any_users_number(route, planted, method):
    train, _ = planted
    fitted = Fitted.train(resolve(method), train)
    some = train.take(train.user < 40)
    swapped = replace(some, user=39 - some.user, user_ids=train.user_ids[:40])
    known = fitted.rank(None, k=5, repeats=True, users=np.arange(40))
    given = fitted.rank(None, k=5, repeats=True, histories=swapped)
    np.testing.assert_array_equal(given.top_items[::-1], known.top_items)


@given(small_logs(), st.sampled_from(sorted(POWERS)))
def test_scores_follow_the_formulas(route, log, method):
    train, _ = split(log)
    model = resolve(f"{method}({POWERS[method]})").build()
    model.fit(train)
    expected = naive.scores(train, method, POWERS[method]).astype(float)
    np.testing.assert_allclose(model.score(np.arange(log.n_users)), expected, rtol=1e-5)


def test_items_with_the_same_users_get_the_same_bits(route, planted):
    log, _ = planted
    users, items = np.tile(log.user, 2), np.append(log.item, log.item + 1000)
    doubled = make_log(users, items)
    model = resolve("preferential-diffusion").build()
    model.fit(doubled)
    originals, copies = np.hsplit(model.score(np.arange(70)), 2)
    assert originals.any()
    np.testing.assert_array_equal(originals, copies)


def test_any_number_of_threads_and_any_limit_give_the_same_bits(route, planted):
    methods = [resolve(name) for name in ("buy-again", "hybrid", "heat-conduction")]
    results = []
    for jobs, limit in (1, "20MB"), (3, "8GB"):
        with running(jobs=jobs, memory_limit=limit), small_blocks(500_000):
            results.append(rank(methods, *planted, k=5, totals=True))
    assert_same(*results)


def test_methods_that_share_a_route_come_back_in_order(route, planted):
    methods = [resolve(name) for name in ("hybrid(0.5)", "item-cf", "popularity", "hybrid(0.1)")]
    users = np.arange(100)
    alone = [rank([method], *planted, k=3, users=users)[0] for method in methods]
    assert_same(rank(methods, *planted, k=3, users=users), alone)


def test_nobody_to_score(route, wide):
    methods = [resolve(each) for each in ("popularity", "hybrid", Fixed(None))]
    for found in rank(methods, *split(wide), k=2, users=np.empty(0, np.int32), totals=True):
        assert found.greater.shape == (0,)
        assert found.top_items.shape == (0, 2)
        assert not found.total_scores.any()


@given(small_logs(), st.sampled_from(["f4", "f8", "i8", "u1", "?"]), st.booleans())
def test_a_users_model_is_ranked_like_any_other(log, dtype, repeats):
    train, probe = split(log, repeats)
    scores = np.random.default_rng(0).integers(-2, 3, (log.n_users, log.n_items)).astype(dtype)
    check(Fixed(scores), scores.astype(float), train, probe, repeats, 4)


def test_close_and_infinite_scores_keep_their_order():
    log = make_log([0] * 5, range(5))
    scores = np.array([[1 + 1e-12, -np.inf, 1, np.inf, -np.inf]])
    [found] = rank([resolve(Fixed(scores))], log, log.links, k=5, repeats=True)
    assert found.greater.tolist() == [1, 3, 2, 0, 3]
    assert found.tied.tolist() == [1, 2, 1, 1, 2]
    assert found.top_scores.tolist() == [sorted(scores[0], reverse=True)]


def test_long_rows_are_counted_to_their_end():
    log = make_log([0] * 9000, range(9000))
    scores = np.random.default_rng(0).permutation(9000)[None].astype("f4")
    [found] = rank([resolve(Fixed(scores))], log, log.links, repeats=True)
    np.testing.assert_array_equal(found.greater, 8999 - scores[0])


@pytest.mark.parametrize("method", ["buy-again", "fixed"])
@pytest.mark.parametrize("repeats", [False, True])
def test_a_user_with_many_probe_links_is_ranked_alike(method, repeats):
    random = np.random.default_rng(0)
    log = make_log(random.integers(0, 3, 1500), random.integers(0, 1500, 1500))
    train, probe = split(log, repeats)
    assert probe.user_degrees.min() > collector._MOST_COUNTED
    if method == "fixed":
        scores = random.choice([-np.inf, 0, 1, 2, np.inf], (3, log.n_items))
        check_ranks(Fixed(scores), scores, train, probe, repeats)
    else:
        check_ranks(method, naive.scores(train, method), train, probe, repeats)


def check_ranks(method, scores, train, probe, repeats):
    [found] = rank([resolve(method)], train, probe, repeats=repeats)
    expected = naive.ranks(scores.astype(float), naive.adjacency(train), probe, range(3), repeats)
    assert (found.greater.tolist(), found.tied.tolist()) == expected


def test_a_users_model_stays_on_one_thread_and_keeps_its_arrays(planted):
    train, probe = planted
    threads, zeros = [], np.zeros((train.n_users, train.n_items), "f4")

    class Watched:
        def fit(self, log):
            threads.append(get_ident())

        def score(self, users):
            threads.append(get_ident())
            time.sleep(0.001)
            return zeros[: len(users)]

    with running(jobs=4), small_blocks(500_000):
        rank([resolve(Watched)], train, probe, totals=True)
    assert len(threads) > 4
    assert set(threads) == {get_ident()}
    assert not zeros.any()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda n, m: np.full((n, m), np.nan), "NaN"),
        (lambda n, m: np.zeros(m), "shape"),
        (lambda n, m: np.zeros((n, m - 1)), "shape"),
        (lambda n, m: np.full((n, m), "a"), "values of type"),
        (lambda n, m: [[1], [1, 2]], "not an array"),
        (lambda n, m: None, "returned None"),
    ],
)
def test_bad_scores_are_refused(wide, answer, message):
    class Broken(Fixed):
        def score(self, users):
            return answer(len(users), wide.n_items)

    with pytest.raises(at.InputError, match=f"Broken.*{message}"):
        rank([resolve(Broken(None))], *split(wide))


def test_ties_follow_the_seed_and_not_the_ids(wide):
    orders = [tie_order(wide, seed) for seed in (0, 0, 1)]
    assert orders[0] == orders[1] != orders[2]
    assert abs(np.corrcoef(orders[0], range(wide.n_items))[0, 1]) < 0.4


def test_a_bot_does_not_send_everybody_across_the_whole_network():
    log = at.planted(users=30_000, items=20_000, events=300_000, seed=0)
    user = np.append(log.user, np.full(log.n_items, log.n_users, np.int32))
    item = np.append(log.item, np.arange(log.n_items, dtype=np.int32))
    links = Links.from_pairs(user, item, log.n_users + 1, log.n_items)
    assert choose_hubs(links, links, np.arange(log.n_users, dtype=np.int32), 1)


def test_the_route_suits_the_log_whatever_the_memory():
    dense = at.planted(users=8000, items=200, events=200_000, seed=0).links
    sparse = at.planted(users=20_000, items=100_000, events=60_000, popularity=0.3, seed=0).links
    everybody = np.arange(8000, dtype=np.int32)
    assert choose_hubs(dense, dense, everybody, 1) == padded(dense.n_items)
    assert choose_hubs(dense, dense, everybody[:10], 1) is None
    assert choose_hubs(sparse, sparse, everybody, 1) == 0
    with running(memory_limit=200_000):
        assert choose_hubs(dense, dense, everybody, 1) == padded(dense.n_items)
        with pytest.raises(at.InputError, match="Scoring needs about"):
            Hubs(dense, np.ones(dense.n_users, np.float32), padded(dense.n_items))
