"""Asking trained models as `Model.recommend` does, and keeping where the targets were ranked.

Each request becomes one user of a small log, which holds its history less the items that the model
lacks. The best-seller list answers a request without a history, unless the model knows better. An
item that the user has rated too low is *barred*. A target that cannot be listed is a miss, and
ranks last.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from aftertaste.evaluation.metrics import candidates_in_group
from aftertaste.holdout.requests import Requests
from aftertaste.holdout.splits import Split
from aftertaste.log.grouping import count, expand
from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.reading.alignment import align
from aftertaste.recommenders.methods import Method, resolve
from aftertaste.recommenders.protocol import HistoryRecommender, Recommender
from aftertaste.recommenders.ranking.engine import UNLISTED, Fitted, Ranking
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.results.wording import listed
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, blocks_of, ranges, starts_of
from aftertaste.serving.records import user_after_user

_BLOCK_EVENTS = 1_000_000  # in the histories that are copied at one time


@dataclass(frozen=True, eq=False)
class ListOptions:
    """As `RankOptions` has them."""

    k: int = 0
    groups: Int32s | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Served:
    """A model as a site has it at one moment."""

    fitted: Fitted
    popularity: Fitted
    items: Int32s  # the model's number for each item of the evaluation, or -1 if it lacks that one
    repeats: bool
    saved: Log | None = None  # the events of a saved model, which has a numbering of its own

    @property
    def takes_histories(self) -> bool:
        return isinstance(self.fitted.model, HistoryRecommender)

    def updated(self, log: Log, items: Int32s) -> "Served | None":
        """With all events so far, and their `items`. None if that takes a whole training."""
        if self.saved is not None:
            ids, log = log.item_ids, user_after_user(align(log, self.saved))
            items = np.where((items >= 0) | (self.items >= 0), log.item_numbers(ids), np.int32(-1))
        if (fitted := self.fitted.updated(log)) is None:
            return None
        popularity = self.popularity.updated(log) or self.popularity
        return replace(self, fitted=fitted, popularity=popularity, items=items)


def trained(methods: Sequence[Method], split: Split) -> dict[str, Served]:
    popularity, items = Fitted.train(resolve("popularity"), split.train), catalogue(split.train)
    return {
        each.name: Served(Fitted.train(each, split.train), popularity, items, split.repeats)
        for each in methods
    }


def notes_on_histories(models: Mapping[str, Served]) -> Iterator[str]:
    if names := [name for name, each in models.items() if not each.takes_histories]:
        yield f"Given no user's new events, for want of score_histories: {listed(names)}."


def catalogue(log: Log) -> Int32s:
    """`Served.items`, for a model that has just the items of these events."""
    numbers = np.arange(log.n_items, dtype=np.int32)
    return np.where(log.links.item_degrees > 0, numbers, np.int32(-1))


@dataclass(frozen=True, eq=False)
class Rankings:
    """Each model's answers to some requests, filled in as it is asked."""

    requests: Requests
    targets: Links  # a row a request
    among: Bools | None  # the items that may be listed
    options: ListOptions
    of: dict[str, Ranking]  # by model; its users are the requests
    disliked: Log | None = None  # one event a link, in the links' order, of those rated too low

    def ask(self, models: Mapping[str, Served], rows: Int64s) -> None:
        """The answers to these requests replace any earlier ones."""
        for first, last in blocks_of(starts_of(self.requests.lengths[rows] + 1), _BLOCK_EVENTS):
            some, items, asked = rows[first:last], None, None
            for name, model in models.items():
                if asked is None or model.items is not items:
                    items, asked = model.items, _as_served(self.requests[some], model)
                if name not in self.of:
                    self.of[name] = self._unanswered()
                self._answer(model, asked, some, self.of[name])

    def _unanswered(self) -> Ranking:
        rows, links = len(self.requests), len(self.targets)
        grouped = self.options.groups is not None
        return Ranking(
            np.arange(rows, dtype=np.int32),
            np.empty(links, np.int32),
            np.empty(links, np.int32),
            np.empty(rows, np.int32),
            np.empty((rows, min(self.options.k, self.targets.n_items)), np.int32),
            in_group=np.empty((links, 2), np.int32) if grouped else None,
            group_candidates=np.empty(links, np.int32) if grouped else None,
        )

    def _answer(self, model: Served, asked: Requests, rows: Int64s, into: Ranking) -> None:
        log, options = asked.histories.log, self.options
        known = np.flatnonzero(model.items >= 0).astype(np.int32)
        outer = np.full(log.n_items + 1, -1, np.int32)  # the inverse of `model.items`
        outer[model.items[known]] = known
        offered = (outer >= 0 if self.among is None else (outer >= 0) & self.among[outer])[:-1]
        groups = None if options.groups is None else options.groups[outer[:-1]]

        # Barred items are ranked with the targets, and then taken out of the counts.
        targets, places = self.targets.rows(rows)
        disliked_row, disliked = self._disliked(rows)
        row = np.append(targets.users(), disliked_row)
        item = model.items[np.append(targets.items, disliked)]
        is_target, own = np.arange(len(row)) < len(targets), log.links.find(row, item.clip(0)) >= 0
        ranked = (item >= 0) & offered[item] & (~own | (is_target & model.repeats))
        probe = Links.from_pairs(row[ranked], item[ranked], len(rows), log.n_items)
        barred = np.zeros(len(probe), bool)
        barred[probe.find(row[ranked & ~is_target], item[ranked & ~is_target])] = True

        ranks = np.empty((len(probe), 2 if groups is None else 5), np.int32)
        fitted, personal = _answering(model, asked)
        for answering, chosen in (fitted, personal), (model.popularity, ~personal):
            if not len(users := np.flatnonzero(chosen).astype(np.int32)):
                continue
            found = answering.rank(
                probe, histories=log, users=users, k=min(options.k, len(known)),
                repeats=model.repeats, among=None if offered.all() else offered, groups=groups,
                seed=options.seed,
            )  # fmt: skip
            theirs = probe.rows(users)[1]
            ranks[theirs, 0], ranks[theirs, 1] = found.greater, found.tied
            if found.in_group is not None:
                ranks[theirs, 2:4] = found.in_group
            into.candidates[rows[users]] = found.candidates
            if into.top_items is not None and found.top_items is not None:
                into.top_items[rows[users]] = -1
                into.top_items[rows[users], : found.top_items.shape[1]] = outer[found.top_items]
        _take_out(barred, probe.users().astype(np.int64), ranks[:, :2])
        into.candidates[rows] -= count(probe.users()[barred], len(rows)).astype(np.int32)

        links = probe.find(row[ranked & is_target], item[ranked & is_target])
        listable, links = places[ranked[is_target]][~barred[links]], links[~barred[links]]
        into.greater[places], into.tied[places] = UNLISTED, targets.n_items
        into.greater[listable], into.tied[listable] = ranks[links, :2].T
        if groups is not None and into.in_group is not None and into.group_candidates is not None:
            hidden = None if model.repeats else log.links
            ranks[:, 4] = candidates_in_group(probe, groups, offered, hidden)
            rivals = probe.users() * np.int64(groups.max() + 1) + groups[probe.items]
            ranks[:, 4] -= _take_out(barred, rivals, ranks[:, 2:4])
            into.in_group[places], into.group_candidates[places] = (UNLISTED, targets.n_items), 1
            into.in_group[listable] = ranks[links, 2:4]
            into.group_candidates[listable] = ranks[links, 4]

    def _disliked(self, rows: Int64s) -> tuple[Int32s, Int32s]:
        """Pairs of a place in `rows` and an item that its user had rated too low by then."""
        log, requests = self.disliked, self.requests[rows]
        if log is None or log.time is None or requests.time is None:
            return np.empty(0, np.int32), np.empty(0, np.int32)
        theirs, links = log.links.rows(requests.user)
        row = theirs.users()
        earlier = log.time[links] < requests.time[row]
        return row[earlier], theirs.items[earlier]


def _take_out(barred: Bools, rivals: Int64s, ranks: Int32s) -> Int32s:
    """Rank the links as if the barred were no candidates, and say how many rivals each has lost.

    Args:
        rivals: A number that the links of one ranking share.
        ranks: Links × (greater, tied), changed in place.
    """
    keys = rivals << 31 | ranks[:, 0]
    bounds = np.array([rivals << 31, keys, keys + 1, (rivals + 1) << 31])
    first, above, tied, last = np.searchsorted(np.sort(keys[barred]), bounds)
    ranks[:, 0] = (ranks[:, 0] - (above - first)).clip(0)
    ranks[:, 1] = (ranks[:, 1] - (tied - above)).clip(1)
    return (last - first).astype(np.int32)


def _as_served(requests: Requests, model: Served) -> Requests:
    """One user a request, in the model's numbering of items. It is told the time, not the visit."""
    histories, lengths, like = requests.histories, requests.lengths, model.fitted.log
    positions = ranges(requests.stop - lengths, lengths)
    item = model.items[histories.item[positions]]
    known = item >= 0
    log = replace(
        histories.log.take(histories.rows[positions[known]]),
        user=expand(starts_of(lengths))[known],
        item=item[known],
        user_ids=histories.log.user_ids.gather(requests.user),
        item_ids=like.item_ids,
        item_attributes=like.item_attributes,
    )
    own, users = Histories.as_they_lie(log), np.arange(len(requests), dtype=np.int32)
    if requests.time is None:
        return Requests.after(own, users, own.starts[1:], in_visit=False)
    return Requests.at(own, users, own.starts[1:], requests.time)


def _answering(served: Served, asked: Requests) -> tuple[Fitted, Bools]:
    """The model as it answers, and the requests that it does not leave to the best sellers."""
    fitted, model, known = served.fitted, served.fitted.model, asked.lengths > 0
    if not served.takes_histories:
        users = fitted.log.user_numbers(asked.histories.log.user_ids)
        trained_on = (users >= 0) & (fitted.log.links.user_degrees[users] > 0)
        return replace(fitted, model=_AsTrained(model, users)), known & trained_on
    for_all = isinstance(model, BuiltIn) and model.serves_new_visitors
    return fitted.asked(asked), known | for_all


@dataclass(frozen=True, eq=False)
class _AsTrained:
    """A model that cannot take new events gives each request the scores of its user."""

    model: Recommender
    users: Int32s  # of each request

    def fit(self, log: Log) -> None:
        raise NotImplementedError

    def score(self, users: Int32s) -> ArrayLike:
        return self.model.score(self.users[users])

    def score_histories(self, histories: Log, users: Int32s) -> ArrayLike:
        return self.score(users)
