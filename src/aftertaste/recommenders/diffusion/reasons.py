"""Which of a user's own items gives a recommended item most of its score.

The score of α is a sum over own items β of resource(β) · S(β, α). S is not stored, so the entries
that are needed are worked out from the links. An item's *holders* are its training users.
"""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.operators.degrees import sum_rows
from aftertaste.runtime.arrays import (
    Bools,
    Float32s,
    Float64s,
    Int32s,
    Int64s,
    Out,
    blocks_of,
    starts_of,
)
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.tasks import for_each

_BLOCK_STEPS = 1e8


def strongest_sources(
    links: Links,
    user_weights: Float32s,
    history_links: Links,
    resource: Float64s,
    user: Int32s,
    item: Int32s,
) -> tuple[Int32s, Float64s]:
    """For each user of `history_links` and item: that own item, and its share of the score.

    `resource` lies beside `history_links`. A score of zero gives -1 and NaN.
    """
    holders, pairs = links.transposed, np.argsort(item, kind="stable")
    listed, lists = np.unique(item, return_counts=True)
    pair_indptr = starts_of(lists)
    # An item in many lists is worth its whole row of the operator; one in few, only some entries.
    by_row = 2 * sum_rows(holders.rows(listed)[0], links.user_degrees)
    by_row += np.add.reduceat(history_links.user_degrees[user[pairs]], pair_indptr[:-1])
    neighbours = sum_rows(history_links, links.item_degrees)
    by_entry = np.add.reduceat(neighbours[user[pairs]], pair_indptr[:-1])
    whole_row, steps = by_row < by_entry, np.minimum(by_row, by_entry).astype(np.int64)
    because, share = np.full(len(user), -1, np.int32), np.full(len(user), np.nan)

    def explain(block: tuple[int, int]) -> None:
        first, last = block
        _strongest(
            listed[first:last], whole_row[first:last], pair_indptr[first : last + 1], pairs, user,
            history_links.starts, history_links.items, resource, links.starts, links.items,
            holders.starts, holders.items, user_weights, np.zeros(links.n_users),
            np.zeros(links.n_items), because, share,
        )  # fmt: skip

    for_each(explain, blocks_of(starts_of(steps), _BLOCK_STEPS), "Explaining")
    return because, share


@kernel
def _strongest(
    listed: Int32s,
    whole_row: Bools,
    pair_indptr: Int64s,
    pairs: Int64s,
    user_of: Int32s,
    own_indptr: Int64s,
    own_items: Int32s,
    resource: Float64s,
    indptr: Int64s,
    items: Int32s,
    holder_indptr: Int64s,
    holders: Int32s,
    user_weights: Float32s,
    marked: Out[Float64s],
    row: Out[Float64s],
    because: Out[Int32s],
    share: Out[Float64s],
) -> None:
    """Compare resource(β) · S(β, α) over the own items β, for each listed item α and its users.

    Args:
        listed, whole_row: The items α, and whether to work out each one's whole row of S.
        pair_indptr, pairs, user_of: The positions of each α's pairs, and each pair's user.
        own_indptr, own_items, resource: The histories, and what each of their links starts with.
        indptr, items, holder_indptr, holders: The training links, by user and by item.
        user_weights: Those of S, one a training user.
        marked, row: Zeros, one a training user and one an item, which are left as zeros.
        because, share: The results, one a pair.
    """
    for place, item in enumerate(listed):
        its_holders = holders[holder_indptr[item] : holder_indptr[item + 1]]
        for holder in its_holders:
            marked[holder] = user_weights[holder]
            if whole_row[place]:
                for link in range(indptr[holder], indptr[holder + 1]):
                    row[items[link]] += user_weights[holder]
        for pair in pairs[pair_indptr[place] : pair_indptr[place + 1]]:
            total = most = 0.0
            for link in range(own_indptr[user_of[pair]], own_indptr[user_of[pair] + 1]):
                own = own_items[link]
                entry = row[own]
                if not whole_row[place]:
                    for other in range(holder_indptr[own], holder_indptr[own + 1]):
                        entry += marked[np.uint32(holders[np.uint64(other)])]
                total += entry * resource[link]
                if entry * resource[link] > most:
                    most, because[pair] = entry * resource[link], own
            share[pair] = most / total
        for holder in its_holders:
            marked[holder] = 0
            if whole_row[place]:
                for link in range(indptr[holder], indptr[holder + 1]):
                    row[items[link]] = 0
