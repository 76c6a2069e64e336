"""The kernels of `auto`'s signals, as their definitions."""

import math

import numpy as np


def bfloat16(value):
    """Rounded to eight significant bits, and at a tie to an even last one."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(round(fraction * 256), exponent - 8)


def pair_counts(sequences, n_items, by_offset, by_sequence, apart=None):
    """Items × items × channels."""
    window, counts = len(by_offset) // 2, np.zeros((n_items, n_items, by_offset.shape[1]))
    for number, items in enumerate(sequences):
        for here, source in enumerate(items):
            for there, item in enumerate(items):
                together = apart is not None and apart[number][here] == apart[number][there]
                if abs(there - here) <= window and item != source and not together:
                    counts[source, item] += by_offset[there - here + window] * by_sequence[number]
    return counts


def whole(rows, n_items):
    """Compressed rows, or an operator, with their zeros."""
    grid = np.zeros((len(rows.indptr) - 1, n_items, *rows.values.shape[1:]))
    for row, (first, last) in enumerate(zip(rows.indptr, rows.indptr[1:], strict=False)):
        items = rows.items if getattr(rows, "shared", False) else rows.items[first:last]
        grid[row, items] = rows.values[first:last]
    return grid


def squash(values):
    return np.sign(values) * 8 * ((1 + np.abs(values)) ** (1 / 8) - 1)


def standardised(grid, hidden):
    grid = np.where(hidden, 0, grid)
    return squash(grid / (np.sqrt(np.mean(grid**2, axis=1, keepdims=True)) + 1e-30))


def trend(events, user, now, rate):
    """For each item, other users' events before `now`, each decayed by its age."""
    counts = np.zeros(events.n_items)
    for other, item, time in zip(events.user, events.item, events.time, strict=True):
        if other != user and time < now:
            counts[item] += np.exp(-rate * (now - time))
    return counts


def next_item_moments(sequences, n_items, decay):
    """HᵀH and HᵀY, with a row of H for the decayed history before each event but a first."""
    gram, moments = np.zeros((2, n_items, n_items))
    for items in sequences:
        for stop in range(1, len(items)):
            history = np.zeros(n_items)
            for age, item in enumerate(items[:stop][::-1]):
                history[item] += decay**age
            gram += np.outer(history, history)
            moments[:, items[stop]] += history
    return gram, moments


def shortlist(scores, hidden, size):
    """The candidates that fewer than `size` others equal or beat, best first."""
    items = np.flatnonzero(~hidden)
    kept = [item for item in items if (scores[items] >= scores[item]).sum() <= size]
    return sorted(kept, key=lambda item: -scores[item])
