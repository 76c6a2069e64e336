"""The rules that give a row its verdict, and a question its verdict from several rows."""

import pytest

from aftertaste.inference.decision import of_any_test, of_every_null
from aftertaste.inference.estimates import Estimate
from aftertaste.inference.verdicts import overall, verdicts

P, N, U = "present", "negligible", "undecided"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, [P, P, N, U, U]),
        ({"gain_only": True}, [P, N, N, U, N]),
        ({"confounded": [True, False, True, False, False]}, [U, P, N, U, U]),
    ],
)
def test_a_difference_against_a_band_of_one(rule, expected):
    figures = [(3, 0.1), (-3, 0.1), (0.5, 0.1), (0.5, 1), (-1.5, 1)]
    differences = [Estimate(value, error, 1000) for value, error in figures]
    assert verdicts(differences, [1] * 5, 0.05, **rule)["verdict"].to_list() == expected


def test_any_row_makes_present_and_only_all_make_negligible():
    assert [overall(rows) for rows in ([N, U, P], [N, N], [N, U], [])] == [P, N, U, U]


def rows(*tests):
    return [
        {"statistic": "s", "series": None, "null": f"null {number}", "verdict": verdict}
        | {"p_value": effect and 0.5, "effect": effect, "effect_low": None, "effect_high": None}
        for number, (verdict, effect) in enumerate(tests, start=1)
    ]


@pytest.mark.parametrize(
    ("decide", "tests", "expected"),
    [
        (of_any_test, rows((U, 9), (P, -2), (P, 1)), (P, "higher", "null 2")),
        (of_any_test, rows((U, 9), (P, -2)), (P, "lower", "null 2")),
        (of_any_test, rows((U, None), (N, 1)), (N, "small", "null 2")),
        (of_any_test, rows((U, None), (U, None)), (U, "untested", "null 1")),
        (of_every_null, rows((P, 2), (P, 1)), (P, "higher", "null 2")),
        (of_every_null, rows((P, 2), (P, -1), (P, 1)), (U, "unsure", "null 3")),
        (of_every_null, rows((N, 1), (P, 2)), (U, "unsure", "null 2")),
        (of_every_null, rows((P, 2), (U, None)), (U, "untested", "null 2")),
    ],
)
def test_a_decision_names_its_reason_and_the_test_that_leads(decide, tests, expected):
    decision = decide(tests)
    assert (decision.verdict, decision.reason, decision.about[2]) == expected
