"""A test set that the caller has cut, checked against the log that is trained on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from aftertaste.holdout.targets import with_kinds
from aftertaste.holdout.tasks import SplitName
from aftertaste.log.clock import NEVER, earliest_times, latest_times, time_span
from aftertaste.log.ids import Index
from aftertaste.log.links import repeat_share
from aftertaste.log.log import NO_TIME, Log
from aftertaste.reading.alignment import align
from aftertaste.reading.events import keep
from aftertaste.reading.options import Scan
from aftertaste.reading.read import LogLike, as_log
from aftertaste.reading.side_events import read_side_events
from aftertaste.recommenders.protocol import COMMON_REPEATS
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError
from aftertaste.serving.inputs import are_sessions

_ABOUT_ONE = 1.5  # test events a user
_NEARLY_ALL = 0.9
_BEYOND_CHANCE = 1e-6


@dataclass(frozen=True, eq=False)
class GivenTest:
    """Both logs in one numbering. The catalogue is their union."""

    log: Log
    test: Log

    @classmethod
    def of_later_events(cls, source: LogLike, log: Log, kind_column: str | None) -> "GivenTest":
        """For a trained model, whose events are `log`. The users may all be new."""
        if isinstance(source, Scan) and isinstance(source.source, Log):
            source = as_log(source)
        test = source
        if not isinstance(source, Log):
            test = read_side_events(source, log, Index(log.item_ids))
            if len(test) and ("user" not in test.origin.roles or are_sessions(test, log)):
                raise InputError(
                    "The later events name no user of the model's kind. Give them a column of "
                    "users, as the model's log had."
                )
        if not len(test):
            raise InputError("There is no later event to score the model on." + _left_out(test))
        if (log.item_numbers((test := test.compact()).item_ids) < 0).all():
            raise InputError(
                "The later events have no item in common with the model. Check that they write "
                "ids as its log did, and that their user and item columns are not exchanged."
            )
        log, test = joined(log, with_kinds(test, kind_column))
        trained_on = _rows_of_the_log(log, test)
        if 2 * np.count_nonzero(trained_on) > len(test):
            raise InputError(
                f"The model has {np.count_nonzero(trained_on):,} of these {len(test):,} events "
                "already. Give it events that came after its training, or name its method to "
                "evaluate that on this log."
            )
        return cls(log, keep(test, ~trained_on, "known to the model"))

    @classmethod
    def read(cls, source: LogLike, log: Log) -> "GivenTest":
        test = source
        if not isinstance(source, Log):
            test = read_side_events(source, log, Index(log.item_ids))
            if len(test) and "user" not in test.origin.roles:
                raise InputError(
                    "--test names no user, so its events continue no history of the log. Give it "
                    "a column of users or, if it holds new sessions, give --split every-prefix."
                )
        if not len(test):
            raise InputError("--test has no event." + _left_out(test))
        known = log
        log, test = joined(log, test if isinstance(source, Log) else test.compact())
        _check_overlap(known, test)
        trained_on = _rows_of_the_log(log, test)
        if 2 * np.count_nonzero(trained_on) > len(test):
            raise InputError(
                f"{np.count_nonzero(trained_on):,} of the {len(test):,} rows of --test are rows of "
                "the log, so models would be trained on their test. Take them out of the log, or "
                "leave out --test and name a --split."
            )
        return cls(log, keep(test, ~trained_on, "a row of the log"))

    @property
    def precedes_training(self) -> bool:
        """Whether nearly all its events come before their user's first in the log."""
        log, test = self.log, self.test
        if log.time is None or test.time is None or log.order != test.order:
            return False
        timed = log.time != NO_TIME
        first = earliest_times(log.user[timed], log.time[timed], log.n_users)
        compared = (test.time != NO_TIME) & (first[test.user] < NEVER)
        before = (test.time < first[test.user])[compared]
        return bool(len(before) and before.mean() >= _NEARLY_ALL)

    @property
    def resembled_split(self) -> SplitName:
        """How it was most likely cut, so that a model can tune itself on the same task."""
        log, test = self.log, self.test
        single = len(test) <= _ABOUT_ONE * np.count_nonzero(test.links.user_degrees)
        if log.order == "none":
            return "random"
        if log.time is None or test.time is None:
            return "leave-last-out" if single else "random"
        timed = test.time != NO_TIME
        if timed.any() and time_span(test.time)[0] >= time_span(log.time)[1]:
            return "global-time"
        latest = latest_times(log.user, log.time, log.n_users)
        if np.mean(test.time >= latest[test.user]) < _NEARLY_ALL:
            return "random"
        return "leave-last-out" if single else "leave-last-session-out"


def _rows_of_the_log(log: Log, test: Log) -> Bools:
    """Those with the same time, or all if they are more of the log's pairs than repeats explain.

    The test's times may be missing, or have been cut to the minute or the day.
    """
    linked = log.links.find(test.user, test.item) >= 0
    if not linked.any():
        return linked
    same, may_be_copy = np.zeros(len(test), bool), True
    if log.time is not None and test.time is not None and log.order == test.order:
        same = test.rows_in(log)
        latest = latest_times(log.user, log.time, log.n_users)
        may_be_copy = bool((test.time <= latest[test.user]).all())
    if may_be_copy and linked.all():
        share = repeat_share(log)
        return same | (share < COMMON_REPEATS or share ** len(test) < _BEYOND_CHANCE)
    return same


def _left_out(test: Log) -> str:
    return "".join(f" Left out for {x}: {rows:,}." for x, rows in test.origin.left_out.items())


def _check_overlap(log: Log, numbered: Log) -> None:
    for side, numbers, known in (
        ("item", numbered.item, log.n_items), ("user", numbered.user, log.n_users)
    ):  # fmt: skip
        if numbers.min(initial=known) >= known:
            raise InputError(
                f"--test has no {side} in common with the log. Check that both files write ids "
                "alike, and that their user and item columns are not exchanged."
            )


def joined(log: Log, test: Log) -> tuple[Log, Log]:
    """Both in one numbering, whose users and items are their union."""
    numbered = align(test, log)
    attributes = numbered.item_attributes
    if test.item_attributes.width:  # which also describe the items that only the test has
        rows = pl.repeat(None, numbered.n_items, dtype=pl.Int64, eager=True)
        rows.scatter(numbered.item_numbers(test.item_ids), np.arange(test.n_items))
        columns = attributes.to_dict()
        for values in test.item_attributes.select(pl.all().gather(rows)):
            columns[values.name] = columns.get(values.name, values).fill_null(values)
        attributes = pl.DataFrame(columns)
    log = replace(log, user_ids=numbered.user_ids, item_ids=numbered.item_ids)
    return replace(log, item_attributes=attributes), replace(numbered, item_attributes=attributes)
