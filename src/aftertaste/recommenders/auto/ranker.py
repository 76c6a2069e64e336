"""The second stage: it puts a request's shortlist in order, from every feature."""

from dataclasses import dataclass

import numpy as np

from aftertaste.recommenders.auto.newton import minimise, softmax_loss
from aftertaste.recommenders.signals.shared.family import Features
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Float64s

SAMPLED = 32  # places of a shortlist that the ranker learns from, besides those of its targets
_RIDGE = 100.0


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
                values[:, column : (column := column + each.shape[1])] = each
        values[:, :count] *= filled[:, None]
        largest = np.abs(values[:, :count]).max(axis=2, keepdims=True)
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

    @classmethod
    def draw(
        cls, table: Table, filled: Bools, chosen: Float32s, draws: Float64s, targets: int
    ) -> "Lessons":
        """A shortlist is cut into stretches that grow down the list, and one place is drawn from
        each, with the uniform numbers `draws`. The first `targets` targets are added."""
        width = filled.shape[1]
        bounds = np.arange(min(SAMPLED, width) + 1)
        bounds = bounds + np.round((width - bounds[-1]) * (bounds / bounds[-1]) ** 3).astype(int)
        sizes = np.diff(bounds)
        drawn = bounds[:-1] + (draws[:, : len(sizes)] * sizes).astype(int)
        # Starting anywhere on the list favours no place, where there are too many targets.
        turned = (np.arange(width) + (draws[:, -1:] * width).astype(int)) % width
        firsts = np.argsort(np.take_along_axis(chosen == 0, turned, 1), axis=1, kind="stable")
        hits = np.take_along_axis(turned, firsts[:, :targets], 1)
        rows = np.flatnonzero(chosen.any(axis=1))[:, None]
        hits, drawn = hits[rows[:, 0]], drawn[rows[:, 0]]
        each = np.maximum((chosen > 0).sum(axis=1)[rows] / targets, 1) * (chosen[rows, hits] > 0)
        rest = sizes * (filled & (chosen == 0))[rows, drawn]
        return cls(
            table.values[rows, :, np.hstack([hits, drawn])],
            np.hstack([chosen[rows, hits] * each, 0 * rest], dtype=np.float32),
            np.hstack([each, rest], dtype=np.float32),
        )


def fit(lessons: Lessons, strengths: int) -> Arrays:
    """The ranker, as plain arrays."""
    values, real = lessons.values, lessons.stands_for > 0
    sample = values[:: len(values) // 2000 + 1][real[:: len(values) // 2000 + 1]]
    sizes = np.abs(sample[:, :strengths])
    scales = (2 * (sizes > 0).sum(axis=0) / (sizes.sum(axis=0) + 1e-20)).astype(np.float32)
    for each in (sample, values):
        each[..., :strengths] = _compressed(each[..., :strengths] * scales)
    centre, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
    stretch = np.where(spread > 1e-6, 1 / spread.clip(1e-2), 0).astype(np.float32)
    values -= centre.astype(np.float32)
    values *= stretch
    prior = np.zeros(len(spread))
    prior[-1] = spread[-1]
    loss = softmax_loss(lessons.chosen, lessons.stands_for)
    linear = minimise(values, loss, prior, _RIDGE) * stretch
    return {"scales": scales, "linear": linear.astype(np.float32)}


def scores(fitted: Arrays, table: Table) -> Float32s:
    """Requests × candidates. It uses up the table."""
    values, strengths = table.values, table.strengths
    values[:, :strengths] = _compressed(values[:, :strengths] * fitted["scales"][:, None])
    return fitted["linear"] @ values


def _compressed(values: Float32s) -> Float32s:
    return np.copysign(np.log1p(np.abs(values)), values)
