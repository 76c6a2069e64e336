"""Your own statistic, against any null."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, Unpack

import numpy as np

from aftertaste.inference.decision import decide_each_test, decided
from aftertaste.inference.estimates import table
from aftertaste.inference.loop import (
    answer_all,
    measure_statistics,
    mixings_of,
    split_all,
    why_unchanged,
)
from aftertaste.inference.relabelling import permuted_tests
from aftertaste.inference.segments import By, Segments, by_setting
from aftertaste.inference.splitting import with_segments
from aftertaste.inference.statistic import Answer, Measure, Measured, Statistic
from aftertaste.inference.verdicts import ALPHA, Comparison, Correction, draws_table, judge
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.nulls.null import Data, Null, Replicate
from aftertaste.nulls.registry import NullLike, as_nulls
from aftertaste.reading.read import LogLike, as_log
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Float64s
from aftertaste.runtime.errors import InputError, Unsupported, check_between, check_count
from aftertaste.runtime.options import RunOptions, running

Function: TypeAlias = Callable[[Log], Any]

_EVENTS_A_TASK = 20_000  # a tiny log's replicates are not worth a task each
_ROUNDING = 1e-12  # a relative difference that floating-point sums alone can make


def null_test(
    log: LogLike,
    statistic: Function | Statistic[Data],
    null: NullLike = "rewired",
    *,
    by: By = None,
    replicates: int = 99,
    band: float | None = None,
    relative: bool | None = None,
    min_rating: float | None = None,
    strata: str | None = None,
    ties: Ties = "random",
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Test whether a statistic of your own differs from what a null gives.

    Args:
        log: A log, or anything that `read` takes.
        statistic: A function from a `Log` to a number, or to a dictionary of numbers. It may be
            called from several threads at once. A `Statistic` can share work between the calls.
        null: A name (`rewired`, `windowed`, `user`, `session` or `session-order`), a `Shuffle`,
            a `Rewire`, or your own `Null`. Each of a list is tested against; a list inside that
            list is applied in turn, as one null.
        by: Also give the tests in each segment, and say which segments differ: a column, an
            attribute of items or users, `activity`, `week`, `month`, `quarter` or `year`. It adds
            the summary's column `segment`, and the table `segments`.
        replicates: Draws of each null. With too few for any rank to reach `alpha` (under 19 by
            default), the test assumes that they are normal.
        band: The largest effect that does not matter. By default every effect does, and only a
            statistic that the null keeps exactly is `negligible`.
        relative: Give effects, and take `band`, as shares of the null's mean.
        min_rating: Leave out the events rated lower.
        strata: A column or item attribute, within whose values the built-in nulls stay.
        ties: Where a shuffle puts events that share a time: in `random` order, or the `file`'s.
        alpha: The chance of any false `present` among all the tests.
        seed: The same seed gives the same result, on any number of workers.

    Returns:
        A result whose summary has a row for each number and null. Its tables are `draws`, and the
        words of the `statistics` and `nulls`.

    Raises:
        InputError: If the statistic gives something other than numbers, or the null is unknown.
        Unsupported: If the log lacks what a null needs, such as times.

    Example:
        >>> def co_choices(log):
        ...     return (log.matrix().T @ log.matrix()).power(2).sum()
        >>> log = at.planted(users=60, items=60, events=900, taste=0.8)
        >>> at.null_test(log, co_choices, replicates=19).summary["verdict"].to_list()
        ['present']
    """
    with running(**run):
        check_count("--replicates", replicates, least=2)
        check_count("--seed", seed, least=0)
        check_between("alpha", alpha, 0, 1)
        check_between("band", band or 0, 0, np.finfo(float).max)
        log, nulls, tested = as_log(log), as_nulls(null, "`null`"), copy(_as_statistic(statistic))
        tested.band = tested.band if band is None else band
        tested.relative = tested.relative if relative is None else relative
        threshold = log.link_threshold(min_rating)
        data = Data(log.rated_at_least(threshold), int(seed), ties, strata)
        if not len(data.log):
            raise Unsupported("The log has no events. Check the file, and any filters.")
        for each in nulls:
            each.check(data)
        segments = None if by is None else Segments.of(data.log, by)
        per_task = 1 + _EVENTS_A_TASK // len(data.log)
        totals, draws = measure_statistics(
            data, [tested], nulls, replicates, purpose="null_test", segments=segments,
            label="Null logs", per_task=per_task,
        )  # fmt: skip
        found, mixings = answer_all(totals, [tested], nulls, data), mixings_of(totals, draws)
        if not found.comparisons:
            raise Unsupported(f"The statistic {tested.name!r} has no test under these nulls.")
        comparisons = [
            _without_rounding(each, why_unchanged(mixings.get(each.null)))
            for each in found.comparisons
        ]
        correction: Correction = "max-t" if 1 / (replicates + 1) <= alpha else "t"
        summary = judge(comparisons, correction=correction, alpha=alpha)
        if segments is not None:
            split = split_all(totals, [tested], nulls)
            if isinstance(tested, PlainStatistic):
                split = permuted_tests(tested.values, comparisons, data, draws, segments, per_task)
            summary, differences = with_segments(summary, segments, split, alpha)
            found.add(differences)
    settings = {
        "nulls": list(draws), "replicates": int(replicates), "correction": correction, "band": band,
        "min_rating": threshold, "strata": strata, "ties": ties, "alpha": alpha, "seed": int(seed),
    }  # fmt: skip
    result = Result(
        "null_test",
        summary,
        found.tables | {"draws": draws_table(comparisons)},
        settings | by_setting(segments),
        log=log.outline(),
        notes=(*(f"The {name} null: {each}." for name, each in mixings.items()), *found.notes),
        skipped=found.skipped,
        parts=found.parts,
        inputs=log.origin.files,
    )
    return decided(result, decide_each_test)


class PlainStatistic(Statistic[Data]):
    """A function of a whole log. Each of its numbers is a statistic of its own."""

    def __init__(self, function: Function) -> None:
        named = function.func if isinstance(function, partial) else function
        name = getattr(named, "__name__", type(named).__name__)
        self.function, self.name = function, name if name.isidentifier() else "statistic"

    def values(self, log: Log) -> dict[str, float]:
        given = self.function(log)
        named = given if isinstance(given, Mapping) else {self.name: given}
        return {str(name): self._number(value) for name, value in named.items()}

    def prepare(self, data: Data, null: Null) -> Measure:
        observed = data.once(self._observed)
        if not observed:
            raise InputError(f"The statistic {self.name!r} gave an empty dictionary.")
        return partial(self._measure, observed)

    def finish(self, sums: Float64s) -> float:
        return float(sums[0])

    def comparisons(self, measured: Mapping[str, Measured], context: Any) -> Iterator[Comparison]:
        for each in super().comparisons(measured, context):
            yield replace(each, statistic=each.series or self.name, series=None)

    def answer(self, measured: Mapping[str, Measured], context: Any) -> Answer:
        found = super().answer(measured, context)
        names = dict.fromkeys(each.statistic for each in found.comparisons)
        found.tables["statistics"] = table(
            self.words() | {"statistic": name, "noun": name.replace("_", " ")} for name in names
        )
        return found

    def _observed(self, data: Data) -> dict[str, float]:
        return self.values(data.log)

    def _measure(self, observed: dict[str, float], replicate: Replicate) -> Arrays:
        """A number that the log has and a draw lacks is undefined in that draw."""
        values = observed if replicate.is_observed else self.values(replicate.log)
        return {name: np.array([values.get(name, np.nan)]) for name in observed}

    def _number(self, value: Any) -> float:
        try:
            if isinstance(value, str | bytes):
                raise TypeError
            return np.nan if value is None else float(np.asarray(value).item())
        except (TypeError, ValueError):
            raise InputError(
                f"The statistic {self.name!r} must give a number, or a dictionary of numbers; "
                f"it gave a {type(value).__name__}."
            ) from None


def _as_statistic(statistic: object) -> Statistic[Data]:
    if isinstance(statistic, Statistic):
        return statistic
    if callable(statistic) and not isinstance(statistic, type):
        return PlainStatistic(statistic)
    raise InputError(
        f"A statistic is a function of a Log, or an instance of Statistic; got {statistic!r}."
    )


def _without_rounding(comparison: Comparison, unchanged: str | None) -> Comparison:
    """What the null keeps, but for rounding, is negligible even if every effect matters."""
    values = np.append(comparison.draws, comparison.observed)
    rounding = _ROUNDING * (np.abs(values).max() or 1)
    if np.isfinite(values).all() and np.ptp(values) <= rounding:
        same = np.full_like(comparison.draws, comparison.observed)
        comparison = replace(comparison, draws=same, band=comparison.band or rounding)
    return replace(comparison, untestable=comparison.untestable or unchanged)
