"""The tasks that a log supports, each with examples to learn from and later ones to test on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from aftertaste.evaluation.targets import Target, target_events
from aftertaste.log.histories import Ties
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.auto import examples
from aftertaste.recommenders.auto.examples import Examples
from aftertaste.recommenders.ranking.batches import rows_of
from aftertaste.recommenders.signals.shared.events import Events
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, starts_of
from aftertaste.runtime.streams import generator
from aftertaste.statistics.taste.choices import look_like_visits, shows_visits, users_are_sessions

_Maker: TypeAlias = Callable[..., Examples]

HELD_SHARE = 0.2  # of the events
FEWEST_USERS = 30  # behind a task's figures
_EVENTS_A_REQUEST = 30
_TO_LEARN = 1000, 2000  # the fewest and the most requests that are asked for
_TESTED_A_LEARNED = 1.5
_MOST_SPARE = 10  # times as many requests are drawn, where few of them have a target
_FEWEST_IN_VISITS = 0.05  # the share of events that must continue a visit


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    learn: Examples
    test: Examples
    sources: Int32s  # the row of the log behind each of the test's targets

    @property
    def shows_taste(self) -> bool:
        """Not where each history is one visit."""
        events = self.test.requests.events
        return events.visit is None or bool(
            np.any(np.diff(events.visit)[np.diff(events.user) == 0])
        )


def tasks_of(
    log: Log, *, repeats: bool, ties: Ties, seed: int, target: Target = None
) -> list[Task]:
    """The one that matters most comes first. A task with too few users behind it is left out.

    All of them hold the same events out.
    """
    events, on_target = Events.of(log, ties, seed), target_events(log, target)
    if events.ordered and one_visit_each(log):
        events = replace(events, visit=events.user)

    def made(hold: Callable[[Events], Bools], makers: dict[str, _Maker]) -> list[Task]:
        held = hold(events)
        wanted = held & on_target[events.row]
        if held.all() or not wanted.any():
            return []
        earlier, tasks = events.take(~held), []
        to_learn = int(np.clip(len(events) / _EVENTS_A_REQUEST, *_TO_LEARN))
        to_test = int(_TESTED_A_LEARNED * to_learn)
        drawn = int(to_test * min(held.sum() / wanted.sum(), _MOST_SPARE))
        for name, make in makers.items():
            test = make(events, held, drawn, seed, repeats=repeats)
            test, sources = _scoring_only(events, wanted, test, whole_visits=name == "next-visit")
            if len(test) > to_test:
                kept = np.arange(to_test, dtype=np.int64) * len(test) // to_test
                test, sources = test[kept], sources[rows_of(test.targets, kept)[1]]
            learn = make(earlier, hold(earlier), to_learn, seed, repeats=repeats)
            if min(len(np.unique(each.users)) for each in (learn, test)) >= FEWEST_USERS:
                tasks.append(Task(name, learn, test, events.row[sources]))
        return tasks

    def at_random(part: Events) -> Bools:
        """Whole links, so that no pair lies on both sides; with repeats, single events."""
        random = generator(seed, "advise", len(part))
        if repeats:
            return random.random(len(part)) < HELD_SHARE
        drawn = random.random(len(part.links)) < HELD_SHARE
        return drawn[part.links.find(part.user, part.item)]

    found: list[Task] = []
    if events.visit is not None:
        makers: dict[str, _Maker] = {"next-visit": examples.next_visits}
        if np.count_nonzero(np.diff(events.visit) == 0) >= _FEWEST_IN_VISITS * len(events):
            makers["within-visit"] = examples.within_visits
        found = made(_last_visits if events.time is None else _latest, makers)
    if events.ordered and not found:
        found = made(_last_items, {"next-item": examples.next_items})
    if not found:
        events = Events.of(replace(log, time=None, order="none"), ties, seed)
        found = made(at_random, {"held-out": examples.held_out})
    return found


def _scoring_only(
    events: Events, wanted: Bools, test: Examples, whole_visits: bool
) -> tuple[Examples, Int64s]:
    """The targets that a wanted event stands behind, the requests that keep one, and the events."""
    targets, found = test.targets, _sources(events, wanted, test)
    kept, stop = found >= 0, test.requests.stop[targets.users()]
    if test.requests.events is events:
        kept &= (events.visit_starts(found) if whole_visits else found) == stop
    targets = Links(starts_of(kept)[targets.starts], targets.items[kept], targets.n_items)
    return replace(test, targets=targets)[np.flatnonzero(targets.user_degrees)], found[kept]


def _sources(events: Events, wanted: Bools, test: Examples) -> Int64s:
    """For each target, the first wanted event of its user and item from its request on, or -1."""
    positions, request = np.flatnonzero(wanted), test.targets.users()
    links = events.links.find(events.user[positions], events.item[positions]).astype(np.int64)
    keys = np.append(np.sort(links * len(events) + positions), np.iinfo(np.int64).max)
    link = events.links.find(test.users[request], test.targets.items).astype(np.int64)
    start = test.requests.stop[request] if test.requests.events is events else 0
    found, position = np.divmod(
        keys[np.searchsorted(keys, link * len(events) + start)], len(events)
    )
    return np.where(found == link, position, -1)


def one_visit_each(log: Log) -> bool:
    """By the rule of the test of taste, so that no gain from taste is claimed where it is blind."""
    lengths = log.links.user_degrees[log.links.user_degrees > 1]
    unmarked = not shows_visits(log) and len(lengths) > 0
    return users_are_sessions(log) or (unmarked and look_like_visits(lengths))


def _latest(events: Events) -> Bools:
    assert events.time is not None
    place = int((1 - HELD_SHARE) * len(events))
    return events.time >= np.partition(events.time, place)[place]


def _last_items(events: Events) -> Bools:
    held = np.zeros(len(events), bool)
    held[events.indptr[1:][np.diff(events.indptr) > 1] - 1] = True
    return held


def _last_visits(events: Events) -> Bools:
    """The last visit of each user who has several."""
    assert events.visit is not None
    first, last = (
        events.visit[ends[events.user]] for ends in (events.indptr, events.indptr[1:] - 1)
    )
    return (events.visit == last) & (first != last)
