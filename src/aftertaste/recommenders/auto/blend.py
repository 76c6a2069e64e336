"""The first stage: a weighted sum of the signals that search the whole catalogue.

A signal's weight varies with the item's popularity and with the request's traits. Weights lie in a
row of four for popularity itself, and then a row for each signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.auto.evidence import Evidence
from aftertaste.recommenders.auto.logit import Loss, minimise, pairwise_loss, softmax_loss
from aftertaste.recommenders.auto.search import Search
from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel

_LEADERS = 512  # of the plain sum, of which a slate has a sample
SAMPLED = 32  # places of a list
_RIVALS = 128_000  # drawn from the catalogue, for all requests together
_RIVALS_EACH = 24, 128  # the fewest and most for one request
_MOST_TARGETS = 24
_CONTESTS = 16  # independent ones that a target's rivals count as
_RIDGES = 2.0, 20.0, 20.0, 20.0  # on a signal's weight, and on the ways in which it varies


def plain_sum(signals: int) -> Float64s:
    """The weights before any learning."""
    weights = np.zeros((1 + signals, 4))
    weights[:, 0] = 0.5, *[1 / max(signals, 1) ** 0.5] * signals
    return weights


def scores(
    evidence: Evidence, names: Sequence[str], weights: Float64s, rows: slice | None = None
) -> Float32s:
    """Requests × items, for all the requests or some `rows` of them."""
    return _summed(evidence, evidence.catalogue, names, weights, rows or slice(0, len(evidence)))


def shortlist(
    evidence: Evidence, names: Sequence[str], weights: Float64s, size: int
) -> tuple[Int32s, Float32s, Bools]:
    """Each request's best candidates, best first; their scores; and which places they fill.

    Items that tie with the best one left out are left out too, so that no order of ids decides.
    """
    search = evidence.search
    grid = _summed(evidence, search, names, weights, slice(0, len(evidence)))
    grid[evidence.hidden.users(), search.hidden] = -np.inf
    # A crowd, or the best of each group of items, gives a floor below which nothing needs sorting.
    floor = grid[:, : search.crowds].max(axis=1, initial=-np.inf)
    if (groups := min(4 * size, grid.shape[1])) > size:
        tops = grid[:, : grid.shape[1] // groups * groups].reshape(len(grid), -1, groups)
        floor = np.maximum(floor, np.partition(tops.max(axis=1), -size - 1)[:, -size - 1])
    rows, columns = np.divmod(np.flatnonzero(grid > floor[:, None]), grid.shape[1])
    items = np.broadcast_to(search.items, grid.shape)[rows, columns]
    if search.crowds:  # so that tied items come in the catalogue's order
        rising = np.lexsort((items, rows))
        columns, items = columns[rising], items[rising]
    starts = np.searchsorted(rows, np.arange(len(grid) + 1))
    places = np.arange(len(rows)) - starts[rows]
    shape = len(grid), max(np.diff(starts).max(), size + 1)
    values, listed = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int32)
    values[rows, places], listed[rows, places] = grid[rows, columns], items
    ranked = np.argsort(-values, axis=1, kind="stable")[:, : size + 1]
    values = np.take_along_axis(values, ranked, 1)
    filled = values[:, :-1] > values[:, -1:]
    items = np.take_along_axis(listed, ranked[:, :-1], 1) * filled
    return items, np.where(filled, values[:, :-1], np.float32(0)), filled


def _summed(
    evidence: Evidence, search: Search, names: Sequence[str], weights: Float64s, rows: slice
) -> Float32s:
    weights, traits = weights.astype(np.float32), evidence.traits[rows]
    grid = np.empty((len(traits), search.items.shape[1]), np.float32)
    _start(search.fame, search.unseen, traits, weights[0], grid)
    for (name, signal), own in zip(evidence.rows(names).items(), weights[1:], strict=True):
        _add(
            signal.indptr[rows.start : rows.stop + 1], search.places[name], signal.values,
            signal.shared, search.fame, traits, own, grid,
        )  # fmt: skip
    return grid


def terms(evidence: Evidence, names: Sequence[str], items: Int32s) -> Float32s:
    """What each weight multiplies: requests × items × the shape of the weights."""
    signals, fame = evidence.rows(names).values(), evidence.fame[items]
    factors = np.empty((*items.shape, 4), np.float32)
    factors[..., :3], factors[..., 3] = evidence.traits[:, None], fame
    values = np.stack([fame, *(rows.at(items, evidence.n_items) for rows in signals)], axis=2)
    found = values[..., None] * factors[:, :, None]
    found[:, :, 0, 2] = evidence.unseen[items]
    return found


def by_family(
    evidence: Evidence, names: Sequence[str], weights: Float64s, items: Int32s
) -> Float32s:
    """What each family adds to these items' scores: families × requests × items."""
    added = (terms(evidence, names, items) * weights).sum(axis=3)
    owners = np.array(["popularity", *(key.partition(".")[0] for key in evidence.rows(names))])
    return np.array([added[:, :, owners == name].sum(axis=2) for name in names], np.float32)


@dataclass(frozen=True, eq=False)
class Slates:
    """For each request: some targets, rivals drawn at random, and the plain sum's leaders."""

    terms: Float32s  # requests × items × weights
    targets: Int32s  # the first items
    chosen: Float32s  # beside `targets`: how many of the request's targets each stands for
    stands_for: Float32s  # beside `terms`: how many of the catalogue's items each stands for
    rivals: Bools  # after the targets: which are candidates, and no targets

    @classmethod
    def draw(
        cls, evidence: Evidence, names: Sequence[str], targets: Links, draws: Float64s, width: int
    ) -> "Slates":
        """`draws` has a uniform number that picks each request's targets, at most `width` of
        them, then those that sample the leaders, and then one for each rival."""
        counts, n_items = targets.user_degrees[:, None], evidence.n_items
        places = np.arange(width)
        offsets = (places + draws[:, :1] * counts).astype(np.int64) % counts
        winners = targets.items[targets.starts[:-1, None] + offsets]
        rivals = (draws[:, 1 + SAMPLED :] * n_items).astype(np.int32)
        weights, size = (
            plain_sum(len(evidence.rows(names))),
            np.clip(n_items // 4, SAMPLED, _LEADERS),
        )
        leaders, _, filled = shortlist(evidence, names, weights, int(size))
        fair = ~holds(targets, rivals) & ~holds(evidence.hidden, rivals)
        trailing = fair & ~(rivals[:, :, None] == np.where(filled, leaders, -1)[:, None]).any(
            axis=2
        )
        drawn, sizes = sample_places(leaders.shape[1], draws[:, 1:])
        leaders = np.take_along_axis(leaders, drawn, 1)
        filled = np.take_along_axis(filled, drawn, 1)
        chosen = (places < counts) * np.maximum(counts / width, 1)
        stands_for = (
            chosen,
            trailing * n_items / rivals.shape[1],
            sizes * (filled & ~holds(targets, leaders)),
        )
        items = np.hstack([winners, rivals, leaders])
        found = terms(evidence, names, items).reshape(*items.shape, -1)
        return cls(found, winners, chosen.astype("f4"), np.hstack(stands_for).astype("f4"), fair)

    @staticmethod
    def draws(targets: Links, random: np.random.Generator) -> tuple[Float64s, int]:
        """The last two arguments of `draw`, for all the requests."""
        width = int(np.clip(np.quantile(targets.user_degrees, 0.9), 1, _MOST_TARGETS))
        rivals = int(np.clip(min(_RIVALS / targets.n_users, 16 * width), *_RIVALS_EACH))
        return random.random((targets.n_users, 1 + SAMPLED + rivals)), width

    def for_lists(self) -> Float64s:
        """The weights under which the targets are likeliest, which suit the top of a list."""
        chosen = np.zeros_like(self.stands_for)
        counts = self.chosen.sum(axis=1, keepdims=True)
        chosen[:, : self.chosen.shape[1]] = self.chosen * worth(counts)
        return _fitted(self.terms, softmax_loss(chosen, self.stands_for), 1.0)

    def for_ranks(self, seen: Bools) -> Float64s:
        """The weights that put a target above a random rival, which suit the ranking score.

        Only targets that are `seen` in training count, since the others are put last anyway.
        """
        pairs = (self.chosen * seen[self.targets])[:, :, None] * self.rivals[:, None]
        contest = np.ascontiguousarray(self.terms[:, : pairs.shape[1] + pairs.shape[2]])
        return _fitted(contest, pairwise_loss(pairs * np.float32(_CONTESTS / pairs.shape[2])), 0.1)


def _fitted(terms: Float32s, loss: Loss, caution: float) -> Float64s:
    prior = plain_sum(terms.shape[2] // 4 - 1)
    ridge = caution * np.tile(_RIDGES, len(prior))
    ridge[:4] = ridge[0]
    return minimise(terms, loss, prior.reshape(-1), ridge).reshape(prior.shape)


def worth(counts: Int64s | Float32s) -> Float32s:
    """The weight of each of so many targets of one request: its share of the best DCG@10."""
    best = np.cumsum(1 / np.log2(np.arange(2, 12)), dtype=np.float32)
    return 1 / best[np.rint(counts).astype(np.int64).clip(1, len(best)) - 1]


def sample_places(length: int, draws: Float64s) -> tuple[Int64s, Int64s]:
    """Cut a list into stretches that grow down it, and pick a place in each by a uniform number.

    Returns the places for each row of `draws`, and the stretches' sizes.
    """
    bounds = np.arange(SAMPLED + 1)
    bounds = bounds + np.round((length - SAMPLED) * (bounds / SAMPLED) ** 3).astype(np.int64)
    sizes = np.diff(bounds)
    return bounds[:-1] + (draws[:, :SAMPLED] * sizes).astype(np.int64), sizes


def holds(links: Links, items: Int32s) -> Bools:
    """Whether each row of `links` holds each item in that row of `items`."""
    rows = np.repeat(np.arange(len(items), dtype=np.int32), items.shape[1])
    return (links.find(rows, items.reshape(-1)) >= 0).reshape(items.shape)


@kernel
def _start(
    fames: Grid[Float32s],
    unseens: Grid[Bools],
    traits: Grid[Float32s],
    weights: Float32s,
    grid: Out[Grid[Float32s]],
) -> None:
    for request in range(len(grid)):
        slope, cold, bend = weights[0] + weights[1] * traits[request, 1], weights[2], weights[3]
        row, fame, unseen = (
            grid[request],
            fames[request % len(fames)],
            unseens[request % len(fames)],
        )
        for item in range(len(row)):
            row[item] = fame[item] * (slope + bend * fame[item]) + cold * np.float32(unseen[item])


@kernel
def _add(
    indptr: Int64s,
    items: Int32s,
    values: Float32s,
    shared: bool,
    fames: Grid[Float32s],
    traits: Grid[Float32s],
    weights: Float32s,
    grid: Out[Grid[Float32s]],
) -> None:
    """Add one signal. The first four arguments are those of `Rows`, with columns for items."""
    for request in range(len(grid)):
        weight, slope, row = np.float32(0), weights[3], grid[request]
        fame = fames[request % len(fames)]
        for trait in range(3):
            weight += weights[trait] * traits[request, trait]
        own = values[indptr[request] : indptr[request + 1]]
        if shared and len(items) == len(row):  # the whole catalogue, in a loop that vectorises
            for item in range(len(row)):
                row[item] += own[item] * (weight + slope * fame[item])
            continue
        listed = items if shared else items[indptr[request] : indptr[request + 1]]
        for entry in range(len(own)):
            place = np.uint32(listed[entry])
            row[place] += own[entry] * (weight + slope * fame[place])
