"""The log: who chose what, and when."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns, Rows
from aftertaste.log.ids import as_type, blocks, encode, gathered, positions
from aftertaste.log.names import rivals
from aftertaste.log.recipe import Recipe
from aftertaste.runtime.arrays import Arrays, Bools, Float64s, Int32s, Int64s, UInt64s, frozen
from aftertaste.runtime.errors import InputError, check_finite

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from aftertaste.log.links import Links

SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR
NO_TIME = int(np.iinfo(np.int64).min)
PAPER_MIN_RATING = 3.0
_EVENT_ARRAYS = "user", "item", "rating", "time", "session_hashes", "kind_hashes"

# What puts a user's events in order: real times, a plain counter, the file's rows, or nothing.
Order = Literal["time", "counter", "file", "none"]


@dataclass(frozen=True)
class Origin:
    """Where a log came from, and how it was read."""

    name: str = "log"
    format: str = "table"
    roles: Mapping[str, str] = field(default_factory=dict)  # part played -> column
    time_unit: str | None = None
    left_out: Mapping[str, int] = field(default_factory=dict)  # reason -> rows
    skipped: Mapping[str, int] = field(default_factory=dict)  # lines that are no rows, by kind
    notes: tuple[str, ...] = ()  # these reach reports, so they name no user
    no_order: str | None = None  # why the order is "none"
    simulated: bool = False
    recipe: Recipe = field(default_factory=Recipe)
    paths: Mapping[str, str] | None = None  # the "source" and its attributes' files, as named
    checksum: int | None = None  # of the events as read, which a log made from them no longer has
    attributes: pl.DataFrame | None = None  # of items, those without events too; ids come first
    user_attributes: pl.DataFrame | None = None  # likewise
    files: tuple[Path, ...] = ()  # with their folder, if one was read
    field_types: Mapping[str, str] = field(default_factory=dict)  # by column, as RecBole declares


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """An immutable table of events, in their source's order.

    Inside, users and items are integers: `user_ids[user[e]]` is event e's user as the source
    names it, in text. Ids are sorted, so the order of the source's rows never changes a number.
    `users_of` and `items_of` give ids in the type that they came in, and `user_numbers` and
    `item_numbers` go the other way.
    """

    user: Int32s
    item: Int32s
    user_ids: pl.Series
    item_ids: pl.Series
    rating: Float64s | None = None  # NaN where missing
    time: Int64s | None = None  # nanoseconds since 1970 (UTC) or a counter; NO_TIME where missing
    order: Order = "none"
    columns: Columns = field(default_factory=Columns)  # the rest, one row an event
    session_column: str | None = None  # one of `columns`
    item_attributes: pl.DataFrame = field(default_factory=pl.DataFrame)  # one row an item
    origin: Origin = field(default_factory=Origin)
    id_types: Mapping[str, pl.DataType] = field(default_factory=dict)  # by role, unless text
    # A trained model keeps no columns, but these hashes of each event's session and kind of event.
    session_hashes: UInt64s | None = None
    kind_hashes: UInt64s | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", Columns.of(self.columns))
        for array in (self.user, self.item, self.rating, self.time):
            if array is not None:
                frozen(array)

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        size = f"{len(self):,} events, {self.n_users:,} users, {self.n_items:,} items"
        return f"<Log {self.origin.name!r}: {size}>"

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, so that equal logs travel, and are fingerprinted, alike."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def nbytes(self) -> int:
        """The memory of its events, without other columns."""
        return sum(each.nbytes for each in self.arrays().values())

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    def users_of(self, numbers: Int32s | Int64s | pl.Series | None = None) -> pl.Series:
        """The ids of these users, or of all, in the type that they came in. A null stays null."""
        ids = self._typed_user_ids
        return ids if numbers is None else gathered(ids, numbers)

    def items_of(self, numbers: Int32s | Int64s | pl.Series | None = None) -> pl.Series:
        """The ids of these items, or of all, in the type that they came in. A null stays null."""
        ids = self._typed_item_ids
        return ids if numbers is None else gathered(ids, numbers)

    def user_numbers(self, ids: pl.Series | Sequence[Any]) -> Int32s:
        """The numbers of users given by ids of any type, and -1 for those that the log lacks."""
        return positions(pl.Series(ids, strict=False), self.user_ids)

    def item_numbers(self, ids: pl.Series | Sequence[Any]) -> Int32s:
        """The numbers of items given by ids of any type, and -1 for those that the log lacks."""
        return positions(pl.Series(ids, strict=False), self.item_ids)

    @cached_property
    def _typed_user_ids(self) -> pl.Series:
        return self.typed("user", self.user_ids)

    @cached_property
    def _typed_item_ids(self) -> pl.Series:
        return self.typed("item", self.item_ids)

    def typed(self, role: str, texts: pl.Series) -> pl.Series:
        """Ids in text, in the type that the "user", "item" or "session" column came in."""
        return (as_type(texts, self.id_types[role]) if role in self.id_types else texts).alias(role)

    @cached_property
    def whole_days(self) -> bool:
        """Whether times are dates: all at one time of day, give or take summer time."""
        if self.order != "time" or self.time is None:
            return False
        distinct = np.empty(0, np.int64)
        for block in (slice(1000), *blocks(len(self))):  # a glance settles most logs
            times = pl.Series(self.time[block]).unique().to_numpy()
            distinct = np.union1d(distinct, times[times != NO_TIME])
            if np.any(np.diff(distinct // SECOND) < (DAY - HOUR) // SECOND):
                return False
        hours = np.unique(distinct % DAY)
        # One or two moments are dates only if they are round; a time zone may shift by quarters.
        if not len(distinct) or (len(distinct) < 3 and np.any(hours % (HOUR // 4))):
            return False
        return len(hours) == 1 or (len(hours) == 2 and hours[1] - hours[0] in (HOUR, DAY - HOUR))

    @cached_property
    def links(self) -> "Links":
        """The distinct user-item pairs."""
        from aftertaste.log.links import Links  # reading a log needs no compiler

        return Links.from_pairs(self.user, self.item, self.n_users, self.n_items)

    def checksum(self) -> int:
        """Of who chose what, row by row."""
        user, item = np.ascontiguousarray(self.user), np.ascontiguousarray(self.item)
        return zlib.crc32(item.data, zlib.crc32(user.data))

    def rows_in(self, other: "Log") -> Bools:
        """Which events the other log has too, by user, item, time and any kind of event.

        Both number ids alike.
        """
        keys = self.arrays().keys() & other.arrays().keys() - {"rating", "session_hashes"}
        mine, theirs = (
            pl.DataFrame({key: getattr(log, key) for key in sorted(keys)}) for log in (self, other)
        )
        found = np.zeros(len(self), bool)
        found[mine.with_row_index().join(theirs, on=theirs.columns, how="semi")["index"]] = True
        return found

    def matrix(self) -> "csr_array":
        """The users × items matrix, with a one for each link."""
        return self.links.matrix()

    def take(self, events: Rows) -> "Log":
        """Some of the events. Users and items keep their numbers, also those left without any."""
        columns = self.columns[events] if self.columns.width else self.columns
        arrays: dict[str, Any] = {name: each[events] for name, each in self.arrays().items()}
        return replace(self, columns=columns, **arrays)

    def arrays(self) -> Arrays:
        """The fields that have one number an event, as far as the log has them."""
        return {name: x for name in _EVENT_ARRAYS if (x := getattr(self, name)) is not None}

    def compact(self) -> "Log":
        """The same events, without the users and items that have none."""
        user, users = _renumbered(self.user, self.n_users)
        item, items = _renumbered(self.item, self.n_items)
        attributes = self.item_attributes
        return replace(
            self,
            user=user,
            item=item,
            user_ids=self.user_ids.filter(users),
            item_ids=self.item_ids.filter(items),
            item_attributes=attributes.filter(items) if attributes.width else attributes,
        )

    def link_threshold(self, min_rating: float | None, paper: bool = False) -> float | None:
        """The lowest rating that makes a link under these options."""
        if self.rating is None:
            if min_rating is not None:
                raise InputError(
                    "--min-rating needs ratings, and this log has none. Leave the option out, "
                    "or name the column with --rating."
                )
            return None
        if min_rating is not None:
            check_finite("--min-rating", min_rating)
        return PAPER_MIN_RATING if min_rating is None and paper else min_rating

    def rated_at_least(self, threshold: float | None) -> "Log":
        """The events that make links. One without a rating still shows a choice, and stays."""
        if threshold is None or self.rating is None:
            return self
        return self.take(~(self.rating < threshold))

    def categories(self, column: str) -> tuple[Int32s, pl.Series]:
        """Each event's number in a column or item attribute, and the text of those numbers."""
        codes, values = encode(self.column(column))
        return codes if column in self.columns else codes[self.item], values

    def column(self, name: str) -> pl.Series:
        """One of the other columns, or an item attribute."""
        if name in self.columns:
            return self.columns[name]
        if name in self.item_attributes:
            return self.item_attributes[name]
        others = ", ".join(map(repr, self.columns.columns + self.item_attributes.columns))
        raise InputError(f"The log has no column {name!r}. Its other columns: {others or 'none'}.")

    def to_frame(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """The events as a table, with the source's own ids. Times are in UTC.

        `columns` names the other columns to include; by default, all.
        """
        table = {"user": self.users_of(self.user), "item": self.items_of(self.item)}
        if self.rating is not None:
            table["rating"] = pl.Series(self.rating, nan_to_null=True)
        if self.time is not None:
            time = pl.Series(self.time).replace(NO_TIME, None)
            table["time"] = time.cast(pl.Datetime("ns", "UTC")) if self.order == "time" else time
        if self.session_column is not None:
            sessions = self.columns[self.session_column].cast(pl.String)
            table["session"] = self.typed("session", sessions)
        names = self.columns.columns if columns is None else columns
        for values in self.columns.select([name for name in names if name != self.session_column]):
            name = values.name
            # Read again, the table must leave no doubt about which column plays which part.
            while name in table or rivals(name, table):
                name = f"other {name}"
            table[name] = values
        return pl.DataFrame(table).with_columns(pl.selectors.enum().cast(pl.String))

    def save(self, path: str | Path) -> Path:
        """Write the events in the format that the extension names. See `write`."""
        from aftertaste.reading.writing import write

        return write(self, path)

    def outline(self) -> dict[str, Any]:
        """The log's size and how it was read, as results record them. It names no user."""
        origin = self.origin
        return {
            "name": origin.name,
            "events": len(self),
            "users": self.n_users,
            "items": self.n_items,
            "has_ratings": self.rating is not None,
            "order": self.order,
            "no_order": origin.no_order,
            "format": origin.format,
            "roles": dict(origin.roles),
            "time_unit": origin.time_unit,
            "left_out": dict(origin.left_out),
            "skipped": dict(origin.skipped),
            "notes": list(origin.notes),
            "simulated": origin.simulated,
        }


def _renumbered(codes: Int32s, count: int) -> tuple[Int32s, Bools]:
    used = np.zeros(count, bool)
    used[codes] = True
    return codes if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[codes], used
