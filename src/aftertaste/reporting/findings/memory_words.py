"""Picking out a memory result's tests, and stating each in plain words.

A *test* is a row of the summary: one statistic of one series, such as ratings, against one null.
"""

from collections.abc import Iterable

import polars as pl

from aftertaste.reporting.finding import capital, effect, interval
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed

GRAMS = {
    "repeated_2grams": "step from one item to the next",
    "repeated_3grams": "run of three items",
}
_NOUNS = {
    "rating": "rating",
    "quality": "item quality",
    "residual": "rating net of quality",
    "popularity": "item popularity",
}
_SHUFFLED = {
    "user": "shuffled histories",
    "session": "shuffled sessions",
    "session-order": "sessions put in random order",
}


def tests(result: Result, *statistics: str, **equal: str) -> list[Row]:
    """The rows of these statistics that could be tested."""
    rows = result.summary.filter(pl.col("statistic").is_in(statistics), **equal)
    return rows.drop_nulls("p_value").to_dicts()


def present(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["verdict"] == "present"]


def noun(series: str) -> str:
    return _NOUNS.get(series, f"“{series}”")


def effects(rows: Iterable[Row]) -> str:
    """Such as "rating +0.203 (+0.200 to +0.205) and item quality …"."""
    return listed(f"{noun(row['series'])} {effect(row)}" for row in rows)


def times_as_often(test: Row) -> str:
    ratios = [max(1 + test[key], 0) for key in ("effect", "effect_low", "effect_high")]
    return interval(ratios[0], ratios[1], ratios[2], ".2f" if ratios[0] < 10 else ",.1f")


def stated(test: Row) -> str:
    """One test as a sentence, with its number and direction."""
    against, name, rises = _SHUFFLED[test["null"]], noun(test["series"]), test["effect"] > 0
    if test["statistic"] in GRAMS:
        return (
            f"Two users take the same {GRAMS[test['statistic']]} {times_as_often(test)} times as "
            f"often as in {against}."
        )
    if test["statistic"] != "memory":
        what = "repeat the item" if test["statistic"] == "repeats" else f"stay within one {name}"
        return (
            f"{test['observed']:.1%} of a user's steps {what}, against {test['null_mean']:.1%} in "
            f"{against}: a difference of {effect(test)}."
        )
    excess = f"M, less that of {against}, is {effect(test)}"
    if test["null"] == "session-order":
        return f"From one session's mean {name} to the next, {excess}."
    if test["verdict"] != "present":
        return f"For {name}, the memory {excess}."
    tendency = "stay near its last value" if rises else "swing away from its last value"
    return f"{capital(name)} tends to {tendency}: its step-to-step correlation {excess}."
