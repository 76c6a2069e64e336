"""Inter-similarity of every node. We give users and items; the peers give users only.

Peers work in blocks, on as many threads as we have, since SciPy's products release the GIL.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aftertaste.papers.network.similarity import inter_similarity
from aftertaste.runtime.options import running
from benchmarks.race import Entrant, Race

BLOCK = 256
MOST_STEPS = 3e9  # of a product that is timed whole


def ours(log, threads):
    links = log.links

    def job():
        with running(jobs=threads):
            return inter_similarity(links)[0]

    return job


def in_blocks(count, threads, of_block, share=1):
    """`of_block` over an even spread of the blocks of `count` rows."""
    blocks = [slice(start, start + BLOCK) for start in range(0, count, BLOCK)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(of_block, blocks[:: round(1 / share)]))


def mean_over_pairs(sums, degrees):
    with np.errstate(invalid="ignore"):
        return sums / (degrees * (degrees - 1))


def share_of_users(log):
    return 1 / np.ceil(np.square(log.links.item_degrees).sum() / MOST_STEPS)


def by_user_pairs(log, threads):
    """A user with c items in common is a common neighbour of c(c − 1) ordered pairs."""
    matrix, degrees, share = log.matrix(), log.links.user_degrees, share_of_users(log)

    def job():
        by_item, values = matrix.T.tocsr(), np.full(log.n_users, -1.0)

        def of_block(block):
            common = matrix[block] @ by_item
            common.data *= common.data - 1
            values[block] = mean_over_pairs(common.sum(axis=1, dtype=float), degrees[block])

        in_blocks(log.n_users, threads, of_block, share)
        return values

    return job


def by_item_pairs(log, threads):
    """Item-item counts, from sparse products, a dense strip at a time."""
    matrix, degrees = log.matrix(), log.links.user_degrees

    def job():
        by_item = matrix.T.tocsr()

        def of_strip(block):
            common = (by_item[block] @ matrix).toarray()
            common[np.arange(len(common)), np.arange(log.n_items)[block]] = 0
            reached = matrix @ np.ascontiguousarray(common.T)
            return by_item[block].T.multiply(reached).sum(axis=1, dtype=float)

        return mean_over_pairs(sum(in_blocks(log.n_items, threads, of_strip)), degrees)

    return job


def by_dense_product(log, threads):
    """Item-item counts from BLAS, a block of users at a time."""
    from scipy.linalg.blas import ssyrk

    matrix, degrees = log.matrix(), log.links.user_degrees

    def job():
        common = np.zeros((log.n_items, log.n_items), np.float32, order="F")
        for start in range(0, log.n_users, 16 * BLOCK):
            rows = matrix[start : start + 16 * BLOCK].toarray()
            ssyrk(1.0, rows.T, 1.0, common, overwrite_c=True)
        np.fill_diagonal(common, 0)

        def of_block(block):
            return matrix[block].multiply(matrix[block] @ common.T).sum(axis=1, dtype=float)

        sums = np.concatenate(in_blocks(log.n_users, threads, of_block))
        return mean_over_pairs(2 * sums, degrees)

    return job


def agree(ours, theirs):
    done = theirs != -1
    return done.any() and np.allclose(ours[done], theirs[done], rtol=1e-4, equal_nan=True)


_USER_PAIRS = {"SciPy, user pairs": Entrant(by_user_pairs, share_of_users)}
_ITEM_PAIRS = {
    "SciPy, item pairs": Entrant(by_item_pairs),
    "SciPy, item pairs by BLAS": Entrant(by_dense_product),
}

# With the catalogue of sparse2m, the routes through dense item pairs would take hours.
RACES = [
    Race(
        "inter-similarity",
        Entrant(ours),
        _USER_PAIRS | _ITEM_PAIRS,
        agree,
        {"dense1m": 10, "dense10m": 10},
    ),
    Race("inter-similarity-sparse", Entrant(ours), _USER_PAIRS, agree, {"sparse2m": 5}),
]
