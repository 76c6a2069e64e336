"""The items that candidate generation scores: the catalogue or, of a wide one, those that can win.

Most of a wide catalogue lies in large *tie groups*: thousands of items with one degree. Those that
no signal reaches score alike, and so many tied items cannot enter a shortlist. So a request scores
one *representative* of each group, the items outside the groups, and those that its signals reach.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.runtime.arrays import Bools, Float32s, Grid, Int32s, Int64s, Out, starts_of
from aftertaste.runtime.jit import kernel

_LARGE_GROUP = 2048  # items; several times the longest shortlist
_NARROWING = 2  # how many times fewer items make it worth while
_FEWEST_REQUESTS = 16  # that repay the search for tie groups


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Requests × columns. Where all requests have the same items, one row serves them all."""

    items: Grid[Int32s]  # each column's item
    popularity: Grid[Float32s]  # its standardised log degree
    unseen: Grid[Bools]  # whether it has no training event
    columns: Mapping[str, Int32s]  # by signal: the column of each of its items
    hidden: Int32s  # the same for the items that are no candidates
    representatives: int = 0  # how many there are, in the first columns

    @classmethod
    def whole(
        cls, popularity: Float32s, unseen: Bools, signals: Mapping[str, SignalRows], hidden: Links
    ) -> "SearchSpace":
        items = np.arange(len(popularity), dtype=np.int32)[None]
        columns = {name: rows.items for name, rows in signals.items()}
        return cls(items, popularity[None], unseen[None], columns, hidden.items)

    @classmethod
    def narrowed(
        cls, popularity: Float32s, unseen: Bools, signals: Mapping[str, SignalRows], hidden: Links
    ) -> "SearchSpace | None":
        """The columns are the representatives, the items outside tie groups, and then those that
        each request reaches. None if that would save little."""
        shared = {name: rows.items for name, rows in signals.items() if rows.shared}
        widest = max([_LARGE_GROUP, *map(len, shared.values())])
        if hidden.n_users < _FEWEST_REQUESTS or _NARROWING * widest > len(popularity):
            return None
        grouped, representatives = _tie_groups(popularity, list(shared.values()))
        common = np.append(representatives, np.flatnonzero(~grouped)).astype(np.int32)
        if _NARROWING * len(common) > len(popularity):
            return None
        column = np.full(len(popularity), -1, np.int32)
        column[~grouped] = np.arange(len(representatives), len(common))
        listed = {name: rows for name, rows in signals.items() if not rows.shared}
        lists = [(rows.indptr, rows.items) for rows in listed.values()]
        items, places = _with_reached(common, column, [*lists, (hidden.starts, hidden.items)])
        by_name = {name: column[own] for name, own in shared.items()}
        by_name |= dict(zip(listed, places, strict=False))
        return cls(
            items, popularity[items], unseen[items], by_name, places[-1], len(representatives)
        )


def _tie_groups(popularity: Float32s, shared: list[Int32s]) -> tuple[Bools, Int64s]:
    """Which items lie in a tie group, and one of each group. Those of a `shared` list do not."""
    free = np.ones(len(popularity), bool)
    for items in shared:
        free[items] = False
    levels, sizes = np.unique(popularity[free], return_counts=True)
    grouped, representatives = np.zeros(len(popularity), bool), []
    for level in levels[sizes > _LARGE_GROUP]:
        members = popularity == level
        grouped |= members
        representatives.append(members.argmax())
    return grouped & free, np.array(representatives, np.int64)


def _with_reached(
    common: Int32s, column: Int32s, lists: list[tuple[Int64s, Int32s]]
) -> tuple[Int32s, list[Int32s]]:
    """Each request's items, and the columns of each list's entries. A representative pads rows."""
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
    """Give each request's reached items a column, and return the most columns that one has.

    Args:
        indptrs: Lists × (requests + 1): where each request's part of each list lies in `entries`.
        common: How many columns all requests have.
        column: Each item's among those, or -1. It is left as it was.
        entries: The lists' items, which are turned into columns.
        items: Requests × columns, which gets the items after the common ones.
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
