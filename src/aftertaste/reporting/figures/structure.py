"""Charts of the network against its nulls: figures 1 to 3 of `PATTERNS_PAPER`, and mixing."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aftertaste.reporting.figures import null_test, taste
from aftertaste.reporting.figures.accuracy import label
from aftertaste.reporting.figures.chart import MARKERS, NULL, OBSERVED, PALETTE, Chart
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES: dict[str, dict[str, Any]] = {
    "observed": {"label": "observed", "color": OBSERVED, "marker": MARKERS[0], "zorder": 3},
    "rewired": {"label": "rewired", "color": NULL, "marker": MARKERS[1]},
    "windowed": {"label": "windowed", "color": PALETTE[3], "marker": MARKERS[2], "ls": "--"},
    "finely-windowed": {"label": "finely windowed", "color": PALETTE[4], "marker": MARKERS[3]},
}
_MOST_MARKERS = 30
# A chart's title, what it averages, and the number of the paper's figure.
_SIDES = {
    "user": ("How alike a user's items are", "users shared by two of a user's items", 2),
    "item": ("How alike an item's users are", "items shared by two of an item's users", 3),
}


def charts(result: Result) -> Iterator[Chart]:
    yield from taste.charts(result)
    yield Chart(
        "taste-diversity",
        "How popular each user's items are",
        "A curve wider than the nulls' means that some users seek hits and others niches.",
        partial(_distribution, result.tables["taste_distribution"]),
        "Behaviour-patterns paper, fig. 1",
    )
    for side, (title, meaning, figure) in _SIDES.items():
        if len(curves := result.tables["inter_similarity"].filter(side=side)):
            yield Chart(
                f"{side}-inter-similarity",
                title,
                f"The mean number of {meaning}. A band is where 95% of a null's networks fall.",
                partial(_similarity, curves, side),
                f"Behaviour-patterns paper, fig. {figure}",
            )
    yield from null_test.charts(result)
    if len(trials := result.tables["mixing"].drop_nulls("mixed")):
        yield Chart(
            "mixing",
            "Mixing of the null networks",
            "A null is mixed once its line is level. Popular items keep that level above zero.",
            partial(_mixing, trials),
        )


def _distribution(table: pl.DataFrame, ax: "Axes") -> None:
    # An empty bin has no place on a logarithmic axis, and breaks the line.
    shares = table.with_columns(
        d=(pl.col("d_low") + pl.col("d_high")) / 2, share=pl.col("share").replace(0, None)
    )
    for (network,), rows in shares.group_by("network", maintain_order=True):
        _line(ax, rows["d"], rows["share"], network)
    ax.set(xlabel="Mean degree d of a user's items", ylabel="Share of users, P(d)", yscale="log")


def _similarity(table: pl.DataFrame, side: str, ax: "Axes") -> None:
    for (network,), rows in table.group_by("network", maintain_order=True):
        _line(ax, rows["degree"], rows["inter_similarity"], network)
        if len(band := rows.drop_nulls("low")):
            colour = _style(network)["color"]
            low = band["low"].clip(1)  # the least that it can be
            ax.fill_between(band["degree"], low, band["high"], color=colour, alpha=0.18, lw=0)
    ax.set(xlabel=f"{side.capitalize()} degree", ylabel="Inter-similarity", xscale="log")


def _mixing(table: pl.DataFrame, ax: "Axes") -> None:
    for (null,), rows in table.group_by("null", maintain_order=True):
        _line(ax, rows["swaps_per_link"], 100 * rows["overlap"], null)
    ax.set(xlabel="Attempted swaps a link", ylabel="Links also in the log (%)", ylim=(0, 104))


def _line(ax: "Axes", x: pl.Series, y: pl.Series, network: str) -> None:
    size = 4 if len(x) <= _MOST_MARKERS else 2.5
    ax.plot(x.to_numpy(), np.asarray(y, float), markersize=size, **_style(network))


def _style(network: str) -> dict[str, Any]:
    return _STYLES.get(network, {"label": label(network), "color": PALETTE[2], "ls": ":"})
