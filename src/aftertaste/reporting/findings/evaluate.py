"""Whether the methods beat the strongest baseline on one split. What to build is `advise`'s."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from aftertaste.evaluation.decision import improvement, paired_difference
from aftertaste.evaluation.named_methods import POPULARITY, subjects
from aftertaste.recommenders.models.builtin import methods_sentences
from aftertaste.recommenders.protocol import NICHE_DEGREE
from aftertaste.reporting.finding import Finding, Label
from aftertaste.reporting.findings.accuracy import (
    against,
    as_accurate,
    held_out,
    percent,
    plain_name,
    with_interval,
)
from aftertaste.results import references
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import counted, listed

QUESTION = "Does personalising beat the strongest baseline?"
_GUESS = 0.5  # its ranking score


@dataclass(frozen=True)
class Scores:
    """The tables of one result, looked up by method and metric."""

    result: Result

    @property
    def k(self) -> int:
        return self.result.settings["k"]

    @property
    def methods(self) -> list[str]:
        """All that were scored, baselines included."""
        return self.result.tables["intervals"]["method"].unique(maintain_order=True).to_list()

    @property
    def subjects(self) -> list[str]:
        settings = self.result.settings
        return subjects(settings["methods"], settings["own"])

    def of(self, method: str, metric: str) -> Row:
        rows = self.result.tables["intervals"].filter(method=method, metric=metric)
        return rows.row(0, named=True)

    def value(self, method: str, metric: str) -> float:
        return self.of(method, metric)["value"]

    def best_on_niche(self) -> str | None:
        values = {name: self.value(name, "niche_ranking_score") for name in self.subjects}
        scored = [name for name, value in values.items() if value is not None]
        return min(scored, key=values.__getitem__, default=None)

    def share_of_links(self, items: str) -> float:
        counts = self.result.tables["counts"]
        return float(counts[f"{items}_item_links"].sum()) / float(counts["probe_links"].sum())


def findings(result: Result) -> Iterator[Finding]:
    scores, accuracy = Scores(result), result.decisions["accuracy"]
    has_personal_method = accuracy.reason != "no-personal-method"
    yield _headline(scores, accuracy) if has_personal_method else _baselines_alone(scores, accuracy)
    if "updates" in result.decisions:
        yield _updates(scores, result.decisions["updates"])
    if result.settings.get("task") == "next-visit" and has_personal_method:
        yield from _within_visit(scores, accuracy.about[0])
    if "tie_leak" in result.tables:
        yield _tie_leak(result)
    if "decay" in result.decisions:
        yield _decay(result, result.decisions["decay"])
    if "buy-again" in result.decisions:
        yield _buying_again(scores, result.decisions["buy-again"])
    if not has_personal_method:
        return
    if niche := scores.best_on_niche():
        yield _niche(scores, niche)
    best = accuracy.about[0]
    if all(scores.value(name, "personalisation") is not None for name in (best, POPULARITY)):
        yield _variety(scores, best)


def _baselines_alone(scores: Scores, decision: Decision) -> Finding:
    scored, whose = "was scored", "Its"
    if len(scores.methods) > 1:
        scored, whose = "were scored", "The best-seller list's"
    return Finding(
        QUESTION,
        f"Cannot tell: only {listed(scores.methods)} {scored}. {whose} NDCG@{scores.k} is "
        f"{with_interval(scores.of(POPULARITY, 'ndcg'))}.",
        decision.verdict,
        "Add a personal method, such as --method hybrid.",
        topic="accuracy",
        short="Cannot tell: no personal method was scored.",
        chart="accuracy",
    )


def _short_answer(scores: Scores, decision: Decision) -> str:
    """To whether one method's lists beat another's."""
    name, other = map(plain_name, decision.about)
    ratio = as_accurate(*(scores.value(each, "ndcg") for each in decision.about))
    return {
        "better": f"Yes: {name} is {ratio} {other}",
        "no-better-than-chance": f"No: {name} is ahead of {other}, but no better than a guess",
        "worse": f"No: {name} is {ratio} {other}",
        "small": f"No: {name} is as accurate as {other}",
        "unsure": f"Cannot tell: {name} is not clearly more or less accurate than {other}",
    }[decision.reason]


def _numbers(scores: Scores, method: str, baseline: str) -> str:
    own, base = (scores.value(each, "ndcg") for each in (method, baseline))
    row = paired_difference(scores.result, method, baseline, "ndcg")
    gain = with_interval(row, "difference", sign="+")
    return f"Its NDCG@{scores.k} is {against(own, base)}, a difference of {gain}."


def _headline(scores: Scores, decision: Decision) -> Finding:
    settings, rivals = scores.result.settings, len(scores.subjects)
    best, baseline = decision.about
    caution = ""
    if decision.reason == "test-precedes-training":
        caution = "The test lies before the training, so models have seen its future. "
        decision = scores.result.decisions["accuracy/as-tested"]
    short = f"{caution}{_short_answer(scores, decision)}, on {held_out(settings)}."
    sentences = [short, _numbers(scores, best, baseline)]
    if baseline != POPULARITY:
        sentences.append(f"The best-seller list has {scores.value(POPULARITY, 'ndcg'):.3g}.")
    if scores.value(best, "ranking_score") is not None:
        sentences.append(_whole_ranking(scores, best, baseline))
    if rivals > 1:
        sentences.append(
            f"It was picked from {rivals} methods on these same links, which flatters it a little."
        )
    advice = ""
    if settings["split"] == "random" and scores.result.log["order"] == "time":
        advice = "A random split lets models see the future. --split global-time does not."
    question = QUESTION
    if rivals == 1:
        question = f"Does {plain_name(best)} beat the strongest baseline?"
    label: Label = "caution" if caution else decision.verdict
    return Finding(question, " ".join(sentences), label, advice, "accuracy", short, "accuracy")


def _whole_ranking(scores: Scores, method: str, baseline: str) -> str:
    own, base = (scores.value(each, "ranking_score") for each in (method, baseline))
    row = paired_difference(scores.result, method, baseline, "ranking_score")
    sign = improvement("ranking_score", row)
    how = {1: "better than", 0: "not clearly unlike", -1: "worse than"}[sign]
    how = "no better than a guess" if own >= _GUESS else f"{how} {plain_name(baseline)}"
    values = against(own, _GUESS if own >= _GUESS else base)
    return f"Over the whole catalogue it is {how}: a ranking score (lower is better) of {values}."


def _how_often(settings: Mapping[str, Any]) -> str:
    days = settings["days_between_updates"]
    return "every day" if days == 1 else f"every {days:,} days"


def _updates(scores: Scores, decision: Decision) -> Finding:
    result, [method] = scores.result, decision.about
    rows = result.tables["replay"].filter(task=result.settings["task"], method=method)
    fresh, stale = (rows.filter(updates=each)["ndcg"].item() for each in (True, False))
    if decision.reason in ("better", "worse"):
        short = f"{'Yes' if fresh > stale else 'No'}: without them it is"
        short += f" {as_accurate(stale, fresh)} with them."
    elif decision.reason == "small":
        short = "No: it is as accurate without them."
    else:
        short = "Cannot tell: a loss that matters is neither shown nor ruled out."
    loss = result.tables["updates"].filter(method=method).row(0, named=True)
    return Finding(
        f"Does {plain_name(method)} need updates?",
        f"{short} Updated {_how_often(result.settings)}, its NDCG@{scores.k} is "
        f"{against(fresh, stale)} as first trained, a difference of "
        f"{with_interval(loss, 'loss', sign='+')} on the same requests.",
        decision.verdict,
        "Give the model everybody's new events with `update`." * (decision.verdict == "present"),
        "updates",
        short,
    )


def _within_visit(scores: Scores, method: str) -> Iterator[Finding]:
    rows = scores.result.tables["replay"].filter(task="within-visit", updates=True)
    if rows.is_empty():
        return
    own = rows.filter(method=method).row(0, named=True)
    others = rows.filter(~pl.col("method").is_in(scores.subjects))
    base = others.sort("ndcg", descending=True, maintain_order=True).row(0, named=True)
    yield Finding(
        "How accurate are the lists within a visit?",
        f"For a visit's next event, {plain_name(method)} has an NDCG@{scores.k} of "
        f"{with_interval(own, 'ndcg', 'ndcg_')}, over {counted(own['requests'], 'request')} of "
        f"{counted(own['users'], 'user')}. The strongest baseline there, "
        f"{plain_name(base['method'])}, has {with_interval(base, 'ndcg', 'ndcg_')}.",
    )


def _tie_leak(result: Result) -> Finding:
    leak, settings = result.tables["tie_leak"].row(0, named=True), result.settings
    with_leak, without = leak["file_ndcg"], leak["random_ndcg"]
    short = "Events that share a time are filed in one fixed order."
    effect = "is not clearly more accurate with that order than with"
    if improvement("ndcg", leak) > 0:
        short = f"{short[:-1]}, which flatters a model that trusts it."
        effect = f"with that order is {as_accurate(with_leak, without)} with"
    advice = "Ties are in random order here, so these figures are free of it."
    if settings["ties"] != "random":
        advice = "These figures use the file's order. Give those of --ties random beside them."
    # A shop's baskets share a time by nature, and only matter here if their order is used.
    harmless = settings["ties"] == "random" and "session" in result.log["roles"]
    return Finding(
        "Does the order of tied times leak into accuracy?",
        f"{percent(leak['tied_share']).capitalize()} of events share their time with another of "
        "the user's, and the file keeps those in one order of the items for all users. A model "
        f"that counts which item follows which {effect} ties in random order: an "
        f"NDCG@{settings['k']} of {against(with_leak, without)} on each user's last event.",
        "info" if harmless else "caution",
        advice,
        "" if harmless else "leak",
        short,
        "tie-leak",
    )


def _decay(result: Result, decision: Decision) -> Finding:
    curve, period = result.tables["decay"], result.settings["by"]
    first, last = curve.row(0, named=True), curve.row(-1, named=True)
    method, *losing = decision.about
    ends = curve.filter(pl.col("segment").is_in([*losing[:1], *losing[-1:]])).to_dicts()
    loses = "it loses " + listed(
        f"{percent(1 - row['value'] / first['value'])} by {period} {row['age']}" for row in ends
    )
    short = {
        "retraining-helps": f"Yes: {loses}, and retraining helps.",
        "retraining-does-not-help": f"No: {loses}, but retraining does not help.",
        "loss-unexplained": (
            f"Cannot tell: {loses}, but later {period}s may be harder for any model."
        ),
        "no-loss": f"No: it is no less accurate in {period} {last['age']} than in the first.",
        "unsure": f"Cannot tell: no lasting loss shows in {counted(last['age'], period)}.",
    }[decision.reason]
    checked = "".join(
        f" Retrained just before then, it has {again['retrained']:.1%} against "
        f"{again['frozen']:.1%} on the same items."
        for again in result.tables.get("retraining", pl.DataFrame()).drop_nulls().to_dicts()
        if losing
    )
    return Finding(
        f"Does {plain_name(method)} go stale if it is not retrained?",
        f"{short} Trained once and given no later events, it has {first['value']:.1%} of held-out "
        f"items in its top {result.settings['k']} in {first['segment']}, and {last['value']:.1%} "
        f"in {last['segment']}.{checked}",
        decision.verdict,
        topic="decay",
        short=short,
        chart="decay",
    )


def _buying_again(scores: Scores, decision: Decision) -> Finding:
    return Finding(
        "Does offering users their own items again beat the best-seller list?",
        f"{_short_answer(scores, decision)}. {_numbers(scores, *decision.about)}",
        decision.verdict,
    )


def _niche(scores: Scores, best: str) -> Finding:
    niche = scores.of(best, "niche_ranking_score")
    beats_guess = niche["high"] is not None and niche["high"] < _GUESS
    opening = "Better than by guessing." if beats_guess else "Not clearly better than by guessing."
    values = (scores.value(name, "ranking_score") for name in (best, POPULARITY))
    among = ", the best at this," if len(scores.subjects) > 1 else ""
    return Finding(
        "Can niche items be recommended?",
        f"{opening} Items with 1 to {NICHE_DEGREE} training links have "
        f"{scores.share_of_links('niche'):.1%} of the held-out links. On them {best}{among} has a "
        f"ranking score of {with_interval(niche)}, where a guess has {_GUESS}. Over all items "
        f"it has {against(*values)} for the best-seller list.",
        advice="Read the two scores together: a method can lift niche items by lifting them all.",
    )


def _variety(scores: Scores, best: str) -> Finding:
    own, base = (
        {name: scores.value(method, name) for name in ("personalisation", "coverage")}
        for method in (best, POPULARITY)
    )
    return Finding(
        "How varied are the lists?",
        f"Under {plain_name(best)}, two users' top-{scores.k} lists differ in "
        f"{own['personalisation']:.0%} of their items, and the scored users' lists together reach "
        f"{own['coverage']:.1%} of the catalogue. For best-sellers that is "
        f"{base['personalisation']:.0%} and {base['coverage']:.1%}.",
    )


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    settings, methods = result.settings, Scores(result).methods
    candidates = "the whole catalogue" if settings["repeats"] else "all items new to the user"
    yield (
        f"Recommenders ({', '.join(methods)}) were scored on {held_out(settings)} by ranking "
        f"{candidates}, with tied scores sharing their mean position."
    )
    if settings["split"] == "replay":
        updates = f"Models that allow it were updated {_how_often(settings)}."
        yield (
            f"Each of a seeded sample of at most {settings['most_requests']:,} requests was asked "
            "at its own time, with its user's events so far, and intervals are over users. "
            + (updates if settings["updates"] else "No update fell within the replay.")
        )
    yield from methods_sentences(methods, cite)
