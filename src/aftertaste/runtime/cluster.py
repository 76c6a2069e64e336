"""The task map's back end on Dask distributed.

A map calls one function on each *spec*, a task's own argument, and yields the results in order. The
function is sent once a map, as a *skeleton* without its large arrays. Those are sent once for all
maps: see `shipping`.
"""

import asyncio
import os
import time
import uuid
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError
from distributed.deploy import Cluster as Deployment

from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.fingerprints import package_digest
from aftertaste.runtime.machine import reusing_freed_memory
from aftertaste.runtime.options import Run, using
from aftertaste.runtime.shipping import Parcel, pack, unpack

_CONNECT_SECONDS = 5
_WORKER_WAIT_SECONDS = 30
_ATTEMPTS = 3  # in a row that bring no result


@contextmanager
def connect(scheduler: str | Client | Deployment) -> Iterator["Cluster"]:
    """A client or a cluster that the user passes stays open, and keeps all its settings."""
    with ExitStack() as stack:
        if not isinstance(scheduler, Client):
            target = scheduler if isinstance(scheduler, Deployment) else str(scheduler)
            try:
                client = Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, RuntimeError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {target!r}. Start one with `dask scheduler`, "
                    "and give --scheduler its address, such as tcp://host:8786."
                ) from error
            scheduler = stack.enter_context(client)
        cluster = Cluster(scheduler)
        stack.callback(cluster.shipped.clear)
        yield cluster


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.shipped: dict[str, Future] = {}  # by digest, for as long as the array lives here
        self._threads: dict[str, int] = {}  # by worker, as last seen
        self._seen_at = 0.0

    def map(
        self, function: Callable[[Any], Arrays], specs: Sequence[Any], memory_limit: int
    ) -> Iterator[Arrays]:
        """Dask reruns a dead worker's tasks. If it held the only copy of the data, so do we."""
        remaining, failures = deque(specs), 0
        while failures < _ATTEMPTS:
            try:
                for result in self._results(function, list(remaining), memory_limit):
                    remaining.popleft()
                    failures = 0
                    yield result
                return
            except (CancelledError, CommClosedError, KilledWorker):
                # If it is the scheduler that has gone, the next attempt says so.
                self.shipped.clear()
                failures += 1
        raise InputError(
            "Dask workers keep dying while they run these tasks, most likely for want of memory. "
            "Give each more (`dask worker --memory-limit`), or fewer threads."
        )

    def memory_limits(self) -> list[int]:
        """Those of the workers that have one, in bytes."""
        self._find_workers()
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return [worker["memory_limit"] for worker in workers if worker["memory_limit"]]

    def can_write(self, folder: Path) -> bool:
        """Whether every worker has this folder, and may write to it."""
        self._find_workers()
        return all(self.client.run(os.access, str(folder), os.W_OK).values())

    def _results(
        self, function: Callable[[Any], Arrays], specs: Sequence[Any], memory_limit: int
    ) -> Iterator[Arrays]:
        if not specs:
            return
        self._find_workers()
        packed, apart = pack(function)
        skeleton = self._scatter(packed)
        arrays = {digest: self._ship(digest, parcel) for digest, parcel in apart.items()}
        common = package_digest("aftertaste"), memory_limit, skeleton, arrays
        waiting: deque[tuple[Future, str]] = deque()
        for spec in specs:
            # Left to choose, Dask would send every task to the one worker that holds the data.
            busy = Counter(worker for future, worker in waiting if not future.done())
            idlest = min(self._threads, key=lambda worker: busy[worker] / self._threads[worker])
            placing = {"workers": [idlest], "allow_other_workers": True, "pure": False}
            waiting.append((self.client.submit(_run_task, *common, *pack(spec), **placing), idlest))
            while len(waiting) > 3 * sum(self._threads.values()):  # or unread results pile up
                yield self._result(waiting.popleft()[0])
        while waiting:
            yield self._result(waiting.popleft()[0])

    def _ship(self, digest: str, parcel: Parcel) -> Future:
        if digest not in self.shipped:
            self.shipped[digest] = self._scatter(parcel)
            weakref.finalize(parcel.array, self.shipped.pop, digest, None)
        return self.shipped[digest]

    def _scatter(self, value: object) -> Future:
        # Under a key of its own: Dask can drop a key that is sent again just after its release.
        key = f"aftertaste-data-{uuid.uuid4().hex}"
        return self.client.scatter({key: value}, timeout=_WORKER_WAIT_SECONDS)[key]

    def _result(self, future: Future) -> Arrays:
        """Fetch it once, however long that takes, and meanwhile watch for workers that leave."""

        async def fetch() -> Arrays:
            return await self.client.gather(future, asynchronous=True)

        while True:
            self._watch_workers()
            # `future.result(timeout)` would time the transfer too, and begin it again at each call.
            fetching = asyncio.run_coroutine_threadsafe(fetch(), self.client.loop.asyncio_loop)
            try:
                # A result that is not ready, or was lost with its worker, is asked for afresh.
                while not wait([fetching], timeout=1).done and future.status == "finished":
                    self._watch_workers()
                if fetching.done():
                    return fetching.result()
            finally:
                fetching.cancel()

    def _watch_workers(self) -> None:
        if time.monotonic() > self._seen_at + 1 or self.client.status != "running":
            self._find_workers()

    def _find_workers(self) -> None:
        """Wait for at least one: briefly, unless the cluster says that some are on their way."""
        deadline, demand = time.monotonic() + _WORKER_WAIT_SECONDS, None
        while time.monotonic() < deadline or getattr(self.client.cluster, "requested", None):
            if self.client.status != "running":
                raise _scheduler_lost()
            try:
                threads = self.client.nthreads()
            except OSError as error:
                raise _scheduler_lost() from error
            if threads:
                self._threads, self._seen_at = threads, time.monotonic()
                return
            # An adaptive cluster starts workers only once a task is waiting.
            demand = demand or self.client.submit(int, pure=False)
            time.sleep(0.2)
        raise InputError(
            "The Dask scheduler has no workers. Start some with `dask worker ADDRESS`. To wait for "
            "those of a job queue, pass the cluster itself from Python."
        )


def _scheduler_lost() -> InputError:
    return InputError(
        "The connection to the Dask scheduler was lost. Start it and run again; "
        "--checkpoint keeps finished tasks from one run to the next."
    )


def _run_task(
    code: str,
    memory_limit: int,
    skeleton: bytes,
    arrays: dict[str, Parcel],
    spec: bytes,
    spec_arrays: dict[str, Parcel],
) -> Arrays:
    """On a worker. It takes the client's memory limit, so that it takes the same routes."""
    if code != package_digest("aftertaste"):
        raise InputError(
            "A Dask worker has another version of aftertaste. Install the same on all."
        )
    with using(Run(jobs=1, memory_limit=memory_limit, progress=False)), reusing_freed_memory():
        try:
            return unpack(skeleton, arrays)(unpack(spec, spec_arrays))
        except ModuleNotFoundError as error:
            raise InputError(
                f"A Dask worker cannot import {error.name}. Install it on all."
            ) from None
