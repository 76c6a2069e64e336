"""Examples cut from the training events alone, in the image of the task that `auto` is set."""

import numpy as np

from aftertaste.log.histories import VISIT_GAP
from aftertaste.log.log import Log
from aftertaste.recommenders.auto import examples
from aftertaste.recommenders.auto.examples import Examples
from aftertaste.recommenders.clock import time_span
from aftertaste.recommenders.signals.shared.events import Events, Requests
from aftertaste.runtime.arrays import Bools, Int32s, Int64s
from aftertaste.runtime.streams import generator

_HELD_SHARE = 0.1  # of the events
_MOST_HELD = 10  # of one user's last events, or visits
_TARGETS_A_REQUEST = 2.5  # above this mean, fewer requests teach as much

# What is predicted, for each split. A model that is trained for use is "live" if it has a clock.
GOALS = ("held-out", "next-item", "next-visit", "next-period", "live")
_OF_SPLIT = {
    "random": "held-out",
    "leave-last-out": "next-item",
    "leave-last-session-out": "next-visit",
    "global-time": "next-period",
}


def goal_of(log: Log, split: str | None) -> str:
    if log.order == "none":
        return "held-out"
    goal = _OF_SPLIT.get(split or "", "live")
    if log.order == "time" or goal in ("held-out", "next-item"):
        return goal
    return "next-item" if log.session_column is None else "next-visit"


def cut(events: Events, goal: str, repeats: bool, most: int, seed: int) -> Examples:
    """At most `most` requests. Where users are many, the others lose no event."""
    random = generator(seed, "validation")
    users = np.count_nonzero(np.diff(events.indptr))
    asked = (random.random(events.n_users) < 2 * most / users)[events.user]
    if goal == "held-out":
        # Whole links are held out, unless choosing an item again is to be predicted.
        draws = random.random(len(events), np.float32)
        draws = draws if repeats else draws[events.links.find(events.user, events.item)]
        found = examples.held_out(
            events, asked & (draws < _HELD_SHARE), most, seed, repeats=repeats
        )
    elif goal == "next-item":
        held = asked & _last(events, np.arange(len(events)), most)
        found = examples.next_items(events, held, most, seed, repeats=repeats)
    elif goal == "next-visit":
        assert events.visit is not None
        held = asked & _last(events, events.visit, most)
        found = examples.next_visits(events, held, most, seed, repeats=repeats, timed=False)
    else:
        assert events.time is not None
        first, last = time_span(events.time)
        events = events.take(events.time <= last)  # or every late stray would be a target
        assert events.time is not None
        moment = np.quantile(events.time, 1 - _HELD_SHARE, method="higher")
        held = (events.time >= moment) & (moment > first)
        ask = examples.as_they_come if goal == "live" else examples.next_periods
        found = ask(events, held, most, seed, repeats=repeats)
    enough = most * _TARGETS_A_REQUEST * len(found) / max(len(found.targets), 1)
    return found[np.sort(random.permutation(len(found))[: int(max(enough, most / 4))])]


def requests_for(events: Events, users: Int32s, goal: str, now: int, visits: bool) -> Requests:
    """Requests after these users' whole histories, like those that `cut` gives for the goal.

    Args:
        now: Just after the model's clock.
        visits: Whether requests went on with a visit in training. If so, a history that shows
            no visits is one that goes on.
    """
    stop = events.indptr[users + 1]
    requests = examples.as_of_last(events, users, stop, visits)
    opened, time = requests.opened, np.full(len(users), now, np.int64)
    if visits and events.visit is None:
        opened = events.indptr[users]
    if requests.time is not None:
        last = np.where(requests.lengths > 0, requests.time, now)
        if goal == "live":
            time = np.maximum(last, now)
            opened = np.where(last >= time - VISIT_GAP, opened, stop)
        elif goal != "next-period":
            time = last
    return Requests(events, users, stop, opened, time)


def _last(events: Events, steps: Int32s | Int64s, most: int) -> Bools:
    """Each user's last few steps, but never the first. `steps` numbers them, beside the events."""
    firsts, lasts = steps[events.indptr[events.user]], steps[events.indptr[events.user + 1] - 1]
    users = np.count_nonzero(np.diff(events.indptr))
    each = np.clip(round(min(most, _HELD_SHARE * (steps[-1] - steps[0])) / users), 1, _MOST_HELD)
    return (lasts - steps < each) & (steps > firsts)
