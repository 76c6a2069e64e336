"""The table `lasting_taste`: the main test for choices and for ratings, and its sensitivity checks.

test              is made                                and is the rate
lasting           for each series                        of the earlier part against the later
pooled            if a column or a break lowers that     before users were divided by it
without-largest   if the rate is high                    without the items that add most
adjacent          where no taste is found                of a few choices against the next few
with-trends       there too, if trends explain much      with trends left in

A *rate* is the win rate of `matching.py`, and the *parts* are those of `split.py`. A rate is *high*
if it is beyond chance and above ½ + `table.BAND`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from aftertaste.inference.differences import Question
from aftertaste.inference.lengths import matched_lengths, mean_length
from aftertaste.inference.segments import user_groups
from aftertaste.inference.statistic import Answer
from aftertaste.inference.verdicts import ALPHA, ROBUST_SHARE
from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.log.sampling import sample_users
from aftertaste.log.visits import why_one_visit
from aftertaste.patterns.taste import divisions
from aftertaste.patterns.taste.decision import TABLE
from aftertaste.patterns.taste.fading import SHORTEST_GAP
from aftertaste.patterns.taste.residuals import Residuals
from aftertaste.patterns.taste.split import (
    FEW_RETURN,
    LONGEST,
    Parts,
    SplitHistories,
)
from aftertaste.patterns.taste.table import FEWEST_USERS, Rates, tabulate
from aftertaste.runtime.arrays import Int32s, Int64s
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.options import require_memory
from aftertaste.runtime.streams import hash_ids

_SAMPLE = 1_500_000  # events, which bounds the cost
_BYTES_AN_EVENT = 340
_ADJACENT = 3  # choices on each side: about one visit in all
_DROPPED_ITEMS = 5  # against a few lines that open and close a subscription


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
    split, tester = SplitHistories.of(log, seed), _Tester(log, alpha, seed)
    if strata is not None:
        split = split.stratified(split.histories.log.categories(strata)[0])
    with serial_blas():
        tests = tester.all_tests(split)
        if segments is not None:
            found.questions += tester.questions(*segments)
    found.tables[TABLE] = tabulate(tests, alpha, split.repeat_share)
    unsearched = {*log.columns.columns} - {log.session_column, strata, *divisions.searched(log)}
    if unsearched and any(test.is_high(alpha) for test in tests if test.test == "lasting"):
        found.notes.append(
            "The log is too large to search its other columns for one that explains its taste. "
            "--strata COLUMN compares users only inside each value of a column."
        )
    return found


@dataclass(frozen=True, eq=False)
class _MainTest:
    """The `lasting` test of one series, with what its checks need."""

    rates: Rates
    split: SplitHistories  # of all users, tested or not
    residuals: Residuals
    parts: Parts


@dataclass(frozen=True, eq=False)
class _Tester:
    """Makes the rows of the table for one log."""

    log: Log
    alpha: float
    seed: int
    tested: list[tuple[Rates, SplitHistories]] = field(default_factory=list)  # of each series

    def all_tests(self, split: SplitHistories) -> list[Rates]:
        tests: list[Rates] = []
        if reason := self._why_untestable(split):
            tests.append(Rates("lasting", "choices", reason=reason))
        else:
            series = {"choices": split}
            if (rating := split.histories.rating) is not None:
                rated = split.take(np.isfinite(rating))
                if not self._why_untestable(rated) and np.nanmin(rating) < np.nanmax(rating):
                    series["ratings"] = rated
            for name, own in series.items():
                tests += self._checked(name, own, self.alpha / len(series))
        is_divided = any(test.test == "pooled" for test in tests)
        is_found = any(test.test == "without-largest" and not test.reason for test in tests)
        if not (is_found or is_divided) and split.histories.n_users >= FEWEST_USERS:
            tests += self._other_patterns(split, tests[0].gap)
        return tests

    def questions(self, segment: Int32s, segments: int) -> Iterator[Question]:
        """Segments are tested afresh, with all their users and with partners from the same one.

        A longer history shows more of the same taste, so the choices are cut to matched lengths.
        """
        for rates, split in self.tested:
            length = None
            if segments > 1:
                own = segment[split.original_user]
                inside = split.stratified(own[split.histories.user] + 1)
                groups = user_groups(own, split.allows_gap(SHORTEST_GAP))
                cut = matched_lengths(split.histories.lengths, groups)
                length = mean_length(cut, groups)
                rates = self._main_test(rates.series, inside, everyone=True, lengths=cut).rates
            yield rates.by_segment(segment, segments).at_length(length)

    def _why_untestable(self, split: SplitHistories) -> str | None:
        if split.histories.n_users < FEWEST_USERS:
            return "few-users"
        if split.has_second_visit.sum() < FEWEST_USERS:
            return "one-visit" if split.has_second_visit.mean() < FEW_RETURN else "few-users"
        if reason := why_one_visit(self.log, split.histories.lengths):
            return reason
        return "few-users" if split.allows_gap(SHORTEST_GAP).sum() < FEWEST_USERS else None

    def _checked(self, series: str, split: SplitHistories, alpha: float) -> list[Rates]:
        """The `lasting` test and, if its rate is high, those that say what it rests on.

        Each division that clearly lowers the rate is kept, on top of those before it. A rate that
        is then no longer high is `divided`. One that is still high has `few-contributors` if,
        without its top items, it is not high and keeps at most `ROBUST_SHARE` of its effect.
        """
        pooled = final = self._main_test(series, split)
        is_candidate = pooled.rates.is_high(alpha) and not pooled.rates.reason
        if is_candidate:
            in_ratings = series == "ratings"
            for division in divisions.candidates(split, pooled.residuals.profiles, in_ratings):
                final = self._within(final, division)
                if not final.rates.is_high(alpha):
                    break
        rates = final.rates
        self.tested.append((rates, final.split))
        if not is_candidate:
            return [rates]
        checks = [] if final is pooled else [replace(pooled.rates, test="pooled")]
        if not rates.is_high(alpha):
            rates = replace(rates, reason="divided")
        elif not rates.reason:
            rest = self._without_top_items(final)
            if not (rest.is_high(alpha) or rest.effect.value > ROBUST_SHARE * rates.effect.value):
                rates, rest = (replace(each, reason="few-contributors") for each in (rates, rest))
            checks.append(rest)
        return [rates, *checks]

    def _main_test(
        self,
        series: str,
        split: SplitHistories,
        everyone: bool = False,
        lengths: Int64s | None = None,
    ) -> _MainTest:
        """The rate across the gap that `fading` chooses. The options are `Residuals.of`'s."""
        residuals = Residuals.of(
            split, self.seed, in_ratings=series == "ratings", everyone=everyone, lengths=lengths
        )
        gap, is_level = residuals.gap()
        if gap > SHORTEST_GAP:
            residuals = residuals.without_restarts(gap)
        parts = Parts.apart(residuals.split, gap)
        rates = self._rates("lasting", series, residuals, parts)
        rates = replace(rates, gap=gap, reason=None if is_level else "fades")
        return _MainTest(rates, split, residuals, parts)

    def _within(self, before: _MainTest, division: divisions.Division) -> _MainTest:
        """The test among users who agree in the division; as it was, unless it is clearly lower."""
        split = before.split.stratified(division.label)
        if len(np.unique(split.user_stratum)) == len(np.unique(before.split.user_stratum)):
            return before
        within = self._main_test(before.rates.series, split)
        if within.rates.effect.value > before.rates.effect.low:
            return before
        rates = replace(within.rates, columns=before.rates.columns)
        if division.column is None:
            return replace(within, rates=replace(rates, parts=len(np.unique(division.label))))
        return replace(within, rates=replace(rates, columns=(*rates.columns, division.column)))

    def _without_top_items(self, test: _MainTest) -> Rates:
        items = min(_DROPPED_ITEMS, test.split.histories.n_items // 10)
        rest = test.residuals.without_top_items(test.parts, items)
        return self._rates("without-largest", test.rates.series, rest, test.parts)

    def _other_patterns(self, split: SplitHistories, gap: int | None) -> Iterator[Rates]:
        """What sets users apart, and is no taste: items that go together, and trends."""
        residuals = Residuals.of(split, self.seed, lasting=False)
        parts = Parts.adjacent(residuals.split.histories, _ADJACENT)
        yield self._rates("adjacent", "choices", residuals, parts)
        if gap is not None and split.histories.moment is not None:
            parts = Parts.apart(residuals.split, gap)
            without = self._rates("lasting", "choices", residuals, parts)
            with_trends = self._rates("with-trends", "choices", residuals, parts, trends=True)
            # Subtracting others' choices adds noise, so only a large fall points to trends.
            if with_trends.effect.value > 2 * without.effect.value:
                yield with_trends

    def _rates(
        self, test: str, series: str, residuals: Residuals, parts: Parts, trends: bool = False
    ) -> Rates:
        by_user = np.full(self.log.n_users, np.nan)
        by_user[residuals.split.original_user[parts.user]] = residuals.rates(parts, trends)
        return Rates(test, series, by_user, window=None if trends else residuals.window)
