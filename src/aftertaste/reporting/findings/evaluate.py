"""Whether personalising beats a best-seller list, and for which items."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from aftertaste.evaluation.evaluate import BASELINE
from aftertaste.evaluation.metrics import NICHE_DEGREE
from aftertaste.reporting.findings.accuracy import HELD_OUT, Row, form, improves, stated
from aftertaste.results import references
from aftertaste.results.finding import Finding, Verdict
from aftertaste.results.result import Result

QUESTION = "How much does personalising gain, and for which items?"
_OPENINGS = {
    (True, True): "It gains both at the top of the list and over the whole ranking.",
    (True, False): "It clearly gains at the top of the list only.",
    (False, True): "It clearly gains over the whole ranking, but not at the top of the list.",
    (False, False): "Nothing that this test can show: no method clearly beats popularity.",
}


@dataclass(frozen=True)
class _Scores:
    result: Result

    @property
    def k(self) -> int:
        return self.result.settings["k"]

    @property
    def rivals(self) -> list[str]:
        return [name for name in self.result.settings["methods"] if name != BASELINE]

    def of(self, method: str, metric: str) -> Row:
        return (
            self.result.tables["intervals"].filter(method=method, metric=metric).row(0, named=True)
        )

    def gain(self, method: str, metric: str) -> Row:
        differences = self.result.tables["differences"]
        return differences.filter(method=method, baseline=BASELINE, metric=metric).row(
            0, named=True
        )

    def best(self, metric: str) -> str:
        """Of those that clearly beat popularity, if any does."""
        pick = min if metric.endswith("ranking_score") else max
        winners = [method for method in self.rivals if self.wins(method, metric)]
        return pick(winners or self.rivals, key=lambda method: self.of(method, metric)["value"])

    def wins(self, method: str, metric: str) -> bool:
        gain = self.gain(method, metric)
        return gain["verdict"] == "present" and improves(metric, gain["difference"])

    def against(self, method: str, metric: str) -> str:
        own, base = (self.of(name, metric)["value"] for name in (method, BASELINE))
        digits, gain = form(own, base), stated(self.gain(method, metric), "difference", sign="+")
        return f"{own:{digits}} against {base:{digits}}, a difference of {gain}"

    def share_of_links(self, items: str) -> float:
        counts = self.result.tables["counts"]
        return float(counts[f"{items}_item_links"].sum()) / float(counts["probe_links"].sum())


def findings(result: Result) -> Iterator[Finding]:
    scores = _Scores(result)
    if not scores.rivals:
        yield _popularity_alone(scores)
        return
    repeats = result.settings["repeats"] and "buy-again" in scores.rivals
    yield _buying_again(scores) if repeats else _personalising(scores)
    if scores.of(BASELINE, "niche_ranking_score")["value"] is not None:
        yield _niche(scores)
    if scores.of(BASELINE, "personalisation")["value"] is not None:
        yield _variety(scores)


def _popularity_alone(scores: _Scores) -> Finding:
    return Finding(
        QUESTION,
        "Not measured: only popularity was scored. Its ranking score is "
        f"{stated(scores.of(BASELINE, 'ranking_score'))} and its NDCG@{scores.k} "
        f"{stated(scores.of(BASELINE, 'ndcg'))}.",
        advice="Add a personal method, such as --method hybrid.",
        topic="accuracy",
    )


def _personalising(scores: _Scores) -> Finding:
    top, whole = scores.best("ndcg"), scores.best("ranking_score")
    wins = scores.wins(top, "ndcg"), scores.wins(whole, "ranking_score")
    sentences = [
        _OPENINGS[wins],
        f"Compared with popularity, {top} has an NDCG@{scores.k} of {scores.against(top, 'ndcg')}.",
        f"{'Its ranking score' if whole == top else f'The ranking score of {whole}'} (lower is "
        f"better) is {scores.against(whole, 'ranking_score')}{_by_items(scores, whole)}.",
    ]
    if len(scores.rivals) > 1:
        sentences.append(
            f"The best of {len(scores.rivals)} methods was picked on these same links, which "
            "flatters it a little."
        )
    verdict = "present" if any(wins) else _without_a_win(scores)
    return Finding(QUESTION, " ".join(sentences), verdict, _advice(scores, *wins), topic="accuracy")


def _by_items(scores: _Scores, method: str) -> str:
    gains = {items: scores.gain(method, f"{items}_ranking_score") for items in ("niche", "hot")}
    parts = [
        f"{stated(gain, 'difference', sign='+')} on {items} items"
        for items, gain in gains.items()
        if gain["difference"] is not None
    ]
    return f": {' and '.join(parts)}" if parts else ""


def _without_a_win(scores: _Scores) -> Verdict:
    gains = scores.result.tables["differences"].filter(
        pl.col("metric").is_in(["ndcg", "ranking_score"]), baseline=BASELINE
    )
    return "undecided" if "undecided" in gains["verdict"] else "negligible"


def _advice(scores: _Scores, at_top: bool, overall: bool) -> str:
    if not (at_top or overall):
        return "Keep the best-seller list until a model beats it; --method auto tries more of them."
    advice = f"For short lists, start from {scores.best('ndcg')}."
    if not at_top:
        advice = "For short lists, these methods are not shown to beat a best-seller list."
    result = scores.result
    if result.settings["split"] == "random" and result.log["order"] == "time":
        advice += " A random split sees the future, so confirm with evaluate --split global-time."
    return advice


def _buying_again(scores: _Scores) -> Finding:
    method, k = "buy-again", scores.k
    wins, gain = scores.wins(method, "precision"), scores.gain(method, "precision")
    opening = "It clearly beats" if wins else "It does not clearly beat"
    answer = (
        f"{opening} the best-seller list: offering users their own items again has a "
        f"precision@{k} of {scores.against(method, 'precision')}."
    )
    if (best := scores.best("precision")) != method:
        answer += f" The highest, {scores.of(best, 'precision')['value']:.3f}, is that of {best}."
    return Finding(
        "How much does personalising gain by offering the same items again?",
        answer,
        "negligible" if gain["verdict"] == "present" and not wins else gain["verdict"],
        "Where repeats count, judge any model against buy-again, not against best-sellers."
        if wins
        else "Keep best-sellers as the baseline, also where repeats count.",
        topic="accuracy",
    )


def _niche(scores: _Scores) -> Finding:
    best = scores.best("niche_ranking_score")
    niche = scores.of(best, "niche_ranking_score")
    beats_guess = niche["high"] is not None and niche["high"] < 0.5
    opening = "Better than by guessing." if beats_guess else "Not clearly better than by guessing."
    values = [scores.of(name, "ranking_score")["value"] for name in (best, BASELINE)]
    return Finding(
        "Can niche items be recommended?",
        f"{opening} Items with 1 to {NICHE_DEGREE} training links have "
        f"{scores.share_of_links('niche'):.1%} of the held-out links. Of the personal methods, "
        f"{best} ranks them best, at {stated(niche)}, where a guess gives 0.5. Over all items it "
        f"scores {values[0]:.3f}, and popularity {values[1]:.3f}.",
        advice="Read the two scores together: a method can lift niche items by lifting them all.",
    )


def _variety(scores: _Scores) -> Finding:
    best = scores.best("ndcg")
    own, base = (
        {name: scores.of(method, name)["value"] for name in ("personalisation", "coverage")}
        for method in (best, BASELINE)
    )
    return Finding(
        "How varied are the lists?",
        f"Under {best}, two users' top-{scores.k} lists differ in {own['personalisation']:.0%} of "
        f"their items, and the scored users' lists together reach {own['coverage']:.1%} of the "
        f"catalogue. Under popularity that is {base['personalisation']:.0%} and "
        f"{base['coverage']:.1%}.",
    )


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    settings = result.settings
    cited = {"hybrid": references.HYBRID, "ease": references.EASE}
    sources = [work for name, work in cited.items() if name in " ".join(settings["methods"])]
    candidates = "the whole catalogue" if settings["repeats"] else "all items new to the user"
    yield (
        f"Recommenders ({', '.join(settings['methods'])}){''.join(' ' + cite(s) for s in sources)} "
        f"were scored on {HELD_OUT[settings['split']].format(**settings)} by ranking {candidates}, "
        "with tied scores sharing their mean position."
    )
