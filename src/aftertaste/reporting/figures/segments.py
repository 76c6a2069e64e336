"""Segments side by side or, if they are periods, as a line over time."""

import textwrap
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from aftertaste.reporting.figures.accuracy import label, style
from aftertaste.reporting.figures.chart import GUIDE, OBSERVED, PALETTE, Chart
from aftertaste.reporting.finding import capital
from aftertaste.reporting.findings.segments import leading_rows
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 14
_STANDS_OUT: dict[str, Any] = {"color": PALETTE[1], "marker": "D", "ls": "none"}


def charts(result: Result) -> Iterator[Chart]:
    rows, periods = leading_rows(result), result.tables.get("turnover")
    if len(rows):
        measure = rows["measure"][0]
        reading = "Each segment has its 95% interval over users. A diamond differs from the rest."
        if periods is not None:
            timed = rows.join(periods["segment", "start"], on="segment").sort("start")
            draw = partial(_over_time, timed)
        else:
            draw = partial(_side_by_side, _those_shown(rows))
            if len(rows) > _MOST_ROWS:
                reading += (
                    f" Of {len(rows)} segments, those that differ come first, then the largest."
                )
        yield Chart("segments", capital(measure), reading, draw)
    if periods is not None and len(periods) > 1:
        yield Chart(
            "turnover",
            "Turnover of items and users",
            "The share of each period's events whose item, or user, is in no earlier period.",
            partial(_turnover, periods[1:]),
        )


def _those_shown(rows: pl.DataFrame) -> pl.DataFrame:
    ranked = rows.with_row_index().sort(pl.col("verdict") == "present", "users", descending=True)
    return ranked.head(_MOST_ROWS).sort("index")


def _side_by_side(rows: pl.DataFrame, ax: "Axes") -> None:
    heights, values = np.arange(len(rows)), rows["value"].to_numpy()
    differs = (rows["verdict"] == "present").to_numpy()
    ax.hlines(heights, rows["low"], rows["high"], np.where(differs, PALETTE[1], OBSERVED).tolist())
    ax.plot(values[~differs], heights[~differs], "o", color=OBSERVED)
    ax.plot(values[differs], heights[differs], **_STANDS_OUT)
    ax.axvline(0, color=GUIDE, lw=0.8)
    ax.set_yticks(heights, [label(name) for name in rows["segment"]])
    ax.set(ylim=(len(rows) - 0.5, -0.5), ylabel=label(rows["by"][0]))
    ax.locator_params("x", nbins=5)
    _label_values(ax.xaxis, rows)


def _over_time(rows: pl.DataFrame, ax: "Axes") -> None:
    times, values = rows["start"].to_numpy(), rows["value"].to_numpy()
    differs = (rows["verdict"] == "present").to_numpy()
    ax.fill_between(times, rows["low"], rows["high"], color=OBSERVED, alpha=0.18, lw=0)
    ax.plot(times, values, color=OBSERVED, marker="o" if len(rows) <= 30 else "")
    ax.plot(times[differs], values[differs], **_STANDS_OUT)
    ax.axhline(0, color=GUIDE, lw=0.8)
    _label_times(ax)
    _label_values(ax.yaxis, rows)


def _turnover(periods: pl.DataFrame, ax: "Axes") -> None:
    for index, side in enumerate(("item", "user")):
        look: dict[str, Any] = style(index) | ({} if len(periods) <= 30 else {"marker": ""})
        ax.plot(
            periods["start"].to_numpy(), periods[f"new_{side}_share"], label=f"new {side}s", **look
        )
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(ylabel="Share of events", ylim=(0, None))
    _label_times(ax)


def _label_times(ax: "Axes") -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _label_values(axis: Axis, rows: pl.DataFrame) -> None:
    measure = textwrap.fill(label(rows["measure"][0], longest=80), 44)
    axis.set_label_text("Above the null" if "null" in rows else measure)
    if rows["relative"][0]:
        axis.set_major_formatter(PercentFormatter(1))
