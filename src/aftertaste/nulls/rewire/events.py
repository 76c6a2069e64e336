"""A null log in which users and items keep their degrees, and who chose what is random."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from aftertaste.log.grouping import group
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.links import Mixing, resolve_swaps, rewire_links, rewiring_bytes
from aftertaste.nulls.rewire.strata import link_strata
from aftertaste.runtime.arrays import Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.options import RunOptions, require_memory, running
from aftertaste.runtime.streams import stream_key


def rewire(
    log: Log,
    *,
    swaps_per_link: float | None = None,
    windows: int | None = None,
    strata: str | None = None,
    min_rating: float | None = None,
    paper: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Log:
    """The log with its links' items exchanged at random, keeping every user's and item's degree.

    Only items move: each event keeps its user, time, rating and other columns. Repeats of a pair
    follow their link, and no two links ever become the same pair. `origin.notes` says how far the
    network was mixed.

    Args:
        swaps_per_link: Attempted swaps for each link (T/L), refused ones included. By default,
            rewiring goes on until the overlap with the original stops falling.
        windows: Swap only within this many time windows of equal count, which keeps popularity
            over time. 20 gives the `windowed` null.
        strata: Swap only links that agree in this column or item attribute.
        min_rating: Events rated lower make no link, and are left out of the result.
        paper: Default to the paper's 3 attempts a link and lowest rating of 3.
        seed: The same seed gives the same log.
    """
    with running(**run):
        swaps = resolve_swaps(swaps_per_link, paper)
        threshold = log.link_threshold(min_rating, paper)
        linked = log.rated_at_least(threshold)
        require_memory(rewiring_bytes(linked.links, swaps) + 8 * len(linked), "Rewiring")
        items, mixing = rewire_links(
            linked.links,
            strata=link_strata(linked, windows=windows, column=strata),
            swaps_per_link=swaps,
            key=stream_key(seed, "rewire"),
        )
        left_out = dict(log.origin.left_out)
        if len(linked) < len(log):
            left_out[f"rated below {threshold:g}"] = len(log) - len(linked)
        notes = (*log.origin.notes, _note(mixing, windows, strata))
        return replace(
            linked,
            item=items_of_events(linked, items),
            origin=replace(log.origin, notes=notes, left_out=left_out),
        )


def items_of_events(log: Log, items: Int32s) -> Int32s:
    """Each event's item, once the log's links have got these. Repeats follow their link."""
    links, moved = log.links, np.empty(len(log), np.int32)
    _follow_links(
        *group(log.user, log.n_users), log.item, links.starts, links.items, items,
        np.empty(log.n_items, np.int32), moved,
    )  # fmt: skip
    return moved


def _note(mixing: Mixing, windows: int | None, strata: str | None) -> str:
    limits = [f" within {windows} time windows"] if windows else []
    limits += [f" within each value of {strata!r}"] if strata else []
    return f"Rewired{' and'.join(limits)}: {mixing}."


@kernel
def _follow_links(
    event_starts: Int64s,
    events: Int32s,
    item: Int32s,
    link_starts: Int64s,
    before: Int32s,
    after: Int32s,
    becomes: Out[Int32s],
    moved: Out[Int32s],
) -> None:
    for user in range(len(link_starts) - 1):
        for link in range(link_starts[user], link_starts[user + 1]):
            becomes[before[link]] = after[link]
        for position in range(event_starts[user], event_starts[user + 1]):
            moved[events[position]] = becomes[item[events[position]]]
