"""A result in the terminal. Everything goes through `Text`, so no user's text is read as markup."""

import io
import re
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from aftertaste.reporting.analyses import findings
from aftertaste.reporting.finding import Finding
from aftertaste.reporting.findings import advise
from aftertaste.reporting.findings.report import short_form
from aftertaste.reporting.layout import (
    TextTable,
    heading,
    how_read,
    size_line,
    summary_table,
    words,
)
from aftertaste.results.result import Result
from aftertaste.results.wording import by_reason
from aftertaste.runtime.errors import printable

_COLOURS = {"present": "blue", "negligible": "dim", "undecided": "magenta", "caution": "yellow"}
_MOST_WIDTH = 110
_BLOCK = 4  # points
_MOST_LIST_ROWS = 20
_LISTS = ("recommend", "similar", "together", "audience", "pairs")


def show(result: Result, console: Console | None = None) -> None:
    console = console or Console()
    console.print(Text.assemble((printable(heading(result)), "bold"), "  ", size_line(result)))
    if result.kind == "report":
        _show_short_form(result, console)
        return
    found = findings(result)
    # Advice ends in its decision, where the eye comes to rest.
    last = [each for each in found if each.topic == "build"]
    for finding in (each for each in found if each not in last):
        console.print()
        _show_finding(finding, console)
    if table := summary_table(result):
        console.print()
        _show_table(table, console, _MOST_LIST_ROWS if result.kind in _LISTS else None)
    for finding in last:
        console.print()
        _show_finding(finding, console)


def remarks(result: Result) -> list[str]:
    """What a reader of the numbers should also know."""
    skipped = [f"Left out, {words(name)}: {why}" for name, why in result.skipped.items()]
    return [printable(remark) for remark in (*_on_reading(result), *result.notes, *skipped)]


def _on_reading(result: Result) -> Iterator[str]:
    """What was left out of each log. A description and a report say so themselves."""
    if result.kind in ("describe", "report"):
        return
    logs = [result.log] if result.log else [part.log for _, part in result.walk() if part.log]
    for log in {log["name"]: log for log in logs}.values():
        if counts := by_reason(log.get("left_out", {})):
            yield f"Rows left out of {log['name']}: {counts}."
        yield from log.get("notes", ())


def as_text(result: Result) -> str:
    text = io.StringIO()
    show(result, Console(file=text, width=_MOST_WIDTH, force_jupyter=False, color_system=None))
    return re.sub(" +\n", "\n", text.getvalue()) + "\n".join(remarks(result))


def _show_short_form(result: Result, console: Console) -> None:
    short, width = short_form(result), min(console.width, _MOST_WIDTH)
    console.print(Text(printable(" ".join(how_read(result))), "dim"), width=width)
    console.print()
    console.print(Text.assemble((short.decision, "bold"), " ", short.evidence), width=width)
    for task, bars in advise.scores(result.parts["advise"]) if "advise" in result.parts else ():
        console.print(Text(f"\n{task}"))
        longest = max(len(bar.name) for bar in bars)
        for bar in bars:
            line = f"  {bar.name:<{longest}} {'█' * round(bar.points / _BLOCK)} {bar.text}"
            console.print(Text(line, "blue" if bar.verdict == "present" else "dim"))
    console.print()
    for label, line in short.lines.values():
        opening = label if label.endswith("?") else f"{label}:"
        console.print(
            Text.assemble((printable(opening), "bold"), " ", printable(line)), width=width
        )


def _show_finding(finding: Finding, console: Console) -> None:
    width = min(console.width, _MOST_WIDTH)
    question = Text.assemble((printable(finding.question), "bold"))
    if finding.verdict in _COLOURS:
        question.append(f"  [{finding.verdict}]", _COLOURS[finding.verdict])
    console.print(question, width=width)
    for paragraph, style in ((finding.answer, ""), (finding.advice, "italic")):
        text = Text(printable(paragraph), style)
        if paragraph.startswith(("aftertaste ", "at.train(")):  # it must paste as one line
            console.print(Text("  ") + text, soft_wrap=True)
        elif paragraph:
            console.print(Padding(text, (0, 0, 0, 2), expand=False), width=width)


def _show_table(table: TextTable, console: Console, most_rows: int | None) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header, numeric in zip(table.headers, table.numeric, strict=True):
        justify = "right" if numeric else "left"
        drawn.add_column(Text(printable(header)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows[:most_rows]:
        drawn.add_row(*(Text(printable(value)) for value in row))
    # Nobody reads a pipe at 80 columns, and a number that is folded cannot be searched for.
    if not console.is_terminal:
        console = Console(file=console.file, width=160, force_jupyter=False, color_system=None)
    console.print(drawn)
    if hidden := table.hidden_rows + len(table.rows) - drawn.row_count:
        console.print(Text(f"… and {hidden:,} more rows"))
