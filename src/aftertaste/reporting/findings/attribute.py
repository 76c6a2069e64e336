"""What each method's lead over chance rests on: what it loses on null logs, not what it could gain.

A row of the summary is a *rung*: the accuracy with one more cause kept. Its *step* is the change
from the rung below, and its *share* is that step's part of the lead.
"""

from collections.abc import Iterator, Mapping

from aftertaste.evaluation import given_lists
from aftertaste.evaluation.decision import improvement
from aftertaste.recommenders.models.builtin import methods_sentences
from aftertaste.reporting.finding import Finding, within_strata
from aftertaste.reporting.findings.accuracy import (
    against,
    as_accurate,
    held_out,
    metric_name,
    percent,
    plain_name,
    with_interval,
)
from aftertaste.results import references
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import counted, listed

# The two upper rungs are wider than the words "taste" and "order" are elsewhere: items that go
# together count in the one, and the theme of the current visit in the other.
CAUSES = {
    "popularity": "popularity",
    "trends": "trends",
    "taste": "who chose what",
    "order": "what came last",
}
_NOT_A_GAIN = (
    "These are what this model loses without each kind of behaviour. What a model can gain from "
    "each is another question, which aftertaste advise answers."
)
_OPENINGS = {"better": "Yes.", "worse": "No, it hurts.", "small": "No.", "unsure": "Cannot tell."}


def findings(result: Result) -> Iterator[Finding]:
    if result.settings.get("dry_run"):
        yield _trainings(result)
    elif not result.settings["methods"]:
        yield Finding(
            "What was written?",
            f"{counted(len(result.summary), 'run')}, each with a training file and a probe file.",
            advice="Train on each training file, put the lists beside it, and run the same command "
            "with --score-lists in place of --write-logs.",
        )
    for index, method in enumerate(result.settings["methods"]):
        leading, *others = _metrics(result, method)
        yield _causes(result, method, leading, index)
        for metric in others:
            where = "at the top of the list" if metric == "ndcg" else "over the whole ranking"
            yield Finding(
                f"What does the accuracy of {plain_name(method)} rest on {where}?",
                " ".join(_shares(result, method, metric)),
            )
        if "next_session" in result.tables:
            later = result.tables["next_session"].filter(method=method, metric="ndcg")
            yield from (_next_session(result, row) for row in later.to_dicts())


def ladder_chart(metric: str, index: int) -> str:
    """The name of the chart of one metric, for the method at this index."""
    return f"ladder-{metric.replace('_', '-')}{f'-{index + 1}' if index else ''}"


def _trainings(result: Result) -> Finding:
    counts = [
        f"{plain_name(method)} {counted(trainings, 'time')}"
        for method, trainings in result.summary.iter_rows()
    ]
    return Finding(
        "How many trainings would this take?",
        f"It would train {listed(counts)}. Nothing has been trained.",
        advice="--budget sets a limit.",
    )


def _rungs(result: Result, method: str, metric: str) -> dict[str, Row]:
    rows = result.summary.filter(method=method, metric=metric).to_dicts()
    return {row["rung"]: row for row in rows}


def _metrics(result: Result, method: str) -> list[str]:
    """NDCG leads, unless only the ranking score shows a cause."""

    def place(metric: str) -> tuple[bool, bool]:
        return not _clear_steps(_rungs(result, method, metric), 1), metric != "ndcg"

    return sorted(result.summary["metric"].unique(), key=place)


def _clear_steps(rungs: Mapping[str, Row], sign: int) -> list[Row]:
    """The steps that are shown to raise accuracy, or to lower it: the largest first."""
    steps = (row for row in rungs.values() if row["share"] is not None)
    shown = [row for row in steps if improvement(row["metric"], row, "step_") == sign]
    return sorted(shown, key=lambda row: -abs(row["share"]))


def _causes(result: Result, method: str, metric: str, index: int) -> Finding:
    rungs, name = _rungs(result, method, metric), plain_name(method)
    sentences = [*_shares(result, method, metric), *_also_counted(result)]
    short = f"Cannot tell what the accuracy of {name} rests on."
    if raising := _clear_steps(rungs, 1):
        parts = [f"{CAUSES[row['rung']]} ({_share_in_words(row['share'])})" for row in raising[:2]]
        short = f"The accuracy of {name} rests on {listed(parts)}."
    if compared := _against_baseline(result, method):
        brief, numbers = compared
        sentences.append(f"{brief}: {numbers}.")
        short += f" {brief}."
    return Finding(
        f"What does the accuracy of {name} rest on?",
        " ".join(sentences),
        advice=_NOT_A_GAIN,
        topic="" if index else "attribution",
        short=short,
        chart=ladder_chart(metric, index),
    )


def _shares(result: Result, method: str, metric: str) -> Iterator[str]:
    rungs, measure = _rungs(result, method, metric), metric_name(metric, result.settings["k"])
    chance, *steps = rungs.values()
    if steps[0]["share"] is None:
        yield (
            f"Cannot tell: its {measure} is not clearly better than chance "
            f"({against(steps[-1]['value'], chance['value'])}), so there is no lead to divide."
        )
        return
    raising, lowering = _clear_steps(rungs, 1), _clear_steps(rungs, -1)
    if raising:
        first, *rest = ((_share_in_words(row["share"]), CAUSES[row["rung"]]) for row in raising)
        parts = [" rests on ".join(first), *map(" on ".join, rest)]
        yield f"Of its lead over chance in {measure}, {listed(parts)}."
    else:
        yield f"Cannot tell: it beats chance in {measure}, but no one cause is clear."
    for row in lowering:
        cause, cost = CAUSES[row["rung"]], percent(-row["share"])
        yield f"It would do better without {cause}, by {cost} of that lead."
    unshown = [CAUSES[row["rung"]] for row in steps if row not in raising + lowering]
    if raising and unshown:
        yield f"No part is shown to rest on {listed(unshown, 'or')}."


def _share_in_words(share: float) -> str:
    """A step exceeds the whole lead where others are negative."""
    return "all" if share >= 0.995 else percent(share)


def _also_counted(result: Result) -> Iterator[str]:
    merged = [rung for rung in ("trends", "order") if rung in result.skipped]
    if result.log["order"] == "none" and "order" in merged:
        merged.remove("order")
    if merged := merged + ["returning to own items"] * result.settings["repeats"]:
        yield f"Here “{CAUSES['taste']}” includes {listed(merged)}."


def _against_baseline(result: Result, method: str) -> tuple[str, str] | None:
    """How the method compares with the strongest list that needs no model, and the numbers."""
    if "baselines" not in result.tables:
        return None
    rows = result.tables["baselines"].filter(method=method, metric="ndcg")
    row = rows.sort("baseline_value").row(-1, named=True)
    if row["baseline"] == method:
        return None
    values = row["value"], row["baseline_value"]
    how = "not clearly more or less accurate than"
    if improvement("ndcg", row):
        how = as_accurate(*values)
    numbers = f"an NDCG@{result.settings['k']} of {against(*values)}"
    return f"It is {how} {plain_name(row['baseline'])}", numbers


def _next_session(result: Result, later: Row) -> Finding:
    soon = _rungs(result, later["method"], "ndcg")["order"]
    decision = result.decisions[f"next-session/{later['method']}"]
    return Finding(
        f"Does the accuracy of {plain_name(later['method'])} on the next session rest on "
        f"{CAUSES['order']}?",
        f"{_OPENINGS[decision.reason]} With a whole last session held out, order changes its "
        f"NDCG@{result.settings['k']} by {with_interval(later, 'step', 'step_', '+')}, to "
        f"{later['value']:.3g}. For the next item, whose session-mates stay in training, the "
        f"change is {with_interval(soon, 'step', 'step_', '+')}.",
        decision.verdict,
        "If lists are made between visits, the first number is the one that describes them.",
    )


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    settings = result.settings
    if not (methods := settings["methods"]):
        return
    names = listed("an external model" if each == given_lists.NAME else each for each in methods)
    draws = f"{counted(settings['replicates'], 'draw')} of each null log{within_strata(settings)}"
    how = f"retrained {names} on {draws}"
    if not settings["retrained"]:
        how = f"gave {names}, trained once, the histories of {draws}"
    yield (
        f"To split accuracy by cause (after {cite(references.XSWAP)}), we held out "
        f"{held_out(settings)} and {how}, with training and probe randomised separately."
    )
    if windows := settings["windows"]:
        cycles = f", each cut by {listed(settings['cycles'])}" if settings["cycles"] else ""
        yield f"Trends were kept by rewiring within {counted(windows, 'time window')}{cycles}."
    yield from methods_sentences(methods, cite)
