"""How many users to score, where scoring them all would take long.

An interval narrows as 1/√users, so if all n users give the half-width h, then n (h / precision)² of
them give `precision`.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.holdout.splits import Split
from aftertaste.inference.estimates import Observations
from aftertaste.log.sampling import sample_users
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.streams import hash_ids

_FEWEST_USERS = 1000  # in a sample, whatever the precision asks for


@dataclass(frozen=True)
class Sampling:
    """When to sample, and how finely."""

    precision: float  # half of the 95% interval that the ranking score of popularity should have
    affordable: float  # users × training links, up to which everybody is scored

    def draw(self, split: Split, seed: int) -> Bools | None:
        """The users to score, or None for all. Those without a probe link are drawn too."""
        probed = split.probe.user_degrees > 0
        if np.count_nonzero(probed) * len(split.train.links) <= self.affordable:
            return None
        wanted = max(_FEWEST_USERS, self._users_needed(split))
        if wanted >= np.count_nonzero(probed):
            return None
        return sample_users(hash_ids(split.train.user_ids), wanted, seed, sizes=probed)

    def note(self, scored: Split, whole: Split) -> str:
        some, everybody = (np.count_nonzero(each.probe.user_degrees) for each in (scored, whole))
        return (
            f"Scored a seeded sample of {some:,} of the {everybody:,} users with held-out links, "
            f"sized to give the ranking score of popularity within ±{self.precision:g}. The "
            "intervals include the sampling error; --exact scores everybody."
        )

    def _users_needed(self, split: Split) -> int:
        """From a pilot that costs nothing: each probe item's place in the order of popularity."""
        degrees = split.train.links.item_degrees
        tied = np.bincount(degrees)
        places = 1 - (np.cumsum(tied) - tied / 2) / len(degrees)
        pilot = Observations(split.probe.users(), places[degrees[split.probe.items]]).estimate()
        return int(
            np.nan_to_num((pilot.degrees_of_freedom + 1) * (pilot.half_width / self.precision) ** 2)
        )
