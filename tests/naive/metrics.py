"""Metrics, by going through every order in which tied scores could come."""

from collections import Counter
from itertools import combinations, permutations, product
from math import log2
from statistics import mean, stdev


def orders(scores, candidates):
    """Every ranking of the candidates that the scores allow."""
    levels = sorted({scores[item] for item in candidates}, reverse=True)
    groups = [[item for item in candidates if scores[item] == level] for level in levels]
    for parts in product(*map(permutations, groups)):
        yield [item for part in parts for item in part]


def accuracy(scores, candidates, wanted, k):
    """Each argument but k has one entry a user."""
    positions, by_user = [], []
    for own_scores, own_candidates, items in zip(scores, candidates, wanted, strict=True):
        if not items:
            continue
        rankings = list(orders(own_scores, own_candidates))
        for item in items:
            positions.append(mean((each.index(item) + 1) / len(each) for each in rankings))
        tops = [top_k(each[:k], items, k) for each in rankings]
        by_user.append({name: mean(top[name] for top in tops) for name in tops[0]})
    if not positions:
        return {}
    means = {name: mean(user[name] for user in by_user) for name in by_user[0]}
    return means | {"ranking_score": mean(positions)}


def top_k(listed, wanted, k):
    hits = [place for place, item in enumerate(listed) if item in wanted]
    ideal = sum(1 / log2(place + 2) for place in range(min(k, len(wanted))))
    return {
        "ndcg": sum(1 / log2(place + 2) for place in hits) / ideal,
        "precision": len(hits) / k,
        "recall": len(hits) / len(wanted),
        "hit_rate": float(bool(hits)),
    }


def personalisation(lists, k):
    return mean(1 - len(set(a) & set(b)) / k for a, b in combinations(lists, 2))


def novelty(lists, degrees, users):
    return mean(mean(log2(users / max(degrees[item], 1)) for item in each) for each in lists)


def coverage(lists, catalogue):
    return len({item for each in lists for item in each} & set(catalogue)) / len(catalogue)


def gini(lists, catalogue):
    listings = Counter(item for each in lists for item in each)
    counts = [listings[item] for item in catalogue]
    return sum(abs(a - b) for a in counts for b in counts) / (2 * len(counts) * sum(counts))


def standard_error(values):
    return stdev(values) / len(values) ** 0.5


def next_item_ndcg(users, items, k):
    """Each user's last item, ranked by how often it follows the one before in earlier steps."""
    histories = {}
    for user, item in zip(users, items, strict=True):
        histories.setdefault(user, []).append(item)
    follows = {}
    for history in histories.values():
        for place in range(len(history) - 2):
            follows.setdefault(history[place], []).append(history[place + 1])
    gains = []
    for *_, before, last in (history for history in histories.values() if len(history) > 1):
        after = follows.get(before, [])
        counts = [after.count(item) for item in set(after)]
        above = sum(count > after.count(last) for count in counts)
        places = range(above, above + counts.count(after.count(last)))
        gains.append(sum(1 / log2(p + 2) for p in places if p < k) / max(len(places), 1))
    return sum(gains) / len(gains)
