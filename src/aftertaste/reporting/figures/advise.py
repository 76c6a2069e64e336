"""The chart of the gain ladder, and of the items that the gain is for."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from aftertaste.reporting.figures.chart import GUIDE, OBSERVED, Chart
from aftertaste.reporting.findings.advise import Score, kind_name, kinds_of_item, scores
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HELD = "#c9d0d7"  # what the steps before had reached
_FEWEST_ROWS = 5  # so that a short ladder's bars do not swell
_MOST_WRAPPED = 9  # with more bars, names on two lines would touch


def charts(result: Result) -> Iterator[Chart]:
    reading = " ".join(_how_to_read([bars for _, bars in scores(result)]))
    yield Chart("ladder", "Accuracy of the lists", reading, partial(_draw_ladders, result))
    if kinds := kinds_of_item(result):
        reading = "Niche items have at most ten users; hot ones hold a third of all links."
        yield Chart("items", "Which choices the lists hold", reading, partial(_draw_kinds, kinds))


def _how_to_read(blocks: Sequence[Sequence[Score]]) -> Iterator[str]:
    yield "Blue is a gain worth building."
    steps = [pair for bars in blocks for pair in pairwise(bars)]
    if any(bar.verdict == "present" and bar.points <= before.points for before, bar in steps):
        yield "A step that adds nothing here pays together with a later one."
    if any(bar.points > 100 for _, bar in steps):
        yield "A simpler model has fewer weights to learn, and so can pass 100."


def _draw_ladders(result: Result, ax: "Axes") -> None:
    """One block of bars a task."""
    place, names, blocks = 0.0, {}, list(scores(result))
    width = 22 if sum(len(bars) for _, bars in blocks) <= _MOST_WRAPPED else 40
    for title, bars in blocks:
        ax.text(0, place + 0.1, title, fontweight="bold", va="center")
        for before, bar in zip([bars[0], *bars], bars, strict=False):
            place += 1
            names[place] = textwrap.fill(bar.name, width)
            _draw_step(ax, place, bar, before.points)
        place += 1.1
    ax.set_yticks(list(names), list(names.values()), linespacing=1)
    ax.set(xticks=[], xlim=(0, 145), ylim=(max(*names, _FEWEST_ROWS) + 0.6, -0.5))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _draw_step(ax: "Axes", place: float, bar: Score, before: int) -> None:
    ax.barh(place, bar.points, 0.72, color=_HELD)
    look: dict[str, Any] = {"color": GUIDE}
    if bar.verdict == "present":
        ax.barh(place, max(bar.points - before, 0), 0.72, left=before, color=OBSERVED)
        look = {"color": OBSERVED, "fontweight": "bold"}
    ax.text(bar.points + 2, place, bar.text, va="center", **look)


def _draw_kinds(kinds: Sequence[tuple[dict[str, Any], dict[str, Any]]], ax: "Axes") -> None:
    places = np.arange(len(kinds))
    for model, name, colour in (0, "Best-sellers", _HELD), (1, "Advised", OBSERVED):
        recalls = [pair[model]["recall"] for pair in kinds]
        bars = ax.barh(places + 0.36 * (model - 0.5), recalls, 0.34, color=colour, label=name)
        ax.bar_label(bars, [f"{recall:.1%}" for recall in recalls], padding=3)
    ax.set_yticks(places, [kind_name(base) for base, _ in kinds])
    ax.set(xticks=[], xlabel="Share of the choices that were on the list")
    ax.set(ylim=(len(kinds) - 0.5, -1), xlim=(0, 1.15 * ax.get_xlim()[1]))
    ax.legend(ncols=2, loc="upper left", borderaxespad=0)
