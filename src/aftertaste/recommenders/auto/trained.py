"""What a trained `auto` is, and its arrays in a model file. Their names are a stored format."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aftertaste.holdout.requests import Requests
from aftertaste.holdout.tasks import LIVE_TASKS, TaskName
from aftertaste.log.clock import coarse
from aftertaste.log.histories import Histories
from aftertaste.recommenders.auto.families import Families
from aftertaste.recommenders.auto.stages import Stages
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.checks import check_array, require
from aftertaste.recommenders.protocol import NICHE_DEGREE
from aftertaste.recommenders.signals import FAMILIES, trends
from aftertaste.recommenders.signals.family import prefixed, unprefixed
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Int64s
from aftertaste.runtime.errors import InputError

# A saved model has its task by its place here.
_TASKS: tuple[TaskName, ...] = ("held-out", "next-item", "next-visit", "next-period", "live")


@dataclass(frozen=True, eq=False)
class Trained:
    """All that scoring needs, apart from the users' histories."""

    families: Families
    stages: dict[TaskName, Stages]  # for the task or, if it is `live`, for those that the log has
    degrees: Int64s  # of the items
    task: TaskName
    clock: int  # the start of the log's last hour
    visits: bool  # whether a request may go on with a visit
    ending: float  # the share of pauses, short enough for a visit, at which one ended all the same
    repeats: bool

    def barred(self, stages: Stages) -> Bools:
        """The items of which these weights can say nothing: without events, and without content."""
        return self._undescribed if "content" in stages.names else self._unseen

    @cached_property
    def _unseen(self) -> Bools:
        return self.degrees == 0

    @cached_property
    def _undescribed(self) -> Bools:
        return self._unseen & ~self.families["content"]["described"]

    @cached_property
    def niche(self) -> Float32s:
        """One for a niche item, and zero for any other."""
        return (self.degrees <= NICHE_DEGREE).astype(np.float32)

    def requests(self, histories: Histories) -> Requests:
        """One for each user, as they came when the weights were learnt."""
        users = np.arange(histories.n_users, dtype=np.int32)
        return Requests.after_all(histories, users, self.task, self.clock, self.visits)

    def anonymous(self) -> "Trained":
        """With no time finer than the clock's grain. Only a model of the first format changes."""
        families = dict(self.families)
        if "trends" in families:
            if len(families["trends"]["stream items"]):
                raise InputError(
                    "With this --split, auto keeps every event's time and item, from which "
                    "histories could be pieced together. Train it without --split to save it "
                    "without them."
                )
            families["trends"] = trends.without_exact_times(families["trends"])
        return replace(self, families=families, clock=coarse(self.clock))

    def arrays(self) -> Arrays:
        state = {
            "goal": np.array(_TASKS.index(self.task)),
            "now": np.array(self.clock + 1, np.int64),
            "visits": np.array(self.visits),
            "ending": np.array(self.ending),
            "degrees": self.degrees,
        }
        for task, stages in self.stages.items():
            state |= prefixed(task, stages.arrays())
        for name, arrays in self.families.items():
            state |= prefixed(name, arrays)
        return state

    @classmethod
    def of(cls, state: Arrays, repeats: bool) -> "Trained":
        task = _TASKS[int(state["goal"])]
        tasks = LIVE_TASKS if task == "live" else (task,)
        families = {name: arrays for name in FAMILIES if (arrays := unprefixed(name, state))}
        stages = {each: Stages.of(x) for each in tasks if (x := unprefixed(each, state))}
        setting = task, int(state["now"]) - 1, bool(state["visits"]), float(state["ending"])
        return cls(families, stages, state["degrees"], *setting, repeats)

    @classmethod
    def check_arrays(cls, state: Arrays, n_items: int, n_users: int) -> None:
        """All but the stages' weights, whose shapes only a request can show."""
        check_array(state["degrees"], np.int64, n_items, least=0, below=n_users + 1)
        check_array(state["goal"], np.integer, least=0, below=len(_TASKS))
        check_array(state["now"], np.integer)
        check_array(state["visits"], np.bool_)
        check_array(state["ending"], np.float64, least=0, below=2)
        trained = cls.of(state, False)
        if trained.task == "live":
            require("new-visitor" in trained.stages and len(trained.stages) > 1, "weights")
        require(bool(trained.stages), "weights")
        for stages in trained.stages.values():
            known = [name for name in trained.families if name in stages.names]
            require(list(stages.names) == known and known[0] == "popularity", "fitted families")
            require(1 <= stages.shortlist <= Budget().shortlist, "a shortlist")
        for name, fitted in trained.families.items():
            if check := getattr(FAMILIES[name], "check", None):
                check(fitted, n_items)


def from_format_1(state: Arrays) -> Arrays:
    """It had one set of weights, on all its families, for every request. It did not round times."""
    weights = {
        name: array
        for name, array in state.items()
        if name in ("shortlist", "for lists", "for ranks") or name.startswith("ranker.")
    }
    state = {name: array for name, array in state.items() if name not in weights}
    weights["families"] = np.array([name for name in FAMILIES if unprefixed(name, state)])
    task, state["ending"] = _TASKS[int(state["goal"])], np.array(0.0)
    for each in LIVE_TASKS if task == "live" else (task,):
        state |= prefixed(each, weights)
    return state | ({"trends.grain": np.ones(1, np.int64)} if "trends.end" in state else {})
