"""The second stage: it puts a request's shortlist in order, from every feature."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aftertaste.recommenders.auto.blend import SAMPLED, sample_places
from aftertaste.recommenders.auto.logit import Curvature, Loss, minimise, softmax_loss
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.signals.shared.family import Features
from aftertaste.recommenders.signals.shared.rows import squash
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Float64s, Out
from aftertaste.runtime.jit import kernel

_RIDGES = (3000.0, 300.0, 30.0)  # tried in turn, on columns of unit variance
_SCALED_ON = 400  # lessons
_GATED = 16  # columns whose weights vary
_GATES = 4  # things with which they vary
_FEWEST_FOR_GATES = 2000  # lessons
_CHECKED_SHARE = 0.2  # of the lessons, held back to choose the ridge and to check the ranker
_CLEARLY = 2.5  # standard errors by which a single signal must beat the ranker to replace it


@dataclass(frozen=True, eq=False)
class Table:
    """Requests × columns × candidates.

    The columns are the strengths; each as a share of the request's largest; the facts; and last,
    the logarithm of the chance that the first stage gives the candidate.
    """

    values: Float32s
    strengths: int

    @classmethod
    def of(cls, features: Features, first_stage: Float32s, filled: Bools) -> "Table":
        strengths, facts = (
            [each if each.ndim == 3 else each[:, None] for each in named.values()]
            for named in (features.strengths, features.facts)
        )
        count, others = (sum(each.shape[1] for each in part) for part in (strengths, facts))
        values = np.empty((len(filled), 2 * count + others + 1, filled.shape[1]), np.float32)
        for column, part in ((0, strengths), (2 * count, facts)):
            for each in part:
                values[:, column : column + each.shape[1]] = each
                column += each.shape[1]
        values[:, :count] *= filled[:, None]
        largest = np.abs(values[:, :count]).max(axis=2, keepdims=True, initial=0)
        np.divide(values[:, :count], largest + 1e-20, out=values[:, count : 2 * count])
        values[:, -1] = log_chances(first_stage, filled)
        return cls(values, count)


def log_chances(scores: Float32s, filled: Bools) -> Float32s:
    """The logarithm of a softmax over each row's filled places. Empty ones get a low number."""
    top = scores.max(axis=1, keepdims=True, where=filled, initial=-1e30)
    scores = np.where(filled, scores - top, np.float32(-80)).clip(-80)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Lessons:
    """For requests with a target on their shortlist: the targets, and a sample of the rest."""

    values: Float32s  # requests × places × the columns of a `Table`
    chosen: Float32s  # a target's weight; 0 for the rest
    stands_for: Float32s  # how many candidates each place stands for

    def __getitem__(self, rows: slice) -> "Lessons":
        return Lessons(self.values[rows], self.chosen[rows], self.stands_for[rows])

    @cached_property
    def loss(self) -> Loss:
        return softmax_loss(self.chosen, self.stands_for)

    def worth(self, scores: Float32s, gains: Float64s) -> Float64s:
        """What each request's targets gain under these scores, at places judged from the sample."""
        targets = self.chosen.shape[1] - SAMPLED
        rivals, found = scores[:, None], scores[:, :targets, None]
        above = ((rivals > found) * self.stands_for[:, None]).sum(axis=2).astype(np.int64)
        return (np.append(gains, 0)[above.clip(0, len(gains))] * self.chosen[:, :targets]).sum(1)

    @classmethod
    def draw(
        cls, table: Table, filled: Bools, chosen: Float32s, draws: Float64s, targets: int
    ) -> "Lessons":
        """At most `targets` targets. A row of `draws` has `SAMPLED` uniform numbers, and one."""
        width = filled.shape[1]
        drawn, sizes = sample_places(width, draws)
        # Starting anywhere on the list favours no place, where there are too many targets.
        turned = (np.arange(width) + (draws[:, -1:] * width).astype(int)) % width
        firsts = np.argsort(np.take_along_axis(chosen == 0, turned, 1), axis=1, kind="stable")
        hits = np.take_along_axis(turned, firsts[:, :targets], 1)
        rows = np.arange(len(chosen))[:, None]
        each = np.maximum((chosen > 0).sum(axis=1)[rows] / targets, 1) * (chosen[rows, hits] > 0)
        rest = sizes * (filled & (chosen == 0))[rows, drawn]
        return cls(
            table.values[rows, :, np.hstack([hits, drawn])],
            np.hstack([chosen[rows, hits] * each, 0 * rest], dtype=np.float32),
            np.hstack([each, rest], dtype=np.float32),
        )


def fit(lessons: Lessons, strengths: int, gains: Float64s) -> Arrays:
    """A conditional logit, as plain arrays. It uses up the lessons.

    Args:
        lessons: In random order.
        strengths: How many of the columns are strengths.
        gains: What a target is worth at each of a list's first places.
    """
    values, real = np.ascontiguousarray(lessons.values), lessons.stands_for > 0
    sample = values[:_SCALED_ON][real[:_SCALED_ON]]
    sizes = np.abs(sample[:, :strengths])
    scales = (2 * (sizes > 0).sum(axis=0) / (sizes.sum(axis=0) + 1e-20)).astype(np.float32)
    for each in (sample, values):
        _compress(scales, values.shape[2], 1, each.reshape(-1))
    centre, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
    stretch = np.where(spread > 1e-6, 1 / spread.clip(1e-2), 0).astype(np.float32)
    values -= centre.astype(np.float32)
    values *= stretch
    prior = np.zeros(len(spread))
    prior[-1] = spread[-1]
    lessons = replace(lessons, values=values)
    split = int(len(values) * _CHECKED_SHARE)
    checked, taught = lessons[:split], lessons[split:]
    best, least, chosen = prior, np.inf, _RIDGES[0]
    for ridge in _RIDGES:
        weights = minimise(taught.values, taught.loss, prior, ridge, best)
        loss = checked.loss(checked.values @ weights.astype(np.float32))[0]
        if loss > least:
            break
        best, least, chosen = weights, loss, ridge
    fitted = {"scales": scales, "centre": centre.astype(np.float32), "stretch": stretch}
    if (single := _better_single(checked, best, strengths, gains)) is not None:
        # The first stage breaks its ties.
        return fitted | {"linear": 1e-4 * prior + (np.arange(len(prior)) == single)}
    fitted["linear"] = minimise(values, lessons.loss, prior, chosen, best)
    if len(values) >= _FEWEST_FOR_GATES:
        fitted["gated"] = _gated(lessons, fitted["linear"], strengths, chosen)
    return fitted


def _gated(lessons: Lessons, linear: Float64s, strengths: int, ridge: float) -> Float64s:
    """Let the largest weights vary. Returns further weights on the columns for each gate."""
    values, found = lessons.values, lessons.values @ linear.astype(np.float32)
    leading = np.argsort(-np.abs(linear), kind="stable")[:_GATED]
    facts = values[:, :, 2 * strengths :].transpose(0, 2, 1)
    gates = _gates(facts, found, lessons.stands_for).transpose(0, 2, 1)
    products = gates[:, :, :, None] * values[:, :, None, leading]
    terms = products.reshape(*found.shape, -1)

    def loss(more: Float32s) -> tuple[float, Float32s, Curvature]:
        return lessons.loss(found + more)

    gated = np.zeros((gates.shape[2], len(linear)))
    weights = minimise(terms, loss, np.zeros(terms.shape[2]), ridge)
    gated[:, leading] = weights.reshape(len(gated), -1)
    return gated


def _gates(facts: Float32s, found: Float32s, stands_for: Float32s | Bools) -> Float32s:
    """Requests × gates × candidates: one; popularity and activity, which are the first two
    standardised facts; and the candidate's chance by the linear weights, on a tame scale."""
    shifted = found - found.max(axis=1, keepdims=True, where=stands_for > 0, initial=-1e30)
    odds = np.exp(shifted.clip(-30, 0))
    chance = np.log(odds / ((odds * stands_for).sum(axis=1, keepdims=True) + 1e-9))
    gates = np.ones_like(found), facts[:, 0], facts[:, 1], (chance.clip(-9, -1) + 5) / 1.5
    return np.stack(gates, axis=1)


def _better_single(
    lessons: Lessons, weights: Float64s, strengths: int, gains: Float64s
) -> int | None:
    """The strength that alone makes clearly better lists than these weights, if there is one."""
    if not strengths:
        return None
    values = lessons.values
    ranker = lessons.worth(values @ weights.astype(np.float32), gains)
    singles = (values[:, :, column] + 1e-4 * values[:, :, -1] for column in range(strengths))
    leads = np.array([lessons.worth(each, gains) - ranker for each in singles])
    sure = leads.mean(axis=1) - _CLEARLY * leads.std(axis=1) / np.sqrt(len(values))
    return int(sure.argmax()) if sure.max() > 0 else None


def check(fitted: Arrays, table: Table) -> None:
    """Raise `ValueError` unless these are weights for the table's columns."""
    columns = table.values.shape[1]
    check_array(fitted["scales"], np.float32, table.strengths)
    check_array(fitted["centre"], np.float32, columns)
    check_array(fitted["stretch"], np.float32, columns)
    check_array(fitted["linear"], np.float64, columns)
    if "gated" in fitted:
        check_array(fitted["gated"], np.float64, _GATES, columns)


def scores(fitted: Arrays, table: Table, filled: Bools) -> Float32s:
    """Requests × candidates. It uses up the table."""
    values, centre, stretch = table.values, fitted["centre"], fitted["stretch"]
    _compress(fitted["scales"], values.shape[1], values.shape[2], values.reshape(-1))
    weights = (np.vstack([fitted["linear"], *fitted.get("gated", [])]) * stretch).astype(np.float32)
    sums = weights @ values - (weights @ centre)[:, None]
    if "gated" not in fitted:
        return sums[:, 0]
    first = slice(2 * table.strengths, 2 * table.strengths + 2)
    facts = (values[:, first] - centre[first, None]) * stretch[first, None]
    return sums[:, 0] + (_gates(facts, sums[:, 0], filled) * sums[:, 1:]).sum(axis=1)


@kernel
def _compress(scales: Float32s, columns: int, width: int, values: Out[Float32s]) -> None:
    """Scale and squash the first columns of a flattened array of any × `columns` × `width`."""
    for first in range(0, len(values), columns * width):
        if width == 1:
            row = values[first : first + len(scales)]
            for column in range(len(row)):
                row[column] = squash(row[column] * scales[column])
            continue
        for column in range(len(scales)):
            row, scale = values[first + column * width :][:width], scales[column]
            for place in range(len(row)):
                row[place] = squash(row[place] * scale)
