"""Turning a result's charts into Matplotlib figures."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedLocator, LogFormatter, LogLocator, NullLocator

from aftertaste.reporting.analyses import named_charts
from aftertaste.reporting.figures.chart import PALETTE, Chart
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError, check_choice

_PANEL_INCHES = (4.6, 3.3)
_MOST_COLUMNS = 3
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

_STYLING = RLock()
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9.5,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "aftertaste",
}


def plot(result: Result, name: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw a result's charts as one Matplotlib figure.

    Args:
        result: Any analysis' result.
        name: One chart's name. By default all are drawn.
        ax: Your own axes, on which that chart (by default the first) is drawn in your own style.

    Returns:
        The figure.

    Raises:
        InputError: If there is nothing to draw, or no chart has the name. It lists the names.

    Example:
        >>> figure = at.plot(at.fit_tail([1] * 60 + [2] * 20 + [3] * 9 + [5, 8, 40], replicates=0))
        >>> len(figure.axes)
        1
    """
    named = named_charts(result)
    if not named:
        raise InputError(f"This {result.kind} result has nothing to draw.")
    if name is not None:
        check_choice("The chart's name", name, named)
    chosen = list(named.values()) if name is None else [named[name]]
    if ax is not None:
        _draw(chosen[0], ax)
        return ax.figure.figure
    columns = min(len(chosen), _MOST_COLUMNS)
    rows = math.ceil(len(chosen) / columns)
    width, height = _PANEL_INCHES
    with styled():
        figure = _NotebookFigure(figsize=(width * columns, height * rows), layout="constrained")
        for index, chart in enumerate(chosen, start=1):
            axes = figure.add_subplot(rows, columns, index)
            _draw(chart, axes)
            axes.set_title(textwrap.fill(chart.title, 56), parse_math=False)
    return figure


def panel(chart: Chart) -> Figure:
    """One chart without its title, which a page or a paper gives in a caption."""
    figure = Figure(figsize=_PANEL_INCHES)
    ax = figure.add_subplot()
    figure.subplots_adjust(left=0.15, right=0.95, bottom=0.15, top=0.97)
    _draw(chart, ax)
    # Matplotlib's own layout doubles the cost of a chart, so only those with named rows get it.
    if isinstance(ax.yaxis.get_major_locator(), FixedLocator):
        figure.tight_layout()
        figure.set_layout_engine(None)  # or saving would draw it twice
    return figure


@contextmanager
def styled() -> Iterator[None]:
    """Our style, whatever the user's. The settings are global, so threads take turns."""
    with _STYLING, style.context(["default", _STYLE]), warnings.catch_warnings():
        # Users' text may be in any script. In SVG, the reader's own fonts draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a figure by themselves only once pyplot has been imported."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def _draw(chart: Chart, ax: Axes) -> None:
    chart.draw(ax)
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            _label_decades(axis)
    if ax.get_legend() is None and ax.get_legend_handles_labels()[0]:
        ax.legend()


def _label_decades(axis: Axis) -> None:
    """Plain labels and no minor ticks: typesetting them is most of a log chart's cost."""
    if axis.get_scale() == "log":
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=8))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(_decade)


def _decade(value: float, _position: float) -> str:
    if value <= 0 or 0.001 <= value < 100_000:
        return f"{value:,g}".replace("-", "−")
    digit, exponent = f"{value:.0e}".split("e")
    return f"{digit}×10".removeprefix("1×") + str(int(exponent)).translate(_SUPERSCRIPTS)
