"""Data sets that download by name."""

import os
import sys
from pathlib import Path

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.paths import expand_home

ADDRESS = "https://files.grouplens.org/datasets/movielens/"
CHECKSUMS = {
    "ml-100k": "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "ml-1m": "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "ml-20m": "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
    "ml-25m": "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa",
}
_RETRIES = 3  # after pauses of one, two and three seconds
_TERMS = (
    "{name} is MovieLens data from GroupLens Research, University of Minnesota, for research use. "
    "Acknowledge it in publications and imply no endorsement. Redistribution and commercial use "
    "need GroupLens' permission. The full terms are in the README inside {path}."
)


def fetch(name: str) -> Path:
    """The data set's zip file, downloaded unless the cache holds it intact."""
    import pooch

    folder = expand_home(os.environ.get("AFTERTASTE_CACHE") or pooch.os_cache("aftertaste"))
    file = f"{name}.zip"
    print(_TERMS.format(name=name, path=folder / file), file=sys.stderr)
    registry = {file: f"sha256:{CHECKSUMS[name]}"}
    cache = pooch.create(folder, ADDRESS, registry=registry, retry_if_failed=_RETRIES)
    try:
        return Path(cache.fetch(file))
    except ValueError as error:
        raise InputError(
            f"The download of {ADDRESS + file} does not match its checksum, and was discarded. "
            "Try again, or download it yourself and give its path."
        ) from error
    except OSError as error:
        raise InputError(
            f"Could not download {ADDRESS + file} to {folder} ({type(error).__name__}). Download "
            "it yourself and give its path, or set AFTERTASTE_CACHE to a writable folder."
        ) from error
