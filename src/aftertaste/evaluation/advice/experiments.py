"""The tasks that a log supports, each with a holdout to learn on and a later one to test."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.holdout.holdout import Holdout, HoldoutPlan
from aftertaste.holdout.targets import Target, kind_column, target_events, target_kinds, with_kinds
from aftertaste.holdout.tasks import TaskName
from aftertaste.log.histories import Histories, Ties
from aftertaste.log.log import Log
from aftertaste.log.visits import one_visit_each
from aftertaste.runtime.arrays import UInt64s

HELD_SHARE = 0.2  # of the events
FEWEST_USERS = 30  # behind a task's figures
_VALIDATION_REQUESTS, _TEST_REQUESTS = 2000, 3000  # at most, for each task
_FEWEST_IN_VISITS = 0.05  # the share of events that must continue a visit


@dataclass(frozen=True, eq=False)
class TaskHoldouts:
    validation: Holdout  # cut from the test's training events
    test: Holdout
    target_kinds: UInt64s | None = None  # hashes, if a target tells kinds of event apart

    @property
    def task(self) -> TaskName:
        return self.test.task

    @property
    def shows_taste(self) -> bool:
        """Whether any history has two visits, without which taste cannot be told from the visit."""
        histories = self.test.requests.histories
        if histories.visit is None:
            return True
        return bool(np.any(np.diff(histories.visit)[np.diff(histories.user) == 0]))


def experiments_of(
    log: Log, *, repeats: bool, ties: Ties, seed: int, target: Target = None
) -> list[TaskHoldouts]:
    """The task that matters most comes first. One with too few users behind it is left out.

    All of them hold the same events out.
    """
    log = with_kinds(log, kind_column(log, target))
    histories = Histories.of_every_event(log, ties=ties, seed=seed)
    if histories.ordered and one_visit_each(log):
        histories = replace(histories, visit=histories.user)
    wanted = None if target is None else target_events(log, target)
    plan = HoldoutPlan(HELD_SHARE, _VALIDATION_REQUESTS, wanted=wanted, repeats=repeats, seed=seed)

    found: list[TaskHoldouts] = []
    if histories.visit is not None:
        tasks: list[TaskName] = ["next-visit"]
        if np.count_nonzero(np.diff(histories.visit) == 0) >= _FEWEST_IN_VISITS * len(histories):
            tasks.append("within-visit")
        found = _supported(histories, tasks, replace(plan, in_time=histories.time is not None))
    if histories.ordered and not found:
        found = _supported(histories, ["next-item"], plan)
    if not found:
        unordered = Histories.of_every_event(replace(log, time=None, order="none"), seed=seed)
        found = _supported(unordered, ["held-out"], plan)
    return [replace(each, target_kinds=target_kinds(log, wanted)) for each in found]


def _supported(
    histories: Histories, tasks: list[TaskName], plan: HoldoutPlan
) -> list[TaskHoldouts]:
    def has_enough_users(holdout: Holdout) -> bool:
        return len(np.unique(holdout.users)) >= FEWEST_USERS

    found = []
    for task in tasks:
        test = Holdout.cut(histories, task, replace(plan, most=_TEST_REQUESTS))
        if has_enough_users(test):
            validation = Holdout.cut_to_learn(test.training, task, plan)
            if has_enough_users(validation):
                found.append(TaskHoldouts(validation, test))
    return found
