"""A stand-in for training, in which each set of steps serves users that a test names."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aftertaste.evaluation.advice.models import STEPS
from aftertaste.recommenders.ranking.engine import Ranking


@dataclass
class Placed:
    test: Any
    names: tuple
    served: Any  # from a set of steps, and each target's user and `in_visit`, to marks
    _rankings: dict = field(default_factory=dict)

    def rankings(self, subsets):
        """Served targets come first, and the others far down."""
        test, request, found = self.test, self.test.targets.users(), []
        rows, tied = np.arange(len(test)), test.targets.user_degrees[request]
        for steps in subsets:
            steps = {"popularity", *steps} & set(self.names)
            marks = self.served(steps, test.users[request], test.requests.in_visit[request])
            ranking = Ranking(rows, np.where(marks, 0, 90), tied, np.full(len(test), 100))
            found.append(self._rankings.setdefault(frozenset(steps), ranking))
        return found

    def without_repeats(self, test):
        return replace(self, test=test, _rankings={})


def serve(monkeypatch, steps, served):
    """Returns a list that gets each task's test."""
    tests = []

    def rankers(tasks, offered, **_):
        tests.extend(test for _, test in tasks)
        names = tuple(step for step in STEPS if step in ("popularity", *steps) and step in offered)
        return [Placed(test, names, served) for _, test in tasks]

    monkeypatch.setattr("aftertaste.evaluation.advice.models.subset_rankers", rankers)
    return tests


def place_targets(monkeypatch, **served_by_step):
    """A set of steps serves the users that the function of its costliest one marks."""

    def served(steps, users, _):
        return served_by_step[max(steps, key=STEPS.index)](users)

    return serve(monkeypatch, served_by_step, served)
