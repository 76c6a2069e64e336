"""Fitting a preference model to a log."""

from dataclasses import replace
from typing import Unpack, get_args

import numpy as np
import polars as pl

from aftertaste.log.grouping import count
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.log.source import InMemory
from aftertaste.papers.memory import biases
from aftertaste.papers.memory.blocks import GlobalStats
from aftertaste.papers.memory.passes import in_blocks, summarise
from aftertaste.papers.memory.plan import MemoryPlan, eligible_users
from aftertaste.reading.read import LogLike, as_log
from aftertaste.runtime.errors import InputError, check_choice
from aftertaste.runtime.options import RunOptions, require_memory, running
from aftertaste.simulation import markov, mood
from aftertaste.simulation.model import SIGMAS, ModelName, PreferenceModel, model_for
from aftertaste.simulation.rating_histories import (
    MOST_FITTING_EVENTS,
    RatingHistories,
    plan_for,
    sample_block,
    settings_of,
    survey_ratings,
)

_BYTES_A_SAMPLED_EVENT = 500


def fit(
    log: LogLike,
    model: ModelName | None = None,
    *,
    per_user: bool = False,
    min_events: int | None = None,
    ties: Ties = "random",
    paper: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> PreferenceModel:
    """Fit a model of how the quality of choices, and their ratings, follow one another.

    Args:
        log: It needs ratings and an order.
        model: In `mood`, the default, quality and rating each have a hidden mood, with a
            `strength`, a `persistence` within a session and a `carry_over` to the next. `markov`
            is the paper's, with the parameters `sigma_ss` and `sigma_rs`. It fits real logs far
            worse, and is the default only with `paper` or `per_user`.
        per_user: Give each user of the Markov model their own σ, listed in `tables["users"]`.
        min_events: The shortest history to learn from: 20, or 100 with `paper`. Shorter ones
            are still simulated.
        ties: How events that share a time are ordered.
        paper: Count a user's own rating in an item's quality, and keep repeats in M.
        seed: Fixes the order of ties and, for `mood`, the search and its sample of users, which
            holds up to a million events.

    Returns:
        The model, with `.parameters`, `.simulate(seed)` and `.save(path)`.

    Raises:
        Unsupported: If the log has no order, or no long history whose ratings and quality vary.
        InputError: If an option is not valid.

    Example:
        >>> model = at.fit(at.planted(users=50, items=100, events=2000), "markov")
        >>> list(model.parameters)
        ['sigma_ss', 'sigma_rs']
        >>> len(model.simulate(seed=1))
        2000
    """
    if model is None:
        model = "markov" if paper or per_user else "mood"
    check_choice("--model", model, get_args(ModelName))
    if per_user and model != "markov":
        raise InputError("--per-user is for the markov model. Leave it out, or use --model markov.")
    with running(**run):
        log = as_log(log)
        sampled = min(len(log), MOST_FITTING_EVENTS) if model == "mood" else 0
        require_memory(log.nbytes + _BYTES_A_SAMPLED_EVENT * sampled, "Fitting the model")
        plan = plan_for(log, min_events, ties, paper, seed)
        global_stats = survey_ratings(log)
        if model == "markov":
            return _fit_markov(log, plan, global_stats, per_user)
        block, _ = sample_block(log, plan, global_stats, MOST_FITTING_EVENTS)
        histories = (
            RatingHistories.of(block).cut(MOST_FITTING_EVENTS).replicated(MOST_FITTING_EVENTS // 2)
        )
        parameters = mood.calibrate(histories, seed)
        return model_for(log, model, parameters, settings_of(plan) | {"users": block.n_users})


def _fit_markov(
    log: Log, plan: MemoryPlan, global_stats: GlobalStats, per_user: bool
) -> PreferenceModel:
    source = in_blocks(InMemory(log))
    eligible = eligible_users(source.history_lengths, plan)
    totals = summarise(source, biases.summarise_block, plan, global_stats, "Fitting")
    settings = settings_of(plan) | {"users": int(eligible.sum()), "per_user": bool(per_user)}
    model = model_for(log, "markov", markov.fitted_sigmas(totals, plan, global_stats), settings)
    if not per_user:
        return model
    own = {name: np.full(log.n_users, np.nan) for name in SIGMAS}
    for name, sigmas in own.items():
        sigmas[eligible] = totals[f"each.{name}"]
    lengths = count(log.user, log.n_users).astype(np.int64)
    users = pl.DataFrame({"user": log.users_of(), **own, "events": lengths}).fill_nan(None)
    return replace(model, tables={**model.tables, "users": users})
