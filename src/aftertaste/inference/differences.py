"""Whether segments differ, and which. Users are the independent units.

A segment's measure is a function of sums over its users. The products of each user's sums give the
covariance of all the measures, to first order, also where a user is in several segments (the delta
method). With x_us for user u's sums in segment s, and g_s for the measure's gradient there,

    cov(s, t) = Σ_u (g_s · x_us)(g_t · x_ut), with each g_s scaled by √(n / (n − 1)) for n users.

Each segment is then tested against the rest. Segments of items must also differ by more than random
sets of as many items would. Where segments of users differ in the length of their histories, a
measure must come at the matched lengths of `lengths.py`, or is left out of the test.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from aftertaste.inference.estimates import Estimate, Observations
from aftertaste.inference.lengths import Unmatched
from aftertaste.inference.segments import FEWEST_USERS, NONE, Segments
from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio
from aftertaste.inference.verdicts import verdict
from aftertaste.log.summaries import SparseSums
from aftertaste.runtime.arrays import Arrays, Bools, Float64s, Int32s, Int64s

_STEP = 1e-4  # of a finite difference, as a share of the sum's own scale
_FIGURES = "value low high standard_error difference difference_low difference_high p_value band"
MATCHING_COLUMNS = {"matched_length": pl.Float64, "unmatched": pl.String}
_SCHEMA = (
    {"measure": pl.String, "segment": pl.String, "users": pl.Int64}
    | dict.fromkeys(_FIGURES.split(), pl.Float64)
    | {"relative": pl.Boolean, "verdict": pl.String}
    | MATCHING_COLUMNS
)


@dataclass(frozen=True, eq=False)
class Contrasts:
    """One measure in every segment. Those with too few users have no figures."""

    values: Float64s  # one a segment
    covariance: Float64s  # segments × segments
    users: Int64s  # how many each segment has
    # The least variance that a test allows each, which is that of a random segment of its size. A
    # small segment's own variance is often too low, just when its value is.
    least_variances: Float64s
    offsets: Float64s | None = None  # what size alone adds to each value
    most_degrees: float = np.inf  # of freedom, if fewer than the users allow

    def __len__(self) -> int:
        return len(self.values)

    @property
    def testable(self) -> Bools:
        return (self.users >= FEWEST_USERS) & np.isfinite(self.values + self.covariance.diagonal())

    def estimate(self, segment: int) -> Estimate:
        if not self.testable[segment]:
            return Estimate()
        error = float(np.sqrt(max(self.covariance[segment, segment], 0)))
        degrees = float(min(self.users[segment] - 1, self.most_degrees))
        return Estimate(float(self.values[segment]), error, degrees)

    def difference(self, segment: int, reference: Bools) -> Estimate:
        """From the mean of the other segments in `reference`, each weighted by its users."""
        others = np.flatnonzero(reference & (np.arange(len(self)) != segment))
        if not self.testable[segment] or not len(others):
            return Estimate()
        used = np.append(segment, others)
        weights = np.append(1, -self.users[others] / self.users[others].sum())
        covariance = self.covariance[np.ix_(used, used)]
        shortfall = np.fmax(self.least_variances[used] - covariance.diagonal(), 0)
        variance = max(weights @ covariance @ weights, 0) + np.square(weights) @ shortfall
        values = self.values if self.offsets is None else self.values - self.offsets
        degrees = min(self.users[segment] - 1, self.users[others].sum() - 1, self.most_degrees)
        return Estimate(float(weights @ values[used]), float(np.sqrt(variance)), float(degrees))


def segment_sums(cells: SparseSums, segments: int) -> Arrays:
    """What `contrasts_of_sums` needs, which adds over blocks of whole users.

    A cell is one user in one segment, and its key is user × `segments` + segment.
    """
    (user, segment), width = np.divmod(cells.keys, segments), len(cells.sums)
    columns = segment * width + np.arange(width)[:, None]
    # Row u holds x_us for one segment s after another, each of them `width` sums long.
    by_user = csr_array(
        (cells.sums.ravel(), (np.tile(user, width), columns.ravel())),
        shape=(int(user.max(initial=0)) + 1, segments * width),
    )
    counted = cells.sums.any(axis=0)
    return {
        "totals": by_user.sum(axis=0).reshape(segments, width),
        "products": (by_user.T @ by_user).toarray(),
        "users": np.bincount(segment[counted], minlength=segments),
        "distinct_users": np.array([len(np.unique(user[counted]))]),
    }


def contrasts_of_sums(
    sums: Arrays, measure: Callable[[Float64s], float], item_cells: SparseSums | None = None
) -> Contrasts:
    """Of a measure that is any smooth function of a segment's sums, such as a ratio of two.

    For segments of items, `item_cells` holds the same sums with items in place of users.
    """
    totals, users = sums["totals"], sums["users"]
    products = sums["products"].reshape(*totals.shape, *totals.shape)
    gradients = np.array(
        [_gradient(measure, row, products[s, :, s]) for s, row in enumerate(totals)]
    )
    gradients *= np.sqrt(users / (users - 1).clip(1))[:, None]
    whole_products = products.sum(axis=(0, 2))
    gradient = _gradient(measure, totals.sum(axis=0), whole_products)
    # The whole log's variance, scaled up to a random sample of each segment's size.
    least = ratio(gradient @ whole_products @ gradient * sums["distinct_users"][0], users)
    if item_cells is not None:
        over_items = contrasts_of_sums(segment_sums(item_cells, len(totals)), measure)
        least = np.fmax.reduce(
            [least, over_items.least_variances, over_items.covariance.diagonal()]
        )
    values = np.array([measure(row) for row in totals], float)
    covariance = np.einsum("si,sitj,tj->st", gradients, products, gradients)
    return Contrasts(values, covariance, users, least)


def contrasts(
    observations: Observations, segment: Int32s, segments: int, items: Int32s | None = None
) -> Contrasts:
    """Of the observations' mean, given the segment of each. Those in `NONE` are left out.

    For segments of items, give the item of each too.
    """
    inside = segment != NONE
    kept = observations.where(inside)
    rows = [kept.value, np.ones(len(kept)) if kept.weight is None else kept.weight]

    def cells(units: Int32s) -> SparseSums:
        return SparseSums.of((units.astype(np.int64) * segments + segment)[inside], rows)

    return contrasts_of_sums(
        segment_sums(cells(observations.user), segments),
        lambda total: float(ratio(*total)),
        None if items is None else cells(items),
    )


def contrasts_between(estimates: Sequence[Estimate]) -> Contrasts:
    """Of independent estimates over users, such as those of different logs."""
    variances = np.square([each.standard_error for each in estimates])
    users = np.array([round(each.degrees_of_freedom) + 1 for each in estimates])
    values = np.array([each.value for each in estimates], float)
    return Contrasts(values, np.diag(variances), users, variances)


@dataclass(frozen=True)
class Question:
    """Whether one measure differs between the segments."""

    measure: str  # as a sentence names it, such as "the NDCG@10 of hybrid"
    contrasts: Contrasts
    band: float = 0.0  # smaller differences do not matter
    relative: bool = False  # whether its values read as percentages
    names: Mapping[str, Any] = field(default_factory=dict)  # further columns, such as the method
    like_with_like: bool = False  # whether its histories have matched lengths, cut or not
    matched_length: float | None = None  # the mean length that they were cut to, if they were
    unmatched: Unmatched | None = None  # if set, it describes the segments and is not tested

    def at_length(self, matched_length: float | None) -> "Question":
        """The same, known to be about histories of matched lengths."""
        return replace(self, like_with_like=True, matched_length=matched_length)

    @property
    def tested(self) -> Bools:
        """Whether each segment is compared in it."""
        return self.contrasts.testable & (self.unmatched is None)


def differences_table(
    labels: Sequence[str], questions: Sequence[Question], alpha: float
) -> pl.DataFrame:
    """A row for each measure and segment, with Bonferroni's correction for them all."""
    tests = sum(int(each.tested.sum()) for each in questions)
    rows = [
        {**each.names, "measure": each.measure, "segment": label, "relative": each.relative} | row
        for each in questions
        for label, row in zip(labels, _rows(each, tests, alpha), strict=True)
    ]
    names = {name: pl.String for each in questions for name in each.names}
    return pl.DataFrame(rows, schema=pl.Schema(names | _SCHEMA)).fill_nan(None)


def segment_answer(segments: Segments, questions: Sequence[Question], alpha: float) -> Answer:
    """The tables `segments` and `turnover`, from which a result's finding and figure are made.

    `Segments()` has nothing to compare. It gives the same figures as the table `over_users`.
    """
    if segments.unequal_lengths:
        questions = [q if q.like_with_like else replace(q, unmatched="length") for q in questions]
    table = differences_table(segments.labels, questions, alpha)
    if not segments.by:
        return Answer(tables={"over_users": table})
    tables = {
        "segments": table.insert_column(0, pl.Series("by", [segments.by] * len(table), pl.String))
    }
    if segments.turnover is not None:
        tables["turnover"] = segments.turnover
    return Answer(tables=tables, notes=list(segments.notes))


def _rows(question: Question, tests: int, alpha: float) -> Iterator[dict[str, Any]]:
    """A row for each segment, tested against the *reference*: the others that are not outliers.

    The clearest outlier leaves the reference, and the rest are tested again. Otherwise one segment
    that differs would pull the mean of the rest, and so flag them all.
    """
    found, band = question.contrasts, question.band
    reference = question.tested
    outliers: dict[int, Estimate] = {}

    def corrected(difference: Estimate) -> float | None:
        return min(difference.p_value() * tests, 1.0) if difference.is_defined else None

    while reference.sum() > 1:
        differences = {
            s: found.difference(s, reference) for s in np.flatnonzero(reference).tolist()
        }
        beyond = {
            segment: each
            for segment, each in differences.items()
            if verdict(each, corrected(each), band, alpha) == "present"
        }
        if not beyond:
            break
        if len(differences) > 2:  # of two that differ, neither is the outlier
            clearest = max(beyond, key=lambda s: _t_statistic(differences[s]))
            beyond = {clearest: beyond[clearest]}
        outliers |= beyond
        reference[list(differences if len(differences) == 2 else beyond)] = False
    for segment in range(len(found)):
        estimate = found.estimate(segment)
        difference = outliers.get(segment) or found.difference(segment, reference)
        p_value = corrected(difference)
        yield {
            "users": int(found.users[segment]), **estimate.columns(),
            "standard_error": estimate.standard_error,
            **difference.columns("difference", "difference_"),
            "p_value": p_value, "band": band, "verdict": verdict(difference, p_value, band, alpha),
            "matched_length": question.matched_length, "unmatched": question.unmatched,
        }  # fmt: skip


def _t_statistic(difference: Estimate) -> float:
    return abs(difference.value) / max(difference.standard_error, 1e-300)


def _gradient(
    measure: Callable[[Float64s], float], totals: Float64s, products: Float64s
) -> Float64s:
    """The measure's gradient, by central differences."""
    steps = np.diag(_STEP * np.sqrt(products.diagonal()))
    return np.array(
        [
            (measure(totals + step) - measure(totals - step)) / (2 * step.sum())
            if step.any()
            else 0
            for step in steps
        ],
        float,
    )
