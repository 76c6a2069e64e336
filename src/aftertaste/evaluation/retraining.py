"""Ranks of held-out links under null models: draw a null split, train on it, and rank its probe.

A null split is a network (the real one, or one of several rewirings of it) whose training events
keep their order or have it shuffled. For each method, null and replicate the result is a `Ranks`,
with one entry for each link of that draw's probe.

`attribute` compares nulls that keep more and more behaviour. `dependence` is the preset whose
nulls differ only in how long they are rewired, with one draw of each.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.null_splits import SplitRewiring
from aftertaste.holdout.splits import Split
from aftertaste.inference.estimates import Observations
from aftertaste.inference.loop import draw_and_measure
from aftertaste.log.links import Links
from aftertaste.nulls.rewire.links import overlap
from aftertaste.nulls.shuffle import shuffle
from aftertaste.recommenders.diffusion.routes import largest_operator
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.ranking.engine import Fitted, Ranking, RankOptions, rank
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.runtime.arrays import Arrays, Int32s
from aftertaste.runtime.options import current_run, memory_limit, running
from aftertaste.runtime.tasks import map_threads

REAL = "real"  # the name of the network that is not rewired
_BYTES_PER_LINK = 32  # to rewire a split and hold the result, with its transpose

RanksByNull = dict[str, list[Ranks]]  # one method's, on each draw of each null
_Ranker = Callable[[Sequence[Method], Split], list[Ranking]]


def shuffled(network: str) -> str:
    """The name of the null that also shuffles each user's training events."""
    return f"{network}-shuffled"


class NullRanks(NamedTuple):
    """What was measured on the draws."""

    by_method: dict[str, RanksByNull]
    # By null: the mean share of training links that join a pair which the real network lacks.
    share_moved: dict[str, float]


@dataclass(frozen=True, eq=False)
class NullSplits:
    """One split, and the null models of it that methods are trained on."""

    split: Split
    rewirings: Mapping[str, SplitRewiring]  # by the name of the network that each gives
    key: Callable[..., np.uint64]  # of a random stream, from a network's name and a draw's index
    replicates: int = 1  # draws of each null
    strata: str | None = None  # the column within whose values order is shuffled
    sampling_note: str | None = None  # if the probe is that of a sample of users

    @property
    def last_network(self) -> str:
        """The rewired network whose order is shuffled too, to set beside the shuffled real one."""
        return [*self.rewirings][-1]

    @property
    def drawing_bytes(self) -> int:
        """The memory of one draw. An ordered training log is copied, with its ratings and times."""
        train = self.split.train
        return len(train) * _BYTES_PER_LINK * (1 if train.order == "none" else 2)

    def with_mixing(self) -> "NullSplits":
        """The same, after one trial run for each network of how long it takes to mix."""

        def measure(network: str) -> SplitRewiring:
            return self.rewirings[network].with_mixing(self.key(network))

        networks = list(self.rewirings)
        measured = map_threads(measure, networks, label="Mixing", task_bytes=self.drawing_bytes)
        return replace(self, rewirings=dict(zip(networks, measured, strict=True)))

    def samplers(self, with_shuffles: bool) -> list["SplitSampler"]:
        """One for the real split, one for each rewiring, and one for the shuffled real split."""
        nulls: dict[str, tuple[str, ...]] = {name: (name,) for name in (REAL, *self.rewirings)}
        if with_shuffles:
            nulls[self.last_network] += (shuffled(self.last_network),)
        samplers = [SplitSampler(self, network, own) for network, own in nulls.items()]
        return samplers + [SplitSampler(self, REAL, (shuffled(REAL),))] * with_shuffles


@dataclass(frozen=True, eq=False)
class SplitSampler:
    """Draws one network, and makes of it the nulls that keep or shuffle the training order.

    Draws with the same index share their shuffle, whatever the network.
    """

    source: NullSplits
    network: str
    nulls: tuple[str, ...]  # the network's own name, its `shuffled` name, or both in that order

    @property
    def replicates(self) -> int:
        return 1 if self.nulls == (REAL,) else self.source.replicates

    def draw(self, index: int) -> Iterator[tuple[str, Split]]:
        source, split = self.source, self.source.split
        if self.network != REAL:
            split = source.rewirings[self.network].draw(source.key(self.network, index))
        for null in self.nulls:
            if null == shuffled(self.network):
                seed = int(source.key("order", index))
                split = replace(split, train=shuffle(split.train, strata=source.strata, seed=seed))
            yield null, split


def retrain(methods: Sequence[Method], samplers: Sequence[SplitSampler]) -> NullRanks:
    """Train each method on every draw. One that ignores order is spared the shuffled ones."""
    return _rank_draws(methods, samplers, _train_and_rank, "Retraining")


def rescore(method: Method, samplers: Sequence[SplitSampler]) -> NullRanks:
    """Train once, on the real split, and give that model the histories of every draw."""
    fitted = Fitted.train(method, samplers[0].source.split.train)
    # Somebody else's model is called on the thread that made it.
    with running(jobs=None if isinstance(fitted.model, BuiltIn) else 1):
        return _rank_draws([method], samplers, partial(_rank_histories, fitted), "Scoring")


def paired_by_item(observed: Observations, items: Int32s, real_items: Int32s) -> Observations:
    """A rewired probe's values, each moved to a real link with the same item.

    An item's popularity decides most of its rank, so differences paired in this way vary least.
    """
    value = np.empty_like(observed.value)
    value[np.argsort(real_items, kind="stable")] = observed.value[np.argsort(items, kind="stable")]
    return replace(observed, value=value)


def _rank_draws(
    methods: Sequence[Method], samplers: Sequence[SplitSampler], ranker: _Ranker, label: str
) -> NullRanks:
    source, named = samplers[0].source, {sampler.nulls[0]: sampler for sampler in samplers}
    methods_of = {
        null: [method for method in methods if null == sampler.network or method.uses_order]
        for sampler in samplers
        for null in sampler.nulls
    }
    drawn = draw_and_measure(
        partial(_measure, ranker, methods_of, source.split.train.links),
        named,
        {name: sampler.replicates for name, sampler in named.items()},
        label=label,
        task_bytes=_task_bytes(source),
    )
    found = NullRanks({method.name: {} for method in methods}, {})
    for name, arrays in drawn.items():
        for null in named[name].nulls:
            found.share_moved[null] = float(arrays[f"draws.moved {null}"].mean())
            for row, method in enumerate(methods_of[null]):
                found.by_method[method.name][null] = _ranks(arrays, null, row, source.split.probe)
    return found


def _task_bytes(source: NullSplits) -> float:
    """What to set aside for one draw and its model, so that few enough run at once.

    Most operators are far below their bound, so it is no reason to refuse the job.
    """
    train, drawing = source.split.train, source.drawing_bytes
    operator = largest_operator(train.n_items, len(train))
    return max(drawing, min(drawing + operator, memory_limit() - current_run().held))


def _measure(
    ranker: _Ranker,
    methods_of: Mapping[str, Sequence[Method]],
    real: Links,
    _sampler: str,
    splits: Iterable[tuple[str, Split]],
) -> Arrays:
    """One draw's ranks as arrays, which can be checkpointed. `_ranks` reads them back."""
    arrays: Arrays = {}
    for null, split in splits:
        rankings = ranker(methods_of[null], split)
        own = {
            "moved": np.array(1 - overlap(real, split.train.links.items)),
            "item": split.probe.items,
            "candidates": rankings[0].candidates,
            "greater": np.stack([ranking.greater for ranking in rankings]),  # methods × links
            "tied": np.stack([ranking.tied for ranking in rankings]),
        }
        arrays |= {f"draws.{name} {null}": array for name, array in own.items()}
    return arrays


def _ranks(arrays: Arrays, null: str, row: int, probe: Links) -> list[Ranks]:
    """One method's ranks on each draw. Rewiring keeps each user's number of `probe` links."""
    user, links = probe.users(), probe.user_degrees[probe.user_degrees > 0]
    columns = (arrays[f"draws.{name} {null}"] for name in ("item", "greater", "tied", "candidates"))
    return [
        Ranks(user, item, greater[row], tied[row], np.repeat(candidates, links))
        for item, greater, tied, candidates in zip(*columns, strict=True)
    ]


def _train_and_rank(methods: Sequence[Method], split: Split) -> list[Ranking]:
    return rank(methods, split.train, split.probe, **_candidates(split))


def _rank_histories(fitted: Fitted, _methods: Sequence[Method], split: Split) -> list[Ranking]:
    return [fitted.rank(split.probe, histories=split.train, **_candidates(split))]


def _candidates(split: Split) -> RankOptions:
    return {"repeats": split.repeats, "among": split.candidates}
