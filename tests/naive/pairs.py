"""Pairs, counted one by one."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise, permutations

import numpy as np


def together(events):
    """`events` are (occasion, node)."""
    nodes = defaultdict(set)
    for occasion, node in events:
        nodes[occasion].add(node)
    return Counter(pair for each in nodes.values() for pair in combinations(sorted(each), 2))


def steps(events):
    """`events` are (user, item, time), with no two of a user's at one time."""
    histories = defaultdict(list)
    for user, item, _ in sorted(events, key=lambda event: event[2]):
        histories[user].append(item)
    taken = [{(a, b) for a, b in pairwise(items) if a != b} for items in histories.values()]
    return Counter(step for each in taken for step in each)


def trend_lift(links, first, second):
    """`links` are (occasion, node, period). How often two links that share an occasion would be
    these nodes if nodes were dealt anew within each period, over the same without periods."""
    sizes = Counter(period for _, _, period in links)
    held = Counter((node, period) for _, node, period in links)
    degrees = Counter(node for _, node, _ in links)
    shared = [(a[2], b[2]) for a, b in permutations(links, 2) if a[0] == b[0]]
    within = sum(held[first, s] / sizes[s] * held[second, t] / sizes[t] for s, t in shared)
    return within / (len(shared) * degrees[first] * degrees[second] / len(links) ** 2)


def q_values(p_values, tests):
    return [
        min(q * tests / sum(r <= q for r in p_values) for q in p_values if q >= p) for p in p_values
    ]


def common_users(log):
    matrix = log.matrix().toarray()
    return (matrix.T @ matrix).astype(np.float64)
