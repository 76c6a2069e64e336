"""What the charts of recommenders share: one colour and marker a method, and the axis of rank."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from aftertaste.evaluation import given_lists
from aftertaste.evaluation.named_methods import POPULARITY
from aftertaste.reporting.figures.chart import GUIDE, MARKERS, PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RANKING_SCORE = "Ranking score (lower is better)"
_FEWEST = 10  # users or links behind a point that is drawn
_MOST_MARKERS = 20
_LONGEST_LABEL = 32
_LONGEST_ROW_NAME = 20
_ROW_NAMES = {POPULARITY: "best-sellers", given_lists.NAME: "your system"}


@dataclass(frozen=True)
class Bar:
    """One row of a chart of horizontal bars."""

    name: str
    end: float
    text: str  # written beside it
    colour: str
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    start: float = 0.0
    pale: bool = False


def labelled_bars(ax: "Axes", bars: Sequence[Bar], inverted: bool = False) -> None:
    """The first bar on top, each with its interval and its number. `inverted` runs leftwards."""
    for row, bar in enumerate(bars):
        alpha = 0.3 if bar.pale else 1
        ax.barh(row, bar.end - bar.start, 0.62, bar.start, color=bar.colour, alpha=alpha)
        ends = [end for end in (bar.low, bar.high) if end is not None]
        ax.plot(ends, [row] * len(ends), color="black", linewidth=1)
        furthest = (min if inverted else max)(bar.start, bar.end, *ends)
        ax.annotate(
            bar.text,
            (furthest, row),
            (4, 0),
            textcoords="offset points",
            va="center",
            fontsize=10.5,
        )
    ax.set_yticks(range(len(bars)), [bar.name for bar in bars], fontsize=10.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_ylim(len(bars) - 0.5, -0.5)
    first, last = sorted(ax.get_xlim(), reverse=inverted)
    ax.set_xlim(first, last + 0.2 * (last - first))  # room for the numbers
    ax.locator_params(axis="x", nbins=4)


def row_name(method: str) -> str:
    return label(_ROW_NAMES.get(method, method), _LONGEST_ROW_NAME)


def label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's name for a method, as Matplotlib will print it."""
    if len(name) > longest:
        name = "…" + name[1 - longest :]
    return ("\u200b" * name.startswith("_") + name).replace("$", r"\$")


def style(index: int) -> dict[str, Any]:
    """Past the palette's end, colours come round again with other markers."""
    lap, place = divmod(index, len(PALETTE))
    return {"color": PALETTE[place], "marker": MARKERS[(place + lap) % len(MARKERS)]}


def by_method(
    table: pl.DataFrame, methods: Sequence[str]
) -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
    """The label, rows and style of each method that has rows."""
    for index, method in enumerate(methods):
        if len(rows := table.filter(method=method)):
            yield label(method), rows, style(index)


def drawable(bins: pl.DataFrame) -> pl.DataFrame:
    """The degree bins that a logarithmic axis can show, and that are more than noise."""
    behind = pl.col("users" if "users" in bins else "count")
    return bins.filter(pl.col("degree") > 0, behind >= _FEWEST)


def curve(ax: "Axes", rows: pl.DataFrame, x: str, y: str, **look: Any) -> None:
    """A line, with its interval as a band if the rows have one."""
    if len(rows) > _MOST_MARKERS:
        look["marker"] = None
    ax.plot(rows[x].to_numpy(), rows[y].to_numpy(), **look)
    if "low" in rows:
        bounds = rows[x].to_numpy(), rows["low"].to_numpy(), rows["high"].to_numpy()
        ax.fill_between(*bounds, color=look["color"], alpha=0.15, linewidth=0)


def whiskers(rows: pl.DataFrame) -> Any:
    """Intervals in the form that `errorbar` takes."""
    below, above = pl.col("value") - pl.col("low"), pl.col("high") - pl.col("value")
    return rows.select(below=below, above=above).fill_null(0).to_numpy().T.clip(0).tolist()


def rank_axis(ax: "Axes") -> None:
    ax.axhline(0.5, color=GUIDE, linewidth=0.8, linestyle=":")
    ax.set_ylabel(RANKING_SCORE)
    ax.set_ylim(bottom=0)


def legend_above(ax: "Axes") -> None:
    """Make room over the data, where a legend hides nothing."""
    rows = (len(ax.get_legend_handles_labels()[1]) + 1) // 2
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(low, high + (high - low) * (0.02 + 0.1 * rows))
    ax.legend(ncols=2, loc="upper center", borderaxespad=0, columnspacing=1)
