"""Each user's figures, and whether memory goes with activity or with pace.

A user's *activity* is their number of events, and their *pace* the mean time between those. The
table `trends` gives mean M, and the σ of `biases`, in bins of each. `activity_pace` gives the
least-squares slopes of a user's M, less its mean under the `user` null, on log₁₀ of each.
"""

import numpy as np
import polars as pl

from aftertaste.inference.estimates import Estimate, cluster_sums
from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio
from aftertaste.log.source import Source
from aftertaste.papers.memory.blocks import Block
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.tables import by_series, frame, mean_interval
from aftertaste.runtime.arrays import Arrays, Float64s

_FIGURES = ("sessions", "mean_gap", "burstiness", "raw_burstiness", "sigma_ss", "sigma_rs")
_FEWEST_USERS = 30  # for a slope
_MOST_BINS, _USERS_A_BIN = 12, 15  # of a trend
_SLOPES = pl.Schema(
    {"series": pl.String, "predictor": pl.String, "model": pl.String}
    | dict.fromkeys(["slope", "low", "high"], pl.Float64)
)
_TRENDS = pl.Schema(
    {"measure": pl.String, "series": pl.String, "against": pl.String, "at": pl.Float64}
    | {"users": pl.Int64}
    | dict.fromkeys(["mean", "low", "high"], pl.Float64)
)


def summarise_block(block: Block) -> Arrays:
    histories = block.histories
    summary = {"each.length": histories.lengths}
    if histories.opens_visit is not None:
        opens = np.flatnonzero(histories.opens_visit)
        summary["each.sessions"] = np.diff(np.searchsorted(opens, histories.starts))
    return summary


def answer(totals: Arrays, plan: MemoryPlan, source: Source) -> Answer:
    ids = source.ids.user_ids.filter(source.history_lengths >= plan.min_events)
    # Parts may hold users in any order; a log numbers them shortest id first.
    order = ids.to_frame("id").select(pl.arg_sort_by(pl.col("id").str.len_bytes(), "id"))["id"]
    ids, rows = source.ids.typed("user", ids.gather(order)), order.to_numpy()
    figures = {name: totals[f"each.{name}"][rows] for name in _FIGURES if f"each.{name}" in totals}
    users = frame(user=ids, events=totals["each.length"][rows], **figures)
    unknown = np.zeros((len(ids), 2))  # the null's sum and count, without the `user` null
    memories = {
        name: frame(
            user=ids,
            memory=totals[f"each.memory.{name}"][rows],
            null_mean=ratio(*totals.get(f"each.null_memory.{name}", unknown).T)[rows],
        )
        for name in plan.series
    }
    found = Answer(tables={"users": users})
    if not plan.core:
        found.add(_across_users(users, memories))
    if memories:
        found.tables["user_memory"] = by_series(memories)
    return found


def _across_users(users: pl.DataFrame, memories: dict[str, pl.DataFrame]) -> Answer:
    predictors = {"activity": users["events"].to_numpy().astype(float)}
    found = Answer()
    if "mean_gap" in users:
        predictors["pace"] = users["mean_gap"].replace(0, None).to_numpy()
        kinds = {"corrected": "burstiness", "raw": "raw_burstiness"}
        rows = [
            {"burstiness": kind, **mean_interval(cluster_sums(users[column].to_numpy()))}
            for kind, column in kinds.items()
        ]
        found.tables["burstiness"] = pl.DataFrame(rows).fill_nan(None)
    # Chance gives a short history a lower M, which would pass for an effect of activity.
    excess = {n: (t["memory"] - t["null_mean"]).to_numpy() for n, t in memories.items()}
    measures: dict[tuple[str, str | None], pl.Series]
    measures = {("memory", name): table["memory"] for name, table in memories.items()}
    measures |= {("null_mean", name): table["null_mean"] for name, table in memories.items()}
    measures |= {(name, None): users[name] for name in ("sigma_ss", "sigma_rs") if name in users}
    trends = [
        (*measure, against, *point)
        for against, predictor in predictors.items()
        for measure, values in measures.items()
        for point in _trend(predictor, values.to_numpy())
    ]
    slopes = [(name, *row) for name, y in excess.items() for row in _slopes(y, predictors)]
    found.tables["trends"] = pl.DataFrame(trends, schema=_TRENDS, orient="row").fill_nan(None)
    found.tables["activity_pace"] = pl.DataFrame(slopes, schema=_SLOPES, orient="row")
    return found


def _trend(predictor: Float64s, values: Float64s) -> list[tuple[float, ...]]:
    """Means in bins that hold about as many users each."""
    known = ~np.isnan(predictor + values)
    predictor, values = predictor[known], values[known]
    if not len(values):
        return []
    shares = np.linspace(0, 1, min(_MOST_BINS, len(values) // _USERS_A_BIN) + 1)[1:-1]
    bins = np.searchsorted(np.quantile(predictor, shares), predictor)
    return [
        (
            np.median(predictor[held]),
            held.sum(),
            *mean_interval(cluster_sums(values[held])).values(),
        )
        for held in (bins == each for each in np.unique(bins))
    ]


def _slopes(
    excess: Float64s, predictors: dict[str, Float64s]
) -> list[tuple[str, str, float, float, float]]:
    """The change in M for each tenfold, of each predictor alone and with the other held fixed."""
    logs = np.log10(np.column_stack(list(predictors.values())))
    known = ~np.isnan(excess + logs.sum(axis=1))
    models = [("alone", [index]) for index in range(len(predictors))]
    models += [("joint", [0, 1])] if len(predictors) > 1 else []
    return [
        (list(predictors)[column], model, slope.value, slope.low, slope.high)
        for model, columns in models
        for column, slope in zip(
            columns, _regress(logs[known][:, columns], excess[known]), strict=False
        )
    ]


def _regress(design: Float64s, outcome: Float64s) -> list[Estimate]:
    """Least squares, with intervals that allow short histories to be noisier (HC1)."""
    if len(outcome) < _FEWEST_USERS:
        return []
    design, degrees = design - design.mean(axis=0), len(outcome) - design.shape[1] - 1
    cross_products = np.einsum("ij,ik", design, design)
    if np.linalg.eigvalsh(cross_products)[0] < 1e-9 * len(outcome):  # constant, or one is the other
        return []
    weights = np.einsum("ij,jk", design, np.linalg.inv(cross_products))
    slopes = np.einsum("ij,i", weights, outcome)
    residuals = outcome - outcome.mean() - np.einsum("ij,j", design, slopes)
    errors = np.sqrt(np.einsum("ij,i", weights**2, residuals**2) * len(outcome) / degrees)
    return [Estimate(slope, e, degrees) for slope, e in zip(slopes, errors, strict=True)]
