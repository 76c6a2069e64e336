import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.evaluation.metrics import Ranks, TopLists, item_classes
from aftertaste.inference.estimates import Estimate, Observations
from aftertaste.inference.verdicts import verdicts
from tests.naive import metrics as naive

ITEMS = 6
_USER = st.tuples(
    st.lists(st.integers(0, 2), min_size=ITEMS, max_size=ITEMS),
    st.lists(st.sampled_from(["own", "wanted", "other"]), min_size=ITEMS, max_size=ITEMS),
)


@given(st.lists(_USER, min_size=1, max_size=4), st.integers(1, 8), st.sets(st.integers(0, 5)))
def test_accuracy_is_the_mean_over_every_order_of_ties(users, k, left_out):
    scores = [own_scores for own_scores, _ in users]
    candidates = [[i for i, role in enumerate(roles) if role != "own"] for _, roles in users]
    wanted = [[i for i, role in enumerate(roles) if role == "wanted"] for _, roles in users]
    links = [
        (u, i, sum(scores[u][c] > scores[u][i] for c in candidates[u]),
         sum(scores[u][c] == scores[u][i] for c in candidates[u]), len(candidates[u]))
        for u, items in enumerate(wanted) for i in items
    ]  # fmt: skip
    ranks = Ranks(*np.array(links, np.int32).reshape(-1, 5).T)
    measured = ranks.among(~np.isin(range(ITEMS), list(left_out))).accuracy(k)
    expected = naive.accuracy(scores, candidates, [set(each) - left_out for each in wanted], k)
    found = {name: values.mean() for name, values in measured.items() if len(values)}
    assert found == pytest.approx(expected, abs=1e-9)


def test_links_add_up_to_their_users_ndcg():
    ranks = Ranks(*np.array([[0, 0, 1], [1, 2, 1], [0, 3, 1], [1, 2, 4], [9, 9, 9]], np.int32))
    assert ranks.ndcg(4).mean() == pytest.approx(ranks.accuracy(4)["ndcg"].mean())


@given(st.integers(2, 12), st.integers(1, 5), st.integers(0, 99))
def test_diversity_matches_its_twins(users, k, seed):
    train = at.planted(users=12, items=9, events=40).links
    random = np.random.default_rng(seed)
    tops = np.array([random.permutation(9)[:k] for _ in range(users)], np.int32)
    lists = TopLists(np.arange(users, dtype=np.int32), tops, train, np.ones(9, bool))
    assert lists.personalisation().mean() == pytest.approx(naive.personalisation(tops, k))
    assert lists.novelty().mean() == pytest.approx(naive.novelty(tops, train.item_degrees, 12))
    part = TopLists(lists.users, tops, train, np.arange(9) <= max(3, tops.min()))
    for each in (lists, part):
        catalogue = np.flatnonzero(each.among)
        assert each.coverage() == pytest.approx(naive.coverage(tops, catalogue))
        assert each.gini() == pytest.approx(naive.gini(tops, catalogue))
        assert each.share().mean() == pytest.approx(np.isin(tops, catalogue).mean())


def test_items_fall_into_classes_by_degree():
    classes = item_classes(np.array([0, 1, 10, 11, 40, 40, 40, 40, 58, 60]))
    assert {name: np.flatnonzero(mask).tolist() for name, mask in classes.items()} == {
        "unseen": [0], "niche": [1, 2], "middling": [3, 4, 5, 6, 7], "hot": [8, 9],
    }  # fmt: skip
    assert not item_classes(np.array([1, 9]))["hot"].any()


def test_copies_of_a_users_value_do_not_narrow_the_interval():
    values = [0.1, 0.5, 0.2, 0.9]
    copied = Observations(np.repeat(np.arange(4), 50), np.repeat(values, 50)).estimate()
    assert (copied.standard_error, copied.degrees_of_freedom) == (
        pytest.approx(naive.standard_error(values)),
        3,
    )
    assert Estimate.of_mean(np.array(values)).standard_error == pytest.approx(copied.standard_error)


def test_intervals_cover_the_truth_when_users_differ():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        user = np.repeat(np.arange(200), random.geometric(0.2, 200))
        value = random.normal(size=200)[user] + random.normal(size=len(user))
        estimate = Observations(user, value).estimate()
        covered += abs(estimate.value) <= estimate.half_width
    assert 0.92 <= covered / 400 <= 0.98


def test_verdicts_respect_the_band_and_the_number_of_tests():
    borderline = Estimate(0.021, 0.01, 500)
    differences = [Estimate(0.1, 0.01, 500), Estimate(0.003, 0.0005, 500), borderline, Estimate()]
    assert verdicts([borderline], [0.005], 0.05)["verdict"].to_list() == ["present"]
    assert verdicts([*differences, borderline], [0.005] * 5, 0.05)["verdict"].to_list() == [
        "present", "negligible", "undecided", "undecided", "undecided",
    ]  # fmt: skip
