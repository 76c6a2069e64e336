"""Null networks, each rewired afresh from the log and measured once for every statistic."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.links import Links
from aftertaste.nulls.rewire.links import Mixing, measure_mixing, rewire_links, rewiring_bytes
from aftertaste.runtime.arrays import Arrays, Int32s
from aftertaste.runtime.streams import generator, stream_key
from aftertaste.runtime.tasks import map_tasks, map_threads
from aftertaste.statistics.network.measures import NodeValues
from aftertaste.statistics.network.sampling import sampled_similarity
from aftertaste.statistics.network.similarity import inter_similarity, similarity_bytes


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that the replicates depend on."""

    links: Links
    strata: Mapping[str, Int32s | None]  # null -> each link's stratum
    swaps_per_link: float | None
    sample: tuple[int, int] | None  # users and items; None for all
    bin_width: float
    seed: int


@dataclass(frozen=True, eq=False)
class Null:
    """One null's replicates, as `NodeValues.summarise` gives them, and their mean overlap."""

    replicates: list[Arrays]
    mixing: Mixing


def replicate_bytes(links: Links, swaps_per_link: float | None) -> int:
    return max(rewiring_bytes(links, swaps_per_link), 4 * len(links) + similarity_bytes(links))


def draw_nulls(plan: Plan, replicates: int) -> dict[str, Null]:
    names, needed = list(plan.strata), replicate_bytes(plan.links, plan.swaps_per_link)
    trials = map_threads(lambda name: _trial(plan, name), names, label="Mixing", task_bytes=needed)
    mixings = dict(zip(names, trials, strict=True))
    specs = [(name, index, mixings[name]) for name in names for index in range(replicates)]
    results = list(map_tasks(_replicate, plan, specs, label="Null networks", task_bytes=needed))
    nulls = {}
    for position, name in enumerate(names):
        own = results[position * replicates : (position + 1) * replicates]
        overlap = float(np.mean([each["overlap"] for each in own]))
        nulls[name] = Null(own, replace(mixings[name], overlap=overlap))
    return nulls


def _trial(plan: Plan, name: str) -> Mixing:
    if plan.swaps_per_link is not None:
        return Mixing(plan.swaps_per_link, 1.0, route="swaps")
    key = stream_key(plan.seed, "structure", name, "trial")
    return measure_mixing(plan.links, strata=plan.strata[name], key=key)


def _replicate(plan: Plan, spec: tuple[str, int, Mixing]) -> Arrays:
    name, index, mixing = spec
    purpose = "structure", name, index
    items, mixing = rewire_links(
        plan.links, strata=plan.strata[name], key=stream_key(plan.seed, *purpose), mixing=mixing
    )
    network = replace(plan.links, items=items)  # no measure needs a user's items in order
    if plan.sample is None:
        similarity = inter_similarity(network)
    else:
        similarity = sampled_similarity(
            network, plan.sample, generator(plan.seed, *purpose, "nodes")
        )
    summary = NodeValues.of(network, similarity).summarise(plan.bin_width)
    return summary | {"overlap": np.array([mixing.overlap])}
