"""The steps of the test of lasting taste, written out literally."""

import numpy as np


def window_means(user, rank, features, window):
    """The mean over the other users' `window` choices after each one, or before it if negative."""
    means = np.zeros_like(features)
    in_time = np.argsort(rank)
    for choice in range(len(user)):
        others = [each for each in in_time if user[each] != user[choice]]
        if window > 0:
            near = [each for each in others if rank[each] > rank[choice]][:window]
        else:
            near = [each for each in others if rank[each] < rank[choice]][window:]
        if near:
            means[choice] = features[near].mean(axis=0)
    return means


def similarity_by_lag(user, visit, earlier, later, lags):
    sums = np.zeros((user.max() + 1, len(lags), 3))
    for second in range(len(user)):
        fits = {
            second - first: earlier[first] @ later[second]
            for first in range(second)
            if user[first] == user[second] and visit[first] != visit[second]
        }
        for index, lag in enumerate(lags):
            near = [fit for distance, fit in fits.items() if lag <= distance < 2 * lag]
            far = [fit for distance, fit in fits.items() if distance >= 2 * lag]
            if near and far:
                sums[user[second], index] += np.mean(near), np.mean(far), 1
    return sums


def win_rate(item, earlier, later, own, partners):
    """A user is three ranges of positions: earlier part, all before the later, later part."""
    profile, outcomes = earlier[own[0]].sum(axis=0), []
    for partner in partners:
        had = {item[position] for position in (*own[1], *partner[1])}
        mine, theirs = (
            [profile @ later[position] for position in each[2] if item[position] not in had]
            for each in (own, partner)
        )
        if mine and theirs and np.mean(mine) != np.mean(theirs):
            outcomes.append(np.mean(mine) > np.mean(theirs))
    return np.mean(outcomes) if outcomes else np.nan


def item_vectors(user, item, block, pool, training, dimensions, prior):
    """`block` is each choice's, and `pool` each block's. Also returns the eigenvalues."""
    counts = np.zeros((block.max() + 1, item.max() + 1))
    np.add.at(counts, (block[training], item[training]), 1)
    degree = counts.sum(axis=0)
    common = degree > 1
    degree += prior + degree[common].mean()
    core = counts[:, common] / np.sqrt(degree[common])
    size, same_pool = counts[:, common].sum(axis=1), pool[:, None] == pool
    centring = np.eye(len(pool)) - same_pool * (size / np.maximum(same_pool @ size, 1))[:, None]
    owner = user[np.unique(block, return_index=True)[1]]
    pairs = ((owner[:, None] == owner) - np.eye(len(pool))) / (np.bincount(user)[owner] + prior)
    others = centring.T @ pairs @ centring
    values, vectors = np.linalg.eigh(core.T @ others @ core)
    values, vectors = values[::-1][: dimensions + 1], vectors[:, ::-1][:, :dimensions]
    context = others @ core @ vectors * np.sqrt(1 - values[-1] / values[:-1]) / values[:-1]
    features = np.zeros((len(item), dimensions))
    for choice in range(len(item)):
        rest = training & (item == item[choice]) & (np.arange(len(item)) != choice)
        features[choice] = context[block[rest]].sum(axis=0) / (
            degree[item[choice]] - training[choice]
        )
    return features, values


def kappa(owner, label):
    """Each choice's chance to share its label with another of the same owner, beyond chance."""
    shares = [
        np.mean(
            np.delete(label, choice)[np.delete(owner, choice) == owner[choice]] == label[choice]
        )
        for choice in range(len(owner))
        if np.sum(owner == owner[choice]) > 1
    ]
    chance = np.mean(label[:, None] == label)
    return (np.mean(shares) - chance) / (1 - chance)
