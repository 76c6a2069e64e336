"""The memory analysis: does what a user did last predict what comes next, and why?"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

from aftertaste.inference.statistic import Answer
from aftertaste.inference.verdicts import ALPHA, Comparison, draws_table, judge
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.parts import open_parts
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.errors import InputError, check_between
from aftertaste.runtime.options import RunOptions, running
from aftertaste.statistics.sequence import (
    anchoring,
    biases,
    examples,
    gaps,
    power_laws,
    reach,
    sampling,
    sessions,
    shuffled,
    transitions,
    users,
)
from aftertaste.statistics.sequence import ties as tied_times
from aftertaste.statistics.sequence.blocks import Block, Survey, Users
from aftertaste.statistics.sequence.folders import Folder
from aftertaste.statistics.sequence.plan import Names, Plan, make_plan
from aftertaste.statistics.sequence.sources import ByUser, Source, summarise
from aftertaste.statistics.sequence.survey import survey_log

_CORE = (users, tied_times, shuffled, sessions)
_FURTHER = (reach, biases, gaps, anchoring, sampling)
_STATISTICS = (
    "memory", "drift", "partial_memory", "same_category", "repeats", "anchoring", "carry_over",
    *transitions.STATISTICS.values(),
)  # fmt: skip


def memory(
    log: Log | str | Path,
    *,
    series: Names = None,
    categories: Names = None,
    nulls: Names = None,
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
        log: A log, or a folder of Parquet parts, each with whole users, that need not fit in
            memory. `reading` holds `read`'s options for such a folder.
        series: Any of `rating`, `quality`, `residual`, `popularity`, the log's other columns and
            its item attributes. By default, the first four and up to four item attributes.
        categories: Columns or attributes to take as labels. Those of text are, in any case.
        nulls: Any of `user`, `session` and `session-order`; by default, all that the log allows.
        min_events: The shortest history analysed: 20, or 100 under `paper`.
        ties: The order of events that share a time: `random`, or the `file`'s.
        replicates: Shuffles for each null; 99 by default.
        strata: A column or item attribute, within whose values every shuffle stays.
        paper: Count a user's own rating in an item's quality, and keep repeats in M.
        core: Only M and durations: by default, of one series against the `user` null.
        exact: Count every user's item transitions and gaps, where a large log would be sampled.
        alpha: The chance of any false `present` among all the tests.
        seed: Fixes the order of ties, the shuffles and the sample.

    The summary has one row a test. Its `statistic` is `memory`, `drift`, `partial_memory`,
    `same_category`, `repeats`, `anchoring`, `carry_over`, `repeated_2grams` or `repeated_3grams`.
    Under the `session-order` null, `memory` is that of session means. Tables: `series`,
    `histories`, `users`, `user_memory`, `memory_distribution`, `durations`, `draws` and `drift`;
    without `core`, also `ties`, `lags`, `gaps`, `gap_correlations`, `time_scales`, `burstiness`,
    `biases`, `bias_distribution`, `trends`, `activity_pace`, `power_laws`, `example` and
    `example_durations`. Each power-law fit is in `parts`.
    """
    check_between("alpha", alpha, 0, 1)
    with running(**run):
        source, shown, outline = _opened(log, reading)
        plan, skipped = make_plan(
            shown, series=series, categories=categories, nulls=nulls, min_events=min_events,
            ties=ties, replicates=replicates, strata=strata, paper=paper, core=core, exact=exact,
            seed=seed,
        )  # fmt: skip
        survey = survey_log(source, plan)
        totals = summarise(source, _summarise_block, plan, survey, label="Shuffling histories")
        if not totals:
            raise users.no_eligible_users(plan)
        found = _answers(totals, plan, survey)
    comparisons = _arranged(found.comparisons, totals, plan)
    summary = judge(comparisons, correction="max-t", alpha=alpha)
    settings = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(plan).items()}
    return Result(
        kind="memory",
        summary=summary,
        tables=found.tables | {"draws": draws_table(comparisons)},
        settings=settings | {"alpha": alpha},
        log=outline,
        notes=(*_notes(totals, plan, outline, alpha), *found.notes),
        skipped=skipped | found.skipped,
        parts=found.parts,
        inputs=shown.origin.files,
    )


def _opened(
    log: Log | str | Path, reading: ReadOptions | None
) -> tuple[Source, Log, dict[str, Any]]:
    """The source of blocks, a log that shows its columns, and the outline of all of it."""
    if isinstance(log, Log) and not reading:
        return ByUser.of(log), log, log.outline()
    if isinstance(log, str | Path) and Path(log).expanduser().is_dir():
        folder = Folder.of(open_parts(log, **(reading or {})))
        return folder, *folder.census()
    raise InputError(
        "memory takes a Log, or a folder of Parquet parts with its `reading` options. "
        "Give anything else to `read` first."
    )


def _summarise_block(some: Users, plan: Plan, survey: Survey) -> Arrays:
    block = Block(some, plan, survey)
    summary: Arrays = {}
    for question in _CORE if plan.core else _CORE + _FURTHER:
        summary |= question.summarise_block(block)
    return summary


def _answers(totals: Arrays, plan: Plan, survey: Survey) -> Answer:
    found = shuffled.answer(totals, plan)
    found.add(sessions.answer(totals, plan, survey))
    found.add(tied_times.answer(totals, plan))
    found.add(users.answer(totals, plan))
    if not plan.core:
        sample = sampling.Sample.found_in(totals, plan)
        found.add(reach.answer(totals, plan))
        found.add(biases.answer(totals, plan, survey))
        found.add(gaps.answer(totals, plan))
        found.add(anchoring.answer(totals, plan))
        found.add(transitions.answer(sample, plan))
        found.add(power_laws.answer(totals, sample, plan))
        found.add(examples.answer(sample))
    return found


def _arranged(comparisons: list[Comparison], totals: Arrays, plan: Plan) -> list[Comparison]:
    """In the summary's order, and marked where the log does not record what a null destroys."""
    names = [*plan.series, *plan.categories, "item"]
    marked = [
        replace(each, blind=tied_times.why_blind(totals, each.null) or each.blind)
        for each in comparisons
    ]
    return sorted(
        marked, key=lambda c: (_STATISTICS.index(c.statistic), names.index(str(c.series)))
    )


def _notes(totals: Arrays, plan: Plan, outline: dict[str, Any], alpha: float) -> Iterator[str]:
    eligible = len(totals["each.length"])
    if eligible < outline["users"]:
        yield (
            f"Sequences are those of the {eligible:,} of {outline['users']:,} users who have "
            f"{plan.min_events:,} or more events in order."
        )
    if outline["order"] == "file":
        yield "The log has no times, so the order of its rows is taken as the order of events."
    if not plan.core and (sampled := len(totals["each.sample.length"])) < eligible:
        yield (
            f"Item transitions and the power law of gaps use a seeded sample of {sampled:,} "
            "users; --exact uses all. Everything else uses every user's history."
        )
    if 1 / (plan.replicates + 1) > alpha:
        yield (
            f"With {plan.replicates} replicates no p-value can reach {alpha:g}, so nothing can be "
            "found present. Raise --replicates."
        )
