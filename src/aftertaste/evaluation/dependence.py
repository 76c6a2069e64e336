"""How much recommenders depend on real behaviour: the second paper's section 3."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation import decay
from aftertaste.evaluation.choices import PAPER_METHODS, Methods, resolve_all
from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.null_splits import BYTES_PER_LINK, Rewiring, rank_arrays, ranks_from
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.scorecard import Scorecard
from aftertaste.evaluation.splits import Rule, Split, split_log
from aftertaste.inference.bins import by_degree, degree_bins
from aftertaste.inference.estimates import table
from aftertaste.inference.verdicts import ALPHA
from aftertaste.nulls.rewire.links import PAPER_SWAPS_PER_LINK, Mixing, overlap
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method, resolve
from aftertaste.recommenders.ranking.engine import Ranking, rank
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Int64s
from aftertaste.runtime.errors import check_between, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import map_tasks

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

    The summary has one row a method, with its ranking score on the real and the rewired network.
    The tables are `total_scores` (against item degree), `rewiring` (ranking score against attempts
    a link), `robustness` (the same for niche and hot items, against the share of links moved),
    `changes` (from real to rewired, with verdicts), `by_item_degree` (real and rewired) and
    `tradeoff` (accuracy and diversity over the hybrid's λ).

    Args:
        methods: As for `evaluate`.
        k: The length of the lists behind `tradeoff`.
        min_rating: Events rated lower make no link.
        paper: Stop at 3 attempts a link in place of mixing, and default to a lowest rating of 3.
        exact: If false, a large log is scored on a sample of users, and in fewer steps.
        alpha: The chance of any false verdict among the changes.
        seed: The same seed gives the same result.
    """
    with running(**run):
        log = as_log(log)
        check_count("-k", k)
        check_between("alpha", alpha, 0, 1)
        rule = Rule(min_rating=log.link_threshold(min_rating, paper))
        chosen = resolve_all(PAPER_METHODS if methods is None else methods, rule.task(k))
        whole = split_log(log, rule, seed=seed, bare=not any(m.uses_order for m in chosen))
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
        steps = _steps(
            chosen, list(real.values()), split, _rewirings(split, paper, hurried, seed), seed
        )
        degrees = split.train.links.item_degrees
        changes = decay.changes_table(steps, degrees, alpha)
        tables = {
            "total_scores": table(_total_scores(real, degrees)),
            **decay.step_tables(steps, degrees),
            "changes": changes,
            "by_item_degree": decay.degree_table(steps, degrees),
            "tradeoff": _tradeoff(rankings[len(chosen) :], split, k),
        }
        settings = {"methods": list(real), "k": k, "min_rating": rule.min_rating, "paper": paper}
        settings |= {"swaps_per_link": steps[-1].swaps_per_link, "exact": exact, "alpha": alpha}
        return Result(
            "dependence",
            decay.summary_table(changes),
            tables,
            settings | {"seed": seed},
            log=log.outline(),
            notes=tuple(notes),
            inputs=log.origin.files,
        )


def _rewirings(split: Split, paper: bool, hurried: bool, seed: int) -> list[Rewiring]:
    plain = Rewiring(split)
    if paper:
        last = replace(plain, swaps_per_link=PAPER_SWAPS_PER_LINK)
    else:
        last = replace(plain, mixing=plain.measure(stream_key(seed, "dependence", "trial")))
    if hurried:  # a round needs far less memory and time than single swaps
        return [replace(plain, mixing=Mixing(1, np.nan)), last]
    return [*(replace(plain, swaps_per_link=attempts) for attempts in _PART_WAY), last]


def _steps(
    methods: list[Method], real: list[Ranking], split: Split, rewirings: list[Rewiring], seed: int
) -> list[decay.Step]:
    ranks = {m.name: Ranks.of(each, split.probe) for m, each in zip(methods, real, strict=True)}
    steps = [decay.Step(0.0, 0.0, ranks)]
    run_steps = partial(
        map_tasks, _rank_rewired, (methods, rewirings, seed), label="Rewiring",
        task_bytes=BYTES_PER_LINK * len(split.train),
    )  # fmt: skip
    numbers = range(len(rewirings))
    # Each step holds its own operators, so huge ones take turns, and share the threads inside.
    turns = [[each] for each in numbers] if len(split.train.links) >= _HUGE else [list(numbers)]
    results = chain.from_iterable(map(run_steps, turns))
    for rewiring, arrays in zip(rewirings, results, strict=True):
        attempts = rewiring.mixing.swaps_per_link if rewiring.mixing else rewiring.swaps_per_link
        moved = {name: ranks_from(arrays, row, ranks[name]) for row, name in enumerate(ranks)}
        steps.append(decay.Step(float(attempts or 0), float(arrays["moved"]), moved))
    return steps


def _rank_rewired(shared: tuple[list[Method], list[Rewiring], int], step: int) -> Arrays:
    """Steps made of single swaps share a key, so each continues the chain of the one before."""
    methods, rewirings, seed = shared
    real = rewirings[step].split.train.links
    split = rewirings[step].draw(stream_key(seed, "dependence"))
    moved = 1 - overlap(real, split.train.links.items)
    return rank_arrays(methods, split, seed) | {"moved": np.array(moved)}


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
        {"lambda": lambda_} | Scorecard.of(ranking, split, k).values()
        for lambda_, ranking in zip(LAMBDAS, rankings, strict=True)
    )
