"""A result's summary as rows of text, the same in the terminal and on the page."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from aftertaste.reporting.analyses import title_of
from aftertaste.reporting.finding import effect, interval, p_cell
from aftertaste.results.result import Result
from aftertaste.results.wording import by_reason, counted

_MOST_ROWS = 200
_IDS = "user", "item", "other", "because"  # which are no quantities

# The full tables are wider. They are in the result, its JSON and its export.
_SHOWN_COLUMNS = {
    "evaluate": (
        "method", "ranking_score", "niche_ranking_score", "ndcg", "precision", "recall",
        "personalisation", "novelty", "coverage",
    ),
    "attribute": ("method", "metric", "rung", "value", "low", "high"),
}  # fmt: skip
_ADVICE_COLUMNS = (
    "task", "segment", "step", "value", "gain", "gain_low", "gain_high", "gain_alone", "gain_last",
    "verdict",
)  # fmt: skip


@dataclass(frozen=True)
class TextTable:
    headers: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    hidden_rows: int = 0
    caption: str = ""


def summary_table(result: Result, most_rows: int = _MOST_ROWS) -> TextTable | None:
    summary = result.summary
    if summary.is_empty():
        return None
    if "null_mean" in summary:
        return _tests(summary)
    if result.kind in ("describe", "tail", "compare"):
        return _on_its_side(summary)
    if result.kind == "advise":  # of the first format, it has fewer columns
        return text_table(summary.select(x for x in _ADVICE_COLUMNS if x in summary))
    if (shown := _SHOWN_COLUMNS.get(result.kind)) and set(shown) <= set(summary.columns):
        if result.kind == "evaluate" and len(result.settings["cutoffs"]) > 1:
            shown = ("method", "ranking_score", "^ndcg@.*$", "^recall@.*$")
        shown += ("^mrr$",)  # if there is one
        if "segment" in summary:  # for which `evaluate` has no metrics of diversity
            shown = (shown[0], "segment", *shown[1 : 6 if result.kind == "evaluate" else None])
        return text_table(summary.select(shown))
    if result.kind == "pairs":
        summary = summary.select(pl.col("^.*title$"), pl.exclude("^.*title$"))
    return text_table(summary, most_rows)


def text_table(table: pl.DataFrame, most_rows: int = _MOST_ROWS) -> TextTable:
    ids = [name for name in _IDS if name in table and table.schema[name].is_integer()]
    shown = table.head(most_rows).cast(dict.fromkeys(ids, pl.String))
    return TextTable(
        headers=[words(name) for name in shown.columns],
        rows=[[cell(value) for value in row] for row in shown.iter_rows()],
        numeric=[dtype.is_numeric() for dtype in shown.dtypes],
        hidden_rows=max(0, len(table) - most_rows),
    )


def cell(value: Any) -> str:
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return interval(value, None, None, ",.0f" if abs(value) >= 1000 else ".4g")
        case list() | tuple():
            return ", ".join(map(cell, value))
        case dict():
            return ", ".join(f"{name}: {cell(each)}" for name, each in value.items())
    return str(value)


def words(name: str) -> str:
    return name.replace("_", " ")


def heading(result: Result) -> str:
    return result.settings.get("title") or result.log.get("name") or title_of(result.kind)


def size_line(result: Result) -> str:
    log = result.log
    if "events" not in log:
        return ""
    size = ", ".join(counted(log[f"{noun}s"], noun) for noun in ("event", "user", "item"))
    if "sample" in log:
        share = "in part from" if result.kind == "report" else "from"
        size += f"; results {share} a sample of {counted(log['sample']['users'], 'user')}"
    return size + (" (simulated)" if log.get("simulated") else "")


def how_read(result: Result) -> Iterator[str]:
    log = result.log
    if roles := log.get("roles"):
        yield "Read as " + ", ".join(f"{role} = {column}" for role, column in roles.items()) + "."
    if unit := log.get("time_unit"):
        yield f"Times: {unit}."
    if "left_out" in log and not log["simulated"]:
        yield f"Rows left out: {by_reason(log['left_out']) or 'none'}."


def _tests(tests: pl.DataFrame) -> TextTable:
    rows = [
        [
            words(test["statistic"])
            + (f" of {test['series']}" if test["series"] else "")
            + (f", in {test['segment']}" if test.get("segment", "all") != "all" else ""),
            test["null"],
            cell(test["observed"]),
            cell(None) if test["effect"] is None else effect(test),
            p_cell(test["p_value"]),
            test["verdict"],
        ]
        for test in tests.iter_rows(named=True)
    ]
    headers = ["statistic", "null", "observed", "effect (95% interval)", "p", "verdict"]
    return TextTable(headers, rows, [False, False, True, True, True, False])


def _on_its_side(table: pl.DataFrame) -> TextTable:
    """One row a column, for tables with few rows and many columns."""
    headers = table["log"].to_list() if "log" in table else ["value"]
    columns = table.drop("log", strict=False)
    columns = columns.rename({"sparsity": "density"}, strict=False)  # which is what it holds
    rows = [[words(column.name), *map(cell, column)] for column in columns]
    return TextTable(["", *headers], rows, [False] + [True] * len(headers))
