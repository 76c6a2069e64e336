from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at

SHAPE = {"users": 4000, "items": 600, "events": 100_000, "shortest": 8, "ratings": False}


def steps(log, method):
    rows = at.attribute(log, method).summary.filter(metric="ranking_score").to_dicts()
    return {row["rung"]: row for row in rows[1:]}


@pytest.mark.parametrize("method", ["mass-diffusion", "recency"])
@pytest.mark.parametrize("planted", [None, "trends", "taste", "order"])
def test_the_gain_appears_on_the_planted_rung_and_no_other(planted, method):
    rungs = steps(at.planted(**SHAPE, **({planted: 0.4} if planted else {})), method)
    gains = {rung for rung, row in rungs.items() if row["verdict"] == "present" and row["step"] < 0}
    expected = {"popularity", planted} - {None}
    if planted == "order":  # following a cluster is a taste for it, too
        expected = {"popularity", "taste"} | ({"order"} if method == "recency" else set())
    assert gains == expected
    for row in (row for rung, row in rungs.items() if rung not in expected):
        assert row["step_low"] < 0.005
        assert row["step_high"] > -0.005


def test_the_steps_add_up_to_the_real_score():
    log = at.planted(taste=0.4, order=0.2)
    ladder = at.attribute(log, "recency", replicates=2).summary.filter(metric="ndcg")
    real = at.evaluate(log, "recency", split="leave-last-out").summary["ndcg"].item()
    assert ladder["rung"].to_list() == ["chance", "popularity", "trends", "taste", "order"]
    assert ladder["value"][-1] == pytest.approx(real)
    assert ladder["value"][0] + ladder["step"].sum() == pytest.approx(real)
    assert ladder["share"].sum() == pytest.approx(1)


def test_rungs_that_the_log_cannot_support_are_left_out_with_the_reason():
    pairs = at.planted().to_frame().select("user", "item").sort(pl.all())
    result = at.attribute(at.read(pairs), replicates=2)
    assert set(result.summary["rung"]) == {"chance", "popularity", "taste"}
    assert set(result.skipped) == {"trends", "order"}


def test_the_same_seed_gives_what_the_first_release_gave():
    log = at.planted(
        users=300, items=300, events=6000, taste=0.4, order=0.2, trends=0.2, returns=0.1
    )
    ladder = at.attribute(log, "recency", replicates=3, windows=20).summary
    ladder = ladder.filter(metric="ranking_score")
    assert ladder["value"].to_list() == pytest.approx(
        [0.5018, 0.4074, 0.4263, 0.3958, 0.3727], abs=6e-5
    )
    assert ladder["high"].to_list() == pytest.approx(
        [0.5018, 0.5007, 0.4528, 0.4509, 0.4058], abs=6e-5
    )


@pytest.mark.parametrize("split", ["global-time", "leave-last-session-out", "random"])
def test_the_top_rung_and_the_baselines_are_what_evaluate_gives(split):
    log = at.planted(users=100, items=120, events=3000, taste=0.4, returns=0.4)
    log = replace(log, item_attributes=pl.DataFrame({"aisle": np.arange(log.n_items) % 2}))
    options = {"split": split, "repeats": True, "target": "aisle=1", "probe_share": 0.2}
    result = at.attribute(log, "recency", budget=5, **options)
    expected = at.evaluate(log, ["popularity", "buy-again", "recency"], **options)
    for metric in ("ranking_score", "ndcg"):
        baselines = result.tables["baselines"].filter(metric=metric)
        found = [*baselines["baseline_value"], result.summary.filter(metric=metric)["value"][-1]]
        assert found == pytest.approx(expected.summary[metric].to_list())
        gain = expected.tables["differences"].filter(method="recency", metric=metric)
        assert baselines["low"].to_list() == pytest.approx(gain["low"].to_list())
    assert "next_session" not in result.tables
