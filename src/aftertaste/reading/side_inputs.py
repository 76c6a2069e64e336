"""Opening what is given beside a log or to its model, and finding the log's columns in it.

A *side input* is such a source: new events, a test set, or a list of items. It may be too short for
its delimiter and header to be detected, so each *form* of `_forms` is tried until one is beyond
doubt. Otherwise the reading with the best `_fit` to the log's items is taken. But if some form was
refused and at most half of the best reading's items are known, that refusal is raised, unless
the only reading has a header that names the items. `side_events` and `side_ids` read the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from os import PathLike
from typing import Any, cast

import polars as pl

from aftertaste.log.ids import Index, as_text
from aftertaste.log.log import Log, Origin
from aftertaste.log.names import find, listed, named_for, plain, rank, singular
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.reading.sources.benchmark_forms import LAYOUT_OF_LINES
from aftertaste.reading.sources.layouts import as_events
from aftertaste.reading.sources.nested import flattened
from aftertaste.reading.sources.opening import Located, locate, name_of
from aftertaste.reading.sources.table import NoRows, Table
from aftertaste.runtime.errors import InputError

_FORM = ("delimiter", "header", "sheet")  # how the log's own file was saved
_WHOLE_LINES = ReadOptions(delimiter="\x1e", header=False, layout="events")  # a mark that none has


@dataclass(frozen=True, eq=False)
class SideInput:
    """A source that is to be read as `log` was. Options of a `Scan` take precedence."""

    given: Any
    log: Log
    items: Index  # of the log
    holds_events: bool = False  # only then may it have the log's layout

    @property
    def source(self) -> Any:
        return self.given.source if isinstance(self.given, Scan) else self.given

    @property
    def own_options(self) -> ReadOptions:
        return self.given.options if isinstance(self.given, Scan) else {}

    @property
    def origin(self) -> Origin:
        return Origin(name_of(self.source), files=self.opened[0].files if self.opened else ())

    @property
    def table(self) -> Table | None:
        """One event or id a row. None if the source has no row."""
        return self.opened[1] if self.opened else None

    @cached_property
    def opened(self) -> tuple[Located, Table] | None:
        readings: list[tuple[Located, Table]] = []
        refusals = []
        for options in self._forms():
            try:
                # Without a header, a folder `shop=a` is a column only if a condition names it.
                tested = ReadOptions(where=self._fields_in_use["where"])
                located = locate(self._with_index(), tested | options)
                table = located.open()
                if table.sample.is_empty():
                    raise NoRows
                table = flattened(table, self._fields_in_use)
                table = as_events(table, self._layout_options(table, options))
            except NoRows:
                if not readings:
                    return None
                continue
            except InputError as refusal:
                refusals.append(refusal)
                continue
            readings.append((located, table))
            if self._is_beyond_doubt(table):
                break
        if not readings:
            raise refusals[0]
        if len(readings) == 1 and (not refusals or self._names_items(readings[0][1])):
            return readings[0]
        fits = [self._fit(table) for _, table in readings]
        # Lists that are read as columns match as well, but lose most of their items.
        best = max(fits) if self._has_lists else max(fits, key=itemgetter(1))
        if refusals and best[1] <= 0.5:
            raise refusals[0]
        return readings[fits.index(best)]

    def column(self, table: Table, role: str) -> str | None:
        """The column that an option or the log names for this role, or one with a usual name."""
        names = flat_columns(table)
        if (given := self.own_options.get(role)) is not None:
            if (found := find(cast(str, given), names)) is None:
                raise InputError(f"--{role} {given!r} is not one of its columns: {listed(names)}.")
            return found
        if not table.named:
            return None
        recipe = self.log.origin.recipe
        if role in recipe.columns and (found := self.namesake(recipe.columns[role], names)):
            return found
        found = next(iter(named_for(names, role)), None)
        if found and plain(found) != role and role in ("user", "item") and role in recipe.columns:
            self._refuse_if_passed_over(found, role)
        return found

    def namesake(self, column: str, names: Sequence[str]) -> str | None:
        """The one that is named as this column of the log. A record's field may stand alone."""
        field = column.rpartition(".")[2]
        is_only = field != column and find(field, self.log.origin.recipe.header) == column
        return find(column, names) or (find(field, names) if is_only else None)

    def known_items(self, values: pl.Series) -> int:
        return count_known(values, self.items)

    @property
    def _layout(self) -> str | None:
        origin = self.log.origin
        layout = LAYOUT_OF_LINES.get(origin.format, origin.recipe.options.get("layout"))
        return layout if self.holds_events or layout == "events" else None

    @property
    def _has_lists(self) -> bool:
        return self._layout not in (None, "events")

    @property
    def _fields_in_use(self) -> ReadOptions:
        """The log's columns and conditions, any of which may lie inside a record."""
        recipe = self.log.origin.recipe
        return cast(ReadOptions, {**recipe.columns, "where": list(map("".join, recipe.where))})

    def _with_index(self) -> Any:
        """The source. A pandas index that is named as one of the log's columns becomes that."""
        source, used = self.source, self.log.origin.recipe.columns.values()
        if not (hasattr(source, "iloc") and hasattr(source, "columns")):
            return source
        levels = [x for x in source.index.names if x in used and x not in source.columns]
        return source.reset_index(levels) if levels else source

    def _forms(self) -> Iterator[ReadOptions]:
        """As it is detected, as the log's file was saved, without a header, and an id a line."""
        options = self.log.origin.recipe.options
        as_log = {name: options[name] for name in _FORM if name in options}
        forms: list[Any] = [{}, as_log]
        if layout := self._layout:
            forms += [as_log | {"layout": layout}, as_log | {"layout": layout, "header": False}]
        forms += [{"header": False}, _WHOLE_LINES]
        for form in (x for place, x in enumerate(forms) if x not in forms[:place]):
            yield cast(
                ReadOptions, {"encoding": options.get("encoding"), **form, **self.own_options}
            )

    def _is_beyond_doubt(self, table: Table) -> bool:
        """A header names the items, unless it is two words that were taken for two columns."""
        if self._has_lists:
            return False
        if not isinstance(self.source, str | PathLike):  # a table in memory has one form
            return True
        if self._layout or table.format == "space-separated text":
            return table.named and self._fit(table)[1] == 1
        return table.named and not self.known_items(pl.Series(table.sample.columns))

    def _names_items(self, table: Table) -> bool:
        return table.named and self.column(table, "item") is not None

    def _fit(self, table: Table) -> tuple[int, float]:
        """How many of the first rows hold an item of the log, and their share.

        A header that is itself such an item counts as one more row, which was lost.
        """
        sample, names = table.sample, flat_columns(table)
        if named := self.column(table, "item"):
            names = [named]
        lost = table.named and not named and self.known_items(pl.Series(names, dtype=pl.String))
        known = max((self.known_items(sample[name]) for name in names), default=0)
        return known, known / max(len(sample) + bool(lost), 1)

    def _layout_options(self, table: Table, options: ReadOptions) -> ReadOptions:
        """The log's option may name a column of lists, which its events call otherwise."""
        given = self.log.origin.recipe.options.get("item")
        is_there = given is not None and not str(given).isdecimal()
        is_there = is_there and find(str(given), table.sample.columns) is not None
        if is_there:
            return cast(ReadOptions, {"item": given, **options})
        # A few rows are too few to show whether cells hold lists. Known ids show it.
        names = flat_columns(table) if table.named else []
        named = [name for name in names if rank(singular(name), "item") is not None]
        if len(named) != 1 or (cells := table.sample[named[0]]).dtype != pl.String:
            return options
        is_plural = rank(cells.name, "item") is None
        if not is_plural and self.known_items(cells) == len(cells):
            return cast(ReadOptions, {"layout": "events", **options})
        if is_plural and cells.str.contains("[,;|]").any() and self.known_items(cells) < len(cells):
            return cast(ReadOptions, {"layout": "lists", **options})
        return options

    def _refuse_if_passed_over(self, column: str, role: str) -> None:
        """Refuse a column with a usual name for the role, if the log had it and used another."""
        recipe = self.log.origin.recipe
        is_session = role == "user" and rank(recipe.columns[role], "session") is not None
        if find(column, recipe.header) and not is_session:
            raise InputError(
                f"It has no column {recipe.columns[role]!r}, which held the log's {role}s. There, "
                f"{column!r} was another column. If it holds the {role}s here, head it {role}."
            )


def flat_columns(table: Table) -> list[str]:
    return [name for name, dtype in table.sample.schema.items() if not dtype.is_nested()]


def count_known(values: pl.Series, ids: Index) -> int:
    return int((ids.find(as_text(values).str.strip_chars().drop_nulls()) >= 0).sum())


def is_row_number(name: str) -> bool:
    """Whether a column has no name, or the one that pandas gives its index."""
    return plain(name) in ("column1", "unnamed0", "index", "indexlevel0")
