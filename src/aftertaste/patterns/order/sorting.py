"""Whether one ranking of the items explains the order of events, as it does after a sort.

Users agree on the order of neighbours in a true chain too. But a sort also orders unrelated items,
and a ranking that is fitted on some users then predicts the others' order.
The ranking is Bradley and Terry's (1952): P(j comes after i) = 1 / (1 + exp(rank(i) − rank(j))).

`ranked_share` is a check of the test of order. `tied_order` asks the same of the rows that share a
time, where a sort leaks into benchmarks: a model learns the file's order, and a test on each
user's last row rewards that.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from aftertaste.inference.estimates import Estimate
from aftertaste.log.histories import Histories
from aftertaste.log.item_order import FEWEST_PAIRS, SORTED_AGREEMENT, pair_agreement, pair_codes
from aftertaste.log.log import Log
from aftertaste.log.sampling import sample_log
from aftertaste.patterns.order.comparisons import FEWEST_USERS, ratio_estimate
from aftertaste.patterns.order.scales import (
    MAX_LAG,
    WITHIN,
    Covariates,
    Scale,
    first_occurrences,
)
from aftertaste.results.decision import Verdict
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, Out, bin_sums, opens
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import generator

_FOLDS = 3  # of users, each judged by a ranking that is fitted on the others
# Two to eight passes over the pairs, for about so many updates. With two, a simulated sort of
# 3,000 events is not learnt well enough, and passes for order.
_UPDATES = 500_000
_RELATED = 3  # a convention: times as common as the two items' popularity would make a step
_MOST_EVENTS = 1_000_000  # past which `tied_order` takes a sample of users
_UNSORTED_AGREEMENT = 0.6  # a convention: so near the ½ of chance, no leak matters


def ranked_share(scale: Scale, rng: np.random.Generator) -> Estimate:
    """The share of steps that go the way of the ranking that explains most of them.

    A ranking counts for the lower of two shares: of the steps between unrelated items, and of the
    pairs two units apart. With all steps, small logs that are sorted by department pass for order.
    """
    earlier = {lag: np.flatnonzero(scale.at_lag[lag] >= 0) for lag in (1, 2)}
    earlier[1] = earlier[1][_are_unrelated(scale, earlier[1])]
    found = []
    for rank in _rankings(scale, rng):
        shares = [_rising(scale.user[at], rank[at + lag] - rank[at]) for lag, at in earlier.items()]
        if shares[0].is_defined:
            found.append(min((each for each in shares if each.is_defined), key=attrgetter("low")))
    return max(found, key=attrgetter("low"), default=Estimate())


def _are_unrelated(scale: Scale, earlier: Int64s) -> Bools:
    """Whether the step from each of these units joins two items that few other steps join."""
    item = scale.one_of_each(scale.histories.item)
    first, second = item[earlier], item[earlier + 1]
    _, pair, counts = np.unique(pair_codes(first, second), return_inverse=True, return_counts=True)
    ends = bin_sums(np.append(first, second), None)
    expected = ends[first] * ends[second] / max(2 * len(earlier), 1)
    return (first != second) & (counts[pair] - 1 <= _RELATED * expected)


def _rising(user: Int32s, rise: Float64s) -> Estimate:
    """The share of the changes of rank that go up."""
    changes = bin_sums(user, np.abs(rise) > 0)
    if np.count_nonzero(changes) < FEWEST_USERS:
        return Estimate()
    return ratio_estimate(bin_sums(user, rise > 0), changes)


def _rankings(scale: Scale, rng: np.random.Generator) -> Iterator[Float64s]:
    """Each unit's rank, or NaN: by each series, and as fitted for the items and for their labels.

    The series are for a sort by a value of the event's own, such as its rating.
    """
    for values in scale.covariates.series.values():
        level = scale.means(values)
        yield from (level, -level)
    earlier = [np.flatnonzero(scale.at_lag[lag] >= 0) for lag in range(1, MAX_LAG + 1)]
    later = [units + lag for lag, units in enumerate(earlier, 1)]
    mixed = rng.permutation(sum(map(len, earlier)))
    first, second = np.concatenate(earlier)[mixed], np.concatenate(later)[mixed]
    fold, epochs = scale.user % _FOLDS, min(max(_UPDATES // max(len(first), 1), 2), 8)
    for labels in (scale.histories.item, *scale.covariates.labels.values()):
        label = scale.one_of_each(labels) + 1  # 0 is a missing one
        pairs, pair_fold = (label[first], label[second]), fold[first]
        ranks = np.zeros((_FOLDS, label.max() + 1))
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
    """Raise the likelihood of Bradley and Terry's model, by AdaGrad.

    Args:
        earlier, later, used: The two labels of each pair, and whether to fit on it.
        epochs: Passes over the pairs.
        squares: Each label's sum of squared gradients, which starts at one.
        rank: Each label's, which starts at zero.
    """
    for _ in range(epochs):
        for pair in range(len(used)):
            first, second = earlier[pair], later[pair]
            if used[pair] and first != second:
                gradient = 1 / (1 + np.exp(rank[second] - rank[first]))
                squares[first] += gradient**2
                squares[second] += gradient**2
                rank[first] -= gradient / np.sqrt(squares[first])
                rank[second] += gradient / np.sqrt(squares[second])


@dataclass(frozen=True)
class TiedOrder:
    """How the file orders events that share a user and a time. Undefined shares are NaN."""

    tied_share: float = 0.0  # of events that share their time with another of the user's
    pairs: int = 0  # of items that are tied for two or more users
    agreement: float = np.nan  # the chance that two users have such a pair in the same order
    ranked_share: float = np.nan  # of steps between tied rows that follow one ranking of the items
    verdict: Verdict = "negligible"


def tied_order(log: Log) -> TiedOrder:
    """Whether tied times keep one order of the items across users.

    The verdict is `present` if they do, `negligible` if the log has no ties or users do not agree
    on their order, and `undecided` if there are too few to tell, or if users agree but no one
    ranking explains that, as when coarse times hide a true sequence.
    """
    if log.time is None or log.order == "none":
        return TiedOrder()
    histories = Histories.of(sample_log(log, _MOST_EVENTS, seed=0), ties="file")
    assert histories.moment is not None
    tie = np.cumsum(opens(histories.user) | opens(histories.moment))
    is_tied = np.bincount(tie)[tie] > 1
    if not is_tied.any():
        return TiedOrder()
    kept = is_tied & first_occurrences(tie, histories.item)
    tied, rng = histories.take(kept), generator(0, "tied order")
    alphabetical = log.item_ids.rank().to_numpy().astype(float)
    ids = Covariates({"id": tied.item.astype(float), "text": alphabetical[tied.item]})
    scale = Scale.of(WITHIN, tied, ids, np.ones(len(tied), bool), opens(tie[kept]), rng)
    by_pair, ranked = _agreement_between_users(scale), ranked_share(scale, rng)
    pairs, agreement = len(by_pair), Estimate.of_mean(by_pair)
    verdict = _tied_verdict(pairs, agreement, ranked)
    return TiedOrder(float(is_tied.mean()), pairs, agreement.value, ranked.value, verdict)


def _agreement_between_users(scale: Scale) -> Float64s:
    """For each pair of nearby items, the chance that two users have it in the same order.

    Only pairs that two or more users have are given, and a user counts once for each.
    """
    listed = [scale.item_pairs(lag) for lag in range(1, MAX_LAG + 1)]
    coded, unit = (np.concatenate(each) for each in zip(*listed, strict=True))
    first, second = np.divmod(coded, scale.n_items)
    pair = np.unique(pair_codes(first, second), return_inverse=True)[1]
    once = first_occurrences(scale.user[unit], pair)
    return pair_agreement(first[once], second[once])[1]


def _tied_verdict(pairs: int, agreement: Estimate, ranked: Estimate) -> Verdict:
    if ranked.low >= SORTED_AGREEMENT:
        return "present"
    if pairs < FEWEST_PAIRS:
        return "undecided"
    if agreement.value >= SORTED_AGREEMENT and not ranked.low <= 0.5:  # NaN says nothing against it
        return "present"
    return "negligible" if agreement.high < _UNSORTED_AGREEMENT else "undecided"
