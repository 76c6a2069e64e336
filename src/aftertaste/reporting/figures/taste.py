"""The chart of lasting taste: how often a user's own later choices are picked out."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from aftertaste.reporting.figures.chart import GUIDE, OBSERVED, Chart
from aftertaste.reporting.findings.taste import CHART
from aftertaste.results.result import Result
from aftertaste.statistics.taste.analysis import TABLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOT_TASTE = "#B5B5B5"


def charts(result: Result) -> Iterator[Chart]:
    if TABLE not in result.tables:
        return
    rows = result.tables[TABLE].drop_nulls("rate")
    # A check that changed nothing would only repeat the bar above it.
    shown = (pl.col("test") == "lasting") | (pl.col("verdict") == "present")
    rest = pl.col("test") == "without-largest"
    rows = rows.filter(pl.when(rest).then(pl.col("reason").is_not_null()).otherwise(shown))
    if len(rows):
        yield Chart(
            CHART,
            "Can a user be told from a comparable one?",
            "How often one part of a history picks out its own other part. Blue bars test lasting "
            "taste, and must pass the shaded band. Whiskers are 95% intervals.",
            partial(_rates, rows),
        )


def _rates(rows: pl.DataFrame, ax: "Axes") -> None:
    left = min(45.0, 100 * rows["low"].to_numpy().min() - 1)
    for place, row in enumerate(rows.iter_rows(named=True)):
        rate, low, high = (100 * row[name] for name in ("rate", "low", "high"))
        colour = OBSERVED if row["test"] == "lasting" else _NOT_TASTE
        ax.barh(place, rate - 50, 0.34, 50, color=colour, zorder=2)
        ax.plot([low, high], [place, place], color="black", linewidth=1.2, marker="|", zorder=3)
        text = {"textcoords": "offset points", "fontweight": "bold", "fontsize": "x-large"}
        ax.annotate(f"{rate:.0f}%", (max(high, 55), place), (6, 0), va="center", **text)
        ax.annotate(_label(row), (50, place - 0.17), (4, 4), textcoords="offset points")
    ax.axvspan(50, 50 + 100 * rows["band"][0], color=GUIDE, alpha=0.12, linewidth=0)
    ax.axvline(50, color=GUIDE, linewidth=1)
    ax.set_xticks([50, 75, 100], ["50%\na coin", "75%", "100%\nalways"])
    room = max(2 - len(rows), 0) / 2  # a single bar stays as thick as one of two
    ax.set(xlim=(left, 110), ylim=(len(rows) - 0.5 + room, -0.6 - room), yticks=[])
    ax.set_xlabel("Own part picked out")
    ax.spines["left"].set_visible(False)
    ax.grid(False)


def _label(row: Mapping[str, Any]) -> str:
    series = row["series"]
    return {
        "lasting": f"Lasting taste in {series}",
        "pooled": f"{series.capitalize()}, across the log's divisions",
        "without-largest": f"{series.capitalize()}, without a few items and users",
        "with-trends": f"{series.capitalize()}, with trends left in",
        "adjacent": "Items chosen close together",
    }[row["test"]]
