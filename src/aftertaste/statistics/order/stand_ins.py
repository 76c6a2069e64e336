"""Stand-ins: other users' units from the same date, hour of the week or place in a history.

A stand-in shares whatever trend its unit has, and cannot remember the anchor. So the contests
that stand-ins win measure what trends, or using up the hits, give by themselves.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from aftertaste.log.grouping import expand
from aftertaste.log.log import DAY
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s
from aftertaste.statistics.order.cues import unit_rows
from aftertaste.statistics.order.scales import ACROSS, FURTHEST, Scale, indptr_of

OF_LIKE_TASTE = "community", "tenure", "experience"

_MOST_COMMUNITIES, _USERS_EACH = 16, 12
_ENOUGH = 10_000  # units, for one stand-in each to add little noise
_LONG = 8  # units; the items of a shorter history nearly say what comes where in it


def stand_ins(scale: Scale, vectors: Float64s, rng: np.random.Generator) -> dict[str, list[Int64s]]:
    """For each kind of match, a unit's nearest on a random side; in a small log, on both sides.

    `date` and `hour` match the time, and the time of the week; `place`, the place in the group.
    The others match among users of like taste, who may have trends and hits of their own:
    `community` the time, `tenure` the time since the user's first event, and `experience` the
    number of events since then.
    """
    community = _communities(scale, vectors, rng)[scale.user]
    stratum = scale.sequences.stratum
    strata = np.zeros(len(scale), np.int64) if stratum is None else scale.leading(stratum)
    return {
        name: _nearest_others(scale.user, key, strata * (_MOST_COMMUNITIES + 1) + among, rng)
        for name, key, among in _matches(scale, community)
    }


def _matches(
    scale: Scale, community: Int64s
) -> Iterator[tuple[str, Int64s | Float64s, Int64s | int]]:
    sequences = scale.sequences
    experience = _places(sequences.user)[0]
    settled = np.where(np.bincount(scale.user)[scale.user] >= _LONG, community, _MOST_COMMUNITIES)
    if sequences.time is not None:
        time = scale.leading(sequences.time)
        yield "date", time, 0
        yield "community", time, community if sequences.has_clock else settled
        if sequences.has_clock:
            yield "hour", time % (7 * DAY), 0
        if sequences.has_clock and scale.name == ACROSS:
            first = scale.leading(np.arange(len(experience)) - experience)
            yield "tenure", time - sequences.time[first], settled
    yield "experience", scale.means(experience.astype(float)), settled
    place, remaining = _places(scale.group)
    yield "place", place * FURTHEST + np.minimum(remaining, FURTHEST - 1), 0  # a checkout is last


def _communities(scale: Scale, vectors: Float64s, rng: np.random.Generator) -> Int64s:
    """Each user's cluster, by spherical k-means on the sum of their items' vectors."""
    shape = scale.sequences.n_users, len(vectors)
    tastes = csr_array((np.ones(len(scale.item)), (scale.user[scale.unit], scale.item)), shape)
    tastes = unit_rows(tastes @ (vectors - vectors[scale.item].mean(axis=0)))
    number = np.clip(len(tastes) // _USERS_EACH, 1, _MOST_COMMUNITIES)
    # Each centre starts at the user least like the others, so that no community goes without.
    seeds = [int(rng.integers(len(tastes)))]
    likeness = np.where(tastes.any(axis=1), -1.0, 1.0)
    for _ in range(number - 1):
        likeness = np.maximum(likeness, (tastes @ tastes[seeds[-1]]).round(9))
        seeds.append(int(np.argmin(likeness)))
    centres = tastes[seeds]
    for _ in range(6):
        nearest = np.argmax((tastes @ centres.T).round(9), axis=1)
        centres = unit_rows(np.eye(number)[nearest].T @ tastes)
    return nearest


def _places(owner: Int64s | Int32s) -> tuple[Int64s, Int64s]:
    """How many of its owner's entries come before each, and how many after."""
    indptr, index = indptr_of(owner), np.arange(len(owner))
    run = expand(indptr)
    return index - indptr[run], indptr[run + 1] - 1 - index


def _nearest_others(
    user: Int32s, key: Int64s | Float64s, cell: Int64s, rng: np.random.Generator
) -> list[Int64s]:
    mixed = rng.permutation(len(user))
    rising = mixed[np.lexsort((key[mixed], cell[mixed]))]
    # In that order, a run of one user's units is flanked by other users'.
    indptr = indptr_of(user[rising])
    run = expand(indptr)
    sides = np.empty((2, len(user)), np.int64)
    sides[:, rising] = rising[indptr[run] - 1], rising[indptr[run + 1] % len(user)]
    swapped = rng.random(len(user)) < 0.5
    both = [np.where(side, sides[0], sides[1]) for side in (swapped, ~swapped)]
    return both[:1] if len(user) > _ENOUGH else both
