"""What every stored format says when its file is missing, damaged or too new."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polars.exceptions import PolarsError

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.forks import refuse_broken_fork

# RuntimeError is the zip library's for a flag that it does not know, and JSON's for deep nesting.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, PolarsError, AttributeError, EOFError, LookupError, OSError,
    RuntimeError, TypeError, ValueError,
)  # fmt: skip


@contextmanager
def opening_saved(path: str | Path, what: str, cure: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a saved "result" or "model" into one message."""
    refuse_broken_fork()
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {str(path)!r}. Check the name.") from error
    except PermissionError as error:
        raise InputError(f"Could not read {str(path)!r}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(f"{str(path)!r} is not a saved {what}, or is damaged. {cure}") from error


def from_a_newer_release(path: Path) -> InputError:
    return InputError(f"{str(path)!r} was saved by a newer aftertaste. Upgrade to open it.")
