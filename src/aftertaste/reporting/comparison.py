"""Several logs in one table, and whether they differ.

Each log gets the same analyses, from which *measures* are taken: an effect with its interval over
users. An *edge* is a win rate less ½. The logs are then tested against each other as segments of
one log would be, by `inference.differences`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation.advice.analysis import advise
from aftertaste.evaluation.evaluate import evaluate
from aftertaste.inference.decision import decide_report, decided
from aftertaste.inference.differences import Question, contrasts_between, segment_answer
from aftertaste.inference.estimates import Estimate
from aftertaste.inference.segments import Segments
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.papers.memory.analysis import memory
from aftertaste.papers.network.analysis import structure
from aftertaste.patterns.description import describe
from aftertaste.patterns.order.decision import strongest
from aftertaste.reporting.findings.order_words import predictors
from aftertaste.reporting.sections import Logs, by_name, run_sections
from aftertaste.results.result import Result
from aftertaste.runtime.options import RunOptions, running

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
_MEASURES = ("order_edge", "taste_edge", *_TESTS, *_GAINS)
_EFFECTS = pl.Schema(
    dict.fromkeys(["log", "measure"], pl.String)
    | dict.fromkeys(["effect", "low", "high"], pl.Float64)
    | {"verdict": pl.String, "user_share": pl.Float64}
)


@dataclass(frozen=True)
class _Effect:
    """One measure of one log. Its interval is that of a sample of users."""

    estimate: Estimate
    verdict: str
    users: int
    words: str = ""  # how a sentence names it, if it may be tested between logs
    band: float = 0.0  # smaller differences between logs do not matter
    relative: bool = False  # whether it reads as a percentage


_Found = Mapping[str, Mapping[str, _Effect]]  # by log, and then by measure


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
    """Put logs side by side, and test whether they differ.

    Args:
        logs: A list of logs, or of anything that `read` takes, or a dictionary from names to them.
        min_rating: Applies to the logs that have ratings.

    The other options are those of `report`.

    Returns:
        A result whose summary has one row a log: its size, its verdicts on `order` and `taste`, the
        steps that pay, the share of its items and users that the first log has too, and its
        effects. Those are the two headline tests' edges over a coin, each memory's excess over its
        shuffled null, each network statistic's excess as a share of its rewired null, and two gains
        over popularity on a random 90/10 split. The table `effects` adds intervals, verdicts and
        the share of users behind each; `ladders` has each log's gains, and `segments` the test.

    Raises:
        InputError: No log is given, or an option is wrong.

    Example:
        >>> logs = {seed: at.planted(users=25, items=30, events=300, seed=seed) for seed in (1, 2)}
        >>> at.compare(logs, replicates=5).summary["log"].to_list()
        ['1', '2']
    """
    shared: dict[str, Any] = {"paper": paper, "exact": exact, "seed": seed}
    histories: dict[str, Any] = {"min_events": min_events, "ties": ties, "replicates": replicates}

    def analysed(log: Log) -> Result:
        linking: dict[str, Any] = {"min_rating": None if log.rating is None else min_rating}
        linking["alpha"] = ALPHA / 6  # three analyses at a sixth, and `memory` at half
        whole = Segments()  # which asks for intervals over users
        parts, skipped = run_sections({
            "advise": partial(advise, log, by=whole, ties=ties, exact=exact, seed=seed, **linking),
            "memory": partial(memory, log, by=whole, alpha=ALPHA / 2, **histories, **shared),
            "structure": partial(
                structure, log, by=whole, replicates=replicates, **linking, **shared
            ),
            "evaluate": partial(
                evaluate, log, _METHODS, split="random", ties=ties, **linking, **shared
            ),
        })  # fmt: skip
        parts["describe"] = describe(log, min_rating=linking["min_rating"], paper=paper)
        report = Result("report", pl.DataFrame(), log=log.outline(), skipped=skipped, parts=parts)
        return decided(report, decide_report)

    with running(**run):
        named = by_name(logs)
        reports = {name: analysed(log) for name, log in named.items()}
    found = {name: dict(_effects(report.parts)) for name, report in reports.items()}
    effects = _effects_table(found, named)
    first = next(iter(named.values()))
    outlines = pl.concat(_outline(name, named[name], first, reports[name]) for name in named)
    tables = {"effects": effects} | _ladders(reports)
    if len(named) > 1:
        logs_as_segments = Segments("log", list(named))
        tables |= segment_answer(logs_as_segments, list(_questions(found)), ALPHA).tables
    result = Result(
        "compare",
        outlines.hstack(effects.pivot("measure", index="log", values="effect").drop("log")),
        tables,
        {"min_rating": min_rating, "by": "log"} | histories | shared,
        parts=reports,
        inputs=tuple(file for log in named.values() for file in log.origin.files),
    )
    return decided(result)


def _outline(name: str, log: Log, first: Log, report: Result) -> pl.DataFrame:
    pays = None
    if "advise" in report.parts:
        steps = report.parts["advise"].summary.filter(verdict="present")["step"]
        pays = ", ".join(steps.unique(maintain_order=True)) or "nothing"
    return report.parts["describe"].summary.select(
        pl.lit(name).alias("log"),
        *_SIZES,
        order=pl.lit(report.decisions["order"].verdict),
        taste=pl.lit(report.decisions["taste"].verdict),
        pays=pl.lit(pays, pl.String),
        items_in_first_log=float(np.mean(first.item_numbers(log.item_ids) >= 0)),
        users_in_first_log=float(np.mean(first.user_numbers(log.user_ids) >= 0)),
    )


def _ladders(reports: Mapping[str, Result]) -> dict[str, pl.DataFrame]:
    ladders = [
        report.parts["advise"].summary.select(pl.lit(name).alias("log"), pl.all())
        for name, report in reports.items()
        if "advise" in report.parts
    ]
    return {"ladders": pl.concat(ladders, how="vertical_relaxed")} if ladders else {}


def _effects(parts: Mapping[str, Result]) -> Iterator[tuple[str, _Effect]]:
    if "memory" in parts and (rows := predictors(parts["memory"])):
        best = strongest(rows)
        yield "order_edge", _effect(best["effect"], best["effect_low"], best["effect_high"], best)
    if "structure" in parts:
        taste = parts["structure"].tables["lasting_taste"].filter(test="lasting", series="choices")
        for row in taste.drop_nulls("rate").to_dicts():
            edge = _effect(row["rate"] - 0.5, row["low"], row["high"], row)
            yield "taste_edge", replace(edge, words="the edge of lasting taste", band=row["band"])
        # This one is a mean over items, so it has no interval over users, and no test between logs.
        tests, users = parts["structure"].summary, parts["structure"].tables["size"]["users"][0]
        for row in tests.filter(statistic="item_inter_similarity", null="rewired").to_dicts():
            value = np.nan if row["effect"] is None else row["effect"]
            yield row["statistic"], _effect(value, None, None, row | {"users": users})
    for name in ("advise", "memory", "structure"):
        yield from _over_users(parts[name]) if name in parts else ()
    for measure, (method, metric, sign) in _GAINS.items() if "evaluate" in parts else ():
        tables = parts["evaluate"].tables
        gains = tables["differences"].filter(method=method, baseline="popularity", metric=metric)
        for row in gains.with_columns(users=tables["counts"]["scored_users"][0]).to_dicts():
            yield measure, _effect(sign * row["difference"], row["low"], row["high"], row)


def _effect(value: float, low: float | None, high: float | None, row: Mapping[str, Any]) -> _Effect:
    """From an interval's width, and a row with the `users` and `verdict`."""
    degrees = row["users"] - 1
    width = np.nan if low is None or high is None else high - low
    error = width / 2 / Estimate(0, 1, degrees).half_width
    return _Effect(Estimate(value, error, degrees), row["verdict"], row["users"])


def _over_users(part: Result) -> Iterator[tuple[str, _Effect]]:
    """The listed tests of `memory` or `structure`, or every gain of `advise`."""
    keys = ("task", "step") if part.kind == "advise" else ("statistic", "series", "null")
    verdicts = {tuple(map(row.get, keys)): row["verdict"] for row in part.summary.to_dicts()}
    measures: dict[tuple[Any, ...], str] = {key: measure for measure, key in _TESTS.items()}
    for row in part.tables["over_users"].drop_nulls("value").to_dicts():
        key = tuple(map(row.get, keys))
        if key in measures or part.kind == "advise":
            estimate = Estimate(row["value"], row["standard_error"], row["users"] - 1)
            details = row["users"], row["measure"], row["band"], row["relative"]
            yield measures.get(key, row["measure"]), _Effect(estimate, verdicts[key], *details)


def _effects_table(found: _Found, logs: Mapping[str, Log]) -> pl.DataFrame:
    rows = []
    for name, effects in found.items():
        for measure in _MEASURES:
            row: dict[str, Any] = {"log": name, "measure": measure}
            if effect := effects.get(measure):
                row |= effect.estimate.columns("effect") | {"verdict": effect.verdict}
                row["user_share"] = effect.users / logs[name].n_users
            rows.append(row)
    return pl.DataFrame(rows, schema=_EFFECTS).fill_nan(None)


def _questions(found: _Found) -> Iterator[Question]:
    """One for each measure that two logs or more have."""
    for measure in dict.fromkeys(measure for effects in found.values() for measure in effects):
        effects = [each.get(measure) for each in found.values()]
        known = [effect for effect in effects if effect and effect.words]
        if len(known) > 1:
            estimates = [effect.estimate if effect else Estimate() for effect in effects]
            band = max(effect.band for effect in known)
            yield Question(known[0].words, contrasts_between(estimates), band, known[0].relative)
