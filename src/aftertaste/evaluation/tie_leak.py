"""What a benchmark's accuracy owes to tied times that keep one order of the items for all users."""

from dataclasses import asdict

import numpy as np
import polars as pl

from aftertaste.evaluation.metrics import Ranks, band
from aftertaste.holdout.splits import in_history_order
from aftertaste.inference.estimates import Observations, table
from aftertaste.inference.verdicts import verdicts
from aftertaste.log.histories import Ties
from aftertaste.log.log import NO_TIME, Log
from aftertaste.log.sampling import MOST_COMPARISON_EVENTS, sample_log
from aftertaste.patterns.order.sorting import tied_order
from aftertaste.recommenders.ranking.engine import UNLISTED


def tie_leak(log: Log, k: int, alpha: float, seed: int) -> pl.DataFrame | None:
    """One row, if the log has the leak: its extent, and a next-item model's NDCG with and without.

    That model only counts which item follows which, so it costs little, and nobody's own model has
    to be trained again.
    """
    found = tied_order(log)
    if found.verdict != "present":
        return None
    log = sample_log(log, MOST_COMPARISON_EVENTS, seed)
    assert log.time is not None
    log = log.take(log.time != NO_TIME)
    as_filed, at_random = (_next_item_ndcg(log, ties, k, seed) for ties in ("file", "random"))
    added = (as_filed - at_random).estimate()
    row = {name: value for name, value in asdict(found).items() if name != "verdict"}
    row |= {"file_ndcg": as_filed.mean(), "random_ndcg": at_random.mean()} | added.columns("added")
    return table([row]).hstack(verdicts([added], [band("ndcg", as_filed.mean())], alpha))


def _next_item_ndcg(log: Log, ties: Ties, k: int, seed: int) -> Observations:
    """Each user's last item, ranked by how often it follows the one before in all earlier steps."""
    ordered = in_history_order(log, ties, seed)
    user, item = ordered.user, ordered.item
    steps = pl.DataFrame({"user": user[1:], "before": item[:-1], "item": item[1:]})
    steps = steps.filter(pl.Series(user[1:] == user[:-1]))
    last, count = pl.col("user").is_last_distinct(), pl.col("len")
    places = (
        steps.filter(~last)
        .group_by("before", "item")
        .len()
        .with_columns(
            greater=count.rank("min", descending=True).over("before").cast(pl.Int32) - 1,
            tied=pl.len().over("before", "len").cast(pl.Int32),
        )
    )
    held = steps.filter(last).join(places, ["before", "item"], "left", maintain_order="left")
    greater, tied = held["greater"].fill_null(UNLISTED), held["tied"].fill_null(1)
    columns = (each.to_numpy() for each in (held["user"], held["item"], greater, tied))
    user, item, greater_than, tied_with = columns
    return Ranks(user, item, greater_than, tied_with, np.full_like(user, log.n_items)).ndcg(k)
