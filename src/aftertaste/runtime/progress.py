"""Progress bars, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

_Step = TypeVar("_Step")

_SHARED: ContextVar["Progress | None"] = ContextVar("aftertaste_bars", default=None)


def with_progress(
    steps: Iterator[_Step], label: str, total: int, wanted: bool | None
) -> Iterator[_Step]:
    """The same steps. Those without a label are too brief to need a bar."""
    if not (label and _is_shown(wanted)):
        yield from steps
        return

    shared = _SHARED.get()
    with _display() if shared is None else nullcontext(shared) as display:
        bar = display.add_task(label, total=total)
        try:
            for step in steps:
                yield step
                display.advance(bar)
        finally:
            if shared is not None:
                display.remove_task(bar)


@contextmanager
def shared_display(wanted: bool | None) -> Iterator[None]:
    """Threads that copy this context stack their bars, instead of writing over each other's."""
    with _display() if _is_shown(wanted) else nullcontext() as display:
        token = _SHARED.set(display)
        try:
            yield
        finally:
            _SHARED.reset(token)


def announce(text: str, wanted: bool | None) -> None:
    """A line above the bars, where they are shown."""
    if _is_shown(wanted):
        (_SHARED.get() or _display()).console.print(text, markup=False, highlight=False)


def _is_shown(wanted: bool | None) -> bool:
    return sys.stderr.isatty() if wanted is None else wanted


def _display() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
