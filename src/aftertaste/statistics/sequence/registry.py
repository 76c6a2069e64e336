"""The statistics that `memory` tests, in the order of its summary."""

from aftertaste.statistics.sequence.anchoring import Anchoring, CarryOver
from aftertaste.statistics.sequence.blocks import SequenceStatistic
from aftertaste.statistics.sequence.drift import Drift
from aftertaste.statistics.sequence.lags import PartialMemory
from aftertaste.statistics.sequence.memory import Memory
from aftertaste.statistics.sequence.repeats import RepeatedSteps
from aftertaste.statistics.sequence.same_category import SameCategory
from aftertaste.statistics.sequence.transitions import RepeatedGrams

STATISTICS: list[SequenceStatistic] = [
    Memory(),
    Drift(),
    PartialMemory(),
    SameCategory(),
    RepeatedSteps(),
    Anchoring(),
    CarryOver(),
    RepeatedGrams(2),
    RepeatedGrams(3),
]
