"""The chart beside the order headline: the best predictor's win rate, and what that comes from."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from aftertaste.patterns.order.decision import strongest
from aftertaste.reporting.figures.chart import GUIDE, OBSERVED, Chart
from aftertaste.reporting.findings.order_words import (
    in_ratings,
    oriented,
    percent,
    predictors,
)
from aftertaste.results.result import Result, Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLACES = {
    "within-session": " within sessions",
    "across-sessions": " between sessions",
    "history": "",
}
_CAUSES = {
    "date": "trends",
    "community": "trends",
    "hour": "the hour",
    "time-of-day": "the hour",
    "sorting": "one ranking",
    "items": "a few items",
    "users": "a few users",
}
_OTHER = "#BBBBBB"


def charts(result: Result) -> Iterator[Chart]:
    bars = {}
    for scale, place in _PLACES.items() if "order" in result.tables else ():
        for name, ratings in ("Choices", False), ("Ratings", True):
            if rows := [row for row in predictors(result, scale) if in_ratings(row) == ratings]:
                bars[name + place] = oriented(strongest(rows))
    if bars:
        yield Chart(
            "order",
            "What came just before",
            "How often the best predictor tells what came next from what came a few steps later, "
            "with its 95% interval. Blue is order; grey is anything else.",
            partial(_draw, bars),
        )


def _draw(bars: dict[str, Row], ax: "Axes") -> None:
    for height, (name, row) in enumerate(bars.items()):
        value, low, high = (100 * row[key] for key in ("observed", "low", "high"))
        ax.barh(height, value - 50, 0.34, left=50, color=_OTHER)
        if row["verdict"] == "present":
            start = 100 * row["baseline"]
            ax.barh(height, value - start, 0.34, left=start, color=OBSERVED)
        ax.plot([low, high], [height, height], color="black", linewidth=1)
        ax.annotate(name, (50, height - 0.22), (4, 0), textcoords="offset points", size=11)
        ax.annotate(
            percent(row["observed"]) + _remark(row), (max(high, 50), height), (5, 0),
            textcoords="offset points", va="center", size=11,
            weight="bold" if row["verdict"] == "present" else "normal",
        )  # fmt: skip
    reach = max(4, *(100 * row["high"] - 50 for row in bars.values()))
    least = min(50, *(100 * row["low"] for row in bars.values()))
    spare = max(3 - len(bars), 0) / 2
    ax.axvline(50, color=GUIDE, linewidth=0.8)
    ax.set(
        xlim=(least - 0.03 * reach, 50 + 1.9 * reach), ylim=(len(bars) - 0.5 + spare, -0.6 - spare)
    )
    ax.set_xticks(
        [tick for tick in ax.get_xticks() if ax.get_xlim()[0] <= tick <= min(ax.get_xlim()[1], 100)]
    )
    ax.xaxis.set_major_formatter("{x:g}%")
    ax.set(yticks=[], xlabel="Picks out what came next (a coin: 50%)")
    ax.spines["left"].set_visible(False)


def _remark(row: Row) -> str:
    if row["explained_by"]:
        return f": {_CAUSES.get(row['explained_by'], 'position')}"
    return "" if row["verdict"] == "present" else ": no order shown"
