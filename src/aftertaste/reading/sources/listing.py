"""The files of a folder or a glob pattern. Each is to be read, or is named with its reason.

Polars' own listing is not used: it takes `_SUCCESS` for a part, passes over empty files in
silence, and does not say what it left out.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from aftertaste.log.names import listed
from aftertaste.reading.sources.failures import failures_named
from aftertaste.reading.sources.signatures import PARQUET, binary_format, first_bytes
from aftertaste.reading.sources.transactions import refuse_table_format, streamed, uncommitted
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.paths import JSON_DOCUMENT, matches, split_glob, why_no_part

EMPTY = "empty"
_LINKS = "links to what is read already"
_DEAD = "replaced or never committed, by their writer's records"


@dataclass
class Listing:
    root: Path  # the folder, or the part of a pattern that is one
    is_pattern: bool
    # By path from the root, with part-9 before part-10: a `binary_format`, or `EMPTY`.
    formats: dict[str, str | None] = field(default_factory=dict)
    unread: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    linked_folders: list[Path] = field(default_factory=list)
    address: str = ""  # in place of the root, for files in a bucket

    def path(self, name: str) -> Path | str:
        return self.address + name if self.address else self.root / name

    @property
    def has_parquet(self) -> bool:
        return PARQUET in self.formats.values()

    def keep_only(self, names: Sequence[str], reason: str) -> None:
        kept = {name: self.formats.pop(name) for name in names}
        self.unread[reason] += [Path(name).name for name in self.formats]
        self.formats = kept

    def notes(self) -> Iterator[str]:
        for reason, names in self.unread.items():
            # A partition's value may be a user's id, and there is a checksum for every part.
            shown = {re.sub("=.*", "=…", name) for name in names}
            ordered = sorted(shown, key=lambda name: (name.endswith(".crc"), name))
            if names:
                yield f"Not read, as {reason} ({len(names):,}): {listed(ordered)}."


def list_files(path: Path) -> Listing | None:
    """None if the absolute path is neither a folder nor a pattern."""
    root, pattern = split_glob(path) or (path, ())
    if not root.is_dir():
        return None
    listing = Listing(root, bool(pattern))
    committed = streamed(root)
    for name in sorted(_walk(listing, pattern), key=in_natural_order):
        with failures_named(name):
            start = first_bytes(root / name)
        if committed and Path(name).name not in committed:
            listing.unread[_DEAD].append(Path(name).name)
        elif JSON_DOCUMENT.match(start):
            listing.unread["documents"].append(Path(name).name)
        else:
            listing.formats[name] = binary_format(start) if start else EMPTY
    return listing


def in_natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _walk(listing: Listing, pattern: Sequence[str]) -> Iterator[str]:
    """The paths, from the root, of files that may be parts. What has two paths comes once."""
    seen: set[str] = set()
    # Each is a path from the root, where it really is, and whether it is a link or the root. Links
    # wait at the far end, so that a partition is known by its own name and not as `latest`.
    waiting: deque[tuple[tuple[str, ...], str, bool]] = deque()
    waiting.append(((), os.path.realpath(listing.root), True))
    while waiting:
        names, real, is_link = waiting.popleft()
        name, path = "/".join(names), listing.root.joinpath(*names)
        leads_up = is_link and names and Path(real) in path.parent.resolve().parents
        if real in seen or leads_up:
            listing.unread[_LINKS].append(names[-1])
            continue
        seen.add(real)
        with failures_named(name):
            if path.is_file():
                yield name
                continue
            if not path.is_dir():
                raise InputError("It is a broken link, or no ordinary file. Mend or remove it.")
            with os.scandir(path) as found:
                entries = sorted(found, key=lambda entry: entry.name)
            dead = uncommitted(path, [entry.name for entry in entries])
        refuse_table_format(Path(real), [entry.name for entry in entries])
        for above in Path(real).parents if is_link else ():
            refuse_table_format(above)
        listing.linked_folders += [path] * bool(is_link and names)
        for entry in entries:
            inner, is_folder = (*names, entry.name), os.path.isdir(entry)  # noqa: PTH112
            if not matches(inner, pattern, is_folder=is_folder):
                continue
            reason = _DEAD if entry.name in dead else why_no_part(entry.name, is_folder=is_folder)
            if reason and not is_asked_for(entry.name, pattern):
                listing.unread[reason].append(entry.name)
            elif entry.is_symlink():
                waiting.append((inner, os.path.realpath(entry), True))
            else:
                waiting.appendleft((inner, f"{real}{os.sep}{entry.name}", False))


def is_asked_for(name: str, pattern: Sequence[str]) -> bool:
    """As in a shell, a pattern finds a hidden name if it spells out the first character."""
    return any(each[0] in "._" and fnmatch(name, each) for each in pattern)
