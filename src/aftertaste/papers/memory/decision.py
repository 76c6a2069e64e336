"""What `memory` decides from its tests against shuffles. The test of order decides for itself."""

from dataclasses import replace
from itertools import chain

import polars as pl

from aftertaste.inference.decision import Decisions, decide_added_tests, of_any_test
from aftertaste.results.result import Result

_SHUFFLES = "user", "session", "session-order"
# A question -> the statistics whose tests answer it.
_QUESTIONS = {
    "drift": ["drift"],
    "repeats": ["repeats"],
    "transitions": ["repeated_2grams", "repeated_3grams"],
    "anchoring": ["anchoring"],
    "carry_over": ["carry_over"],
}
_STATISTICS = ["memory", "partial_memory", "same_category", *chain(*_QUESTIONS.values())]
_BUILT_IN = pl.col("statistic").is_in(_STATISTICS) & pl.col("null").is_in(_SHUFFLES)


def decide_memory(result: Result) -> Decisions:
    """A question's effect is present if any of its tests shows one."""
    for topic, tests in _tests_by_topic(result.summary.filter(_BUILT_IN)).items():
        if tests.is_empty():
            continue
        decision = of_any_test(tests.to_dicts())
        if topic == "repeats" and decision.reason != "untested" and _never_happens(tests):
            decision = replace(decision, verdict="negligible", reason="no-repeats")
        yield topic, decision
    yield from decide_added_tests(result, _BUILT_IN, headline="order")


def _tests_by_topic(tests: pl.DataFrame) -> dict[str, pl.DataFrame]:
    found = {f"memory/{null}": tests.filter(statistic="memory", null=null) for null in _SHUFFLES}
    for topic, statistics in _QUESTIONS.items():
        found[topic] = tests.filter(pl.col("statistic").is_in(statistics))
    # How far back a memory reaches is only asked of the series that have one.
    remembering = found["memory/user"].filter(verdict="present")["series"].implode()
    found["partial_memory"] = tests.filter(
        pl.col("series").is_in(remembering), statistic="partial_memory"
    )
    for rows in tests.filter(statistic="same_category").partition_by("series"):
        found[f"same_category/{rows['series'][0]}"] = rows
    return found


def _never_happens(tests: pl.DataFrame) -> bool:
    return not tests["observed"][0] and not tests["null_mean"][0]
