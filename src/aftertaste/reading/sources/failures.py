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
_FROM_A_BUCKET = re.compile(r"object.store error|Generic (S3|GCS) error")
_REFUSED = "Access is refused. Check the credentials in the environment, and what they may read."
_BY_STATUS = {
    "401": _REFUSED,
    "403": _REFUSED,
    "404": "There is no such bucket, file or folder. Check the address.",
}


@contextmanager
def failures_named(name: str) -> Iterator[None]:
    """Put the name, if there is one, on every refusal, and turn other errors into refusals."""
    try:
        try:
            yield
        except _UNREADABLE as error:
            if _FROM_A_BUCKET.search(str(error)):
                # A store's answer may quote the request's key and token, so none of it is kept.
                raise InputError(_why_unreachable(status_of(error))) from None
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
            if isinstance(error, UnicodeError) or re.search("invalid utf-?8", cause, re.IGNORECASE):
                raise InputError(NOT_UTF8) from error
            raise InputError(
                f"It could not be read ({cause!r}). Check that it is whole, readable, and in the "
                "format that its name suggests."
            ) from error
    except InputError as error:
        raise (error.about(name) if name else error) from error.__cause__


def status_of(error: BaseException) -> str:
    """The HTTP status with which a bucket's store refused a request. Empty if it gave none."""
    status = re.search(r"status code: (\d{3})", str(error))
    return status[1] if status else ""


def _why_unreachable(status: str) -> str:
    cause = f"answered with the HTTP status {status}" if status else "could not be reached"
    cure = "Check the network, and the credentials, region and endpoint in the environment."
    return _BY_STATUS.get(status, f"The bucket {cause}. {cure}")
