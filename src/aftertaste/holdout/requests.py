"""Requests for recommendations: whose, when, after which events, and in which visit."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.holdout.tasks import TaskName
from aftertaste.log.grouping import expand
from aftertaste.log.histories import VISIT_GAP, Histories
from aftertaste.log.links import Links
from aftertaste.log.log import DAY, NO_TIME
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, Out, ranges, starts_of
from aftertaste.runtime.jit import kernel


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
    updated: Int64s | None = None  # in a replay, when the model was last given everybody's events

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
    def at(cls, histories: Histories, user: Int32s, stop: Int64s, time: Int64s) -> "Requests":
        """As a site asks, which knows the time but not whether a visit will go on."""
        after = cls.after(histories, user, stop, in_visit=True)
        assert after.time is not None
        visit_start = np.where(is_recent(after.time, time), after.visit_start, stop)
        return cls(histories, user, stop, visit_start, time)

    @classmethod
    def after_all(
        cls, histories: Histories, user: Int32s, task: TaskName, clock: int, in_visit: bool
    ) -> "Requests":
        """After these users' whole histories, as the requests of a holdout for this task come.

        Args:
            clock: The model's.
            in_visit: Whether the task's requests may go on with a visit. If so, a history that
                shows no visits is one that goes on.
        """
        stop = histories.starts[user + 1]
        if task == "live" and histories.time is not None:
            expected = next_visit_times(histories.starts, histories.time, clock)
            return cls.at(histories, user, stop, expected[user])
        requests = cls.after(histories, user, stop, in_visit)
        visit_start, time = requests.visit_start, np.full(len(user), clock + 1, np.int64)
        if in_visit and histories.visit is None:
            visit_start = histories.starts[user]
        if requests.time is not None and task != "next-period":
            time = np.where(requests.lengths > 0, requests.time, time)
        return replace(requests, visit_start=visit_start, time=time)

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: slice | Int32s | Int64s | Bools) -> "Requests":
        times = (None if each is None else each[rows] for each in (self.time, self.updated))
        columns = self.user[rows], self.stop[rows], self.visit_start[rows]
        return Requests(self.histories, *columns, *times)

    @property
    def lengths(self) -> Int64s:
        """How many events each request's history has."""
        return self.stop - self.histories.starts[self.user]

    @property
    def counted_until(self) -> Int64s | None:
        """The time before which other users' events may count for each."""
        return self.time if self.updated is None else self.updated

    @property
    def in_visit(self) -> Bools:
        """Whether each goes on with a visit."""
        return self.visit_start < self.stop

    def own(self) -> Links:
        """A row a request, with the items of its whole history."""
        items = self.histories.item[ranges(self.stop - self.lengths, self.lengths)]
        rows = expand(starts_of(self.lengths))
        return Links.from_pairs(rows, items, len(self), self.histories.n_items)


def is_recent(last: Int64s, now: Int64s | int) -> Bools:
    """Whether a visit whose last event came then goes on now.

    An event may lie up to a day ahead, as it does where local times were written without a zone.
    """
    return (last >= now - VISIT_GAP) & (last <= now + DAY)


def next_visit_times(starts: Int64s, times: Int64s, clock: int) -> Int64s:
    """For requests that have no time: when each user is next expected, after the `clock`.

    That is a whole number of days after the user's last event, so that it keeps the hour: the mean
    gap between the days on which they came, or more if the clock has passed that.

    Args:
        starts, times: Each user's events, earliest first, as compressed rows.
    """
    found = np.full(len(starts) - 1, clock + 1)
    _expect_visits(starts, times, clock, found)
    return found


@kernel
def _expect_visits(starts: Int64s, times: Int64s, clock: int, found: Out[Int64s]) -> None:
    for user in range(len(found)):
        first, last, returns = starts[user], starts[user + 1] - 1, 0
        while first <= last and times[first] == NO_TIME:
            first += 1
        if first <= last:
            for position in range(first, last):
                returns += times[position + 1] // DAY > times[position] // DAY
            day = times[last] // DAY
            gap = (day - times[first] // DAY) // max(returns, 1)
            found[user] = times[last] + DAY * max(gap, 1, clock // DAY + 1 - day)
