"""A tail fit in words."""

import math
from collections.abc import Iterator

import polars as pl

from aftertaste.inference.estimates import Estimate
from aftertaste.reporting.finding import MISFIT_LABELS, Finding, interval, p_clause
from aftertaste.results import references
from aftertaste.results.result import Result

_LAWS = {
    "geometric": "a geometric law",
    "geometric-mixture": "a mixture of two geometric laws",
    "lognormal": "a lognormal law",
    "truncated-power-law": "a truncated power law",
}
_NOT_ONE = "Call the tail heavy if it is, but do not quote the exponent as a law."
# The decision's reason -> the short answer, and the advice.
_WORDING = {
    "rejected": ("No: the bootstrap rejects it.", _NOT_ONE),
    "outdone": ("No: another law fits better.", _NOT_ONE),
    "plausible": (
        "It may be: the bootstrap does not reject it, and no rival fits better.",
        "Report the exponent with the value where the tail starts.",
    ),
    "undecided": (
        "The evidence is too weak to say.",
        "Do not call it a power law on this evidence.",
    ),
}


def findings(result: Result) -> Iterator[Finding]:
    fit, misfit = result.summary.row(0, named=True), result.decisions["misfit"]
    opening, advice = _WORDING[misfit.reason]
    exponent = Estimate(fit["alpha"], fit["alpha_error"], math.inf)
    alpha = interval(exponent.value, max(exponent.low, 1), exponent.high, ".2f")
    test = "untested" if fit["p_value"] is None else p_clause(fit["p_value"])
    best = (
        f"The best power law has the exponent {alpha} and covers the {fit['n_tail']:,} of "
        f"{fit['n']:,} values from {fit['x_min']:,} up (KS distance {fit['ks']:.2g}, {test})."
    )
    answer = " ".join([opening, best, *_against_rivals(result.tables["ratios"])])
    yield Finding("Is the tail a power law?", answer, MISFIT_LABELS[misfit.verdict], advice)


def _against_rivals(ratios: pl.DataFrame) -> Iterator[str]:
    outcomes = {
        "It fits worse than": pl.col("favours") == pl.col("rival"),
        "It fits better than": pl.col("favours") == "power-law",
        "It cannot be told from": pl.col("favours") == "neither",
    }
    for opening, outcome in outcomes.items():
        if laws := [_LAWS[rival] for rival in ratios.filter(outcome)["rival"]]:
            yield f"{opening} {' or '.join(laws)}."


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    yield (
        "Power laws were fitted by discrete maximum likelihood with a scan of the lower bound, and "
        f"tested by a bootstrap that refits {cite(references.POWER_LAWS)}."
    )
