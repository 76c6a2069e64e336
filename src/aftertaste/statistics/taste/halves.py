"""The two-halves test: vectors from other users, the crowd taken out, and then the comparisons."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from aftertaste.runtime.arrays import Float32s, Float64s, Int64s, bin_sums, ranges
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads
from aftertaste.statistics.taste import crowd, fading, matching, vectors
from aftertaste.statistics.taste.choices import Choices, rating_surprises

FOLDS = 4
_ENOUGH_USERS, _ENOUGH_CHOICES = 1000, 100_000  # once both are tested, the other folds only teach
_TREND_Z = 2.5


@dataclass(frozen=True, eq=False)
class Halves:
    """The users who are tested, with a vector for each of their choices in three forms."""

    choices: Choices
    fold: Int64s  # of each user
    with_trends: Float32s  # less what users of like activity choose
    earlier: Float32s  # also less what others choose at that hour, and chose just before
    later: Float32s  # the same with just after, since a shared mean would be a shared error
    window: int | None  # the number of those choices of others; None where no trend shows
    profiles: Float32s  # of all users, tested or not: their sum of the first fold's vectors

    @classmethod
    def of(
        cls,
        choices: Choices,
        seed: int,
        *,
        rating: Float64s | None = None,
        lasting: bool = True,
        everyone: bool = False,
    ) -> "Halves":
        """Learn vectors for each fold of users from the other folds, and take the crowd out.

        Args:
            choices: The histories.
            seed: Starts the solver.
            rating: One for each choice. The vectors then say what is liked, not what is chosen.
            lasting: If false, vectors are also learnt from what goes together only for a moment.
            everyone: Test every fold, even if fewer would be precise enough.
        """
        fold = np.arange(choices.n_users) * FOLDS // choices.n_users
        edges = _fold_edges(choices, fold, lasting, everyone)
        blocks = (vectors.Blocks.quarters if lasting else vectors.Blocks.single)(choices)
        surprise, quality = (None, None) if rating is None else rating_surprises(choices, rating)
        quality_terms = None if quality is None else crowd.Terms.of(np.vander(quality, 3))
        timeline = crowd.Timeline.of(choices)

        def learn(users: tuple[int, int]) -> _Fold:
            random = generator(seed, "taste", "solver", users[0])
            teaching = fold != fold[users[0]]
            features = vectors.item_vectors(choices, blocks, teaching, surprise, random)
            if surprise is not None and quality_terms is not None:
                # Raters differ in how closely they follow quality, which is no taste.
                quality_terms.subtract(features)
                features *= surprise.astype(np.float32)[:, None]
            return _Fold.of(choices, users, features, timeline)

        folds = list(map_threads(learn, list(pairwise(edges)), task_bytes=250 * len(choices)))
        window = None if timeline is None else _choose_window(folds, timeline)
        tested = choices.where(choices.user < edges[-1])
        forms = np.empty((3, len(tested), vectors.DIMENSIONS), np.float32)
        terms = crowd.activity_terms(tested)
        for each in folds:
            rows = slice(each.indptr[0], each.indptr[-1])
            forms[0, rows], forms[1:, rows] = each.with_trends, each.features
            if timeline is not None and window is not None:
                forms[1, rows] -= each.neighbours(timeline, -window)
                forms[2, rows] -= each.neighbours(timeline, window)
            activity = crowd.Terms.of(terms[rows])
            for form in forms:
                activity.subtract(form[rows])
        return cls(
            tested, fold[: edges[-1]], forms[0], forms[1], forms[2], window, folds[0].profiles
        )

    def gap(self) -> tuple[int, bool]:
        """The choices to leave out between the parts, and whether likeness is level beyond them."""
        indptr, visit_start = self.choices.indptr, self.choices.visit_start
        sums = fading.likeness_by_lag(indptr, visit_start, self.earlier, self.later)
        return fading.choose_gap(sums)

    def rates(self, parts: matching.Parts, trends: bool = False) -> Float64s:
        """Each user's share of comparisons won, NaN without any. `trends` leaves those in."""
        groups = matching.groups(self.choices, parts, self.fold, by_time=not trends)
        forms = (self.with_trends,) * 2 if trends else (self.earlier, self.later)
        rates = np.full(self.choices.n_users, np.nan)
        rates[parts.user] = matching.win_rates(self.choices, parts, groups, forms[0], forms[1])
        return rates

    def without_returns(self, gap: int) -> "Halves":
        """Without the later choices just after a repeat, from which a chain would start again.

        Where most events are repeats, the reach is cut so that a quarter of the choices stay.
        """
        since = self.choices.since_return
        kept = since > min(gap, np.quantile(since, 0.75) - 1)
        return self if kept.all() else replace(self, later=self.later * kept[:, None])

    def without_largest(
        self, parts: matching.Parts, items: int, users: int
    ) -> tuple["Halves", matching.Parts]:
        """Without the items and users that add most to the likeness of earlier and later parts."""
        sides = [
            (self.earlier, parts.earlier_start, parts.earlier_stop),
            (self.later, parts.later_start, parts.later_stop),
        ]
        sums = [matching.part_sums(*side) for side in sides]
        scale = np.maximum(np.prod(np.linalg.norm(sums, axis=2), axis=0, dtype=float), 1e-300)
        added = np.zeros(self.choices.n_items)
        for (features, start, stop), other in zip(sides, sums[::-1], strict=True):
            positions, row = ranges(start, stop - start), np.repeat(range(len(start)), stop - start)
            fit = np.einsum("ij,ij->i", features[positions], other[row]) / scale[row]
            added += bin_sums(self.choices.item[positions], fit, len(added))
        kept = ~np.isin(self.choices.item, np.argsort(-added, kind="stable")[:items])[:, None]
        likeness = np.einsum("ij,ij->i", *sums)
        rank = np.argsort(np.argsort(-likeness, kind="stable"))
        rest = replace(self, earlier=self.earlier * kept, later=self.later * kept)
        return rest, parts.where(rank >= users)


@dataclass(frozen=True, eq=False)
class _Fold:
    """One fold's own choices, and what they need of everybody else's."""

    indptr: Int64s
    with_trends: Float32s
    features: Float32s  # less the calendar's part
    totals: Float32s  # running sums along the timeline, over all users
    profiles: Float32s

    @classmethod
    def of(
        cls,
        choices: Choices,
        users: tuple[int, int],
        features: Float32s,
        timeline: crowd.Timeline | None,
    ) -> "_Fold":
        indptr = choices.indptr[users[0] : users[1] + 1]
        rows = slice(indptr[0], indptr[-1])
        crowd.subtract_strata(features, choices)
        with_trends = features[rows].copy()
        profiles = crowd.cell_sums(choices.user, features, choices.n_users).astype(np.float32)
        crowd.subtract_calendar(features, choices)
        totals = features[:0].copy() if timeline is None else timeline.totals(features)
        return cls(indptr, with_trends, features[rows].copy(), totals, profiles)

    def neighbours(self, timeline: crowd.Timeline, window: int) -> Float32s:
        return timeline.neighbours(self.indptr, self.features, self.totals, window)

    def foretold(self, timeline: crowd.Timeline, window: int) -> Float64s:
        """For each user, how well the others' choices just before fit the user's own."""
        fit = np.einsum("ij,ij->i", self.features, self.neighbours(timeline, -window))
        return np.add.reduceat(fit, self.indptr[:-1] - self.indptr[0], dtype=float)


def _fold_edges(choices: Choices, fold: Int64s, lasting: bool, everyone: bool) -> list[int]:
    """The first user of each fold that is tested, and then the first who is not."""
    usable = matching.can_be_split(choices, fading.SHORTEST_GAP) | (not lasting)
    edges = [0]
    for edge in np.cumsum(np.bincount(fold)).tolist():
        lengths = choices.lengths[: edges[-1]][usable[: edges[-1]]]
        if everyone or len(lengths) < _ENOUGH_USERS or lengths.sum() < _ENOUGH_CHOICES:
            edges.append(edge)
    return edges


def _choose_window(folds: list[_Fold], timeline: crowd.Timeline) -> int | None:
    """The widest window, or none, that no narrower one clearly beats at foretelling a choice."""
    fits = [
        np.concatenate([fold.foretold(timeline, window) for fold in folds])
        for window in crowd.WINDOWS
    ]
    fits.insert(0, np.zeros(len(fits[0])))
    return next(
        window
        for index, window in enumerate((None, *crowd.WINDOWS))
        if all(fading.z_score(finer - fits[index]) < _TREND_Z for finer in fits[index + 1 :])
    )
