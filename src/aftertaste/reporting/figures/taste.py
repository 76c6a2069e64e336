"""The chart of lasting taste: how often a user's own later choices are picked out.

Each bar is a row of the table that `patterns.taste.analysis` describes.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from aftertaste.patterns.taste.decision import TABLE
from aftertaste.reporting.figures.chart import GUIDE, OBSERVED, Chart
from aftertaste.reporting.findings.taste import CHART
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOT_TASTE = "#B5B5B5"
_FAILED = {"fades": "fades", "few-contributors": "rests on a few items"}


def charts(result: Result) -> Iterator[Chart]:
    if TABLE not in result.tables or not result.tables[TABLE]["rate"].count():
        return
    # A check that changed nothing would only repeat the bar above it.
    shown = (pl.col("test") == "lasting") | (pl.col("verdict") == "present")
    rest, failed = pl.col("test") == "without-largest", pl.col("reason").is_not_null()
    rows = result.tables[TABLE].filter(pl.when(rest).then(failed).otherwise(shown))
    yield Chart(
        CHART,
        "Can a user be told from a comparable one?",
        "How often one part of a history picks out its own other part. Blue bars test lasting "
        "taste, and must pass the shaded band; grey ones are no taste. Whiskers are 95% intervals.",
        partial(_rates, rows),
    )


def _rates(rows: pl.DataFrame, ax: "Axes") -> None:
    left = min(45.0, 100 * rows["low"].fill_null(1).to_numpy().min() - 1)
    for place, row in enumerate(rows.iter_rows(named=True)):
        ax.annotate(_label(row), (50, place - 0.17), (4, 4), textcoords="offset points")
        if row["rate"] is None:
            ax.text(56, place, "cannot be tested", color=GUIDE, style="italic", va="center")
            continue
        rate, low, high = (100 * row[name] for name in ("rate", "low", "high"))
        colour = OBSERVED if row["test"] == "lasting" and not _only_looks_high(row) else _NOT_TASTE
        ax.barh(place, rate - 50, 0.34, 50, color=colour, zorder=2)
        ax.plot([low, high], [place, place], color="black", linewidth=1.2, marker="|", zorder=3)
        ax.text(
            max(high, 55) + 1.5, place, f"{rate:.0f}%", va="center", weight="bold", size="x-large"
        )
    ax.axvspan(50, 50 + 100 * rows["band"][0], color=GUIDE, alpha=0.12, linewidth=0)
    ax.axvline(50, color=GUIDE, linewidth=1)
    ax.set_xticks([50, 75, 100], ["50%\na coin", "75%", "100%\nalways"])
    room = max(2 - len(rows), 0) / 2  # a single bar stays as thick as one of two
    ax.set(xlim=(left, 110), ylim=(len(rows) - 0.5 + room, -0.6 - room), yticks=[])
    ax.set_xlabel("Own part picked out")
    ax.spines["left"].set_visible(False)
    ax.grid(False)


def _only_looks_high(row: Mapping[str, Any]) -> bool:
    """Whether the rate is above the band, and a check has shown that it is no taste."""
    return row["reason"] in _FAILED and (row["rate"] or 0) > 0.5 + row["band"]


def _label(row: Mapping[str, Any]) -> str:
    series, divided = row["series"], row["within"] or row["parts"]
    if row["test"] == "lasting" and _only_looks_high(row):
        return f"Likeness of {series}: {_FAILED[row['reason']]}"
    return {
        "lasting": f"Lasting taste in {series}" + (", within groups" if divided else ""),
        "pooled": f"{series.capitalize()}, with all users pooled",
        "without-largest": f"{series.capitalize()}, without a few items",
        "with-trends": f"{series.capitalize()}, with trends left in",
        "adjacent": "Items chosen close together",
    }[row["test"]]
