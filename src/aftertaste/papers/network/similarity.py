"""Inter-similarity: the mean number of common neighbours over the pairs of a node's neighbours.

The node itself is one of them, and each other one closes a four-cycle. So it is
1 + cycles / pairs, and one count of cycles serves users and items alike.
"""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.papers.network.cycles_tiles import cycles_by_tiles, seconds_by_tiles
from aftertaste.papers.network.cycles_wedges import cycles_by_wedges, seconds_by_wedges
from aftertaste.runtime.arrays import Float64s, Int64s


def inter_similarity(links: Links) -> tuple[Float64s, Float64s]:
    """Of each user and of each item; NaN below degree 2. A user's items may be in any order."""
    count = (cycles_by_tiles, _cycles_by_user_tiles, cycles_by_wedges)[np.argmin(_costs(links))]
    of_users, of_items = count(links)
    return from_cycles(of_users, links.user_degrees), from_cycles(of_items, links.item_degrees)


def exact_seconds(links: Links) -> float:
    """A rough cost of `inter_similarity`, from the degrees alone."""
    return min(_costs(links))


def similarity_bytes(links: Links) -> int:
    """The working memory of `inter_similarity`. No route holds a matrix of pairs."""
    copies = 1 if np.argmin(_costs(links)) == 0 else 2
    return 4 * copies * len(links) + 150 * (links.n_users + links.n_items)


def from_cycles(cycles: Int64s, degrees: Int64s) -> Float64s:
    return 1 + cycles / np.where(degrees > 1, degrees * (degrees - 1) / 2, np.nan)


def _costs(links: Links) -> tuple[float, float, float]:
    """The seconds by tiles of items, by tiles of users and by wedges."""
    users, items = links.user_degrees, links.item_degrees
    return (
        seconds_by_tiles(users, items),
        seconds_by_tiles(items, users),
        seconds_by_wedges(users, items),
    )


def _cycles_by_user_tiles(links: Links) -> tuple[Int64s, Int64s]:
    of_items, of_users = cycles_by_tiles(links.transposed)
    return of_users, of_items
