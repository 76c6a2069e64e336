"""The tests behind the headlines, as tables for the page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from aftertaste.reporting.finding import capital, interval, p_cell
from aftertaste.reporting.findings import advise, segments
from aftertaste.reporting.layout import TextTable, cell, text_table
from aftertaste.results.result import Result, Row

_ORDER = (
    "The test. Each predictor must tell what came next from a decoy a few steps later. It counts "
    "only beyond the baseline, which is what other users' events give at the same time or position."
)
_TASTE = (
    "The test. One part of a user's history must tell its other part from a comparable user's, "
    "where a coin gives 50%. The rows “lasting” decide, and any others are checks."
)
_STEPS = (
    "The test, on held-out events. An advised step's gain is over the steps above it, and any "
    "other's is over everything else. Alone, a step is added to best-sellers. Verdicts allow for "
    "the number of tests, and intervals do not."
)


def tests_behind(topic: str, result: Result) -> list[TextTable]:
    """`result` is an analysis, or a report that holds the one with the test."""
    parts = list(result.parts.values()) if result.kind == "report" else [result]
    if topic == "segments":
        return list(_segments(result, [each for each in parts if "segments" in each.tables]))
    return [table for part in parts for table in _tests(topic, part)]


def _tests(topic: str, part: Result) -> Iterator[TextTable]:
    if topic == "build" and part.kind == "advise" and advise.in_points(part):
        yield from _table(advise.steps_table(part).to_dicts(), _STEPS)
    elif topic == "order" and "order" in part.tables:
        rows = [
            _some(row, "scale", "statistic", "series", "users")
            | {"wins (95% interval)": _estimate(row, "observed", ".1%")}
            | {"baseline": _estimate({"rate": row["baseline"]}, "rate", ".1%")}
            | _outcome(row, row["explained_by"])
            for row in part.tables["order"].drop_nulls("observed").to_dicts()
        ]
        yield from _table(rows, _ORDER)
    elif topic == "taste" and "lasting_taste" in part.tables:
        rows = [
            _some(row, "test", "series", "users")
            | {"wins (95% interval)": _estimate(row, "rate", ".1%")}
            | _outcome(row, row["reason"])
            for row in part.tables["lasting_taste"].drop_nulls("rate").to_dicts()
        ]
        yield from _table(rows, _TASTE)


def _segments(result: Result, parts: Sequence[Result]) -> Iterator[TextTable]:
    """The measure that decided, segment by segment, and then every measure in one row."""
    table = segments.compared(parts).drop_nulls("value")
    for measure in result.decisions["segments"].about[:1]:
        rows = [
            _some(row, "segment", "users")
            | {"value (95% interval)": _estimate(row, "value", segments.value_form(row))}
            | {"against the rest": _estimate(row, "difference", segments.value_form(row), True)}
            | _outcome(row)
            for row in table.filter(measure=measure).to_dicts()
        ]
        yield from _table(rows, f"The test. {capital(measure)}: each segment against the rest.")
    differs, difference = pl.col("verdict") == "present", pl.col("difference")
    measures = table.group_by("measure", maintain_order=True).agg(
        segments_tested=pl.col("p_value").count(),
        higher_in=pl.col("segment").filter(differs & (difference > 0)),
        lower_in=pl.col("segment").filter(differs & (difference < 0)),
    )
    if len(measures) > 1:
        yield from _table(measures.to_dicts(), "Every measure that was compared.")


def _table(rows: list[Row], caption: str) -> Iterator[TextTable]:
    if rows:
        yield replace(text_table(pl.DataFrame(rows, infer_schema_length=None)), caption=caption)


def _some(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names}


def _estimate(row: Row, name: str, form: str, own_ends: bool = False) -> str:
    prefix = f"{name}_" * own_ends
    ends = row.get(f"{prefix}low"), row.get(f"{prefix}high")
    return cell(None) if row[name] is None else interval(row[name], *ends, form)


def _outcome(row: Row, why: str | None = None) -> Row:
    return {"p": p_cell(row["p_value"]), "verdict": row["verdict"] + (f" ({why})" if why else "")}
