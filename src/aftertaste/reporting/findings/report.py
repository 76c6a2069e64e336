"""A report's answers, and the short form that opens its page and fills the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from aftertaste.reporting import analyses
from aftertaste.reporting.analyses import without_segments
from aftertaste.reporting.findings import advise
from aftertaste.results.finding import Finding
from aftertaste.results.references import Cite
from aftertaste.results.result import Result

# These are answered even if their analysis was left out: topic -> analysis and question.
_ALWAYS = {
    "build": ("advise", advise.QUESTION),
    "taste": ("structure", "Do users have a lasting taste?"),
    "order": ("memory", "Does order matter?"),
}
_CAREFUL = "What about this log should make me careful?"
_NOT_MEASURED = "It was saved before gains were measured; run the report again."
_MOST_CAUTIONS = 3


@dataclass(frozen=True)
class ShortForm:
    """Under 150 plain words."""

    decision: str
    evidence: str
    lines: dict[str, str]  # a label -> one line


def findings(result: Result) -> Iterator[Finding]:
    """The parts' headlines. Their charts are named as `plot` names them, such as advise/ladder."""
    headlines = [
        replace(each, chart=f"{name}/{each.chart}" if each.chart else "")
        for name, part in result.parts.items()
        for each in analyses.findings(part)
        if each.topic and each.topic != "reading"
    ]
    for topic, (name, question) in _ALWAYS.items():
        why = result.skipped.get(name, _NOT_MEASURED)
        unanswered = Finding(
            question, f"This log cannot say. {why}", "undecided", topic=topic, short=_cannot(topic)
        )
        found = next((each for each in headlines if each.topic == topic), unanswered)
        yield found if topic == "build" else _with_measured_advice(found, result)
    by_segment = [each for each in headlines if each.topic == "segments"]
    yield from sorted(by_segment, key=lambda each: each.verdict != "present")[:1]
    rest = [each for each in headlines if each.topic not in (*_ALWAYS, "segments", "caution")]
    yield from {each.answer: each for each in rest}.values()  # both evaluations find a leak
    yield _cautions([each for each in headlines if each.topic == "caution"])


def short_form(result: Result) -> ShortForm:
    found = list(findings(result))
    build, taste, order = found[:3]
    lines = {each.topic.capitalize(): _line(each, result) for each in (taste, order)}
    lines |= {each.question: _briefly(each) for each in found if each.topic == "segments"}
    leaks = [_briefly(each) for each in found if each.topic == "leak" and each.verdict != "info"]
    if "session" in result.log.get("roles", {}) and result.settings.get("ties") != "file":
        leaks = []  # a till's order within a basket is a shop's nature, and was not used
    cautions = [found[-1].short] if found[-1].verdict == "caution" or not leaks else []
    lines["Take care"] = " ".join([*leaks[:1], *cautions])
    evidence = (
        advise.evidence(without_segments(result.parts["advise"]))
        if "advise" in result.parts
        else ""
    )
    return ShortForm(build.short, evidence, lines)


def methods_text(result: Result, cite: Cite) -> Iterator[str]:
    yield "The analyses share one 5% chance of any false finding."


def _cannot(topic: str) -> str:
    return {
        "build": "What to build was not measured on this log.",
        "order": "Cannot tell: the log does not show enough of the order of choices.",
    }.get(topic, "Cannot tell from this log.")


def _with_measured_advice(pattern: Finding, result: Result) -> Finding:
    """Alone, a test can only point to `advise`. Here its measurement is at hand."""
    if "advise" not in result.parts or pattern.verdict != "present":
        return pattern
    return replace(pattern, advice=advise.worth_of(pattern.topic, result.parts["advise"]))


def _briefly(finding: Finding) -> str:
    return finding.short or finding.answer.partition(". ")[0].rstrip(".") + "."


def _line(pattern: Finding, result: Result) -> str:
    """A pattern can be real and not pay, and a signal can pay for another reason: say which."""
    if "advise" not in result.parts:
        return _briefly(pattern)
    gains = (
        without_segments(result.parts["advise"])
        .summary.filter(step=pattern.topic)["verdict"]
        .to_list()
    )
    remark = ""
    if pattern.verdict == "present" and "present" not in gains:
        little = gains and "undecided" not in gains
        remark = " It adds little to a list." if little else " A gain from it is not sure."
    elif pattern.verdict != "present" and "present" in gains:
        which = "earlier" if pattern.topic == "taste" else "latest"
        remark = f" A user's {which} choices improve a list all the same."
    return _briefly(pattern) + remark


def _cautions(cautions: list[Finding]) -> Finding:
    if not cautions:
        answer = (
            "Nothing stands out in the checks for tied or missing times, repeats, short "
            "histories, rare items and ids that look like bots."
        )
        return Finding(_CAREFUL, answer, topic="caution", short="Nothing stands out.")
    shorts = [each.short or each.question for each in cautions]
    more = f" And {len(shorts) - _MOST_CAUTIONS} more, below." * (len(shorts) > _MOST_CAUTIONS)
    return Finding(
        _CAREFUL,
        " ".join(f"{each.question} {each.answer}" for each in cautions),
        "caution",
        " ".join(each.advice for each in cautions),
        topic="caution",
        short=" ".join(shorts[:_MOST_CAUTIONS]) + more,
    )
