"""A fitted preference model, and the logs that it simulates.

A simulation first draws new users and their times, from `Timelines`. The Markov model then draws
each event's quality and rating, and names an item of about that quality. The mood model draws each
user's items and ratings from `ChoiceTotals`, in no order, and lets the moods put them in one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

import numpy as np
import polars as pl

from aftertaste.inference.sums import ratio
from aftertaste.log.grouping import count
from aftertaste.log.histories import Histories
from aftertaste.log.log import Log
from aftertaste.log.source import ByUser
from aftertaste.papers.memory.blocks import Block
from aftertaste.papers.memory.passes import block_events
from aftertaste.reading.read import LogLike, as_log
from aftertaste.runtime.arrays import Float64s, Int32s, blocks_of
from aftertaste.runtime.errors import InputError, check_between, check_choice, check_count
from aftertaste.runtime.options import RunOptions, require_memory, running
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import for_each
from aftertaste.simulation import markov, mood
from aftertaste.simulation.population import BLOCK_EVENTS, ChoiceTotals, Timelines, ranks_of
from aftertaste.simulation.rating_histories import (
    RatingHistories,
    plan_for,
    rating_totals,
    survey_ratings,
)

ModelName = Literal["markov", "mood"]

SIGMAS = ("sigma_ss", "sigma_rs")
_WIDEST_SIGMA = 10  # times the scale's span: uniform by then, and redrawing would take for ever
_BYTES_AN_EVENT = 64


@dataclass(frozen=True, eq=False, repr=False)
class PreferenceModel:
    """Parameters, and the totals of a log from which new users are drawn. `fit` makes one.

    A Markov model's `tables` are `items` (their quality), `scale` (the possible ratings) and, if
    it was fitted per user, `users` (each one's events and σ, null where the common σ applies).
    """

    name: ModelName
    parameters: Mapping[str, float | None]
    settings: Mapping[str, Any]
    blank: Log  # the fitted log's name, items and kind of order, without its users and events
    timelines: Timelines
    choices: ChoiceTotals | None  # the mood model's; the Markov model makes its own
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("--model", self.name, get_args(ModelName))
        ranges = mood.RANGES if self.name == "mood" else dict.fromkeys(SIGMAS, self._sigma_range())
        if self.parameters.keys() != ranges.keys():
            raise InputError(f"The {self.name} model's parameters are {', '.join(ranges)}.")
        for name, value in self.parameters.items():
            if value is not None or self.name == "markov":
                check_between(name, value, *ranges[name])
        for name in SIGMAS if "users" in self.tables else ():
            own = self.tables["users"][name].fill_null(0).to_numpy()
            for extreme in (own.min(), own.max()):
                check_between(name, extreme, *ranges[name])

    def __repr__(self) -> str:
        shown = [
            f"{name}={value:.3g}" for name, value in self.parameters.items() if value is not None
        ]
        return f"<{self.name} model of {self.blank.origin.name!r}: {', '.join(shown)}>"

    def with_parameters(self, **parameters: float) -> "PreferenceModel":
        """The same model with some parameters changed, for every user alike."""
        tables = {name: table for name, table in self.tables.items() if name != "users"}
        return replace(self, parameters={**self.parameters, **parameters}, tables=tables)

    def applied_to(self, log: LogLike) -> "PreferenceModel":
        """The same parameters, with another log's sizes, times and items, as in a held-out test."""
        model = model_for(as_log(log), self.name, self.parameters, self.settings)
        return replace(model, tables={**self.tables, **model.tables})

    def simulate(self, seed: int = 0, **run: Unpack[RunOptions]) -> Log:
        """A log of new users, with the real items, and as many users and events as the real log.

        Their times, items and ratings are drawn afresh. They have no taste: items are chosen by
        popularity (`mood`) or by quality (`markov`).

        Args:
            seed: Fixes the log.

        Raises:
            InputError: If the log cannot fit in memory.
        """
        check_count("--seed", seed, least=0)
        with running(**run):
            log = self._new_users(seed)
            item, rating = (self._markov if self.name == "markov" else self._mood)(log, seed)
        note = f"This log was simulated by the {self.name} model. Its users are new."
        name = f"{log.origin.name}, simulated"
        origin = replace(log.origin, name=name, notes=(note,), simulated=True)
        return replace(log, item=item, rating=rating, origin=origin).compact()

    def save(self, path: str | Path) -> Path:
        """Write the model as versioned JSON, for `load_model`. It names the items, and no user."""
        from aftertaste.simulation.model_files import save_model

        return save_model(self, path)

    def anonymous_users(self) -> pl.DataFrame:
        """`tables["users"]` without the ids, and without their order."""
        return self.tables["users"].select("events", *SIGMAS).sort("events", *SIGMAS)

    def _new_users(self, seed: int) -> Log:
        events = int(self.timelines.lengths.sum())
        require_memory(_BYTES_AN_EVENT * events, "The simulation", "fit the model to a smaller log")
        log = self.timelines.draw(self.blank, seed)
        return log if self.choices is None else self.choices.fill(log, seed)

    def _sigma_range(self) -> tuple[float, float]:
        return 0, _WIDEST_SIGMA * float(np.ptp(self.tables["scale"]["rating"].to_numpy()))

    def _sigmas(self, name: str, log: Log) -> Float64s:
        """For each user. A new user takes after a real one whose history is as long."""
        if "users" not in self.tables:
            return np.full(log.n_users, self.parameters[name], float)
        users, ranks = self.anonymous_users(), ranks_of(count(log.user, log.n_users))
        users = users[ranks * len(users) // log.n_users]
        return users[name].fill_null(self.parameters[name]).to_numpy()

    def _markov(self, log: Log, seed: int) -> tuple[Int32s, Float64s]:
        sigma_ss, sigma_rs = (self._sigmas(name, log) for name in SIGMAS)
        histories = Histories.of(log, ties="file")
        by_quality = markov.ItemsByQuality.of(self.tables["items"]["quality"].to_numpy())
        scale = self.tables["scale"]["rating"].to_numpy()
        item, rating = np.empty(len(log), np.int32), np.empty(len(log))

        def fill(block: tuple[int, int]) -> None:
            users = slice(*block)
            bounds, hashes = histories.starts[block[0] : block[1] + 1], histories.user_hashes[users]
            rows, starts = histories.rows[bounds[0] : bounds[-1]], bounds - bounds[0]
            sigmas = sigma_ss[users], sigma_rs[users]
            series = markov.simulate_series(starts, hashes, sigmas, scale, seed)
            item[rows] = by_quality.pick(starts, hashes, series["quality"], seed)
            rating[rows] = series["rating"]

        for_each(fill, blocks_of(histories.starts, BLOCK_EVENTS), "Simulating")
        return item, rating

    def _mood(self, log: Log, seed: int) -> tuple[Int32s, Float64s]:
        plan = plan_for(log, 1, "file", self.settings["paper"], 0)
        assert log.rating is not None
        by_user, global_stats = ByUser.of(log), survey_ratings(log)
        source = np.arange(len(log), dtype=np.int32)

        def fill(users: tuple[int, int]) -> None:
            block = Block(by_user.take(users), plan, global_stats)
            rows = by_user.rows[by_user.starts[users[0]] :][block.histories.rows]
            ordering = mood.MoodOrdering(RatingHistories.of(block), stream_key(seed, "mood"))
            source[rows] = rows[ordering.order(self.parameters)]

        for_each(fill, by_user.blocks(block_events(log.n_items)), "Simulating")
        return log.item[source], log.rating[source]


def model_for(
    log: Log, name: ModelName, parameters: Mapping[str, float | None], settings: Mapping[str, Any]
) -> PreferenceModel:
    """A model that keeps what it needs of the log, and no more."""
    plan_for(log, 1, "file", False, 0)  # refuses a log without ratings or order
    scale, seed = markov.scale_of(log), settings.get("seed", 0)
    totals = without_events(log), Timelines.of(log, seed)
    if name == "mood":
        return PreferenceModel(name, parameters, settings, *totals, ChoiceTotals.of(log, seed))
    quality = pl.Series(ratio(*rating_totals(log)), nan_to_null=True)
    tables = {
        "items": pl.DataFrame({"item": log.items_of(), "quality": quality}),
        "scale": pl.DataFrame({"rating": scale}),
    }
    return PreferenceModel(name, parameters, settings, *totals, None, tables)


def without_events(log: Log) -> Log:
    return Log(
        user=np.empty(0, np.int32),
        item=np.empty(0, np.int32),
        user_ids=log.user_ids.clear(),
        item_ids=log.item_ids,
        order=log.order,
        session_column=log.session_column,
        origin=log.origin,
        id_types={role: dtype for role, dtype in log.id_types.items() if role == "item"},
    )
