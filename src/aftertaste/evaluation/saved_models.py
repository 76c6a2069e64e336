"""Trained models among the methods, and the later events on which they are scored.

The model with most events supplies the past: the users' histories, and the baselines' training log.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from aftertaste.evaluation.given_test import GivenTest
from aftertaste.evaluation.served import ListOptions, Rankings, Served
from aftertaste.holdout.requests import Requests, next_visit_times
from aftertaste.holdout.splits import Rule, Split, scored_events
from aftertaste.log.histories import Histories
from aftertaste.log.log import Log
from aftertaste.reading.alignment import align
from aftertaste.reading.read import LogLike
from aftertaste.recommenders.protocol import Recommender
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.paths import expand_home
from aftertaste.serving import storage
from aftertaste.serving.model import Model
from aftertaste.serving.records import Records
from aftertaste.serving.storage import Contents
from aftertaste.serving.training import is_model_file


def take_saved(methods: Any) -> tuple[dict[str, Contents], Any]:
    """The trained models by name, and the other methods as they were given, or None."""
    if methods is None:
        return {}, None
    if isinstance(methods, Mapping):
        saved = {str(name): _opened(x) for name, x in methods.items() if _is_saved(x)}
        others = {name: x for name, x in methods.items() if str(name) not in saved}
        return saved, others or (None if saved else others)
    several = isinstance(methods, Iterable) and not isinstance(methods, str | Recommender)
    given = list(methods) if several else [methods]
    models, rest = [x for x in given if _is_saved(x)], [x for x in given if not _is_saved(x)]
    names = [x._contents.fitted.name if isinstance(x, Model) else Path(x).name for x in models]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, start=1)]
    return dict(zip(names, map(_opened, models), strict=True)), rest or (None if models else rest)


def _is_saved(method: object) -> bool:
    if isinstance(method, str) and ":" in Path(method).name:  # package.module:factory
        return False
    return isinstance(method, Model | PathLike) or is_model_file(method)


def _opened(given: Any) -> Contents:
    model = given if isinstance(given, Model) else Model(storage.load(expand_home(given)))
    if model.anonymous:
        raise InputError(
            "This model was saved without its users, so it has neither their histories nor a log "
            "for the baselines. Evaluate the model that it was saved from."
        )
    if model.sampled:
        raise InputError(
            "This model has the histories of a sample of users only, and would take the others "
            "for new. Train one on a log that fits in memory, and evaluate that."
        )
    return model._contents


@dataclass(frozen=True, eq=False)
class SavedModels:
    models: Mapping[str, Contents]
    records: Records  # of the model with most events
    later: GivenTest  # those events, and the later ones

    @classmethod
    def read(cls, models: Mapping[str, Contents], source: LogLike) -> "SavedModels":
        every = [each.records for each in models.values()]
        records = max(every, key=lambda x: (len(x.events), x.kind_column is not None))
        for name, each in models.items():
            own = each.records
            if own is not records and not _is_part(own, records):
                raise InputError(
                    f"{name} was trained on other events than the model with most, or with "
                    "another --min-rating. Evaluate each by itself."
                )
        later = GivenTest.of_later_events(source, records.events, records.kind_column)
        return cls(models, records, later)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file for each in self.models.values() for file in each.files)

    def apart_from(self, taken: Collection[str]) -> "SavedModels":
        """With names that no method of the evaluation has."""
        named = {f"saved {x}" if x in taken else x: each for x, each in self.models.items()}
        return replace(self, models=named)

    def rule(self, rule: Rule, repeats: bool | None) -> Rule:
        """The models' own settings stand in for those that were not given."""
        settings = self.records.settings
        if rule.min_rating not in (None, settings.min_rating):
            raise InputError("The model is trained already. Leave out --min-rating and --paper.")
        if repeats is None:
            repeats = any(each.records.settings.repeats for each in self.models.values())
        ties = settings.ties if rule.ties == "random" else rule.ties
        target = settings.target if rule.target is None else rule.target
        return replace(
            rule, repeats=repeats, min_rating=settings.min_rating, ties=ties, target=target
        )

    def with_offer(self, split: Split, rule: Rule) -> Split:
        """Under the model's own target, its candidates and the new items that meet the target."""
        offered, test = self.records.offered, self.later.test
        if offered is None or rule.target != self.records.settings.target:
            return split
        candidates = np.pad(offered, (0, test.n_items - len(offered)))
        candidates[test.item[scored_events(test, rule)]] = True
        return replace(split, candidates=candidates)

    def served(self, repeats: bool) -> dict[str, Served]:
        """A model that was trained without repeats offers none."""
        ids = self.later.log.item_ids
        return {
            name: Served(
                each.fitted,
                each.popularity,
                each.records.items.find(ids),
                repeats and each.records.settings.repeats,
                each.records.events,
            )
            for name, each in self.models.items()
        }

    def rankings(self, split: Split, options: ListOptions) -> dict[str, Ranking]:
        """Outside a replay: each user asks once, after the model's events and without a `now`."""
        histories = Histories.as_they_lie(
            self.later.log.rated_at_least(self.records.settings.min_rating)
        )
        users = np.flatnonzero(split.probe.user_degrees).astype(np.int32)
        stop, time = histories.starts[users + 1], None
        if histories.time is not None and self.records.clock is not None:
            time = next_visit_times(histories.starts, histories.time, self.records.clock)[users]
        requests = Requests(histories, users, stop, stop, time)
        found = Rankings(requests, split.probe.rows(users)[0], split.candidates, options, {})
        found.ask(self.served(split.repeats), np.arange(len(users)))
        return {name: replace(ranking, users=users) for name, ranking in found.of.items()}


def _is_part(own: Records, whole: Records) -> bool:
    events: Log = align(own.events, whole.events)
    alike = own.settings.min_rating == whole.settings.min_rating
    return alike and events.order == whole.events.order and bool(events.rows_in(whole.events).all())
