"""What a recommender is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Float64s, Int32s
from aftertaste.runtime.errors import InputError

COMMON_REPEATS = 0.05  # the share of events from which users' own items are worth offering
NICHE_DEGREE = 10  # the most training links that a niche item has
ACCURACY = ("ranking_score", "ndcg", "precision", "recall", "hit_rate")


@runtime_checkable
class Recommender(Protocol):
    """Any object with these two methods can be evaluated, attributed and asked for lists.

    Users and items are the log's own numbers, from 0. The model need not be thread-safe, and
    need not hide the items that a user already has. One that reads neither times nor the order of
    events can say so with `uses_order = False`, which spares it the trainings that test order.
    """

    def fit(self, log: Log) -> object:
        """Learn, in place, from a training log that keeps the whole catalogue's numbering."""

    def score(self, users: Int32s) -> ArrayLike:
        """An array of shape `(len(users), log.n_items)`, in which higher is better."""


@runtime_checkable
class HistoryRecommender(Recommender, Protocol):
    """A recommender that can also score events that it was not trained on."""

    def score_histories(self, histories: Log, users: Int32s) -> ArrayLike:
        """Like `score`, as if the events of `users` were those in `histories`. Learn nothing.

        `histories` numbers items as the training log did, and each user's events come earliest
        first. Its users are its own: the same number need not be the same user as in training.
        """


@dataclass(frozen=True, eq=False)
class Reasons:
    """Why items were recommended: one entry for each pair of a user and an item."""

    kind: Sequence[str] | NDArray[Any]  # the behaviour that gave most, such as "taste"
    because: Int32s  # the user's own item that gave most, or -1
    share: Float64s  # how much of the score that item gave, or NaN

    @classmethod
    def all_alike(cls, kind: str, count: int) -> "Reasons":
        return cls(np.full(count, kind), np.full(count, -1, np.int32), np.full(count, np.nan))


def checked_scores(name: str, returned: Any, shape: tuple[int, int]) -> NDArray[Any]:
    """A copy of a model's scores in float32 or, where that could merge two of them, float64."""
    expected = f"score() must return an array of numbers of shape {shape}, users × items"
    try:
        scores = np.asarray(returned.toarray() if hasattr(returned, "toarray") else returned)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The scores of {name} are not an array ({error}): {expected}.") from error
    if scores.dtype.kind not in "biuf":
        found = "None" if returned is None else f"values of type {scores.dtype}"
        raise InputError(f"{name} returned {found}: {expected}.")
    if scores.shape != shape:
        raise InputError(f"{name} returned scores of shape {scores.shape}: {expected}.")
    narrow = np.can_cast(scores.dtype, np.float32)
    scores = np.array(scores, np.float32 if narrow else np.float64, order="C")
    if np.isnan(scores.min(initial=0)):
        raise InputError(
            f"{name} returned NaN among its scores. Give every item a number, also for users and "
            "items without training events; -inf puts an item last."
        )
    return scores
