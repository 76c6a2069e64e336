"""Taking a result away: as one file, or as a folder of tables and figures."""

import re
from collections.abc import Iterable
from pathlib import Path

from aftertaste.reporting.analyses import charts
from aftertaste.results.graphs import write_graph
from aftertaste.results.result import Result
from aftertaste.results.storage import store
from aftertaste.results.tables import TABLE_WRITERS
from aftertaste.runtime.errors import InputError, check_choice
from aftertaste.runtime.files import check_output, make_folder, replacing

_SUFFIXES = (".html", ".aftertaste", ".json", ".graphml", *TABLE_WRITERS)
_PRINT_DPI = 300


def check_destination(path: str | Path, inputs: Iterable[str | Path] = ()) -> Path:
    target = check_output(path, inputs)
    if target.suffix.lower() not in _SUFFIXES:
        raise InputError(f"The name {path} must end in one of {', '.join(_SUFFIXES)}.")
    return target


def check_export(tables: str = "csv", figures: str = "svg") -> None:
    check_choice("--tables", tables, ("csv", "parquet"))
    check_choice("--figures", figures, ("svg", "pdf", "png"))


def save(result: Result, path: str | Path, *, show_users: bool = False) -> Path:
    target = check_destination(path, result.inputs)
    with replacing(target) as temporary:
        match target.suffix.lower():
            case ".html":
                from aftertaste.reporting.page import render_page  # Matplotlib is slow to import

                temporary.write_text(render_page(result, show_users=show_users), encoding="utf-8")
            case ".aftertaste":
                store(result, temporary)
            case ".json":
                temporary.write_text(result.to_json(), encoding="utf-8")
            case ".graphml" if result.kind == "pairs":
                write_graph(
                    result.summary, temporary, directed=result.settings["relation"] == "next"
                )
            case ".graphml":
                raise InputError("Only pairs can be saved as .graphml. Choose another extension.")
            case suffix:
                TABLE_WRITERS[suffix](result.summary, temporary)
    return target


def export(result: Result, folder: str | Path, *, tables: str, figures: str) -> Path:
    from aftertaste.reporting.plotting import panel, styled

    check_export(tables, figures)
    target = make_folder(folder)
    taken: set[str] = set()

    def file_for(names: Iterable[str], extension: str) -> Path:
        # Names can hold a user's text, such as a column's or a log's name.
        stem = re.sub(r"[^\w-]+", "_", "-".join(names))[:120]
        while f"{stem}.{extension}".lower() in taken:
            stem += "_"
        taken.add(f"{stem}.{extension}".lower())
        return target / f"{stem}.{extension}"

    for path, part in result.walk():
        prefix = path or (part.kind,)
        for name, table in {"summary": part.summary, **part.tables}.items():
            if table.width:
                with replacing(file_for((*prefix, name), tables), result.inputs) as temporary:
                    TABLE_WRITERS[f".{tables}"](table, temporary)
        for chart in charts(part):
            file = file_for((*prefix, chart.name), figures)
            with replacing(file, result.inputs) as temporary, styled():
                panel(chart).savefig(temporary, dpi=_PRINT_DPI, bbox_inches="tight")
    return target
