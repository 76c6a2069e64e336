"""The baselines to beat where people choose the same items again."""

from dataclasses import replace

import numpy as np

from aftertaste.log.clock import latest_times
from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.models.popularity import (
    SHORTEST_HALF_LIFE,
    Popularity,
    checked_half_life,
    faded,
)
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.shared_row import SharedRowScorer
from aftertaste.runtime.arrays import Arrays, Int32s, bin_sums

_STEPS = 2**20  # into which the weight of one event is cut, since levels are whole numbers


class BuyAgain(Popularity):
    """Buy-again ranks items by how often the user has chosen them, and then by popularity."""

    def fit(self, log: Log) -> None:
        super().fit(log)
        self.unit = log.n_users + 1  # so that popularity adds less than one choice does

    def scorer(self, users: Int32s, histories: Log) -> SharedRowScorer:
        links = histories.links
        choices = count(links.find(histories.user, histories.item), len(links))
        return replace(super().scorer(users, histories), bonus=choices * self.unit, unit=self.unit)

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        own = histories.links.find(user, item) >= 0
        kind = np.where(own, "repeats", "popularity")
        return Reasons(kind, np.where(own, item, np.int32(-1)), np.full(len(item), np.nan))

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        super().check(state, trained_on, n_users)
        check_array(state["unit"], np.integer, least=state["degrees"].max() + 1, below=n_users + 2)


class DecayedBuyAgain(BuyAgain):
    """Decayed buy-again ranks items by the user's own choices, each of which counts half as much
    for every `half_life` days of its age, and then by popularity.

    Ages are taken at the user's last event, since waiting changes no order. Without real times,
    nothing fades.
    """

    uses_order = True

    def __init__(self, half_life: float = 60.0) -> None:
        self.half_life = checked_half_life(half_life)

    def scorer(self, users: Int32s, histories: Log) -> SharedRowScorer:
        links, user, times = histories.links, histories.user, histories.time
        if times is None or histories.order != "time":
            return super().scorer(users, histories)
        weights = faded(times, latest_times(user, times, histories.n_users)[user], self.half_life)
        choices = bin_sums(links.find(user, histories.item), weights, len(links))
        steps = np.rint(choices * _STEPS).clip(min=1).astype(np.int64)
        return SharedRowScorer(links, self.degrees, steps * self.unit, _STEPS * self.unit)

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        super().check(state, trained_on, n_users)
        check_array(state["half_life"], np.float64, least=SHORTEST_HALF_LIFE)
