"""JSON Lines, and JSON arrays of objects. Every value is read as its text.

A *record* is an object, and lists and records keep their shape. In JSON Lines the types come from
the first records, and the whole file is then searched for *late* keys, which those did not have.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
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
    rb"""(?:(\[)\s*(?:[{\[\]]|(?:"[^"]*"|-?\d+)\s*(?:,|\]\s*\Z))|\{\s*["'}])"""
)
_MOST_LATE_KEYS = 200
_MOST_FIELDS = 500  # an object with more keys than this has values for keys, and stays text
_TYPED_ROWS = 1000  # the first records, from which types are taken
_RECORDS = r'^\s*(\[\s*)?\{\s*"[^"]*"\s*:'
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
    first = _rows(next(text.blocks()))[:_TYPED_ROWS]
    typed = [_record(line, number) for number, line in first.rows()]
    known = dict.fromkeys(key for record in typed for key in _keys(record))
    for block in text.blocks():
        for record in _with_other_keys(_rows(block), [key for key, *inner in known if not inner]):
            if new := [key for key in _keys(record) if key not in known]:
                known |= dict.fromkeys(new)
                typed.append({key: record[key] for key, *_ in new})
    schema = _schema(typed)

    def batches(keys: Schema) -> Iterator[Batch]:
        for block in text.blocks():
            rows = _rows(block)
            skipped = {"blank or comment": len(block) - len(rows)}
            yield Batch(_parse(rows, keys), lambda at, x=rows: f"line {x[at, 0]}", skipped)  # type: ignore[misc]

    return _table("JSON Lines", schema, batches, text.small)


def record_type(values: pl.Series) -> pl.DataType | None:
    """The type of a column of text that holds JSON objects, or lists of them. None for others."""
    if values.dtype != pl.String:
        return None
    texts = values.drop_nulls()
    if not any(re.match(_RECORDS, text) for text in texts.head(10)):
        return None
    decoded = []
    for text in texts.filter(texts.str.contains(_RECORDS)):
        with suppress(InputError):  # `as_records` names the place, if the column is used
            decoded.append(_decode_cell(text))
    return dtype if (dtype := _type(decoded)).is_nested() else None


def as_records(
    texts: pl.Series, dtype: pl.DataType, place: Callable[[int], str] | None
) -> pl.Series:
    """A column that `record_type` has typed. `place` says where a malformed row is.

    Without it, such a row is null.
    """
    lines = []
    for row, text in enumerate(texts):
        value = None
        try:
            value = _decode_cell(text) if text and text.strip() else None
        except InputError:
            if place is not None:
                raise InputError(
                    f"At {place(row)}, column {texts.name!r} holds malformed JSON. Correct the row."
                ) from None
        lines.append(_encode({"value": _fitted(value, dtype)}))
    rows = pl.Series("text", lines, pl.String).to_frame().with_row_index("number")
    return _parse(rows, {"value": dtype}).to_series().alias(texts.name)


def _decode_cell(text: str) -> Any:
    if text.count("[") + text.count("{") > DEEPEST:
        _check_depth(text, 1)
    return _decode(text, 1)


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
    brackets = np.flatnonzero((block.array | 0x20) == ord("{"))  # `[` differs by that bit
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
    records = (
        _fitted(_record(line, number), pl.Struct(schema)) for number, line in rows.iter_rows()
    )
    return pl.read_ndjson("\n".join(map(_encode, records)).encode(), schema=schema)


def _fitted(value: Any, dtype: Any) -> Any:
    """The value in the shape of `dtype`: only its keys, and a single value as a list of one."""
    if isinstance(dtype, pl.List) and value is not None:
        return [_fitted(x, dtype.inner) for x in (value if isinstance(value, list) else [value])]
    if isinstance(dtype, pl.Struct):
        is_record = isinstance(value, dict)
        return {key: _fitted(value.get(key), each) for key, each in dtype} if is_record else None
    return value


def _keys(record: Record) -> Iterator[tuple[str, ...]]:
    """The keys that lead to each value, through records and lists."""
    for key, value in record.items():
        yield (key,)
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                yield from ((key, *inner) for inner in _keys(each))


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
    """Text for every key but those of lists and records, which may hold events."""
    values: dict[str, list[Any]] = {}
    for record in records:
        for key, value in record.items():
            values.setdefault(key.encode(errors="replace").decode(), []).append(value)
    return {key: _type(each) for key, each in values.items()}


def _type(values: list[Any]) -> Any:
    # PHP and others write an empty record as an empty list or text.
    filled = [value for value in values if value not in (None, "", [])]
    if filled and all(isinstance(value, dict) for value in filled):
        fields = _schema(filled)
        return pl.Struct(fields) if 0 < len(fields) <= _MOST_FIELDS else pl.String()
    if not any(isinstance(value, list) for value in values):
        return pl.String()
    inner = _type([each for value in values if isinstance(value, list) for each in value])
    return pl.List(inner if inner == pl.Struct else pl.String)
