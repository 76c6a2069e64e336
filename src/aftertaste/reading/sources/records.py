"""JSON Lines, and JSON arrays of objects. Every value is read as its text."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from aftertaste.reading.sources.table import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    Source,
    Table,
    in_memory,
    streamed,
    text_frame,
)
from aftertaste.reading.sources.text import each_line, scan_lines
from aftertaste.runtime.errors import InputError

COMMENTS = ("#", "//")
_KEY = r'"[^"\\]+"\s*:'
_MOST_KEYS = 200
_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=str,
    parse_constant={"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}.get,
)

Record = dict[str, Any]


def json_lines_table(source: Source, lines: list[str]) -> Table:
    first = [record for _, record in _records(lines)]
    first += _records_with_other_keys(source, set(_keys(first)))
    names = _keys(first)

    def batches() -> Iterator[pl.DataFrame]:
        done = 0
        try:
            for batch in streamed(pl.scan_ndjson(source, schema=dict.fromkeys(names, pl.String))):
                yield batch
                done += len(batch)
        except pl.exceptions.PolarsError:  # Python's parser takes NaN, and can name the line
            rest = islice((record for _, record in _records(each_line(source))), done, None)
            while some := list(islice(rest, BATCH_ROWS)):
                yield _frame(some, names)

    def locate(row: int) -> str:
        return f"line {next(islice(_records(each_line(source)), row, None))[0]}"

    return Table("JSON Lines", _frame(first, names), batches, locate)


def json_array_table(source: Source) -> Table:
    records = _decode("\n".join(each_line(source)), 1)
    if not all(isinstance(record, dict) for record in records):
        raise InputError("The JSON array must hold one object an event, with a key a column.")
    frame = _frame(records, _keys(records))
    return Table("JSON", frame.head(SAMPLE_ROWS), in_memory(frame), lambda row: f"object {row + 1}")


def _decode(text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"Line {line} is malformed: {error.msg}. Correct or remove it.") from error


def _records(lines: Iterable[str], first: int = 1) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(lines, start=first):
        if line.strip() and not line.startswith(COMMENTS):
            record = _decode(line, number)
            if not isinstance(record, dict):
                raise InputError(f"Line {number} is not a JSON object. Correct or remove it.")
            yield number, record


def _records_with_other_keys(source: Source, known: set[str]) -> list[Record]:
    """One record for each key that first appears late, which may be the rating or the time."""
    found: list[Record] = []
    keys = pl.col("line").str.extract_all(_KEY).alias("key")
    lines = scan_lines(source).with_row_index("number", 1).slice(SAMPLE_ROWS)
    for batch in streamed(lines):
        firsts = (
            batch.select("number", keys).explode("key").drop_nulls().unique("key", keep="first")
        )
        for number, key in firsts.sort("number").head(_MOST_KEYS).iter_rows():
            if (name := key.split('"')[1]) not in known:
                known.add(name)
                line = batch["line"][number - batch["number"][0]]
                found += [record for _, record in _records([line], number) if name in record]
    return found


def _keys(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _frame(records: list[Record], names: list[str]) -> pl.DataFrame:
    def text(value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    return text_frame([[text(record.get(name)) for name in names] for record in records], names)
