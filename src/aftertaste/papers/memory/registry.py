"""The statistics that `memory` tests, in the order of its summary."""

from aftertaste.papers.memory.anchoring import Anchoring, CarryOver
from aftertaste.papers.memory.blocks import SequenceStatistic
from aftertaste.papers.memory.drift import Drift
from aftertaste.papers.memory.lags import PartialMemory
from aftertaste.papers.memory.memory import Memory
from aftertaste.papers.memory.repeats import RepeatedSteps
from aftertaste.papers.memory.same_category import SameCategory
from aftertaste.papers.memory.transitions import RepeatedGrams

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
