"""Histories and their statistics, word for word."""

from collections import defaultdict
from itertools import combinations, groupby, pairwise

import numpy as np


def histories(log, min_events):
    """Each long enough user's events by time, with ties in the file's order."""
    events = defaultdict(list)
    for event in sorted(range(len(log)), key=lambda event: log.time[event]):
        events[log.user_ids[int(log.user[event])]].append(event)
    return {user: own for user, own in events.items() if len(own) >= min_events}


def sessions(log, events):
    found = [[events[0]]]
    for before, event in pairwise(events):
        if log.time[event] - log.time[before] > 1800e9:
            found.append([])
        found[-1].append(event)
    return found


def quality(log, event, paper):
    counted = (log.item == log.item[event]) & (paper | (log.user != log.user[event]))
    return log.rating[counted].mean() if counted.any() else None


def series(log, events, name, paper):
    """Pairs of item and value. An event without a value is left out."""

    def value(event):
        mean = quality(log, event, paper)
        if name == "rating":
            return log.rating[event]
        return mean if name == "quality" or mean is None else log.rating[event] - mean

    return [(log.item[event], value(event)) for event in events if value(event) is not None]


def correlation(pairs):
    if len(pairs) < 2 or np.ptp(pairs, axis=0).min() < 1e-9:
        return None
    return np.corrcoef(np.transpose(pairs))[0, 1]


def memory(entries, paper):
    return correlation([(x, y) for (a, x), (b, y) in pairwise(entries) if paper or a != b])


def durations(values):
    sides = [np.sign(round(value - np.mean(values), 9)) for value in values]
    if not any(sides):
        return []
    side, runs = next(filter(None, sides)), [0]
    for each in sides:
        if each == -side:
            side = each
            runs.append(0)
        runs[-1] += 1
    return runs


def biases(log, events):
    """The paper's δ_SS and δ_RS."""
    qualities = np.array([quality(log, event, paper=True) for event in events])
    return np.diff(qualities), log.rating[events] - qualities


def burstiness(gaps):
    """Kim and Jo's form, for n gaps."""
    r, n = np.std(gaps) / np.mean(gaps), len(gaps)
    return (np.sqrt(n + 1) * r - np.sqrt(n - 1)) / ((np.sqrt(n + 1) - 2) * r + np.sqrt(n - 1))


def gram_rate(item_lists, n):
    """Per million pairs of different users' runs of n distinct items: the matches, plus one."""
    grams = []
    for user, items in enumerate(item_lists):
        items = [item for item, _ in groupby(items)]
        runs = (tuple(items[first : first + n]) for first in range(len(items) - n + 1))
        grams += [(user, run) for run in runs if len(set(run)) == n]
    same = [a == b for (u, a), (v, b) in combinations(grams, 2) if u != v]
    return 1e6 * (sum(same) + 1) / len(same)


def anchoring(log, all_events):
    """Least squares, with a dummy for every item and session."""
    every = [session for events in all_events for session in sessions(log, events)]
    rows = [(n, *step) for n, session in enumerate(every) for step in pairwise(session)]
    session, before, event = np.transpose(rows)
    anchor = [quality(log, each, paper=True) for each in before]
    dummies = np.eye(len(every))[session], np.eye(log.n_items)[log.item[event]]
    return np.linalg.lstsq(np.column_stack([anchor, *dummies]), log.rating[event])[0][0]


def partial_memory(values):
    """The second coefficient of the Yule-Walker equations of order two."""
    centred = values - np.mean(values)
    one, two = (centred[lag:] @ centred[:-lag] / (centred @ centred) for lag in (1, 2))
    return np.linalg.solve([[1, one], [one, 1]], [one, two])[1]


def gap_products(log, all_events, above, up_to):
    """For each user, the products of standard scores across gaps in this range of seconds."""
    products = []
    for events in all_events:
        scores = (log.rating[events] - log.rating[events].mean()) / log.rating[events].std()
        gaps = np.diff(log.time[events]) / 1e9
        products.append((scores[:-1] * scores[1:])[(gaps > above) & (gaps <= up_to)])
    return products
