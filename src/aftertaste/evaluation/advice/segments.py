"""The same ladders, seen a segment at a time. No model is trained again."""

from collections.abc import Iterator

import numpy as np

from aftertaste.evaluation.advice.ladder import Ladder
from aftertaste.inference.differences import Question, contrasts
from aftertaste.inference.estimates import Observations
from aftertaste.inference.segments import FEWEST_USERS, Segments
from aftertaste.log.log import Log


def split_ladder(ladder: Ladder, segments: Segments, log: Log) -> dict[int, Ladder]:
    """The ladder of each segment that has enough users among the task's targets."""
    test = ladder.full.test
    of_links, users = segments.codes(log)[test.rows], test.users[test.targets.users()]
    return {
        segment: ladder.in_segment(of_links == segment)
        for segment in range(len(segments))
        if len(np.unique(users[of_links == segment])) >= FEWEST_USERS
    }


def questions(
    ladder: Ladder, by_segment: dict[int, Ladder], segments: Segments
) -> Iterator[Question]:
    """Whether each step's gain differs between the segments, the largest gain first."""
    if not by_segment:
        return
    test, k = ladder.full.test, ladder.full.k
    band = float(np.mean([each.band for each in by_segment.values()]))
    steps = enumerate(ladder.steps[1:], 1)
    for place, step in sorted(steps, key=lambda x: -x[1].model.over(x[1].before).value):
        parts = [each.steps[place] for each in by_segment.values()]
        gains = [part.model.ranks.ndcg(k) - part.before.ranks.ndcg(k) for part in parts]
        pooled = Observations(
            test.users[np.concatenate([gain.user for gain in gains])],
            np.concatenate([gain.value for gain in gains]),
            np.concatenate([gain.weight for gain in gains if gain.weight is not None]),
        )
        segment = np.repeat(np.fromiter(by_segment, np.int32), [len(gain) for gain in gains])
        items = np.concatenate([part.model.ranks.item for part in parts])
        yield Question(
            f"the gain in NDCG@{k} from {step.name} ({test.task})",
            contrasts(pooled, segment, len(segments), items if segments.level == "item" else None),
            band,
            names={"task": test.task, "step": step.name},
        )
