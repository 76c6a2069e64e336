"""The Parquet files at an `s3://` or `gs://` address. Polars makes every request.

It also finds the credentials, in each process anew, so nothing here holds one. Its listing gives
only names, and leaves out objects of no bytes, such as `_SUCCESS`.
"""

import re
from contextlib import suppress
from pathlib import Path

from aftertaste.reading.sources.failures import status_of
from aftertaste.reading.sources.listing import Listing, in_natural_order, is_asked_for
from aftertaste.reading.sources.signatures import PARQUET
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.paths import WILDCARD, matches, why_no_part

# What says which of a table's files are live. On disk, `transactions` reads or refuses it.
_COMMITS = re.compile(
    r"(?:^|/)(_delta_log/|\.hoodie/|_spark_metadata/|_committed_|metadata/(?=.*\.metadata\.json))"
)
_COMMITS_ABOVE = ("_delta_log/", ".hoodie/", "metadata/")
_RETRIES = 2  # of a listing. With Polars' own number, a wrong endpoint takes 24 s to show.


def list_objects(address: str) -> Listing:
    """A file on its own is listed under an empty name. Every file is taken for Parquet."""
    if not re.match(r"\w+://[\w.-]+(/|$)", address):
        raise InputError("It names no bucket. Give an address such as `s3://bucket/events/`.")
    steps = address.removesuffix("/").split("/")
    depth = next((n for n, step in enumerate(steps) if WILDCARD.search(step)), len(steps))
    folder, pattern = "/".join(steps[:depth]) + "/", steps[depth:]
    may_be_file = depth > 3 and not pattern and not address.endswith("/")  # 3 is the bucket
    try:
        names = _names_in(folder)
    except OSError as error:
        if not may_be_file or status_of(error) != "403":
            raise
        names = []  # one may be allowed to read a file, and not to list
    if may_be_file and not names:
        return Listing(Path(), False, {"": PARQUET}, address=address)
    _refuse_commits(names, steps[:depth])
    listing, passed_over = Listing(Path(), bool(pattern), address=folder), set()
    for name in sorted(names, key=in_natural_order):
        if not matches(inner := name.split("/"), pattern):
            continue
        for n, step in enumerate(inner, start=1):
            reason = why_no_part(step, is_folder=n < len(inner))
            if reason and not is_asked_for(step, pattern):
                passed_over.add((reason, *inner[:n]))
                break
        else:
            listing.formats[name] = PARQUET
    for reason, *_, step in sorted(passed_over):
        listing.unread[reason].append(step)
    return listing


def _names_in(folder: str) -> list[str]:
    """The paths of all files below an address that ends in a slash."""
    try:
        # The public scans tell a file's name only with its rows, and fail on one that is no table.
        from polars.io._expand_paths import _expand_paths
    except ImportError:
        raise InputError("This version of Polars cannot list a bucket. Upgrade it.") from None
    # Polars escapes other characters twice, and then finds nothing. So the listing starts above.
    above = re.sub(r"[^/]*[^\w/:=. -].*", "", folder, flags=re.ASCII)
    query = _expand_paths(f"{above}**/*", storage_options={"max_retries": _RETRIES})
    paths = query.collect().to_series()
    return paths.filter(paths.str.starts_with(folder)).str.strip_prefix(folder).to_list()


def _refuse_commits(names: list[str], steps: list[str]) -> None:
    """`names` are those in the folder, which may also lie inside a table."""
    found = list(names)
    for depth in range(3, len(steps)):
        for records in _COMMITS_ABOVE:
            with suppress(OSError):  # access may end at the folder
                found += [records + x for x in _names_in("/".join([*steps[:depth], records]))]
    if mark := next(filter(None, map(_COMMITS.search, found)), None):
        raise InputError(
            f"It belongs to a table whose records in {mark[1]!r} say which files are live, and "
            "in a bucket those are not read. Pass the live rows to `at.read`, as from "
            "`polars.scan_delta` or `scan_iceberg`, or copy the table to this machine."
        )
