"""A null split: its links rewired so that training and probe each keep their own degrees.

Training and probe links are rewired together as separate strata. So every user and item has as
many links in each part as before, and no pair lands in both.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.holdout.splits import Split, log_of_links
from aftertaste.log.links import Links, first_events
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.events import Rewire, with_items
from aftertaste.nulls.rewire.links import Mixing, measure_swaps, rewire_links, sorted_links
from aftertaste.nulls.strata import FIXED, cross_strata, event_strata, time_windows
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.streams import stream_key


@dataclass(frozen=True, eq=False)
class SplitRewiring:
    """One way to rewire one split."""

    split: Split
    null: Rewire = field(default_factory=Rewire)
    strata: NDArray[Any] | None = None  # of the training links, and then of the probe's
    mixing: Mixing | None = None  # how long to rewire; without it, each draw makes its own trial
    # In small strata a link in a group of 64 users finds few partners, so swaps are quicker.
    small_strata: bool = False

    @classmethod
    def of(cls, log: Log, split: Split, null: Rewire) -> "SplitRewiring":
        """A link's stratum is that of its first event in the log that was split."""
        codes = event_strata(log, null.strata)
        if null.windows is None and codes is None:
            return cls(split, null)
        train = split.train.links
        events = first_events(log)[log.links.find(train.users(), train.items)]
        events = np.append(events, split.sources)
        strata = cross_strata(
            None if null.windows is None else time_windows(log, events, null.windows),
            None if codes is None else codes[events],
        )
        assert strata is not None
        return cls(split, null, strata.astype(np.min_scalar_type(strata.max())))

    def with_mixing(self, key: np.uint64) -> "SplitRewiring":
        """The same, after one trial run of how long mixing takes, which all draws then share."""
        links, strata = self._joined()
        if self.small_strata and self.null.swaps_per_link is None:
            return replace(self, mixing=measure_swaps(links, strata=strata, key=key))
        return replace(self, mixing=self.null.mixing(links, strata, key))

    @property
    def swaps_per_link(self) -> float:
        """The attempts that a draw makes, or 0 if only its own trial run will tell."""
        return float(self.mixing.swaps_per_link if self.mixing else self.null.swaps_per_link or 0)

    def draw(self, key: np.uint64) -> Split:
        links, strata = self._joined()
        swaps = self.null.swaps_per_link
        items, mixing = rewire_links(
            links, strata=strata, swaps_per_link=swaps, key=key, mixing=self.mixing
        )
        links = Links(links.starts, items, links.n_items)
        train_items = items[strata % 2 == 0]
        if swaps is None or self.split.repeats:
            links, strata = self._probe_alone(links, strata)
            attempts, key = mixing.swaps_per_link, stream_key(int(key), "probe")
            items, _ = rewire_links(links, strata=strata, swaps_per_link=attempts, key=key)
            probe_items = items[strata != FIXED]
        else:
            probe_items = items[strata % 2 == 1]
        del links, strata, items
        train = _with_items(self.split.train, train_items)
        return replace(self.split, train=train, probe=sorted_links(self.split.probe, probe_items))

    def _strata(self) -> tuple[Int32s, Int32s]:
        """Even numbers for training links, and odd ones for the probe's."""
        size, probe = len(self.split.train.links), self.split.probe
        if self.strata is None:
            return np.zeros(size, np.int32), np.ones(len(probe), np.int32)
        doubled = np.multiply(self.strata, 2, dtype=np.int32)
        return doubled[:size], doubled[size:] + 1

    def _joined(self) -> tuple[Links, Int32s]:
        """Each user's training links and then their probe links, so that no pair lands in both.

        Under `repeats` a pair may, and the probe is rewired apart.
        """
        train, probe = self.split.train.links, self.split.probe
        train_strata, probe_strata = self._strata()
        if self.split.repeats:
            return train, train_strata
        places = train.starts[probe.users() + 1]
        items = np.insert(train.items, places, probe.items)
        joined = Links(train.starts + probe.starts, items, train.n_items)
        return joined, np.insert(train_strata, places, probe_strata)

    def _probe_alone(self, joined: Links, strata: Int32s) -> tuple[Links, Int32s]:
        """Rounds swap among 64 users at a time, where a sparse probe finds few partners."""
        if self.split.repeats:
            return self.split.probe, self._strata()[1]
        links, kept = joined.only_users(self.split.probe.user_degrees > 0)
        strata = strata[kept]
        strata[strata % 2 == 0] = FIXED
        return links, strata


def _with_items(train: Log, items: Int32s) -> Log:
    """The training log after its links have got these items. Repeats follow their link."""
    links = train.links
    plain = train.order == "none" and train.rating is None and not train.columns.width
    if plain and len(train) == len(links):
        return log_of_links(train, sorted_links(links, items))
    return with_items(train, items[links.find(train.user, train.item)])
