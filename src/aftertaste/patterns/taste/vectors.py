"""A short vector for each choice, near those of the items that the same users choose.

Histories are cut into stretches. Two items are similar if users take them in different stretches
more often than popularity explains:

    S = Xᵀ Cᵀ W C X

    X   (stretches, items): the training users' choices, over the root of each item's degree
    C   subtracts from a stretch its share of its pool: those of the same stratum and period
    W   joins the different stretches of one user, with the weight 1 / (their choices + prior)

Degrees are regularised as by Qin and Rohe (NeurIPS 2013). A stretch's *context* is its row of
Cᵀ W C X on the leading eigenvectors of S. A choice's vector is the shrunk mean of the contexts of
its item's other choices, so that a rare item has one too, and no choice enters its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from aftertaste.log.histories import Histories
from aftertaste.patterns.taste.split import SplitHistories, equal_groups
from aftertaste.runtime.arrays import (
    Bools,
    Float32s,
    Float64s,
    Grid,
    Int32s,
    Int64s,
    Out,
    bin_sums,
    opens,
)
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.linalg import leading_eigenpairs

DIMENSIONS = 16  # room for a dozen or so genres
_MOST_ITEMS = 30_000  # in the eigenproblem; the others get their vectors from their users
_STEPS = 60  # of Lanczos's method
_PRIOR = 10  # added to degrees, so that a few rare items or brief users cannot claim a dimension
_PERIOD = 64  # stretches in a pool: enough for its mean to add little noise


@dataclass(frozen=True, eq=False)
class Stretches:
    """Runs of consecutive choices. Only pairs of choices from different ones are fitted on."""

    starts: Int64s
    pool: Int64s  # of each

    @classmethod
    def single(cls, split: SplitHistories) -> "Stretches":
        """One a choice, so that the vectors show everything that goes together."""
        user = split.histories.user
        return cls(np.arange(len(user)), split.user_stratum[user].astype(np.int64))

    @classmethod
    def quarters(cls, split: SplitHistories) -> "Stretches":
        """Quarters of the histories, pooled by period, so that visits and trends show little.

        Visits stay whole, unless a user has only one.
        """
        histories, user = split.histories, split.histories.user
        visit_step = split.visit_start - histories.starts[user]
        step = np.where(split.has_second_visit[user], visit_step, split.step)
        starts = np.flatnonzero(opens(4 * user + 4 * step // histories.lengths[user]))
        pool = split.user_stratum[user[starts]].astype(np.int64)
        if histories.moment is not None:
            middles = (starts + np.append(starts[1:], len(histories))) // 2
            order = np.lexsort((histories.moment[middles], pool))
            pool[order] = equal_groups(pool[order], _PERIOD)
        return cls(starts, pool)


def item_vectors(
    histories: Histories,
    stretches: Stretches,
    training: Bools,
    rating: Float64s | None,
    random: np.random.Generator,
) -> Float32s:
    """The vector of each choice's item. Shape (choices, DIMENSIONS).

    Args:
        histories: Of first-time choices.
        stretches: Their stretches.
        training: Which users the vectors are fitted on.
        rating: If given, each choice's residual rating, which replaces its 1 in X.
        random: Gives the solver its start.
    """
    is_training = training[histories.user]
    value = (is_training if rating is None else is_training * rating).astype(np.float32)
    degree = bin_sums(histories.item, is_training, histories.n_items)
    starts = np.append(stretches.starts, len(histories)).astype(np.int32)
    matrix = csr_array((value, histories.item, starts), shape=(len(starts) - 1, histories.n_items))

    common = np.argsort(-degree, kind="stable")[: min(_MOST_ITEMS, np.count_nonzero(degree > 1))]
    degree += _PRIOR + degree[common].sum() / max(len(common), 1)
    # X, for the items of the eigenproblem.
    x_common = matrix[:, common]
    x_common.eliminate_zeros()
    x_common.data /= np.sqrt(degree[common]).astype(np.float32)[x_common.indices]
    transposed = x_common.T
    size = np.diff(x_common.indptr) * float(rating is None)  # residuals are centred already
    other_stretches = _OtherStretches(histories, stretches, size)

    def similarity(column: Float64s) -> Float32s:
        product: Float32s = transposed @ other_stretches(x_common @ column[:, 0].astype(np.float32))
        return product[:, None]

    start = random.standard_normal((len(common), 1))
    values, vectors = leading_eigenpairs(similarity, start, _STEPS, DIMENSIONS + 1)
    # Chance alone gives about the last eigenvalue, so a dimension counts by its excess over it.
    vectors *= np.sqrt(1 - values[DIMENSIONS:].sum() / values) / values
    context = np.zeros((len(stretches.starts), DIMENSIONS), np.float32)
    for column, sums in enumerate((x_common @ vectors[:, :DIMENSIONS].astype(np.float32)).T):
        context[:, column] = other_stretches(sums)
    found = np.empty((len(histories), DIMENSIONS), np.float32)
    others = (degree[histories.item] - is_training).astype(np.float32)
    _without_own(starts, histories.item, value, others, context, matrix.T @ context, found)
    return found


@kernel
def _without_own(
    starts: Int32s,
    item: Int32s,
    value: Float32s,
    others: Float32s,
    context: Grid[Float32s],
    sums: Grid[Float32s],
    found: Out[Grid[Float32s]],
) -> None:
    """Each choice's vector: its item's sum of contexts, less this choice's term, over `others`.

    Args:
        starts: Where each stretch's choices begin.
        item, value, others: For each choice: its item, its entry in X, and its divisor.
        context: A row for each stretch.
        sums: A row for each item: the sum of value × context over its choices.
    """
    for stretch in range(len(starts) - 1):
        for row in range(starts[stretch], starts[stretch + 1]):
            share = np.float32(1) / others[row]
            for column in range(found.shape[1]):
                rest = sums[item[row], column] - value[row] * context[stretch, column]
                found[row, column] = rest * share


class _OtherStretches:
    """Multiplies a number for each stretch by Cᵀ W C. `size` is each one's weight in its pool."""

    def __init__(self, histories: Histories, stretches: Stretches, size: Float64s) -> None:
        self.user, self.pool = histories.user[stretches.starts].astype(np.intp), stretches.pool
        self.weight = 1 / (histories.lengths[self.user] + _PRIOR)
        self.share = size / np.maximum(np.bincount(self.pool, size), 1)[self.pool]

    def __call__(self, sums: Float32s) -> Float32s:
        centred = sums - self.share * np.bincount(self.pool, sums)[self.pool]  # C
        others = self.weight * (np.bincount(self.user, centred)[self.user] - centred)  # W
        others -= np.bincount(self.pool, self.share * others)[self.pool]  # Cᵀ
        return np.asarray(others, np.float32)
