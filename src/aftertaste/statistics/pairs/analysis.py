"""The significant pairs of a log, at a stated false discovery rate."""

from typing import Unpack, get_args

import numpy as np
import polars as pl

from aftertaste.inference.estimates import Estimate
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.log.titles import item_titles
from aftertaste.reading.read import LogLike, as_log
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Bools, Float64s, Int32s, Int64s
from aftertaste.runtime.errors import Unsupported, check_between, check_choice, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.statistics.pairs.counting import FEWEST_OCCASIONS, candidate_pairs
from aftertaste.statistics.pairs.expectation import trends
from aftertaste.statistics.pairs.occasions import Occasions, Relation, occasions_of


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
    with running(**run):
        log = as_log(log)
        linked = log.rated_at_least(log.link_threshold(min_rating))
        if not len(linked):
            raise Unsupported("No event makes a link. Give a lower --min-rating.")
        occasions, giants = occasions_of(linked, relation, ties, seed).without_giants()
        if top is not None:
            occasions = occasions.among(_most_linked(occasions, top))
        by_time, windows = trends(linked, occasions)
        found = candidate_pairs(occasions, by_time, fdr)
        tested = _number_of_tests(occasions)
        found["q_value"] = q_values(found["p_value"], tested)
        significant = found["q_value"] <= fdr
        summary = _table(log, relation, {name: each[significant] for name, each in found.items()})
    options = {"relation": relation, "fdr": fdr, "top": top, "min_rating": min_rating}
    return Result(
        "pairs",
        summary,
        settings=options | {"ties": ties, "seed": seed, "tested": tested, "windows": windows},
        log=log.outline(),
        notes=tuple(_giants_note(giants, relation)),
        inputs=log.origin.files,
    )


def q_values(p_values: Float64s, tests: int) -> Float64s:
    """Benjamini and Hochberg's, for the smallest p-values of that many tests."""
    rising = np.argsort(p_values)
    scaled = p_values[rising] * tests / np.arange(1, len(rising) + 1)
    found = np.empty(len(rising))
    found[rising] = np.minimum.accumulate(scaled[::-1])[::-1]
    return found


def _most_linked(occasions: Occasions, top: int) -> Bools:
    degrees = occasions.left.links.item_degrees + occasions.right.links.item_degrees
    chosen = np.zeros(len(degrees), bool)
    chosen[np.argsort(-degrees, kind="stable")[:top]] = True
    return chosen


def _number_of_tests(occasions: Occasions) -> int:
    """Every pair that could have been found, also those that never occur."""
    left, right = (
        side.links.item_degrees >= FEWEST_OCCASIONS for side in (occasions.left, occasions.right)
    )
    ordered = int(left.sum()) * int(right.sum()) - int((left & right).sum())
    return ordered if occasions.directed else ordered // 2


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
