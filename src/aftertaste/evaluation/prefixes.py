"""The protocol of session benchmarks: sessions are held out whole, and each event of theirs but the
first is predicted from those before it. Each of the log's users is taken for one session.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.evaluation.given_test import joined
from aftertaste.holdout.requests import Requests
from aftertaste.holdout.splits import Rule, Split, linking_rows, scored_events
from aftertaste.holdout.targets import kind_column, target_items, with_kinds
from aftertaste.log.clock import earliest_times
from aftertaste.log.histories import Histories
from aftertaste.log.ids import Index, as_text
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.reading.read import LogLike, read
from aftertaste.reading.side_events import read_side_events
from aftertaste.reading.sources.opening import locate, name_of
from aftertaste.runtime.arrays import Int32s, Int64s, opens
from aftertaste.runtime.errors import InputError, Unsupported
from aftertaste.runtime.streams import generator

_COLUMNS = ["prefix", "target"]


@dataclass(frozen=True, eq=False)
class HeldOutSessions:
    """Sessions to train on and to predict, in one numbering. No session is in both logs."""

    log: Log
    test: Log
    last_only: bool = False  # whether each test session is one prefix, with its target

    @classmethod
    def cut(cls, log: Log, share: float, seed: int) -> "HeldOutSessions":
        """The sessions that start last or, without times, some at random."""
        starts = generator(seed, "split").permutation(log.n_users)
        if log.time is not None and log.order == "time":
            starts = earliest_times(log.user, log.time, log.n_users)
        held = (starts >= np.quantile(starts[np.unique(log.user)], 1 - share))[log.user]
        return cls(log.take(~held), log.take(held))

    @classmethod
    def given(cls, source: LogLike, log: Log) -> "HeldOutSessions":
        """Further sessions, whatever their ids, or a table with the columns `prefix target`."""
        test = prefixes = read_prefixes(source)
        if test is None:
            test = (
                source
                if isinstance(source, Log)
                else read_side_events(source, log, Index(log.item_ids))
            )
        if (log.item_numbers((test := test.compact()).item_ids) < 0).all():
            raise InputError("--test has no item in common with the log. Write ids alike in both.")
        named = replace(test, user_ids="test " + test.user_ids)
        kinds = {role: kind for role, kind in log.id_types.items() if role != "user"}
        return cls(*joined(replace(log, id_types=kinds), named), last_only=prefixes is not None)

    def split(self, rule: Rule, seed: int) -> Split:
        log, test = self.log, self.test
        if "none" in (log.order, test.order):
            raise Unsupported("--split every-prefix needs the order of each session's events.")
        train, rows = log.take(linking_rows(log, rule, seed)), linking_rows(test, rule, seed)
        events = with_kinds(test, kind_column(test, rule.target)).take(rows)
        histories, opening = Histories.as_they_lie(events), opens(events.user)
        asked = ~opening & scored_events(test, rule)[rows][histories.rows]
        stop = np.flatnonzero(asked & np.roll(opening, -1) if self.last_only else asked)
        split = _asking(train, histories, stop, rows, rule)
        own = split.is_own(split.probe.users(), split.probe.items)
        if not rule.repeats:
            split = _asking(train, histories, stop[~own], rows, rule)
        if not len(train) or not len(split.probe):
            raise Unsupported(
                f"The split leaves {len(train):,} events to train on and {len(split.probe):,} to "
                "predict. It needs sessions of two events or more."
            )
        candidates = target_items(log, rule.target, test)
        return replace(split, repeated=int(own.sum()), candidates=candidates)


def read_prefixes(source: Any) -> Log | None:
    """A session for each row, if the source has just the columns `prefix` and `target`."""
    source, table = source.source if isinstance(source, Scan) else source, None
    with suppress(InputError):  # it is read again as events, which explains what is wrong
        table = None if isinstance(source, Log) else locate(source, ReadOptions()).open()
    if table is None or sorted(table.sample.columns) != _COLUMNS:
        return None
    prefix, target = pl.concat(batch.cells for batch in table.batches(_COLUMNS)).select(_COLUMNS)
    if not prefix.dtype.is_nested():
        prefix = as_text(prefix).str.extract_all(r"""[^\s,\[\]'"]+""")
    items = pl.concat_list(prefix.cast(pl.List(pl.String)), as_text(target).str.strip_chars())
    if len(empty := target.is_null().arg_true()):
        raise InputError(f"Row {empty[0] + 1:,} of --test has no target.")
    events = pl.select(item=items).with_row_index("user", 1).explode("item").with_row_index("step")
    log = read(events, user="user", item="item", time="step")
    return replace(log, origin=replace(log.origin, name=name_of(source)))


def _asking(train: Log, histories: Histories, stop: Int64s, rows: Int32s, rule: Rule) -> Split:
    """A request before each position `stop`. `histories` were made of the test's `rows`."""
    requests = Requests.after(histories, histories.user[stop], stop, in_visit=True)
    targets = Links(np.arange(len(stop) + 1), histories.item[stop], train.n_items)
    sources = rows[histories.rows[stop]]
    return Split(train, targets, sources, rule.repeats, 0, sources, requests=requests)
