"""What to build: the stored decision in one sentence, its gains, and the command that trains it."""

import shlex
from collections.abc import Iterator

import polars as pl

from aftertaste.log.recipe import HIDDEN
from aftertaste.reading.options import as_typed
from aftertaste.reporting.finding import Finding
from aftertaste.results.references import Cite
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed

QUESTION = "What should I build?"
STEP_NAMES = {
    "popularity": "best-sellers",
    "trends": "trends",
    "repeats": "repeats",
    "taste": "personal taste",
    "visit": "the current visit",
    "order": "order",
    "kinds": "kinds of event",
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
_PUT_BACK = f" The command names no user: put your ids back in place of {HIDDEN}."


def findings(result: Result) -> Iterator[Finding]:
    decision = _what_to_build(result)
    yield Finding(
        QUESTION,
        f"{decision} {evidence(result)}" + _PUT_BACK * (f"={HIDDEN}" in command(result)),
        result.decisions["build"].verdict,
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
    return result.without_segments().summary.partition_by("task", maintain_order=True)


def step_name(step: str, result: Result) -> str:
    if step == "taste" and result.settings["one_visit_each"]:
        return "related items"  # since taste cannot be told from one visit
    return STEP_NAMES.get(step, step)


def _what_to_build(result: Result) -> str:
    main, *others = ladders(result)
    first = _paying(main)
    further = _named(
        [step for each in others for step in _paying(each) if step not in first], result
    )
    during = f"; during a visit, add {further}" if further else ""
    only_during = f"During a visit, build on {further}; before one,"
    return {
        "pays": f"Build on {_named(first, result)}{during}.",
        "pays-in-visit-only": f"{only_during} best-sellers will do.",
        "pays-in-visit-unsure-before": f"{only_during} no single gain is sure yet.",
        "unsure": "Start with a best-seller list: no gain over it can be shown yet.",
        "small": "Keep to a best-seller list: nothing else gains enough on this log.",
    }[result.decisions["build"].reason]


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
    if (gain := result.decisions.get(f"gain/{step}")) is None:
        return ""
    rows = result.without_segments().summary.filter(step=step).to_dicts()
    gains = listed(f"{gain_label(row)} {TASK_NAMES[row['task']].lower()}" for row in rows)
    action = "Build on it." if gain.verdict == "present" else "Do not build on it yet."
    return f"{action} Its gain is {gains}."


def advised_row(result: Result, ladder: pl.DataFrame) -> Row:
    return ladder.filter(pl.col("step").is_in(result.decisions["build"].about)).row(-1, named=True)


def command(result: Result) -> str:
    """It names every signal, as plain `auto` would take in any family that is added later."""
    settings = result.settings
    method = f"auto(signals={'+'.join(result.decisions['build'].about)})"
    options = {"repeats": settings["repeats"]} | {
        name: settings[name] for name, usual in _TRAINING.items() if settings[name] != usual
    }
    if settings["source"] is None:  # a table, or a log that was made in Python
        keywords = "".join(f", {name}={value!r}" for name, value in options.items())
        return f'at.train(log, {method!r}{keywords}).save("advised.model")'
    words = [word for name, value in options.items() for word in as_typed(name, value)]
    line = ["aftertaste", "train", *settings["source"], "--method", method, *words]
    return shlex.join([*line, "-o", "advised.model"])


def relative_gain(row: Row) -> str:
    """Such as "+35%" or "×12", over the best model without the step."""
    without = row["value"] - row["gain"]
    if without <= 0:
        return "from nothing" if row["gain"] > 0 else "+0%"
    if row["value"] >= 3 * without:
        return f"×{row['value'] / without:,.{0 if row['value'] >= 10 * without else 1}f}"
    return f"{round(row['gain'] / without, 2) + 0.0:+.0%}".replace("-", "−")


def gain_label(row: Row) -> str:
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


def kinds_of_item(result: Result) -> list[tuple[Row, Row]]:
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
