"""Four-cycles of a sparse network, from wedges: paths of two links.

A four-cycle is two users who share two items. A wedge runs first → middle → end, where first and
end are both users or both items. If w wedges join one first node to one end, they close

    w (w − 1) / 2   cycles through the first node, and as many through the end
    w − 1           cycles through each of their middle nodes

Each cycle is found once, from its node of highest *priority*: the highest degree, and a user before
an item of equal degree (Wang et al.'s vertex priority). So only wedges whose middle and end have
lower priority than their first node are walked, and none runs through a hub.
"""

from functools import partial

import numpy as np

from aftertaste.log.grouping import group
from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Int32s, Int64s, Out
from aftertaste.runtime.intrinsics import prefetch
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.tasks import map_threads

_STEP_SECONDS = 0.1  # of work that a thread takes at a time
_AHEAD = 8  # links by which memory is prefetched


def seconds_by_wedges(user_degrees: Int64s, item_degrees: Int64s) -> float:
    """A rough cost, at 1.5 ns a path and 40 ns a link.

    Each link leads to at most as many paths as its end of lower degree has links. If degrees are
    independent across a link, those minima sum to Σ_d U(d) I(d) / links, where U(d) and I(d) count
    the links whose user, and whose item, has degree d or more.
    """
    links = max(int(user_degrees.sum()), 1)
    of_users, of_items = (
        np.cumsum(np.bincount(degrees, weights=degrees)[::-1])[::-1]
        for degrees in (user_degrees, item_degrees)
    )
    both = min(len(of_users), len(of_items))
    return float(1e-9 * (1.5 * (of_users[:both] * of_items[:both]).sum() / links + 40 * links))


def cycles_by_wedges(links: Links) -> tuple[Int64s, Int64s]:
    """The number of four-cycles through each user, and through each item."""
    users, _ = by_falling_degree(links.user_degrees)
    items, ranks = by_falling_degree(links.item_degrees)
    starts, ranked = np.zeros(len(users) + 1, np.int64), np.empty(len(links), np.int32)
    _relabel(links.starts, links.items, users, ranks, starts, ranked)
    by_item = Links(starts, ranked[: starts[-1]], len(items)).transposed
    del ranked
    by_user = by_item.transposed
    user_degrees, item_degrees = links.user_degrees[users], links.item_degrees[items]
    steps = int(seconds_by_wedges(links.user_degrees, links.item_degrees) / _STEP_SECONDS) + 1
    # Between equal degrees, the user comes first.
    lesser_items = np.searchsorted(-item_degrees, -user_degrees, side="left")
    lesser_users = np.searchsorted(-user_degrees, -item_degrees, side="right")
    user_ends, item_middles = _from_side(by_user, by_item, lesser_items, steps)
    item_ends, user_middles = _from_side(by_item, by_user, lesser_users, steps)
    of_users, of_items = np.zeros(links.n_users, np.int64), np.zeros(links.n_items, np.int64)
    of_users[users], of_items[items] = user_ends + user_middles, item_ends + item_middles
    return of_users, of_items


def by_falling_degree(degrees: Int64s) -> tuple[Int32s, Int32s]:
    """The nodes of degree 2 or more, largest first, and each node's place among them or −1.

    The others lie on no cycle.
    """
    largest = int(degrees.max(initial=0))
    order = group((largest - degrees).astype(np.int32), largest + 1)[1]
    order = order[: np.count_nonzero(degrees > 1)]
    ranks = np.full(len(degrees), -1, np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return order, ranks


def _from_side(side: Links, other: Links, lesser: Int64s, steps: int) -> tuple[Int64s, Int64s]:
    """Of the cycles whose first node is on `side`: how many pass each node of it, and of `other`.

    `other` is `side` transposed, so `n_users` counts the rows of either, be they users or items.
    `lesser` is as in `_count_wedges`, and the work is cut into `steps` tasks for the threads.
    """
    ends, middles = np.zeros(side.n_users, np.int64), np.zeros(other.n_users, np.int64)
    count = partial(_count, side, other, lesser, steps)
    for end_sums, middle_sums in map_threads(count, range(steps)):
        ends += end_sums
        middles += middle_sums
    return ends // 2, middles


def _count(
    side: Links, other: Links, lesser: Int64s, steps: int, step: int
) -> tuple[Int64s, Int64s]:
    """One task of `_from_side`. The counts for `side` are doubled."""
    ends, middles = np.zeros(2 * side.n_users, np.int64), np.zeros(other.n_users, np.int64)
    spans = np.empty(2 * int(side.user_degrees.max(initial=0)), np.int64)
    _count_wedges(
        side.starts, side.items, other.starts, other.items, lesser, step, steps, spans, ends,
        middles,
    )  # fmt: skip
    return ends[1::2], middles


@kernel
def _relabel(
    starts: Int64s,
    items: Int32s,
    users: Int32s,
    ranks: Int32s,
    new_starts: Out[Int64s],
    ranked: Out[Int32s],
) -> None:
    """Copy the rows (`starts`, `items`) of `users`, in that order, to (`new_starts`, `ranked`).

    Each item becomes its entry of `ranks`, and is dropped if that is −1.
    """
    size = 0
    for row in range(len(users)):
        for link in range(starts[users[row]], starts[users[row] + 1]):
            ranked[size] = rank = ranks[np.uint32(items[link])]
            size += rank >= 0
        new_starts[row + 1] = size


@kernel
def _count_wedges(
    starts: Int64s,
    middle_of: Int32s,
    middle_starts: Int64s,
    end_of: Int32s,
    lesser: Int64s,
    step: int,
    steps: int,
    spans: Out[Int64s],
    ends: Out[Int64s],
    middles: Out[Int64s],
) -> None:
    """Count cycles as pairs of paths first → middle → end (Wang et al., PVLDB 12, 2019).

    Nodes are numbered by falling degree. For each first node, one pass counts the paths w to each
    end, and a second credits each path's three nodes with its w − 1 cycles. A cycle has two paths,
    so its first node and its end are credited twice. Paths are counted up from first · 2³², which
    exceeds all that earlier first nodes left, so nothing needs clearing.

    Args:
        starts: Where each first node's row starts in `middle_of`.
        middle_of: The neighbours of each first node, in rising order.
        middle_starts: Where each middle node's row starts in `end_of`.
        end_of: The neighbours of each middle node, in rising order.
        lesser: For each first node, the first middle node of lower priority.
        step: The first of the first nodes to take.
        steps: The stride between them.
        spans: Scratch space: the start and stop in `end_of` of each middle node's walked part.
        ends: For node n of the first side, its path count at 2n, and twice its cycles at 2n + 1.
        middles: For each middle node, its cycles.
    """
    for first in range(step, len(starts) - 1, steps):
        base, last, count = first << 32, starts[first + 1] - 1, 0
        while last - count >= starts[first] and middle_of[last - count] >= lesser[first]:
            if last - count >= 2 * _AHEAD:
                prefetch(middle_starts, middle_of[last - count - 2 * _AHEAD] + 1)
                prefetch(end_of, middle_starts[middle_of[last - count - _AHEAD] + 1] - 1)
            link = middle_starts[middle_of[last - count] + 1] - 1
            spans[2 * count + 1] = link + 1
            while end_of[np.uint64(link)] > first:  # `first` itself stops this
                end = np.uint64(2 * end_of[np.uint64(link)])
                ends[end] = max(ends[end], base) + 1
                link -= 1
            spans[2 * count] = link + 1
            count += 1
        for index in range(count):
            cycles = 0
            for path in range(np.uint64(spans[2 * index]), np.uint64(spans[2 * index + 1])):
                end = np.uint64(2 * end_of[path])
                others = ends[end] - base - 1
                ends[end + np.uint64(1)] += others
                cycles += others
            middles[middle_of[last - index]] += cycles
            ends[2 * first + 1] += cycles
