"""Everything that a log's columns allow, in one result.

On a log that is very large or lies in parts, `describe`, `pairs` and `memory` come first and use
every event, since their sums add over users. The log is then freed, and the analyses that need a
whole network get a sample of its users. On any other log, all run side by side.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import polars as pl

from aftertaste.evaluation.advice.analysis import advice_bytes
from aftertaste.evaluation.named_methods import PAPER_METHODS, is_own
from aftertaste.holdout.targets import Target
from aftertaste.holdout.tasks import SplitName
from aftertaste.inference.decision import decide_report, decided
from aftertaste.inference.segments import By, Segments, check_by
from aftertaste.inference.verdicts import ALPHA
from aftertaste.log.histories import Ties
from aftertaste.log.links import repeat_share
from aftertaste.log.log import Log
from aftertaste.log.sampling import MOST_TRAINING_EVENTS, Sample
from aftertaste.log.source import Source
from aftertaste.papers.memory.plan import Names
from aftertaste.reading.read import LogLike
from aftertaste.reading.scanning import EVENT_BYTES, opened
from aftertaste.recommenders.diffusion.routes import largest_operator
from aftertaste.recommenders.methods import MethodLike, resolve
from aftertaste.recommenders.protocol import COMMON_REPEATS
from aftertaste.reporting.analyses import ANALYSES, findings
from aftertaste.reporting.sections import run_sections
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import (
    RunOptions,
    current_run,
    hold_memory,
    memory_limit,
    require_memory,
    running,
)
from aftertaste.runtime.progress import announce

_LEFT_OVER = 1.25  # not all that one analysis frees is used again by the next
_RETRAININGS = 5  # on each null, of a recommender that the user names
_MANY_EVENTS, _NULL_NETWORKS = 500_000, 5  # null networks of that size hardly differ
_ITEMS_IN_PAIRS = 2000  # the most chosen ones


def report(
    log: LogLike,
    *,
    method: MethodLike | None = None,
    by: By = None,
    split: SplitName | None = None,
    repeats: bool | None = None,
    target: Target = None,
    series: Names = None,
    strata: str | None = None,
    min_rating: float | None = None,
    min_events: int | None = None,
    ties: Ties = "random",
    replicates: int | None = None,
    paper: bool = False,
    exact: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Run every analysis that the log supports. `.save("report.html")` writes the page.

    Args:
        method: The recommender whose accuracy is split by cause. By default `recency`, or
            `mass-diffusion` for a log without order. One that you name is retrained on five draws
            of each null, not one, and evaluated beside the paper's five.
        by: Also give the answers for each segment: a column, an attribute, `activity`, or a period
            such as `month`.
        split: How `evaluate` and `attribute` hold events out. By default at random, and each
            user's last event.
        repeats: Whether users' own items are candidates. By default, where 5% of events or more
            are repeats, the advice and a second evaluation allow them.
        replicates: Null logs for `memory` and `structure`. By default 99 shuffles, and 19 networks
            or, above half a million events, 5.
        exact: Never work on a sample of users or items, however large the log. Otherwise, above
            20 million events, all but `describe`, `memory` and `pairs` use a sample of that size.

    The other options are those of `memory`, `structure` and `evaluate`.

    Returns:
        A result with each analysis in `parts` under its own name, or in `skipped` with the reason.
        `answers` has the headlines, and the summary the tests of `memory` and `structure`. All
        verdicts share one 5% chance of a false `present`.

    Raises:
        InputError: The log is empty, or an option is wrong.

    Example:
        >>> result = at.report(at.planted(users=40, items=30, events=400), replicates=5)
        >>> result.answers["question"].to_list()[:3]
        ['build', 'taste', 'order']
    """
    options: dict[str, Any] = {
        "split": split, "repeats": repeats, "target": target, "series": series, "strata": strata,
        "min_rating": min_rating, "min_events": min_events, "ties": ties, "replicates": replicates,
        "paper": paper, "exact": exact, "seed": seed,
    }  # fmt: skip
    naming = by, target, series, strata
    most_events = None if exact else MOST_TRAINING_EVENTS
    with running(**run):
        with opened(log, naming=naming, whole_for={"--exact": exact}) as source:
            if not len(source):
                raise InputError("The log has no events. Check the file and any filters.")
            check_by(source.ids, by)
            additive = _additive(source, by, most_events)
            found, skipped = run_sections({x: _section(x, source, options) for x in additive})
            hold_memory(sum(map(_table_bytes, found.values())), "The report's tables")
            sample = source.sample(seed, most_events, needs=_bytes_needed)
        del source  # so that a log which was read here is freed, and only the sample is held
        of_sample, unsupported = _on_sample(sample, method, by, options, without=additive)
    found |= of_sample
    parts = {name: found[name] for name in ("describe", *ANALYSES) if name in found}
    with_memory = ", the tests of memory" if by is None else ""
    opening = (
        f"The description{with_memory} and the pairs use the whole log. The other analyses use"
    )
    named = {} if method is None else {"method": resolve(method).name}
    tests = [parts[name].summary for name in ("memory", "structure") if name in parts]
    result = Result(
        "report",
        pl.concat(tests) if tests else pl.DataFrame(),
        settings={"paper": paper, "exact": exact, "ties": ties, "alpha": ALPHA, "seed": seed}
        | named,
        log=sample.outline,
        notes=sample.notes(opening),
        skipped=skipped | unsupported,
        parts=parts,
        inputs=sample.log.origin.files,
    )
    return decided(result, decide_report)


def _additive(source: Source, by: By, most_events: int | None) -> list[str]:
    """The analyses that add over parts. None if the log is small, as all then run side by side."""
    gathered = min(source.capacity(_bytes_needed), most_events or len(source))
    if source.n_parts == 1 and gathered >= len(source):
        return []
    return ["describe", "pairs"] + ["memory"] * (by is None)  # segments need one log in memory


def _table_bytes(result: Result) -> float:
    """Those of `memory` have rows for every user."""
    return sum(table.estimated_size() for table in (result.summary, *result.tables.values()))


def _on_sample(
    sample: Sample, method: MethodLike | None, by: By, options: dict[str, Any], without: list[str]
) -> tuple[dict[str, Result], dict[str, str]]:
    """Run the other analyses. Returns their results, and why any was skipped."""
    log = sample.log
    needed = _bytes_needed(len(log), log.n_items, options["exact"])
    require_memory(needed, f"A report on {len(log):,} events")
    sections = _sections(
        log, method, options | {"by": None if by is None else Segments.of(log, by)}
    )
    wanted = {name: each for name, each in sections.items() if name not in without}
    parts, skipped = run_sections(wanted, 1 if sample.note else _at_once(log, method, needed))
    return {name: sample.marked(part) for name, part in parts.items()}, skipped


def _at_once(log: Log, method: MethodLike | None, needed: float) -> int:
    """How many analyses may run together, each with its own working memory.

    On a huge log one fills the cores by itself. A user's model stays on the caller's thread.
    """
    if len(log) > MOST_TRAINING_EVENTS or (method is not None and is_own(resolve(method))):
        return 1
    return int(memory_limit() / 2 // (needed + largest_operator(log.n_items, len(log))))


def _bytes_needed(events: int, items: int, exact: bool = False) -> float:
    """Advice needs the most, until its sample is a small part of the log."""
    return max(_LEFT_OVER * advice_bytes(events, items, exact), EVENT_BYTES * events)


def _section(
    name: str, log: LogLike, options: dict[str, Any], **special: Any
) -> Callable[[], Result]:
    """The analysis gets the options that it takes, and its share of the 5%."""
    analysis, given = ANALYSES[name], options | {"top": _ITEMS_IN_PAIRS}
    taken = {
        key: value for key, value in given.items() if value is not None and analysis.takes(key)
    }
    if analysis.alpha_share:
        taken["alpha"] = round(ALPHA * analysis.alpha_share, 6)
    return partial(analysis.run, log, **taken | special)


def _announced(advise: Callable[[], Result]) -> Result:
    """The decision is known long before the rest of a report."""
    advice = advise()
    announce(f"{findings(advice)[0].short} The evidence follows.", current_run().progress)
    return advice


def _sections(
    log: Log, method: MethodLike | None, options: dict[str, Any]
) -> dict[str, Callable[[], Result]]:
    """Every analysis of a report on this log, by name, ready to be run."""
    given = {name: value for name, value in options.items() if value is not None}
    own = [] if method is None else [resolve(method)]
    last = "random" if log.order == "none" else "leave-last-out"
    special: dict[str, dict[str, Any]] = {
        "evaluate": {
            "methods": [*PAPER_METHODS, *(m for m in own if m.name not in PAPER_METHODS)],
            "split": given.get("split", "random"),
            "repeats": given.get("repeats", False),
        },
        "repeats": {"split": given.get("split", last), "repeats": True},
        "attribute": {
            "methods": own or ["mass-diffusion" if log.order == "none" else "recency"],
            "replicates": _RETRAININGS if own else 1,  # no answer rests on the default model
        },
    }
    if not given.keys() & {"replicates", "by"} and len(log) > _MANY_EVENTS:
        special["structure"] = {"replicates": _NULL_NETWORKS}
    sections = {
        name: _section(name, log, options, **special.get(name, {}))
        for name, analysis in ANALYSES.items()
        if analysis.alpha_share is not None
    }
    sections["describe"] = _section("describe", log, options)
    sections["advise"] = partial(_announced, sections["advise"])
    if "repeats" in given or repeat_share(log) < COMMON_REPEATS:
        del sections["repeats"]
    return sections
