"""The preference model of Hou et al. (2014), their equations 2 and 3.

    quality   q_t ~ N(q_(t−1), σ_SS²), from the middle of the scale
    rating    r_t ~ N(q_t, σ_RS²), rounded to the nearest rating that the log has

A value outside the scale is drawn again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aftertaste.log.log import Log
from aftertaste.papers.memory import biases
from aftertaste.papers.memory.blocks import GlobalStats
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s, Out, UInt64s
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.streams import branch, draw_below, draw_normal, stream_key
from aftertaste.simulation.rating_histories import NO_VARIATION

Sigmas = Sequence[float | Float64s]  # σ_SS and σ_RS, for all users or for each

_SEARCH_RADIUS = 1024  # places either side, in order of quality, where an unused item is looked for


def fitted_sigmas(totals: Arrays, plan: MemoryPlan, global_stats: GlobalStats) -> dict[str, float]:
    """The standard deviations of the two biases, from the sums of `biases.summarise_block`."""
    found = dict(
        biases.answer(totals, plan, global_stats).tables["biases"]["bias", "sigma"].iter_rows()
    )
    if found["selecting"] is None:
        raise Unsupported(NO_VARIATION["quality"])
    return {"sigma_ss": found["selecting"], "sigma_rs": found["rating"]}


def scale_of(log: Log) -> Float64s:
    """The ratings that occur, rising: whole stars, half stars or whatever the log has."""
    scale = pl.Series(log.rating).unique().drop_nans().sort().to_numpy()
    if len(scale) < 2:
        raise Unsupported(NO_VARIATION["rating"])
    return scale


def simulate_series(
    starts: Int64s,
    user_hashes: UInt64s,
    sigmas: Sigmas,
    scale: Float64s,
    seed: int,
) -> dict[str, Float64s]:
    """The series `quality` and `rating`. `scale` holds the possible ratings, rising."""
    sigma_ss, sigma_rs = (np.full(len(user_hashes), sigma, float) for sigma in sigmas)
    quality, rating = np.empty((2, starts[-1]))
    key = stream_key(seed, "markov")
    _walk(starts, user_hashes, key, sigma_ss, sigma_rs, scale[0], scale[-1], quality, rating)
    return {"quality": quality, "rating": scale[_nearest(scale, rating)]}


@dataclass(frozen=True, eq=False)
class ItemsByQuality:
    """The rated items in order of quality, to give names to simulated qualities."""

    items: Int32s
    qualities: Float64s  # the distinct ones
    firsts: Int64s  # where the items of each quality start

    @classmethod
    def of(cls, quality: Float64s) -> "ItemsByQuality":
        items = np.argsort(quality, kind="stable")[: np.count_nonzero(~np.isnan(quality))]
        qualities, firsts = np.unique(quality[items], return_index=True)
        return cls(items.astype(np.int32), qualities, np.append(firsts, len(items)))

    def pick(self, starts: Int64s, user_hashes: UInt64s, wanted: Float64s, seed: int) -> Int32s:
        """The item nearest to each quality, or a near one if its user has that already."""
        places = np.empty(len(wanted), np.int32)
        owners = np.full(len(self.items), -1, np.int32)
        nearest, key = _nearest(self.qualities, wanted), stream_key(seed, "markov items")
        _pick(starts, user_hashes, key, nearest, self.firsts, owners, places)
        return self.items[places]


def _nearest(rising: Float64s, values: Float64s) -> Int64s:
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, values)


@helper
def _draw_inside(
    state: np.uint64, mean: float, sigma: float, low: float, high: float
) -> tuple[np.uint64, float]:
    while True:
        state, normal = draw_normal(state)
        if low <= mean + sigma * normal <= high:
            return state, mean + sigma * normal


@kernel
def _walk(
    starts: Int64s,
    user_hashes: UInt64s,
    key: np.uint64,
    sigma_ss: Float64s,
    sigma_rs: Float64s,
    low: float,
    high: float,
    qualities: Out[Float64s],
    ratings: Out[Float64s],
) -> None:
    """Fill in `qualities` and `ratings`, which stay from `low` to `high`.

    Each user has the events from their entry of `starts`, their own σ, and a random stream from
    `key` and their hash.
    """
    for user in range(len(user_hashes)):
        state, quality = branch(key, user_hashes[user]), (low + high) / 2
        for place in range(starts[user], starts[user + 1]):
            state, quality = _draw_inside(state, quality, sigma_ss[user], low, high)
            state, rating = _draw_inside(state, quality, sigma_rs[user], low, high)
            qualities[place], ratings[place] = quality, rating


@kernel
def _pick(
    starts: Int64s,
    user_hashes: UInt64s,
    key: np.uint64,
    nearest: Int64s,
    firsts: Int64s,
    owners: Out[Int32s],
    places: Out[Int32s],
) -> None:
    """Give each event a place in the order of quality, as near as can be to the one it wants.

    Args:
        starts, user_hashes, key: As for `_walk`.
        nearest: Each event's distinct quality, whose items start at `firsts`.
        owners: Scratch, one a place, which starts as −1: the last user to have taken it.
        places: The result, for each event.
    """
    for user in range(len(user_hashes)):
        state = branch(key, user_hashes[user])
        for event in range(starts[user], starts[user + 1]):
            first = firsts[nearest[event]]
            state, offset = draw_below(state, firsts[nearest[event] + 1] - first)
            chosen = first + offset
            for tried in range(1, 2 * _SEARCH_RADIUS):
                place = first + offset + (tried // 2 if tried % 2 else -(tried // 2))
                if 0 <= place < len(owners) and owners[place] != user:
                    chosen = place
                    break
            owners[chosen], places[event] = user, chosen
