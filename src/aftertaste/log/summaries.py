"""Merging the summaries that steps return for parts of a log, or for blocks of users.

A summary is a dictionary of arrays, and an array's name says how it merges:

    each.NAME             has a row for each user, block or the like; they are laid end to end
    keys.NAME, sums.NAME  together are a `SparseSums`; columns with the same key are added
    any other             they are added, and the smaller is first padded with zeros
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.runtime.arrays import Arrays, Float64s


@dataclass(frozen=True, eq=False)
class SparseSums:
    """Sums by key, such as an item or an hour, that hold only the keys which occur."""

    keys: NDArray[Any]  # distinct, and rising
    sums: Float64s  # a row for each quantity, and a column for each key

    @classmethod
    def of(cls, keys: NDArray[Any], sums: Sequence[NDArray[Any]] | Float64s) -> "SparseSums":
        """Add up each row's values by key. Keys may come in any order, and may repeat."""
        distinct, column = np.unique(keys, return_inverse=True)
        return cls(distinct, np.array([np.bincount(column, row, len(distinct)) for row in sums]))

    @classmethod
    def found_in(cls, arrays: Arrays, name: str) -> "SparseSums":
        """The inverse of `named`."""
        return cls(arrays[f"keys.{name}"], arrays[f"sums.{name}"])

    def named(self, name: str) -> Arrays:
        """As entries of a summary."""
        return {f"keys.{name}": self.keys, f"sums.{name}": self.sums}

    def at(self, keys: NDArray[Any]) -> Float64s:
        """The columns of these keys, and zeros for those that it lacks."""
        if not len(self.keys):
            return np.zeros((len(self.sums), len(keys)))
        column = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return self.sums[:, column] * (self.keys[column] == keys)


def merge(summaries: Iterable[Arrays], joined: Collection[str] = ("each",)) -> Arrays:
    """One summary for them all, which can itself be merged again.

    `joined` has the prefixes of the arrays that are laid end to end.
    """
    totals: Arrays = {}
    to_join: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    tables: defaultdict[str, list[SparseSums]] = defaultdict(list)
    for summary in summaries:
        for name, array in summary.items():
            kind, _, rest = name.partition(".")
            if kind in joined:
                to_join[name].append(array)
            elif kind == "keys":
                _add_table(tables[rest], SparseSums.found_in(summary, rest))
            elif kind != "sums":
                totals[name] = _padded_sum(totals[name], array) if name in totals else array
    totals |= {name: _joined(to_join.pop(name)) for name in list(to_join)}
    for name, waiting in tables.items():
        totals |= _added(waiting).named(name)
    return totals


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


def _add_table(waiting: list[SparseSums], table: SparseSums) -> None:
    """Add up the waiting tables once the new ones outweigh the first, so the cost stays linear."""
    waiting.append(table)
    if sum(len(each.keys) for each in waiting[1:]) > 2 * len(waiting[0].keys):
        waiting[:] = [_added(waiting)]


def _added(tables: list[SparseSums]) -> SparseSums:
    if all(np.array_equal(table.keys, tables[0].keys) for table in tables[1:]):
        return SparseSums(tables[0].keys, reduce(np.add, (table.sums for table in tables)))
    keys = np.concatenate([table.keys for table in tables])
    return SparseSums.of(keys, np.hstack([table.sums for table in tables]))
