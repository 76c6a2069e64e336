"""Variety: a list holds at most so many items with one value of an attribute."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aftertaste.runtime.arrays import Bools, Grid, Int32s, Out
from aftertaste.runtime.errors import InputError, check_count
from aftertaste.runtime.jit import kernel
from aftertaste.serving.records import Records


@dataclass(frozen=True, eq=False)
class Caps:
    values: Int32s  # attributes × items: the number of each item's value, or -1 if it has none
    most: Int32s  # one an attribute

    @classmethod
    def of(cls, at_most: Mapping[str, int] | None, records: Records) -> "Caps | None":
        if not isinstance(at_most, Mapping | None):
            raise InputError(
                f"--at-most takes attributes and numbers, as in {{'brand': 2}}; got {at_most!r}."
            )
        if not at_most:
            return None
        for most in at_most.values():
            check_count("--at-most", most)
        values = [records.value_numbers(records.attribute(x, "--at-most")) for x in at_most]
        limits = [min(most, records.events.n_items) for most in at_most.values()]
        return cls(np.stack(values), np.array(limits, np.int32))

    def within(self, items: Int32s, kept: Bools) -> Bools:
        """Which `kept` items of each row remain, if they are taken best first while they fit."""
        kept = kept.copy()
        _cap(items, self.values, self.most, np.zeros(self.values.shape, np.int32), kept)
        return kept


@kernel
def _cap(
    items: Grid[Int32s],
    values: Grid[Int32s],
    most: Int32s,
    counts: Out[Grid[Int32s]],
    kept: Out[Grid[Bools]],
) -> None:
    """`Caps.within`.

    Args:
        items, kept: Lists × places. An item that does not fit is struck from `kept`.
        values, most: The fields of `Caps`.
        counts: Zeros, attributes × values, for the items that one list has taken.
    """
    for row in range(len(items)):
        for place in range(items.shape[1]):
            for attribute in range(len(most)):
                value = values[attribute, items[row, place]] if kept[row, place] else -1
                if value >= 0 and counts[attribute, value] >= most[attribute]:
                    kept[row, place] = False
            for attribute in range(len(most)):
                value = values[attribute, items[row, place]] if kept[row, place] else -1
                if value >= 0:
                    counts[attribute, value] += 1
        for place in range(items.shape[1]):
            for attribute in range(len(most) if kept[row, place] else 0):
                counts[attribute, max(values[attribute, items[row, place]], 0)] = 0
