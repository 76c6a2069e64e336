"""How often segments are said to differ: `python -m benchmarks.calibration.segments`."""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

import aftertaste as at
from aftertaste.runtime.errors import Unsupported
from benchmarks.mechanisms import MECHANISMS
from benchmarks.tables import show

EVENTS = 6000
SOURCES = (
    "popularity", "unequal-activity", "news", "baskets", "favourite-genre", "hits-or-niches",
    "rating-memory", "chain-and-taste",
)  # fmt: skip
STEADY = ("popularity", "buying-again", "unequal-activity", "favourite-genre", "rating-memory")
# The rules for matching lengths were made on these. All other mechanisms were tried only then.
SEEN = (
    "popularity", "unequal-activity", "using-up-hits", "buying-again", "news", "site-drift",
    "baskets", "genre-each-visit", "favourite-genre", "taste-in-ratings", "taste-and-trends",
    "rating-memory", "item-chain", "long-binges",
)  # fmt: skip
TWO_RULES = ("heavy-users-dig-deeper", "crawler", "bot-farm")  # their active users do differ
UNSEEN = tuple(name for name in MECHANISMS if name not in SEEN + TWO_RULES)
UNEQUAL = (0.7, 0.2, 0.1)
PATTERNS = {"item-chain": "memory", "rating-memory": "memory", "favourite-genre": "structure"}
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


def shortened(frame, users):
    """These users leave after two fifths of their events."""
    step = pl.col("time").rank("ordinal") if "time" in frame else pl.int_range(1, pl.len() + 1)
    return frame.filter(~users | (step <= 0.4 * pl.len()).over("user"))


def in_halves(frame, seed):
    half = np.random.default_rng(seed).integers(2, size=len(frame))
    return frame.with_columns(group=pl.Series(half)).with_columns(pl.first("group").over("user"))


def answers(frame, by, seed, analyses=("memory", "structure")):
    """The answer on segments of each analysis, with its default measures."""
    log = at.read(frame)
    for name in analyses:
        try:
            result = getattr(at, name)(log, by=by, replicates=10, seed=seed, jobs=1)
        except Unsupported:
            continue
        yield {"analysis": name, "verdict": result.decisions["segments"].verdict}


def tally(rows):
    table = pl.DataFrame(rows)
    words = {"Yes": "present", "No": "negligible", "Cannot tell": "undecided"}
    counts = {word: (pl.col("verdict") == verdict).sum() for word, verdict in words.items()}
    groups = table.group_by(pl.exclude("verdict"), maintain_order=True)
    return groups.agg(logs=pl.len(), **counts)


def one_rule(names, logs, events, first_seed=0, **options):
    """All users follow one rule, so each yes is false."""
    rows = []
    for seed in range(first_seed, first_seed + logs):
        name = names[seed % len(names)]
        frame = MECHANISMS[name].frame(events, seed)
        cut = shortened(in_halves(frame, seed), pl.col("group") == 0)
        for segments, each, by in (("activity", frame, "activity"), ("one shorter", cut, "group")):
            for row in answers(each, by, seed, **options):
                rows.append({"segments": segments} | row)
                if row["verdict"] == "present":
                    print(f"False yes: {name}, seed {seed}, {segments}, {row['analysis']}")
    return tally(rows)


def two_rules(logs, events):
    """Half of the users have a pattern, so each yes is true."""
    rows, has_it = [], pl.col("group") == 0
    lengths = {"alike": pl.lit(False), "shorter with it": has_it, "shorter without": ~has_it}
    for (name, analysis), seed in product(PATTERNS.items(), range(logs)):
        with_it, without = (MECHANISMS[x].frame(events // 2, seed) for x in (name, "popularity"))
        without = without.select(with_it.columns).with_columns(pl.col("user") + events)
        parts = [with_it.with_columns(group=0), without.with_columns(group=1)]
        for words, users in lengths.items():
            found = answers(shortened(pl.concat(parts), users), "group", seed, [analysis])
            rows += [{"pattern": name, "histories": words} | row for row in found]
    return tally(rows)


TABLES = {
    "months": lambda logs, _: changes_without_cause(logs // 4),
    "planted": lambda logs, _: planted_differences(logs // 10),
    "random": lambda logs, _: false_findings(logs),
    "seen": lambda logs, events: one_rule(SEEN, logs, events, first_seed=1000),
    "unseen": lambda logs, events: one_rule(UNSEEN, logs, events, first_seed=1000),
    "reports": lambda logs, events: one_rule(SEEN, logs, events, 2000, analyses=["report"]),
    "power": two_rules,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=200)
    parser.add_argument("--events", type=int, default=12_000, help="in the last four tables")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    for name in options.tables:
        show(TABLES[name](options.logs, options.events))
