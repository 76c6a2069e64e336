"""The share of a user's steps that take the same item again."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from aftertaste.inference.statistic import Measure
from aftertaste.inference.sums import defined_sums
from aftertaste.nulls.null import Null, Replicate
from aftertaste.papers.memory.blocks import Block, SequenceStatistic
from aftertaste.papers.memory.categories import Categories
from aftertaste.papers.memory.series import Repeats
from aftertaste.runtime.arrays import Arrays


class RepeatedSteps(SequenceStatistic):
    name, noun = "repeats", "the share of steps that repeat the item"
    question = "Do users take the same item twice running, beyond chance?"
    higher = "Users repeat the last item more"
    lower = "Users repeat the last item less"

    def nulls(self, offered: Sequence[Null]) -> Sequence[Null]:
        return [null for null in offered if null.name == "user"]

    def prepare(self, data: Block, null: Null) -> Measure:
        items = data.once(_items)
        if not data.same_item.possible.any():  # so every order gives the same
            return partial(_constant, _shares(items, Replicate(data)))
        return partial(_shares, items)

    def by_event(self, data: Block, null: Null) -> Measure:
        return partial(_by_step, data)


def _items(block: Block) -> Categories:
    """Each item as a label of its own, so that a step which stays in its label is a repeat."""
    labels = block.histories.item.astype(np.uint64) + np.uint64(1)
    return Categories(block.histories.starts, labels, Repeats.ignored(block.n_users))


def _shares(items: Categories, replicate: Replicate) -> Arrays:
    return {"item": defined_sums(items.runs(replicate.order)[0])}


def _constant(sums: Arrays, _: Replicate) -> Arrays:
    return sums


def _by_step(block: Block, replicate: Replicate) -> Arrays:
    return {"item": block.by_row(block.once(_items).shares_by_step(replicate.order))}
