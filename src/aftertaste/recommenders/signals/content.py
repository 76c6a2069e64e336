"""Content: what resembles the user's items, by the attributes that `operators/content.py` reads.

It needs no event of a candidate, so it alone can speak for a new item. Terms and the user's own
vectors each give cosines with the last item, the latest few, and the whole history.
Powers of the cosines tell a near twin from many distant relatives.
"""

from dataclasses import replace

import numpy as np

from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators import embeddings
from aftertaste.recommenders.operators.head import Head
from aftertaste.recommenders.operators.rows import Profiles, SignalRows
from aftertaste.recommenders.operators.terms import TermIndex
from aftertaste.recommenders.signals.family import Features, Training, prefixed, unprefixed
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s, starts_of
from aftertaste.runtime.streams import generator

_AGO = np.arange(32)
_WEIGHTS = np.stack([_AGO == 0, 0.6**_AGO, 0.9**_AGO, _AGO >= 0], axis=1).astype(np.float32)
_NAMES = "last", "recent", "all"


def fit(training: Training) -> Arrays:
    if (content := training.content) is None:
        return {}
    degrees = training.histories.links.item_degrees
    fitted: Arrays = {"described": np.diff(content.vectors.indptr) > 0}
    if content.vectors.nnz:
        lots = generator(training.seed, "terms").random(len(degrees), np.float32)
        fitted |= prefixed("terms", TermIndex.of(content.vectors, degrees, lots).graph.arrays())
    if content.dense is not None:
        fitted["described"] |= content.dense.any(axis=1)
        # An item without users has nothing but its content, so it goes before the rare ones.
        worth = np.where(degrees > 0, degrees, np.quantile(degrees, 0.9))
        head = Head.most_popular(worth, training.budget.embedded_items)
        fitted |= prefixed("vectors", embeddings.given(content.dense[head.items], head))
    return fitted


def update(fitted: Arrays, training: Training) -> Arrays:
    """With the same signals as before, since those have the weights."""
    fresh = fit(training)
    return {name: fresh[name] for name in fitted} if fresh.keys() >= fitted.keys() else fitted


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    profiles, found = dict(zip(_NAMES, _profiles(recent), strict=True)), {}
    if index := _index(fitted):
        for name, each in profiles.items():
            sums = index.rows(each)
            found[name] = replace(sums, values=sums.values * sums.values)
    if vectors := unprefixed("vectors", fitted):
        found |= {f"vectors {x}": embeddings.rows(vectors, profiles[x]) for x in _NAMES[1:]}
    return found


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    scores: dict[str, Float32s] = {}
    if index := _index(fitted):
        cosines = _cosines(index, recent, candidates)
        sums = cosines @ _WEIGHTS, (cosines * cosines * cosines) @ _WEIGHTS
        columns = np.concatenate([*sums, cosines.max(axis=2, keepdims=True)], axis=2)
        scores["terms"] = columns.transpose(0, 2, 1)
    if vectors := unprefixed("vectors", fitted):
        scores["vectors"] = embeddings.features(vectors, _profiles(recent), candidates)
    return Features(scores)


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s | None:
    if (index := _index(fitted)) is None:
        return None
    weighted = _cosines(index, recent, candidates) * _WEIGHTS[:, 2]
    nearest = np.take_along_axis(_latest(recent), weighted.argmax(axis=2), 1)
    return np.where(weighted.any(axis=2), nearest, np.int32(-1))


def check(fitted: Arrays, n_items: int) -> None:
    check_array(fitted["described"], np.bool_, n_items)
    if index := _index(fitted):
        index.check()
    if vectors := unprefixed("vectors", fitted):
        embeddings.check(vectors, n_items)


def _index(fitted: Arrays) -> TermIndex | None:
    arrays = unprefixed("terms", fitted)
    return TermIndex.from_arrays(arrays, len(fitted["described"])) if arrays else None


def _profiles(recent: RecentEvents) -> list[Profiles]:
    """The last item, the latest few, and all of them."""
    found = []
    for weights in _WEIGHTS[:1, 0], _WEIGHTS[:8, 1]:
        kept = recent.steps_ago < len(weights)
        indptr = starts_of(kept)[recent.indptr]
        found.append(Profiles(indptr, recent.item[kept], weights[recent.steps_ago[kept]]))
    return [*found, recent.everything.profiles()]


def _latest(recent: RecentEvents) -> Int32s:
    """Requests × steps ago: the item, or -1."""
    kept, items = recent.steps_ago < len(_AGO), np.full((len(recent), len(_AGO)), -1, np.int32)
    items[recent.request[kept], recent.steps_ago[kept]] = recent.item[kept]
    return items


def _cosines(index: TermIndex, recent: RecentEvents, candidates: Int32s) -> Float32s:
    """Requests × candidates × steps ago. An item's likeness to itself is left to `repeats`."""
    latest = _latest(recent)
    cosines = index.cosines(latest, candidates)
    cosines[candidates[:, :, None] == latest[:, None]] = 0
    return cosines
