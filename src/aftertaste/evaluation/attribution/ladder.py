"""The logs that attribution trains on: real and rewired, each with its order kept or shuffled."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.null_splits import BYTES_PER_LINK, Rewiring, split_strata
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.splits import Rule, Split, split_log
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.links import Mixing
from aftertaste.nulls.shuffle import shuffle
from aftertaste.nulls.strata import WINDOWS
from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import map_tasks

Network = Literal["real", "rewired", "windowed"]

MAIN, NEXT_SESSION = "main", "next-session"  # the names of ladders
_SAMPLING = Sampling(precision=0.01, affordable=2e9)


class Variant(NamedTuple):
    network: Network
    shuffled: bool = False
    replicate: int = 0

    @property
    def name(self) -> str:
        if self == Variant("real"):
            return "real"
        return f"{self.network}{'-shuffled' * self.shuffled}-{self.replicate + 1}"


@dataclass(frozen=True, eq=False)
class Ladder:
    """One split, and how to draw each variant of it."""

    split: Split
    rewirings: Mapping[Network, Rewiring]
    strata: str | None
    replicates: int
    seed: int
    sampled: str | None  # the note on it, if the probe is that of a sample of users

    @property
    def tasteless(self) -> Network:
        """The network that keeps all but personal taste."""
        return "windowed" if "windowed" in self.rewirings else "rewired"

    @property
    def task_bytes(self) -> int:
        """An ordered training log is copied, with its ratings and times."""
        train = self.split.train
        return len(train) * BYTES_PER_LINK * (1 if train.order == "none" else 2)

    def chance(self) -> Ranks:
        return Ranks.by_chance(self.split.train.links, self.split.probe, self.split.repeats)

    def variants(self, with_order: bool) -> Iterator[Variant]:
        yield Variant("real")
        for replicate in range(self.replicates):
            yield from (Variant(network, False, replicate) for network in self.rewirings)
            if with_order:
                yield Variant("real", True, replicate)
                yield Variant(self.tasteless, True, replicate)

    def draw(self, variant: Variant) -> Split:
        split = self.split
        if variant.network != "real":
            key = stream_key(self.seed, "attribute", variant.network, variant.replicate)
            split = self.rewirings[variant.network].draw(key)
        if variant.shuffled:
            seed = int(stream_key(self.seed, "attribute", "order", variant.replicate))
            split = replace(split, train=shuffle(split.train, strata=self.strata, seed=seed))
        return split

    def measured(self) -> "Ladder":
        """With one trial of mixing for each network, which all its replicates share."""
        networks = list(self.rewirings)
        trials = map_tasks(_trial, self, networks, label="Mixing", task_bytes=self.task_bytes)
        rewirings = {}
        for network, trial in zip(networks, trials, strict=True):
            attempts, overlap, mixed, by_swaps = trial["mixing"].tolist()
            mixing = Mixing(attempts, overlap, bool(mixed), route="swaps" if by_swaps else "trades")
            rewirings[network] = replace(self.rewirings[network], mixing=mixing)
        return replace(self, rewirings=rewirings)


@dataclass(frozen=True, eq=False)
class Plan:
    """The options that decide which logs are trained on."""

    log: Log
    rule: Rule
    replicates: int
    strata: str | None
    swaps_per_link: float | None
    exact: bool
    seed: int

    @property
    def networks(self) -> list[Network]:
        return ["rewired"] if self.log.time is None else ["rewired", "windowed"]

    @property
    def has_order(self) -> bool:
        return self.log.order != "none"

    def settings(self) -> dict[str, Any]:
        settings = {
            name: getattr(self, name) for name in ("replicates", "strata", "swaps_per_link")
        }
        return asdict(self.rule) | settings | {"exact": self.exact, "seed": self.seed}

    def ladder(self, *, bare: bool = False) -> Ladder:
        return self._ladder(self.rule, self.networks, bare)

    def session_ladder(self) -> Ladder:
        """What the step from order needs, with each user's whole last session held out."""
        rule = replace(self.rule, split="leave-last-session-out")
        return self._ladder(rule, self.networks[-1:], bare=False)

    def _ladder(self, rule: Rule, networks: list[Network], bare: bool) -> Ladder:
        whole = split_log(self.log, rule, seed=self.seed, bare=bare)
        users = None if self.exact else _SAMPLING.draw(whole, self.seed)
        split = whole if users is None else whole.of_users(users)
        rewirings = {}
        for network in networks:
            windows = WINDOWS if network == "windowed" else None
            strata = split_strata(self.log, split, windows=windows, column=self.strata)
            rewirings[network] = Rewiring(split, strata, self.swaps_per_link)
        sampled = None if users is None else _SAMPLING.note(split, whole)
        ladder = Ladder(split, rewirings, self.strata, self.replicates, self.seed, sampled)
        return ladder.measured() if self.swaps_per_link is None else ladder


def _trial(ladder: Ladder, network: Network) -> Arrays:
    mixing = ladder.rewirings[network].measure(stream_key(ladder.seed, "attribute", network))
    found = mixing.swaps_per_link, mixing.overlap, mixing.mixed, mixing.route == "swaps"
    return {"mixing": np.array(found, float)}
