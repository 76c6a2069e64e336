"""The nulls that have names. Listing one here adds it to an analysis and to its wording."""

from collections.abc import Sequence
from typing import TypeAlias

from aftertaste.nulls.null import Composed, Null
from aftertaste.nulls.rewire.events import Rewire
from aftertaste.nulls.shuffle import Shuffle
from aftertaste.nulls.strata import WINDOWS
from aftertaste.runtime.errors import InputError, check_choice

NullLike: TypeAlias = str | Null | Sequence["NullLike"]

# `memory` tests its statistics against these.
ORDER_NULLS: list[Null] = [
    Shuffle("user"),
    Shuffle("session"),
    Shuffle("session-order"),
]
# `structure` tests against these, each stricter than the one before.
TASTE_NULLS: list[Null] = [
    Rewire(),
    Rewire(WINDOWS),
]
# These run only where a caller or a statistic names them.
OTHER_NULLS: list[Null] = [
    Rewire(10 * WINDOWS, name="finely-windowed"),
]


def named_nulls() -> dict[str, Null]:
    return {null.name: null for null in (*ORDER_NULLS, *TASTE_NULLS, *OTHER_NULLS)}


def as_null(null: NullLike, option: str = "--null") -> Null:
    """A null, a null's name, or a list of those to apply one after the other."""
    if isinstance(null, str):
        check_choice(option, null, named_nulls())
        return named_nulls()[null]
    if isinstance(null, Null):
        if not null.name:
            raise InputError(f"The null {type(null).__name__} needs a `name`, for the tables.")
        return null
    if isinstance(null, Sequence) and null:
        steps = [as_null(each, option) for each in null]
        return Composed(*steps) if len(steps) > 1 else steps[0]
    raise InputError(
        f"A null is one of {', '.join(named_nulls())}, an instance of Shuffle, Rewire or your "
        f"own subclass of Null, or a list of these; got {null!r}."
    )


def as_nulls(nulls: NullLike, option: str = "--null") -> list[Null]:
    """The nulls to test against, one by one. A list inside the list is applied in turn."""
    several = isinstance(nulls, Sequence) and not isinstance(nulls, str) and nulls
    found = [as_null(each, option) for each in several or [nulls]]
    names = [null.name for null in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two nulls are called {twice[0]!r}. Leave one out, or give it a `name`.")
    return found
