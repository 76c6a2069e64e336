"""What to build, in one sentence that follows from the measured gains."""

import shlex
from collections.abc import Iterator
from typing import Any

import polars as pl

from aftertaste.evaluation.advice.ladder import STEPS
from aftertaste.log.recipe import HIDDEN
from aftertaste.reading.options import as_typed
from aftertaste.reporting.analyses import without_segments
from aftertaste.results.finding import Finding, Verdict, listed
from aftertaste.results.references import Cite
from aftertaste.results.result import Result

QUESTION = "What should I build?"
STEP_NAMES = {
    "popularity": "best-sellers",
    "trends": "trends",
    "repeats": "repeats",
    "taste": "personal taste",
    "visit": "the current visit",
    "order": "order",
}
TASK_NAMES = {
    "next-visit": "Before a visit",
    "within-visit": "During a visit",
    "next-item": "For the next choice",
    "held-out": "For choices kept hidden",
}
# A task -> what a list is said to hold, and what is counted.
_HITS = {
    "next-visit": ("something that is chosen on", "visit"),
    "within-visit": ("the next choice", "time"),
    "next-item": ("the next choice", "time"),
    "held-out": ("a hidden choice for", "user"),
}
_TARGETS = {
    "next-visit": "a whole later visit, from before its start",
    "within-visit": "the next event of a later visit",
    "next-item": "each user's last event",
    "held-out": "a random fifth of the data",
}
_TRAINING = {
    "target": None,
    "min_rating": None,
    "ties": "random",
    "seed": 0,
}  # options, and their defaults
_PUT_BACK = f" The command names no user: put the ids of your --where in place of {HIDDEN}."
_Row = dict[str, Any]


def findings(result: Result) -> Iterator[Finding]:
    decision, verdict = decided(result)
    yield Finding(
        QUESTION,
        f"{decision} {evidence(result)}" + _PUT_BACK * (f"={HIDDEN}" in command(result)),
        verdict,
        command(result),
        topic="build",
        short=decision,
        chart="ladder",
    )
    yield Finding(
        "What does each step gain?", " ".join(_gains(each, result) for each in ladders(result))
    )
    if kinds := list(_kinds_of_item(result)):
        yield Finding("For which items?", " ".join(kinds), chart="items")
    if "paying" in result.tables:
        yield Finding(f"For which “{result.settings['by']}” does each step pay?", _where(result))


def ladders(result: Result) -> list[pl.DataFrame]:
    """Each task's rows, the main task first."""
    return without_segments(result).summary.partition_by("task", maintain_order=True)


def step_name(step: str, result: Result) -> str:
    if step == "taste" and result.settings.get("one_visit_each"):
        return "related items"  # since taste cannot be told from one visit
    return STEP_NAMES.get(step, step)


def decided(result: Result) -> tuple[str, Verdict]:
    main, *others = ladders(result)
    first = _paying(main)
    further = [step for ladder in others for step in _paying(ladder) if step not in first]
    if first:
        during = f"; during a visit, add {_named(further, result)}" if further else ""
        return f"Build on {_named(first, result)}{during}.", "present"
    if further:
        sure = not (main["verdict"] == "undecided").any()
        before = "best-sellers will do" if sure else "no single gain is sure yet"
        return (
            f"During a visit, build on {_named(further, result)}; before one, {before}.",
            "present",
        )
    if (result.summary["verdict"] == "undecided").any():
        return "Start with a best-seller list: no gain over it can be shown yet.", "undecided"
    return "Keep to a best-seller list: nothing else gains enough on this log.", "negligible"


def evidence(result: Result) -> str:
    """How often the advised model's list is of use, against best-sellers'."""
    ladder = _deciding_ladder(result)
    base, advised = ladder.row(0, named=True), advised_row(result, ladder)
    what, unit = _HITS[base["task"]]
    opening = "During a visit, a" if base["task"] == "within-visit" else "A"
    holds = f"{opening} list of {result.settings['k']}"
    ours, theirs = _odds(advised["hit_rate"], base["hit_rate"])
    if not _paying(ladder):
        return f"{holds} best-sellers holds {what} {_out_of(theirs, unit)}."
    if ours[0] * theirs[1] <= theirs[0] * ours[1]:
        return f"{holds} is then of use no more often than best-sellers, but its top is better."
    against = f"{theirs[0]:,} in {theirs[1]:,}" if theirs[0] else "hardly ever"
    return f"{holds} then holds {what} {_out_of(ours, unit)}, against {against} for best-sellers."


def worth_of(step: str, result: Result) -> str:
    """What to do about one kind of behaviour, with its measured gains."""
    rows = without_segments(result).summary.filter(step=step).to_dicts()
    gains = listed(f"{gain_label(row)} {TASK_NAMES[row['task']].lower()}" for row in rows)
    if any(row["verdict"] == "present" for row in rows):
        return f"Build on it. Its gain is {gains}."
    return f"Do not build on it yet. Its gain is {gains}." if rows else ""


def advised_row(result: Result, ladder: pl.DataFrame) -> _Row:
    return ladder.filter(pl.col("step").is_in(_advised_steps(result))).row(-1, named=True)


def command(result: Result) -> str:
    settings = result.settings
    method = f"auto(signals={'+'.join(_advised_steps(result))})"
    if len(_advised_steps(result)) == len(STEPS):
        method = "auto"
    options = {"repeats": settings["repeats"]} | {
        name: settings[name]
        for name, usual in _TRAINING.items()
        if settings.get(name, usual) != usual
    }
    if settings["source"] is None:  # a table, or a log that was made in Python
        keywords = "".join(f", {name}={value!r}" for name, value in options.items())
        return f'at.train(log, {method!r}{keywords}).save("advised.model")'
    words = [word for name, value in options.items() for word in as_typed(name, value)]
    line = ["aftertaste", "train", *settings["source"], "--method", method, *words]
    return shlex.join([*line, "-o", "advised.model"])


def relative_gain(row: _Row) -> str:
    """Such as "+35%" or "×12", over the best model without the step."""
    without = row["value"] - row["gain"]
    if without <= 0:
        return "from nothing" if row["gain"] > 0 else "+0%"
    if row["value"] >= 3 * without:
        return f"×{row['value'] / without:,.{0 if row['value'] >= 10 * without else 1}f}"
    return f"{round(row['gain'] / without, 2) + 0.0:+.0%}".replace("-", "−")


def gain_label(row: _Row) -> str:
    return relative_gain(row) + (" (unsure)" if row["verdict"] == "undecided" else "")


def methods_text(result: Result, cite: Cite) -> Iterator[str]:
    targets = listed(_TARGETS[ladder["task"][0]] for ladder in ladders(result))
    yield (
        "To measure gains, one learned ranker was given the signals of "
        f"{listed(result.summary['step'].unique(maintain_order=True))} in turn, and predicted "
        f"{targets}. A step pays if its paired gain in NDCG@{result.settings['k']} over the best "
        "model without it, with users as the units and Holm's correction, is beyond chance and "
        "over 5% of the full model's value."
    )


def _paying(ladder: pl.DataFrame) -> list[str]:
    return ladder.filter(verdict="present")["step"].to_list()


def _named(steps: list[str], result: Result) -> str:
    return listed(step_name(step, result) for step in steps)


def _advised_steps(result: Result) -> tuple[str, ...]:
    """All up to the last that pays, since that is the model that was measured."""
    return STEPS[: 1 + max(map(STEPS.index, _paying(result.summary)), default=0)]


def _deciding_ladder(result: Result) -> pl.DataFrame:
    return next(filter(_paying, ladders(result)), ladders(result)[0])


def _odds(*shares: float) -> list[tuple[int, int]]:
    """Such as (1, 3) for each share, where that is near; else all out of 100 or 1,000."""
    if min(shares) > 1e-6 and all(abs(round(1 / share) * share - 1) < 0.05 for share in shares):
        simple = [(1, round(1 / share)) for share in shares]
        if len(set(simple)) == len(set(shares)) and (1, 1) not in simple:
            return simple
    out_of = 100 if min(shares) >= 0.03 else 1000
    return [(round(share * out_of), out_of) for share in shares]


def _out_of(odds: tuple[int, int], unit: str) -> str:
    return f"{odds[0]:,} {unit}{'' if odds[0] == 1 else 's'} in {odds[1]:,}"


def _gains(ladder: pl.DataFrame, result: Result) -> str:
    def those(verdict: str) -> list[str]:
        rows = ladder.filter(verdict=verdict).iter_rows(named=True)
        return [f"{step_name(row['step'], result)} ({relative_gain(row)})" for row in rows]

    clauses = [
        f"{words} {listed(steps)}"
        for verdict, words in (
            ("present", "it pays to add"),
            ("undecided", "no gain worth building is shown for"),
            ("negligible", "it is not worth adding"),
        )
        if (steps := those(verdict))
    ]
    return f"{TASK_NAMES[ladder['task'][0]]}, {'; '.join(clauses) or 'there is no further step'}."


def _where(result: Result) -> str:
    paying, sentences = result.tables["paying"], []
    for (step,), rows in paying.group_by("step", maintain_order=True):
        named = [f"“{segment}”" for segment in rows.filter("pays")["segment"]]
        if len(named) == len(rows) > 1:
            named = [f"all {len(rows)} segments"]
        if named:
            name = step_name(str(step), result)
            sentences.append(f"The gain from {name} is shown in {listed(named)}.")
    caveat = "Where none is shown, the segment may only be too small to show it."
    return " ".join([*(sentences or ["No segment shows a gain by itself."]), caveat])


def kinds_of_item(result: Result) -> list[tuple[_Row, _Row]]:
    """For each kind of item, the rows of best-sellers and of the advised model."""
    items, ladder = result.tables["items"], _deciding_ladder(result)
    if items.is_empty() or not _paying(ladder):
        return []
    kinds = items.filter(task=ladder["task"][0]).partition_by("items", maintain_order=True)
    return [(kind.row(0, named=True), advised_row(result, kind)) for kind in kinds]


def _kinds_of_item(result: Result) -> Iterator[str]:
    for base, advised in kinds_of_item(result):
        yield (
            f"{base['items'].capitalize()} items are {base['share']:.0%} of what is chosen: the "
            f"advised lists hold {advised['recall']:.1%} of them, and best-sellers "
            f"{base['recall']:.1%}."
        )
