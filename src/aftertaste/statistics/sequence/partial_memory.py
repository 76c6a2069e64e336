"""Whether memory reaches beyond one step: the partial autocorrelation two steps on."""

from collections.abc import Sequence
from functools import partial

from aftertaste.inference.statistic import Measure
from aftertaste.inference.sums import defined_sums
from aftertaste.nulls.null import Null, Replicate
from aftertaste.runtime.arrays import Arrays
from aftertaste.statistics.sequence.blocks import Block, SequenceStatistic
from aftertaste.statistics.sequence.memory import scans


class PartialMemory(SequenceStatistic):
    name, noun = "partial_memory", "the partial autocorrelation"
    question = "Does memory M reach beyond one step?"
    higher = "The value before last tells more"
    lower = "The value before last tells less"
    definition = "The reach of M is the partial autocorrelation two steps on."

    def nulls(self, offered: Sequence[Null]) -> Sequence[Null]:
        return [null for null in offered if null.name == "user"]

    def prepare(self, data: Block, null: Null) -> Measure | None:
        return partial(_measure, data) if data.series else None


def _measure(block: Block, replicate: Replicate) -> Arrays:
    scanned = replicate.once(scans, block)
    return {name: defined_sums(correlations[1]) for name, (correlations, _) in scanned.items()}
