"""The table `order`: every predictor's win rate on every scale, with its checks and its verdict.

A row is `present` if its effect is outside the band, beyond chance after Holm's (1979) correction
for all rows, and passes the checks. It is `negligible` if its whole interval lies within twice
`BAND`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from aftertaste.inference.estimates import UNIT, Estimate
from aftertaste.inference.verdicts import holm
from aftertaste.log.log import Log
from aftertaste.patterns.order.checks import Checker, Checks
from aftertaste.patterns.order.comparisons import BAND, FEWEST_USERS, Comparisons, Outcomes
from aftertaste.patterns.order.decision import FEW_USERS, NOT_RECORDED, REPEATS
from aftertaste.patterns.order.predictors import TRANSITION, item_vectors, predictors_of
from aftertaste.patterns.order.scales import ACROSS, HISTORY, WITHIN, Covariates, Scale, scales_of
from aftertaste.patterns.order.transitions import largest_steps
from aftertaste.results.result import Row
from aftertaste.runtime.arrays import Bools, Float64s
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

# A convention. Where a larger share of the steps lie between tied times, or of the comparisons
# between tied scores, the rest cannot rule order out.
_MOST_TIED = 0.95
_BYTES_AN_EVENT = 250  # of one predictor's scores
_TIED = "A session's events mostly share one time, so the order inside it is not recorded."
_SPARSE = "Different users hardly ever take the same step from item to item."
_TOO_FEW = {
    WITHIN: "Order inside sessions cannot be tested: too few users choose three items in turn.",
    ACROSS: "Order between sessions cannot be tested: too few users have three different ones.",
    HISTORY: "Too few users have three different items in order.",
}
_SCHEMA = pl.Schema(
    dict.fromkeys(["scale", "statistic", "series"], pl.String)
    | dict.fromkeys(["users", "comparisons"], pl.Int64)
    | dict.fromkeys(["observed", "low", "high", "baseline"], pl.Float64)
    | dict.fromkeys(["effect", "effect_low", "effect_high", "p_value"], pl.Float64)
    | dict.fromkeys(["verdict", "explained_by"], pl.String)
    | dict.fromkeys(["without_items", "without_users", "ranked_share"], pl.Float64)
    | dict.fromkeys(["reason", "note"], pl.String)
)


@dataclass(frozen=True, eq=False)
class Order:
    """What the test found. Items and users have the log's numbers."""

    tests: pl.DataFrame  # a row for each statistic on each scale, then one for each untested scale
    transitions: pl.DataFrame


@dataclass(frozen=True, eq=False)
class _Test:
    """One row of the table, before the checks."""

    scale: str
    statistic: str
    series: str
    outcomes: Outcomes
    effect: Estimate
    band: float = BAND
    check: Callable[[], Checks] | None = None  # repeats have no checks


def find_order(
    log: Log, covariates: Covariates, ties_are_ordered: bool, alpha: float, seed: int
) -> Order:
    """Test every predictor. `alpha` bounds the chance of any false finding."""
    tests: list[_Test] = []
    untested, transitions = [], []
    for scale in scales_of(log, covariates, ties_are_ordered, generator(seed, "order", "units")):
        found = list(_tests(scale, seed))
        tests += found
        if found:
            steps = largest_steps(scale, alpha)
            transitions.append(steps.select(pl.lit(scale.name).alias("scale"), pl.all()))
        row = {"scale": scale.name, "verdict": "undecided"}
        # A scale that cannot be tested is put down to ties if they are most of its steps.
        if scale.name == WITHIN and _unrecorded_share(scale) > (_MOST_TIED if found else 0.5):
            untested.append(row | {"reason": NOT_RECORDED, "note": _TIED})
        elif not found:
            untested.append(row | {"reason": FEW_USERS, "note": _TOO_FEW[scale.name]})
    p_values = holm([test.effect.p_value() for test in tests]).tolist()
    rows = map_threads(
        lambda each: _row(*each, alpha),
        list(zip(tests, p_values, strict=True)),
        task_bytes=_BYTES_AN_EVENT * len(log),
    )
    return Order(
        pl.DataFrame([*rows, *untested], schema=_SCHEMA).fill_nan(None),
        pl.concat(transitions) if transitions else pl.DataFrame(),
    )


def outcomes_of(
    row: Row, log: Log, covariates: Covariates, ties_are_ordered: bool, seed: int, read: Bools
) -> Outcomes:
    """Each user's outcomes in one row's test, on the starts of histories that `read` marks.

    The predictor still learns from the whole of the other users' histories.
    """
    scales = scales_of(log, covariates, ties_are_ordered, generator(seed, "order", "units"))
    scale = next(each for each in scales if each.name == row["scale"])
    repeats = Comparisons.of(scale).by_user(scale.shared_items)
    comparisons, vectors = _prepared(scale.broken_before(~read), repeats, seed)
    scale = comparisons.scale
    comparisons = comparisons.without_units(~scale.one_of_each(read))
    named = row["statistic"], row["series"]
    score = next(p.score for p in predictors_of(scale, vectors) if (p.statistic, p.series) == named)
    return comparisons.by_user(comparisons.scores(score))


def _prepared(scale: Scale, repeats: Outcomes, seed: int) -> tuple[Comparisons, Float64s]:
    """The comparisons that predictors are tested on, and the items' vectors."""
    # Against restocking: baskets that share items are alike to every predictor.
    effect = repeats.effect()
    if abs(effect.value) > effect.half_width:
        scale = scale.without_repeats()
    vectors = item_vectors(scale, generator(seed, "order", "vectors", scale.name))
    return Comparisons.of(scale).without_repeats(), vectors


def _tests(scale: Scale, seed: int) -> Iterator[_Test]:
    """First whether neighbours share more items than decoys do, and then each predictor."""
    repeats = Comparisons.of(scale).by_user(scale.shared_items)
    if repeats.users < FEWEST_USERS:
        return
    if repeats.tied_share < 1:
        yield _Test(scale.name, REPEATS, "item", repeats, repeats.effect())
    comparisons, vectors = _prepared(scale, repeats, seed)
    checker = Checker(comparisons, vectors, seed)
    for predictor in predictors_of(comparisons.scale, vectors):
        outcomes = comparisons.by_user(comparisons.scores(predictor.score))
        if outcomes.users >= FEWEST_USERS:
            names = scale.name, predictor.statistic, predictor.series
            check = partial(checker.check, predictor, outcomes)
            yield _Test(*names, outcomes, predictor.effect(outcomes), predictor.band, check)


def _unrecorded_share(scale: Scale) -> float:
    """The share of the steps from event to event that stay inside a unit."""
    inside, between = len(scale.events) - len(scale), int((scale.at_lag[1] >= 0).sum())
    return inside / max(inside + between, 1)


def _row(test: _Test, p_value: float, alpha: float) -> dict[str, Any]:
    observed = replace(test.effect, value=0.5 + test.effect.value)
    row: dict[str, Any] = observed.columns("observed", limits=UNIT)
    row |= {"scale": test.scale, "statistic": test.statistic, "series": test.series}
    row |= {"users": test.outcomes.users, "comparisons": int(test.outcomes.comparisons.sum())}
    # A win rate below ½ is order too, by contrast. But that other users take a step cannot be what
    # keeps this one from it.
    sign = 1 if test.effect.value > 0 or test.statistic == TRANSITION else -1
    effect = test.effect
    is_present = p_value <= alpha and sign * effect.value > test.band
    if is_present and test.check is not None:
        checks = test.check()
        is_present, effect = checks.are_passed, checks.net_effect.scaled(sign)
        row |= {
            "explained_by": None if is_present else checks.explanation,
            "without_items": 0.5 + sign * checks.without_items.value,
            "without_users": 0.5 + sign * checks.without_users.value,
            "ranked_share": checks.ranked_share.value,
        }
    is_ruled_out = abs(effect.value) + effect.half_width < 2 * BAND
    # In a catalogue so large that no step recurs, a chain would not show.
    if test.statistic == TRANSITION and not is_present and test.outcomes.tied_share > _MOST_TIED:
        is_ruled_out, row["note"] = False, _SPARSE
    verdict = "present" if is_present else "negligible" if is_ruled_out else "undecided"
    row |= effect.columns("effect", "effect_")
    return row | {"baseline": observed.value - effect.value, "p_value": p_value, "verdict": verdict}
