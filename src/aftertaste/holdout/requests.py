"""Requests for recommendations: whose, when, after which events, and in which visit."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.holdout.tasks import TaskName
from aftertaste.log.grouping import expand
from aftertaste.log.histories import VISIT_GAP, Histories
from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, ranges, starts_of


@dataclass(frozen=True, eq=False)
class Requests:
    """Each asks what `user` will choose, given that user's events before the position `stop`.

    Every array has one entry a request. Positions are those of `histories`.
    """

    histories: Histories
    user: Int32s
    stop: Int64s
    visit_start: Int64s  # of the visit that goes on; `stop` if the request opens a new one
    time: Int64s | None

    @classmethod
    def before(cls, histories: Histories, stop: Int64s) -> "Requests":
        """Just before these events: at their times, and in their visits."""
        time = None if histories.time is None else histories.time[stop]
        return cls(histories, histories.user[stop], stop, histories.visit_starts(stop), time)

    @classmethod
    def after(cls, histories: Histories, user: Int32s, stop: Int64s, in_visit: bool) -> "Requests":
        """Just after the events before `stop`: at the last one's time, and perhaps in its visit."""
        visit_start, time, any_event = stop.copy(), None, stop > histories.starts[user]
        if in_visit and histories.visit is not None:
            visit_start[any_event] = histories.visit_starts(stop[any_event] - 1)
        if histories.time is not None:
            time = np.zeros(len(user), np.int64)
            time[any_event] = histories.time[stop[any_event] - 1]
        return cls(histories, user, stop, visit_start, time)

    @classmethod
    def after_all(
        cls, histories: Histories, user: Int32s, task: TaskName, now: int, in_visit: bool
    ) -> "Requests":
        """After these users' whole histories, as the requests of a holdout for this task come.

        Args:
            now: Just after the model's clock.
            in_visit: Whether the task's requests may go on with a visit. If so, a history that
                shows no visits is one that goes on.
        """
        stop = histories.starts[user + 1]
        requests = cls.after(histories, user, stop, in_visit)
        visit_start, time = requests.visit_start, np.full(len(user), now, np.int64)
        if in_visit and histories.visit is None:
            visit_start = histories.starts[user]
        if requests.time is not None and task != "next-period":
            last = np.where(requests.lengths > 0, requests.time, now)
            time = np.maximum(last, now) if task == "live" else last
            visit_start = np.where(last >= time - VISIT_GAP, visit_start, stop)
        return replace(requests, visit_start=visit_start, time=time)

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: slice | Int64s | Bools) -> "Requests":
        time = None if self.time is None else self.time[rows]
        columns = self.user[rows], self.stop[rows], self.visit_start[rows]
        return Requests(self.histories, *columns, time)

    @property
    def lengths(self) -> Int64s:
        """How many events each request's history has."""
        return self.stop - self.histories.starts[self.user]

    @property
    def in_visit(self) -> Bools:
        """Whether each goes on with a visit."""
        return self.visit_start < self.stop

    def own(self) -> Links:
        """A row a request, with the items of its whole history."""
        items = self.histories.item[ranges(self.stop - self.lengths, self.lengths)]
        rows = expand(starts_of(self.lengths))
        return Links.from_pairs(rows, items, len(self), self.histories.n_items)
