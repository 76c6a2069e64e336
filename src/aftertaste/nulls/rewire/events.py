"""A null log in which users and items keep their degrees, and who chose what is random."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Unpack, get_args

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns, Unread
from aftertaste.log.grouping import count, group
from aftertaste.log.links import Links, first_events
from aftertaste.log.log import Log
from aftertaste.nulls.null import Data, Draws, Null, Replicate, Stream
from aftertaste.nulls.rewire.links import (
    Mixing,
    planned_mixing,
    resolve_swaps,
    rewire_links,
    rewiring_bytes,
)
from aftertaste.nulls.strata import WINDOWS, Strata, link_strata, time_windows, within_strata
from aftertaste.reading.read import LogLike, as_log
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, Out, starts_of
from aftertaste.runtime.errors import Unsupported, check_choice, check_count
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.options import RunOptions, require_memory, running
from aftertaste.runtime.streams import stream_key

Ratings = Literal["user", "item"]  # what a rating stays with


def rewire(
    log: LogLike,
    *,
    swaps_per_link: float | None = None,
    windows: int | None = None,
    strata: Strata = None,
    ratings: Ratings = "user",
    min_rating: float | None = None,
    paper: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Log:
    """The log with its links' items exchanged at random, keeping every user's and item's degree.

    Each event keeps its user and time. A column that is a function of the item, such as its
    department, follows the item; the others stay. Repeats of a pair follow their link, and no two
    links ever become the same pair. `origin.notes` says how far the network was mixed.

    Args:
        log: A log, or anything that `read` takes.
        swaps_per_link: Attempted swaps for each link (T/L), refused ones included. By default,
            rewiring goes on until the overlap with the original stops falling.
        windows: Swap only within this many time windows of equal count, which keeps popularity
            over time. 20 gives the `windowed` null.
        strata: Swap only links that agree in this column or item attribute.
        ratings: With `user`, a rating stays with its event, so each user keeps their ratings.
            With `item` it follows its item, so each item keeps its own.
        min_rating: Events rated lower make no link, and are left out of the result.
        paper: Default to the paper's 3 attempts a link and lowest rating of 3.
        seed: The same seed gives the same log.

    Returns:
        The rewired log.

    Raises:
        Unsupported: If `windows` is given and the log has no times.

    Example:
        >>> log = at.planted(users=20, items=50, events=200)
        >>> at.rewire(log).links.item_degrees.tolist() == log.links.item_degrees.tolist()
        True
    """
    with running(**run):
        check_choice("--ratings", ratings, get_args(Ratings))
        log, swaps = as_log(log), resolve_swaps(swaps_per_link, paper)
        threshold = log.link_threshold(min_rating, paper)
        linked = log.rated_at_least(threshold)
        require_memory(rewiring_bytes(linked.links, swaps) + 8 * len(linked), "Rewiring")
        stratum = link_strata(linked, windows=windows, strata=strata)
        key = stream_key(seed, "rewire")
        items, mixing = rewire_links(linked.links, strata=stratum, swaps_per_link=swaps, key=key)
        rewired = with_items(linked, items_of_events(linked, items))
        if ratings == "item":
            rewired = replace(rewired, rating=_ratings_of_items(linked, items, stratum, key))
        left_out = dict(log.origin.left_out)
        if len(linked) < len(log):
            left_out[f"rated below {threshold:g}"] = len(log) - len(linked)
        limit = f" within {windows} time windows" if windows else ""
        limit += f"{' and' if limit and strata is not None else ''}{within_strata(strata)}"
        note = f"Rewired{limit}: {mixing}."
        if log.rating is not None:
            note += f" Each rating stays with its {ratings}."
        origin = replace(log.origin, notes=(*log.origin.notes, note), left_out=left_out)
        return replace(rewired, origin=origin)


class Rewire(Null):
    """The null that destroys who chose what, as `rewire` does.

    Args:
        windows: Swap only within this many time windows of equal count, which keeps trends.
        strata: Swap only links whose first events share a stratum. This is a column's name, one
            whole number an event, a function of the log that gives those, or a tuple of these.
        ratings: Whether a rating stays with its `user`, or follows its `item`.
        swaps_per_link: Attempted swaps for each link; by default, until mixed.
        name: What tables call this null.

    Raises:
        InputError: If an option is out of range.

    Example:
        >>> Rewire(windows=20).name
        'windowed'
    """

    def __init__(
        self,
        windows: int | None = None,
        *,
        strata: Strata = None,
        ratings: Ratings = "user",
        swaps_per_link: float | None = None,
        name: str | None = None,
    ) -> None:
        check_choice("--ratings", ratings, get_args(Ratings))
        if windows is not None:
            check_count("--windows", windows)
        self.windows, self.strata, self.ratings = windows, strata, ratings
        self.swaps_per_link = resolve_swaps(swaps_per_link, paper=False)
        kind = {None: "rewired", WINDOWS: "windowed"}.get(windows, f"windowed-{windows}")
        limit = within_strata(strata)
        follows = " with items' ratings" if ratings == "item" else ""
        trends = f" in each of {windows} time windows" if windows else ""
        self.name = name or f"{kind}{limit}{follows}"
        self.noun = (
            f"{'logs rewired' if trends or limit else 'rewired logs'}{trends}{limit}{follows}"
        )
        self.keeps = (
            f"each user's activity and each item's popularity{trends}{limit}, and any rating "
            f"with its {ratings}"
        )
        self.destroys = "who chose what"

    def check(self, data: Data) -> None:
        if self.windows is None:
            return
        if data.log.time is None:
            reason = "The log has no times"
        elif np.ptp(time_windows(data.log, first_events(data.log), max(self.windows, 2))):
            return
        else:
            reason = "The log's links all fall in one time window"
        raise Unsupported(f"{reason}, so trends cannot be told from taste.")

    def working_bytes(self, data: Data) -> int:
        return rewiring_bytes(data.log.links, self._swaps(data))

    def mixing(self, links: Links, strata: Int32s | None, key: np.uint64) -> Mixing:
        """How long to rewire these links: as asked, or as long as a trial run needs to mix."""
        return planned_mixing(links, strata, self.swaps_per_link, key)

    def prepare(self, data: Data, stream: Stream, mixing: Mixing | None = None) -> "Rewirings":
        links = data.log.links
        strata = link_strata(data.log, windows=self.windows, strata=(data.strata, self.strata))
        mixing = mixing or planned_mixing(links, strata, self._swaps(data), stream("trial"))
        return Rewirings(self, data, stream, links, strata, mixing)

    def _swaps(self, data: Data) -> float | None:
        return data.swaps_per_link if self.swaps_per_link is None else self.swaps_per_link


@dataclass(frozen=True, eq=False)
class Rewirings(Draws):
    """A rewiring's draws: networks, and logs only if they are asked for."""

    null: Rewire
    original: Links
    strata: Int32s | None  # of the links
    mixing: Mixing

    def on(self, data: Data) -> "Rewirings":
        return self.null.prepare(data, self.stream, self.mixing)

    def links(self, replicate: Replicate) -> Links:
        """Each link keeps its place, so a user's items are in no order."""
        return replicate.once(self._rewired)[0]

    def overlap(self, replicate: Replicate) -> float:
        """The share of its links that the original has too."""
        return replicate.once(self._rewired)[1]

    def log(self, replicate: Replicate) -> Log:
        log, items = self.data.log, replicate.links.items
        rewired = with_items(log, items_of_events(log, items))
        if self.null.ratings == "user":
            return rewired
        return replace(rewired, rating=_ratings_of_items(log, items, self.strata, replicate.key))

    def _rewired(self, replicate: Replicate) -> tuple[Links, float]:
        items, mixing = rewire_links(
            self.original, strata=self.strata, key=replicate.key, mixing=self.mixing
        )
        return replace(self.original, items=items), mixing.overlap


def with_items(log: Log, item: Int32s) -> Log:
    """The log whose events have these of its items. Columns that describe the item follow it."""
    if not log.columns.width:
        return replace(log, item=item)
    # Each column is looked at only when something asks for it.
    unread = Unread(partial(_columns_with_items, log, item), len(log))
    held = log.columns.select(log.session_column or [])
    return replace(log, item=item, columns=Columns(held, log.columns.columns, unread))


def _columns_with_items(log: Log, item: Int32s, names: Sequence[str]) -> pl.DataFrame:
    example = np.zeros(log.n_items, np.int32)  # an event of each item
    example[log.item] = np.arange(len(log), dtype=np.int32)
    return pl.DataFrame(
        [
            column.gather(example[item])
            if column.eq_missing(column.gather(example[log.item])).all()
            else column
            for column in log.columns.select(names)
        ]
    )


def items_of_events(log: Log, items: Int32s) -> Int32s:
    """Each event's item, once the log's links have got these. Repeats follow their link."""
    links, moved = log.links, np.empty(len(log), np.int32)
    _follow_links(
        *group(log.user, log.n_users), log.item, links.starts, links.items, items,
        np.empty(log.n_items, np.int32), moved,
    )  # fmt: skip
    return moved


def _ratings_of_items(
    log: Log, items: Int32s, strata: Int32s | None, key: np.uint64
) -> Float64s | None:
    """Each link takes the ratings of a random link that had its new item, in its stratum.

    A link with more events than its source goes through the source's ratings again.
    """
    if log.rating is None:
        return None
    links = log.links
    stratum = np.zeros(len(links), np.int32) if strata is None else strata
    random = np.random.default_rng(int(stream_key(int(key), "ratings")))
    source = np.empty(len(links), np.int64)
    # Swaps keep the items of each stratum, so the two sorts line up item by item.
    source[np.lexsort((items, stratum))] = np.lexsort(
        (random.random(len(links)), links.items, stratum)
    )
    link = links.find(log.user, log.item)
    events = np.lexsort((log.rating, link) if log.time is None else (log.rating, log.time, link))
    link, starts = link[events], starts_of(count(link, len(links)))
    repeat = (np.arange(len(log)) - starts[link]) % np.diff(starts)[source[link]]
    rating = np.empty(len(log))
    rating[events] = log.rating[events[starts[source[link]] + repeat]]
    return rating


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
    """Give each event the new item of its link.

    Args:
        event_starts, events: Each user's events.
        item: Each event's item.
        link_starts: Where each user's links start in `before` and `after`.
        before, after: Each link's item, in the log and rewired.
        becomes: Scratch: what each of the current user's items has become.
        moved: The result, for each event.
    """
    for user in range(len(link_starts) - 1):
        for link in range(link_starts[user], link_starts[user + 1]):
            becomes[before[link]] = after[link]
        for position in range(event_starts[user], event_starts[user + 1]):
            moved[events[position]] = becomes[item[events[position]]]
