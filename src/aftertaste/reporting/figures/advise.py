"""The chart of the gain ladder, and of the items that the gain is for."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from aftertaste.reporting.figures.chart import GUIDE, OBSERVED, Chart
from aftertaste.reporting.findings.advise import (
    POINTS,
    TASK_NAMES,
    alone_and_last,
    gain_label,
    in_points,
    kinds_of_item,
    ladders,
    step_name,
)
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HELD = "#c9d0d7"  # what the steps before had reached
_FEWEST_ROWS = 7  # so that a short ladder's bars do not swell


def charts(result: Result) -> Iterator[Chart]:
    reading = "A longer bar is a more accurate list, and blue is an advised gain."
    if in_points(result):
        reading += f" {POINTS} Beside each is what the step gains alone, and when added last."
    yield Chart("ladder", "What each step adds", reading, partial(_draw_ladders, result))
    if kinds := kinds_of_item(result):
        reading = "Niche items have at most ten users; hot ones hold a third of all links."
        yield Chart("items", "Which choices the lists hold", reading, partial(_draw_kinds, kinds))


def _draw_ladders(result: Result, ax: "Axes") -> None:
    """One block of bars a ladder, each on the scale of its own best model."""
    place, places, names = 0.0, [], []
    for ladder in ladders(result):
        title = TASK_NAMES[ladder["task"][0]]
        ax.text(0, place + 0.1, title, fontweight="bold", va="center")
        best = ladder["value"].to_numpy().max() or 1
        for row in ladder.iter_rows(named=True):
            place += 1
            places.append(place)
            names.append(("+ " if row["gain"] is not None else "") + step_name(row["step"], result))
            _draw_step(ax, place, row, best)
        place += 1.2
    ax.set_yticks(places, names)
    ax.set(xticks=[], xlim=(0, 2.3), ylim=(max(places[-1], _FEWEST_ROWS) + 0.6, -0.5))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _draw_step(ax: "Axes", place: float, row: dict[str, Any], best: float) -> None:
    length, pays = row["value"] / best, row["verdict"] == "present"
    ax.barh(place, length, 0.72, color=_HELD)
    if row["gain"] is None:
        return
    gain = max(row["gain"], 0) / best
    ax.barh(place, gain, 0.72, left=length - gain, color=OBSERVED if pays else "#98a2ac")
    look = {"color": OBSERVED, "fontweight": "bold"} if pays else {"color": GUIDE}
    ax.text(length + 0.02, place, gain_label(row), va="center", **look)  # type: ignore[arg-type]
    ax.text(2.3, place, alone_and_last(row), va="center", ha="right", color=GUIDE, size="small")


def _draw_kinds(kinds: Sequence[tuple[dict[str, Any], dict[str, Any]]], ax: "Axes") -> None:
    places = np.arange(len(kinds))
    for model, name, colour in (0, "Best-sellers", _HELD), (1, "Advised", OBSERVED):
        recalls = [pair[model]["recall"] for pair in kinds]
        bars = ax.barh(places + 0.36 * (model - 0.5), recalls, 0.34, color=colour, label=name)
        ax.bar_label(bars, [f"{recall:.1%}" for recall in recalls], padding=3)
    ax.set_yticks(places, [f"{base['items']} items" for base, _ in kinds])
    ax.set(xticks=[], xlabel="Share of the choices that were on the list")
    ax.set(ylim=(len(kinds) - 0.5, -1), xlim=(0, 1.15 * ax.get_xlim()[1]))
    ax.legend(ncols=2, loc="upper left", borderaxespad=0)
