"""The plain rule that might take the advised model's place, asked the same requests."""

import math
from collections.abc import Iterator

import numpy as np

from aftertaste.evaluation.advice.models import Models, Scored
from aftertaste.evaluation.named_methods import (
    BUY_AGAIN,
    DECAYED_BUY_AGAIN,
    POPULARITY,
    RECENT_BEST_SELLERS,
)
from aftertaste.evaluation.replay import MOST_UPDATES
from aftertaste.evaluation.served import ListOptions, Rankings, Served, catalogue
from aftertaste.holdout.holdout import Holdout
from aftertaste.log.log import Log
from aftertaste.recommenders.methods import resolve
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.runtime.arrays import Int64s


def rule_for(steps: tuple[str, ...], task: Models) -> str | None:
    """The rule that needs no model and has the best chance against these steps, if one has any."""
    if "repeats" in steps:
        return BUY_AGAIN if task.test.since is None else DECAYED_BUY_AGAIN
    return {(): POPULARITY, ("trends",): RECENT_BEST_SELLERS}.get(steps)


def score_rule(name: str, task: Models, repeats: bool) -> Scored:
    """Recent best-sellers are counted again as the days pass. The others hardly change."""
    test = task.test
    found = Rankings(test.requests, test.targets, task.candidates, ListOptions(), {})
    for log, rows in _periods(test, MOST_UPDATES if name == RECENT_BEST_SELLERS else 1):
        fitted = Fitted.train(resolve(name), log)
        found.ask({name: Served(fitted, fitted, catalogue(log), repeats)}, rows)
    return task.scored(found.of[name])


def _periods(test: Holdout, most: int) -> Iterator[tuple[Log, Int64s]]:
    """The events that are known in each period, and the rows of its requests."""
    updated, timeline = test.requests.updated, test.requests.histories
    if updated is None or timeline.time is None:
        yield test.training.log.take(test.training.rows), np.arange(len(test))
        return
    moments = np.unique(updated)
    moments = moments[:: math.ceil(len(moments) / most)]
    period = np.searchsorted(moments, updated, "right") - 1
    for number, moment in enumerate(moments):
        known = timeline.log.take(timeline.rows[timeline.time < moment])
        yield known, np.flatnonzero(period == number)
