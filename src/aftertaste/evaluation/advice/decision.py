"""What `advise` decides: the steps to build, how sure that is, and whether a plain rule will do."""

from collections.abc import Sequence

import polars as pl

from aftertaste.inference.decision import Decisions
from aftertaste.inference.verdicts import overall
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result

_REASONS = {"present": "pays", "negligible": "small", "undecided": "unsure"}


def decide_advice(result: Result, advised: Sequence[str], close: Sequence[str] = ()) -> Decisions:
    """`advised` starts with popularity. `close` has the steps that were a close call."""
    gains, tables = result.summary.remove(verdict="baseline"), result.tables
    verdict = overall(gains["verdict"]) if len(gains) else "negligible"
    reason = _REASONS[verdict]
    main_task = gains.filter(task=result.summary["task"][0])["verdict"]
    if verdict == "present" and "present" not in main_task:
        reason = "pays-in-visit-unsure-before" if "undecided" in main_task else "pays-in-visit-only"
    gain = ()
    if verdict == "present" and "advised" in tables:
        task = gains.filter(verdict="present")["task"][0]
        gain = tables["advised"].filter(task=task)["gain", "gain_low", "gain_high"].row(0)
    yield "build", Decision(verdict, reason, tuple(advised), *gain)
    for rows in gains.partition_by("step"):
        step, verdict = rows["step"][0], overall(rows["verdict"])
        reason = "covered" if verdict == "negligible" and _pays_alone(rows) else _REASONS[verdict]
        yield f"gain/{step}", Decision(verdict, reason, (step,))
    if close:
        yield "close-call", Decision("undecided", "close", tuple(close))
    if "rule" in tables:
        row = tables["rule"].row(0, named=True)
        figures = (row["method"],), row["shortfall"], row["shortfall_low"], row["shortfall_high"]
        if row["shortfall"] <= row["band"]:
            yield "rule", Decision("present", "will-do", *figures)
        elif row["shortfall_low"] > row["band"]:
            yield "rule", Decision("negligible", "falls-short", *figures)
        else:
            yield "rule", Decision("undecided", "unsure", *figures)


def _pays_alone(rows: pl.DataFrame) -> bool:
    return "gain_alone" in rows and bool((rows["gain_alone_low"] > rows["band"]).any())
