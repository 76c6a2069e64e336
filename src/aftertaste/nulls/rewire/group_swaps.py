"""The quick way to a mixed network: the same swaps, made within groups of 64 users.

A round puts the users in random groups, and every link then tries two swaps with links of its group
and stratum. One word for each item says who in the group has it, so the work stays in the cache.
The groups never depend on the items, and each swap undoes itself, so every network that swaps can
reach is equally likely in the end.
"""

import math
from functools import partial

import numpy as np

from aftertaste.log.grouping import group
from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Int32s, Int64s, Out, UInt8s, UInt32s, UInt64s
from aftertaste.runtime.intrinsics import prefetch
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.streams import draw_bits
from aftertaste.runtime.tasks import for_each

_GROUP_SIZE = 64  # users: one for each bit of a word
_SWEEPS = 2  # a round; gathering a group costs as much as that
_STEP_USERS = 1024 * _GROUP_SIZE  # between which a run can be cancelled
_AHEAD = 6  # users by which memory is prefetched
_ONE = np.uint64(1)
_HALF = np.uint64(32)


class GroupSwapChain:
    """Rounds of swaps within groups. `items` is the item that each original link now has."""

    def __init__(self, links: Links, *, strata: Int32s | None = None, key: np.uint64) -> None:
        self.items = links.items.copy()
        self._links, self._sweeps = links, 0
        self._random = np.random.default_rng(int(key))
        self._users = np.flatnonzero(links.user_degrees).astype(np.int32)
        self._strata = np.empty(0, np.int32) if strata is None else strata
        self._holders = np.zeros(links.n_items, np.uint64)
        self._cursors = np.zeros(int(self._strata.max(initial=0)) + 2, np.uint32)
        room = int(np.sort(links.user_degrees)[-_GROUP_SIZE:].sum()) + 1
        self._members = np.empty(room, np.uint8)
        self._scratch = [np.empty(room, np.uint32) for _ in range(4)]

    @staticmethod
    def bytes_for(links: Links) -> int:
        return 4 * len(links) + 50 * links.n_users + 12 * links.n_items

    def run_to(self, swaps_per_link: float) -> None:
        """Go on until each link has made this many attempts in all, rounded up."""
        while (left := math.ceil(swaps_per_link) - self._sweeps) > 0:
            users, sweeps = self._user_order(), min(left, _SWEEPS)
            swap = partial(self._swap, sweeps)
            for start in range(0, len(users), _STEP_USERS):
                for_each(swap, [users[start : start + _STEP_USERS]])  # cancellable
            self._sweeps += sweeps

    def _user_order(self) -> Int32s:
        """Users in random order, beside others who share the stratum of one of their links."""
        users = self._random.permutation(self._users)
        if not len(self._strata):
            return users
        degrees = self._links.user_degrees[self._users]
        picked = np.empty(self._links.n_users, np.int32)
        offsets = (self._random.random(len(users)) * degrees).astype(np.int64)
        picked[self._users] = self._strata[self._links.starts[self._users] + offsets] + 1
        return group(picked[users], len(self._cursors), users)[1]

    def _swap(self, sweeps: int, users: Int32s) -> None:
        state = self._random.integers(2**64, dtype=np.uint64)
        _swap_in_groups(
            state, users, _GROUP_SIZE, sweeps, self._links.starts, self._strata, self.items,
            self._holders, self._cursors, self._members, *self._scratch,
        )  # fmt: skip


@helper
def _row(starts: Int64s, user: int) -> range:
    return range(np.uint64(starts[user]), np.uint64(starts[user + 1]))


@kernel
def _swap_in_groups(
    state: np.uint64,
    users: Int32s,
    group_size: int,
    sweeps: int,
    starts: Int64s,
    strata: Int32s,
    items: Out[Int32s],
    holders: Out[UInt64s],
    cursors: Out[UInt32s],
    members: Out[UInt8s],
    pool: Out[UInt32s],
    origins: Out[UInt32s],
    present: Out[UInt32s],
    partners: Out[UInt32s],
) -> None:
    """One round of swaps (Maslov and Sneppen 2002), among each run of `group_size` users in turn.

    A group's links are copied into a pool, sorted by stratum, swapped there and copied back.
    The fixed links only block swaps.

    Args:
        state: The random stream.
        users: The users, in the order in which they form groups.
        group_size: The users in a group; at most 64, one for each bit of a word.
        sweeps: The swaps that each link attempts.
        starts: Where each user's links start in `items` and `strata`.
        strata: Each link's stratum; empty if there are none.
        items: Each link's item. This is the result; all that follows is scratch space.
        holders: For each item, a bit for each user of the group who has it. Zero before and after.
        cursors: For each stratum + 1, its next free place in the pool. Zero before and after.
        members: For each place in the pool, its user's number in the group.
        pool: For each place, its item.
        origins: For each place, the link that it came from.
        present: The strata + 1 that the group has; 0 is that of the fixed links.
        partners: For each place, the one that it tries to swap with.
    """
    for head in range(0, len(users), group_size):
        tail = min(head + group_size, len(users))
        n_strata, total = _lay_out_strata(
            users, head, tail, starts, strata, items, cursors, present
        )
        place = np.uint64(0)
        for position in range(head, tail):
            for link in _row(starts, users[position]):
                if len(strata):
                    place = np.uint64(cursors[np.uint32(strata[link] + 1)])
                    cursors[np.uint32(strata[link] + 1)] = place + _ONE
                prefetch(holders, items[link])
                members[place], pool[place], origins[place] = position - head, items[link], link
                place += _ONE
        for place in range(total):
            holders[pool[place]] |= _ONE << np.uint64(members[place])
        for _ in range(sweeps):
            low = np.uint64(0)
            for index in range(n_strata):
                high = np.uint64(cursors[present[index]])
                for place in range(low, high):
                    state, bits = draw_bits(state)
                    drawn = low + ((bits >> _HALF) * (high - low) >> _HALF)
                    partners[place] = drawn if present[index] else place
                low = high
            _sweep(total, partners, members, pool, holders)
        for index in range(n_strata):
            cursors[present[index]] = 0
        for place in range(total):
            items[origins[place]] = pool[place]
            holders[pool[place]] = 0


@helper
def _lay_out_strata(
    users: Int32s,
    head: int,
    tail: int,
    starts: Int64s,
    strata: Int32s,
    items: Int32s,
    cursors: UInt32s,
    present: UInt32s,
) -> tuple[int, np.uint64]:
    """List the strata of `users[head:tail]`, and point each one's cursor at its start in the pool.

    Returns the numbers of strata and of links. Without strata there is one, whose cursor is already
    at its end. The other arguments are those of `_swap_in_groups`.
    """
    n_strata = total = 0
    for position in range(head, tail):
        prefetch(starts, users[min(position + 2 * _AHEAD, len(users) - 1)])
        ahead = starts[users[min(position + _AHEAD, len(users) - 1)]]
        prefetch(items, ahead)
        total += starts[users[position] + 1] - starts[users[position]]
        if len(strata):
            prefetch(strata, ahead)
            for link in _row(starts, users[position]):
                present[n_strata] = own = np.uint32(strata[link] + 1)
                n_strata += cursors[own] == 0
                cursors[own] += 1
    start = 0
    for index in range(n_strata):
        size, cursors[present[index]] = cursors[present[index]], start
        start += size
    if not len(strata):
        n_strata, present[0], cursors[1] = 1, 1, total
    return n_strata, np.uint64(total)


@helper
def _sweep(
    total: np.uint64, partners: UInt32s, members: UInt8s, pool: UInt32s, holders: UInt64s
) -> None:
    """A swap is refused if either user has both items. No branch: it could not be predicted."""
    for first in range(total):
        second = partners[first]
        a, b = pool[first], pool[second]
        both = (_ONE << np.uint64(members[first])) | (_ONE << np.uint64(members[second]))
        have_a, have_b = holders[a], holders[b]
        allowed = np.uint64(0) - np.uint64(have_a & have_b & both == 0)
        holders[a], holders[b] = have_a ^ (both & allowed), have_b ^ (both & allowed)
        pool[first], pool[second] = a ^ ((a ^ b) & allowed), b ^ ((a ^ b) & allowed)
