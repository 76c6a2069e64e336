"""Predictors: the scores by which an earlier unit a and a later unit b may be seen to go together.

    transition   (n(i→j) + ½ n(j→i)) / √(n(i) n(j)), averaged over the items i of a and j of b,
                 where n counts the other users who take a step, and the sequences with an item
    kind         v(a)ᵀ M v(b), where v is a unit's centred mean of item vectors, and M is the sum
                 of v(earlier) v(later)ᵀ over the other users' steps
    level        the product of the two units' centred values in a series
    anchoring    the same, for the quality of a and the residual rating of b
    label        the share of their pairs of items that have the same label

The *units* and sequences are those of `scales.py`; the *anchor*, its neighbour and the decoys are
those of `comparisons.py`. A *step* joins an item of one unit to an item of the next.

No predictor has seen the order of the anchor's own sequence, so where that order is random a
neighbour scores no higher than a decoy.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from aftertaste.inference.estimates import Estimate
from aftertaste.patterns.order.comparisons import BAND, Outcomes, Score
from aftertaste.patterns.order.scales import (
    PAIRED_ITEMS,
    Scale,
    first_occurrences,
    means_by,
    run_starts,
)
from aftertaste.runtime.arrays import Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.linalg import singular_vectors
from aftertaste.runtime.streams import scramble

TRANSITION, KIND = "transition", "kind"
DIMENSIONS = 16  # of the item vectors: room for a dozen or so genres
_REVERSED = 0.5  # a step the other way shows that two items are close, but not which comes first


@dataclass(frozen=True, eq=False)
class Predictor:
    statistic: str  # with `series`, the name of its row in the table
    series: str
    score: Score

    @property
    def band(self) -> float:
        """Half the usual for residual ratings, where it is a correlation of about 0.025.

        Using up the hits cannot move those, and the full band would miss a faint memory.
        """
        return BAND / 2 if self.series == "residual" else BAND

    def effect(self, outcomes: Outcomes) -> Estimate:
        """The win rate less ½. A predictor that is fitted on other users has twice the variance.

        If two users agree by chance, each then wins by the other's steps, so one accident counts
        twice. Without the factor, small logs without order get more false findings.
        """
        effect = outcomes.effect()
        if self.statistic in (TRANSITION, KIND):
            return replace(effect, standard_error=effect.standard_error * 2**0.5)
        return effect


def predictors_of(scale: Scale, vectors: Float64s) -> Iterator[Predictor]:
    """Every predictor that the log offers. `vectors` are from `item_vectors`."""
    yield Predictor(TRANSITION, "item", _by_transitions(scale))
    yield Predictor(KIND, "item", _by_kind(scale, vectors))
    levels = {name: scale.means(values) for name, values in scale.covariates.series.items()}
    for name, level in levels.items():
        yield Predictor("level", name, _by_level(scale, level, level))
    if {"quality", "residual"} <= levels.keys():
        score = _by_level(scale, levels["quality"], levels["residual"])
        yield Predictor("anchoring", "rating", score)
    for name, labels in scale.covariates.labels.items():
        yield Predictor("label", name, _by_label(scale, labels[scale.events]))


def item_vectors(scale: Scale, rng: np.random.Generator) -> Float64s:
    """Vectors of length one, close for items of the same visits and users, whatever their order.

    They are the leading singular vectors of the degree-normalised matrix that has a row for each
    user and each visit, and a column for each item. Shape (items, up to DIMENSIONS).
    """
    histories, owners = scale.histories, [scale.user[scale.unit]]
    if histories.visit is not None:
        owners.append(histories.n_users + histories.visit[scale.events])
    row, item = np.concatenate(owners), np.tile(scale.item, len(owners))
    distinct = first_occurrences(row, item)
    row, item = row[distinct], item[distinct]
    has_pairs = np.bincount(row)[row] > 1
    row, item = row[has_pairs], item[has_pairs]
    if not len(row):
        return np.zeros((scale.n_items, 1))
    degree = np.bincount(item, minlength=scale.n_items)
    # Adding the mean degree keeps a few rare items from taking a dimension for themselves.
    weight = (np.bincount(row)[row] * (degree[item] + degree.mean())) ** -0.5
    matrix = csr_array((weight, (row, item)), shape=(row.max() + 1, scale.n_items))
    squares, vectors = singular_vectors(matrix, DIMENSIONS + 1, rng)
    return normalised((vectors * squares)[:, 1:])  # the first is popularity


def normalised(vectors: Float64s) -> Float64s:
    """Each row at length one."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _by_level(scale: Scale, earlier: Float64s, later: Float64s) -> Score:
    """An anchor above its sequence's mean expects a neighbour that is high too."""

    def centred(level: Float64s, owner: Int64s | Int32s) -> Float64s:
        return level - means_by(owner, level)[owner]

    # Both are keyed by whether the other unit lies ahead.
    anchors = {True: centred(earlier, scale.sequence), False: centred(later, scale.sequence)}
    others = {True: centred(later, scale.user), False: centred(earlier, scale.user)}
    return lambda other, ahead: anchors[ahead] * others[ahead][other]


def _by_label(scale: Scale, labels: Int32s) -> Score:
    """The share of two units' pairs of items that have one label."""

    def score(other: Int64s, ahead: bool) -> Float64s:
        scores = np.full(len(scale), np.nan)
        _match_labels(scale.starts, labels, other, scores)
        return scores

    return score


def _by_kind(scale: Scale, vectors: Float64s) -> Score:
    """An anchor expects the vector that other users' steps lead to from its own, or come from."""
    shares = 1 / scale.sizes[scale.unit]
    units = csr_array((shares, scale.item, scale.starts), (len(scale), len(vectors))) @ vectors
    units -= units.mean(axis=0)
    steps = np.flatnonzero(scale.at_lag[1] >= 0)
    everyone = units[steps].T @ units[steps + 1]
    expected = np.zeros((2, *units.shape))  # before each unit, and after it
    _expect_vectors(
        run_starts(scale.user), scale.at_lag[1], units, everyone, np.empty_like(everyone),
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

    A user's own earlier sequences count as one more user, so that personal habits are found too.
    """
    n_items = scale.n_items
    pair, unit = scale.item_pairs(1)
    first, second = np.divmod(pair, n_items)
    unordered = np.minimum(first, second) * n_items + np.maximum(first, second)
    distinct, number = np.unique(unordered, return_inverse=True)
    table = np.full(1 << int(3 * len(distinct)).bit_length(), -1, np.int32)
    _fill_table(distinct, table)
    step = 2 * number + (first > second)  # a pair's two directions lie side by side
    once_a_user = step[first_occurrences(scale.user[unit], step)]
    step_users = np.bincount(once_a_user, minlength=2 * len(distinct)).astype(np.int32)
    weight = np.bincount(scale.item[scale.is_new], minlength=n_items).clip(1) ** -0.5
    user_units = run_starts(scale.user)
    user_steps, step_sequence = np.searchsorted(unit, user_units), scale.sequence[unit]

    def score(other: Int64s, ahead: bool) -> Float64s:
        scores = np.zeros(len(scale))
        _score_transitions(
            scale.starts, scale.item, scale.sequence, user_units, user_steps, step, step_sequence,
            distinct, table, step_users, weight, other, ahead, np.full_like(step_users, -1), scores,
        )  # fmt: skip
        return scores

    return score


@helper
def _paired_stop(starts: Int64s, unit: int) -> int:
    """The end of those of a unit's items that enter pairs."""
    return int(min(starts[unit + 1], starts[unit] + PAIRED_ITEMS))


@helper
def _slot_of(pairs: Int64s, table: Int32s, pair: int) -> np.int64:
    """The slot that holds the pair's number in `pairs`, or the empty one where it would go."""
    slot = np.int64(scramble(np.uint64(pair)) >> np.uint64(1)) & (len(table) - 1)
    while table[slot] >= 0 and pairs[table[slot]] != pair:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _fill_table(pairs: Int64s, table: Out[Int32s]) -> None:
    """Index `pairs` in an open-addressed `table`, which starts at −1; its length is 2ⁿ."""
    for number in range(len(pairs)):
        table[_slot_of(pairs, table, pairs[number])] = number


@kernel
def _score_transitions(
    starts: Int64s,
    items: Int32s,
    sequence: Int64s,
    user_units: Int64s,
    user_steps: Int64s,
    steps: Int64s,
    step_sequence: Int64s,
    pairs: Int64s,
    table: Int32s,
    step_users: Int32s,
    weight: Float64s,
    other: Int64s,
    ahead: bool,
    taken_in: Out[Int32s],
    scores: Out[Float64s],
) -> None:
    """Each anchor's `transition` score against its `other` unit.

    Args:
        starts, items, sequence: The units, as in `Scale`.
        user_units, user_steps: Where each user's units, and steps, begin.
        steps, step_sequence: The steps that users take, and the sequence of each. A step is twice
            its pair's number, plus one if it leads to the item with the lower number.
        pairs, table: The unordered pairs of items that some step joins, and their index.
        step_users: How many users take each step.
        weight: One over the root of each item's popularity.
        other, ahead: As for a `Score`.
        taken_in: Scratch, at −1: the first sequence in which the current user took each step.
    """
    for user in range(len(user_units) - 1):
        for own in range(user_steps[user + 1] - 1, user_steps[user] - 1, -1):
            taken_in[steps[own]] = step_sequence[own]
        for anchor in range(user_units[user], user_units[user + 1]):
            if other[anchor] < 0:
                continue
            early, late = (anchor, other[anchor]) if ahead else (other[anchor], anchor)
            total, counted = 0.0, 0
            for left in range(starts[early], _paired_stop(starts, early)):
                for right in range(starts[late], _paired_stop(starts, late)):
                    first, second = items[left], items[right]
                    counted += first != second
                    pair = np.int64(min(first, second)) * len(weight) + max(first, second)
                    number = table[_slot_of(pairs, table, pair)]
                    if number >= 0:
                        step = 2 * number + (first > second)
                        onward = step_users[step] - (taken_in[step] >= sequence[anchor])
                        back = step_users[step ^ 1] - (taken_in[step ^ 1] >= sequence[anchor])
                        total += (onward + _REVERSED * back) * weight[first] * weight[second]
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
    """The vectors that each unit expects `after` and `before` it: vᵀM and Mv, without its user.

    Args:
        user_units: Where each user's units begin.
        following: Each unit's next, or −1.
        units: Their vectors v. `after` and `before` have the same shape, and start at zero.
        everyone: M over all users.
        others: Scratch, for M less the current user's steps.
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
    """The dot product of each row of `anchors` with row `other` of `units`; 0 for −1."""
    for anchor in range(len(other)):
        total = 0.0
        for column in range(units.shape[1] if other[anchor] >= 0 else 0):
            total += anchors[anchor, column] * units[other[anchor], column]
        scores[anchor] = total


@kernel
def _match_labels(starts: Int64s, labels: Int32s, other: Int64s, scores: Out[Float64s]) -> None:
    """Each anchor's `label` score against its `other` unit; untouched if no pair has labels.

    Unit i has `labels[starts[i]:starts[i + 1]]`, in which −1 is a missing one.
    """
    for anchor in range(len(other)):
        unit, same, pairs = other[anchor], 0, 0
        if unit < 0:
            continue
        for left in range(starts[anchor], _paired_stop(starts, anchor)):
            for right in range(starts[unit], _paired_stop(starts, unit)):
                if labels[left] >= 0 and labels[right] >= 0:
                    pairs += 1
                    same += labels[left] == labels[right]
        if pairs:
            scores[anchor] = same / pairs
