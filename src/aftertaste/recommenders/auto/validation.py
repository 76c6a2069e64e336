"""The holdout on which `auto` learns its weights: its own task, cut from the training events.

About a tenth of the events are held out. Tasks with a clock cut at one moment, and the others user
by user.
"""

from dataclasses import replace

import numpy as np

from aftertaste.holdout.holdout import Holdout, HoldoutPlan
from aftertaste.holdout.tasks import LIVE_TASKS, TaskName
from aftertaste.log.histories import Histories
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.streams import generator

_HELD_SHARE = 0.1  # of the events
_MOST_HELD = 10  # of one user's last events, or visits
_TARGETS_A_REQUEST = 2.5  # above this mean, fewer requests teach as much
# Of the requests. Those in a visit cost twice as much, and a new visitor has few weights to learn.
_SHARES: dict[TaskName, float] = {"within-visit": 1 / 2, "new-visitor": 1 / 8}


def validation_holdouts(
    histories: Histories,
    task: TaskName,
    most: int,
    *,
    wanted: Bools | None,
    repeats: bool,
    sessions: bool,
    seed: int,
) -> dict[TaskName, Holdout]:
    """One for the task or, if it is `live`, one for each of `LIVE_TASKS` from the same cut.

    Each has at most `most` requests. Where users are many, the others lose no event. With
    `sessions`, those users lose all but their first, since a site is asked at every step of a
    session that it was not trained on.
    """
    random, users = generator(seed, "validation"), np.count_nonzero(histories.lengths)
    steps = len(histories) - 1
    if task == "next-visit" and histories.visit is not None:
        steps = int(histories.visit[-1] - histories.visit[0])
    plan = HoldoutPlan(
        _HELD_SHARE,
        most,
        in_time=task in ("next-period", "live"),
        last=int(np.clip(round(min(most, _HELD_SHARE * steps) / users), 1, _MOST_HELD)),
        users=random.random(histories.n_users) < 2 * most / users,
        wanted=wanted,
        repeats=repeats,
        seed=seed,
    )
    if sessions:
        share = min(_HELD_SHARE, most / max(len(histories) - int(users), 1))
        plan = replace(plan, last=len(histories), users=random.random(histories.n_users) < share)

    def cut(task: TaskName) -> Holdout:
        most = int(plan.most * _SHARES.get(task, 1))
        found = Holdout.cut_to_learn(histories, task, replace(plan, most=most))
        # Requests with many targets each, as baskets have, are thinned to as few as a quarter.
        enough = most * _TARGETS_A_REQUEST * len(found) / max(len(found.targets), 1)
        return found[np.sort(random.permutation(len(found))[: int(max(enough, most / 4))])]

    tasks = LIVE_TASKS if task == "live" else (task,)
    return {each: cut(each) for each in tasks}
