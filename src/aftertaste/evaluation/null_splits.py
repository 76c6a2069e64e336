"""Rewiring a split. Training and probe are separate strata, so each keeps its own degrees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.splits import Split, log_of_links, rows_of
from aftertaste.inference.estimates import Observations
from aftertaste.log.links import Links, first_events
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.links import Mixing, measure_mixing, rewire_links, sorted_links
from aftertaste.nulls.strata import FIXED, cross_strata, time_windows
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.ranking.engine import rank
from aftertaste.runtime.arrays import Arrays, Int32s
from aftertaste.runtime.streams import stream_key

BYTES_PER_LINK = 32  # to rewire a split and hold the result, with its transpose


@dataclass(frozen=True, eq=False)
class Rewiring:
    """One way to rewire one split."""

    split: Split
    strata: NDArray[Any] | None = None  # of the training links, and then of the probe's
    swaps_per_link: float | None = None  # single swaps; None goes by rounds, as `mixing` says
    mixing: Mixing | None = None

    def measure(self, key: np.uint64) -> Mixing:
        """Find by a trial run how long mixing takes."""
        links, strata = self._joined()
        return measure_mixing(links, strata=strata, key=key)

    def draw(self, key: np.uint64) -> Split:
        links, strata = self._joined()
        items, mixing = rewire_links(
            links, strata=strata, swaps_per_link=self.swaps_per_link, key=key, mixing=self.mixing
        )
        links = Links(links.starts, items, links.n_items)
        train_items = items[strata % 2 == 0]
        if self.swaps_per_link is None or self.split.repeats:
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
        """Rounds swap among 64 users at a time, where a thin probe finds few partners."""
        if self.split.repeats:
            return self.split.probe, self._strata()[1]
        links, kept = rows_of(joined, self.split.probe.user_degrees > 0)
        strata = strata[kept]
        strata[strata % 2 == 0] = FIXED
        return links, strata


def split_strata(
    log: Log, split: Split, *, windows: int | None = None, column: str | None = None
) -> NDArray[Any] | None:
    """`Rewiring.strata`, from each link's first event in the log that was split."""
    if windows is None and column is None:
        return None
    train = split.train.links
    events = np.append(first_events(log)[log.links.find(train.users(), train.items)], split.sources)
    strata = cross_strata(
        None if windows is None else time_windows(log, events, windows),
        None if column is None else log.categories(column)[0][events],
    )
    assert strata is not None
    return strata.astype(np.min_scalar_type(strata.max()))


def rank_arrays(methods: list[Method], split: Split, seed: int) -> Arrays:
    """Where each method ranks each probe link, in the form that a task returns."""
    rankings = rank(methods, split.train, split.probe, repeats=split.repeats, seed=seed)
    return {
        "item": split.probe.items,
        "greater": np.stack([ranking.greater for ranking in rankings]),
        "tied": np.stack([ranking.tied for ranking in rankings]),
    }


def ranks_from(arrays: Arrays, row: int, like: Ranks) -> Ranks:
    """Rewiring keeps each user's numbers of candidates and of probe links."""
    return replace(
        like, item=arrays["item"], greater=arrays["greater"][row], tied=arrays["tied"][row]
    )


def paired_by_item(observed: Observations, items: Int32s, real_items: Int32s) -> Observations:
    """A rewired probe's values, each moved to a real link with the same item.

    An item's popularity decides most of its rank, so differences paired in this way vary least.
    """
    value = np.empty_like(observed.value)
    value[np.argsort(real_items, kind="stable")] = observed.value[np.argsort(items, kind="stable")]
    return replace(observed, value=value)


def _with_items(train: Log, items: Int32s) -> Log:
    """The training log after its links have got these items. Repeats follow their link."""
    links = train.links
    plain = train.order == "none" and train.rating is None and not train.columns.width
    if plain and len(train) == len(links):
        return log_of_links(train, sorted_links(links, items))
    return replace(train, item=items[links.find(train.user, train.item)])
