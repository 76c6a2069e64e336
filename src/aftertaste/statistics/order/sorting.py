"""Whether one ranking of the items explains the order of events, as it does after a sort.

Users agree on the order of two items in a true chain too. What tells the two apart is the
*unremarkable* steps, between items with no special tie: a sort orders those as well.
"""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from aftertaste.inference.estimates import Estimate
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, Out, bin_sums
from aftertaste.runtime.jit import kernel
from aftertaste.statistics.order.contests import FEWEST_USERS, ratio_estimate
from aftertaste.statistics.order.scales import FURTHEST, Scale

_FOLDS = 3
_UPDATES, _MOST_EPOCHS = 500_000, 8  # a small log needs more passes
_REMARKABLE = 3  # times as common as the two items' popularity makes a step


def ranking_agreement(scale: Scale, rng: np.random.Generator) -> Estimate:
    """The share of steps that go the way of the ranking that explains most of them.

    Rankings of the items, and of their labels, are learned from other users. Each series of
    numbers is tried as a ranking too, rising and falling. A ranking counts for the lower of two
    shares: of the unremarkable steps, and of the pairs that lie two units apart.
    """
    steps = np.flatnonzero(scale.neighbours[1] >= 0)
    judged = {1: steps[_unremarkable(scale, steps)], 2: np.flatnonzero(scale.neighbours[2] >= 0)}
    found = []
    for rank in _rankings(scale, rng):
        shares = [_rising(scale.user[at], rank[at + lag] - rank[at]) for lag, at in judged.items()]
        if shares[0].is_defined:
            found.append(min((each for each in shares if each.is_defined), key=attrgetter("low")))
    return max(found, key=attrgetter("low"), default=Estimate())


def _rising(user: Int32s, rise: Float64s) -> Estimate:
    moves = bin_sums(user, np.abs(rise) > 0)
    if np.count_nonzero(moves) < FEWEST_USERS:
        return Estimate()
    return ratio_estimate(bin_sums(user, rise > 0), moves)


def _unremarkable(scale: Scale, steps: Int64s) -> Bools:
    item = scale.leading(scale.sequences.item).astype(np.int64)
    low, high = np.sort([item[steps], item[steps + 1]], axis=0)
    _, pair, counts = np.unique(
        low * scale.sequences.n_items + high, return_inverse=True, return_counts=True
    )
    ends = np.bincount(np.append(low, high))
    expected = ends[low] * ends[high] / max(2 * len(steps), 1)
    return (low != high) & (counts[pair] - 1 <= _REMARKABLE * expected)


def _rankings(scale: Scale, rng: np.random.Generator) -> Iterator[Float64s]:
    """Each unit's place in each ranking; NaN where it has none."""
    sequences = scale.sequences
    for values in sequences.numbers.values():
        level = scale.means(values)
        yield from (level, -level)
    earlier = [np.flatnonzero(scale.neighbours[lag] >= 0) for lag in range(1, FURTHEST + 1)]
    later = [units + lag for lag, units in enumerate(earlier, 1)]
    mixed = rng.permutation(sum(map(len, earlier)))
    first, second = np.concatenate(earlier)[mixed], np.concatenate(later)[mixed]
    fold = scale.user % _FOLDS
    for labels in (sequences.item, *sequences.labels.values()):
        label = scale.leading(labels) + 1
        pairs, pair_fold = (label[first], label[second]), fold[first]
        ranks = np.zeros((_FOLDS, label.max() + 1))
        epochs = min(max(_UPDATES // max(len(first), 1), 2), _MOST_EPOCHS)
        for held_out, rank in enumerate(ranks):
            _fit_ranking(*pairs, pair_fold != held_out, epochs, np.ones(len(rank)), rank)
        yield np.where((ranks[fold, label] == 0) | (label == 0), np.nan, ranks[fold, label])


@kernel
def _fit_ranking(
    earlier: Int32s,
    later: Int32s,
    used: Bools,
    epochs: int,
    squares: Out[Float64s],
    rank: Out[Float64s],
) -> None:
    """Bradley and Terry's (1952) model of which of two comes later, fitted by AdaGrad.

    `squares` starts at one, and sums each label's squared gradients.
    """
    for _ in range(epochs):
        for pair in range(len(used)):
            first, second = earlier[pair], later[pair]
            if used[pair] and first != second:
                surprise = 1 / (1 + np.exp(rank[second] - rank[first]))
                squares[first] += surprise**2
                squares[second] += surprise**2
                rank[first] -= surprise / np.sqrt(squares[first])
                rank[second] += surprise / np.sqrt(squares[second])
