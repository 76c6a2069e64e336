"""One answer in plain language, and the wording of numbers that all share.

A finding only words its result. Its verdict is that of a stored `Decision`, which the analysis
has made: see `inference/decision.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from aftertaste.results.decision import Verdict

Label = Verdict | Literal["info"]

# Of the decision whether data depart from a model: if they do, that is a warning.
MISFIT_LABELS: dict[Verdict, Label] = {
    "present": "caution",
    "negligible": "info",
    "undecided": "undecided",
}


@dataclass(frozen=True)
class Finding:
    """Plain text, never markup. Every sentence follows from the result that it was worded from."""

    question: str
    answer: str  # opens with the short answer, and carries its number and interval
    verdict: Label = "info"  # its decision's, unless it is a warning or plain information
    advice: str = ""  # what to do about it
    topic: str = ""  # such as "order": makes it a headline, and names its row of `Result.answers`
    short: str = ""  # the answer in about twenty plain words, for the report's first screen
    chart: str = ""  # the name of the result's chart that stands beside it


def interval(value: float, low: float | None, high: float | None, form: str = ".3f") -> str:
    """Such as "0.193 (0.188 to 0.198)"."""
    text = f"{value:{form}}"
    if low is not None and high is not None:
        text += f" ({low:{form}} to {high:{form}})"
    return text.replace("-", "−")


def effect(test: Mapping[str, Any]) -> str:
    """A test row's effect over its null, with the 95% interval."""
    form = "+.1%" if test["relative"] else "+.3f"
    return interval(test["effect"], test["effect_low"], test["effect_high"], form)


def p_cell(p_value: float | None) -> str:
    """A p-value in a table."""
    return "–" if p_value is None else "< 0.001" if p_value < 0.001 else f"{p_value:.2g}"


def p_clause(p_value: float) -> str:
    """Such as "p = 0.03" or "p < 0.001"."""
    return f"p {text}" if (text := p_cell(p_value)).startswith("<") else f"p = {text}"


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest alone, which may be a user's text."""
    return text[:1].upper() + text[1:]


def within_strata(settings: Mapping[str, Any]) -> str:
    column = settings["strata"]
    return f" inside each value of {column}" if column else ""
