"""One figure, and the style that all share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which the common kinds of colour blindness keep apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")

# The same thing has the same colour in every figure.
OBSERVED, NULL, MODEL = PALETTE[:3]
GUIDE = "#666666"


@dataclass(frozen=True)
class Chart:
    """One panel. `draw` plots and labels the axes; titles and the legend are added for it."""

    name: str  # for `at.plot(result, name)` and exported files, such as "durations-rating"
    title: str
    reading: str  # a line on how to read it
    draw: Callable[["Axes"], None]
    paper: str = ""  # the paper's figure that it redraws, such as "Memory paper, fig. 3"
    says: str = ""  # the finding that it stands beside, as its text alternative
