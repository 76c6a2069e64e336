"""Memory from one session to the next, and the site-wide drift that can pass for it."""

import numpy as np
import polars as pl

from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio
from aftertaste.nulls.shuffle import session_starts
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s, UInt32s, bin_sums
from aftertaste.statistics.sequence.answers import by_series, compared, frame
from aftertaste.statistics.sequence.blocks import Block, Survey, defined_sum
from aftertaste.statistics.sequence.plan import Plan
from aftertaste.statistics.sequence.series import Repeats, Series

_FEWEST_USERS = 10
_TOO_FEW = (
    f"Fewer than {_FEWEST_USERS} users have three or more sessions: too few to tell a user's own "
    "memory from site-wide drift."
)


def window_sums(block: Block) -> Arrays:
    """Each window's sum of user-centred values, and how each window's level shows in them."""
    window, windows = _windows(block)
    owners, sums = block.owners(), {}
    cell = owners * np.int64(windows) + window
    for name, series in block.series.items():
        centred = series.values - series.means[owners]
        counts = np.bincount(cell, ~np.isnan(centred), block.n_users * windows).reshape(-1, windows)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        response = np.diag(counts.sum(axis=0)) - np.einsum("ui,uj", counts, shares)
        sums[f"window_sums.{name}"] = np.bincount(window, np.nan_to_num(centred), windows)
        sums[f"window_response.{name}"] = response
    return sums


def window_means(totals: Arrays, plan: Plan) -> dict[str, Float64s]:
    """The levels whose subtraction leaves user-centred values a mean of zero in every window.

    Subtracting the plain means once is not enough: each user's own mean absorbs part of a drift.
    """
    return {
        name: np.linalg.lstsq(
            totals[f"window_response.{name}"], totals[f"window_sums.{name}"], rcond=1e-9
        )[0]
        for name in plan.series
    }


def summarise_block(block: Block) -> Arrays:
    if "session-order" not in block.plan.nulls or block.opens_session is None or not block.series:
        return {}
    bounds = session_starts(block.opens_session)
    starts = np.searchsorted(bounds, block.starts)
    repeats = Repeats(block.items[bounds[:-1]], block.items[bounds[1:] - 1], block.repeats.possible)
    window, windows = _windows(block)
    session_window, drifts = window[bounds[:-1]], block.survey.window_means
    raw, steady = [], []
    for name, series in block.series.items():
        values = series.values - drifts[name][window] if drifts else series.values
        steady.append(Series(starts, _means(values, bounds), repeats))
        if drifts:
            raw.append(Series(starts, _means(series.values, bounds)).scores)
    scores, counted = np.nan_to_num(raw), ~np.isnan(raw)

    def measure(order: UInt32s) -> tuple[Float64s, list[Float64s]]:
        memory = defined_sum(np.array([each.memory(order) for each in steady]))
        return memory, [bin_sums(session_window, row[order], windows) for row in scores]

    draw = block.shuffler("session-order").draw_units
    memory, drift = zip(*block.replicated(measure, "session-order", draw, starts[-1]), strict=True)
    return {
        "session_memory": np.array(memory),
        "drift_sums": np.array(drift),
        "drift_counts": np.array([np.bincount(session_window, row, windows) for row in counted]),
    }


def _windows(block: Block) -> tuple[Int64s, int]:
    """Each event's time window, and their number."""
    edges = block.survey.window_edges
    if edges is None or block.times is None:
        return np.zeros(len(block), np.int64), 1
    return np.searchsorted(edges, block.times, side="right"), len(edges) + 1


def _means(values: Float64s, bounds: Int64s) -> Float64s:
    given = ~np.isnan(values)
    totals = np.add.reduceat(np.where(given, values, 0), bounds[:-1])
    return ratio(totals, np.add.reduceat(given, bounds[:-1], dtype=np.int64))


def answer(totals: Arrays, plan: Plan, survey: Survey) -> Answer:
    found = Answer()
    if "session_memory" not in totals:
        return found
    for index, name in enumerate(plan.series):
        total, users = totals["session_memory"][:, :, index].T
        blind = _TOO_FEW if survey.window_means and users.max() < _FEWEST_USERS else None
        found.comparisons.append(
            compared("memory", name, "session-order", ratio(total, users), blind=blind)
        )
        if survey.window_means:
            sums, counts = totals["drift_sums"][:, index], totals["drift_counts"][index]
            share = ratio((sums**2 / counts.clip(1)).sum(axis=1), counts.sum())
            found.comparisons.append(compared("drift", name, "session-order", share, blind=blind))
    if survey.window_means and survey.window_edges is not None:
        opening = pl.Series([None, *survey.window_edges.tolist()], dtype=pl.Datetime("ns", "UTC"))
        found.tables["drift"] = by_series(
            {
                name: frame(window=np.arange(len(means)) + 1, start=opening, level=means)
                for name, means in survey.window_means.items()
            }
        )
    return found
