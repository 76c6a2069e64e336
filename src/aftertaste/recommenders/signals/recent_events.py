"""What signals may read of some requests: their latest events, in order and as sets of items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.holdout.requests import Requests
from aftertaste.log.grouping import count, expand
from aftertaste.recommenders.operators.rows import Profiles, SignalRows
from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Int32s, Int64s, ranges, starts_of

LONGEST = 2000  # events of one history that the signals read, so a huge one costs no more


@dataclass(frozen=True, eq=False)
class ItemSets:
    """Each request's distinct items among some of its events, by rising number, end to end."""

    indptr: Int64s
    request: Int32s
    item: Int32s
    rating: Float64s  # the mean of the item's events; NaN if one has none
    place: Int64s  # one for each of those events: where its item lies in the arrays above

    def profiles(self, weights: Float32s | None = None) -> Profiles:
        """By default, every item counts once."""
        weights = np.ones(len(self.item), np.float32) if weights is None else weights
        return Profiles(self.indptr, self.item, weights)

    def at(self, values: Sequence[NDArray[Any]], candidates: Int32s, n_items: int) -> Float32s:
        """Each of `values` has one number for each of these items. Returns them at the candidates,
        and zero at any other item: `values` × requests × candidates."""
        numbers = np.arange(1, len(self.item) + 1, dtype=np.float32)  # exact in a block's range
        places = SignalRows(self.indptr, self.item, numbers).at(candidates, n_items)
        table = np.zeros((len(values), len(self.item) + 1), np.float32)
        table[:, 1:] = values
        return table.take(places.astype(np.intp), axis=1)


class RecentEvents:
    """Each request's latest events, earliest first, laid end to end.

    `now` and `counted_until` have one entry a request, and `indptr` says where its events start.
    The other arrays have one entry an event.
    """

    def __init__(self, requests: Requests) -> None:
        histories, lengths = requests.histories, np.minimum(requests.lengths, LONGEST)
        positions = ranges(requests.stop - lengths, lengths)
        self.n_items, self.now = histories.n_items, requests.time
        self.counted_until = requests.counted_until
        self.indptr = starts_of(lengths)
        self.request = expand(self.indptr)
        self.item = histories.item[positions]
        self.time = None if histories.time is None else histories.time[positions]
        self.rating = None if histories.rating is None else histories.rating[positions]
        self.kind = None if histories.kind is None else histories.kind[positions]
        last = requests.stop[self.request] - 1
        self.steps_ago = last - positions  # 0 for the latest event
        self.visits_ago = self.steps_ago  # without visits, each event is its own
        if histories.visit is not None:
            self.visits_ago = (histories.visit[last] - histories.visit[positions]).astype(np.int64)
        self.in_visit = positions >= requests.visit_start[self.request]

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def everything(self) -> ItemSets:
        return self._item_sets(np.ones(len(self.item), bool))

    @cached_property
    def earlier(self) -> ItemSets:
        """The events before the current visit."""
        return self._item_sets(~self.in_visit) if self.in_visit.any() else self.everything

    @cached_property
    def current(self) -> ItemSets:
        """The events of the current visit."""
        return self._item_sets(self.in_visit)

    def _item_sets(self, kept: Bools) -> ItemSets:
        keys = self.request[kept].astype(np.int64) * self.n_items + self.item[kept]
        distinct, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
        request, item = (part.astype(np.int32) for part in np.divmod(distinct, self.n_items))
        rating = np.full(len(item), np.nan)
        if self.rating is not None:
            rating = np.bincount(place, self.rating[kept], len(item)) / counts
        return ItemSets(starts_of(count(request, len(self))), request, item, rating, place)
