"""Training examples for both stages, drawn from validation requests.

An example is one request, with its targets as positives and a sample of other items as negatives.
Each sampled item carries the number of items that it *stands for*, so that a softmax over the
sample estimates the one over all of them. Lists are sampled densely at the top, where most of the
softmax lies.

The uniform numbers are drawn beforehand for all requests, so that blocks can run in any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.special import logsumexp

from aftertaste.log.links import Links
from aftertaste.recommenders.auto import candidates
from aftertaste.recommenders.auto.families import Signals
from aftertaste.recommenders.auto.logit import Loss, softmax_loss
from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Int32s, Int64s

SAMPLED = 32  # places of a list
_HARD_LIST = 512  # the best items under the initial weights, from which hard negatives come
_RANDOM_NEGATIVES = 128_000  # for all requests together, within the next bounds for each
_RANDOM_NEGATIVES_EACH = 24, 128
_MOST_TARGETS = 24  # of one example


@dataclass(frozen=True, eq=False)
class GeneratorExamples:
    """For candidate generation. A request's items are its targets, then negatives drawn at random
    from the catalogue, and then hard negatives."""

    terms: Float32s  # requests × items × weights, as `candidates.terms` gives them
    stands_for: Float32s  # requests × items; 0 for an empty place
    targets: Int32s  # requests × the first items
    target_counts: Float32s  # beside `targets`: how many of the request's targets each stands for
    valid_negatives: Bools  # requests × the random negatives: those neither hidden nor a target

    @staticmethod
    def uniforms(targets: Links, random: np.random.Generator) -> tuple[Float64s, int]:
        """The last two arguments of `draw`, for all the requests."""
        width = int(np.clip(np.quantile(targets.user_degrees, 0.9), 1, _MOST_TARGETS))
        negatives = min(_RANDOM_NEGATIVES / targets.n_users, 16 * width)
        negatives = int(np.clip(negatives, *_RANDOM_NEGATIVES_EACH))
        return random.random((targets.n_users, 1 + SAMPLED + negatives)), width

    @classmethod
    def draw(
        cls, signals: Signals, names: Sequence[str], targets: Links, uniforms: Float64s, width: int
    ) -> "GeneratorExamples":
        """At most `width` targets a request. A row of `uniforms` has one number that picks them,
        `SAMPLED` for the hard negatives, and one for each random negative."""
        counts, n_items, places = targets.user_degrees[:, None], signals.n_items, np.arange(width)
        offsets = (places + uniforms[:, :1] * counts).astype(np.int64) % counts
        positives = targets.items[targets.starts[:-1, None] + offsets]
        target_counts = (places < counts) * np.maximum(counts / width, 1)

        weights = candidates.initial_weights(len(signals.rows(names)))
        length = int(np.clip(n_items // 4, SAMPLED, _HARD_LIST))
        best, _, filled = candidates.shortlist(signals, names, weights, length)
        sampled, sizes = _sample_places(length, uniforms[:, 1:])
        hard = np.take_along_axis(best, sampled, 1)
        hard_counts = sizes * (np.take_along_axis(filled, sampled, 1) & ~targets.holds(hard))

        negatives = (uniforms[:, 1 + SAMPLED :] * n_items).astype(np.int32)
        valid = ~targets.holds(negatives) & ~signals.hidden.holds(negatives)
        # The hard negatives already stand for the best items.
        among_best = (negatives[:, :, None] == np.where(filled, best, -1)[:, None]).any(axis=2)
        random_counts = (valid & ~among_best) * n_items / negatives.shape[1]

        items = np.hstack([positives, negatives, hard])
        terms = candidates.terms(signals, names, items).reshape(*items.shape, -1)
        stands_for = np.hstack([target_counts, random_counts, hard_counts], dtype=np.float32)
        return cls(terms, stands_for, positives, target_counts.astype(np.float32), valid)


@dataclass(frozen=True, eq=False)
class RankerExamples:
    """For the ranker, from requests with a target on their shortlist. A request's items are its
    targets, and then `SAMPLED` of its other candidates."""

    values: Float32s  # requests × items × the columns of a `FeatureTable`
    labels: Float32s  # requests × items: a target's weight, and 0 for a negative
    stands_for: Float32s  # requests × items; 0 for an empty place

    @classmethod
    def draw(
        cls, values: Float32s, filled: Bools, labels: Float32s, uniforms: Float64s, width: int
    ) -> "RankerExamples":
        """At most `width` targets a request.

        Args:
            values: Those of a `FeatureTable`.
            filled, labels: Requests × the places of the shortlist.
            uniforms: For each request, `SAMPLED` numbers for the negatives and one for the targets.
        """
        length, rows = filled.shape[1], np.arange(len(labels))[:, None]
        # Starting anywhere on the list favours no place, where there are too many targets.
        rotated = (np.arange(length) + (uniforms[:, -1:] * length).astype(int)) % length
        targets_first = np.argsort(labels[rows, rotated] == 0, axis=1, kind="stable")
        positives = rotated[rows, targets_first[:, :width]]
        target_counts = np.maximum((labels > 0).sum(axis=1, keepdims=True) / width, 1)
        target_counts = target_counts * (labels[rows, positives] > 0)
        negatives, sizes = _sample_places(length, uniforms)
        negative_counts = sizes * (filled & (labels == 0))[rows, negatives]
        weights = labels[rows, positives] * target_counts
        return cls(
            values[rows, :, np.hstack([positives, negatives])],
            np.hstack([weights, np.zeros(negatives.shape)], dtype=np.float32),
            np.hstack([target_counts, negative_counts], dtype=np.float32),
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "RankerExamples":
        return RankerExamples(self.values[rows], self.labels[rows], self.stands_for[rows])

    @cached_property
    def loss(self) -> Loss:
        return softmax_loss(self.labels, self.stands_for)

    def losses(self, weights: Float64s) -> Float64s:
        """Each request's part of the loss."""
        scores = (self.values @ weights.astype(np.float32)).astype(float)
        totals = logsumexp(scores, axis=1, b=self.stands_for, keepdims=True)
        return (self.labels * (totals - scores)).sum(axis=1)

    def metric(self, scores: Float32s, gains: Float64s) -> Float64s:
        """Each request's sum of `gains` at its targets' ranks, as the sample estimates them."""
        width = self.labels.shape[1] - SAMPLED
        above = (scores[:, None] > scores[:, :width, None]) * self.stands_for[:, None]
        ranks = above.sum(axis=2).astype(np.int64).clip(0, len(gains))
        return (np.append(gains, 0)[ranks] * self.labels[:, :width]).sum(axis=1)


_Examples = TypeVar("_Examples", GeneratorExamples, RankerExamples)


def concatenated(parts: Sequence[_Examples]) -> _Examples:
    names = [field.name for field in fields(parts[0])]
    return type(parts[0])(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))


def target_weight(counts: Int64s | Float32s) -> Float32s:
    """The weight of each of so many targets of one request: one over their best DCG@10."""
    best = np.cumsum(1 / np.log2(np.arange(2, 12)), dtype=np.float32)
    return 1 / best[np.rint(counts).astype(np.int64).clip(1, len(best)) - 1]


def _sample_places(length: int, uniforms: Float64s) -> tuple[Int64s, Int64s]:
    """Cut a list into `SAMPLED` strata that grow down it, and pick a place in each.

    Returns the places for each row of `uniforms`, and the strata's sizes.
    """
    bounds = np.arange(SAMPLED + 1)
    bounds = bounds + np.round((length - SAMPLED) * (bounds / SAMPLED) ** 3).astype(np.int64)
    sizes = np.diff(bounds)
    return bounds[:-1] + (uniforms[:, :SAMPLED] * sizes).astype(np.int64), sizes
