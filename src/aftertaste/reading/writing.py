"""Writing a log so that it reads back equal.

Each choice here mirrors a rule by which `read` detects things: a time is a bare number only if its
unit would be recognised, text is quoted if it would be stripped or taken for a comment, and a
`.dat` file has a header if its columns would not be known without one. `kind` is the extension.
"""

import gzip
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from aftertaste.log.ids import blocks
from aftertaste.log.log import NO_TIME, Log
from aftertaste.log.names import is_key, untyped
from aftertaste.reading.columns import dates
from aftertaste.reading.columns.clock import EPOCH_UNITS, UNITS, epoch_clock, is_plain_counter
from aftertaste.reading.columns.roles import looks_like_ratings, settle_roles
from aftertaste.reading.columns.values import PADDING
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.read import LogLike, as_log
from aftertaste.reading.row_order import sorted_by
from aftertaste.reading.sources.excel import VERBATIM_SHEET
from aftertaste.reading.sources.table import SAMPLE_ROWS
from aftertaste.reading.sources.text import zstd
from aftertaste.results.tables import check_worksheet_size, write_workbook
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import check_output, replacing
from aftertaste.runtime.paths import expand_home

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_TEXT_FORMATS = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".inter", ".dat")
_BINARY_FORMATS = (".parquet", ".xlsx")
_RECBOLE_NAMES = {"user": "user_id", "item": "item_id", "session": "session_id"}
_GZIP_LEVEL = 4  # higher ones take several times as long, to save a few percent
_NUMBER_OR_BLANK = r"^(-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?)?$"  # 007 is a label
_PADDED = f"^[{PADDING}]|[{PADDING}]$"
_ISO = "%Y-%m-%dT%H:%M:%S%.fZ"


def check_log_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> tuple[str, str]:
    """The format and the compression that a path names. Call it to refuse before a long run."""
    target = check_output(path, inputs)
    compression = _COMPRESSIONS.get(target.suffix.lower())
    kind = (target.with_suffix("") if compression else target).suffix.lower()
    if kind not in _TEXT_FORMATS and (compression or kind not in _BINARY_FORMATS):
        raise InputError(
            f"The extension of {target.name} names no format for a log. Use "
            f"{', '.join(_BINARY_FORMATS + _TEXT_FORMATS)}; text may add .gz or .zst."
        )
    return kind, compression or "uncompressed"


def write(log: LogLike, path: str | Path, *, inputs: Iterable[str | Path] = ()) -> Path:
    """Write the columns user, item, rating and time, those that the log has, and then its others.

    The file appears whole or not at all. It never replaces a file that the log was read from, and
    never joins a folder of its parts.

    Args:
        log: A log, or anything that `read` takes.
        path: Its extension names the format: `.csv`, `.tsv`, `.jsonl`, RecBole's `.inter` or
            MovieLens' `.dat`, each also with `.gz` or `.zst`; `.parquet`; `.xlsx`.
        inputs: Further files and folders to protect.

    Returns:
        The path.

    Raises:
        InputError: If the path is protected or unwritable, or the format cannot hold the log.

    Example:
        >>> path = at.write(at.planted(users=20, events=300), "log.csv.gz")
        >>> len(at.read(path))
        300
    """
    log = as_log(log)
    protected = (*log.origin.files, *inputs)
    kind, compression = check_log_output(path, protected)
    if kind == ".xlsx":
        check_worksheet_size(len(log), log.columns.width + 2)
    if log.order == "none" and log.time is None and sorted_by(log) is None:
        log = log.take(np.lexsort((log.item, log.user)))  # or the rows would pass for an order
    with replacing(path, protected) as temporary:
        if kind == ".parquet":
            _write_parquet(log, temporary)
        elif kind == ".xlsx":
            name = VERBATIM_SHEET if _any_text(log, _PADDED) else None
            write_workbook(pl.concat(_tables(log, kind)), temporary, exact=True, name=name)
        else:
            with _opened(temporary, compression) as file:
                for text in _text(log, kind):
                    file.write(text)
    return expand_home(path)


def _tables(log: Log, kind: str) -> Iterator[pl.DataFrame]:
    """The events, at least one block of them: as text, ids are larger than the whole log."""
    time = _time_column(log, kind)
    log = log if kind == ".parquet" else replace(log, id_types={})
    for block in blocks(max(len(log), 1)):
        table = log.take(block).to_frame()
        if time is not None:
            table = table.with_columns(time=time).rename({"time": time.meta.output_name()})
        yield table


def _write_parquet(log: Log, path: Path) -> None:
    def source(columns: list[str] | None, *_: object) -> Iterator[pl.DataFrame]:
        return (table[columns or slice(None)] for table in _tables(log, ".parquet"))

    schema = next(_tables(log, ".parquet")).schema
    register_io_source(source, schema=schema).sink_parquet(path)


@contextmanager
def _opened(path: Path, compression: str) -> Iterator[io.BufferedIOBase]:
    """Both compressions carry a checksum, so that a damaged file is never read as other data."""
    with path.open("wb") as file:
        if compression == "gzip":
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as compressed:
                yield compressed
        elif compression == "zstd":
            checksum: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
            with zstd.open(file, "wb", options=checksum) as writer:
                yield writer
        else:
            yield file


def _text(log: Log, kind: str) -> Iterator[bytes]:
    """The file's content, a block at a time."""
    layout: dict[str, Any] = {"separator": "," if kind == ".csv" else "\t"}
    has_header = kind != ".dat" or not _is_plain_without_header(log)
    if kind == ".dat":
        _check_needs_no_quotes(log)
        layout["quote_style"] = "never"
    elif _any_text(log, rf"{_PADDED}|^[#%]|\n"):
        # A reader takes quoted text as it is, without stripping it or seeing a comment.
        layout["quote_style"] = "non_numeric"
    if kind == ".inter":
        yield _recbole_header(log).encode()
        has_header = False
    for table in _tables(log, kind):
        text = io.BytesIO()
        if kind in (".jsonl", ".ndjson"):
            table.write_ndjson(text)
        else:
            lines = _movielens_lines(table) if kind == ".dat" else table
            lines.write_csv(text, include_header=has_header, **layout)
        yield text.getvalue()
        has_header = False


def _time_column(log: Log, kind: str) -> pl.Expr | None:
    """Plain numbers where a reader would know their unit, and else dates or a telling name."""
    if log.time is None:
        return None
    time, first = pl.col("time"), pl.Series(log.time[:SAMPLE_ROWS]).replace(NO_TIME, None)
    low, high, unit = _span_and_unit(log.time)
    if log.order != "time":
        plain = is_plain_counter(low, high) and not dates.digits_format(first)
        counter = time.cast(pl.String) if kind == ".xlsx" and not plain else time
        return counter.alias("time" if plain else "time_counter")
    if kind == ".parquet":
        return time
    step = 10 ** UNITS[unit].digits
    clocks = [epoch_clock(pl.Series([each // step])) for each in (low, high)]
    plain = low > 0 and all(clock and clock.unit == UNITS[unit].unit for clock in clocks)
    plain &= all(not clock or low > clock.floor for clock in clocks)
    plain &= not dates.digits_format(first // step)
    if kind == ".inter" or (plain and kind != ".xlsx"):
        return (time.to_physical() // step).alias("time" if plain else f"time_{unit}")
    return time.dt.to_string(_ISO)


def _span_and_unit(times: np.ndarray) -> tuple[int, int, str]:
    """The first and last time, and the coarsest unit of which all are whole numbers."""
    ends, units = [], list(EPOCH_UNITS)
    for block in blocks(len(times)):
        known = times[block][times[block] != NO_TIME]
        ends += [int(known.min()), int(known.max())] if len(known) else []
        while np.any(known % 10 ** UNITS[units[0]].digits):
            units.pop(0)
    return min(ends, default=0), max(ends, default=0), units[0]


def _recbole_header(log: Log) -> str:
    """RecBole splits this line at tabs and each name at its colon, and takes no quotes off."""
    fields: dict[str, str] = {}
    for values in next(_tables(log, ".inter")):
        name = re.sub(r'[:"\t\r\n]', "_", untyped(values.name))
        if name == "time" or (name.startswith("time_") and name[5:] in UNITS):
            name = "timestamp"
        name = _RECBOLE_NAMES.get(name, name)
        while name in fields:
            name += "_"
        fields[name] = _recbole_type(log, name, values)
    return "\t".join(f"{name}:{kind}" for name, kind in fields.items()) + "\n"


def _recbole_type(log: Log, name: str, values: pl.Series) -> str:
    """The type that the source declared, or else `float` for numbers that are no ids."""
    if name in _RECBOLE_NAMES.values():
        return "token"
    if name in ("rating", "timestamp"):
        return "float"
    declared = values.name.removeprefix(untyped(values.name))[1:]
    if declared := declared or log.origin.field_types.get(values.name, ""):
        return declared
    if values.dtype != pl.String:
        return "float" if values.dtype.is_numeric() else "token"
    if values.name in log.columns:  # these are only the first block's
        values = log.column(values.name)
    is_number = values.unique().cast(pl.String).str.contains(_NUMBER_OR_BLANK).all()
    return "float" if is_number and not is_key(name) else "token"


def _any_text(log: Log, pattern: str) -> bool:
    others = (each for each in log.columns if each.dtype in (pl.String, pl.Enum, pl.Categorical))
    texts = (log.user_ids, log.item_ids, *(each.unique().cast(pl.String) for each in others))
    return any(each.str.contains(pattern).any() for each in texts)


def _check_needs_no_quotes(log: Log) -> None:
    if _any_text(log, rf"{_PADDED}|^[#%:]|:$|::|[\r\n\x1f]"):
        raise InputError(
            "A .dat file has no quotes, so it cannot hold this log's ids or values, some of which "
            "have colons, line breaks or spaces at their ends. Write .csv or .parquet instead."
        )


def _movielens_lines(table: pl.DataFrame) -> pl.DataFrame:
    """One column of whole lines, whose name is the header."""
    table = table.with_columns(pl.selectors.float().cast(pl.String).str.strip_suffix(".0"))
    line = pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator="::")
    return table.select(line.alias("::".join(table.columns)))


def _is_plain_without_header(log: Log) -> bool:
    """MovieLens' files have no header. One is written only where a reader would need it."""
    if log.columns.width or not len(log) or log.order == "counter":
        return False
    if log.rating is not None:
        extremes = pl.Series([np.fmin.reduce(log.rating), np.fmax.reduce(log.rating)])
        if not looks_like_ratings(extremes):
            return False
    first = next(_tables(log.take(slice(SAMPLE_ROWS)), ".dat")).cast(pl.String)
    if not all(cell and cell[-1].isdigit() for cell in first.row(0)):
        return False
    try:
        found = settle_roles(first, False, ReadOptions()).columns
    except InputError:
        return False
    return found == {name: name for name in first.columns}
