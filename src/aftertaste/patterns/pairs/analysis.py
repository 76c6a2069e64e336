"""The significant pairs of a log, at a stated false discovery rate.

Three passes count the margins, choose the periods, and count the pairs with what their expectations
need. With p_(k) the k-th smallest of m p-values (Benjamini and Hochberg 1995),

    q_(k) = min over l ≥ k of  m p_(l) / l

and a pair is listed if its q is at most `fdr`. Its lift is observed / expected. The *margins* are
the totals that involve no pair, and `occasions.py` defines nodes, occasions and their bins.
"""

from dataclasses import replace
from functools import partial
from typing import Unpack, get_args

import numpy as np
import polars as pl

from aftertaste.inference.decision import Decisions, decided
from aftertaste.inference.estimates import Estimate
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.log.source import Source
from aftertaste.log.titles import item_titles
from aftertaste.patterns.pairs.counting import (
    FEWEST_OCCASIONS,
    candidate_pairs,
    candidates_in,
    count_matrix,
)
from aftertaste.patterns.pairs.expectation import Chance
from aftertaste.patterns.pairs.occasions import FEWEST_PEERS, Occasions, Relation
from aftertaste.patterns.pairs.passes import EVENT_BYTES, Passes, Selection
from aftertaste.patterns.pairs.periods import Periods, events_by_time, periods_of
from aftertaste.reading.read import LogLike
from aftertaste.reading.scanning import opened
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s
from aftertaste.runtime.errors import Unsupported, check_between, check_choice, check_count
from aftertaste.runtime.options import RunOptions, require_memory, running

_MOST_IN_MATRIX = 2000  # items, whose counts each part returns as a matrix of 16 MB
_BLOCK_EVENTS = 2_000_000  # as in a part on disk
_HELD_MATRICES = 4  # the sum, the next sum, and those of parts that wait
_PERIOD_BYTES = 100  # for each item and period, while parts are merged


def pairs(
    log: LogLike,
    *,
    relation: Relation = "together",
    fdr: float = 0.05,
    top: int | None = None,
    min_rating: float | None = None,
    ties: Ties = "random",
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Find the pairs that occur more often than activity, popularity and trends explain.

    Args:
        log: A log, or anything that `read` takes. Parquet need not fit in memory, except for pairs
            of users. Every event still counts. In several parts, `top` is 2,000 by default.
        relation: `together` counts the users who chose both items, `visit` the sessions that
            hold both, and `next` the users who chose one straight after the other. `users` gives
            pairs of users, and counts the items that both chose.
        fdr: The share of the pairs found that may be false, on average.
        top: Test only among this many of the most chosen items, or most active users.
        min_rating: Leave out events rated lower.
        ties: With `file`, events that share a time count as steps, in the file's order.

    Returns:
        A result whose summary has one row a significant pair, strongest first: `item other
        observed expected lift lift_low lift_high p_value q_value`, with `title` and `other_title`
        where items have them. For pairs of users the first column is `user`. Saved as
        `.graphml`, it opens in igraph, NetworkX and Gephi.

    Raises:
        InputError: An option is out of range.
        Unsupported: No event makes a link, or the log lacks the order or sessions of the relation.

    Example:
        >>> found = at.pairs(at.planted(taste=0.8)).summary
        >>> found.columns[:4], bool((found["observed"] > found["expected"]).all())
        (['item', 'other', 'observed', 'expected'], True)
    """
    check_choice("--relation", relation, get_args(Relation))
    check_between("--fdr", fdr, 0, 0.5)
    if top is not None:
        check_count("--top", top, least=2)
    whole_for = {"--relation users": relation == "users"}
    reading = opened(log, whole_for=whole_for, needs=lambda events, items: EVENT_BYTES * events)
    with running(**run), reading as source:
        ids = source.ids
        if top is None and source.n_parts > 1 and ids.n_items > _MOST_IN_MATRIX:
            top = _MOST_IN_MATRIX
        selection = Selection(relation, ids.link_threshold(min_rating), ties, seed)
        passes = Passes.of(_in_blocks_if_smaller(source, relation, top), selection)
        passes, margins, outliers = _narrowed(passes, top)
        divisions, windows = periods_of(passes, margins, ids.order == "time")
        found, chance = _candidates(passes, margins, divisions, fdr)
        tested = _number_of_tests(chance, directed=relation == "next")
        found["q_value"] = q_values(found["p_value"], tested)
        significant = found["q_value"] <= fdr
        summary = _table(ids, relation, {name: each[significant] for name, each in found.items()})
    options = {"relation": relation, "fdr": fdr, "top": top, "min_rating": min_rating}
    result = Result(
        "pairs",
        summary,
        settings=options | {"ties": ties, "seed": seed, "tested": tested, "windows": windows},
        log=source.outline(),
        notes=tuple(_outliers_note(outliers, relation)),
        inputs=ids.origin.files,
    )
    return decided(result, decide_pairs)


def decide_pairs(result: Result) -> Decisions:
    """The summary holds the significant pairs. To find none does not rule any out."""
    if result.summary.is_empty():
        yield "pairs", Decision("undecided", "none-significant")
    else:
        yield "pairs", Decision("present", "significant")


def _in_blocks_if_smaller(source: Source, relation: Relation, top: int | None) -> Source:
    """A matrix of few items' counts needs far less memory than a large log's whole network."""
    few_items = relation != "users" and min(top or np.inf, source.ids.n_items) <= _MOST_IN_MATRIX
    if few_items and source.n_parts == 1 and len(source) > 2 * _BLOCK_EVENTS:
        return source.in_blocks(_BLOCK_EVENTS)
    return source


def _narrowed(passes: Passes, top: int | None) -> tuple[Passes, Arrays, int]:
    """The passes without outlying occasions and among the `top` nodes.

    Also returns their `_margins`, with those `nodes` added, and the number of outliers.
    """
    margins = passes.total(_margins, "Counting items")
    if not margins["events"]:
        raise Unsupported("No event makes a link. Give a lower --min-rating.")
    sparse_bins = margins["bins"] < FEWEST_PEERS
    if outliers := int(margins["large"][sparse_bins].sum()):
        passes = passes.narrowed(replace(passes.selection, sparse_bins=sparse_bins))
        margins = passes.total(_margins, "Counting items")
    margins["nodes"] = np.sort(np.argsort(-margins["degrees"], kind="stable")[:top])
    if len(margins["nodes"]) < len(margins["degrees"]):
        chosen = np.isin(np.arange(len(margins["degrees"])), margins["nodes"])
        passes = passes.narrowed(replace(passes.selection, nodes=chosen))
    return passes, margins, outliers


def _margins(log: Log, occasions: Occasions) -> Arrays:
    """The events by time, all occasions and the large ones by bin, and each node's degree."""
    bins = np.bincount(occasions.bins)
    return events_by_time(log) | {
        "events": np.array(len(log)),
        "bins": bins,
        "large": np.bincount(occasions.bins[occasions.large], minlength=len(bins)),
        "degrees": occasions.left.links.item_degrees + occasions.right.links.item_degrees,
    }


def _candidates(
    passes: Passes, margins: Arrays, divisions: list[Periods], fdr: float
) -> tuple[Arrays, Chance]:
    """The pairs that may be significant, and the expectations that they were tested against."""
    n_bins, nodes = max(len(margins["bins"]), 1), margins["nodes"]
    if passes.kept is not None:
        linked, occasions = passes.kept
        chance = Chance.of(Chance.sums(n_bins, divisions, linked, occasions), n_bins, divisions)
        return candidate_pairs(occasions, chance, fdr), chance
    matrix_bytes = 4.0 * len(nodes) ** 2
    period_bytes = _PERIOD_BYTES * len(nodes) * sum(map(len, divisions))
    job = f"Counting the pairs of {len(nodes):,} items"
    require_memory(_HELD_MATRICES * matrix_bytes + period_bytes, job, "lower --top")
    step = partial(_count_part, n_bins, divisions, nodes)
    sums = passes.total(step, "Counting pairs", matrix_bytes + period_bytes / 2)
    chance = Chance.of(sums, n_bins, divisions)
    return candidates_in(sums["counts"], nodes, chance, fdr), chance


def _count_part(
    n_bins: int, divisions: list[Periods], nodes: Int64s, log: Log, occasions: Occasions
) -> Arrays:
    sums = Chance.sums(n_bins, divisions, log, occasions)
    return sums | {"counts": count_matrix(nodes, occasions)}


def q_values(p_values: Float64s, tests: int) -> Float64s:
    """Benjamini and Hochberg's, for the smallest p-values of that many tests."""
    rising = np.argsort(p_values)
    scaled = p_values[rising] * tests / np.arange(1, len(rising) + 1)
    found = np.empty(len(rising))
    found[rising] = np.minimum.accumulate(scaled[::-1])[::-1]
    return found


def _number_of_tests(chance: Chance, directed: bool) -> int:
    """Every pair that could have been found, also those that never occur."""
    left, right = (degrees >= FEWEST_OCCASIONS for degrees in chance.degrees)
    ordered = int(left.sum()) * int(right.sum()) - int((left & right).sum())
    return ordered if directed else ordered // 2


def _table(log: Log, relation: Relation, found: Arrays) -> pl.DataFrame:
    """The summary: a row for each pair, strongest first, in the log's own ids."""
    # Strong pairs' p-values round to zero, so the Poisson deviance breaks ties.
    observed, expected = found["observed"], found["expected"]
    deviance = observed * np.log(observed / expected) - observed + expected
    order = np.lexsort((found["second"], found["first"], -deviance, found["p_value"]))
    found = {name: values[order] for name, values in found.items()}
    lift = found["observed"] / found["expected"]
    low, high = _count_interval(found["observed"], found["most"])
    node, ids = ("user", log.users_of) if relation == "users" else ("item", log.items_of)
    table = pl.DataFrame({
        node: ids(found["first"]),
        "other": ids(found["second"]),
        "observed": found["observed"],
        "expected": found["expected"],
        "lift": lift,
        "lift_low": low / found["expected"],
        "lift_high": high / found["expected"],
        "p_value": found["p_value"],
        "q_value": found["q_value"],
    })  # fmt: skip
    if node == "user" or (titles := item_titles(log)) is None:
        return table
    return table.with_columns(
        title=titles.gather(found["first"]), other_title=titles.gather(found["second"])
    )


def _count_interval(observed: Int32s, most: Int64s) -> tuple[Float64s, Float64s]:
    """Wilson's score interval for a count out of `most`."""
    z = Estimate(0, 1, np.inf).half_width
    centre = observed + z**2 / 2
    half_width = z * np.sqrt(observed * (1 - observed / most) + z**2 / 4)
    shrinking = most / (most + z**2)
    return shrinking * (centre - half_width), shrinking * (centre + half_width)


def _outliers_note(outliers: int, relation: Relation) -> list[str]:
    kind = {"users": "Items", "visit": "Sessions"}.get(relation, "Users")
    note = f"{kind} left out for being far larger than all others, as bots are: {outliers:,}."
    return [note] if outliers else []
