"""How work is run, as opposed to what is computed."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from importlib.util import find_spec
from math import ceil, floor, log10
from pathlib import Path
from threading import Event
from typing import Any, TypedDict, Unpack

from aftertaste.runtime.blas import bounded_threads
from aftertaste.runtime.checkpoints import Checkpoint
from aftertaste.runtime.cores import Cores
from aftertaste.runtime.errors import InputError, check_count, printable
from aftertaste.runtime.forks import refuse_broken_fork
from aftertaste.runtime.machine import usable_cores, usable_memory
from aftertaste.runtime.paths import expand_home

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


class RunOptions(TypedDict, total=False):
    """Options that every analysis takes."""

    jobs: int | None  # threads; by default, as many as the process has cores
    scheduler: Any  # a Dask scheduler's address, a `Client`, or a cluster such as `LocalCluster`
    checkpoint: str | Path | None  # a folder that keeps finished tasks
    memory_limit: int | str | None  # bytes, or text such as "8GB"; by default, all that it may use
    progress: bool | None  # by default, bars show when standard error is a terminal


@dataclass(frozen=True)
class Run:
    """The options in force, resolved."""

    jobs: int
    memory_limit: int
    progress: bool | None = None
    held: float = 0  # bytes of the limit that the enclosing analysis keeps
    checkpoint: Checkpoint | None = None
    cluster: Any = None
    cores: Cores | None = None  # while analyses run side by side
    cancelled: tuple[Event, ...] = ()  # one for each map that this work is part of


_CURRENT: ContextVar[Run | None] = ContextVar("aftertaste_run", default=None)


def current_run() -> Run:
    return _CURRENT.get() or Run(jobs=usable_cores(), memory_limit=usable_memory())


@contextmanager
def using(run: Run) -> Iterator[None]:
    token = _CURRENT.set(run)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def running(**options: Unpack[RunOptions]) -> AbstractContextManager[None]:
    """Put the options in force. Those left out keep the enclosing call's values."""
    if _CURRENT.get() is None:
        refuse_broken_fork()
    return running_without_polars(**options)


@contextmanager
def running_without_polars(**options: Unpack[RunOptions]) -> Iterator[None]:
    """`running`, for work that needs none of Polars' threads, and so survives any fork."""
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(
            f"unexpected keyword argument {min(unknown)!r} (options for reading go to `at.read`)"
        )
    run = current_run()
    if (jobs := options.get("jobs")) is not None:
        check_count("--jobs", jobs)
        run = replace(run, jobs=jobs)
    if (limit := options.get("memory_limit")) is not None:
        run = replace(run, memory_limit=_bytes(limit))
    if (progress := options.get("progress")) is not None:
        run = replace(run, progress=progress)
    with ExitStack() as stack:
        # An inner call may ask for one job without meaning to slow down a user's model.
        if _CURRENT.get() is None and run.jobs < (os.cpu_count() or 1):
            stack.enter_context(bounded_threads(run.jobs))
        if (folder := options.get("checkpoint")) is not None:
            run = replace(run, checkpoint=stack.enter_context(_checkpoint(folder)))
        if (scheduler := options.get("scheduler")) is not None:
            run = replace(run, cluster=stack.enter_context(_connect(scheduler)))
        stack.enter_context(using(run))
        yield


def memory_limit() -> int:
    return current_run().memory_limit


def require_memory(needed: float, job: str, cure: str = "use a smaller log") -> None:
    """Refuse, before it starts, a job that cannot fit."""
    needed += current_run().held
    if needed > memory_limit():
        raise InputError(
            f"{job} needs about {_size(needed)} of memory, and the limit is "
            f"{_size(memory_limit())}. Raise --memory-limit, or {cure}."
        )


def hold_memory(kept: float, job: str) -> None:
    """Count these bytes in every later estimate, until the enclosing `running` ends."""
    require_memory(kept, job)
    run = current_run()
    _CURRENT.set(replace(run, held=run.held + kept))


@contextmanager
def _checkpoint(folder: str | Path) -> Iterator[Checkpoint]:
    """What was reused goes to standard error: a result is the same with or without it."""
    checkpoint = Checkpoint(expand_home(folder))
    yield checkpoint
    if checkpoint.counts:
        print(printable(checkpoint.account()), file=sys.stderr)


def _connect(scheduler: Any) -> AbstractContextManager[Any]:
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask. Install aftertaste with its extra `dask`.")
    from aftertaste.runtime.cluster import connect

    return connect(scheduler)


def _size(count: float) -> str:
    """Rounded up, so that an estimate is enough as a limit."""
    step = 1e8 if count >= 1e9 else 10 ** (floor(log10(max(count, 1))) - 2)
    count = ceil(count / step - 1e-9) * step
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def _bytes(limit: int | str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *((?:[kmgt]i?)?)b?", str(limit).strip().lower())
    if match is None or not 1 <= float(match[1]) * _UNITS[match[2]] < 2**63:
        raise InputError(f"--memory-limit must be a size such as 8GB or 500MB; got {limit!r}.")
    return int(float(match[1]) * _UNITS[match[2]])
