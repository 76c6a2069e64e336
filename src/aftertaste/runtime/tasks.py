"""The one map that all parallel work goes through."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from threading import Event, Lock
from typing import TypeVar

from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.blas import inherited_limits, serial_blas
from aftertaste.runtime.cores import Cores
from aftertaste.runtime.options import Run, current_run, require_memory, using
from aftertaste.runtime.progress import shared_display, with_progress

_Shared = TypeVar("_Shared")
_Spec = TypeVar("_Spec")
_Returned = TypeVar("_Returned")


def map_tasks(
    task: Callable[[_Shared, _Spec], Arrays],
    shared: _Shared,
    specs: Sequence[_Spec],
    *,
    label: str,
    task_bytes: float = 0,
) -> Iterator[Arrays]:
    """Yield `task(shared, spec)` for each spec, in order.

    A task may run on a thread, on a Dask worker or, if a checkpoint holds its result, not at all.
    So it is a top-level function that changes nothing, and depends on its two arguments alone.
    `shared` holds the large arrays, and travels once to each worker. `task_bytes` is one task's
    working memory, which limits how many run at once. Maps inside a task run serially.
    """
    run, function = current_run(), partial(task, shared)
    require_memory(task_bytes, label)

    def compute(function: Callable[[_Spec], Arrays], specs: Sequence[_Spec]) -> Iterator[Arrays]:
        if run.cluster is not None:
            return run.cluster.map(function, specs, run.memory_limit)
        return _locally(function, specs, run, task_bytes)

    if run.checkpoint is None:
        results = compute(function, specs)
    else:
        results = run.checkpoint.resume(function, specs, compute, label)
    return with_progress(results, label, len(specs), run.progress)


def map_threads(
    function: Callable[[_Spec], _Returned],
    specs: Sequence[_Spec],
    *,
    label: str = "",
    task_bytes: float = 0,
) -> Iterator[_Returned]:
    """The same map for steps that cannot travel, such as those that fill an array in place."""
    run = current_run()
    require_memory(task_bytes, label or "This step")
    results = _locally(function, specs, run, task_bytes)
    return with_progress(results, label, len(specs), run.progress)


def for_each(function: Callable[[_Spec], object], specs: Sequence[_Spec], label: str = "") -> None:
    """Run `map_threads` to its end, for what the function does to its arrays."""
    deque(map_threads(function, specs, label=label), maxlen=0)


def side_by_side(analyses: Sequence[Callable[[], _Returned]], at_once: int) -> list[_Returned]:
    """What each analysis returns. Up to `at_once` run together, on the run's threads in all.

    Unlike tasks, they keep the run's checkpoint and progress bars, and their own maps spread over
    whichever threads are idle. The first error stops them all.
    """
    run = current_run()
    at_once = min(at_once, run.jobs, len(analyses))
    if at_once < 2 or run.cluster is not None:
        return [analyse() for analyse in analyses]
    cores, stop = Cores(run.jobs, len(analyses), at_once), Event()

    def work(analyse: Callable[[], _Returned]) -> _Returned:
        inside = replace(run, cores=cores, cancelled=(*run.cancelled, stop))
        try:
            with inherited_limits(), using(inside):
                return analyse()
        finally:
            cores.finish()

    pool = ThreadPoolExecutor(at_once, thread_name_prefix="aftertaste")
    # BLAS has one count of threads for the process, which must not change under a running call.
    with serial_blas(), shared_display(run.progress):
        try:
            futures = [pool.submit(copy_context().run, work, analyse) for analyse in analyses]
            finished = as_completed(futures)
            for future in with_progress(finished, "Analyses", len(futures), run.progress):
                future.result()
        except BaseException as error:
            stop.set()
            pool.shutdown(wait=isinstance(error, Exception), cancel_futures=True)  # not on Ctrl-C
            raise
    pool.shutdown()
    return [future.result() for future in futures]


def _locally(
    function: Callable[[_Spec], _Returned], specs: Sequence[_Spec], run: Run, task_bytes: float
) -> Iterator[_Returned]:
    # Half the limit is left for the log and whatever else the caller holds.
    room = min(run.memory_limit / 2, run.memory_limit - run.held) / (
        run.cores.at_once if run.cores else 1
    )
    threads = min(run.jobs, len(specs), int(room // max(task_bytes, 1)))
    if threads > 1:
        return _on_threads(function, specs, run, threads)
    return (_call(function, spec, run) for spec in specs)


def _on_threads(
    function: Callable[[_Spec], _Returned], specs: Sequence[_Spec], run: Run, threads: int
) -> Iterator[_Returned]:
    stop, own_core = Event(), Lock()
    inside = replace(run, jobs=1, cancelled=(*run.cancelled, stop))

    def call(spec: _Spec) -> _Returned:
        with run.cores.take(own_core) if run.cores else nullcontext():
            return _call(function, spec, inside)

    pool = ThreadPoolExecutor(threads, thread_name_prefix="aftertaste")
    waiting: deque[Future[_Returned]] = deque()
    try:
        for spec in specs:
            waiting.append(pool.submit(call, spec))
            if len(waiting) > 2 * threads:  # so that unread results cannot pile up
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        # After Ctrl-C or an error, running tasks stop at their next inner step.
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _call(function: Callable[[_Spec], _Returned], spec: _Spec, run: Run) -> _Returned:
    if any(stop.is_set() for stop in run.cancelled):
        raise CancelledError
    with inherited_limits(), using(replace(run, progress=False, checkpoint=None, cluster=None)):
        return function(spec)
