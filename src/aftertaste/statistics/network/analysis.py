"""Is there taste beyond popularity? The second paper's statistics, against rewired networks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.inference.verdicts import ALPHA, NETWORK_BAND, Comparison, draws_table, judge
from aftertaste.log.links import first_events
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.links import resolve_swaps
from aftertaste.nulls.strata import WINDOWS, cross_strata, link_strata, time_windows
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Int32s
from aftertaste.runtime.errors import Unsupported, check_between, check_count
from aftertaste.runtime.options import RunOptions, require_memory, running
from aftertaste.statistics.network import tables
from aftertaste.statistics.network.measures import STATISTICS, NodeValues
from aftertaste.statistics.network.replicates import Null, Plan, draw_nulls, replicate_bytes
from aftertaste.statistics.network.sampling import PRECISION, sample_sizes
from aftertaste.statistics.network.similarity import inter_similarity

_LARGE = 10_000_000  # links
_TASTE_BINS = 30
_FINER = "finely-windowed"
_MUCH = 0.2  # of a statistic's excess over the rewired null
_FROZEN = 0.98  # a null that shares this much with the log has hardly been rewired


def structure(
    log: Log,
    *,
    min_rating: float | None = None,
    replicates: int | None = None,
    swaps_per_link: float | None = None,
    strata: str | None = None,
    paper: bool = False,
    exact: bool = True,
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Test whether who chose what shows more than activity and popularity explain.

    The summary tests `taste_diversity`, `user_inter_similarity` and `item_inter_similarity`
    against the `rewired` null and, if the log has times, the `windowed` one. Effects are shares
    of the null's mean. The tables are `size`, `taste_distribution` (P(d)), `inter_similarity`
    (against degree), `users`, `items`, `draws`, `mixing` and `finer_windows`, which repeats the
    tests with ten times the windows if trends are strong, and is otherwise empty.

    Args:
        min_rating: The lowest rating that makes a link.
        replicates: Networks for each null: 19 by default, and 5 from 10 million links.
        swaps_per_link: Attempted swaps for each link; by default, until mixed.
        strata: A column or item attribute. Every null swaps only links that agree in it.
        paper: Default to the paper's 3 attempts a link and lowest rating of 3.
        exact: If false, null networks that are costly to count are measured on a sample of
            nodes, and a note says so.
        alpha: The chance of any false `present` verdict.
        seed: The same seed gives the same result.
    """
    with running(**run):
        check_between("alpha", alpha, 0, 1)
        check_count("--seed", seed, least=0)
        swaps = resolve_swaps(swaps_per_link, paper)
        threshold = log.link_threshold(min_rating, paper)
        linked = log.rated_at_least(threshold)
        links = linked.links
        if replicates is None:
            replicates = 5 if len(links) >= _LARGE else 19
        check_count("--replicates", replicates, least=2)
        if not len(links):
            cure = "Lower --min-rating." if len(log) else "Check the file and any filters."
            raise Unsupported(f"The log has no links, so there is no network to analyse. {cure}")
        require_memory(replicate_bytes(links, swaps) + 8 * len(links), "The network analysis")
        settings = {
            "min_rating": threshold, "replicates": int(replicates), "swaps_per_link": swaps,
            "strata": strata, "paper": paper, "exact": exact, "alpha": alpha, "seed": int(seed),
        }  # fmt: skip
        return replace(_analyse(linked, settings), log=log.outline(), inputs=log.origin.files)


def _analyse(log: Log, settings: Mapping[str, Any]) -> Result:
    links, replicates = log.links, settings["replicates"]
    strata, skipped = _strata_of_nulls(log, settings["strata"])
    values = NodeValues.of(links, inter_similarity(links))
    width = float(np.nanmax(values.mean_item_degree)) / (_TASTE_BINS - 0.5)
    observed = values.summarise(width)
    sample = None
    if not settings["exact"]:
        sample = sample_sizes(links, values.of_users, values.of_items, replicates * len(strata))
    plan = Plan(links, strata, settings["swaps_per_link"], sample, width, settings["seed"])
    nulls = draw_nulls(plan, replicates)
    comparisons = list(_comparisons(observed, nulls))
    summary = judge(comparisons, correction="t", alpha=settings["alpha"])
    details = tables.node_tables(log, values) | {
        "taste_distribution": tables.distribution_table(observed, nulls, width),
        "inter_similarity": tables.similarity_table(values, observed, nulls),
    }
    finer: list[Comparison] = []
    if _may_be_faster_trends(summary):
        fine = link_strata(log, windows=10 * WINDOWS, strata=settings["strata"])
        nulls |= draw_nulls(replace(plan, strata={_FINER: fine}), replicates)
        finer += _comparisons(observed, {_FINER: nulls[_FINER]})
    details |= {
        "finer_windows": judge(finer, correction="t", alpha=settings["alpha"]),
        "draws": draws_table(comparisons + finer),
        "mixing": tables.mixing_table(nulls),
    }
    notes = tuple(_notes(nulls, sample))
    return Result("structure", summary, details, settings, notes=notes, skipped=skipped)


def _strata_of_nulls(
    log: Log, column: str | None
) -> tuple[dict[str, Int32s | None], dict[str, str]]:
    """Each null's strata, and the reason for any that the log cannot have."""
    own = link_strata(log, strata=column)
    if log.time is None:
        reason = "The log has no times"
    else:
        windows = time_windows(log, first_events(log), WINDOWS)
        if windows.min() < windows.max():
            return {"rewired": own, "windowed": cross_strata(windows, own)}, {}
        reason = "The log's links all fall in one time window"
    return {"rewired": own}, {"windowed": f"{reason}, so trends cannot be told from taste."}


def _may_be_faster_trends(summary: pl.DataFrame) -> bool:
    """Whether every sign of taste is what remains after the windows have explained much.

    A fashion that changes inside a window escapes it, and looks like taste.
    """
    beyond = summary.filter(pl.col("effect") > 0, verdict="present")
    both = beyond.filter(null="windowed").join(beyond.filter(null="rewired"), on="statistic")
    explained = (both["null_mean"] - both["null_mean_right"]) / (
        both["observed"] - both["null_mean_right"]
    )
    return len(both) > 0 and bool((explained > _MUCH).all())


def _comparisons(observed: Arrays, nulls: Mapping[str, Null]) -> Iterator[Comparison]:
    for name, null in nulls.items():
        draws = np.array([each["statistics"] for each in null.replicates]).T
        frozen = null.mixing.overlap >= _FROZEN
        blind = "Hardly any link moved, so this null is the log itself." if frozen else None
        for statistic, value, own in zip(STATISTICS, observed["statistics"], draws, strict=True):
            yield Comparison(
                statistic, None, name, float(value), own, NETWORK_BAND, relative=True, blind=blind
            )


def _notes(nulls: Mapping[str, Null], sample: tuple[int, int] | None) -> Iterator[str]:
    for name, null in nulls.items():
        yield f"The {name} null: {null.mixing}."
    if sample is not None:
        yield (
            f"Each null network's inter-similarity comes from its own sample of {sample[0]:,} "
            f"users and {sample[1]:,} items, sized for ±{PRECISION:.0%}. The intervals include "
            "that error, and the log's own values are exact. --exact counts every node."
        )
