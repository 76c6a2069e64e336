"""The four-cycles through each link, which split inter-similarity among segments of events.

With s(u, v) the number of items that two users share,

    cycles through the link (u, i) = Σ over the other users v of i of (s(u, v) − 1).

Each cycle through a node uses two of its links, so a node's links sum to twice its own cycles.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.inference.bins import degree_bins
from aftertaste.inference.sums import ratio
from aftertaste.log.links import Links
from aftertaste.log.sampling import sample_users
from aftertaste.nulls.null import Data, Replicate
from aftertaste.papers.network.similarity import exact_seconds
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, Out, bin_sums
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import hash_ids
from aftertaste.runtime.tasks import for_each

_FREE_PATHS = 2e8  # paths of two links that any network may cost, before users are sampled
_PATHS_A_SECOND = 1e9  # turns the time of `inter_similarity` into a larger allowance of paths
_STEP_USERS = 4096  # that a thread takes at a time


def link_cycles(replicate: Replicate) -> Float64s:
    """The cycles through each of `replicate.links`; NaN for the users outside `counted_users`."""
    links, users = replicate.links, replicate.data.once(counted_users)
    cycles = np.full(len(links), np.nan)
    steps = np.array_split(users, len(users) // _STEP_USERS + 1)
    for_each(partial(_count, links, links.transposed, cycles), steps)
    return cycles


def expected_cycles(replicate: Replicate) -> Float64s:
    """For each of the log's own links, what a link of that user and that item has in the null.

    It is the product of a factor for the item and one for the user, fitted to the null's links.
    An item that no counted user has in the null takes the factor of those of like degree.
    """
    null, cycles, links = replicate.links, replicate.once(link_cycles), replicate.data.log.links
    counted = ~np.isnan(cycles)
    user, item, cycles = null.users()[counted], null.items[counted], cycles[counted]
    other_items, bins = null.user_degrees[user] - 1, degree_bins(links.item_degrees)

    def factors(group: NDArray[Any], base: NDArray[Any], groups: int) -> Float64s:
        return np.asarray(ratio(bin_sums(group, cycles, groups), bin_sums(group, base, groups)))

    of_items = factors(item, other_items, links.n_items)
    of_bins = np.nan_to_num(factors(bins[item], other_items, int(bins.max()) + 1))
    of_items = np.where(np.isnan(of_items), of_bins[bins], of_items)
    of_users = np.full(links.n_users, np.nan)
    users = replicate.data.once(counted_users)
    of_users[users] = np.nan_to_num(factors(user, of_items[item], links.n_users))[users]
    return of_users[links.users()] * of_items[links.items]


def counted_users(data: Data) -> Int64s:
    """All of them, or a seeded sample that costs about as much as the whole network's count."""
    links = data.log.links
    paths = bin_sums(links.users(), links.item_degrees[links.items], links.n_users)
    affordable = max(_FREE_PATHS, _PATHS_A_SECOND * exact_seconds(links))
    return np.flatnonzero(sample_users(hash_ids(data.log.user_ids), affordable, data.seed, paths))


def _count(links: Links, by_item: Links, cycles: Float64s, users: Int64s) -> None:
    shared = np.zeros(links.n_users, np.int64)
    _cycles(links.starts, links.items, by_item.starts, by_item.items, users, shared, cycles)


@kernel
def _cycles(
    starts: Int64s,
    items: Int32s,
    item_starts: Int64s,
    item_users: Int32s,
    users: Int64s,
    shared: Out[Int64s],
    cycles: Out[Float64s],
) -> None:
    """A link lies on a cycle for each further item that its user shares with a user of its item.

    Args:
        starts, items: The network's rows by user.
        item_starts, item_users: Its rows by item.
        users: Those whose links are counted.
        shared: Scratch: the items that each user has in common with the current one, counted up
            from a base that rises with `users`, so that it needs no clearing.
        cycles: The result, for each link.
    """
    for index in range(len(users)):
        user, base = users[index], index << 32
        for link in range(starts[user], starts[user + 1]):
            for path in range(item_starts[items[link]], item_starts[items[link] + 1]):
                other = np.uint32(item_users[np.uint64(path)])
                shared[other] = max(shared[other], base) + 1
        shared[user] = base + 1
        for link in range(starts[user], starts[user + 1]):
            total = 0
            for path in range(item_starts[items[link]], item_starts[items[link] + 1]):
                total += shared[np.uint32(item_users[np.uint64(path)])] - base - 1
            cycles[link] = total
