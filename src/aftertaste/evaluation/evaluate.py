"""Accuracy and diversity of recommenders on held-out links."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation import given_lists, scorecard
from aftertaste.evaluation.choices import (
    PAPER_METHODS,
    Methods,
    baselines,
    is_own,
    read_pairs_only,
    resolve_all,
)
from aftertaste.evaluation.given_lists import GivenLists
from aftertaste.evaluation.metrics import Ranks, item_classes
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.scorecard import Scorecard
from aftertaste.evaluation.splits import (
    Rule,
    Split,
    SplitName,
    aligned,
    given_split,
    moments,
    repeats_note,
    resembled_split,
    split_at,
    split_log,
)
from aftertaste.evaluation.targets import Target
from aftertaste.evaluation.tie_leak import tie_leak
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.ranking.engine import rank
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError, check_between, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key

_SAMPLING = Sampling(precision=0.005, affordable=1e10)
_MOST_CUTOFFS = 20


def evaluate(
    log: LogLike,
    methods: Methods | None = None,
    *,
    split: SplitName = "random",
    test: LogLike = None,
    lists: Any = None,
    probe_share: float = 0.1,
    splits: int = 1,
    k: int | Sequence[int] = 10,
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

    Baselines are scored beside the methods: best-sellers, buy-again under `repeats`, and for your
    own model or lists a simple personal method too.

    Args:
        log: A log, or anything that `read` takes.
        methods: A name such as "hybrid(0.16)", a model, a list of those, or a dictionary from
            names to those. By default the second paper's five, with buy-again under `repeats`.
        split: "random", "leave-last-out", "leave-last-session-out" or "global-time".
        test: Predict this log in place of a split. Its ids are matched with the log's.
        lists: Score these top-k lists, which were made without the held-out events: a file or
            table with the columns `user`, `item`, and `rank` or `score`.
        probe_share: What a random or global-time split holds out.
        splits: How many times to draw the split. A global-time split gives rolling folds: each
            of the last stretches is predicted from all that came before it.
        k: The length of the lists behind every metric but the ranking score. With several, the
            first leads, and each also gets columns such as `ndcg@20`.
        target: "COLUMN=VALUE", or several: train on all events, and predict only those. A
            condition on items also limits the candidates to those items.
        repeats: Rank a user's own items too, so that choosing one again can be predicted.
        min_rating: Events rated lower make no link.
        ties: The order of events at the same time, "random" or "file".
        paper: Default to the paper's lowest rating of 3.
        exact: If false, a large log is scored on a seeded sample of its users.
        alpha: The chance of any false verdict among the paired differences.
        seed: The same seed gives the same splits and the same result.

    Returns:
        A result whose summary has one row a method. Its tables, which also hold the baselines, are
        `intervals` (every metric, with 95% intervals over users and over splits), `differences`
        (paired, with verdicts), `by_user`, `by_item_degree`, `by_user_activity`, `splits` (each
        split's values), `counts` (what each probe holds) and, where tied times keep one order
        across users, `tie_leak`.

    Raises:
        InputError: If an option is out of range, a method unknown, or the test or the lists share
            no user or no item with the log.
        Unsupported: If the log cannot be split that way.

    Example:
        >>> log = at.planted(users=200, items=200, events=4000, taste=0.7)
        >>> result = at.evaluate(log, ["popularity", "mass-diffusion"], k=[10, 20])
        >>> result.summary.sort("recall@20")["method"].to_list()
        ['popularity', 'mass-diffusion']
    """
    with running(**run):
        as_read = log = as_log(log)
        cutoffs = _cutoffs(k)
        check_count("--splits", splits)
        check_between("alpha", alpha, 0, 1)
        rule = Rule(
            split, probe_share, target, repeats, log.link_threshold(min_rating, paper), ties
        )
        _check_split(split, splits, test is not None, lists is not None)
        task, inputs, notes = rule.task(cutoffs[0]), log.origin.files, []
        if test is not None:
            log, test = aligned(log, as_log(test))
            task = replace(task, split=resembled_split(log, test))
            inputs += test.origin.files
        given = None if lists is None else GivenLists.read(lists, log)
        if splits > 1 and (test is not None or split == "leave-last-session-out"):
            notes.append(f"Drawing this split {splits} times would not vary it, so it ran once.")
            splits = 1

        chosen = _chosen(methods, repeats, with_lists=given is not None)
        listed = [] if given is None else [given_lists.NAME]
        own = [method.name for method in chosen if is_own(method)] + listed
        personal = ["mass-diffusion" if task.split == "random" else "recency"] if own else []
        compared = _with_baselines(chosen, [*baselines(repeats), *personal])
        compared = [method.for_task(task) for method in compared]

        cards: dict[str, list[Scorecard]] = {m.name: [] for m in compared} | {n: [] for n in listed}
        counts = []
        for whole in _draw_splits(log, test, rule, splits, seed, read_pairs_only(compared)):
            users = None if exact else _SAMPLING.draw(whole, seed)
            part = whole if users is None else whole.of_users(users)
            if users is not None and not counts:
                sampled = _SAMPLING.note(part, whole)
                notes.append(f"{sampled} Coverage and Gini describe the sample's lists.")
            counts.append({"split": len(counts) + 1} | _counts(whole, part, cutoffs[0]))
            for name, card in _scorecards(compared, given, part, cutoffs, seed):
                cards[name].append(card)
        if given is not None:
            notes += given.remarks(part)
            inputs += given.entries.origin.files

        names = [method.name for method in chosen] + listed
        tables = scorecard.tables(cards, log, alpha) | {"counts": pl.DataFrame(counts)}
        if (leak := tie_leak(as_read, cutoffs[0], alpha, seed)) is not None:
            tables["tie_leak"] = leak
        settings = {"methods": names, "own": own, **asdict(rule), "splits": len(counts)}
        settings |= {"k": cutoffs[0], "cutoffs": cutoffs, "paper": paper, "exact": exact}
        settings |= {"alpha": alpha, "seed": seed, "test": None}
        if test is not None:
            settings |= {"split": "given", "probe_share": None, "test": test.origin.name}
        return Result(
            "evaluate",
            scorecard.summary_table(tables["intervals"], names),
            tables,
            settings,
            log=as_read.outline(),
            notes=(*notes, *_remarks(tables["counts"], repeats, part)),
            inputs=inputs,
        )


def _cutoffs(k: int | Iterable[int]) -> list[int]:
    given = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    if not 1 <= len(given) <= _MOST_CUTOFFS:
        raise InputError(f"-k takes from 1 to {_MOST_CUTOFFS} lengths; got {len(given):,}.")
    for each in given:
        check_count("-k", each)
    return list(dict.fromkeys(map(int, given)))


def _check_split(split: str, splits: int, has_test: bool, has_lists: bool) -> None:
    if has_test and split != "random":
        raise InputError("--test takes the place of a split. Leave out --split.")
    if has_lists and not has_test and (split == "random" or splits > 1):
        raise InputError(
            "--lists are scored on events that came after they were made. Give those with --test "
            "or, if the lists were made without the log's last events, name one --split in time."
        )


def _chosen(methods: Methods | None, repeats: bool, with_lists: bool) -> list[Method]:
    if methods is None:
        return [] if with_lists else resolve_all([*baselines(repeats), *PAPER_METHODS[1:]])
    chosen = resolve_all(methods)
    if with_lists and any(method.name == given_lists.NAME for method in chosen):
        raise InputError(f"With --lists, no method may be called {given_lists.NAME!r}. Rename it.")
    return chosen


def _with_baselines(chosen: list[Method], names: list[str]) -> list[Method]:
    """The baselines come first, so that every other method is compared with them."""
    return list({m.name: m for m in (*resolve_all(names), *chosen)}.values())


def _draw_splits(
    log: Log, test: Log | None, rule: Rule, splits: int, seed: int, bare: bool
) -> Iterator[Split]:
    if test is not None:
        yield given_split(log, test, rule, seed=seed, bare=bare)
    elif rule.split == "global-time":
        for since, until in pairwise([*moments(log, rule, splits), None]):
            assert since is not None
            yield split_at(log, rule, since, until, seed=seed, bare=bare)
    else:
        for number in range(splits):
            own_seed = int(stream_key(seed, "split", number)) if number else seed
            yield split_log(log, rule, seed=own_seed, bare=bare)


def _scorecards(
    methods: list[Method], given: GivenLists | None, split: Split, cutoffs: list[int], seed: int
) -> Iterator[tuple[str, Scorecard]]:
    if given is not None:  # first, so that bad lists are refused before any training
        ranking = given.ranking(split, max(cutoffs))
        yield given_lists.NAME, Scorecard.of(ranking, split, cutoffs, complete=False)
    rankings = rank(
        methods, split.train, split.probe, k=min(max(cutoffs), split.train.n_items),
        repeats=split.repeats, among=split.candidates, seed=seed,
    )  # fmt: skip
    for method, ranking in zip(methods, rankings, strict=True):
        yield method.name, Scorecard.of(ranking, split, cutoffs)


def _counts(whole: Split, scored: Split, k: int) -> dict[str, float]:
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
        "chance_ndcg": Ranks.by_chance(scored).ndcg(k).mean(),
    }


def _remarks(counts: pl.DataFrame, repeats: bool, split: Split) -> Iterator[str]:
    total = counts.sum().row(0, named=True)
    if total["unseen_user_links"] or total["unseen_item_links"]:
        yield (
            f"Of {total['probe_links']:,} held-out links, {total['unseen_user_links']:,} have a "
            f"user and {total['unseen_item_links']:,} an item without any training link. They are "
            "ranked like the rest."
        )
    yield from repeats_note(total["held_out_repeats"], repeats)
    if split.candidates is not None:
        yield f"Only the {split.candidates.sum():,} items that --target allows are ranked."
