"""The one loop: draw each null many times, and measure every draw.

`draw_and_measure` is the loop itself, for any kind of draw. `measure_statistics` runs statistics
against nulls on it, and `measured` reads one statistic's part back out of what that returns.

That is one flat dictionary of arrays, so that it can be stored, and added over blocks of users. A
name is the array's own, then the statistic's, then the null's with "observed" or "drawn", as in
`test.rating["memory"]["user", "drawn"]`. `test.*` holds the sums of one series, a row a replicate.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Protocol, TypeVar

import numpy as np

from aftertaste.inference.estimates import table
from aftertaste.inference.segments import Segments
from aftertaste.inference.splitting import Cells, SplitTest, split_tests, summarise_cells
from aftertaste.inference.statistic import SEGMENT_DRAWS, Answer, Measure, Measured, Statistic
from aftertaste.inference.sums import ratio
from aftertaste.log.summaries import merge
from aftertaste.nulls.null import Data, Draws, Null, Replicate
from aftertaste.nulls.rewire.events import Rewirings
from aftertaste.nulls.rewire.links import Mixing
from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import map_tasks, map_threads

_Drawn = TypeVar("_Drawn")
_Drawn_co = TypeVar("_Drawn_co", covariant=True)

_STACKED = ("draws", "test")  # kinds of array that keep a row for each replicate
_UNCHANGED_OVERLAP = 0.98  # a null that shares this much with the log has hardly been rewired


class Drawable(Protocol[_Drawn_co]):
    def draw(self, index: int) -> _Drawn_co: ...


def draw_and_measure(
    measure: Callable[[str, _Drawn], Arrays],
    nulls: Mapping[str, Drawable[_Drawn]],
    replicates: int | Mapping[str, int],
    *,
    label: str = "",
    task_bytes: float = 0,
    per_task: int = 1,
) -> dict[str, Arrays]:
    """For each null, what `measure(name, null.draw(index))` gives over its replicates.

    Arrays named `draws.*` get a row for each replicate, and the others are added up. The work
    goes through `map_tasks`, `per_task` replicates at a time, so it runs on threads or Dask and
    is checkpointed.
    """
    counts = replicates if isinstance(replicates, Mapping) else dict.fromkeys(nulls, replicates)
    specs = [
        (name, range(first, min(first + per_task, counts[name])))
        for name in nulls
        for first in range(0, counts[name], per_task)
    ]
    results = map_tasks(_task, (measure, nulls), specs, label=label, task_bytes=task_bytes)
    return {
        name: merge((arrays for _, arrays in own), _STACKED)
        for name, own in groupby(zip(specs, results, strict=True), key=lambda pair: pair[0][0])
    }


def _task(
    shared: tuple[Callable[[str, _Drawn], Arrays], Mapping[str, Drawable[_Drawn]]],
    spec: tuple[str, range],
) -> Arrays:
    (measure, nulls), (name, indices) = shared, spec
    return merge((_as_row(measure(name, nulls[name].draw(index))) for index in indices), _STACKED)


def _as_row(arrays: Arrays) -> Arrays:
    return {
        name: array[None] if name.partition(".")[0] in _STACKED else array
        for name, array in arrays.items()
    }


def measure_statistics(
    data: Data,
    statistics: Sequence[Statistic[Any]],
    nulls: Sequence[Null],
    replicates: int,
    *,
    purpose: str,
    segments: Segments | None = None,
    label: str = "",
    per_task: int = 1,
) -> tuple[Arrays, dict[str, Draws]]:
    """Measure each statistic on the log and under its nulls. Statistics share each draw.

    Returns arrays that `merge` adds over blocks of users, and the nulls as they were prepared.
    `purpose` names the analysis in the random streams. With `segments`, the sums are also split.
    """
    tests = _PreparedStatistics.of(data, statistics, nulls, segments)
    used = list(tests.nulls.values())
    needed = replicate_bytes(data, statistics, used)

    def prepare(null: Null) -> Draws:
        return null.prepare(data, partial(stream_key, data.seed, purpose, null.name))

    prepared = map_threads(prepare, used, label=label and "Preparing nulls", task_bytes=needed)
    draws = dict(zip(tests.nulls, prepared, strict=True))
    itself = Replicate(data)
    observed = {name: _as_row(tests(name, itself)) for name in draws}
    counts = {null.name: null.replicates or replicates for null in used}
    drawn = draw_and_measure(
        tests, draws, counts, label=label, task_bytes=needed, per_task=per_task
    )
    for name in draws if segments else ():
        summarise_cells(observed[name], drawn[name], len(segments or ()))
    sides = {"observed": observed, "drawn": drawn}
    return {
        f"{key}{_suffix(null, side)}": array
        for side, by_null in sides.items()
        for null, arrays in by_null.items()
        for key, array in arrays.items()
    }, draws


def replicate_bytes(data: Data, statistics: Sequence[Statistic[Any]], nulls: Sequence[Null]) -> int:
    """The memory that one replicate needs, to be drawn and then to be measured."""
    drawing = [null.working_bytes(data) for null in nulls]
    return max([0, *drawing, *(each.working_bytes(data) for each in statistics)])


def measured(
    totals: Arrays, statistic: Statistic[Any], nulls: Sequence[Null]
) -> dict[str, Measured]:
    """One statistic's part of what `measure_statistics` gave, for each null that it ran under."""
    parts = {n.name: measured_part(totals, statistic.name, n.name) for n in statistic.nulls(nulls)}
    return {null: part for null, part in parts.items() if part.sums or part.observed}


def measured_part(totals: Arrays, statistic: str, null: str) -> Measured:
    """The same under one null. It is empty if that test did not run."""
    observed, drawn = (
        _ending_in(totals, _suffix(statistic) + _suffix(null, side))
        for side in ("observed", "drawn")
    )
    sums = {
        key.removeprefix("test."): np.concatenate([observed.pop(key), drawn.pop(key)])
        for key in list(observed)
        if key.startswith("test.")
    }
    return Measured(sums, observed, drawn)


def answer_all(
    totals: Arrays, statistics: Sequence[Statistic[Any]], nulls: Sequence[Null], context: Any
) -> Answer:
    """All their tests and tables, and their words in the tables `statistics` and `nulls`."""
    found = Answer()
    used: dict[str, Null] = {}
    for statistic in statistics:
        if own := measured(totals, statistic, nulls):
            answer = statistic.answer(own, context)
            answer.tables.setdefault("statistics", table([statistic.words()]))
            found.add(answer)
            used |= {null.name: null for null in statistic.nulls(nulls) if null.name in own}
    found.tables["nulls"] = table(null.words() for null in used.values())
    return found


def split_all(
    totals: Arrays, statistics: Sequence[Statistic[Any]], nulls: Sequence[Null]
) -> list[SplitTest]:
    """Their tests in every segment, for `with_segments`."""
    return [
        test
        for statistic in statistics
        for test in split_tests(
            statistic,
            measured(totals, statistic, nulls),
            {null.name: null.words()["noun"] for null in statistic.nulls(nulls)},
        )
    ]


def why_unsupported(null: Null, data: Data) -> str | None:
    try:
        null.check(data)
    except Unsupported as reason:
        return reason.message
    return None


def mixings_of(totals: Arrays, draws: Mapping[str, Draws]) -> dict[str, Mixing]:
    """How far each rewiring went, with the mean overlap of its replicates."""
    return {
        null: replace(
            each.mixing, overlap=float(ratio(*totals["overlap" + _suffix(null, "drawn")]))
        )
        for null, each in draws.items()
        if isinstance(each, Rewirings)
    }


def why_unchanged(mixing: Mixing | None) -> str | None:
    unchanged = mixing is not None and mixing.overlap >= _UNCHANGED_OVERLAP
    return "Hardly any link moved, so this null is the log itself." if unchanged else None


@dataclass(frozen=True, eq=False)
class _PreparedStatistic:
    """One statistic, prepared for one null."""

    statistic: Statistic[Any]
    null: Null
    sums: Measure  # from `Statistic.prepare`
    details: Measure | None
    segments: Segments | None
    by_event: Measure | None
    suffix: str  # ends its arrays' names

    @classmethod
    def of(
        cls, statistic: Statistic[Any], data: Data, null: Null, segments: Segments | None
    ) -> "_PreparedStatistic | None":
        if (sums := statistic.prepare(data, null)) is None:
            return None
        cuts_users = segments is not None and segments.level != "user"
        # Time windows favour the users who came early, which would pass for a change over time.
        confounded = segments and segments.starts is not None and getattr(null, "windows", None)
        by_event = statistic.by_event(data, null) if cuts_users and not confounded else None
        details, suffix = statistic.details(data, null), _suffix(statistic.name)
        return cls(statistic, null, sums, details, segments, by_event, suffix)

    def measure(self, replicate: Replicate) -> Iterator[tuple[str, Any]]:
        draws = replicate.draws
        if self.statistic.reads_order and draws and not draws.gives_order:
            # This null draws whole logs, so the statistic reads each as if it were the real one.
            replicate = replicate.once(_as_observed)
            if afresh := self.of(self.statistic, replicate.data, self.null, self.segments):
                yield from afresh.measure(replicate)
            return
        by_series = {name: np.asarray(sums, float) for name, sums in self.sums(replicate).items()}
        arrays = {
            f"test.{series}": sums.sum(axis=1) if sums.ndim > 1 else sums
            for series, sums in by_series.items()
        }
        if self.details is not None:
            arrays |= self.details(replicate)
        if self.segments is not None:
            arrays |= self._split(replicate, by_series, self.segments)
        yield from ((key + self.suffix, array) for key, array in arrays.items())

    def _split(self, replicate: Replicate, by_series: Arrays, segments: Segments) -> Arrays:
        """The sums by segment, from their columns by user or by event, on the first few draws."""
        if segments.level == "user" and replicate.index < SEGMENT_DRAWS:
            columns = {series: sums for series, sums in by_series.items() if sums.ndim > 1}
        elif self.by_event is not None and replicate.index < self.statistic.draws_by_event:
            columns = self.by_event(replicate)
        else:
            return {}
        cells = replicate.data.once(Cells.of, segments)
        return {key: a for each in columns.items() for key, a in cells.split(*each).items()}


@dataclass(frozen=True, eq=False)
class _PreparedStatistics:
    """The measure of one draw: every statistic that is tested against its null."""

    nulls: dict[str, Null]
    by_null: dict[str, list[_PreparedStatistic]]

    @classmethod
    def of(
        cls,
        data: Data,
        statistics: Sequence[Statistic[Any]],
        offered: Sequence[Null],
        segments: Segments | None,
    ) -> "_PreparedStatistics":
        tests = cls({}, {})
        for statistic in statistics:
            for null in statistic.nulls(offered):
                if null not in offered and why_unsupported(null, data):
                    continue
                if (test := _PreparedStatistic.of(statistic, data, null, segments)) is not None:
                    tests.nulls.setdefault(null.name, null)
                    tests.by_null.setdefault(null.name, []).append(test)
        return tests

    def __call__(self, null: str, replicate: Replicate) -> Arrays:
        arrays = dict(pair for test in self.by_null[null] for pair in test.measure(replicate))
        if isinstance(replicate.draws, Rewirings):
            arrays["overlap"] = np.array([replicate.draws.overlap(replicate), 1.0])
        return arrays


def _as_observed(replicate: Replicate) -> Replicate:
    return Replicate(replicate.data.with_log(replicate.log), index=replicate.index)


def _suffix(*names: str) -> str:
    """Ends an array's name. Quoting keeps names with any characters apart."""
    return json.dumps(names)


def _ending_in(arrays: Arrays, suffix: str) -> Arrays:
    return {
        key.removesuffix(suffix): array for key, array in arrays.items() if key.endswith(suffix)
    }
