"""JSON Lines, and JSON arrays of objects. Every value is read as its text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.reading.sources.table import Batch, NoRows, Table, column_names, first_rows
from aftertaste.reading.sources.text import Block, Text
from aftertaste.runtime.errors import InputError

DEEPEST = 100  # lists and objects inside each other
_STRING = r'"(?:[^"\\]|\\.)*"'
# After any comments: an array of objects or of ids, or an object.
_OPENING = (
    rb"(?:\s|(?:#|//|```).*+)*+"
    rb"""(?:(\[)\s*(?:[{\]]|(?:"[^"]*"|-?\d+)\s*(?:,|\]\s*\Z))|\{\s*["'}])"""
)
_MOST_LATE_KEYS = 200
_DECODER = json.JSONDecoder(
    parse_int=str, parse_constant={"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}.get
)

Record = dict[str, Any]
Schema = dict[str, Any]

_text = pl.col("text")


def json_table(text: Text) -> Table | None:
    """None if the text is not JSON."""
    opening = re.match(_OPENING, text.start)
    if opening is None:
        return None
    if opening[1]:
        return _array_table(text.whole(copies=20).decode())
    first = [_record(line, number) for number, line in _rows(next(text.blocks()))[:1000].rows()]
    schema = _schema(first)
    for block in text.blocks():
        late = _schema(_with_other_keys(_rows(block), schema))
        schema |= {key: dtype for key, dtype in late.items() if key not in schema}

    def batches(keys: Schema) -> Iterator[Batch]:
        for block in text.blocks():
            rows = _rows(block)
            skipped = {"blank or comment": len(block) - len(rows)}
            yield Batch(_parse(rows, keys), lambda at, x=rows: f"line {x[at, 0]}", skipped)  # type: ignore[misc]

    return _table("JSON Lines", schema, batches, text.small)


def _array_table(content: str) -> Table:
    _check_depth(content, 1)
    records = _decode(content, 1)
    if all(isinstance(record, str) for record in records):  # a list of ids
        records = [{"item": record} for record in records]
    if not all(isinstance(record, dict) for record in records):
        raise InputError("The JSON array must hold one object an event, with a key a column.")
    lines = pl.Series("text", list(map(_encode, records)), pl.String)
    rows = lines.to_frame().with_row_index("number", 1)

    def batches(keys: Schema) -> Iterator[Batch]:
        yield Batch(_parse(rows, keys), lambda at: f"object {at + 1:,}")

    return _table("JSON", _schema(records), batches, small=len(content) < 10**7)


def _table(form: str, schema: Schema, batches: Any, small: bool) -> Table:
    if not schema:
        raise NoRows
    keys = dict(zip(column_names(list(schema)), schema, strict=True))

    def renamed(names: Sequence[str]) -> Iterator[Batch]:
        for batch in batches({keys[name]: schema[keys[name]] for name in names}):
            columns = (x.alias(name) for x, name in zip(batch.cells, names, strict=True))
            yield replace(batch, cells=pl.DataFrame(list(columns)))

    return Table(form, first_rows(renamed(list(keys)), list(keys)), renamed, small)


def _rows(block: Block) -> pl.DataFrame:
    """The lines that should hold a record, with their numbers."""
    # Deep nesting overflows the stack of any parser, and needs many brackets.
    brackets = np.flatnonzero((block.array | 0x20) == ord("{"))
    for index in np.flatnonzero(
        np.diff(np.searchsorted(brackets, block.starts)) > DEEPEST
    ).tolist():
        _check_depth(block.line(index).decode(), block.first + index)
    return block.lines().filter(~_text.str.contains("^($|#|//|```)"))


def _check_depth(text: str, line: int) -> None:
    bare = np.frombuffer(pl.Series([text]).str.replace_all(_STRING, "")[0].encode(), np.uint8)
    steps = ((bare | 0x20) == ord("{")).astype(np.int8) - ((bare | 0x20) == ord("}"))
    if np.cumsum(steps[steps != 0]).max(initial=0) > DEEPEST:
        raise InputError(
            f"The JSON that starts on line {line} nests deeper than the limit of {DEEPEST}. "
            "Give each event one flat object."
        )


def _parse(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    if rows.is_empty():
        return pl.DataFrame(schema=schema)
    try:
        cells = pl.read_ndjson(rows["text"].str.join("\n")[0].encode(), schema=schema)
        if len(cells) == len(rows):
            return cells
    except pl.exceptions.PolarsError:
        pass
    # Python names the line at fault, or respells what only it accepts, such as NaN.
    records = (_fitted(_record(line, number), schema) for number, line in rows.iter_rows())
    return pl.read_ndjson("\n".join(map(_encode, records)).encode(), schema=schema)


def _fitted(record: Record, schema: Schema) -> Record:
    """The keys in use. A single value where other rows have a list is a list of one."""
    for key, value in record.items():
        if isinstance(schema.get(key), pl.List) and not isinstance(value, list | None):
            record[key] = [value]
    return {key: record.get(key) for key in schema}


def _record(line: str, number: int) -> Record:
    record = _decode(line, number)
    if not isinstance(record, dict):
        raise InputError(f"Line {number} is not a JSON object. Correct or remove it.")
    return record


def _decode(text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"Line {line} is malformed: {error.msg}. Correct or remove it.") from error


def _encode(record: Record) -> str:
    """Half an emoji becomes a question mark."""
    return json.dumps(record, ensure_ascii=False).encode(errors="replace").decode()


def _with_other_keys(rows: pl.DataFrame, known: Iterable[str]) -> list[Record]:
    """One record for each key that first appears late, which may be the rating or the time."""
    known = list(known)
    keys = "|".join(map(pl.escape_regex, known[:_MOST_LATE_KEYS]))
    usual = rf'^\{{(?:\s*"(?:{keys})"\s*:\s*(?:{_STRING}|[^"{{]*?)\s*[,}}])*$'
    others = rows.filter(~_text.str.contains(usual))
    found = others.with_columns(key=_text.str.extract_all(r'"[^"\\]+"\s*:')).explode("key")
    firsts = found.drop_nulls().unique("key", keep="first", maintain_order=True)
    new = (row for row in firsts.iter_rows() if row[2].split('"')[1] not in known)
    return [_record(row[1], row[0]) for row, _ in zip(new, range(_MOST_LATE_KEYS), strict=False)]


def _schema(records: Iterable[Record]) -> Schema:
    """Text for every key but those of lists, which may hold events."""
    values: dict[str, list[Any]] = {}
    for record in records:
        for key, value in record.items():
            values.setdefault(key.encode(errors="replace").decode(), []).append(value)
    return {key: _type(each) for key, each in values.items()}


def _type(values: list[Any]) -> Any:
    if not any(isinstance(value, list) for value in values):
        return pl.String
    inner = [each for value in values if isinstance(value, list) for each in value]
    if inner and all(isinstance(each, dict) for each in inner) and (keys := _schema(inner)):
        return pl.List(pl.Struct(dict.fromkeys(keys, pl.String)))
    return pl.List(pl.String)
