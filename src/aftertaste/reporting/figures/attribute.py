"""Charts of accuracy by cause."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import polars as pl

from aftertaste.evaluation.decision import improvement
from aftertaste.reporting.figures import accuracy
from aftertaste.reporting.figures.accuracy import Bar
from aftertaste.reporting.figures.chart import GUIDE, MODEL, NULL, OBSERVED, Chart
from aftertaste.reporting.findings.accuracy import form, metric_name, plain_name
from aftertaste.reporting.findings.attribute import CAUSES, ladder_chart
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def charts(result: Result) -> Iterator[Chart]:
    methods, k = result.settings["methods"], result.settings["k"]
    if not methods:  # the logs were only counted or written
        return
    metrics = result.summary["metric"].unique().sort().to_list()
    for (index, method), metric in product(enumerate(methods), metrics):
        yield Chart(
            ladder_chart(metric, index),
            f"What the {metric_name(metric, k)} of {plain_name(method)} rests on",
            "The steps add up from chance to the model's accuracy, and each is labelled with its "
            "share. A pale step is not clearly there, and an orange one is a loss. Grey lists need "
            "no model. Whiskers are 95% intervals.",
            partial(_ladder, result, method, metric),
        )
    bins = accuracy.drawable(result.tables["by_item_degree"])
    if len(bins := bins.filter(method=methods[0], metric=metrics[-1])):
        yield Chart(
            "by-item-degree",
            f"The rungs of {plain_name(methods[0])}, by item degree",
            "The gap between one rung's line and the next is that step, for items of that degree. "
            "Lines that coincide add nothing.",
            partial(_by_degree, bins.drop("low", "high"), metrics[-1], k),
        )


def _ladder(result: Result, method: str, metric: str, ax: "Axes") -> None:
    chance, *steps = result.summary.filter(method=method, metric=metric).to_dicts()
    bars, start, top = [], chance["value"], steps[-1]
    for row in steps:
        sign, end = improvement(metric, row, "step_"), start + row["step"]
        text = "" if row["share"] is None else f"{row['share']:z.0%}".replace("-", "−")
        ends = [
            None if row[each] is None else start + row[each] for each in ("step_low", "step_high")
        ]
        name, colour = CAUSES[row["rung"]].capitalize(), NULL if sign < 0 else OBSERVED
        bars.append(Bar(name, end, text, colour, *ends, start=start, pale=not sign))
        start = end
    totals: list[tuple[Any, ...]] = [(method, top["value"], top["low"], top["high"], MODEL)]
    if "baselines" in result.tables:
        simple = result.tables["baselines"].filter(method=method, metric=metric)
        columns = simple.select("baseline", "baseline_value", "baseline_low", "baseline_high")
        totals += [(*row, GUIDE) for row in columns.iter_rows() if row[0] != method]
    digits = form(*(value for _, value, *_ in totals))
    bars += [
        Bar(
            accuracy.row_name(name),
            value,
            f"{value:{digits}}",
            colour,
            *ends,
            start=chance["value"],
        )
        for name, value, *ends, colour in totals
    ]
    lower_is_better = metric == "ranking_score"
    accuracy.labelled_bars(ax, bars, inverted=lower_is_better)
    ax.axvline(chance["value"], color=GUIDE, linewidth=0.8)
    ax.axhline(len(steps) - 0.5, color=GUIDE, linewidth=0.5, linestyle=":")
    ndcg = metric_name(metric, result.settings["k"])
    ax.set_xlabel(accuracy.RANKING_SCORE if lower_is_better else ndcg)


def _by_degree(bins: pl.DataFrame, metric: str, k: int, ax: "Axes") -> None:
    rungs = bins.filter(pl.col("rung") != "chance").group_by("rung", maintain_order=True)
    for index, ((rung,), rows) in enumerate(rungs):
        look = accuracy.style(index) | {"linestyle": "--" if index % 2 else "-"}
        accuracy.curve(ax, rows, "degree", "value", label=CAUSES[str(rung)], **look)
    ax.set(xscale="log", xlabel="Training links of the item", ylabel=metric_name(metric, k))
    if metric == "ranking_score":
        accuracy.rank_axis(ax)
    accuracy.legend_above(ax)
