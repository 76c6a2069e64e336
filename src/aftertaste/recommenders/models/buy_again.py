"""The baseline to beat where people choose the same items again."""

from dataclasses import replace

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.models.popularity import Popularity
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.shared_row import SharedRowScorer
from aftertaste.runtime.arrays import Arrays, Int32s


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
