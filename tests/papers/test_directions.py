"""Each number against its formula, and each sentence against a planted direction."""

import numpy as np
import pytest

import aftertaste as at
from aftertaste.reporting.analyses import findings
from tests.logs import make_log
from tests.naive import sequences as naive

USERS = 48


def simulated(pull):
    """Ratings follow the last one by `pull(length, pace, gap)`. Gaps are 10 s or about a day."""
    random, events = np.random.default_rng(0), []
    for user in range(USERS):
        length, pace, value, time = (30, 90)[user % 2], (1, 4)[user // 2 % 2], 0, 0
        for item in random.permutation(90)[:length]:
            gap = random.choice([10, 80_000 * pace], p=[0.6, 0.4])
            value, time = pull(length, pace, gap) * value + random.normal(), time + gap
            events.append((user, item, value, time))
    log = make_log(*zip(*events, strict=True))
    return log, at.memory(log, series="rating", nulls="user", replicates=39)


@pytest.fixture(scope="module")
def staying():
    """Memory is stronger in long histories, and weaker in slow ones."""
    return simulated(lambda length, pace, gap: 0.35 + 0.35 * (length > 50) - 0.25 * (pace > 1))


@pytest.fixture(scope="module")
def swinging():
    return simulated(lambda length, pace, gap: -0.7 if gap < 60 else 0.3)


def answer(result, question):
    return next(each.answer for each in findings(result) if question in each.question)


def test_the_partial_autocorrelation_accounts_for_the_step_between(staying):
    log, result = staying
    each = [naive.partial_memory(log.rating[own]) for own in naive.histories(log, 20).values()]
    test = result.summary.filter(statistic="partial_memory").row(0, named=True)
    assert test["observed"] == pytest.approx(np.mean(each))
    assert test["verdict"] != "present"  # the process is of first order


def test_the_slopes_on_activity_and_pace_are_least_squares(staying):
    _, result = staying
    users = result.tables["users"].join(result.tables["user_memory"], on="user")
    excess = (users["memory"] - users["null_mean"]).to_numpy()
    design = np.column_stack([np.log10(users["events", "mean_gap"].to_numpy()), np.ones(USERS)])
    slopes = np.linalg.lstsq(design, excess, rcond=None)[0]
    bread = np.linalg.inv(design.T @ design)
    meat = design.T * np.square(excess - design @ slopes) @ design
    errors = np.sqrt(np.diag(bread @ meat @ bread) * USERS / (USERS - 3))
    joint = result.tables["activity_pace"].filter(model="joint")
    assert joint["predictor"].to_list() == ["activity", "pace"]
    assert joint["slope"].to_list() == pytest.approx(slopes[:2])
    assert joint["high"].to_list() == pytest.approx(slopes[:2] + 2.0141 * errors[:2], abs=1e-4)
    text = answer(result, "with activity, or with pace")
    assert text.startswith("With both.") and "rating by +0." in text and "changes it by −0." in text


def test_correlations_by_gap_are_mean_products_of_standard_scores(swinging):
    log, result = swinging
    histories = naive.histories(log, 20).values()
    rows = result.tables["gap_correlations"].to_dicts()
    for row in rows:
        products = naive.gap_products(log, histories, row["above"], row["up_to"])
        assert row["correlation"] == pytest.approx(np.concatenate(products).mean())
    assert (
        [np.sign(row["high"]) for row in rows]
        == [np.sign(row["low"]) for row in rows]
        == [-1, 1, 1]
    )
    assert "correlate by −0." in answer(result, "time between events")


def test_a_sentence_says_which_way_a_series_goes(staying, swinging):
    for (_, result), sign, words in ((staying, 1, "stay near"), (swinging, -1, "swing away")):
        test = result.summary.filter(statistic="memory").row(0, named=True)
        assert np.sign(test["effect"]) == sign
        assert words in answer(result, "from that of shuffled histories")
