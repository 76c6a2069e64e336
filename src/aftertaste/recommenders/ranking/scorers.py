"""The base of the built-in models, and scorers: fitted models in the form that travels to tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from threading import RLock
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aftertaste.holdout.requests import Requests
from aftertaste.log.log import Log
from aftertaste.recommenders.protocol import Reasons, checked_scores
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch, rows_within
from aftertaste.recommenders.ranking.collector import Collector
from aftertaste.runtime.arrays import Arrays, Int32s, slices
from aftertaste.runtime.options import running

_BLOCK_BYTES = 2**25
_MOST_USERS = 1024
_EXTERNAL_CODE = RLock()


class Scorer(Protocol):
    @property
    def task_bytes(self) -> float:
        """The working memory of one task."""

    def blocks(self, users: Int32s) -> list[slice]:
        """How to share out these users among tasks."""

    def fill(self, collector: Collector, batch: UserBatch) -> None:
        """Give the collector everything that it asks about the batch."""

    def grid(self, batch: UserBatch) -> NDArray[Any]:
        """Users × items, in an array that the caller may change."""


class BuiltIn:
    """One of this package's models: thread-safe, able to score any history, and to be saved.

    A subclass extends `fit`, and defines either `score_histories` or, where it knows a quicker way
    to rank, `scorer`. What `fit` leaves in arrays and numbers is saved, so it holds nothing of any
    one user unless `state` is overridden to leave that out.
    """

    uses_order = True
    reason = "model"  # the kind of behaviour behind its scores
    unreached = -np.inf  # the score of an item of which it has nothing to say

    @property
    def serves_new_visitors(self) -> bool:
        """Whether it knows better than the best-seller list without a history."""
        return False

    def fit(self, log: Log) -> None:
        self.log = log

    def updated(self, log: Log) -> "BuiltIn | None":
        """A new model for a log that has this one's events and more, or None if that takes a
        whole training.

        The log's rows are user after user and earliest first, and new ids follow the old ones.
        """
        model = copy(self)
        model.fit(log)
        return model

    def asked(self, requests: Requests) -> "BuiltIn":
        """The model as it answers these requests: one for each user of the histories to come."""
        return self

    def score(self, users: Int32s) -> NDArray[Any]:
        return self.score_histories(self.log, users)

    def score_histories(self, histories: Log, users: Int32s) -> NDArray[Any]:
        return self.scorer(users, histories).grid(UserBatch.of(users, histories.links))

    def scorer(self, users: Int32s, histories: Log) -> Scorer:
        """Get ready to score these users of `histories`, which may be the training log."""
        if type(self).score_histories is BuiltIn.score_histories:
            raise NotImplementedError(f"{type(self).__name__} needs score_histories or scorer")
        return _BuiltInScorer(self, histories)

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        """Why each item scores as it does for the user beside it."""
        return Reasons.all_alike(self.reason, len(item))

    def state(self, anonymous: bool) -> Arrays:
        """What `restore` needs. If `anonymous`, none of it may be a user's history."""
        learned = vars(self).items()
        return {
            name: np.asarray(value)
            for name, value in learned
            if isinstance(value, np.ndarray | np.number | int | float)
        }

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        """Raise `ValueError` unless a file's `state` is safe to restore and to score with.

        Args:
            trained_on: The events that make links. An anonymous model has their items alone.
            n_users: How many users the whole log had.
        """

    def restore(self, state: Arrays) -> None:
        """Become the fitted model again. It was made with the same parameters."""
        for name, value in state.items():
            setattr(self, name, value if value.ndim else value.item())


class DenseScorer:
    """A scorer that gives every item a number."""

    tolerance = 0.0  # see `Collector.add`

    def __init__(self, n_items: int) -> None:
        self.layout = ItemOrder.plain(n_items)
        self.rows = min(_MOST_USERS, rows_within(_BLOCK_BYTES, 8 * n_items))
        self.task_bytes = 24.0 * n_items * self.rows

    def blocks(self, users: Int32s) -> list[slice]:
        return slices(len(users), self.rows)

    def fill(self, collector: Collector, batch: UserBatch) -> None:
        collector.add(ScoreRows.whole(batch, self.grid(batch), self.layout), self.tolerance)

    def grid(self, batch: UserBatch) -> NDArray[Any]:
        raise NotImplementedError


class _BuiltInScorer(DenseScorer):
    def __init__(self, model: BuiltIn, histories: Log) -> None:
        super().__init__(histories.n_items)
        self.model, self.histories = model, histories

    def grid(self, batch: UserBatch) -> NDArray[Any]:
        scores = self.model.score_histories(self.histories, batch.users)
        return checked_scores(type(self.model).__name__, scores, (len(batch), batch.own.n_items))


class ExternalScorer(DenseScorer):
    """An external model: one from outside this package. Its answers are checked."""

    def __init__(self, name: str, score: Callable[[Int32s], ArrayLike], n_items: int) -> None:
        super().__init__(n_items)
        self.name, self.score = name, score

    def grid(self, batch: UserBatch) -> NDArray[Any]:
        shape = len(batch), batch.own.n_items
        with one_at_a_time():
            return checked_scores(self.name, self.score(batch.users.copy()), shape)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """No two external models run at once.

    With one job, a model that itself calls the engine cannot wait for its own lock.
    """
    with _EXTERNAL_CODE, running(jobs=1):
        yield
