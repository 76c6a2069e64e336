"""Each node's inter-similarity and mean item degree, which statistics and tables share."""

from dataclasses import dataclass

import numpy as np

from aftertaste.log.links import Links
from aftertaste.nulls.null import Data, Replicate
from aftertaste.papers.network.sampling import sampled_similarity
from aftertaste.papers.network.similarity import inter_similarity
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import generator


@dataclass(eq=False)
class NetworkData(Data):
    """What `structure` gives its statistics: the events that make links."""

    sample: tuple[int, int] | None = None  # of each null network's users and items; None for all

    def similarity(self) -> tuple[Float64s, Float64s]:
        """The log's own inter-similarity, of each user and of each item."""
        return self.once(_own_similarity)


def similarity(replicate: Replicate) -> tuple[Float64s, Float64s]:
    """Of each user and of each item, from one count of cycles; NaN if undefined or not sampled."""
    data, draws = replicate.data, replicate.draws
    if draws is None:
        return data.once(_own_similarity)
    if not isinstance(data, NetworkData) or data.sample is None:
        return inter_similarity(replicate.links)
    random = generator(data.seed, "structure", draws.null.name, replicate.index, "nodes")
    return sampled_similarity(replicate.links, data.sample, random)


def mean_item_degrees(links: Links) -> Float64s:
    """The mean degree d of each user's items; NaN for one without links."""
    means = np.empty(links.n_users)
    _mean_item_degrees(links.starts, links.items, links.item_degrees, means)
    return means


def _own_similarity(data: Data) -> tuple[Float64s, Float64s]:
    return inter_similarity(data.log.links)


@kernel
def _mean_item_degrees(
    starts: Int64s, items: Int32s, degrees: Int64s, means: Out[Float64s]
) -> None:
    """Fill `means`, one a user, from the rows (`starts`, `items`) and the items' `degrees`."""
    for user in range(len(means)):
        total = 0
        for link in range(starts[user], starts[user + 1]):
            total += degrees[np.uint32(items[link])]
        means[user] = total / (starts[user + 1] - starts[user])
