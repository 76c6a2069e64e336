"""Segments' measures and their errors, word for word."""

import numpy as np


def jackknifed_difference(user, value, segment, one, other):
    """One segment's mean less another's, and the error from leaving out each user in turn."""

    def difference(kept):
        return value[kept & (segment == one)].mean() - value[kept & (segment == other)].mean()

    left_out = [difference(user != each) for each in np.unique(user)]
    return difference(user >= 0), np.sqrt((len(left_out) - 1) * np.var(left_out))


def link_cycles(a):
    """For each link: the pairs of another user and another item that close a square with it."""
    users, items = range(a.shape[0]), range(a.shape[1])
    return [
        sum(a[u, j] * a[v, j] * a[v, i] for v in users for j in items if v != u and j != i)
        for u, i in zip(*np.nonzero(a), strict=True)
    ]


def step_parts(values):
    """Each step's part of a series' M, times the number of steps."""
    earlier, later = (side - np.mean(side) for side in (values[:-1], values[1:]))
    return earlier * later / (earlier.std() * later.std())
