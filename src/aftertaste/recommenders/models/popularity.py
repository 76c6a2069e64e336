"""The best-seller list."""

import numpy as np

from aftertaste.log.log import Log
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.ranking.shared_row import SharedRowScorer
from aftertaste.runtime.arrays import Arrays, Int32s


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
