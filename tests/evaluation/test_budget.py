from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.evaluation.attribution.schedule import Schedule
from benchmarks.mechanisms import MECHANISMS
from tests.evaluation.cases import Constant, Follower, counting

RUNGS = ["chance", "popularity", "trends", "taste", "order"]


@pytest.fixture(scope="module")
def log():
    return at.planted(users=60, items=80, events=1500)


class HistoryFollower(Follower):
    def score_histories(self, histories, users):
        last = np.zeros(histories.n_users, int)
        last[histories.user] = histories.item
        return self.steps[last[users]]


@pytest.mark.parametrize(
    ("budget", "uses_order", "trainings", "rungs"),
    [
        (None, True, 37, RUNGS),
        (None, False, 11, RUNGS),
        (5, True, 5, RUNGS),
        (9, True, 9, RUNGS),
        (20, True, 17, RUNGS),
        (3, False, 3, RUNGS),
        (4, True, 3, RUNGS[:4]),
        (2, True, 2, ["chance", "popularity", "taste"]),
    ],
)
def test_a_model_is_trained_as_often_as_the_dry_run_says(log, budget, uses_order, trainings, rungs):
    model, fits = counting(Constant, uses_order=uses_order)
    planned = at.attribute(log, model, budget=budget, dry_run=True)
    assert (planned.summary["trainings"].item(), fits) == (trainings, [])
    assert f"{trainings} times" in repr(planned)
    result = at.attribute(log, model, budget=budget)
    assert len(fits) == result.settings["trainings"]["Counted"] == trainings
    assert result.summary.filter(metric="ndcg")["rung"].to_list() == rungs
    assert set(RUNGS) - set(rungs) <= set(result.skipped)
    assert any("leave out" in note for note in result.notes) == (budget is not None)


@given(st.integers(1, 9), st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_no_budget_is_ever_exceeded(replicates, windowed, shuffled, sessions, histories):
    whole = Schedule(replicates, windowed, shuffled, replicates * (shuffled and sessions))
    for budget in range(2, 70):
        afforded = whole.within(budget, histories)
        assert afforded.trainings() <= budget and afforded.replicates <= replicates
        if budget >= 5:
            assert replace(afforded, replicates=0, session_replicates=0) == replace(
                whole, replicates=0, session_replicates=0
            )


@pytest.mark.parametrize(("name", "found"), [("item-chain", True), ("favourite-genre", False)])
def test_one_training_shows_what_a_model_draws_from_order(name, found):
    model, fits = counting(HistoryFollower)
    result = at.attribute(MECHANISMS[name].log(events=15_000, seed=1), model, budget=1)
    order = result.summary.filter(metric="ndcg", rung="order").row(0, named=True)
    assert len(fits) == 1 and "One model" in result.notes[0]
    assert (order["verdict"] == "present" and order["share"] > 0.5) == found


def test_one_training_is_refused_to_a_model_that_cannot_score_histories(log):
    with pytest.raises(at.InputError, match=r"score_histories.*5 trainings"):
        at.attribute(log, Constant, budget=1)
