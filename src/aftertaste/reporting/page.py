"""A result as one HTML page that needs no network and runs no script.

The page opens with the result's own findings. Below, the results inside it have sections, which are
*folded* shut except in `reproduce`. A `path` is the names that lead to a result, and is empty for
the opening. `named` holds the charts by path and name, less those that have found their place.
"""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import jinja2

from aftertaste.reporting import methods
from aftertaste.reporting.analyses import charts, findings, named_charts, title_of
from aftertaste.reporting.figures.chart import Chart
from aftertaste.reporting.finding import Finding
from aftertaste.reporting.findings.report import short_form
from aftertaste.reporting.layout import (
    TextTable,
    cell,
    heading,
    how_read,
    size_line,
    summary_table,
    text_table,
    words,
)
from aftertaste.results.result import Result
from aftertaste.runtime.options import current_run
from aftertaste.runtime.progress import with_progress

_MOST_USERS_SHOWN = 20


@dataclass(frozen=True)
class _Section:
    title: str
    findings: list[Finding]
    charts: list[Chart]  # those that stand beside no finding
    beside: dict[Finding, Chart]
    table: TextTable | None  # the summary
    users: dict[str, TextTable]  # the tables that name users, if they are to be shown
    notes: tuple[str, ...]
    skipped: dict[str, str]
    settings: dict[str, str]


def render_page(result: Result, *, show_users: bool = False) -> str:
    """Tables that name users are left off unless `show_users` is set: pages get passed around."""
    result = _without_folders(result)
    named = named_charts(result)
    short = short_form(result) if result.kind == "report" else None
    ladder = named.pop("advise/ladder", None) if short else None
    opening, *sections = _sections(result, named, show_users)
    everything = [ladder] if ladder else []
    for section in (opening, *sections):
        everything += [*section.beside.values(), *section.charts]
    images = map(_image, everything)
    drawing = with_progress(images, "Drawing", len(everything), current_run().progress)
    return _template("page.html").render(
        result=result,
        title=heading(result),
        size=size_line(result),
        how_read=list(how_read(result)),
        short=short,
        ladder=ladder,
        opening=opening,
        sections=sections,
        folded=result.kind != "reproduce",
        images=dict(zip(everything, drawing, strict=True)),
        methods=methods.paragraph(result),
    )


def notebook_view(result: Result) -> str:
    """The answers and the summary, without the charts, which take seconds to draw."""
    return _template("notebook.html").render(
        title=title_of(result.kind),
        size=size_line(result),
        section=_section(result, "", findings(result), {}, show_users=False),
        table=None if result.kind == "report" else summary_table(result),
    )


def _image(chart: Chart) -> str:
    from aftertaste.reporting.plotting import panel, styled  # Matplotlib is slow to import

    svg = io.BytesIO()
    with styled():
        panel(chart).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getbuffer()).decode()


def _without_folders(result: Result) -> Result:
    """The command that trains the advised model must not give away whose machine it ran on."""
    if result.settings.get("source"):
        words = [Path(w).name if Path(w).is_absolute() else w for w in result.settings["source"]]
        result = result.noting(source=words)
    return replace(result, parts={name: _without_folders(p) for name, p in result.parts.items()})


def _sections(result: Result, named: dict[str, Chart], show_users: bool) -> Iterator[_Section]:
    """Each chart is shown once: beside the first finding that names it, or else in its section."""
    for path, part in result.walk():
        if path and part.kind == "tail":
            continue
        found = findings(part)
        if result.kind == "report":
            found = [each for each in found if _is_here(each, path, result)]
            found = list(map(_with_items_chart, found))
        prefix = "".join(f"{name}/" for name in path)
        beside = {
            each: named.pop(prefix + each.chart) for each in found if prefix + each.chart in named
        }
        rest = [chart for name, chart in named.items() if name == prefix + chart.name]
        if result.kind == "reproduce":
            beside, rest = {}, [chart for chart in (*beside.values(), *rest) if chart.paper]
        elif result.kind == "compare" and path:
            beside, rest = {}, []
        if result.kind != "compare" or len(path) < 2:
            section = _section(part, _title(result, path), found, beside, show_users)
            yield replace(section, charts=rest)
        if "power_laws" in part.tables and result.kind not in ("compare", "reproduce"):
            yield _power_laws(part, named, prefix)


def _is_here(finding: Finding, path: tuple[str, ...], report: Result) -> bool:
    """Whether a finding is shown in the report's opening, or else in the part at `path`."""
    # The papers' methods on the papers' split are evidence, and do not say what to build.
    folded = ["", "reading", "dependence"]
    if "advise" in report.parts and "method" not in report.settings:
        folded += ["accuracy", "attribution"]
    return finding.topic == "segments" or (finding.topic in folded) == bool(path)


def _with_items_chart(finding: Finding) -> Finding:
    """The decision's own chart, the ladder, is on the first screen already."""
    return replace(finding, chart="advise/items") if finding.topic == "build" else finding


def _power_laws(memory: Result, named: dict[str, Chart], prefix: str) -> _Section:
    """The fits inside a memory analysis, side by side."""
    fits = memory.parts.items()
    return _Section(
        title="Power laws",
        findings=[
            replace(each, question=f"{name}?") for name, fit in fits for each in findings(fit)
        ],
        charts=[
            replace(named[f"{prefix}{name}/{each.name}"], title=name)
            for name, fit in fits
            for each in charts(fit)
        ],
        beside={},
        table=text_table(memory.tables["power_laws"]),
        users={},
        notes=tuple(dict.fromkeys(note for _, fit in fits for note in fit.notes)),
        skipped={},
        settings={},
    )


def _title(result: Result, path: tuple[str, ...]) -> str:
    """Where several logs are shown, a path starts with a log's name."""
    logs = path[:1] if result.kind in ("compare", "reproduce") else ()
    return ": ".join([*logs, *(title_of(name) for name in path[len(logs) :][-1:])])


def _section(
    result: Result, title: str, found: list[Finding], beside: dict[Finding, Chart], show_users: bool
) -> _Section:
    tables = {"summary": result.summary, **result.tables}
    with_users = {name: table for name, table in tables.items() if "user" in table and len(table)}
    return _Section(
        title=title,
        findings=found,
        charts=[],
        beside=beside,
        table=None
        if result.kind == "report" or "user" in result.summary
        else summary_table(result),
        users={
            words(name): text_table(table, _MOST_USERS_SHOWN)
            for name, table in with_users.items()
            if show_users
        },
        notes=result.notes,
        skipped={title_of(name): why for name, why in result.skipped.items()},
        settings={words(name): cell(value) for name, value in result.settings.items()},
    )


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aftertaste.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)
