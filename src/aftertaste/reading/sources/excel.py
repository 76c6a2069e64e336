"""Spreadsheets. Every cell is read as its text."""

from typing import Any

import polars as pl

from aftertaste.log.names import find, listed
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.header import find_heading, named_header
from aftertaste.reading.sources.table import SAMPLE_ROWS, Batch, FileOrBytes, NoRows, Table
from aftertaste.runtime.errors import InputError

VERBATIM_SHEET = "verbatim"  # in a written log whose spaces round a value are part of it
_DAY_ZERO = "1899-12-31 "  # what a cell with only a time of day is dated


def excel_table(source: FileOrBytes, options: ReadOptions) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(source)
        sheets = {name: _cells(book, name, "string") for name in _names(book.sheet_names, options)}
        sheet, cells = _chosen_sheet(sheets, options)
        heading = find_heading(_first_rows(cells), options)
        cells.columns = heading.names
        rounded = _rounded(book, sheet, cells)
    except fastexcel.FastExcelError as error:
        raise InputError("It is not a readable spreadsheet. Save it again, or as CSV.") from error
    body = cells.slice(heading.height)
    filled = body.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    events = body.filter(filled).select(pl.all().str.strip_prefix(_DAY_ZERO))
    rows = filled.arg_true() + heading.height + 1
    blank = {"blank": len(body) - len(events)}
    return Table(
        format=f"Excel (sheet {sheet!r})",
        sample=events.head(SAMPLE_ROWS),
        batches=lambda names: iter([Batch(events[list(names)], lambda x: f"row {rows[x]}", blank)]),
        small=True,  # it is all in memory already
        named=heading.named,
        padded=sheet != VERBATIM_SHEET,
        skipped=heading.skipped,
        rounded=rounded,
    )


def _names(names: list[str], options: ReadOptions) -> list[str]:
    if (given := options.get("sheet")) is None:
        return names
    if (name := find(given, names)) is None:
        raise InputError(f"--sheet {given!r} is not one of its sheets: {listed(names)}.")
    return [name]


def _cells(book: Any, sheet: str, dtype: str) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _rounded(book: Any, sheet: str, cells: pl.DataFrame) -> dict[str, str]:
    """The first place in each column where a number, and not a text, is too long for a cell."""
    long = [values.str.contains(r"^-?\d{16,}$") for values in cells]
    if not any(marks.any() for marks in long):
        return {}
    numbers = _cells(book, sheet, "boolean")  # text cannot be read so, and is left empty
    pairs = zip(long, numbers, strict=True)
    places = ((marks.name, (marks & cell.is_not_null()).arg_true()) for marks, cell in pairs)
    return {name: f"row {rows[0] + 1}" for name, rows in places if len(rows)}


def _chosen_sheet(
    sheets: dict[str, pl.DataFrame], options: ReadOptions
) -> tuple[str, pl.DataFrame]:
    filled = [name for name, cells in sheets.items() if not cells.is_empty()]
    logs = [name for name in filled if named_header(_first_rows(sheets[name]), options) is not None]
    names = logs or filled
    if not names:
        raise NoRows
    if len(names) > 1:
        raise InputError(f"It has several sheets: {listed(names)}. Choose one with --sheet.")
    return names[0], sheets[names[0]]


def _first_rows(cells: pl.DataFrame) -> list[list[str]]:
    rows = cells.head(1000).fill_null("").iter_rows()
    return [[cell.strip() for cell in row] if any(row) else [] for row in rows]
