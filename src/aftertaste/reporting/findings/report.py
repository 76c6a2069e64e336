"""A report's answers, and the short form that opens its page and fills the terminal.

A *headline* is a finding with a `topic`. The report gives its parts' headlines in a fixed order:
what to build, taste, order, segments, any others, and last all cautions as one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from aftertaste.inference.decision import REPORT_TOPICS
from aftertaste.reporting import analyses
from aftertaste.reporting.finding import Finding
from aftertaste.reporting.findings import advise, segments
from aftertaste.results.references import Cite
from aftertaste.results.result import Result

_QUESTIONS = {
    "build": advise.QUESTION,
    "taste": "Do users have a lasting taste?",
    "order": "Does order matter?",
}
_CAREFUL = "What about this log should make me careful?"
_MOST_CAUTIONS = 3
# To a shop an order is a purchase, and the advice calls a session a visit.
_PLAIN_WORDS = {"order": "sequence", "Order": "Sequence", "session": "visit", "sessions": "visits"}


@dataclass(frozen=True)
class ShortForm:
    """Under 150 plain words."""

    decision: str
    evidence: str
    lines: dict[str, tuple[str, str]]  # a topic -> its label, and one line


def findings(result: Result) -> Iterator[Finding]:
    """The parts' headlines. Their charts are named as `plot` names them, such as advise/ladder."""
    headlines = [
        replace(each, chart=f"{name}/{each.chart}" if each.chart else "")
        for name, part in result.parts.items()
        for each in analyses.findings(part)
        if each.topic and each.topic != "reading"
    ]
    for topic in REPORT_TOPICS:
        found = next((each for each in headlines if each.topic == topic), None)
        found = found or _left_out(topic, result)
        yield found if topic == "build" else _with_measured_advice(found, result)
    if "segments" in result.decisions:
        yield _segments(result)
    rest = [each for each in headlines if each.topic not in (*_QUESTIONS, "segments", "caution")]
    first_with: dict[str, Finding] = {}  # both evaluations find a leak
    for each in rest:
        first_with.setdefault(each.answer, each)
    yield from first_with.values()
    leaks = any(each.topic == "leak" for each in headlines)
    yield _cautions([each for each in headlines if each.topic == "caution"], leaks)


def short_form(result: Result) -> ShortForm:
    found = list(findings(result))
    build, taste, order = found[:3]
    lines = {"taste": ("Taste", _line(taste, result))}
    lines["order"] = "Sequence", _plainly(_line(order, result))
    lines |= {x.topic: (x.question, _briefly(x)) for x in found if x.topic == "segments"}
    leaks = [_briefly(each) for each in found if each.topic == "leak" and each.verdict != "info"]
    if "session" in result.log.get("roles", {}) and result.settings.get("ties") != "file":
        leaks = []  # a till's order within a basket is a shop's nature, and was not used
    cautions = [found[-1].short] if found[-1].verdict == "caution" or not leaks else []
    lines["caution"] = "Take care", _plainly(" ".join([*leaks[:1], *cautions]))
    evidence = advise.how_sure(result.parts["advise"]) if "advise" in result.parts else ""
    return ShortForm(build.short, evidence, lines)


def methods_text(result: Result, cite: Cite) -> Iterator[str]:
    yield "The analyses share one 5% chance of any false finding."


def _segments(result: Result) -> Finding:
    """The finding of the part that decided, with the measures of all the parts."""
    split = {name: part for name, part in result.parts.items() if "segments" in part.decisions}
    decision = result.decisions["segments"]
    name = next(name for name, part in split.items() if part.decisions["segments"] == decision)
    found = segments.headline(split.pop(name), list(split.values()))
    return replace(found, chart=found.chart and f"{name}/{found.chart}")


def _left_out(topic: str, result: Result) -> Finding:
    decision = result.decisions[topic]
    short = {
        "build": "What to build was not measured on this log.",
        "taste": "Cannot tell from this log.",
        "order": "Cannot tell: the log does not show enough of the order of choices.",
    }[topic]
    answer = f"This log cannot say. {result.skipped[decision.about[0]]}"
    return Finding(_QUESTIONS[topic], answer, decision.verdict, topic=topic, short=short)


def _with_measured_advice(pattern: Finding, result: Result) -> Finding:
    """Alone, a test can only point to `advise`. Here its measurement is at hand."""
    if "advise" not in result.parts or pattern.verdict != "present":
        return pattern
    return replace(pattern, advice=advise.worth_of(pattern.topic, result.parts["advise"]))


def _plainly(text: str) -> str:
    return re.sub(r"\w+", lambda word: _PLAIN_WORDS.get(word[0], word[0]), text)


def _briefly(finding: Finding) -> str:
    return finding.short or finding.answer.partition(". ")[0].rstrip(".") + "."


def _line(pattern: Finding, result: Result) -> str:
    """A pattern can be real and not pay, and a signal can pay for another reason: say which."""
    if "advise" not in result.parts:
        return _briefly(pattern)
    gain = result.parts["advise"].decisions.get(f"gain/{pattern.topic}")
    gains = gain.verdict if gain else "undecided"
    remark = ""
    if pattern.verdict == "present" and gains == "negligible":
        covered = gain and gain.reason == "covered"
        remark = " The advice above collects its gain." if covered else " It adds little to a list."
    elif pattern.verdict == "present" and gains == "undecided":
        remark = " A gain from it is not sure."
    elif pattern.verdict != "present" and gains == "present":
        which = "earlier" if pattern.topic == "taste" else "latest"
        remark = f" A user's {which} choices improve a list all the same, for other reasons."
    return _briefly(pattern) + remark


def _cautions(cautions: list[Finding], leaks: bool) -> Finding:
    if not cautions:
        short = f"Nothing {'else ' * leaks}stands out"
        answer = (
            f"{short} in the checks for missing times, repeats, short histories, rare items and "
            "ids that look like bots."
        )
        return Finding(_CAREFUL, answer, topic="caution", short=f"{short}.")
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
