"""`structure`: lasting taste, and the second paper's statistics against rewired networks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from aftertaste.inference.decision import decided
from aftertaste.inference.loop import (
    answer_all,
    measure_statistics,
    mixings_of,
    replicate_bytes,
    split_all,
    why_unchanged,
    why_unsupported,
)
from aftertaste.inference.segments import By, Segments, by_setting
from aftertaste.inference.splitting import SplitTest, with_segments
from aftertaste.inference.statistic import Answer, Statistic
from aftertaste.inference.verdicts import ALPHA, draws_table, judge
from aftertaste.nulls.null import Null
from aftertaste.nulls.registry import TASTE_NULLS, as_null
from aftertaste.nulls.rewire.links import Mixing, resolve_swaps
from aftertaste.papers.network import tables
from aftertaste.papers.network.decision import decide_structure
from aftertaste.papers.network.nodes import NetworkData
from aftertaste.papers.network.registry import PAPER_STATISTICS, STATISTICS
from aftertaste.papers.network.sampling import PRECISION, sample_sizes
from aftertaste.patterns.taste.analysis import TasteAnswer, lasting_taste
from aftertaste.patterns.taste.decision import decide
from aftertaste.reading.read import LogLike, as_log
from aftertaste.results.result import Result
from aftertaste.runtime.errors import Unsupported, check_between, check_count
from aftertaste.runtime.options import RunOptions, hold_memory, require_memory, running

_MANY_LINKS = 10_000_000  # links, from which fewer null networks are drawn
_TREND_SHARE = 0.2  # of an excess: if trends explain more, finer windows are tried
_NOTHING_SHARED = "No two users share an item, so there is nothing to compare them by."


def structure(
    log: LogLike,
    *,
    by: By = None,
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
    """Test whether users have a lasting taste, and how their network differs from rewired ones.

    The headline comes from the table `lasting_taste`: how often a user's earlier choices, or
    ratings, pick out their own later ones. It reads every event, whatever `min_rating` is.

    Args:
        log: A log, or anything that `read` takes.
        by: Also give the tests in each segment, and say which segments differ: a column, an
            attribute of items or users, `activity`, `week`, `month`, `quarter` or `year`. It adds
            the summary's column `segment`, and the table `segments`.
        min_rating: The lowest rating that makes a link.
        replicates: Networks for each null: 19 by default, and 5 from 10 million links.
        swaps_per_link: Attempted swaps for each link; by default, until mixed.
        strata: A column or item attribute. Every null swaps only links that agree in it.
        paper: Default to the paper's 3 attempts a link and lowest rating of 3.
        exact: If false, null networks that are costly to count are measured on a sample of
            nodes, and a note says so.
        alpha: The chance of any false `present` verdict.
        seed: The same seed gives the same result.

    Returns:
        The summary tests `taste_diversity`, `user_inter_similarity` and `item_inter_similarity`
        against the `rewired` null and, if the log has times, the `windowed` one. Effects are shares
        of the null's mean. The tables are `size`, `taste_distribution` (P(d)), `inter_similarity`
        (against degree), `users`, `items`, `draws`, `mixing`, the words of the `statistics` and
        `nulls`, and `finer_windows`, which repeats the tests with ten times the windows if trends
        are strong, and is otherwise empty.

    Raises:
        Unsupported: If the log has no links.

    Example:
        >>> log = at.planted(users=100, items=100, events=2000, taste=0.8)
        >>> tests = at.structure(log, replicates=5).summary
        >>> tests.filter(statistic="user_inter_similarity", null="rewired")["verdict"].item()
        'present'
    """
    with running(**run):
        check_between("alpha", alpha, 0, 1)
        check_count("--seed", seed, least=0)
        log, swaps = as_log(log), resolve_swaps(swaps_per_link, paper)
        hold_memory(log.nbytes, "The log")
        threshold = log.link_threshold(min_rating, paper)
        linked = log.rated_at_least(threshold)
        links = linked.links
        if replicates is None:
            replicates = 5 if len(links) >= _MANY_LINKS else 19
        check_count("--replicates", replicates, least=2)
        if not len(links):
            cure = "Lower --min-rating." if len(log) else "Check the file and any filters."
            raise Unsupported(f"The log has no links, so there is no network to analyse. {cure}")
        network = NetworkData(linked, int(seed), strata=strata, swaps_per_link=swaps)
        needed = replicate_bytes(network, STATISTICS, TASTE_NULLS)
        require_memory(needed + 8 * len(links), "The network analysis")
        settings = {
            "min_rating": threshold, "replicates": int(replicates), "swaps_per_link": swaps,
            "strata": strata, "paper": paper, "exact": exact, "alpha": alpha, "seed": int(seed),
        }  # fmt: skip
        segments = None if by is None else Segments.of(linked, by)
        of_users = None
        if segments is not None and segments.level == "user":  # the test of taste follows users
            of_users = segments.of_users(linked), len(segments)
        taste = lasting_taste(log, strata=strata, segments=of_users, alpha=alpha, seed=seed)
        result = _analyse(network, taste, segments, settings | by_setting(segments))
        return decided(
            replace(result, log=log.outline(), inputs=log.origin.files), decide_structure
        )


def _analyse(
    network: NetworkData, taste: TasteAnswer, segments: Segments | None, settings: Mapping[str, Any]
) -> Result:
    replicates, alpha = settings["replicates"], settings["alpha"]
    reasons = {null.name: why_unsupported(null, network) for null in TASTE_NULLS}
    nulls = [null for null in TASTE_NULLS if not reasons[null.name]]
    if not settings["exact"]:
        links, networks = network.log.links, replicates * len(nulls)
        network.sample = sample_sizes(links, *network.similarity(), networks)
    found, mixings, split = _run_tests(network, STATISTICS, nulls, replicates, segments)
    summary, finer = judge(found.comparisons, correction="t", alpha=alpha), Answer()
    if _may_be_faster_trends(summary):
        finer, more, _ = _run_tests(
            network, PAPER_STATISTICS, [as_null("finely-windowed")], replicates
        )
        mixings |= more
        found.add(Answer(tables={"nulls": finer.tables["nulls"]}))
    found.add(taste)
    if segments is not None:
        summary, differences = with_segments(summary, segments, split, alpha, taste.questions)
        found.add(differences)
    details = tables.node_tables(network) | found.tables
    details |= {
        "finer_windows": judge(finer.comparisons, correction="t", alpha=alpha),
        "draws": draws_table(found.comparisons + finer.comparisons),
        "mixing": tables.mixing_table(mixings),
    }
    notes = (*_notes(mixings, network.sample), *found.notes)
    skipped = {name: reason for name, reason in reasons.items() if reason} | found.skipped
    return Result(
        "structure", summary, details, settings, notes=notes, skipped=skipped, parts=found.parts,
        decisions={"taste": decide(details, settings)},
    )  # fmt: skip


def _run_tests(
    network: NetworkData,
    statistics: Sequence[Statistic[Any]],
    nulls: Sequence[Null],
    replicates: int,
    segments: Segments | None = None,
) -> tuple[Answer, dict[str, Mixing], list[SplitTest]]:
    totals, draws = measure_statistics(
        network, statistics, nulls, replicates, purpose="structure", segments=segments,
        label="Null networks",
    )  # fmt: skip
    found, mixings = answer_all(totals, statistics, nulls, network), mixings_of(totals, draws)
    unshared = _NOTHING_SHARED if network.log.links.item_degrees.max() < 2 else None
    found.comparisons = [
        replace(each, untestable=unshared or why_unchanged(mixings.get(null)) or each.untestable)
        for null in draws
        for each in found.comparisons
        if each.null == null
    ]
    return found, mixings, split_all(totals, statistics, nulls)


def _may_be_faster_trends(summary: pl.DataFrame) -> bool:
    """Whether every sign of taste is what remains after trends have explained a good part.

    That part is (windowed − rewired) / (observed − rewired). A fashion that changes inside a window
    escapes it, and looks like taste.
    """
    beyond = summary.filter(pl.col("effect") > 0, verdict="present")
    both = beyond.filter(null="windowed").join(beyond.filter(null="rewired"), on="statistic")
    explained = (both["null_mean"] - both["null_mean_right"]) / (
        both["observed"] - both["null_mean_right"]
    )
    return len(both) > 0 and bool((explained > _TREND_SHARE).all())


def _notes(mixings: Mapping[str, Mixing], sample: tuple[int, int] | None) -> Iterator[str]:
    for name, mixing in mixings.items():
        yield f"The {name} null: {mixing}."
    if sample is not None:
        yield (
            f"Each null network's inter-similarity comes from its own sample of {sample[0]:,} "
            f"users and {sample[1]:,} items, sized for ±{PRECISION:.0%}. The intervals include "
            "that error, and the log's own values are exact. --exact counts every node."
        )
