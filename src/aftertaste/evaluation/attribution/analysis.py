"""`attribute`: a recommender's accuracy, split into chance, popularity, trends, taste and order.

Each cause has a *rung*: the accuracy on a null log that keeps it and the causes before it. Its
*step* is the difference from the rung below. `experiment` and `schedule` choose the null logs,
`evaluation.retraining` trains and ranks on them, and `rungs` turns the ranks into steps. `exchange`
replaces the training by files, for a model that runs elsewhere.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, get_args

import polars as pl

from aftertaste.evaluation import given_lists
from aftertaste.evaluation.attribution.exchange import (
    LogsFormat,
    WrittenLogs,
    check_folder,
    write_folder,
)
from aftertaste.evaluation.attribution.experiment import MAIN, NEXT_SESSION, Experiment
from aftertaste.evaluation.attribution.rungs import METRICS, AttributionTables
from aftertaste.evaluation.attribution.schedule import Schedule
from aftertaste.evaluation.attribution.windows import Windows, refined_windows
from aftertaste.evaluation.decision import decide_attribution
from aftertaste.evaluation.named_methods import Methods, read_pairs_only, resolve_all
from aftertaste.evaluation.retraining import NullSplits, RanksByNull, rescore, retrain
from aftertaste.holdout.splits import Rule, hold_for_splits, repeats_note
from aftertaste.holdout.targets import Target, printable_target
from aftertaste.holdout.tasks import SplitName
from aftertaste.inference.decision import decided
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.links import resolve_swaps
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method
from aftertaste.results.result import Result
from aftertaste.runtime.errors import (
    InputError,
    Unsupported,
    check_between,
    check_choice,
    check_count,
)
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.paths import expand_home

_MUCH_MISSED = 0.15  # of the agreement that trends bring (see `windows`); more gets a note


def attribute(
    log: LogLike,
    methods: Methods = "mass-diffusion",
    *,
    budget: int | None = None,
    dry_run: bool = False,
    replicates: int = 5,
    windows: int | None = None,
    split: SplitName | None = None,
    probe_share: float = 0.1,
    k: int = 10,
    strata: str | None = None,
    target: Target = None,
    repeats: bool = False,
    min_rating: float | None = None,
    ties: Ties = "random",
    paper: bool = False,
    exact: bool = True,
    write_logs: str | Path | None = None,
    logs_format: LogsFormat = "csv",
    score_lists: str | Path | None = None,
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Retrain and score each method on logs that keep more and more of the real behaviour.

    This says what a model's accuracy rests on. It does not say what a better model could gain.

    Args:
        log: A log, or anything that `read` takes.
        methods: One method or several, as for `evaluate`.
        budget: Train each method at most this many times. Five give every rung, and so does one
            for a model that has `score_histories`.
        dry_run: Train nothing, and give the number of trainings.
        replicates: How many times each null log is drawn, if the budget allows.
        windows: The number of time windows that keep trends. By default they are refined until
            trends stop growing.
        split: As for `evaluate`. By default each user's last event is held out, or a random
            share if the log has no order.
        probe_share: What a random or global-time split holds out.
        k: The length of the lists behind NDCG.
        strata: Rewire and shuffle only within each value of this column or item attribute.
        target: "COLUMN=VALUE", or several: train on all events, and predict only those.
        repeats: Rank a user's own items too. Returning to them then counts as taste.
        min_rating: Events rated lower make no link.
        ties: The order of events at the same time, "random" or "file".
        paper: Default to the paper's lowest rating of 3, and rewire by 3 attempts a link.
        exact: If false, a large log is scored on a seeded sample of its users.
        write_logs: Score nothing, and write every training and probe file to this new folder.
        logs_format: The format of those files, "csv" or "parquet".
        score_lists: Score the top-k lists that another system has left in such a folder, in place
            of `methods`. The log and the options of the split must be those that wrote it.
        alpha: The chance of any false verdict among the steps.
        seed: The same seed gives the same logs and the same result.

    Returns:
        A result whose summary has one row a method, metric and rung. `value` is the accuracy on
        that rung, `step` its difference from the rung below, and `share` that step's part of the
        whole lead over chance. The tables are `baselines` (the method against best-sellers and,
        under `repeats`, buy-again), `next_session` (the step from order when a whole last session
        is held out), `by_item_degree`, `by_user_activity` and `mixing`. Under `dry_run` the
        summary has each method's `trainings`, and under `write_logs` each run's files.

    Raises:
        InputError: If an option is out of range, the budget too small for the model, or the
            folder of lists does not belong to this log.
        Unsupported: If the log is too small to split.

    Example:
        >>> log = at.planted(users=200, items=200, events=4000, taste=0.7)
        >>> rungs = at.attribute(log, "recency", budget=5).summary.filter(metric="ranking_score")
        >>> rungs.sort("share", nulls_last=False)["rung"][-1]
        'taste'
    """
    with running(**run):
        log = as_log(log)
        for option, count in (("--budget", budget), ("--windows", windows), ("-k", k)):
            check_count(option, 1 if count is None else count)
        check_count("--replicates", replicates)
        check_between("alpha", alpha, 0, 1)
        check_choice("--logs-format", logs_format, get_args(LogsFormat))
        if write_logs is not None and score_lists is not None:
            raise InputError("Give --write-logs first, and --score-lists once the lists are there.")
        if dry_run and score_lists is not None:
            raise InputError("--score-lists trains nothing. Leave out --dry-run.")
        if split == "replay":
            raise Unsupported(
                "attribute retrains on altered logs, which cannot be replayed. Use --split "
                "global-time, or evaluate for a replay."
            )
        split = split or ("random" if log.order == "none" else "leave-last-out")
        rule = Rule(
            split, probe_share, target, repeats, log.link_threshold(min_rating, paper), ties
        )
        ordered = log.order != "none"
        sessions = replicates if ordered and split == "leave-last-out" else 0
        experiment = Experiment(
            log, rule, Schedule(replicates, log.time is not None, ordered, sessions),
            Windows(windows or Windows.count), strata, resolve_swaps(None, paper), exact, seed,
        )  # fmt: skip
        call = _Call(experiment, k, alpha, {"paper": paper, "budget": budget})
        if score_lists is not None:
            return call.score_lists(expand_home(score_lists))
        chosen = None if write_logs is not None else resolve_all(methods, rule.task(k))
        if write_logs is not None and not dry_run:
            check_folder(expand_home(write_logs))
        call.plan(chosen, budget, refine=windows is None and not dry_run)
        if dry_run:
            return call.count(chosen)
        if write_logs is not None:
            return call.write_logs(expand_home(write_logs), logs_format)
        assert chosen is not None
        return call.train(chosen)


class _Call:
    """One call of `attribute`: its splits, and what it has had to leave out so far."""

    def __init__(
        self, experiment: Experiment, k: int, alpha: float, options: dict[str, Any]
    ) -> None:
        self.experiment, self.k, self.alpha, self.options = experiment, k, alpha, options
        self.skipped = dict(_unsupported_rungs(experiment.log))
        self.splits: dict[str, NullSplits] = {}

    def plan(self, methods: list[Method] | None, budget: int | None, refine: bool) -> None:
        """Without methods, the plan is for a model in another stack, which may read order."""
        whole = self.experiment.schedule
        if methods is not None and not any(method.uses_order for method in methods):
            whole = replace(whole, shuffled=False, session_replicates=0)
        limited = budget is not None and methods is not None
        can_train_once = limited and all(method.scores_histories for method in methods or [])
        schedule = whole.within(budget, scores_histories=can_train_once)
        self.skipped |= _unaffordable_rungs(whole, schedule)
        self.experiment = replace(self.experiment, schedule=schedule)
        if refine and schedule.windowed:
            self.experiment = replace(self.experiment, windows=refined_windows(self.experiment.log))
        bare = methods is not None and read_pairs_only(methods)
        self._split(lambda name: self.experiment.null_splits(name, bare=bare))

    def count(self, methods: list[Method] | None) -> Result:
        by_name = {m.name: m.uses_order for m in methods} if methods else {given_lists.NAME: True}
        counts = [self.experiment.schedule.trainings(uses_order) for uses_order in by_name.values()]
        summary = pl.DataFrame({"method": list(by_name), "trainings": counts})
        notes = list(_budget_notes(self.experiment.schedule))
        return self._result(summary, {}, [], notes, dry_run=True)

    def write_logs(self, path: Path, form: LogsFormat) -> Result:
        splits = {name: nulls.with_mixing() for name, nulls in self.splits.items()}
        summary = write_folder(path, self.experiment, splits, form)
        notes = [f"Put each run's top-{self.k} lists in the file named under lists."]
        return self._result(summary, {}, [], [*notes, *_remarks(splits[MAIN], self.experiment)])

    def train(self, methods: list[Method]) -> Result:
        schedule, ranked = self.experiment.schedule, {}
        for name, nulls in self.splits.items():
            self.splits[name] = nulls = nulls.with_mixing()
            own = [method for method in methods if name == MAIN or method.uses_order]
            if schedule.retrained:
                ranked[name] = retrain(own, nulls.samplers(schedule.shuffled)).by_method
            else:
                ranked[name] = {}
                for method in own:
                    samplers = nulls.samplers(schedule.shuffled and method.uses_order)
                    ranked[name] |= rescore(method, samplers).by_method
        notes = [
            f"{method.name} reads neither times nor order, so none of its accuracy rests on order."
            for method in methods
            if "order" not in self.skipped and not method.uses_order
        ]
        trainings = {method.name: schedule.trainings(method.uses_order) for method in methods}
        return self._result_of_ranks(ranked, METRICS, notes, trainings=trainings)

    def score_lists(self, path: Path) -> Result:
        folder = WrittenLogs.open(path, self.experiment)
        written = folder.experiment.schedule
        self.skipped |= _unaffordable_rungs(self.experiment.schedule, written)
        self.skipped["ranking_score"] = (
            "It needs the place of every item, and lists give only the first."
        )
        schedule = written
        if written.shuffled and not folder.has_lists(MAIN, shuffled=True):
            self.skipped["order"] = (
                "No shuffled run has lists, so whatever order gives counts as taste."
            )
            schedule = replace(written, shuffled=False, session_replicates=0)
        elif written.session_replicates and not folder.has_lists(NEXT_SESSION):
            self.skipped["next_session"] = "No next-session run has lists."
            schedule = replace(written, session_replicates=0)
        self.experiment = replace(folder.experiment, schedule=schedule)
        null_splits = self.experiment.null_splits
        self._split(lambda name: null_splits(name, users=folder.scored_users(name)).with_mixing())
        ranked = {
            name: {given_lists.NAME: folder.ranks(name, nulls, schedule.shuffled, self.k)}
            for name, nulls in self.splits.items()
        }
        return self._result_of_ranks(ranked, ("ndcg",), folder.remarks())

    def _split(self, null_splits: Callable[[str], NullSplits]) -> None:
        hold_for_splits(self.experiment.log, 1 + bool(self.experiment.schedule.session_replicates))
        self.splits[MAIN] = null_splits(MAIN)
        if self.experiment.schedule.session_replicates:
            try:
                self.splits[NEXT_SESSION] = null_splits(NEXT_SESSION)
            except Unsupported as reason:
                self.skipped["next_session"] = reason.message
                schedule = replace(self.experiment.schedule, session_replicates=0)
                self.experiment = replace(self.experiment, schedule=schedule)

    def _result_of_ranks(
        self,
        ranked: Mapping[str, Mapping[str, RanksByNull]],
        metrics: tuple[str, ...],
        notes: list[str],
        **settings: Any,
    ) -> Result:
        found = AttributionTables(
            self.splits, ranked, metrics, self.k, "order" not in self.skipped,
            self.experiment.windows.missed, self.alpha,
        )  # fmt: skip
        notes = [*notes, *_remarks(self.splits[MAIN], self.experiment)]
        return self._result(found.summary(), found.tables(), list(ranked[MAIN]), notes, **settings)

    def _result(
        self,
        summary: pl.DataFrame,
        tables: dict[str, pl.DataFrame],
        methods: list[str],
        notes: list[str],
        **settings: Any,
    ) -> Result:
        experiment, schedule = self.experiment, self.experiment.schedule
        windowed = schedule.windowed and not settings.get("dry_run")
        settings |= {
            "target": printable_target(experiment.log, experiment.rule.target),
            "replicates": schedule.replicates,
            "retrained": schedule.retrained,
            "windows": experiment.windows.count if windowed else None,
            "cycles": list(experiment.windows.cycles),
            "k": self.k,
            "alpha": self.alpha,
        }
        result = Result(
            "attribute",
            summary,
            tables,
            {"methods": methods} | experiment.settings() | self.options | settings,
            log=experiment.log.outline(),
            notes=tuple(notes),
            skipped=self.skipped,
            inputs=experiment.log.origin.files,
        )
        return decided(result, decide_attribution)


def _unsupported_rungs(log: Log) -> Iterator[tuple[str, str]]:
    if log.time is None:
        yield "trends", "The log has no times, so whatever trends give counts as taste."
    if log.order == "none":
        yield "order", log.origin.no_order or "The log does not record the order of events."


def _unaffordable_rungs(whole: Schedule, afforded: Schedule) -> dict[str, str]:
    needed = replace(whole, replicates=1, session_replicates=0).trainings()
    cure = f"--budget {needed} gives every rung."
    skipped = {}
    if whole.windowed and not afforded.windowed:
        skipped["trends"] = f"Within this budget, whatever trends give counts as taste. {cure}"
    if whole.shuffled and not afforded.shuffled:
        skipped["order"] = f"Within this budget, whatever order gives counts as taste. {cure}"
    if whole.session_replicates and not afforded.session_replicates:
        skipped["next_session"] = "The budget leaves no trainings for it."
    return skipped


def _budget_notes(schedule: Schedule) -> Iterator[str]:
    if not schedule.retrained:
        yield (
            "One model, trained on the real log, was given the histories of each null. So the "
            "steps show what it draws from a user's history, not what it learnt from other users', "
            "and the intervals leave out how much it varies from one training to the next."
        )
    if 1 in (schedule.replicates, schedule.session_replicates):
        where = "" if schedule.replicates == 1 else " for the next session"
        yield (
            f"Each null is drawn once{where}. The intervals cover the sampling of users, and leave "
            "out how much draws and trainings vary, so read a small step with care."
        )


def _remarks(nulls: NullSplits, experiment: Experiment) -> Iterator[str]:
    yield from _budget_notes(experiment.schedule)
    if nulls.sampling_note:
        yield nulls.sampling_note
    yield from repeats_note(nulls.split.repeated, nulls.split.repeats)
    if experiment.windows.missed > _MUCH_MISSED:
        yield (
            f"Trends change faster than {experiment.windows.count:,} time windows can follow, and "
            "finer ones would hold too few users. Part of the two upper steps may be trends."
        )
    for network, rewiring in nulls.rewirings.items():
        if rewiring.mixing and rewiring.mixing.mixed is False:
            yield (
                f"The {network} network was still mixing after "
                f"{rewiring.mixing.swaps_per_link:,.0f} attempts a link, so it may keep some taste."
            )
