"""How much recommenders depend on real behaviour: the second paper's section 3.

One random split is rewired for longer and longer, and each method is retrained at every length
(see `retraining`). Its ranking score is the mean, over probe links, of the item's rank as a share
of the user's candidates, so lower is better. The change from the real network to the fully rewired
one is the part of the accuracy that degrees alone do not explain.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation.decision import decide_dependence
from aftertaste.evaluation.metrics import Ranks, item_classes
from aftertaste.evaluation.named_methods import PAPER_METHODS, Methods, read_pairs_only, resolve_all
from aftertaste.evaluation.null_splits import SplitRewiring
from aftertaste.evaluation.retraining import NullSplits, SplitSampler, paired_by_item, retrain
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.scorecard import Scorecard
from aftertaste.holdout.splits import Rule, Split, hold_for_splits, split_log
from aftertaste.inference.bins import by_degree, degree_bins
from aftertaste.inference.decision import decided
from aftertaste.inference.estimates import UNIT, table
from aftertaste.inference.verdicts import ALPHA, RANKING_SCORE_BAND, verdicts
from aftertaste.nulls.rewire.events import Rewire
from aftertaste.nulls.rewire.links import Mixing, resolve_swaps
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method, resolve
from aftertaste.recommenders.ranking.engine import Ranking, rank
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Bools, Int64s
from aftertaste.runtime.errors import check_between, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key

LAMBDAS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)
_PART_WAY = (0.1, 0.25, 0.5, 1.0)  # attempts a link, at the points between real and rewired
# From this many links, networks are retrained on one at a time, and without `exact` there is one
# point part of the way.
_MANY_LINKS = 5_000_000
_SAMPLING = Sampling(precision=0.01, affordable=1e9)


def dependence(
    log: LogLike,
    methods: Methods | None = None,
    *,
    k: int = 10,
    min_rating: float | None = None,
    paper: bool = False,
    exact: bool = True,
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Score recommenders on one random 90/10 split, and again as its links are rewired.

    Args:
        log: A log, or anything that `read` takes.
        methods: As for `evaluate`.
        k: The length of the lists behind `tradeoff`.
        min_rating: Events rated lower make no link.
        paper: Stop at 3 attempts a link in place of mixing, and default to a lowest rating of 3.
        exact: If false, a large log is scored on a sample of users, and in fewer steps.
        alpha: The chance of any false verdict among the changes.
        seed: The same seed gives the same result.

    Returns:
        A result whose summary has one row a method, with its ranking score on the real and the
        rewired network. Its tables are `total_scores` (against item degree), `rewiring` (ranking
        score against attempts a link), `robustness` (the same for niche and hot items, against
        the share of links moved), `changes` (from real to rewired, with verdicts),
        `by_item_degree` (real and rewired) and `tradeoff` (accuracy and diversity over the
        hybrid's λ).

    Raises:
        InputError: If an option is out of range, or a method unknown.
        Unsupported: If the log is too small to split.

    Example:
        >>> log = at.planted(users=200, items=200, events=4000, taste=0.7)
        >>> at.dependence(log, ["popularity", "mass-diffusion"]).summary["verdict"][1]
        'present'
    """
    with running(**run):
        log = as_log(log)
        hold_for_splits(log, 1)
        check_count("-k", k)
        check_between("alpha", alpha, 0, 1)
        rule = Rule(min_rating=log.link_threshold(min_rating, paper))
        chosen = resolve_all(PAPER_METHODS if methods is None else methods, rule.task(k))
        whole = split_log(log, rule, seed=seed, bare=read_pairs_only(chosen))
        users = None if exact else _SAMPLING.draw(whole, seed)
        split = whole if users is None else whole.of_users(users)
        notes = [] if users is None else [_SAMPLING.note(split, whole)]
        one_step = not exact and len(split.train.links) >= _MANY_LINKS
        if one_step:
            notes.append("To save time, rewiring was scored at one step part of the way, not four.")

        hybrids = [resolve(f"hybrid({lambda_})") for lambda_ in LAMBDAS]
        scored = np.flatnonzero(np.ones(log.n_users, bool) if users is None else users)
        rankings = rank(
            [*chosen, *hybrids], split.train, split.probe, k=min(k, log.n_items),
            users=scored.astype(np.int32), totals=True, seed=seed,
        )  # fmt: skip
        real = dict(zip((method.name for method in chosen), rankings, strict=False))
        curve = _rewiring_curve(chosen, real, _null_splits(split, paper, one_step, seed))
        degrees = split.train.links.item_degrees
        changes = _changes_table(curve, degrees, alpha)
        tables = {
            "total_scores": table(_total_scores(real, degrees)),
            **_curve_tables(curve, degrees),
            "changes": changes,
            "by_item_degree": _degree_table(curve, degrees),
            "tradeoff": _tradeoff(rankings[len(chosen) :], split, k),
        }
        settings = {"methods": list(real), "k": k, "min_rating": rule.min_rating, "paper": paper}
        settings |= {"swaps_per_link": curve[-1].swaps_per_link, "exact": exact, "alpha": alpha}
        result = Result(
            "dependence",
            _summary_table(changes),
            tables,
            settings | {"seed": seed},
            log=log.outline(),
            notes=tuple(notes),
            inputs=log.origin.files,
        )
        return decided(result, decide_dependence)


@dataclass(frozen=True, eq=False)
class _CurvePoint:
    """The methods' ranks after one length of rewiring."""

    swaps_per_link: float
    share_moved: float  # of training links, to a pair that the real network lacks
    ranks: Mapping[str, Ranks]  # by method


def _null_splits(split: Split, paper: bool, one_step: bool, seed: int) -> NullSplits:
    """One draw at each length of rewiring, the longest last."""
    whole_way = SplitRewiring(split, Rewire(swaps_per_link=resolve_swaps(None, paper)))
    if not paper:
        whole_way = whole_way.with_mixing(stream_key(seed, "dependence", "trial"))
    if one_step:  # swaps within groups need far less memory and time than single ones
        part_way = [SplitRewiring(split, mixing=Mixing(1, np.nan))]
    else:
        part_way = [SplitRewiring(split, Rewire(swaps_per_link=each)) for each in _PART_WAY]
    rewirings = {str(number): each for number, each in enumerate([*part_way, whole_way])}
    return NullSplits(split, rewirings, partial(_shared_key, seed))


def _shared_key(seed: int, *_draw: str | int) -> np.uint64:
    """One key for every length, so that a longer run of swaps continues a shorter one."""
    return stream_key(seed, "dependence")


def _rewiring_curve(
    methods: Sequence[Method], real: Mapping[str, Ranking], nulls: NullSplits
) -> list[_CurvePoint]:
    """From the real network to the fully rewired one."""
    split = nulls.split
    ranks = {method: Ranks.of(ranking, split.probe) for method, ranking in real.items()}
    curve = [_CurvePoint(0.0, 0.0, ranks)]
    samplers = [SplitSampler(nulls, network, (network,)) for network in nulls.rewirings]
    # Each network has its own operators, so large ones take turns, and share the threads inside.
    in_turn = len(split.train.links) >= _MANY_LINKS
    for together in [[sampler] for sampler in samplers] if in_turn else [samplers]:
        found = retrain(methods, together)
        for network, share_moved in found.share_moved.items():
            ranks = {method: draws[network][0] for method, draws in found.by_method.items()}
            curve.append(_CurvePoint(nulls.rewirings[network].swaps_per_link, share_moved, ranks))
    return curve


def _curve_tables(curve: Sequence[_CurvePoint], degrees: Int64s) -> dict[str, pl.DataFrame]:
    scores = table(
        {"method": method, "items": name}
        | {"swaps_per_link": point.swaps_per_link, "share_moved": point.share_moved}
        | point.ranks[method]
        .among(items)
        .ranking_score()
        .estimate()
        .columns("ranking_score", "", UNIT)
        for name, items in _classes(degrees).items()
        for method in curve[0].ranks
        for point in curve
    )
    overall = pl.col("items") == "all"
    return {"rewiring": scores.filter(overall).drop("items"), "robustness": scores.filter(~overall)}


def _changes_table(curve: Sequence[_CurvePoint], degrees: Int64s, alpha: float) -> pl.DataFrame:
    rows, estimates = [], []
    for method, ranks in curve[0].ranks.items():
        real, last = ranks.ranking_score(), curve[-1].ranks[method]
        rewired = paired_by_item(last.ranking_score(), last.item, ranks.item)
        for name, items in _classes(degrees).items():
            before, after = real.where(items[ranks.item]), rewired.where(items[ranks.item])
            estimates.append((after - before).estimate())
            row = {"method": method, "items": name, "links": len(before)}
            row |= {"real": before.mean(), "rewired": after.mean()}
            rows.append(row | estimates[-1].columns("change"))
    return table(rows).hstack(verdicts(estimates, [RANKING_SCORE_BAND] * len(rows), alpha))


def _summary_table(changes: pl.DataFrame) -> pl.DataFrame:
    overall = changes.filter(items="all").drop("items", "links", "p_value")
    return overall.rename({"real": "ranking_score", "rewired": "rewired_ranking_score"})


def _degree_table(curve: Sequence[_CurvePoint], degrees: Int64s) -> pl.DataFrame:
    rows = []
    for network, point in (("real", curve[0]), ("rewired", curve[-1])):
        of_links = degrees[next(iter(point.ranks.values())).item]
        bins = list(by_degree(of_links, degree_bins(of_links) * (of_links > 0)))
        for method, ranks in point.ranks.items():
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


def _total_scores(real: dict[str, Ranking], degrees: Int64s) -> Iterator[dict[str, Any]]:
    linked = np.flatnonzero(degrees)
    bins = list(by_degree(degrees[linked], degree_bins(degrees[linked])))
    for method, ranking in real.items():
        assert ranking.total_scores is not None
        totals = ranking.total_scores[linked]
        totals = np.where(np.isfinite(totals), totals, np.nan)
        means = np.array([totals[members].mean() for _, members in bins])
        largest = np.abs(np.nan_to_num(means)).max() or 1.0
        for (described, _), mean in zip(bins, means, strict=True):
            yield {"method": method, **described, "total_score": mean / largest}


def _tradeoff(rankings: Sequence[Ranking], split: Split, k: int) -> pl.DataFrame:
    return table(
        {"lambda": lambda_} | Scorecard.of(ranking, split, [k]).values()
        for lambda_, ranking in zip(LAMBDAS, rankings, strict=True)
    )
