"""Training events, and requests whose answers were held out of them.

`auto` learns its weights on one holdout, and `advise` measures gains on a later one. A request's
history may run on past the training events, as a live service's does. What is counted over users,
such as pairs of items, may come from the training events alone or, in a replay, from the events
before the request's day: the site updates its model every midnight (UTC).
"""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.holdout import cuts
from aftertaste.holdout.requests import Requests
from aftertaste.holdout.tasks import TaskName
from aftertaste.log.clock import NEVER, coarse, earliest_times, time_span
from aftertaste.log.grouping import count, expand
from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.log.log import DAY
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, opens, ranges, starts_of
from aftertaste.runtime.streams import generator

_MOST_OF_A_USER = 64  # requests, so that a bot neither sets the weights nor the cost
# On RetailRocket, weights from 200 requests for purchases lost to those from all events, and from
# 1,500 they won.
_FEWEST_WANTED = 500


@dataclass(frozen=True, eq=False)
class HoldoutPlan:
    """How to hold events out, and how many requests to make of them."""

    share: float  # of the wanted events, for a cut at random or in time
    most: int  # requests, which are drawn at random
    in_time: bool = False  # cut at one moment, and not user by user; requests are told their time
    since: int | None = None  # that moment, if `share` is not to decide it
    last: int = 1  # events or visits of each user, for a cut user by user
    users: Bools | None = None  # the only ones who lose events, unless the cut is in time
    wanted: Bools | None = None  # one a row of the log: the events that may be targets
    repeats: bool = False  # whether an item of a request's own history may be one
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Holdout:
    """Every request has at least one target."""

    task: TaskName
    training: Histories
    requests: Requests
    targets: Links  # a row a request, holding items
    rows: Int32s  # of the log, beside `targets.items`: the first event behind each target
    since: int | None = None  # the moment of a cut in time

    @classmethod
    def cut(cls, histories: Histories, task: TaskName, plan: HoldoutPlan) -> "Holdout":
        """`next-period` needs a cut in time. For `live`, cut each of `LIVE_TASKS`."""
        if plan.in_time and histories.time is not None:  # or every late stray would be a target
            end = time_span(histories.time)[1]
            if plan.since is None or plan.since <= end:
                histories = histories.take(histories.time <= end)
        wanted = np.ones(len(histories), bool)
        if plan.wanted is not None:
            wanted = plan.wanted[histories.rows]
        if plan.in_time and plan.since is None and wanted.any():
            assert histories.time is not None
            plan = replace(plan, since=cuts.cut_times(histories.time[wanted], plan.share)[0])
        held = _held(histories, task, plan, wanted)
        training, wanted = histories.take(~held), wanted & held
        if task == "held-out":
            requests, request, position = _of_hidden_links(histories, training, wanted, plan)
        else:
            requests, request, position = _of_later_events(histories, task, held, wanted, plan)
        item = histories.item[position]
        if not plan.repeats:
            new = requests.own().find(request, item) < 0
            request, position, item = request[new], position[new], item[new]
        targets = Links.from_pairs(request, item, len(requests), histories.n_items)
        _, first = np.unique(targets.find(request, item), return_index=True)
        found = cls(task, training, requests, targets, histories.rows[position[first]], plan.since)
        return found[np.flatnonzero(targets.user_degrees)]

    @classmethod
    def cut_to_learn(cls, histories: Histories, task: TaskName, plan: HoldoutPlan) -> "Holdout":
        """If too few requests have a wanted event to learn from, any event may be a target."""
        found = cls.cut(histories, task, plan)
        if plan.wanted is None or len(found) >= _FEWEST_WANTED:
            return found
        return cls.cut(histories, task, replace(plan, wanted=None, since=found.since))

    def __len__(self) -> int:
        return len(self.requests)

    def __getitem__(self, rows: slice | Int64s) -> "Holdout":
        """Some of the requests."""
        targets, kept = self.targets.rows(rows)
        return replace(self, requests=self.requests[rows], targets=targets, rows=self.rows[kept])

    @property
    def users(self) -> Int32s:
        """Of each request."""
        return self.requests.user

    @property
    def targets_seen(self) -> Bools:
        """Which targets the model knows of when their request comes. It cannot list the rest."""
        histories, times = self.requests.histories, self.requests.counted_until
        seen = self.training.links.item_degrees[self.targets.items] > 0
        if times is not None and histories.time is not None:
            first = earliest_times(histories.item, histories.time, histories.n_items)
            seen |= first[self.targets.items] < times[self.targets.users()]
        return seen

    @property
    def targets_repeated(self) -> Bools:
        """Which targets their request's history holds."""
        return self.requests.own().find(self.targets.users(), self.targets.items) >= 0

    def of_seen_targets(self) -> "Holdout":
        """To learn on, for a model that lists no unseen item. Whole, if nothing would be left."""
        seen = self.targets_seen
        return self.of_targets(seen) if seen.any() else self

    def of_targets(self, kept: Bools) -> "Holdout":
        found = replace(self, targets=self.targets.where(kept), rows=self.rows[kept])
        return found[np.flatnonzero(found.targets.user_degrees)]


def _held(histories: Histories, task: TaskName, plan: HoldoutPlan, wanted: Bools) -> Bools:
    """One mark a position."""
    if not wanted.any():
        return wanted
    if plan.since is not None:
        assert histories.time is not None
        return (histories.time >= plan.since) & (plan.since > time_span(histories.time)[0])
    if task == "held-out":
        rows = np.zeros(len(histories.log), bool)
        rows[histories.rows] = wanted
        random = generator(plan.seed, "holdout", len(histories))
        drawn = cuts.at_random(histories.log, rows, plan.share, random, repeats=plan.repeats)
        held = drawn[histories.rows]
    else:
        held = cuts.last_steps(histories, wanted, visits=task != "next-item", count=plan.last)
    return held if plan.users is None else held & plan.users[histories.user]


def _of_hidden_links(
    histories: Histories, training: Histories, wanted: Bools, plan: HoldoutPlan
) -> tuple[Requests, Int32s, Int64s]:
    """A request a user, from all their training events; and each target's request and position."""
    position = np.flatnonzero(wanted)
    owner = histories.user[position]
    users = histories.user[_drawn(histories, position[opens(owner)], plan)]
    stop, asked = training.starts[users + 1], np.isin(owner, users)
    request = np.searchsorted(users, owner[asked]).astype(np.int32)
    return Requests(training, users, stop, stop, None), request, position[asked]


def _of_later_events(
    histories: Histories, task: TaskName, held: Bools, wanted: Bools, plan: HoldoutPlan
) -> tuple[Requests, Int32s, Int64s]:
    """Requests just before held events; and each target's request and position."""
    opens_history = opens(histories.user)
    opens_visit = (
        np.ones(len(histories), bool) if histories.visit is None else histories.opens_visit
    )
    assert opens_visit is not None
    may_ask = {
        "next-item": ~opens_history,
        "next-visit": opens_visit & ~opens_history,
        "within-visit": ~opens_visit,
        "new-visitor": opens_visit,
        "next-period": opens_history | opens(held),
    }[task]
    stop, wanted_before = np.flatnonzero(held & may_ask), starts_of(wanted)
    any_wanted = wanted_before[_ends(histories, task, stop)] > wanted_before[stop]
    stop = _drawn(histories, stop[any_wanted], plan)
    lengths = _ends(histories, task, stop) - stop
    request, position = expand(starts_of(lengths)), ranges(stop, lengths)

    if task == "next-period":
        assert histories.time is not None
        moment = np.full(len(stop), histories.time[held].min(initial=NEVER))
        requests = replace(Requests.before(histories, stop), visit_start=stop, time=moment)
    elif plan.since is not None:
        assert histories.time is not None
        updated = np.maximum(coarse(histories.time[stop], DAY), plan.since)
        requests = replace(Requests.before(histories, stop), updated=updated)
    elif task == "within-visit":
        requests = Requests.before(histories, stop)
    else:  # as in a split of each user's last events, the time of the next is not told
        requests = Requests.after(histories, histories.user[stop], stop, task == "next-item")
    if task == "new-visitor":
        start = histories.starts[requests.user]
        requests = replace(requests, stop=start, visit_start=start)
    return requests, request[wanted[position]], position[wanted[position]]


def _ends(histories: Histories, task: TaskName, stop: Int64s) -> Int64s:
    """A request's targets are the events from `stop` to this position."""
    if task == "next-period":
        return histories.starts[histories.user[stop] + 1]
    if task == "next-item":
        return stop + 1
    return np.where(histories.visit_starts(stop) == stop, histories.visit_ends(stop), stop + 1)


def _drawn(histories: Histories, positions: Int64s, plan: HoldoutPlan) -> Int64s:
    """Some of these rising positions, at random."""
    random, users = generator(plan.seed, "requests"), histories.user[positions]
    chances = _MOST_OF_A_USER / count(users, histories.n_users)[users]
    positions = positions[random.random(len(positions)) < chances]
    return np.sort(random.permutation(positions)[: plan.most])
