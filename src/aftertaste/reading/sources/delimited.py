"""Text with one event a line, and a delimiter between fields.

Polars does the parsing. It pads a short row, ignores the end of a long one, and lets a stray quote
swallow the rows after it, so each block is checked first, and its irregular lines are mended,
counted or refused. A *block* is some megabytes of whole lines, and a *mark* is a delimiter.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from aftertaste.reading.columns.values import PADDING
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.benchmark_forms import has_a_list_a_line, sequences_table
from aftertaste.reading.sources.header import Heading, find_heading, is_comment, named_header
from aftertaste.reading.sources.table import MOST_COLUMNS, Batch, Table, first_rows
from aftertaste.reading.sources.text import Block, Text
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError

_COLONS = "\x1f"  # stands for `::`, as a delimiter must be one byte
_DELIMITERS = {"tab": "\t", "'::'": _COLONS, "semicolon": ";", "comma": ",", "pipe": "|"}
_SPELT = _DELIMITERS | {"\\t": "\t", "::": _COLONS, "space": " "}
_SNIFFED_LINES = 100
_MOST_MARKS = 10 * MOST_COLUMNS  # splitting a line further could only show that it is too wide
_LONGEST_QUOTE = 1_000_000  # bytes of a quoted field that spans lines
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


def delimited_table(text: Text, options: ReadOptions) -> Table:
    lines = text.first_lines
    delimiter = _delimiter(lines, options)
    rows = [_row(line, delimiter) for line in lines]
    if has_a_list_a_line(lines, rows, options):
        return sequences_table(text, options, delimiter if options.get("delimiter") else None)
    heading = find_heading(rows, options)
    # A program that quotes its header has quoted everything that needs it.
    quoted = lines[heading.height - heading.named].startswith('"')
    parser = _Parser(text, delimiter, heading, quoted)
    words = {mark: word for word, mark in _DELIMITERS.items()} | {" ": "space"}
    return Table(
        format=f"{words.get(delimiter, repr(delimiter))}-separated text",
        sample=first_rows(parser.batches(heading.names), heading.names),
        batches=parser.batches,
        small=text.small,
        named=heading.named,
        padded=not _is_verbatim(lines, heading),
        skipped=heading.skipped,
        field_types=heading.field_types,
    )


def _is_verbatim(lines: list[str], heading: Heading) -> bool:
    """Whether it is quoted as `write` quotes a log with spaces at the ends of its values."""
    first = lines[heading.height - 1 : heading.height + 1] if heading.named else []
    return bool(re.match(r'"user"[,\t]"item"|user_id:token\t.*\n"', "\n".join(first)))


def _delimiter(lines: list[str], options: ReadOptions) -> str:
    """One character. A space stands for any run of spaces and tabs."""
    if (given := options.get("delimiter")) is not None:
        delimiter = _SPELT.get(given, given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
            raise InputError(f"--delimiter must be one character, tab, space or ::; got {given!r}.")
        return delimiter
    for mark in _DELIMITERS.values():  # a header that names the user and the item settles it
        if mark in lines[0] and named_header([_row(lines[0], mark)], options) is not None:
            return mark
    # Quotes would make the sniffer go by them, and not by which mark is as frequent on every line.
    bare = re.sub(r'(?<!\w)"(?:[^"]|"")*+"(?!\w)|["\']', "x", "\n".join(lines)).split("\n")
    body = ([line for line in bare if line.strip() and line[0] not in "#%"] or bare)[
        :_SNIFFED_LINES
    ]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS.values())
    # In a short file, a title or one bad row hides the pattern from the sniffer.
    for some in body, body[len(body) // 2 :], [body[len(body) // 2]]:
        try:
            sample = "\n".join(some).replace("::", _COLONS)
            delimiter = sniffer.sniff(sample, "".join(sniffer.preferred)).delimiter
        except csv.Error:
            continue
        return " " if delimiter == "\t" and _mixes_tabs_and_spaces(body) else delimiter
    return " "


def _mixes_tabs_and_spaces(lines: list[str]) -> bool:
    """Whether fields between tabs hold several numbers, and not one such as `1 200 000`."""
    numbers = r"(?!\d{1,3}( \d{3})+(\t|$))[^\s:]*\d( +[-+\d.eE]+)+ *(\t|$)"
    several = [bool(re.search(rf"(^|\t) *{numbers}", line[:1000])) for line in lines]
    first_fits = len(lines[0].split()) == len(lines[-1].split())
    return first_fits and len(lines[0].split()) <= 5 and 2 * sum(several) >= len(lines)


def _one_byte(data: bytes, delimiter: str) -> bytes:
    """The same lines, with a single byte between fields."""
    if delimiter == _COLONS:
        return data.replace(b"::", _COLONS.encode())
    if delimiter != " ":
        return data
    if b'"' in data:
        data = re.sub(rb'("[^"\n]*")|[ \t]+', lambda found: found[1] or b" ", data)
    else:
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
    return data.replace(b"\r\n", b"\n").replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")


def _row(line: str, delimiter: str) -> list[str]:
    """A line's fields, or none if it is blank."""
    data, mark = _one_byte(f"{line}\n".encode(), delimiter), delimiter.encode()
    if data.count(mark) > _MOST_MARKS:
        data = mark.join(data.split(mark, _MOST_MARKS)[:-1]) + b"\n"
    fields, _ = _fields(data, delimiter)
    return [field.strip() for field in fields] if "".join(fields).strip() else []


def _fields(data: bytes, delimiter: str, start: int = 0) -> tuple[list[str], int]:
    """The row at `start`, and where it ends. A quote that does not enclose a field is text."""
    fields = []
    for found in _field_pattern(delimiter).finditer(data, start):
        quoted, bare, end = found.groups()
        fields.append((bare if quoted is None else quoted.replace(b'""', b'"')).decode())
        if end.endswith(b"\n"):
            break
    return fields, found.end()


def _has_open_quote(fields: list[str]) -> bool:
    return any(field.lstrip().startswith('"') for field in fields)


@cache
def _field_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Its groups are a field's text if quoted, its text if bare, and what ends it."""
    mark = re.escape(delimiter)
    padding = "" if delimiter == " " else " *+"
    quoted = "(?!)()" if delimiter == _COLONS else f'{padding}"((?:[^"]++|"")*+)"{padding}'
    return re.compile(rf"(?:{quoted}|((?:[^{mark}\r\n]++|\r(?!\n))*+))({mark}|\r?\n)".encode())


@dataclass(frozen=True)
class _Parser:
    text: Text
    delimiter: str
    heading: Heading
    trusts_quotes: bool  # whether a quote that spans lines is never taken for a stray one

    @property
    def width(self) -> int:
        return len(self.heading.names)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        held = b""  # the end of the last block, if it may have stopped inside a quoted field
        for lines in self.text.blocks(self.heading.height):
            data = _one_byte(lines.data, self.delimiter)
            same = data is lines.data and not held
            block = lines if same else Block(held + data, lines.first - held.count(b"\n"))
            batch, rest = self._batch(block, names, last=False)
            held = rest.data
            yield batch
        if held:
            yield self._batch(rest, names, last=True)[0]

    def _batch(self, block: Block, names: Sequence[str], last: bool) -> tuple[Batch, Block]:
        """The block's rows, and any lines that must wait for the next block."""
        # Lines before `done` are in `pieces` or skipped. Those from `stop` on must wait.
        starts, done, stop = block.starts, 0, len(block)
        # An opening line keeps Polars from taking the first bytes for a sign of compression.
        pieces = [b"\n"]
        is_row = np.ones(len(block), bool)
        skipped: Counter[str] = Counter()
        irregular = self._irregular(block)
        if irregular.any() and np.array_equal(empty := block.empty_lines(), irregular):
            # Every other line may be empty, which is too many for the loop below.
            pieces.append(block.array[np.repeat(~empty, np.diff(starts))].tobytes())
            is_row, skipped["blank"], done = ~empty, int(empty.sum()), stop
            irregular[:] = False
        for index in np.flatnonzero(irregular).tolist():
            if index < done:
                continue
            fields, _ = _fields(block.line(index), self.delimiter)
            span = 1
            if _has_open_quote(fields):
                fields, span = self._across_lines(block, index) or (fields, 1)
            if _has_open_quote(fields) and not last and starts[-1] - starts[index] < _LONGEST_QUOTE:
                stop = index
                break
            kind = self._why_no_row(fields)
            pieces.append(block.data[starts[done] : starts[index]])
            done = index + span
            if kind is None:
                pieces.append(self._mended_line(fields, block.first + index))
            is_row[index + (kind is None) : done] = False
            skipped[kind or "rest of a quoted field"] += span - (kind is None)
        pieces.append(block.data[starts[done] : starts[stop]])
        cells = self._parse(b"".join(pieces), names)
        numbers = block.first + np.flatnonzero(is_row)
        batch = Batch(cells, lambda row: f"line {numbers[row]}", +skipped, self._padding(block))
        return batch, block.after(stop)

    def _padding(self, block: Block) -> str:
        """A search of the bytes costs far less than stripping every cell of every kind of space."""
        if not block.data.isascii() or b'"' in block.data:
            return PADDING
        return "".join(x for x in " \t\v\f" if x != self.delimiter and x.encode() in block.data)

    def _parse(self, data: bytes, names: Sequence[str]) -> pl.DataFrame:
        if len(data) == 1:
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        rows = pl.scan_csv(
            data,
            has_header=False,
            skip_lines=1,
            separator=self.delimiter,
            quote_char=None if self.delimiter == _COLONS else '"',
            schema=dict.fromkeys(self.heading.names, pl.String),
        )
        return rows.select(names).collect()

    def _irregular(self, block: Block) -> Bools:
        """Lines that are not plainly one row: their width, quotes or first character is odd."""
        data, starts, mark = block.array, block.starts[:-1], ord(self.delimiter)
        lengths = np.diff(block.starts)
        marks = (data == mark).view(np.uint8)
        delimiters = np.add.reduceat(
            marks, starts, dtype=np.uint8 if self.width < 256 else np.int32
        )
        if delimiters.sum() != np.count_nonzero(marks):  # bytes add up faster, but may overflow
            delimiters = np.add.reduceat(marks, starts, dtype=np.int32)
        odd = (lengths <= self.width + 1) | (data[starts] == ord("#")) | (data[starts] == ord("%"))
        if self.delimiter != _COLONS and b'"' in block.data:
            quotes = np.flatnonzero(data == _QUOTE)
            counts = np.diff(np.searchsorted(quotes, block.starts))
            odd |= counts % 2 == 1
            # On the other lines quotes pair up. A pair must open and close at a field's edge or at
            # another quote, and the delimiters inside it do not count.
            quotes = quotes[np.repeat(counts % 2 == 0, counts)]
            line = np.repeat(np.arange(len(block)), np.where(counts % 2, 0, counts // 2))
            opens = np.isin(data[quotes[::2] - 1], (mark, _NEWLINE, _QUOTE))
            after = data[quotes[1::2] + 1]
            returns = (after == _RETURN) & (quotes[1::2] + 3 == block.starts[line + 1])
            odd[line[~(opens & (returns | np.isin(after, (mark, _NEWLINE, _QUOTE))))]] = True
            inside = np.add.reduceat(marks, quotes, dtype=delimiters.dtype)[::2]
            delimiters = delimiters - np.bincount(line, inside, len(block))
        return odd | (delimiters != self.width - 1)

    def _why_no_row(self, fields: list[str]) -> str | None:
        """What a line is, if it is no row."""
        if not "".join(fields).strip():
            return "blank"
        return "comment" if is_comment(fields, self.heading.numeric) else None

    def _across_lines(self, block: Block, index: int) -> tuple[list[str], int] | None:
        """A row with line breaks in quotes, and its lines; unless those are rows of their own."""
        fields, end = _fields(block.data, self.delimiter, block.starts[index])
        span = int(np.searchsorted(block.starts, end)) - index
        if span == 1 or len(fields) < self.width or "".join(fields[self.width :]).strip():
            return None
        # A stray quote has swallowed rows if the lines after it look like rows, and not prose.
        # Prose has a space after each comma.
        gap = f"{self.delimiter} ".encode()
        spaced = gap in block.line(index).partition(b'"')[0]
        lines = (block.line(at) for at in range(index, index + span))
        first, *rest = (
            (spaced or gap not in line) and self.heading.fits(_fields(line, self.delimiter)[0])
            for line in lines
            if line.strip()
        )
        swallowed = 2 * sum(rest) > len(rest) and (first or sum(rest) > 2)
        return None if swallowed and not self.trusts_quotes else (fields, span)

    def _mended_line(self, fields: list[str], number: int) -> bytes:
        if len(fields) < self.width or "".join(fields[self.width :]).strip():
            raise InputError(
                f"Line {number} is malformed: it has {len(fields)} fields, and the table has "
                f"{self.width}. Correct or remove it. If the table is misread, give --delimiter. "
                "If each line lists items, with or without a user first, give --layout lists."
            )
        if self.delimiter != _COLONS:
            fields = [field and '"{}"'.format(field.replace('"', '""')) for field in fields]
        return (self.delimiter.join(fields[: self.width]) + "\n").encode()
