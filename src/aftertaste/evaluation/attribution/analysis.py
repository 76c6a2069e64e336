"""Splitting a recommender's accuracy by cause: chance, popularity, trends, taste and order."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias, Unpack

from aftertaste.evaluation.attribution.exchange import Folder, write_folder
from aftertaste.evaluation.attribution.ladder import MAIN, NEXT_SESSION, Ladder, Plan, Variant
from aftertaste.evaluation.attribution.rungs import METRICS, Attribution, Ranked
from aftertaste.evaluation.choices import Methods, resolve_all
from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.null_splits import rank_arrays, ranks_from
from aftertaste.evaluation.splits import Rule, repeats_note
from aftertaste.evaluation.targets import Target
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.links import resolve_swaps
from aftertaste.reading.read import LogLike, as_log
from aftertaste.recommenders.methods import Method
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.errors import InputError, Unsupported, check_between, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.tasks import map_tasks

# The ladders by name, the ranks on each, and notes.
_Scored: TypeAlias = tuple[dict[str, Ladder], Mapping[str, Ranked], list[str]]


def attribute(
    log: LogLike,
    methods: Methods = "mass-diffusion",
    *,
    replicates: int = 5,
    k: int = 10,
    strata: str | None = None,
    target: Target = None,
    repeats: bool = False,
    min_rating: float | None = None,
    ties: Ties = "random",
    paper: bool = False,
    exact: bool = True,
    write_logs: str | Path | None = None,
    score_lists: str | Path | None = None,
    alpha: float = ALPHA,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Retrain and score each method on logs that keep more and more of the real behaviour.

    The summary has one row a method, metric and rung. `value` is the accuracy on that rung, `step`
    its difference from the rung below, and `share` that step's part of the whole lead over chance.
    The tables are `by_item_degree`, `by_user_activity`, `next_session` (the step from order when
    a whole last session is held out) and `mixing`.

    Args:
        methods: One method or several, as for `evaluate`.
        replicates: How many times each null log is drawn.
        k: The length of the lists behind NDCG.
        strata: Rewire and shuffle only within each value of this column or item attribute.
        target: "COLUMN=VALUE", or several: train on all events, and predict only those.
        repeats: Rank a user's own items too. Returning to them then counts as taste.
        min_rating: Events rated lower make no link.
        ties: The order of events at the same time, "random" or "file".
        paper: Default to the paper's lowest rating of 3, and rewire by 3 attempts a link.
        exact: If false, a large log is scored on a seeded sample of its users.
        write_logs: Score nothing, and write every training and probe file to this new folder.
            The summary lists them.
        score_lists: Score the top-k lists that another system has left in such a folder, in place
            of `methods`. The log and the other options must be those that wrote it.
        alpha: The chance of any false verdict among the steps.
        seed: The same seed gives the same logs and the same result.
    """
    with running(**run):
        log = as_log(log)
        check_count("--replicates", replicates, least=2)
        check_count("-k", k)
        check_between("alpha", alpha, 0, 1)
        if write_logs is not None and score_lists is not None:
            raise InputError("Give --write-logs first, and --score-lists once the lists are there.")
        rule = Rule(
            "random" if log.order == "none" else "leave-last-out", target=target, repeats=repeats,
            min_rating=log.link_threshold(min_rating, paper), ties=ties,
        )  # fmt: skip
        plan = Plan(log, rule, replicates, strata, resolve_swaps(None, paper), exact, seed)
        settings = plan.settings() | {"k": k, "paper": paper, "alpha": alpha}
        skipped = dict(_unsupported_rungs(log))
        if write_logs is not None:
            ladders = _ladders(plan, skipped, with_sessions=plan.has_order)
            summary, tables = write_folder(Path(write_logs), plan, ladders), {}
            names, notes = [], [f"Put each run's top-{k} lists in the file named under lists."]
        else:
            if score_lists is None:
                ladders, ranked, notes = _trained(plan, resolve_all(methods, rule.task(k)), skipped)
            else:
                ladders, ranked, notes = _listed(plan, Path(score_lists), k, skipped)
            metrics = METRICS if score_lists is None else ("ndcg",)
            analysis = Attribution(ladders, ranked, metrics, k, "order" not in skipped)
            summary, tables, names = (
                analysis.summary(alpha),
                analysis.tables(alpha),
                list(ranked[MAIN]),
            )
        return Result(
            "attribute",
            summary,
            tables,
            {"methods": names} | settings,
            log=log.outline(),
            notes=(*notes, *_remarks(ladders)),
            skipped=skipped,
            inputs=log.origin.files,
        )


def _unsupported_rungs(log: Log) -> Iterator[tuple[str, str]]:
    if log.time is None:
        yield "trends", "The log has no times, so whatever trends give counts as taste."
    if log.order == "none":
        yield "order", log.origin.no_order or "The log does not record the order of events."


def _ladders(
    plan: Plan, skipped: dict[str, str], *, with_sessions: bool, bare: bool = False
) -> dict[str, Ladder]:
    ladders = {MAIN: plan.ladder(bare=bare)}
    if with_sessions:
        try:
            ladders[NEXT_SESSION] = plan.session_ladder()
        except Unsupported as reason:
            skipped["next_session"] = reason.message
    return ladders


def _trained(plan: Plan, methods: list[Method], skipped: dict[str, str]) -> _Scored:
    ordered = [method for method in methods if method.uses_order and plan.has_order]
    bare = not any(method.uses_order for method in methods)
    ladders = _ladders(plan, skipped, with_sessions=bool(ordered), bare=bare)
    ranked = {
        name: _rank(ladder, methods if name == MAIN else ordered, bool(ordered))
        for name, ladder in ladders.items()
    }
    notes = [
        f"{method.name} reads neither times nor order, so it gains nothing from order, for the "
        "next item or the next session."
        for method in methods
        if plan.has_order and not method.uses_order
    ]
    return ladders, ranked, notes


def _rank(ladder: Ladder, methods: list[Method], with_order: bool) -> Ranked:
    variants = list(ladder.variants(with_order))
    ranked: dict[str, dict[Variant, Ranks]] = {method.name: {} for method in methods}
    like = ladder.chance()
    results = map_tasks(
        _rank_variant, (ladder, methods), variants, label="Retraining", task_bytes=ladder.task_bytes
    )
    for variant, arrays in zip(variants, results, strict=True):
        for row, method in enumerate(_trained_on(variant, methods)):
            ranked[method.name][variant] = ranks_from(arrays, row, like)
    return ranked


def _rank_variant(shared: tuple[Ladder, list[Method]], variant: Variant) -> Arrays:
    ladder, methods = shared
    return rank_arrays(_trained_on(variant, methods), ladder.draw(variant), ladder.seed)


def _trained_on(variant: Variant, methods: list[Method]) -> list[Method]:
    return [method for method in methods if method.uses_order or not variant.shuffled]


def _listed(plan: Plan, path: Path, k: int, skipped: dict[str, str]) -> _Scored:
    folder = Folder.open(path, plan)
    skipped["ranking_score"] = "It needs the place of every item, and lists give only the first."
    with_order = plan.has_order and folder.has_lists(MAIN, shuffled=True)
    with_sessions = with_order and folder.has_lists(NEXT_SESSION)
    if plan.has_order and not with_order:
        skipped["order"] = "No shuffled run has lists, so whatever order gives counts as taste."
    elif with_order and not with_sessions:
        skipped["next_session"] = "No next-session run has lists."
    ladders = _ladders(plan, skipped, with_sessions=with_sessions)
    ranked = {
        name: {"lists": {v: folder.ranks(name, ladder, v, k) for v in ladder.variants(with_order)}}
        for name, ladder in ladders.items()
    }
    return ladders, ranked, folder.remarks()


def _remarks(ladders: Mapping[str, Ladder]) -> Iterator[str]:
    main = ladders[MAIN]
    if main.sampled:
        yield main.sampled
    yield from repeats_note(main.split.repeated, main.split.repeats)
    for network, rewiring in main.rewirings.items():
        if rewiring.mixing and not rewiring.mixing.mixed:
            yield (
                f"The {network} network was still mixing after "
                f"{rewiring.mixing.swaps_per_link:,.0f} attempts a link, so it may keep some taste."
            )
