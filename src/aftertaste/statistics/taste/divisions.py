"""What may keep users apart, and look like taste: a column such as the store, or a break."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from aftertaste.log.ids import encode
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, Int64s
from aftertaste.statistics.taste.choices import Choices, commonest

_MOST_CELLS = 30_000_000  # of a source's unread columns; more would cost more than the test
_USERS_A_VALUE = 10  # with fewer, a column is an id and leaves nobody to compare
_FIXED, _HABIT = 0.95, 0.3  # agreements beyond chance
_SEEDS = 64
_CROSSING = 0.02  # the most that a part of the network shares with the rest
_SMALL = 0.01  # a break must set this share of the users apart


@dataclass(frozen=True, eq=False)
class Division:
    column: str | None  # None for a break in the network
    label: Int32s  # for each choice
    item_agreement: float = 1.0  # how far an item's choices share a label, beyond chance


def searched(log: Log) -> list[str]:
    """The log's other columns or, for a huge source, those that are in memory already."""
    columns = log.columns
    unread = columns.unread.events * (columns.width - columns.held.width) if columns.unread else 0
    names = columns.columns if unread <= _MOST_CELLS else columns.held.columns
    return [name for name in names if name != log.session_column]


def by_columns(log: Log, choices: Choices) -> list[Division]:
    """The columns that say where users are, those that tell most about the items first.

    Such a column is fixed for a user, or it is a habit of the user's and fixed for a visit. A
    genre is a habit too, but it varies inside a visit or, in visits of one item, is the item's own.
    """
    found, has_baskets = [], choices.opens_visit.mean() < 0.5
    for values in log.columns.select(searched(log)):
        if values.dtype.is_nested() or values.dtype == pl.Object:
            continue
        values = values.gather(choices.event)
        if not 1 < values.n_unique() <= choices.n_users / _USERS_A_VALUE:
            continue
        label = encode(values)[0]
        of_users, of_items = agreement(choices.user, label), agreement(choices.item, label)
        habit = of_users > _HABIT and (has_baskets or of_items < _FIXED)
        if of_users > _FIXED or (habit and agreement(choices.visit_start, label) > _FIXED):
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


def by_break(choices: Choices, profiles: Float32s) -> Division | None:
    """Parts of the network that share no items, or hardly any; None if it is in one piece."""
    nodes = choices.n_users + choices.n_items
    indptr = np.pad(choices.indptr, (0, choices.n_items), mode="edge")
    edges = np.ones(len(choices)), choices.item + choices.n_users, indptr
    component = connected_components(csr_array(edges, shape=(nodes, nodes)), directed=False)[1]
    crossed = component[: choices.n_users].astype(np.int64) * _SEEDS + _clusters(choices, profiles)
    _, part, sizes = np.unique(crossed, return_inverse=True, return_counts=True)
    # Parts that are too small to test are pooled with the largest, and stay in the test.
    part = np.where(sizes[part] < _USERS_A_VALUE, sizes.argmax(), part)
    if np.mean(part != sizes.argmax()) < _SMALL:
        return None
    return Division(None, part.astype(np.int32)[choices.user])


def _clusters(choices: Choices, profiles: Float32s) -> Int32s:
    """Users go to the nearest of a few, and clusters merge until each keeps to its own items."""
    seeds = profiles[:_SEEDS]
    seeds = seeds / np.maximum(np.linalg.norm(seeds, axis=1, keepdims=True), 1e-30)
    cluster = (profiles @ seeds.T).argmax(axis=1).astype(np.int32)
    item = np.cumsum(np.bincount(choices.item) > 0, dtype=np.int32)[choices.item] - 1
    cluster = commonest(choices.user, commonest(item, cluster[choices.user])[item])
    owner = commonest(item, cluster[choices.user])[item]
    shared = np.bincount(item)[item] > 1
    cells = (cluster[choices.user] * _SEEDS + owner)[shared]
    links = np.bincount(cells, minlength=_SEEDS**2).reshape(_SEEDS, _SEEDS).astype(float)
    return _merged(links + links.T)[cluster]


def _merged(links: Float64s) -> Int32s:
    """Each cluster's new number, once the most open has joined its closest again and again."""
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
