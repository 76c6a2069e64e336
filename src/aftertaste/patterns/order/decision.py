"""The verdict on order, from the table `order`.

    verdict       reason            when
    present       predicts          some predictor is `present`
    negligible    no-effect         all are `negligible`, and the order inside visits is recorded
    undecided     partly-recorded   all are `negligible`, but that order is not recorded
    undecided     imprecise         some predictor is neither shown nor ruled out
    either        explained         as the last three, but a check has explained an effect away
    undecided     not-recorded      no predictor could be tested, because times are tied
    undecided     few-users         or because too few users have three units in a sequence
    undecided     core, not-tested  the test was left out, or the result is older than the test

`about` is the scale, statistic and series of the strongest predictor, and `estimate` its effect.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from aftertaste.results.decision import Decision, Verdict
from aftertaste.results.result import Row

TABLE = "order"
REPEATS = "repeats"  # the one statistic of the table that is no predictor
NOT_RECORDED, FEW_USERS = "not-recorded", "few-users"  # in the column `reason`


def decide(tables: Mapping[str, pl.DataFrame], settings: Mapping[str, Any]) -> Decision:
    """From the tables and settings of a result of `memory`."""
    if TABLE not in tables:
        return Decision("undecided", "core" if settings.get("core") else "not-tested")
    table = tables[TABLE]
    rows, is_recorded = predictor_rows(table), NOT_RECORDED not in table["reason"].to_list()
    if not rows:
        return Decision("undecided", FEW_USERS if is_recorded else NOT_RECORDED)
    best = strongest(rows)
    verdict: Verdict
    if best["verdict"] == "present":
        verdict, reason = "present", "predicts"
    elif any(row["verdict"] != "negligible" for row in rows):
        verdict, reason = "undecided", "imprecise"
    elif is_recorded:
        verdict, reason = "negligible", "no-effect"
    else:
        verdict, reason = "undecided", "partly-recorded"
    return Decision(
        verdict,
        "explained" if best["explained_by"] else reason,
        (best["scale"], best["statistic"], best["series"]),
        best["effect"],
        best["effect_low"],
        best["effect_high"],
    )


def predictor_rows(table: pl.DataFrame) -> list[Row]:
    """The rows of the predictors that could be tested, each with its `index` in the table."""
    return table.with_row_index().filter(pl.col("statistic") != REPEATS).to_dicts()


def strongest(rows: Iterable[Row]) -> Row:
    """The largest effect that is order; else the largest that is explained; else the largest."""

    def size(row: Row) -> tuple[bool, bool, float]:
        is_explained = row["explained_by"] is not None
        effect = row["observed"] - 0.5 if is_explained else row["effect"]
        return row["verdict"] == "present", is_explained, abs(effect)

    return max(rows, key=size)
