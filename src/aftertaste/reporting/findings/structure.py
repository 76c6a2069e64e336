"""Whether there is taste, how the network differs from its nulls, and how far those mixed."""

from collections.abc import Iterator

import polars as pl

from aftertaste.reporting.finding import Finding, capital, effect, within_strata
from aftertaste.reporting.findings import taste
from aftertaste.reporting.findings.null_test import (
    added_headline,
    answered,
    built_in_part,
    listed_methods,
    tests_to_word,
    words_of,
)
from aftertaste.results import references
from aftertaste.results.result import Result

_STATISTICS = "user_inter_similarity", "item_inter_similarity", "taste_diversity"
_EXPLAINS = {
    "rewired": "popularity explains",
    "windowed": "popularity and its trends explain",
    "finely-windowed": "popularity and even its brief trends explain",
}


def findings(result: Result) -> Iterator[Finding]:
    built_in = built_in_part(result)
    if len(built_in.summary):
        yield added_headline(result, "taste", taste.QUESTION) or taste.headline(built_in)
        for name in _STATISTICS:
            yield from _statistic(built_in, name)
        yield from _mixing(result)
    yield from (test.finding() for test in tests_to_word(result))


def _statistic(result: Result, name: str) -> Iterator[Finding]:
    decision = result.decisions[name]
    if decision.reason == "untested":
        return
    tests = pl.concat([result.summary, result.tables["finer_windows"]]).filter(statistic=name)
    words, explains = words_of(result, name), _EXPLAINS[tests["null"][-1]]
    against = " and ".join(
        f"{effect(each)} against the {each['null']} null's {_number(each['null_mean'])}"
        for each in tests.drop_nulls("effect").to_dicts()
    )
    detail = f"{capital(words['noun'])} is {_number(tests['observed'][-1])}: {against}."
    if decision.verdict == "present":
        detail = f"{words[decision.reason]} than {explains}. {detail}"
    yield answered(words["question"], decision, detail, small=f"No more than {explains}.")


def _mixing(result: Result) -> Iterator[Finding]:
    unmixed = result.tables["mixing"].filter(~pl.col("mixed"))["null"].unique(maintain_order=True)
    if len(unmixed):
        yield Finding(
            "Were the null networks fully mixed?",
            f"No. Under the {' and the '.join(unmixed)} null, the overlap with the log was still "
            "falling when rewiring stopped, so effects may be understated.",
            "caution",
            "Run again with a --swaps-per-link well above the one in the notes.",
        )


def _number(value: float) -> str:
    return f"{value:,.1f}" if value >= 10 else f"{value:.3f}"


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    yield from taste.methods_text(result)
    settings = result.settings
    lowest, swaps = settings["min_rating"], settings["swaps_per_link"]
    rated = "" if lowest is None else f" rated {lowest:g} or more"
    yield f"A link is a distinct user-item pair{rated}."
    how = "until mixed" if swaps is None else f"by {swaps:g} attempted swaps a link"
    windowed = "" if "windowed" in result.skipped else ", and as many rewired within time windows"
    yield (
        f"Taste diversity and inter-similarity {cite(references.PATTERNS_PAPER)} were "
        f"compared with {settings['replicates']} networks of the same degrees, rewired {how}"
        f"{within_strata(settings)}{windowed}, by t prediction intervals corrected for the number "
        "of tests."
    )
    yield from listed_methods(result)
