"""The options that say how a log is read. The command line imports this, so it stays light."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeAlias, TypedDict, cast

Column: TypeAlias = str | int  # a name, or a position counted from 1
Moment: TypeAlias = str | float | date
Where: TypeAlias = str | Iterable[str] | Mapping[str, Any]


class ReadOptions(TypedDict, total=False):
    """The keyword options of `read`, which explains each."""

    user: Column | None
    item: Column | None
    rating: Column | None
    time: Column | None
    session: Column | None
    where: Where | None
    since: Moment | None
    until: Moment | None
    k_core: int | None
    max_events: int | None
    drop_repeats: bool
    attributes: Any
    user_attributes: Any
    encoding: str | None
    delimiter: str | None
    header: bool | None
    sheet: str | int | None
    layout: str | None
    unrated: str | float | Iterable[str | float] | None
    time_format: str | None
    time_unit: str | None
    file_order: bool


@dataclass(frozen=True, eq=False)
class Scan:
    """A log that has yet to be read. `scan` makes one."""

    source: Any
    options: ReadOptions
    in_parts: bool = False  # even if it fits in memory


def reusable(options: ReadOptions) -> ReadOptions:
    """With a list for any generator, as options are gone through more than once."""
    items = options.items()
    return cast(ReadOptions, {x: list(y) if isinstance(y, Iterator) else y for x, y in items})


def as_typed(name: str, value: Any) -> list[str]:
    """The words that give an option this value on the command line."""
    option = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{option}" if value else f"--no-{option}"]
    values = value if isinstance(value, list) else [value]
    return [word for each in values for word in (f"--{option}", str(each))]
