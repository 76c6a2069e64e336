"""The engine: fit methods, score users in batches, and keep only ranks and lists.

A trained model is asked through `Fitted.rank`, in evaluation and in serving alike.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import TypedDict, Unpack

import numpy as np

from aftertaste.holdout.requests import Requests
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.model import Diffusion, shared_route_scorers
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.protocol import HistoryRecommender, Recommender
from aftertaste.recommenders.ranking.batches import ItemOrder, UserBatch
from aftertaste.recommenders.ranking.collector import Collector, RankSpec
from aftertaste.recommenders.ranking.scorers import BuiltIn, ExternalScorer, Scorer, one_at_a_time
from aftertaste.runtime.arrays import (
    Arrays,
    Bools,
    Float64s,
    Int32s,
    Int64s,
    Out,
    UInt64s,
    starts_of,
)
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.options import running
from aftertaste.runtime.streams import branch, hash_ids, stream_key
from aftertaste.runtime.tasks import map_tasks

UNLISTED = 2**30  # the place of an item that a list lacks


class RankOptions(TypedDict, total=False):
    """What to keep of the scores, besides the probe links' ranks."""

    k: int  # the length of the lists; by default none are made
    repeats: bool  # whether own items are candidates; if not, the probe must hold none of them
    users: Int32s | None  # whom to score; by default, those with a probe link
    among: Bools | None  # the items that are candidates; the others' probe links get no true rank
    groups: Int32s | None  # one an item, from 0: also rank each probe link within its item's group
    totals: bool  # whether to sum each item's scores over the users
    seed: int  # orders tied items in a list


@dataclass(frozen=True, eq=False)
class Ranking:
    """What one method made of some users.

    `greater` and `tied` have one entry for each probe link of `users`, user after user.
    """

    users: Int32s
    greater: Int32s  # candidates that score higher
    tied: Int32s  # candidates that score the same, the probe item included
    candidates: Int32s  # one a user
    top_items: Int32s | None = None  # users × k, best first, padded with -1
    top_scores: Float64s | None = None  # beside `top_items`, padded with NaN
    total_scores: Float64s | None = None  # one an item; users who have collected it give 0
    in_group: Int32s | None = None  # probe links × (greater, tied), among the item's `groups` alone
    group_candidates: Int32s | None = None  # beside `in_group`, where a replay has counted them


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained model, which can be asked for ranks and lists any number of times."""

    name: str
    model: Recommender
    log: Log  # whose users are scored, unless other histories are given
    _tie_orders: dict[int, ItemOrder] = field(default_factory=dict, repr=False)  # by seed

    @classmethod
    def train(cls, method: Method, log: Log) -> "Fitted":
        model = method.build()
        with nullcontext() if isinstance(model, BuiltIn) else one_at_a_time():
            model.fit(log)
        return cls(method.name, model, log)

    def updated(self, log: Log) -> "Fitted | None":
        """See `BuiltIn.updated`. No external model can be."""
        model = self.model.updated(log) if isinstance(self.model, BuiltIn) else None
        return None if model is None else Fitted(self.name, model, log)

    def asked(self, requests: Requests) -> "Fitted":
        """The model as it answers these requests: one for each user of the histories to come."""
        if not isinstance(self.model, BuiltIn):
            return self
        return Fitted(self.name, self.model.asked(requests), self.log, self._tie_orders)

    def rank(
        self, probe: Links | None, *, histories: Log | None = None, **options: Unpack[RankOptions]
    ) -> Ranking:
        """Rank every candidate, as `rank` does. Without a probe, only lists are made.

        `histories` replaces the users' training events, with no more training. It numbers items
        as the training log does, and users as `probe` and `users` do.
        """
        model, scored = self.model, self.log if histories is None else histories
        job = _Job.of(scored, probe, self._tie_orders, **options)
        if isinstance(model, BuiltIn):
            return job.run([model.scorer(job.users, scored)])[0]
        if histories is None:
            score = model.score
        elif isinstance(model, HistoryRecommender):
            score = partial(model.score_histories, histories)
        else:
            raise Unsupported(
                f"{self.name} can only score the events that it was trained on. Train it again, "
                "or give it the method score_histories(histories, users)."
            )
        with running(jobs=1):  # so that it is called on the thread that made it
            return job.run([ExternalScorer(self.name, score, scored.n_items)])[0]


def rank(
    methods: Sequence[Method], train: Log, probe: Links, **options: Unpack[RankOptions]
) -> list[Ranking]:
    """Fit each method on `train`, and rank every candidate for the users with a probe link."""
    rankings: dict[int, Ranking] = {}
    tie_orders: dict[int, ItemOrder] = {}
    diffusions: dict[tuple[float, float], dict[int, Diffusion]] = defaultdict(dict)
    for place, method in enumerate(methods):
        fitted = replace(Fitted.train(method, train), _tie_orders=tie_orders)
        if isinstance(model := fitted.model, Diffusion):  # those that can share a route do so
            diffusions[model.user, model.preference][place] = model
        else:
            rankings[place] = fitted.rank(probe, **options)
        del fitted, model  # so that two large models are never held at once
    job = _Job.of(train, probe, tie_orders, **options)
    while diffusions:
        _, alike = diffusions.popitem()
        scorers = shared_route_scorers([*alike.values()], job.users, train)
        rankings.update(zip(alike, job.run(scorers), strict=True))
        del scorers
    return [rankings[place] for place in range(len(methods))]


@dataclass(frozen=True, eq=False)
class _Job:
    """Some users to score, and what to keep of their scores."""

    history_links: Links
    probe: Links | None
    users: Int32s
    spec: RankSpec

    @classmethod
    def of(
        cls,
        histories: Log,
        probe: Links | None,
        tie_orders: dict[int, ItemOrder],
        *,
        k: int = 0,
        repeats: bool = False,
        users: Int32s | None = None,
        among: Bools | None = None,
        groups: Int32s | None = None,
        totals: bool = False,
        seed: int = 0,
    ) -> "_Job":
        if users is None:
            wanted = np.ones(histories.n_users) if probe is None else probe.user_degrees
            users = np.flatnonzero(wanted).astype(np.int32)
        if k and seed not in tie_orders:
            tie_orders[seed] = _tie_order(histories, seed)
        ties = tie_orders[seed] if k else ItemOrder.plain(0)
        spec = RankSpec(k, repeats, totals, ties, among, groups)
        return cls(histories.links, probe, np.array(users, np.int32), spec)

    def run(self, scorers: Sequence[Scorer]) -> list[Ranking]:
        """The scorers have one route, or whatever else is large, in common."""
        blocks = scorers[0].blocks(self.users)
        tasks = [(index, each.start, each.stop) for index in range(len(scorers)) for each in blocks]
        results = map_tasks(
            _score_batch, (self, scorers), tasks, label="Scoring", task_bytes=scorers[0].task_bytes
        )
        rankings = [self._merged(islice(results, len(blocks))) for _ in scorers]
        next(results, None)  # the map ends, and takes its progress bar with it
        return rankings

    def _merged(self, results: Iterable[Arrays]) -> Ranking:
        spec, users = self.spec, self.users
        nobody = Collector(UserBatch.of(users[:0], self.history_links), spec).arrays()
        total = nobody.pop("total_scores")
        parts = {name: [empty] for name, empty in nobody.items()}
        for arrays in results:
            total += arrays["total_scores"]
            for name, part in parts.items():
                part.append(arrays[name])
        joined = {name: np.concatenate(part) for name, part in parts.items()}
        return Ranking(
            users,
            joined["greater"],
            joined["tied"],
            self._candidates().astype(np.int32),
            joined["top_items"] if spec.k else None,
            joined["top_scores"] if spec.k else None,
            total if spec.totals else None,
            None if spec.groups is None else joined["in_group"],
        )

    def _candidates(self) -> Int64s:
        """How many each user has."""
        among, own = self.spec.among, self.history_links
        if among is None:
            offered, hidden = own.n_items, own.user_degrees
        else:
            offered, hidden = int(among.sum()), np.diff(starts_of(among[own.items])[own.starts])
        return offered - hidden[self.users] * (not self.spec.repeats)


def _score_batch(shared: tuple[_Job, Sequence[Scorer]], task: tuple[int, int, int]) -> Arrays:
    """`task` is a scorer's index, and the bounds of its users among the job's."""
    (job, scorers), (index, first, last) = shared, task
    batch = UserBatch.of(job.users[first:last], job.history_links, job.probe)
    collector = Collector(batch, job.spec)
    scorers[index].fill(collector, batch)
    return collector.arrays()


def _tie_order(log: Log, seed: int) -> ItemOrder:
    """By a hash of each id, since ids themselves often follow age or popularity."""
    hashes = hash_ids(log.item_ids)
    _rekey(stream_key(seed, "list ties"), hashes)
    return ItemOrder.by(hashes)


@kernel
def _rekey(key: np.uint64, hashes: Out[UInt64s]) -> None:
    """Mix the seed's `key` into each hash, in place."""
    for item in range(len(hashes)):
        hashes[item] = branch(key, hashes[item])
