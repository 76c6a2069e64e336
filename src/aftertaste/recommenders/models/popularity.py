"""The best-seller lists: of all time, and of late."""

import numpy as np

from aftertaste.log.clock import clock_of, coarse, latest_times
from aftertaste.log.log import DAY, Log
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.ranking.shared_row import SharedRowScorer
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s, bin_sums, opens
from aftertaste.runtime.errors import check_between

SHORTEST_HALF_LIFE = 0.01  # days


class Popularity(BuiltIn):
    """Popularity ranks items by their number of users."""

    uses_order = False
    reason = "popularity"

    def fit(self, log: Log) -> None:
        super().fit(log)
        self.degrees = log.links.item_degrees

    def scorer(self, users: Int32s, histories: Log) -> SharedRowScorer:
        return SharedRowScorer(histories.links, self.degrees)

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        check_array(state["degrees"], np.int64, trained_on.n_items, least=0, below=n_users + 1)


class RecentBestSellers(Popularity):
    """Recent best-sellers ranks items by their number of users, each of whom counts half as much
    for every `half_life` days since they last chose the item.

    The score is the item's place from the bottom. Without real times, nothing fades.
    """

    uses_order = True
    reason = "trends"

    def __init__(self, half_life: float = 7.0) -> None:
        self.half_life = checked_half_life(half_life)

    @property
    def serves_new_visitors(self) -> bool:
        return True

    def fit(self, log: Log) -> None:
        super().fit(log)
        links, recent = log.links, np.zeros(log.n_items)
        if log.time is not None and (clock := clock_of(log)) is not None:
            latest = latest_times(links.find(log.user, log.item), log.time, len(links))
            weights = faded(coarse(latest.clip(min=-(2**62))), clock, self.half_life)
            recent = bin_sums(links.items, weights, log.n_items)
        rising = np.lexsort((self.degrees, recent))
        self.places = np.empty(log.n_items, np.int64)
        self.places[rising] = np.cumsum(opens(recent[rising]) | opens(self.degrees[rising]))

    def scorer(self, users: Int32s, histories: Log) -> SharedRowScorer:
        return SharedRowScorer(histories.links, self.places)

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        super().check(state, trained_on, n_users)
        n_items = trained_on.n_items
        check_array(state["places"], np.int64, n_items, least=0, below=n_items + 1)
        check_array(state["half_life"], np.float64, least=SHORTEST_HALF_LIFE)


def checked_half_life(days: float) -> float:
    check_between("half_life", days, SHORTEST_HALF_LIFE, 1e6)
    return float(days)


def faded(times: Int64s, now: Int64s | int, half_life: float) -> Float64s:
    """Weights that are 1 from `now` on, and halve with every `half_life` days before it."""
    return np.exp2((times.astype(np.float64) - now).clip(max=0) / (half_life * DAY))
