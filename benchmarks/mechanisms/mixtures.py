"""One simulator with a dial for each kind of behaviour, and an oracle that knows its chances.

An event follows the last item's one successor with chance `order`, and returns to a random earlier
event with chance `repeats`. Otherwise it is drawn by popularity, which may fade (`trends`), times
`taste` in the user's genre and `visit` in the visit's.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

import aftertaste as at
from benchmarks.mechanisms import parts

ITEMS, ONBOARDING = 800, 20


@dataclass(frozen=True)
class Mixture:
    trends: float = 0  # the days in which an item fades
    repeats: float = 0
    taste: float = 0
    visit: float = 0
    order: float = 0  # the share of a visit's steps that follow the chain
    onboarding: bool = False  # whether every first visit is to the same few items
    stay: int | None = None  # the days for which a user is active, if new ones keep coming

    @property
    def planted(self):
        return {x.name for x in fields(self) if getattr(self, x.name)} - {"onboarding", "stay"}

    def simulate(self, events, seed):
        """The log, and the oracle's NDCG@10 within the visits of its last fifth: with every step,
        with none, and without each."""
        rng = np.random.default_rng(seed)
        when = parts.schedule(rng, parts.history_lengths(rng, events, mean=50), lifetime=self.stay)
        world = _World.drawn(rng, when)
        oracles = {"all": self, "none": Mixture(onboarding=self.onboarding)}
        oracles |= {step: replace(self, **{step: 0}) for step in self.planted}
        item, gains = np.zeros(len(when), int), {name: [] for name in oracles}
        own, steps = np.zeros((when.users, ITEMS)), parts.steps(when.user)
        scored = world.goes_on & (when.time >= np.quantile(when.time, 0.8))
        for step in range(steps.max() + 1):
            here = np.flatnonzero(steps == step)
            context = here, item[here - 1], own[when.user[here]] / max(step, 1)
            item[here] = parts.draw_rows(rng, world.chances(self, *context), np.arange(len(here)))
            for name, oracle in oracles.items():
                chances = world.chances(oracle, *context)
                above = (chances > chances[np.arange(len(here)), item[here], None]).sum(axis=1)
                gains[name].append(((above < 10) / np.log2(above + 2))[scored[here]])
            own[when.user[here], item[here]] += 1
        ndcg = {name: np.concatenate(each).mean() for name, each in gains.items()}
        return at.read(parts.table(when, item)), ndcg


@dataclass(frozen=True)
class _World:
    popularity: np.ndarray  # these have one entry an item
    released: np.ndarray
    successor: np.ndarray
    day: np.ndarray  # and these one an event
    favourite: np.ndarray
    theme: np.ndarray
    goes_on: np.ndarray
    first_visit: np.ndarray

    @classmethod
    def drawn(cls, rng, when):
        return cls(
            parts.zipf(rng, ITEMS, 0.7),
            rng.uniform(-30, 180, ITEMS),
            rng.permutation(ITEMS),
            when.time / parts.DAY,
            rng.integers(parts.GENRES, size=when.users)[when.user],
            rng.integers(parts.GENRES, size=when.visits)[when.visit],
            ~parts.opens(when.visit),
            when.visit == when.visit[parts.opens(when.user)][when.user],
        )

    def chances(self, dials, here, last, own):
        weights, genre = np.tile(self.popularity, (len(here), 1)), np.arange(ITEMS) % parts.GENRES
        if dials.trends:
            age = self.day[here, None] - self.released
            weights *= np.exp(-np.abs(age) / dials.trends) * (age >= 0) + 1e-9
        for boost, liked in (dials.taste, self.favourite), (dials.visit, self.theme):
            weights *= np.where(genre == liked[here, None], boost or 1, 1)
        if dials.onboarding:
            weights[self.first_visit[here]] = np.arange(ITEMS) < ONBOARDING
        chain = dials.order * self.goes_on[here]
        again = dials.repeats * own.sum(axis=1)
        weights *= ((1 - chain - again) / weights.sum(axis=1))[:, None]
        weights[np.arange(len(here)), self.successor[last]] += chain
        return weights + dials.repeats * own
