"""Candidate generation, the first stage: a weighted sum of signals scores the whole catalogue.

With p the item's popularity, a the user's activity, v whether a visit goes on, and zₛ the
standardised value of signal s:

    score = p (w₀₀ + w₀₁ a + w₀₃ p) + w₀₂ [the item is unseen]
            + Σₛ zₛ (wₛ₀ + wₛ₁ a + wₛ₂ v + wₛ₃ p)

So the weights are (1 + signals) × 4. A request's best items are its *shortlist*.
"""

from collections.abc import Sequence

import numpy as np

from aftertaste.recommenders.auto.families import Signals
from aftertaste.recommenders.auto.search_space import SearchSpace
from aftertaste.runtime.arrays import (
    Bools,
    Float32s,
    Float64s,
    Grid,
    Int32s,
    Int64s,
    Out,
    lengths_of,
)
from aftertaste.runtime.jit import kernel


def initial_weights(n_signals: int) -> Float64s:
    """Before any learning: the plain sum of the signals, with some popularity."""
    weights = np.zeros((1 + n_signals, 4))
    weights[0, 0], weights[1:, 0] = 0.5, 1 / max(n_signals, 1) ** 0.5
    return weights


def scores(
    signals: Signals, names: Sequence[str], weights: Float64s, rows: slice | None = None
) -> Float32s:
    """Requests × items, by the families in `names`, for all the requests or some `rows` of them."""
    return _weighted_sum(signals, signals.catalogue, names, weights, rows or slice(0, len(signals)))


def shortlist(
    signals: Signals, names: Sequence[str], weights: Float64s, size: int
) -> tuple[Int32s, Float32s, Bools]:
    """Requests × `size`: the best items, best first; their scores; and which places they fill.

    Items that tie with the best one left out are left out too, so that no order of ids decides.
    """
    space = signals.search_space
    grid = _weighted_sum(signals, space, names, weights, slice(0, len(signals)))
    grid[signals.hidden.users(), space.hidden] = -np.inf
    floor = _floor(grid, size, space.representatives)
    rows, columns = np.divmod(np.flatnonzero(grid > floor[:, None]), grid.shape[1])
    items = np.broadcast_to(space.items, grid.shape)[rows, columns]
    if space.representatives:  # so that tied items come in the catalogue's order
        rising = np.lexsort((items, rows))
        columns, items = columns[rising], items[rising]

    # What lies above the floor is packed to the left of a narrow array, and sorted there.
    starts = np.searchsorted(rows, np.arange(len(grid) + 1))
    places = np.arange(len(rows)) - starts[rows]
    shape = len(grid), max(lengths_of(starts).max(), size + 1)
    values, listed = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int32)
    values[rows, places], listed[rows, places] = grid[rows, columns], items
    ranked = np.argsort(-values, axis=1, kind="stable")[:, : size + 1]
    values = np.take_along_axis(values, ranked, 1)
    filled = values[:, :-1] > values[:, -1:]
    items = np.take_along_axis(listed, ranked[:, :-1], 1) * filled
    return items, np.where(filled, values[:, :-1], np.float32(0)), filled


def terms(signals: Signals, names: Sequence[str], items: Int32s) -> Float32s:
    """What each weight multiplies: requests × `items` × the shape of the weights."""
    popularity = signals.popularity[items]
    factors = np.empty((*items.shape, 4), np.float32)
    factors[..., :3], factors[..., 3] = signals.request_features[:, None], popularity
    values = [rows.at(items, signals.n_items) for rows in signals.rows(names).values()]
    found = np.stack([popularity, *values], axis=2)[..., None] * factors[:, :, None]
    found[:, :, 0, 2] = signals.unseen[items]
    return found


def by_family(signals: Signals, names: Sequence[str], weights: Float64s, items: Int32s) -> Float32s:
    """What each family adds to these items' scores: families × requests × items."""
    added = (terms(signals, names, items) * weights).sum(axis=3)
    family = np.array(owners(signals, names))
    return np.array([added[:, :, family == name].sum(axis=2) for name in names], np.float32)


def owners(signals: Signals, names: Sequence[str]) -> list[str]:
    """The family of each row of the weights."""
    return ["popularity", *(key.partition(".")[0] for key in signals.rows(names))]


def _floor(grid: Float32s, size: int, representatives: int) -> Float32s:
    """For each row, a score that more than `size` items reach, so that no lower one needs sorting.

    A representative's score is one. Another comes from the maxima of 4 · size groups of columns.
    """
    floor: Float32s = grid[:, :representatives].max(axis=1, initial=-np.inf)
    if (groups := min(4 * size, grid.shape[1])) > size:
        grouped = grid[:, : grid.shape[1] // groups * groups].reshape(len(grid), -1, groups)
        floor = np.maximum(floor, np.partition(grouped.max(axis=1), -size - 1)[:, -size - 1])
    return floor


def _weighted_sum(
    signals: Signals, space: SearchSpace, names: Sequence[str], weights: Float64s, rows: slice
) -> Float32s:
    """Some requests × the columns of the search space."""
    weights, requests = weights.astype(np.float32), signals.request_features[rows]
    grid = np.empty((len(requests), space.items.shape[1]), np.float32)
    _set_popularity(space.popularity, space.unseen, requests, weights[0], grid)
    for (name, signal), own in zip(signals.rows(names).items(), weights[1:], strict=True):
        if any(own.tolist()):
            _add_signal(
                signal.indptr[rows.start : rows.stop + 1], space.columns[name], signal.values,
                signal.shared, space.popularity, requests, own, grid,
            )  # fmt: skip
    return grid


@kernel
def _set_popularity(
    popularity: Grid[Float32s],
    unseen: Grid[Bools],
    request_features: Grid[Float32s],
    weights: Float32s,
    grid: Out[Grid[Float32s]],
) -> None:
    """The formula's first line.

    Args:
        popularity, unseen: The fields of `SearchSpace`, with one row or a row a request.
        request_features: A row a request, as in `Signals`.
        weights: The four w₀.
        grid: The result, requests × columns.
    """
    for request in range(len(grid)):
        slope = weights[0] + weights[1] * request_features[request, 1]
        if_unseen, bend, row = weights[2], weights[3], grid[request]
        level, is_unseen = popularity[request % len(popularity)], unseen[request % len(unseen)]
        for item in range(len(row)):
            curve = level[item] * (slope + bend * level[item])
            row[item] = curve + if_unseen * np.float32(is_unseen[item])


@kernel
def _add_signal(
    indptr: Int64s,
    columns: Int32s,
    values: Float32s,
    shared: bool,
    popularity: Grid[Float32s],
    request_features: Grid[Float32s],
    weights: Float32s,
    grid: Out[Grid[Float32s]],
) -> None:
    """One term of the formula's sum.

    Args:
        indptr, columns, values, shared: The fields of `SignalRows`, with columns for its items.
        popularity, request_features: As in `_set_popularity`.
        weights: The signal's four.
        grid: Requests × columns, which is added to.
    """
    for request in range(len(grid)):
        weight, slope, row = np.float32(0), weights[3], grid[request]
        level = popularity[request % len(popularity)]
        for feature in range(3):
            weight += weights[feature] * request_features[request, feature]
        own = values[indptr[request] : indptr[request + 1]]
        if shared and len(columns) == len(row):  # the whole catalogue, in a loop that vectorises
            for item in range(len(row)):
                row[item] += own[item] * (weight + slope * level[item])
            continue
        listed = columns if shared else columns[indptr[request] : indptr[request + 1]]
        for entry in range(len(own)):
            place = np.uint32(listed[entry])
            row[place] += own[entry] * (weight + slope * level[place])
