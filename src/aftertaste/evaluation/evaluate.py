"""Accuracy and diversity of recommenders on held-out links."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from aftertaste.evaluation import scorecard
from aftertaste.evaluation.by_segment import SegmentedRanks
from aftertaste.evaluation.decay import decay
from aftertaste.evaluation.decision import decide_evaluation
from aftertaste.evaluation.evaluator import Evaluator
from aftertaste.evaluation.given_lists import read_systems
from aftertaste.evaluation.given_test import GivenTest
from aftertaste.evaluation.named_methods import (
    PAPER_METHODS,
    Methods,
    baselines,
    is_own,
    read_pairs_only,
    resolve_all,
    subjects,
)
from aftertaste.evaluation.prefixes import HeldOutSessions, read_prefixes
from aftertaste.evaluation.replay import MOST_REQUESTS, MOST_SAMPLED_REQUESTS, Replay
from aftertaste.evaluation.saved_models import SavedModels, take_saved
from aftertaste.evaluation.tie_leak import tie_leak
from aftertaste.holdout.splits import (
    Rule,
    Split,
    given_split,
    hold_for_splits,
    moments,
    split_at,
    split_log,
)
from aftertaste.holdout.targets import Target, printable_target
from aftertaste.holdout.tasks import SplitName, Task
from aftertaste.inference.decision import decided
from aftertaste.inference.segments import WHOLE, By, Segments, by_setting
from aftertaste.inference.statistic import Answer
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.links import repeat_share
from aftertaste.log.log import Log
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.protocol import COMMON_REPEATS
from aftertaste.results.result import Result
from aftertaste.results.wording import by_reason
from aftertaste.runtime.errors import InputError, Unsupported, check_between, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key
from aftertaste.serving.model import Model

_MOST_CUTOFFS = 20


def evaluate(
    log: LogLike,
    methods: Methods | Model | Path | Iterable[Any] | None = None,
    *,
    split: SplitName | None = None,
    test: LogLike = None,
    lists: Any = None,
    probe_share: float = 0.1,
    splits: int = 1,
    k: int | Sequence[int] = 10,
    by: By = None,
    target: Target = None,
    repeats: bool | None = None,
    min_rating: float | None = None,
    ties: Ties = "random",
    paper: bool = False,
    exact: bool = True,
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Train each method on part of the log, and rank the whole catalogue for the rest.

    A log with real times is replayed: its last events become a site's requests, and the models are
    updated as the days pass. Baselines are scored beside the methods: best-sellers, buy-again under
    `repeats`, in a replay also the recent forms of both, and for your own model or lists a simple
    personal method too.

    Args:
        log: A log, or anything that `read` takes. For a trained model, the events that came later.
        methods: A name such as "hybrid(0.16)", a model, a list of those, or a dictionary from
            names to those. By default the baselines and the second paper's methods. A model from
            `train`, or the path of its file, is scored as it is on all of `log`.
        split: "replay", "random", "leave-last-out", "leave-last-session-out", "global-time", or
            "every-prefix" of held-out sessions, which adds `mrr`. By default a replay, but random
            without real times, with `paper` or several `splits`, or where too few users have later
            events.
        test: Predict these events in place of a split. A file or table is read as the log was.
            For "every-prefix" it has new sessions, or the columns `prefix` and `target`.
        lists: Score these top-k lists, which were made without the held-out events: a file or
            table with the columns `user`, `item`, and `rank` or `score`. A list of those, or
            a dictionary from names to those, sets several systems side by side. With a column of
            times, each request of a replay gets its user's latest list.
        probe_share: What a replay, or a random or global-time split, holds out.
        splits: How many times to draw the split. A global-time split gives rolling folds: each
            of the last stretches is predicted from all that came before it.
        k: The length of the lists behind every metric but the ranking score. With several, the
            first leads, and each also gets columns such as `ndcg@20`.
        by: Also score each segment of a column, an attribute, "activity" or a period such as
            "month", from the same training. Segments of items are ranked within themselves. For
            periods, the best method is trained up to twice more, to show how it decays.
        target: "COLUMN=VALUE", or several: train on all events, and predict only those. A
            condition on items also limits the candidates to those items.
        repeats: Rank a user's own items too, so that choosing one again can be predicted. By
            default only in a replay or at every prefix where 5% of events are repeats, or if a
            trained model does.
        min_rating: Events rated lower make no link.
        ties: The order of events at the same time, "random" or "file".
        paper: Default to the paper's random split, and its lowest rating of 3.
        exact: If false, a large log is scored on a seeded sample of its users, and a replay asks
            at most 2,000 requests in place of 10,000.
        alpha: The chance of any false verdict among the paired differences.
        seed: The same seed gives the same splits and the same result.

    Returns:
        A result whose summary has one row a method. Its tables, which also hold the baselines, are
        `intervals` (every metric, with 95% intervals over users and over splits), `differences`
        (paired, with verdicts), `by_user`, `by_item_degree`, `by_user_activity`, `splits` (each
        split's values), `counts` (what each probe holds) and, where tied times keep one order
        across users, `tie_leak`. `by` adds the column `segment`, and the tables `by_segment`,
        `segments` (which differ) and, for periods, `turnover`, `decay` and `retraining`. Those
        are about a replay's main task, `settings["task"]`. It adds `replay` (every task, with and
        without updates) and `updates` (what each method loses without).

    Raises:
        InputError: If an option is out of range, a method unknown, or the test or the lists share
            no user or no item with the log. If a trained model is anonymous or sampled, or has
            most of the events already.
        Unsupported: If the log cannot be split that way.

    Example:
        >>> log = at.planted(users=200, items=200, events=4000, taste=0.7)
        >>> result = at.evaluate(log, ["popularity", "mass-diffusion"], k=[10, 20])
        >>> result.summary.sort("recall@20")["method"].to_list()
        ['popularity', 'mass-diffusion']
    """
    with running(**run):
        cutoffs = _cutoffs(k)
        check_count("--splits", splits)
        check_between("alpha", alpha, 0, 1)
        rule = Rule(split or "random", probe_share, target, bool(repeats), None, ties)
        models, methods = take_saved(methods)
        _check_split(split, test is not None, bool(models), lists is not None)
        saved = SavedModels.read(models, log) if models else None
        as_read = log = as_log(log) if saved is None else saved.later.test.compact()
        hold_for_splits(log, 1)
        inputs, notes = log.origin.files, []
        sessions, given_test = None, None
        if split == "every-prefix":
            sessions = (
                HeldOutSessions.cut(log, probe_share, seed)
                if test is None
                else HeldOutSessions.given(test, log)
            )
            given_test = GivenTest(sessions.log, sessions.test)
            rule = _with_repeats(rule, sessions.log, repeats)
        elif test is not None:
            given_test = _given_test(test, log)
        cut_here = test is None and saved is None
        if saved is not None:
            given_test, inputs = saved.later, inputs + saved.files
        if given_test is not None:
            log, test = given_test.log, given_test.test
            inputs += test.origin.files
            if not cut_here and (left_out := by_reason(test.origin.left_out)):
                notes.append(f"Rows left out of the test: {left_out}.")
        rule = replace(rule, min_rating=log.link_threshold(min_rating, paper))
        rule = rule if saved is None else saved.rule(rule, repeats)
        given = {} if lists is None else read_systems(lists, log)
        dates = [each.first_date for each in given.values()]

        replay = None
        suits_replay = log.order == "time" and not paper and splits == 1 and None not in dates
        if split == "replay" or (split is None and suits_replay and (saved or test is None)):
            try:
                rule, replay = _replay(log, saved, rule, repeats, dates, exact, seed)
            except Unsupported as reason:
                if split is not None or (given and saved is None):
                    raise
                instead = "the split is random" if saved is None else "each user is asked once"
                notes.append(f"{reason.message} So {instead}.")
        if rule.repeats and repeats is None and saved is None:
            notes.append(
                "Repeats are common, so users' own items are ranked too. --no-repeats ranks only "
                "new ones."
            )
        if given and test is None and replay is None:
            _check_lists(rule.split, splits)
        if splits > 1 and (test is not None or split in ("replay", "leave-last-session-out")):
            notes.append(f"Drawing this split {splits} times would not vary it, so it ran once.")
            splits = 1
        task = rule.task(cutoffs[0])
        if given_test is not None and replay is None and sessions is None:
            task = replace(task, split=given_test.resembled_split)

        evaluator = Evaluator([], given, cutoffs, exact, seed, saved=saved)
        names, own = _line_up(evaluator, methods, task)
        if by is not None:
            evaluator.segmented = _segmented(log, test, by, bool(given))
        replayed = Answer()
        if replay is not None:
            replayed = replay.run(evaluator, alpha)
        elif sessions is not None:
            notes += evaluator.ask(sessions.split(rule, seed))
        else:
            bare = read_pairs_only(evaluator.methods)
            for each in _draw_splits(log, test, rule, splits, seed, bare):
                evaluator.score(each if saved is None else saved.with_offer(each, rule))
        inputs += tuple(file for each in given.values() for file in each.entries.origin.files)

        found = Answer(tables=evaluator.tables(log, alpha), notes=[*notes, *evaluator.remarks()])
        found.add(replayed)
        summary = scorecard.summary_table(found.tables["intervals"], names)
        settings = {"methods": names, "own": own, **asdict(rule), "splits": len(evaluator.counts)}
        settings |= {"k": cutoffs[0], "cutoffs": cutoffs, "paper": paper, "exact": exact}
        settings |= {"alpha": alpha, "seed": seed, "test": None}
        settings["target"] = printable_target(log if test is None else test, rule.target)
        if given_test is not None and not cut_here:
            settings |= {"probe_share": None, "test": given_test.test.origin.name}
        if replay is not None:
            settings |= replay.settings()
        elif given_test is not None and sessions is None:
            settings |= {"split": "given", "test_precedes_training": given_test.precedes_training}
        if (segmented := evaluator.segmented) is not None:
            best, baseline = scorecard.leaders(found.tables["intervals"], subjects(names, own))
            found.add(segmented.answer(best, baseline, cutoffs[0], alpha))
            found.tables["by_segment"] = segmented.metrics(cutoffs, baseline)
            summary = _with_segments(summary, found.tables["by_segment"])
            settings |= by_setting(segmented.segments) | {"baseline": baseline}
            if segmented.segments.starts is not None and replay and saved:
                found.skipped["decay"] = "The table `replay` shows the saved model without updates."
            elif segmented.segments.starts is not None:
                found.add(decay(evaluator, best, log if test is None else None, rule, alpha))
        if (leak := tie_leak(as_read, cutoffs[0], alpha, seed)) is not None:
            found.tables["tie_leak"] = leak
        result = Result(
            "evaluate",
            summary,
            found.tables,
            settings,
            log=as_read.outline(),
            notes=tuple(found.notes),
            skipped=found.skipped,
            inputs=inputs,
        )
        return decided(result, decide_evaluation)


def _with_segments(summary: pl.DataFrame, by_segment: pl.DataFrame) -> pl.DataFrame:
    whole = summary.insert_column(1, pl.Series("segment", [WHOLE] * len(summary)))
    rows = by_segment.filter(pl.col("method").is_in(summary["method"].to_list()))
    shared = [name for name in rows.columns if name in whole]
    return pl.concat([whole, rows.select(shared)], how="diagonal_relaxed")


def _cutoffs(k: int | Iterable[int]) -> list[int]:
    given = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    if not 1 <= len(given) <= _MOST_CUTOFFS:
        raise InputError(f"-k takes from 1 to {_MOST_CUTOFFS} lengths; got {len(given):,}.")
    for each in given:
        check_count("-k", each)
    return list(dict.fromkeys(map(int, given)))


def _check_split(split: str | None, has_test: bool, has_saved: bool, has_lists: bool) -> None:
    if has_lists and split == "every-prefix":
        raise InputError("--lists hold one list a user, and not one a prefix. Use another --split.")
    if has_saved and (has_test or split not in (None, "replay")):
        raise InputError(
            "A trained model is scored on all the events given, which must be later than its own. "
            "Give those in place of the log, and leave out --test and --split."
        )
    if has_test and split not in (None, "random", "every-prefix"):
        raise InputError("--test takes the place of a split. Leave out --split.")


def _check_lists(split: str, splits: int) -> None:
    if split == "random" or splits > 1:
        raise InputError(
            "--lists are scored on events that came after they were made. Give those with --test "
            "or, if the lists were made without the log's last events, name one --split in time."
        )


def _replay(
    log: Log,
    saved: SavedModels | None,
    rule: Rule,
    repeats: bool | None,
    dates: list[int | None],
    exact: bool,
    seed: int,
) -> tuple[Rule, Replay]:
    """It starts once every system has lists. `dates` has the first of each."""
    since = max((date for date in dates if date is not None), default=None)
    most, rule = MOST_REQUESTS if exact else MOST_SAMPLED_REQUESTS, replace(rule, split="replay")
    if saved is not None:
        return rule, Replay.after(saved, rule, since, most, seed)
    rule = _with_repeats(rule, log, repeats)
    return rule, Replay.of_log(log, rule, since, most, seed)


def _with_repeats(rule: Rule, log: Log, given: bool | None) -> Rule:
    if given is not None:
        return rule
    return replace(
        rule, repeats=repeat_share(log.rated_at_least(rule.min_rating)) >= COMMON_REPEATS
    )


def _given_test(test: LogLike, log: Log) -> GivenTest:
    try:
        return GivenTest.read(test, log)
    except InputError as error:
        if read_prefixes(test) is None:
            raise
        raise InputError("--test holds prefixes of sessions. Give --split every-prefix.") from error


def _line_up(evaluator: Evaluator, methods: Any, task: Task) -> tuple[list[str], list[str]]:
    """Give it the methods and their baselines. Returns the summary's names, and the own ones."""
    simple = baselines(task.repeats, task.split == "replay")
    ready_made = bool(evaluator.lists or evaluator.saved)
    if methods is None:
        chosen = [] if ready_made else resolve_all([*simple, *PAPER_METHODS[1:]])
    else:
        chosen = resolve_all(methods)
    own = [method.name for method in chosen if is_own(method)]
    if own or ready_made:
        simple += ("mass-diffusion" if task.split == "random" else "recency",)
    evaluator.methods = [method.for_task(task) for method in _with_baselines(chosen, simple)]
    trained, others = [method.name for method in evaluator.methods], list(evaluator.lists)
    if twice := [name for name in trained if name in others]:
        raise InputError(f"A method and --lists are both called {twice[0]!r}. Rename one.")
    if evaluator.saved is not None:
        evaluator.saved = evaluator.saved.apart_from(trained + others)
        others = [*evaluator.saved.models, *others]
    return [method.name for method in chosen] + others, own + others


def _segmented(log: Log, test: Log | None, by: str | Segments, has_lists: bool) -> SegmentedRanks:
    segmented = SegmentedRanks.of(log, test, by)
    if has_lists and segmented.segments.level == "item":
        raise InputError(
            "Segments of items are ranked within themselves, which --lists cannot show. Make lists "
            "for one segment, and name it with --target."
        )
    return segmented


def _with_baselines(chosen: list[Method], names: Sequence[str]) -> list[Method]:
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
