"""The residual vector of each choice: its item's vector, less what confounders explain.

Users lie in four folds, and each fold's vectors are fitted on the other three. From a vector x,

    with_trends = x − the mean of its stratum
    earlier     = with_trends − the calendar's effect − the mean of others' choices just before
    later       = with_trends − the calendar's effect − the mean of others' choices just after

and activity is then regressed out of each. A user's earlier part is read in `earlier` and the later
part in `later`, since one mean for both would be an error that they share, and would look like
taste. Each has the shape (choices, DIMENSIONS).

For ratings, x is also multiplied by the choice's residual rating: the rating less the item's
quality and the user's leniency.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from aftertaste.patterns.taste import confounders, fading, matching, vectors
from aftertaste.patterns.taste.confounders import Regressors, Timeline
from aftertaste.patterns.taste.split import Parts, SplitHistories
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, Int64s, bin_sums, ranges
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

_FOLDS = 4
# Once both are tested, a rate's error is about a point, and the other folds are only fitted on.
_ENOUGH_USERS, _ENOUGH_CHOICES = 1000, 100_000
_BYTES_A_CHOICE = 250  # while one fold is fitted
_TREND_Z = 2.5  # standard errors: under 5% by chance, over the windows that are tried


@dataclass(frozen=True, eq=False)
class Residuals:
    """The users who are tested, with the three residual vectors of each of their choices."""

    split: SplitHistories
    fold: Int64s  # of each user
    with_trends: Float32s
    earlier: Float32s
    later: Float32s
    window: int | None  # how many choices of others are in each mean; None where no trend shows
    profiles: Float32s  # of all users, tested or not: their sum of the first fold's vectors

    @classmethod
    def of(
        cls,
        split: SplitHistories,
        seed: int,
        *,
        in_ratings: bool = False,
        lasting: bool = True,
        everyone: bool = False,
        lengths: Int64s | None = None,
    ) -> "Residuals":
        """Fit the vectors, and take the confounders out.

        Args:
            split: The histories.
            seed: Starts the solver.
            in_ratings: The vectors then say what is liked, not what is chosen.
            lasting: If false, vectors are also fitted on what goes together only for a moment.
            everyone: Test every fold, even if fewer would be precise enough.
            lengths: Test only so many of each user's first choices, two or more. The vectors are
                still fitted on all.
        """
        whole, histories = split, split.histories
        read = None if lengths is None else split.step < lengths[histories.user]
        split = whole if read is None else whole.take(read)
        timeline = Timeline.of(split)
        fold = np.arange(histories.n_users) * _FOLDS // histories.n_users
        bounds = _tested_folds(split, fold, lasting, everyone)
        stretches = (vectors.Stretches.quarters if lasting else vectors.Stretches.single)(whole)
        rating, quality = _residual_ratings(split) if in_ratings else (None, None)
        fitted = _residual_ratings(whole)[0] if in_ratings and read is not None else rating

        def fit(users: tuple[int, int]) -> _Fold:
            rng, training = generator(seed, "taste", "solver", users[0]), fold != fold[users[0]]
            found = vectors.item_vectors(histories, stretches, training, fitted, rng)
            found = found if read is None else found[read]
            if rating is not None and quality is not None:
                # Raters differ in how closely they follow quality, which is no taste.
                quality.subtract_fit(found)
                found *= rating.astype(np.float32)[:, None]
            return _Fold.of(split, users, found, timeline)

        task_bytes = _BYTES_A_CHOICE * len(histories)
        folds = list(map_threads(fit, list(pairwise(bounds)), task_bytes=task_bytes))
        window = None if timeline is None else _choose_window(folds, timeline)
        tested = split.take(split.histories.user < bounds[-1])
        forms = np.empty((3, len(tested.histories), vectors.DIMENSIONS), np.float32)
        with_trends, earlier, later = forms
        terms = confounders.activity_terms(tested)
        for each in folds:
            rows = slice(each.starts[0], each.starts[-1])
            with_trends[rows] = each.with_trends
            earlier[rows] = later[rows] = each.without_calendar
            if timeline is not None and window is not None:
                earlier[rows] -= each.window_means(timeline, -window)
                later[rows] -= each.window_means(timeline, window)
            activity = Regressors.of(terms[rows])
            for form in forms:
                activity.subtract_fit(form[rows])
        profiles = folds[0].profiles
        return cls(tested, fold[: bounds[-1]], with_trends, earlier, later, window, profiles)

    def gap(self) -> tuple[int, bool]:
        """The choices to leave out between the parts, and whether similarity is level beyond."""
        starts, visit_start = self.split.histories.starts, self.split.visit_start
        sums = fading.similarity_by_lag(starts, visit_start, self.earlier, self.later)
        return fading.choose_gap(sums)

    def rates(self, parts: Parts, trends: bool = False) -> Float64s:
        """The win rate of each user of `parts`, NaN without any. `trends` leaves those in."""
        groups = matching.matched_groups(self.split, parts, self.fold, by_time=not trends)
        earlier, later = (self.with_trends,) * 2 if trends else (self.earlier, self.later)
        return matching.win_rates(self.split.histories, parts, groups, earlier, later)

    def without_restarts(self, gap: int) -> "Residuals":
        """Without the later choices just after a repeat, from which a chain would start again.

        Where most events are repeats, the reach is cut so that a quarter of the choices stay.
        """
        since = self.split.since_repeat
        kept = since > min(gap, np.quantile(since, 0.75) - 1)
        return self if kept.all() else replace(self, later=self.later * kept[:, None])

    def without_top_items(self, parts: Parts, items: int) -> "Residuals":
        """Without the items that add most to the cosines of users' earlier and later parts."""
        item = self.split.histories.item
        sides = [
            (self.earlier, parts.earlier_start, parts.earlier_stop),
            (self.later, parts.later_start, parts.later_stop),
        ]
        sums = [matching.range_sums(*side) for side in sides]
        norms = np.maximum(np.prod(np.linalg.norm(sums, axis=2), axis=0, dtype=float), 1e-300)
        added = np.zeros(self.split.histories.n_items)
        for (form, start, stop), other_part in zip(sides, sums[::-1], strict=True):
            positions, row = ranges(start, stop - start), np.repeat(range(len(start)), stop - start)
            shares = np.einsum("ij,ij->i", form[positions], other_part[row]) / norms[row]
            added += bin_sums(item[positions], shares, len(added))
        kept = ~np.isin(item, np.argsort(-added, kind="stable")[:items])[:, None]
        return replace(self, earlier=self.earlier * kept, later=self.later * kept)


@dataclass(frozen=True, eq=False)
class _Fold:
    """The vectors of one fold's own choices, and what they need of everybody else's."""

    starts: Int64s  # of its users' histories
    with_trends: Float32s
    without_calendar: Float32s
    totals: Float32s  # running sums of that along the timeline, over all users
    profiles: Float32s

    @classmethod
    def of(
        cls,
        split: SplitHistories,
        users: tuple[int, int],
        found: Float32s,
        timeline: Timeline | None,
    ) -> "_Fold":
        """`found` has the vectors of all users' choices, and is overwritten."""
        histories = split.histories
        starts = histories.starts[users[0] : users[1] + 1]
        rows = slice(starts[0], starts[-1])
        confounders.subtract_strata(found, split.stratum)
        with_trends = found[rows].copy()
        profiles = confounders.cell_sums(histories.user, found, histories.n_users)
        confounders.subtract_calendar(found, histories)
        totals = found[:0].copy() if timeline is None else timeline.totals(found)
        return cls(starts, with_trends, found[rows].copy(), totals, profiles.astype(np.float32))

    def window_means(self, timeline: Timeline, window: int) -> Float32s:
        return timeline.window_means(self.starts, self.without_calendar, self.totals, window)

    def trend_fit(self, timeline: Timeline, window: int) -> Float64s:
        """For each user, the summed dot products of their choices with others' just before."""
        fit = np.einsum("ij,ij->i", self.without_calendar, self.window_means(timeline, -window))
        return np.add.reduceat(fit, self.starts[:-1] - self.starts[0], dtype=float)


def _tested_folds(split: SplitHistories, fold: Int64s, lasting: bool, everyone: bool) -> list[int]:
    """The first user of each fold that is tested, and then the first who is not."""
    usable = split.allows_gap(fading.SHORTEST_GAP) | (not lasting)
    bounds = [0]
    for bound in np.cumsum(np.bincount(fold)).tolist():
        lengths = split.histories.lengths[: bounds[-1]][usable[: bounds[-1]]]
        if everyone or len(lengths) < _ENOUGH_USERS or lengths.sum() < _ENOUGH_CHOICES:
            bounds.append(bound)
    return bounds


def _choose_window(folds: list[_Fold], timeline: Timeline) -> int | None:
    """The widest window, or none, that no narrower one clearly beats at predicting a choice."""
    fits = [
        np.concatenate([fold.trend_fit(timeline, window) for fold in folds])
        for window in confounders.WINDOWS
    ]
    fits.insert(0, np.zeros(len(fits[0])))
    return next(
        window
        for index, window in enumerate((None, *confounders.WINDOWS))
        if all(fading.z_score(finer - fits[index]) < _TREND_Z for finer in fits[index + 1 :])
    )


def _residual_ratings(split: SplitHistories) -> tuple[Float64s, Regressors]:
    """Each rating less its item's quality and its user's mean, and a quadratic in that quality.

    Quality is the shrunk mean of the other users' ratings, about their own means. The two sides of
    the cut are centred apart, or one would have to make up for the other.
    """
    user, item, rating = split.histories.user, split.histories.item, split.histories.rating
    assert rating is not None
    relative = _centred(rating, user)
    quality = (np.bincount(item, relative)[item] - relative) / (np.bincount(item)[item] + 1)
    residual = _centred(rating - quality, 2 * user + split.is_later)
    return residual, Regressors.of(np.vander(quality, 3))


def _centred(values: Float64s, group: Int32s) -> Float64s:
    return values - np.bincount(group, values)[group] / np.bincount(group)[group]
