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
from aftertaste.nulls.strata import cross_strata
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
    | {"within": pl.String, "parts": pl.Int64, "band": pl.Float64}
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
            "band": BAND,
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
        choices = replace(choices, stratum=log.categories(strata)[0][choices.event])
    with serial_blas():
        tests = list(_Run(log, alpha, seed, everyone).tests(choices))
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
class _Run:
    log: Log
    alpha: float
    seed: int
    everyone: bool

    def tests(self, choices: Choices) -> Iterator[Test]:
        tests = []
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
        yield from tests
        found = any(test.test == "without-largest" and not test.reason for test in tests)
        divided = any(test.test == "pooled" for test in tests)
        if not (found or divided) and choices.n_users >= FEWEST_USERS:
            halves = Halves.of(choices, self.seed, lasting=False)
            yield self._test(
                "adjacent", "choices", halves, Parts.adjacent(halves.choices, _ADJACENT)
            )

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

    def _series(self, series: str, choices: Choices, alpha: float) -> Iterator[Test]:
        """The `lasting` test, and those that say what its rate does or does not rest on."""
        lasting, halves, parts = self._lasting(series, choices)
        if not lasting.is_high(alpha):
            yield lasting
            if choices.clock is not None:
                yield self._test("with-trends", series, halves, parts, trends=True)
            return
        pooled = lasting
        for division in self._divisions(series, choices, halves):
            stratum = cross_strata(choices.stratum, division.label)
            assert stratum is not None
            divided = replace(
                choices, stratum=np.unique(stratum, return_inverse=True)[1].astype(np.int32)
            )
            if len(np.unique(divided.home)) == len(np.unique(choices.home)):
                continue
            inside, *measured = self._lasting(series, divided)
            if inside.effect.value > lasting.effect.value - _EXPLAINED:
                continue
            if division.column is None:
                named = replace(
                    inside, columns=lasting.columns, parts=len(np.unique(division.label))
                )
            else:
                named = replace(inside, columns=(*lasting.columns, division.column))
            lasting, choices, (halves, parts) = named, divided, measured
            if not lasting.is_high(alpha):
                break
        checks = [] if lasting is pooled else [replace(pooled, test="pooled", reason=None)]
        if not lasting.is_high(alpha):
            lasting = replace(lasting, reason="divided")
        elif not lasting.reason:
            rest = self._without_largest(series, halves, parts)
            if not (rest.is_high(alpha) or rest.effect.value > _SURVIVING * lasting.effect.value):
                lasting, rest = (
                    replace(each, reason="few-contributors") for each in (lasting, rest)
                )
            checks.append(rest)
        yield lasting
        yield from checks

    def _lasting(self, series: str, choices: Choices) -> tuple[Test, Halves, Parts]:
        ratings = self.log.rating
        rating = ratings[choices.event] if ratings is not None and series == "ratings" else None
        halves = Halves.of(choices, self.seed, rating=rating, everyone=self.everyone)
        gap, level = halves.gap()
        parts = Parts.apart(halves.choices, gap)
        test = self._test("lasting", series, halves, parts)
        return replace(test, gap=gap, reason=None if level else "fades"), halves, parts

    def _divisions(
        self, series: str, choices: Choices, halves: Halves
    ) -> Iterator[divisions.Division]:
        for division in divisions.by_columns(self.log, choices)[:_MOST_COLUMNS]:
            if series == "ratings" or division.item_agreement > _TELLING:
                yield division
        if series == "choices" and (found := divisions.by_break(choices, halves.profiles)):
            yield found

    def _without_largest(self, series: str, halves: Halves, parts: Parts) -> Test:
        items = min(_LARGEST_ITEMS, halves.choices.n_items // 10)
        test = self._test("without-largest", series, halves.without_largest(parts, items), parts)
        rates = test.rates.copy()
        rates[np.argsort(-rates, kind="stable")[: int(np.ceil(_LARGEST_USERS * test.users))]] = (
            np.nan
        )
        return replace(test, rates=rates)

    def _test(
        self, name: str, series: str, halves: Halves, parts: Parts, trends: bool = False
    ) -> Test:
        choices, rates = halves.choices, np.full(self.log.n_users, np.nan)
        rates[self.log.user[choices.event[choices.indptr[:-1]]]] = halves.rates(parts, trends)
        return Test(name, series, rates, window=None if trends else halves.window)
