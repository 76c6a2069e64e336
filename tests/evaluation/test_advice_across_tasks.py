"""How `advise` joins verdicts that differ between its steps or its tasks."""

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.evaluation.advice.decision import decide_advice
from aftertaste.results.result import Result
from tests.evaluation.placed import serve

STEPS = "popularity", "trends", "repeats", "taste", "visit", "order"


@pytest.mark.parametrize(
    ("trends", "taste", "reason"),
    [
        ("negligible", "negligible", "pays-in-visit-only"),
        ("negligible", "undecided", "pays-in-visit-unsure-before"),
        ("undecided", "negligible", "pays-in-visit-unsure-before"),
    ],
)
def test_best_sellers_will_do_before_a_visit_only_if_every_gain_is_small(trends, taste, reason):
    rows = [
        ("next-visit", "popularity", "baseline"),
        ("next-visit", "trends", trends),
        ("next-visit", "taste", taste),
        ("within-visit", "popularity", "baseline"),
        ("within-visit", "visit", "present"),
    ]
    result = Result("advise", pl.DataFrame(rows, ["task", "step", "verdict"], orient="row"))
    assert dict(decide_advice(result, STEPS))["build"].reason == reason


def test_a_step_pays_in_a_segment_if_it_pays_on_one_task_of_two(monkeypatch):
    """Best-sellers serve half of the users. Taste serves all of store 1, but only in a visit."""

    def served(steps, user, in_visit):
        return (user % 4 < 2) | ((user % 2 == 1) & in_visit & ("taste" in steps))

    serve(monkeypatch, ["taste"], served)
    user, day, step = np.indices((200, 10, 3)).reshape(3, -1)
    events = {
        "user": user,
        "item": (user + 3 * day + step) % 45,
        "time": 10**9 + 86400 * day + step,
        "store": user % 2,
    }
    result = at.advise(events, by="store")
    assert result.summary.filter(segment="1", step="taste")["task", "verdict"].rows() == [
        ("next-visit", "negligible"),
        ("within-visit", "present"),
    ]
    assert sorted(result.tables["paying"].rows()) == [("0", "taste", False), ("1", "taste", True)]
    assert "The gain from personal picks is shown in “1”." in " ".join(str(result).split())
