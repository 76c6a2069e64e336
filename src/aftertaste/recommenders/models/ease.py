"""EASE (Steck 2019): predict each item from the others by ridge regression, in closed form."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.checks import check_array, check_tiles
from aftertaste.recommenders.diffusion.model import power
from aftertaste.recommenders.diffusion.products import gather
from aftertaste.recommenders.diffusion.vectors import LANES, padded
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.batches import Batch
from aftertaste.recommenders.ranking.reasons import largest_terms
from aftertaste.recommenders.ranking.scorers import BuiltIn, WholeRows
from aftertaste.runtime.arrays import Arrays, Float32s, Float64s, Int32s, aligned_zeros
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.errors import check_between
from aftertaste.runtime.options import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROWS_AT_ONCE = 256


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
        require_memory(ease_bytes(links), job, "shrink the catalogue with --k-core")
        self.of_item = power(links.item_degrees, -self.item)
        matrix = links.matrix()
        matrix.data = _entries(links, self.user, self.of_item)
        ridge = self.ridge * np.square(matrix.data).sum() / np.count_nonzero(links.item_degrees)
        self.tiles = _weights(matrix, ridge)

    def scorer(self, users: Int32s, histories: Log) -> WholeRows:
        return _Rows(self.user, self.of_item, self.tiles)

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        def weights(own: Int32s, scored: Int32s) -> Float32s:
            return self.tiles[scored // LANES, own * LANES + scored % LANES]

        entries = _entries(histories.links, self.user, self.of_item)
        because, share = largest_terms(histories.links, entries, user, item, weights)
        return Reasons(np.full(len(item), self.reason), because, share)

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        check_array(state["of_item"], np.float64, trained_on.n_items, least=0)
        check_tiles(state["tiles"], trained_on.n_items, trained_on.n_items)
        for parameter in ("ridge", "user", "item"):
            check_array(state[parameter], np.number, least=0)


def ease_bytes(links: Links) -> float:
    side = min(links.n_users, links.n_items)
    return 4.0 * links.n_items**2 + 16.0 * side**2 + 48.0 * len(links)


class _Rows(WholeRows):
    def __init__(self, user_exponent: float, of_item: Float64s, tiles: Float32s) -> None:
        super().__init__(len(of_item))
        self.user_exponent, self.of_item, self.tiles = user_exponent, of_item, tiles

    def grid(self, batch: Batch) -> Float32s:
        own = batch.own
        entries = _entries(own, self.user_exponent, self.of_item).astype(np.float32)
        scores = aligned_zeros(len(batch) * padded(own.n_items))
        gather(own.starts, own.items, entries, self.tiles, False, scores)
        grid = np.ascontiguousarray(scores.reshape(-1, padded(own.n_items))[:, : own.n_items])
        grid[:, self.of_item == 0] = -np.inf  # an unseen item's zero would beat negative scores
        return grid


def _entries(links: Links, user_exponent: float, of_item: Float64s) -> Float64s:
    """What each link counts for."""
    return power(links.user_degrees, -user_exponent)[links.users()] * of_item[links.items]


def _weights(matrix: "csr_array", ridge: float) -> Float32s:
    """The item-to-item weights, in the tiles that `gather` reads.

    With P the inverse of the ridged Gram matrix, β gives α -P[β, α] / P[α, α]. Where users are
    fewer than items, P comes from the users' smaller Gram matrix, by Woodbury's identity.
    """
    n_users, n_items = matrix.shape
    by_item = matrix.T.tocsr()
    few_users = n_users < n_items
    inverse = _ridged_inverse(*((matrix, by_item) if few_users else (by_item, matrix)), ridge)
    tiles = aligned_zeros(padded(n_items) * n_items).reshape(-1, n_items, LANES)
    for tile, first in zip(tiles, range(0, n_items, LANES), strict=True):
        targets = np.arange(first, min(first + LANES, n_items))
        itself = targets, targets - first
        if few_users:
            columns = -(by_item @ (by_item[targets] @ inverse).T)
            columns[itself] += 1
        else:
            columns = inverse[targets].T
        columns /= -columns[itself]
        columns[itself] = 0
        tile[:, : len(targets)] = columns
    return tiles.reshape(len(tiles), -1)


def _ridged_inverse(rows: "csr_array", columns: "csr_array", ridge: float) -> Float64s:
    from scipy.linalg import inv

    side = rows.shape[0]
    gram = np.empty((side, side))
    for first in range(0, side, _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        gram[some] = (rows[some] @ columns).toarray()
    gram[np.diag_indices(side)] += ridge
    with serial_blas():
        return np.ascontiguousarray(inv(gram.T, overwrite_a=True, check_finite=False).T)
