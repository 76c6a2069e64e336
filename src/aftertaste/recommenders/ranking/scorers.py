"""A scorer is a fitted method in the form that travels to tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, Protocol

from numpy.typing import NDArray

from aftertaste.log.log import Log
from aftertaste.recommenders.protocol import Recommender, checked_scores
from aftertaste.recommenders.ranking.batches import Batch, Layout, Scores, rows_within, slices
from aftertaste.recommenders.ranking.tally import Tally
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.options import running

_BLOCK_BYTES = 2**25
_MOST_USERS = 1024
_FOREIGN_CODE = RLock()


class Scorer(Protocol):
    @property
    def task_bytes(self) -> float: ...

    def blocks(self, users: Int32s) -> list[slice]:
        """How to share out these users among tasks."""

    def fill(self, tally: Tally, batch: Batch) -> None:
        """Give the tally everything that it asks about the batch."""


class BuiltIn:
    """One of this package's models: thread-safe, and with a quicker way than `score` to rank."""

    def fit(self, log: Log) -> None:
        raise NotImplementedError

    def score(self, users: Int32s) -> NDArray[Any]:
        raise NotImplementedError

    def scorer(self, users: Int32s) -> Scorer:
        """Once fitted, get ready to score these users."""
        raise NotImplementedError


class WholeRows:
    """A scorer that gives every item a number."""

    def __init__(self, n_items: int) -> None:
        self.layout = Layout.plain(n_items)
        self.rows = min(_MOST_USERS, rows_within(_BLOCK_BYTES, 8 * n_items))
        self.task_bytes = 24.0 * n_items * self.rows

    def blocks(self, users: Int32s) -> list[slice]:
        return slices(len(users), self.rows)

    def fill(self, tally: Tally, batch: Batch) -> None:
        tally.add(Scores.whole(batch, self.grid(batch), self.layout))

    def grid(self, batch: Batch) -> NDArray[Any]:
        """Users × items, in an array that the caller may change."""
        raise NotImplementedError


class Foreign(WholeRows):
    """Somebody else's model. Its answers are checked, and no two such models run at once."""

    def __init__(self, name: str, model: Recommender, train: Log) -> None:
        super().__init__(train.n_items)
        self.name, self.model = name, model
        with one_at_a_time():
            model.fit(train)

    def grid(self, batch: Batch) -> NDArray[Any]:
        shape = len(batch), batch.own.n_items
        with one_at_a_time():
            return checked_scores(self.name, self.model.score(batch.users.copy()), shape)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """With one job, a model that itself calls the engine cannot wait for its own lock."""
    with _FOREIGN_CODE, running(jobs=1):
        yield
