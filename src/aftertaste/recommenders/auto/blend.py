"""The first stage: a weighted sum of the signals that search the whole catalogue.

A signal's weight varies with the item's popularity and with the request's traits. Weights lie in a
row of four for popularity itself, and then a row for each signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.auto.evidence import Evidence
from aftertaste.recommenders.auto.newton import minimise, pairwise_loss, softmax_loss
from aftertaste.recommenders.ranking.batches import Batch, Layout, Scores
from aftertaste.recommenders.ranking.selection import keep_best
from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel

_LEADERS = 32  # of the plain sum, in a slate
_RIVALS = 128_000  # drawn from the catalogue, for all requests together
_RIVALS_EACH = 24, 128  # the fewest and most for one request
_MOST_TARGETS = 24
_RIDGE = 2.0


def plain_sum(signals: int) -> Float64s:
    """The weights before any learning."""
    weights = np.zeros((1 + signals, 4))
    weights[:, 0] = 0.5, *[1 / max(signals, 1) ** 0.5] * signals
    return weights


def scores(evidence: Evidence, names: Sequence[str], weights: Float64s) -> Float32s:
    """Requests × items."""
    weights = weights.astype(np.float32)
    grid = np.empty((len(evidence), evidence.n_items), np.float32)
    _start(evidence.fame, evidence.unseen, evidence.traits, weights[0], grid)
    for rows, own in zip(evidence.rows(names).values(), weights[1:], strict=True):
        _add(
            rows.indptr, rows.items, rows.values, rows.shared, evidence.fame, evidence.traits, own,
            grid,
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


def best(evidence: Evidence, grid: Float32s, size: int) -> tuple[Int32s, Bools]:
    """Each request's best candidates, best first, and which places they fill.

    Items that tie with the best one left out are left out too, so that no order of ids decides.
    """
    layout, own = Layout.plain(evidence.n_items), evidence.hidden
    hidden = (own.users(), own.items)
    held = grid[hidden]
    grid[hidden] = np.nan
    batch = Batch.of(np.arange(len(evidence), dtype=np.int32), own)
    items, values = keep_best(Scores.whole(batch, grid, layout), size + 1, layout, 0.0)
    grid[hidden] = held
    filled = values[:, :-1] > np.nan_to_num(values[:, -1:], nan=-np.inf)
    return items[:, :-1].clip(0).astype(np.int32), filled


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
        them, and then one for each rival."""
        counts, n_items = targets.user_degrees[:, None], evidence.n_items
        places = np.arange(width)
        offsets = (places + draws[:, :1] * counts).astype(np.int64) % counts
        winners = targets.items[targets.starts[:-1, None] + offsets]
        rivals = (draws[:, 1:] * n_items).astype(np.int32)
        grid = scores(evidence, names, plain_sum(len(evidence.rows(names))))
        leaders, filled = best(evidence, grid, _LEADERS)
        fair = ~holds(targets, rivals) & ~holds(evidence.hidden, rivals)
        led = ((rivals[:, :, None] == leaders[:, None]) & filled[:, None]).any(axis=2)
        chosen = (places < counts) * np.maximum(counts / len(places), 1)
        stands_for = (
            chosen,
            (fair & ~led) * n_items / rivals.shape[1],
            filled & ~holds(targets, leaders),
        )
        items = np.hstack([winners, rivals, leaders])
        found = terms(evidence, names, items).reshape(*items.shape, -1)
        return cls(found, winners, chosen.astype("f4"), np.hstack(stands_for).astype("f4"), fair)

    @staticmethod
    def draws(targets: Links, random: np.random.Generator) -> tuple[Float64s, int]:
        """The last two arguments of `draw`, for all the requests."""
        width = int(np.clip(np.quantile(targets.user_degrees, 0.9), 1, _MOST_TARGETS))
        rivals = int(np.clip(min(_RIVALS / targets.n_users, 16 * width), *_RIVALS_EACH))
        return random.random((targets.n_users, 1 + rivals)), width

    def for_lists(self) -> Float64s:
        """The weights under which the targets are likeliest, which suit the top of a list."""
        chosen = np.zeros_like(self.stands_for)
        counts = self.chosen.sum(axis=1, keepdims=True)
        chosen[:, : self.chosen.shape[1]] = self.chosen / np.sqrt(counts)
        prior = plain_sum(self.terms.shape[2] // 4 - 1)
        loss = softmax_loss(chosen, self.stands_for)
        return minimise(self.terms, loss, prior.reshape(-1), _RIDGE).reshape(prior.shape)

    def for_ranks(self, importance: Float32s) -> Float64s:
        """The weights that put a target above a random rival, which suit the ranking score.

        `importance` is each item's weight as a target.
        """
        pairs = (self.chosen * importance[self.targets])[:, :, None] * self.rivals[:, None]
        contest = np.ascontiguousarray(self.terms[:, : pairs.shape[1] + pairs.shape[2]])
        prior = plain_sum(self.terms.shape[2] // 4 - 1)
        loss = pairwise_loss(pairs / np.float32(pairs.shape[2] / 8))
        return minimise(contest, loss, prior.reshape(-1), _RIDGE).reshape(prior.shape)


def holds(links: Links, items: Int32s) -> Bools:
    """Whether each row of `links` holds each item in that row of `items`."""
    rows = np.repeat(np.arange(len(items), dtype=np.int32), items.shape[1])
    return (links.find(rows, items.reshape(-1)) >= 0).reshape(items.shape)


@kernel
def _start(
    fame: Float32s,
    unseen: Bools,
    traits: Grid[Float32s],
    weights: Float32s,
    grid: Out[Grid[Float32s]],
) -> None:
    for request in range(len(grid)):
        slope, cold, bend = weights[0] + weights[1] * traits[request, 1], weights[2], weights[3]
        row = grid[request]
        for item in range(len(row)):
            row[item] = fame[item] * (slope + bend * fame[item]) + cold * np.float32(unseen[item])


@kernel
def _add(
    indptr: Int64s,
    items: Int32s,
    values: Float32s,
    shared: bool,
    fame: Float32s,
    traits: Grid[Float32s],
    weights: Float32s,
    grid: Out[Grid[Float32s]],
) -> None:
    """Add one signal. The first four arguments are those of `Rows`."""
    for request in range(len(grid)):
        weight, slope, row = np.float32(0), weights[3], grid[request]
        for trait in range(3):
            weight += weights[trait] * traits[request, trait]
        own = values[indptr[request] : indptr[request + 1]]
        listed = items if shared else items[indptr[request] : indptr[request + 1]]
        for entry in range(len(own)):
            item = np.uint32(listed[entry])
            row[item] += own[entry] * (weight + slope * fame[item])
