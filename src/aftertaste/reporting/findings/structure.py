"""Whether there is taste, how the network differs from its nulls, and how far those mixed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from aftertaste.reporting.findings import taste
from aftertaste.reporting.findings.null_test import listed_methods, with_listed
from aftertaste.results import references
from aftertaste.results.finding import Finding, Verdict, effect, within_strata
from aftertaste.results.result import Result
from aftertaste.statistics.network.inter_similarity import ItemInterSimilarity, UserInterSimilarity
from aftertaste.statistics.network.taste_diversity import TasteDiversity

_Test = Mapping[str, Any]

_STATISTICS = UserInterSimilarity, ItemInterSimilarity, TasteDiversity
# Each statistic's name, then what higher and lower mean.
_WORDS = {each.name: (each.noun, each.higher, each.lower) for each in _STATISTICS}
_QUESTIONS = {each.name: each.question for each in _STATISTICS}
_EXPLAINS = {
    "rewired": "popularity explains",
    "windowed": "popularity and its trends explain",
    "finely-windowed": "popularity and even its brief trends explain",
}


@with_listed
def findings(result: Result) -> Iterator[Finding]:
    rows = pl.concat([result.summary, result.tables["finer_windows"]])
    tests = {name: rows.filter(statistic=name).to_dicts() for name in _WORDS}
    yield taste.headline(result)
    for name, own in tests.items():
        if own[-1]["note"] is None:
            yield _statistic(name, own)
    unmixed = result.tables["mixing"].filter(~pl.col("mixed"))["null"].unique(maintain_order=True)
    if len(unmixed):
        yield Finding(
            "Were the null networks fully mixed?",
            f"No. Under the {' and the '.join(unmixed)} null, the overlap with the log was still "
            "falling when rewiring stopped, so effects may be understated.",
            "caution",
            "Run again with a --swaps-per-link well above the one in the notes.",
        )


def _verdict(tests: Sequence[_Test]) -> Verdict:
    """Present if the statistic lies beyond every null, on the same side of each."""
    if all(test["verdict"] == "present" for test in tests):
        return "present" if tests[0]["effect"] * tests[-1]["effect"] > 0 else "undecided"
    return "negligible" if tests[-1]["verdict"] == "negligible" else "undecided"


def _statistic(name: str, tests: Sequence[_Test]) -> Finding:
    verdict, test = _verdict(tests), tests[-1]
    if verdict == "present":
        opening = f"{'Yes' if test['effect'] > 0 else 'No, the reverse'}. {_meaning(test)}."
    elif verdict == "negligible":
        opening = f"No more than {_EXPLAINS[test['null']]}."
    else:
        opening = "Undecided."
    against = " and ".join(
        f"{effect(each)} against the {each['null']} null's {_number(each['null_mean'])}"
        for each in tests
        if each["effect"] is not None
    )
    label = _WORDS[name][0].capitalize()
    answer = f"{opening} {label} is {_number(test['observed'])}"
    return Finding(_QUESTIONS[name], f"{answer}: {against}." if against else f"{answer}.", verdict)


def _meaning(test: _Test) -> str:
    _, higher, lower = _WORDS[test["statistic"]]
    return f"{higher if test['effect'] > 0 else lower} than {_EXPLAINS[test['null']]}"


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
