"""Digests of a task's data and code, which stay the same from one process to the next."""

import hashlib
import io
import pickle
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import polars as pl

from aftertaste.runtime.scratch import Scratch

# Packages whose work on a task depends on its arguments alone.
_SELF_CONTAINED = {"aftertaste", "numpy", "polars", "scipy", "sklearn", *sys.stdlib_module_names}
_UNPICKLABLE = (pickle.PicklingError, AttributeError, RuntimeError, TypeError, ValueError)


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
    return name == "__main__" or not any(is_installed(each.get("__file__")) for each in found)


def is_installed(file: str | None) -> bool:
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
