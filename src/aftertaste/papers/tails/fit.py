"""Is it a power law? The procedure of Clauset, Shalizi and Newman, for whole numbers."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from aftertaste.inference.decision import Decisions, decided
from aftertaste.papers.tails.power_law import (
    BIN_SHARE,
    FEWEST_DISTINCT,
    SHORTEST_TAIL,
    Histogram,
    PowerLaw,
    bootstrap,
    fit_power_law,
    sums_from,
)
from aftertaste.papers.tails.rivals import RIVALS, Rival, likelihood_ratio
from aftertaste.results.decision import Decision, Verdict
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import bin_sums
from aftertaste.runtime.errors import InputError, Unsupported, check_choice, check_count
from aftertaste.runtime.options import RunOptions, running

REJECTION_LEVEL = 0.1  # of the bootstrap's p-value, as Clauset, Shalizi and Newman set it
_RIVAL_LEVEL = 0.05
_CURVE_POINTS = 60
_RATIOS = pl.Schema(
    {"rival": pl.String}
    | dict.fromkeys(["log_ratio", "normalised_ratio", "p_value"], pl.Float64)
    | {"favours": pl.String}
)
_PARAMETERS = pl.Schema({"rival": pl.String, "parameter": pl.String, "value": pl.Float64})


def fit_tail(
    values: ArrayLike,
    counts: ArrayLike | None = None,
    *,
    x_min: int | None = None,
    rivals: Sequence[str] = tuple(RIVALS),
    replicates: int = 99,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Fit a discrete power law to the tail of some positive whole numbers, and test it.

    Args:
        values: The numbers or, with `counts`, the values of a histogram.
        counts: How often each value occurs.
        x_min: Where the tail starts. By default, the value whose fit has the least
            Kolmogorov–Smirnov distance, among all that leave 50 numbers and 3 distinct values.
        rivals: The laws to compare with: `geometric`, `geometric-mixture`, `lognormal` and
            `truncated-power-law`.
        replicates: Data sets that the bootstrap draws and refits; 0 leaves the test out.
        seed: Fixes the bootstrap.

    Returns:
        The summary has one row: `x_min alpha alpha_error ks n_tail n p_value verdict`. The verdict
        is `rejected` (p ≤ 0.1), `outdone` (a rival fits better), `plausible` (neither, and better
        than a geometric law) or `undecided`. Tables: `ratios` (a positive ratio favours the power
        law), `rival_parameters`, and `curve`, which holds P(X ≥ value) as observed and as fitted.

    Raises:
        InputError: If the values are not positive whole numbers.
        Unsupported: If the tail has fewer than two distinct values.

    Example:
        >>> values = np.arange(1, 2000)
        >>> fit = at.fit_tail(values, 10**9 // values**3, x_min=1, rivals=[], replicates=0)
        >>> round(fit.summary["alpha"].item(), 2)
        3.0
    """
    check_count("--replicates", replicates, least=0)
    check_count("--seed", seed, least=0)
    names = [rivals] if isinstance(rivals, str) else list(rivals)
    for name in names:
        check_choice("rivals", name, RIVALS)
    if x_min is not None:
        check_count("x_min", x_min)
    with running(**run):
        histogram = _histogram(values, counts)
        if len(histogram.from_value(x_min or 1).values) < 2:
            where, cure = (f" from {x_min} up", " Lower x_min.") if x_min else ("", "")
            raise Unsupported(f"A tail fit needs at least two distinct values{where}.{cure}")
        law = fit_power_law(histogram, x_min)
        tail = histogram.from_value(law.x_min)
        p_value = None
        if replicates:
            scanned = x_min is None
            p_value = bootstrap(histogram, law, scanned=scanned, replicates=replicates, seed=seed)
        tables = _rival_tables(tail, law, {name: RIVALS[name](tail, law) for name in names})
    row = {
        "x_min": int(law.x_min),
        "alpha": law.alpha,
        "alpha_error": law.alpha_error,
        "ks": law.ks,
        "n_tail": int(tail.counts.sum()),
        "n": int(histogram.counts.sum()),
        "p_value": p_value,
        "verdict": _verdict(tail, p_value, replicates, tables["ratios"]),
    }
    result = Result(
        kind="tail",
        summary=pl.DataFrame([row], schema_overrides={"p_value": pl.Float64}),
        tables=tables | {"curve": _curve(histogram, law)},
        settings={
            "x_min": None if x_min is None else int(x_min),
            "rivals": names,
            "replicates": int(replicates),
            "seed": int(seed),
        },
        notes=(
            f"The bootstrap bins data and replicates alike, in steps of {BIN_SHARE:.1%} of the "
            "fitted tail. The fit and the likelihood ratios use the exact values.",
        )
        if replicates
        else (),
    )
    return decided(result, decide_tail)


def decide_tail(result: Result) -> Decisions:
    """Whether the values depart from a power law. The reason is the summary's own verdict."""
    fit = result.summary["verdict"].item()
    misfit: dict[str, Verdict] = {
        "rejected": "present",
        "outdone": "present",
        "plausible": "negligible",
        "undecided": "undecided",
    }
    yield "misfit", Decision(misfit[fit], fit)


def _histogram(values: ArrayLike, counts: ArrayLike | None) -> Histogram:
    numbers = _whole_numbers("values", values, least=1)
    if counts is None:
        numbers, weights = np.unique(numbers, return_counts=True)
    else:
        weights = _whole_numbers("counts", counts, least=0)
        if len(weights) != len(numbers):
            raise InputError(
                f"There are {len(numbers):,} values and {len(weights):,} counts. "
                "Give one count for each value."
            )
    distinct, position = np.unique(numbers.astype(float), return_inverse=True)
    totals = bin_sums(position, weights.astype(float), len(distinct))
    return Histogram(distinct[totals > 0], totals[totals > 0])


def _whole_numbers(name: str, given: ArrayLike, *, least: int) -> NDArray[Any]:
    numbers = np.asarray(given)
    if numbers.ndim != 1 or numbers.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a flat list or array of numbers.")
    valid = (numbers >= least) & (numbers < 2.0**63)
    if numbers.dtype.kind == "f":
        valid &= numbers == np.floor(numbers)
    if not valid.all():
        raise InputError(
            f"{name} must be whole numbers, {least} or more; got {numbers[~valid][0]}. "
            "Round them to a unit, and leave out the rest."
        )
    return numbers


def _rival_tables(
    tail: Histogram, law: PowerLaw, rivals: dict[str, Rival]
) -> dict[str, pl.DataFrame]:
    ratios = []
    for name, rival in rivals.items():
        ratio, normalised, p_value = likelihood_ratio(tail, law, rival)
        winner = "power-law" if ratio > 0 else name
        favours = winner if p_value <= _RIVAL_LEVEL else "neither"
        ratios.append((name, ratio, normalised, p_value, favours))
    parameters = [
        (name, parameter, float(value))
        for name, rival in rivals.items()
        for parameter, value in rival.parameters.items()
    ]
    return {
        "ratios": pl.DataFrame(ratios, schema=_RATIOS, orient="row"),
        "rival_parameters": pl.DataFrame(parameters, schema=_PARAMETERS, orient="row"),
    }


def _verdict(tail: Histogram, p_value: float | None, replicates: int, ratios: pl.DataFrame) -> str:
    favoured = dict(zip(ratios["rival"], ratios["favours"], strict=True))
    if p_value is not None and p_value <= REJECTION_LEVEL:
        return "rejected"
    if any(rival == winner for rival, winner in favoured.items()):
        return "outdone"
    could_reject = 1 / (replicates + 1) <= REJECTION_LEVEL
    is_long = tail.counts.sum() >= SHORTEST_TAIL and len(tail.values) >= FEWEST_DISTINCT
    # The far end of any law passes the bootstrap, for lack of values: passing is not enough.
    if could_reject and is_long and favoured.get("geometric") == "power-law":
        return "plausible"
    return "undecided"


def _curve(histogram: Histogram, law: PowerLaw) -> pl.DataFrame:
    values = histogram.values
    wanted = np.append(np.geomspace(values[0], values[-1], _CURVE_POINTS), law.x_min)
    shown = np.unique(np.searchsorted(values, wanted).clip(max=len(values) - 1))
    total = histogram.counts.sum()
    tail_share = histogram.from_value(law.x_min).counts.sum() / total
    fitted = tail_share * law.survival(np.maximum(values[shown], law.x_min))
    return pl.DataFrame(
        {
            "value": values[shown],
            "observed": sums_from(histogram.counts)[shown] / total,
            "fitted": np.where(values[shown] >= law.x_min, fitted, np.nan),
        }
    ).fill_nan(None)
