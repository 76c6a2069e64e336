"""A statistic by segment: its sums get a segment axis in the loop, and are read back as tests.

A *cell* is one user, or one item, in one segment; its key is owner × segments + segment. For each
series, `Cells.split` adds the first two of these arrays to a replicate's, and `summarise_cells`
turns the second into the last two:

    draws.segments.SERIES   segments × sums: the statistic's sums in each segment
    cells.UNIT.SERIES       the same in each cell, as `SparseSums`; UNIT is user or item
    segments.PART.SERIES    each part of `segment_sums`, of the log's sums and then the null's mean
    item_cells.SERIES       those two sets of sums in each cell of an item
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.differences import (
    Question,
    contrasts_of_sums,
    segment_answer,
    segment_sums,
)
from aftertaste.inference.estimates import Estimate, table
from aftertaste.inference.segments import FEWEST_USERS, NONE, WHOLE, Segments
from aftertaste.inference.statistic import Answer, Measured, Statistic
from aftertaste.inference.sums import ratio
from aftertaste.inference.verdicts import verdicts
from aftertaste.log.summaries import SparseSums
from aftertaste.nulls.null import Data
from aftertaste.results.wording import listed
from aftertaste.runtime.arrays import Arrays, Bools, Float64s, Int64s, bin_sums, distinct


@dataclass(frozen=True, eq=False)
class Cells:
    """Where the columns of a statistic's sums go. A cell is one user, or item, in one segment."""

    segments: int
    inside: Bools  # whether each column is in any segment
    units: dict[str, tuple[Int64s, Int64s]]  # the cells' keys, and the cell of each column inside

    @classmethod
    def of(cls, data: Data, segments: Segments) -> "Cells":
        """The columns are users where segments keep them whole, and otherwise events."""
        log = data.log
        if segments.level == "user":
            codes, owners = segments.of_users(log), {"user": np.arange(log.n_users, dtype=np.int32)}
        else:
            codes, owners = segments.codes(log), {"user": log.user}
            owners |= {"item": log.item} if segments.level == "item" else {}
        inside = codes != NONE
        units = {
            unit: np.unique((owner * np.int64(len(segments)) + codes)[inside], return_inverse=True)
            for unit, owner in owners.items()
        }
        return cls(len(segments), inside, units)

    def split(self, series: str, sums: Float64s) -> Arrays:
        """One replicate's sums in each cell, and in each segment."""
        kept = sums if self.inside.all() else sums[:, self.inside]
        arrays: Arrays = {}
        for unit, (keys, cell) in self.units.items():
            cells = np.array([bin_sums(cell, row, len(keys)) for row in kept])
            arrays |= SparseSums(keys, cells).named(f"cells.{unit}.{series}")
        totals = np.array([bin_sums(keys % self.segments, row, self.segments) for row in cells])
        return arrays | {f"draws.segments.{series}": totals.T}


def summarise_cells(observed: Arrays, drawn: Arrays, segments: int) -> None:
    """Once all the draws are in, set the null's mean beside the log's sums in each cell.

    A block holds whole users, so their cells give way to sums that add over blocks.
    """
    for name in [key.removeprefix("keys.") for key in observed if key.startswith("keys.cells.")]:
        real, null = (
            SparseSums(arrays.pop(f"keys.{name}"), arrays.pop(f"sums.{name}"))
            for arrays in (observed, drawn)
        )
        _, unit, series = name.split(".", 2)
        keys, draws = (
            distinct(np.append(real.keys, null.keys)),
            len(drawn[f"draws.segments.{series}"]),
        )
        both = SparseSums(keys, np.vstack([real.at(keys), null.at(keys) / draws]))
        if unit == "item":
            observed |= both.named(f"item_cells.{series}")
        else:
            sums = segment_sums(both, segments)
            observed |= {f"segments.{part}.{series}": array for part, array in sums.items()}


@dataclass(frozen=True)
class SplitTest:
    """One test of the whole log, in every segment."""

    question: Question  # about its effect
    values: Float64s  # a column a segment; the first row is the log's, and each other a draw's
    matched: Question | None = None  # the same at matched lengths, on which segments are compared


def excess(statistic: str, null: str) -> str:
    return f"the excess of {statistic} over {null}"


def split_tests(
    statistic: Statistic[Any], measured: Mapping[str, Measured], nulls: Mapping[str, str]
) -> Iterator[SplitTest]:
    """`nulls` gives what a sentence calls each."""
    for null, own in measured.items():
        for series in own.sums:
            if (key := f"draws.segments.{series}") not in own.observed:
                continue
            parts = "totals", "products", "users", "distinct_users"
            sums = {part: own.observed[f"segments.{part}.{series}"] for part in parts}
            by_item = f"keys.item_cells.{series}" in own.observed
            items = SparseSums.found_in(own.observed, f"item_cells.{series}") if by_item else None
            noun = statistic.words()["noun"]
            question = Question(
                excess(f"{noun} of “{series}”" if series else str(noun), nulls[null]),
                contrasts_of_sums(sums, partial(_effect, statistic), items),
                statistic.band,
                statistic.relative,
                {"statistic": statistic.name, "series": series or None, "null": null},
            )
            totals = np.concatenate([own.observed[key], own.drawn[key]])
            yield SplitTest(question, np.apply_along_axis(statistic.finish, 2, totals))


def with_segments(
    summary: pl.DataFrame,
    segments: Segments,
    tests: Sequence[SplitTest],
    alpha: float,
    further: Sequence[Question] = (),
) -> tuple[pl.DataFrame, Answer]:
    """The summary with rows for the segments, and the test of whether they differ.

    A test that the whole log cannot support is not split. `further` adds to the questions.
    """
    keys = ["statistic", "series", "null"]
    usable = summary.drop_nulls("p_value").select(keys).rows()
    by_key = {tuple(test.question.names[key] for key in keys): test for test in tests}
    split = [by_key[key] for key in usable if key in by_key]
    asked = [*further, *(test.matched or test.question for test in split)]
    found = segment_answer(segments, asked, alpha)
    if not segments.by:
        return summary, found
    if unsplit := {key[0] for key in usable} - {key[0] for key in by_key}:
        found.notes.append(f"By “{segments.by}”, there is no split of {listed(sorted(unsplit))}.")
    whole = summary.with_columns(segment=pl.lit(WHOLE))
    if not split:
        return whole, found
    effects = [test.question.contrasts.estimate(s) for test in split for s in range(len(segments))]
    rows = table(row for test in split for row in _rows(test, segments))
    rows = rows.hstack(verdicts(effects, rows["band"].to_list(), alpha))
    return pl.concat([whole, rows.select(whole.columns).cast(whole.schema)]), found


def _rows(test: SplitTest, segments: Segments) -> Iterator[dict[str, Any]]:
    """Unlike the whole log's, a segment's interval is that of a sample of users."""
    question, contrasts = test.question, test.question.contrasts
    for segment, (label, values) in enumerate(zip(segments.labels, test.values.T, strict=True)):
        shown = values if contrasts.testable[segment] else np.full_like(values, np.nan)
        note = f"The statistic is defined for fewer than {FEWEST_USERS} of the segment's users."
        yield {
            **question.names, "segment": label, "observed": shown[0],
            **Estimate.of_next_draw(shown[1:]).columns("null_mean", "null_"),
            **contrasts.estimate(segment).columns("effect", "effect_"),
            "band": question.band, "relative": question.relative, "replicates": len(values) - 1,
            "note": None if contrasts.testable[segment] else note,
        }  # fmt: skip


def _effect(statistic: Statistic[Any], sums: Float64s) -> float:
    """Observed less expected. `sums` holds the log's sums, and then the null's mean ones."""
    observed, expected = (statistic.finish(half) for half in sums.reshape(2, -1))
    return float(ratio(observed - expected, abs(expected) if statistic.relative else 1))
