"""How a model was trained."""

from dataclasses import dataclass

from aftertaste.holdout.tasks import Task
from aftertaste.log.histories import Ties


@dataclass(frozen=True)
class Settings:
    """The options of `train`, with their defaults settled."""

    method: str
    repeats: bool
    min_rating: float | None
    ties: Ties
    split: str | None
    paper: bool
    seed: int
    target: list[str] | None = None  # conditions, as `where` takes them

    def task(self) -> Task:
        return Task(self.repeats, self.ties, self.split, target=self.target)
