"""The first screen: each analysis's headline, and what calls for care."""

from collections.abc import Iterator

from aftertaste.reporting import analyses
from aftertaste.reporting.findings import evaluate, memory_headline, structure
from aftertaste.results.finding import Finding
from aftertaste.results.references import Cite
from aftertaste.results.result import Result

# These are answered even if the analysis was left out.
_QUESTIONS = {
    "memory": memory_headline.QUESTION,
    "structure": structure.QUESTION,
    "evaluate": evaluate.QUESTION,
}
_TOPICS = {"memory": "order", "structure": "taste", "evaluate": "accuracy"}
_CAREFUL = "What about this log should make me careful?"


def findings(result: Result) -> Iterator[Finding]:
    for name in (*_QUESTIONS, "repeats", "attribute"):
        if name in result.parts:
            yield from (each for each in analyses.findings(result.parts[name]) if each.topic)
        elif name in _QUESTIONS:
            answer = f"This log cannot say. {result.skipped[name]}"
            yield Finding(_QUESTIONS[name], answer, "undecided", topic=_TOPICS[name])
    yield _cautions(result.parts["describe"])


def _cautions(described: Result) -> Finding:
    cautions = [each for each in analyses.findings(described) if each.verdict == "caution"]
    if not cautions:
        return Finding(
            _CAREFUL,
            "Nothing stands out in the checks for tied or missing times, repeats, short "
            "histories, rare items and ids that look like bots.",
        )
    answer = " ".join(f"{each.question} {each.answer}" for each in cautions)
    return Finding(_CAREFUL, answer, "caution", " ".join(each.advice for each in cautions))


def methods_text(result: Result, cite: Cite) -> Iterator[str]:
    yield "The analyses share one 5% chance of any false finding."
