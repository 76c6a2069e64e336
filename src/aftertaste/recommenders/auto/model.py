"""The method `auto`."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.log import Log
from aftertaste.recommenders.auto import blend, stages, validation
from aftertaste.recommenders.auto.evidence import (
    Evidence,
    Families,
    Plan,
    block_size,
    fit_families,
)
from aftertaste.recommenders.auto.examples import Examples
from aftertaste.recommenders.auto.stages import Stages
from aftertaste.recommenders.protocol import ACCURACY, NICHE_DEGREE, Reasons, Task
from aftertaste.recommenders.ranking.batches import Batch, Scores, slices
from aftertaste.recommenders.ranking.scorers import BuiltIn, WholeRows
from aftertaste.recommenders.ranking.tally import Tally
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.recommenders.signals.shared.events import Events
from aftertaste.recommenders.signals.shared.family import Effort, part, prefixed
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s
from aftertaste.runtime.errors import InputError, check_between, check_choice, check_count

_USUAL_NICHE = 2.5
_FEWEST_REQUESTS = 20
_TIMELESS = {"popularity", "taste"}


@dataclass
class Auto(BuiltIn):
    """`auto` shortlists items by a weighted sum of counted signals, and orders them with a ranker
    that is fitted on events held out from training.

    Args:
        metric: For "ranking_score", the items below the shortlist are ordered to suit it.
        niche: How many times a link to a niche item counts. By default 2.5 below the shortlist,
            and once on it.
        k: The length of the lists by which validation judges the ranker.
        seed: Draws the validation events, and starts the ranker.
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
        goal = validation.goal_of(log, self.task.split if self.uses_order else "random")
        events, repeats = self._events(log, goal), self.task.repeats
        now = 0 if events.time is None else int(events.time.max()) + 1
        plan = Plan(
            self.names, repeats, goal in ("next-item", "live"), Effort().on(events), self.seed
        )
        learned = self._learn(
            validation.cut(events, goal, repeats, plan.effort.requests, self.seed), plan
        )
        everyone = validation.requests_for(
            events, np.flatnonzero(events.links.user_degrees).astype(np.int32), goal, now
        )
        families = fit_families(plan, events, everyone)
        learned = learned or stages.untrained(
            Evidence(families, everyone[:1], repeats), tuple(families), plan.effort
        )
        self.trained = _Trained(families, learned, goal, now, repeats)

    def _learn(self, examples: Examples, plan: Plan) -> Stages | None:
        if len(examples) < _FEWEST_REQUESTS or not examples.frozen.any():
            return None
        families = fit_families(plan, examples.frozen_events(), examples.requests)
        importance = None
        if self.metric == "ranking_score":
            importance = _importance(families, _USUAL_NICHE if self.niche is None else self.niche)
        gains = stages.discounts(self.k)
        if self.metric not in ("ranking_score", "ndcg"):
            gains = np.ones(self.k)
        return stages.learn(families, examples, [tuple(families)], plan, gains, importance)[0]

    def scorer(self, users: Int32s, histories: Log) -> "_Scorer":
        boost = None if self.niche is None else _importance(self.trained.families, self.niche)
        return _Scorer(self.trained, self._events_of(users, histories), boost)

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        """The family that adds most to the first stage's score, and its share of what all add."""
        users, row = np.unique(user, return_inverse=True)
        by_user = np.argsort(row, kind="stable")
        column = np.empty_like(row)
        column[by_user] = np.arange(len(row)) - np.searchsorted(row[by_user], row[by_user])
        asked = np.zeros((len(users), column.max(initial=0) + 1), np.int32)
        asked[row, column] = item
        trained, events = self.trained, self._events_of(users, histories)
        names = trained.stages.names
        gifts = np.zeros((len(names), *asked.shape), np.float32)
        sources = np.full(gifts.shape, -1, np.int32)
        for rows in slices(len(users), block_size(histories.n_items)):
            evidence = trained.evidence(events, users[rows])
            gifts[:, rows] = blend.by_family(evidence, names, trained.stages.for_lists, asked[rows])
            for place, name in enumerate(names):
                found = FAMILIES[name].sources(
                    trained.families[name], evidence.context, asked[rows]
                )
                sources[place, rows] = -1 if found is None else found
        gifts = gifts[:, row, column].clip(0)
        best, totals = gifts.argmax(axis=0), gifts.sum(axis=0, dtype=np.float64)
        shares = gifts.max(axis=0) / np.where(totals > 0, totals, np.nan)
        return Reasons([names[each] for each in best], sources[best, row, column], shares)

    def state(self, anonymous: bool) -> Arrays:
        trained, learned = self.trained, self.trained.stages
        if anonymous and len(trained.families.get("trends", {}).get("stream items", ())):
            raise InputError(
                "With this --split, auto keeps every event's time and item, from which histories "
                "could be pieced together. Train it without --split to save it without them."
            )
        state = {
            "goal": np.array(validation.GOALS.index(trained.goal)),
            "now": np.array(trained.now),
            "shortlist": np.array(learned.shortlist),
            "for lists": learned.for_lists,
            **({} if learned.for_ranks is None else {"for ranks": learned.for_ranks}),
            **prefixed("ranker", learned.ranker),
        }
        for name, arrays in trained.families.items():
            state |= prefixed(name, arrays)
        return state

    def restore(self, state: Arrays) -> None:
        families = {name: arrays for name in FAMILIES if (arrays := part(name, state))}
        weights = state["for lists"], state.get("for ranks"), part("ranker", state)
        learned = Stages(tuple(families), int(state["shortlist"]), *weights)
        goal = validation.GOALS[int(state["goal"])]
        self.trained = _Trained(families, learned, goal, int(state["now"]), self.task.repeats)

    def _events(self, log: Log, goal: str) -> Events:
        if not self.uses_order:  # such a model may be given a log without ratings
            log = replace(log, rating=None)
        if goal == "held-out":
            log = replace(log, order="none")
        return Events.of(log, "random" if self.task.ties == "random" else "file", self.seed)

    def _events_of(self, users: Int32s, histories: Log) -> Events:
        wanted = np.zeros(histories.n_users, bool)
        wanted[users] = True
        histories = histories if wanted.all() else histories.take(wanted[histories.user])
        return self._events(histories, self.trained.goal)


@dataclass(frozen=True, eq=False)
class _Trained:
    families: Families
    stages: Stages
    goal: str  # one of `validation.GOALS`
    now: int  # just after the training log's last event
    repeats: bool

    def evidence(self, events: Events, users: Int32s) -> Evidence:
        requests = validation.requests_for(events, users, self.goal, self.now)
        return Evidence(self.families, requests, self.repeats)


class _Scorer(WholeRows):
    def __init__(self, trained: _Trained, events: Events, boost: Float32s | None) -> None:
        super().__init__(events.n_items)
        self.trained, self.events, self.boost = trained, events, boost
        self.rows = block_size(events.n_items)
        self.task_bytes = 24.0 * events.n_items * self.rows

    def fill(self, tally: Tally, batch: Batch) -> None:
        request = tally.request
        lists_alone = not (len(batch.probe) or request.totals) and request.among is None
        grid = self.grid(batch, request.k if lists_alone else None)
        tally.add(Scores.whole(batch, grid, self.layout))

    def grid(self, batch: Batch, needed: int | None = None) -> Float32s:
        grids = []
        for rows in slices(len(batch), self.rows):
            evidence = self.trained.evidence(self.events, batch.users[rows])
            grids.append(self.trained.stages.score(evidence, self.boost, needed))
            grids[-1][:, evidence.unseen] = -np.inf
        if len(grids) == 1:
            return grids[0]
        return np.concatenate([np.empty((0, self.events.n_items), np.float32), *grids])


def _importance(families: Families, niche: float) -> Float32s:
    degrees = families["popularity"]["degrees"]
    return np.where(degrees <= NICHE_DEGREE, max(niche, 1e-3), 1).astype(np.float32) * (degrees > 0)
