"""Spreadsheets. Every cell is read as its text."""

import polars as pl

from aftertaste.log.names import find, listed
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.header import find_heading, named_header
from aftertaste.reading.sources.table import SAMPLE_ROWS, Source, Table, in_memory
from aftertaste.runtime.errors import InputError

_DAY_ZERO = "1899-12-31 "  # what a cell with only a time of day is dated


def excel_table(source: Source, options: ReadOptions) -> Table:
    sheet, cells = _chosen_sheet(_sheets(source, options), options)
    heading = find_heading(_first_rows(cells), options)
    cells.columns = heading.names
    body = cells.slice(heading.skipped)
    filled = body.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    events = body.filter(filled).select(pl.all().str.strip_prefix(_DAY_ZERO))
    rows = filled.arg_true() + heading.skipped + 1
    return Table(
        format=f"Excel (sheet {sheet!r})",
        sample=events.head(SAMPLE_ROWS),
        batches=in_memory(events),
        locate=lambda row: f"row {rows[row]}",
        named=heading.named,
        notes=heading.notes,
    )


def _sheets(source: Source, options: ReadOptions) -> dict[str, pl.DataFrame]:
    import fastexcel

    try:
        book = fastexcel.read_excel(source)
        names = book.sheet_names
        if (given := options.get("sheet")) is not None:
            if (name := find(given, names)) is None:
                raise InputError(f"--sheet {given} is not one of its sheets: {listed(names)}.")
            names = [name]
        return {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in names
        }
    except fastexcel.FastExcelError as error:
        raise InputError("It is not a readable spreadsheet. Save it again, or as CSV.") from error


def _chosen_sheet(
    sheets: dict[str, pl.DataFrame], options: ReadOptions
) -> tuple[str, pl.DataFrame]:
    filled = [name for name, cells in sheets.items() if not cells.is_empty()]
    logs = [name for name in filled if named_header(_first_rows(sheets[name]), options) is not None]
    names = logs or filled
    if not names:
        raise InputError("It holds no events.")
    if len(names) > 1:
        raise InputError(f"It has several sheets: {listed(names)}. Choose one with --sheet.")
    return names[0], sheets[names[0]]


def _first_rows(cells: pl.DataFrame) -> list[list[str]]:
    rows = cells.head(SAMPLE_ROWS).fill_null("").iter_rows()
    return [list(row) if any(row) else [] for row in rows]
