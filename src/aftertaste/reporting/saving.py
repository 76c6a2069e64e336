"""Saving a result as one file, exporting it as a folder of tables and figures, and reopening it.

An export leaves a *manifest* in its folder: the name and SHA-256 of each file that it wrote. The
next export there replaces or deletes only files that still match it, so a user's own files and
edits are never lost.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from aftertaste.reporting.analyses import charts
from aftertaste.reporting.terminal import as_text
from aftertaste.results.archive import refusing_damage
from aftertaste.results.graphs import write_graph
from aftertaste.results.result import Result
from aftertaste.results.storage import store
from aftertaste.results.tables import TABLE_WRITERS
from aftertaste.runtime.errors import InputError, check_choice
from aftertaste.runtime.files import check_output, make_folder, refuse_input, replacing
from aftertaste.runtime.paths import expand_home

_SUFFIXES = (".html", ".aftertaste", ".json", ".graphml", *TABLE_WRITERS)
_PRINT_DPI = 300
_MANIFEST = ".aftertaste-export"  # in an export's folder: the digest of each file that it wrote


def check_destination(path: str | Path, inputs: Iterable[str | Path] = ()) -> Path:
    """Refuse, before any work, a path that `save` would. It must not be one of the `inputs`."""
    target = check_output(path, inputs)
    if target.suffix.lower() not in _SUFFIXES:
        raise InputError(f"The name {path} must end in one of {', '.join(_SUFFIXES)}.")
    return target


def check_export(
    folder: str | Path | None,
    inputs: Iterable[str | Path] = (),
    tables: str = "csv",
    figures: str = "svg",
) -> set[Path]:
    """Refuse, before any work, what `export` would. Return the files that it is to replace."""
    check_choice("--tables", tables, ("csv", "parquet"))
    check_choice("--figures", figures, ("svg", "pdf", "png"))
    if folder is None:
        return set()
    target, inputs = expand_home(folder), tuple(inputs)
    refuse_input(target / f"*.{tables}", inputs)
    try:
        listed = dict(json.loads((target / _MANIFEST).read_bytes()))
    except (OSError, TypeError, ValueError):
        listed = {}
    earlier = set()
    for file in sorted(make_folder(target).iterdir()):
        if file.name in listed and file.is_file() and _digest(file) == listed[file.name]:
            refuse_input(file, inputs)
            earlier.add(file)
        elif file.name in listed or file.name.endswith(("-summary.csv", "-summary.parquet")):
            raise _in_the_way(file)
    return earlier


def load_to_show(path: str | Path) -> Result:
    """A saved result or, if the file holds a trained model, its description.

    The result's text and charts are built once and discarded, so that a damaged file is refused
    here and not while it is shown.
    """
    # Imported here, so that saving a result needs no recommender.
    from aftertaste.migrations import load
    from aftertaste.serving import storage as models
    from aftertaste.serving.model import Model

    if models.holds_model(file := expand_home(path)):
        return Model(models.load(file)).describe()
    result = load(path)
    with refusing_damage(path, "saved result"):
        for _, part in result.walk():
            as_text(part)
            charts(part)
    return result


def save(result: Result, path: str | Path, *, show_users: bool = False) -> Path:
    """Write the format that the extension names. A table or a graph holds the summary alone."""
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
    """Write every table and chart, in the formats that `tables` and `figures` name.

    The unedited files of an earlier export are deleted, and no other file is touched.
    """
    from aftertaste.reporting.plotting import panel, styled

    earlier = check_export(folder, result.inputs, tables, figures)
    target = expand_home(folder)
    written: dict[str, Path] = {}  # the temporary file of each name

    def new_file(names: Iterable[str], extension: str) -> Path:
        # Names can hold a user's text, such as a column's or a log's name.
        stem = re.sub(r"[^\w-]+", "_", "-".join(names)).encode()[:200].decode(errors="ignore")
        while f"{stem}.{extension}".lower() in map(str.lower, written):
            stem += "_"
        file = target / f"{stem}.{extension}"
        if (file.exists() or file.is_symlink()) and file not in earlier:
            raise _in_the_way(file)
        written[file.name] = pending.enter_context(replacing(file, result.inputs))
        return written[file.name]

    with ExitStack() as pending:  # every file appears at the end, or none does
        manifest = pending.enter_context(replacing(target / _MANIFEST))
        for path, part in result.walk():
            prefix = path or (part.kind,)
            for name, table in {"summary": part.summary, **part.tables}.items():
                if table.width:
                    TABLE_WRITERS[f".{tables}"](table, new_file((*prefix, name), tables))
            for chart in charts(part):
                file = new_file((*prefix, chart.name), figures)
                with styled():
                    panel(chart).savefig(file, dpi=_PRINT_DPI, bbox_inches="tight")
        manifest.write_text(json.dumps({name: _digest(file) for name, file in written.items()}))
        for file in earlier:
            file.unlink()
    return target


def _in_the_way(file: Path) -> InputError:
    return InputError(
        f"{file.parent} holds {file.name!r}, which was edited or is not from the last export. Move "
        "it away, or give --export another folder."
    )


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
