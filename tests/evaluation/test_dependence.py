import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.evaluation import dependence as module
from aftertaste.evaluation.dependence import dependence
from aftertaste.evaluation.sampling import Sampling
from aftertaste.holdout.splits import Rule, split_log


@pytest.fixture(scope="module")
def log():
    return at.planted(users=300, items=400, events=6000, taste=0.6)


@pytest.fixture(scope="module")
def result(log):
    return dependence(log, ["popularity", "mass-diffusion"])


def test_the_papers_experiment_gives_the_reference_values(ml100k):
    summary = dependence(ml100k, paper=True).summary
    # One split, where the reference is the mean of four.
    real, rewired = summary["ranking_score"], summary["rewired_ranking_score"]
    assert real.to_list() == pytest.approx([0.139, 0.121, 0.106, 0.151, 0.084], abs=0.006)
    assert rewired.to_list() == pytest.approx([0.139, 0.140, 0.139, 0.33, 0.143], abs=0.008)
    assert summary["verdict"].to_list() == ["negligible"] + ["present"] * 4


def test_rewiring_wears_away_taste_and_leaves_popularity(result):
    steps = result.tables["rewiring"]
    personal, popular = (steps.filter(method=name) for name in ("mass-diffusion", "popularity"))
    assert personal["share_moved"].is_sorted() and personal["share_moved"][-1] > 0.8
    assert personal["ranking_score"][:4].is_sorted()
    assert personal["ranking_score"][-1] - personal["ranking_score"][0] > 0.1
    assert np.ptp(popular["ranking_score"].to_numpy()) < 0.005


def test_the_real_network_scores_as_in_evaluate(log, result):
    expected = at.evaluate(log, "mass-diffusion", split="random").summary.row(0, named=True)
    niche = result.tables["robustness"].filter(method="mass-diffusion", items="niche")
    assert niche["ranking_score"][0] == pytest.approx(expected["niche_ranking_score"])
    assert result.tables["tradeoff"]["ndcg"][-1] == pytest.approx(expected["ndcg"])
    for network, column in (("real", "ranking_score"), ("rewired", "rewired_ranking_score")):
        bins = result.tables["by_item_degree"].filter(method="mass-diffusion", network=network)
        mean = np.average(bins["ranking_score"], weights=bins["count"])
        assert mean == pytest.approx(result.summary[column][1])


def test_an_items_total_score_leaves_out_the_users_who_have_it(log, result):
    degrees = split_log(log, Rule()).train.links.item_degrees
    bins = result.tables["total_scores"].filter(method="popularity")
    totals = degrees * (log.n_users - degrees)
    means = np.array(
        [totals[(a <= degrees) & (degrees <= b)].mean() for a, b in bins["least", "most"].rows()]
    )
    assert bins["total_score"].to_numpy() == pytest.approx(means / means.max())


def test_an_inexact_run_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(module, "_SAMPLING", Sampling(precision=0.5, affordable=0))
    monkeypatch.setattr(module, "_MANY_LINKS", 0)
    log = at.planted(users=2500, items=200, events=25_000, taste=0.6)
    result = dependence(log, "mass-diffusion", exact=False)
    assert "sample of 1,000" in result.notes[0] and "one step" in result.notes[1]
    assert len(result.tables["rewiring"].filter(pl.col("swaps_per_link") > 0)) == 2
    assert result.summary["verdict"][0] == "present"


def test_threads_change_nothing(log, result):
    alone = dependence(log, ["popularity", "mass-diffusion"], jobs=1)
    assert all(alone.tables[name].equals(table) for name, table in result.tables.items())
