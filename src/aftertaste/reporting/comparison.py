"""Several logs in one table."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import polars as pl

from aftertaste.evaluation.evaluate import evaluate
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.reading.description import describe
from aftertaste.reporting.sections import Logs, by_name, run_sections
from aftertaste.results.result import Result
from aftertaste.runtime.options import RunOptions, running
from aftertaste.statistics.network.analysis import structure
from aftertaste.statistics.sequence.analysis import memory

_METHODS = ("popularity", "mass-diffusion", "hybrid")
_SIZES = ("events", "users", "items", "links", "repeat_share", "tied_share")
# An effect's name -> the statistic, series and null that it is.
_TESTS = {
    "rating_memory": ("memory", "rating", "user"),
    "quality_memory": ("memory", "quality", "user"),
    "popularity_memory": ("memory", "popularity", "user"),
    "popularity_memory_across_sessions": ("memory", "popularity", "session-order"),
    "taste_diversity": ("taste_diversity", None, "rewired"),
    "user_inter_similarity": ("user_inter_similarity", None, "rewired"),
    "item_inter_similarity": ("item_inter_similarity", None, "rewired"),
}
# A gain's name -> the method that is set against popularity, its metric, and which way is better.
_GAINS = {
    "ndcg_gain": ("mass-diffusion", "ndcg", 1),
    "ranking_score_gain": ("hybrid", "ranking_score", -1),
}
_EFFECTS = pl.Schema(
    {"log": str, "measure": str, "effect": float, "low": float, "high": float, "verdict": str}
)


def compare(
    logs: Logs,
    *,
    min_rating: float | None = None,
    min_events: int | None = None,
    ties: Ties = "random",
    replicates: int | None = None,
    paper: bool = False,
    exact: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Put logs side by side: a list of them, or a dictionary from names to logs.

    The summary has one row a log: its size, each memory's excess over its shuffled null, each
    network statistic's excess as a share of its rewired null, and two gains over popularity on a
    random 90/10 split: mass diffusion's in NDCG@10, and the hybrid's in ranking score. The table
    `effects` adds intervals and verdicts. `min_rating` applies to the logs that have ratings.
    """
    named = by_name(logs)
    shared: dict[str, Any] = {"paper": paper, "exact": exact, "seed": seed}
    histories: dict[str, Any] = {"min_events": min_events, "ties": ties, "replicates": replicates}

    def analysed(log: Log) -> Result:
        lowest = None if log.rating is None else min_rating
        parts, skipped = run_sections({
            "memory": partial(memory, log, alpha=ALPHA / 2, **histories, **shared),
            "structure": partial(
                structure, log, min_rating=lowest, replicates=replicates, alpha=ALPHA / 4, **shared
            ),
            "evaluate": partial(
                evaluate, log, _METHODS, min_rating=lowest, ties=ties, alpha=ALPHA / 4, **shared
            ),
        })  # fmt: skip
        parts["describe"] = describe(log, min_rating=lowest, paper=paper)
        return Result("report", pl.DataFrame(), log=log.outline(), skipped=skipped, parts=parts)

    with running(**run):
        reports = {name: analysed(log) for name, log in named.items()}
    effects = pl.DataFrame(
        [(name, *row) for name, report in reports.items() for row in _effects(report.parts)],
        schema=_EFFECTS,
        orient="row",
    )
    sizes = pl.concat(
        report.parts["describe"].summary.select(pl.lit(name).alias("log"), *_SIZES)
        for name, report in reports.items()
    )
    return Result(
        "compare",
        sizes.hstack(effects.pivot("measure", index="log", values="effect").drop("log")),
        {"effects": effects},
        {"min_rating": min_rating} | histories | shared,
        parts=reports,
        inputs=tuple(file for log in named.values() for file in log.origin.files),
    )


def _effects(parts: Mapping[str, Result]) -> list[tuple[Any, ...]]:
    found: dict[str, tuple[Any, ...]] = dict.fromkeys([*_TESTS, *_GAINS], (None,) * 4)
    tests = {
        (test["statistic"], test["series"], test["null"]): test
        for name in ("memory", "structure")
        if name in parts
        for test in parts[name].summary.to_dicts()
    }
    for measure, key in _TESTS.items():
        if test := tests.get(key):
            found[measure] = (
                test["effect"],
                test["effect_low"],
                test["effect_high"],
                test["verdict"],
            )
    for measure, (method, metric, sign) in _GAINS.items() if "evaluate" in parts else ():
        differences = parts["evaluate"].tables["differences"]
        rows = differences.filter(method=method, baseline="popularity", metric=metric)
        for row in rows.with_columns(pl.col("difference", "low", "high") * sign).to_dicts():
            found[measure] = row["difference"], *(row["low"], row["high"])[::sign], row["verdict"]
    return [(measure, *values) for measure, values in found.items()]
