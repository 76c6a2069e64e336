"""Text with one event a line, and a delimiter between fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import polars as pl

from aftertaste.reading.columns.values import starts_blank
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.header import TITLE_ROWS, find_heading, named_header
from aftertaste.reading.sources.table import BATCH_ROWS, Source, Table, streamed, text_frame
from aftertaste.reading.sources.text import each_line, scan_lines
from aftertaste.runtime.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "'::'": "::", "space": " "}
_COMMENT = "# "
_SNIFFED_LINES = 500
_LONGEST_FIELD = 2**31 - 1


def delimited_table(source: Source, lines: list[str], options: ReadOptions) -> Table:
    """`lines` are the source's first."""
    delimiter = _delimiter(lines, options)
    rows = _split_each(lines[: _SNIFFED_LINES * 2], delimiter)
    heading = find_heading(rows, options)
    text = _Text(source, delimiter, heading.names, heading.skipped)
    names = {mark: name for name, mark in _DELIMITERS.items()}
    return Table(
        format=f"{names.get(delimiter, repr(delimiter))}-separated text",
        sample=text.sample(lines),
        batches=text.batches,
        locate=text.locate,
        named=heading.named,
        padded=not lines[heading.skipped - heading.named].startswith('"'),
        notes=heading.notes,
    )


def _delimiter(lines: list[str], options: ReadOptions) -> str:
    if (given := options.get("delimiter")) is not None:
        delimiter = (_DELIMITERS | {"\\t": "\t"}).get(given, given)
        if delimiter != "::" and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise InputError(f"--delimiter must be one character, tab, space or ::; got {given!r}.")
        return delimiter
    body = [line for line in lines[:_SNIFFED_LINES] if line.strip() and line[0] not in "#%"]
    body = body or lines[:_SNIFFED_LINES]
    common = [
        mark for mark in _DELIMITERS.values() if 2 * sum(mark in x for x in body) >= len(body)
    ]
    for mark in common:
        if named_header(_split_each(lines[: 2 * TITLE_ROWS], mark), options) is not None:
            return mark
    # DuckDB knows neither :: nor spaces, and takes a title's commas for delimiters before tabs.
    if len(set(common) - {" "}) > 1 and not {"::", "\t"} & set(common):
        return _sniff(body)
    return "::" if "::" in common else next(iter(common), ",")


def _sniff(lines: list[str]) -> str:
    import duckdb

    with TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(lines), encoding="utf-8")
        query = "select Delimiter from sniff_csv(?, null_padding = true, strict_mode = false)"
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error as error:
            raise InputError("Its delimiter is not clear. Name it with --delimiter.") from error


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool) -> "Reader":
    csv.field_size_limit(_LONGEST_FIELD)
    if delimiter == "::":
        marked = (line.replace("::", "\x1f") for line in lines)
        return csv.reader(marked, delimiter="\x1f", quoting=csv.QUOTE_NONE)
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    ended = (line + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split_each(lines: list[str], delimiter: str) -> list[list[str]]:
    """One row a line, whatever its quotes do."""
    rows = [next(_reader([x.replace("\r", "")], delimiter, strict=False), []) for x in lines]
    return [row if "".join(row).strip() else [] for row in rows]


@dataclass(frozen=True)
class _Text:
    """Polars reads regular rows fast, but cannot say where a row is irregular, or why.

    From the first batch that holds such a row, the `csv` module takes over. Both leave out the
    same blank rows and comments, so a row's number means the same to each.
    """

    source: Source
    delimiter: str
    names: list[str]
    skipped: int

    def sample(self, lines: list[str]) -> pl.DataFrame:
        # The last of these lines may stop inside a quoted field.
        rows = (fields for _, fields in self._rows(lines, strict=False))
        return text_frame(list(rows), self.names).select(pl.all().replace("", None))

    def locate(self, row: int) -> str:
        line, _ = next(islice(self._rows(each_line(self.source)), row, None))
        return f"line {line}"

    def batches(self) -> Iterator[pl.DataFrame]:
        done = 0
        try:
            for batch in self._regular_batches():
                yield batch
                done += len(batch)
        except pl.exceptions.PolarsError:
            rows = islice((fields for _, fields in self._rows(each_line(self.source))), done, None)
            while some := list(islice(rows, BATCH_ROWS)):
                yield text_frame(some, self.names).select(pl.all().replace("", None))

    def _regular_batches(self) -> Iterator[pl.DataFrame]:
        if self.delimiter in ("::", " "):
            for batch in streamed(self._split_lines()):
                fields = batch.to_series()
                if (fields.list.len() != len(self.names)).any():
                    raise pl.exceptions.ShapeError
                yield _filled(fields.list.to_struct(fields=self.names).struct.unnest())
            return
        query = pl.scan_csv(
            self.source,
            has_header=False,
            separator=self.delimiter,
            comment_prefix=_COMMENT,
            skip_lines=self.skipped,
            schema=dict.fromkeys(self.names, pl.String),
            raise_if_empty=False,
            glob=False,
        )
        for batch in map(_filled, streamed(query)):
            # Polars pads a short row, so that it looks like one with missing values.
            if batch[:, -1].has_nulls() and self._has_short_line:
                raise pl.exceptions.ShapeError
            yield batch

    def _event_lines(self) -> pl.LazyFrame:
        line = pl.col("line")
        lines = scan_lines(self.source).slice(self.skipped)
        return lines.filter(line.str.strip_chars() != "", ~line.str.starts_with(_COMMENT))

    def _split_lines(self) -> pl.LazyFrame:
        line = pl.col("line")
        if self.delimiter == "::":
            return self._event_lines().select(line.str.split("::"))
        # A line with quotes is given no fields, and so is left to the `csv` module.
        unquoted = pl.when(line.str.contains('"', literal=True)).then(pl.lit("")).otherwise(line)
        return self._event_lines().select(unquoted.str.extract_all(r"[^ \t]+"))

    @cached_property
    def _has_short_line(self) -> bool:
        bare = pl.col("line").str.replace_all('"[^"]*"', "")
        short = bare.str.count_matches(self.delimiter, literal=True) < len(self.names) - 1
        return bool(self._event_lines().select(short.any()).collect(engine="streaming").item())

    def _rows(self, lines: Iterable[str], strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each event's line and fields. Unless strict, malformed rows are passed over."""
        body = ("" if x.startswith(_COMMENT) else x for x in islice(lines, self.skipped, None))
        reader = _reader(body, self.delimiter, strict=strict)
        width, line = len(self.names), self.skipped + 1
        try:
            for fields in reader:
                if not "".join(fields).strip():
                    pass
                elif len(fields) >= width and not "".join(fields[width:]).strip():
                    yield line, fields[:width]
                elif strict and not re.match("[#%]", fields[0]):
                    raise csv.Error(f"it has {len(fields)} fields, and the table has {width}")
                line = self.skipped + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"Line {line} is malformed: {error}. Correct or remove it, or if the table is "
                "misread, give --delimiter."
            ) from error


def _filled(batch: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that hold nothing."""
    if batch[:, -1].has_nulls() or starts_blank(batch[:, -1]):
        return batch.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    return batch
