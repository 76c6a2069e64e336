"""How many neighbours two of a node's neighbours share (Zhang and Zeng 2012).

For a node v with the k ≥ 2 neighbours N(v),

    S(v) = Σ |N(a) ∩ N(b)| / (k(k − 1)/2), over the pairs {a, b} in N(v).

The two statistics are the mean of S over users, and over items. `similarity.py` computes it.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from aftertaste.inference.bins import bin_centres, degree_bins
from aftertaste.inference.statistic import Answer, Measure, Measured, Statistic
from aftertaste.inference.sums import defined_sums, ratio
from aftertaste.inference.verdicts import NETWORK_BAND
from aftertaste.log.grouping import count
from aftertaste.log.links import Links
from aftertaste.nulls.null import Data, Null, Replicate
from aftertaste.papers.network.link_cycles import expected_cycles, link_cycles
from aftertaste.papers.network.nodes import similarity
from aftertaste.papers.network.similarity import similarity_bytes
from aftertaste.papers.network.tables import curves
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s, bin_sums


class _InterSimilarity(Statistic[Data]):
    side: str
    band, relative, draws_by_event = NETWORK_BAND, True, 3
    definition = (
        "A node's inter-similarity is the mean number of neighbours that two of its neighbours "
        "share."
    )

    def prepare(self, data: Data, null: Null) -> Measure:
        return self._sums

    def details(self, data: Data, null: Null) -> Measure:
        return self._by_degree

    def by_event(self, data: Data, null: Null) -> Measure:
        return self._by_event

    def working_bytes(self, data: Data) -> int:
        return 4 * len(data.log.links) + similarity_bytes(data.log.links)

    def answer(self, measured: Mapping[str, Measured], context: Data) -> Answer:
        """Adds the mean in each bin of degree."""
        found, degrees = super().answer(measured, context), self._degrees(context.log.links)
        table = curves(measured, "draws.by_degree").drop_nulls("value")
        bins = table["bin"].to_numpy()
        nodes = np.bincount(degree_bins(degrees[degrees > 1]), minlength=bins.max(initial=0) + 1)
        found.tables["inter_similarity"] = table.select(
            pl.lit(self.side).alias("side"), "network", "bin",
            pl.Series("degree", bin_centres(bins)), pl.Series("nodes", nodes[bins]),
            pl.col("value").alias("inter_similarity"), "low", "high",
        )  # fmt: skip
        return found

    def _values(self, replicate: Replicate) -> Float64s:
        return replicate.once(similarity)[self.side == "item"]

    def _degrees(self, links: Links) -> Int64s:
        return links.item_degrees if self.side == "item" else links.user_degrees

    def _sums(self, replicate: Replicate) -> Arrays:
        sums = defined_sums(self._values(replicate))
        return {"": sums if self.side == "user" else sums.sum(axis=1)}

    def _by_event(self, replicate: Replicate) -> Arrays:
        """A node's value is the mean over its links, and a link's events share that equally.

        A null's cycles are credited to the log's own links, and scaled to the null's own mean.
        Otherwise a segment would differ merely by how popular its items are.
        """
        links = replicate.data.log.links
        sums = self._by_link(replicate.links, replicate.once(link_cycles))
        if not replicate.is_observed:
            mean, sums = (
                ratio(*sums.sum(axis=1)),
                self._by_link(links, replicate.once(expected_cycles)),
            )
            sums[0] *= np.nan_to_num(ratio(mean, ratio(*sums.sum(axis=1))))
        sums[0] += sums[1]  # the node itself is a common neighbour
        link = replicate.data.once(_link_of_events)
        return {"": (sums / count(link, len(links)))[:, link]}

    def _by_link(self, links: Links, cycles: Float64s) -> Float64s:
        """2 × links. Over one node's links, the rows sum to its S − 1 and to 1."""
        degrees = self._degrees(links)[links.items if self.side == "item" else links.users()]
        return defined_sums(ratio(cycles, degrees - 1)) / degrees

    def _by_degree(self, replicate: Replicate) -> Arrays:
        degrees = self._degrees(replicate.links)
        bins = degree_bins(np.arange(degrees.max() + 1))[degrees]
        totals, counts = (bin_sums(bins, row) for row in defined_sums(self._values(replicate)))
        return {"draws.by_degree": ratio(totals, counts)}


class UserInterSimilarity(_InterSimilarity):
    name, noun, side = "user_inter_similarity", "users' inter-similarity", "user"
    question = "Do a user's items belong together?"
    higher = "The items that one user chooses share more users"
    lower = "The items that one user chooses share fewer users"


class ItemInterSimilarity(_InterSimilarity):
    name, noun, side = "item_inter_similarity", "items' inter-similarity", "item"
    question = "Do an item's users resemble each other?"
    higher = "The users of one item have more items in common"
    lower = "The users of one item have fewer items in common"


def _link_of_events(data: Data) -> Int32s:
    log = data.log
    return log.links.find(log.user, log.item)
