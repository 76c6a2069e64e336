"""What a null is: words for what it keeps and destroys, and a way to draw from it.

`Null.prepare` does once what all draws share, and returns `Draws`. Those give `Replicate`s, which
build an order, a network or a whole log only when a statistic asks for it.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from aftertaste.log.histories import Histories, Ties
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.nulls.strata import Strata
from aftertaste.runtime.arrays import UInt32s
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.streams import stream_key

# A null's random stream: from a replicate's number, or a word such as "trial", to a key.
Stream: TypeAlias = Callable[[int | str], np.uint64]

_Value = TypeVar("_Value")


class _Memoising:
    _found: dict[Hashable, Any]

    def once(self, function: Callable[..., _Value], *arguments: Hashable) -> _Value:
        """`function(self, *arguments)`, computed once, so that statistics can share work."""
        call = function, *arguments
        if call not in self._found:
            self._found[call] = function(self, *arguments)
        found: _Value = self._found[call]
        return found


@dataclass(eq=False)
class Data(_Memoising):
    """A log, with the options that all the nulls of one analysis share."""

    log: Log
    seed: int = 0
    ties: Ties = "random"
    strata: Strata = None  # on top of each null's own
    swaps_per_link: float | None = None  # for a rewiring that names none; None is until mixed
    _found: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def histories(self) -> Histories:
        return self.once(_histories)

    def with_log(self, log: Log) -> "Data":
        return replace(self, log=log)


class Null:
    """A way to destroy one kind of behaviour in a log, and to keep the rest.

    To write one, give it the words below and a `draw` method.

    Attributes:
        name: What tables call it.
        noun: What a sentence calls its logs, as in "higher than in shuffled histories".
        keeps: Ends the phrase "which keeps".
        destroys: Ends the phrase "and destroys".
        replicates: Its number of draws, if that differs from the analysis's.

    Example:
        >>> from dataclasses import replace
        >>> class MixedRatings(Null):
        ...     name, keeps, destroys = "mixed-ratings", "every choice", "who gave which rating"
        ...
        ...     def draw(self, log, random):
        ...         return replace(log, rating=random.permutation(log.rating))
    """

    name: str = ""
    noun: str = ""
    keeps: str = ""
    destroys: str = ""
    replicates: int | None = None

    def draw(self, log: Log, random: np.random.Generator) -> Log:
        """One null log, with the same users and items. All randomness comes from `random`."""
        if type(self).prepare is Null.prepare:
            raise InputError(f"{type(self).__name__} needs a method draw(self, log, random).")
        data = Data(log, int(random.integers(2**63)))
        self.check(data)
        return self.prepare(data, partial(stream_key, data.seed)).draw(0).log

    def check(self, data: Data) -> None:
        """Raise `Unsupported`, with the reason, if the log cannot have this null."""

    def working_bytes(self, data: Data) -> int:
        """The memory that one draw needs."""
        return 0

    def prepare(self, data: Data, stream: Stream) -> "Draws":
        """Override this, in place of `draw`, to share work between draws."""
        return Draws(self, data, stream)

    def then(self, other: "Null") -> "Null":
        """The null that destroys what this one does, and then what the other does."""
        return Composed(self, other)

    def words(self) -> dict[str, str]:
        """The row that a result keeps, so that it can be worded without this object."""
        noun = self.noun or f"logs of the {self.name} null"
        return {"null": self.name, "noun": noun, "keeps": self.keeps, "destroys": self.destroys}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


@dataclass(frozen=True, eq=False)
class Draws:
    """One null, made ready for one log."""

    null: Null
    data: Data
    stream: Stream

    gives_order: ClassVar[bool] = False  # whether every draw only reorders `data.histories`

    def draw(self, index: int) -> "Replicate":
        return Replicate(self.data, self, index, self.stream(index))

    def on(self, data: Data) -> "Draws":
        """These draws, made ready for a null log of this one. A rewiring keeps its `Mixing`."""
        return self.null.prepare(data, self.stream)

    def log(self, replicate: "Replicate") -> Log:
        drawn = self.null.draw(self.data.log, replicate.random())
        if not isinstance(drawn, Log):
            raise InputError(
                f"The {self.null.name} null must draw a Log; it gave {type(drawn).__name__}."
            )
        return drawn

    def links(self, replicate: "Replicate") -> Links:
        return replicate.log.links

    def order(self, replicate: "Replicate") -> UInt32s:
        raise TypeError(f"The {self.null.name} null gives no order: set `reads_order`.")


class Replicate(_Memoising):
    """One draw of a null or, without `draws`, the log itself. Statistics treat both alike."""

    def __init__(
        self,
        data: Data,
        draws: Draws | None = None,
        index: int = -1,
        key: np.uint64 | None = None,
    ) -> None:
        # `index` numbers a null's draws from 0, and is −1 for the log. `key` seeds the draw.
        self.data, self.draws, self.index = data, draws, index
        self.key = np.uint64(0) if key is None else key
        self._found = {}

    @property
    def is_observed(self) -> bool:
        return self.draws is None

    @property
    def log(self) -> Log:
        return self.once(self.draws.log) if self.draws else self.data.log

    @property
    def links(self) -> Links:
        """The network. A user's items may be in any order."""
        return self.once(self.draws.links) if self.draws else self.data.log.links

    @property
    def order(self) -> UInt32s:
        """For each place in `data.histories`, the place whose event comes to stand there."""
        return self.once(self.draws.order if self.draws else _in_place)

    def random(self) -> np.random.Generator:
        """This draw's own stream, for a statistic that does its own drawing."""
        return np.random.default_rng(int(self.key))


class Composed(Null):
    """Several nulls, each applied to what the one before has drawn."""

    def __init__(self, *steps: Null) -> None:
        self.steps = steps
        self.name = " + ".join(step.name for step in steps)
        self.noun = f"logs of the {' and then the '.join(step.name for step in steps)} null"
        self.keeps = "only what all of these keep"
        self.destroys = ", and then ".join(step.destroys for step in steps if step.destroys)

    def check(self, data: Data) -> None:
        for step in self.steps:
            step.check(data)

    def working_bytes(self, data: Data) -> int:
        return max(step.working_bytes(data) for step in self.steps)

    def prepare(self, data: Data, stream: Stream) -> Draws:
        steps = [
            step.prepare(data, partial(stream_key, int(stream("steps")), number))
            for number, step in enumerate(self.steps)
        ]
        return _ComposedDraws(self, data, stream, steps)


@dataclass(frozen=True, eq=False)
class _ComposedDraws(Draws):
    steps: list[Draws]

    def on(self, data: Data) -> Draws:
        return replace(self, data=data, steps=[self.steps[0].on(data), *self.steps[1:]])

    def log(self, replicate: Replicate) -> Log:
        log = self.steps[0].draw(replicate.index).log
        for step in self.steps[1:]:
            log = step.on(self.data.with_log(log)).draw(replicate.index).log
        return log


def _histories(data: Data) -> Histories:
    return Histories.of(data.log, ties=data.ties, seed=data.seed)


def _in_place(replicate: Replicate) -> UInt32s:
    return np.arange(len(replicate.data.histories.rows), dtype=np.uint32)
