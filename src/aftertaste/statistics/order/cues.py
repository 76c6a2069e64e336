"""Cues: the ways in which one unit can tell which of two others is its neighbour.

A cue scores each unit, the anchor, against one other. None has seen the order of the anchor's
own group, so where that order is random a neighbour scores no higher than a decoy.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from aftertaste.runtime.arrays import Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.streams import scramble
from aftertaste.statistics.order.scales import (
    MEMBERS,
    Scale,
    first_of_kind,
    indptr_of,
    means_by,
)

TRANSITION, KIND, ANCHORING = "transition", "kind", "anchoring"
DIMENSIONS = 16
BAND = 0.01  # an edge of a smaller share of the contests does not matter
RESIDUAL_BAND = 0.005  # a correlation of about 0.025; using up the hits cannot move residuals
_REVERSED = 0.5  # the weight of a step taken the other way, which shows that two items are close

# Given each anchor's other unit (−1 for none), and whether that one lies ahead of it.
Score = Callable[[Int64s, bool], Float64s]


@dataclass(frozen=True, eq=False)
class Cue:
    statistic: str
    series: str
    score: Score
    learned: bool = False  # from the other users' steps
    band: float = BAND
    # Stand-ins are near their units, not at them, and so understate a trend by up to this factor.
    margin: float = 1.5


def cues_of(scale: Scale, vectors: Float64s) -> Iterator[Cue]:
    """Every cue that the log offers. `vectors` are from `item_vectors`."""
    yield Cue(TRANSITION, "item", _by_transitions(scale), learned=True, margin=1.25)
    yield Cue(KIND, "item", _by_kind(scale, vectors), learned=True)
    levels = {name: scale.means(values) for name, values in scale.sequences.numbers.items()}
    for name, level in levels.items():
        band = RESIDUAL_BAND if name == "residual" else BAND
        yield Cue("level", name, _by_level(scale, level, level), band=band)
    if {"quality", "residual"} <= levels.keys():
        yield Cue(ANCHORING, "rating", _by_level(scale, levels["quality"], levels["residual"]))
    for name, labels in scale.sequences.labels.items():
        yield Cue("label", name, _by_label(scale, labels[scale.events]))


def item_vectors(scale: Scale, rng: np.random.Generator) -> Float64s:
    """Unit vectors that are close for items of the same sessions and users, whatever their order.

    They are the leading singular vectors of the degree-normalised matrix of baskets and items,
    found by the randomised method of Halko, Martinsson and Tropp (2011).
    """
    sequences, owners = scale.sequences, [scale.user[scale.unit]]
    if sequences.opens_visit is not None:
        owners.append(sequences.n_users + np.cumsum(sequences.opens_visit)[scale.events])
    row, item = np.concatenate(owners), np.tile(scale.item, len(owners))
    distinct = first_of_kind(row, item)
    row, item = row[distinct], item[distinct]
    company = np.bincount(row)[row] > 1
    row, item = row[company], item[company]
    if not len(row):
        return np.zeros((sequences.n_items, 1))
    degree = np.bincount(item, minlength=sequences.n_items)
    # Adding the mean degree keeps a few rare items from taking a dimension for themselves.
    weight = (np.bincount(row)[row] * (degree[item] + degree.mean())) ** -0.5
    matrix = csr_array((weight, (row, item)), shape=(row.max() + 1, sequences.n_items))
    basis = rng.normal(size=(sequences.n_items, DIMENSIONS + 8))
    for _ in range(5):
        basis = matrix.T @ (matrix @ basis)
        squares, axes = np.linalg.eigh(basis.T @ basis)
        kept = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1]
        basis = basis @ (axes[:, kept] / np.sqrt(squares[kept]))
    return unit_rows((basis * np.sqrt(squares[kept]))[:, 1 : DIMENSIONS + 1])  # 0 is popularity


def unit_rows(vectors: Float64s) -> Float64s:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _by_level(scale: Scale, earlier: Float64s, later: Float64s) -> Score:
    """An anchor above its group's mean expects a neighbour that is high too.

    An item counts once in that mean. A decoy is likelier than a neighbour to be one that is
    played many times, and would otherwise pull the mean its way.
    """
    once = scale.unit[scale.is_new]

    def centred(level: Float64s, owner: Int64s | Int32s) -> Float64s:
        return level - means_by(owner[once], level[once])[owner]

    anchors = {True: centred(earlier, scale.group), False: centred(later, scale.group)}
    others = {True: centred(later, scale.user), False: centred(earlier, scale.user)}
    return lambda other, ahead: anchors[ahead] * others[ahead][other]


def _by_label(scale: Scale, labels: Int32s) -> Score:
    """The share of two units' pairs of items that have one label."""

    def score(other: Int64s, ahead: bool) -> Float64s:
        scores = np.full(len(scale), np.nan)
        _match_labels(scale.indptr, labels, other, scores)
        return scores

    return score


def _by_kind(scale: Scale, vectors: Float64s) -> Score:
    """An anchor expects the vector that other users' steps lead to from its own, or come from."""
    shares = 1 / scale.sizes[scale.unit]
    units = csr_array((shares, scale.item, scale.indptr), (len(scale), len(vectors))) @ vectors
    units -= units.mean(axis=0)
    steps = np.flatnonzero(scale.neighbours[1] >= 0)
    everyone = units[steps].T @ units[steps + 1]
    expected = np.zeros((2, *units.shape))
    _expect_vectors(
        indptr_of(scale.user), scale.neighbours[1], units, everyone, np.empty_like(everyone),
        expected[1], expected[0],
    )  # fmt: skip
    expected /= max(len(steps), 1)

    def score(other: Int64s, ahead: bool) -> Float64s:
        scores = np.zeros(len(scale))
        _row_products(expected[int(ahead)], units, other, scores)
        return scores

    return score


def _by_transitions(scale: Scale) -> Score:
    """How many other users step from the one item to the other, over the items' popularity.

    A user's own earlier groups count as one more user, so that personal habits are found too.
    """
    n_items = scale.sequences.n_items
    pair, unit = scale.pairs(1)
    first, second = np.divmod(pair, n_items)
    unordered = np.minimum(first, second) * n_items + np.maximum(first, second)
    distinct, number = np.unique(unordered, return_inverse=True)
    table = np.full(1 << int(3 * len(distinct)).bit_length(), -1, np.int32)
    _fill_table(distinct, table)
    step = 2 * number + (first > second)  # a pair's two directions lie side by side
    counts = np.bincount(step[first_of_kind(scale.user[unit], step)], minlength=2 * len(distinct))
    takers = counts.astype(np.int32)
    rarity = np.bincount(scale.item[scale.is_new], minlength=n_items).clip(1) ** -0.5
    user_units = indptr_of(scale.user)
    user_steps, step_group = np.searchsorted(unit, user_units), scale.group[unit]

    def score(other: Int64s, ahead: bool) -> Float64s:
        scores = np.zeros(len(scale))
        _score_transitions(
            scale.indptr, scale.item, scale.group, user_units, user_steps, step, step_group,
            distinct, table, takers, rarity, other, ahead, np.full_like(takers, -1), scores,
        )  # fmt: skip
        return scores

    return score


def ranks(values: Float64s) -> Float64s:
    """Values as ranks between 0 and 1, so that no outlier decides a mean."""
    return pl.Series(values, nan_to_null=True).rank().to_numpy().astype(float) / len(values)


@helper
def _slot_of(pairs: Int64s, table: Int32s, pair: int) -> np.int64:
    """The slot that holds the pair's number in `pairs`, or the empty one where it would go."""
    slot = np.int64(scramble(np.uint64(pair)) >> np.uint64(1)) & (len(table) - 1)
    while table[slot] >= 0 and pairs[table[slot]] != pair:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _fill_table(pairs: Int64s, table: Out[Int32s]) -> None:
    for number in range(len(pairs)):
        table[_slot_of(pairs, table, pairs[number])] = number


@kernel
def _score_transitions(
    indptr: Int64s,
    items: Int32s,
    group: Int64s,
    user_units: Int64s,
    user_steps: Int64s,
    steps: Int64s,
    step_group: Int64s,
    pairs: Int64s,
    table: Int32s,
    takers: Int32s,
    rarity: Float64s,
    other: Int64s,
    ahead: bool,
    taken_in: Out[Int32s],
    scores: Out[Float64s],
) -> None:
    """Each anchor's mean, over its pairs of items with `other`, of takers × both rarities.

    `indptr`, `items` and `group` describe the units. `user_units` and `user_steps` say where each
    user's units and steps begin. `table` is an open-addressed index of the unordered `pairs`. A
    step is twice its pair's number, plus one if it goes down, and `takers` counts its users.
    `taken_in` starts at −1, and holds the first group in which the current user took a step.
    """
    for user in range(len(user_units) - 1):
        for own in range(user_steps[user + 1] - 1, user_steps[user] - 1, -1):
            taken_in[steps[own]] = step_group[own]
        for anchor in range(user_units[user], user_units[user + 1]):
            if other[anchor] < 0:
                continue
            early, late = (anchor, other[anchor]) if ahead else (other[anchor], anchor)
            total, counted = 0.0, 0
            for left in range(indptr[early], min(indptr[early + 1], indptr[early] + MEMBERS)):
                for right in range(indptr[late], min(indptr[late + 1], indptr[late] + MEMBERS)):
                    first, second = items[left], items[right]
                    counted += first != second
                    pair = np.int64(min(first, second)) * len(rarity) + max(first, second)
                    number = table[_slot_of(pairs, table, pair)]
                    if number >= 0:
                        step = 2 * number + (first > second)
                        onward = takers[step] - (taken_in[step] >= group[anchor])
                        back = takers[step ^ 1] - (taken_in[step ^ 1] >= group[anchor])
                        total += (onward + _REVERSED * back) * rarity[first] * rarity[second]
            scores[anchor] = total / max(counted, 1)


@kernel
def _expect_vectors(
    user_units: Int64s,
    following: Int64s,
    units: Grid[Float64s],
    everyone: Grid[Float64s],
    others: Out[Grid[Float64s]],
    after: Out[Grid[Float64s]],
    before: Out[Grid[Float64s]],
) -> None:
    """Multiply each unit's vector by the other users' sum of (earlier ⊗ later) over their steps.

    `user_units` says where each user's units begin, and `following` is the next unit or −1.
    `everyone` is that sum over all users, and `others` is room for it less one user's.
    """
    size = units.shape[1]
    for user in range(len(user_units) - 1):
        for row in range(size):
            for column in range(size):
                others[row, column] = everyone[row, column]
        for unit in range(user_units[user], user_units[user + 1]):
            for row in range(size if following[unit] >= 0 else 0):
                for column in range(size):
                    others[row, column] -= units[unit, row] * units[unit + 1, column]
        for unit in range(user_units[user], user_units[user + 1]):
            for row in range(size):
                total = 0.0
                for column in range(size):
                    after[unit, column] += units[unit, row] * others[row, column]
                    total += others[row, column] * units[unit, column]
                before[unit, row] = total


@kernel
def _row_products(
    anchors: Grid[Float64s], units: Grid[Float64s], other: Int64s, scores: Out[Float64s]
) -> None:
    for anchor in range(len(other)):
        total = 0.0
        for column in range(units.shape[1] if other[anchor] >= 0 else 0):
            total += anchors[anchor, column] * units[other[anchor], column]
        scores[anchor] = total


@kernel
def _match_labels(indptr: Int64s, labels: Int32s, other: Int64s, scores: Out[Float64s]) -> None:
    for anchor in range(len(other)):
        unit, same, pairs = other[anchor], 0, 0
        if unit < 0:
            continue
        for left in range(indptr[anchor], min(indptr[anchor + 1], indptr[anchor] + MEMBERS)):
            for right in range(indptr[unit], min(indptr[unit + 1], indptr[unit] + MEMBERS)):
                if labels[left] >= 0 and labels[right] >= 0:
                    pairs += 1
                    same += labels[left] == labels[right]
        if pairs:
            scores[anchor] = same / pairs
