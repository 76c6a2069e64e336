"""What to build: the stored decision in one sentence, and its gains."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from aftertaste.evaluation.advice.models import WORTH_BUILDING
from aftertaste.log.recipe import HIDDEN
from aftertaste.reporting.finding import Finding, capital
from aftertaste.reporting.findings.training_command import training_command
from aftertaste.results.references import Cite
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed

QUESTION = "What should I build?"
GAINS = "What does each step gain?"
# What a team would commission for each step.
STEP_NAMES = {
    "popularity": "best-sellers",
    "trends": "a trending-now list",
    "repeats": "a buy-again list",
    "taste": "personal picks",
    "visit": "suggestions from the visit so far",
    "order": "“what comes next” suggestions",
    "kinds": "weights for each kind of event",
    "content": "“more like this” suggestions",
}
# Neither taste nor buying again can be told from one visit.
_IN_ONE_VISIT = {"taste": "related items", "repeats": "a recently-seen list"}
_BASKET = re.compile("basket|cart|invoice|order|receipt|transaction", re.IGNORECASE)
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
_RULES = {
    "popularity": "one best-seller list for everybody",
    "recent-best-sellers": "a list of recent best-sellers",
    "buy-again": "a count of each user's own choices",
    "decayed-buy-again": "a count of each user's recent choices",
}
_POINTS = "Gains are in points, where everything together scores 100."
_PUT_BACK = f" The command names no user: put your ids back in place of {HIDDEN}."


@dataclass(frozen=True)
class Score:
    """One bar, on the page and in the terminal."""

    name: str
    points: int
    verdict: str

    @property
    def text(self) -> str:
        return f"{self.points}" + " (unsure)" * (self.verdict == "undecided")


def findings(result: Result) -> Iterator[Finding]:
    decision = _what_to_build(result)
    sure = [how_sure(result)] if in_points(result) else []
    command = training_command(result)
    yield Finding(
        QUESTION,
        " ".join([decision, *sure, _hit_rates(result)]) + _PUT_BACK * (f"={HIDDEN}" in command),
        result.decisions["build"].verdict,
        command,
        topic="build",
        short=decision,
        chart="ladder",
    )
    gains = [_gains(each, result) for each in ladders(result)]
    unit = [_POINTS] if in_points(result) else []
    yield Finding(GAINS, " ".join([*unit, *gains, *_covered(result)]))
    if "new_items" in result.tables:
        yield Finding("What pays for items that are new to the user?", _for_new_items(result))
    if kinds := list(_kinds_of_item(result)):
        yield Finding("For which items?", " ".join(kinds), chart="items")
    if unknown := _unknown_items(result):
        yield Finding("How much goes to items that nobody has chosen yet?", unknown)
    if "paying" in result.tables:
        yield Finding(f"For which “{result.settings['by']}” does each step pay?", _where(result))


def ladders(result: Result) -> list[pl.DataFrame]:
    """Each task's rows, the main task first."""
    return result.without_segments().summary.partition_by("task", maintain_order=True)


def step_name(step: str, result: Result) -> str:
    if step == "visit" and _BASKET.search(result.log.get("roles", {}).get("session", "")):
        return "suggestions from what is in the basket"
    names = STEP_NAMES | _IN_ONE_VISIT if result.settings["one_visit_each"] else STEP_NAMES
    return names.get(step, step)


def scores(result: Result) -> Iterator[tuple[str, list[Score]]]:
    """For each task: best-sellers, each advised step on top of those before it, and everything."""
    for ladder in ladders(result):
        rows = [
            Score(
                "+ " * (row["gain"] is not None) + step_name(row["step"], result),
                _points(row["value"], row),
                row["verdict"],
            )
            for row in ladder.to_dicts()
            if row["step"] in result.decisions["build"].about
        ]
        yield TASK_NAMES[ladder["task"][0]], [*rows, Score("everything built", 100, "baseline")]


def _what_to_build(result: Result) -> str:
    main, *others = ladders(result)
    first = _paying(main)
    further = _named(
        [step for each in others for step in _paying(each) if step not in first], result
    )
    during = f"; during a visit, add {further}" if further else ""
    only_during = f"Build {further} for use during a visit; before one,"
    return {
        "pays": f"Build {_named(first, result)}{during}.",
        "pays-in-visit-only": f"{only_during} best-sellers will do.",
        "pays-in-visit-unsure-before": f"{only_during} no single gain is sure yet.",
        "unsure": "Start with a best-seller list: no gain over it can be shown yet.",
        "small": "Keep to a best-seller list: nothing else gains enough on this log.",
    }[result.decisions["build"].reason]


def how_sure(result: Result) -> str:
    """The advised score and its gain's range, the plain rule's score, and any close call."""
    build, ladder = result.decisions["build"], _deciding_ladder(result)
    base = ladder.row(0, named=True)
    start, end = (_points(row["value"], base) for row in (base, advised_row(result, ladder)))
    score = f"best-sellers score {start} for accuracy, against"
    if _paying(ladder):
        score = f"that scores {end} for accuracy, against {start} for best-sellers and"
    when = f"{TASK_NAMES[base['task']]}, " * (len(ladders(result)) > 1)
    gain = "That is"
    if build.low is not None and build.high is not None:
        low, high = (_points(x, base) for x in (build.low, build.high))
        gain = f"The gain is {low} to {high} points, with 95% confidence,"
    sentences = [
        capital(f"{when}{score} 100 with everything built."),
        f"{gain} measured on {base['users']:,} of {result.log['users']:,} users.",
        *_plain_rule(result),
    ]
    if close := result.decisions.get("close-call"):
        sentences.append(
            f"It is a close call whether to include {_named(list(close.about), result)}."
        )
    return " ".join(sentences)


def _plain_rule(result: Result) -> Iterator[str]:
    if (rule := result.decisions.get("rule")) is None:
        return
    row, name = result.tables["rule"].row(0, named=True), _RULES[rule.about[0]]
    score, when = _points(row["value"], row), TASK_NAMES[row["task"]].lower()
    if rule.about[0] != "popularity" and rule.verdict == "present":
        yield f"No model is needed {when}: {name} scores {score}."
    elif rule.about[0] != "popularity":
        yield f"With no model, {name} scores {score} {when}."
    elif _points(result.summary["value"][0] - row["value"], row) > 5 and rule.verdict != "present":
        yield f"Count best-sellers for each stage of a history: {when}, {name} scores {score}."


def _hit_rates(result: Result) -> str:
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
    if gain.reason == "covered":
        action = "Other steps collect its gain."
    return f"{action} Its gain is {gains}{', in points of 100' * in_points(result)}."


def advised_row(result: Result, ladder: pl.DataFrame) -> Row:
    return ladder.filter(pl.col("step").is_in(result.decisions["build"].about)).row(-1, named=True)


def gain_label(row: Row) -> str:
    return _gain(row) + (" (unsure)" if row["verdict"] == "undecided" else "")


def steps_table(result: Result) -> pl.DataFrame:
    """Every step's gains in the points of the sentences. Only for results that are `in_points`."""
    return pl.DataFrame(
        {
            "when": TASK_NAMES[row["task"]],
            "to build": step_name(row["step"], result),
            "signal": row["step"],
            "gain (95% interval)": "{} ({} to {})".format(
                *(_signed(row[f"gain{end}"] or 0, row) for end in ("", "_low", "_high"))
            ),
            "alone": _signed(row["gain_alone"], row),
            "added last": _signed(row["gain_last"], row),
            "users": row["users"],
            "verdict": row["verdict"],
        }
        for row in result.without_segments().summary.drop_nulls("gain_alone").to_dicts()
    )


def in_points(result: Result) -> bool:
    """Results of the first format gave each gain as a share of the best model without its step."""
    return "gain_alone" in result.summary


def _gain(row: Row) -> str:
    if "gain_alone" in row:
        return _signed(row["gain"], row)
    without = row["value"] - row["gain"]
    if without <= 0:
        return "from nothing" if row["gain"] > 0 else "+0%"
    if row["value"] >= 3 * without:
        return f"×{row['value'] / without:,.{0 if row['value'] >= 10 * without else 1}f}"
    return f"{round(row['gain'] / without, 2) + 0.0:+.0%}".replace("-", "−")


def _signed(gain: float, row: Row) -> str:
    return f"{_points(gain, row):+}".replace("-", "−")


def _points(value: float, row: Row) -> int:
    """Hundredths of the full model's NDCG, on which the verdicts rest too."""
    return round(100 * WORTH_BUILDING * value / row["band"]) if row["band"] else 0


def methods_text(result: Result, cite: Cite) -> Iterator[str]:
    targets = listed(_TARGETS[ladder["task"][0]] for ladder in ladders(result))
    steps = listed(result.summary["step"].unique(maintain_order=True))
    k, paired = result.settings["k"], "with users as the units"
    if in_points(result):
        yield (
            f"To measure gains, one learned ranker was given sets of the signals of {steps}, and "
            f"predicted {targets}. The advice is the cheapest set within 5% of the full model's "
            f"NDCG@{k}, less any step whose paired gain, {paired} and Bonferroni's correction, "
            "could be chance."
        )
        return
    yield (
        f"To measure gains, one learned ranker was given the signals of {steps} in turn, and "
        f"predicted {targets}. A step pays if its paired gain in NDCG@{k} over the best model "
        f"without it, {paired} and Holm's correction, is beyond chance and over 5% of the full "
        "model's value."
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
        return [f"{step_name(row['step'], result)} ({_gain(row)})" for row in rows]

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


def _covered(result: Result) -> Iterator[str]:
    if steps := [x.about[0] for x in result.decisions.values() if x.reason == "covered"]:
        each = "each " * (len(steps) > 1)
        yield f"Alone, {_named(steps, result)} would {each}gain too, but other steps collect that."


def _for_new_items(result: Result) -> str:
    rows = result.tables["new_items"].sort("gain", descending=True)
    opening = f"Most hits are repeats. {TASK_NAMES[rows['task'][0]]}, on lists without them,"
    if not (paying := rows.filter(verdict="present").to_dicts()):
        return f"{opening} no step is shown to beat best-sellers."
    gains = listed(f"{step_name(x['step'], result)} ({_signed(x['gain'], x)})" for x in paying)
    return f"{opening} it pays to add {gains}: each alone, where the best of them scores 100."


def _unknown_items(result: Result) -> str:
    main = result.tables["advised"].row(0, named=True) if "advised" in result.tables else {}
    if main.get("unknown", 0) < 0.005:
        return ""
    cure = "Only their attributes can get them listed: "
    cure += (
        "train with the signal content."
        if "content" in result.summary["step"]
        else "give --attributes."
    )
    return (
        f"{main['unknown']:.0%} of later choices went to items that the model had no event of. "
        f"Every step here counts them as misses. {cure}"
    )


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


def kind_name(row: Row) -> str:
    return "items new to the user" if row["items"] == "new" else f"{row['items']} items"


def _kinds_of_item(result: Result) -> Iterator[str]:
    for base, advised in kinds_of_item(result):
        yield (
            f"{kind_name(base).capitalize()} are {base['share']:.0%} of what is chosen: the "
            f"advised lists hold {advised['recall']:.1%} of them, and best-sellers "
            f"{base['recall']:.1%}."
        )
