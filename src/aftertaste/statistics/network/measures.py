"""What is measured on every network, real or null."""

from dataclasses import dataclass

import numpy as np

from aftertaste.inference.bins import degree_bins
from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel

STATISTICS = ("taste_diversity", "user_inter_similarity", "item_inter_similarity")


@dataclass(frozen=True, eq=False)
class NodeValues:
    """One network's values for each node, NaN where undefined."""

    links: Links
    mean_item_degree: Float64s
    of_users: Float64s  # inter-similarity
    of_items: Float64s

    @classmethod
    def of(cls, links: Links, similarity: tuple[Float64s, Float64s]) -> "NodeValues":
        means = np.empty(links.n_users)
        _mean_item_degrees(links.starts, links.items, links.item_degrees, means)
        return cls(links, means, *similarity)

    def summarise(self, bin_width: float) -> Arrays:
        """The statistics, P(d) in bins of this width, and inter-similarity in each degree bin."""
        d = self.mean_item_degree[self.links.user_degrees > 0]
        users, user_curve = _means(self.of_users, self.links.user_degrees)
        items, item_curve = _means(self.of_items, self.links.item_degrees)
        return {
            "statistics": np.array([d.std(), users, items]),
            "distribution": np.bincount((d / bin_width).astype(np.int64)) / len(d),
            "user": user_curve,
            "item": item_curve,
        }


def _means(values: Float64s, degrees: Int64s) -> tuple[float, Float64s]:
    """Over all nodes that have a value, and over those of each bin."""
    defined = np.flatnonzero(np.isfinite(values))
    bin_of_degree = degree_bins(np.arange(degrees.max() + 1))
    bins, size = bin_of_degree[degrees[defined]], bin_of_degree[-1] + 1
    sums, counts = np.bincount(bins, values[defined], size), np.bincount(bins, minlength=size)
    with np.errstate(invalid="ignore"):
        return sums.sum() / counts.sum(), sums / counts


@kernel
def _mean_item_degrees(
    starts: Int64s, items: Int32s, degrees: Int64s, means: Out[Float64s]
) -> None:
    for user in range(len(means)):
        total = 0
        for link in range(starts[user], starts[user + 1]):
            total += degrees[np.uint32(items[link])]
        means[user] = total / (starts[user + 1] - starts[user])
