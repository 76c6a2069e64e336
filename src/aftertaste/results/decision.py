"""What an analysis concluded. It is stored with the result, and reporting only words it."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["present", "negligible", "undecided", "caution"]


@dataclass(frozen=True)
class Decision:
    """The answer to one question, such as whether order matters."""

    verdict: Verdict
    reason: str  # a fixed word for the rule that gave the verdict, such as "not-recorded"
    about: tuple[str, ...] = ()  # what it names: the steps to build, or a method and its baseline
    estimate: float | None = None  # the effect that it rests on, with the 95% interval
    low: float | None = None
    high: float | None = None
