"""Each effect, log beside log."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.reporting.figures import advise
from aftertaste.reporting.figures.accuracy import label, style
from aftertaste.reporting.figures.chart import GUIDE, Chart
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# For each chart: its name, its title, its axis, and each measure's label.
_GROUPS = (
    (
        "memory",
        "Memory",
        "M above its shuffled null",
        {
            "rating_memory": "rating",
            "quality_memory": "quality",
            "popularity_memory": "popularity",
            "popularity_memory_across_sessions": "popularity,\nacross sessions",
        },
    ),
    (
        "taste",
        "The network",
        "Excess over rewired, as a share",
        {
            "taste_diversity": "taste\ndiversity",
            "user_inter_similarity": "users'\ninter-similarity",
            "item_inter_similarity": "items'\ninter-similarity",
        },
    ),
    (
        "gain",
        "What personalising gains",
        "Gain over popularity",
        {"ndcg_gain": "NDCG@10,\nmass diffusion", "ranking_score_gain": "ranking score,\nhybrid"},
    ),
)


def charts(result: Result) -> Iterator[Chart]:
    for number, (name, report) in enumerate(result.parts.items(), start=1):
        if "advise" in report.parts:
            ladder = next(advise.charts(report.parts["advise"]))
            yield replace(ladder, name=f"ladder-{number}", title=f"{ladder.title} on {name}")
    effects = result.tables["effects"].drop_nulls("effect")
    reading = "One mark a log, with any 95% interval over users. The line at zero is no effect."
    for name, title, quantity, measures in _GROUPS:
        if effects["measure"].is_in(list(measures)).any():
            logs = result.summary["log"].to_list()
            yield Chart(name, title, reading, partial(_draw, effects, logs, quantity, measures))


def _draw(
    effects: pl.DataFrame, logs: list[str], quantity: str, measures: dict[str, str], ax: "Axes"
) -> None:
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    for index, log in enumerate(logs):
        rows = effects.filter(pl.col("measure").is_in(list(measures)), log=log)
        places = np.array([list(measures).index(measure) for measure in rows["measure"]])
        offset = 0.6 * ((index + 0.5) / len(logs) - 0.5)
        values, half_widths = rows["effect"].to_numpy(), (rows["high"] - rows["effect"]).to_numpy()
        ax.errorbar(
            places + offset, values, half_widths, ls="none", label=label(log), **style(index)
        )
    ax.set_xticks(range(len(measures)), list(measures.values()))
    ax.set(xlim=(-0.5, len(measures) - 0.5), ylabel=quantity)
