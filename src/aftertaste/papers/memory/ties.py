"""How much order the log records: tied times, and what each way of breaking them does to M.

A step is *tied* if its two events share a time. The summary's `steps` holds four counts: all steps,
the tied ones, those inside a session, and those that are both. `movable.NULL` is 0 if the strata
leave that shuffle nothing to move.
"""

from typing import get_args

import numpy as np

from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio, sum_and_count
from aftertaste.log.histories import Histories, Ties
from aftertaste.nulls.shuffle import Shuffle
from aftertaste.papers.memory.blocks import Block
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.series import in_place
from aftertaste.papers.memory.tables import by_series, frame
from aftertaste.runtime.arrays import Arrays, UInt32s

# With fewer distinct times than this, even a strong effect is diluted to inside the band.
_FEWEST_ORDERED = 0.05
_TIES = get_args(Ties)


def summarise_block(block: Block) -> Arrays:
    histories = block.histories
    follows = np.ones(len(block), bool)
    follows[histories.starts[:-1]] = False
    tied = np.zeros(len(block), bool)
    if histories.moment is not None:
        tied[1:] = follows[1:] & (histories.moment[1:] == histories.moment[:-1])
    inside = follows & False if histories.opens_visit is None else ~histories.opens_visit
    flags = follows, tied, inside, inside & tied
    summary = {"steps": np.array([np.count_nonzero(each) for each in flags])}
    if histories.moment is not None and block.series and not block.plan.core:
        orders = [_reordered(block, ties) if tied.any() else in_place(len(block)) for ties in _TIES]
        memory = [[series.memory(order) for order in orders] for series in block.series.values()]
        summary["memory_by_ties"] = sum_and_count(np.array(memory))
    for null in block.plan.nulls if block.plan.strata is not None else ():
        if isinstance(null, Shuffle):
            firsts = null.shuffler(block).firsts
            summary[f"movable.{null.name}"] = np.array([np.sum(firsts != in_place(len(firsts)))])
    return summary


def _reordered(block: Block, ties: Ties) -> UInt32s:
    """The order that the block's events would have under this way of breaking ties."""
    if ties == block.plan.ties:
        return in_place(len(block))
    position = np.empty(len(block.log), np.uint32)
    position[block.histories.rows] = in_place(len(block))
    return position[Histories.of(block.log, ties=ties, seed=block.plan.seed).rows]


def why_untestable(totals: Arrays, null: str) -> str | None:
    """Why the log cannot show what this null destroys, if it cannot."""
    steps, tied, inside, tied_inside = totals["steps"]
    if null == "session" and not inside:
        return "Every session holds one event, so there is no order inside them."
    if null == "session" and inside - tied_inside < _FEWEST_ORDERED * inside:
        return (
            "Sessions hold next to no distinct times (baskets, or whole days), so the order "
            "inside them is not recorded."
        )
    if steps and tied == steps:
        return "All of each user's events share one time, so their order is not recorded."
    if totals.get(f"movable.{null}") == 0:
        return "The strata leave nothing to shuffle. Choose a coarser column for --strata."
    return None


def answer(totals: Arrays, plan: MemoryPlan) -> Answer:
    steps, tied, inside, tied_inside = totals["steps"]
    lengths = totals["each.length"]
    has_sessions = "each.sessions" in totals
    found = Answer()
    found.tables["histories"] = frame(
        users=[len(lengths)],
        events=int(lengths.sum()),
        sessions=int(totals["each.sessions"].sum()) if has_sessions else None,
        tied_share=float(ratio(tied, steps)),
        within_session_share=float(ratio(inside, steps)) if has_sessions else np.nan,
        tied_within_session_share=float(ratio(tied_inside, inside)),
    ).cast({"sessions": int})
    if "memory_by_ties" in totals:
        memory = dict(zip(plan.series, ratio(*totals["memory_by_ties"]), strict=True))
        found.tables["ties"] = by_series(
            {name: frame(ties=_TIES, memory=values) for name, values in memory.items()}
        )
    return found
