"""Adding up the small summaries that blocks of users return.

An array's name says how it merges: `each.*` arrays are laid end to end, `keys.*` and `sums.*`
together make a `Keyed` table, and all others are added, shorter ones padded with zeros.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.runtime.arrays import Arrays, Float64s, Grid, Out
from aftertaste.runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class Keyed:
    """Rows of sums, with one column for each key. Keys rise."""

    keys: NDArray[Any]
    sums: Float64s

    @classmethod
    def of(cls, keys: NDArray[Any], sums: Sequence[NDArray[Any]] | Float64s) -> "Keyed":
        """Keys may come in any order, and may repeat."""
        distinct, column = np.unique(keys, return_inverse=True)
        return cls(distinct, np.array([np.bincount(column, row, len(distinct)) for row in sums]))

    @classmethod
    def found_in(cls, arrays: Arrays, name: str) -> "Keyed":
        return cls(arrays[f"keys.{name}"], arrays[f"sums.{name}"])

    def named(self, name: str) -> Arrays:
        return {f"keys.{name}": self.keys, f"sums.{name}": self.sums}

    def at(self, keys: NDArray[Any]) -> Float64s:
        """The columns of these keys, and zeros for those that it lacks."""
        if not len(self.keys):
            return np.zeros((len(self.sums), len(keys)))
        column = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return self.sums[:, column] * (self.keys[column] == keys)


def merge(summaries: Iterable[Arrays], joined: Collection[str] = ("each",)) -> Arrays:
    """One summary for them all, which can itself be merged again.

    `joined` names the kinds of array that are laid end to end.
    """
    totals: Arrays = {}
    pieces: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    tables: defaultdict[str, list[Keyed]] = defaultdict(list)
    for summary in summaries:
        for name, array in summary.items():
            kind, _, rest = name.partition(".")
            if kind in joined:
                pieces[name].append(array)
            elif kind == "keys":
                _add_table(tables[rest], Keyed.found_in(summary, rest))
            elif kind != "sums":
                totals[name] = _padded_sum(totals[name], array) if name in totals else array
    totals |= {name: _joined(pieces.pop(name)) for name in list(pieces)}
    for name, waiting in tables.items():
        totals |= _folded(waiting).named(name)
    return totals


def ratio(numerator: Any, denominator: Any) -> Any:
    """A quotient that is NaN, without a warning, where there is nothing to divide by."""
    return numerator / np.where(np.equal(denominator, 0), np.nan, denominator)


def defined_sums(values: Float64s) -> Float64s:
    """The sums whose ratio is the mean of the defined values: two rows, with a column a value."""
    sums = np.empty((2, len(values)))
    _defined_sums(values, sums)
    return sums


@kernel
def _defined_sums(values: Float64s, sums: Out[Grid[Float64s]]) -> None:
    for place in range(len(values)):
        defined = not np.isnan(values[place])
        sums[0, place], sums[1, place] = values[place] if defined else 0.0, defined


def padded(counts: NDArray[Any], *shape: int) -> NDArray[Any]:
    """The array, with zeros after it along each axis."""
    if counts.shape == shape:
        return counts
    wider = np.zeros(shape, counts.dtype)
    wider[tuple(map(slice, counts.shape))] = counts
    return wider


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    if len({each.shape[1:] for each in arrays}) == 1:
        return np.concatenate(arrays)
    rest = [max(sizes) for sizes in zip(*(each.shape[1:] for each in arrays), strict=True)]
    return np.concatenate([padded(each, len(each), *rest) for each in arrays])


def _padded_sum(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    if first.shape == second.shape:
        return first + second
    shape = [*map(max, first.shape, second.shape)]
    return padded(first, *shape) + padded(second, *shape)


def _add_table(waiting: list[Keyed], table: Keyed) -> None:
    """Fold when the newcomers outweigh what has been folded, so that the cost stays linear."""
    waiting.append(table)
    if sum(len(each.keys) for each in waiting[1:]) > 2 * len(waiting[0].keys):
        waiting[:] = [_folded(waiting)]


def _folded(tables: list[Keyed]) -> Keyed:
    if all(np.array_equal(table.keys, tables[0].keys) for table in tables[1:]):
        return Keyed(tables[0].keys, reduce(np.add, (table.sums for table in tables)))
    keys = np.concatenate([table.keys for table in tables])
    return Keyed.of(keys, np.hstack([table.sums for table in tables]))
