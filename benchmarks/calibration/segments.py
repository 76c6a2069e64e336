"""How often segments are said to differ: `python -m benchmarks.calibration.segments`."""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.mechanisms import MECHANISMS
from benchmarks.tables import show

EVENTS = 6000
SOURCES = (
    "popularity", "unequal-activity", "news", "baskets", "favourite-genre", "hits-or-niches",
    "rating-memory", "chain-and-taste",
)  # fmt: skip
STEADY = ("popularity", "buying-again", "unequal-activity", "favourite-genre", "rating-memory")
UNEQUAL = (0.7, 0.2, 0.1)
DAY = 86_400 * 10**9


def by_visit(log, random):
    visit = np.unique(log.user * 10**6 + log.time // DAY, return_inverse=True)[1]
    return random.choice(3, visit.max() + 1, p=UNEQUAL)[visit]


LABELS = {
    "users, halves": lambda log, random: random.choice(2, log.n_users)[log.user],
    "users, 70/20/10%": lambda log, random: random.choice(3, log.n_users, p=UNEQUAL)[log.user],
    "visits, 70/20/10%": by_visit,
    "items, 70/20/10%": lambda log, random: random.choice(3, log.n_items, p=UNEQUAL)[log.item],
}


def shared_pairs(log):
    """Pairs of users who share an item twice over. It grows with the square of a segment's size."""
    return np.sum((log.matrix() @ log.matrix().T).data > 1)


ANALYSES = {
    "memory": lambda log, **options: at.memory(
        log, series=["popularity"] + ["rating", "quality"] * (log.rating is not None),
        nulls=["user", "session", "session-order"], min_events=5, core=True, **options,
    ),
    "structure": at.structure,
    "null_test": lambda log, **options: at.null_test(log, shared_pairs, **options),
}  # fmt: skip


def labelled(log, labels):
    return replace(log, columns=log.columns.with_columns(pl.Series("group", labels)))


def differing(analysis, log, by, seed):
    # Segments use only a null's first ten draws.
    result = ANALYSES[analysis](log, by=by, replicates=10, seed=seed, jobs=1)
    return set(result.tables["segments"].filter(verdict="present")["segment"])


def false_findings(logs):
    rows = []
    for seed in range(logs):
        log = MECHANISMS[SOURCES[seed % len(SOURCES)]].log(events=EVENTS, seed=seed)
        for name, draw in LABELS.items():
            if seed >= logs // 5 and not name.startswith("users"):
                continue
            split = labelled(log, draw(log, np.random.default_rng(seed + 10**6)))
            found = {each: bool(differing(each, split, "group", seed)) for each in ANALYSES}
            rows.append({"random segments of": name} | found)
    groups = pl.DataFrame(rows).group_by("random segments of", maintain_order=True)
    return groups.agg(pl.len().alias("logs"), pl.all().sum())


def changes_without_cause(logs):
    """The mechanism is the same throughout, though users come and go."""
    rows = []
    for seed in range(logs):
        name = STEADY[seed % len(STEADY)]
        log = MECHANISMS[name].log(events=2 * EVENTS, seed=seed)
        found = {
            each: bool(differing(each, log, "month", seed)) for each in ("memory", "structure")
        }
        rows.append({"months of": name} | found)
    groups = pl.DataFrame(rows).group_by("months of", maintain_order=True)
    return groups.agg(pl.len().alias("logs"), pl.all().sum())


def planted_in_a_quarter(dial, seed):
    """Four segments of 100 users, of which the first has the pattern."""
    shape = {"users": 400, "items": 300, "events": 16_000, "seed": seed}
    with_it, without = (at.planted(**shape, **each).to_frame() for each in (dial, {}))
    group = (pl.col("user").str.slice(1).cast(int) % 4).alias("group")
    parts = with_it.filter(group == 0), without.filter(group != 0)
    return at.read(pl.concat(parts).with_columns(group))


def planted_differences(logs):
    rows = []
    for analysis, dial in (("memory", {"memory": 0.3}), ("structure", {"taste": 0.7})):
        found = [
            differing(analysis, planted_in_a_quarter(dial, s), "group", s) for s in range(logs)
        ]
        counts = {"found": sum(map(bool, found)), "only there": found.count({"0"})}
        rows.append({"analysis": analysis, "planted": str(dial), "logs": logs} | counts)
    return pl.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=200)
    logs = parser.parse_args().logs
    show(changes_without_cause(logs // 4))
    show(planted_differences(logs // 10))
    show(false_findings(logs))
