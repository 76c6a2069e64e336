"""The significant pairs of a log, at a stated false discovery rate."""

from dataclasses import replace
from functools import partial
from typing import Unpack, get_args

import numpy as np
import polars as pl

from aftertaste.inference.decision import Decisions, decided
from aftertaste.inference.estimates import Estimate
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.log.titles import item_titles
from aftertaste.reading.parts import Regrouped
from aftertaste.reading.read import LogLike
from aftertaste.reading.scanning import opened
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s
from aftertaste.runtime.errors import Unsupported, check_between, check_choice, check_count
from aftertaste.runtime.options import RunOptions, hold_memory, require_memory, running
from aftertaste.statistics.pairs import pieces
from aftertaste.statistics.pairs.counting import (
    FEWEST_OCCASIONS,
    candidate_pairs,
    candidates_in,
    count_matrix,
)
from aftertaste.statistics.pairs.expectation import Chance
from aftertaste.statistics.pairs.occasions import FEWEST_PEERS, Occasions, Relation
from aftertaste.statistics.pairs.periods import Periods, moments, periods_of
from aftertaste.statistics.pairs.pieces import Pieces, Recipe, Whole
from aftertaste.statistics.sequence.sources import ByUser

_TOP_IN_PIECES = 2000  # items, whose matrix of counts each piece returns
_HELD_MATRICES = 4  # the sum, the next sum, and those of pieces that wait
_BYTES_A_PERIOD = 100  # of an item, while pieces are merged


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
            of users. Every event still counts, and `top` is then 2,000 by default.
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
    with running(**run), opened(log, whole_for=whole_for, event_bytes=pieces.EVENT_BYTES) as events:
        ids = events if isinstance(events, Log) else events.ids
        if top is None and isinstance(events, Regrouped) and ids.n_items > _TOP_IN_PIECES:
            top = _TOP_IN_PIECES
        recipe = Recipe(relation, ids.link_threshold(min_rating), ties, seed)
        source, census, giants = _narrowed(_source(events, recipe, top), top)
        divisions, windows = periods_of(source, census, ids.order == "time")
        found, chance = _candidates(source, census, divisions, fdr)
        tested = _number_of_tests(chance, directed=relation == "next")
        found["q_value"] = q_values(found["p_value"], tested)
        significant = found["q_value"] <= fdr
        summary = _table(ids, relation, {name: each[significant] for name, each in found.items()})
    options = {"relation": relation, "fdr": fdr, "top": top, "min_rating": min_rating}
    result = Result(
        "pairs",
        summary,
        settings=options | {"ties": ties, "seed": seed, "tested": tested, "windows": windows},
        log=events.outline(),
        notes=tuple(_giants_note(giants, relation)),
        inputs=ids.origin.files,
    )
    return decided(result, decide_pairs)


def decide_pairs(result: Result) -> Decisions:
    """The summary holds the significant pairs. To find none does not rule any out."""
    if result.summary.is_empty():
        yield "pairs", Decision("undecided", "none-significant")
    else:
        yield "pairs", Decision("present", "significant")


def _source(events: Log | Regrouped, recipe: Recipe, top: int | None) -> Whole | Pieces:
    """Pieces need far less memory than a large log's whole network, if their counts are few."""
    if isinstance(events, Regrouped):
        return Pieces(recipe, events)
    few = recipe.relation != "users" and min(top or np.inf, events.n_items) <= _TOP_IN_PIECES
    if few and len(events) > 2 * pieces.PIECE_EVENTS:
        hold_memory(events.nbytes + 4 * len(events), "The log")
        return Pieces(recipe, ByUser.of(events))
    require_memory(pieces.EVENT_BYTES * len(events), "Counting pairs")
    return Whole(recipe, *recipe.made(events))


def _narrowed(source: Whole | Pieces, top: int | None) -> tuple[Whole | Pieces, Arrays, int]:
    """Without giants, and among the top nodes. Also gives its `_census`, and the giants' number."""
    census = source.summed(_census, "Counting items")
    if not census["events"]:
        raise Unsupported("No event makes a link. Give a lower --min-rating.")
    lonely = census["bins"] < FEWEST_PEERS
    if giants := int(census["large"][lonely].sum()):
        source = source.narrowed(replace(source.recipe, lonely_bins=lonely))
        census = source.summed(_census, "Counting items")
    census["nodes"] = np.sort(np.argsort(-census["degrees"], kind="stable")[:top])
    if len(census["nodes"]) < len(census["degrees"]):
        chosen = np.isin(np.arange(len(census["degrees"])), census["nodes"])
        source = source.narrowed(replace(source.recipe, nodes=chosen))
    return source, census, giants


def _census(log: Log, occasions: Occasions) -> Arrays:
    bins = np.bincount(occasions.bins)
    return moments(log) | {
        "events": np.array(len(log)),
        "bins": bins,
        "large": np.bincount(occasions.bins[occasions.large], minlength=len(bins)),
        "degrees": occasions.left.links.item_degrees + occasions.right.links.item_degrees,
    }


def _candidates(
    source: Whole | Pieces, census: Arrays, divisions: list[Periods], fdr: float
) -> tuple[Arrays, Chance]:
    n_bins, nodes = max(len(census["bins"]), 1), census["nodes"]
    for_chance = partial(Chance.sums, n_bins, divisions)
    if isinstance(source, Whole):
        chance = Chance.of(source.summed(for_chance, ""), n_bins, divisions)
        return candidate_pairs(source.occasions, chance, fdr), chance
    matrix_bytes = 4.0 * len(nodes) ** 2
    job = f"Counting the pairs of {len(nodes):,} items"
    of_periods = _BYTES_A_PERIOD * len(nodes) * sum(map(len, divisions))
    require_memory(_HELD_MATRICES * matrix_bytes + of_periods, job, "lower --top")
    step = partial(_both, for_chance, partial(count_matrix, nodes))
    sums = source.summed(step, "Counting pairs", matrix_bytes + of_periods / 2)
    chance = Chance.of(sums, n_bins, divisions)
    return candidates_in(sums["counts"], nodes, chance, fdr), chance


def _both(first: pieces.Step, second: pieces.Step, log: Log, occasions: Occasions) -> Arrays:
    return first(log, occasions) | second(log, occasions)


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


def _giants_note(giants: int, relation: Relation) -> list[str]:
    kind = {"users": "Items", "visit": "Sessions"}.get(relation, "Users")
    note = f"{kind} left out for being far larger than all others, as bots are: {giants:,}."
    return [note] if giants else []
