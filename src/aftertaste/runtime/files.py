"""Writing that loses nothing: a file appears whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.paths import (
    JSON_DOCUMENT,
    RATINGS_FILE,
    expand_home,
    matches,
    split_glob,
    why_no_part,
)


def refuse_input(target: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse to replace an input, or to add what would be read with an input folder or pattern."""
    sources = [Path(source).absolute() for source in inputs]
    if target.exists() and any(source.exists() and source.samefile(target) for source in sources):
        raise InputError(f"{target} is an input of this run. Choose another output name.")
    if any(_would_be_read(target, source) for source in sources):
        raise InputError(
            f"{target} lies among the files that are this run's input, and would become part of "
            "that log. Write it somewhere else."
        )


def _would_be_read(target: Path, source: Path) -> bool:
    folder, pattern = split_glob(source) or (source, ())
    if not folder.is_dir():
        return False
    places = (target.resolve(), target.parent.resolve() / target.name)  # it may be a link
    real = folder.resolve()
    for names in (place.relative_to(real).parts for place in places if real in place.parents):
        if not matches(names, pattern) or any(why_no_part(x, is_folder=True) for x in names[:-1]):
            continue
        # A result in JSON is a document, which is known by its content; but it may replace a part.
        if why_no_part(names[-1]) or (target.suffix.lower() == ".json" and not _is_table(target)):
            continue
        # Beside a data set's log, only Parquet and a second such log would be read.
        is_data_set = not pattern and any(RATINGS_FILE.fullmatch(x.name) for x in folder.iterdir())
        if (
            not is_data_set
            or target.suffix.lower() == ".parquet"
            or RATINGS_FILE.fullmatch(names[0])
        ):
            return True
    return False


def _is_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not JSON_DOCUMENT.match(file.read(3))


def check_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> Path:
    """Refuse a path that cannot be written or that is an input, before any work is done."""
    target = expand_home(path)
    refuse_input(target, inputs)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"The folder {target.parent} cannot be written to. Choose another.")
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not an ordinary file. Choose another output name.")
    return target


@contextmanager
def replacing(path: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """Yield a temporary path, with the same extensions, that becomes `path` on success."""
    from polars.exceptions import PolarsError  # not at the top, as --help needs no Polars

    target = check_output(path, inputs).resolve()
    temporary = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        yield temporary
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except (OSError, PolarsError) as error:  # Polars reports a full disk as either
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Could not write {path}: {cause}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def make_folder(path: str | Path) -> Path:
    folder = expand_home(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not make the folder {path}: {error.strerror}.") from error
    return folder
