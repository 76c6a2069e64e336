"""The items that the first stage scores: the catalogue or, of a wide one, the part that can win.

Most of a wide catalogue lies in *crowds*: thousands of items with one degree. Those that no signal
reaches score alike, and so many tied items cannot enter a shortlist. One stands in for each crowd.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.runtime.arrays import Bools, Float32s, Grid, Int32s, Int64s, Out, starts_of
from aftertaste.runtime.jit import kernel

_CROWD = 2048  # items; several times the longest shortlist
_NARROWING = 2  # how many times fewer items make it worth while
_FEWEST_REQUESTS = 16


@dataclass(frozen=True, eq=False)
class Search:
    """Requests × columns. Where all requests have the same items, one row serves them all."""

    items: Grid[Int32s]
    fame: Grid[Float32s]
    unseen: Grid[Bools]
    places: Mapping[str, Int32s]  # beside each signal's items, their columns
    hidden: Int32s  # the same for the items that are no candidates
    crowds: int = 0  # the first columns, which stand in for the items that are left out

    @classmethod
    def whole(
        cls, fame: Float32s, unseen: Bools, signals: Mapping[str, Rows], hidden: Links
    ) -> "Search":
        items = np.arange(len(fame), dtype=np.int32)[None]
        places = {name: rows.items for name, rows in signals.items()}
        return cls(items, fame[None], unseen[None], places, hidden.items)

    @classmethod
    def narrowed(
        cls, fame: Float32s, unseen: Bools, signals: Mapping[str, Rows], hidden: Links
    ) -> "Search | None":
        """None if it would save little."""
        shared = {name: rows.items for name, rows in signals.items() if rows.shared}
        widest = max([_CROWD, *map(len, shared.values())])
        if hidden.n_users < _FEWEST_REQUESTS or _NARROWING * widest > len(fame):
            return None
        crowded, stand_ins = _crowds(fame, list(shared.values()))
        common = np.append(stand_ins, np.flatnonzero(~crowded)).astype(np.int32)
        if _NARROWING * len(common) > len(fame):
            return None
        column = np.full(len(fame), -1, np.int32)
        column[~crowded] = np.arange(len(stand_ins), len(common))
        listed = {name: rows for name, rows in signals.items() if not rows.shared}
        lists = [(rows.indptr, rows.items) for rows in listed.values()]
        items, places = _with_reached(common, column, [*lists, (hidden.starts, hidden.items)])
        by_name = {name: column[own] for name, own in shared.items()}
        by_name |= dict(zip(listed, places, strict=False))
        return cls(items, fame[items], unseen[items], by_name, places[-1], len(stand_ins))


def _crowds(fame: Float32s, shared: list[Int32s]) -> tuple[Bools, Int64s]:
    """Which items lie in a crowd, and one item of each. Those of a `shared` list lie in none."""
    free = np.ones(len(fame), bool)
    for items in shared:
        free[items] = False
    levels, sizes = np.unique(fame[free], return_counts=True)
    crowded, stand_ins = np.zeros(len(fame), bool), []
    for level in levels[sizes > _CROWD]:
        members = fame == level
        crowded |= members
        stand_ins.append(members.argmax())
    return crowded & free, np.array(stand_ins, np.int64)


def _with_reached(
    common: Int32s, column: Int32s, lists: list[tuple[Int64s, Int32s]]
) -> tuple[Int32s, list[Int32s]]:
    """Each request's items, and the columns of each list's entries. A stand-in fills short rows."""
    bounds = starts_of(np.array([len(items) for _, items in lists]))
    indptrs = np.stack([indptr for indptr, _ in lists]) + bounds[:-1, None]
    entries = np.concatenate([items for _, items in lists])
    room = min(int(np.diff(indptrs).sum(axis=0).max()), len(column))
    items = np.full((indptrs.shape[1] - 1, len(common) + room), common[0], np.int32)
    items[:, : len(common)] = common
    width = _add_columns(indptrs, len(common), column, entries, items)
    return np.ascontiguousarray(items[:, :width]), np.split(entries, bounds[1:-1])


@kernel
def _add_columns(
    indptrs: Grid[Int64s],
    common: int,
    column: Out[Int32s],
    entries: Out[Int32s],
    items: Out[Grid[Int32s]],
) -> int:
    """Turn the `entries` from items into columns, and return the most that a request has.

    `indptrs` has a row for each list. An item whose `column` is -1 gets the request's next one.
    """
    widest = common
    for request in range(len(items)):
        width = common
        for indptr in indptrs:
            for entry in range(indptr[request], indptr[request + 1]):
                item = np.uint32(entries[entry])
                if column[item] < 0:
                    column[item], items[request, width] = width, item
                    width += 1
                entries[entry] = column[item]
        for added in range(common, width):
            column[items[request, added]] = -1
        widest = max(widest, width)
    return widest
