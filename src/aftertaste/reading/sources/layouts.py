"""Tables whose rows hold several events: a list of items, or a matrix's row of ratings.

    layout    a row holds
    events    one event, so nothing is split
    lists     a user and a list of items, typed or written out as text
    baskets   a list of items, and counts as a user itself
    matrix    a user's ratings, with a column for each item

Without `--layout`, the items are split if their column has a list type, or has a plural name and
texts that look like lists. Whatever else looks like lists or a matrix is refused, with the option.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from aftertaste.log.names import find, rank, singular, titled
from aftertaste.reading.columns.roles import NAME_THE_COLUMNS
from aftertaste.reading.columns.values import mostly, mostly_match, share_numeric, tidy, try_numbers
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.nested import field_names, flattened
from aftertaste.reading.sources.table import SAMPLE_ROWS, Batch, Table, column_names
from aftertaste.runtime.errors import InputError, check_choice

LAYOUTS = ("events", "lists", "baskets", "matrix")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_BRACKETED = r"(?s)^(?:\[.*\]|\{.*\}|\((?:[^()]*|['\"].*)\))$"
_ID = r"\w*\d\w*(-[01])?"
_LIST_OF_IDS = rf"^{_ID}([ ,;|]+{_ID})*$"
_IMPRESSION = r"^(.+)[-:]([01])$"  # an item that was shown, and whether it was clicked, as in MIND
_KEYS_AND_VALUES = r"""^[\[\s]*\{\s*["'][^"']*["']\s*:"""
_MOST_GROUPS = 5  # in one id, such as an ISBN
_GLANCE = 200  # the first rows, by which a column is judged


def as_events(table: Table, options: ReadOptions) -> Table:
    """The table with one event a row."""
    layout = options.get("layout")
    if layout is not None:
        check_choice("--layout", layout, LAYOUTS)
    if table.sample.is_empty():
        return table
    if layout == "matrix":
        return _from_matrix(table)
    table = flattened(table, options)
    if layout == "events":
        return table
    sample, item = table.sample, _item_column(table, options)
    if item is None and layout and sample.width == 1:
        item = sample.columns[0]
    if item is None:
        if layout:
            raise InputError(f"--layout {layout} needs the column of lists. Name it with --item.")
        _refuse_matrix(table)
    elif layout or _is_meant_as_lists(sample[item]):
        if layout == "baskets" or (layout and _has_only_lists_and_times(table, item, options)):
            table = _with_row_as_user(table)
        return _from_lists(table, item, options)
    for name in [item] if item else sample.columns[:12]:
        if _holds_lists(sample[name]) or (item and _holds_lists_of_names(sample[name])):
            raise InputError(
                f"Its {titled(name)} seems to hold a list of items in each cell, such as "
                f"{str(sample[name].drop_nulls()[0])[:40]!r}. To make each an event, give --item "
                f"{name if table.named else sample.columns.index(name) + 1!r} --layout lists. If "
                "each is one id: --layout events." + f" {NAME_THE_COLUMNS}" * (not table.named)
            )
    return table


def _has_only_lists_and_times(table: Table, item: str, options: ReadOptions) -> bool:
    """Whether no column could be the user, and no field of the lists' records."""
    sample = table.sample
    fields = field_names(item, sample[item].dtype)
    others = [name for name in sample.columns if name != item]
    return (
        options.get("user") is None
        and all(rank(name, role) is None for name in fields for role in ("user", "session"))
        and all(rank(name, "time") is not None for name in others)
    )


def _with_row_as_user(table: Table) -> Table:
    """Each row is a basket, and counts as a user, numbered from 1."""
    if "user" in table.sample:
        return table
    rows = pl.int_range(pl.len()).alias("user")

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        first = 1
        for batch in table.batches([name for name in names if name != "user"]):
            yield replace(batch, cells=batch.cells.with_columns(rows + first))
            first += len(batch.cells)

    sample = table.sample.with_columns(rows + 1)
    return replace(table, sample=sample, batches=batches, rows_are_users=True)


def _is_meant_as_lists(values: pl.Series) -> bool:
    """Whether the column's type says so, or both its name and its texts."""
    if isinstance(values.dtype, pl.List | pl.Array):
        return True
    is_plural = singular(values.name) != values.name
    return is_plural and (_holds_lists(values) or _holds_lists_of_names(values))


def _item_column(table: Table, options: ReadOptions) -> str | None:
    """The column that holds the items, by themselves, in lists or in lists of records."""
    schema, given = table.sample.schema, options.get("item")
    if isinstance(given, str | int) and (name := find(given, list(schema))):
        return name
    flat = [name for name in schema if rank(name, "item") is not None]
    if given is None and flat:
        return min(flat, key=lambda name: rank(name, "item") or 0)
    for name, dtype in schema.items():
        fields = field_names(name, dtype) if _fields(dtype) else []
        if given is not None and fields and find(str(given), [*fields, *_fields(dtype)]):
            return name
        if given is None and any(rank(x, "item") is not None for x in fields or [singular(name)]):
            return name
    return None


def _fields(dtype: pl.DataType) -> list[str]:
    """The fields of a list's records. Empty for any other type."""
    inner = getattr(dtype, "inner", None)
    return [field.name for field in inner.fields] if isinstance(inner, pl.Struct) else []


def _holds_lists(values: pl.Series) -> bool:
    """Whether texts are lists of ids, and not single ids in groups of digits, as ISBNs are."""
    if values.dtype != pl.String:
        return False
    texts = tidy(values.head(_GLANCE)).drop_nulls()
    if mostly_match(texts, _KEYS_AND_VALUES):
        return False
    if mostly(texts.str.contains(_BRACKETED)):
        return bool((_lists(texts, _separators(texts)).list.len() > 1).any())
    if not mostly(texts.str.contains(_LIST_OF_IDS)):
        return False
    lengths = texts.str.count_matches(_ID)
    lettered = texts.str.contains(r"^[A-Za-z_]+\d\S*( [A-Za-z_]+\d\S*){2}").any()
    labelled = mostly_match(texts, r"-[01] \S+-[01]$") and texts.str.contains("-0").any()
    unlike_an_id = lettered or labelled or lengths.n_unique() > 2 or (lengths > _MOST_GROUPS).any()
    return bool(2 * (lengths > 1).sum() > len(texts) and unlike_an_id)


def _holds_lists_of_names(values: pl.Series) -> bool:
    """What opens one list comes later in others. What opens "Shirt, blue, large" does not."""
    if values.dtype != pl.String or mostly_match(values.head(_GLANCE), _KEYS_AND_VALUES):
        return False
    lists = _lists(values.head(_GLANCE), ",;|").drop_nulls()
    longer = lists.filter(lists.list.len() > 1)
    if 2 * len(longer) <= len(lists) or lists.list.len().n_unique() < 3:
        return False
    later = {name for names in longer.to_list() for name in names[1:]}
    return 3 * sum(name in later for name in longer.list.first()) > len(longer)


def _from_lists(table: Table, item: str, options: ReadOptions) -> Table:
    """Each of a row's items is an event. Lists of the same lengths, such as times, go along."""
    table.check_column(item, "item")
    first = table.sample.head(_GLANCE)
    separators = cache(lambda name: _separators(table.sample[name]))

    def lists(values: pl.Series) -> pl.Series:
        return _lists(values, separators(values.name))

    lengths = lists(first[item]).list.len()
    typed = first[item].dtype.is_nested()
    parallel = [
        values.name
        for values in first
        if (values.dtype.is_nested() or (not typed and singular(values.name) != values.name))
        and not isinstance(values.dtype, pl.Struct)
        and lists(values).list.len().equals(lengths)
    ]
    # Each column of the new table, as a column of the old one and perhaps a field of its records.
    sources = [
        (name, field)
        for name, dtype in first.schema.items()
        for field in (_fields(dtype) if name in (item, *parallel) else None) or [""]
    ]
    given = {str(value) for value in options.values() if isinstance(value, str)}
    titled_as = {name: singular(name) for name in (item, *parallel) if name not in given}
    titles = [
        _field_title(name, field, given) if field else titled_as.get(name, name)
        for name, field in sources
    ]
    columns = dict(zip(column_names(titles), sources, strict=True))

    def exploded(batch: Batch, names: Sequence[str]) -> Batch:
        counts = lists(batch.cells[item]).list.len().fill_null(0)
        rows = np.repeat(np.arange(len(counts)), counts.to_numpy())
        cells = []
        for name in names:
            source, field = columns[name]
            values = batch.cells[source]
            if source in (item, *parallel):
                values = lists(values)
                if (differs := values.list.len().fill_null(0) != counts).any():
                    raise InputError(
                        f"At {batch.place(differs.arg_true()[0])}, the lists in {source!r} and "
                        f"{item!r} differ in length. Correct or remove the row."
                    )
                values = values.filter(counts > 0).explode()[: len(rows)]
            else:
                values = values.gather(rows)
            cells.append((values.struct.field(field) if field else values).alias(name))
        skipped = {**batch.skipped, "empty list": int((counts == 0).sum())}
        return Batch(pl.DataFrame(cells), lambda row: batch.place(int(rows[row])), skipped)

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        needed = list(dict.fromkeys([item, *(columns[name][0] for name in names)]))
        return (exploded(batch, names) for batch in table.batches(needed))

    opening = (batch.cells for batch in batches(list(columns)) if len(batch.cells))
    sample = next(opening, pl.DataFrame()).head(SAMPLE_ROWS)
    events = replace(table, sample=sample, batches=batches, rows=None)
    if sample.is_empty():
        return events
    if (item, "") in sources:
        entries = sample[:, sources.index((item, ""))]
        if entries.dtype == pl.String and entries.str.contains(_IMPRESSION).all():
            return _with_clicks(events, entries.name)
    events = flattened(events, options)
    inner = _item_column(events, options)
    if inner is not None and isinstance(events.sample[inner].dtype, pl.List | pl.Array):
        return _from_lists(events, inner, options)  # such as orders, which hold lines
    return events


def _field_title(name: str, field: str, given: set[str]) -> str:
    """A field of a list's records goes by its own name, unless an option spells out its path."""
    path = f"{name}.{field}"
    return path if any(f"{each}.".startswith(f"{path}.") for each in given) else field


def _with_clicks(table: Table, item: str) -> Table:
    """`n3-1` is the item `n3`, and a 1 in a new column `clicked`."""
    clicked = column_names([*table.sample.columns, "clicked"])[-1]
    parts = [
        pl.col(item).str.extract(_IMPRESSION, 1),
        pl.col(item).str.extract(_IMPRESSION, 2).alias(clicked),
    ]

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        for batch in table.batches(
            list(dict.fromkeys([item, *(x for x in names if x != clicked)]))
        ):
            if (bare := ~batch.cells[item].str.contains(_IMPRESSION)).any():
                row = bare.arg_true()[0]
                raise InputError(
                    f"At {batch.place(row)}, {batch.cells[item][row][:40]!r} does not end in -1 "
                    "for a click or -0 for none, as the items before it do. Correct or remove it."
                )
            yield replace(batch, cells=batch.cells.with_columns(parts)[list(names)])

    return replace(table, sample=table.sample.with_columns(parts), batches=batches)


def _separators(sample: pl.Series) -> str:
    """What parts a column's lists. Spaces do only where nothing else does: names hold them too."""
    if sample.dtype != pl.String:
        return ","
    texts = tidy(sample).drop_nulls()
    brackets = r"\[\]" * mostly(texts.str.contains(_BRACKETED))  # of lists within lists
    unquoted = texts.str.replace_all(rf"(^|[\s\[{{(,;|])(?:{_QUOTED})", "$1")
    marks = [mark for mark in "|;," if unquoted.str.contains(mark, literal=True).any()]
    if marks and not mostly(texts.str.contains(_LIST_OF_IDS)):
        return marks[0] + brackets
    return r"\s,;|" + brackets


def _lists(values: pl.Series, separators: str) -> pl.Series:
    """A list for each cell, whether it is typed as one or written out."""
    if isinstance(values.dtype, pl.Array):
        return values.arr.to_list()
    if values.dtype.is_nested():
        return values
    texts = tidy(values)
    texts = texts.str.head(-1).str.slice(1).zip_with(texts.str.contains(_BRACKETED), texts)
    entries = texts.str.extract_all(rf"{_QUOTED}|[^\s{separators}][^{separators}]*")
    entry = pl.element().str.strip_chars()
    unquoted = entry.str.head(-1).str.slice(1).str.replace_all(r"""\\(['"\\])""", "$1")
    is_quoted = entry.str.contains(f"^(?:{_QUOTED})$")
    return entries.list.eval(pl.when(is_quoted).then(unquoted).otherwise(entry))


def _refuse_matrix(table: Table) -> None:
    cells = table.sample.head(_GLANCE)[:, 1:50]
    numeric = (not x.dtype.is_nested() and not (try_numbers(x).abs() > 10).any() for x in cells)
    if cells.width > 3 and all(numeric) and all(map(_is_numeric_or_empty, cells)):
        raise InputError(
            "It seems to be a matrix, with a row a user and a column an item. If so, give "
            "--layout matrix. If a row is one event, name its columns with --user and --item."
        )


def _is_numeric_or_empty(values: pl.Series) -> bool:
    return share_numeric(values) == 1 or not tidy(values).count()


def _from_matrix(table: Table) -> Table:
    """A cell that holds a number other than zero is an event.

    With a header, the first column names the users. Without one, rows and columns count from 0.
    """
    everything = table.sample.columns
    items = everything[table.named :]
    ids = pl.Series("item", items if table.named else map(str, range(len(items))), pl.String)
    if not items or any(dtype.is_nested() for dtype in table.sample.dtypes):
        raise InputError("--layout matrix needs a column of numbers for each item.")

    def melt(batch: Batch, first: int) -> Batch:
        numbers = pl.int_range(first, first + len(batch.cells), eager=True).cast(pl.String)
        users = batch.cells[everything[0]] if table.named else numbers
        texts = pl.concat([tidy(batch.cells[name]) for name in items])
        chosen = (texts.is_not_null() & try_numbers(texts).ne_missing(0)).arg_true().to_numpy()
        chosen = chosen[np.argsort(chosen % len(users), kind="stable")]
        column, row = np.divmod(chosen, len(users))
        cells = {"user": users.gather(row), "item": ids.gather(column), "rating": texts[chosen]}
        return Batch(pl.DataFrame(cells), lambda at: batch.place(int(row[at])), batch.skipped)

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        first = 0
        for batch in table.batches(everything):
            melted = melt(batch, first)
            yield replace(melted, cells=melted.cells[list(names)])
            first += len(batch.cells)

    sample = next(batches(["user", "item", "rating"])).cells.head(SAMPLE_ROWS)
    return replace(
        table,
        format=f"a matrix in {table.format}",
        sample=sample,
        batches=batches,
        named=True,
        rows=None,
        no_order="A matrix does not record the order of events.",
    )
