"""The ranker, the second stage: a conditional logit that puts a request's shortlist in order.

With x a candidate's column of the `FeatureTable`, compressed and standardised:

    score = linear · x + Σⱼ gⱼ (gatedⱼ · x)

The *gates* g let the largest weights vary. They are one, the item's popularity, the user's
activity, and the candidate's own chance under the linear weights. A fitted ranker is these arrays:

    scales            one for each of the features' scores, which becomes squash(scale · score)
    centre, stretch   one a column: its mean, and one over its standard deviation
    linear            one a column
    gated             gates × columns; absent if there were too few examples
"""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.recommenders.auto.examples import RankerExamples
from aftertaste.recommenders.auto.logit import Curvature, hessian_at, minimise, optimism
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.rows import squash
from aftertaste.recommenders.signals.family import Features
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Float64s, Out
from aftertaste.runtime.jit import kernel

_RIDGES = (3000.0, 300.0, 30.0)  # tried in turn, on columns of unit variance
_SCALED_ON = 400  # examples, from which the scales, centres and stretches come
_GATED = 48  # columns whose weights vary
_GATES = 4
_FEWEST_FOR_GATES = 2000  # examples
_CHECKED = 0.2  # the share of the examples on which the ranker is set against each single score
_CLEARLY = 2.5  # standard errors by which a single score must beat the ranker to replace it
_TIE_BREAK = 1e-4  # the first stage's weight beside that single score


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Requests × columns × candidates.

    The columns are the features' scores; each as a share of the request's largest; the covariates;
    and last, the logarithm of the chance that the first stage gives the candidate.
    """

    values: Float32s
    n_scores: int

    @classmethod
    def of(cls, features: Features, first_stage: Float32s, filled: Bools) -> "FeatureTable":
        scores, covariates = (
            [each if each.ndim == 3 else each[:, None] for each in named.values()]
            for named in (features.scores, features.covariates)
        )
        count, others = (sum(each.shape[1] for each in part) for part in (scores, covariates))
        values = np.empty((len(filled), 2 * count + others + 1, filled.shape[1]), np.float32)
        for column, part in ((0, scores), (2 * count, covariates)):
            for each in part:
                values[:, column : column + each.shape[1]] = each
                column += each.shape[1]
        values[:, :count] *= filled[:, None]
        largest = np.abs(values[:, :count]).max(axis=2, keepdims=True, initial=0)
        np.divide(values[:, :count], largest + 1e-20, out=values[:, count : 2 * count])
        values[:, -1] = log_chances(first_stage, filled)
        return cls(values, count)


def scores(fitted: Arrays, table: FeatureTable, filled: Bools) -> Float32s:
    """Requests × candidates. It overwrites the table."""
    values, centre, stretch = table.values, fitted["centre"], fitted["stretch"]
    _compress(fitted["scales"], values.shape[1], values.shape[2], values.reshape(-1))
    weights = (np.vstack([fitted["linear"], *fitted.get("gated", [])]) * stretch).astype(np.float32)
    sums = weights @ values - (weights @ centre)[:, None]
    if "gated" not in fitted:
        return sums[:, 0]
    first_two = slice(2 * table.n_scores, 2 * table.n_scores + 2)
    covariates = (values[:, first_two] - centre[first_two, None]) * stretch[first_two, None]
    return sums[:, 0] + (_gates(covariates, sums[:, 0], filled) * sums[:, 1:]).sum(axis=1)


def log_chances(scores: Float32s, filled: Bools) -> Float32s:
    """The logarithm of a softmax over each row's filled places. Empty ones get a low number."""
    top = scores.max(axis=1, keepdims=True, where=filled, initial=-1e30)
    scores = np.where(filled, scores - top, np.float32(-80)).clip(-80)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


def fit(examples: RankerExamples, n_scores: int, gains: Float64s) -> Arrays:
    """The ranker's arrays; none if it is no better than the first stage.

    Each example is judged as if it had been left out of the fit. Of the first stage and the ridges,
    the simplest within one standard error of the best is taken.

    Args:
        examples: In random order. Their values are overwritten.
        n_scores: That of their `FeatureTable`.
        gains: What a target is worth at each of a list's first places.
    """
    examples = replace(examples, values=np.ascontiguousarray(examples.values))
    fitted, deviations = _standardise(examples, n_scores)
    prior = np.zeros(len(deviations))
    prior[-1] = deviations[-1]  # which gives the first stage's own chances

    terms, loss = examples.values, examples.loss
    tried, losses, hessian = [prior], [examples.losses(prior)], hessian_at(terms, loss, prior)
    for ridge in _RIDGES:
        weights = minimise(terms, loss, prior, ridge, tried[-1])
        found = examples.losses(weights) + optimism(terms, loss, weights, hessian, ridge)
        if found.sum() > losses[-1].sum():
            break
        tried, losses = [*tried, weights], [*losses, found]
    excess = np.array(losses) - losses[-1]
    simplest = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(examples))))
    best, best_ridge = tried[simplest], _RIDGES[simplest - 1]

    checked = examples[: int(len(examples) * _CHECKED)]
    if (single := _better_single_score(checked, best, n_scores, gains)) is not None:
        return fitted | {"linear": _TIE_BREAK * prior + (np.arange(len(prior)) == single)}
    if best is prior:
        return {}
    fitted["linear"] = best
    if len(examples) >= _FEWEST_FOR_GATES:
        fitted["gated"] = _gated_weights(examples, fitted["linear"], n_scores, best_ridge)
    return fitted


def check(fitted: Arrays, table: FeatureTable) -> None:
    """Raise `ValueError` unless these are weights for the table's columns."""
    columns = table.values.shape[1]
    check_array(fitted["scales"], np.float32, table.n_scores)
    check_array(fitted["centre"], np.float32, columns)
    check_array(fitted["stretch"], np.float32, columns)
    check_array(fitted["linear"], np.float64, columns)
    if "gated" in fitted:
        check_array(fitted["gated"], np.float64, _GATES, columns)


def _standardise(examples: RankerExamples, n_scores: int) -> tuple[Arrays, Float64s]:
    """Compress and standardise the values in place. Also returns each column's deviation."""
    values = examples.values
    sample = values[:_SCALED_ON][examples.stands_for[:_SCALED_ON] > 0]
    sizes = np.abs(sample[:, :n_scores])  # whose mean, zeros aside, is scaled to two
    scales = (2 * (sizes > 0).sum(axis=0) / (sizes.sum(axis=0) + 1e-20)).astype(np.float32)
    for each in (sample, values):
        _compress(scales, values.shape[2], 1, each.reshape(-1))
    centre = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    deviations = sample.std(axis=0, dtype=np.float64)
    stretch = np.where(deviations > 1e-6, 1 / deviations.clip(1e-2), 0).astype(np.float32)
    values -= centre
    values *= stretch
    return {"scales": scales, "centre": centre, "stretch": stretch}, deviations


def _gated_weights(
    examples: RankerExamples, linear: Float64s, n_scores: int, ridge: float
) -> Float64s:
    """Gates × columns, fitted on top of the linear weights, and only where those are largest."""
    values, linear_scores = examples.values, examples.values @ linear.astype(np.float32)
    largest = np.argsort(-np.abs(linear), kind="stable")[:_GATED]
    covariates = values[:, :, 2 * n_scores :].transpose(0, 2, 1)
    gates = _gates(covariates, linear_scores, examples.stands_for).transpose(0, 2, 1)
    products = gates[:, :, :, None] * values[:, :, None, largest]
    terms = products.reshape(*linear_scores.shape, -1)

    def loss(gated_scores: Float32s) -> tuple[float, Float32s, Curvature]:
        return examples.loss(linear_scores + gated_scores)

    gated = np.zeros((_GATES, len(linear)))
    gated[:, largest] = minimise(terms, loss, np.zeros(terms.shape[2]), ridge).reshape(_GATES, -1)
    return gated


def _gates(covariates: Float32s, linear_scores: Float32s, stands_for: Float32s | Bools) -> Float32s:
    """Requests × gates × candidates. The first two covariates are popularity and activity."""
    top = linear_scores.max(axis=1, keepdims=True, where=stands_for > 0, initial=-1e30)
    odds = np.exp((linear_scores - top).clip(-30, 0))
    log_chance = np.log(odds / ((odds * stands_for).sum(axis=1, keepdims=True) + 1e-9))
    centred = (log_chance.clip(-9, -1) + 5) / 1.5  # on about the scale of the covariates
    return np.stack([np.ones_like(odds), covariates[:, 0], covariates[:, 1], centred], axis=1)


def _better_single_score(
    examples: RankerExamples, weights: Float64s, n_scores: int, gains: Float64s
) -> int | None:
    """The column that alone makes clearly better lists than these weights, if there is one."""
    if not n_scores:
        return None
    values = examples.values
    of_ranker = examples.metric(values @ weights.astype(np.float32), gains)
    singles = (values[:, :, column] + _TIE_BREAK * values[:, :, -1] for column in range(n_scores))
    differences = np.array([examples.metric(each, gains) - of_ranker for each in singles])
    lower = differences.mean(axis=1) - _CLEARLY * differences.std(axis=1) / np.sqrt(len(values))
    return int(lower.argmax()) if lower.max() > 0 else None


@kernel
def _compress(scales: Float32s, columns: int, width: int, values: Out[Float32s]) -> None:
    """Scale and squash the first columns, one for each of the `scales`, in place.

    `values` is any × `columns` × `width`, flattened. The inner loop runs along memory either way.
    """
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
