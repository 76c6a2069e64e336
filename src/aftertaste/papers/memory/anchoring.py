"""Does the previous item pull this rating, once this item and this session are accounted for?

Rating and anchor (the previous item's quality) both lose their item and session fixed effects.
Items span all blocks, so their effects are fitted in rounds, by alternating means. The slope of
one residual on the other errs only by the product of what the rounds leave in each.

With r and a those residuals, and n the number of such ratings that an item has,

    anchoring    = Σ r (a + `_noise_correction`) / Σ a²
    carry-over   = Σ e_t e_(t−1) / Σ (the session's mean of e²),  where e = r / √(1 − 1/n)

The second is summed over neighbours in one session. A draw of the null shuffles e within sessions,
and puts that in place of r in the first numerator and of e in the second.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.inference.statistic import Measure
from aftertaste.inference.verdicts import ANCHORING_BAND
from aftertaste.nulls.null import Null, Replicate
from aftertaste.nulls.shuffle import Shuffler
from aftertaste.papers.memory.blocks import Block, SequenceStatistic, item_sums
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.series import first_places
from aftertaste.runtime.arrays import Arrays, Bools, Float64s, Int32s, Int64s
from aftertaste.runtime.streams import stream_key

ROUNDS = 3
_ROUNDING = 1e-18  # of a mean square, as a share of the scale's square


def is_wanted(plan: MemoryPlan) -> bool:
    return plan.has_preferences and plan.has_null(_null(plan))


def _null(plan: MemoryPlan) -> str:
    """A history without sessions counts as one."""
    return "session" if plan.has_sessions else "user"


@dataclass(frozen=True, eq=False)
class _Ratings:
    """A user's first ratings of items that follow another item in the same session."""

    places: Int64s  # in the block's histories
    opens: Bools  # whether each is its session's first
    values: Float64s  # two rows: the rating, and the anchor
    item_effects: Float64s  # of both, as fitted so far
    item_counts: Float64s  # of such ratings of each one's item; infinite until counted

    @classmethod
    def of(cls, block: Block) -> "_Ratings":
        histories = block.histories
        opens = histories.opens_visit
        if opens is None:
            opens = np.zeros(len(block), bool)
            opens[histories.starts[:-1]] = True
        rating, quality = block.series["rating"].values, block.series["quality"].values
        values = np.array([rating, np.roll(quality, 1)])
        usable = ~opens & ~np.isnan(values).any(axis=0)
        if block.same_item.possible.any():  # a second rating remembers the first
            usable &= first_places(histories.starts, histories.item) == np.arange(len(block))
        counts, effects = _item_effects(block)
        places = np.flatnonzero(usable & (counts > 1))
        first = np.diff(np.cumsum(opens)[places], prepend=0) > 0
        return cls(places, first, values.take(places, 1), effects.take(places, 1), counts[places])

    def session_means(self, rows: Float64s) -> Float64s:
        session = np.cumsum(self.opens) - 1
        sizes = np.bincount(session)
        return np.array([(np.bincount(session, row) / sizes)[session] for row in rows])

    def without_sessions(self) -> Float64s:
        """`values` less their session effects, which are fitted given the item effects."""
        return self.values - self.session_means(self.values - self.item_effects)


def _item_effects(block: Block) -> tuple[Float64s, Float64s]:
    """For each event, `_Ratings.item_counts` and the two rows of `_Ratings.item_effects`.

    Before the first round, an item's effects are its mean rating and zero.
    """
    global_stats = block.global_stats
    if global_stats.item_effects is not None:
        sums = global_stats.item_effects.take(block.histories.item, 1)
        return sums[0], sums[1:] / sums[0].clip(1)
    ratings = _mean_ratings(block, block.histories.item)
    return np.full(len(block), np.inf), np.array([ratings, np.zeros(len(block))])


def _mean_ratings(block: Block, items: Int32s) -> Float64s:
    assert block.global_stats.items is not None
    _, total, raters = block.global_stats.items
    return total[items] / raters[items].clip(1)


def item_effect_sums(block: Block) -> Arrays:
    ratings = _Ratings.of(block)
    rows = [np.ones(len(ratings.places)), *ratings.without_sessions()]
    items = block.histories.item[ratings.places]
    return item_sums("item_effects", items, rows, block.log.n_items)


def _noise_correction(block: Block, ratings: _Ratings) -> Float64s:
    """What cancels the slope that estimated qualities give by themselves.

    The other users' noise is both in an item's quality, which anchors the next rating, and in its
    fixed effect, which reaches that rating through the session's mean. Left alone, that gives a
    slope of up to one over the session's length.
    """
    histories = block.histories
    places, session = ratings.places, np.cumsum(ratings.opens)
    # How far the user's own rating moves the item's mean.
    own_pull = _mean_ratings(block, histories.item[places]) - block.series["quality"].values[places]
    anchors_next = np.diff(places, append=-1) == 1
    return -np.nan_to_num(own_pull) * anchors_next / (np.bincount(session)[session] - 1).clip(1)


@dataclass(frozen=True, eq=False)
class _Residuals:
    """What is left of a block's ratings, ready to be shuffled within sessions."""

    rescaled: Float64s  # e: the ratings' residuals, with equal variances
    weights: Float64s  # the anchors' residuals, with `_noise_correction`
    follows: Bools  # whether each but the first is in the same session as the one before
    observed_numerator: float  # of anchoring, on the log itself
    denominators: Float64s  # of anchoring, and of carry-over
    floor: float  # a denominator no larger than this is rounding
    shuffler: Shuffler

    @classmethod
    def of(cls, block: Block) -> "_Residuals":
        ratings = _Ratings.of(block)
        residual, anchor = ratings.without_sessions() - ratings.item_effects
        # A rare item's effect absorbs more of its ratings. Undoing that makes them exchangeable.
        rescaled, follows = residual / np.sqrt(1 - 1 / ratings.item_counts), ~ratings.opens[1:]
        weights = anchor + _noise_correction(block, ratings)
        variances = ratings.session_means(np.square([rescaled]))[0]
        shuffler = Shuffler.of(
            "session",
            np.searchsorted(ratings.places, block.histories.starts),
            block.histories.user_hashes,
            ratings.opens,
            None if block.history_strata is None else block.history_strata[ratings.places],
        )
        # In place, residuals and anchors have lost the same effects, so nothing needs undoing.
        numerator = np.einsum("i,i", residual, weights)
        denominators = np.array([np.square(anchor).sum(), variances[1:][follows].sum()])
        floor = _ROUNDING * len(rescaled) * block.global_stats.rating_span**2
        return cls(rescaled, weights, follows, numerator, denominators, floor, shuffler)

    def on_quality(self, replicate: Replicate) -> Arrays:
        numerator = self.observed_numerator
        if not replicate.is_observed:
            numerator = np.einsum("i,i", replicate.once(self._moved), self.weights)
        return {"quality": np.array([numerator, self.denominators[0], self.floor])}

    def on_rating(self, replicate: Replicate) -> Arrays:
        moved = self.rescaled if replicate.is_observed else replicate.once(self._moved)
        numerator = np.einsum("i,i,i", moved[1:], moved[:-1], self.follows, dtype=float)
        return {"rating": np.array([numerator, self.denominators[1], self.floor])}

    def _moved(self, replicate: Replicate) -> Float64s:
        key = stream_key(replicate.data.seed, "memory", "anchoring", replicate.index)
        return self.rescaled.take(self.shuffler.draw(key))


class _Slope(SequenceStatistic):
    """Its sums are the slope's numerator, its denominator, and the least one that counts."""

    band = ANCHORING_BAND

    def residuals(self, block: Block, null: Null) -> _Residuals | None:
        wanted = is_wanted(block.plan) and null.name == _null(block.plan)
        return block.once(_Residuals.of) if wanted else None

    def finish(self, sums: Float64s) -> float:
        return float(sums[0] / sums[1]) if sums[1] > sums[2] else np.nan


class Anchoring(_Slope):
    name, noun = "anchoring", "the slope of a rating on the previous item's quality"
    question = "Does the previous item's quality pull a rating?"
    higher = "A good item raises the next rating more"
    lower = "A good item lowers the next rating more"
    definition = (
        "Anchoring is the slope of a rating on the previous item's quality, with item and session "
        "fixed effects."
    )
    advice = "This is a correlation: vary the order in which items are shown to prove a cause."

    def prepare(self, data: Block, null: Null) -> Measure | None:
        residuals = self.residuals(data, null)
        return residuals.on_quality if residuals else None


class CarryOver(_Slope):
    name, noun = "carry_over", "the slope of a rating on the previous one"
    question = "Does the previous rating pull this one?"
    higher = "A high rating raises the next one more"
    lower = "A high rating lowers the next one more"
    definition = "Carry-over is the same slope on the previous rating."

    def prepare(self, data: Block, null: Null) -> Measure | None:
        residuals = self.residuals(data, null)
        return residuals.on_rating if residuals else None
