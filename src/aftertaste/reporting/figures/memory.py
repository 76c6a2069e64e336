"""Charts of the memory analysis: first order, then the memory M, and then the paper's figures.

M is the correlation of a user's series, such as their ratings, with itself one step on.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.reporting.figures import memory_paper, null_test, order
from aftertaste.reporting.figures.accuracy import label, style
from aftertaste.reporting.figures.chart import GUIDE, Chart
from aftertaste.reporting.figures.memory_lines import (
    banded,
    each,
    of_main_series,
    rows_of,
    time_axis,
)
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TESTED_BY_NULL = {
    "user": "all order",
    "session": "inside sessions",
    "session-order": "between sessions",
}
_FEWEST_PAIRS = 200


def charts(result: Result) -> Iterator[Chart]:
    yield from order.charts(result)
    tests = result.summary.filter(pl.col("null").is_in(list(_TESTED_BY_NULL)), statistic="memory")
    tests = tests.drop_nulls(["effect", "p_value"])
    if len(tests):
        means = "; between sessions, M is that of session means"
        yield Chart(
            "sources",
            "Memory M against each shuffle",
            "M above each shuffle, with its 95% interval"
            + (means if "session-order" in tests["null"] else "")
            + ". Within the grey band an effect is too small to matter.",
            partial(_against_shuffles, tests),
        )
    by_gap = of_main_series(result, "gap_correlations", "mean_gap", "low")
    if len(by_gap) and len(by_gap := by_gap.filter(pl.col("pairs") >= _FEWEST_PAIRS)):
        yield Chart(
            "time-scale",
            "How memory fades with time",
            "The correlation of consecutive values, by the time between them, with its 95% "
            "interval. Memory lasts until a line meets its dotted level of chance.",
            partial(_by_gap, by_gap),
        )
    if len(lags := of_main_series(result, "lags", "autocorrelation")):
        yield Chart(
            "reach",
            "How many steps memory reaches",
            "If only the last event mattered, each solid line would fall as its dashed one does.",
            partial(_lags, lags),
        )
    drifting = result.summary.filter(statistic="drift", verdict="present")["series"]
    if len(drifting):
        yield Chart(
            "drift",
            "Site-wide drift",
            "The level that all users share in each time window, scaled to its largest.",
            partial(_drift, rows_of(result, "drift", "level"), drifting.to_list()),
        )
    yield from null_test.charts(result)
    yield from memory_paper.charts(result)


def _against_shuffles(tests: pl.DataFrame, ax: "Axes") -> None:
    names = tests["series"].unique(maintain_order=True).to_list()
    ax.axvspan(-tests["band"][0], tests["band"][0], color=GUIDE, alpha=0.15, lw=0)
    for index, (null, source) in enumerate(_TESTED_BY_NULL.items()):
        if len(rows := tests.filter(null=null)):
            heights = np.array([names.index(name) for name in rows["series"]]) + 0.22 * (index - 1)
            errors = (rows["effect_high"] - rows["effect"]).to_numpy()
            effects = rows["effect"].to_numpy()
            ax.errorbar(effects, heights, xerr=errors, ls="none", label=source, **style(index))
    ax.set_yticks(range(len(names)), [label(name) for name in names])
    ax.set(xlabel="M above the null", ylabel="Series", ylim=(len(names) - 0.5, -1.1))
    ax.legend(loc="upper center", ncols=3, columnspacing=0.4, handletextpad=0, handlelength=1.6)


def _by_gap(table: pl.DataFrame, ax: "Axes") -> None:
    for rows, look in each(table):
        banded(ax, rows, "mean_gap", "correlation", look)
        ax.plot(rows["mean_gap"], rows["chance"], ":", color=look["color"])
    time_axis(ax, "Time between events", table["mean_gap"])
    ax.set_ylabel("Correlation")


def _lags(table: pl.DataFrame, ax: "Axes") -> None:
    for rows, look in each(table):
        banded(ax, rows, "lag", "autocorrelation", look | {"linestyle": "-"})
        ax.plot(rows["lag"], rows["one_step"], "--", color=look["color"])
    ax.plot([], [], "--", color=GUIDE, label="one step alone")
    ax.set(xlabel="Steps apart", ylabel="Autocorrelation, mean over users")


def _drift(table: pl.DataFrame, names: list[str], ax: "Axes") -> None:
    for rows, look in each(table.filter(pl.col("series").is_in(names))):
        levels = rows["level"].to_numpy()
        ax.plot(rows["window"], levels / (np.abs(levels).max() or 1), **look)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="Time window (equal numbers of events)", ylabel="Relative level")
