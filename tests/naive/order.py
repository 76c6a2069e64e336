"""The order test's parts, written literally. A log is users, of groups, of units, of items."""

from itertools import pairwise, product
from math import exp, isnan, sqrt

import numpy as np


def contests(group):
    """The places of each anchor, its neighbour and a decoy."""
    for anchor, side, lag in product(range(len(group)), (1, -1), (2, 3, 4)):
        if 0 <= anchor + side * lag < len(group):
            yield anchor, anchor + side, anchor + side * lag


def repeats(one, other):
    return bool(set(one) & set(other)) and 1 in (len(one), len(other))


def records(log, score):
    """Each user's lead, decided and held. `score(user, group, anchor, other)` takes places."""
    found = np.zeros((3, len(log)))
    for user, groups in enumerate(log):
        for number, group in enumerate(groups):
            for anchor, near, far in contests(group):
                a, b, c = group[anchor], group[near], group[far]
                margin = score(user, number, anchor, near) - score(user, number, anchor, far)
                if not (repeats(a, b) or repeats(a, c) or repeats(b, c) or isnan(margin)):
                    vote = np.sign(round(margin, 10))
                    found[:, user] += vote, abs(vote), 1
    return found


def _ordered(group, one, other):
    return group[min(one, other)], group[max(one, other)]


def _steps(groups):
    return [step for group in groups for step in pairwise(group)]


def by_transitions(log):
    def takes(groups, first, second):
        return any(first in early and second in late for early, late in _steps(groups))

    def popularity(item):
        return sum(any(item in unit for unit in group) for groups in log for group in groups)

    def score(user, number, anchor, other):
        known = [groups[:number] if each == user else groups for each, groups in enumerate(log)]
        values = [
            sum(takes(groups, a, b) + takes(groups, b, a) / 2 for groups in known)
            / sqrt(popularity(a) * popularity(b))
            for a, b in product(*_ordered(log[user][number], anchor, other))
            if a != b
        ]
        return np.mean(values) if values else 0

    return score


def by_kind(log, vectors):
    centre = np.mean([vectors[u].mean(0) for groups in log for group in groups for u in group], 0)

    def vector(unit):
        return vectors[unit].mean(axis=0) - centre

    def score(user, number, anchor, other):
        early, late = map(vector, _ordered(log[user][number], anchor, other))
        steps = [step for each, groups in enumerate(log) if each != user for step in _steps(groups)]
        return sum((early @ vector(a)) * (late @ vector(b)) for a, b in steps)

    return score


def by_level(log, earlier, later):
    """`earlier` and `later` give each item's value."""

    def score(user, number, anchor, other):
        group = log[user][number]
        own, theirs = (earlier, later) if other > anchor else (later, earlier)
        firsts = {item: unit for unit in reversed(group) for item in unit}
        mean = np.mean([own[unit].mean() for unit in firsts.values()])
        return (own[group[anchor]].mean() - mean) * theirs[group[other]].mean()

    return score


def by_label(log, labels):
    def score(user, number, anchor, other):
        pairs = product(*(labels[unit] for unit in _ordered(log[user][number], anchor, other)))
        same = [a == b for a, b in pairs if a >= 0 and b >= 0]
        return np.mean(same) if same else np.nan

    return score


def ranking(pairs, labels, epochs):
    rank, squares = [0.0] * labels, [1.0] * labels
    for _ in range(epochs):
        for first, second in pairs:
            if first != second:
                chance = exp(rank[second]) / (exp(rank[first]) + exp(rank[second]))
                for label, slope in (first, chance - 1), (second, 1 - chance):
                    squares[label] += slope**2
                    rank[label] += slope / sqrt(squares[label])
    return rank
