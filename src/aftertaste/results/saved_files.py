"""Telling the package's own files apart, so that one in the wrong place is not called damaged."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.stored import opening_saved

Kind = Literal["saved result", "trained model", "preference model"]

RESULT_INDEX, MODEL_INDEX = "result.json", "model.json"  # in their zips
PREFERENCE_FORMAT = "aftertaste-model"  # the first value in its JSON

_OPENERS: dict[Kind, str] = {
    "saved result": "`aftertaste show` or at.load",
    "trained model": "`aftertaste recommend` or at.load_model",
    "preference model": "`aftertaste simulate --model` or at.load_model",
}


def kind_of(path: Path) -> Kind | None:
    """By its content. None for any other file, and for one that is too damaged to tell."""
    with suppress(InputError), opening_saved(path, "file", ""):
        if not path.is_file():  # a pipe can be read only once
            return None
        with path.open("rb") as file:
            start = file.read(100)
            names = zipfile.ZipFile(file).namelist() if start.startswith(b"PK") else []
        if re.match(rb'\{\s*"format":\s*"%b"' % PREFERENCE_FORMAT.encode(), start):
            return "preference model"
        if RESULT_INDEX in names or MODEL_INDEX in names:
            return "saved result" if RESULT_INDEX in names else "trained model"
    return None


def refuse_other_kind(path: Path, wanted: Kind | Literal["log"], subject: str = "") -> None:
    if (kind := kind_of(path)) and kind != wanted:
        raise InputError(
            f"{subject or repr(str(path))} is a {kind}, not a {wanted}. Open it with "
            f"{_OPENERS[kind]}."
        )
