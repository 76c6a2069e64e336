from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given

import aftertaste as at
from aftertaste.papers.network import similarity
from aftertaste.papers.network.sampling import sampled_similarity
from aftertaste.reporting.analyses import findings
from benchmarks.calibration import structure as calibration
from tests.logs import make_log, small_logs
from tests.naive import networks as naive
from tests.naive.recommenders import adjacency


def check_against_the_definitions(log):
    a, result = adjacency(log), at.structure(log, replicates=2, jobs=1)
    users, items = result.tables["users"], result.tables["items"]
    np.testing.assert_allclose(users["inter_similarity"], naive.inter_similarity(a))
    np.testing.assert_allclose(items["inter_similarity"], naive.inter_similarity(a.T))
    np.testing.assert_allclose(users["mean_item_degree"], naive.mean_item_degrees(a))
    assert result.summary["observed"][0] == pytest.approx(naive.mean_item_degrees(a).std())


@given(small_logs())
def test_small_networks_follow_the_definitions(log):
    check_against_the_definitions(log)


@pytest.mark.parametrize(("users", "items"), [(150, 70), (70, 150), (500, 900), (900, 500)])
def test_dense_and_sparse_networks_follow_the_definitions(users, items):
    check_against_the_definitions(at.planted(users=users, items=items, events=2500, head=1))


def test_reference_values(ml100k):
    result = at.structure(ml100k, min_rating=3, replicates=5)
    assert result.tables["size"]["users", "items", "links"].row(0) == (943, 1682, 82_520)
    tests = result.summary.filter(null="rewired")
    assert tests["observed"].to_list() == pytest.approx([37.1631, 53.4057, 57.6965], abs=5e-5)
    assert tests["null_mean"][0] == pytest.approx(24.6, abs=0.8)


@pytest.mark.parametrize(("pattern", "found"), [("taste 0.4", True), ("trends 0.6", False)])
def test_taste_is_told_from_trends(pattern, found):
    log = at.planted(seed=1000, **calibration.PLANTED_SHAPE, **calibration.PATTERNS[pattern])
    result = at.structure(log)
    assert "present" in result.summary.filter(null="rewired")["verdict"]
    assert (findings(result)[0].verdict == "present") == found


def test_threads_change_nothing():
    log = at.planted(taste=0.3)
    one, two = (at.structure(log, replicates=3, jobs=jobs) for jobs in (1, 2))
    assert one.summary.equals(two.summary)


@pytest.mark.parametrize("route", range(3))
@given(log=small_logs(users=40, items=40, max_events=200))
def test_every_route_follows_the_definition(route, log):
    with patch.object(similarity, "_costs", lambda links: np.arange(3) != route):
        of_users, of_items = similarity.inter_similarity(log.links)
    np.testing.assert_allclose(of_users, naive.inter_similarity(adjacency(log)))
    np.testing.assert_allclose(of_items, naive.inter_similarity(adjacency(log).T))


def test_sampled_nodes_get_their_exact_values():
    log = at.planted(users=60, items=80, events=900)
    samples = sampled_similarity(log.links, (20, 30), np.random.default_rng(0))
    for found, a, size in zip(samples, (adjacency(log), adjacency(log).T), (20, 30), strict=True):
        drawn = ~np.isnan(found)
        assert drawn.sum() == size
        np.testing.assert_allclose(found[drawn], naive.inter_similarity(a)[drawn])


def test_a_log_in_which_nobody_shares_an_item_cannot_tell(tmp_path):
    log = make_log(np.repeat(range(6), 5), range(30), seconds=range(30))
    result = at.load(at.structure(log, replicates=3).save(tmp_path / "apart.aftertaste"))
    assert set(result.summary["verdict"]) == {"undecided"}
    assert "No two users share an item" in result.summary["note"][0]
    assert "[undecided]" in repr(result)
    assert at.plot(result).axes
