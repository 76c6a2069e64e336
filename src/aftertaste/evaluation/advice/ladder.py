"""A task's ladder: the advised steps one on top of the other, and then the rest, each added last.

So no step that is left out takes credit for what an advised one does better.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from aftertaste.evaluation.advice.choice import Choice
from aftertaste.evaluation.advice.models import WORTH_BUILDING, Models, Scored
from aftertaste.evaluation.metrics import item_classes
from aftertaste.inference.estimates import UNIT, Estimate, table
from aftertaste.inference.verdicts import verdicts
from aftertaste.runtime.arrays import Bools

_FEWEST_LINKS = 30  # of a kind of item that gets figures of its own
_FEWEST_HITS = 100  # lists that hold a target; with fewer, accuracy itself is known to ±20% only


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    model: Scored
    before: Scored  # the same model without the step; for popularity, the model itself
    alone: Scored  # with popularity and this step only
    lacking: Scored  # with every other step


@dataclass(frozen=True, eq=False)
class Ladder:
    steps: list[Step]  # popularity comes first
    full: Scored

    @classmethod
    def of(cls, task: Models, advised: Sequence[str]) -> "Ladder":
        advised = [step for step in advised if step in task.steps]
        plain, *rising = task.with_each([advised[:last] for last in range(len(advised) + 1)])
        pairs = dict(zip(advised, zip(rising, [plain, *rising], strict=False), strict=True))
        pairs |= {x: (task.full, task.lacking(x)) for x in task.steps if x not in advised}
        steps = [Step(x, *pair, task.with_steps([x]), task.lacking(x)) for x, pair in pairs.items()]
        return cls([Step("popularity", plain, plain, plain, task.full), *steps], task.full)

    @property
    def band(self) -> float:
        return WORTH_BUILDING * self.full.ndcg.mean()

    def in_segment(self, links: Bools) -> "Ladder":
        def part(step: Step) -> Step:
            models = step.model, step.before, step.alone, step.lacking
            return Step(step.name, *(each.in_segment(links) for each in models))

        return Ladder(list(map(part, self.steps)), self.full.in_segment(links))


def summary(ladders: Sequence[Ladder], alpha: float, choice: Choice | None = None) -> pl.DataFrame:
    """A row a step. With a `choice`, its steps are the `present` ones."""
    steps = [(ladder, step) for ladder in ladders for step in ladder.steps]
    gains = [Estimate() if x.name == "popularity" else x.model.over(x.before) for _, x in steps]
    tests = verdicts(gains, [ladder.band for ladder, _ in steps], alpha, gain_only=True)
    rows = table(
        _row(ladder, step, gain)
        | test
        | {"verdict": _verdict(ladder, step, test["verdict"], choice)}
        for (ladder, step), gain, test in zip(steps, gains, tests.to_dicts(), strict=True)
    ).cast({"p_value": pl.Float64})
    first = "task", "step", "value", "gain", "gain_low", "gain_high", "verdict"
    return rows.select(*first, pl.exclude(first))


def _verdict(ladder: Ladder, step: Step, tested: str, choice: Choice | None) -> str:
    if step.name == "popularity":
        return "baseline"
    if choice is not None:
        row = ladder.full.test.task, step.name
        if row in choice.needed:
            return "present"
        if row in choice.runners_up or (tested == "present" and step.name not in choice.steps):
            return "undecided"
    if tested == "negligible" and ladder.full.metric("hit_rate").value.sum() < _FEWEST_HITS:
        return "undecided"
    return tested


def _row(ladder: Ladder, step: Step, gain: Estimate) -> dict[str, Any]:
    ndcg, alone, last = step.model.ndcg, Estimate(), Estimate()
    if step.name != "popularity":
        alone, last = step.alone.over(ladder.steps[0].model), ladder.full.over(step.lacking)
    return (
        {"task": ladder.full.test.task, "step": step.name}
        | ndcg.estimate().columns("value", "value_", UNIT)
        | gain.columns("gain", "gain_")
        | alone.columns("gain_alone", "gain_alone_")
        | last.columns("gain_last", "gain_last_")
        | {"band": ladder.band, "hit_rate": step.model.metric("hit_rate").mean()}
        | {"requests": len(ndcg), "users": len(np.unique(ndcg.user))}
    )


def by_kind_of_item(ladder: Ladder, repeats: bool) -> Iterator[dict[str, Any]]:
    """For repeated, new, niche and hot items: the share that each step's lists hold."""
    test = ladder.full.test
    classes = item_classes(test.training.links.item_degrees)
    kinds = {name: classes[name][test.targets.items] for name in ("niche", "hot")}
    if repeats:
        again = test.targets_repeated
        kinds = {"repeated": again, "new": ~again} | kinds
    for kind, links in kinds.items():
        for step in ladder.steps if links.sum() >= _FEWEST_LINKS else ():
            hits = step.model.hits(links)
            row = {"task": test.task, "items": kind, "share": links.mean(), "step": step.name}
            row |= hits.estimate().columns("recall", "recall_", UNIT)
            if step.name != "popularity":
                row |= (hits - step.before.hits(links)).estimate().columns("gain", "gain_")
            yield row
