"""The engine: fit methods, score users in blocks, and keep only ranks and lists."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.model import Diffusion, walkers
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.ranking.batches import Batch, Layout
from aftertaste.recommenders.ranking.scorers import BuiltIn, Foreign, Scorer
from aftertaste.recommenders.ranking.tally import Request, Tally
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Out, UInt64s
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.options import running
from aftertaste.runtime.streams import branch, hash_ids, stream_key
from aftertaste.runtime.tasks import map_tasks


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


def rank(
    methods: Sequence[Method],
    train: Log,
    probe: Links,
    *,
    k: int = 0,
    repeats: bool = False,
    users: Int32s | None = None,
    totals: bool = False,
    seed: int = 0,
) -> list[Ranking]:
    """Fit each method on `train`, and rank every candidate for `users`.

    By default those are the users with a probe link. Unless `repeats` is set, a user's training
    items are no candidates, and the probe must hold none of them.
    """
    users = np.array(np.flatnonzero(probe.user_degrees) if users is None else users, np.int32)
    ties = _tie_order(train, seed) if k else Layout.plain(0)
    job = _Job(train.links, probe, users, Request(k, repeats, totals, ties))
    rankings: dict[int, Ranking] = {}
    families: dict[object, dict[int, Diffusion]] = defaultdict(dict)
    for place, method in enumerate(methods):
        model = method.build()
        if isinstance(model, Diffusion):
            model.fit(train)
            families[model.middle][place] = model
        elif isinstance(model, BuiltIn):
            model.fit(train)
            [rankings[place]] = job.run([model.scorer(users)])
        else:
            with running(jobs=1):  # so that it is called on the thread that made it
                [rankings[place]] = job.run([Foreign(method.name, model, train)])
    for family in families.values():
        rankings.update(zip(family, job.run(walkers([*family.values()], users)), strict=True))
    return [rankings[place] for place in range(len(methods))]


@dataclass(frozen=True, eq=False)
class _Job:
    train: Links
    probe: Links
    users: Int32s
    request: Request

    def run(self, scorers: Sequence[Scorer]) -> list[Ranking]:
        """The scorers have one route, or whatever else is large, in common."""
        blocks = scorers[0].blocks(self.users)
        specs = [(index, each.start, each.stop) for index in range(len(scorers)) for each in blocks]
        results = map_tasks(
            _tally, (self, scorers), specs, label="Scoring", task_bytes=scorers[0].task_bytes
        )
        rankings = [self._merged(islice(results, len(blocks))) for _ in scorers]
        next(results, None)  # the map ends, and takes its progress bar with it
        return rankings

    def _merged(self, results: Iterable[Arrays]) -> Ranking:
        request, users = self.request, self.users
        nobody = Tally(Batch.of(users[:0], self.train), request).arrays()
        total = nobody.pop("total_scores")
        parts = {name: [empty] for name, empty in nobody.items()}
        for arrays in results:
            total += arrays["total_scores"]
            for name, part in parts.items():
                part.append(arrays[name])
        joined = {name: np.concatenate(part) for name, part in parts.items()}
        hidden = self.train.user_degrees[users] * (not request.repeats)
        return Ranking(
            users,
            joined["greater"],
            joined["tied"],
            (self.train.n_items - hidden).astype(np.int32),
            joined["top_items"] if request.k else None,
            joined["top_scores"] if request.k else None,
            total if request.totals else None,
        )


def _tally(shared: tuple[_Job, Sequence[Scorer]], spec: tuple[int, int, int]) -> Arrays:
    (job, scorers), (index, first, last) = shared, spec
    batch = Batch.of(job.users[first:last], job.train, job.probe)
    tally = Tally(batch, job.request)
    scorers[index].fill(tally, batch)
    return tally.arrays()


def _tie_order(log: Log, seed: int) -> Layout:
    """By a hash of each id, since ids themselves often follow age or popularity."""
    hashes = hash_ids(log.item_ids)
    _rekey(stream_key(seed, "list ties"), hashes)
    return Layout.by(hashes)


@kernel
def _rekey(key: np.uint64, hashes: Out[UInt64s]) -> None:
    for item in range(len(hashes)):
        hashes[item] = branch(key, hashes[item])
