"""The three ways to choose the events that are held out of training.

At random, as the two papers do; each user's last events or visits; or all after one moment.
Throughout, *wanted* events are those that may be predicted: all, unless a target names some.
"""

import numpy as np

from aftertaste.log.grouping import group
from aftertaste.log.histories import Histories
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel


def at_random(
    log: Log, wanted: Bools, share: float, random: np.random.Generator, *, repeats: bool
) -> Bools:
    """One mark a row of the log, on a share of the wanted links.

    Links are held whole, so that no pair lies on both sides. Where `repeats` are to be predicted,
    single events are held.
    """
    link_of = log.links.find(log.user, log.item)
    if repeats:
        _, by_link = group(link_of, len(log.links))
        held = np.empty(len(log), bool)
        held[by_link] = _some_of(wanted[by_link], share, random)
        return held
    eligible = np.zeros(len(log.links), bool)
    eligible[link_of[wanted]] = True
    return _some_of(eligible, share, random)[link_of]


def last_steps(
    histories: Histories, wanted: Bools, *, visits: bool, count: int = 1, known: Bools | None = None
) -> Bools:
    """One mark a position: each user's last `count` steps up to a wanted one, and all after it.

    A step is an event or, with `visits`, a visit. A user keeps the first step that holds a `known`
    event, which by default is any, so that there is a history to predict from.
    """
    steps = histories.visit if visits else np.arange(len(histories), dtype=np.int32)
    assert steps is not None
    held = np.zeros(len(histories), bool)
    known = np.ones(len(histories), bool) if known is None else known
    _mark_last_steps(histories.starts, steps, wanted, known, count, held)
    return held


def cut_times(times: Int64s, share: float, folds: int = 1) -> list[int]:
    """When each of the last `folds` stretches opens, if each holds this share of the times."""
    held = np.rint(np.arange(folds, 0, -1) * share * len(times)).astype(np.int64)
    places = len(times) - held.clip(1)
    return np.unique(np.partition(times, places)[places]).tolist()


def _some_of(eligible: Bools, share: float, random: np.random.Generator) -> Bools:
    drawn = np.zeros(np.count_nonzero(eligible), bool)
    wanted = min(len(drawn), max(1, round(share * len(drawn))))
    # Drawing again for those drawn twice is uniform, and far quicker than shuffling them all.
    marked = wanted if 2 * wanted <= len(drawn) else len(drawn) - wanted
    while missing := marked - np.count_nonzero(drawn):
        drawn[random.integers(len(drawn), size=missing)] = True
    drawn ^= marked != wanted
    chosen = np.zeros_like(eligible)
    chosen[eligible] = drawn
    return chosen


@kernel
def _mark_last_steps(
    starts: Int64s, steps: Int32s, wanted: Bools, known: Bools, count: int, held: Out[Bools]
) -> None:
    """`starts` bounds each user's positions. `steps` numbers their steps, and never falls."""
    for user in range(len(starts) - 1):
        first_known, last_wanted = 2**31, -1
        for position in range(starts[user], starts[user + 1]):
            if known[position]:
                first_known = min(first_known, steps[position])
            if wanted[position]:
                last_wanted = steps[position]
        if first_known < last_wanted:
            for position in range(starts[user], starts[user + 1]):
                held[position] = steps[position] > max(first_known, last_wanted - count)
