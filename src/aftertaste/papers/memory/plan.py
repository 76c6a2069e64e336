"""What a memory analysis will compute: its options, checked against the log and resolved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args

import numpy as np
import polars as pl

from aftertaste.inference.loop import why_unsupported
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.nulls.null import Data, Null
from aftertaste.nulls.registry import ORDER_NULLS, NullLike, as_nulls
from aftertaste.nulls.shuffle import NO_SESSIONS
from aftertaste.papers.memory.numeric_columns import ambiguity, is_numeric
from aftertaste.runtime.arrays import Bools, Int64s
from aftertaste.runtime.errors import InputError, Unsupported, check_choice, check_count

Names: TypeAlias = str | Sequence[str] | None

MIN_EVENTS = 20
PAPER_MIN_EVENTS = 100
REPLICATES = 99
BUILT_IN_SERIES = ("rating", "quality", "residual", "popularity")
_NO_RATINGS = "The log has no ratings. If it should have, name their column with --rating."

_MOST_ATTRIBUTES = 4  # among the default series
_MOSTLY = 0.9  # a share: of events in `shortest_history`, and of items in `_groups_items`
_FEWEST_EVENTS = 3  # for a correlation, or a neighbour and a decoy
_LONGEST_COUNTED = 1000  # events of one history, so that a bot cannot set the default


@dataclass(frozen=True, kw_only=True)
class MemoryPlan:
    """Everything that a block's summary depends on, besides its users and the global stats."""

    series: tuple[str, ...]  # of numbers
    categories: tuple[str, ...]  # series of labels
    nulls: tuple[Null, ...]
    has_sessions: bool
    min_events: int
    ties: Ties
    replicates: int
    strata: str | None
    paper: bool
    core: bool
    exact: bool
    seed: int

    def has_null(self, name: str) -> bool:
        return any(null.name == name for null in self.nulls)

    def settings(self) -> dict[str, Any]:
        """The options, as a result records them."""
        options = vars(self) | {"nulls": [null.name for null in self.nulls]}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in options.items()}

    @property
    def needs_items(self) -> bool:
        return not self.core or not {"quality", "residual", "popularity"}.isdisjoint(self.series)

    @property
    def has_preferences(self) -> bool:
        """Whether both of the paper's series are there, as its biases and anchoring need."""
        return not self.core and {"rating", "quality"} <= set(self.series)

    @property
    def main_series(self) -> tuple[str, ...]:
        """The paper's two, or else the first: those that get examples and tail fits."""
        return tuple(n for n in self.series if n in ("rating", "quality")) or self.series[:1]


def make_plan(
    log: Log,
    *,
    series: Names = None,
    categories: Names = None,
    nulls: NullLike | None = None,
    min_events: int | None = None,
    ties: Ties = "random",
    replicates: int | None = None,
    strata: str | None = None,
    paper: bool = False,
    core: bool = False,
    exact: bool = False,
    seed: int = 0,
) -> tuple[MemoryPlan, dict[str, str]]:
    """The plan for `memory`'s options, and what it must leave out, with the reasons."""
    if min_events is None:
        min_events = PAPER_MIN_EVENTS if paper else MIN_EVENTS
    replicates = REPLICATES if replicates is None else replicates
    check_count("--min-events", min_events)
    check_count("--replicates", replicates, least=2)
    check_count("--seed", seed, least=0)
    check_choice("--ties", ties, get_args(Ties))
    if strata is not None:
        if not isinstance(strata, str):
            raise InputError(f"--strata must be a column's name; got {type(strata).__name__}.")
        log.column(strata)
    numeric, labelled = _choose_series(log, series, categories, core)
    columns = (log.column(name) for name in numeric if not is_built_in(log, name))
    doubts = {column.name: doubt for column in columns if (doubt := ambiguity(column))}
    if doubts and series:
        raise InputError(" ".join(doubts.values()))
    numeric = tuple(name for name in numeric if name not in doubts)
    wanted = as_nulls(nulls or ("user" if core else ORDER_NULLS))
    if log.order == "none":
        raise Unsupported(log.origin.no_order or "The log does not record the order of events.")

    has_sessions = log.order == "time" or log.session_column is not None
    reasons = {null: why_unsupported(null, Data(log)) for null in wanted}
    possible = tuple(null for null in wanted if not reasons[null])
    if not possible:
        raise Unsupported(str(reasons[wanted[0]]))
    skipped = {f"The series {name!r}": reason for name, reason in doubts.items()}
    for null, reason in reasons.items():
        if reason == NO_SESSIONS:
            skipped["Memory within and across sessions"] = reason
        elif reason:
            skipped[f"The {null.name} null"] = reason
    if log.rating is None and not core:
        skipped["Ratings, quality and anchoring"] = _NO_RATINGS
    plan = MemoryPlan(
        series=numeric, categories=labelled, nulls=possible, has_sessions=has_sessions,
        min_events=int(min_events), ties=ties, replicates=int(replicates), strata=strata,
        paper=bool(paper), core=bool(core), exact=bool(exact), seed=int(seed),
    )  # fmt: skip
    return plan, skipped


def eligible_users(lengths: Int64s, plan: MemoryPlan) -> Bools:
    """Whether each history is long enough to be analysed. At least one must be."""
    eligible = lengths >= plan.min_events
    if not eligible.any():
        cure = " Lower --min-events; M needs at least 3." if plan.min_events > 3 else ""
        raise Unsupported(
            f"No user has {plan.min_events:,} or more events in order, so there is no history to "
            f"analyse.{cure}"
        )
    return eligible


def shortest_history(lengths: Int64s) -> int:
    """The default of --min-events: 20 if that keeps half of the events, or what keeps 90%."""
    usable = np.sort(np.minimum(lengths[lengths >= _FEWEST_EVENTS], _LONGEST_COUNTED))[::-1]
    if not len(usable):
        return _FEWEST_EVENTS
    if 2 * usable[usable >= MIN_EVENTS].sum() >= usable.sum():
        return MIN_EVENTS
    return int(usable[np.searchsorted(np.cumsum(usable), _MOSTLY * usable.sum())])


def _choose_series(
    log: Log, series: Names, categories: Names, core: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The series of numbers, and those of labels."""
    labelled = _listed("--category", categories)
    wanted = _listed("--series", series) or _default_series(log, core)
    columns = [*log.columns.columns, *log.item_attributes.columns]
    for name in labelled:
        log.column(name)
    numeric = []
    for name in wanted:
        check_choice("--series", name, [*BUILT_IN_SERIES, *columns])
        if name in ("rating", "quality", "residual") and log.rating is None and name not in columns:
            raise Unsupported(f"The {name} series needs ratings. {_NO_RATINGS}")
        if name not in labelled and (is_built_in(log, name) or is_numeric(log.column(name))):
            numeric.append(name)
    rest = [name for name in (*wanted, *labelled) if name not in numeric]
    return tuple(numeric), tuple(dict.fromkeys(rest))


def is_built_in(log: Log, name: str) -> bool:
    """A built-in series hides a column of the same name, if the log can give it."""
    return name == "popularity" or (name in BUILT_IN_SERIES and log.rating is not None)


def _default_series(log: Log, core: bool) -> tuple[str, ...]:
    built_in = BUILT_IN_SERIES if log.rating is not None else ("popularity",)
    if core:
        return built_in[:1]
    attributes = [
        column.name
        for column in log.item_attributes.iter_columns()
        if column.name not in BUILT_IN_SERIES and (is_numeric(column) or _groups_items(column))
    ]
    return (*built_in, *attributes[:_MOST_ATTRIBUTES])


def _groups_items(column: pl.Series) -> bool:
    """Genres do; titles do not."""
    given = column.drop_nulls()
    return 1 < given.n_unique() < _MOSTLY * len(given)


def _listed(option: str, names: Names) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else names or ()
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise InputError(f"{option} must be a name or a list of names; got {names!r}.")
    return tuple(dict.fromkeys(listed))
