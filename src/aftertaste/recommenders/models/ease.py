"""EASE (Steck 2019): predict each item from the others by ridge regression, in closed form."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.model import power
from aftertaste.recommenders.diffusion.products import gather
from aftertaste.recommenders.diffusion.tiles import padded
from aftertaste.recommenders.diffusion.vectors import LANES
from aftertaste.recommenders.ranking.batches import Batch
from aftertaste.recommenders.ranking.scorers import BuiltIn, WholeRows
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, aligned_zeros
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.errors import check_between
from aftertaste.runtime.options import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROWS_AT_ONCE = 256


@dataclass
class Ease(BuiltIn):
    """Each link is first divided by kᵤ^user · kα^item. `ridge` is in units of the Gram matrix's
    mean diagonal, so that one value suits logs of any size."""

    ridge: float = 12.0
    user: float = 0.25
    item: float = 0.25

    def __post_init__(self) -> None:
        check_between("ridge", self.ridge, 1e-6, 1e6)
        check_between("user", self.user, 0, 1)
        check_between("item", self.item, 0, 1)

    def fit(self, log: Log) -> None:
        links = self.links = log.links
        job = f"ease, on {links.n_items:,} items,"
        require_memory(ease_bytes(links), job, "shrink the catalogue with --k-core")
        of_user = power(links.user_degrees, -self.user)
        of_item = power(links.item_degrees, -self.item)
        matrix = links.matrix()
        matrix.data = of_user[links.users()] * of_item[links.items]
        ridge = self.ridge * np.square(matrix.data).sum() / np.count_nonzero(links.item_degrees)
        self.rows = _Rows(links, matrix.data.astype(np.float32), _weights(matrix, ridge))

    def score(self, users: Int32s) -> Float32s:
        return self.rows.grid(Batch.of(users, self.links))

    def scorer(self, users: Int32s) -> WholeRows:
        return self.rows


def ease_bytes(links: Links) -> float:
    side = min(links.n_users, links.n_items)
    return 4.0 * links.n_items**2 + 16.0 * side**2 + 48.0 * len(links)


class _Rows(WholeRows):
    def __init__(self, links: Links, entries: Float32s, tiles: Float32s) -> None:
        super().__init__(links.n_items)
        self.entries, self.tiles, self.unseen = entries, tiles, links.item_degrees == 0

    def grid(self, batch: Batch) -> Float32s:
        own = batch.own
        scores = aligned_zeros(len(batch) * padded(own.n_items))
        gather(own.starts, own.items, self.entries[batch.own_places], self.tiles, False, scores)
        grid = np.ascontiguousarray(scores.reshape(-1, padded(own.n_items))[:, : own.n_items])
        grid[:, self.unseen] = -np.inf  # their zero would beat every negative score
        return grid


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
