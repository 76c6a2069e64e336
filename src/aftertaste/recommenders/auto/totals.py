"""Counting a whole log, part by part, for a model that has learnt its weights on a sample.

The totals are multiplied by the sample's share of the events. So the weights meet signals of the
size that they know, with less noise, and for every item.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.histories import Histories
from aftertaste.log.log import Log
from aftertaste.log.source import Source
from aftertaste.log.summaries import merge
from aftertaste.recommenders.auto.families import Families, FittingPlan
from aftertaste.recommenders.auto.trained import Trained
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators.merging import add_pairs, shortened
from aftertaste.recommenders.operators.sparse import SparseOperator, longest_rows
from aftertaste.recommenders.signals import FAMILIES, closeness
from aftertaste.recommenders.signals.family import Totals, Training, prefixed, unprefixed
from aftertaste.runtime.arrays import Arrays, Float32s
from aftertaste.runtime.machine import release_freed_memory
from aftertaste.runtime.options import hold_memory, running

_BLOCK_EVENTS = 2_000_000  # of a log in memory, which then make one part
_EVENT_BYTES = 150
_ROOM = 2  # times an operator's entries, in which a weak pair can wait for its next count
_PAIRS = "pairs"  # the last name of a nested `SparseOperator` among a family's counts


@dataclass(frozen=True, eq=False)
class _Counting:
    """The step, which a Dask worker can run."""

    families: Families
    plan: FittingPlan
    histories_of: Callable[[Log], Histories]
    rarity: Float32s

    def __call__(self, part: Log) -> Arrays:
        histories, plan = self.histories_of(part), self.plan
        if not len(histories):
            return {}
        training = Training(histories, histories, 0, plan.repeats, True, plan.budget, plan.seed)
        counts = closeness.tally(histories)
        for name, fitted in self.families.items():
            if tally := getattr(FAMILIES[name], "tally", None):
                counts |= prefixed(name, tally(fitted, training, self.rarity))
        return counts


def with_totals(
    trained: Trained,
    sample: Histories,
    source: Source,
    plan: FittingPlan,
    histories_of: Callable[[Log], Histories],
) -> Trained:
    """`histories_of` reads a part as the sample was read. Both number items alike."""
    budget, degrees = plan.budget, sample.links.item_degrees
    rarity = ((degrees + 0.5) ** -0.5).astype(np.float32)
    step = _Counting(trained.families, replace(plan, content=None), histories_of, rarity)
    parts = source.in_blocks(_BLOCK_EVENTS) if source.nbytes else source
    size = _counts_bytes(min(len(source), _BLOCK_EVENTS), sample.n_items, budget)
    sums, pairs = Arrays(), dict[str, SparseOperator]()
    with running():
        hold_memory(_ROOM * _counts_bytes(len(source), sample.n_items, budget), "Counting")
        found_in_parts = parts.map(step, "Counting", event_bytes=_EVENT_BYTES, result_bytes=size)
    for counts in found_in_parts:
        for name in [x.removesuffix(".indptr") for x in counts if x.endswith(f"{_PAIRS}.indptr")]:
            found = SparseOperator.from_arrays(unprefixed(name, counts))
            counts = {key: each for key, each in counts.items() if not key.startswith(f"{name}.")}
            if name in pairs:
                found = add_pairs(pairs[name], found, rarity, _ROOM * budget.entries)
            pairs[name] = found
        sums = merge([sums, counts])
        release_freed_memory()

    degrees, share = sums["degrees"], np.float32(len(sample) / sums["events"].sum())
    longest = longest_rows(sums["events"], budget)
    sums = {name: each * share for name, each in sums.items()}
    for name in list(pairs):
        cut = shortened(pairs.pop(name), longest, budget.entries)
        sums |= prefixed(name, replace(cut, values=cut.values * share).arrays())
    levels = closeness.levels_of(sums, like=closeness.tally(sample))
    families = dict(trained.families)
    for name, fitted in families.items():
        if totalled := getattr(FAMILIES[name], "totalled", None):
            totals = Totals(
                unprefixed(name, sums), sums["degrees"], sums["events"], levels, budget, plan.seed
            )
            families[name] = fitted | totalled(fitted, totals)
    return replace(trained, families=families, degrees=degrees)


def counting_bytes(events: int, n_items: int, budget: Budget) -> float:
    """At the peak, with one part at a time, and however large the parts are."""
    part = min(events, _BLOCK_EVENTS)
    of_part = 1.5 * _EVENT_BYTES * part + _counts_bytes(part, n_items, budget)  # and its events
    return _ROOM * _counts_bytes(events, n_items, budget) + of_part


def _counts_bytes(events: int, n_items: int, budget: Budget) -> float:
    """Four sparse operators, and two embeddings."""
    entries = min(max(budget.entries, 40 * n_items), 16 * events, n_items**2)
    return 80.0 * entries + 8 * min(n_items, budget.embedded_items) * budget.dimensions
