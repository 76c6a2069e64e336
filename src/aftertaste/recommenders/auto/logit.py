"""Conditional logit models (McFadden's choice model), fitted by SciPy's L-BFGS.

An example is a set of items, each with a row of *terms* and the score terms · w. The fit minimises

    loss(scores) + ½ Σ ridge (w - prior)²
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from aftertaste.runtime.arrays import Bools, Float32s, Float64s, slices
from aftertaste.runtime.blas import serial_blas

# Multiplies the terms of some examples by the loss's Hessian with respect to their scores.
Curvature: TypeAlias = Callable[[Float32s, slice], Float32s]
# From examples × items scores to the loss, its gradient and its curvature.
Loss: TypeAlias = Callable[[Float32s], tuple[float, Float32s, Curvature]]

_MOST_STEPS = 60
_SETTLED = 0.15  # standard errors from the optimum, in every direction
_EXAMPLES_A_TERM = 4  # from which the Hessian is estimated
_EXAMPLES_AT_ONCE = 512  # of a whole Hessian, whose terms are copied


def minimise(
    terms: Float32s,
    loss: Loss,
    prior: Float64s,
    ridge: Float64s | float,
    start: Float64s | None = None,
) -> Float64s:
    """Weights on examples × items × terms, drawn towards `prior` by a ridge.

    Signals are nearly collinear, so the search runs where the Hessian at its start is the identity.
    """
    from scipy.optimize import minimize

    start, count = prior if start is None else start, terms.shape[2]
    table = terms.reshape(-1, count)

    def at(weights: Float64s) -> tuple[float, Float32s, Curvature]:
        return loss((table @ weights.astype(np.float32)).reshape(terms.shape[:2]))

    def objective(step: Float64s) -> tuple[float, Float64s]:
        weights = start + axes @ step
        value, gradient, _ = at(weights)
        penalty_gradient = ridge * (weights - prior)
        value += penalty_gradient @ (weights - prior) / 2
        return value, (gradient.reshape(-1) @ table + penalty_gradient) @ axes

    with serial_blas():
        stride = max(len(terms) // max(_EXAMPLES_A_TERM * count, 200), 1)
        some = slice(None, None, stride)
        hessian = _hessian(terms, at(start)[2], some)
        curvatures, axes = np.linalg.eigh(stride * hessian + ridge * np.eye(count))
        axes /= np.sqrt(curvatures.clip(np.min(ridge)))
        options = {"maxiter": _MOST_STEPS, "gtol": _SETTLED, "ftol": 1e-6, "maxcor": 30}
        found = minimize(objective, np.zeros(count), jac=True, method="L-BFGS-B", options=options)
        return start + axes @ found.x


def pruned(
    terms: Float32s, loss: Loss, weights: Float64s, ridge: Float64s, droppable: Bools, errors: float
) -> Float64s:
    """Backward elimination from the best weights, by Wald's test.

    While a `droppable` weight lies within so many standard `errors` of zero, the nearest is set to
    zero. The others move to make up for it, as far as a quadratic loss would have them.
    """
    with serial_blas():
        covariance = np.linalg.inv(hessian_at(terms, loss, weights) + np.diag(ridge))
    weights, left = weights.copy(), np.ones(len(weights), bool)
    while len(open_ := np.flatnonzero(droppable & left)):
        squares = weights[open_] ** 2 / covariance[open_, open_]
        if squares.min() >= errors**2:
            break
        weakest = open_[squares.argmin()]
        slopes = covariance[weakest] / covariance[weakest, weakest]
        weights -= weights[weakest] * slopes
        covariance -= np.outer(covariance[weakest], slopes)
        left[weakest] = False
    return weights * left


def optimism(
    terms: Float32s, loss: Loss, weights: Float64s, hessian: Float64s, ridge: float
) -> Float64s:
    """How much higher each example's loss would be, had the best weights been fitted without it.

    To first order that is gᵀ (H + ridge)⁻¹ g, where g is the example's gradient and H the Hessian.
    The sum is the penalty of Takeuchi's information criterion.
    """
    with serial_blas():
        slopes = loss(terms @ weights.astype(np.float32))[1]
        gradients = (slopes[:, None] @ terms)[:, 0].astype(float)
        steps = np.linalg.solve(hessian + ridge * np.eye(len(weights)), gradients.T)
    return (gradients * steps.T).sum(axis=1)


def hessian_at(terms: Float32s, loss: Loss, weights: Float64s) -> Float64s:
    """Of the loss, without the ridge."""
    with serial_blas():
        curvature = loss(terms @ weights.astype(np.float32))[2]
        parts = [_hessian(terms, curvature, some) for some in slices(len(terms), _EXAMPLES_AT_ONCE)]
    return np.sum(parts, axis=0)


def _hessian(terms: Float32s, curvature: Curvature, examples: slice) -> Float64s:
    some, count = np.ascontiguousarray(terms[examples]), terms.shape[2]
    return (some.reshape(-1, count).T @ curvature(some, examples).reshape(-1, count)).astype(float)


def softmax_loss(labels: Float32s, stands_for: Float32s) -> Loss:
    """Minus the log-likelihood of choices under a softmax over each example's items.

    Args:
        labels: The weight of each item as a choice; 0 if it is none.
        stands_for: How many items each stands for, if they are a sample; 0 for an empty place.
    """
    totals = labels.sum(axis=1, keepdims=True)
    offsets = np.log(stands_for, out=np.full_like(stands_for, -1e30), where=stands_for > 0)

    def loss(scores: Float32s) -> tuple[float, Float32s, Curvature]:
        scores = scores - (scores + offsets).max(axis=1, keepdims=True)
        chances = np.exp(scores + offsets)
        sums = chances.sum(axis=1, keepdims=True)
        chances /= sums
        expected = totals * chances

        def curvature(terms: Float32s, examples: slice) -> Float32s:
            return (terms - chances[examples, None] @ terms) * expected[examples, :, None]

        value = (labels * (np.log(sums) - scores)).sum(dtype=np.float64)
        return float(value), expected - labels, curvature

    return loss


def pairwise_loss(pairs: Float32s) -> Loss:
    """The logistic loss of each of an example's first items against each of the rest.

    Args:
        pairs: The weight of each pair: examples × first items × other items.
    """
    first = pairs.shape[1]

    def loss(scores: Float32s) -> tuple[float, Float32s, Curvature]:
        margins = scores[:, :first, None] - scores[:, None, first:]
        wrong = (1 - np.tanh(margins / 2)) / 2
        slopes = pairs * wrong

        def curvature(terms: Float32s, examples: slice) -> Float32s:
            curvatures = slopes[examples] * (1 - wrong[examples])
            positives, negatives = terms[:, :first], terms[:, first:]
            on_positives = curvatures.sum(axis=2)[:, :, None] * positives - curvatures @ negatives
            on_negatives = curvatures.sum(axis=1)[:, :, None] * negatives
            on_negatives -= curvatures.transpose(0, 2, 1) @ positives
            return np.concatenate([on_positives, on_negatives], axis=1)

        losses = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        gradient = np.hstack([-slopes.sum(axis=2), slopes.sum(axis=1)])
        return float((pairs * losses).sum(dtype=np.float64)), gradient, curvature

    return loss
