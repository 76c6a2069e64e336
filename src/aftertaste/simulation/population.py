"""New users for a simulation, drawn from a log's totals.

Neither class holds a user's id, a user's items or a user's times, so a saved model does not either.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from aftertaste.inference.sums import ratio
from aftertaste.log.columns import Columns
from aftertaste.log.grouping import count, expand
from aftertaste.log.histories import Histories
from aftertaste.log.log import Log
from aftertaste.log.sampling import sample_log, sample_users
from aftertaste.runtime.arrays import (
    Bools,
    Float64s,
    Int32s,
    Int64s,
    bin_sums,
    blocks_of,
    starts_of,
)
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import for_each
from aftertaste.simulation import planting
from aftertaste.simulation.planted import numbered_ids
from aftertaste.simulation.rating_histories import (
    MOST_FITTING_EVENTS,
    NEW_SESSION,
    NEW_USER,
    SAME_SESSION,
    SAME_TIME,
    rating_totals,
    steps_of,
)

BLOCK_EVENTS = 250_000  # that a thread takes at a time; each block has its own random stream

QUANTILES = (np.arange(200) + 0.5) / 200  # the levels at which a distribution is kept
_PRIOR_RATINGS = 3  # at the overall mean, which an item's own ratings must outweigh
_WEIGHT_ROUNDS = 20  # of the alternating scaling in `ChoiceTotals._weights`


@dataclass(frozen=True, eq=False)
class Timelines:
    """How many events users have, and when. Times are counted in the clock's ticks."""

    lengths: Int64s  # one a user, rising
    tie_shares: Float64s  # beside them: of the steps within sessions, those that take no time
    break_shares: Float64s  # beside them: of all steps, those that open a session
    arrivals: Float64s  # quantiles of a user's first time
    pauses: Float64s  # quantiles of the other steps within a session
    breaks: Float64s  # quantiles of the steps between sessions
    first_time: int  # in the unit of `Log.time`, as `tick` is
    tick: int  # the largest step of which all times since the first are multiples
    span: int  # from the first time to the last

    @classmethod
    def of(cls, log: Log, seed: int) -> "Timelines":
        histories = Histories.of(log, ties="file")
        times = None if log.time is None else log.time[histories.rows]
        steps = steps_of(histories.starts, times, histories.opens_visit)
        user, lengths = expand(histories.starts), count(log.user, log.n_users).astype(np.int64)
        ties, pauses, breaks = (
            count(user[steps == kind], log.n_users)
            for kind in (SAME_TIME, SAME_SESSION, NEW_SESSION)
        )
        shares = ties / np.maximum(ties + pauses, 1), breaks / np.maximum(ties + pauses + breaks, 1)
        by_length = np.lexsort((*shares, lengths))[np.count_nonzero(lengths == 0) :]
        chosen = sample_users(histories.user_hashes, MOST_FITTING_EVENTS, seed, histories.lengths)
        sampled = chosen[user]
        steps, first, tick, ticks = steps[sampled], 0, 1, np.zeros(np.count_nonzero(sampled))
        if times is not None and len(times):
            first = int(times[sampled].min())
            elapsed = (times[sampled] - first).view(np.uint64)
            tick = max(int(np.gcd.reduce(elapsed)), 1)
            ticks = (elapsed // np.uint64(tick)).astype(float)
        gaps = np.diff(ticks, prepend=0)
        return cls(
            lengths=lengths[by_length],
            tie_shares=shares[0][by_length],
            break_shares=shares[1][by_length],
            arrivals=_quantiles(ticks[steps == NEW_USER]),
            pauses=_quantiles(gaps[steps == SAME_SESSION]),
            breaks=_quantiles(gaps[steps == NEW_SESSION]),
            first_time=first,
            tick=tick,
            span=int(ticks.max(initial=0)),
        )

    def draw(self, blank: Log, seed: int) -> Log:
        """Fill a log that has no events with new users, each one's events together and in order.

        Every event is given the first item, and no rating.
        """
        # A new user's *profile* is the entry of `lengths` and of the shares that they take.
        profiles = generator(seed, "new users").permutation(len(self.lengths))
        starts = starts_of(self.lengths[profiles])
        time, opens = np.empty(starts[-1], np.int64), np.empty(starts[-1], bool)

        def fill(block: tuple[int, int]) -> None:
            rows = slice(starts[block[0]], starts[block[1]])
            random = generator(seed, "new times", block[0])
            ticks, opens[rows] = self._ticks(profiles[slice(*block)], random)
            time[rows] = (ticks.astype(np.uint64) * np.uint64(self.tick)).view(np.int64)
            time[rows] += self.first_time

        for_each(fill, blocks_of(starts, BLOCK_EVENTS))
        sessions = {blank.session_column: np.cumsum(opens)} if blank.session_column else {}
        return replace(
            blank,
            user=expand(starts),
            item=np.zeros(starts[-1], np.int32),
            user_ids=numbered_ids("simulated-", len(profiles)),
            time=None if blank.order == "file" else time,
            columns=Columns.of(pl.DataFrame(sessions)),
        )

    def _ticks(self, profiles: Int64s, random: np.random.Generator) -> tuple[Float64s, Bools]:
        """Each event's time, and whether it opens a session, for users with these profiles."""
        starts = starts_of(self.lengths[profiles])
        user, size, firsts = expand(starts), starts[-1], starts[:-1]
        opens = random.random(size) < self.break_shares[profiles][user]
        is_tied = random.random(size) < self.tie_shares[profiles][user]
        # A break is the shortest one seen, and a rest that shrinks if the log's span is too short.
        gaps = np.where(opens, self.breaks[0], random.choice(self.pauses, size) * ~is_tied)
        rests = opens * (random.choice(self.breaks, size) - self.breaks[0])
        gaps[firsts], rests[firsts], opens[firsts] = 0, 0, True
        room = np.maximum(self.span - bin_sums(user, gaps), 0)
        arrivals = np.interp(random.random(len(profiles)), QUANTILES, self.arrivals)
        arrivals = np.floor(np.minimum(arrivals, room))
        kept = np.minimum((room - arrivals) / np.maximum(bin_sums(user, rests), 1), 1)
        elapsed = np.cumsum(gaps + np.floor(rests * kept[user]))
        return np.minimum(elapsed + (arrivals - elapsed[firsts])[user], self.span), opens


@dataclass(frozen=True, eq=False)
class ChoiceTotals:
    """What users choose, which is by popularity alone, and how they rate it."""

    user_degrees: Int64s  # each user's distinct items, beside `Timelines.lengths`
    item_degrees: Int64s
    item_effects: Float64s  # how far each item is rated above the mean
    scale: Float64s  # the ratings that occur, rising
    scale_shares: Float64s  # of all ratings, those with each value
    user_spread: float  # standard deviation of the users' own effects on ratings
    noise_spread: float  # and of what is left
    unrated_share: float  # of the events

    @classmethod
    def of(cls, log: Log, seed: int) -> "ChoiceTotals":
        lengths, links = count(log.user, log.n_users), log.links
        by_length = np.lexsort((links.user_degrees, lengths))[np.count_nonzero(lengths == 0) :]
        totals, raters = rating_totals(log)
        mean = totals.sum() / raters.sum()
        effects = (totals - mean * raters) / (raters + _PRIOR_RATINGS)
        scale = pl.Series("rating", log.rating).drop_nans().value_counts().sort("rating")
        sample = sample_log(log, MOST_FITTING_EVENTS, seed)
        assert sample.rating is not None
        residuals = sample.rating - mean - effects[sample.item]
        is_rated = ~np.isnan(residuals)
        return cls(
            links.user_degrees[by_length].astype(np.int64),
            links.item_degrees.astype(np.int64),
            effects,
            scale["rating"].to_numpy(),
            scale["count"].to_numpy() / raters.sum(),
            *_spreads(sample.user[is_rated], residuals[is_rated]),
            float(1 - raters.sum() / len(log)),
        )

    def fill(self, log: Log, seed: int) -> Log:
        """Give items and ratings to the events that `Timelines.draw` made, in no meaningful order.

        A user's events beyond their distinct items repeat those, with the same ratings.
        """
        lengths = count(log.user, log.n_users)
        starts, degrees = starts_of(lengths), self.user_degrees[ranks_of(lengths)]
        cumulative = np.append(0, np.cumsum(self._weights()))
        item, rating = np.empty(len(log), np.int32), np.empty(len(log))

        def fill(block: tuple[int, int]) -> None:
            random, users = generator(seed, "new choices", block[0]), slice(*block)
            link_starts, event_starts = starts_of(degrees[users]), starts_of(lengths[users])
            chosen = _distinct_items(link_starts, cumulative, random)
            user = expand(event_starts)
            place, own = np.arange(len(user)) - event_starts[user], degrees[users][user]
            link = link_starts[user] + np.where(place < own, place, random.integers(own))
            rows = slice(starts[block[0]], starts[block[1]])
            item[rows] = chosen[link]
            rating[rows] = self._ratings(expand(link_starts), chosen, random)[link]

        for_each(fill, blocks_of(starts, BLOCK_EVENTS))
        return replace(log, item=item, rating=rating)

    def _weights(self) -> Float64s:
        """Weights that give items their degrees, though no user can draw an item twice.

        A user who makes t draws with replacement holds an item of weight w with the probability
        1 − exp(−wt). Each side's factors are scaled in turn to give that side's degrees.
        """
        degrees, which, items = np.unique(
            self.item_degrees, return_inverse=True, return_counts=True
        )
        rising = np.sort(self.user_degrees)
        groups = np.array_split(rising, min(len(rising), len(QUANTILES)))
        sizes, means = np.array([(len(group), group.mean()) for group in groups]).T
        weights, draws = degrees / self.item_degrees.sum(), means.copy()
        for _ in range(_WEIGHT_ROUNDS):
            draws *= means / (-np.expm1(-np.outer(draws, weights)) * items).sum(axis=1)
            reached = (-np.expm1(-np.outer(weights, draws)) * sizes).sum(axis=1)
            weights *= np.nan_to_num(ratio(degrees, reached))
        return weights[which]

    def _ratings(self, user: Int32s, item: Int32s, random: np.random.Generator) -> Float64s:
        """Item effect + user effect + noise, cut at the points that give the scale its shares."""
        liking = self.item_effects[item] + self.noise_spread * random.normal(size=len(item))
        liking += self.user_spread * random.normal(size=user[-1] + 1)[user]
        below = (ranks_of(liking) + 0.5) / len(liking)
        ratings = self.scale[np.searchsorted(np.cumsum(self.scale_shares)[:-1], below)]
        return np.where(random.random(len(item)) < self.unrated_share, np.nan, ratings)


def ranks_of(values: np.ndarray) -> Int64s:
    """Each value's place in rising order, from 0. Equal values keep their order."""
    ranks = np.empty(len(values), np.int64)
    ranks[np.argsort(values, kind="stable")] = np.arange(len(values))
    return ranks


def _distinct_items(starts: Int64s, cumulative: Float64s, random: np.random.Generator) -> Int32s:
    """Each user's items, by weight and without repeats. `cumulative` sums the weights from 0."""
    n_links, n_items = starts[-1], len(cumulative) - 1
    one_pool = np.zeros(n_links, np.int64), np.array([0, n_items], np.int64)
    key, chosen = random.integers(2**64, dtype=np.uint64), np.empty(n_links, np.int32)
    scratch = np.arange(n_links, dtype=np.int64), np.full(n_items, -1, np.int64)
    catalogue = np.arange(n_items, dtype=np.int32)
    planting.choose_items(starts, *one_pool, catalogue, cumulative, key, *scratch, chosen)
    return chosen


def _spreads(user: Int32s, residuals: Float64s) -> tuple[float, float]:
    """The standard deviations between and within users, by a one-way analysis of variance."""
    sizes = np.bincount(user)
    means = bin_sums(user, residuals)[user] / sizes[user]
    degrees_of_freedom = len(user) - np.count_nonzero(sizes)
    if not degrees_of_freedom:
        return 0.0, 1.0
    within = np.square(residuals - means).sum() / degrees_of_freedom
    return float(np.sqrt(max(residuals.var() - within, 0))), float(np.sqrt(within))


def _quantiles(values: Float64s) -> Float64s:
    return np.quantile(values if len(values) else [0.0], QUANTILES, method="inverted_cdf")
