"""A block of users' histories, with their series: all that a sequence task ever looks at."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from aftertaste.inference.statistic import Statistic
from aftertaste.inference.sums import ratio
from aftertaste.inference.verdicts import MEMORY_BAND
from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.log.summaries import SparseSums
from aftertaste.nulls.null import Data
from aftertaste.nulls.strata import event_strata
from aftertaste.papers.memory.categories import Categories
from aftertaste.papers.memory.numeric_columns import series_numbers
from aftertaste.papers.memory.plan import MemoryPlan, is_built_in
from aftertaste.papers.memory.series import (
    Repeats,
    Series,
    first_places,
)
from aftertaste.runtime.arrays import (
    Arrays,
    Float64s,
    Int32s,
    Int64s,
    starts_of,
)
from aftertaste.runtime.streams import hash_ids


@dataclass(frozen=True, eq=False)
class GlobalStats:
    """What a block must know of the whole log."""

    items: Float64s | None = None  # a column an item: users, sum of ratings, number of ratings
    rating_span: float = 1.0  # the highest rating less the lowest
    window_edges: Int64s | None = None  # the times between the windows
    window_means: Mapping[str, Float64s] = field(default_factory=dict)  # by series
    item_effects: Float64s | None = None  # a column an item; see `anchoring`

    def of_items(self, items: Int32s) -> "GlobalStats":
        """For a log that has only these items."""
        sums, effects = (
            None if x is None else x[:, items] for x in (self.items, self.item_effects)
        )
        return replace(self, items=sums, item_effects=effects)


class Block(Data):
    """Some users' `histories`, and the series and strata that run beside them."""

    def __init__(self, log: Log, plan: MemoryPlan, global_stats: GlobalStats) -> None:
        """`log` has one user's events after another's."""
        super().__init__(log, plan.seed, plan.ties, event_strata(log, plan.strata))
        self.plan, self.global_stats = plan, global_stats
        histories = self.histories
        strata = event_strata(log, self.strata)
        self.history_strata = None if strata is None else strata[histories.rows]
        # `same_item` always knows the repeats; `repeats` are those that the series leave out.
        self.same_item = Repeats.of(histories.starts, histories.item)
        self.repeats = Repeats.ignored(log.n_users) if plan.paper else self.same_item
        self.series = {
            name: Series(histories.starts, values[histories.rows], self.repeats)
            for name, values in self._values()
        }

    def __len__(self) -> int:
        return len(self.histories)

    def with_log(self, log: Log) -> "Block":
        return Block(log, self.plan, self.global_stats)

    @property
    def n_users(self) -> int:
        return self.log.n_users

    def by_row(self, sums: Float64s) -> Float64s:
        """Sums with a column for each place in the histories, moved to the log's rows."""
        moved = np.zeros((len(sums), len(self.log)))
        for row, values in zip(moved, sums, strict=True):
            row[self.histories.rows] = values
        return moved

    def categories(self, name: str) -> Categories:
        return self.once(Block._categories, name)

    def _categories(self, name: str) -> Categories:
        texts = self._column(name).cast(pl.String).fill_null("")
        labels = hash_ids(texts) * (texts != "").to_numpy()
        return Categories(self.histories.starts, labels[self.histories.rows], self.repeats)

    def _values(self) -> Iterator[tuple[str, Float64s]]:
        """Each series' values, in the order of the log's rows."""
        log, names = self.log, self.plan.series
        built_in = {} if log.rating is None else {"rating": log.rating}
        if self.global_stats.items is not None:
            choosers, total, raters = self.global_stats.items
            built_in["popularity"] = choosers[log.item]
            if log.rating is not None and not {"quality", "residual"}.isdisjoint(names):
                quality = self._quality(log.rating, total[log.item], raters[log.item])
                residual = log.rating - quality
                residual[np.isclose(quality, log.rating, rtol=1e-12, atol=0)] = 0
                built_in |= {"quality": quality, "residual": residual}
        for name in names:
            if is_built_in(log, name):
                yield name, built_in[name]
            else:
                yield name, series_numbers(self._column(name)).to_numpy()

    def _quality(self, rating: Float64s, total: Float64s, raters: Float64s) -> Float64s:
        """Each event's item's mean rating, without the user's own unless under `paper`."""
        if self.plan.paper:
            return ratio(total, raters)
        link = first_places(user_starts(self.log), self.log.item)  # equal for a user's repeats
        own_total = np.bincount(link, np.nan_to_num(rating), len(link))[link]
        own_count = np.bincount(link, ~np.isnan(rating), len(link))[link]
        return ratio(total - own_total, raters - own_count)

    def _column(self, name: str) -> pl.Series:
        column = self.log.column(name)
        return column if name in self.log.columns else column.gather(self.log.item)


@dataclass(frozen=True, eq=False)
class Context:
    """What a sequence statistic knows of the whole log when it gives its answer."""

    plan: MemoryPlan
    global_stats: GlobalStats
    totals: Arrays
    sample: Block | None  # a seeded sample of whole histories; None under `core`


class SequenceStatistic(Statistic[Block]):
    """A statistic of `memory`. Its context is a `Context`.

    Attributes:
        on_sample: Whether it is measured once on the seeded sample of users, because its sums do
            not add over blocks.
        in_core: Whether it is computed under `core` too.
    """

    band, reads_order = MEMORY_BAND, True
    on_sample: bool = False
    in_core: bool = False


def user_starts(log: Log) -> Int64s:
    """Where each user's rows start, in a log that has one user's after another's."""
    return starts_of(count(log.user, log.n_users))


def item_sums(name: str, items: Int32s, rows: list[Float64s], n_items: int) -> Arrays:
    """Each row's sum by item, as entries of a summary. Items whose first sum is 0 are left out."""
    sums = np.array([np.bincount(items, row, n_items) for row in rows], float)
    touched = np.flatnonzero(sums[0])
    return SparseSums(touched, sums[:, touched]).named(name)
