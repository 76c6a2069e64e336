"""Every metric of one method on one split, and the tables that compare methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from aftertaste.evaluation.metrics import ACCURACY, TOP_K, Ranks, TopLists, band, item_classes
from aftertaste.holdout.splits import Split
from aftertaste.inference.bins import by_degree, doubling_bins
from aftertaste.inference.estimates import UNIT, Estimate, Observations, first_of_each, table
from aftertaste.inference.verdicts import verdicts
from aftertaste.log.log import Log
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.runtime.arrays import Float64s

_COMPARED = (*ACCURACY, "niche_ranking_score", "hot_ranking_score", "niche_ndcg")
_LEADING = ("ranking_score", "niche_ranking_score", "ndcg")  # first in the summary, with intervals
_DIVERSITY = ("personalisation", "novelty", "coverage", "gini")


@dataclass(frozen=True, eq=False)
class Scorecard:
    by_user: Mapping[str, Observations]
    of_catalogue: Mapping[str, float]  # metrics that are no mean over users
    degrees: Mapping[str, Observations]  # of each probe link's "item" and "user"

    @classmethod
    def of(
        cls, ranking: Ranking, split: Split, cutoffs: Sequence[int], complete: bool = True
    ) -> "Scorecard":
        """The first of the list lengths leads. `complete` is false for given lists."""
        assert ranking.top_items is not None
        train, k = split.train.links, cutoffs[0]
        ranks = Ranks.on(split, ranking, complete)
        users = split.users[ranking.users]
        firsts = first_of_each(users)  # diversity is that of one list a user
        classes = item_classes(train.item_degrees)
        offered = np.ones(train.n_items, bool) if split.candidates is None else split.candidates
        by_user: dict[str, Observations] = {}
        of_catalogue: dict[str, float] = {}
        for prefix, items in (("", offered), ("niche_", classes["niche"] & offered)):
            lists = TopLists(users[firsts], ranking.top_items[firsts, :k], train, items)
            observed = ranks.among(items).accuracies([k] if prefix else cutoffs)
            observed |= {"personalisation": lists.personalisation(), "novelty": lists.novelty()}
            by_user |= {prefix + metric: values for metric, values in observed.items()}
            of_catalogue |= {prefix + "coverage": lists.coverage(), prefix + "gini": lists.gini()}
        if split.requests is not None and split.requests.updated is None:  # every prefix
            by_user["mrr"] = ranks.reciprocal_rank(k)
        by_user["niche_share"] = lists.share()
        by_user["hot_ranking_score"] = ranks.among(classes["hot"]).ranking_score()
        degrees = {
            "item": Observations(ranks.user, train.item_degrees[ranks.item].astype(float)),
            "user": Observations(ranks.user, split.own_counts()[split.probe.users()].astype(float)),
        }
        return cls(by_user, of_catalogue, degrees)

    def values(self) -> dict[str, float]:
        means = {metric: observed.mean() for metric, observed in self.by_user.items()}
        values = means | dict(self.of_catalogue)
        return {name: values[name] for name in (*_LEADING, *ACCURACY, *_DIVERSITY)} | values


Cards: TypeAlias = Mapping[str, Sequence[Scorecard]]  # method -> one a split


def tables(cards: Cards, log: Log, alpha: float) -> dict[str, pl.DataFrame]:
    return {
        "intervals": table(row for method, own in cards.items() for row in _intervals(method, own)),
        **({"differences": _differences_table(cards, alpha)} if len(cards) > 1 else {}),
        "by_user": _user_table(cards, log),
        "by_item_degree": _degree_table(cards, "item"),
        "by_user_activity": _degree_table(cards, "user"),
        "splits": _splits_table(cards),
    }


def leaders(intervals: pl.DataFrame, subjects: Sequence[str]) -> tuple[str, str | None]:
    """The subject with the best NDCG, and the best of the others. Alone, a baseline leads."""
    rows = intervals.filter(metric="ndcg").sort("value", descending=True, maintain_order=True)
    best = next((name for name in rows["method"] if name in subjects), rows["method"][0])
    return best, next((name for name in rows["method"] if name not in (*subjects, best)), None)


def _user_table(cards: Cards, log: Log) -> pl.DataFrame:
    """One row a method, split and user. It has means over their links, or their requests."""
    parts = []
    for method, own in cards.items():
        for number, card in enumerate(own, start=1):
            scores = card.by_user["ranking_score"]
            firsts = first_of_each(scores.user)
            links = np.diff(firsts, append=len(scores))
            columns = {
                "user": log.users_of(scores.user[firsts]),
                "method": method,
                "split": number,
                "training_links": card.degrees["user"].value[firsts].astype(np.int64),
                "probe_links": links,
                "ranking_score": _user_means(scores),
            }
            metrics = (name for name in card.by_user if name.partition("@")[0] in TOP_K)
            parts.append(pl.DataFrame(columns | {m: _user_means(card.by_user[m]) for m in metrics}))
    return pl.concat(parts).fill_nan(None)


def _user_means(observed: Observations) -> Float64s:
    firsts = first_of_each(observed.user)
    return np.add.reduceat(observed.value, firsts) / np.diff(firsts, append=len(observed))


def _splits_table(cards: Cards) -> pl.DataFrame:
    return table(
        {"method": method, "split": number, **card.values()}
        for method, own in cards.items()
        for number, card in enumerate(own, start=1)
    )


def summary_table(intervals: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    rows: dict[str, dict[str, Any]] = {method: {"method": method} for method in methods}
    wanted = intervals.filter(pl.col("method").is_in(methods))
    for method, metric, value in wanted.select("method", "metric", "value").iter_rows():
        rows[method][metric] = np.nan if value is None else value
    for row in wanted.filter(pl.col("metric").is_in(_LEADING)).fill_null(np.nan).to_dicts():
        rows[row["method"]] |= {f"{row['metric']}_{end}": row[end] for end in ("low", "high")}
    return table(rows.values())


def _differences_table(cards: Cards, alpha: float) -> pl.DataFrame:
    """Each method against each earlier one, on the same users and links."""
    rows, estimates, bands = [], [], []
    first = next(iter(cards.values()))[0]
    for metric in (*_COMPARED, *(name for name in first.by_user if "@" in name)):
        pooled = {method: _pooled(own, metric) for method, own in cards.items()}
        for baseline, method in combinations(cards, 2):
            estimate = (pooled[method] - pooled[baseline]).estimate()
            estimates.append(estimate)
            bands.append(band(metric, max(pooled[method].mean(), pooled[baseline].mean())))
            names = {"method": method, "baseline": baseline, "metric": metric}
            rows.append(names | estimate.columns("difference"))
    return table(rows).hstack(verdicts(estimates, bands, alpha))


def _degree_table(cards: Cards, side: str) -> pl.DataFrame:
    """Ranking score against the training degree of a probe link's "item" or "user"."""
    first = next(iter(cards.values()))
    degrees = Observations.pooled([card.degrees[side] for card in first]).value.astype(np.int64)
    bins = list(by_degree(degrees, doubling_bins(degrees)))
    pooled = {method: _pooled(own, "ranking_score") for method, own in cards.items()}
    return table(
        {"method": method}
        | described
        | {"users": len(first_of_each(scores.user[members]))}
        | scores.where(members).estimate().columns("ranking_score", limits=UNIT)
        for method, scores in pooled.items()
        for described, members in bins
    )


def _pooled(cards: Sequence[Scorecard], metric: str) -> Observations:
    return Observations.pooled([card.by_user[metric] for card in cards])


def _intervals(method: str, cards: Sequence[Scorecard]) -> Iterator[dict[str, Any]]:
    values = [card.values() for card in cards]
    for metric in values[0]:
        limits = (0, np.inf) if metric.endswith("novelty") else UNIT
        over_splits = Estimate.of_mean(np.array([each[metric] for each in values]))
        over_users = Estimate(over_splits.value)
        if metric in cards[0].by_user:
            over_users = _pooled(cards, metric).estimate()
        if metric.endswith("personalisation"):  # a user's list stands on both sides of its pairs
            over_users = replace(over_users, standard_error=2 * over_users.standard_error)
        yield (
            {"method": method, "metric": metric}
            | over_users.columns(limits=limits)
            | over_splits.columns("split_mean", "split_", limits)
        )
