"""The mood model: two slow hidden states put each user's own events in order.

One mood is for the quality of what is chosen, the other for how generously it is rated.
"""

from collections.abc import Callable, Mapping

import numpy as np

from aftertaste.inference.sums import ratio
from aftertaste.log.grouping import expand
from aftertaste.papers.memory.series import Series, in_place
from aftertaste.runtime.arrays import Float64s, Int64s, UInt32s, starts_of
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import map_threads
from aftertaste.simulation import mood_kernels
from aftertaste.simulation.tracks import NEW_SESSION, SAME_SESSION, SERIES, Score, Tracks

Parameters = Mapping[str, float | None]

# Each parameter's range. The last two are None for a log that has no such steps.
TRAITS = {"strength": (0, 1), "persistence": (-1, 1), "carry_over": (-1, 1)}
RANGES = {f"{series}_{trait}": limits for series in SERIES for trait, limits in TRAITS.items()}

# The search has the persistence as its inverse hyperbolic tangent, which spreads the values near 1.
_START = np.array([0.5, 1.5, 0.1, 0.2, 1.5, 0.1])
_LOWEST, _HIGHEST = np.tile([0, -3, -1], 2), np.tile([1, 3, 1], 2)
_NUDGES = np.tile([0.05, 0.2, 0.1], 2)  # wide, since ranks change in jumps
_STEP_LIMITS = (6 * _NUDGES, 1.5 * _NUDGES)  # of a step, and of the next try if it does not help
_ROUNDS = 6
_MATCHED_DURATIONS = [1, 2, 3, 5, 8, 13, 21]
_MATCHED_LAGS = (4, 16)
_PROBE_STRIDE = 2
_MEMORY_WEIGHT, _CORRELATION_WEIGHT = 2.0, 0.3
_PULL_TO_START = 0.002  # holds still what the log says nothing about


class Arrangement:
    """One draw of the model's randomness, which any parameters turn into an order of events.

    The quality mood ranks a user's places, which are then cut into about √L bands, as the user's
    events are by quality. Within a band the rating mood ranks the places, and rating the events.
    """

    def __init__(self, tracks: Tracks, key: np.uint64) -> None:
        self._steps, self._user = tracks.steps, expand(tracks.starts)
        noise = np.empty((3, 2, len(tracks)))
        for stream, (first, second) in enumerate(noise):
            own_key = stream_key(int(key), stream)
            mood_kernels.draw_pairs(tracks.starts, tracks.user_hashes, own_key, first, second)
        self._noise = dict(zip(SERIES, noise, strict=False))
        lengths = np.diff(tracks.starts)
        bands = np.round(np.sqrt(lengths)).astype(np.int64)
        rank = np.arange(len(tracks)) - tracks.starts[self._user]
        self._band = starts_of(bands)[self._user] + rank * bands[self._user] // lengths[self._user]
        quality, rating = (
            _sort_key(tracks.series[name].scores, tie_breaks)
            for name, tie_breaks in zip(SERIES, noise[2], strict=True)
        )
        by_quality = np.argsort(self._user + quality)
        self._events = by_quality[np.argsort(self._band + rating[by_quality])]

    def order(self, parameters: Parameters) -> UInt32s:
        """For each place, the place whose event comes to stand there."""
        places: Int64s = np.argsort(self._user + self._leaning("quality", parameters))
        places = places[np.argsort(self._band + self._leaning("rating", parameters)[places])]
        order = np.empty(len(places), np.uint32)
        order[places] = self._events
        return order

    def _leaning(self, series: str, parameters: Parameters) -> Float64s:
        strength, persistence, carry_over = (parameters[f"{series}_{t}"] or 0.0 for t in TRAITS)
        # A mood stands still while the clock does, so no ordering of tied times can change M.
        kept = np.array([1.0, persistence, carry_over, 0.0])
        shocks, noise = self._noise[series]
        moods = np.empty(len(noise))
        mood_kernels.follow(self._steps, kept, np.sqrt(1 - kept**2), shocks, moods)
        return _squeezed(np.sqrt(strength) * moods + np.sqrt(1 - strength) * noise)


def calibrate(tracks: Tracks, seed: int) -> dict[str, float | None]:
    """The method of simulated moments, on M, durations, longer lags and steps between sessions."""
    arrangement = Arrangement(tracks, stream_key(seed, "mood fit"))
    probes = _probes(tracks)
    shown = np.tile([True, SAME_SESSION in tracks.steps, NEW_SESSION in tracks.steps], 2)

    def parameters(point: Float64s) -> dict[str, float | None]:
        values = [np.tanh(x) if index % 3 == 1 else x for index, x in enumerate(point)]
        return {
            name: float(value) if is_shown else None
            for name, value, is_shown in zip(RANGES, values, shown, strict=True)
        }

    def moments(order: UInt32s) -> Float64s:
        return np.concatenate([_moments(each, order, probes) for each in tracks.series.values()])

    target = moments(in_place(len(tracks)))

    def misses(point: Float64s) -> Float64s:
        simulated = moments(arrangement.order(parameters(point)))
        return np.append(np.nan_to_num(simulated - target), _PULL_TO_START * (point - _START))

    return parameters(_search(misses).round(4))


def _search(misses: Callable[[Float64s], Float64s]) -> Float64s:
    """Gauss–Newton steps within the bounds: few and long, since each costs seven simulations."""
    from scipy.optimize import lsq_linear  # slow to import

    point, missed = _START, misses(_START)
    for _ in range(_ROUNDS):
        nudges = np.where(point + _NUDGES > _HIGHEST, -_NUDGES, _NUDGES)
        slopes = (np.array(list(map_threads(misses, list(point + np.diag(nudges))))) - missed).T
        for most in _STEP_LIMITS:
            bounds = (np.clip(limit - point, -most, most) for limit in (_LOWEST, _HIGHEST))
            step = lsq_linear(slopes / nudges, -missed, tuple(bounds), method="bvls").x
            tried = np.clip(point + step, _LOWEST, _HIGHEST)
            if np.square(found := misses(tried)).sum() < np.square(missed).sum():
                point, missed = tried, found
                break
        else:
            break
        if np.all(np.abs(step) < _NUDGES / 2):
            break
    return point


def _probes(tracks: Tracks) -> list[tuple[Int64s, Int64s]]:
    """Pairs of places: across a session break, and then at each longer lag."""
    breaks = np.flatnonzero(tracks.steps == NEW_SESSION)
    user = expand(tracks.starts)
    probes = [(breaks - 1, breaks)]
    for lag in _MATCHED_LAGS:
        earlier = np.flatnonzero(user[lag:] == user[:-lag])[::_PROBE_STRIDE]
        probes.append((earlier, earlier + lag))
    return probes


def _moments(series: Series, order: UInt32s, probes: list[tuple[Int64s, Int64s]]) -> Float64s:
    score, scores, repeats = Score.of(series, order), series.scores[order], series.repeats
    correlations = []
    for earlier, later in probes:
        products = scores[earlier] * scores[later]
        counted = ~np.isnan(products)
        if repeats.possible.any():
            counted &= repeats.last_items[order[earlier]] != repeats.first_items[order[later]]
        correlations.append(ratio(products[counted].sum(), np.count_nonzero(counted)))
    durations = score.cumulative(_MATCHED_DURATIONS[-1] + 1)[_MATCHED_DURATIONS]
    weighted = _MEMORY_WEIGHT * score.memory, _CORRELATION_WEIGHT * np.array(correlations)
    return np.hstack([*weighted, durations])


def _sort_key(scores: Float64s, noise: Float64s) -> Float64s:
    """Equal values, and missing ones, fall at random: the real order must leave no trace."""
    return _squeezed(np.where(np.isnan(scores), noise, scores + 1e-4 * noise))


def _squeezed(values: Float64s) -> Float64s:
    """Into (−½, ½), so that one sort of group + value ranks within every group."""
    return values / (2 + 2 * np.abs(values))
