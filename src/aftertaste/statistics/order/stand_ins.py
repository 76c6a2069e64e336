"""Stand-ins: other users' units from the same date, hour of the week or place in a history.

A stand-in shares whatever trend its unit has, and cannot remember the anchor. So the contests
that stand-ins win measure what trends, or using up the hits, give by themselves.
"""

from collections.abc import Iterator

import numpy as np

from aftertaste.log.grouping import expand
from aftertaste.log.log import DAY
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s
from aftertaste.statistics.order.scales import ACROSS, FURTHEST, HISTORY, Scale, indptr_of

# What a stand-in shares with its unit: the time, the time of the week, the time and the number of
# events since the user's first, or the place in the group.
MATCHES = ("date", "hour", "tenure", "experience", "place")


def stand_ins(scale: Scale, rng: np.random.Generator) -> dict[str, tuple[Int64s, Int64s]]:
    """For each kind of match, two stand-ins a unit: the nearest on either side, in random order."""
    return {name: _nearest_others(scale, key, rng) for name, key in _keys(scale)}


def _keys(scale: Scale) -> Iterator[tuple[str, Int64s | Float64s]]:
    sequences = scale.sequences
    experience = _places(sequences.user)[0]
    if sequences.time is not None:
        time = scale.leading(sequences.time)
        yield "date", time
        if sequences.has_clock:
            yield "hour", time % (7 * DAY)
        if sequences.has_clock and scale.name == ACROSS:
            yield (
                "tenure",
                time - sequences.time[scale.leading(np.arange(len(experience)) - experience)],
            )
    if scale.name != HISTORY:
        yield "experience", scale.means(experience.astype(float))
    place, remaining = _places(scale.group)
    yield "place", place * FURTHEST + np.minimum(remaining, FURTHEST - 1)  # a checkout comes last


def _places(owner: Int64s | Int32s) -> tuple[Int64s, Int64s]:
    """How many of its owner's units come before each, and how many after."""
    indptr, index = indptr_of(owner), np.arange(len(owner))
    run = expand(indptr)
    return index - indptr[run], indptr[run + 1] - 1 - index


def _nearest_others(
    scale: Scale, key: Int64s | Float64s, rng: np.random.Generator
) -> tuple[Int64s, Int64s]:
    mixed = rng.permutation(len(scale))
    rising = mixed[np.argsort(key[mixed], kind="stable")]
    if scale.sequences.stratum is not None:
        stratum = scale.leading(scale.sequences.stratum)
        rising = rising[np.argsort(stratum[rising], kind="stable")]
    # In that order, a run of one user's units is flanked by other users'.
    indptr = indptr_of(scale.user[rising])
    run = expand(indptr)
    sides = np.empty((2, len(scale)), np.int64)
    sides[:, rising] = rising[indptr[run] - 1], rising[indptr[run + 1] % len(scale)]
    swapped = rng.random(len(scale)) < 0.5
    return np.where(swapped, *sides), np.where(~swapped, *sides)
