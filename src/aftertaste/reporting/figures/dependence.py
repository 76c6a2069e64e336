"""Charts of what recommenders depend on: figures 4 to 6 of `PATTERNS_PAPER`, and three more."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.reporting.figures import accuracy
from aftertaste.reporting.figures.chart import NULL, OBSERVED, Chart
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PAPER = "Behaviour-patterns paper, fig. {}"


def charts(result: Result) -> Iterator[Chart]:
    tables, methods = result.tables, result.settings["methods"]
    yield Chart(
        "changes",
        "Accuracy on the real and the rewired network",
        "Shorter bars are better. The gap between a method's two bars rests on who chose what.",
        partial(_changes, result.summary),
    )
    if len(totals := tables["total_scores"].drop_nulls("total_score")):
        yield Chart(
            "total-score",
            "Which items each method favours",
            "An item's score, summed over users, with each method's largest set to 1. A rising "
            "line favours popular items.",
            partial(_total_scores, totals, methods),
            _PAPER.format(4),
        )
    yield Chart(
        "rewiring",
        "Accuracy as the network is rewired",
        "The real network is on the left. A line that rises depends on who chose what; a flat one "
        "needs only degrees.",
        partial(_rewiring, tables["rewiring"], methods),
        _PAPER.format(5),
    )
    # The paper draws these two; more than that, twice over, cannot be told apart.
    few = [name for name in methods if name in ("mass-diffusion", "item-cf")] or methods[-2:]
    bins = accuracy.drawable(tables["by_item_degree"]).filter(pl.col("method").is_in(few))
    if len(bins):
        yield Chart(
            "by-item-degree",
            "Accuracy by item degree, real and rewired",
            "The gap between a solid line and its dashed twin is what real behaviour gives items "
            "of that degree.",
            partial(_by_degree, bins.drop("low", "high"), methods),
            _PAPER.format(6),
        )
    if len(classes := tables["robustness"].drop_nulls("ranking_score")):
        yield Chart(
            "robustness",
            "Robustness of niche and hot items",
            "Solid lines are niche items, and dashed ones hot items. The flatter a line, the less "
            "those items suffer as links are moved at random.",
            partial(_robustness, classes, methods),
        )
    if len(tradeoff := tables["tradeoff"].drop_nulls("personalisation")):
        yield Chart(
            "tradeoff",
            "Accuracy against diversity, over the hybrid's λ",
            "λ = 0 is heat conduction and λ = 1 mass diffusion. Low and to the right is best.",
            partial(_tradeoff, tradeoff),
        )


def _changes(summary: pl.DataFrame, ax: "Axes") -> None:
    rows = np.arange(len(summary))
    for shift, column, name, colour in (
        (-0.2, "ranking_score", "Real", OBSERVED), (0.2, "rewired_ranking_score", "Rewired", NULL)
    ):  # fmt: skip
        bars = ax.barh(rows + shift, summary[column].to_numpy(), 0.4, color=colour, label=name)
        ax.bar_label(bars, fmt="%.3f", padding=3)
    ax.set_yticks(rows, [accuracy.row_name(method) for method in summary["method"]])
    ax.set(xlabel=accuracy.RANKING_SCORE, ylim=(len(rows) - 0.5, -1.1))
    ax.margins(x=0.2)
    ax.legend(ncols=2, loc="upper left", borderaxespad=0)


def _total_scores(totals: pl.DataFrame, methods: list[str], ax: "Axes") -> None:
    for label, rows, style in accuracy.by_method(totals, methods):
        accuracy.curve(ax, rows, "degree", "total_score", label=label, **style)
    ax.set(xscale="log", xlabel="Training links of the item", ylabel="Total score")
    accuracy.legend_above(ax)


def _rewiring(steps: pl.DataFrame, methods: list[str], ax: "Axes") -> None:
    for label, rows, style in accuracy.by_method(steps, methods):
        accuracy.curve(ax, rows, "swaps_per_link", "ranking_score", label=label, **style)
    attempts = steps["swaps_per_link"].unique().sort().to_list()
    ax.set_xscale("symlog", linthresh=0.25, linscale=0.6)
    ax.set_xticks(attempts, [f"{each:g}" for each in attempts])
    ax.set_xticks([], minor=True)
    ax.set(xlabel="Attempted swaps a link, T/L", ylabel=accuracy.RANKING_SCORE)
    accuracy.legend_above(ax)


def _by_degree(bins: pl.DataFrame, methods: list[str], ax: "Axes") -> None:
    for label, rows, style in accuracy.by_method(bins, methods):
        for network, line in (("real", "-"), ("rewired", "--")):
            accuracy.curve(
                ax, rows.filter(network=network), "degree", "ranking_score", linestyle=line,
                label=f"{label}, {network}", **style,
            )  # fmt: skip
    ax.set(xscale="log", xlabel="Training links of the item")
    accuracy.rank_axis(ax)
    accuracy.legend_above(ax)


def _robustness(classes: pl.DataFrame, methods: list[str], ax: "Axes") -> None:
    for label, rows, style in accuracy.by_method(classes, methods):
        for index, ((items,), own) in enumerate(rows.group_by("items", maintain_order=True)):
            accuracy.curve(
                ax, own, "share_moved", "ranking_score", label=None if index else label,
                linestyle="-" if items == "niche" else "--", **style,
            )  # fmt: skip
    ax.set_xlabel("Share of training links moved")
    accuracy.rank_axis(ax)
    accuracy.legend_above(ax)


def _tradeoff(tradeoff: pl.DataFrame, ax: "Axes") -> None:
    accuracy.curve(ax, tradeoff, "personalisation", "ranking_score", color=OBSERVED, marker="o")
    best = tradeoff["ranking_score"].arg_min()
    for place in sorted({0, best or 0, len(tradeoff) - 1}):
        lambda_, *point = tradeoff.select("lambda", "personalisation", "ranking_score").row(place)
        ax.annotate(
            f"λ = {lambda_:g}", (point[0], point[1]), (0, -13 if place == best else 6),
            textcoords="offset points", ha="center",
        )  # fmt: skip
    ax.margins(0.12)
    ax.set(xlabel="Personalisation", ylabel=accuracy.RANKING_SCORE)
