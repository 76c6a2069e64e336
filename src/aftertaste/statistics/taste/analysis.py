"""Is there lasting taste? The two-halves test, and the checks that a "yes" must survive."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.estimates import UNIT, Estimate
from aftertaste.inference.sampling import sample_users
from aftertaste.inference.statistic import Answer
from aftertaste.inference.verdicts import ALPHA, verdict
from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.results.finding import Verdict
from aftertaste.runtime.arrays import Float64s
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.streams import hash_ids
from aftertaste.statistics.taste import divisions
from aftertaste.statistics.taste.choices import LONGEST, Choices, shows_visits, users_are_sessions
from aftertaste.statistics.taste.fading import SHORTEST_GAP
from aftertaste.statistics.taste.halves import Halves
from aftertaste.statistics.taste.matching import Parts, can_be_split

TABLE = "lasting_taste"
BAND = 0.05  # of the rate, above one half
FEWEST_USERS = 20

_SAMPLE = 1_500_000  # events
# Each user is tested with vectors that the others taught, and teaches theirs in turn. That makes
# the rates of different users slightly dependent, and at most doubles the variance of their mean.
_WIDENING = 1.2
_ADJACENT = 3  # choices on each side
_LARGEST_ITEMS, _LARGEST_USERS = 5, 0.01
_SURVIVING = 1 / 3  # of the effect; leaving out the largest lowers even one that all items share
_MOST_COLUMNS = 3
_TELLING = 0.005  # the least agreement of an item's choices on a column that could explain them
_EXPLAINED = 0.02  # a division that takes less than this from the rate changes nothing
_VISIT_SIZE = 5  # histories without visits that are mostly shorter may well be one visit each

_SCHEMA = pl.Schema(
    dict.fromkeys(["test", "series"], pl.String)
    | dict.fromkeys(["rate", "low", "high", "p_value"], pl.Float64)
    | dict.fromkeys(["verdict", "reason"], pl.String)
    | dict.fromkeys(["users", "gap", "window"], pl.Int64)
    | {"within": pl.String, "parts": pl.Int64, "repeats": pl.Float64, "band": pl.Float64}
)


@dataclass(frozen=True, eq=False)
class Test:
    """One row of the table, with the rates of the users behind it."""

    test: str
    series: str
    rates: Float64s = field(default_factory=lambda: np.zeros(0))  # by the log's users, or NaN
    gap: int | None = None
    window: int | None = None
    reason: str | None = None  # why it cannot count as taste, whatever its rate
    columns: tuple[str, ...] = ()  # that were found to matter, and are held equal
    parts: int | None = None  # of the network, if a break matters
    repeats: float | None = None  # the share of events that are left out as repeats

    @property
    def users(self) -> int:
        return int(np.isfinite(self.rates).sum())

    @property
    def effect(self) -> Estimate:
        """The mean rate, less the half that a coin gives."""
        if self.users < FEWEST_USERS:
            return Estimate()
        mean = Estimate.of_mean(self.rates - 0.5)
        # Rates are coarse, so a few users may all have the same one by chance.
        error = max(mean.standard_error, 1 / self.users)
        return replace(mean, standard_error=error * _WIDENING)

    def is_high(self, alpha: float) -> bool:
        effect = self.effect
        return effect.is_defined and effect.value > BAND and effect.p_value() <= alpha

    def row(self, alpha: float, tests: int) -> dict[str, Any]:
        """`tests` is the number of tests that share `alpha`."""
        effect, reason = self.effect, self.reason
        p_value = min(effect.p_value() * tests, 1.0) if effect.is_defined else None
        judged: Verdict = verdict(effect, p_value, BAND, alpha)
        if p_value is None:
            reason = reason or "few-users"
        elif effect.high < BAND:  # however far below one half, since that is no taste either
            judged = "negligible"
        elif reason or effect.value < 0:
            judged = "undecided"
        rate = replace(effect, value=effect.value + 0.5).columns("rate", limits=UNIT)
        return rate | {
            "test": self.test, "series": self.series, "p_value": p_value, "verdict": judged,
            "reason": reason, "users": self.users, "gap": self.gap, "window": self.window,
            "within": " and ".join(map(repr, self.columns)) or None, "parts": self.parts,
            "repeats": self.repeats, "band": BAND,
        }  # fmt: skip


def lasting_taste(
    log: Log, *, strata: str | None = None, alpha: float = ALPHA, seed: int = 0
) -> Answer:
    """Test whether users' earlier visits tell about their later ones, in choices or in ratings.

    Args:
        log: All events, whatever their ratings: a threshold would turn leniency into taste.
        strata: A column or item attribute. Users are compared only inside each of its values.
        alpha: The chance of a false `present`.
        seed: The same seed gives the same result.

    Returns:
        The table `lasting_taste`, which docs/methods.md describes, and notes.
    """
    tests, notes = measure(log, strata=strata, alpha=alpha, seed=seed)
    return Answer(tables={TABLE: tabulate(tests, alpha)}, notes=notes)


def tabulate(tests: list[Test], alpha: float) -> pl.DataFrame:
    sharing = len({test.series for test in tests})
    rows = [test.row(alpha, sharing) for test in tests]
    return pl.DataFrame(rows, schema=_SCHEMA).fill_nan(None)


def measure(
    log: Log, *, strata: str | None, alpha: float, seed: int, everyone: bool = False
) -> tuple[list[Test], list[str]]:
    """The tests and their notes. With `everyone`, each user of the sample gets a rate."""
    sizes = count(log.user, log.n_users)
    sizes = np.minimum(sizes, LONGEST) * (sizes > 1)
    notes = []
    if sizes.sum() > _SAMPLE:
        chosen = sample_users(hash_ids(log.user_ids), _SAMPLE, seed, sizes) & (sizes > 0)
        log = log.take(chosen[log.user])
        notes.append(f"The test of lasting taste read a seeded sample of {chosen.sum():,} users.")
    choices = Choices.of(log, seed)
    if strata is not None:
        choices = choices.divided(log.categories(strata)[0][choices.event])
    with serial_blas():
        tests = _Run(log, alpha, seed, everyone).tests(choices)
    tests = [replace(test, repeats=choices.repeats) for test in tests]
    others = set(log.columns.columns) - {log.session_column, strata}
    if any(test.is_high(alpha) for test in tests if test.test == "lasting") and (
        others - set(divisions.searched_columns(log))
    ):
        notes.append(
            "The log is too large to search its other columns for one that explains its taste. "
            "--strata COLUMN compares users only inside each value of a column."
        )
    return tests, notes


@dataclass(frozen=True, eq=False)
class _Lasting:
    """The main test of one series, with what its checks need."""

    test: Test
    choices: Choices
    halves: Halves
    parts: Parts


@dataclass(frozen=True, eq=False)
class _Run:
    log: Log
    alpha: float
    seed: int
    everyone: bool

    def tests(self, choices: Choices) -> list[Test]:
        tests: list[Test] = []
        if reason := self._why_blind(choices):
            tests.append(Test("lasting", "choices", reason=reason))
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

    def _other_patterns(self, choices: Choices, gap: int | None) -> Iterator[Test]:
        """What sets users apart, and is no taste: items that go together, and trends."""
        halves = Halves.of(choices, self.seed, lasting=False)
        yield self._test("adjacent", "choices", halves, Parts.adjacent(halves.choices, _ADJACENT))
        if gap is not None and choices.clock is not None:
            parts = Parts.apart(halves.choices, gap)
            without = self._test("lasting", "choices", halves, parts)
            with_trends = self._test("with-trends", "choices", halves, parts, trends=True)
            if with_trends.effect.value > without.effect.value + BAND:
                yield with_trends

    def _why_blind(self, choices: Choices) -> str | None:
        if choices.n_users < FEWEST_USERS:
            return "few-users"
        if users_are_sessions(self.log) or choices.returns.sum() < FEWEST_USERS:
            return "one-visit"
        if not shows_visits(self.log):
            lengths = choices.lengths
            if (
                np.median(lengths) < _VISIT_SIZE
                and np.median(lengths[choices.user]) < 2 * _VISIT_SIZE
            ):
                return "like-one-visit"
        return "few-users" if can_be_split(choices, SHORTEST_GAP).sum() < FEWEST_USERS else None

    def _series(self, series: str, choices: Choices, alpha: float) -> list[Test]:
        """The `lasting` test and, if it is high, those that say what its rate rests on."""
        pooled = best = self._lasting(series, choices)
        if not pooled.test.is_high(alpha):
            return [pooled.test]
        for division in self._divisions(pooled):
            best = self._inside(best, division)
            if not best.test.is_high(alpha):
                break
        test = best.test
        checks = [] if best is pooled else [replace(pooled.test, test="pooled", reason=None)]
        if not test.is_high(alpha):
            test = replace(test, reason="divided")
        elif not test.reason:
            rest = self._without_largest(best)
            if not (rest.is_high(alpha) or rest.effect.value > _SURVIVING * test.effect.value):
                test, rest = (replace(each, reason="few-contributors") for each in (test, rest))
            checks.append(rest)
        return [test, *checks]

    def _lasting(self, series: str, choices: Choices) -> _Lasting:
        ratings = self.log.rating
        rating = ratings[choices.event] if ratings is not None and series == "ratings" else None
        halves = Halves.of(choices, self.seed, rating=rating, everyone=self.everyone)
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
        if inside.test.effect.value > before.test.effect.value - _EXPLAINED:
            return before
        test = replace(inside.test, columns=before.test.columns)
        if division.column is None:
            return replace(inside, test=replace(test, parts=len(np.unique(division.label))))
        return replace(inside, test=replace(test, columns=(*test.columns, division.column)))

    def _without_largest(self, lasting: _Lasting) -> Test:
        items = min(_LARGEST_ITEMS, lasting.choices.n_items // 10)
        users = int(np.ceil(_LARGEST_USERS * lasting.test.users))
        rest = lasting.halves.without_largest(lasting.parts, items, users)
        return self._test("without-largest", lasting.test.series, *rest)

    def _test(
        self, name: str, series: str, halves: Halves, parts: Parts, trends: bool = False
    ) -> Test:
        choices, rates = halves.choices, np.full(self.log.n_users, np.nan)
        rates[self.log.user[choices.event[choices.indptr[:-1]]]] = halves.rates(parts, trends)
        return Test(name, series, rates, window=None if trends else halves.window)
