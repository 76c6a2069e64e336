"""`auto`'s scores and reasons for some requests, each from the weights of its own task."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from aftertaste.holdout.requests import Requests
from aftertaste.holdout.tasks import TaskName
from aftertaste.log.links import Links
from aftertaste.recommenders.auto import candidates
from aftertaste.recommenders.auto.families import Signals, block_bytes, block_size
from aftertaste.recommenders.auto.stages import Shortlist, Stages
from aftertaste.recommenders.auto.trained import Trained
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch
from aftertaste.recommenders.ranking.collector import Collector
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Bools, Float32s, Int32s, Int64s, slices

_DEFAULT_NICHE = 2.0
_SELDOM = 0.05  # a share of visits that end at a pause, below which a mixture changes no list
_MOST_ENDING = 0.5  # a log of checkouts holds no live cart, but a request may
_Part = tuple[Int64s, Stages, Signals]  # the rows of a block's requests that have one task


@dataclass(frozen=True, eq=False)
class AutoScorer:
    """Lists come from the shortlist alone. Ranks need the whole catalogue's scores."""

    trained: Trained
    requests: Requests  # one a user
    niche: float | None  # as `Auto` takes it
    # Where all requests fit one block, its signals serve the reasons too.
    _kept: dict[bytes, list[_Part]] = field(default_factory=dict)

    @property
    def task_bytes(self) -> float:
        return block_bytes(len(self.trained.degrees), Budget())

    def blocks(self, users: Int32s) -> list[slice]:
        return slices(len(users), block_size(len(self.trained.degrees)))

    def fill(self, collector: Collector, batch: UserBatch) -> None:
        spec = collector.spec
        lists_alone = not (len(batch.probe) or spec.totals) and spec.among is None
        for rows, stages, signals in self._parts(batch.users):
            part = batch if len(rows) == len(batch) else batch[rows]
            shortlist, barred = self._shortlist(stages, signals), self.trained.barred(stages)
            seen = replace(shortlist, filled=shortlist.filled & ~barred[shortlist.items])
            if lists_alone and seen.settles(spec.k):
                collector.add(seen.scores(part))
                continue
            layout = ItemOrder.plain(len(barred))
            for some, grid in self._grids(stages, signals, shortlist):
                collector.add(ScoreRows.whole(part[some], grid, layout))

    def grid(self, batch: UserBatch) -> Float32s:
        whole = np.empty((len(batch), len(self.trained.degrees)), np.float32)
        for block in self.blocks(batch.users):
            for rows, stages, signals in self._parts(batch.users[block]):
                for some, grid in self._grids(stages, signals, self._shortlist(stages, signals)):
                    whole[block.start + rows[some]] = grid
        return whole

    def reasons(self, user: Int32s, item: Int32s) -> Reasons:
        """The family that adds most to the first stage's score, and its share of what all add."""
        # The pairs are laid out as users × items, with each pair at a row and a column.
        users, row = np.unique(user, return_inverse=True)
        by_user = np.argsort(row, kind="stable")
        column = np.empty_like(row)
        column[by_user] = np.arange(len(row)) - np.searchsorted(row[by_user], row[by_user])
        asked = np.zeros((len(users), column.max(initial=0) + 1), np.int32)
        asked[row, column] = item
        names = list(self.trained.families)
        added = np.zeros((len(names), *asked.shape), np.float32)
        sources = np.full(added.shape, -1, np.int32)
        for block in self.blocks(users):
            for rows, stages, signals in self._parts(users[block]):
                rows, items = block.start + rows, asked[block.start + rows]
                by_family = candidates.by_family(signals, stages.names, stages.for_lists, items)
                for name, amounts in zip(stages.names, by_family, strict=True):
                    found = FAMILIES[name].sources(signals.families[name], signals.recent, items)
                    added[names.index(name), rows] = amounts
                    sources[names.index(name), rows] = -1 if found is None else found
        added = added[:, row, column].clip(0)
        best, totals = added.argmax(axis=0), added.sum(axis=0, dtype=np.float64)
        shares = added.max(axis=0) / np.where(totals > 0, totals, np.nan)
        return Reasons([names[each] for each in best], sources[best, row, column], shares)

    def _parts(self, users: Int32s) -> list[_Part]:
        if (parts := self._kept.get(users.tobytes())) is not None:
            return parts
        trained, parts = self.trained, []
        for task, rows, requests in self._by_task(self.requests[users]):
            stages = trained.stages[task]
            parts.append((rows, stages, self._signals(stages, requests)))
        if len(users) == len(self.requests):
            self._kept[users.tobytes()] = parts
        return parts

    def _by_task(self, requests: Requests) -> Iterator[tuple[TaskName, Int64s, Requests]]:
        trained = self.trained
        if trained.task != "live":
            yield trained.task, np.arange(len(requests)), requests
            return
        if "next-visit" not in trained.stages:  # nobody returns, so a history is a visit
            after = Requests.after(requests.histories, requests.user, requests.stop, True)
            assert after.time is not None and requests.time is not None
            closed = (requests.lengths > 0) & ~requests.in_visit
            requests = replace(after, time=np.where(closed, after.time, requests.time))
        elif "within-visit" not in trained.stages:  # every event is a visit of its own
            requests = replace(requests, visit_start=requests.stop)
        known, in_visit = requests.lengths > 0, requests.in_visit
        tasks: dict[TaskName, Bools] = {
            "next-visit": known & ~in_visit,
            "within-visit": in_visit,
            "new-visitor": ~known,
        }
        for task, chosen in tasks.items():
            if len(rows := chosen.nonzero()[0]):
                yield task, rows, requests if len(rows) == len(requests) else requests[rows]

    def _bonus(self, niche: float) -> Float32s:
        """What is added to each item's log odds."""
        return self.trained.niche * np.float32(np.log(max(niche, 1e-3)))

    def _shortlist(self, stages: Stages, signals: Signals) -> Shortlist:
        """After a pause, a visit that seems to go on may have ended, as a paid order has.

        The list is then a mixture with that for a new visit, less the items just chosen.
        """
        trained, requests = self.trained, signals.requests
        bonus = None if self.niche is None else self._bonus(self.niche)
        shortlist, times = stages.shortlisted(signals, bonus), requests.histories.time
        afresh = trained.stages.get("next-visit")
        if trained.ending < _SELDOM or afresh is None or times is None or requests.time is None:
            return shortlist
        rows = requests.in_visit.nonzero()[0]
        rows = rows[times[requests.stop[rows] - 1] < requests.time[rows]]
        if not len(rows):
            return shortlist
        paused = requests[rows]
        closed = replace(paused, visit_start=paused.stop)
        other = afresh.shortlisted(self._signals(afresh, closed), bonus)
        current = RecentEvents(paused).current
        chosen = Links(current.indptr, current.item, signals.n_items).holds(other.items)
        other = replace(other, filled=other.filled & ~chosen)
        return shortlist.mixed(rows, other, min(trained.ending, _MOST_ENDING))

    def _signals(self, stages: Stages, requests: Requests) -> Signals:
        families = {name: self.trained.families[name] for name in stages.names}
        return Signals(families, requests, self.trained.repeats)

    def _grids(
        self, stages: Stages, signals: Signals, shortlist: Shortlist
    ) -> Iterator[tuple[slice, Float32s]]:
        bonus = self._bonus(_DEFAULT_NICHE if self.niche is None else self.niche)
        for rows, grid in stages.grids(signals, shortlist, bonus):
            grid[:, self.trained.barred(stages)] = -np.inf
            yield rows, grid
