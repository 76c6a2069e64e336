"""A result as one HTML page that needs no network and runs no script.

A report opens with its first screen, and each line there links to a section with the full answer
and its test. What the report's analyses found besides is *folded* shut below. A `path` is the names
that lead to a result inside another. `named` holds the charts by path and name, less those that
have found their place.
"""

import base64
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from aftertaste.reporting import methods
from aftertaste.reporting.analyses import findings, named_charts, title_of
from aftertaste.reporting.evidence import tests_behind
from aftertaste.reporting.figures.chart import Chart
from aftertaste.reporting.finding import Finding
from aftertaste.reporting.findings.advise import GAINS
from aftertaste.reporting.findings.pairs import partners
from aftertaste.reporting.findings.report import ShortForm, short_form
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
_MOST_PAIRS_SHOWN = 10
_SENTENCES_OF_A_CHART = 2  # the short answer, and the figures
_CAPTIONS = {
    "compare": "An edge is a test's win rate, less the ½ of a coin. A memory is M above its "
    "shuffled null. Diversity and inter-similarity are the excess over rewired logs, as a share. "
    "The gains are those of mass diffusion (NDCG@10) and the hybrid over popularity.",
}
# The sections of a report's answers, by topic. The last two are only for a method of the user's.
_ANSWERS = {
    "build": "What to build",
    "taste": "Taste",
    "order": "Sequence",
    "segments": "Differences and changes",
    "caution": "Take care",
    "pairs": "Pairs",
    "accuracy": "Your method",
    "attribution": "What your method rests on",
}
_REST = {"memory": "The memory paper's statistics", "structure": "The network's statistics"}


@dataclass(frozen=True)
class _Card:
    finding: Finding
    chart: Chart | None = None
    tests: list[TextTable] = field(default_factory=list)


@dataclass(frozen=True)
class _Section:
    anchor: str
    title: str
    cards: list[_Card] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)  # those that stand beside no finding
    tables: list[TextTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    folded: bool = False


def render_page(result: Result, *, show_users: bool = False) -> str:
    """Tables that name users are left off unless `show_users` is set: pages get passed around."""
    result = _without_folders(result)
    named, short, ladder = named_charts(result), None, None
    if result.kind == "report":
        short = short_form(result)
        if ladder := named.pop("advise/ladder", None):
            ladder = replace(ladder, says=short.evidence)
        sections = list(_report_sections(result, short, named, show_users))
    else:
        sections = list(_sections(result, named, show_users))
    everything = [ladder] if ladder else []
    for section in sections:
        everything += [*(card.chart for card in section.cards if card.chart), *section.charts]
    images = map(_image, everything)
    drawing = with_progress(images, "Drawing", len(everything), current_run().progress)
    return _template("page.html").render(
        result=result,
        title=heading(result),
        size=size_line(result),
        how_read=list(how_read(result)),
        short=short,
        ladder=ladder,
        sections=sections,
        partners=partners(result) if result.kind == "pairs" and "item" in result.summary else {},
        images=dict(zip(everything, drawing, strict=True)),
        methods=methods.paragraph(result),
        settings={
            _title(result, path): {words(name): cell(x) for name, x in part.settings.items()}
            for path, part in result.walk()
            if part.settings and not (path and part.kind == "tail")
        },
    )


def notebook_view(result: Result) -> str:
    """The answers and the summary, without the charts, which take seconds to draw."""
    return _template("notebook.html").render(
        title=title_of(result.kind),
        size=size_line(result),
        findings=findings(result),
        table=None if result.kind == "report" else summary_table(result),
        notes=_notes(result),
    )


def _image(chart: Chart) -> Markup:
    from matplotlib.backends.backend_svg import FigureCanvasSVG  # Matplotlib is slow to import

    from aftertaste.reporting import plotting

    svg = io.BytesIO()
    with plotting.styled():
        figure = plotting.panel(chart)
        # `savefig` would go through the whole figure once more, only to lay it out.
        FigureCanvasSVG(figure).print_svg(svg, metadata={"Date": None, "Creator": None})
        says = chart.says or plotting.in_words(figure.axes[0])
    element = Markup('<img src="data:image/svg+xml;base64,{}" alt="{}" width="460" height="330">')
    return element.format(base64.b64encode(svg.getbuffer()).decode(), says)


def _without_folders(result: Result) -> Result:
    """The command that trains the advised model must not give away whose machine it ran on."""
    if result.settings.get("source"):
        words = [Path(w).name if Path(w).is_absolute() else w for w in result.settings["source"]]
        result = result.noting(source=words)
    return replace(result, parts={name: _without_folders(p) for name, p in result.parts.items()})


def _sections(result: Result, named: dict[str, Chart], show_users: bool) -> Iterator[_Section]:
    """One for the result, and one for each inside it. Fits of tails are worded by their holder."""
    for number, (path, part) in enumerate(result.walk()):
        if (path and part.kind == "tail") or (result.kind == "compare" and len(path) > 1):
            continue
        prefix = "".join(f"{name}/" for name in path)
        cards = _cards(findings(part), part, {} if result.kind == "reproduce" else named, prefix)
        rest = [x for x in _own_charts(named, prefix) if x.paper or result.kind != "reproduce"]
        if result.kind == "compare" and path:
            cards = [replace(card, chart=None) for card in cards]
        yield _Section(
            f"part-{number}", _title(result, path), cards, rest, _tables(part, show_users),
            _notes(part), folded=bool(path) and result.kind != "reproduce",
        )  # fmt: skip


def _report_sections(
    report: Result, short: ShortForm, named: dict[str, Chart], show_users: bool
) -> Iterator[_Section]:
    """Each answer with its evidence, and then the rest of each analysis. Nothing comes twice."""
    # The papers' methods on the papers' split do not say what to build.
    own_method = "method" in report.settings or "advise" not in report.parts
    topics = [*_ANSWERS][: None if own_method else -2]
    found: dict[str, list[Finding]] = {topic: [] for topic in topics}
    for each in findings(report):
        found.get("caution" if each.topic == "leak" else each.topic, []).append(each)
    if (answer := found["build"][0].answer).startswith(
        said := f"{short.decision} {short.evidence}"
    ):
        rest = answer.removeprefix(said).strip()
        found["build"] = [
            replace(found["build"][0], question="How often is a list of use?", answer=rest)
        ]
    further: dict[str, list[Finding]] = {name: [] for name in report.parts}
    for name, part in report.parts.items():
        for each in findings(part):
            each = replace(each, chart=f"{name}/{each.chart}")
            if each.chart.endswith("/turnover"):
                found["segments"][1:] = [each]  # every analysis has the same
            elif each.chart.endswith("/tie-leak") and name == "repeats":
                named.pop(each.chart)  # both evaluations have the same
            elif each.topic not in (*topics, "leak"):
                further[name].append(each)
    for topic in filter(found.get, topics):
        section = _Section(topic, _ANSWERS[topic], _cards(found[topic], report, named))
        name = "advise" if topic == "build" else topic  # it and the pairs are shown here in full
        if name in report.parts:
            part = report.parts[name].without_segments()
            cards = section.cards + _cards(further.pop(name), part, named)
            tables = [] if cards[0].tests else _tables(part, show_users)
            if cards[0].tests:  # which have the same figures
                cards = [card for card in cards if card.finding.question != GAINS]
            section = replace(section, cards=cards, tables=tables, notes=_notes(part))
        yield replace(section, notes=_notes(report)) if topic == "caution" else section
    papers = []
    for name, others in further.items():
        part = report.parts[name].without_segments()
        cards = _cards(others, part, named)
        own = [x for x in _own_charts(named, f"{name}/") if x.name not in ("segments", "turnover")]
        papers += [chart for chart in own if chart.paper]
        yield _Section(
            f"part-{name}", _REST.get(name, title_of(name)), cards,
            [chart for chart in own if not chart.paper], _tables(part, show_users), _notes(part),
            folded=True,
        )  # fmt: skip
    if papers:
        yield _Section("papers", "The papers' figures", charts=papers, folded=True)


def _cards(
    found: list[Finding], result: Result, named: dict[str, Chart], prefix: str = ""
) -> list[_Card]:
    """Each chart is shown once, beside the first finding that names it."""
    cards = []
    for each in found:
        if chart := named.pop(prefix + each.chart, None):
            opening = re.split(r"(?<=\.) (?=[A-Z“])", each.answer)[:_SENTENCES_OF_A_CHART]
            chart = replace(chart, says=" ".join(opening))
        cards.append(_Card(each, chart, tests_behind(each.topic, result)))
    return cards


def _own_charts(named: dict[str, Chart], prefix: str) -> list[Chart]:
    return [chart for name, chart in named.items() if name == prefix + chart.name]


def _title(result: Result, path: tuple[str, ...]) -> str:
    """Where several logs are shown, a path starts with a log's name."""
    logs = path[:1] if result.kind in ("compare", "reproduce") else ()
    names = path[len(logs) :][-1:] if path else [result.kind]
    return ": ".join([*logs, *map(title_of, names)])


def _tables(result: Result, show_users: bool) -> list[TextTable]:
    """The summary, and the tables that name users if they are to be shown."""
    tables = []
    if result.kind != "report" and "user" not in result.summary:
        # A segment's test against shuffles would pass for its test against the other segments.
        shown = result.without_segments() if "null_mean" in result.summary else result
        pairs = result.kind == "pairs"
        table = summary_table(shown, _MOST_PAIRS_SHOWN) if pairs else summary_table(shown)
        tables.append(table and replace(table, caption=_CAPTIONS.get(result.kind, "")))
    for name, rows in {"summary": result.summary, **result.tables}.items():
        if show_users and "user" in rows and len(rows):
            tables.append(replace(text_table(rows, _MOST_USERS_SHOWN), caption=words(name)))
    return list(filter(None, tables))


def _notes(result: Result) -> list[str]:
    left_out = [f"Left out, {title_of(name)}: {why}" for name, why in result.skipped.items()]
    return [*left_out, *result.notes]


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
