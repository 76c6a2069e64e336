"""Tables of how the ranking score worsens as a split is rewired."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aftertaste.evaluation.metrics import Ranks, item_classes
from aftertaste.evaluation.null_splits import paired_by_item
from aftertaste.inference.bins import by_degree, degree_bins
from aftertaste.inference.estimates import UNIT, table
from aftertaste.inference.verdicts import RANKING_SCORE_BAND, verdicts
from aftertaste.runtime.arrays import Bools, Int64s


@dataclass(frozen=True, eq=False)
class Stage:
    """The first stage is the real network."""

    swaps_per_link: float
    share_moved: float  # of training links, to a pair that the real network lacks
    ranks: Mapping[str, Ranks]  # by method


def stage_tables(stages: Sequence[Stage], degrees: Int64s) -> dict[str, pl.DataFrame]:
    curves = table(
        {"method": method, "items": name}
        | {"swaps_per_link": stage.swaps_per_link, "share_moved": stage.share_moved}
        | stage.ranks[method]
        .among(items)
        .ranking_score()
        .estimate()
        .columns("ranking_score", "", UNIT)
        for name, items in _classes(degrees).items()
        for method in stages[0].ranks
        for stage in stages
    )
    overall = pl.col("items") == "all"
    return {"rewiring": curves.filter(overall).drop("items"), "robustness": curves.filter(~overall)}


def changes_table(stages: Sequence[Stage], degrees: Int64s, alpha: float) -> pl.DataFrame:
    rows, estimates = [], []
    for method, ranks in stages[0].ranks.items():
        real, last = ranks.ranking_score(), stages[-1].ranks[method]
        rewired = paired_by_item(last.ranking_score(), last.item, ranks.item)
        for name, items in _classes(degrees).items():
            before, after = real.where(items[ranks.item]), rewired.where(items[ranks.item])
            estimates.append((after - before).estimate())
            row = {"method": method, "items": name, "links": len(before)}
            row |= {"real": before.mean(), "rewired": after.mean()}
            rows.append(row | estimates[-1].columns("change"))
    return table(rows).hstack(verdicts(estimates, [RANKING_SCORE_BAND] * len(rows), alpha))


def summary_table(changes: pl.DataFrame) -> pl.DataFrame:
    overall = changes.filter(items="all").drop("items", "links", "p_value")
    return overall.rename({"real": "ranking_score", "rewired": "rewired_ranking_score"})


def degree_table(stages: Sequence[Stage], degrees: Int64s) -> pl.DataFrame:
    rows = []
    for network, stage in (("real", stages[0]), ("rewired", stages[-1])):
        of_links = degrees[next(iter(stage.ranks.values())).item]
        bins = list(by_degree(of_links, degree_bins(of_links) * (of_links > 0)))
        for method, ranks in stage.ranks.items():
            scores = ranks.ranking_score()
            rows += [
                {"method": method, "network": network, **described}
                | scores.where(members).estimate().columns("ranking_score", limits=UNIT)
                for described, members in bins
            ]
    return table(rows)


def _classes(degrees: Int64s) -> dict[str, Bools]:
    classes = item_classes(degrees)
    return {"all": np.ones(len(degrees), bool), "niche": classes["niche"], "hot": classes["hot"]}
