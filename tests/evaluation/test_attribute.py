from dataclasses import replace

import polars as pl
import pytest

import aftertaste as at
from aftertaste.reporting.analyses import findings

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


@pytest.mark.parametrize(("sign", "opening"), [(1, "Yes"), (-1, "No")])
def test_the_next_session_is_worded_by_the_sign_of_its_step(sign, opening):
    result = at.attribute(at.planted(users=60, items=80, events=1500), "recency", replicates=2)
    low, high = sorted([sign * 0.02, sign * 0.04])
    later = result.tables["next_session"].with_columns(
        step=sign * 0.03, step_low=low, step_high=high, verdict=pl.lit("present")
    )
    worded = findings(replace(result, tables={**result.tables, "next_session": later}))
    [answer] = [each.answer for each in worded if "next session" in each.question]
    assert answer.startswith(opening)
