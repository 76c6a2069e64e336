"""The order test's parts, written literally. A log is users, of sequences, of units, of items."""

from itertools import pairwise, product
from math import exp, isnan, sqrt

import numpy as np


def comparisons(sequence):
    """The places of each anchor, its neighbour and a decoy."""
    for anchor, side, lag in product(range(len(sequence)), (1, -1), (2, 3, 4)):
        if 0 <= anchor + side * lag < len(sequence):
            yield anchor, anchor + side, anchor + side * lag


def repeats(one, other):
    return bool(set(one) & set(other)) and 1 in (len(one), len(other))


def outcomes(log, score):
    """By user: wins, losses, comparisons. `score(user, sequence, anchor, other)` takes places."""
    found = np.zeros((3, len(log)))
    for user, sequences in enumerate(log):
        for number, sequence in enumerate(sequences):
            for anchor, near, far in comparisons(sequence):
                a, b, c = sequence[anchor], sequence[near], sequence[far]
                margin = score(user, number, anchor, near) - score(user, number, anchor, far)
                if not (repeats(a, b) or repeats(a, c) or repeats(b, c) or isnan(margin)):
                    vote = np.sign(round(margin, 10))
                    found[:, user] += vote > 0, vote < 0, 1
    return found


def _ordered(sequence, one, other):
    return sequence[min(one, other)], sequence[max(one, other)]


def _steps(sequences):
    return [step for sequence in sequences for step in pairwise(sequence)]


def by_transitions(log):
    def takes(sequences, first, second):
        return any(first in early and second in late for early, late in _steps(sequences))

    def popularity(item):
        return sum(
            any(item in unit for unit in sequence) for sequences in log for sequence in sequences
        )

    def score(user, number, anchor, other):
        known = [
            sequences[:number] if each == user else sequences for each, sequences in enumerate(log)
        ]
        values = [
            sum(takes(sequences, a, b) + takes(sequences, b, a) / 2 for sequences in known)
            / sqrt(popularity(a) * popularity(b))
            for a, b in product(*_ordered(log[user][number], anchor, other))
            if a != b
        ]
        return np.mean(values) if values else 0

    return score


def by_kind(log, vectors):
    centre = np.mean(
        [vectors[u].mean(0) for sequences in log for sequence in sequences for u in sequence], 0
    )

    def vector(unit):
        return vectors[unit].mean(axis=0) - centre

    def score(user, number, anchor, other):
        early, late = map(vector, _ordered(log[user][number], anchor, other))
        steps = [
            step for each, sequences in enumerate(log) if each != user for step in _steps(sequences)
        ]
        return sum((early @ vector(a)) * (late @ vector(b)) for a, b in steps)

    return score


def by_level(log, earlier, later):
    """`earlier` and `later` give each item's value."""

    def score(user, number, anchor, other):
        sequence = log[user][number]
        own, theirs = (earlier, later) if other > anchor else (later, earlier)
        mean = np.mean([own[unit].mean() for unit in sequence])
        return (own[sequence[anchor]].mean() - mean) * theirs[sequence[other]].mean()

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
