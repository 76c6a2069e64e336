"""A fitted preference model, and the logs that it simulates."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

import numpy as np
import polars as pl

from aftertaste.inference.sums import ratio
from aftertaste.log.histories import order_histories
from aftertaste.log.log import NO_TIME, Log
from aftertaste.runtime.arrays import Float64s, Int32s, blocks_of
from aftertaste.runtime.errors import InputError, check_between, check_choice, check_count
from aftertaste.runtime.options import RunOptions, running
from aftertaste.runtime.streams import stream_key
from aftertaste.runtime.tasks import for_each
from aftertaste.simulation import markov, mood
from aftertaste.simulation.tracks import Tracks, plan_for, rating_totals, survey_ratings
from aftertaste.statistics.sequence.blocks import Block
from aftertaste.statistics.sequence.sources import ByUser

ModelName = Literal["markov", "mood"]

SIGMAS = ("sigma_ss", "sigma_rs")
_WIDEST_SIGMA = 10  # times the scale's span: uniform by then, and redrawing would take for ever
_BLOCK_EVENTS = 250_000


@dataclass(frozen=True, eq=False, repr=False)
class PreferenceModel:
    """Parameters, and the users and times that they are simulated for. `fit` makes one.

    A Markov model's `tables` are `items` (their quality), `scale` (the possible ratings) and, if
    it was fitted per user, `users` (each one's σ, null where the common one applies).
    """

    name: ModelName
    parameters: Mapping[str, float | None]
    settings: Mapping[str, Any]
    template: Log  # the rows that a simulation fills in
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
            for extreme in np.percentile(self._sigmas(name), [0, 100]):
                check_between(name, extreme, *ranges[name])

    def __repr__(self) -> str:
        shown = [
            f"{name}={value:.3g}" for name, value in self.parameters.items() if value is not None
        ]
        return f"<{self.name} model of {self.template.origin.name!r}: {', '.join(shown)}>"

    def with_parameters(self, **parameters: float) -> "PreferenceModel":
        """The same model with some parameters changed, for every user alike."""
        tables = {name: table for name, table in self.tables.items() if name != "users"}
        return replace(self, parameters={**self.parameters, **parameters}, tables=tables)

    def applied_to(self, log: Log) -> "PreferenceModel":
        """The same parameters for another log's users, times and items, as in a held-out test.

        Users who were fitted their own σ keep it.
        """
        model = model_for(log, self.name, self.parameters, self.settings)
        if "users" not in self.tables:
            return model
        ids = model.template.user_ids.to_frame("user")
        users = ids.join(self.tables["users"], on="user", how="left", maintain_order="left")
        return replace(model, tables={**model.tables, "users": users})

    def simulate(self, seed: int = 0, **run: Unpack[RunOptions]) -> Log:
        """A simulated log with the real users, items and times. It gives no privacy.

        The mood model even keeps each user's own items and ratings, and changes only their order.
        """
        check_count("--seed", seed, least=0)
        log = self.template
        with running(**run):
            item, rating = (self._markov if self.name == "markov" else self._mood)(seed)
        note = f"This log was simulated by the {self.name} model. It gives no privacy."
        name = f"{log.origin.name}, simulated"
        origin = replace(log.origin, name=name, notes=(note,), left_out={}, simulated=True)
        return replace(log, item=item, rating=rating, origin=origin)

    def save(self, path: str | Path) -> Path:
        """Write the model as versioned JSON, for `load_model`. The file names users and items."""
        from aftertaste.simulation.model_files import save_model

        return save_model(self, path)

    def _sigma_range(self) -> tuple[float, float]:
        return 0, _WIDEST_SIGMA * float(np.ptp(self.tables["scale"]["rating"].to_numpy()))

    def _sigmas(self, name: str) -> Float64s:
        if "users" in self.tables:
            return self.tables["users"][name].fill_null(self.parameters[name]).to_numpy()
        return np.full(self.template.n_users, self.parameters[name], float)

    def _markov(self, seed: int) -> tuple[Int32s, Float64s]:
        log = self.template
        if log.time is not None and log.time.min() == NO_TIME:  # those events open their history
            log = replace(log, time=np.maximum(log.time, NO_TIME + 1))
        histories = order_histories(log, ties="file")
        shelf = markov.Shelf.of(self.tables["items"]["quality"].to_numpy())
        scale = self.tables["scale"]["rating"].to_numpy()
        sigma_ss, sigma_rs = map(self._sigmas, SIGMAS)
        item, rating = np.empty(len(log), np.int32), np.empty(len(log))

        def fill(block: tuple[int, int]) -> None:
            users = slice(*block)
            bounds, hashes = histories.starts[block[0] : block[1] + 1], histories.user_hashes[users]
            rows, starts = histories.events[bounds[0] : bounds[-1]], bounds - bounds[0]
            sigmas = sigma_ss[users], sigma_rs[users]
            series = markov.simulate_series(starts, hashes, sigmas, scale, seed)
            item[rows] = shelf.pick(starts, hashes, series["quality"], seed)
            rating[rows] = series["rating"]

        for_each(fill, blocks_of(histories.starts, _BLOCK_EVENTS), "Simulating")
        return item, rating

    def _mood(self, seed: int) -> tuple[Int32s, Float64s]:
        log = self.template
        plan = plan_for(log, 1, "file", self.settings["paper"], 0)
        assert log.rating is not None
        by_user, survey = ByUser.of(log), survey_ratings(log)
        source = np.arange(len(log), dtype=np.int32)  # events without a time stay as they are

        def fill(piece: tuple[int, int]) -> None:
            block = Block(by_user.take(piece, 0), plan, survey)
            rows = by_user.events[by_user.starts[piece[0]] :][block.events]
            arrangement = mood.Arrangement(Tracks.of(block), stream_key(seed, "mood"))
            source[rows] = rows[arrangement.order(self.parameters)]

        for_each(fill, by_user.pieces, "Simulating")
        return log.item[source], log.rating[source]


def model_for(
    log: Log, name: ModelName, parameters: Mapping[str, float | None], settings: Mapping[str, Any]
) -> PreferenceModel:
    """A model that keeps what it needs of the log, and no more."""
    plan_for(log, 1, "file", False, 0)
    sessions = log.columns.select(log.session_column) if log.session_column else pl.DataFrame()
    template = replace(log, columns=sessions, item_attributes=pl.DataFrame())
    if name == "mood":
        return PreferenceModel(name, parameters, settings, template)
    quality = pl.Series(ratio(*rating_totals(log)), nan_to_null=True)
    tables = {
        "items": pl.DataFrame({"item": log.item_ids, "quality": quality}),
        "scale": pl.DataFrame({"rating": markov.scale_of(log)}),
    }
    template = replace(template, item=np.zeros(len(log), np.int32), rating=None)
    return PreferenceModel(name, parameters, settings, template, tables)
