"""The memory analysis: does what a user did last predict what comes next, and why?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.inference.decision import TEST_COLUMNS, decided
from aftertaste.inference.lengths import Unmatched, matched_lengths, mean_length, unequal
from aftertaste.inference.loop import answer_all, measure_statistics, measured_part, split_all
from aftertaste.inference.segments import By, Segments, by_setting, user_groups
from aftertaste.inference.splitting import SplitTest, with_segments
from aftertaste.inference.statistic import SEGMENT_DRAWS, Answer
from aftertaste.inference.verdicts import ALPHA, Comparison, draws_table, judge
from aftertaste.log.grouping import count
from aftertaste.log.histories import Histories, Ties, history_lengths
from aftertaste.log.log import Log
from aftertaste.log.source import Source
from aftertaste.nulls.null import Null
from aftertaste.nulls.registry import NullLike
from aftertaste.papers.memory import (
    biases,
    distributions,
    examples,
    gaps,
    lags,
    power_laws,
    sampling,
    users,
)
from aftertaste.papers.memory import ties as tied_times
from aftertaste.papers.memory.blocks import Block, Context, SequenceStatistic
from aftertaste.papers.memory.decision import decide_memory
from aftertaste.papers.memory.order import SampledOrder, require_room_for_order
from aftertaste.papers.memory.passes import gather_global_stats, in_blocks, summarise
from aftertaste.papers.memory.plan import (
    MemoryPlan,
    Names,
    eligible_users,
    make_plan,
    shortest_history,
)
from aftertaste.papers.memory.registry import STATISTICS
from aftertaste.patterns.order.decision import decide
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.read import LogLike
from aftertaste.reading.scanning import opened, scan
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Bools, Int64s
from aftertaste.runtime.errors import check_between
from aftertaste.runtime.machine import release_freed_memory
from aftertaste.runtime.options import RunOptions, hold_memory, require_memory, running

# These modules describe the log, and test nothing. Each has `summarise_block` and `answer`.
_CORE = (users, tied_times, distributions)
_FURTHER = (lags, biases, gaps)
_ITEM_BYTES = 300  # its id, its totals, and their copies while blocks are merged
_USER_BYTES, _SERIES_BYTES = 200, 80  # a user's rows, in the summaries and then in the tables
_SAMPLED_EVENT_BYTES = 250  # while the sample's n-grams are counted
_EVENTS_A_TASK = 10_000_000  # over all the replicates between two chances for Ctrl-C


def memory(
    log: LogLike,
    *,
    by: By = None,
    series: Names = None,
    categories: Names = None,
    nulls: NullLike | None = None,
    min_events: int | None = None,
    ties: Ties = "random",
    replicates: int | None = None,
    strata: str | None = None,
    paper: bool = False,
    core: bool = False,
    exact: bool = False,
    alpha: float = ALPHA,
    seed: int = 0,
    reading: ReadOptions | None = None,
    **run: Unpack[RunOptions],
) -> Result:
    """Test whether what a user did last predicts what comes next, and say where that comes from.

    Args:
        log: A log, or anything that `read` takes. Parquet need not fit in memory. `reading` holds
            `read`'s options for it, and has it read in parts.
        by: Also give the tests in each segment, and say which segments differ: a column, an
            attribute of items or users, `activity`, `week`, `month`, `quarter` or `year`. It adds
            the summary's column `segment`, and the table `segments`.
        series: Any of `rating`, `quality`, `residual`, `popularity`, the log's other columns and
            its item attributes. By default, the first four and up to four item attributes.
        categories: Columns or attributes to take as labels. Those of text are, in any case.
        nulls: Names or `Null` objects. By default, those of `user`, `session` and `session-order`
            that the log allows.
        min_events: The shortest history analysed: 20, or as few as 3 where most events lie in
            shorter ones; 100 under `paper`.
        ties: The order of events that share a time: `random`, or the `file`'s.
        replicates: Shuffles for each null; 99 by default.
        strata: A column or item attribute, within whose values every shuffle stays.
        paper: Count a user's own rating in an item's quality, and keep repeats in M.
        core: Only M and durations: by default, of one series against the `user` null.
        exact: Use every user for order, transitions and gaps, where a large log would be sampled.
        alpha: The chance of any false `present` among all the tests.
        seed: Fixes the order of ties, the shuffles and the sample.

    Returns:
        The headline comes from the table `order`, with `transitions` for its largest steps.
        The summary has one row a test against a shuffle, which trends can pass too.
        Its `statistic` is `memory`, `drift`, `partial_memory`,
        `same_category`, `repeats`, `anchoring`, `carry_over`, `repeated_2grams` or
        `repeated_3grams`. Under the `session-order` null, `memory` is that of session means.
        Tables: `series`, `histories`, `users`, `user_memory`, `memory_distribution`, `durations`,
        `draws`, `drift`, and the words of the `statistics` and `nulls`; without `core`, also
        `ties`, `lags`, `gaps`, `gap_correlations`, `time_scales`, `burstiness`, `biases`,
        `bias_distribution`, `trends`, `activity_pace`, `power_laws`, `example` and
        `example_durations`. Each power-law fit is in `parts`.

    Raises:
        Unsupported: If the log records no order, or no history is long enough.

    Example:
        >>> log = at.planted(users=60, items=200, events=3000, memory=0.5)
        >>> at.memory(log, core=True).summary["verdict"].to_list()
        ['present']
    """
    check_between("alpha", alpha, 0, 1)
    if reading is not None:
        log = scan(log, in_parts=True, **reading)
    naming = series, categories, strata, nulls
    with running(**run), opened(log, naming=naming, whole_for={"--by": by}) as source:
        first_part, outline = source.first_part(), source.outline()  # with `by`, the only part
        if min_events is None and not paper:
            min_events = shortest_history(source.history_lengths)
        plan, skipped = make_plan(
            first_part, series=series, categories=categories, nulls=nulls, min_events=min_events,
            ties=ties, replicates=replicates, strata=strata, paper=paper, core=core, exact=exact,
            seed=seed,
        )  # fmt: skip
        statistics = [each for each in STATISTICS if each.in_core or not plan.core]
        segments = None if by is None else Segments.of(first_part, by)
        context = _measured(source, plan, statistics, segments)
        split = [] if segments is None else _split(first_part, context, statistics, segments)
        order = None if context.sample is None else SampledOrder.of(context.sample, alpha)
        release_freed_memory()
        found = _described(context, source)
        found.add(answer_all(context.totals, statistics, plan.nulls, context))
        if order is not None:
            found.add(order.answer())
    comparisons = _arranged(found.comparisons, context)
    summary = judge(comparisons, correction="max-t", alpha=alpha)
    if segments is not None:
        compared = _compared_series(summary, split)
        further = [] if order is None else order.questions(segments, first_part, compared)
        summary, differences = with_segments(summary, segments, split, alpha, further)
        found.add(differences)
    settings = plan.settings() | {"alpha": alpha} | by_setting(segments)
    result = Result(
        kind="memory",
        summary=summary,
        tables=found.tables | {"draws": draws_table(comparisons)},
        settings=settings,
        log=outline,
        notes=(*_notes(context, outline, alpha), *found.notes),
        skipped=skipped | found.skipped,
        parts=found.parts,
        inputs=source.ids.origin.files,
        decisions={"order": decide(found.tables, settings)},
    )
    return decided(result, decide_memory)


def _require_memory(source: Source, plan: MemoryPlan, sampled: Bools) -> None:
    """Refuse, before any shuffling, what would not fit. `passes` allows for the blocks."""
    eligible = int(eligible_users(source.history_lengths, plan).sum())
    needed = eligible * (_USER_BYTES + _SERIES_BYTES * len(plan.series))
    require_memory(needed, f"A row for each of {eligible:,} users", "raise --min-events")
    if plan.core:
        return
    lengths = source.history_lengths[sampled]
    if plan.exact:
        needed = _SAMPLED_EVENT_BYTES * lengths.sum()
        require_memory(needed, "Counting every user's transitions", "leave out --exact")
    require_room_for_order(lengths, plan.exact)


def _measured(
    source: Source,
    plan: MemoryPlan,
    statistics: Sequence[SequenceStatistic],
    segments: Segments | None,
) -> Context:
    """Measure most statistics block by block, and then the others on the sample."""
    hold_memory(source.nbytes + _ITEM_BYTES * source.ids.n_items, "The log")
    blocks, sampled = in_blocks(source), sampling.sampled_users(source, plan)
    _require_memory(source, plan, sampled)
    global_stats = gather_global_stats(blocks, plan)
    step = partial(_summarise_block, [each for each in statistics if not each.on_sample], segments)
    totals = summarise(blocks, step, plan, global_stats, "Shuffling histories")
    release_freed_memory()
    if plan.core:
        return Context(plan, global_stats, totals, None)
    sample = sampling.gather_block(source, sampled, plan, global_stats)
    totals |= _tested(
        sample, [each for each in statistics if each.on_sample], label="Item transitions"
    )
    return Context(plan, global_stats, totals, sample)


def _split(
    log: Log, context: Context, statistics: Sequence[SequenceStatistic], segments: Segments
) -> list[SplitTest]:
    """The tests in each segment, and again at matched lengths where users' histories differ."""
    plan = context.plan
    tests = split_all(context.totals, statistics, plan.nulls)
    if segments.level != "user" or not tests:
        return tests
    lengths = history_lengths(log)
    groups = user_groups(segments.of_users(log), lengths >= plan.min_events)
    if (cut := matched_lengths(lengths, groups)) is None:
        return [replace(test, matched=test.question.at_length(None)) for test in tests]
    log, segments = segments.pinned(log)
    whole = Histories.of(log, ties=plan.ties, seed=plan.seed)
    starts = whole.take(np.arange(len(whole)) - whole.starts[whole.user] < cut[whole.user])
    names = {test.question.names["statistic"] for test in tests}
    again = [each for each in statistics if each.name in names]
    few = replace(plan, replicates=min(plan.replicates, SEGMENT_DRAWS))
    with opened(log.take(starts.rows)) as source:
        step = partial(_tested, statistics=again, segments=segments)
        totals = summarise(in_blocks(source), step, few, context.global_stats, "Matching lengths")
    length, unmatched = mean_length(cut, groups), _unmatched(starts, groups, plan.nulls)
    matched = {
        tuple(each.names.values()): replace(
            each.at_length(length), unmatched=unmatched.get(each.names["null"])
        )
        for each in (test.question for test in split_all(totals, again, plan.nulls))
    }
    return [
        replace(test, matched=matched.get(tuple(test.question.names.values()))) for test in tests
    ]


def _compared_series(summary: pl.DataFrame, tests: Sequence[SplitTest]) -> set[str]:
    """Those with a test that the log supports, and whose histories could be matched."""
    usable = summary.drop_nulls("p_value").select(TEST_COLUMNS).rows()
    matched = (test.matched for test in tests if test.matched and not test.matched.unmatched)
    return {each.names["series"] for each in matched if tuple(each.names.values()) in usable}


def _unmatched(
    starts: Histories, groups: Sequence[Int64s], nulls: Sequence[Null]
) -> dict[str, Unmatched]:
    """The nulls against which histories of equal length are still not alike, and in what.

    Any excess over a shuffle moves with the size of visits. One over a shuffle that takes events
    out of their visit also holds the site's trends, and the more so the more time a history spans.
    """
    if starts.opens_visit is not None:
        visits = count(starts.user[starts.opens_visit], starts.n_users)
        if unequal(visits, groups):
            return {null.name: "visits" for null in nulls}
    # Without times, the rows of the file are the clock.
    clock = starts.rows.astype(np.int64) if starts.moment is None else starts.moment
    first, last = np.clip([starts.starts[:-1], starts.starts[1:] - 1], 0, len(starts) - 1)
    if not unequal(clock[last] - clock[first], groups):
        return {}
    return {null.name: "span" for null in nulls if getattr(null, "within", None) != "session"}


def _summarise_block(
    statistics: Sequence[SequenceStatistic], segments: Segments | None, block: Block
) -> Arrays:
    summary = _tested(block, statistics, segments)
    for module in _CORE if block.plan.core else _CORE + _FURTHER:
        summary |= module.summarise_block(block)
    return summary


def _tested(
    block: Block,
    statistics: Sequence[SequenceStatistic],
    segments: Segments | None = None,
    label: str = "",
) -> Arrays:
    """The statistics' sums on the block itself, and on each draw of each null."""
    return measure_statistics(
        block, statistics, block.plan.nulls, block.plan.replicates, purpose="memory", label=label,
        segments=segments, per_task=1 + _EVENTS_A_TASK // (len(block) + 1),
    )[0]  # fmt: skip


def _described(context: Context, source: Source) -> Answer:
    """The tables that describe the log."""
    plan, totals = context.plan, dict(context.totals)
    for name in ("memory", "same_category"):  # whose details are the tables' null columns
        totals |= measured_part(context.totals, name, "user").drawn
    found = distributions.answer(totals, plan)
    found.add(tied_times.answer(totals, plan))
    found.add(users.answer(totals, plan, source))
    if context.sample is not None:
        found.add(lags.answer(totals, plan))
        found.add(biases.answer(totals, plan, context.global_stats))
        found.add(gaps.answer(totals, plan))
        found.add(power_laws.answer(totals, context.sample, plan))
        found.add(examples.answer(context.sample))
    return found


def _arranged(comparisons: list[Comparison], context: Context) -> list[Comparison]:
    """By statistic and series, and marked where the log does not record what a null destroys."""
    firsts = list(dict.fromkeys((each.statistic, each.series) for each in comparisons))
    return [
        replace(
            each, untestable=tied_times.why_untestable(context.totals, each.null) or each.untestable
        )
        for each in sorted(comparisons, key=lambda c: firsts.index((c.statistic, c.series)))
    ]


def _notes(context: Context, outline: dict[str, Any], alpha: float) -> Iterator[str]:
    plan, totals = context.plan, context.totals
    eligible = len(totals["each.length"])
    if eligible < outline["users"]:
        yield (
            f"Sequences are those of the {eligible:,} of {outline['users']:,} users who have "
            f"{plan.min_events:,} or more events in order."
        )
    if outline["order"] == "file":
        yield "The log has no times, so the order of its rows is taken as the order of events."
    if context.sample is not None and (sampled := context.sample.n_users) < eligible:
        yield (
            "The test of order, item transitions and the power law of gaps use a seeded sample of "
            f"{sampled:,} users; --exact uses all. Everything else uses every user's history."
        )
    if 1 / (plan.replicates + 1) > alpha:
        yield (
            f"With {plan.replicates} replicates no p-value can reach {alpha:g}, so nothing can be "
            "found present. Raise --replicates."
        )
