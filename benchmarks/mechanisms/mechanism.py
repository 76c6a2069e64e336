"""A simulator with its truth, and the list of them all."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

import aftertaste as at

KINDS = ("trends", "repeats", "taste", "visit", "order")
MECHANISMS = {}


@dataclass(frozen=True)
class Mechanism:
    name: str
    simulate: Callable[[np.random.Generator, int], pl.DataFrame]
    truth: dict[str, bool | None]  # for each of KINDS; None where either answer can be defended
    min_rating: float | None = None  # the option under which the mechanism misleads

    @property
    def description(self):
        return self.simulate.__doc__.splitlines()[0]

    def frame(self, events=20_000, seed=0):
        """A table of roughly that many events."""
        return self.simulate(np.random.default_rng([seed, zlib.crc32(self.name.encode())]), events)

    def log(self, events=20_000, seed=0):
        return at.read(self.frame(events, seed))


def mechanism(*present, open_to_debate=(), min_rating=None):
    """List a simulator under its name with hyphens. Kinds that are not named are absent."""

    def register(simulate):
        truth = {kind: None if kind in open_to_debate else kind in present for kind in KINDS}
        name = simulate.__name__.replace("_", "-")
        MECHANISMS[name] = Mechanism(name, simulate, truth, min_rating)
        return simulate

    return register
