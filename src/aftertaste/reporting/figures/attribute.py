"""Charts of accuracy by cause."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.reporting.figures import accuracy
from aftertaste.reporting.figures.chart import GUIDE, Chart
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def charts(result: Result) -> Iterator[Chart]:
    methods = result.settings["methods"]
    if not methods:  # the logs were only written
        return
    names = {"ranking_score": "ranking score", "ndcg": f"NDCG@{result.settings['k']}"}
    metrics = result.summary["metric"].unique(maintain_order=True).to_list()
    for metric in metrics:
        yield Chart(
            f"ladder-{metric.replace('_', '-')}",
            f"Where the lead over chance comes from: {names[metric]}",
            "Each bar starts where the last one ended, and shows what one more kind of behaviour "
            "adds; a hatched bar is a loss. Whiskers are 95% intervals of the step.",
            partial(_ladder, result.summary.filter(metric=metric), methods, metric, names[metric]),
        )
    bins = accuracy.drawable(result.tables["by_item_degree"])
    if len(bins := bins.filter(method=methods[0], metric=metrics[0])):
        yield Chart(
            "by-item-degree",
            f"The rungs of {methods[0]}, by item degree",
            "The gap between one rung's line and the next is that step, for items of that degree. "
            "Lines that coincide add nothing.",
            partial(_by_degree, bins.drop("low", "high"), metrics[0], names[metrics[0]]),
        )


def _ladder(summary: pl.DataFrame, methods: list[str], metric: str, name: str, ax: "Axes") -> None:
    sign, width = 1 if metric == "ndcg" else -1, 0.8 / len(methods)
    for index, (label, rows, style) in enumerate(accuracy.by_method(summary, methods)):
        steps = rows[1:]
        gains = sign * steps["step"].to_numpy()
        tops, places = np.cumsum(gains), np.arange(len(steps)) - 0.4 + (index + 0.5) * width
        bars = ax.bar(places, gains, width, tops - gains, color=style["color"], label=label)
        for bar, gain in zip(bars, gains, strict=True):
            bar.set(hatch="////" if gain < 0 else None, edgecolor="white", linewidth=0)
        reach = accuracy.whiskers(steps, "step", "step_")
        ax.errorbar(places, tops, reach, 0.5 * width, color="black", linestyle="", linewidth=1)
        if len(methods) == 1:
            highest = np.maximum(tops + reach[1], tops - gains)
            for place, height, share in zip(places, highest, steps["share"], strict=True):
                text = "" if share is None else f"{share:z.0%}".replace("-", "−")
                ax.annotate(text, (place, height), (0, 3), textcoords="offset points", ha="center")
    ax.use_sticky_edges = False
    ax.margins(y=0.08)
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    ax.set_xticks(range(len(steps)), steps["rung"].str.to_titlecase().to_list())
    ax.set_ylabel(f"Lead over chance in {name}")
    accuracy.legend_above(ax)


def _by_degree(bins: pl.DataFrame, metric: str, name: str, ax: "Axes") -> None:
    rungs = bins.filter(pl.col("rung") != "chance").group_by("rung", maintain_order=True)
    for index, ((rung,), rows) in enumerate(rungs):
        look = accuracy.style(index) | {"linestyle": "--" if index % 2 else "-"}
        accuracy.curve(ax, rows, "degree", "value", label=rung, **look)
    ax.set(xscale="log", xlabel="Training links of the item", ylabel=name)
    if metric == "ranking_score":
        accuracy.rank_axis(ax)
    accuracy.legend_above(ax)
