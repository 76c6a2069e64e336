"""Charts as images for the page, drawn beside a report's analyses where a core is free for it.

Matplotlib holds Python's lock, so that takes a second process. It reads results from its standard
input, and ends when that closes.
"""

import base64
import io
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock

from aftertaste.reporting.analyses import named_charts
from aftertaste.reporting.figures.chart import Chart
from aftertaste.results.result import Result
from aftertaste.runtime.options import current_run

_AMPLE_MEMORY = 4e9  # the process takes about 300 MB


@dataclass(frozen=True)
class _Ahead:
    process: "subprocess.Popen[bytes]"
    images: dict[str, str] = field(default_factory=dict)  # by the chart's name in the report
    turn: Lock = field(default_factory=Lock)


_AHEAD: ContextVar[_Ahead | None] = ContextVar("aftertaste_drawing", default=None)


def image(chart: Chart) -> str:
    from aftertaste.reporting.plotting import panel, styled  # Matplotlib is slow to import

    svg = io.BytesIO()
    with styled():
        panel(chart).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getbuffer()).decode()


@contextmanager
def drawing_ahead() -> Iterator[None]:
    """For a block that makes one report, and then its page."""
    if current_run().jobs < 2 or current_run().memory_limit < _AMPLE_MEMORY:
        yield
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    token = _AHEAD.set(_Ahead(process))
    try:
        yield
    finally:
        _AHEAD.reset(token)
        process.kill()
        with suppress(OSError), process:  # which closes the pipes, and waits
            pass


def draw_ahead(name: str, part: Result) -> None:
    """The caller waits, so that its core does the drawing. What fails is left to the page."""
    if (ahead := _AHEAD.get()) is None:
        return
    requests, replies = ahead.process.stdin, ahead.process.stdout
    assert requests is not None
    assert replies is not None
    with ahead.turn, suppress(OSError, EOFError, pickle.PickleError):
        requests.write(pickle.dumps(part))
        requests.flush()
        ahead.images.update({f"{name}/{chart}": svg for chart, svg in pickle.load(replies).items()})


def drawn_ahead() -> dict[str, str]:
    return {} if (ahead := _AHEAD.get()) is None else ahead.images


def _serve() -> None:
    import aftertaste.reporting.plotting  # noqa: F401  (while the first analysis runs)

    while True:  # until the input closes, and `load` raises
        charts = named_charts(pickle.load(sys.stdin.buffer))
        pickle.dump({name: image(chart) for name, chart in charts.items()}, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
