"""A replay: train before a cut, and then meet the later events as a site would.

Each request of the `LIVE_TASKS` is asked at its own time, with its user's events so far. Models get
everybody's new events at midnight (UTC), every day or every few. The same requests also go to the
models as first trained, which shows what is lost without updates.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from aftertaste.evaluation.evaluator import Evaluator
from aftertaste.evaluation.metrics import Ranks, band
from aftertaste.evaluation.named_methods import POPULARITY
from aftertaste.evaluation.saved_models import SavedModels
from aftertaste.evaluation.served import (
    ListOptions,
    Rankings,
    Served,
    catalogue,
    notes_on_histories,
    trained,
)
from aftertaste.holdout.holdout import Holdout, HoldoutPlan
from aftertaste.holdout.splits import Rule, Split, linking_events, linking_rows, scored_events
from aftertaste.holdout.targets import kind_column, target_items, with_kinds
from aftertaste.holdout.tasks import LIVE_TASKS, TaskName
from aftertaste.inference.estimates import UNIT, Observations, table
from aftertaste.inference.segments import FEWEST_USERS
from aftertaste.inference.statistic import Answer
from aftertaste.inference.verdicts import verdicts
from aftertaste.log.clock import coarse, time_span
from aftertaste.log.columns import Columns
from aftertaste.log.histories import Histories, session_hashes
from aftertaste.log.links import first_events
from aftertaste.log.log import DAY, SECOND, Log
from aftertaste.recommenders.ranking.engine import UNLISTED, Ranking
from aftertaste.results.wording import counted, listed
from aftertaste.runtime.arrays import Bools, Int32s, Int64s
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.options import hold_memory
from aftertaste.serving.records import appended

MOST_REQUESTS, MOST_SAMPLED_REQUESTS = 10_000, 2000  # of the main task
_OF_OTHER_TASKS = 0.25  # times as many
MOST_UPDATES = 30
_FEWEST_MAIN_USERS = 30
_COPIES = 3  # of the log: in order, as histories, and up to an update

_Accuracy = dict[str, Observations]  # by metric


@dataclass(frozen=True, eq=False)
class Replay:
    events: Log  # all that make links, as a model keeps them: in order, and without columns
    past: Bools  # those of them that the models are trained on
    since: int
    days: int  # between updates
    splits: dict[TaskName, Split]  # the main task comes first
    plan: HoldoutPlan
    disliked: Log | None = None  # as `Rankings` takes it

    @classmethod
    def of_log(cls, log: Log, rule: Rule, since: int | None, most: int, seed: int) -> "Replay":
        """Cut at `since`, unless that is None or leaves less to train on than a probe's share."""
        if log.time is None or log.order != "time":
            raise Unsupported(
                "A replay needs real times, and this log has none. Name the column with --time, "
                "or use another --split."
            )
        hold_memory(_COPIES * log.nbytes, f"Replaying {len(log):,} events")
        rows = linking_rows(log, rule, seed)
        if since is not None and np.mean(log.time < since) < rule.probe_share:
            since = None
        plan = HoldoutPlan(
            rule.probe_share, most, True, since, wanted=scored_events(log, rule)[rows], seed=seed
        )
        events = _bare(with_kinds(log, kind_column(log, rule.target))).take(rows)
        holdouts = _cut(events, plan, rule.repeats, rows)
        since = next(iter(holdouts.values()))[0].since
        assert since is not None
        past = log.time[rows] < since
        train, candidates = log.take(rows[past]), target_items(log, rule.target)
        found = cls._of(events, past, since, plan, holdouts, train, candidates, rule.repeats)
        return replace(found, disliked=_disliked(rule, log))

    @classmethod
    def after(
        cls, saved: SavedModels, rule: Rule, since: int | None, most: int, seed: int
    ) -> "Replay":
        """Of the events that follow a trained model's, from `since` on if that is later."""
        log, test = saved.later.log, saved.later.test
        if log.time is None or test.time is None or not log.order == test.order == "time":
            raise Unsupported("A replay needs real times, in the model and in the later events.")
        follows = test.time >= time_span(log.time)[1]
        if 2 * np.count_nonzero(follows) < len(test):
            raise Unsupported(
                "Most of the events lie before the model's last, so they cannot be replayed."
            )
        hold_memory(_COPIES * (log.nbytes + test.nbytes), f"Replaying {len(test):,} events")
        first = int(test.time[follows].min())
        since = first if since is None else max(first, since)
        rows = linking_rows(test, rule, seed)
        train = log.rated_at_least(rule.min_rating)
        events = appended(train, _bare(test).take(rows))
        assert events.time is not None
        order = np.lexsort((events.time, events.user))
        rows = np.append(np.full(len(train), -1, np.int32), rows)[order]
        wanted = (rows >= 0) & scored_events(test, rule)[rows]
        plan = HoldoutPlan(rule.probe_share, most, True, since, wanted=wanted, seed=seed)
        events, candidates = events.take(order), target_items(log, rule.target, test)
        holdouts = _cut(events, plan, rule.repeats, rows)
        found = cls._of(events, rows < 0, since, plan, holdouts, train, candidates, rule.repeats)
        splits = {task: saved.with_offer(split, rule) for task, split in found.splits.items()}
        return replace(found, splits=splits, disliked=_disliked(rule, log, test))

    @classmethod
    def _of(
        cls,
        events: Log,
        past: Bools,
        since: int,
        plan: HoldoutPlan,
        holdouts: Mapping[TaskName, tuple[Holdout, int]],
        train: Log,
        candidates: Bools | None,
        repeats: bool,
    ) -> "Replay":
        times = {task: _times(each.requests.time) for task, (each, _) in holdouts.items()}
        days = _days_between_updates(np.concatenate([*times.values()]), since)
        splits = {}
        for task, (each, repeated) in holdouts.items():
            requests = replace(each.requests, updated=_last_update(times[task], since, days))
            splits[task] = Split(
                train, each.targets, each.rows, repeats, repeated, each.rows, candidates, requests
            )
        return cls(events, past, since, days, splits, plan)

    @property
    def task(self) -> TaskName:
        return next(iter(self.splits))

    @property
    def updates(self) -> list[int]:
        """The moments of those that some request follows."""
        moments = np.unique(np.concatenate([_updated(each) for each in self.splits.values()]))
        return moments[moments > self.since].tolist()

    def settings(self) -> dict[str, Any]:
        since = datetime.fromtimestamp(self.since // SECOND, UTC).isoformat()
        updates = {"updates": len(self.updates), "days_between_updates": self.days}
        share = self.plan.share if self.plan.since is None else None
        bounds = {"probe_share": share, "most_requests": self.plan.most}
        return {"task": self.task, "cut": since} | updates | bounds

    def run(self, evaluator: Evaluator, alpha: float) -> Answer:
        """The evaluator gets the main task, with updates. The tables are `replay` and `updates`."""
        main, k = self.splits[self.task], evaluator.cutoffs[0]
        listed = {self.task: evaluator.listed(main)}
        for task in self.splits.keys() - {self.task, "new-visitor"}:
            listed[task] = {x: y.places(self.splits[task], k) for x, y in evaluator.lists.items()}
        models = self._trained(evaluator)
        notes = list(notes_on_histories(models))
        found = {}
        for task, split in self.splits.items():
            assert split.requests is not None
            options = evaluator.options if split is main else ListOptions()
            disliked = None if task == "new-visitor" else self.disliked
            found[task] = Rankings(
                split.requests, split.probe, split.candidates, options, {}, disliked
            )
            found[task].ask(models, np.arange(len(split.requests)))
        stale = {task: self._accuracy(task, found[task].of, k) for task in found}

        for moment in self.updates:
            log = self.events.take(self.past | (_times(self.events.time) < moment))
            items = catalogue(log)
            models = {x: new for x, old in models.items() if (new := old.updated(log, items))}
            for task, split in self.splits.items():
                found[task].ask(models, np.flatnonzero(_updated(split) == moment))
        fresh = {x: self._accuracy(x, found[x].of | listed.get(x, {}), k) for x in found}
        rankings = found[self.task].of
        evaluator.add(main, rankings | listed[self.task], main)

        tables = {"replay": table(self._rows(fresh, stale))}
        if self.updates:
            tables["updates"] = _losses(
                {x: fresh[self.task][x] for x in models}, stale[self.task], alpha
            )
        once = [name for name in rankings if name not in models]
        return Answer(tables=tables, notes=[*self._notes(rankings[POPULARITY], once), *notes])

    def _trained(self, evaluator: Evaluator) -> dict[str, Served]:
        split = self.splits[self.task]
        models = trained(evaluator.methods, split)
        return models | ({} if evaluator.saved is None else evaluator.saved.served(split.repeats))

    def _accuracy(
        self, task: TaskName, rankings: Mapping[str, Ranking], k: int
    ) -> dict[str, _Accuracy]:
        return {x: Ranks.on(self.splits[task], each).accuracy(k) for x, each in rankings.items()}

    def _rows(
        self,
        fresh: Mapping[TaskName, Mapping[str, _Accuracy]],
        stale: Mapping[TaskName, Mapping[str, _Accuracy]],
    ) -> Iterator[dict[str, Any]]:
        for task, split in self.splits.items():
            sizes = {"requests": len(split.users), "users": len(np.unique(split.users))}
            for method in fresh[task]:
                for updates, scored in (True, fresh[task]), (False, stale[task]):
                    if metrics := scored.get(method):
                        yield (
                            {"task": task, "method": method, "updates": updates}
                            | metrics["ndcg"].estimate().columns("ndcg", "ndcg_", UNIT)
                            | {"hit_rate": metrics["hit_rate"].mean()}
                            | sizes
                        )

    def _notes(self, best_sellers: Ranking, trained_once: list[str]) -> Iterator[str]:
        if not self.updates:
            yield "No midnight falls within the replay, so no model was updated."
        elif self.days > 1:
            yield (
                f"Models were updated every {self.days} days, since a replay makes at most "
                f"{MOST_UPDATES} updates. A shorter replay has more frequent ones."
            )
        if trained_once:
            yield f"Trained once, as an update would be a whole training: {listed(trained_once)}."
        if unknown := int(np.count_nonzero(best_sellers.greater == UNLISTED)):
            yield (
                f"Of {counted(len(best_sellers.greater), 'target')}, {unknown:,} could not be "
                "listed, since no update had brought their item yet"
                + ("." if self.disliked is None else ", or their user had rated it too low.")
                + " Models miss those, and rank them last."
            )


def _cut(
    events: Log, plan: HoldoutPlan, repeats: bool, sources: Int32s
) -> dict[TaskName, tuple[Holdout, int]]:
    """The tasks that have enough users, the main one first, and their numbers of repeated targets.

    `sources` has a number for each event, which becomes the holdouts' `rows`.
    """
    histories, shared = Histories.as_they_lie(events), None
    found: dict[TaskName, tuple[Holdout, int]] = {}
    main, most_users = None, 0
    for task in LIVE_TASKS if len(events) else ():
        most = plan.most if main is None else int(_OF_OTHER_TASKS * plan.most)
        # Repeats are taken out below, where that needs no copy of each request's history.
        each = Holdout.cut(histories, task, replace(plan, most=most, repeats=True))
        shared = each.requests.histories if shared is None else shared
        requests = replace(each.requests, histories=shared)
        each = replace(each, training=shared, requests=requests, rows=sources[each.rows])
        targets = each.targets
        split = Split(events, targets, each.rows, True, 0, each.rows, requests=requests)
        own = split.is_own(targets.users(), targets.items)
        each = each if repeats else each.of_targets(~own)
        users = len(np.unique(each.users))
        if users >= FEWEST_USERS:
            found[task] = each, int(own.sum())
        if main is None and task != "new-visitor":
            main, most_users = task if users >= _FEWEST_MAIN_USERS else None, max(most_users, users)
    if main is None:
        raise Unsupported(
            f"A replay needs {_FEWEST_MAIN_USERS} users who return, or go on with a visit, after "
            f"the cut, and there are {most_users}."
        )
    return {main: found[main]} | found


def _disliked(rule: Rule, *logs: Log) -> Log | None:
    if rule.min_rating is None:
        return None
    log = reduce(appended, (_bare(x).take(~linking_events(x, rule.min_rating)) for x in logs))
    return log.take(first_events(log))


def _bare(log: Log) -> Log:
    return replace(log, columns=Columns(), session_column=None, session_hashes=session_hashes(log))


def _times(times: Int64s | None) -> Int64s:
    assert times is not None
    return times


def _updated(split: Split) -> Int64s:
    assert split.requests is not None
    return _times(split.requests.updated)


def _last_update(times: Int64s, since: int, days: int) -> Int64s:
    midnight = coarse(since, DAY)
    return np.maximum(midnight + coarse(times - midnight, days * DAY), since)


def _days_between_updates(times: Int64s, since: int) -> int:
    """The fewest. An update that no request follows is not made."""
    ages = np.unique(times // DAY - since // DAY)
    return next(x for x in count(1) if np.count_nonzero(np.unique(ages // x)) <= MOST_UPDATES)


def _losses(
    fresh: Mapping[str, _Accuracy], stale: Mapping[str, _Accuracy], alpha: float
) -> pl.DataFrame:
    """For each method that was updated, the NDCG that it loses without, on the same requests."""
    losses = [(fresh[name]["ndcg"] - stale[name]["ndcg"]).estimate() for name in fresh]
    rows = table({"method": x} | y.columns("loss") for x, y in zip(fresh, losses, strict=True))
    bands = [band("ndcg", each["ndcg"].mean()) for each in fresh.values()]
    return rows.hstack(verdicts(losses, bands, alpha))
