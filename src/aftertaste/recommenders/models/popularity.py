"""The best-seller list."""

from aftertaste.log.log import Log
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.ranking.shared_row import SharedRow
from aftertaste.runtime.arrays import Int32s


class Popularity(BuiltIn):
    """Popularity ranks items by their number of users."""

    uses_order = False
    reason = "popularity"

    def fit(self, log: Log) -> None:
        super().fit(log)
        self.degrees = log.links.item_degrees

    def scorer(self, users: Int32s, histories: Log) -> SharedRow:
        return SharedRow(histories.links, self.degrees)
