"""What should I build for this log?"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation.advice.choice import Choice, choose
from aftertaste.evaluation.advice.decision import decide_advice
from aftertaste.evaluation.advice.experiments import FEWEST_USERS, experiments_of
from aftertaste.evaluation.advice.ladder import Ladder, by_kind_of_item, summary
from aftertaste.evaluation.advice.models import WORTH_BUILDING, Models, without
from aftertaste.evaluation.advice.rules import rule_for, score_rule
from aftertaste.evaluation.advice.segments import questions, split_ladder
from aftertaste.holdout.targets import Target, printable_target, target_items
from aftertaste.inference.decision import decided
from aftertaste.inference.differences import segment_answer
from aftertaste.inference.estimates import UNIT, table
from aftertaste.inference.segments import NONE, WHOLE, By, Segments, by_setting
from aftertaste.inference.verdicts import ALPHA, verdicts
from aftertaste.log.histories import Ties
from aftertaste.log.links import repeat_share
from aftertaste.log.log import Log
from aftertaste.log.sampling import MOST_COMPARISON_EVENTS, sample_log
from aftertaste.log.visits import one_visit_each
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

    The steps are `popularity`, `trends`, `repeats`, `taste`, `visit`, `order`, `kinds` and
    `content`, from the cheapest to build to the costliest. `auto` is trained with sets of them, and
    tested on later events. The advice is the cheapest set that comes within 5% of the full model.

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
        gain_high verdict gain_alone gain_last`, and more. `present` marks the advised steps.
        `value` is NDCG@k, and `hit_rate` the share of lists that hold something chosen. The tables
        are `advised` (the whole set's gain, and the share of choices that went to `unknown` items),
        `items` (repeated, new, niche and hot ones) and, where they apply, `rule` (a plain rule's
        accuracy) and `new_items` (what pays without repeats).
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
            tasks = Models.of_tasks(
                experiments,
                k=k,
                repeats=repeats,
                item_groups=groups,
                candidates=candidates,
                seed=seed,
            )
            choice = choose(tasks, alpha)
            ladders = [Ladder.of(task, choice.steps) for task in tasks]
            tables = {
                "advised": table(_advised(task, choice) for task in tasks),
                "items": table(row for each in ladders for row in by_kind_of_item(each, repeats)),
                **_plain_rule(tasks[0], choice, repeats),
                **_for_new_items(tasks[0], choice, alpha),
            }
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
        summary(ladders, alpha, choice),
        tables,
        settings | {"exact": exact, "alpha": alpha, "seed": seed, "source": source},
        log.outline(),
        tuple(notes),
        inputs=log.origin.files,
    )
    result = sample.marked(result)
    if segments is not None:
        result = _with_segments(result, ladders, segments, used, alpha)
    advised = "popularity", *choice.steps
    return decided(result, partial(decide_advice, advised=advised, close=choice.close_calls))


def advice_bytes(events: int, items: int, exact: bool = False) -> float:
    """About what `advise` holds at its peak on one thread, with the log."""
    used = events if exact else min(events, MOST_COMPARISON_EVENTS)
    operators = min(480e6, 3750 * used)  # for two cuts, which reach their fixed limits early
    catalogue = max(min(items, used), 1)
    of_items = _ITEM_BYTES * catalogue + block_bytes(catalogue, QUICK)
    return _LOG_BYTES * events + _EVENT_BYTES * used + operators + of_items


def _with_segments(
    result: Result, ladders: list[Ladder], segments: Segments, log: Log, alpha: float
) -> Result:
    split = [split_ladder(ladder, segments, log) for ladder in ladders]
    asked = [q for each in zip(ladders, split, strict=True) for q in questions(*each, segments)]
    answer = segment_answer(segments, asked, alpha)
    result = replace(
        result, tables={**result.tables, **answer.tables}, notes=(*result.notes, *answer.notes)
    )
    if not segments.by:
        return result
    steps = result.summary.with_columns(segment=pl.lit(WHOLE))
    if parts := [(segments.labels[code], part) for each in split for code, part in each.items()]:
        labels = pl.Series("segment", [label for label, part in parts for _ in part.steps])
        rows = summary([part for _, part in parts], alpha).with_columns(labels)
        steps = pl.concat([steps, rows], how="vertical_relaxed")
        result = replace(result, tables={**result.tables, "paying": _paying(rows)})
    return replace(result, summary=steps).noting(**by_setting(segments))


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


def _advised(task: Models, choice: Choice) -> dict[str, Any]:
    """The advised model against best-sellers, and against the model with every step."""
    model = task.with_steps(choice.steps)
    return (
        {"task": task.test.task, "value": model.ndcg.mean(), "full": task.full.ndcg.mean()}
        | model.over(task.with_steps([])).columns("gain", "gain_")
        | task.shortfall(choice.steps).columns("shortfall", "shortfall_")
        | {"users": len(np.unique(task.test.users)), "unknown": 1 - task.test.targets_seen.mean()}
    )


def _plain_rule(task: Models, choice: Choice, repeats: bool) -> dict[str, pl.DataFrame]:
    steps = tuple(step for step in choice.steps if (task.test.task, step) in choice.needed)
    if (name := rule_for(steps, task)) is None:
        return {}
    rule = score_rule(name, task, repeats)
    row: dict[str, Any] = {"task": task.test.task, "method": name}
    row |= rule.ndcg.estimate().columns("value", "value_", UNIT)
    row |= task.full.over(rule).columns("shortfall", "shortfall_") | {"band": task.band}
    return {"rule": table([row])}


def _for_new_items(task: Models, choice: Choice, alpha: float) -> dict[str, pl.DataFrame]:
    """Where most of the advised model's hits are repeats: each step alone, on new items alone."""
    if "repeats" not in choice.steps:
        return {}
    model, again = task.with_steps(choice.steps), task.test.targets_repeated
    if model.hits(again).value.sum() <= model.hits(~again).value.sum():
        return {}
    new, steps = task.for_new_items(), without(task.steps, "repeats")
    if len(np.unique(new.test.users)) < FEWEST_USERS or not steps:
        return {}
    plain, *alone = new.with_each([[], *([step] for step in steps)])
    gains = [each.over(plain) for each in alone]
    band = WORTH_BUILDING * max(each.ndcg.mean() for each in (plain, *alone))
    rows = table(
        {"task": task.test.task, "step": step, "value": each.ndcg.mean(), "band": band}
        | gain.columns("gain", "gain_")
        for step, each, gain in zip(steps, alone, gains, strict=True)
    )
    return {"new_items": rows.hstack(verdicts(gains, [band] * len(gains), alpha, gain_only=True))}
