"""The hybrid, with more of the initial resource on a user's recent choices."""

from dataclasses import dataclass

import numpy as np

from aftertaste.log.histories import Histories
from aftertaste.log.links import find_in_row
from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.model import Diffusion
from aftertaste.runtime.arrays import Float32s, Int32s, Int64s, Out
from aftertaste.runtime.errors import Unsupported, check_between
from aftertaste.runtime.jit import kernel

_ROUNDING = 2.0**-26  # a weight so far below the floor is lost in single precision


def recency(half_life: float = 2.0, lambda_: float = 0.3, floor: float = 0.003) -> "Recency":
    """Recency is the hybrid, with more of the initial resource on a user's recent choices."""
    check_between("half_life", half_life, 0.1, 1e6)
    check_between("lambda", lambda_, 0, 1)
    check_between("floor", floor, 1e-9, 1e3)
    return Recency(source=lambda_, target=1 - lambda_, half_life=half_life, floor=floor)


@dataclass(kw_only=True)
class Recency(Diffusion):
    """A link starts with `floor`, plus for each of its events a weight that halves with every
    `half_life` later events of that user."""

    half_life: float
    floor: float

    uses_order = True

    def fit(self, log: Log) -> None:
        if log.order == "none":
            cause = log.origin.no_order or "This log does not record it."
            raise Unsupported(f"recency needs the order of events. {cause} Try --method hybrid.")
        super().fit(log)

    def shares(self, users: Int32s, histories: Log) -> Float32s:
        scored = np.zeros(histories.n_users, bool)
        scored[users] = True
        log = histories if scored.all() else histories.take(scored[histories.user])
        ordered, links = Histories.of(log, ties="file"), histories.links
        shares = np.full(len(links), self.floor, np.float32)
        times = np.arange(len(log)) if log.time is None else log.time
        _add_weights(
            ordered.starts, ordered.rows, times, log.item, links.starts, links.items,
            0.5 ** (1 / self.half_life), self.floor * _ROUNDING, shares,
        )  # fmt: skip
        return shares


@kernel
def _add_weights(
    indptr: Int64s,
    events: Int32s,
    times: Int64s,
    chosen: Int32s,
    link_indptr: Int64s,
    items: Int32s,
    decay: float,
    least: float,
    shares: Out[Float32s],
) -> None:
    """Events at one time get the mean of their weights, so the file's order cannot leak in.

    Args:
        indptr, events: Each user's events, as rows of the log, earliest first.
        times, chosen: Each event's time and item.
        link_indptr, items: The users' links, as compressed rows.
        decay, least: The factor from one event to the one before, and the weight at which to stop.
        shares: Beside `items`. The weights are added to it.
    """
    for user in range(len(indptr) - 1):
        weight, end = 1.0, indptr[user + 1]
        while end > indptr[user] and weight > least:
            first, total = end, 0.0
            while first > indptr[user] and times[events[first - 1]] == times[events[end - 1]]:
                total += weight
                weight *= decay
                first -= 1
            for position in range(first, end):
                item = chosen[events[position]]
                link = find_in_row(items, link_indptr[user], link_indptr[user + 1], item)
                shares[link] += total / (end - first)
            end = first
