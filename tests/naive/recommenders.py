"""The recommenders' formulas and ranks, word for word, on dense matrices."""

from fractions import Fraction

import numpy as np


def adjacency(log):
    a = np.zeros((log.n_users, log.n_items), int)
    a[log.user, log.item] = 1
    return a


def weight(a, method, alpha, beta, parameter=None):
    """What a collected item β gives α. It is an exact fraction unless a parameter forbids it."""
    users = [u for u in range(len(a)) if a[u, alpha] and a[u, beta]]
    if not users:
        return 0
    k = a.sum(axis=0).tolist()
    s = sum(Fraction(1, int(a[u].sum())) for u in users)
    match method:
        case "item-cf":
            return len(users)
        case "mass-diffusion":
            return s / k[beta]
        case "heat-conduction":
            return s / k[alpha]
        case "hybrid":
            return s / (k[alpha] ** (1 - parameter) * k[beta] ** parameter)
        case "biased-heat-conduction":
            return s / k[alpha] ** parameter
        case "balanced-diffusion":
            return s / (k[alpha] * k[beta]) ** parameter
        case "preferential-diffusion":
            pulls = [sum(k[r] ** parameter for r in np.flatnonzero(a[u])) for u in users]
            return k[alpha] ** parameter / k[beta] * sum(1 / pull for pull in pulls)


def scores(log, method, parameter=None, resource=None):
    """Users × items. `resource` replaces the one unit that each collected item starts with."""
    a = adjacency(log)
    k = a.sum(axis=0)
    if method == "popularity":
        return np.tile(k, (len(a), 1))
    if method == "buy-again":
        times = np.zeros(a.shape)
        np.add.at(times, (log.user, log.item), 1)
        return times + k / (len(a) + 1)
    items = range(log.n_items)
    weights = [[weight(a, method, alpha, beta, parameter) for alpha in items] for beta in items]
    return (a if resource is None else resource).astype(object) @ np.array(weights, object)


def candidates(a, user, repeats):
    return [item for item in range(a.shape[1]) if repeats or not a[user, item]]


def ranks(scores, a, probe, users, repeats):
    """For each probe link of these users, how many candidates score higher, and the same."""
    greater, tied = [], []
    for user in users:
        rivals = [scores[user, item] for item in candidates(a, user, repeats)]
        for item in probe.items[probe.starts[user] : probe.starts[user + 1]]:
            greater.append(sum(rival > scores[user, item] for rival in rivals))
            tied.append(sum(rival == scores[user, item] for rival in rivals))
    return greater, tied


def lists(scores, a, users, repeats, k, tie_order):
    """Each user's k best, padded with -1."""
    rows = []
    for user in users:
        allowed = [item for item in tie_order if item in candidates(a, user, repeats)]
        rows.append((sorted(allowed, key=lambda item: -scores[user, item]) + [-1] * k)[:k])
    return rows


def totals(scores, a, users):
    return (scores * (1 - a))[list(users)].sum(axis=0).astype(float)


def ease(log, ridge, user, item):
    """One ridge regression for each item, on all the others."""
    a = adjacency(log)
    y = a / np.outer(a.sum(axis=1).clip(1) ** user, a.sum(axis=0).clip(1) ** item)
    penalty = ridge * (y**2).sum(axis=0)[a.any(axis=0)].mean() * np.eye(log.n_items - 1)
    found = np.full(a.shape, -np.inf)
    for target in np.flatnonzero(a.any(axis=0)):
        rest = np.delete(y, target, axis=1)
        found[:, target] = rest @ np.linalg.solve(rest.T @ rest + penalty, rest.T @ y[:, target])
    return found


def recent_resource(log, half_life, floor):
    resource = floor * adjacency(log)
    for user, item, time in zip(log.user, log.item, log.time, strict=True):
        times = log.time[log.user == user]
        ages = (times > time).sum() + np.arange((times == time).sum())
        resource[user, item] += np.mean(0.5 ** (ages / half_life))
    return resource


def capped(items, caps):
    """The items that a list keeps, best first. `caps` pairs each item's value with a limit."""
    kept = []
    for item in items:
        if all(
            value[item] is None or sum(value[x] == value[item] for x in kept) < most
            for value, most in caps
        ):
            kept.append(item)
    return kept
