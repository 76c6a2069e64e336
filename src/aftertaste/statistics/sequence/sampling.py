"""A seeded sample of users, for what cannot be merged from small summaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.inference.sampling import priorities, sample_users
from aftertaste.nulls.shuffle import Shuffler
from aftertaste.runtime.arrays import Arrays, Bools, Float64s, Int64s, UInt64s, starts_of
from aftertaste.runtime.options import require_memory
from aftertaste.statistics.sequence.blocks import Block
from aftertaste.statistics.sequence.plan import Plan

_FEWEST_EVENTS, _MOST_EVENTS, _SHARE = 250_000, 2_000_000, 0.02
BYTES_AN_EVENT = 120


@dataclass(frozen=True, eq=False)
class Sample:
    """The sampled users' histories, laid end to end."""

    starts: Int64s
    user_hashes: UInt64s
    items: UInt64s
    values: dict[str, Float64s]  # of the main series
    times: Int64s | None
    opens_session: Bools | None
    strata: Int64s | None

    @classmethod
    def found_in(cls, totals: Arrays, plan: Plan) -> "Sample":
        return cls(
            starts_of(totals["each.sample.length"]),
            totals["each.sample.hash"],
            totals["each.sample.item"],
            {name: totals[f"each.sample.series.{name}"] for name in plan.main_series},
            totals.get("each.sample.time"),
            totals.get("each.sample.opens"),
            totals.get("each.sample.stratum"),
        )

    def shuffler(self, null: str) -> Shuffler:
        return Shuffler.of(null, self.starts, self.user_hashes, self.opens_session, self.strata)


def sample_limit(user_hashes: UInt64s, lengths: Int64s, plan: Plan) -> int:
    """The highest priority number in the sample. It holds whole histories, and at least one."""
    eligible = lengths >= plan.min_events
    priority, lengths = priorities(user_hashes[eligible], plan.seed), lengths[eligible]
    if plan.exact and not plan.core:
        require_memory(
            BYTES_AN_EVENT * lengths.sum(), "Counting every user's transitions", "leave out --exact"
        )
    if plan.exact or not len(priority):
        return int(priority.max(initial=0))
    wanted = np.clip(_SHARE * lengths.sum(), _FEWEST_EVENTS, _MOST_EVENTS)
    return int(priority[sample_users(user_hashes[eligible], wanted, plan.seed, lengths)].max())


def summarise_block(block: Block) -> Arrays:
    lengths = np.diff(block.starts)
    chosen = priorities(block.user_hashes, block.plan.seed) <= np.uint64(block.survey.sample_limit)
    events = np.repeat(chosen, lengths)
    columns: dict[str, NDArray[Any] | None]
    columns = {"time": block.clock, "opens": block.opens_session, "stratum": block.strata}
    columns |= {f"series.{name}": block.series[name].values for name in block.plan.main_series}
    return {
        "each.sample.length": lengths[chosen],
        "each.sample.hash": block.user_hashes[chosen],
        "each.sample.item": block.users.item_keys[block.items[events]],
    } | {
        f"each.sample.{name}": column[events]
        for name, column in columns.items()
        if column is not None
    }
