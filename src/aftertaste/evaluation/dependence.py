"""How much recommenders depend on real behaviour: the second paper's section 3."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation.choices import PAPER_METHODS, Methods, read_pairs_only, resolve_all
from aftertaste.evaluation.decision import decide_dependence
from aftertaste.evaluation.dependence_tables import (
    Stage,
    changes_table,
    degree_table,
    stage_tables,
    summary_table,
)
from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.null_splits import (
    BYTES_PER_LINK,
    Rewiring,
    drawn_ranks,
    rank_arrays,
    retraining_bytes,
)
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.scorecard import Scorecard
from aftertaste.evaluation.splits import Rule, Split, hold_for_splits, split_log
from aftertaste.inference.bins import by_degree, degree_bins
from aftertaste.inference.decision import decided
from aftertaste.inference.estimates import table
from aftertaste.inference.loop import draw_and_measure
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.links import Links
from aftertaste.nulls.rewire.events import Rewire
from aftertaste.nulls.rewire.links import Mixing, overlap, resolve_swaps
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method, resolve
from aftertaste.recommenders.ranking.engine import Ranking, rank
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Int64s
from aftertaste.runtime.errors import check_between, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key

LAMBDAS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)
_PART_WAY = (0.1, 0.25, 0.5, 1.0)  # attempts a link
_HUGE = 5_000_000  # links, from which a report takes one step in place of those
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
        hurried = not exact and len(split.train.links) >= _HUGE
        if hurried:
            notes.append("To save time, rewiring was scored at one step part of the way, not four.")

        hybrids = [resolve(f"hybrid({lambda_})") for lambda_ in LAMBDAS]
        scored = np.flatnonzero(np.ones(log.n_users, bool) if users is None else users)
        rankings = rank(
            [*chosen, *hybrids], split.train, split.probe, k=min(k, log.n_items),
            users=scored.astype(np.int32), totals=True, seed=seed,
        )  # fmt: skip
        real = dict(zip((method.name for method in chosen), rankings, strict=False))
        steps = _steps(chosen, list(real.values()), split, _stages(split, paper, hurried, seed))
        degrees = split.train.links.item_degrees
        changes = changes_table(steps, degrees, alpha)
        tables = {
            "total_scores": table(_total_scores(real, degrees)),
            **stage_tables(steps, degrees),
            "changes": changes,
            "by_item_degree": degree_table(steps, degrees),
            "tradeoff": _tradeoff(rankings[len(chosen) :], split, k),
        }
        settings = {"methods": list(real), "k": k, "min_rating": rule.min_rating, "paper": paper}
        settings |= {"swaps_per_link": steps[-1].swaps_per_link, "exact": exact, "alpha": alpha}
        result = Result(
            "dependence",
            summary_table(changes),
            tables,
            settings | {"seed": seed},
            log=log.outline(),
            notes=tuple(notes),
            inputs=log.origin.files,
        )
        return decided(result, decide_dependence)


@dataclass(frozen=True, eq=False)
class _Draws:
    """One length of rewiring. All share a key, so single swaps continue one chain."""

    rewiring: Rewiring
    key: np.uint64

    @property
    def swaps_per_link(self) -> float:
        mixing = self.rewiring.mixing
        return float(mixing.swaps_per_link if mixing else self.rewiring.null.swaps_per_link or 0)

    def draw(self, index: int) -> Split:
        return self.rewiring.draw(self.key)


def _stages(split: Split, paper: bool, hurried: bool, seed: int) -> dict[str, _Draws]:
    last = Rewiring(split, Rewire(swaps_per_link=resolve_swaps(None, paper)))
    if not paper:
        last = last.tried(stream_key(seed, "dependence", "trial"))
    if hurried:  # a round of trades needs far less memory and time than single swaps
        earlier = [Rewiring(split, mixing=Mixing(1, np.nan))]
    else:
        earlier = [Rewiring(split, Rewire(swaps_per_link=attempts)) for attempts in _PART_WAY]
    key = stream_key(seed, "dependence")
    return {str(number): _Draws(each, key) for number, each in enumerate([*earlier, last])}


def _steps(
    methods: list[Method], real: list[Ranking], split: Split, stages: dict[str, _Draws]
) -> list[Stage]:
    ranks = {m.name: Ranks.of(each, split.probe) for m, each in zip(methods, real, strict=True)}
    steps = [Stage(0.0, 0.0, ranks)]
    measure = partial(_rank_rewired, methods, split.train.links)
    # Each stage holds its own operators, so huge ones take turns, and share the threads inside.
    huge = len(split.train.links) >= _HUGE
    needed = retraining_bytes(split, BYTES_PER_LINK * len(split.train))
    for turn in [{name: stage} for name, stage in stages.items()] if huge else [stages]:
        drawn = draw_and_measure(measure, turn, 1, label="Rewiring", task_bytes=needed)
        for name, arrays in drawn.items():
            moved = {m: drawn_ranks(arrays, row, split.probe)[0] for row, m in enumerate(ranks)}
            steps.append(Stage(stages[name].swaps_per_link, float(arrays["moved"]), moved))
    return steps


def _rank_rewired(methods: list[Method], real: Links, _stage: str, split: Split) -> Arrays:
    moved = 1 - overlap(real, split.train.links.items)
    rankings = rank(methods, split.train, split.probe)
    return rank_arrays(rankings, split) | {"moved": np.array(moved)}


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
