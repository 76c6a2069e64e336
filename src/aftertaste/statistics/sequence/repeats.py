"""The share of a user's steps that take the same item again."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from aftertaste.inference.statistic import Measure
from aftertaste.inference.sums import defined_sums
from aftertaste.nulls.null import Null, Replicate
from aftertaste.runtime.arrays import Arrays
from aftertaste.statistics.sequence.blocks import Block, SequenceStatistic
from aftertaste.statistics.sequence.series import Categories, Repeats


class RepeatedSteps(SequenceStatistic):
    name, noun = "repeats", "the share of steps that repeat the item"
    question = "Do users take the same item twice running, beyond chance?"
    higher = "Users repeat the last item more"
    lower = "Users repeat the last item less"

    def nulls(self, offered: Sequence[Null]) -> Sequence[Null]:
        return [null for null in offered if null.name == "user"]

    def prepare(self, data: Block, null: Null) -> Measure:
        labels = data.items.astype(np.uint64) + np.uint64(1)
        return partial(_shares, Categories(data.starts, labels, Repeats.ignored(data.n_users)))


def _shares(items: Categories, replicate: Replicate) -> Arrays:
    return {"item": defined_sums(items.runs(replicate.order)[0])}
