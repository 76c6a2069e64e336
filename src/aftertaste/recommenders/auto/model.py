"""The method `auto`: training it, and giving it new events."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from aftertaste.holdout.holdout import Holdout
from aftertaste.holdout.requests import Requests
from aftertaste.holdout.targets import kind_column, known_target_events, target_kinds, with_kinds
from aftertaste.holdout.tasks import LIVE_TASKS, Task, TaskName, task_for
from aftertaste.log.clock import coarse, time_span
from aftertaste.log.histories import VISIT_GAP, Histories, Ties
from aftertaste.log.log import Log
from aftertaste.log.sampling import MOST_TRAINING_EVENTS, sample_log
from aftertaste.log.source import InMemory, Source
from aftertaste.log.visits import one_visit_each
from aftertaste.recommenders.auto import learning
from aftertaste.recommenders.auto.families import (
    FittingPlan,
    Signals,
    fit_families,
    names_for,
    update_families,
)
from aftertaste.recommenders.auto.periods import UpdatedFamilies
from aftertaste.recommenders.auto.scorer import AutoScorer
from aftertaste.recommenders.auto.stages import Stages
from aftertaste.recommenders.auto.totals import with_totals
from aftertaste.recommenders.auto.trained import Trained
from aftertaste.recommenders.auto.validation import validation_holdouts
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators.recount import grown_items
from aftertaste.recommenders.protocol import ACCURACY, Reasons
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.runtime.arrays import Arrays, Bools, Int32s
from aftertaste.runtime.errors import check_between, check_choice, check_count
from aftertaste.runtime.options import require_memory

_FEWEST_REQUESTS = 20  # to learn any weight from
_TIMELESS = {"popularity", "taste"}  # the families that need neither times nor order


@dataclass
class Auto(BuiltIn):
    """`auto` shortlists items by a weighted sum of counted signals, and orders them with a ranker
    that is fitted on events held out from training.

    Args:
        metric: For "ranking_score", the items below the shortlist are ordered to suit it.
        niche: How many times a link to a niche item counts. By default twice below the shortlist,
            and once on it.
        k: The length of the lists by which validation judges the ranker.
        seed: Draws the validation events, and the order of tied ones.
        signals: The families to use, as in "popularity+trends+repeats". By default, all.
    """

    metric: str = "ranking_score"
    niche: float | None = None
    k: int = 10
    seed: int = 0
    signals: str | None = None

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, ACCURACY)
        if self.niche is not None:
            check_between("niche", self.niche, 0, 100)
        check_count("k", self.k)
        check_count("seed", self.seed, least=0)
        named = FAMILIES if self.signals is None else str(self.signals).split("+")
        self.names = {name.strip() for name in named}
        for name in sorted(self.names):
            check_choice("signals", name, tuple(FAMILIES))
        self.uses_order = not self.names <= _TIMELESS
        self.task = Task()
        self._kind_column: str | None = None  # a saved model's events have their kinds already
        self._asked: AutoScorer | None = None
        self.notes: list[str] = []  # on its training

    def set_task(self, task: Task) -> None:
        self.task = task

    def fit(self, log: Log) -> None:
        super().fit(log)
        task = task_for(log, self.task.split if self.uses_order else "random")
        self._kind_column = kind_column(log, self.task.target)
        histories = self._histories(sample_log(log, MOST_TRAINING_EVENTS, self.seed), task)
        wanted = known_target_events(histories.log, self.task.target)
        visits = task in ("next-item", "live") and histories.visit is not None
        plan = replace(
            self._plan(histories, visits), target_kinds=target_kinds(histories.log, wanted)
        ).with_content(histories)
        require_memory(
            peak_bytes(len(histories), histories.n_items, plan.budget),
            "auto",
            "name a method such as hybrid",
        )
        learned = self._learn(histories, task, plan, wanted)

        # The model that serves is fitted on all events, for requests that come after them.
        everyone, clock = _requests_after(histories, task, visits)
        tasks = _served_tasks(task, histories)
        if learned.keys() >= {*tasks} - {"new-visitor"}:
            admitted = {name for each in learned.values() for name in each.names}
            plan = replace(plan, names=admitted)
        families = fit_families(plan, histories, everyone)
        signals, stages = Signals(families, everyone[:1], plan.repeats), {}
        for each in tasks:
            names = names_for(families, each)
            stages[each] = learned.get(each) or learning.untrained(signals, names, plan.budget)
        setting = task, clock, visits, _ending(histories), plan.repeats
        self.trained = Trained(families, stages, log.links.item_degrees, *setting)
        if len(histories.log) < len(log):
            self._count(histories, InMemory(log), None)
        if "content" in self.names and log.item_attributes.width:
            self.notes = list(_notes_on_content(plan, used="content" in families))

    def count_all(self, source: Source, min_rating: float | None) -> None:
        """Count every event of the log from which the one that it was fitted on is a sample."""
        sample = sample_log(self.log, MOST_TRAINING_EVENTS, self.seed)
        self._count(self._histories(sample, self.trained.task), source, min_rating)

    def _count(self, sample: Histories, source: Source, min_rating: float | None) -> None:
        reader = Auto(signals=self.signals, seed=self.seed)  # which travels without the model
        reader.set_task(replace(self.task, target=None))
        read = partial(reader._part, self.trained.task, min_rating, sample.log.item_ids)
        plan = self._plan(sample, self.trained.visits)
        self.trained = with_totals(self.trained, sample, source, plan, read)

    def _part(
        self, task: TaskName, min_rating: float | None, items: pl.Series, log: Log
    ) -> Histories:
        return self._histories(replace(log.rated_at_least(min_rating), item_ids=items), task)

    def updated(self, log: Log) -> "Auto":
        """The weights stay, and each family takes the new events in its own way."""
        trained = self.trained
        sample = sample_log(log, MOST_TRAINING_EVENTS, self.seed)
        histories = Histories.as_they_lie(self._as_it_reads(sample, trained.task))
        everyone, clock = _requests_after(histories, trained.task, trained.visits)
        degrees = log.links.item_degrees
        grown = grown_items(trained.degrees, degrees)
        plan = self._plan(histories, trained.visits)
        if "content" in trained.families and not _alike(self.log, log):
            plan = plan.with_content(histories)
        families = update_families(plan, trained.families, grown, histories, everyone)
        model = copy(self)
        model.log = log
        model.trained = replace(trained, families=families, degrees=degrees, clock=clock)
        return model

    def asked(self, requests: Requests) -> "Auto":
        model, trained = copy(self), self.trained
        given = requests.histories.log
        if (log := self._as_it_reads(given, trained.task)) is not given:
            requests = replace(requests, histories=Histories.as_they_lie(log))
        if trained.task != "live":  # it is asked as it was when it learnt
            requests = trained.requests(requests.histories)
        model._asked = self._scorer(requests)
        return model

    def scorer(self, users: Int32s, histories: Log) -> AutoScorer:
        if self._asked is not None:
            return self._asked
        wanted = np.zeros(histories.n_users, bool)
        wanted[users] = True
        histories = histories if wanted.all() else histories.take(wanted[histories.user])
        return self._scorer(self.trained.requests(self._histories(histories, self.trained.task)))

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        return self.scorer(user, histories).reasons(user, item)

    @property
    def serves_new_visitors(self) -> bool:
        return self.trained.task == "live"

    def state(self, anonymous: bool) -> Arrays:
        return (self.trained.anonymous() if anonymous else self.trained).arrays()

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        Trained.check_arrays(state, trained_on.n_items, n_users)
        trained = Trained.of(state, self.task.repeats)
        # One request, from a user without events, shows how many signals the stages must weigh.
        nobody = replace(trained_on.take(slice(0)), user_ids=trained_on.item_ids.head(1))
        requests = trained.requests(Histories.as_they_lie(self._as_it_reads(nobody, trained.task)))
        for stages in trained.stages.values():
            stages.check(Signals(trained.families, requests, trained.repeats))

    def restore(self, state: Arrays) -> None:
        self.trained = Trained.of(state, self.task.repeats)

    def _plan(self, histories: Histories, visits: bool) -> FittingPlan:
        budget = Budget().adapted_to(histories)
        # A history that shows no visits is one that goes on, and `taste` is what reads it.
        as_taste = {"taste"} if "visit" in self.names and histories.visit is None else set()
        return FittingPlan(self.names | as_taste, self.task.repeats, visits, budget, self.seed)

    def _learn(
        self, histories: Histories, task: TaskName, plan: FittingPlan, wanted: Bools | None
    ) -> dict[TaskName, Stages]:
        """The weights of both stages, for each task that has enough requests to hold out."""
        most = plan.budget.validation_requests
        split = self.task.split
        sessions = split == "every-prefix" or (split is None and one_visit_each(histories.log))
        options = {"repeats": plan.repeats, "sessions": sessions and task == "next-item"}
        found = validation_holdouts(histories, task, most, wanted=wanted, seed=self.seed, **options)
        holdouts = [x for x in found.values() if len(x) >= _FEWEST_REQUESTS and len(x.training)]
        if not holdouts:
            return {}
        periods = UpdatedFamilies.fit(plan, holdouts)
        whole_ranks, k = self.metric == "ranking_score", min(self.k, plan.budget.shortlist)
        gains = learning.discounts(k) if whole_ranks or self.metric == "ndcg" else np.ones(k)

        def learn(holdout: Holdout) -> Stages:
            replayed = holdout.requests.updated is not None
            if replayed and "content" not in names_for(periods.families[0], holdout.task):
                holdout = holdout.of_seen_targets()
            learner = learning.Learner(periods, holdout, plan, gains, whole_ranks)
            return learner.learn([learner.names])[0]

        return {holdout.task: learn(holdout) for holdout in holdouts}

    def _scorer(self, requests: Requests) -> AutoScorer:
        return AutoScorer(self.trained, requests, self.niche)

    def _as_it_reads(self, log: Log, task: TaskName) -> Log:
        if not self.uses_order:  # such a model may be given a log without ratings
            log = replace(log, rating=None)
        log = with_kinds(log, self._kind_column)
        return replace(log, order="none") if task == "held-out" else log

    def _histories(self, log: Log, task: TaskName) -> Histories:
        ties: Ties = "random" if self.task.ties == "random" else "file"
        return Histories.of_every_event(self._as_it_reads(log, task), ties=ties, seed=self.seed)


def _notes_on_content(plan: FittingPlan, used: bool) -> Iterator[str]:
    for column, why in ({} if plan.content is None else plan.content.left_out).items():
        yield f"The attribute {column!r} is not used as content, since {why}."
    if not used:
        yield "The items' attributes showed no gain, so items without events come last."


def _alike(old: Log, new: Log) -> bool:
    """Whether both have the same items, with the same attributes."""
    return old.n_items == new.n_items and old.item_attributes.equals(new.item_attributes)


def _requests_after(histories: Histories, task: TaskName, visits: bool) -> tuple[Requests, int]:
    """A request of every user, after all events; and the start of the log's last hour."""
    last = 0 if histories.time is None else time_span(histories.time)[1]
    users = np.flatnonzero(histories.lengths).astype(np.int32)
    return Requests.after_all(histories, users, task, last, visits), coarse(last)


def _ending(histories: Histories) -> float:
    """Near one where sessions are checkouts, each at a single time; zero without sessions."""
    if histories.time is None or histories.opens_visit is None:
        return 0.0
    pauses = np.diff(histories.time)
    short = (pauses > 0) & (pauses <= VISIT_GAP) & (np.diff(histories.user) == 0)
    return float(histories.opens_visit[1:][short].sum() / max(short.sum(), 1))


def _served_tasks(task: TaskName, histories: Histories) -> list[TaskName]:
    """Of a live site's, those that occur in the log."""
    if task != "live":
        return [task]
    assert histories.opens_visit is not None
    visits = int(histories.opens_visit.sum())
    occurs = {"next-visit": visits > int(np.count_nonzero(histories.lengths))}
    occurs["within-visit"] = visits < len(histories) or not occurs["next-visit"]
    return [each for each in LIVE_TASKS if occurs.get(each, True)]


def peak_bytes(size: int, n_items: int, budget: Budget) -> float:
    """Roughly: the operators, the ranker's examples, and the replay's events and items."""
    side = min(budget.dense_items, n_items)
    operators = 24 * side**2 + 100 * min(budget.entries, 40 * size, n_items**2)
    return operators + 8e4 * min(budget.ranker_examples, size / 20) + 250 * size + 2400 * n_items
