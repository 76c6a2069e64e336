"""Which of a user's own items gives a recommended item most of its score."""

import numpy as np

from aftertaste.log.grouping import group
from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.model import Diffusion, power
from aftertaste.recommenders.diffusion.products import sum_rows
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, Int64s, Out, blocks_of, starts_of
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.tasks import for_each

_BLOCK_STEPS = 1e8


def strongest_sources(
    model: Diffusion, train: Log, user: Int32s, item: Int32s
) -> tuple[Int32s, Float64s]:
    """For each pair with a score above zero: that own item, and its share of the score."""
    model.fit(train)
    links, holders = train.links, train.links.transposed
    resources = power(links.item_degrees, -model.source)[links.items]
    if (shares := model.shares(np.arange(links.n_users, dtype=np.int32))) is not None:
        resources *= shares
    weights = model.user_weights()
    # An item's row of the operator is worked out once, for all the lists that hold it.
    starts, pairs = group(item, links.n_items)
    reach = sum_rows(holders, links.user_degrees.astype(np.float64))
    cost = reach * (np.diff(starts) > 0) + np.bincount(
        item, links.user_degrees[user], links.n_items
    )
    source, share = np.empty(len(user), np.int32), np.empty(len(user))

    def explain(block: tuple[int, int]) -> None:
        _strongest(
            *block, starts, pairs, user, links.starts, links.items, holders.starts, holders.items,
            weights, resources, np.zeros(links.n_items), source, share,
        )  # fmt: skip

    for_each(explain, blocks_of(starts_of(cost.astype(np.int64)), _BLOCK_STEPS), "Explaining")
    return source, share


@kernel
def _strongest(
    first: int,
    last: int,
    pair_starts: Int64s,
    pairs: Int32s,
    user_of: Int32s,
    starts: Int64s,
    items: Int32s,
    holder_starts: Int64s,
    holders: Int32s,
    weights: Float32s,
    resources: Float64s,
    row: Out[Float64s],
    source: Out[Int32s],
    share: Out[Float64s],
) -> None:
    for item in range(first, last):
        if pair_starts[item] == pair_starts[item + 1]:
            continue
        own_holders = holders[holder_starts[item] : holder_starts[item + 1]]
        for holder in own_holders:
            for link in range(starts[holder], starts[holder + 1]):
                row[items[link]] += weights[holder]
        for pair in pairs[pair_starts[item] : pair_starts[item + 1]]:
            total, most = 0.0, -1.0
            for link in range(starts[user_of[pair]], starts[user_of[pair] + 1]):
                given = row[items[link]] * resources[link]
                total += given
                if given > most:
                    most, source[pair] = given, items[link]
            share[pair] = most / total
        for holder in own_holders:
            for link in range(starts[holder], starts[holder + 1]):
                row[items[link]] = 0
