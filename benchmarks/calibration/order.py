"""The order headline of `memory`, without the shuffles and fits that it does not depend on."""

from dataclasses import replace

import polars as pl

from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.source import InMemory
from aftertaste.papers.memory.order import SampledOrder
from aftertaste.papers.memory.passes import gather_global_stats, in_blocks
from aftertaste.papers.memory.plan import make_plan, shortest_history
from aftertaste.papers.memory.sampling import gather_block, sampled_users
from aftertaste.patterns.order.decision import decide
from aftertaste.reporting.findings import memory_headline
from aftertaste.results.result import Result


def result(log, seed=0, **options):
    source = in_blocks(InMemory(log))
    plan, _ = make_plan(
        log, min_events=shortest_history(source.history_lengths), seed=seed, **options
    )
    # Without nulls, neither drift nor item effects are fitted.
    global_stats = gather_global_stats(source, replace(plan, nulls=()))
    sample = gather_block(source, sampled_users(source, plan), plan, global_stats)
    tables, settings = SampledOrder.of(sample, ALPHA).answer().tables, plan.settings()
    decisions = {"order": decide(tables, settings)}
    return Result("memory", pl.DataFrame(), tables, settings, log.outline(), decisions=decisions)


def headline(log, seed=0):
    return memory_headline.headline(result(log, seed))
