"""What rewiring does to recommenders, and what the hybrid's λ trades."""

from collections.abc import Iterator

import polars as pl

from aftertaste.reporting.findings.accuracy import Row, stated
from aftertaste.results import references
from aftertaste.results.finding import Finding, listed
from aftertaste.results.result import Result


def findings(result: Result) -> Iterator[Finding]:
    yield _reliance(result.summary)
    method = "mass-diffusion"
    if method not in result.settings["methods"]:
        method = result.settings["methods"][-1]
    changes = result.tables["changes"].filter(method=method).drop_nulls("low")
    by_items = {row["items"]: row for row in changes.to_dicts()}
    if "niche" in by_items and "hot" in by_items:
        yield _robustness(method, by_items["niche"], by_items["hot"])
    if len(tradeoff := result.tables["tradeoff"].drop_nulls("personalisation")):
        yield _tradeoff(tradeoff, result.settings["k"])


def _reliance(summary: pl.DataFrame) -> Finding:
    losers = summary.filter(pl.col("change") > 0, verdict="present")["method"].to_list()
    opening = f"Yes: {listed(losers)} {'get' if len(losers) > 1 else 'gets'} worse without it."
    verdict = "negligible" if (summary["verdict"] == "negligible").all() else "undecided"
    changes = [
        f"{row['method']} by {stated(row, 'change', sign='+')} from {row['ranking_score']:.3f}"
        for row in summary.to_dicts()
    ]
    return Finding(
        "Do these methods depend on who chose what?",
        f"{opening if losers else 'None is shown to get worse without it.'} Rewiring the links, "
        f"which keeps every degree, changes the ranking score (lower is better) of "
        f"{listed(changes)}.",
        "present" if losers else verdict,  # type: ignore[arg-type]
        "Test a model on a rewired log too: what it still scores there needs no personal taste.",
    )


def _robustness(method: str, niche: Row, hot: Row) -> Finding:
    opening = "Neither niche nor hot items clearly suffer more."
    for name, more, less in (("Niche", niche, hot), ("Hot", hot, niche)):
        if more["low"] > max(less["high"], 0):
            opening = f"{name} items suffer more."
    return Finding(
        "Which items suffer when real behaviour is lost?",
        f"{opening} Under {method}, rewiring changes the ranking score of niche items by "
        f"{stated(niche, 'change', sign='+')} from {niche['real']:.3f}, and that of hot items by "
        f"{stated(hot, 'change', sign='+')} from {hot['real']:.3f}.",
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
