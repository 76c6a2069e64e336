"""Is there lasting taste? The two-halves test, and the checks that a "yes" must survive."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from aftertaste.inference.differences import Question
from aftertaste.inference.sampling import sample_users
from aftertaste.inference.statistic import Answer
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.options import require_memory
from aftertaste.runtime.streams import hash_ids
from aftertaste.statistics.taste import divisions
from aftertaste.statistics.taste.choices import (
    LONGEST,
    Choices,
    look_like_visits,
    shows_visits,
    users_are_sessions,
)
from aftertaste.statistics.taste.fading import SHORTEST_GAP
from aftertaste.statistics.taste.halves import Halves
from aftertaste.statistics.taste.matching import Parts, can_be_split
from aftertaste.statistics.taste.table import FEWEST_USERS, TABLE, Trial, tabulate

_SAMPLE = 1_500_000  # events
_BYTES_AN_EVENT = 340
_ADJACENT = 3  # choices on each side
_LARGEST_ITEMS, _LARGEST_USERS = 5, 0.01
_SURVIVING = 1 / 3  # of the effect; leaving out the largest lowers even one that all items share
_MOST_COLUMNS = 3
_TELLING = 0.005  # the least agreement of an item's choices on a column that could explain them
_EXPLAINED = 0.02  # a division that takes less than this from the rate changes nothing


@dataclass
class TasteAnswer(Answer):
    questions: list[Question] = field(default_factory=list)  # whether segments differ in taste


def lasting_taste(
    log: Log,
    *,
    strata: str | None = None,
    segments: tuple[Int32s, int] | None = None,
    alpha: float = ALPHA,
    seed: int = 0,
) -> TasteAnswer:
    """Test whether users' earlier visits tell about their later ones, in choices or in ratings.

    Args:
        log: All events, whatever their ratings: a threshold would turn leniency into taste.
        strata: A column or item attribute. Users are compared only inside each of its values.
        segments: Each user's segment, and the number of segments.
        alpha: The chance of a false `present`.
        seed: The same seed gives the same result.

    Returns:
        The table `lasting_taste`, which docs/methods.md describes, and notes.
    """
    found = TasteAnswer()
    sizes = count(log.user, log.n_users)
    sizes = np.minimum(sizes, LONGEST) * (sizes > 1)
    require_memory(_BYTES_AN_EVENT * min(sizes.sum(), _SAMPLE), "The test of taste")
    if sizes.sum() > _SAMPLE:
        chosen = sample_users(hash_ids(log.user_ids), _SAMPLE, seed, sizes) & (sizes > 0)
        log = log.take(chosen[log.user])
        found.notes.append(f"The test of taste read a seeded sample of {chosen.sum():,} users.")
    choices, run = Choices.of(log, seed), _Run(log, alpha, seed)
    if strata is not None:
        choices = choices.divided(log.categories(strata)[0][choices.event])
    with serial_blas():
        tests = [replace(test, repeats=choices.repeats) for test in run.tests(choices)]
        if segments is not None:
            found.questions += run.questions(*segments)
    found.tables[TABLE] = tabulate(tests, alpha)
    unsearched = {*log.columns.columns} - {log.session_column, strata, *divisions.searched(log)}
    if unsearched and any(test.is_high(alpha) for test in tests if test.test == "lasting"):
        found.notes.append(
            "The log is too large to search its other columns for one that explains its taste. "
            "--strata COLUMN compares users only inside each value of a column."
        )
    return found


@dataclass(frozen=True, eq=False)
class _Lasting:
    """The main test of one series, with what its checks need."""

    test: Trial
    choices: Choices
    halves: Halves
    parts: Parts


@dataclass(frozen=True, eq=False)
class _Run:
    log: Log
    alpha: float
    seed: int
    measured: list[tuple[Trial, Choices]] = field(default_factory=list)  # of each series

    def tests(self, choices: Choices) -> list[Trial]:
        tests: list[Trial] = []
        if reason := self._why_blind(choices):
            tests.append(Trial("lasting", "choices", reason=reason))
        else:
            series = {"choices": choices}
            if (rating := self.log.rating) is not None:
                rated = choices.where(np.isfinite(rating[choices.event]))
                if not self._why_blind(rated) and np.ptp(rating[rated.event]):
                    series["ratings"] = rated
            for name, own in series.items():
                tests += self._series(name, own, self.alpha / len(series))
        explained = any(test.test == "pooled" for test in tests)
        found = any(test.test == "without-largest" and not test.reason for test in tests)
        if not (found or explained) and choices.n_users >= FEWEST_USERS:
            tests += self._other_patterns(choices, tests[0].gap)
        return tests

    def questions(self, segment: Int32s, segments: int) -> Iterator[Question]:
        """Segments are tested afresh, with all their users and with partners from the same one."""
        for test, choices in self.measured:
            if segments > 1:
                inside = choices.divided(segment[self.log.user[choices.event]] + 1)
                test = self._lasting(test.series, inside, everyone=True).test
            yield test.by_segment(segment, segments)

    def _other_patterns(self, choices: Choices, gap: int | None) -> Iterator[Trial]:
        """What sets users apart, and is no taste: items that go together, and trends."""
        halves = Halves.of(choices, self.seed, lasting=False)
        yield self._test("adjacent", "choices", halves, Parts.adjacent(halves.choices, _ADJACENT))
        if gap is not None and choices.clock is not None:
            parts = Parts.apart(halves.choices, gap)
            without = self._test("lasting", "choices", halves, parts)
            with_trends = self._test("with-trends", "choices", halves, parts, trends=True)
            # Subtracting neighbours adds noise, so only a large fall points to trends.
            if with_trends.effect.value > 2 * without.effect.value:
                yield with_trends

    def _why_blind(self, choices: Choices) -> str | None:
        if choices.n_users < FEWEST_USERS:
            return "few-users"
        if users_are_sessions(self.log) or choices.returns.sum() < FEWEST_USERS:
            return "one-visit"
        if not shows_visits(self.log) and look_like_visits(choices.lengths):
            return "like-one-visit"
        return "few-users" if can_be_split(choices, SHORTEST_GAP).sum() < FEWEST_USERS else None

    def _series(self, series: str, choices: Choices, alpha: float) -> list[Trial]:
        """The `lasting` test and, if it is high, those that say what its rate rests on."""
        pooled = best = self._lasting(series, choices)
        is_candidate = pooled.test.is_high(alpha) and not pooled.test.reason
        for division in self._divisions(pooled) if is_candidate else ():
            best = self._inside(best, division)
            if not best.test.is_high(alpha):
                break
        test = best.test
        self.measured.append((test, best.choices))
        if not is_candidate:
            return [test]
        checks = [] if best is pooled else [replace(pooled.test, test="pooled", reason=None)]
        if not test.is_high(alpha):
            test = replace(test, reason="divided")
        elif not test.reason:
            rest = self._without_largest(best)
            if not (rest.is_high(alpha) or rest.effect.value > _SURVIVING * test.effect.value):
                test, rest = (replace(each, reason="few-contributors") for each in (test, rest))
            checks.append(rest)
        return [test, *checks]

    def _lasting(self, series: str, choices: Choices, everyone: bool = False) -> _Lasting:
        ratings = self.log.rating
        rating = ratings[choices.event] if ratings is not None and series == "ratings" else None
        halves = Halves.of(choices, self.seed, rating=rating, everyone=everyone)
        gap, level = halves.gap()
        if gap > SHORTEST_GAP:
            halves = halves.without_returns(gap)
        parts = Parts.apart(halves.choices, gap)
        test = self._test("lasting", series, halves, parts)
        test = replace(test, gap=gap, reason=None if level else "fades")
        return _Lasting(test, choices, halves, parts)

    def _divisions(self, pooled: _Lasting) -> Iterator[divisions.Division]:
        choices, in_ratings = pooled.choices, pooled.test.series == "ratings"
        for division in divisions.by_columns(self.log, choices)[:_MOST_COLUMNS]:
            if in_ratings or division.item_agreement > _TELLING:
                yield division
        if not in_ratings and (found := divisions.by_break(choices, pooled.halves.profiles)):
            yield found

    def _inside(self, before: _Lasting, division: divisions.Division) -> _Lasting:
        """The test among users who agree in the division; as it was, if that changes little."""
        choices = before.choices.divided(division.label)
        if len(np.unique(choices.home)) == len(np.unique(before.choices.home)):
            return before
        inside = self._lasting(before.test.series, choices)
        effect = before.test.effect
        if inside.test.effect.value > effect.value - max(_EXPLAINED, effect.half_width):
            return before
        test = replace(inside.test, columns=before.test.columns)
        if division.column is None:
            return replace(inside, test=replace(test, parts=len(np.unique(division.label))))
        return replace(inside, test=replace(test, columns=(*test.columns, division.column)))

    def _without_largest(self, lasting: _Lasting) -> Trial:
        items = min(_LARGEST_ITEMS, lasting.choices.n_items // 10)
        users = int(np.ceil(_LARGEST_USERS * lasting.test.users))
        rest = lasting.halves.without_largest(lasting.parts, items, users)
        return self._test("without-largest", lasting.test.series, *rest)

    def _test(
        self, name: str, series: str, halves: Halves, parts: Parts, trends: bool = False
    ) -> Trial:
        choices, rates = halves.choices, np.full(self.log.n_users, np.nan)
        rates[self.log.user[choices.event[choices.indptr[:-1]]]] = halves.rates(parts, trends)
        return Trial(name, series, rates, window=None if trends else halves.window)
