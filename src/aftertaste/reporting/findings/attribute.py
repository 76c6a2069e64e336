"""What each method's lead over chance is made of."""

from collections.abc import Iterator, Mapping

from aftertaste.reporting.findings.accuracy import HELD_OUT, Row, improves, metric_name, stated
from aftertaste.results import references
from aftertaste.results.finding import Finding, interval, listed, within_strata
from aftertaste.results.result import Result

_ADVICE = {
    "order": "Order pays: keep this model's idea of each user fresh.",
    "taste": "Personal taste pays, so the model is more than a best-seller list.",
    "trends": "Trends pay: compare the model with a list of what is popular lately.",
}
_STEP = ("step", "step_", "+")
_NOTHING_SHOWN = (
    "After allowing for the number of tests, no step beyond popularity is shown to help it. Keep "
    "the best-seller list as the baseline to beat."
)


def findings(result: Result) -> Iterator[Finding]:
    if not result.settings["methods"]:
        yield Finding(
            "What was written?",
            f"{len(result.summary)} runs, each with a training file and a probe file.",
            advice="Train on each training file, put the lists beside it, and run the same command "
            "with --score-lists in place of --write-logs.",
        )
    for index, method in enumerate(result.settings["methods"]):
        yield _causes(result, method, headline=index == 0)
        if later := _next_session_step(result, method):
            yield _next_session(result, method, later)


def _causes(result: Result, method: str, headline: bool) -> Finding:
    own = result.summary.filter(method=method).group_by("metric", maintain_order=True)
    ladders = {metric: {row["rung"]: row for row in rows.to_dicts()} for (metric,), rows in own}
    k = result.settings["k"]
    sentences = [_shares(rungs, metric_name(metric, k)) for metric, rungs in ladders.items()]
    paying = [
        rung
        for rung in _ADVICE
        for metric, rungs in ladders.items()
        if rung in rungs
        and rungs[rung]["verdict"] == "present"
        and improves(metric, rungs[rung]["step"])
    ]
    advice = _ADVICE[paying[0]] if paying else _NOTHING_SHOWN
    if paying[:1] == ["order"] and (later := _next_session_step(result, method)):
        advice = (
            f"Order pays for the next item, adding {stated(ladders['ndcg']['order'], *_STEP)} to "
            f"NDCG@{k}; for the next session it adds {stated(later, *_STEP)}. If lists are made "
            "between visits, expect the second."
        )
    top = [rungs["order"] for rungs in ladders.values() if "order" in rungs]
    if top and all(row["step_low"] == row["step_high"] == 0 for row in top):
        advice += " It ignores order; --method recency shows whether order would help."
    subject = "these lists'" if method == "lists" else f"{method}'s"
    question = f"What does {subject} accuracy rest on?"
    return Finding(
        question, " ".join(sentences), advice=advice, topic="attribution" if headline else ""
    )


def _shares(rungs: Mapping[str, Row], metric: str) -> str:
    chance, popularity, *later = rungs.values()
    if popularity["share"] is None:
        return (
            f"By {metric} it does not clearly beat chance, with {stated(later[-1])} against "
            f"{chance['value']:.3g}, so there is no lead to divide."
        )
    lead = f"its lead over chance ({later[-1]['value']:.3g} against {chance['value']:.3g})"
    rest = listed([f"{row['rung']} {_share(row, '+')}" for row in later])
    if 0 <= round(popularity["share"], 2) <= 1:
        return (
            f"By {metric}, {_share(popularity)} of {lead} needs nothing but popularity; the other "
            f"steps are {rest}."
        )
    how = "worse than chance" if popularity["share"] < 0 else "better than on the real log"
    return (
        f"By {metric}, with nothing but popularity it scores {how}: that step is "
        f"{_share(popularity, '+')} of {lead}, and the others are {rest}."
    )


def _share(row: Row, sign: str = "") -> str:
    if row["share_low"] == row["share_high"] == 0:
        return "0%"
    return interval(row["share"], row["share_low"], row["share_high"], f"{sign}z.0%")


def _next_session_step(result: Result, method: str) -> Row | None:
    if "next_session" not in result.tables:
        return None
    rows = result.tables["next_session"].filter(method=method, metric="ndcg")
    return next(rows.iter_rows(named=True), None)


def _next_session(result: Result, method: str, later: Row) -> Finding:
    soon = result.summary.filter(method=method, metric="ndcg", rung="order").row(0, named=True)
    opening = "Not clearly."
    if later["verdict"] == "present":
        opening = "Yes." if later["step"] > 0 else "No, it hurts."
    return Finding(
        f"Does order help {method} in the next session too?",
        f"{opening} Order changes its NDCG@{result.settings['k']} by "
        f"{stated(later, *_STEP)} when a whole last session is held out, and by "
        f"{stated(soon, *_STEP)} for the next item, whose session-mates stay in "
        "training.",
        later["verdict"],
        "If lists are made between visits, the first number is the one that counts.",
    )


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    settings = result.settings
    if settings["methods"]:
        yield (
            f"To split accuracy by cause (after {cite(references.XSWAP)}), we held out "
            f"{HELD_OUT[settings['split']].format(**settings)} and retrained "
            f"{listed(settings['methods'])} on {settings['replicates']} draws of each null log"
            f"{within_strata(settings)}, with training and probe randomised separately."
        )
