"""Tables written for people, who will open them in a spreadsheet."""

import io
import math
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.runtime.errors import InputError

_OPENS_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?$"

# What a worksheet holds: rows below the header, columns, a cell's characters, a number's digits.
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_575, 16_384, 32_767, 15
_READ_DECIMALS = 9  # of a number cell, when `read` takes it as text
_OTHER_FORMAT = "Write .csv or .parquet instead."


def _without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""

    def guarded(text: pl.Expr) -> pl.Expr:
        runs = text.str.contains(_OPENS_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
        return pl.when(runs).then("'" + text).otherwise(text)

    names = pl.DataFrame({"name": table.columns}, {"name": pl.String})
    texts = table.select(pl.selectors.by_dtype(pl.String, pl.Categorical) | pl.selectors.enum())
    cells = (
        guarded(pl.nth(table.get_column_index(n)).cast(pl.String)).alias(n) for n in texts.columns
    )
    headers = names.select(guarded(pl.col("name"))).to_series()
    return table.with_columns(cells).rename(dict(zip(table.columns, headers, strict=True)))


def write_workbook(
    table: pl.DataFrame, path: Path, *, exact: bool = False, name: str | None = None
) -> None:
    """Write one worksheet, whose text is never a formula, a link or cut short.

    A whole number that is too long for a spreadsheet is written as text. With `exact`, so is any
    other number that would not read back equal.
    """
    from xlsxwriter import Workbook

    check_worksheet_size(*table.shape)
    table = table.with_columns(
        pl.selectors.float().cast(pl.String).cast(pl.Float64).fill_nan(None),
        (pl.selectors.temporal() | pl.selectors.decimal()).cast(pl.String),
    )
    content = io.BytesIO()  # so that a full disk is an ordinary OSError
    with Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet(name)
        sheet.add_write_handler(str, type(sheet).write_string)
        for number, row in enumerate(chain([table.columns], table.iter_rows())):
            sheet.write_row(number, 0, [_cell(value, exact) for value in row])
    path.write_bytes(content.getbuffer())


def check_worksheet_size(rows: int, columns: int) -> None:
    if rows > _EXCEL_ROWS or columns > _EXCEL_COLUMNS:
        raise InputError(
            f"A worksheet holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns at most, and "
            f"this table has {rows:,} of {columns:,}. {_OTHER_FORMAT}"
        )


def _cell(value: Any, exact: bool) -> str | float | None:
    if value is None:
        return None
    if isinstance(value, int | float):
        fits_a_cell = abs(value) < 10**_EXCEL_DIGITS or (not exact and isinstance(value, float))
        if fits_a_cell and exact:
            fits_a_cell = float(f"{round(value, _READ_DECIMALS):.{_EXCEL_DIGITS}g}") == value
        return value if fits_a_cell and math.isfinite(value) else str(value)
    text = str(value)
    # XlsxWriter would cut the first, and paste the second into the file as its own XML.
    if len(text) > _EXCEL_CHARACTERS or (text.startswith("<r>") and text.endswith("</r>")):
        raise InputError(
            f"A worksheet's cell cannot hold the {len(text):,} characters that start with "
            f"{text[:20]!r}. {_OTHER_FORMAT}"
        )
    return text


TABLE_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": lambda table, path: _without_formulas(table).write_csv(path),
    ".tsv": lambda table, path: _without_formulas(table).write_csv(path, separator="\t"),
    ".parquet": lambda table, path: table.write_parquet(path),
    ".jsonl": lambda table, path: table.write_ndjson(path),
    ".xlsx": write_workbook,
}
