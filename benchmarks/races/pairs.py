"""The validated projection on items, at a false discovery rate of 5%."""

import contextlib
import io
import sys

import aftertaste as at
from benchmarks.race import Entrant, Race


def ours(log, threads):
    """Without times, which bicm cannot use."""
    network = at.Log(log.user, log.item, log.user_ids, log.item_ids)

    def job():
        found = at.pairs(network, jobs=threads).summary
        return {
            frozenset(row[:2]): row[2] for row in found["item", "other", "observed"].iter_rows()
        }

    return job


def with_bicm(log, threads):
    from bicm import BipartiteGraph

    matrix, ids = log.matrix().toarray().T.astype(int), log.item_ids.to_list()

    def job():
        with contextlib.redirect_stdout(io.StringIO()):
            graph = BipartiteGraph(biadjacency=matrix)
            found = graph.get_rows_projection(threads_num=threads, progress_bar=False)
        return {
            frozenset((ids[a], ids[b])): graph.v_adj_list[a][b] for a in found for b in found[a]
        }

    return job


def agree(mine, theirs):
    """Only the counts can be equal: bicm's null does not keep who, by activity, chooses an item."""
    shared = mine.keys() & theirs.keys()
    print(f"{len(mine):,} pairs, bicm {len(theirs):,}, both {len(shared):,}", file=sys.stderr)
    return bool(shared) and all(mine[pair] == theirs[pair] for pair in shared)


RACES = [Race("pairs", Entrant(ours), {"bicm": Entrant(with_bicm)}, agree, {"ml-100k": 20})]
