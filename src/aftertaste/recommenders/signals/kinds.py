"""Kinds of event: what a view, a cart and the like each say about the target, such as a purchase.

Other families count all events alike. Here the target's kinds are class 0, and each of the
commonest others is a class of its own. Every signal comes once for each class, so the weights that
are learnt for them are what each kind is worth:

    own     Σ decay^(steps ago) over the user's events of that class with the candidate itself
    pairs   the operator of `cooccurrence.py` on *nodes*, each an item in one class, from the user's
            nodes of that class to the candidate's in class 0
    events  log(1 + the candidate's events of that class)

Node number n is item n // classes, in class n % classes.
"""

from dataclasses import replace

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.links import Links
from aftertaste.recommenders.checks import check_array, require
from aftertaste.recommenders.operators.rows import Profiles, SignalRows
from aftertaste.recommenders.signals import cooccurrence
from aftertaste.recommenders.signals.family import Features, Training, pairs_in, prefixed
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s, UInt64s, bin_sums, starts_of

_MOST_OTHERS = 4  # kinds beside the target's; rarer ones count as the commonest
_DECAYS = 1.0, 0.95, 0.6  # from one event to the one before
_SLOW = 1
_SEARCHED = 512  # entries of a row that generate candidates


def fit(training: Training) -> Arrays:
    kind, targets = training.histories.kind, training.target_kinds
    if kind is None or targets is None:
        return {}
    others, counts = np.unique(kind[~np.isin(kind, targets)], return_counts=True)
    if not len(others):
        return {}
    others = others[np.argsort(-counts, kind="stable")[:_MOST_OTHERS]]
    fitted = {"targets": targets, "others": others}
    links, counted = _counted(fitted, training)
    return fitted | counted | prefixed("pairs", cooccurrence.count(links, training).arrays())


def update(fitted: Arrays, training: Training) -> Arrays:
    assert training.grown is not None
    links, counted = _counted(fitted, training)
    of_nodes = replace(training, grown=np.repeat(training.grown, _n_classes(fitted)))
    pairs = cooccurrence.recounted(pairs_in(fitted), links, of_nodes)
    return fitted | counted | prefixed("pairs", pairs.arrays())


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    classes, own = _n_classes(fitted), recent.everything
    found, weights = {}, _weights(fitted, recent, _DECAYS[_SLOW])
    for number, of_events in enumerate(weights.T):
        sums = bin_sums(own.place, of_events, len(own.item)).astype(np.float32)
        found[f"own {number}"] = SignalRows(own.indptr, own.item, sums)
    profiles = Profiles(recent.indptr, _nodes(fitted, recent), weights.sum(axis=1))
    nodes = pairs_in(fitted).rows(profiles, cooccurrence.COSINE, _SEARCHED)
    kept = nodes.items % classes == 0
    items = nodes.items[kept] // classes
    found["pairs"] = SignalRows(starts_of(kept)[nodes.indptr], items, nodes.values[kept])
    leaders = fitted["leaders"]
    events = np.tile(np.expm1(fitted["events"][leaders, 0]), (len(recent), 1))
    return found | {"best sellers": SignalRows.dense(leaders, events)}


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    own, scores = recent.everything, {}

    def own_sums(by_class: Float32s) -> Float32s:
        sums = [bin_sums(own.place, of_events, len(own.item)) for of_events in by_class.T]
        return own.at(sums, candidates, recent.n_items).transpose(1, 0, 2)

    weights = [_weights(fitted, recent, decay) for decay in _DECAYS]
    for decay, by_class in zip(_DECAYS, weights, strict=True):
        scores[f"own at {decay}"] = own_sums(by_class)
    profiles = Profiles(recent.indptr, _nodes(fitted, recent), weights[_SLOW])
    scores["pairs"] = pairs_in(fitted).at(profiles, candidates * np.int32(_n_classes(fitted)))

    latest = np.zeros(len(own.item), np.int64)
    np.maximum.at(latest, own.place, np.arange(len(own.place)))
    is_latest = latest[own.place] == np.arange(len(own.place))
    covariates = {
        "latest": own_sums(weights[0] * is_latest[:, None]),
        "events": fitted["events"][candidates].transpose(0, 2, 1),
    }
    return Features(scores, covariates)


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s:
    classes, weights = _n_classes(fitted), _weights(fitted, recent, _DECAYS[_SLOW]).sum(axis=1)
    profiles = Profiles(recent.indptr, _nodes(fitted, recent), weights)
    nodes = pairs_in(fitted).sources(profiles, cooccurrence.COSINE, candidates * np.int32(classes))
    return nodes // np.int32(classes)


def check(fitted: Arrays, n_items: int) -> None:
    for name in ("targets", "others"):
        check_array(fitted[name], np.uint64, None)
    require(1 <= len(fitted["others"]) <= _MOST_OTHERS, "kinds of event")
    check_array(fitted["events"], np.float32, n_items, _n_classes(fitted), least=0)
    check_array(fitted["leaders"], np.int32, None, least=0, below=n_items)
    pairs_in(fitted).check(n_items * _n_classes(fitted), cooccurrence.CHANNELS)


def _counted(fitted: Arrays, training: Training) -> tuple[Links, Arrays]:
    """The links between users and nodes; each item's `events`, and the target's best sellers."""
    histories, classes = training.histories, _n_classes(fitted)
    nodes = histories.item * np.int32(classes) + _classes(fitted, histories.kind, len(histories))
    size = histories.n_items * classes
    events = np.log1p(count(nodes, size).reshape(-1, classes), dtype=np.float32)
    leaders = np.sort(np.argsort(-events[:, 0], kind="stable")[: training.budget.shortlist])
    links = Links.from_pairs(histories.user, nodes, histories.n_users, size)
    return links, {"events": events, "leaders": leaders.astype(np.int32)}


def _n_classes(fitted: Arrays) -> int:
    return 1 + len(fitted["others"])


def _classes(fitted: Arrays, kind: UInt64s | None, length: int) -> Int32s:
    """Of each event. One of no known kind is of the commonest that is no target, class 1."""
    classes = np.ones(length, np.int32)
    if kind is not None:
        for number, other in enumerate(fitted["others"], start=1):
            classes[kind == other] = number
        classes[np.isin(kind, fitted["targets"])] = 0
    return classes


def _nodes(fitted: Arrays, recent: RecentEvents) -> Int32s:
    classes = _classes(fitted, recent.kind, len(recent.item))
    return recent.item * np.int32(_n_classes(fitted)) + classes


def _weights(fitted: Arrays, recent: RecentEvents, decay: float) -> Float32s:
    """Events × classes: an event's decayed weight in its own class, and zero in the others."""
    classes = _classes(fitted, recent.kind, len(recent.item))
    own_class = classes[:, None] == np.arange(_n_classes(fitted))
    return (own_class * (decay**recent.steps_ago)[:, None]).astype(np.float32)
