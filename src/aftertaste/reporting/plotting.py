"""Turning a result's charts into Matplotlib figures."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogFormatter, LogLocator, NullLocator

from aftertaste.reporting.analyses import named_charts
from aftertaste.reporting.figures.chart import PALETTE, Chart
from aftertaste.reporting.finding import capital
from aftertaste.reporting.layout import cell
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
    figure = Figure(figsize=_PANEL_INCHES, layout="constrained")
    _draw(chart, figure.add_subplot())
    return figure


def in_words(ax: Axes) -> str:
    """Where each series of a drawn chart is highest and lowest, for those who cannot see it."""
    # A chart of named rows runs from the top down, and has its values along x.
    places, values = (ax.yaxis, ax.xaxis) if ax.yaxis_inverted() else (ax.xaxis, ax.yaxis)
    sentences = []
    for name, points in _series(ax):
        points = points[np.isfinite(points).all(axis=1)][:, :: -1 if places is ax.yaxis else 1]
        if len(points):
            high, low = (
                f"{_at(values, value)} at {_at(places, place)}"
                for place, value in points[[points[:, 1].argmax(), points[:, 1].argmin()]]
            )
            ends = high if high == low else f"highest {high}, lowest {low}"
            sentences.append(f"{name}: {ends}." if name else f"{capital(ends)}.")
    axes = " by ".join(filter(None, (values.get_label_text(), places.get_label_text())))
    return " ".join([f"{capital(axes)}."] * bool(axes) + sentences)


def _series(ax: Axes) -> list[tuple[str, Any]]:
    """The points of what the legend names or, without a legend, of the bars or the first line."""
    legend = zip(*ax.get_legend_handles_labels(), strict=True)
    found: list[tuple[Any, str]] = list(legend)
    if not found and (bars := [x for x in ax.containers if isinstance(x, BarContainer)]):
        return [("", np.vstack([_points(each) for each in bars]))]
    found = found or [(each, "") for each in (*ax.lines, *ax.patches)[:1]]
    return [(name, _points(each)) for each, name in found]


def _points(drawn: Any) -> Any:
    match drawn:
        case BarContainer():
            across = drawn.orientation == "horizontal"
            ends = [(1, 0.5) if across else (0.5, 1)] * len(drawn)
            return np.array(
                [x.get_patch_transform().transform(end) for x, end in zip(drawn, ends, strict=True)]
            )
        case ErrorbarContainer():
            return _points(drawn[0])
        case Line2D():
            return np.asarray(drawn.get_xydata())
        case StepPatch():
            values, edges, _ = drawn.get_data()
            return np.column_stack([edges[:-1], values])
    return np.empty((0, 2))


def _at(axis: Axis, value: float) -> str:
    formatter, ticks = axis.get_major_formatter(), np.asarray(axis.get_majorticklocs())
    if isinstance(formatter, ConciseDateFormatter):
        return formatter.format_data_short(value)[:10]
    if isinstance(formatter, FuncFormatter) and axis.get_scale() == "linear" and len(ticks):
        return " ".join(formatter(ticks[np.abs(ticks - value).argmin()]).split())  # a row's name
    return cell(float(f"{value:.3g}"))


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
