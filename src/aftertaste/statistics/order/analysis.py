"""Whether what came just before matters: every cue on every scale, and their verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.estimates import UNIT, Estimate
from aftertaste.inference.verdicts import holm
from aftertaste.results.decision import Verdict
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads
from aftertaste.statistics.order.contests import FEWEST_USERS, Record, possible_contests
from aftertaste.statistics.order.cues import BAND, TRANSITION, cues_of
from aftertaste.statistics.order.scales import ACROSS, HISTORY, WITHIN, Scale, Sequences, scales_of
from aftertaste.statistics.order.steps import largest_steps
from aftertaste.statistics.order.trials import Setting, Trial

REPEATS = "repeats"
NEGLIGIBLE = 2 * BAND  # an edge whose whole interval lies below this is ruled out
NOT_RECORDED = "A session's events mostly share one time, so the order inside it is not recorded."

_BYTES_AN_EVENT = 250  # of one cue's scores
_IN_BASKETS = 0.1  # with a larger share of events in units of several, repeats can pass for order
_FEWEST_DECIDED = 0.05
_TOO_FEW = {
    WITHIN: "Order inside sessions cannot be tested: too few users choose three items in turn.",
    ACROSS: "Order between sessions cannot be tested: too few users have three different ones.",
    HISTORY: "Too few users have three different items in order.",
}
_SCHEMA = pl.Schema(
    dict.fromkeys(["scale", "statistic", "series"], pl.String)
    | dict.fromkeys(["users", "contests"], pl.Int64)
    | dict.fromkeys(["observed", "low", "high", "baseline"], pl.Float64)
    | dict.fromkeys(["effect", "effect_low", "effect_high", "p_value"], pl.Float64)
    | dict.fromkeys(["verdict", "explained_by"], pl.String)
    | dict.fromkeys(["without_items", "without_users", "ranked_share"], pl.Float64)
    | {"note": pl.String}
)


@dataclass(frozen=True, eq=False)
class Order:
    """What the test found. Items and users have the numbers that `Sequences` gave them."""

    tests: pl.DataFrame  # a row for each cue on each scale, and one for a scale without any
    transitions: pl.DataFrame
    records: list[Record]  # the sums by user, for each row that has a cue


@dataclass(frozen=True, eq=False)
class _Test:
    names: dict[str, str]
    record: Record
    edge: Estimate
    trial: Trial | None = None


def find_order(sequences: Sequences, alpha: float, seed: int) -> Order:
    """Test every cue. `alpha` bounds the chance of any false edge, by Holm's correction."""
    tests: list[_Test] = []
    untested, transitions = [], []
    for scale in scales_of(sequences, generator(seed, "order", "units")):
        found = list(_tests(scale, seed))
        tests += found
        if found:
            transitions.append(
                largest_steps(scale, alpha).select(pl.lit(scale.name).alias("scale"), pl.all())
            )
        if note := _why_blind(scale, bool(found)):
            untested.append({"scale": scale.name, "verdict": "undecided", "note": note})
    p_values = holm([test.edge.p_value() for test in tests]).tolist()
    rows = map_threads(
        lambda each: _row(*each, alpha),
        list(zip(tests, p_values, strict=True)),
        task_bytes=_BYTES_AN_EVENT * len(sequences.user),
    )
    return Order(
        pl.DataFrame([*rows, *untested], schema=_SCHEMA).fill_nan(None),
        pl.concat(transitions) if transitions else pl.DataFrame(),
        [test.record for test in tests],
    )


def _tests(scale: Scale, seed: int) -> Iterator[_Test]:
    setting = Setting(scale, seed)
    repeats = setting.by_user(scale.shared_items, possible_contests(scale))
    if np.count_nonzero(repeats.held) < FEWEST_USERS:
        return
    edge = repeats.edge()
    if repeats.decided.any():
        yield _Test({"scale": scale.name, "statistic": REPEATS, "series": "item"}, repeats, edge)
    # Baskets that share items are alike in every way. If sharing goes with nearness, leave it out.
    if abs(edge.value) > edge.half_width and np.mean(scale.sizes[scale.unit] > 1) > _IN_BASKETS:
        setting = Setting(scale.without_repeats(), seed)
    for cue in cues_of(setting.scale, setting.vectors):
        trial = Trial(setting, cue)
        if np.count_nonzero(trial.record.held) >= FEWEST_USERS:
            names = {"scale": scale.name, "statistic": cue.statistic, "series": cue.series}
            yield _Test(names, trial.record, trial.edge, trial)


def _why_blind(scale: Scale, tested: bool) -> str | None:
    if scale.name == WITHIN:
        steps = np.count_nonzero(scale.neighbours[1] >= 0)
        tied_steps = len(scale.events) - len(scale)
        if tied_steps > (19 if tested else 1) * steps:
            return NOT_RECORDED
    return None if tested else _TOO_FEW[scale.name]


def _row(test: _Test, p_value: float, alpha: float) -> dict[str, Any]:
    edge, record, trial = test.edge, test.record, test.trial
    observed = replace(edge, value=0.5 + edge.value)
    row: dict[str, Any] = test.names | observed.columns("observed", limits=UNIT)
    row |= {"users": np.count_nonzero(record.held), "contests": int(record.held.sum())}
    is_transition = test.names["statistic"] == TRANSITION
    # That other users take a step cannot be what keeps this one from it.
    sign = 1 if edge.value > 0 or is_transition else -1
    band = BAND if trial is None else trial.cue.band
    effect = edge.scaled(sign)
    is_present = p_value <= alpha and effect.value > band
    if is_present and trial is not None:
        checks = trial.checks()
        is_present = checks.are_passed(effect, trial.cue)
        row |= {
            "explained_by": None if is_present else checks.explanation(effect),
            "without_items": 0.5 + sign * checks.without_items.value,
            "without_users": 0.5 + sign * checks.without_users.value,
            "ranked_share": checks.agreement.value,
        }
        effect = checks.net(effect)
    verdict: Verdict = "present" if is_present else "undecided"
    if not is_present:
        if is_transition and record.decided.sum() < _FEWEST_DECIDED * record.held.sum():
            row["note"] = "Different users hardly ever take the same step from item to item."
        elif effect.low <= band and abs(effect.value) + effect.half_width < NEGLIGIBLE:
            verdict = "negligible"
    effect = effect.scaled(sign)
    row |= effect.columns("effect", "effect_")
    return row | {"baseline": observed.value - effect.value, "p_value": p_value, "verdict": verdict}
