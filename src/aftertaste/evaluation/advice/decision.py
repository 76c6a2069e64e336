"""What `advise` decides: the steps to build, and whether each step pays on any task."""

from collections.abc import Sequence

from aftertaste.inference.decision import Decisions
from aftertaste.inference.verdicts import overall
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result

_REASONS = {"present": "pays", "negligible": "small", "undecided": "unsure"}


def decide_advice(result: Result, steps: Sequence[str]) -> Decisions:
    """`steps` are all that the ladder has, in order, also those that this log could not test.

    `build` is about every step up to the last that pays, since that is the model that was measured.
    """
    gains = result.summary.remove(verdict="baseline")
    paying = gains.filter(verdict="present")["step"]
    advised = tuple(steps[: 1 + max(map(steps.index, paying), default=0)])
    verdict = overall(gains["verdict"]) if len(gains) else "negligible"
    reason = _REASONS[verdict]
    main_task = gains.filter(task=result.summary["task"][0])["verdict"]
    if verdict == "present" and "present" not in main_task:
        reason = "pays-in-visit-unsure-before" if "undecided" in main_task else "pays-in-visit-only"
    yield "build", Decision(verdict, reason, advised)
    for rows in gains.partition_by("step"):
        step, verdict = rows["step"][0], overall(rows["verdict"])
        yield f"gain/{step}", Decision(verdict, _REASONS[verdict], (step,))
