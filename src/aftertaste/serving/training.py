"""`train`, `load_model` and `recommend`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard, Unpack, get_args

import numpy as np

from aftertaste.holdout.splits import in_history_order
from aftertaste.holdout.targets import (
    Target,
    kind_column,
    printable_target,
    target_events,
    target_items,
)
from aftertaste.holdout.tasks import SplitName
from aftertaste.log.clock import clock_of
from aftertaste.log.histories import Ties
from aftertaste.log.links import repeat_share
from aftertaste.log.log import Log
from aftertaste.log.names import is_event_type
from aftertaste.log.sampling import MOST_TRAINING_EVENTS
from aftertaste.log.source import Source
from aftertaste.log.summaries import merge
from aftertaste.reading.attributes import Attributes
from aftertaste.reading.clauses import clauses
from aftertaste.reading.events import with_origin
from aftertaste.reading.item_columns import with_item_columns
from aftertaste.reading.options import Where
from aftertaste.reading.read import LogLike, as_log
from aftertaste.reading.scanning import opened
from aftertaste.recommenders.auto.model import Auto, peak_bytes
from aftertaste.recommenders.auto.totals import counting_bytes
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.methods import Method, MethodLike, resolve
from aftertaste.recommenders.models.popularity import Popularity
from aftertaste.recommenders.protocol import COMMON_REPEATS, Recommender
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.results.archive import starts_as_zip
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Bools
from aftertaste.runtime.errors import InputError, Unsupported, check_choice, check_count
from aftertaste.runtime.options import RunOptions, hold_memory, require_memory, running
from aftertaste.runtime.paths import expand_home
from aftertaste.serving import storage
from aftertaste.serving.inputs import Ids, Time
from aftertaste.serving.model import Model
from aftertaste.serving.records import Records, user_after_user
from aftertaste.serving.settings import Settings
from aftertaste.simulation.model import PreferenceModel
from aftertaste.simulation.model_files import open_model

_EVENT_BYTES = 110  # in the log's copies
_LEAST_SAMPLE = 250_000  # events, from which `auto` learns the weights for a whole log
_COPIES = 3  # of the log: as given, in order, and user after user
_OUTSIDE = (
    "It has the histories of those users only: for any other, give their events with --histories. "
    "Its best-seller list counts every user."
)


def train(
    log: LogLike,
    method: MethodLike = "auto",
    *,
    target: Target = None,
    repeats: bool | None = None,
    split: SplitName | None = None,
    min_rating: float | None = None,
    ties: Ties = "random",
    paper: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Model:
    """Train a recommender on the whole log, for use.

    Args:
        log: A log, or anything that `read` takes. Of Parquet that does not fit in memory, the model
            learns from a seeded sample of whole users, and serves the others from `histories`.
        method: A name such as "hybrid(0.16)", or your own model, which cannot be saved.
        target: The events to predict, such as "event_type=purchase", while all are learned from.
            A condition on items limits the lists to those items.
        repeats: Whether a user's own items may be offered. By default they may where at least 5%
            of the events choose an item again.
        split: The task that `auto` prepares for, named as `evaluate` names it: "leave-last-out" is
            the very next event. By default, what users will choose from now on.
        min_rating: Events rated lower make no link. Their items are not offered to that user.
        ties: The order of events at the same time, "random" or "file".
        paper: Default to the paper's lowest rating of 3.
        seed: Orders tied events, and items whose scores are equal.

    Returns:
        A model, with `recommend`, `update` and `save`.

    Raises:
        Unsupported: If no event makes a link, or the method needs what the log lacks.

    Example:
        >>> at.train(at.planted(users=50, items=30, events=500), "hybrid")
        <Model hybrid: 50 users, 30 items>
    """
    with running(**run), ExitStack() as stack:
        check_choice("--ties", ties, get_args(Ties))
        check_count("--seed", seed, least=0)
        if split is not None:
            check_choice("--split", split, get_args(SplitName))
        chosen, split = resolve(method), None if split == "replay" else split
        is_auto = isinstance(auto := chosen.build(), Auto)
        needs = partial(_needed_bytes, is_auto)
        source = stack.enter_context(opened(log, naming=target, needs=needs))
        if is_auto and source.capacity(needs) < len(source):
            needs = partial(needs, counted=len(source))
            least = needs(min(len(source), _LEAST_SAMPLE), source.ids.n_items)
            require_memory(least, f"Training on {len(source):,} events", "name a lighter --method")
        sample = source.sample(seed, needs=needs, every_item=True)
        log, threshold = sample.log, sample.log.link_threshold(min_rating, paper)
        job = f"Training on {len(log):,} events"
        if is_auto:  # all at once, so that one refusal has the whole sum
            learning = peak_bytes(min(len(log), MOST_TRAINING_EVENTS), log.n_items, Budget())
            require_memory(_COPIES * log.nbytes + learning, job)
        hold_memory(_COPIES * log.nbytes, job)
        opening = "The model learned from"
        if is_auto:
            opening = "The model has counted every event. Its weights were learned from"
        notes = [f"{note} {_OUTSIDE}" for note in sample.notes(opening)]
        if isinstance(auto, Auto) and "content" in auto.names:
            log = _with_new_items(log, notes)
        events = user_after_user(in_history_order(with_item_columns(log), ties, seed))
        events = with_origin(events, attributes=None, user_attributes=None)
        linking = events.rated_at_least(threshold)
        if not len(linking):
            raise Unsupported("No event makes a link. Use a larger log, or a lower --min-rating.")
        if repeats is None and (share := repeat_share(linking)) >= COMMON_REPEATS:
            repeats = True
            notes.append(
                f"{share:.0%} of events choose an item again, so users' own items may be "
                "recommended. --no-repeats lists only new ones."
            )
        wanted = None if target is None else list(map("".join, clauses(target)))
        offered = _offered(linking, wanted, chosen)
        shown = wanted and list(map("".join, clauses(printable_target(linking, wanted) or ())))
        settings = Settings(chosen.name, bool(repeats), threshold, ties, split, paper, seed, shown)
        chosen = chosen.for_task(replace(settings.task(), target=wanted))
        kinds = kind_column(linking, wanted)
        records = Records(events, settings, clock_of(events), events.whole_days, kinds, offered)
        fitted, popularity = (Fitted.train(x, linking) for x in (chosen, resolve("popularity")))
        if sample.note:
            _count_everybody(source, threshold, fitted.model, popularity.model)
        if isinstance(fitted.model, Auto):
            notes += fitted.model.notes
        contents = storage.Contents(
            chosen,
            fitted,
            popularity,
            replace(records, events=records.bare(events)),
            {**sample.outline, "items": events.n_items},
            tuple(notes),
        )
        return Model(contents)


def load_model(path: str | Path) -> Model | PreferenceModel:
    """Open a saved model: a recommender from `train`, or a preference model from `fit`.

    Args:
        path: The file that the model's `save` wrote.

    Returns:
        A model that gives the same lists, or simulates the same logs, as the one that was saved.

    Raises:
        InputError: If the file is missing, is no model, is damaged, or is from a newer release.

    Example:
        >>> model = at.train(at.planted(users=50, items=30, events=500), "hybrid")
        >>> at.load_model(model.save("shop.model")).recommend().equals(model.recommend())
        True
    """
    path = expand_home(path)
    return Model(storage.load(path)) if starts_as_zip(path) else open_model(path)


def recommend(
    log: LogLike | Model,
    method: MethodLike | None = None,
    *,
    k: int = 10,
    users: Ids = None,
    histories: Any = None,
    now: Time = None,
    candidates: Any = None,
    exclude: Any = None,
    where: Where | None = None,
    at_most: Mapping[str, int] | None = None,
    explain: bool = False,
    repeats: bool | None = None,
    min_rating: float | None = None,
    ties: Ties | None = None,
    paper: bool | None = None,
    seed: int | None = None,
    **run: Unpack[RunOptions],
) -> Result:
    """Train a method on the whole log, or take a trained model, and list each user's best items.

    Args:
        log: A log or anything that `read` takes; or a trained model, or its `.model` file.
        method, min_rating, ties, paper, seed: As for `train`, whose defaults hold.
        k, users, histories, now, candidates, exclude, where, at_most, explain: As for
            `Model.recommend`.
        repeats: As for `train` or, with a trained model, for this one call.

    Returns:
        A result whose summary is `user rank item score source`, with `reason because
        because_share` if asked to explain, and then the items' attributes.

    Raises:
        InputError: If a trained model is given together with an option of training.

    Example:
        >>> events = pl.DataFrame({"user": [1, 1, 2, 2, 3], "item": [7, 8, 7, 9, 9]})
        >>> at.recommend(events, "hybrid", k=1).summary.select("user", "item").rows()
        [(1, 9), (2, 8), (3, 7)]
    """
    options = {"method": method, "min_rating": min_rating, "ties": ties}
    options |= {"paper": paper, "seed": seed}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    with running(**run):
        check_count("-k", k)
        model = Model(storage.load(expand_home(log))) if is_model_file(log) else log
        if not isinstance(model, Model):
            model = train(as_log(log), repeats=repeats, **given)  # whole: every user gets a list
        elif given:
            flag = min(given).replace("_", "-")
            raise InputError(f"The model is trained already. Leave out --{flag}, or train anew.")
        rules = {"candidates": candidates, "exclude": exclude, "where": where, "at_most": at_most}
        return model._lists(k, users, histories, now, repeats, explain, **rules)


def is_model_file(source: object) -> TypeGuard[str | PathLike[str]]:
    """Whether this names a trained model, and not a log."""
    return isinstance(source, str | PathLike) and storage.holds_model(expand_home(source))


def _needed_bytes(is_auto: bool, events: int, items: int, counted: int = 0) -> float:
    """To learn from so many events, and then to count those of a log that they are a sample of."""
    if not is_auto:
        return (_EVENT_BYTES + 100) * events
    work = max(peak_bytes(events, items, Budget()), counting_bytes(counted, items, Budget()))
    return _EVENT_BYTES * events + work


def _count_everybody(source: Source, threshold: float | None, *models: Recommender) -> None:
    """For those of the models, which were fitted on a sample, that can."""
    degrees = merge(source.map(partial(_item_degrees, threshold), "Counting"))["degrees"]
    for model in models:
        if type(model) is Popularity:
            model.degrees = np.pad(degrees, (0, len(model.degrees) - len(degrees)))
        elif isinstance(model, Auto):
            model.count_all(source, threshold)


def _with_new_items(log: Log, notes: list[str]) -> Log:
    """With the items that only `--attributes` lists, unless a filter may have left them out."""
    origin, recipe = log.origin, log.origin.recipe
    if (given := origin.attributes) is None:
        return log
    table = Attributes("item", given.to_series(), given[:, 1:], ())
    longer = table.listed_in(log)
    if not (added := longer.n_items - log.n_items):
        return log
    filtered = "k_core" in recipe.options or not all(is_event_type(x[0]) for x in recipe.where)
    if filtered or origin.checksum not in (None, log.checksum()):
        notes.append(
            f"Items with attributes and no event are left out, since the log is filtered: "
            f"{added:,}. Give new items to update with --attributes."
        )
        return log
    notes.append(f"Items with attributes and no event, which count as new: {added:,}.")
    return table.joined(longer)


def _offered(log: Log, target: list[str] | None, method: Method) -> Bools | None:
    """The items that a target allows. It must make some difference to this method."""
    if target is None:
        return None
    target_events(log, target)  # which refuses one that no event meets
    offered = target_items(log, target)
    if offered is None and not hasattr(method.build(), "set_task"):
        raise InputError(
            f"{method.name} counts all events alike, so --target would change nothing. Use auto, "
            "or train on those events alone with --where."
        )
    return offered


def _item_degrees(threshold: float | None, log: Log) -> Arrays:
    return {"degrees": log.rated_at_least(threshold).links.item_degrees}
