"""The verdict on lasting taste, from the `lasting` rows of its table: choices, and maybe ratings.

The first of these rules that holds gives it:

    verdict       reason            when
    undecided     not-tested        the result is older than the test
    present       predicts          a row is `present`
    caution       break             a high rate is lost on each side of a break in the network
    caution       column            or among users who agree in a column, where taste is ruled out
    caution       column-unclear    the same, where it is not ruled out
    undecided     few-contributors  a high rate rests on a few items
    undecided     fades             a rate above chance is not seen to outlast a chain of items
    undecided     imprecise         a rate is neither shown to matter nor ruled out
    undecided     one-visit, like-one-visit, few-users      choices have no rate, for that reason
    negligible    too-small         a rate is above chance, but inside the band
    negligible    no-effect         otherwise

`about` is the series whose row decided, and `estimate` its rate less ½.
"""

from collections.abc import Mapping
from typing import Any

import polars as pl

from aftertaste.results.decision import Decision, Verdict
from aftertaste.results.result import Row

TABLE = "lasting_taste"


def decide(tables: Mapping[str, pl.DataFrame], settings: Mapping[str, Any]) -> Decision:
    """From the tables and settings of a result of `structure`, whichever release saved it."""
    if TABLE not in tables:
        return Decision("undecided", "not-tested")
    verdict, reason, row = _first_rule(lasting_rows(tables[TABLE]))
    effect = (None if row[name] is None else row[name] - 0.5 for name in ("rate", "low", "high"))
    return Decision(verdict, reason, (row["series"],), *effect)


def lasting_rows(table: pl.DataFrame) -> list[Row]:
    """The main test of each series, highest rate first."""
    rows = table.filter(test="lasting").iter_rows(named=True)
    return sorted(rows, key=lambda row: -(row["rate"] or 0))


def _first_rule(rows: list[Row]) -> tuple[Verdict, str, Row]:
    choices = next(row for row in rows if row["series"] == "choices")
    measured = [row for row in rows if row["rate"] is not None]
    # Choices come first, since "a taste in ratings" would suggest that they show none.
    for row in (choices, *measured):
        if row["verdict"] == "present":
            return "present", "predicts", row
    for row in rows:
        if row["reason"] == "divided":
            by_column = "column" if row["verdict"] == "negligible" else "column-unclear"
            return "caution", "break" if row["parts"] else by_column, row
    for row in measured:
        if row["verdict"] == "undecided":
            fades = row["reason"] == "fades" and row["low"] > 0.5
            is_explained = fades or row["reason"] == "few-contributors"
            return "undecided", row["reason"] if is_explained else "imprecise", row
    if choices["rate"] is None:
        has_one_visit = choices["reason"] in ("one-visit", "like-one-visit")
        return "undecided", choices["reason"] if has_one_visit else "few-users", choices
    is_above_chance = any(row["low"] > 0.5 for row in measured)
    return "negligible", "too-small" if is_above_chance else "no-effect", measured[0]
