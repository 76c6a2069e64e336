"""A short vector for each item, near those of the items that the same users choose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Grid, Int32s, Int64s, Out, bin_sums
from aftertaste.runtime.jit import kernel
from aftertaste.statistics.taste.choices import Choices, even_runs

DIMENSIONS = 16
_MOST_ITEMS = 30_000  # in the eigenproblem; the others get their vectors from their users
_STEPS = 60
_ROUNDING = 1e-5  # of single precision, beside the largest eigenvalue
_PRIOR = 10  # added to degrees, so that a few rare items or brief users cannot claim a dimension
_PERIOD = 64  # blocks


@dataclass(frozen=True, eq=False)
class Blocks:
    """Stretches of the histories. Only pairs of choices from different blocks teach."""

    starts: Int64s
    pool: Int64s  # what is popular in a block's pool is expected of it, and teaches nothing

    @classmethod
    def single(cls, choices: Choices) -> "Blocks":
        """Each choice is a block, so that everything that goes together teaches."""
        return cls(np.arange(len(choices)), choices.home[choices.user].astype(np.int64))

    @classmethod
    def quarters(cls, choices: Choices) -> "Blocks":
        """Quarters of the histories, pooled by period, so that visits and trends teach little.

        Visits stay whole, unless a user has only one.
        """
        user = choices.user
        visit = choices.visit_start - choices.indptr[user]
        step = np.where(choices.returns[user], visit, choices.step)
        starts = np.flatnonzero(np.diff(4 * user + 4 * step // choices.lengths[user], prepend=-1))
        pool = choices.home[user[starts]].astype(np.int64)
        if choices.clock is not None:
            middles = (starts + np.append(starts[1:], len(choices))) // 2
            order = np.lexsort((choices.clock[middles], pool))
            pool[order] = even_runs(pool[order], _PERIOD)
        return cls(starts, pool)


def item_vectors(
    choices: Choices,
    blocks: Blocks,
    teaching: Bools,
    surprise: Float64s | None,
    random: np.random.Generator,
) -> Float32s:
    """The vector of each choice's item, learnt from users other than the one who made it.

    Two items are alike if users take them in different blocks, more often than popularity
    explains. The vectors come from the leading eigenvectors of that matrix, scaled by regularised
    degrees (Qin and Rohe, NeurIPS 2013).

    Args:
        choices: The histories.
        blocks: Their blocks.
        teaching: Which users the vectors are learnt from.
        surprise: If given, items are alike if these values of their choices agree.
        random: Gives the solver its start.
    """
    taught = teaching[choices.user]
    value = (taught if surprise is None else taught * surprise).astype(np.float32)
    degree = bin_sums(choices.item, taught, choices.n_items)
    indptr = np.append(blocks.starts, len(choices)).astype(np.int32)
    matrix = csr_array((value, choices.item, indptr), shape=(len(indptr) - 1, choices.n_items))

    common = np.argsort(-degree, kind="stable")[: min(_MOST_ITEMS, np.count_nonzero(degree > 1))]
    degree += _PRIOR + degree[common].sum() / max(len(common), 1)
    core = matrix[:, common]
    core.eliminate_zeros()
    core.data /= np.sqrt(degree[common]).astype(np.float32)[core.indices]
    transposed = core.T
    size = np.diff(core.indptr) * float(surprise is None)  # surprises are centred already
    other_blocks = _OtherBlocks(choices, blocks, size)

    def likeness(vector: Float32s) -> Float32s:
        product: Float32s = transposed @ other_blocks(core @ vector)
        return product

    values, vectors = _leading(likeness, random.standard_normal(len(common)))
    # Chance alone gives about the last eigenvalue, so a dimension counts by its lead over that.
    vectors *= np.sqrt(1 - values[DIMENSIONS:].sum() / values) / values
    context = np.zeros((len(blocks.starts), DIMENSIONS), np.float32)
    for column, sums in enumerate((core @ vectors[:, :DIMENSIONS].astype(np.float32)).T):
        context[:, column] = other_blocks(sums)
    features = np.empty((len(choices), DIMENSIONS), np.float32)
    others = (degree[choices.item] - taught).astype(np.float32)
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
    """Turns a number for each block into the weighted sum over its user's other blocks.

    Numbers are centred in their pool, by the blocks' sizes, on the way in and on the way out, which
    keeps the matrix symmetric.
    """

    def __init__(self, choices: Choices, blocks: Blocks, size: Float64s) -> None:
        self.user, self.pool = choices.user[blocks.starts].astype(np.intp), blocks.pool
        self.weight = 1 / (choices.lengths[self.user] + _PRIOR)
        self.share = size / np.maximum(np.bincount(self.pool, size), 1)[self.pool]

    def __call__(self, sums: Float32s) -> Float32s:
        centred = sums - self.share * np.bincount(self.pool, sums)[self.pool]
        others = self.weight * (np.bincount(self.user, centred)[self.user] - centred)
        others -= np.bincount(self.pool, self.share * others)[self.pool]
        return np.asarray(others, np.float32)


def _leading(
    multiply: Callable[[Float32s], Float32s], start: Float64s
) -> tuple[Float64s, Float64s]:
    """The largest positive eigenvalues, falling, and their vectors: one more than is needed.

    Lanczos's method with a fixed number of steps. ARPACK restarts at random on a matrix of low
    rank, and may not converge on noise, which is all that a log without taste holds.
    """
    basis = np.zeros((min(_STEPS, len(start)), len(start)))
    projected, vector = np.zeros((len(basis), len(basis))), start
    for step in range(len(basis)):
        if (norm := np.linalg.norm(vector)) <= _ROUNDING * np.abs(projected).max():
            break
        basis[step] = vector / norm
        vector = multiply(basis[step].astype(np.float32)).astype(float)
        projected[step, : step + 1] = basis[: step + 1] @ vector
        vector -= projected[step, : step + 1] @ basis[: step + 1]
        vector -= basis[: step + 1] @ vector @ basis[: step + 1]  # what rounding left
    values, rotation = np.linalg.eigh(projected)
    kept = np.flatnonzero(values > _ROUNDING * values.max(initial=0))[::-1][: DIMENSIONS + 1]
    return values[kept], basis.T @ rotation[:, kept]
