"""Memory in labels: the share of a user's steps that stay within a category."""

from functools import partial

from aftertaste.inference.statistic import Measure
from aftertaste.inference.sums import defined_sums
from aftertaste.nulls.null import Null, Replicate
from aftertaste.papers.memory.blocks import Block, SequenceStatistic
from aftertaste.papers.memory.distributions import trimmed
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s


class SameCategory(SequenceStatistic):
    name, noun = "same_category", "the share of steps within a category"
    question = "Does one event's category predict the next one's?"
    higher = "Users stay within a category more"
    lower = "Users stay within a category less"
    definition = (
        "For labels, M gives way to the share of a user's steps that stay within one label."
    )
    in_core = True

    def prepare(self, data: Block, null: Null) -> Measure | None:
        return partial(_shares, data) if data.plan.categories else None

    def details(self, data: Block, null: Null) -> Measure | None:
        return partial(_durations, data) if null.name == "user" else None

    def by_event(self, data: Block, null: Null) -> Measure:
        return partial(_by_step, data)


def _by_step(block: Block, replicate: Replicate) -> Arrays:
    return {
        name: block.by_row(block.categories(name).shares_by_step(replicate.order))
        for name in block.plan.categories
    }


def _runs(replicate: Replicate, block: Block) -> dict[str, tuple[Float64s, Int64s]]:
    return {name: block.categories(name).runs(replicate.order) for name in block.plan.categories}


def _shares(block: Block, replicate: Replicate) -> Arrays:
    runs = replicate.once(_runs, block)
    return {name: defined_sums(shares) for name, (shares, _) in runs.items()}


def _durations(block: Block, replicate: Replicate) -> Arrays:
    runs = replicate.once(_runs, block)
    return {f"null_durations.{name}": trimmed(counts) for name, (_, counts) in runs.items()}
