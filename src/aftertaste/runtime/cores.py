"""Sharing a run's threads among analyses that run side by side.

One thread for each analysis would leave the rest waiting for the longest. `advise` is a third of
a report's work, and most of it is tasks that can spread. So idle cores are lent to those.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Lock


class Cores:
    """Each analysis at work has one core. Those that no analysis needs are lent to tasks.

    An analysis never gives up its own, so no wait here can close a circle with another lock.
    """

    def __init__(self, cores: int, analyses: int, at_once: int) -> None:
        self.at_once = at_once
        self._cores, self._unfinished, self._lent = cores, analyses, 0
        self._changed = Condition()

    def finish(self) -> None:
        """One analysis has ended."""
        with self._changed:
            self._unfinished -= 1
            self._changed.notify_all()

    @contextmanager
    def take(self, own: Lock) -> Iterator[None]:
        """Wait for the `own` core of the analysis that started this task, or for a spare one."""
        with self._changed:
            self._changed.wait_for(lambda: not own.locked() or self._spare() > 0)
            borrowed = not own.acquire(blocking=False)
            self._lent += borrowed
        try:
            yield
        finally:
            with self._changed:
                self._lent -= borrowed
                if not borrowed:
                    own.release()
                self._changed.notify_all()

    def _spare(self) -> int:
        return self._cores - min(self._unfinished, self.at_once) - self._lent
