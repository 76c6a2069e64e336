"""Mass diffusion: the exact rank of every probe link, and top-20 lists for every user."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

import aftertaste as at
from benchmarks.race import Entrant, Race
from benchmarks.shapes import MAIN_SHAPES

K = 20
_DENSE_ITEMS = 20_000  # up to which the peers may hold a dense item-item matrix
_BLOCK_CELLS = 2_000_000
_OPERATOR_ROWS = 256
_PEER_USERS = 10_000


def halves(log):
    """Training and probe events, with no matrix built yet."""
    probe = np.random.default_rng(0).random(len(log)) < 0.1
    return log.take(~probe), log.take(probe)


def ours(log, threads):
    """The public call, which also scores popularity, makes lists and gives every other metric."""
    train, probe = halves(log)

    def job():
        summary = at.evaluate(train, "mass-diffusion", test=probe, jobs=threads).summary
        return summary.select("ranking_score_low", "ranking_score", "ranking_score_high").row(0)

    return job


def scored_share(log):
    return 1.0 if log.n_items <= _DENSE_ITEMS else min(1.0, _PEER_USERS / log.n_users)


def scipy_ranks(log, threads):
    parts, shape = halves(log), (log.n_users, log.n_items)
    route = dense_operator if log.n_items <= _DENSE_ITEMS else two_sparse_products

    def job():
        a, probe = (
            csr_array((np.ones(len(x), np.float32), (x.user, x.item)), shape) for x in parts
        )
        users = np.flatnonzero(np.diff(probe.indptr))[:: round(1 / scored_share(log))]
        to_users, to_items = (
            csr_array(diags_array(1 / side.sum(axis=1).clip(1)) @ side) for side in (a.T, a)
        )
        blocks = np.array_split(users, -(-len(users) // max(100, _BLOCK_CELLS // log.n_items)))
        with ThreadPoolExecutor(threads) as pool:
            ranks_of = route(to_users, to_items, pool)
            ranks = pool.map(lambda block: ranks_of(a[block], probe[block]), blocks)
            return np.concatenate(list(ranks)).mean(), scored_share(log)

    return job


def dense_operator(to_users, to_items, pool):
    """Sparse histories times the dense item-item matrix, which is faster here than BLAS."""
    n_items = to_users.shape[0]
    operator = np.zeros((n_items, n_items), np.float32)

    def fill(first):
        rows = slice(first, first + _OPERATOR_ROWS)
        (to_users[rows] @ to_items).toarray(out=operator[rows])

    list(pool.map(fill, range(0, n_items, _OPERATOR_ROWS)))

    def ranks_of(own, probe):
        found = []
        for values, mine, wanted in zip(own @ operator, _rows(own), _rows(probe), strict=True):
            targets = values[wanted]
            values[mine] = -1
            found.append(_places(values, targets, 0) / (n_items - len(mine)))
        return np.concatenate(found)

    return ranks_of


def two_sparse_products(to_users, to_items, pool):
    """A row is ranked on the items that it reaches, beside a block of zeros."""
    n_items = to_users.shape[0]

    def ranks_of(own, probe):
        scores, values, found = (own @ to_users) @ to_items, np.zeros(n_items, np.float32), []
        rows = _rows(scores), np.split(scores.data, scores.indptr[1:-1]), _rows(own), _rows(probe)
        for reached, held, mine, wanted in zip(*rows, strict=True):
            values[reached] = held
            values[mine] = -1
            places = _places(values[reached], values[wanted], n_items - len(reached))
            found.append(places / (n_items - len(mine)))
            values[reached] = 0
        return np.concatenate(found)

    return ranks_of


def _rows(matrix):
    return np.split(matrix.indices, matrix.indptr[1:-1])


def _places(rivals, targets, zeros):
    """Each target's place from the top, among `rivals`, which it sorts, and so many zeros."""
    rivals.sort()
    below, upto = rivals.searchsorted(targets, "left"), rivals.searchsorted(targets, "right")
    tied = upto - below + (targets == 0) * zeros if zeros else upto - below
    return len(rivals) - upto + (tied + 1) / 2


def same_ranking_score(mine, theirs):
    """To five places, or within sampling error where the peer scored a sample."""
    (low, value, high), (other, share) = mine, theirs
    return abs(value - other) < (1e-5 if share == 1 else (high - low) / share**0.5)


def our_lists(log, threads):
    def job():
        lists = at.recommend(log, "mass-diffusion", k=K, repeats=False, jobs=threads).summary
        return lists.select("user", "item")

    return job


def similaripy_lists(log, threads):
    import similaripy

    matrix = log.matrix().astype(np.float32)
    options = {"num_threads": threads, "verbose": False}

    def job():
        walks = similaripy.p3alpha(matrix.T.tocsr(), k=100, **options)
        lists = similaripy.dot_product(matrix, walks, k=K, filter_cols=matrix, **options)
        users, items = log.user_ids.gather(lists.row), log.item_ids.gather(lists.col)
        return pl.DataFrame({"user": users, "item": items})

    return job


def mostly_the_same_lists(mine, theirs):
    """Keeping 100 neighbours an item is an approximation, so the lists only overlap."""
    return len(mine.join(theirs, on=["user", "item"])) > len(mine) / 2


RACES = [
    Race(
        "scoring",
        Entrant(ours),
        {"SciPy": Entrant(scipy_ranks, scored_share)},
        same_ranking_score,
        dict.fromkeys(MAIN_SHAPES, 5),
    ),
    Race(
        "lists",
        Entrant(our_lists),
        {"similaripy, truncated": Entrant(similaripy_lists)},
        mostly_the_same_lists,
        {"dense1m": 1},
    ),
]
