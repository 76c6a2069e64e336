"""The command line: options in, one library call, text or JSON out."""

import os
import sys
from collections.abc import Callable
from functools import cache

from typer.main import get_command

from aftertaste.cli.commands import app
from aftertaste.runtime.errors import InputError, printable

_BAD_INPUT = 2
_INTERRUPTED = 130


def main() -> None:
    # Redirected on Windows, the default encoding has no − or σ.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _parser()(prog_name="aftertaste")
    except InputError as error:
        _fail(error.message)
    except OSError as error:
        _fail(f"{error.strerror or error}" + (f": {error.filename}." if error.filename else "."))
    except MemoryError:
        _fail("Memory ran out. Give --memory-limit, so that the work is cut to fit.")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            # An ordinary exit would wait for the kernels that are still running.
            sys.stderr.flush()
            os._exit(_INTERRUPTED)
        raise


@cache
def _parser() -> Callable[..., object]:
    return get_command(app)


def _fail(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(_BAD_INPUT)
