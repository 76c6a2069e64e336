"""Attribution's list of nulls, each of which keeps more of one split's real behaviour."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from aftertaste.evaluation.attribution.schedule import Schedule
from aftertaste.evaluation.attribution.windows import Windows
from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.null_splits import (
    BYTES_PER_LINK,
    Rewiring,
    drawn_ranks,
    rank_arrays,
    retraining_bytes,
)
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.splits import Rule, Split, split_log
from aftertaste.inference.loop import draw_and_measure
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.events import Rewire
from aftertaste.nulls.shuffle import shuffle
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.ranking.engine import Fitted, Ranking, RankOptions, rank
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.runtime.arrays import Arrays, Bools
from aftertaste.runtime.options import running
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import map_threads

MAIN, NEXT_SESSION = "main", "next-session"  # the names of ladders
REAL, REWIRED, WINDOWED = "real", "rewired", "windowed"  # and of networks
_SAMPLING = Sampling(precision=0.01, affordable=2e9)

Drawn = dict[str, list[Ranks]]  # one method's ranks on each draw of each null
_Ranker = Callable[[Sequence[Method], Split], list[Ranking]]


def shuffled(network: str) -> str:
    """The name of the null that also shuffles each user's training events."""
    return f"{network}-shuffled"


@dataclass(frozen=True, eq=False)
class Network:
    """Draws of a split's network, real or rewired, and the nulls that are made of each.

    Those keep the training order or shuffle it. Draws with the same index share their shuffle.
    """

    ladder: "Ladder"
    name: str
    nulls: tuple[str, ...]

    @property
    def draws(self) -> int:
        return 1 if self.nulls == (REAL,) else self.ladder.replicates

    def draw(self, index: int) -> Iterator[tuple[str, Split]]:
        ladder, split = self.ladder, self.ladder.split
        if self.name != REAL:
            key = stream_key(ladder.seed, "attribute", self.name, index)
            split = ladder.rewirings[self.name].draw(key)
        for null in self.nulls:
            if null == shuffled(self.name):
                seed = int(stream_key(ladder.seed, "attribute", "order", index))
                split = replace(split, train=shuffle(split.train, strata=ladder.strata, seed=seed))
            yield null, split


@dataclass(frozen=True, eq=False)
class Ladder:
    """One split, and its nulls."""

    split: Split
    rewirings: Mapping[str, Rewiring]  # by network, each keeping more than the one before
    strata: str | None
    replicates: int
    seed: int
    sampled: str | None  # the note on it, if the probe is that of a sample of users
    fine: bool  # whether the time windows are finer than usual

    @property
    def tasteless(self) -> str:
        """The network that keeps all but who chose what."""
        return [*self.rewirings][-1]

    @property
    def task_bytes(self) -> int:
        """An ordered training log is copied, with its ratings and times."""
        train = self.split.train
        return len(train) * BYTES_PER_LINK * (1 if train.order == "none" else 2)

    def networks(self, with_order: bool) -> list[Network]:
        nulls: dict[str, tuple[str, ...]] = {name: (name,) for name in (REAL, *self.rewirings)}
        if with_order:
            nulls[self.tasteless] += (shuffled(self.tasteless),)
        networks = [Network(self, name, own) for name, own in nulls.items()]
        return networks + [Network(self, REAL, (shuffled(REAL),))] * with_order

    def tried(self) -> "Ladder":
        """With one trial of mixing for each network."""

        def trial(network: str) -> Rewiring:
            key = stream_key(self.seed, "attribute", network)
            return self.rewirings[network].tried(key, thin=self.fine and network == WINDOWED)

        networks = list(self.rewirings)
        tried = map_threads(trial, networks, label="Mixing", task_bytes=self.task_bytes)
        return replace(self, rewirings=dict(zip(networks, tried, strict=True)))

    def retrain(self, methods: Sequence[Method], with_order: bool) -> dict[str, Drawn]:
        """Train each method on every draw. One that ignores order is spared the shuffles."""
        return self._ranked(methods, with_order, _retrain, "Retraining")

    def rescore(self, method: Method, with_order: bool) -> dict[str, Drawn]:
        """Train once, on the real log, and give that model the histories of every draw."""
        fitted = Fitted.train(method, self.split.train)
        # Somebody else's model is called on the thread that made it.
        with running(jobs=None if isinstance(fitted.model, BuiltIn) else 1):
            return self._ranked([method], with_order, partial(_rescore, fitted), "Scoring")

    def _ranked(
        self, methods: Sequence[Method], with_order: bool, ranker: _Ranker, label: str
    ) -> dict[str, Drawn]:
        ordered = [method for method in methods if method.uses_order]
        networks = {each.nulls[0]: each for each in self.networks(with_order and bool(ordered))}
        scored = {
            null: methods if null == network.name else ordered
            for network in networks.values()
            for null in network.nulls
        }
        draws = {name: network.draws for name, network in networks.items()}
        measure = partial(_measure, ranker, scored)
        needed = retraining_bytes(self.split, self.task_bytes)
        drawn = draw_and_measure(measure, networks, draws, label=label, task_bytes=needed)
        ranked: dict[str, Drawn] = {method.name: {} for method in methods}
        for name, arrays in drawn.items():
            for null in networks[name].nulls:
                for row, method in enumerate(scored[null]):
                    ranked[method.name][null] = drawn_ranks(arrays, row, self.split.probe, null)
        return ranked


@dataclass(frozen=True, eq=False)
class Design:
    """The options that decide which logs are trained on."""

    log: Log
    rule: Rule
    schedule: Schedule
    windows: Windows
    strata: str | None
    swaps_per_link: float | None
    exact: bool
    seed: int
    whole_catalogue: bool = False  # whether a target on items leaves the others as candidates

    def settings(self) -> dict[str, Any]:
        """The options as they were given."""
        names = "strata", "swaps_per_link", "exact", "seed"
        return asdict(self.rule) | {name: getattr(self, name) for name in names}

    def ladder(self, name: str, *, bare: bool = False, users: Bools | None = None) -> Ladder:
        """`users` are those to score, if they have been sampled already.

        The next session's ladder has only what the step from order needs.
        """
        rule, replicates, nulls = self.rule, self.schedule.replicates, self._rewires()
        if name == NEXT_SESSION:
            rule = replace(rule, split="leave-last-session-out")
            replicates, nulls = self.schedule.session_replicates, dict([nulls.popitem()])
        whole = split_log(self.log, rule, seed=self.seed, bare=bare)
        if self.whole_catalogue:
            whole = replace(whole, candidates=None)
        if users is None and not self.exact:
            users = _SAMPLING.draw(whole, self.seed)
        split = whole if users is None else whole.of_users(users)
        rewirings = {network: Rewiring.of(self.log, split, null) for network, null in nulls.items()}
        sampled = _SAMPLING.note(split, whole) if len(split.probe) < len(whole.probe) else None
        return Ladder(
            split, rewirings, self.strata, replicates, self.seed, sampled, self.windows.fine
        )

    def _rewires(self) -> dict[str, Rewire]:
        nulls = {REWIRED: Rewire(strata=self.strata, swaps_per_link=self.swaps_per_link)}
        if self.schedule.windowed:
            strata = self.strata, self.windows.cycle_strata
            count = self.windows.count
            nulls[WINDOWED] = Rewire(count, strata=strata, swaps_per_link=self.swaps_per_link)
        return nulls


def _task(split: Split) -> RankOptions:
    return {"repeats": split.repeats, "among": split.candidates}


def _measure(
    ranker: _Ranker,
    methods: Mapping[str, Sequence[Method]],
    _network: str,
    splits: Iterable[tuple[str, Split]],
) -> Arrays:
    arrays: Arrays = {}
    for null, split in splits:
        arrays |= rank_arrays(ranker(methods[null], split), split, null)
    return arrays


def _retrain(methods: Sequence[Method], split: Split) -> list[Ranking]:
    return rank(methods, split.train, split.probe, **_task(split))


def _rescore(fitted: Fitted, _methods: Sequence[Method], split: Split) -> list[Ranking]:
    return [fitted.rank(split.probe, histories=split.train, **_task(split))]
