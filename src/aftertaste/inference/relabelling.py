"""Segments for a function of a whole log, which has no sums over users to resample.

Such a function may depend on a segment's size in any way. So each segment's effect is compared with
what random segments of the same shape give: the users' labels are permuted.

A segment's effect is the function on its part of the log, less the mean on its part of a few null
logs. Each permutation gives such effects by chance. Their mean is what size alone adds, and is
subtracted before segments are compared; their covariance gives the errors.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aftertaste.inference.differences import Contrasts, Question
from aftertaste.inference.loop import draw_and_measure
from aftertaste.inference.segments import NONE, Level, Segments
from aftertaste.inference.splitting import SplitTest, excess
from aftertaste.inference.sums import ratio
from aftertaste.inference.verdicts import Comparison
from aftertaste.log.grouping import count, expand, group
from aftertaste.log.log import Log
from aftertaste.nulls.null import Data, Draws, Replicate
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, distinct, starts_of
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.streams import generator

Values = Callable[[Log], Mapping[str, float]]

PERMUTATIONS = 29  # of the labels, from which the segments' covariance is estimated
_DRAWS = 9  # of each null, at most, for its mean in each segment
# A few hits decide what a set of items gives, and so few permutations often miss the extremes.
_ITEM_WIDENING = 2  # of the variance
_NEIGHBOURS = 16  # users of like activity, among whom patterns of labels are exchanged


def permuted_tests(
    values: Values,
    whole: Sequence[Comparison],
    data: Data,
    draws: Mapping[str, Draws],
    segments: Segments,
    per_task: int,
) -> list[SplitTest]:
    """Each of the whole log's tests, in every segment."""
    labels = _Labelling.of(data.log, segments)
    measure = _BySegment(values, list(dict.fromkeys(each.statistic for each in whole)), segments)
    run = partial(draw_and_measure, label="Segments", per_task=per_task)
    drawn = run(partial(_of_draw, measure, labels), draws, min(_DRAWS, len(whole[0].draws)))
    # One draw of each null is paired with the log under every permutation.
    logs = [data.log, *(each.draw(0).log for each in draws.values())]
    permutations = {"": _Permutations(data, labels)}
    # Permutations × logs × statistics × segments.
    permuted = run(partial(_of_labels, measure, logs), permutations, PERMUTATIONS)[""][
        "draws.values"
    ]
    observed, users = measure(data.log, labels), labels.users(data.log, len(segments))
    tests = []
    for each in whole:
        row, null = measure.names.index(each.statistic), list(draws).index(each.null)
        real_labels = np.vstack([observed[row], drawn[each.null]["draws.values"][:, row]])
        by_chance = _effects(permuted[:, 0, row], permuted[:, 1 + null, row], each.relative)
        covariance = np.atleast_2d(np.cov(by_chance.T)) * (1 + 1 / PERMUTATIONS)
        effects = _effects(real_labels[0], real_labels[1:].mean(axis=0), each.relative)
        least = covariance.diagonal() * (_ITEM_WIDENING if segments.level == "item" else 1)
        size_effects = by_chance.mean(axis=0)
        against = draws[each.null].null.words()["noun"]
        question = Question(
            excess(each.statistic.replace("_", " "), against),
            Contrasts(effects, covariance, users, least, size_effects, PERMUTATIONS - 1),
            each.band,
            each.relative,
            {"statistic": each.statistic, "series": None, "null": each.null},
        )
        tests.append(SplitTest(question, real_labels))
    return tests


@dataclass(frozen=True, eq=False)
class _Labelling:
    """The segment of each user, of each item or of each row. A null's rows keep their labels."""

    level: Level
    codes: Int32s

    @classmethod
    def of(cls, log: Log, segments: Segments) -> "_Labelling":
        find = {"user": segments.of_users, "item": segments.of_items, "event": segments.codes}
        return cls(segments.level, find[segments.level](log))

    def of_events(self, log: Log) -> Int32s:
        if self.level != "event":
            return self.codes[log.user if self.level == "user" else log.item]
        if len(log) != len(self.codes):
            raise InputError(
                "To be split by a column of events or by time, a null must keep every row."
            )
        return self.codes

    def users(self, log: Log, segments: int) -> np.ndarray:
        codes = self.of_events(log)
        cells = distinct((log.user.astype(np.int64) * segments + codes)[codes != NONE])
        return np.bincount(cells % segments, minlength=segments)


@dataclass(frozen=True, eq=False)
class _Permutations:
    data: Data
    labels: _Labelling

    def draw(self, index: int) -> _Labelling:
        log, codes = self.data.log, self.labels.codes.copy()
        random = generator(self.data.seed, "segments", index)
        if self.labels.level == "event":
            return replace(self.labels, codes=_exchanged_patterns(log, codes, random))
        present = np.unique(log.user if self.labels.level == "user" else log.item)
        codes[present] = random.permutation(codes[present])
        return replace(self.labels, codes=codes)


def _exchanged_patterns(log: Log, codes: Int32s, random: np.random.Generator) -> Int32s:
    """Each user takes the row of labels of another of like activity, from a random start.

    Runs of one label, such as a visit to a store, stay runs.
    """
    rows = np.lexsort((log.user,) if log.time is None else (log.time, log.user))
    lengths = np.unique(log.user, return_counts=True)[1]
    starts, by_activity = starts_of(lengths), np.lexsort((random.random(len(lengths)), lengths))
    # Partners are a random permutation within each `_NEIGHBOURS` users of that order.
    partner = np.empty_like(by_activity)
    partner[by_activity] = by_activity[
        np.argsort(np.arange(len(by_activity)) // _NEIGHBOURS + random.random(len(by_activity)))
    ]
    user = expand(starts)
    other = partner[user]
    # The partner's row is stretched to the user's length, and read in a circle.
    stretched = (np.arange(len(log)) - starts[user]) * lengths[other] // lengths[user]
    rotated = (stretched + random.integers(lengths[partner])[user]) % lengths[other]
    exchanged = np.empty_like(codes)
    exchanged[rows] = codes[rows[starts[other] + rotated]]
    return exchanged


@dataclass(frozen=True, eq=False)
class _BySegment:
    values: Values
    names: list[str]
    segments: Segments

    def __call__(self, log: Log, labels: _Labelling) -> Float64s:
        """A row a name and a column a segment. A segment's log has its own users, and all items."""
        starts, rows = group(labels.of_events(log) + 1, len(self.segments) + 1)
        found = np.full((len(self.names), len(self.segments)), np.nan)
        for segment in range(len(self.segments)):
            part = log.take(rows[starts[segment + 1] : starts[segment + 2]])
            active = count(part.user, log.n_users) > 0
            if active.sum() > 1:
                user = (np.cumsum(active, dtype=np.int32) - 1)[part.user]
                values = self.values(replace(part, user=user, user_ids=log.user_ids.filter(active)))
                found[:, segment] = [values.get(name, np.nan) for name in self.names]
        return found


def _of_draw(measure: _BySegment, labels: _Labelling, _: str, replicate: Replicate) -> Arrays:
    return {"draws.values": measure(replicate.log, labels)}


def _of_labels(measure: _BySegment, logs: Sequence[Log], _: str, labels: _Labelling) -> Arrays:
    return {"draws.values": np.array([measure(log, labels) for log in logs])}


def _effects(observed: Float64s, expected: Float64s, relative: bool) -> Float64s:
    return np.asarray(ratio(observed - expected, np.abs(expected) if relative else 1))
