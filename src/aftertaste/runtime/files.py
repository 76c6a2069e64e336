"""Writing that loses nothing: a file appears whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aftertaste.runtime.errors import InputError

_PARQUET = (".parquet", ".parq", ".pq")


def refuse_input(target: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse to replace an input, or to add to an input folder what would be read as its part."""
    sources = [source for source in map(Path, inputs) if source.exists()]
    if target.exists() and any(source.samefile(target) for source in sources):
        raise InputError(f"{target} is an input of this run. Choose another output name.")
    for folder in (source.resolve() for source in sources if source.is_dir()):
        parts = (each for each in sources if folder in each.resolve().parents)
        suffixes = {*_PARQUET, *(part.suffix.lower() for part in parts)}
        places = (target.resolve(), target.parent.resolve() / target.name)  # it may be a link
        if target.suffix.lower() in suffixes and any(folder in each.parents for each in places):
            raise InputError(
                f"{target} lies in the folder that is this run's input, and would become part of "
                "that log. Write it somewhere else."
            )


def check_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> Path:
    """Refuse a path that cannot be written or that is an input, before any work is done."""
    target = Path(path).expanduser()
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
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not make the folder {path}: {error.strerror}.") from error
    return folder
