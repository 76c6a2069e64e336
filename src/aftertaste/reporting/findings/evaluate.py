"""Whether the methods beat the strongest baseline on one split. What to build is `advise`'s."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

import polars as pl

from aftertaste.evaluation.choices import BUY_AGAIN, POPULARITY, subjects
from aftertaste.evaluation.scorecard import leaders
from aftertaste.recommenders.models.builtin import methods_sentences
from aftertaste.recommenders.protocol import NICHE_DEGREE
from aftertaste.reporting.findings.accuracy import (
    Row,
    against,
    as_accurate,
    direction,
    held_out,
    percent,
    plain_name,
    stated,
)
from aftertaste.results import references
from aftertaste.results.finding import Finding, Verdict, counted, listed
from aftertaste.results.result import Result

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
        return subjects(settings["methods"], settings.get("own", ()))

    def of(self, method: str, metric: str) -> Row:
        rows = self.result.tables["intervals"].filter(method=method, metric=metric)
        return rows.row(0, named=True)

    def value(self, method: str, metric: str) -> float:
        return self.of(method, metric)["value"]

    def best_on_niche(self) -> str | None:
        values = {name: self.value(name, "niche_ranking_score") for name in self.subjects}
        scored = [name for name, value in values.items() if value is not None]
        return min(scored, key=values.__getitem__, default=None)

    def gain(self, method: str, baseline: str, metric: str) -> Row:
        """The paired difference, whichever way round the table has it."""
        differences = self.result.tables["differences"].filter(metric=metric)
        if len(rows := differences.filter(method=method, baseline=baseline)):
            return rows.row(0, named=True)
        row = differences.filter(method=baseline, baseline=method).row(0, named=True)
        mirrored = {"difference": "difference", "low": "high", "high": "low"}
        return row | {name: row[other] and -row[other] for name, other in mirrored.items()}

    def chance(self) -> float:
        """A guess's NDCG. Results of the first release do not have it."""
        counts = self.result.tables["counts"]
        return float(counts["chance_ndcg"].to_numpy().mean()) if "chance_ndcg" in counts else 0.0

    def share_of_links(self, items: str) -> float:
        counts = self.result.tables["counts"]
        return float(counts[f"{items}_item_links"].sum()) / float(counts["probe_links"].sum())


def findings(result: Result) -> Iterator[Finding]:
    scores = Scores(result)
    best, baseline = leaders(result.tables["intervals"], scores.subjects)
    yield _one_baseline_alone(scores) if baseline is None else _headline(scores, best, baseline)
    if "tie_leak" in result.tables:
        yield _tie_leak(result)
    if "decay" in result.tables:
        yield _decay(result)
    if baseline is None:
        return
    if BUY_AGAIN in set(scores.methods) - set(scores.subjects) and result.settings["repeats"]:
        yield _buying_again(scores)
    if niche := scores.best_on_niche():
        yield _niche(scores, niche)
    if all(scores.value(name, "personalisation") is not None for name in (best, POPULARITY)):
        yield _variety(scores, best)


def _one_baseline_alone(scores: Scores) -> Finding:
    return Finding(
        QUESTION,
        f"Cannot tell: only {POPULARITY} was scored. Its NDCG@{scores.k} is "
        f"{stated(scores.of(POPULARITY, 'ndcg'))}.",
        "undecided",
        "Add a personal method, such as --method hybrid.",
        topic="accuracy",
        short="Cannot tell: no personal method was scored.",
        chart="accuracy",
    )


def _judged(scores: Scores, method: str, baseline: str) -> tuple[str, Verdict]:
    """The short answer to whether one method's lists beat another's."""
    gain, name, other = scores.gain(method, baseline, "ndcg"), *map(plain_name, (method, baseline))
    own, base = (scores.value(each, "ndcg") for each in (method, baseline))
    sign = direction("ndcg", gain)
    if sign > 0 and own <= scores.chance():
        return f"No: {name} is ahead of {other}, but no better than a guess", "negligible"
    if sign > 0:
        return f"Yes: {name} is {as_accurate(own, base)} {other}", "present"
    if sign < 0:
        return f"No: {name} is {as_accurate(own, base)} {other}", "negligible"
    if gain["verdict"] == "negligible":
        return f"No: {name} is as accurate as {other}", "negligible"
    return f"Cannot tell: {name} is not clearly more or less accurate than {other}", "undecided"


def _numbers(scores: Scores, method: str, baseline: str) -> str:
    own, base = (scores.value(each, "ndcg") for each in (method, baseline))
    gain = stated(scores.gain(method, baseline, "ndcg"), "difference", sign="+")
    return f"Its NDCG@{scores.k} is {against(own, base)}, a difference of {gain}."


def _headline(scores: Scores, best: str, baseline: str) -> Finding:
    settings, rivals = scores.result.settings, len(scores.subjects)
    short, verdict = _judged(scores, best, baseline)
    short += f", on {held_out(settings)}."
    if settings.get("test_precedes_training"):
        short = f"The test lies before the training, so models have seen its future. {short}"
        verdict = "caution"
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
    return Finding(question, " ".join(sentences), verdict, advice, "accuracy", short, "accuracy")


def _whole_ranking(scores: Scores, method: str, baseline: str) -> str:
    own, base = (scores.value(each, "ranking_score") for each in (method, baseline))
    sign = direction("ranking_score", scores.gain(method, baseline, "ranking_score"))
    how = {1: "better than", 0: "not clearly unlike", -1: "worse than"}[sign]
    how = "no better than a guess" if own >= _GUESS else f"{how} {plain_name(baseline)}"
    values = against(own, _GUESS if own >= _GUESS else base)
    return f"Over the whole catalogue it is {how}: a ranking score (lower is better) of {values}."


def _tie_leak(result: Result) -> Finding:
    leak, settings = result.tables["tie_leak"].row(0, named=True), result.settings
    with_leak, without = leak["file_ndcg"], leak["random_ndcg"]
    short = "Tied times keep one order for all users."
    effect = "is not clearly more accurate with that order than with"
    if direction("ndcg", leak) > 0:
        short = "Tied times keep one order, which inflates next-item accuracy."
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


def _decay(result: Result) -> Finding:
    first, *later = result.tables["decay"].to_dicts()
    last, period, name = later[-1], result.settings["by"], plain_name(first["method"])
    sign = direction("hits", last, "change_")
    verdict: Verdict = "undecided"
    short = f"Cannot tell: no lasting loss shows in {counted(last['age'], period)}."
    checked = ""
    if sign < 0:
        # The loss counts from the period after which it never lets up.
        lasting = list(takewhile(lambda row: direction("hits", row, "change_") < 0, later[::-1]))
        losses = listed(
            f"{percent(1 - row['value'] / first['value'])} by {period} {row['age']}"
            for row in {row["age"]: row for row in (lasting[-1], last)}.values()
        )
        short = f"Cannot tell: it loses {losses}, but later {period}s may be harder for any model."
        for again in result.tables.get("retraining", pl.DataFrame()).drop_nulls().to_dicts():
            checked = (
                f" Retrained just before then, it has {again['retrained']:.1%} against "
                f"{again['frozen']:.1%} on the same items."
            )
            if (regained := direction("hits", again)) > 0:
                short, verdict = f"Yes: it loses {losses}, and retraining helps.", "present"
            elif regained < 0 or again["verdict"] == "negligible":
                short = f"No: it loses {losses}, but retraining does not help."
                verdict = "negligible"
    elif sign > 0 or last["verdict"] == "negligible":
        short = f"No: it is no less accurate in {period} {last['age']} than in the first."
        verdict = "negligible"
    return Finding(
        f"Does {name} go stale if it is not retrained?",
        f"{short} Trained once and given no later events, it has {first['value']:.1%} of held-out "
        f"items in its top {result.settings['k']} in {first['segment']}, and {last['value']:.1%} "
        f"in {last['segment']}.{checked}",
        verdict,
        topic="decay",
        short=short,
        chart="decay",
    )


def _buying_again(scores: Scores) -> Finding:
    short, verdict = _judged(scores, BUY_AGAIN, POPULARITY)
    return Finding(
        "Does offering users their own items again beat the best-seller list?",
        f"{short}. {_numbers(scores, BUY_AGAIN, POPULARITY)}",
        verdict,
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
        f"ranking score of {stated(niche)}, where a guess has {_GUESS}. Over all items it has "
        f"{against(*values)} for the best-seller list.",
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
    yield from methods_sentences(methods, cite)
