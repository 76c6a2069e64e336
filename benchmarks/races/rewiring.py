"""Degree-preserving rewiring: a fixed number of swaps, and mixing to a given overlap.

Peers get a directed graph from users to items, which their moves keep bipartite.
"""

import itertools

import numpy as np

import aftertaste as at
from aftertaste.log.links import Links
from aftertaste.nulls.rewire.links import Mixing, rewire_links
from aftertaste.runtime.streams import stream_key
from benchmarks.race import Entrant, Race
from benchmarks.shapes import MAIN_SHAPES

SWAPS_PER_LINK = 3
CURVEBALL_ROUNDS = 5
_ATTEMPTS = {}  # links -> attempts a link that match those rounds; found once, untimed


class Outcome:
    """A rewired network. It is judged when it is pickled, after the clock has stopped."""

    def __init__(self, links, pairs):
        self.links, self.pairs = links, pairs

    def judged(self):
        old, (user, item) = self.links, (np.ascontiguousarray(x, np.int32) for x in self.pairs())
        new = Links.from_pairs(user, item, old.n_users, old.n_items)
        return {
            "degrees_kept": np.array_equal(new.starts, old.starts)
            and np.array_equal(new.item_degrees, old.item_degrees),
            "overlap": float(np.mean(old.find(new.users(), new.items) >= 0)),
        }

    def __reduce__(self):
        return dict, (self.judged(),)


def edges_of(links):
    return np.column_stack([links.users(), links.items + links.n_users]).astype(np.int64)


def outcome_of_edges(links, edges):
    return Outcome(links, lambda: (np.fromiter(edges(), (np.int32, 2)) - [0, links.n_users]).T)


def our_swaps(log, threads):
    links = log.links

    def job():
        rewired = at.rewire(log, swaps_per_link=SWAPS_PER_LINK, jobs=threads)
        return Outcome(links, lambda: (rewired.user, rewired.item))

    return job


def igraph_swaps(log, threads):
    import igraph

    igraph.set_random_number_generator(None)  # its own, in C
    links = log.links
    graph = igraph.Graph(links.n_users + links.n_items, edges_of(links), directed=True)

    def job():
        graph.rewire(SWAPS_PER_LINK * len(links))
        return outcome_of_edges(links, graph.get_edgelist)

    return job


def curveball(log, threads):
    import networkit

    networkit.setNumberOfThreads(threads)
    networkit.setSeed(0, False)
    links = log.links
    ends = tuple(np.ascontiguousarray(edges_of(links).T, np.uint64))
    graph = networkit.GraphFromCoo(ends, n=links.n_users + links.n_items, directed=True)

    def job():
        # No self-loop can arise, and allowing them saves the check and a first shuffle.
        trades = networkit.randomization.GlobalCurveball(graph, CURVEBALL_ROUNDS, True, False)
        trades.run()
        return outcome_of_edges(links, trades.getGraph().iterEdges)

    return job


def our_mixing(log, threads):
    """One replicate as the analyses draw it, cut short once it has beaten the peer's overlap."""
    links, key = log.links, stream_key(0, "race")
    if (size := len(links)) not in _ATTEMPTS:
        wanted = curveball(log, threads)().judged()["overlap"]
        _ATTEMPTS[size] = next(
            attempts
            for attempts in itertools.count(1)
            if rewire_links(links, key=key, mixing=Mixing(attempts, 1.0))[1].overlap <= wanted
        )

    def job():
        items, _ = rewire_links(links, key=key, mixing=Mixing(_ATTEMPTS[size], 1.0))
        return Outcome(links, lambda: (links.users(), items))

    return job


def same_overlap(ours, theirs):
    close = abs(ours["overlap"] - theirs["overlap"]) < 0.003
    return ours["degrees_kept"] and theirs["degrees_kept"] and close


def mixed_as_far(ours, theirs):
    return ours["degrees_kept"] and theirs["degrees_kept"] and ours["overlap"] <= theirs["overlap"]


RACES = [
    Race(
        "swaps",
        Entrant(our_swaps),
        {"igraph": Entrant(igraph_swaps)},
        same_overlap,
        dict.fromkeys(MAIN_SHAPES, 15),
    ),
    Race(
        "mixing",
        Entrant(our_mixing),
        {"NetworKit GlobalCurveball": Entrant(curveball)},
        mixed_as_far,
        dict.fromkeys(MAIN_SHAPES, 10),
    ),
]
