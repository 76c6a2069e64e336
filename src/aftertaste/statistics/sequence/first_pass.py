"""The passes before the analysis, which gather what a block must know of the whole log."""

from dataclasses import replace

import numpy as np

from aftertaste.inference.sums import Keyed
from aftertaste.log.histories import history_lengths
from aftertaste.log.log import HOUR, NO_TIME
from aftertaste.nulls.strata import WINDOWS, window_openings
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s
from aftertaste.runtime.streams import hash_ids
from aftertaste.statistics.sequence import anchoring, drift
from aftertaste.statistics.sequence.blocks import Block, GlobalStats, Users
from aftertaste.statistics.sequence.plan import MemoryPlan
from aftertaste.statistics.sequence.sampling import sample_limit
from aftertaste.statistics.sequence.series import first_places
from aftertaste.statistics.sequence.sources import Source, summarise


def gather_global_stats(source: Source, plan: MemoryPlan) -> GlobalStats:
    if not plan.needs_items and not plan.has_null("session-order"):
        return GlobalStats()
    totals = summarise(source, _tally, plan, GlobalStats(), label="Counting items", everyone=True)
    if not totals:
        return GlobalStats()
    ratings = totals["each.rating_range"]
    global_stats = GlobalStats(
        items=_by_item(totals, "items", source),
        rating_span=float(np.ptp(ratings)) or 1.0 if len(ratings) else 1.0,
        sample_limit=sample_limit(totals["each.user_hash"], totals["each.length"], plan),
    )
    if "keys.hours" in totals:
        global_stats = replace(
            global_stats, window_edges=_window_edges(Keyed.found_in(totals, "hours"))
        )
    rounds = anchoring.ROUNDS if anchoring.is_wanted(plan) else int("keys.hours" in totals)
    for _ in range(rounds):
        global_stats = _refined(source, plan, global_stats)
    return global_stats


def _by_item(totals: Arrays, name: str, source: Source) -> Float64s:
    return Keyed.found_in(totals, name).at(np.arange(source.n_items))


def _tally(users: Users, plan: MemoryPlan, global_stats: GlobalStats) -> Arrays:
    log = users.log
    is_first = first_places(users.starts, log.item) == np.arange(len(log))
    rating = np.full(len(log), np.nan) if log.rating is None else log.rating
    rated = ~np.isnan(rating)
    timed = np.ones(len(log), bool) if log.time is None else log.time != NO_TIME
    tally = users.item_sums("items", log.item, [is_first, np.nan_to_num(rating), rated]) | {
        "each.rating_range": np.unique(rating[rated])[[0, -1] if rated.any() else []],
        "each.user_hash": hash_ids(log.user_ids),
        "each.length": history_lengths(log),
    }
    if log.time is not None and log.order == "time" and plan.has_null("session-order"):
        hours, events = np.unique(log.time[timed] // HOUR, return_counts=True)
        tally |= Keyed(hours, events[None].astype(float)).named("hours")
    return tally


def _window_edges(hours: Keyed) -> Int64s:
    """Windows of equal count, to the hour. A busy hour or day makes fewer."""
    # Counting back from the end finds each window's last hour, so a busy hour closes its window.
    last = -window_openings(-hours.keys[::-1], WINDOWS, hours.sums[0, ::-1])[:0:-1]
    return hours.keys[np.searchsorted(hours.keys, last, side="right")] * HOUR


def _refined(source: Source, plan: MemoryPlan, global_stats: GlobalStats) -> GlobalStats:
    totals = summarise(
        source, _fit_effects, plan, global_stats, label="Fitting drift and item effects"
    )
    if totals and _lacks_window_means(global_stats):
        global_stats = replace(global_stats, window_means=drift.window_means(totals, plan))
    if totals and anchoring.is_wanted(plan):
        global_stats = replace(global_stats, item_effects=_by_item(totals, "item_effects", source))
    return global_stats


def _fit_effects(users: Users, plan: MemoryPlan, global_stats: GlobalStats) -> Arrays:
    block = Block(users, plan, global_stats)
    sums = drift.window_sums(block) if _lacks_window_means(global_stats) else {}
    return sums | (anchoring.item_effect_sums(block) if anchoring.is_wanted(plan) else {})


def _lacks_window_means(global_stats: GlobalStats) -> bool:
    return global_stats.window_edges is not None and not global_stats.window_means
