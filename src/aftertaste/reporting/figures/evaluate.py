"""Charts of recommenders' accuracy and diversity."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.recommenders.protocol import NICHE_DEGREE
from aftertaste.reporting.figures import accuracy
from aftertaste.reporting.figures.accuracy import Bar
from aftertaste.reporting.figures.chart import GUIDE, MODEL, NULL, OBSERVED, Chart
from aftertaste.reporting.findings.accuracy import form
from aftertaste.reporting.findings.evaluate import Scores
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ITEMS = {"ranking_score": "All items", "niche_ranking_score": "Niche", "hot_ranking_score": "Hot"}


def charts(result: Result) -> Iterator[Chart]:
    intervals = result.tables["intervals"].drop_nulls("value")
    methods = intervals["method"].unique(maintain_order=True).to_list()
    yield Chart(
        "accuracy",
        "Accuracy at the top of the list",
        "Longer bars are better, and grey ones are baselines. Whiskers are 95% intervals.",
        partial(_accuracy, Scores(result)),
    )
    if "tie_leak" in result.tables:
        yield Chart(
            "tie-leak",
            "What the order of tied times adds to accuracy",
            "A model that counts which item follows which, tested on each user's last event.",
            partial(_tie_leak, result.tables["tie_leak"], result.settings["k"]),
        )
    if "decay" in result.tables:
        yield Chart(
            "decay",
            "Accuracy as a model ages",
            "The band is the 95% interval. The dotted line is the first period's accuracy.",
            partial(_decay, result),
        )
    yield Chart(
        "ranking-score",
        "Where held-out items are ranked",
        f"Shorter bars are better, and the dotted line is a guess. Niche items have 1 to "
        f"{NICHE_DEGREE} training links; hot items are the most popular, which hold a third of "
        "them. Whiskers are 95% intervals.",
        partial(_ranking_scores, intervals, methods),
    )
    if "personalisation" in intervals["metric"]:
        yield Chart(
            "top-lists",
            "Accuracy and variety of the top lists",
            "Higher is more accurate; further right, users' lists have less in common.",
            partial(_top_lists, intervals, methods, result.settings["k"]),
        )
    for side, table, reading in (
        ("item", "by_item_degree", "Little-known items are on the left."),
        ("user", "by_user_activity", "Users with short histories are on the left."),
    ):
        if len(bins := accuracy.drawable(result.tables[table].drop_nulls("ranking_score"))):
            yield Chart(
                table.replace("_", "-"),
                f"Ranking score {table.replace('_', ' ')}",
                f"{reading} Lower is better, and the dotted line is a guess.",
                partial(_by_degree, bins, methods, side),
            )


def _accuracy(scores: Scores, ax: "Axes") -> None:
    rows = scores.result.tables["intervals"].filter(metric="ndcg").sort("value", descending=True)
    digits, subjects = form(*rows["value"]), scores.subjects
    bars = [
        Bar(
            accuracy.row_name(method), value, f"{value:{digits}}",
            OBSERVED if method in subjects else GUIDE, low, high,
        )
        for method, value, low, high in rows.select("method", "value", "low", "high").iter_rows()
    ]  # fmt: skip
    accuracy.labelled_bars(ax, bars)
    ax.set_xlabel(f"NDCG@{scores.k}")


def _tie_leak(leak: pl.DataFrame, k: int, ax: "Axes") -> None:
    as_filed, at_random = leak.select("file_ndcg", "random_ndcg").row(0)
    digits = form(as_filed, at_random)
    bars = [
        Bar("Ties in the\nfile's order", as_filed, f"{as_filed:{digits}}", NULL),
        Bar("Ties in\nrandom order", at_random, f"{at_random:{digits}}", OBSERVED),
    ]
    accuracy.labelled_bars(ax, bars)
    ax.set_xlabel(f"NDCG@{k}")


def _decay(result: Result, ax: "Axes") -> None:
    rows, period, k = result.tables["decay"], result.settings["by"], result.settings["k"]
    accuracy.curve(ax, rows, "age", "value", color=OBSERVED, marker="o", label="Trained once")
    ax.axhline(rows["value"][0], color=GUIDE, linewidth=0.8, linestyle=":")
    for end, side in ((0, "left"), (-1, "right")):
        age, value, high = rows["age", "value", "high"].row(end)
        ax.annotate(f"{value:.1%}", (age, high), (0, 4), textcoords="offset points", ha=side)
    highest = float(rows["high"].to_numpy().max())
    if "retraining" in result.tables and (fresh := result.tables["retraining"]["retrained"][0]):
        ax.plot(age, fresh, "D", color=MODEL, label=f"Retrained: {fresh:.1%}")
        highest = max(highest, fresh)
    ax.locator_params(axis="x", integer=True)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.set(xlabel=f"{period.capitalize()} after training", ylabel=f"Held-out items in the top {k}")
    ax.set_ylim(0, 1.15 * highest or 1)
    ax.legend(loc="lower left")


def _ranking_scores(intervals: pl.DataFrame, methods: list[str], ax: "Axes") -> None:
    metrics = [metric for metric in _ITEMS if metric in intervals["metric"]]
    shown, width = intervals.filter(pl.col("metric").is_in(metrics)), 0.8 / len(methods)
    for index, (label, rows, style) in enumerate(accuracy.by_method(shown, methods)):
        places = np.array([metrics.index(metric) for metric in rows["metric"]])
        ax.bar(
            places - 0.4 + (index + 0.5) * width, rows["value"].to_numpy(), width, label=label,
            color=style["color"], yerr=accuracy.whiskers(rows), error_kw={"linewidth": 1},
        )  # fmt: skip
    ax.set_xticks(range(len(metrics)), [_ITEMS[metric] for metric in metrics])
    accuracy.rank_axis(ax)
    accuracy.legend_above(ax)


def _top_lists(intervals: pl.DataFrame, methods: list[str], k: int, ax: "Axes") -> None:
    for label, rows, style in accuracy.by_method(intervals, methods):
        x, y = rows.filter(metric="personalisation"), rows.filter(metric="ndcg")
        if x.is_empty():
            continue
        ax.errorbar(
            x["value"].to_numpy(), y["value"].to_numpy(), accuracy.whiskers(y),
            accuracy.whiskers(x), label=label, linestyle="", markersize=6, **style,
        )  # fmt: skip
    ax.set(xlabel="Personalisation", ylabel=f"NDCG@{k}")
    ax.set_ylim(bottom=0)
    accuracy.legend_above(ax)


def _by_degree(bins: pl.DataFrame, methods: list[str], side: str, ax: "Axes") -> None:
    for label, rows, style in accuracy.by_method(bins, methods):
        accuracy.curve(ax, rows, "degree", "ranking_score", label=label, **style)
    ax.set(xscale="log", xlabel=f"Training links of the {side}")
    accuracy.rank_axis(ax)
    accuracy.legend_above(ax)
