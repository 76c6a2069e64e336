"""Whether there is taste beyond popularity, what form it takes, and how far the nulls mixed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from aftertaste.reporting.findings.null_test import listed_methods, with_listed
from aftertaste.results import references
from aftertaste.results.finding import Finding, Verdict, effect, within_strata
from aftertaste.results.result import Result

_Test = Mapping[str, Any]

_MOSTLY = 0.5
QUESTION = "Is there taste beyond popularity?"

# In the order in which the headline prefers them: name, then what higher and lower mean.
_WORDS = {
    "user_inter_similarity": (
        "users' inter-similarity",
        "The items that one user chooses share more users",
        "The items that one user chooses share fewer users",
    ),
    "item_inter_similarity": (
        "items' inter-similarity",
        "The users of one item have more items in common",
        "The users of one item have fewer items in common",
    ),
    "taste_diversity": (
        "taste diversity",
        "Users differ more in how popular their choices are",
        "Users differ less in how popular their choices are",
    ),
}
_QUESTIONS = {
    "user_inter_similarity": "Do a user's items belong together?",
    "item_inter_similarity": "Do an item's users resemble each other?",
    "taste_diversity": "Do some users seek hits, and others niches?",
}
_EXPLAINS = {
    "rewired": "popularity explains",
    "windowed": "popularity and its trends explain",
    "finely-windowed": "popularity and even its brief trends explain",
}


@with_listed
def findings(result: Result) -> Iterator[Finding]:
    rows = pl.concat([result.summary, result.tables["finer_windows"]])
    tests = {name: rows.filter(statistic=name).to_dicts() for name in _WORDS}
    yield _headline(result, tests)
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


def _headline(result: Result, tests: Mapping[str, Sequence[_Test]]) -> Finding:
    """Only a statistic above its nulls is taste: independent choices by popularity lower some."""
    strictest = [own[-1] for own in tests.values() if own[-1]["note"] is None]
    beyond = [own[-1] for own in tests.values() if _verdict(own) == "present"]
    within = f" within each {result.settings['strata']}" if result.settings["strata"] else ""
    verdict: Verdict = "undecided"
    higher = [test for test in beyond if test["effect"] > 0]
    explained = {name: _explained_by_trends(own) for name, own in tests.items()}
    if higher and min(explained[test["statistic"]] for test in higher) > _MOSTLY:
        answer = (
            f"Not clearly: trends explain {explained[higher[0]['statistic']]:.0%} of what sets "
            f"the log apart{within}. Beyond them, {_size(higher[0])}. Users who exhaust the few "
            "items in fashion leave such a trace too."
        )
        advice = "Run attribute, to see whether a model gains anything from taste beyond trends."
    elif higher:
        verdict = "present"
        answer = f"Yes. {_meaning(higher[0])}{within}: {_size(higher[0])}."
        if "windowed" in result.skipped:
            answer += f" {result.skipped['windowed']}"
        advice = "Personalising has something to work with: evaluate measures its gain."
    elif strictest:
        if all(_verdict(own) != "undecided" for own in tests.values()):
            verdict = "negligible"
        opening = "No" if verdict == "negligible" else "None is shown"
        sizes = "; ".join(f"{_WORDS[test['statistic']][0]} {effect(test)}" for test in strictest)
        answer = f"{opening}. Against what {_EXPLAINS[strictest[0]['null']]}{within}: {sizes}."
        if beyond:
            answer += " What is clearly different is lower, where taste would raise it."
        if trends := any(map(_shows_trends, tests.values())):
            answer += " Trends set the log apart from a fully rewired one."
        advice = _advice_without_taste(verdict, trends)
    else:
        answer = f"This log cannot tell. {tests['taste_diversity'][-1]['note']}"
        advice = "The test needs several users, with different items that they could exchange."
    return Finding(QUESTION, answer, verdict, advice, topic="taste")


def _explained_by_trends(tests: Sequence[_Test]) -> float:
    """The share of the excess over the rewired null that the strictest null has too."""
    rewired, strictest = tests[0], tests[-1]
    if strictest["note"] is not None or not _shows_trends(tests):
        return 0.0
    excess = rewired["observed"] - rewired["null_mean"]
    return (strictest["null_mean"] - rewired["null_mean"]) / excess


def _shows_trends(tests: Sequence[_Test]) -> bool:
    """Whether the log lies above the rewired null, and so does the mean of a windowed one."""
    rewired, strictest = tests[0], tests[-1]
    above = rewired["verdict"] == "present" and rewired["effect"] > 0
    return bool(above and strictest["null_mean"] > rewired["null_high"])


def _advice_without_taste(verdict: Verdict, trends: bool) -> str:
    baseline = "a list of recent best-sellers" if trends else "a best-seller list"
    if verdict == "negligible":
        return f"Start from {baseline}, and make any personalised model prove that it does better."
    return f"These statistics cannot settle it. Compare models with {baseline}."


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


def _size(test: _Test) -> str:
    values = f"{_number(test['observed'])} against {_number(test['null_mean'])}"
    return f"{_WORDS[test['statistic']][0]} is {values}, or {effect(test)}"


def _number(value: float) -> str:
    return f"{value:,.1f}" if value >= 10 else f"{value:.3f}"


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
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
