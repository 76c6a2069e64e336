"""The families over a holdout, as the updates of a replay leave them.

Trends follow every daily update by themselves, since they keep each later event's time. The other
families move slowly, and are updated at a few midnights only, to bound the time and memory.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.holdout.holdout import Holdout
from aftertaste.holdout.requests import Requests
from aftertaste.recommenders.auto.families import (
    Families,
    FittingPlan,
    block_size,
    fit_families,
    update_families,
)
from aftertaste.recommenders.operators.recount import grown_items
from aftertaste.runtime.arrays import Int64s, slices

_MOST_PERIODS = 4


@dataclass(frozen=True, eq=False)
class UpdatedFamilies:
    families: list[Families]  # one a period; outside a replay there is only one
    updates: Int64s  # when each period but the first opens

    @classmethod
    def fit(cls, plan: FittingPlan, holdouts: Sequence[Holdout]) -> "UpdatedFamilies":
        """The holdouts have one cut. The periods hold about as many of their requests each."""
        training, requests = holdouts[0].training, holdouts[0].requests
        times = [x.requests.updated for x in holdouts if x.requests.updated is not None]
        if not times:
            earliest = min((x.requests for x in holdouts), key=_earliest)
            return cls([fit_families(plan, training, earliest)], np.empty(0, np.int64))

        def at(moment: int) -> Requests:
            return replace(requests[:1], updated=np.array([moment]))

        rising, timeline = np.sort(np.concatenate(times)), requests.histories
        first, *updates = np.unique(rising[np.arange(_MOST_PERIODS) * len(rising) // _MOST_PERIODS])
        families = [fit_families(plan, training, at(first))]
        for moment in updates:
            assert timeline.time is not None
            before, training = training, timeline.take(timeline.time < moment)
            grown = grown_items(before.links.item_degrees, training.links.item_degrees)
            families.append(update_families(plan, families[-1], grown, training, at(moment)))
        return cls(families, np.array(updates, np.int64))

    def blocks(self, requests: Requests, names: Collection[str]) -> list[tuple[Families, Int64s]]:
        """The rows of requests that are scored together, with these families of their period.

        The periods take turns, so that the first few blocks are a fair sample of all.
        """
        period = np.zeros(len(requests), np.int64)
        if requests.updated is not None:
            period = np.searchsorted(self.updates, requests.updated, "right")
        size, blocks = block_size(requests.histories.n_items), []
        for number, families in enumerate(self.families):
            rows = np.flatnonzero(period == number)
            named = {name: families[name] for name in families if name in names}
            blocks += [(named, rows[some]) for some in slices(len(rows), size)]
        return sorted(blocks, key=lambda block: block[1][0])


def _earliest(requests: Requests) -> int:
    return 0 if requests.time is None else int(requests.time.min())
