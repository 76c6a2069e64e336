"""The mood model: two slow hidden states put each user's own events in order.

One mood is for the quality of what is chosen, the other for how generously it is rated. Each is an
AR(1) process m, seen through noise as z, where ε and η are standard normal:

    m_t = ρ m_(t−1) + √(1 − ρ²) ε_t        z_t = √strength m_t + √(1 − strength) η_t

ρ is 1 at a tied time, `persistence` within a session, `carry_over` between sessions, and 0 for a
new user. The higher a place's z, the higher the quality, or the rating, of the event put there.
"""

from collections.abc import Callable, Mapping

import numpy as np

from aftertaste.inference.sums import ratio
from aftertaste.log.grouping import expand
from aftertaste.papers.memory.series import Series, in_place
from aftertaste.runtime.arrays import Float64s, Int64s, Out, UInt8s, UInt32s, UInt64s, starts_of
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import branch, draw_uniform, stream_key
from aftertaste.runtime.tasks import map_threads
from aftertaste.simulation.rating_histories import (
    NEW_SESSION,
    SAME_SESSION,
    SERIES,
    MemorySummary,
    RatingHistories,
)

Parameters = Mapping[str, float | None]

# Each parameter's range. The last two are None for a log that has no such steps.
_MOOD_RANGES = {"strength": (0, 1), "persistence": (-1, 1), "carry_over": (-1, 1)}
RANGES = {f"{series}_{name}": limits for series in SERIES for name, limits in _MOOD_RANGES.items()}

# A point of the search has the parameters in the order of `RANGES`, with each persistence as its
# inverse hyperbolic tangent, which spreads the values near 1.
_START = np.array([0.5, 1.5, 0.1, 0.2, 1.5, 0.1])
_LOWEST, _HIGHEST = np.tile([0, -3, -1], 2), np.tile([1, 3, 1], 2)
_DIFFERENCES = np.tile([0.05, 0.2, 0.1], 2)  # for the Jacobian: wide, since ranks change in jumps
_STEP_LIMITS = (6 * _DIFFERENCES, 1.5 * _DIFFERENCES)  # of a step, and of a second try
_ROUNDS = 6  # of Gauss–Newton, at most
_MATCHED_DURATIONS = [1, 2, 3, 5, 8, 13, 21]  # at which their cumulative share is a moment
_MATCHED_LAGS = (4, 16)  # at which the autocorrelation is a moment
_PAIR_STRIDE = 2  # every second pair at such a lag is used, to save time
_MEMORY_WEIGHT, _CORRELATION_WEIGHT = 2.0, 0.3  # of those moments; a duration has 1
_RIDGE = 0.002  # towards `_START`: it holds still what the log says nothing about


class MoodOrdering:
    """One draw of the model's randomness, which any parameters turn into an order of events.

    The quality mood ranks a user's places, which are then cut into about √L bands, as the user's
    events are by quality. Within a band the rating mood ranks the places, and rating the events.
    """

    def __init__(self, histories: RatingHistories, key: np.uint64) -> None:
        self._steps, self._user = histories.steps, expand(histories.starts)
        # ε and η of quality, ε and η of rating, and a tie-break for each of the two series.
        noise = np.empty((3, 2, len(histories)))
        for stream, (first, second) in enumerate(noise):
            own_key = stream_key(int(key), stream)
            draw_normal_pairs(histories.starts, histories.user_hashes, own_key, first, second)
        self._noise = dict(zip(SERIES, noise, strict=False))
        lengths = np.diff(histories.starts)
        bands = np.round(np.sqrt(lengths)).astype(np.int64)
        rank = np.arange(len(histories)) - histories.starts[self._user]
        # The band of each rank. Bands are numbered on from user to user.
        self._band = starts_of(bands)[self._user] + rank * bands[self._user] // lengths[self._user]
        quality, rating = (
            _sort_key(histories.series[name].scores, tie_breaks)
            for name, tie_breaks in zip(SERIES, noise[2], strict=True)
        )
        # The events by user, band of quality and rating, as `order` sorts the places.
        by_quality = np.argsort(self._user + quality)
        self._events = by_quality[np.argsort(self._band + rating[by_quality])]

    def order(self, parameters: Parameters) -> UInt32s:
        """For each place, the place whose event comes to stand there."""
        places: Int64s = np.argsort(self._user + self._latent_keys("quality", parameters))
        places = places[np.argsort(self._band + self._latent_keys("rating", parameters)[places])]
        order = np.empty(len(places), np.uint32)
        order[places] = self._events
        return order

    def _latent_keys(self, series: str, parameters: Parameters) -> Float64s:
        """Each place's z, as a key to sort by."""
        strength, persistence, carry_over = (
            parameters[f"{series}_{name}"] or 0.0 for name in _MOOD_RANGES
        )
        # A mood stands still while the clock does, so no ordering of tied times can change M.
        kept = np.array([1.0, persistence, carry_over, 0.0])  # ρ, by kind of step
        shocks, noise = self._noise[series]
        moods = np.empty(len(noise))
        _autoregress(self._steps, kept, np.sqrt(1 - kept**2), shocks, moods)
        return _squeezed(np.sqrt(strength) * moods + np.sqrt(1 - strength) * noise)


def calibrate(histories: RatingHistories, seed: int) -> dict[str, float | None]:
    """The method of simulated moments, on M, durations, longer lags and steps between sessions."""
    ordering = MoodOrdering(histories, stream_key(seed, "mood fit"))
    pairs = _lagged_pairs(histories)
    identified = np.tile([True, SAME_SESSION in histories.steps, NEW_SESSION in histories.steps], 2)

    def parameters(point: Float64s) -> dict[str, float | None]:
        values = [np.tanh(x) if index % 3 == 1 else x for index, x in enumerate(point)]
        return {
            name: float(value) if is_identified else None
            for name, value, is_identified in zip(RANGES, values, identified, strict=True)
        }

    def moments(order: UInt32s) -> Float64s:
        return np.concatenate([_moments(each, order, pairs) for each in histories.series.values()])

    target = moments(in_place(len(histories)))

    def residuals_at(point: Float64s) -> Float64s:
        simulated = moments(ordering.order(parameters(point)))
        return np.append(np.nan_to_num(simulated - target), _RIDGE * (point - _START))

    return parameters(_search(residuals_at).round(4))


def _search(residuals_at: Callable[[Float64s], Float64s]) -> Float64s:
    """Gauss–Newton steps within the bounds: few and long, since each costs seven simulations."""
    from scipy.optimize import lsq_linear  # slow to import

    point, residuals = _START, residuals_at(_START)
    for _ in range(_ROUNDS):
        differences = np.where(point + _DIFFERENCES > _HIGHEST, -_DIFFERENCES, _DIFFERENCES)
        shifted = np.array(list(map_threads(residuals_at, list(point + np.diag(differences)))))
        jacobian = (shifted - residuals).T / differences
        for most in _STEP_LIMITS:
            bounds = (np.clip(limit - point, -most, most) for limit in (_LOWEST, _HIGHEST))
            step = lsq_linear(jacobian, -residuals, tuple(bounds), method="bvls").x
            tried = np.clip(point + step, _LOWEST, _HIGHEST)
            if np.square(found := residuals_at(tried)).sum() < np.square(residuals).sum():
                point, residuals = tried, found
                break
        else:
            break
        if np.all(np.abs(step) < _DIFFERENCES / 2):
            break
    return point


def _lagged_pairs(histories: RatingHistories) -> list[tuple[Int64s, Int64s]]:
    """Pairs of places: across a session break, and then at each longer lag."""
    breaks = np.flatnonzero(histories.steps == NEW_SESSION)
    user = expand(histories.starts)
    pairs = [(breaks - 1, breaks)]
    for lag in _MATCHED_LAGS:
        earlier = np.flatnonzero(user[lag:] == user[:-lag])[::_PAIR_STRIDE]
        pairs.append((earlier, earlier + lag))
    return pairs


def _moments(series: Series, order: UInt32s, pairs: list[tuple[Int64s, Int64s]]) -> Float64s:
    """The weighted moments of a series in this order: M, correlations at `pairs`, durations."""
    summary, scores, repeats = MemorySummary.of(series, order), series.scores[order], series.repeats
    correlations = []
    for earlier, later in pairs:
        products = scores[earlier] * scores[later]
        counted = ~np.isnan(products)
        if repeats.possible.any():
            counted &= repeats.last_items[order[earlier]] != repeats.first_items[order[later]]
        correlations.append(ratio(products[counted].sum(), np.count_nonzero(counted)))
    durations = summary.cumulative(_MATCHED_DURATIONS[-1] + 1)[_MATCHED_DURATIONS]
    weighted = _MEMORY_WEIGHT * summary.memory, _CORRELATION_WEIGHT * np.array(correlations)
    return np.hstack([*weighted, durations])


def _sort_key(scores: Float64s, noise: Float64s) -> Float64s:
    """Equal values, and missing ones, fall at random: the real order must leave no trace."""
    return _squeezed(np.where(np.isnan(scores), noise, scores + 1e-4 * noise))


def _squeezed(values: Float64s) -> Float64s:
    """Into (−½, ½), so that one sort of group + value ranks within every group."""
    return values / (2 + 2 * np.abs(values))


@kernel
def draw_normal_pairs(
    starts: Int64s, hashes: UInt64s, key: np.uint64, first: Out[Float64s], second: Out[Float64s]
) -> None:
    """Fill `first` and `second` with standard normal values, by Marsaglia's polar method.

    Each user's events begin at `starts`, and have a stream of their own, from `key` and `hashes`.
    """
    for user in range(len(hashes)):
        state = branch(key, hashes[user])
        for place in range(starts[user], starts[user + 1]):
            x = y = square = 0.0
            while not 0 < square < 1:
                state, x = draw_uniform(state)
                state, y = draw_uniform(state)
                x, y = 2 * x - 1, 2 * y - 1
                square = x * x + y * y
            scale = np.sqrt(-2 * np.log(square) / square)
            first[place], second[place] = x * scale, y * scale


@kernel
def _autoregress(
    steps: UInt8s, kept: Float64s, renewed: Float64s, shocks: Float64s, moods: Out[Float64s]
) -> None:
    """Fill `moods` with m, given each event's kind of step in `steps` and its ε in `shocks`.

    `kept` and `renewed` hold ρ and √(1 − ρ²) for each kind of step.
    """
    mood = 0.0
    for place in range(len(steps)):
        mood = kept[steps[place]] * mood + renewed[steps[place]] * shocks[place]
        moods[place] = mood
