"""A holdout as the literature makes it, and as any recommender can take it: one request a user.

Each user is asked once, after all their training events, and the held-out links are the *probe*.
The events are chosen by `cuts`, as they are for a `Holdout`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from aftertaste.holdout import cuts
from aftertaste.holdout.requests import Requests
from aftertaste.holdout.targets import Target, target_events, target_items
from aftertaste.holdout.tasks import TASK_OF_SPLIT, SplitName, Task
from aftertaste.log.columns import Columns
from aftertaste.log.histories import Histories, Ties
from aftertaste.log.links import Links, first_events
from aftertaste.log.log import NO_TIME, Log
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, starts_of
from aftertaste.runtime.errors import InputError, Unsupported, check_between, check_choice
from aftertaste.runtime.options import hold_memory
from aftertaste.runtime.streams import generator


@dataclass(frozen=True)
class Rule:
    """How to split. The fields are the options of the same names."""

    split: SplitName = "random"
    probe_share: float = 0.1
    target: Target = None
    repeats: bool = False
    min_rating: float | None = None
    ties: Ties = "random"

    def __post_init__(self) -> None:
        check_choice("--split", self.split, get_args(SplitName))
        check_choice("--ties", self.ties, get_args(Ties))
        check_between("--probe-share", self.probe_share, 0, 1)
        if self.probe_share in (0, 1):
            raise InputError("--probe-share must be above 0 and below 1, such as 0.1.")

    def task(self, k: int) -> Task:
        """What models are told about how they will be scored."""
        return Task(self.repeats, self.ties, self.split, k, self.target)


@dataclass(frozen=True, eq=False)
class Split:
    """Both parts keep the whole log's numbers for users and items.

    The probe has a *row* for each user or, in a replay, for each request.
    """

    train: Log
    probe: Links
    sources: Int32s  # each probe link's first event, in the log that it came from
    repeats: bool  # whether the probe may hold training links
    repeated: int  # held-out events that repeat a training link, whether ranked or not
    held: Int32s  # all the events behind the probe, before any sampling of users
    candidates: Bools | None = None  # the items that are ranked, if a target rules others out
    requests: Requests | None = None  # of a replay, on a log whose rows lie in their order

    @property
    def users(self) -> Int32s:
        """The user of each row. They never fall."""
        if self.requests is None:
            return np.arange(self.probe.n_users, dtype=np.int32)
        return self.requests.user

    def is_own(self, row: Int32s, item: Int32s) -> Bools:
        """Whether each item is in the history of the row beside it."""
        if self.requests is None:
            return self.train.links.find(row, item) >= 0
        histories, stop = self.requests.histories, self.requests.stop
        link = histories.log.links.find(self.users[row], item)
        return (link >= 0) & (first_events(histories.log)[link] < histories.rows[stop[row]])

    def own_counts(self, among: Bools | None = None) -> Int64s:
        """How many items, or how many of these, each row's history has."""
        if self.requests is None:
            train = self.train.links
            if among is None:
                return train.user_degrees
            return np.diff(starts_of(among[train.items])[train.starts])
        histories, stop = self.requests.histories, self.requests.stop
        first = np.zeros(len(histories.log), bool)
        first[first_events(histories.log)] = True
        if among is not None:
            first &= among[histories.log.item]
        before = starts_of(first[histories.rows])
        return before[stop] - before[stop - self.requests.lengths]

    def of_users(self, chosen: Bools) -> "Split":
        """The same training log, with the probe of some users only."""
        probe, kept = self.probe.only_users(chosen)
        return replace(self, probe=probe, sources=self.sources[kept])


def hold_for_splits(log: Log, copies: int) -> None:
    """Set aside the memory of the log, of so many training logs, and of all their networks."""
    hold_memory((1 + copies) * (log.nbytes + 4 * len(log)), f"Splitting {len(log):,} events")


def split_log(log: Log, rule: Rule, *, seed: int = 0, bare: bool = False) -> Split:
    """Training events come in each user's order, or with `bare`, as users and items alone."""
    linking = linking_events(log, rule.min_rating)
    scored = linking & target_events(log, rule.target)
    histories = None
    if rule.split == "every-prefix":
        raise Unsupported("Only evaluate can ask at every prefix. Use another --split.")
    if rule.split == "random":
        random = generator(seed, "split")
        withheld = cuts.at_random(log, scored, rule.probe_share, random, repeats=rule.repeats)
    elif rule.split == "global-time":
        [moment] = moments(log, rule, 1)
        return split_at(log, rule, moment, seed=seed, bare=bare)
    else:
        histories = Histories.of(log, ties=rule.ties, seed=seed)
        withheld = _last_of_each_user(histories, linking, scored, rule.split)
    train = _training_log(log, linking & ~withheld, rule.ties, seed, bare, histories)
    split = _paired(train, log, withheld & scored, rule.repeats)
    return replace(split, candidates=target_items(log, rule.target))


def split_at(
    log: Log, rule: Rule, since: int, until: int | None = None, *, seed: int = 0, bare: bool = False
) -> Split:
    """Train on what came before `since`, and predict the events from then up to `until`."""
    assert log.time is not None
    linking = linking_events(log, rule.min_rating)
    scored = linking & target_events(log, rule.target) & (log.time >= since)
    if until is not None:
        scored &= log.time < until
    train = _training_log(log, linking & (log.time < since), rule.ties, seed, bare)
    split = _paired(train, log, scored, rule.repeats)
    return replace(split, candidates=target_items(log, rule.target))


def moments(log: Log, rule: Rule, folds: int) -> list[int]:
    """When each of the last `folds` stretches opens. Each holds a `probe_share` of the targets."""
    if log.time is None:
        raise Unsupported(
            "--split global-time needs times, and this log has none. Name the column with "
            "--time, or use another --split."
        )
    if folds * rule.probe_share >= 1:
        raise InputError(
            f"{folds} folds of {rule.probe_share:.0%} each leave nothing to train on. Lower "
            "--splits or --probe-share."
        )
    scored = scored_events(log, rule)
    times = log.time[scored & (log.time != NO_TIME)]
    if not len(times):
        raise Unsupported("No event that could be predicted has a time. Use another --split.")
    return cuts.cut_times(times, rule.probe_share, folds)


def scored_events(log: Log, rule: Rule) -> Bools:
    """Those that may be predicted: they make a link, and meet the target."""
    return linking_events(log, rule.min_rating) & target_events(log, rule.target)


def given_split(log: Log, test: Log, rule: Rule, *, seed: int = 0, bare: bool = False) -> Split:
    """Train on `log` and predict `test`. They must number users and items alike."""
    train = _training_log(log, linking_events(log, rule.min_rating), rule.ties, seed, bare)
    scored = scored_events(test, rule)
    split = _paired(train, test, scored, rule.repeats)
    return replace(split, candidates=target_items(log, rule.target, test))


def in_history_order(log: Log, ties: Ties = "random", seed: int = 0) -> Log:
    """The log as a model should see it: each user's rows in order, with ties settled by `ties`.

    A model that sorts by time must not find the file's order, often by item, among the ties.
    """
    if log.order == "none" or (log.time is None and (log.user[1:] >= log.user[:-1]).all()):
        return log
    return log.take(history_order(log, ties, seed))


def history_order(log: Log, ties: Ties, seed: int) -> Int32s:
    """The log's rows, user after user and earliest first."""
    return _ordered_events(log, Histories.of(log, ties=ties, seed=seed))


def linking_rows(log: Log, rule: Rule, seed: int) -> Int32s:
    """Those of `history_order` that make links."""
    rows = history_order(log, rule.ties, seed)
    return rows[linking_events(log, rule.min_rating)[rows]]


def repeats_note(repeated: int, repeats: bool) -> Iterator[str]:
    if repeated and not repeats:
        yield (
            f"{repeated:,} held-out events repeat a training link, and are not ranked. "
            "--repeats ranks them."
        )


def log_of_links(like: Log, links: Links) -> Log:
    """A log with one event for each link, which shares their memory."""
    log = replace(_pairs_only(like), user=links.users(), item=links.items)
    vars(log)["links"] = links  # or it would be worked out again
    return log


def _pairs_only(log: Log) -> Log:
    """The log without ratings, times and columns, which would cost memory in every copy."""
    return replace(
        log, rating=None, time=None, order="none", columns=Columns(), session_column=None
    )


def _training_log(
    log: Log, kept: Bools, ties: Ties, seed: int, bare: bool, histories: Histories | None = None
) -> Log:
    if bare:
        train = _pairs_only(log).take(kept)
        return log_of_links(log, train.links) if len(train.links) == len(train) else train
    if log.order == "none":
        return log.take(kept)
    events = _ordered_events(log, histories or Histories.of(log, ties=ties, seed=seed))
    return log.take(events[kept[events]])


def _ordered_events(log: Log, histories: Histories) -> Int32s:
    """Events without a time come first."""
    if log.time is None or len(histories.rows) == len(log):
        return histories.rows
    return np.append(np.flatnonzero(log.time == NO_TIME).astype(np.int32), histories.rows)


def _paired(train: Log, source: Log, scored: Bools, repeats: bool) -> Split:
    held = np.flatnonzero(scored).astype(np.int32)
    if not len(train) or not len(held):
        raise Unsupported(
            f"The split leaves {len(train):,} events to train on and {len(held):,} to predict. "
            "Use a larger log, another --split, or a lower --min-rating."
        )
    repeated = train.links.find(source.user[held], source.item[held]) >= 0
    if repeated.all() and not repeats:
        raise Unsupported(
            "Every held-out event repeats an item that its user has in training, so there is "
            "nothing new to predict. Use --repeats to rank users' own items too."
        )
    held = held if repeats else held[~repeated]
    probe = replace(_pairs_only(source), time=source.time).take(held)
    return Split(train, probe.links, held[first_events(probe)], repeats, int(repeated.sum()), held)


def linking_events(log: Log, min_rating: float | None) -> Bools:
    if min_rating is None or log.rating is None:
        return np.ones(len(log), bool)
    return ~(log.rating < min_rating)


def _last_of_each_user(histories: Histories, linking: Bools, scored: Bools, split: str) -> Bools:
    visits, rows = TASK_OF_SPLIT[split] == "next-visit", histories.rows
    if visits and histories.visit is None:
        raise Unsupported(
            "The log shows no sessions: it has neither clock times nor a session column. "
            "Name one with --time or --session."
        )
    withheld = np.zeros(len(linking), bool)
    withheld[rows] = cuts.last_steps(histories, scored[rows], visits=visits, known=linking[rows])
    return withheld
