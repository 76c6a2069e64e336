"""The same ladders, seen a segment at a time. No model is trained again."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aftertaste.evaluation.advice.ladder import ScoredStep, worth_building
from aftertaste.inference.differences import Question, contrasts
from aftertaste.inference.estimates import Observations
from aftertaste.inference.segments import FEWEST_USERS, Segments
from aftertaste.log.log import Log


def split_ladder(
    ladder: list[ScoredStep], segments: Segments, log: Log
) -> dict[int, list[ScoredStep]]:
    """The ladder of each segment that has enough users among the task's targets."""
    experiment = ladder[0].experiment
    of_links = segments.codes(log)[experiment.test.rows]
    users = experiment.test.users[experiment.test.targets.users()]
    found = {}
    for segment in range(len(segments)):
        inside = of_links == segment
        if len(np.unique(users[inside])) >= FEWEST_USERS:
            steps: dict[ScoredStep | None, ScoredStep] = {}
            for step in ladder:
                ranks = (step.ranks if step.within is None else step.within).where(inside)
                steps[step] = replace(step, ranks=ranks, baseline=steps.get(step.baseline))
            found[segment] = list(steps.values())
    return found


def questions(
    ladder: list[ScoredStep], by_segment: dict[int, list[ScoredStep]], segments: Segments
) -> Iterator[Question]:
    """Whether each step's gain differs between the segments, the largest gain first."""
    if not by_segment:
        return
    experiment = ladder[0].experiment
    band = float(np.mean([worth_building(steps) for steps in by_segment.values()]))
    for place, step in sorted(enumerate(ladder[1:], 1), key=lambda each: -each[1].gain.mean()):
        parts = [steps[place] for steps in by_segment.values()]
        gains = [
            part.ranks.ndcg(part.k) - part.baseline_or_self.ranks.ndcg(part.k) for part in parts
        ]
        pooled = Observations(
            experiment.test.users[np.concatenate([gain.user for gain in gains])],
            np.concatenate([gain.value for gain in gains]),
            np.concatenate([gain.weight for gain in gains if gain.weight is not None]),
        )
        segment = np.repeat(np.fromiter(by_segment, np.int32), [len(gain) for gain in gains])
        items = np.concatenate([part.ranks.item for part in parts])
        yield Question(
            f"the gain in NDCG@{step.k} from {step.name} ({experiment.task})",
            contrasts(pooled, segment, len(segments), items if segments.level == "item" else None),
            band,
            names={"task": experiment.task, "step": step.name},
        )
