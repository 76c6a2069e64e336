"""Refusing work in a process that was forked after Polars had started its threads.

Such a process inherits Polars' pool without the threads. Without the refusal, even `describe` on
300 events waits for ever, with no message.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from aftertaste.runtime.errors import InputError

_pool_started = False  # when this process last forked
_pool_lost = False


def refuse_broken_fork() -> None:
    """Call this before Polars. A process that was forked before Polars did any work is fine."""
    if _pool_lost:
        raise InputError(
            "This process was forked from one that had already used Polars, whose threads do not "
            'survive a fork. Start workers with multiprocessing.get_context("spawn"), or leave '
            "them out: every analysis already uses all cores. A model's workers can still take "
            "lists of integers or texts; for more, let their parent do nothing but load_model."
        )


def _before_fork() -> None:
    global _pool_started
    # Only Linux lists its threads by name, and only there does Python fork by default.
    for name in Path("/proc/self/task").glob("*/comm") if "polars" in sys.modules else ():
        with suppress(OSError):  # the thread has just ended
            _pool_started |= bool(re.match(r"polars-\d", name.read_text(errors="replace")))


def _after_fork() -> None:
    global _pool_lost
    _pool_lost = _pool_started


if sys.platform == "linux":
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
