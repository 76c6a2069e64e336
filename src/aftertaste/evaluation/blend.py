"""A linear blend of diffusions, EASE and the degrees, fitted on held-out links."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from aftertaste.evaluation.metrics import item_classes
from aftertaste.evaluation.splits import Split
from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.model import walkers
from aftertaste.recommenders.models import diffusions as builtin
from aftertaste.recommenders.models.ease import Ease
from aftertaste.recommenders.ranking.batches import Batch
from aftertaste.recommenders.ranking.scorers import BuiltIn, WholeRows
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, Int64s
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.streams import generator

EASES = ((3, 0.25, 0.4), (12, 0.25, 0.4), (50, 0.25, 0.4), (20, 0, 0))
_RIVALS = 30  # drawn for each held-out link
_MOST_LINKS = 20_000
_RIDGE = 1e-4
_MOST_STEPS = 30


class Blend(BuiltIn):
    """The weights make a held-out link outscore its user's other candidates, by logistic loss.

    A link to a niche item counts `niche` times.
    """

    def __init__(self, validation: Split, niche: float, seed: int) -> None:
        self.weights = _logistic(*_contests(validation, niche, seed))

    def scorer(self, users: Int32s, histories: Log) -> WholeRows:
        return _Blended(_Features(self.log, users, histories), self.weights)


class _Features:
    """Each expert's score, alone and scaled by either degree, so trust in it can follow them."""

    def __init__(self, log: Log, users: Int32s, histories: Log) -> None:
        links = log.links
        diffusions = [
            builtin.mass_diffusion(), builtin.heat_conduction(), builtin.hybrid(),
            builtin.balanced_diffusion(),
        ]  # fmt: skip
        eases = [Ease(*parameters) for parameters in EASES]
        for model in (*diffusions, *eases):
            model.fit(log)
        self.experts = [each.grid for each in walkers(diffusions, users, histories)]
        self.experts += [each.scorer(users, histories).grid for each in eases]
        self.seen = links.item_degrees > 0
        self.fame, self.activity = (
            _scaled_log(links.item_degrees),
            _scaled_log(histories.links.user_degrees),
        )

    def of(self, batch: Batch) -> Iterator[Float32s]:
        """Arrays that broadcast to users × items."""
        fame, activity = self.fame[None], self.activity[batch.users, None]
        yield from (fame, fame * fame, fame * activity)
        candidates = self.candidates(batch)
        for expert in self.experts:
            scores = np.arcsinh(_standardised(expert(batch), candidates))
            yield from (scores, scores * fame, scores * activity)

    def candidates(self, batch: Batch) -> NDArray[Any]:
        candidates = np.tile(self.seen, (len(batch), 1))
        candidates[batch.own.users(), batch.own.items] = False
        return candidates


class _Blended(WholeRows):
    def __init__(self, features: _Features, weights: Float64s) -> None:
        super().__init__(len(features.seen))
        self.features, self.weights = features, weights.astype(np.float32)

    def grid(self, batch: Batch) -> Float32s:
        grid = np.zeros((len(batch), batch.own.n_items), np.float32)
        for weight, feature in zip(self.weights, self.features.of(batch), strict=True):
            grid += weight * feature
        grid[:, ~self.features.seen] = -np.inf
        return grid


def _scaled_log(degrees: Int64s) -> Float32s:
    logs = np.log(degrees.clip(1))
    linked = logs[degrees > 0]
    return ((logs - linked.mean()) / (linked.std() or 1)).astype(np.float32)


def _standardised(scores: Float32s, candidates: NDArray[Any]) -> Float32s:
    """Each user's scores, in standard deviations from the mean over their candidates."""
    scores = np.nan_to_num(scores, copy=False, neginf=0)
    counts = candidates.sum(axis=1, keepdims=True, dtype=np.float32).clip(1)
    scores -= (scores * candidates).sum(axis=1, keepdims=True) / counts
    spread = np.sqrt((scores * scores * candidates).sum(axis=1, keepdims=True) / counts)
    scores /= np.where(spread > 0, spread, np.inf)
    return scores


def _contests(validation: Split, niche: float, seed: int) -> tuple[Float32s, Float64s]:
    """For held-out links against random rivals: the differences in features, and their weights."""
    train, probe, random = validation.train.links, validation.probe, generator(seed, "blend")
    users = random.permutation(np.flatnonzero(probe.user_degrees)).astype(np.int32)
    users = np.sort(users[: np.searchsorted(np.cumsum(probe.user_degrees[users]), _MOST_LINKS) + 1])
    features = _Features(validation.train, users, validation.train)
    importance = np.where(item_classes(train.item_degrees)["niche"], niche, 1.0)
    rivals = random.integers(train.n_items, size=(probe.user_degrees[users].sum(), _RIVALS))
    differences, weights = [], []
    for block in WholeRows(train.n_items).blocks(users):
        batch = Batch.of(users[block], train, probe)
        drawn, rivals = np.split(rivals, [len(batch.probe)])
        rows, held, drawn = np.broadcast_arrays(
            batch.probe.users()[:, None], batch.probe.items[:, None], drawn
        )
        candidates = features.candidates(batch)
        fair = candidates[rows, held] & candidates[rows, drawn]
        rows, held, drawn = rows[fair], held[fair], drawn[fair]
        grids = (np.broadcast_to(each, candidates.shape) for each in features.of(batch))
        differences.append(np.array([grid[rows, held] - grid[rows, drawn] for grid in grids]))
        weights.append(importance[held])
    return np.hstack(differences), np.concatenate(weights)


def _logistic(differences: Float32s, weights: Float64s) -> Float64s:
    """Newton's method on the weighted mean of log(1 + exp(-w · difference)), with a ridge."""
    weights = weights / (weights.sum() or 1)
    table, found = differences.astype(np.float64), np.zeros(len(differences))
    with serial_blas():
        for _ in range(_MOST_STEPS):
            wrong = expit(-(found @ table))
            slope = table @ (weights * wrong) - _RIDGE * found
            curvature = (table * (weights * wrong * (1 - wrong))) @ table.T
            step = np.linalg.solve(curvature + _RIDGE * np.eye(len(found)), slope)
            found += step
            if np.abs(step).max() < 1e-6:
                break
    return found
