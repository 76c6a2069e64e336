"""What should I build for this log?"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation.advice.decision import decide_advice
from aftertaste.evaluation.advice.experiments import FEWEST_USERS, experiments_of
from aftertaste.evaluation.advice.ladder import (
    STEPS,
    ScoredStep,
    by_kind_of_item,
    score_steps,
    worth_building,
)
from aftertaste.evaluation.advice.segments import questions, split_ladder
from aftertaste.holdout.targets import Target, printable_target, target_items
from aftertaste.inference.decision import decided
from aftertaste.inference.differences import segment_answer
from aftertaste.inference.estimates import UNIT, Estimate, table
from aftertaste.inference.segments import NONE, WHOLE, By, Segments, by_setting
from aftertaste.inference.verdicts import ALPHA, verdicts
from aftertaste.log.histories import Ties
from aftertaste.log.links import repeat_share
from aftertaste.log.log import Log
from aftertaste.log.sampling import MOST_COMPARISON_EVENTS, sample_log
from aftertaste.patterns.taste.split import one_visit_each
from aftertaste.reading.clauses import clauses
from aftertaste.reading.read import LogLike
from aftertaste.reading.recipes import command_words
from aftertaste.reading.scanning import opened
from aftertaste.recommenders.auto.families import block_bytes
from aftertaste.recommenders.budget import QUICK
from aftertaste.recommenders.protocol import COMMON_REPEATS
from aftertaste.results.result import Result
from aftertaste.runtime.errors import Unsupported, check_count
from aftertaste.runtime.options import (
    RunOptions,
    current_run,
    memory_limit,
    require_memory,
    running,
)

_EVENT_BYTES, _LOG_BYTES = 180, 30  # for each event that is used, and for each of the log
_ITEM_BYTES = 500  # for trends, by hour and weekday too


def advise(
    log: LogLike,
    *,
    by: By = None,
    k: int = 10,
    target: Target = None,
    repeats: bool | None = None,
    min_rating: float | None = None,
    ties: Ties = "random",
    exact: bool = False,
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Measure what a recommender gains from each kind of behaviour, and say which to build.

    The steps are `popularity`, `trends`, `repeats`, `taste`, `visit` and `order`. Each is `auto`
    with the signals so far, tested on later events against the best model without that step.

    Args:
        by: Also give each segment's ladder, and test whether the gains differ: a column, an
            attribute, `activity`, or a period. Items are then ranked within their segment.
        k: The length of each list.
        target: Learn from all events, and score only these, such as "event_type=purchase". The
            items of an attribute's value are ranked among themselves.
        repeats: Whether a user's own items may be recommended. By default they may where 5% of
            events or more are repeats.
        min_rating: Leave out events rated lower.
        ties: With `file`, the file's order of events that share a time is taken as real.
        exact: Use every user, also above 3 million events.
        alpha: The chance of calling any step `present` that gains nothing.

    Returns:
        A result whose summary has one row a task and step: `task step value gain gain_low
        gain_high verdict`, and more. `value` is NDCG@k, and `hit_rate` the share of lists that hold
        something chosen. The table `items` splits repeated from new items, and niche from hot.
        `decisions["build"].about` has the advised steps, and the row `build` of `answers` the
        command that trains that model.

    Raises:
        Unsupported: Too few users have events to hold out.

    Example:
        >>> advice = at.advise(at.planted(users=200, items=150, events=6000, returns=0.6))
        >>> advice.summary.filter(task="next-visit", step="repeats")["verdict"].item()
        'present'
    """
    check_count("-k", k)
    with running(**run):
        with opened(log, naming=by, whole_for={"--exact": exact}) as events:
            source = command_words(events.ids)
            sample = events.sample(seed, needs=advice_bytes)
        log = sample.log
        needed = advice_bytes(len(log), log.n_items, exact)
        require_memory(needed, f"Advice on {len(log):,} events")
        linked = log.rated_at_least(log.link_threshold(min_rating))
        if not len(linked):
            raise Unsupported("No event makes a link. Use a larger log, or a lower --min-rating.")
        used, notes = (linked, []) if exact else _affordable(linked, seed)
        repeats = repeat_share(used) >= COMMON_REPEATS if repeats is None else repeats
        experiments = experiments_of(used, repeats=repeats, ties=ties, seed=seed, target=target)
        segments = None if by is None else Segments.of(log, by)
        groups = segments.of_items(used) - NONE if segments and segments.level == "item" else None
        candidates = target_items(used, target)
        if groups is not None and candidates is not None:
            raise Unsupported("--by and --target both divide the items. Give one of them.")
        if not experiments:
            raise Unsupported(
                f"Measuring a gain needs {FEWEST_USERS} users or more with events to learn from "
                "and later ones to predict. Use a larger log."
            )
        spare = int((memory_limit() - needed) // block_bytes(log.n_items, QUICK))
        with running(jobs=min(current_run().jobs, 1 + spare)):
            ladders = score_steps(
                experiments,
                k=k,
                repeats=repeats,
                item_groups=groups,
                candidates=candidates,
                seed=seed,
            )
    shown = printable_target(log, target)
    settings = {
        "k": k,
        "target": None if shown is None else list(map("".join, clauses(shown))),
        "repeats": repeats,
        "min_rating": min_rating,
        "ties": ties,
    }
    settings["one_visit_each"] = one_visit_each(used)
    result = Result(
        "advise",
        _summary(ladders, alpha),
        {"items": table(row for steps in ladders for row in by_kind_of_item(steps, repeats))},
        settings | {"exact": exact, "alpha": alpha, "seed": seed, "source": source},
        log.outline(),
        tuple(notes),
        inputs=log.origin.files,
    )
    result = sample.marked(result)
    if segments is not None:
        result = _with_segments(result, ladders, segments, used, alpha)
    return decided(result, partial(decide_advice, steps=STEPS))


def advice_bytes(events: int, items: int, exact: bool = False) -> float:
    """About what `advise` holds at its peak on one thread, with the log."""
    used = events if exact else min(events, MOST_COMPARISON_EVENTS)
    operators = min(320e6, 2500 * used)  # which reach their fixed limits early
    catalogue = max(min(items, used), 1)
    of_items = _ITEM_BYTES * catalogue + block_bytes(catalogue, QUICK)
    return _LOG_BYTES * events + _EVENT_BYTES * used + operators + of_items


def _with_segments(
    result: Result, ladders: list[list[ScoredStep]], segments: Segments, log: Log, alpha: float
) -> Result:
    split = [split_ladder(ladder, segments, log) for ladder in ladders]
    asked = [q for each in zip(ladders, split, strict=True) for q in questions(*each, segments)]
    answer = segment_answer(segments, asked, alpha)
    result = replace(
        result, tables={**result.tables, **answer.tables}, notes=(*result.notes, *answer.notes)
    )
    if not segments.by:
        return result
    summary = result.summary.with_columns(segment=pl.lit(WHOLE))
    if parts := [(segments.labels[code], steps) for each in split for code, steps in each.items()]:
        labels = pl.Series("segment", [label for label, steps in parts for _ in steps])
        rows = _summary([steps for _, steps in parts], alpha).with_columns(labels)
        summary = pl.concat([summary, rows], how="vertical_relaxed")
        result = replace(result, tables={**result.tables, "paying": _paying(rows)})
    return replace(result, summary=summary).noting(**by_setting(segments))


def _paying(rows: pl.DataFrame) -> pl.DataFrame:
    """For each segment and step, whether it pays on any task."""
    steps = rows.filter(pl.col("verdict") != "baseline")
    pays = (pl.col("verdict") == "present").any()
    return steps.group_by("segment", "step", maintain_order=True).agg(pays=pays)


def _affordable(log: Log, seed: int) -> tuple[Log, list[str]]:
    if len(log) <= MOST_COMPARISON_EVENTS:
        return log, []
    sample = sample_log(log, MOST_COMPARISON_EVENTS, seed).compact()
    note = (
        f"Gains were measured on a sample of {sample.n_users:,} whole users. A model trained on "
        "all of them may gain more; --exact uses all."
    )
    return sample, [note]


def _summary(ladders: list[list[ScoredStep]], alpha: float) -> pl.DataFrame:
    steps = [step for ladder in ladders for step in ladder]
    gains = [Estimate() if step.baseline is None else step.gain.estimate() for step in steps]
    bands = [worth_building(each) for each in ladders for _ in each]
    rows = table(_row(*each) for each in zip(steps, gains, bands, strict=True))
    judged = rows.hstack(verdicts(gains, bands, alpha, gain_only=True))
    baseline = pl.when(step="popularity").then(pl.lit("baseline")).otherwise("verdict")
    first = "task", "step", "value", "gain", "gain_low", "gain_high", "verdict"
    return judged.with_columns(verdict=baseline).select(*first, pl.exclude(first))


def _row(step: ScoredStep, gain: Estimate, band: float) -> dict[str, Any]:
    ndcg = step.metric("ndcg")
    return (
        {"task": step.experiment.task, "step": step.name}
        | ndcg.estimate().columns("value", "value_", UNIT)
        | gain.columns("gain", "gain_")
        | {"band": band, "hit_rate": step.metric("hit_rate").mean()}
        | {"requests": len(ndcg), "users": len(np.unique(ndcg.user))}
    )
