"""Matched controls: other users' units from the same date, hour of the week or place in a history.

A control shares whatever trend its unit has, and cannot depend on the anchor. So the win rate with
controls in place of both neighbour and decoy is what trends give by themselves. A unit's control
is the nearest unit of another user in the same stratum, by one of these:

    match         nearest in                              against
    date          time                                    news, also that of one community
    hour          time of the week                        a timetable
    time-of-day   time of the day                         a timetable of one community's own
    tenure        time since the user's first event       a course that unfolds week by week
    experience    events since the user's first           using up the hits; growing up
    place         place in the sequence                   landing and checkout pages

All but `hour` and `place` are sought among users of like taste, who may have trends and hits of
their own.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from aftertaste.log.grouping import expand
from aftertaste.log.log import DAY
from aftertaste.patterns.order.predictors import DIMENSIONS, normalised
from aftertaste.patterns.order.scales import ACROSS, MAX_LAG, Scale, run_starts
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s

# The matches in each of these measure much the same trend. Different trends add up.
TRENDS = ("date",), ("hour", "time-of-day"), ("tenure", "experience", "place")
_USERS_A_CLUSTER = 12  # on average, at least; with fewer, a control lies far from its unit
# A scale with fewer units gets two controls for each, or their noise would hide a weak order.
_ENOUGH_UNITS = 10_000


def matched_controls(
    scale: Scale, vectors: Float64s, rng: np.random.Generator
) -> dict[str, list[Int64s]]:
    """For each match that the log allows, one or two sets of controls, with one for each unit."""
    cluster = _taste_clusters(scale, vectors, rng)[scale.user]
    stratum = np.zeros(len(scale), np.int64)
    if scale.covariates.stratum is not None:
        stratum += scale.one_of_each(scale.covariates.stratum)
    like_taste = stratum * (cluster.max() + 1) + cluster
    return {
        name: _nearest_of_others(scale.user, key, like_taste if by_taste else stratum, rng)
        for name, key, by_taste in _matches(scale)
    }


def _matches(scale: Scale) -> Iterator[tuple[str, Int64s | Float64s, bool]]:
    """Each match's name, each unit's value in it, and whether it is among users of like taste."""
    histories = scale.histories
    if histories.moment is not None:
        yield "date", scale.one_of_each(histories.moment), True
    if histories.time is not None:
        time = scale.one_of_each(histories.time)
        yield "hour", time % (7 * DAY), False
        yield "time-of-day", time % DAY, True
        if scale.name == ACROSS:
            yield "tenure", time - histories.time[histories.starts[scale.user]], True
    yield "experience", scale.means(_places(histories.user)[0].astype(float)), True
    before, after = _places(scale.sequence)  # a checkout is last, however long the visit
    yield "place", before * MAX_LAG + np.minimum(after, MAX_LAG - 1), False


def _taste_clusters(scale: Scale, vectors: Float64s, rng: np.random.Generator) -> Int64s:
    """Each user's nearest centre, by the cosine of their sums of centred item vectors.

    Each centre is the user least like the centres before, so that no community goes without one.
    """
    shape = scale.histories.n_users, len(vectors)
    chosen = csr_array((np.ones(len(scale.item)), (scale.user[scale.unit], scale.item)), shape)
    tastes = normalised(chosen @ (vectors - vectors[scale.item].mean(axis=0)))
    centres = [int(rng.integers(len(tastes)))]
    similarity = np.where(tastes.any(axis=1), -1.0, 1.0)  # to the nearest centre
    # Cosines are rounded, so that ties fall the same way on every machine.
    while len(centres) < min(len(tastes) // _USERS_A_CLUSTER, DIMENSIONS):
        similarity = np.maximum(similarity, (tastes @ tastes[centres[-1]]).round(9))
        centres.append(int(np.argmin(similarity)))
    return np.asarray(np.argmax((tastes @ tastes[centres].T).round(9), axis=1))


def _places(owner: Int64s | Int32s) -> tuple[Int64s, Int64s]:
    """How many of its owner's entries come before each, and how many after."""
    starts, index = run_starts(owner), np.arange(len(owner))
    run = expand(starts)
    return index - starts[run], starts[run + 1] - 1 - index


def _nearest_of_others(
    user: Int32s, key: Int64s | Float64s, cell: Int64s, rng: np.random.Generator
) -> list[Int64s]:
    """Another user's next or last unit in the order of cell and key, and then the other one."""
    mixed = rng.permutation(len(user))
    rising = mixed[np.lexsort((key[mixed], cell[mixed]))]
    # In that order, a run of one user's units is flanked by other users'.
    starts = run_starts(user[rising])
    run = expand(starts)
    sides = np.empty((2, len(user)), np.int64)
    sides[:, rising] = rising[starts[run] - 1], rising[starts[run + 1] % len(user)]
    is_before = rng.random(len(user)) < 0.5
    both = [np.where(side, sides[0], sides[1]) for side in (is_before, ~is_before)]
    return both if len(user) < _ENOUGH_UNITS else both[:1]
