"""Both preference models against the log, and the paper's sweeps of σ.

A model is judged, in each series, on mean memory M and on the distribution of durations, both as in
`papers/memory/series.py`. With the log's n users who have an M, and its d durations,

    miss = simulated M − observed M      miss_noise = 1.96 × sd of simulated users' M / √n
    ks   = Kolmogorov–Smirnov distance   ks_noise   = 1.36 / √d

A *sweep* runs the Markov model at several values of one σ, from strong memory to weak.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.inference.decision import Decisions, decided
from aftertaste.inference.sums import ratio
from aftertaste.inference.verdicts import MEMORY_BAND, overall
from aftertaste.log.histories import Ties
from aftertaste.papers.memory import biases
from aftertaste.papers.memory.distributions import LONG_DURATION
from aftertaste.papers.memory.series import Series
from aftertaste.papers.memory.tables import frame
from aftertaste.reading.read import LogLike, as_log
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Float64s
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import map_threads
from aftertaste.simulation import markov, mood
from aftertaste.simulation.rating_histories import (
    SERIES,
    MemorySummary,
    RatingHistories,
    plan_for,
    sample_block,
    settings_of,
    survey_ratings,
)

KS_BAND = 0.02  # a smaller Kolmogorov–Smirnov distance between durations does not matter

# For ratings from 1 to 5. On another scale they grow with its span.
_SWEPT_SIGMAS = {"quality": (0.1, 0.25, 0.5, 1, 4), "rating": (0.1, 0.5, 1, 2, 4)}
_HELD_SIGMA_SS = 0.5  # while σ_RS is swept
_PAPER_SPAN = 4  # of that scale

# The events that the models are fitted to, that a comparison simulates, and that a sweep does.
_SAMPLED_EVENTS, _SIMULATED_EVENTS, _SWEPT_EVENTS = 300_000, 200_000, 100_000
_NORMAL_95, _KOLMOGOROV_95 = 1.96, 1.36  # critical values at the 5% level


def compare_models(
    log: LogLike,
    *,
    min_events: int | None = None,
    ties: Ties = "random",
    paper: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Fit the Markov and the mood model, and measure how near each comes to the log.

    A large log is represented by a seeded sample of its users. The mood model is judged on those
    users' own events, in the order that it gives them.

    Args:
        log: It needs ratings and an order. The options are those of `fit`.

    Returns:
        A summary with a row for each model and series: `observed` and `simulated` mean M, the
        `miss` between them, the distance `ks` between their durations, and a `verdict`. That is
        `fits` if both are within 0.02, `misses` if either is beyond by more than its noise
        (`miss_noise`, `ks_noise`), and else `undecided`. Tables: `parameters`, `durations` (of the
        log and of each model), `per_user` (the summary's rows for the Markov model with each user's
        own σ), and the Markov model from strong to weak memory in `sweep` and `sweep_durations`.

    Raises:
        Unsupported: If the log has no order, or no long history whose ratings and quality vary.

    Example:
        >>> result = at.compare_models(at.planted(users=10, items=60, events=300))
        >>> result.summary["model"].to_list()
        ['markov', 'markov', 'mood', 'mood']
    """
    with running(**run):
        log = as_log(log)
        plan = plan_for(log, min_events, ties, paper, seed)
        global_stats = survey_ratings(log)
        block, eligible = sample_block(log, plan, global_stats, _SAMPLED_EVENTS)
        histories, scale = RatingHistories.of(block).cut(_SAMPLED_EVENTS), markov.scale_of(log)
        totals = biases.summarise_block(block)
        sigmas = markov.fitted_sigmas(totals, plan, global_stats)
        copies = histories.replicated(_SIMULATED_EVENTS)
        moods = mood.calibrate(copies, seed)
        order = mood.MoodOrdering(copies, stream_key(seed, "mood")).order(moods)
        observed = {name: MemorySummary.of(histories.series[name]) for name in SERIES}
        simulated = {
            "markov": _markov_summaries(copies, tuple(sigmas.values()), scale, seed),
            "mood": {name: MemorySummary.of(copies.series[name], order) for name in SERIES},
        }
        own = (
            np.resize(np.nan_to_num(totals[f"each.{name}"], nan=sigma), len(copies.user_hashes))
            for name, sigma in sigmas.items()
        )
        per_user = _markov_summaries(copies, tuple(own), scale, seed)
        sweeps = _sweeps(histories.replicated(_SWEPT_EVENTS), scale, seed)
    parameters = [
        {"model": model, "parameter": name, "value": value}
        for model, values in (("markov", sigmas), ("mood", moods))
        for name, value in values.items()
    ]
    durations = [
        _durations(summary, source=source, series=name)
        for source, summaries in {"log": observed, **simulated}.items()
        for name, summary in summaries.items()
    ]
    result = Result(
        kind="models",
        summary=_fit_table(observed, simulated),
        tables={
            "parameters": pl.DataFrame(parameters),
            "durations": pl.concat(durations),
            "per_user": _fit_table(observed, {"markov": per_user}),
            **sweeps,
        },
        settings=settings_of(plan) | {"users": block.n_users},
        log=log.outline(),
        notes=tuple(_notes(histories, eligible, len(block))),
        inputs=log.origin.files,
    )
    return decided(result, decide_models)


def decide_models(result: Result) -> Decisions:
    """For each model, whether the log departs from it in either series."""
    misfit = {"misses": "present", "fits": "negligible", "undecided": "undecided"}
    reasons = {verdict: fit for fit, verdict in misfit.items()}
    for rows in result.summary.partition_by("model"):
        model, verdict = rows["model"][0], overall(misfit[fit] for fit in rows["verdict"])
        yield f"misfit/{model}", Decision(verdict, reasons[verdict], (model,))


def _markov_summaries(
    histories: RatingHistories, sigmas: markov.Sigmas, scale: Float64s, seed: int
) -> dict[str, MemorySummary]:
    """The chain's own series, as in the paper, before any item is named for them."""
    series = markov.simulate_series(histories.starts, histories.user_hashes, sigmas, scale, seed)
    return {
        name: MemorySummary.of(Series(histories.starts, values)) for name, values in series.items()
    }


def _fit_table(
    observed: Mapping[str, MemorySummary], simulated: Mapping[str, Mapping[str, MemorySummary]]
) -> pl.DataFrame:
    rows = [
        {"model": model, "series": name, **_judged(observed[name], summary)}
        for model, summaries in simulated.items()
        for name, summary in summaries.items()
    ]
    return pl.DataFrame(rows).fill_nan(None)


def _judged(observed: MemorySummary, simulated: MemorySummary) -> dict[str, Any]:
    miss, ks = simulated.memory - observed.memory, observed.distance(simulated)
    # How far a log of this size would fall from the model, if the model had made it.
    spread = simulated.memories.std() if len(simulated.memories) else np.nan
    miss_noise = _NORMAL_95 * ratio(spread, np.sqrt(len(observed.memories)))
    ks_noise = ratio(_KOLMOGOROV_95, np.sqrt(observed.durations.sum()))
    verdict = "undecided"
    if abs(miss) <= MEMORY_BAND and ks <= KS_BAND:
        verdict = "fits"
    elif abs(miss) > MEMORY_BAND + miss_noise or ks > KS_BAND + ks_noise:
        verdict = "misses"
    return {
        "observed": observed.memory,
        "simulated": simulated.memory,
        "miss": miss,
        "miss_noise": float(miss_noise),
        "ks": ks,
        "ks_noise": float(ks_noise),
        "verdict": verdict,
    }


def _sweeps(histories: RatingHistories, scale: Float64s, seed: int) -> dict[str, pl.DataFrame]:
    unit = float(np.ptp(scale)) / _PAPER_SPAN
    points = [(name, sigma * unit) for name in SERIES for sigma in _SWEPT_SIGMAS[name]]

    def simulate(point: tuple[str, float]) -> MemorySummary:
        name, sigma = point
        sigmas = (sigma, 0.0) if name == "quality" else (_HELD_SIGMA_SS * unit, sigma)
        return _markov_summaries(histories, sigmas, scale, seed)[name]

    rows, durations = [], []
    for (name, sigma), summary in zip(points, map_threads(simulate, points), strict=True):
        labels = {"series": name, "sigma": sigma}
        long_share = 1 - summary.cumulative(LONG_DURATION + 1)[-1]
        rows.append(labels | {"memory": summary.memory, "long_share": long_share})
        durations.append(_durations(summary, **labels))
    return {"sweep": pl.DataFrame(rows).fill_nan(None), "sweep_durations": pl.concat(durations)}


def _durations(summary: MemorySummary, **labels: object) -> pl.DataFrame:
    seen = np.flatnonzero(summary.durations)
    counts = summary.durations[seen]
    return frame(**labels, duration=seen, count=counts, share=ratio(counts, counts.sum()))


def _notes(histories: RatingHistories, eligible: int, events: int) -> Iterator[str]:
    if (users := len(histories.user_hashes)) < eligible:
        yield (
            f"The models are fitted to, and compared with, a seeded sample of {users:,} of the "
            f"{eligible:,} users whose histories are long enough."
        )
    if len(histories) < events:
        yield f"Only the first {_SAMPLED_EVENTS:,} events of a history are used."
