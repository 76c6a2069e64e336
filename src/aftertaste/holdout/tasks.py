"""What a recommender can be asked to predict. `evaluate`, `advise` and `auto` share these names.

| Task           | A request comes                  | Its targets                     |
|----------------|----------------------------------|---------------------------------|
| `held-out`     | Without a time or an order       | The user's hidden links         |
| `next-item`    | Just after the user's last event | The next event                  |
| `next-visit`   | Before a returning user's visit  | That whole visit                |
| `within-visit` | During a visit                   | The visit's next event          |
| `new-visitor`  | Before a visit, with no history  | That whole visit                |
| `next-period`  | At one moment, for every user    | All of the user's later events  |

`live` stands for the three that a site meets: `next-visit`, `within-visit` and `new-visitor`, each
at its own time and after a cut at one moment. Holding those out is a *replay*.
"""

from dataclasses import dataclass
from typing import Literal

from aftertaste.holdout.targets import Target
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log

TaskName = Literal[
    "held-out", "next-item", "next-visit", "within-visit", "new-visitor", "next-period", "live"
]
LIVE_TASKS: tuple[TaskName, ...] = "next-visit", "within-visit", "new-visitor"

# The option `--split` names a task by how the literature cuts a log for it.
SplitName = Literal[
    "replay", "random", "leave-last-out", "leave-last-session-out", "global-time", "every-prefix"
]
TASK_OF_SPLIT: dict[str, TaskName] = {
    "replay": "live",
    "random": "held-out",
    "leave-last-out": "next-item",
    "leave-last-session-out": "next-visit",
    "global-time": "next-period",
    "every-prefix": "next-item",
}


@dataclass(frozen=True)
class Task:
    """What a model will be asked to do. One that has `set_task(task)` is told before `fit`."""

    repeats: bool = False  # whether a user's own items are candidates
    ties: Ties = "random"  # only under "file" does the order of events at one time mean anything
    split: str | None = None  # how it will be evaluated; None when it is trained for use
    k: int = 10  # the length of its lists
    target: Target = None  # the conditions on the events that it is to predict


def task_for(log: Log, split: str | None) -> TaskName:
    """The task of a split, or without one that of a live service, as far as the log allows it."""
    if log.order == "none":
        return "held-out"
    task = TASK_OF_SPLIT.get(split or "", "live")
    if log.order == "time" or task in ("held-out", "next-item"):
        return task
    return "next-item" if log.session_column is None else "next-visit"
