"""Linear scores for slates of items, fitted to a convex loss by Newton's method."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from aftertaste.runtime.arrays import Float32s, Float64s
from aftertaste.runtime.blas import serial_blas

# From slates × items scores to the loss, its gradient, and a product with its Hessian.
Curvature: TypeAlias = Callable[[Float32s], Float32s]
Loss: TypeAlias = Callable[[Float32s], tuple[float, Float32s, Curvature]]

_MOST_STEPS = 20
_SETTLED = 0.5  # a step that promises less log-likelihood is within the noise


def minimise(terms: Float32s, loss: Loss, prior: Float64s, ridge: float) -> Float64s:
    """Weights on slates × items × terms, drawn towards `prior` by a ridge."""
    used = terms.any(axis=(0, 1))
    terms, start = terms if used.all() else terms[:, :, used], prior[used]
    table = terms.reshape(terms.shape[0] * terms.shape[1], -1)

    def at(weights: Float64s) -> tuple[float, Float32s, Curvature]:
        value, slopes, curvature = loss(
            (table @ weights.astype(np.float32)).reshape(terms.shape[:2])
        )
        return value + ridge / 2 * float(np.square(weights - start).sum()), slopes, curvature

    with serial_blas():
        found = start.copy()
        value, slopes, curvature = at(found)
        for _ in range(_MOST_STEPS):
            gradient = slopes.reshape(-1) @ table + ridge * (found - start)
            hessian = table.T @ curvature(terms).reshape(table.shape) + ridge * np.eye(len(found))
            step = np.linalg.solve(hessian, gradient)
            while (promise := step @ gradient) > _SETTLED and (tried := at(found - step))[
                0
            ] > value:
                step /= 2
            if promise <= _SETTLED:
                break
            found, (value, slopes, curvature) = found - step, tried
    weights = prior.copy()
    weights[used] = found
    return weights


def softmax_loss(chosen: Float32s, stands_for: Float32s) -> Loss:
    """Minus the log-likelihood of choices among a slate.

    Args:
        chosen: The weight of each item as a choice; 0 if it is none.
        stands_for: How many items each stands for, if the slate is a sample; 0 for an empty place.
    """
    totals = chosen.sum(axis=1, keepdims=True)
    offsets = np.log(stands_for, out=np.full_like(stands_for, -1e30), where=stands_for > 0)

    def loss(scores: Float32s) -> tuple[float, Float32s, Curvature]:
        scores = scores - (scores + offsets).max(axis=1, keepdims=True)
        chances = np.exp(scores + offsets)
        sums = chances.sum(axis=1, keepdims=True)
        chances /= sums
        expected = totals * chances

        def curvature(terms: Float32s) -> Float32s:
            centred = terms - chances[:, None] @ terms
            centred *= expected[:, :, None]
            return centred

        value = (chosen * (np.log(sums) - scores)).sum(dtype=np.float64)
        return float(value), expected - chosen, curvature

    return loss


def pairwise_loss(pairs: Float32s) -> Loss:
    """The logistic loss of each of a slate's first items against each of the rest.

    Args:
        pairs: The weight of each contest: slates × first items × other items.
    """
    first = pairs.shape[1]

    def loss(scores: Float32s) -> tuple[float, Float32s, Curvature]:
        margins = scores[:, :first, None] - scores[:, None, first:]
        wrong = (1 - np.tanh(margins / 2)) / 2
        pulls = pairs * wrong
        bends = pulls * (1 - wrong)

        def curvature(terms: Float32s) -> Float32s:
            winners, rivals = terms[:, :first], terms[:, first:]
            on_winners = bends.sum(axis=2)[:, :, None] * winners - bends @ rivals
            on_rivals = bends.sum(axis=1)[:, :, None] * rivals - bends.transpose(0, 2, 1) @ winners
            return np.concatenate([on_winners, on_rivals], axis=1)

        losses = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        slopes = np.hstack([-pulls.sum(axis=2), pulls.sum(axis=1)])
        return float((pairs * losses).sum(dtype=np.float64)), slopes, curvature

    return loss
