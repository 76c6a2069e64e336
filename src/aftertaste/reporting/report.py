"""Everything that a log's columns allow, in one result."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import polars as pl

from aftertaste.evaluation.attribution.analysis import attribute
from aftertaste.evaluation.choices import PAPER_METHODS
from aftertaste.evaluation.dependence import dependence
from aftertaste.evaluation.evaluate import evaluate
from aftertaste.evaluation.targets import Target
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.reading.description import describe
from aftertaste.recommenders.methods import MethodLike, resolve
from aftertaste.recommenders.protocol import COMMON_REPEATS
from aftertaste.reporting.sections import run_sections
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import RunOptions, require_memory, running
from aftertaste.simulation.comparison import compare_models
from aftertaste.statistics.network.analysis import structure
from aftertaste.statistics.sequence.analysis import memory
from aftertaste.statistics.sequence.plan import Names

# Memory needs half, since 99 shuffles cannot give a p-value below 0.01.
_SHARES_OF_ALPHA = {
    "memory": 0.5, "structure": 0.18, "evaluate": 0.08, "repeats": 0.08, "attribute": 0.08,
    "dependence": 0.08,
}  # fmt: skip
_BYTES_PER_EVENT = 70
_RETRAININGS = 5
_MOST_ORDERED_EVENTS = 20_000_000


def report(
    log: Log,
    *,
    method: MethodLike | None = None,
    target: Target = None,
    series: Names = None,
    strata: str | None = None,
    min_rating: float | None = None,
    min_events: int | None = None,
    ties: Ties = "random",
    replicates: int | None = None,
    paper: bool = False,
    exact: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Run every analysis that the log supports. `.save("report.html")` writes the page.

    Each analysis is in `parts` under its own name, or in `skipped` with the reason. The summary
    holds the tests of `memory` and `structure`. All verdicts share one 5% chance of a false
    `present`.

    Args:
        method: The recommender whose accuracy is split by cause. By default `recency`, or
            `mass-diffusion` for a log without order or above 20 million events. One that you
            name is also evaluated beside the paper's five.
        replicates: Null logs for `memory` and `structure`.
        exact: Never work on a sample of users or items, however large the log.

    The other options are those of `memory`, `structure` and `evaluate`.
    """
    with running(**run):
        if not len(log):
            raise InputError("The log has no events. Check the file and any filters.")
        require_memory(_BYTES_PER_EVENT * len(log), f"A report on {len(log):,} events")
        own = [] if method is None else [resolve(method)]
        compared = [*PAPER_METHODS, *(each for each in own if each.name not in PAPER_METHODS)]
        attributed = own or [resolve("recency" if _affords_order(log) else "mass-diffusion")]
        described = describe(log, min_rating=min_rating, paper=paper)

        def section(name: str, analysis: Callable[..., Result], **options: Any) -> dict[str, Any]:
            alpha = round(ALPHA * _SHARES_OF_ALPHA[name], 6)
            shared = {"paper": paper, "exact": exact, "alpha": alpha, "seed": seed}
            return {name: partial(analysis, log, **options, **shared)}

        histories: dict[str, Any] = {"min_events": min_events, "ties": ties}
        nulls: dict[str, Any] = {"strata": strata, "replicates": replicates}
        scoring: dict[str, Any] = {"target": target, "min_rating": min_rating, "ties": ties}
        sections = section("memory", memory, series=series, **histories, **nulls)
        sections["models"] = partial(compare_models, log, paper=paper, seed=seed, **histories)
        sections |= section("structure", structure, min_rating=min_rating, **nulls)
        sections |= section("evaluate", evaluate, methods=compared, **scoring)
        if described.summary["repeat_share"][0] >= COMMON_REPEATS:
            split = "random" if log.order == "none" else "leave-last-out"
            sections |= section("repeats", evaluate, split=split, repeats=True, **scoring)
        sections |= section(
            "attribute", attribute, methods=attributed, strata=strata, replicates=_RETRAININGS,
            **scoring,
        )  # fmt: skip
        sections |= section("dependence", dependence, min_rating=min_rating)
        parts, skipped = run_sections(sections)
    tests = [parts[name].summary for name in ("memory", "structure") if name in parts]
    return Result(
        "report",
        pl.concat(tests) if tests else pl.DataFrame(),
        settings={"paper": paper, "exact": exact, "alpha": ALPHA, "seed": seed},
        log=log.outline(),
        skipped=skipped,
        parts={"describe": described, **parts},
        inputs=log.origin.files,
    )


def _affords_order(log: Log) -> bool:
    """A model that reads order is retrained three times as often, on logs twice as large."""
    return log.order != "none" and len(log) <= _MOST_ORDERED_EVENTS
