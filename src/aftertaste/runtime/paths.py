"""What a typed path means: a home folder, a URL, a pattern, a name that is no part of a table."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import TypeGuard

from aftertaste.runtime.errors import InputError

# A folder that holds one file of such a name is a data set, and that file is its log.
RATINGS_FILE = re.compile(r"(u\.data|ratings\.(dat|csv)|[^/]*\.inter)(\.gz|\.zst)?")
JSON_DOCUMENT = re.compile(rb"\{\r?\n")  # how one object over many lines starts, such as a schema
WILDCARD = re.compile(r"[*?[]")

_URL = r"[A-Za-z][\w+.:-]+:/"  # `Path` makes one slash of two, and one letter is a drive
_SECRET = r"/*[^/]*[:@]|.*\?"  # after the scheme: `user:password@`, or a query

_BOOKKEEPING = re.compile(
    r"\..*|_[^=]*|~\$.*|.*\$folder\$|.*\.(crc|metadata|md5|sha\d+)|.*:zone\.identifier"
    r"|.*manifest(\.json|\.csv)?|(schema|metadata)\.json|thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)
_COPIES = re.compile(r".*(~|\.(bak|old|orig|tmp|crdownload|inprogress|_copying_))", re.IGNORECASE)
_DOCUMENTS = re.compile(
    r"(readme[^.]*|licen[cs]e|notice|notes|changelog)(\.txt)?"
    r"|.*\.(md|rst|html?|pdf|docx?|png|jpe?g|svg|py|ipynb|r|sh|sql|ya?ml|toml"
    r"|aftertaste|model|graphml|npz)",
    re.IGNORECASE,
)


def is_url(path: str | os.PathLike[str]) -> bool:
    return bool(re.match(_URL, os.fspath(path))) and not os.path.lexists(path)


def is_in_bucket(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and source.startswith(("s3://", "gs://"))


def refuse_secret(path: str | os.PathLike[str]) -> None:
    """Call this before a path is shown or stored."""
    if is_url(path) and re.match(f"{_URL}(?:{_SECRET})", os.fspath(path), re.DOTALL):
        raise InputError(
            "A URL with a user, a port or a `?` is not read, or shown, as it may hold a secret. "
            "Give a path, or `s3://bucket/path` or `gs://bucket/path` with the credentials in "
            "the environment."
        )


def expand_home(path: str | os.PathLike[str]) -> Path:
    """A leading `~` or `~name` is a home folder if there is one. `~x.csv` is a file's name."""
    refuse_secret(path)
    given = Path(path)
    first = given.parts[0] if given.parts else ""
    home = Path(os.path.expanduser(first))  # noqa: PTH111 (the method raises for an unknown name)
    is_home = first == "~" or (first.startswith("~") and not Path(first).exists() and home.is_dir())
    return home.joinpath(*given.parts[1:]) if is_home else given


def why_no_part(name: str, *, is_folder: bool = False) -> str | None:
    """Why a name in a folder of parts is not data. `_date=2024-01-31` is a partition."""
    if _BOOKKEEPING.fullmatch(name):
        return "hidden, or a writer's own records"
    if _COPIES.fullmatch(name):
        return "backups or unfinished copies"
    return "documents" if not is_folder and _DOCUMENTS.fullmatch(name) else None


def split_glob(path: Path) -> tuple[Path, tuple[str, ...]] | None:
    """The deepest folder that exists, and the pattern below it. None if the path is no pattern.

    What exists is taken literally, so real names may hold brackets.
    """
    if os.path.lexists(path):
        return None
    folder = next((each for each in path.parents if each.exists()), path.parent)
    pattern = path.relative_to(folder).parts
    return (folder, pattern) if folder.is_dir() and WILDCARD.search("".join(pattern)) else None


def matches(names: Sequence[str], pattern: Sequence[str], *, is_folder: bool = False) -> bool:
    """Whether a relative path, or a folder on it, matches. `**` stands for any folders, or none.

    With `is_folder`, it is enough that something inside it could match.
    """
    if not pattern or not names:
        return not pattern or is_folder
    if pattern[0] == "**":
        return matches(names, pattern[1:], is_folder=is_folder) or matches(
            names[1:], pattern, is_folder=is_folder
        )
    return fnmatch(names[0], pattern[0]) and matches(names[1:], pattern[1:], is_folder=is_folder)
