"""Turning the libraries' errors into refusals that name a file."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from aftertaste.reading.sources.text import DAMAGE, NOT_UTF8
from aftertaste.runtime.errors import InputError

_UNREADABLE = (
    OSError,
    UnicodeError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    *DAMAGE,
)


@contextmanager
def failures_named(name: str) -> Iterator[None]:
    """Put the name, if there is one, on every refusal, and turn other errors into refusals."""
    try:
        try:
            yield
        except _UNREADABLE as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
            if isinstance(error, UnicodeError) or re.search("invalid utf-?8", cause, re.IGNORECASE):
                raise InputError(NOT_UTF8) from error
            raise InputError(
                f"It could not be read ({cause!r}). Check that it is whole, readable, and in the "
                "format that its name suggests."
            ) from error
    except InputError as error:
        raise (error.about(name) if name else error) from error.__cause__
