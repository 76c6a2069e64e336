"""The passes before the analysis, which gather what a block must know of the whole log."""

from dataclasses import replace

import numpy as np

from aftertaste.inference.sums import Keyed
from aftertaste.log.log import HOUR, NO_TIME
from aftertaste.nulls.strata import WINDOWS, window_openings
from aftertaste.runtime.arrays import Arrays, Int64s
from aftertaste.runtime.streams import hash_ids
from aftertaste.statistics.sequence import anchoring, drift
from aftertaste.statistics.sequence.blocks import Block, Survey, Users
from aftertaste.statistics.sequence.plan import Plan
from aftertaste.statistics.sequence.sampling import sample_limit
from aftertaste.statistics.sequence.series import first_places
from aftertaste.statistics.sequence.sources import Source, history_lengths, summarise


def survey_log(source: Source, plan: Plan) -> Survey:
    if not plan.needs_items and not plan.has_null("session-order"):
        return Survey()
    totals = summarise(source, _tally, plan, Survey(), label="Counting items", everyone=True)
    if not totals:
        return Survey()
    ratings = totals["each.rating_range"]
    survey = Survey(
        items=Keyed.found_in(totals, "items"),
        rating_span=float(np.ptp(ratings)) or 1.0 if len(ratings) else 1.0,
        sample_limit=sample_limit(totals["each.user_hash"], totals["each.length"], plan),
    )
    if "keys.hours" in totals:
        survey = replace(survey, window_edges=_window_edges(Keyed.found_in(totals, "hours")))
    rounds = anchoring.ROUNDS if anchoring.is_wanted(plan) else int("keys.hours" in totals)
    for _ in range(rounds):
        survey = _refined(source, plan, survey)
    return survey


def _tally(users: Users, plan: Plan, survey: Survey) -> Arrays:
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


def _refined(source: Source, plan: Plan, survey: Survey) -> Survey:
    totals = summarise(source, _fit_effects, plan, survey, label="Fitting drift and item effects")
    if totals and _lacks_window_means(survey):
        survey = replace(survey, window_means=drift.window_means(totals, plan))
    if totals and anchoring.is_wanted(plan):
        survey = replace(survey, item_effects=Keyed.found_in(totals, "item_effects"))
    return survey


def _fit_effects(users: Users, plan: Plan, survey: Survey) -> Arrays:
    block = Block(users, plan, survey)
    sums = drift.window_sums(block) if _lacks_window_means(survey) else {}
    return sums | (anchoring.item_effect_sums(block) if anchoring.is_wanted(plan) else {})


def _lacks_window_means(survey: Survey) -> bool:
    return survey.window_edges is not None and not survey.window_means
