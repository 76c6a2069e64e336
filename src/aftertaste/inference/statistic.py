"""What a statistic is: sums that are measured on each replicate, and words for what they mean."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import polars as pl

from aftertaste.inference.sums import ratio
from aftertaste.inference.verdicts import Comparison
from aftertaste.nulls.null import Data, Null, Replicate
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Float64s

Measure: TypeAlias = Callable[[Replicate], Arrays]

# A segment needs only the null's mean, and its error over users includes that mean's own.
SEGMENT_DRAWS = 10

_Data = TypeVar("_Data", bound=Data)


@dataclass
class Answer:
    """What one question adds to a result."""

    comparisons: list[Comparison] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    parts: dict[str, Result] = field(default_factory=dict)

    def add(self, other: "Answer") -> None:
        """A table that both have gets the rows of both."""
        self.comparisons += other.comparisons
        for name, rows in other.tables.items():
            self.tables[name] = (
                pl.concat([self.tables[name], rows]) if name in self.tables else rows
            )
        self.notes += other.notes
        self.skipped |= other.skipped
        self.parts |= other.parts


@dataclass(frozen=True, eq=False)
class Measured:
    """One statistic under one null, added up over all blocks of users."""

    sums: Arrays  # by series; the first row is the log's, and each other a replicate's
    observed: Arrays  # the log's details
    drawn: Arrays  # the replicates' details


class Statistic(Generic[_Data]):
    """A number that is computed on the log and on each replicate of its nulls.

    A subclass gives the words below and `prepare`. The rest is optional.

    Attributes:
        name: What tables call it.
        noun: What a sentence calls it, such as "genre entropy".
        question: The question that its finding answers; "yes" means higher than the null.
        higher: What a higher value means, as a clause that "than in ..." can follow.
        lower: The same for a lower value.
        definition: One sentence for the methods paragraph.
        advice: What to do about it, if it is present.
        headline: Whether a value above its nulls is enough to make the headline say yes.
        band: Effects smaller than this do not matter.
        relative: Whether the effect and the band are shares of the null's mean.
        reads_order: Whether it reads `replicate.order`. Under a null that gives no order, it is
            then prepared afresh on each drawn log.
        draws_by_event: How many replicates `by_event` is measured on.

    Example:
        >>> class Repeats(Statistic):
        ...     name, noun = "repeats", "the share of repeats"
        ...
        ...     def prepare(self, data, null):
        ...         return lambda each: {"": [len(each.log) - len(each.links), len(each.log)]}
    """

    name: str = ""
    noun: str = ""
    question: str = ""
    higher: str = ""
    lower: str = ""
    definition: str = ""
    advice: str = ""
    headline: bool = False
    band: float = 0.0
    relative: bool = False
    reads_order: bool = False
    draws_by_event: int = SEGMENT_DRAWS

    def nulls(self, offered: Sequence[Null]) -> Sequence[Null]:
        """Its nulls: some of those that the analysis offers, or its own."""
        return offered

    def prepare(self, data: _Data, null: Null) -> Measure | None:
        """Do what all replicates share, and return their measure; None if there is no test.

        The measure gives a few sums for each series, under "" if there are no series. They must
        add over blocks of users. Give them with a column for each of `data.log`'s users, and the
        statistic can also be split by segment. A closure runs anywhere, but only a `partial` or
        an object's method can be checkpointed.
        """
        raise NotImplementedError

    def details(self, data: _Data, null: Null) -> Measure | None:
        """A second measure, for tables or contributors. Its arrays are added over the replicates.

        Names say how blocks merge, as in `log.summaries`. Arrays named `draws.*` are not added
        over the replicates, but get a row for each.
        """
        return None

    def by_event(self, data: _Data, null: Null) -> Measure | None:
        """The same sums with a column for each row of `data.log`, for segments that cut users."""
        return None

    def working_bytes(self, data: _Data) -> int:
        """The memory that measuring one replicate needs."""
        return 0

    def finish(self, sums: Float64s) -> float:
        """The statistic, from one series' sums. By default they are a total and its weight."""
        return float(ratio(sums[0], sums[1]))

    def why_untestable(self, sums: Float64s, null: str, context: Any) -> str | None:
        """Why the log cannot show this effect, if it cannot. The sums have a row a replicate."""
        return None

    def answer(self, measured: Mapping[str, Measured], context: Any) -> Answer:
        """Its tests, and any tables or notes. `context` is what the analysis knows of the log."""
        return Answer(list(self.comparisons(measured, context)))

    def comparisons(self, measured: Mapping[str, Measured], context: Any) -> Iterator[Comparison]:
        for null, own in measured.items():
            for series, sums in own.sums.items():
                values = np.array([self.finish(row) for row in sums], float)
                yield Comparison(
                    self.name, series or None, null, float(values[0]), values[1:], self.band,
                    self.relative, untestable=self.why_untestable(sums, null, context),
                )  # fmt: skip

    def words(self) -> dict[str, str | bool]:
        """The row that a result keeps, so that it can be worded without this object."""
        texts = "question", "higher", "lower", "definition", "advice", "headline"
        named = {"statistic": self.name, "noun": self.noun or self.name.replace("_", " ")}
        return named | {text: getattr(self, text) for text in texts}
