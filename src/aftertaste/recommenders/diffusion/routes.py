"""Choosing the cheapest route.

`lanes.py` takes 32 users across the whole network at once. `hubs.py` stores the operator's rows for
the most popular items, and `pushing.py` follows the links from all the others.

Costs are nanoseconds, measured on one machine; only their ratios matter. They depend on the data
alone: routes round differently, so neither the workers nor the memory limit may choose one.
"""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion.hubs import BLOCK_BYTES, LISTED_SHARE
from aftertaste.recommenders.operators.simd import LANES, padded
from aftertaste.recommenders.ranking.batches import UserBatch, rows_within
from aftertaste.runtime.arrays import Int32s

_OPERATOR_BYTES = 5e8, 1.5e9  # the bound for a small network, and for the largest
_OPERATOR_BYTES_A_LINK = 50
_SAMPLED_USERS = 256
_FEW_WALKS = 4  # which are pushed sooner than the costs could be estimated

_VECTOR_ADD = 1.3  # of 32 floats
_SCALAR_ADD = 1.5  # to a whole row
_LISTED_ADD = 6.0  # to a row that lists its columns
_PAIR = 0.27  # of a user's items, in building the operator
_FLOAT = 0.4  # to stream one through memory
_TRANSPOSE = 8.0  # one link


def choose_hubs(links: Links, history_links: Links, users: Int32s, walks: int) -> int | None:
    """How many items should be hubs, or None if the lanes are cheaper than any number.

    Each of `users` of `history_links` takes so many `walks` over the training `links`.
    """
    if len(users) * walks <= _FEW_WALKS:
        return 0
    width = padded(links.n_items)
    most = int(largest_operator(links.n_items, len(links)) // (4 * max(width, 1))) // LANES * LANES
    counts = {0, *(min(LANES * 4**power, most, width) for power in range(7))}
    estimate = _Costs(links, history_links, users, walks)
    costs = {count: estimate.hubs(count) for count in sorted(counts)}
    best = min(costs, key=costs.__getitem__)
    return None if estimate.lanes() < costs[best] else best


def largest_operator(n_items: int, links: int) -> float:
    """In bytes, whichever route is chosen."""
    bound = float(np.clip(_OPERATOR_BYTES_A_LINK * links, *_OPERATOR_BYTES))
    return min(bound, 4 * padded(n_items) ** 2)


class _Costs:
    """From the degrees, and from the own links of an evenly spread sample of the users."""

    def __init__(self, links: Links, history_links: Links, users: Int32s, walks: int) -> None:
        self.links, self.users, self.walks = links, len(users), walks
        self.sample = UserBatch.of(users[:: len(users) // _SAMPLED_USERS + 1], history_links).own
        self.degrees = np.sort(links.item_degrees)[::-1]
        # Users in classes of like degree: how many links each class has, and its mean degree.
        degrees = links.user_degrees[links.user_degrees > 0]
        classes = np.log2(degrees).astype(np.int64)
        self.class_links = np.bincount(classes, degrees)
        self.class_degrees = self.class_links / np.bincount(classes).clip(1)
        # How many items a user has whom one meets by following a link.
        self.fan_out = float(np.square(links.user_degrees).sum()) / max(len(links), 1)

    def lanes(self) -> float:
        """To transpose the links once, and to pass over them twice for every 32 users."""
        links = self.links
        vectors = 2 * len(links) + 8 * links.n_users + 40 * links.n_items
        crossings = -(-self.users // LANES) * self.walks
        return _TRANSPOSE * len(links) + crossings * vectors * _VECTOR_ADD

    def hubs(self, count: int) -> float:
        """To build so many rows of S, fetch them for each block of users, and score each user."""
        links, width = self.links, padded(self.links.n_items)
        pairs = self.degrees[:count].sum() * self.fan_out * (2 - count / max(width, 1))
        build = _PAIR * pairs + 3 * _FLOAT * count * width + 4 * count / LANES * links.n_users
        fetches = self.users / rows_within(BLOCK_BYTES, 4 * width) + 1
        walk = _FLOAT * fetches * count * width + self.users * self._one_user(count)
        return 3 * _TRANSPOSE * len(links) + 100 * links.n_items + build + self.walks * walk

    def _one_user(self, count: int) -> float:
        """The mean cost of a user's links to so many hubs, and of pushing from the others."""
        sample, n_items = self.sample, self.links.n_items
        degrees = self.links.item_degrees[sample.items]
        hub = degrees > (self.degrees[count] if count < n_items else 0)
        hub_links = np.bincount(sample.users(), hub, sample.n_users)
        reached = np.bincount(sample.users(), degrees * ~hub, sample.n_users)
        # A user is passed through once, however many items lead there: a bot, by nearly all.
        meetings = reached[:, None] * self.class_degrees / max(len(self.links), 1)
        paths = -np.expm1(-meetings) @ self.class_links
        whole = (
            _VECTOR_ADD * (hub_links + 2 * (count > 0)) * n_items / LANES
            + _SCALAR_ADD * paths
            + _FLOAT * n_items
        )
        listed = (reached * self.fan_out <= LISTED_SHARE * n_items) & (hub_links == 0)
        costs = np.where(listed, _LISTED_ADD * paths, whole) + 4 * _SCALAR_ADD * reached
        return float(costs.sum()) / max(len(costs), 1)
