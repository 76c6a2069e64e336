"""The order headline of `memory`, without the shuffles and fits that it does not depend on."""

from dataclasses import replace

import polars as pl

from aftertaste.inference.verdicts import ALPHA
from aftertaste.reporting.findings import memory_headline
from aftertaste.results.result import Result
from aftertaste.statistics.order.decision import decide
from aftertaste.statistics.sequence import sampling
from aftertaste.statistics.sequence.blocks import Block
from aftertaste.statistics.sequence.first_pass import gather_global_stats
from aftertaste.statistics.sequence.order import SampledOrder
from aftertaste.statistics.sequence.plan import make_plan, shortest_history
from aftertaste.statistics.sequence.sources import ByUser, summarise


def result(log, seed=0, **options):
    source = ByUser.of(log)
    plan, _ = make_plan(log, min_events=shortest_history(source.lengths), seed=seed, **options)
    # Under this plan, the global_stats fits neither drift nor item effects.
    global_stats = gather_global_stats(source, replace(plan, nulls=()))
    totals = summarise(source, _sampled, plan, global_stats, label="")
    found = SampledOrder.of(sampling.sample_block(totals, log, plan, global_stats), ALPHA).answer()
    tables, settings = found.tables, plan.settings()
    decisions = {"order": decide(tables, settings)}
    return Result("memory", pl.DataFrame(), tables, settings, log.outline(), decisions=decisions)


def headline(log, seed=0):
    return memory_headline.headline(result(log, seed))


def _sampled(users, plan, global_stats):
    return sampling.summarise_block(Block(users, plan, global_stats))
