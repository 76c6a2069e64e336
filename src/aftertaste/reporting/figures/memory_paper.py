"""The memory paper's figures, but for those of its model.

The paper is `references.MEMORY_PAPER`. An item's *quality* is its mean rating. The *memory* M of a
user's series is its correlation with itself one step on, and a *duration* λ is the length of a run
on one side of the user's mean. The two *biases* are δ_SS, the step from one item's quality to the
next, and δ_RS, rating less quality. Each σ is the standard deviation of its bias.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aftertaste.reporting.figures.accuracy import label, style
from aftertaste.reporting.figures.chart import GUIDE, NULL, OBSERVED, PALETTE, Chart
from aftertaste.reporting.figures.memory_lines import (
    banded,
    each,
    main_series,
    of_main_series,
    rows_of,
    time_axis,
)
from aftertaste.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIGURE = "Memory paper, fig. "
_SIGMAS = {"sigma_ss": "σ_SS, quality to quality", "sigma_rs": "σ_RS, quality to rating"}
_BIASES = {"selecting": "δ_SS", "rating": "δ_RS"}
_SINGLE_DURATIONS = 12  # longer ones are pooled in bins that widen
_FEWEST_STEPS = 20


def charts(result: Result) -> Iterator[Chart]:
    for chart in (_of_memory, _of_durations, _of_biases, _of_gaps):
        yield from chart(result)


def _of_memory(result: Result) -> Iterator[Chart]:
    for name in main_series(result):
        if len(history := rows_of(result, "example", "value", series=name)):
            yield Chart(
                f"example-{name}",
                f"One user's {label(name)} series",
                "A duration is a run of one colour, on one side of this user's mean.",
                partial(_history, history, name),
                _FIGURE + "1",
            )
    if len(shares := of_main_series(result, "memory_distribution", "share")):
        yield Chart(
            "memory-distribution",
            "Each user's memory",
            "The further a solid line lies right of its dashed one, the stronger the memory.",
            partial(_distribution, shares),
            _FIGURE + "2",
        )
    for against, title, figure in (
        ("activity", "Memory against activity", "S5"),
        ("pace", "Memory against pace", "5"),
    ):
        trend = of_main_series(result, "trends", "mean", measure="memory", against=against)
        if len(trend) and trend["at"].n_unique() > 1:
            chance = of_main_series(result, "trends", "mean", measure="null_mean", against=against)
            yield Chart(
                f"memory-{against}",
                title,
                "Users in bins of equal size, with 95% intervals. The dotted lines are what "
                "shuffled histories give: short ones have a lower M by chance.",
                partial(_trend, trend, chance, against),
                _FIGURE + figure,
            )


def _of_durations(result: Result) -> Iterator[Chart]:
    for name in [*main_series(result), *result.settings["categories"]]:
        durations = rows_of(result, "durations", "share", series=name)
        is_numeric = name in result.settings["series"]
        if len(durations):
            yield Chart(
                f"durations-{name}",
                f"{'Durations' if is_numeric else 'Runs'} of {label(name)}, all users",
                "Memory shows as a tail that outlasts the shuffled one.",
                partial(_durations, durations, is_numeric),
                _FIGURE + "3" if is_numeric else "",
            )
        if len(examples := rows_of(result, "example_durations", "share", series=name)):
            yield Chart(
                f"user-durations-{name}",
                f"Durations of {label(name)}, single users",
                "The first is the example user; the others differ in activity.",
                partial(_user_durations, examples),
                _FIGURE + "1 and S1",
            )
    if len(durations := of_main_series(result, "durations", "share")):
        yield Chart(
            "long-memories",
            "Events in long memories",
            "Long durations are rare, yet can hold a large share of all events.",
            partial(_long_memories, durations),
            _FIGURE + "S2",
        )


def _of_biases(result: Result) -> Iterator[Chart]:
    if len(biases := rows_of(result, "bias_distribution", "density", "gaussian")):
        yield Chart(
            "biases",
            "The two biases, against Gaussians",
            "δ_SS is the step from one item's quality to the next; δ_RS is rating minus quality. "
            "The lines are Gaussians of the same mean and spread.",
            partial(_biases, biases),
            _FIGURE + "S3",
        )
    sigmas = {name: rows_of(result, "users", name) for name in _SIGMAS}
    if defined := {name: rows[name] for name, rows in sigmas.items() if len(rows) > 1}:
        yield Chart(
            "user-sigmas",
            "Each user's spread of the biases",
            "A wide histogram means that one σ does not describe every user.",
            partial(_user_sigmas, defined),
            _FIGURE + "S3",
        )
        trend = rows_of(result, "trends", "mean", against="activity")
        trend = trend.filter(pl.col("measure").is_in(list(_SIGMAS)))
        if trend["at"].n_unique() > 1:
            yield Chart(
                "sigma-activity",
                "Spread of the biases against activity",
                "A lower σ means smaller steps, which the paper reads as stronger memory.",
                partial(_sigma_trend, trend),
                _FIGURE + "S5",
            )


def _of_gaps(result: Result) -> Iterator[Chart]:
    if len(gaps := rows_of(result, "gaps", "above", "up_to")) > 1:
        yield Chart(
            "gaps",
            "Time between events",
            "Gaps of zero are left out. A bend shows where sessions end and breaks begin.",
            partial(_gaps, gaps),
            _FIGURE + "5",
        )
    sigmas = rows_of(result, "gaps", "sigma_ss_with_repeats")
    if len(sigmas) and len(sigmas := sigmas.filter(pl.col("steps") >= _FEWEST_STEPS)) > 1:
        yield Chart(
            "sigma-gap",
            "Steps in quality against the time between them",
            "A rising line means that a choice strays further from the last after a long gap.",
            partial(_sigma_by_gap, sigmas),
            _FIGURE + "5",
        )


def _history(rows: pl.DataFrame, name: str, ax: "Axes") -> None:
    steps, values, mean = rows["step"].to_numpy(), rows["value"].to_numpy(), rows["mean"][0]
    for side, colour in ((values >= mean, OBSERVED), (values < mean, PALETTE[4])):
        ax.vlines(steps[side], mean, values[side], colour, lw=min(3, 260 / len(steps)))
    ax.axhline(mean, color=GUIDE, lw=0.8)
    ax.set(xlabel="Event", ylabel=label(name[:1].upper() + name[1:]))


def _distribution(table: pl.DataFrame, ax: "Axes") -> None:
    for rows, look in each(table):
        look.update(marker="", linestyle="-")
        ax.set_xticks((-1, -0.5, 0, 0.5, 1))
        ax.plot(rows["memory"], rows["share"], **look)
        if len(null := rows.drop_nulls("null_share")):
            name = f"{look['label']}, shuffled"
            ax.plot(null["memory"], null["null_share"], "--", color=look["color"], label=name)
    ax.set(xlabel="Memory M", ylabel="Share of users")


def _trend(table: pl.DataFrame, chance: pl.DataFrame, against: str, ax: "Axes") -> None:
    for rows, look in each(table):
        banded(ax, rows, "at", "mean", look)
        if len(chance):
            null = chance.filter(series=rows["series"][0])
            ax.plot(null["at"], null["mean"], ":", color=look["color"])
    ax.set_ylabel("Memory M")
    if against == "pace":
        time_axis(ax, "A user's mean time between events", table["at"])
    else:
        _activity_axis(ax)


def _activity_axis(ax: "Axes") -> None:
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_xlabel("A user's events, L")


def _pooled(rows: pl.DataFrame, share: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean share of each duration in a bin, for the bins that hold any."""
    durations = rows["duration"].to_numpy()
    widening = _SINGLE_DURATIONS * 1.25 ** np.arange(np.log(durations.max()) / np.log(1.25) + 2)
    edges = np.append(np.arange(1, _SINGLE_DURATIONS), np.unique(widening.round()))
    shares = np.histogram(durations, edges, weights=rows[share].to_numpy())[0] / np.diff(edges)
    return np.sqrt(edges[:-1] * (edges[1:] - 1))[shares > 0], shares[shares > 0]


def _durations(rows: pl.DataFrame, is_numeric: bool, ax: "Axes") -> None:
    lengths, shares = _pooled(rows, "share")
    ax.loglog(lengths, shares, "o", color=OBSERVED, label="observed")
    if not rows["null_share"].has_nulls():
        ax.loglog(*_pooled(rows, "null_share"), "s", color=NULL, mfc="none", label="shuffled")
    if is_numeric:
        lengths = np.arange(1, 2 - np.log2(shares.min()))
        ax.loglog(lengths, 0.5**lengths, color=GUIDE, lw=1, label="0.5^λ")
    ax.set(xlabel="Duration λ", ylabel="p(λ)", ylim=(shares.min() / 10, 1.5))


def _user_durations(table: pl.DataFrame, ax: "Axes") -> None:
    for index, rows in enumerate(table.partition_by("example")):
        look = style(index) | {"linestyle": "none", "label": f"{rows['events'][0]:,} events"}
        ax.loglog(*_pooled(rows, "share"), **look)
    ax.set(xlabel="Duration λ", ylabel="p(λ)")


def _long_memories(table: pl.DataFrame, ax: "Axes") -> None:
    for rows, look in each(table):
        lengths = rows["duration"].to_numpy()
        for share, line, suffix in (("share", "-", ""), ("null_share", "--", ", shuffled")):
            if not rows[share].has_nulls():
                events = lengths * rows[share].to_numpy()
                longer = 1 - np.cumsum(events) / events.sum()
                ax.semilogx(
                    lengths, longer, line, color=look["color"], label=look["label"] + suffix
                )
    ax.set(xlabel="Duration λ", ylabel="Share of events in longer durations")


def _biases(table: pl.DataFrame, ax: "Axes") -> None:
    for rows, look in each(table, "bias"):
        look.update(linestyle="none", label=_BIASES[rows["bias"][0]])
        ax.plot(rows["value"], rows["density"], **look)
        ax.plot(rows["value"], rows["gaussian"], color=look["color"], lw=1)
    ax.set(xlabel="Bias", ylabel="Density")


def _user_sigmas(sigmas: dict[str, pl.Series], ax: "Axes") -> None:
    top = max(values.to_numpy().max() for values in sigmas.values()) or 1
    for index, (name, values) in enumerate(sigmas.items()):
        counts, edges = np.histogram(values.to_numpy(), 40, (0, top))
        ax.stairs(counts / len(values), edges, color=PALETTE[index], lw=1.4, label=_SIGMAS[name])
    ax.set(xlabel="A user's σ", ylabel="Share of users")


def _sigma_trend(table: pl.DataFrame, ax: "Axes") -> None:
    for rows, look in each(table, "measure"):
        banded(ax, rows, "at", "mean", look | {"label": _SIGMAS[rows["measure"][0]]})
    _activity_axis(ax)
    ax.set_ylabel("A user's σ")


def _gaps(rows: pl.DataFrame, ax: "Axes") -> None:
    density = rows["share"] / (rows["up_to"] - rows["above"])
    ax.semilogy(rows["mean_gap"], density, "o-", color=OBSERVED)
    time_axis(ax, "Time between events, τ", rows["mean_gap"])
    ax.set_ylabel("p(τ), per second")


def _sigma_by_gap(rows: pl.DataFrame, ax: "Axes") -> None:
    has_repeats = (rows["repeat_share"] > 0).any()
    name = "without repeats" if has_repeats else None
    ax.plot(rows["mean_gap"], rows["sigma_ss"].to_numpy(), "o-", color=OBSERVED, label=name)
    if has_repeats:
        every = rows["sigma_ss_with_repeats"]
        ax.plot(rows["mean_gap"], every, "s--", color=PALETTE[3], label="with repeats")
    time_axis(ax, "Time between events, τ", rows["mean_gap"])
    ax.set_ylabel("σ_SS(τ)")
