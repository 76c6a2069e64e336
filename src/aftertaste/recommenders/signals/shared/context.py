"""What signals may read of some requests: their latest events, in order and as bags of items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aftertaste.holdout.requests import Requests
from aftertaste.log.grouping import count, expand
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, ranges, starts_of

LONGEST = 2000  # events of one history that the signals read, so a huge one costs no more


@dataclass(frozen=True, eq=False)
class Bag:
    """Some events of each request without their order: the distinct items, by rising number."""

    indptr: Int64s
    request: Int32s
    item: Int32s
    place: Int64s  # where in the bag each of those events went
    rating: Float64s  # the mean of the item's events; NaN if one has none


class Context:
    """All that signals may read of some requests: their latest events, laid end to end."""

    def __init__(self, requests: Requests) -> None:
        events, lengths = requests.histories, np.minimum(requests.lengths, LONGEST)
        positions = ranges(requests.stop - lengths, lengths)
        self.n_items, self.now = events.n_items, requests.time
        self.indptr = starts_of(lengths)
        self.request = expand(self.indptr)
        self.item = events.item[positions]
        self.time = None if events.time is None else events.time[positions]
        self.rating = None if events.rating is None else events.rating[positions]
        last = requests.stop[self.request] - 1
        self.steps_ago = last - positions  # 0 for the latest event
        self.visits_ago = self.steps_ago
        if events.visit is not None:
            self.visits_ago = (events.visit[last] - events.visit[positions]).astype(np.int64)
        self.in_visit = positions >= requests.visit_start[self.request]

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def everything(self) -> Bag:
        return self._bag(np.ones(len(self.item), bool))

    @cached_property
    def earlier(self) -> Bag:
        """The events before the current visit."""
        return self._bag(~self.in_visit) if self.in_visit.any() else self.everything

    @cached_property
    def current(self) -> Bag:
        """The events of the current visit."""
        return self._bag(self.in_visit)

    def _bag(self, kept: Bools) -> Bag:
        keys = self.request[kept].astype(np.int64) * self.n_items + self.item[kept]
        distinct, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
        request, item = (part.astype(np.int32) for part in np.divmod(distinct, self.n_items))
        rating = np.full(len(item), np.nan)
        if self.rating is not None:
            rating = np.bincount(place, self.rating[kept], len(item)) / counts
        return Bag(starts_of(count(request, len(self))), request, item, place, rating)
