"""The nulls that destroy order: within a user, within a session, and of whole sessions.

A draw is an *order*: with the histories laid end to end, `order[p]` is the place whose event comes
to stand at place p. Statistics read their values through it, so no shuffled log need be built.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Unpack, get_args

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import expand
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.nulls.null import Data, Draws, Null, Replicate, Stream
from aftertaste.nulls.strata import Strata, event_strata, within_strata
from aftertaste.reading.read import LogLike, as_log
from aftertaste.runtime.arrays import (
    Bools,
    Int32s,
    Int64s,
    Out,
    UInt32s,
    UInt64s,
    blocks_of,
    distinct,
)
from aftertaste.runtime.errors import Unsupported, check_choice
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import draw_bits, scramble, stream_key
from aftertaste.runtime.tasks import for_each

Within = Literal["user", "session", "session-order"]

NO_SESSIONS = (
    "The log shows no sessions. Give it real times with --time, or a column of session ids "
    "with --session."
)
_BLOCK_EVENTS = 250_000  # that a thread takes at a time
# What a sentence calls each null's logs, what they keep, and what they destroy.
_WORDS = {
    "user": (
        "shuffled histories",
        "each user's items, ratings and times",
        "the order of each user's events",
    ),
    "session": (
        "shuffled sessions",
        "what each session holds, and the order of sessions",
        "the order of events inside each session",
    ),
    "session-order": (
        "sessions put in random order",
        "each session whole and in its own order",
        "the order of each user's sessions",
    ),
}


def shuffle(
    log: LogLike,
    *,
    within: Within = "user",
    strata: Strata = None,
    ties: Ties = "random",
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Log:
    """A null log, in which one kind of order has been destroyed.

    Args:
        log: A log, or anything that `read` takes.
        within: `user` shuffles each user's events, and `session` those of each session. Every row
            keeps its user, time and session, and gets the item, rating and other columns of
            another row. `session-order` shuffles each user's whole sessions: each takes the gaps
            inside it along, and the breaks between sessions stay in place.
        strata: A column's name, or one whole number an event. Events then change places only
            within a stratum; a whole session counts as in the stratum of its first event.
        ties: The order of events that share a time: `random`, or the `file`'s.
        seed: The same seed gives the same log.

    Returns:
        The shuffled log. Events without a time stay as they are.

    Raises:
        Unsupported: If the log records no order, or no sessions where `within` needs them.

    Example:
        >>> log = at.planted(users=20, items=50, events=400)
        >>> bool((at.shuffle(log).matrix() != log.matrix()).sum())
        False
    """
    with running(**run):
        data, null = Data(as_log(log), seed, ties), Shuffle(within, strata=strata)
        null.check(data)
        return _shuffled(data, null, stream_key(seed, "shuffle", within))


class Shuffle(Null):
    """The null that destroys one kind of order, as `shuffle` does.

    Args:
        within: `user` shuffles each user's events, `session` those of each session, and
            `session-order` each user's whole sessions.
        strata: Events change places only within a stratum. This is a column's name, one whole
            number an event, a function of the log that gives those, or a tuple of any of these.
        name: What tables call this null.

    Raises:
        InputError: If `within` is none of the three.

    Example:
        >>> Shuffle(within="session").destroys
        'the order of events inside each session'
    """

    def __init__(
        self, within: Within = "user", *, strata: Strata = None, name: str | None = None
    ) -> None:
        check_choice("--within", within, get_args(Within))
        self.within, self.strata = within, strata
        self.noun, self.keeps, self.destroys = _WORDS[within]
        limit = within_strata(strata)
        self.name, self.noun = name or f"{within}{limit}", self.noun + limit
        self.destroys += limit

    def check(self, data: Data) -> None:
        log = data.log
        if log.order == "none":
            raise Unsupported(log.origin.no_order or "The log does not record the order of events.")
        if self.within != "user" and log.order != "time" and log.session_column is None:
            raise Unsupported(NO_SESSIONS)

    def shuffler(self, data: Data) -> "Shuffler":
        histories, stratum = data.histories, event_strata(data.log, (data.strata, self.strata))
        return Shuffler.of(
            self.within,
            histories.starts,
            histories.user_hashes,
            histories.opens_visit,
            None if stratum is None else stratum[histories.rows],
        )

    def prepare(self, data: Data, stream: Stream) -> "Shuffles":
        return Shuffles(self, data, stream, self.shuffler(data))


@dataclass(frozen=True, eq=False)
class Shuffles(Draws):
    """A shuffle's draws: orders of the histories, and logs only if they are asked for."""

    null: Shuffle
    shuffler: "Shuffler"

    gives_order: ClassVar[bool] = True

    def order(self, replicate: Replicate) -> UInt32s:
        return self.shuffler.draw(replicate.key)

    def units(self, replicate: Replicate) -> UInt32s:
        """The same for what moves, which under `session-order` is a whole session."""
        return self.shuffler.draw_units(replicate.key)

    def log(self, replicate: Replicate) -> Log:
        return _shuffled(self.data, self.null, replicate.key)


def _shuffled(data: Data, null: Shuffle, key: np.uint64) -> Log:
    log, histories, within = data.log, data.histories, null.within
    stratum = event_strata(log, (data.strata, null.strata))
    source = np.arange(len(log), dtype=np.int32)  # the row whose contents each row gets
    time = log.time.copy() if within == "session-order" and log.time is not None else log.time

    def shuffle_block(block: tuple[int, int]) -> None:
        first, last = block
        span = slice(histories.starts[first], histories.starts[last])
        events = histories.rows[span]
        opens = None if histories.opens_visit is None else histories.opens_visit[span]
        order = Shuffler.of(
            within,
            histories.starts[first : last + 1] - span.start,
            histories.user_hashes[first:last],
            opens,
            None if stratum is None else stratum[events],
        ).draw(key)
        source[events] = events[order]
        if time is not log.time and time is not None and opens is not None:
            time[events] = _times_of_moved_sessions(time[events], opens, order)

    for_each(shuffle_block, blocks_of(histories.starts, _BLOCK_EVENTS), "Shuffling")
    return _moved(log, source, time, within)


@dataclass(frozen=True, eq=False)
class Shuffler:
    """Draws one null's orders of the histories of some users, laid end to end.

    What moves is a unit: an event, or a whole session. Units change places within a cell: a user
    or a session, divided by any strata.
    """

    place_hashes: UInt64s  # from the user's hash alone, so that blocks of users change no draw
    firsts: UInt32s  # the first place of each place's cell
    places: Int64s | None  # the units, cell by cell, if strata take them out of order
    unit_starts: Int64s | None = None  # where each unit's events start, if units are sessions

    @classmethod
    def of(
        cls,
        within: str,
        starts: Int64s,
        user_hashes: UInt64s,
        opens_visit: Bools | None = None,
        strata: NDArray[Any] | None = None,
    ) -> "Shuffler":
        cells = starts
        if within != "user" and opens_visit is not None:
            cells = session_starts(opens_visit)
        if within == "session-order":
            strata = None if strata is None else strata[cells[:-1]]
            sessions = cls.of("user", np.searchsorted(cells, starts), user_hashes, None, strata)
            return replace(sessions, unit_starts=cells)
        places = None
        if strata is not None:
            places = np.lexsort((strata, expand(cells)))
            cells = distinct(np.append(cells, np.flatnonzero(np.diff(strata[places])) + 1))
        place_hashes = np.empty(starts[-1], np.uint64)
        _hash_places(starts, user_hashes, place_hashes)
        return cls(place_hashes, np.repeat(cells[:-1].astype(np.uint32), np.diff(cells)), places)

    def draw_units(self, key: np.uint64) -> UInt32s:
        """For each unit's position, the unit that comes to stand there."""
        order = np.empty(len(self.place_hashes), np.uint32)
        _shuffle_cells(self.place_hashes, self.firsts, key, order)
        if self.places is not None:
            order[self.places] = self.places[order]
        return order

    def draw(self, key: np.uint64) -> UInt32s:
        """The same for events."""
        order = self.draw_units(key)
        if self.unit_starts is None:
            return order
        moved = np.empty(self.unit_starts[-1], np.uint32)
        _unpack_units(order, self.unit_starts, moved)
        return moved


def session_starts(opens_visit: Bools) -> Int64s:
    """Where each session starts, then the total."""
    return np.append(np.flatnonzero(opens_visit), len(opens_visit))


def _times_of_moved_sessions(times: Int64s, opens: Bools, order: UInt32s) -> Int64s:
    """New times: the gaps inside a session move with it, and the breaks keep their sequence.

    A user's steps still add up to the same span, so the sum runs on from user to user.
    """
    steps = np.diff(times, prepend=0)
    moved = steps[order]
    moved[opens[order]] = steps[opens]
    return np.cumsum(moved)


def _moved(log: Log, source: Int32s, time: Int64s | None, within: str) -> Log:
    columns = log.columns[source] if log.columns.width else log.columns
    if within == "user" and log.session_column is not None:
        columns = columns.with_columns(log.columns[log.session_column])
    note = f"This is a null log: its events were shuffled (the {within} null)."
    return replace(
        log,
        item=log.item[source],
        rating=None if log.rating is None else log.rating[source],
        time=time,
        columns=columns,
        origin=replace(log.origin, notes=(*log.origin.notes, note)),
    )


@kernel
def _hash_places(starts: Int64s, user_hashes: UInt64s, place_hashes: Out[UInt64s]) -> None:
    """Fill `place_hashes`, each user's (from `starts`) with a stream that their hash seeds."""
    for user in range(len(user_hashes)):
        state = user_hashes[user]
        for place in range(starts[user], starts[user + 1]):
            state, place_hashes[place] = draw_bits(state)


@kernel
def _shuffle_cells(
    place_hashes: UInt64s, firsts: UInt32s, key: np.uint64, order: Out[UInt32s]
) -> None:
    """Fisher and Yates, inside out. Drawing every partner first lets that loop use vectors.

    `order` gets a permutation within each cell; the other arrays are the fields of `Shuffler`, and
    `key` picks the draw. A partner is chosen with 32 bits, so its chance is off by at most
    cell size / 2**32 of itself.
    """
    half = np.uint64(32)
    for place in range(len(order)):
        choices = np.uint64(np.uint32(place + 1 - firsts[place]))
        bits = scramble(key ^ place_hashes[place]) >> half
        order[place] = firsts[place] + (bits * choices >> half)
    for place in range(len(order)):
        partner = order[place]
        order[place] = order[partner]
        order[partner] = place


@kernel
def _unpack_units(order: UInt32s, unit_starts: Int64s, moved: Out[UInt32s]) -> None:
    """Fill `moved` with the events of the units in `order`, which start at `unit_starts`."""
    filled = 0
    for place in range(len(order)):
        for event in range(unit_starts[order[place]], unit_starts[order[place] + 1]):
            moved[filled] = event
            filled += 1
