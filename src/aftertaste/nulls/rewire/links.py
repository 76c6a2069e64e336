"""Rewiring for analyses: links in, each link's new item out, with the evidence of mixing.

The *overlap* o(t) is the share of links that the original has too, after t attempted swaps a link.
A *trial run* rewires until that reaches a plateau,

    o(t / 2) − o(t) ≤ tolerance × (1 − o(t)),

both over all users and over the *busiest*, who have at least half of the largest degree. The
network then counts as *mixed*, and each replicate makes t attempts a link.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from aftertaste.log.links import Links
from aftertaste.nulls.rewire.group_swaps import GroupSwapChain
from aftertaste.nulls.rewire.swaps import SwapChain
from aftertaste.runtime.arrays import Int32s, Int64s, Out
from aftertaste.runtime.errors import check_between
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import stream_key

PAPER_SWAPS_PER_LINK = 3.0

_PLATEAU = 0.005  # the tolerance over all users
_PLATEAU_OF_BUSIEST = 0.15  # the most active users mix last, and are too few to show in the whole
# The attempts a link at which a trial run measures. From 8 on, the half of each is listed too.
_CHECKS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_FEWEST_ATTEMPTS = 100_000  # on small networks, chance alone can look like a plateau

Route = Literal["group-swaps", "swaps"]
_CHAINS: dict[Route, type[GroupSwapChain] | type[SwapChain]] = {
    "group-swaps": GroupSwapChain,
    "swaps": SwapChain,
}


@dataclass(frozen=True)
class Mixing:
    """How far rewiring went. Overlap is the share of links that the original has too."""

    swaps_per_link: float
    overlap: float
    mixed: bool | None = None  # whether a trial run reached a plateau; None without one
    curve: tuple[tuple[float, float], ...] = ()  # that run's (attempts a link, overlap)
    route: Route = "group-swaps"

    def __str__(self) -> str:
        in_place = f"{self.overlap:.1%} of links are also in the original"
        text = f"after {self.swaps_per_link:g} attempted swaps a link, {in_place}"
        if self.mixed is None:
            return text
        halfway = dict(self.curve)[self.swaps_per_link // 2]
        trial = f"in a trial run, {halfway:.1%} at half way and {self.curve[-1][1]:.1%} at the end"
        return f"{text} ({'mixed' if self.mixed else 'not fully mixed'}: {trial})"


def resolve_swaps(swaps_per_link: float | None, paper: bool) -> float | None:
    """The attempts a link that these options ask for; None is until mixed."""
    if swaps_per_link is None:
        return PAPER_SWAPS_PER_LINK if paper else None
    check_between("--swaps-per-link", swaps_per_link, 0, 1e6)
    return float(swaps_per_link)


def rewire_links(
    links: Links,
    *,
    strata: Int32s | None = None,
    swaps_per_link: float | None = None,
    key: np.uint64,
    mixing: Mixing | None = None,
) -> tuple[Int32s, Mixing]:
    """The new item of each link, which keeps its position and so its user, time and rating.

    Without `swaps_per_link` it runs until mixed: for as long as a separate trial run needed, so
    that the moment of stopping cannot depend on the network returned. Replicates can share one
    trial: pass the `mixing` that `measure_mixing` or an earlier call gave.
    """
    if swaps_per_link is not None or mixing is None:
        mixing = planned_mixing(links, strata, swaps_per_link, stream_key(int(key), "trial"))
    chain = _CHAINS[mixing.route](links, strata=strata, key=key)
    chain.run_to(mixing.swaps_per_link)
    items = chain.items
    return items, replace(mixing, overlap=overlap(links, items))


def planned_mixing(
    links: Links, strata: Int32s | None, swaps_per_link: float | None, key: np.uint64
) -> Mixing:
    """So many single swaps or, without a number, what a trial run needs to mix."""
    if swaps_per_link is None:
        return measure_mixing(links, strata=strata, key=key)
    return Mixing(swaps_per_link, 1.0, route="swaps")


def measure_mixing(links: Links, *, strata: Int32s | None = None, key: np.uint64) -> Mixing:
    """Rewire until the overlap reaches its plateau, for all users and for the most active.

    Swaps within groups are tried first. A user who dwarfs any 63 others needs them over the whole
    network.
    """
    grouped = _trial_run("group-swaps", _CHECKS, links, strata, key)
    return grouped if grouped.mixed else measure_swaps(links, strata=strata, key=key)


def measure_swaps(links: Links, *, strata: Int32s | None = None, key: np.uint64) -> Mixing:
    """The same trial, by single swaps alone."""
    return _trial_run("swaps", (*_CHECKS, 192, 256), links, strata, key)


def overlap(links: Links, items: Int32s) -> float:
    """The share of rewired links that the original network has too."""
    return _share(_links_in_place(links, items), links.user_degrees)


def sorted_links(links: Links, items: Int32s) -> Links:
    """The rewired network, with each user's items in order again."""
    return Links(links.starts, items, links.n_items).transposed.transposed


def rewiring_bytes(links: Links, swaps_per_link: float | None) -> int:
    """The working memory of one call of `rewire_links`."""
    chain = GroupSwapChain if swaps_per_link is None else SwapChain
    return chain.bytes_for(links)


def _trial_run(
    route: Route, checks: tuple[int, ...], links: Links, strata: Int32s | None, key: np.uint64
) -> Mixing:
    chain = _CHAINS[route](links, strata=strata, key=key)
    degrees = links.user_degrees
    busiest = 2 * degrees >= degrees.max(initial=0)
    shortest = np.clip(_FEWEST_ATTEMPTS / max(len(links), 1), 8, 64)
    of_all, of_busiest = {0: 1.0}, {0: 1.0}
    for attempts in checks:
        chain.run_to(attempts)
        in_place = _links_in_place(links, chain.items)
        of_all[attempts] = _share(in_place, degrees)
        of_busiest[attempts] = _share(in_place[busiest], degrees[busiest])
        if mixed := (
            attempts >= shortest
            and _is_plateau(of_all, attempts, _PLATEAU)
            and _is_plateau(of_busiest, attempts, _PLATEAU_OF_BUSIEST)
        ):
            break
    return Mixing(attempts, of_all[attempts], bool(mixed), tuple(of_all.items()), route)


def _is_plateau(overlaps: dict[int, float], attempts: int, tolerance: float) -> bool:
    return overlaps[attempts // 2] - overlaps[attempts] <= tolerance * (1 - overlaps[attempts])


def _share(in_place: Int64s, degrees: Int64s) -> float:
    return float(in_place.sum() / degrees.sum()) if degrees.any() else 1.0


def _links_in_place(links: Links, items: Int32s) -> Int64s:
    in_place = np.empty(links.n_users, np.int64)
    _count_shared(links.starts, links.items, items, np.full(links.n_items, -1, np.int32), in_place)
    return in_place


@kernel
def _count_shared(
    starts: Int64s, before: Int32s, after: Int32s, last_user: Out[Int32s], in_place: Out[Int64s]
) -> None:
    """Fill `in_place` with how many items each user has both `before` and `after` rewiring.

    Both hold rows that begin at `starts`. `last_user` is scratch, one an item, which starts as −1.
    """
    for user in range(len(starts) - 1):
        shared = 0
        for link in range(starts[user], starts[user + 1]):
            last_user[np.uint32(before[link])] = user
        for link in range(starts[user], starts[user + 1]):
            shared += last_user[np.uint32(after[link])] == user
        in_place[user] = shared
