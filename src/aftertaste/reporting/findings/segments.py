"""Whether segments differ, and which. Any result that has the table `segments` gets these."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from aftertaste.results import references
from aftertaste.results.finding import Finding, Verdict, counted, interval, listed
from aftertaste.results.result import Result

_MOST_NAMED = 4
_JUMP = 0.1
_CLARITY = (
    pl.col("difference").abs() / (pl.col("difference_high") - pl.col("difference"))
).fill_nan(0)


def findings(result: Result) -> Iterator[Finding]:
    yield _headline(result)
    if "turnover" in result.tables and len(turnover := result.tables["turnover"]) > 1:
        yield _turnover(turnover, _by(result))


def leading_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Those of the measure that differs most clearly or, if none does, of the first one tested."""
    tested = table.drop_nulls("p_value")
    differing = tested.filter(verdict="present").sort(_CLARITY, descending=True)
    measures = [*differing["measure"], *tested["measure"]]
    return table.filter(measure=measures[0]).drop_nulls("value") if measures else table.clear()


def _by(result: Result) -> str:
    return str(result.settings.get("by") or result.tables["segments"]["by"].first() or "segment")


def _headline(result: Result) -> Finding:
    table, by = result.tables["segments"], _by(result)
    over_time = "turnover" in result.tables
    question = f"Has it changed, from {by} to {by}?" if over_time else f"Does it differ by {by}?"
    rows = leading_rows(table)
    if not len(rows):
        short = "Cannot tell: fewer than two segments have enough users to compare."
        advice = "Split by something coarser."
        return Finding(question, short, "undecided", advice, topic="segments", short=short)
    tested, measure = table.drop_nulls("p_value"), rows["measure"][0]
    verdict: Verdict
    if len(rows.filter(verdict="present")):
        verdict = "present"
        short, answer = _outliers(rows)
        if more := tested.filter(verdict="present")["measure"].n_unique() - 1:
            answer += f" They also differ in {counted(more, 'other measure')}."
        advice = (
            "Check what changed then, and judge models on recent events."
            if over_time
            else "Judge a change in each of these segments, and not only on the whole log."
        )
    else:
        verdict = "negligible" if (tested["verdict"] == "negligible").all() else "undecided"
        short = f"No. The segments by {by} differ too little to matter."
        advice = "One answer serves all these segments."
        if verdict == "undecided":
            short = f"Cannot tell. No difference by {by} shows, but a small one is not ruled out."
            advice = "Do not act on the differences between these segments: chance gives as much."
        lowest, highest = (rows.sort("value").row(end, named=True) for end in (0, -1))
        answer = (
            f"{short} {measure[:1].upper()}{measure[1:]} runs from {_in_segment(lowest)} to "
            f"{_in_segment(highest)}."
        )
        if more := tested["measure"].n_unique() - 1:
            answer += f" No difference shows in {counted(more, 'other measure')} either."
    return Finding(question, answer, verdict, advice, "segments", short, chart="segments")


def _outliers(rows: pl.DataFrame) -> tuple[str, str]:
    """The short answer and the long one."""
    differing = rows.filter(verdict="present").sort(_CLARITY, descending=True, maintain_order=True)
    alike = rows.filter(pl.col("verdict") != "present")
    if len(alike):
        named = differing.head(_MOST_NAMED).to_dicts()
        side = "higher" if named[0]["difference"] > 0 else "lower"
        short = f"Yes. “{named[0]['segment']}” stands out most, {side} than the rest."
        rest = float(np.average(alike["value"].to_numpy(), weights=alike["users"].to_numpy()))
        against = f", against {interval(rest, None, None, _form(named[0]))} in the rest"
    else:
        falling = differing.sort("value", descending=True).to_dicts()
        named, against = [falling[0], falling[-1]], ""
        short = (
            f"Yes. It is highest in “{named[0]['segment']}”, and lowest in “{named[1]['segment']}”."
        )
    unnamed = len(differing) - len(named)
    others = f" The table marks {counted(unnamed, 'more segment')}." if unnamed else ""
    p_value = differing["p_value"].to_numpy().min()
    chance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    measure = rows["measure"][0]
    return short, (
        f"{short} {measure[:1].upper()}{measure[1:]} is {listed(map(_in_segment, named))}"
        f"{against} ({chance}).{others}"
    )


def _in_segment(row: Mapping[str, Any]) -> str:
    return f"{interval(row['value'], row['low'], row['high'], _form(row))} in “{row['segment']}”"


def _form(row: Mapping[str, Any]) -> str:
    if row["relative"]:
        return "z.1%"
    return "z,.3f" if 0.001 <= row["high"] - row["low"] < 10 else "z,.4g"


def _turnover(table: pl.DataFrame, by: str) -> Finding:
    usual = table.select(pl.col("^.*_share$").median()).row(0, named=True)
    answer = (
        f"In a typical {by}, {usual['new_item_share']:.0%} of events are on items never chosen "
        f"before, and {usual['new_user_share']:.0%} come from new users. Of the previous {by}'s "
        f"items {usual['returning_item_share']:.0%} are chosen again, and of its users "
        f"{usual['returning_user_share']:.0%} return."
    )
    # The share falls by itself while a log is young, so only a rise is news.
    shares = table.with_columns(before=pl.col("new_item_share").shift())
    rise = pl.col("new_item_share") - pl.col("before")
    for row in shares.filter(rise >= _JUMP).sort(rise, descending=True).head(1).to_dicts():
        answer += (
            f" In {row['segment']}, new items jump from {row['before']:.0%} of events to "
            f"{row['new_item_share']:.0%}."
        )
    return Finding("How fast do items and users turn over?", answer, chart="turnover")


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    segments = result.tables["segments"]["segment"].n_unique()
    yield (
        f"The log was split by {_by(result)} into {counted(segments, 'segment')}. Each was "
        "compared with the rest by a t test whose errors come from resampling or permuting users, "
        "with Bonferroni's correction; one that differed was then left out of the rest."
    )
