"""A short vector for each item, near those of the items that the same users choose."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Grid, Int32s, Int64s, Out, bin_sums
from aftertaste.runtime.jit import kernel
from aftertaste.statistics.taste.choices import Choices

DIMENSIONS = 16
_MOST_ITEMS = 30_000  # in the eigenproblem; the others get their vectors from their users
_DENSE = 3 * DIMENSIONS  # so few items are solved for directly
_PRIOR = 10  # added to degrees, so that a few rare items cannot claim a dimension


def quarters(choices: Choices) -> Int64s:
    """Where the quarters of each history begin. Visits stay whole, unless there is only one."""
    user = choices.user
    step = np.where(choices.returns[user], choices.visit_start - choices.indptr[user], choices.step)
    return np.flatnonzero(np.diff(4 * user + 4 * step // choices.lengths[user], prepend=-1))


def item_vectors(
    choices: Choices,
    blocks: Int64s,
    teaching: Bools,
    surprise: Float64s | None,
    random: np.random.Generator,
) -> Float32s:
    """The vector of each choice's item, learnt from users other than the one who made it.

    Two items are alike if users take them in different blocks of their histories, more often
    than popularity in the users' stratum explains. The vectors are the leading eigenvectors of
    that matrix, scaled by regularised degrees (Qin and Rohe, NeurIPS 2013).

    Args:
        choices: The histories.
        blocks: The position at which each block begins.
        teaching: Which users the vectors are learnt from.
        surprise: If given, items are alike if these values of their choices agree.
        random: Gives the solver its start.
    """
    taught = teaching[choices.user]
    value = (taught if surprise is None else taught * surprise).astype(np.float32)
    degree = bin_sums(choices.item, taught, choices.n_items)
    indptr = np.append(blocks, len(choices)).astype(np.int32)
    matrix = csr_array((value, choices.item, indptr), shape=(len(blocks), choices.n_items))

    common = np.argsort(-degree, kind="stable")[: min(_MOST_ITEMS, np.count_nonzero(degree > 1))]
    core = matrix[:, common]
    core.eliminate_zeros()
    size = np.diff(core.indptr) * float(surprise is None)  # surprises are centred already
    core.data /= np.sqrt(degree[common] + _PRIOR).astype(np.float32)[core.indices]
    transposed = core.T
    other_blocks = _OtherBlocks(choices, blocks, size)

    def likeness(vector: Float32s) -> Float32s:
        return transposed @ other_blocks(core @ vector.ravel())

    values, vectors = _leading(
        LinearOperator((len(common),) * 2, likeness, dtype=np.float32), random
    )
    # Chance alone gives about the last eigenvalue, so a dimension counts by its lead over that.
    weights = np.sqrt(values - values[DIMENSIONS:].sum()) / values
    context = np.zeros((len(blocks), DIMENSIONS), np.float32)
    for column, sums in enumerate((core @ (vectors * weights)[:, :DIMENSIONS]).T):
        context[:, column] = other_blocks(sums)
    features = np.empty((len(choices), DIMENSIONS), np.float32)
    others = (degree[choices.item] - taught + _PRIOR).astype(np.float32)
    _without_own(indptr, choices.item, value, others, context, matrix.T @ context, features)
    return features


@kernel
def _without_own(
    indptr: Int32s,
    item: Int32s,
    value: Float32s,
    others: Float32s,
    context: Grid[Float32s],
    sums: Grid[Float32s],
    features: Out[Grid[Float32s]],
) -> None:
    """An item's vector is the shrunk mean of the contexts that it was chosen in, but for this one.

    `context` has a row for each block of `indptr`, and `sums` adds those up for each item.
    `value` is each choice's weight in that sum, and `others` what the rest is divided by.
    """
    for block in range(len(indptr) - 1):
        for row in range(indptr[block], indptr[block + 1]):
            share = np.float32(1) / others[row]
            for column in range(features.shape[1]):
                rest = sums[item[row], column] - value[row] * context[block, column]
                features[row, column] = rest * share


class _OtherBlocks:
    """Turns a number for each block into the weighted sum over its user's other blocks."""

    def __init__(self, choices: Choices, blocks: Int64s, size: Float64s) -> None:
        self.user = choices.user[blocks].astype(np.intp)
        self.stratum = choices.home[self.user].astype(np.intp)
        self.weight = 1 / (choices.lengths[self.user] + _PRIOR)
        self.size = size
        self.share = size / np.maximum(np.bincount(self.stratum, size), 1)[self.stratum]

    def __call__(self, sums: Float32s) -> Float32s:
        centred = sums - self.share * np.bincount(self.stratum, sums)[self.stratum]
        others = self.weight * (np.bincount(self.user, centred)[self.user] - centred)
        others -= np.bincount(self.stratum, self.share * others)[self.stratum]
        return others.astype(np.float32)


def _leading(operator: LinearOperator, random: np.random.Generator) -> tuple[Float32s, Float32s]:
    """The largest positive eigenvalues, falling, and their vectors. One more than is needed."""
    size = operator.shape[0]
    start = random.standard_normal(size, np.float32)
    if not size or not (operator @ start).any():
        return np.zeros(0, np.float32), np.zeros((size, 0), np.float32)
    if size <= _DENSE:
        values, vectors = np.linalg.eigh(operator @ np.eye(size, dtype=np.float32))
    else:
        try:
            values, vectors = eigsh(
                operator, DIMENSIONS + 1, which="LA", v0=start, ncv=_DENSE, tol=0.1, maxiter=10
            )
        except ArpackNoConvergence as partial:
            values, vectors = partial.eigenvalues, partial.eigenvectors
    kept = np.argsort(-values)[: DIMENSIONS + 1]
    kept = kept[values[kept] > 1e-4 * values.max(initial=0)]
    return values[kept], vectors[:, kept]
