"""Accuracy and diversity of recommenders on held-out links."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation import scorecard
from aftertaste.evaluation.choices import PAPER_METHODS, Methods, resolve_all
from aftertaste.evaluation.metrics import item_classes
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.splits import (
    Rule,
    Split,
    SplitName,
    given_split,
    repeats_note,
    split_log,
)
from aftertaste.evaluation.targets import Target
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method, resolve
from aftertaste.recommenders.ranking.engine import rank
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError, check_between, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key

BASELINE = "popularity"
_SAMPLING = Sampling(precision=0.005, affordable=1e10)


def evaluate(
    log: LogLike,
    methods: Methods | None = None,
    *,
    split: SplitName = "random",
    test: LogLike = None,
    probe_share: float = 0.1,
    splits: int = 1,
    k: int = 10,
    target: Target = None,
    repeats: bool = False,
    min_rating: float | None = None,
    ties: Ties = "random",
    paper: bool = False,
    exact: bool = True,
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Train each method on part of the log, and rank the whole catalogue for the rest.

    The summary has one row a method. Its tables are `intervals` (every metric, with 95% intervals
    over users and over splits), `differences` (paired, with verdicts), `by_item_degree`,
    `by_user_activity`, `splits` (each split's values) and `counts` (what each probe holds). The
    tables always include popularity, as the baseline.

    Args:
        methods: A name such as "hybrid(0.16)", a model, a list of those, or a dictionary from
            names to those. By default the second paper's five, with buy-again under `repeats`.
        split: "random", "leave-last-out", "leave-last-session-out" or "global-time".
        test: Predict this log in place of a split. Its ids are matched with the log's by text.
        probe_share: What a random or global-time split holds out.
        splits: How many times to draw the split.
        k: The length of the lists behind every metric but the ranking score.
        target: "COLUMN=VALUE", or several: train on all events, and predict only those.
        repeats: Rank a user's own items too, so that choosing one again can be predicted.
        min_rating: Events rated lower make no link.
        ties: The order of events at the same time, "random" or "file".
        paper: Default to the paper's lowest rating of 3.
        exact: If false, a large log is scored on a seeded sample of its users.
        alpha: The chance of any false verdict among the paired differences.
        seed: The same seed gives the same splits and the same result.
    """
    with running(**run):
        log, test = as_log(log), None if test is None else as_log(test)
        check_count("--splits", splits)
        check_count("-k", k)
        check_between("alpha", alpha, 0, 1)
        rule = Rule(
            split, probe_share, target, repeats, log.link_threshold(min_rating, paper), ties
        )
        if test is not None and split != "random":
            raise InputError("--test takes the place of a split. Leave out --split.")
        chosen = resolve_all(_defaults(repeats) if methods is None else methods)
        task = rule.task(k) if test is None else replace(rule.task(k), split="given")
        compared = [method.for_task(task) for method in _with_baseline(chosen)]
        notes = []
        if splits > 1 and (test is not None or split in ("global-time", "leave-last-session-out")):
            notes.append(f"Drawing this split {splits} times would not vary it, so it ran once.")
            splits = 1

        cards: dict[str, list[scorecard.Scorecard]] = {method.name: [] for method in compared}
        counts: list[dict[str, int]] = []
        sampled = None
        bare = not any(method.uses_order for method in compared)
        for whole in _draw_splits(log, test, rule, splits, seed, bare):
            users = None if exact else _SAMPLING.draw(whole, seed)
            part = whole if users is None else whole.of_users(users)
            sampled = sampled if users is None else _SAMPLING.note(part, whole)
            counts.append({"split": len(counts) + 1} | _counts(whole, part))
            length = min(k, part.train.n_items)
            rankings = rank(compared, part.train, part.probe, k=length, repeats=repeats, seed=seed)
            for method, ranking in zip(compared, rankings, strict=True):
                cards[method.name].append(scorecard.Scorecard.of(ranking, part, k))

        names = [method.name for method in chosen]
        tables = _tables(cards, alpha) | {"counts": pl.DataFrame(counts)}
        if sampled:
            notes.append(f"{sampled} Coverage and Gini describe the sample's lists.")
        options = {"splits": splits, "k": k, "paper": paper, "exact": exact, "alpha": alpha}
        given = {} if test is None else {"split": "given", "probe_share": None}
        return Result(
            "evaluate",
            scorecard.summary_table(tables["intervals"], names),
            tables,
            {"methods": names, **asdict(rule), **given, **options, "seed": seed}
            | {"test": None if test is None else test.origin.name},
            log=log.outline(),
            notes=(*notes, *_remarks(tables["counts"], repeats)),
            inputs=log.origin.files + (() if test is None else test.origin.files),
        )


def _defaults(repeats: bool) -> Sequence[str]:
    return (BASELINE, "buy-again", *PAPER_METHODS[1:]) if repeats else PAPER_METHODS


def _with_baseline(methods: list[Method]) -> list[Method]:
    """The baseline comes first, so that every other method is compared with it."""
    others = [method for method in methods if method.name != BASELINE]
    return [next((m for m in methods if m.name == BASELINE), resolve(BASELINE)), *others]


def _draw_splits(
    log: Log, test: Log | None, rule: Rule, splits: int, seed: int, bare: bool
) -> Iterator[Split]:
    if test is not None:
        yield given_split(log, test, rule, seed=seed, bare=bare)
        return
    for number in range(splits):
        own_seed = int(stream_key(seed, "split", number)) if number else seed
        yield split_log(log, rule, seed=own_seed, bare=bare)


def _tables(cards: scorecard.Cards, alpha: float) -> dict[str, pl.DataFrame]:
    differences = (
        {"differences": scorecard.differences_table(cards, alpha)} if len(cards) > 1 else {}
    )
    return {
        "intervals": scorecard.intervals_table(cards),
        **differences,
        "by_item_degree": scorecard.degree_table(cards, "item"),
        "by_user_activity": scorecard.degree_table(cards, "user"),
        "splits": scorecard.splits_table(cards),
    }


def _counts(whole: Split, scored: Split) -> dict[str, int]:
    train, probe = whole.train.links, whole.probe
    return {
        "training_links": len(train),
        "probe_links": len(probe),
        "probe_users": int(np.count_nonzero(probe.user_degrees)),
        "scored_users": int(np.count_nonzero(scored.probe.user_degrees)),
        "unseen_user_links": int(probe.user_degrees[train.user_degrees == 0].sum()),
        **{
            f"{name}_item_links": int(probe.item_degrees[items].sum())
            for name, items in item_classes(train.item_degrees).items()
        },
        "held_out_repeats": whole.repeated,
    }


def _remarks(counts: pl.DataFrame, repeats: bool) -> Iterator[str]:
    total = counts.sum().row(0, named=True)
    if total["unseen_user_links"] or total["unseen_item_links"]:
        yield (
            f"Of {total['probe_links']:,} held-out links, {total['unseen_user_links']:,} have a "
            f"user and {total['unseen_item_links']:,} an item without any training link. They are "
            "ranked like the rest."
        )
    yield from repeats_note(total["held_out_repeats"], repeats)
