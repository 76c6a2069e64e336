"""The chart of the clearest pairs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from aftertaste.reporting.figures.chart import NULL, OBSERVED, Chart
from aftertaste.reporting.findings.pairs import pair_name
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN = 5
_LONGEST = 52  # characters of a title


def charts(result: Result) -> Iterator[Chart]:
    best = result.summary.head(_SHOWN)
    if best.is_empty():
        return

    def draw(ax: "Axes") -> None:
        places = range(len(best))
        bars = ax.barh(places, best["observed"], 0.26, color=OBSERVED, label="Observed")
        ax.barh(places, best["expected"], 0.26, color=NULL, label="By chance")
        ax.bar_label(bars, [f"{lift:,.1f}×" for lift in best["lift"]], padding=3)
        for place, row in enumerate(best.iter_rows(named=True)):
            # Pages get passed around, so users go by their pair's rank.
            name = (
                f"Pair {place + 1}" if "user" in row else pair_name(row, relation, _LONGEST, "\n")
            )
            ax.text(0, place - 0.16, name, fontsize=8.5, va="bottom", parse_math=False)
        ax.set(ylim=(_SHOWN - 0.7, -1.3), xlim=(0, 1.18 * best["observed"].to_numpy().max()))
        ax.set(yticks=[], xlabel="Times the pair occurs")
        ax.spines["left"].set_visible(False)
        ax.legend(ncols=2, loc="upper left", borderaxespad=0, borderpad=0)

    relation = result.settings["relation"]
    reading = "The number is how many times more often the pair occurs than chance gives."
    yield Chart("strongest", "The clearest pairs", reading, draw)
