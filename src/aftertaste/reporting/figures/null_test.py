"""A statistic's value on the log, among those that its null gives."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.reporting.figures.accuracy import label
from aftertaste.reporting.figures.chart import NULL, OBSERVED, Chart
from aftertaste.reporting.findings.null_test import Test, tests_to_word
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Float64s

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BINS = 20


def charts(result: Result) -> Iterator[Chart]:
    for test in tests_to_word(result):
        row = test.row
        if row["effect"] is not None:
            same = pl.col("series").eq_missing(row["series"])
            draws = result.tables["draws"].filter(
                same, statistic=row["statistic"], null=row["null"]
            )
            values = draws["value"].to_numpy()
            yield Chart(
                test.chart,
                f"The log against {test.null['noun']}: {test.noun}",
                "The bars count the null's draws. A line clear of them is beyond chance.",
                partial(_draws, test, values[np.isfinite(values)]),
            )


def _draws(test: Test, values: Float64s, ax: "Axes") -> None:
    observed, centre = test.row["observed"], test.row["null_mean"]
    # Draws that lie close together, or are all equal, still get a bar that can be seen.
    least = abs(observed - centre) / 100
    if not np.ptp(np.append(values, observed)):
        least = (abs(centre) or 1) / 200
        ax.set_xlim(centre - 20 * least, centre + 20 * least)
    low, high = min(values.min(), centre - least), max(values.max(), centre + least)
    bins = min(_MOST_BINS, len(np.unique(values.round(12))), int(np.sqrt(2 * len(values))))
    ax.hist(values, bins, range=(low, high), color=NULL, label=label(test.row["null"]))
    ax.axvline(observed, color=OBSERVED, lw=2, label="the log")
    ax.locator_params("x", nbins=5)
    ax.locator_params("y", integer=True)
    ax.margins(x=0.08, y=0.2)
    ax.set(xlabel=label(test.noun), ylabel="Draws")
    ax.legend(loc="upper center", ncols=2, frameon=True, edgecolor="none", framealpha=1)
