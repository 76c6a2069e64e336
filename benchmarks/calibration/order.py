"""The order headline of `memory`, without the shuffles and fits that it does not depend on."""

from dataclasses import replace

import polars as pl

from aftertaste.inference.verdicts import ALPHA
from aftertaste.reporting.findings import memory_headline
from aftertaste.results.result import Result
from aftertaste.statistics.sequence import sampling
from aftertaste.statistics.sequence.blocks import Block
from aftertaste.statistics.sequence.order import SampledOrder
from aftertaste.statistics.sequence.plan import make_plan, shortest_history
from aftertaste.statistics.sequence.sources import ByUser, summarise
from aftertaste.statistics.sequence.survey import survey_log


def result(log, seed=0, **options):
    source = ByUser.of(log)
    plan, _ = make_plan(log, min_events=shortest_history(source.lengths), seed=seed, **options)
    # Under this plan, the survey fits neither drift nor item effects.
    survey = survey_log(source, replace(plan, nulls=()))
    totals = summarise(source, _sampled, plan, survey, label="")
    found = SampledOrder.of(sampling.sample_block(totals, log, plan, survey), ALPHA).answer()
    return Result("memory", pl.DataFrame(), found.tables, plan.settings(), log.outline())


def headline(log, seed=0):
    return memory_headline.headline(result(log, seed))


def _sampled(users, plan, survey):
    return sampling.summarise_block(Block(users, plan, survey))
