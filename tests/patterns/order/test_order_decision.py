"""The verdict on order, from tables that are written out for each rule."""

from dataclasses import replace
from types import SimpleNamespace

import polars as pl
import pytest

from aftertaste import migrations
from aftertaste.patterns.order.decision import decide
from aftertaste.reporting.findings.memory_headline import headline
from aftertaste.results.decision import Decision
from benchmarks.calibration import order
from benchmarks.mechanisms import MECHANISMS

TIED = {"verdict": "undecided", "reason": "not-recorded", "note": "So it is not recorded."}
SHORT = {"verdict": "undecided", "reason": "few-users", "note": "Too few users."}


def row(verdict, effect=0.0, statistic="kind", explained_by=None):
    names = {"scale": "history", "statistic": statistic, "series": "item"}
    numbers = {"effect": effect, "effect_low": effect - 0.01, "effect_high": effect + 0.01}
    return names | numbers | {"observed": 0.6, "verdict": verdict, "explained_by": explained_by}


def table(rows):
    schema = dict.fromkeys([*row(""), "reason", "note"], pl.String)
    schema |= dict.fromkeys(["observed", "effect", "effect_low", "effect_high"], pl.Float64)
    return pl.DataFrame(rows, schema)


@pytest.mark.parametrize(
    ("rows", "verdict", "reason"),
    [
        ([row("present"), row("negligible", explained_by="date"), TIED], "present", "predicts"),
        (
            [row("negligible"), row("present", statistic="repeats"), SHORT],
            "negligible",
            "no-effect",
        ),
        ([row("negligible"), TIED], "undecided", "partly-recorded"),
        ([row("negligible", 0.01), row("undecided")], "undecided", "imprecise"),
        ([row("negligible", explained_by="date")], "negligible", "explained"),
        ([row("negligible", explained_by="date"), TIED], "undecided", "explained"),
        ([SHORT, TIED], "undecided", "not-recorded"),
        ([SHORT], "undecided", "few-users"),
    ],
)
def test_each_rule_holds_also_for_a_table_that_was_saved_without_reasons(rows, verdict, reason):
    found = decide({"order": table(rows).drop("note")}, {})
    assert (found.verdict, found.reason) == (verdict, reason)
    saved = SimpleNamespace(tables={"order": table(rows).drop("reason")}, settings={})
    assert dict(migrations._decide_order(saved)) == {"order": found}


def test_the_decision_names_the_largest_effect_that_is_order():
    rows = [row("present", 0.02), row("present", -0.25, "level"), row("undecided", 0.4, "label")]
    expected = Decision("present", "predicts", ("history", "level", "item"), -0.25, -0.26, -0.24)
    assert decide({"order": table(rows)}, {}) == expected


def test_the_headline_words_the_stored_decision():
    result = order.result(MECHANISMS["item-chain"].log(3000))
    stored = replace(result.decisions["order"], verdict="undecided", reason="imprecise")
    assert headline(result).verdict == "present"
    assert headline(replace(result, decisions={"order": stored})).short.startswith("Cannot tell")
