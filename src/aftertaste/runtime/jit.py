"""Compilation. Kernels are serial and release the GIL; the task map runs them side by side."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_origin

import numba
import numpy as np
from numba.core.caching import FunctionCache

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean, np.uint64: numba.uint64}
_COMPILING = Lock()


def kernel(function: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """A compiled function that Python calls.

    It compiles on first use, for the one signature that its annotations spell. Left to infer,
    Numba would compile again for every mix of read-only and writable arrays, and processes that
    race to cache different signatures can corrupt each other's entries.
    """
    compiled: list[Any] = []

    @wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Returned:
        if not compiled:
            with _COMPILING:
                if not compiled:
                    compiled.append(_compile(function))
        in_order = inspect.signature(function).bind(*args, **kwargs).args if kwargs else args
        try:
            return compiled[0](*in_order)
        except TypeError:  # no signature matches
            return compiled[0](*map(_widened, in_order, compiled[0].signatures[0]))

    return call


def helper(function: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """A compiled function that only kernels and other helpers call."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def _compile(function: Callable[..., Any]) -> Any:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    # Numba names its cache file after the function, and watches that function's file alone.
    # A digest in the name makes an edit to a helper in another file recompile the kernel too.
    sources = b"".join(map(_digest, sorted(_source_files(function))))
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(sources).hexdigest()[:12]}"
    dispatcher = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _ForgivingCache(function)  # as `cache=True` does, with Numba's class
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache on disk, except that a file which cannot be read or written is a miss."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            self._empty_the_index()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # saving reads the index too
            self._empty_the_index()

    def _empty_the_index(self) -> None:
        """So that it names no bad file, and the next save can write both anew."""
        with suppress(OSError):
            self.flush()


def _widened(value: Any, kind: Any) -> Any:
    """A kernel takes 32-bit arrays where it only reads 64-bit ones.

    On Windows, NumPy 1's default integer has 32 bits, so `np.arange` and `np.cumsum` give those.
    """
    is_read = isinstance(kind, numba.types.Array) and kind.dtype == numba.int64 and not kind.mutable
    return value.astype(np.int64) if is_read and value.dtype == np.int32 else value


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    array, *marks = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    element = get_args(array)[-1]
    return numba.types.Array(
        numba.from_dtype(np.dtype(next(iter(get_args(element)), element))),
        ndim=2 if "two-dimensional" in marks else 1,
        layout="C",
        readonly="writable" not in marks,
    )


def _source_files(function: Callable[..., Any]) -> set[str]:
    files = {function.__code__.co_filename}
    for name in function.__code__.co_names:
        called = getattr(function.__globals__.get(name), "__wrapped__", None)
        if called is not function and inspect.isfunction(called):
            files |= _source_files(called)
    return files


@cache
def _digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()
