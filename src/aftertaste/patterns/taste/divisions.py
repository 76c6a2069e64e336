"""What may keep users apart, and look like taste: a column such as the store, or a break.

A column is a candidate if it says where a user is: it is fixed for a user, or it is fixed for a
visit and a habit of the user's. A *break* parts the network into pieces that share hardly any
items, as when several sites lie in one file. The test is made again inside each candidate's values.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from aftertaste.log.histories import Histories
from aftertaste.log.ids import encode
from aftertaste.log.log import Log
from aftertaste.patterns.taste.split import SplitHistories, commonest
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, Int64s, distinct

# These bound the cost, since each candidate is a new fit.
_MOST_CELLS = 30_000_000  # of a source's unread columns
_MOST_COLUMNS = 3
_LEAST_ITEM_AGREEMENT = 0.005  # below it, a column says too little about items to explain choices

_USERS_A_VALUE = 10  # with fewer, a value leaves hardly one group of users to compare
_FIXED, _HABIT = 0.95, 0.3  # conventions, for Fleiss's kappa: nearly always, and fairly often
_CLUSTERS = 64  # at the start of the search for a break
_CROSSING = 0.02  # a convention: the share of a piece's links that may lead out of it


@dataclass(frozen=True, eq=False)
class Division:
    column: str | None  # None for a break in the network
    label: Int32s  # for each choice
    item_agreement: float = 1.0  # how far an item's choices share a label, beyond chance


def candidates(split: SplitHistories, profiles: Float32s, in_ratings: bool) -> Iterator[Division]:
    """The divisions to try, likeliest first. `profiles` has a vector for each user."""
    for division in _by_columns(split)[:_MOST_COLUMNS]:
        if in_ratings or division.item_agreement > _LEAST_ITEM_AGREEMENT:
            yield division
    if not in_ratings and (found := _by_break(split.histories, profiles)):
        yield found


def searched(log: Log) -> list[str]:
    """The log's other columns or, for a huge source, those that are in memory already."""
    columns = log.columns
    unread = columns.unread.events * (columns.width - columns.held.width) if columns.unread else 0
    names = columns.columns if unread <= _MOST_CELLS else columns.held.columns
    return [name for name in names if name != log.session_column]


def _by_columns(split: SplitHistories) -> list[Division]:
    """The columns that say where users are, those that tell most about the items first.

    A genre is a habit too. But it varies inside a visit or, in visits of one item, is the item's.
    """
    histories, log = split.histories, split.histories.log
    found, has_baskets = [], len(distinct(split.visit_start)) < len(histories) / 2
    for values in log.columns.select(searched(log)):
        if values.dtype.is_nested() or values.dtype == pl.Object:
            continue
        if not 1 < values.n_unique() <= histories.n_users / _USERS_A_VALUE:
            continue
        label = encode(values)[0]
        # How nearly a user, and an item, fixes the column's value.
        of_users, of_items = agreement(histories.user, label), agreement(histories.item, label)
        habit = of_users > _HABIT and (has_baskets or of_items < _FIXED)
        if of_users > _FIXED or (habit and agreement(split.visit_start, label) > _FIXED):
            found.append(Division(values.name, label, of_items))
    return sorted(found, key=lambda division: -division.item_agreement)


def agreement(owner: Int32s | Int64s, label: Int32s) -> float:
    """Fleiss's kappa: how often two choices of one owner share a label; 0 by chance, 1 always.

    Owners with one choice say nothing against it.
    """
    width, sizes = int(label.max()) + 1, np.bincount(owner)
    pairs, counts = np.unique(owner.astype(np.int64) * width + label, return_counts=True)
    agreeing = (counts * (counts - 1) / np.maximum(sizes[pairs // width] - 1, 1)).sum()
    chance = np.square(np.bincount(label) / len(label)).sum()
    if sizes.max() < 2 or chance == 1:
        return float(chance < 1)
    return float((agreeing / sizes[sizes > 1].sum() - chance) / (1 - chance))


def _by_break(histories: Histories, profiles: Float32s) -> Division | None:
    """Pieces of the network that share no items, or hardly any; None if it is in one piece.

    Connected components find any number of pieces, and clusters those with a few links between.
    """
    nodes = histories.n_users + histories.n_items
    indptr = np.pad(histories.starts, (0, histories.n_items), mode="edge")
    links = np.ones(len(histories)), histories.item + histories.n_users, indptr
    component = connected_components(csr_array(links, shape=(nodes, nodes)), directed=False)[1]
    cluster = _clusters(histories, profiles)
    crossed = component[: histories.n_users].astype(np.int64) * _CLUSTERS + cluster
    _, part, sizes = np.unique(crossed, return_inverse=True, return_counts=True)
    # Pieces that are too small to test are pooled with the largest, and stay in the test.
    part = np.where(sizes[part] < _USERS_A_VALUE, sizes.argmax(), part)
    if np.all(part == sizes.argmax()):
        return None
    return Division(None, part.astype(np.int32)[histories.user])


def _clusters(histories: Histories, profiles: Float32s) -> Int32s:
    """Each user's cluster, such that each cluster keeps to its own items.

    Users go to the nearest of a few random ones. Items then go to the cluster that chooses them
    most, users follow their items, and clusters with many links between them merge.
    """
    seeds = profiles[:_CLUSTERS]
    seeds = seeds / np.maximum(np.linalg.norm(seeds, axis=1, keepdims=True), 1e-30)
    cluster = (profiles @ seeds.T).argmax(axis=1).astype(np.int32)
    user, item = histories.user, histories.item
    cluster = commonest(user, commonest(item, cluster[user])[item])
    owner = commonest(item, cluster[user])[item]  # the cluster of each choice's item
    shared = np.bincount(item)[item] > 1
    cells = (cluster[user] * _CLUSTERS + owner)[shared]
    links = np.bincount(cells, minlength=_CLUSTERS**2).reshape(_CLUSTERS, _CLUSTERS).astype(float)
    return _merged(links + links.T)[cluster]


def _merged(links: Float64s) -> Int32s:
    """Each cluster's new number, after merging. `links` counts those between each two.

    While any has too many links to others, the one with the largest share joins its closest.
    """
    joined = np.arange(len(links), dtype=np.int32)
    while True:
        outside = links - np.diag(links.diagonal())
        shares = outside.sum(axis=1) / np.maximum(links.sum(axis=1), 1)
        leaving = shares.argmax()
        if shares[leaving] <= _CROSSING:
            return joined
        closest = outside[leaving].argmax()
        links[closest] += links[leaving]
        links[:, closest] += links[:, leaving]
        links[leaving] = links[:, leaving] = 0
        joined[joined == leaving] = closest
