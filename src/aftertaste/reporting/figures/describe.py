"""The shape of a log: degrees, events over time, and ratings."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.reporting.figures.chart import MARKERS, OBSERVED, Chart
from aftertaste.results.result import Result

_SPANS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}

if TYPE_CHECKING:  # a page whose charts were drawn ahead needs no Matplotlib
    from matplotlib.axes import Axes


def charts(result: Result) -> Iterator[Chart]:
    degrees, activity, ratings = (
        result.tables[name] for name in ("degrees", "activity", "ratings")
    )
    if len(degrees):
        yield Chart(
            "degrees",
            "Links of users and of items",
            "The share of users, and of items, with at least so many links. The further a curve "
            "reaches to the right, the more a few of them dominate.",
            partial(_draw_degrees, degrees),
        )
    if len(activity) > 1:
        yield Chart(
            "activity",
            "Events over time",
            "Events in equal spans of time. A lone spike is often an import rather than behaviour.",
            partial(_draw_activity, activity),
        )
    if len(ratings) > 1:
        yield Chart(
            "ratings",
            "Ratings given",
            "Events at each rating. The more they crowd on one value, the less ratings can show.",
            partial(_draw_ratings, ratings),
        )


def _draw_degrees(degrees: pl.DataFrame, ax: "Axes") -> None:
    for side, marker in zip(("user", "item"), MARKERS, strict=False):
        curve = degrees.filter(side=side)
        ax.loglog(curve["degree"], curve["share_at_least"], marker=marker, label=f"{side}s")
    ax.set(xlabel="links, k", ylabel="share with k links or more")


def _draw_activity(activity: pl.DataFrame, ax: "Axes") -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
    from matplotlib.ticker import EngFormatter

    seconds, starts = activity["seconds"][0], date2num(activity["start"].to_numpy())
    edges = np.append(starts, starts[-1] + seconds / _SPANS["day"])
    ax.stairs(activity["events"], edges, fill=True, color=OBSERVED)
    locator = AutoDateLocator(minticks=2, maxticks=7)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    unit = next(name for name, length in _SPANS.items() if seconds >= length)
    number = f"{seconds / _SPANS[unit]:.3g}"
    span = unit if number == "1" else f"{number} {unit}s"
    ax.set(xlabel="time (UTC)", ylabel=f"events per {span}")
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_ratings(ratings: pl.DataFrame, ax: "Axes") -> None:
    from matplotlib.ticker import EngFormatter

    width = 0.8 * np.diff(ratings["rating"]).min()
    ax.bar(ratings["rating"], ratings["events"], width, color=OBSERVED)
    ax.set(xlabel="rating", ylabel="events")
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))
