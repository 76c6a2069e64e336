"""A leak in benchmarks: events that share a time, kept in one order of the items for all users.

A file that was sorted by item before it was sorted by time has it. A model then learns the file's
order, and a test on each user's last row rewards that.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.inference.estimates import Estimate
from aftertaste.log.grouping import expand
from aftertaste.log.histories import Histories
from aftertaste.log.log import Log
from aftertaste.results.decision import Verdict
from aftertaste.runtime.arrays import bin_sums, opens
from aftertaste.runtime.streams import generator
from aftertaste.statistics.order.scales import FURTHEST, WITHIN, Scale, Sequences, first_of_kind
from aftertaste.statistics.order.sorting import ranking_agreement

_MOST_EVENTS = 1_000_000
_FEWEST_PAIRS = 20
_ONE_ORDER, _NO_ORDER = 0.9, 0.6  # shares that agree, where chance gives a half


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
    ranking explains that, as when coarse times hide a true sequence. A log of over a million
    events is judged on a sample of its users.
    """
    if log.time is None or log.order == "none":
        return TiedOrder()
    every = 1 + len(log) // (_MOST_EVENTS + 1)
    if every > 1:
        log = log.take(log.user % every == 0)
    assert log.time is not None
    histories = Histories.of(log, ties="file")
    user, item = expand(histories.starts), log.item[histories.rows]
    tie = np.cumsum(opens(user) | opens(log.time[histories.rows])) - 1
    tied = np.bincount(tie)[tie] > 1
    if not tied.any():
        return TiedOrder()
    share, kept = float(tied.mean()), tied & first_of_kind(tie, item)
    alphabetical = log.item_ids.rank().to_numpy().astype(float)
    ids = {"id": item[kept].astype(float), "text": alphabetical[item[kept]]}
    rows, rng = np.arange(np.count_nonzero(kept)), generator(0, "tied order")
    scale = Scale.of(WITHIN, Sequences(user[kept], item[kept], numbers=ids), rows, tie[kept], rng)
    pairs, agreement = _pair_agreement(scale)
    ranked = ranking_agreement(scale, rng)
    return TiedOrder(
        share, pairs, agreement.value, ranked.value, _verdict(pairs, agreement, ranked)
    )


def _verdict(pairs: int, agreement: Estimate, ranked: Estimate) -> Verdict:
    if ranked.low >= _ONE_ORDER:
        return "present"
    if pairs < _FEWEST_PAIRS:
        return "undecided"
    if agreement.value >= _ONE_ORDER and not ranked.low <= 0.5:
        return "present"
    return "negligible" if agreement.high < _NO_ORDER else "undecided"


def _pair_agreement(scale: Scale) -> tuple[int, Estimate]:
    """Each pair of items counts once, and each user once for it."""
    listed = [scale.pairs(lag) for lag in range(1, FURTHEST + 1)]
    coded, unit = (np.concatenate(each) for each in zip(*listed, strict=True))
    first, second = np.divmod(coded, scale.sequences.n_items)
    unordered = np.minimum(first, second) * scale.sequences.n_items + np.maximum(first, second)
    pair = np.unique(unordered, return_inverse=True)[1]
    once = first_of_kind(scale.user[unit], pair)
    users, rising = np.bincount(pair[once]), bin_sums(pair[once], (first < second)[once])
    users, rising = users[users > 1], rising[users > 1]
    disagreement = 2 * rising * (users - rising) / (users * (users - 1))
    return len(users), Estimate.of_mean(1 - disagreement)
