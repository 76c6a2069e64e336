"""Writing a log so that it reads back equal."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from aftertaste.log.ids import blocks
from aftertaste.log.log import NO_TIME, Log
from aftertaste.reading.columns import dates
from aftertaste.reading.columns.clock import EPOCH_UNITS, UNITS, epoch_clock, is_plain_counter
from aftertaste.reading.columns.roles import looks_like_ratings, settle_roles
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.row_order import sorted_by
from aftertaste.reading.sources.table import SAMPLE_ROWS
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import check_output, replacing

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_TEXT_FORMATS = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".inter", ".dat")
_BINARY_FORMATS = (".parquet", ".xlsx")
_RECBOLE_NAMES = {"user": "user_id", "item": "item_id", "session": "session_id"}
_SPREADSHEET_ROWS = 2**20 - 1
_ISO = "%Y-%m-%dT%H:%M:%S%.fZ"

Rewrite = Callable[[pl.DataFrame], pl.DataFrame]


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


def write(log: Log, path: str | Path, *, inputs: Iterable[str | Path] = ()) -> Path:
    """Write the columns user, item, rating and time, those that the log has, and then its others.

    The extension names the format: `.csv`, `.tsv`, `.jsonl`, RecBole's `.inter` or MovieLens'
    `.dat`, each also with `.gz` or `.zst`; `.parquet`; `.xlsx`. The file appears whole or not at
    all, and never replaces one that the log was read from, or one of `inputs`.
    """
    protected = (*log.origin.files, *inputs)
    kind, compression = check_log_output(path, protected)
    if log.order == "none" and log.time is None and sorted_by(log) is None:
        log = log.take(np.lexsort((log.item, log.user)))  # or the rows would pass for an order
    events = _events(log, kind)
    with replacing(path, protected) as temporary:
        text: dict[str, Any] = {"compression": compression, "check_extension": False}
        if kind == ".parquet":
            events.sink_parquet(temporary)
        elif kind == ".xlsx":
            _write_spreadsheet(log, events, temporary)
        elif kind in (".jsonl", ".ndjson"):
            events.sink_ndjson(temporary, **text)
        elif kind == ".dat":
            _movielens_lines(log, events).sink_csv(
                temporary, include_header=False, quote_style="never", **text
            )
        else:
            events.sink_csv(
                temporary,
                separator="," if kind == ".csv" else "\t",
                # A reader takes quoted text as it is, without stripping it or seeing a comment.
                quote_style="non_numeric" if _any_text(log, r"^[\s#%\u{feff}]|\s$") else None,
                **text,
            )
    return Path(path).expanduser()


def _events(log: Log, kind: str) -> pl.LazyFrame:
    """The table to write, made a block at a time: as text, ids are larger than the whole log."""
    time = _time_column(log, kind)
    log = log if kind == ".parquet" else replace(log, id_types={})

    def table(block: slice) -> pl.DataFrame:
        frame = log.take(block).to_frame()
        if time is not None:
            frame = frame.with_columns(time=time).rename({"time": time.meta.output_name()})
        return frame.rename(_recbole_names(frame.schema)) if kind == ".inter" else frame

    def source(columns: list[str] | None, *_: object) -> Iterator[pl.DataFrame]:
        return (table(block)[columns or slice(None)] for block in blocks(len(log)))

    return register_io_source(source, schema=table(slice(0)).schema)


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


def _recbole_names(schema: pl.Schema) -> dict[str, str]:
    names = {}
    for name, dtype in schema.items():
        theirs = _RECBOLE_NAMES.get(name, name)
        if name == "time" or name.removeprefix("time_") in UNITS:
            theirs = name.replace("time", "timestamp")
        names[name] = f"{theirs}:{'float' if dtype.is_numeric() else 'token'}"
    return names


def _any_text(log: Log, pattern: str) -> bool:
    others = (each for each in log.columns if each.dtype in (pl.String, pl.Enum, pl.Categorical))
    texts = (log.user_ids, log.item_ids, *(each.unique().cast(pl.String) for each in others))
    return any(each.str.contains(pattern).any() for each in texts)


def _movielens_lines(log: Log, events: pl.LazyFrame) -> pl.LazyFrame:
    if _any_text(log, r"^[\s#%:\u{feff}]|[\s:]$|::|[\r\n\x1f]"):
        raise InputError(
            "A .dat file has no quotes, so it cannot hold this log's ids or values, some of which "
            "have colons, line breaks or spaces at their ends. Write .csv or .parquet instead."
        )
    events = events.with_columns(pl.selectors.float().cast(pl.String).str.strip_suffix(".0"))
    lines = events.select(
        line=pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator="::")
    )
    if _is_plain_without_header(log):
        return lines
    return pl.concat([pl.LazyFrame({"line": ["::".join(events.collect_schema())]}), lines])


def _is_plain_without_header(log: Log) -> bool:
    """MovieLens' files have no header. One is written only where a reader would need it."""
    if log.columns.width or not len(log) or log.order == "counter":
        return False
    if log.rating is not None:
        extremes = pl.Series([np.fmin.reduce(log.rating), np.fmax.reduce(log.rating)])
        if not looks_like_ratings(extremes):
            return False
    first = _events(log.take(slice(SAMPLE_ROWS)), ".dat").collect().cast(pl.String)
    if not all(cell and cell[-1].isdigit() for cell in first.row(0)):
        return False
    try:
        found = settle_roles(first, False, ReadOptions()).columns
    except InputError:
        return False
    return found == {name: name for name in first.columns}


def _write_spreadsheet(log: Log, events: pl.LazyFrame, path: Path) -> None:
    import xlsxwriter

    if len(log) > _SPREADSHEET_ROWS:
        raise InputError(
            f"A spreadsheet holds at most {_SPREADSHEET_ROWS:,} events, and this log has "
            f"{len(log):,}. Write .csv or .parquet instead."
        )
    frame = events.collect().with_columns(pl.selectors.temporal().cast(pl.String))
    as_typed = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, as_typed) as book:
        frame.write_excel(book, "events", column_formats={pl.selectors.numeric(): "General"})
