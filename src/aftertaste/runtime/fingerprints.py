"""Digests of what a task depends on: its data, its code, and the files that a user's code reads.

They stay the same from one process to the next, so they can name a checkpoint's entries.

A checkpoint also runs one stored task again, but a change may affect only the others: a model's cap
on factors can bind on the null logs and not on the real one. So `fingerprint` finds a change in the
code or in a global, and `files_read` one in a file.
"""

import hashlib
import io
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import polars as pl

from aftertaste.runtime.scratch import Scratch

# Packages whose work on a task depends on its arguments alone.
_SELF_CONTAINED = {"aftertaste", "numpy", "polars", "scipy", "sklearn", *sys.stdlib_module_names}
_UNPICKLABLE = (pickle.PicklingError, AttributeError, RuntimeError, TypeError, ValueError)

_Stamp = tuple[int, int, int] | None  # size and times of change; None if there is no such file

_NOT_THE_USERS = ("/proc/", "/sys/", "/dev/", sysconfig.get_path("stdlib"))
_COMPILED = (".pyc", ".nbi", ".nbc")
# Inside `files_read`: the files read so far, as they were when opened, and those written.
_OPENED: ContextVar[tuple[dict[Path, _Stamp], set[Path]] | None] = ContextVar("files", default=None)


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    external: bool  # whether the value holds outside code, which may read what no digest shows


def fingerprint(value: object) -> Fingerprint | None:
    """A digest of the value and of the code that it names, or None if it cannot be pickled.

    An installed package counts by its version. The user's own classes and functions count by
    their bytecode and the globals that they name, so those of a notebook have a digest too.
    """
    packages: set[str] = set()
    digest = _Fingerprinter(packages, {}).digest(value)
    return Fingerprint(digest, not packages <= _SELF_CONTAINED) if digest else None


def array_digest(array: np.ndarray) -> str:
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


@cache
def package_digest(package: str) -> str:
    """Changes whenever the code of aftertaste, or of an installed package, does."""
    if package in sys.stdlib_module_names:
        return sys.version
    module = sys.modules[package]
    if package != "aftertaste" and hasattr(module, "__version__"):
        return str(module.__version__)
    folders = getattr(module, "__path__", None)
    files = [file for folder in folders or () for file in Path(folder).rglob("*.py")]
    sources = (file.read_bytes() for file in sorted(files) or [Path(str(module.__file__))])
    return hashlib.sha256(b"".join(sources)).hexdigest()


def is_users_module(name: str | None) -> bool:
    """Whether a module is a script, a notebook or the user's own file, and not an installed one."""
    package = str(name).partition(".")[0]
    if package == "aftertaste" or package in sys.stdlib_module_names:
        return False
    found = (getattr(sys.modules.get(each), "__dict__", {}) for each in (str(name), package))
    return name == "__main__" or not any(_is_installed(each.get("__file__")) for each in found)


def _is_installed(file: str | None) -> bool:
    return "site-packages" in str(file) or "dist-packages" in str(file)


class _Fingerprinter(pickle.Pickler):
    """Writes bytes that are hashed and never read back, with digests in place of large values."""

    def __init__(self, packages: set[str], described: dict[int, object]) -> None:
        self._stream = io.BytesIO()
        super().__init__(self._stream)
        self._packages, self._described = packages, described
        self.fast = True  # no memo, whose entries depend on which equal objects are the same one

    def digest(self, value: object) -> str | None:
        try:
            self.dump(value)
        except _UNPICKLABLE:
            return None
        return hashlib.sha256(self._stream.getbuffer()).hexdigest()

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return array_digest(value)
        if isinstance(value, pl.Series | pl.DataFrame):
            return _frame_digest(pl.DataFrame(value))
        if isinstance(value, Scratch):
            return "scratch"
        if isinstance(value, set | frozenset):  # whose order differs between processes
            return sorted(value, key=repr)
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, type | FunctionType | ModuleType):
            return self._code(value)
        return None

    def _code(self, value: Any) -> object:
        module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        package = module.partition(".")[0]
        self._packages.add(package)
        if not is_users_module(module):
            self._stream.write(package_digest(package).encode())
            return module if isinstance(value, ModuleType) else None
        if id(value) in self._described:
            return value.__name__
        self._described[id(value)] = value
        # A part that cannot be pickled, such as a lock or a connection, counts by its name alone.
        return value.__name__, [
            (name, _Fingerprinter(self._packages, self._described).digest(part))
            for name, part in _parts(value).items()
        ]


def _parts(value: Any) -> Mapping[str, object]:
    """What decides how a user's function, class or module behaves."""
    if isinstance(value, FunctionType):
        named = (name for name in _names(value.__code__) if name in value.__globals__)
        return {
            "<code>": value.__code__,
            "<defaults>": (value.__defaults__, value.__kwdefaults__),
            **{f"<cell {n}>": cell.cell_contents for n, cell in enumerate(value.__closure__ or ())},
            **{name: value.__globals__[name] for name in named},
        }
    members = {name: _unwrapped(member) for name, member in vars(value).items()}
    # Python's own records, some of which appear only once the class has been used.
    records = (name for name in vars(value) if name.startswith("__") and name.endswith("__"))
    for name in records:
        if not isinstance(members[name], FunctionType):
            del members[name]
    return {"<bases>": getattr(value, "__bases__", ()), **members}


def _unwrapped(member: object) -> object:
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, cached_property):
        return member.func
    return member.fget if isinstance(member, property) else member


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _frame_digest(frame: pl.DataFrame) -> str:
    if not frame.width:
        return ""
    texts = frame.with_columns(pl.selectors.categorical().cast(pl.String))
    return f"{pl.__version__}{frame.schema}{array_digest(texts.hash_rows().to_numpy())}"


@contextmanager
def files_read() -> Iterator[dict[str, str]]:
    """Yield a dictionary that ends up with a digest for each file that the block depends on.

    Those are the files that it opens through Python and does not write, whether or not they exist,
    and the user's imported modules. A library that opens files in native code goes unseen.
    """
    _listen()
    read: dict[Path, _Stamp] = {}
    written: set[Path] = set()
    digests: dict[str, str] = {}
    token = _OPENED.set((read, written))
    try:
        yield digests
    finally:
        _OPENED.reset(token)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and name not in ("__main__", "__mp_main__") and is_users_module(name):
            read.setdefault(Path(file), _stamp(Path(file)))
    for path in read.keys() - written:
        digests[str(path)] = (
            _file_digest(path, read[path]) if _stamp(path) == read[path] else "changed"
        )


def are_unchanged(digests: Mapping[str, str]) -> bool:
    return all(
        _file_digest(Path(file), _stamp(Path(file))) == each for file, each in digests.items()
    )


@cache
def _listen() -> None:
    sys.addaudithook(_note_opening)  # which cannot be removed, so it is added only when needed


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (opened := _OPENED.get()) is None or isinstance(arguments[0], int):
        return
    (read, written), (name, _, flags) = opened, arguments
    path = Path(os.fsdecode(name)).absolute()
    if _is_installed(str(path)) or str(path).startswith(_NOT_THE_USERS) or path.suffix in _COMPILED:
        return
    if flags & (os.O_WRONLY | os.O_RDWR):
        written.add(path)
    elif path not in read:
        read[path] = _stamp(path)


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if path.is_file() else None


@lru_cache(maxsize=4096)
def _file_digest(path: Path, stamp: _Stamp) -> str:
    """Of the contents, so that a copy on another machine counts as the same file."""
    if stamp is None or not os.access(path, os.R_OK):
        return "absent"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
