"""Which steps to advise: the cheapest set that comes within 5% of the full model on every task.

Only steps that the full model admits come into question: any other is a stand-in for a better one.
From the full model, the costliest step is dropped if the rest still come that close, and then the
next costliest. Of those that are left, any whose gain could be chance is dropped too.
It is a *close call* if a 95% interval leaves open whether a kept step gains those 5%, or whether
the set comes that close.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from aftertaste.evaluation.advice.models import STEPS, Models, without

_Row = tuple[str, str]  # a task and a step


@dataclass(frozen=True)
class Choice:
    steps: tuple[str, ...]  # after popularity, cheapest first
    needed: frozenset[_Row]  # each of them, on the tasks that show it
    unsure: frozenset[str]  # those that other users might not need
    runners_up: frozenset[_Row]  # on each task where the set may fall short, the best other step

    @property
    def close_calls(self) -> tuple[str, ...]:
        close = self.unsure | {step for _, step in self.runners_up}
        return tuple(step for step in STEPS if step in close)


def choose(tasks: Sequence[Models], alpha: float) -> Choice:
    used = [(x, step) for x in tasks for step in x.steps if x.lacking(step) is not x.full]
    kept = [step for step in STEPS if any(step == other for _, other in used)]
    for step in reversed(kept.copy()):
        # Where even the full model cannot spare a step, no smaller one need be trained.
        rests = (without(each, step) for each in (STEPS, kept))
        if all(x.shortfall(rest).value <= x.band for rest in rests for x in tasks):
            kept.remove(step)

    level = alpha / max(len(used), 1)  # Bonferroni's
    while True:
        p_values = {(x, step): _p_value(x, kept, step, level) for x in tasks for step in kept}
        least = {step: min(p_values[x, step] for x in tasks) for step in kept}
        if max(least.values(), default=0) <= level:
            break
        kept.remove(max(reversed(kept), key=least.__getitem__))
    needed = frozenset((x.test.task, step) for (x, step), p in p_values.items() if p <= level)
    unsure = frozenset(step for step in kept if not _is_surely_needed(tasks, kept, step))
    short = [task for task in tasks if task.shortfall(kept).high > task.band]
    runners_up = frozenset((task.test.task, _runner_up(task, kept)) for task in short)
    return Choice(tuple(kept), needed, unsure, runners_up)


def _p_value(task: Models, kept: list[str], step: str, level: float) -> float:
    """Of a step's gain beside the other kept ones, or 1 if they come close enough without it."""

    def beside(steps: Sequence[str]) -> float:
        gain, rest = task.gain(step, steps), without(steps, step)
        return gain.p_value() if gain.value > 0 and task.shortfall(rest).value > task.band else 1.0

    if step not in task.steps:
        return 1.0
    return p_value if (p_value := beside(STEPS)) <= level else beside(kept)


def _is_surely_needed(tasks: Sequence[Models], kept: list[str], step: str) -> bool:
    """By its own gain, since the kept steps may fall short of the full model with it too."""
    return any(x.gain(step, steps).low > x.band for steps in (STEPS, kept) for x in tasks)


def _runner_up(task: Models, kept: list[str]) -> str:
    others = (step for step in task.steps if step not in kept)
    return max(others, key=lambda step: task.gain(step, STEPS).high)
