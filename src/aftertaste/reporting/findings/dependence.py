"""What rewiring does to recommenders, and what the hybrid's λ trades."""

from collections.abc import Iterator

import polars as pl

from aftertaste.reporting.finding import Finding
from aftertaste.reporting.findings.accuracy import with_interval
from aftertaste.results import references
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed


def findings(result: Result) -> Iterator[Finding]:
    yield _reliance(result.summary, result.decisions["dependence"])
    method = "mass-diffusion"
    if method not in result.settings["methods"]:
        method = result.settings["methods"][-1]
    changes = result.tables["changes"].filter(method=method).drop_nulls("low")
    by_items = {row["items"]: row for row in changes.to_dicts()}
    if "niche" in by_items and "hot" in by_items:
        yield _robustness(method, by_items["niche"], by_items["hot"])
    if len(tradeoff := result.tables["tradeoff"].drop_nulls("personalisation")):
        yield _tradeoff(tradeoff, result.settings["k"])


def _reliance(summary: pl.DataFrame, decision: Decision) -> Finding:
    methods = decision.about
    most = summary.filter(method=methods[0]).row(0, named=True)
    if decision.reason == "worse":
        opening = (
            f"Yes: {listed(methods)} {'rank' if len(methods) > 1 else 'ranks'} worse without it."
        )
        short = (
            f"Yes: {len(methods)} of {len(summary)} rank worse without it. Under {most['method']}, "
            f"a held-out item falls from {most['ranking_score']:.0%} to "
            f"{most['rewired_ranking_score']:.0%} of the way down."
        )
    elif decision.reason == "no-worse":
        short = opening = "No: none ranks worse without it."
    else:
        short = opening = "Cannot tell: none is shown to rank worse without it."
    return Finding(
        "Do these methods depend on who chose what?",
        f"{opening} Rewiring the links, which keeps every degree, changes the ranking score (lower "
        f"is better) of {most['method']} by {with_interval(most, 'change', sign='+')}, from "
        f"{most['ranking_score']:.3f}.",
        decision.verdict,
        "What a method still scores on a rewired log needs nothing but popularity.",
        "dependence",
        short,
        "changes",
    )


def _robustness(method: str, niche: Row, hot: Row) -> Finding:
    opening = "Neither niche nor hot items clearly suffer more."
    for name, more, less in (("Niche", niche, hot), ("Hot", hot, niche)):
        if more["low"] > max(less["high"], 0):
            opening = f"{name} items suffer more."
    return Finding(
        "Which items suffer when real behaviour is lost?",
        f"{opening} Under {method}, rewiring changes the ranking score of niche items by "
        f"{with_interval(niche, 'change', sign='+')} from {niche['real']:.3f}, and that of "
        f"hot items by {with_interval(hot, 'change', sign='+')} from {hot['real']:.3f}.",
    )


def _tradeoff(tradeoff: pl.DataFrame, k: int) -> Finding:
    whole = tradeoff.sort("ranking_score", maintain_order=True).row(0, named=True)
    top = tradeoff.sort("ndcg", descending=True, maintain_order=True).row(0, named=True)
    return Finding(
        "Which λ suits the hybrid?",
        f"Of the {len(tradeoff)} values tried, {whole['lambda']:g} has the best ranking score "
        f"({whole['ranking_score']:.3f}, with a personalisation of {whole['personalisation']:.2f}) "
        f"and {top['lambda']:g} the best NDCG@{k} ({top['ndcg']:.3f}, with "
        f"{top['personalisation']:.2f}).",
        advice="These were picked on the held-out links, so confirm one on another split, as in "
        f"evaluate --method 'hybrid({top['lambda']:g})' --seed 1.",
    )


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    paper = cite(references.PATTERNS_PAPER)
    yield f"Recommenders were scored again as the links were rewired {paper}."
