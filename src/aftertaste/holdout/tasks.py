"""What a recommender can be asked to predict. `evaluate`, `advise` and `auto` share these names.

| Task           | A request comes                  | Its targets                     |
|----------------|----------------------------------|---------------------------------|
| `held-out`     | Without a time or an order       | The user's hidden links         |
| `next-item`    | Just after the user's last event | The next event                  |
| `next-visit`   | Before a returning user's visit  | That whole visit                |
| `within-visit` | During a visit                   | The visit's next event          |
| `next-period`  | At one moment, for every user    | All of the user's later events  |
| `live`         | Before any event, at its time    | The visit it opens, or else it  |
"""

from typing import Literal

from aftertaste.log.log import Log

TaskName = Literal["held-out", "next-item", "next-visit", "within-visit", "next-period", "live"]

# The option `--split` names a task by how the literature cuts a log for it.
SplitName = Literal["random", "leave-last-out", "leave-last-session-out", "global-time"]
TASK_OF_SPLIT: dict[str, TaskName] = {
    "random": "held-out",
    "leave-last-out": "next-item",
    "leave-last-session-out": "next-visit",
    "global-time": "next-period",
}


def task_for(log: Log, split: str | None) -> TaskName:
    """The task of a split, or without one that of a live service, as far as the log allows it."""
    if log.order == "none":
        return "held-out"
    task = TASK_OF_SPLIT.get(split or "", "live")
    if log.order == "time" or task in ("held-out", "next-item"):
        return task
    return "next-item" if log.session_column is None else "next-visit"
