"""Order: what follows, and what precedes, the user's latest items."""

from dataclasses import replace

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.histories import Histories
from aftertaste.recommenders.checks import check_tiles
from aftertaste.recommenders.diffusion.model import power
from aftertaste.recommenders.signals.shared import closeness, dense
from aftertaste.recommenders.signals.shared.context import Context
from aftertaste.recommenders.signals.shared.family import Features, Training, part, prefixed
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.recommenders.signals.shared.sparse import History, Operator, count_pairs, row_widths
from aftertaste.runtime.arrays import Arrays, Float32s, Grid, Int32s, Int64s, Out, ranges, starts_of
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import generator

_WINDOW = 20  # steps between the two events of a pair
_STEPS = np.arange(32)  # back from the request
# The weightings of a history: its last item, the one before, and a fast and a slow decay.
_WEIGHTS = np.stack([_STEPS == 0, _STEPS == 1, 0.6**_STEPS, 0.88**_STEPS], 1).astype(np.float32)
_LAST, _FAST, _SLOW = 0, 2, 3
_NEAR, _AFTER, _LOG_NEAR = 0, 1, 6  # channels
_CHANNELS = 8
_SEARCHED = 256  # entries of a row
_RIDGE = 1.0
_EVENTS_A_VECTOR = 2500


def fit(training: Training) -> Arrays:
    return training.once(_operators) if training.events.ordered else {}


def _operators(training: Training) -> Arrays:
    events = training.events
    counts = count(events.item, events.n_items)
    pairs = _transitions(events, counts, training)
    fitted = prefixed("pairs", pairs.arrays()) | prefixed("levels", closeness.levels(events))
    fitted |= _vectors(pairs, counts, training)
    if training.effort.dense_items:
        head = dense.most_popular(counts, training.effort.dense_items)
        fitted |= prefixed("ridge", head | {"weights": _regression(events, head)})
    return fitted


def rows(fitted: Arrays, context: Context) -> dict[str, Rows]:
    pairs = Operator(**part("pairs", fitted))
    last, fast, slow = (_latest(context, each) for each in (_LAST, _FAST, _SLOW))
    found = {
        "after the last": pairs.rows(last, _AFTER, _SEARCHED),
        "after": pairs.rows(fast, _AFTER, _SEARCHED),
        "near": pairs.rows(slow, _NEAR, _SEARCHED),
        "two hops": pairs.two_hops(fast, _NEAR),
        "vectors": dense.vector_rows(part("vectors", fitted), fast),
    }
    if ridge := part("ridge", fitted):
        for name, history in {"fast": fast, "slow": slow}.items():
            found[f"ridge {name}"] = dense.ridge_rows(ridge, ridge["weights"], history)
    return found


def features(fitted: Arrays, context: Context, candidates: Int32s) -> Features:
    histories = [_latest(context, each) for each in (_LAST, _FAST, _SLOW)]
    strengths = {
        "pairs": Operator(**part("pairs", fitted)).at(_latest(context, slice(None)), candidates),
        "vectors": dense.vector_features(part("vectors", fitted), histories, candidates),
        "log vectors": dense.vector_features(part("log vectors", fitted), histories, candidates),
    }
    near = closeness.features(part("levels", fitted), histories[1], candidates)
    return Features(strengths) | near


def sources(fitted: Arrays, context: Context, candidates: Int32s) -> Int32s:
    return Operator(**part("pairs", fitted)).sources(_latest(context, _FAST), _NEAR, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    Operator(**part("pairs", fitted)).check(n_items, _CHANNELS)
    closeness.check(part("levels", fitted), n_items)
    for name in ("vectors", "log vectors"):
        dense.check_vectors(part(name, fitted), n_items)
    if ridge := part("ridge", fitted):
        side = dense.check_head(ridge, n_items)
        check_tiles(ridge["weights"], side, side)


def _latest(context: Context, weighting: int | slice) -> History:
    kept = context.steps_ago < len(_STEPS)
    weights = _WEIGHTS[context.steps_ago[kept], weighting]
    return History(starts_of(kept)[context.indptr], context.item[kept], weights)


def _transitions(events: Histories, counts: Int64s, training: Training) -> Operator:
    """Counts of pairs, over powers of both items' counts or, as in PCTM, as logarithms."""
    offsets = np.arange(-_WINDOW, _WINDOW + 1)
    fading = np.abs(offsets).clip(1) ** -0.8
    channels = [
        fading * np.where(offsets > 0, 1, 0.5),
        fading * (offsets > 0),
        offsets == 1,
        (offsets == 2) | (offsets == 3),
        offsets == -1,
        np.ones(len(offsets)),
    ]
    by_offset = np.stack(channels, axis=1).astype(np.float32)
    source, target = (power(counts, exponent).astype(np.float32) for exponent in (-0.6, -0.4))
    alike = np.ones((events.n_users, len(channels)), np.float32)
    pairs = count_pairs(events.starts, events.item, by_offset, alike, target, training.effort)
    both = np.repeat(source, np.diff(pairs.indptr)) * target[pairs.items]
    values = np.hstack([pairs.values * both[:, None], np.log1p(3 * pairs.values[:, :2])])
    return replace(pairs, values=values)


def _vectors(pairs: Operator, counts: Int64s, training: Training) -> Arrays:
    """Singular vectors of two channels. They relate items that no history has had together."""
    from scipy.sparse import csr_array

    head = dense.most_popular(counts, training.effort.vector_items)
    widths = row_widths(np.diff(pairs.indptr), training.effort.entries / 2)
    kept, shape = ranges(pairs.indptr[:-1], widths), (len(counts), len(counts))
    near, after, logs = (
        csr_array((pairs.values[kept, channel], pairs.items[kept], starts_of(widths)), shape)
        for channel in (_NEAR, _AFTER, _LOG_NEAR)
    )
    damping = power(logs.sum(axis=0) + logs.sum(axis=1), -0.5).astype(np.float32)
    logs.data *= np.repeat(damping, widths) * damping[logs.indices]
    rank = int(np.clip(counts.sum() // _EVENTS_A_VECTOR, 32, training.effort.rank // 2))
    random = generator(training.seed, "vectors")
    fitted: Arrays = {}
    for name, matrix in {"vectors": near, "log vectors": logs}.items():
        vectors = head | dense.singular_vectors(matrix[:, head["items"]], rank, random)
        fitted |= prefixed(name, vectors | dense.onward(vectors, after))
    return fitted


def _regression(events: Histories, head: Arrays) -> Float32s:
    """Ridge regression from the decayed history to the next item, after TALE (Park et al. 2025)."""
    side = len(head["items"])
    gram, moments = np.zeros((2, side, side), np.float32)
    _add_moments(events.starts, head["column"][events.item], 0.7, gram, moments)
    dense.symmetrised(gram)
    diagonal = gram.diagonal()
    inverse = dense.inverse(gram, _RIDGE * (diagonal + 3 * diagonal.mean()) + 1e-3)
    with serial_blas():
        weights = inverse @ moments
    weights *= (diagonal + 1) ** -0.3
    return dense.tiled(weights)


@kernel
def _add_moments(
    indptr: Int64s,
    columns: Int32s,
    decay: float,
    gram: Out[Grid[Float32s]],
    moments: Out[Grid[Float32s]],
) -> None:
    """With a row of H for the decayed history before each event, and a row of Y for its item:
    `moments` is HᵀY, and `gram` plus its transpose is HᵀH. A column of -1 is left out."""
    powers = decay ** np.arange(len(_STEPS) + 1)
    for user in range(len(indptr) - 1):
        end = indptr[user + 1]
        for early in range(indptr[user], end):
            source = columns[early]
            for late in range(early, min(end, early + len(_STEPS)) if source >= 0 else early):
                if columns[late] >= 0:
                    # The two share the history of every event after the later one.
                    fade = powers[min(end - 1 - late, len(_STEPS))]
                    shared = powers[late - early] * (1 - fade * fade) / (1 - decay * decay)
                    gram[source, columns[late]] += shared if late > early else shared / 2
                    if late > early:
                        moments[source, columns[late]] += powers[late - early - 1]
