"""The method `ease`: scores = X W, where X is the weighted links and W is EASE's operator.

`operators/ridge.py` has the formula for W, and solves it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.degrees import power
from aftertaste.recommenders.operators.ridge import ease_bytes, ease_weights
from aftertaste.recommenders.operators.tiles import check_tiles, entries_at, multiply
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.batches import UserBatch
from aftertaste.recommenders.ranking.reasons import largest_terms
from aftertaste.recommenders.ranking.scorers import BuiltIn, DenseScorer
from aftertaste.runtime.arrays import Arrays, Float32s, Float64s, Int32s
from aftertaste.runtime.errors import check_between
from aftertaste.runtime.options import require_memory


@dataclass
class Ease(BuiltIn):
    """EASE predicts each item from the others by ridge regression.

    Each link is first divided by kᵤ^user · kα^item. `ridge` is in units of the Gram matrix's mean
    diagonal, so that one value suits logs of any size.
    """

    ridge: float = 12.0
    user: float = 0.25
    item: float = 0.25

    uses_order = False
    reason = "taste"

    def __post_init__(self) -> None:
        check_between("ridge", self.ridge, 1e-6, 1e6)
        check_between("user", self.user, 0, 1)
        check_between("item", self.item, 0, 1)

    def fit(self, log: Log) -> None:
        super().fit(log)
        links = log.links
        job = f"ease, on {links.n_items:,} items,"
        require_memory(ease_bytes(links, self.ridge), job, "shrink the catalogue with --k-core")
        self.of_item = power(links.item_degrees, -self.item)
        of_user = power(links.user_degrees, -self.user)
        self.tiles = ease_weights(links, of_user, self.of_item, self.ridge)

    def updated(self, log: Log) -> None:
        return None

    def scorer(self, users: Int32s, histories: Log) -> DenseScorer:
        return _EaseScorer(self.user, self.of_item, self.tiles)

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        weights = partial(entries_at, self.tiles)
        entries = _entries(histories.links, self.user, self.of_item)
        because, share = largest_terms(histories.links, entries, user, item, weights)
        return Reasons(np.full(len(item), self.reason), because, share)

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        check_array(state["of_item"], np.float64, trained_on.n_items, least=0)
        check_tiles(state["tiles"], trained_on.n_items, trained_on.n_items)
        for parameter in ("ridge", "user", "item"):
            check_array(state[parameter], np.number, least=0)


class _EaseScorer(DenseScorer):
    def __init__(self, user_exponent: float, of_item: Float64s, tiles: Float32s) -> None:
        super().__init__(len(of_item))
        self.user_exponent, self.of_item, self.tiles = user_exponent, of_item, tiles

    def grid(self, batch: UserBatch) -> Float32s:
        own = batch.own
        entries = _entries(own, self.user_exponent, self.of_item).astype(np.float32)
        scores = multiply(own.starts, own.items, entries, self.tiles)
        grid = np.ascontiguousarray(scores[:, : own.n_items])
        grid[:, self.of_item == 0] = -np.inf  # an unseen item's zero would beat negative scores
        return grid


def _entries(links: Links, user_exponent: float, of_item: Float64s) -> Float64s:
    """X's value at each link."""
    return power(links.user_degrees, -user_exponent)[links.users()] * of_item[links.items]
