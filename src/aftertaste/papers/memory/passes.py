"""Passes over a log in blocks of users, and the first of them, which give its `GlobalStats`.

One pass counts each item's users and ratings, and the events of each hour. Up to `anchoring.ROUNDS`
more fit the site's drift and the items' fixed effects, which every block must know before it is
measured.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from aftertaste.log.histories import history_lengths
from aftertaste.log.log import HOUR, NO_TIME, Log
from aftertaste.log.source import Source, only_users
from aftertaste.log.summaries import SparseSums, merge
from aftertaste.nulls.strata import WINDOWS, window_openings
from aftertaste.papers.memory import anchoring, drift
from aftertaste.papers.memory.blocks import Block, GlobalStats, item_sums, user_starts
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.series import first_places
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s
from aftertaste.runtime.options import require_memory

BLOCK_EVENTS = 125_000  # few enough to stay in cache, and enough to dwarf a replicate's Python
_EVENT_BYTES = 600  # of a block, while it is measured


def block_events(n_items: int) -> int:
    """A block also does some work for each item, so a wide catalogue gets larger ones."""
    return max(BLOCK_EVENTS, n_items // 4)


def in_blocks(source: Source) -> Source:
    """The source as the passes below take it. A history that no block can hold is refused."""
    events, longest = block_events(source.ids.n_items), int(source.user_events.max(initial=0))
    if longest > events:
        needed = _EVENT_BYTES * source.largest_block(events)
        cure = "leave the busiest users out with --max-events"
        require_memory(needed, f"A history of {longest:,} events", cure)
    return source.in_blocks(events)


def summarise(
    source: Source,
    step: Callable[[Block], Arrays],
    plan: MemoryPlan,
    global_stats: GlobalStats,
    label: str,
) -> Arrays:
    """The merged summaries of the users with long enough histories; empty if there are none."""
    on_block = partial(_on_block, step, plan, global_stats)
    return merge(source.map(on_block, label, event_bytes=_EVENT_BYTES))


def _on_block(
    step: Callable[[Block], Arrays], plan: MemoryPlan, global_stats: GlobalStats, log: Log
) -> Arrays:
    eligible = history_lengths(log) >= plan.min_events
    return step(Block(only_users(log, eligible), plan, global_stats)) if eligible.any() else {}


def gather_global_stats(source: Source, plan: MemoryPlan) -> GlobalStats:
    """As much of them as the plan needs. Items' totals count every user, however short."""
    if not plan.needs_items and not plan.has_null("session-order"):
        return GlobalStats()
    has_drift = source.ids.order == "time" and plan.has_null("session-order")
    counting = partial(_count_items, has_drift)
    totals = merge(source.map(counting, "Counting items", event_bytes=_EVENT_BYTES))
    extremes = totals["each.extreme_ratings"]
    global_stats = GlobalStats(
        items=_by_item(totals, "items", source),
        rating_span=float(np.ptp(extremes)) or 1.0 if len(extremes) else 1.0,
        window_edges=_window_edges(SparseSums.found_in(totals, "hours")) if has_drift else None,
    )
    for _ in range(anchoring.ROUNDS if anchoring.is_wanted(plan) else int(has_drift)):
        global_stats = _refitted(source, plan, global_stats)
    return global_stats


def _by_item(totals: Arrays, name: str, source: Source) -> Float64s:
    return SparseSums.found_in(totals, name).at(np.arange(source.ids.n_items))


def _count_items(by_hour: bool, log: Log) -> Arrays:
    """The rows of `GlobalStats.items`, the lowest and highest rating, and events by hour."""
    is_first = first_places(user_starts(log), log.item) == np.arange(len(log))
    rating = np.full(len(log), np.nan) if log.rating is None else log.rating
    rated = ~np.isnan(rating)
    summary = item_sums("items", log.item, [is_first, np.nan_to_num(rating), rated], log.n_items)
    summary["each.extreme_ratings"] = np.unique(rating[rated])[[0, -1] if rated.any() else []]
    if by_hour and log.time is not None:
        hours, events = np.unique(log.time[log.time != NO_TIME] // HOUR, return_counts=True)
        summary |= SparseSums(hours, events[None].astype(float)).named("hours")
    return summary


def _window_edges(hours: SparseSums) -> Int64s:
    """Windows of equal count, to the hour. A busy hour or day makes fewer."""
    # Counting back from the end finds each window's last hour, so a busy hour closes its window.
    last = -window_openings(-hours.keys[::-1], WINDOWS, hours.sums[0, ::-1])[:0:-1]
    return hours.keys[np.searchsorted(hours.keys, last, side="right")] * HOUR


def _refitted(source: Source, plan: MemoryPlan, global_stats: GlobalStats) -> GlobalStats:
    """One round of fitting the items' effects. The first also finds the windows' means."""
    totals = summarise(source, _effect_sums, plan, global_stats, "Fitting drift and item effects")
    if _lacks_window_means(global_stats):
        global_stats = replace(global_stats, window_means=drift.window_means(totals, plan))
    if anchoring.is_wanted(plan):
        global_stats = replace(global_stats, item_effects=_by_item(totals, "item_effects", source))
    return global_stats


def _effect_sums(block: Block) -> Arrays:
    sums = drift.window_sums(block) if _lacks_window_means(block.global_stats) else {}
    return sums | (anchoring.item_effect_sums(block) if anchoring.is_wanted(block.plan) else {})


def _lacks_window_means(global_stats: GlobalStats) -> bool:
    return global_stats.window_edges is not None and not global_stats.window_means
