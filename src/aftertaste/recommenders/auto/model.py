"""The method `auto`: training it, saving it, and giving the engine its scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.holdout.requests import Requests
from aftertaste.holdout.targets import known_target_events
from aftertaste.holdout.tasks import Task, TaskName, task_for
from aftertaste.log.clock import coarse, time_span
from aftertaste.log.histories import Histories
from aftertaste.log.log import Log
from aftertaste.log.sampling import MOST_TRAINING_EVENTS, sample_log
from aftertaste.recommenders.auto import candidates, learning
from aftertaste.recommenders.auto.families import (
    Families,
    FittingPlan,
    Signals,
    block_bytes,
    block_size,
    fit_families,
)
from aftertaste.recommenders.auto.stages import Shortlist, Stages
from aftertaste.recommenders.auto.validation import validation_holdout
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.protocol import ACCURACY, NICHE_DEGREE, Reasons
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch
from aftertaste.recommenders.ranking.collector import Collector
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.signals import FAMILIES, trends
from aftertaste.recommenders.signals.family import prefixed, unprefixed
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Int32s, slices
from aftertaste.runtime.errors import InputError, check_between, check_choice, check_count
from aftertaste.runtime.options import require_memory

_DEFAULT_NICHE = 2.0
# A saved model has its task by its place here.
_TASKS: tuple[TaskName, ...] = ("held-out", "next-item", "next-visit", "next-period", "live")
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

    def set_task(self, task: Task) -> None:
        self.task = task

    def fit(self, log: Log) -> None:
        super().fit(log)
        task = task_for(log, self.task.split if self.uses_order else "random")
        sample = sample_log(log, MOST_TRAINING_EVENTS, self.seed)
        histories, repeats = self._histories(sample, task), self.task.repeats
        visits = task in ("next-item", "live") and histories.visit is not None
        plan = FittingPlan(self.names, repeats, visits, Budget().adapted_to(histories), self.seed)
        require_memory(_peak_bytes(histories, plan.budget), "auto", "name a method such as hybrid")
        learned = self._learn(histories, task, plan)

        # The model that serves is fitted on all events, for requests that come after them.
        last = 0 if histories.time is None else time_span(histories.time)[1]
        users = np.flatnonzero(histories.links.user_degrees).astype(np.int32)
        everyone = Requests.after_all(histories, users, task, last + 1, visits)
        families = fit_families(plan, histories, everyone)
        if learned is None:
            signals = Signals(families, everyone[:1], repeats)
            learned = learning.untrained(signals, tuple(families), plan.budget)
        self.degrees = log.links.item_degrees
        now = coarse(last) + 1
        self.trained = _Trained(families, learned, task, now, visits, repeats)

    def _learn(self, histories: Histories, task: TaskName, plan: FittingPlan) -> Stages | None:
        """The weights of both stages, or None if the log has too few requests to hold out."""
        wanted = known_target_events(histories.log, self.task.target)
        most = plan.budget.validation_requests
        holdout = validation_holdout(
            histories, task, most, wanted=wanted, repeats=plan.repeats, seed=self.seed
        )
        if len(holdout) < _FEWEST_REQUESTS or not len(holdout.training):
            return None
        families = fit_families(plan, holdout.training, holdout.requests)
        whole_ranks, k = self.metric == "ranking_score", min(self.k, plan.budget.shortlist)
        gains = learning.discounts(k) if whole_ranks or self.metric == "ndcg" else np.ones(k)
        return learning.learn(families, holdout, [tuple(families)], plan, gains, whole_ranks)[0]

    def scorer(self, users: Int32s, histories: Log) -> "_AutoScorer":
        niche = max(_DEFAULT_NICHE if self.niche is None else self.niche, 1e-3)
        bonus = np.where(self.degrees <= NICHE_DEGREE, np.log(niche), 0).astype(np.float32)
        on_shortlist = None if self.niche is None else bonus
        ordered = self._histories_of(users, histories)
        return _AutoScorer(self.trained, ordered, on_shortlist, bonus, self.degrees == 0)

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        """The family that adds most to the first stage's score, and its share of what all add."""
        # The pairs are laid out as users × items, with each pair at a row and a column.
        users, row = np.unique(user, return_inverse=True)
        by_user = np.argsort(row, kind="stable")
        column = np.empty_like(row)
        column[by_user] = np.arange(len(row)) - np.searchsorted(row[by_user], row[by_user])
        asked = np.zeros((len(users), column.max(initial=0) + 1), np.int32)
        asked[row, column] = item
        trained, ordered = self.trained, self._histories_of(users, histories)
        names, weights = trained.stages.names, trained.stages.for_lists
        added = np.zeros((len(names), *asked.shape), np.float32)
        sources = np.full(added.shape, -1, np.int32)
        for rows in slices(len(users), block_size(histories.n_items)):
            signals = trained.signals(ordered, users[rows])
            added[:, rows] = candidates.by_family(signals, names, weights, asked[rows])
            for place, name in enumerate(names):
                fitted = trained.families[name]
                found = FAMILIES[name].sources(fitted, signals.recent, asked[rows])
                sources[place, rows] = -1 if found is None else found
        added = added[:, row, column].clip(0)
        best, totals = added.argmax(axis=0), added.sum(axis=0, dtype=np.float64)
        shares = added.max(axis=0) / np.where(totals > 0, totals, np.nan)
        return Reasons([names[each] for each in best], sources[best, row, column], shares)

    def state(self, anonymous: bool) -> Arrays:
        trained = self.trained.anonymous() if anonymous else self.trained
        learned = trained.stages
        state = {  # these names are a stored format
            "goal": np.array(_TASKS.index(trained.task)),
            "now": np.array(trained.now, np.int64),
            "visits": np.array(trained.visits),
            "degrees": self.degrees,
            "shortlist": np.array(learned.shortlist),
            "for lists": learned.for_lists,
            **({} if learned.for_ranks is None else {"for ranks": learned.for_ranks}),
            **prefixed("ranker", learned.ranker),
        }
        for name, arrays in trained.families.items():
            state |= prefixed(name, arrays)
        return state

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        check_array(state["degrees"], np.int64, trained_on.n_items, least=0, below=n_users + 1)
        check_array(state["goal"], np.integer, least=0, below=len(_TASKS))
        check_array(state["now"], np.integer)
        check_array(state["visits"], np.bool_)
        check_array(state["shortlist"], np.integer, least=1, below=Budget().shortlist + 1)
        trained = _Trained.of(state, self.task.repeats)
        for name, fitted in trained.families.items():
            if check := getattr(FAMILIES[name], "check", None):
                check(fitted, trained_on.n_items)
        # One request, from a user without events, shows how many signals the stages must weigh.
        nobody = replace(trained_on.take(slice(0)), user_ids=trained_on.item_ids.head(1))
        histories = self._histories(nobody, trained.task)
        trained.stages.check(trained.signals(histories, np.zeros(1, np.int32)))

    def restore(self, state: Arrays) -> None:
        self.degrees, self.trained = state["degrees"], _Trained.of(state, self.task.repeats)

    def _histories(self, log: Log, task: TaskName) -> Histories:
        if not self.uses_order:  # such a model may be given a log without ratings
            log = replace(log, rating=None)
        if task == "held-out":
            log = replace(log, order="none")
        return Histories.of_every_event(
            log, ties="random" if self.task.ties == "random" else "file", seed=self.seed
        )

    def _histories_of(self, users: Int32s, histories: Log) -> Histories:
        wanted = np.zeros(histories.n_users, bool)
        wanted[users] = True
        histories = histories if wanted.all() else histories.take(wanted[histories.user])
        return self._histories(histories, self.trained.task)


@dataclass(frozen=True, eq=False)
class _Trained:
    """All that scoring needs, apart from the users' histories."""

    families: Families
    stages: Stages
    task: TaskName
    now: int  # just after the start of the training log's last hour
    visits: bool  # whether a request may go on with a visit
    repeats: bool

    @classmethod
    def of(cls, state: Arrays, repeats: bool) -> "_Trained":
        families = {name: arrays for name in FAMILIES if (arrays := unprefixed(name, state))}
        if "trends" in families:  # the first format did not round times
            families["trends"].setdefault("grain", np.ones(1, np.int64))
        weights = state["for lists"], state.get("for ranks"), unprefixed("ranker", state)
        learned = Stages(tuple(families), int(state["shortlist"]), *weights)
        setting = _TASKS[int(state["goal"])], int(state["now"]), bool(state["visits"])
        return cls(families, learned, *setting, repeats)

    def anonymous(self) -> "_Trained":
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
        return replace(self, families=families, now=coarse(self.now - 1) + 1)

    def signals(self, histories: Histories, users: Int32s) -> Signals:
        requests = Requests.after_all(histories, users, self.task, self.now, self.visits)
        return Signals(self.families, requests, self.repeats)


@dataclass(frozen=True, eq=False)
class _AutoScorer:
    """Lists come from the shortlist alone. Ranks need the whole catalogue's scores."""

    trained: _Trained
    histories: Histories
    bonus_on_shortlist: Float32s | None  # one an item, added to the log odds of niche items
    bonus_below: Float32s
    unseen: Bools  # the items without a training event, which come last

    @property
    def task_bytes(self) -> float:
        return block_bytes(self.histories.n_items, Budget())

    def blocks(self, users: Int32s) -> list[slice]:
        return slices(len(users), block_size(self.histories.n_items))

    def fill(self, collector: Collector, batch: UserBatch) -> None:
        spec = collector.spec
        signals, shortlist = self._shortlisted(batch.users)
        seen = replace(shortlist, filled=shortlist.filled & ~self.unseen[shortlist.items])
        lists_alone = not (len(batch.probe) or spec.totals) and spec.among is None
        if lists_alone and seen.settles(spec.k):
            collector.add(seen.scores(batch))
            return
        layout = ItemOrder.plain(self.histories.n_items)
        for rows, grid in self._grids(signals, shortlist):
            collector.add(ScoreRows.whole(batch[rows], grid, layout))

    def grid(self, batch: UserBatch) -> Float32s:
        whole = np.empty((len(batch), self.histories.n_items), np.float32)
        for block in self.blocks(batch.users):
            for rows, grid in self._grids(*self._shortlisted(batch.users[block])):
                whole[block][rows] = grid
        return whole

    def _shortlisted(self, users: Int32s) -> tuple[Signals, Shortlist]:
        signals = self.trained.signals(self.histories, users)
        return signals, self.trained.stages.shortlisted(signals, self.bonus_on_shortlist)

    def _grids(self, signals: Signals, shortlist: Shortlist) -> Iterator[tuple[slice, Float32s]]:
        for rows, grid in self.trained.stages.grids(signals, shortlist, self.bonus_below):
            grid[:, self.unseen] = -np.inf
            yield rows, grid


def _peak_bytes(histories: Histories, budget: Budget) -> float:
    """Roughly: dense operators, sparse ones, the ranker's examples, and copies of the events."""
    side, size = min(budget.dense_items, histories.n_items), len(histories)
    entries = min(budget.entries, 40 * size, histories.n_items**2)
    return 24 * side**2 + 100 * entries + 6e4 * min(budget.ranker_examples, size / 20) + 100 * size
