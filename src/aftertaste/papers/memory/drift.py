"""Site-wide drift, which can pass for memory from one session to the next.

Each user's session means are standardised. With T_w their total in time window w, and n_w their
number, the share of variance that windows explain is

    drift = Σ_w (T_w² / n_w) / Σ_w n_w.

The windows' levels are also fitted here, so that the test of M across sessions can subtract them.
They are the least-squares fit of value = user's effect + window's level. With c_u the vector of
user u's numbers of values in each window, and b each window's sum of user-centred values,

    R levels = b,  where the *response* R = Σ_u (diag(c_u) − c_u c_uᵀ / Σ c_u).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from aftertaste.inference.loop import measured_part
from aftertaste.inference.statistic import Answer, Measure, Measured
from aftertaste.inference.sums import ratio
from aftertaste.nulls.null import Null, Replicate
from aftertaste.nulls.shuffle import Shuffle, Shuffles, session_starts
from aftertaste.papers.memory.blocks import Block, Context, SequenceStatistic
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.series import Repeats, Series
from aftertaste.papers.memory.tables import by_series, frame
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s, UInt32s, bin_sums

_FEWEST_USERS = 10


class Drift(SequenceStatistic):
    """Its sums are each time window's total of standardised session means, then their counts."""

    name, noun = "drift", "the share of variance that time explains"
    question = "Does the whole site drift over time?"
    higher = "Sessions of one period are more alike"
    lower = "Sessions of one period are less alike"
    definition = "Drift is the share of the variance of session means that time windows explain."
    advice = "Drift adds to M against shuffled histories. The test across sessions removes it."
    in_core = True

    def nulls(self, offered: Sequence[Null]) -> Sequence[Null]:
        return [null for null in offered if null.name == "session-order"]

    def prepare(self, data: Block, null: Null) -> Measure | None:
        if not data.global_stats.window_means:
            return None
        sessions, (window, windows) = Sessions.of(data), windows_of(data)
        window = window[sessions.bounds[:-1]]
        scores = {name: sessions.means(each.values).scores for name, each in data.series.items()}
        series = {
            name: (np.nan_to_num(own), bin_sums(window, ~np.isnan(own), windows))
            for name, own in scores.items()
        }
        return partial(_by_window, window, series)

    def finish(self, sums: Float64s) -> float:
        totals, counts = sums.reshape(2, -1)
        return float(ratio((totals**2 / counts.clip(1)).sum(), counts.sum()))

    def answer(self, measured: Mapping[str, Measured], context: Context) -> Answer:
        found, edges = super().answer(measured, context), context.global_stats.window_edges
        assert edges is not None
        # The test of memory across sessions counts the users that both tests rest on.
        memory = measured_part(context.totals, "memory", "session-order").sums
        found.comparisons = [
            replace(each, untestable=why_too_few(memory[str(each.series)][:, 1].max(), context))
            for each in found.comparisons
        ]
        opening = pl.Series([None, *edges.tolist()], dtype=pl.Datetime("ns", "UTC"))
        found.tables["drift"] = by_series(
            {
                name: frame(window=np.arange(len(means)) + 1, start=opening, level=means)
                for name, means in context.global_stats.window_means.items()
            }
        )
        return found


@dataclass(frozen=True, eq=False)
class Sessions:
    """A block's sessions."""

    bounds: Int64s  # where each one's events start, then the total
    starts: Int64s  # where each user's sessions start

    @classmethod
    def of(cls, block: Block) -> "Sessions":
        histories = block.histories
        assert histories.opens_visit is not None
        bounds = session_starts(histories.opens_visit)
        return cls(bounds, np.searchsorted(bounds, histories.starts))

    def means(self, values: Float64s, repeats: Repeats | None = None) -> Series:
        given = ~np.isnan(values)
        totals = np.add.reduceat(np.where(given, values, 0), self.bounds[:-1])
        counts = np.add.reduceat(given, self.bounds[:-1], dtype=np.int64)
        return Series(self.starts, ratio(totals, counts), repeats)


def moves_sessions(null: Null) -> bool:
    return isinstance(null, Shuffle) and null.within == "session-order"


def session_order(replicate: Replicate) -> UInt32s | None:
    """For each session's place, the session that comes to stand there; None in the log itself."""
    return replicate.draws.units(replicate) if isinstance(replicate.draws, Shuffles) else None


def why_too_few(users: float, context: Context) -> str | None:
    """Given the users whose session means have an M."""
    if not context.global_stats.window_means or users >= _FEWEST_USERS:
        return None
    return (
        f"Fewer than {_FEWEST_USERS} users have three or more sessions: too few to tell a user's "
        "own memory from site-wide drift."
    )


def windows_of(block: Block) -> tuple[Int64s, int]:
    """Each event's time window, and their number."""
    edges = block.global_stats.window_edges
    if edges is None or block.histories.moment is None:
        return np.zeros(len(block), np.int64), 1
    return np.searchsorted(edges, block.histories.moment, side="right"), len(edges) + 1


def window_sums(block: Block) -> Arrays:
    """Each window's sum of user-centred values, and how each window's level shows in them."""
    window, windows = windows_of(block)
    owners, sums = block.histories.user, {}
    cell = owners.astype(np.int64) * windows + window
    for name, series in block.series.items():
        centred = series.values - series.means[owners]
        counts = np.bincount(cell, ~np.isnan(centred), block.n_users * windows).reshape(-1, windows)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        response = np.diag(counts.sum(axis=0)) - np.einsum("ui,uj", counts, shares)
        sums[f"window_sums.{name}"] = np.bincount(window, np.nan_to_num(centred), windows)
        sums[f"window_response.{name}"] = response
    return sums


def window_means(totals: Arrays, plan: MemoryPlan) -> dict[str, Float64s]:
    """The levels whose subtraction leaves user-centred values a mean of zero in every window.

    Subtracting the plain means once is not enough: each user's own mean absorbs part of a drift.
    """
    return {
        name: np.linalg.lstsq(
            totals[f"window_response.{name}"], totals[f"window_sums.{name}"], rcond=1e-9
        )[0]
        for name in plan.series
    }


def _by_window(
    window: Int64s, series: Mapping[str, tuple[Float64s, Float64s]], replicate: Replicate
) -> Arrays:
    order = replicate.once(session_order)
    return {
        name: np.append(
            bin_sums(window, scores if order is None else scores[order], len(counts)), counts
        )
        for name, (scores, counts) in series.items()
    }
