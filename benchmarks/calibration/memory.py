"""How often the rows of `memory`'s summary err: `python -m benchmarks.calibration.memory`."""

import argparse
from collections import Counter

import polars as pl

import aftertaste as at
from benchmarks.tables import show

SHAPES = {
    "short histories": {"users": 400, "events": 9000, "shortest": 20, "activity": 0.1},
    "long histories": {"users": 30, "items": 2000, "events": 12_000, "shortest": 100},
    "skewed ratings": {"users": 200, "events": 10_000, "mean_rating": 4.9},
    "heavy ties": {"users": 200, "events": 10_000, "resolution": 600},
    "whole days": {"users": 200, "events": 10_000, "resolution": 86_400, "session_length": 3},
    "sparse items": {"users": 200, "items": 6000, "events": 10_000, "popularity": 0.5},
}

PLANTED_SHAPE = {"users": 500, "events": 50_000, "activity": 0}
# Each source of memory, as the statistic and the null that name it.
SOURCES = {
    "within sessions": ("memory", "session"),
    "across sessions": ("memory", "session-order"),
    "drift": ("drift", "session-order"),
    "repeats": ("repeats", "user"),
    "anchoring": ("anchoring", "session"),
}
# What is planted -> its dials, and the sources that should be named.
PATTERNS = {
    "within sessions": ({"memory": 0.3}, {"within sessions"}),
    "across sessions": ({"mood": 0.4, "persistence": 0.7}, {"across sessions"}),
    "unrelated moods": ({"mood": 0.4}, set()),
    "drift": ({"drift": 1.0}, {"drift"}),
    "repeats": ({"repeats": 0.2}, {"repeats"}),
    "anchoring": ({"anchoring": 0.15}, {"anchoring"}),
}
WEAK_MEMORY = {"memory": 0.064}  # gives ratings an M of 0.05 above the null


def pattern_free(shape, seed):
    return at.shuffle(at.rewire(at.planted(seed=seed, **SHAPES[shape]), seed=seed), seed=seed)


def named_sources(dials, seed):
    result = at.memory(at.planted(seed=seed, **PLANTED_SHAPE, **dials), seed=seed)
    found = result.summary.filter(verdict="present")["statistic", "null"].rows()
    named = {source for source, test in SOURCES.items() if test in found}
    return named - {"within sessions"} if anchoring_alone(result.summary) else named


def anchoring_alone(tests):
    """Anchoring itself makes consecutive ratings alike, so that is no second finding."""
    found = tests.filter(verdict="present")
    others = found.filter(
        ~pl.col("statistic").is_in(["anchoring", "drift", "partial_memory", "repeats"]),
        (pl.col("statistic") != "memory")
        | ~pl.col("series").is_in(["rating", "residual"])
        | (pl.col("null") == "session-order"),
    )
    return "anchoring" in found["statistic"] and others.is_empty()


def weak_memory(seed):
    """The test of the ratings' M, among all the default tests."""
    tests = at.memory(at.planted(seed=seed, **PLANTED_SHAPE, **WEAK_MEMORY), seed=seed).summary
    return tests.filter(statistic="memory", series="rating", null="user").row(0, named=True)


def false_findings(logs):
    rows = []
    for shape in SHAPES:
        for seed in range(logs):
            tests = at.memory(pattern_free(shape, seed), seed=seed).summary
            present, small = tests["verdict"] == "present", tests["p_value"] <= 0.05
            rows.append({"shape": shape, "any present": present.any(), "any p ≤ 0.05": small.any()})
    table = pl.DataFrame(rows)
    table = pl.concat([table, table.with_columns(shape=pl.lit("all"))])
    return table.group_by("shape", maintain_order=True).agg(pl.len().alias("logs"), pl.all().mean())


def planted_findings(logs):
    rows = []
    for name, (dials, _) in PATTERNS.items():
        named = Counter(source for seed in range(logs) for source in named_sources(dials, seed))
        rows.append({"planted": name, "logs": logs} | {s: named[s] / logs for s in SOURCES})
    return pl.DataFrame(rows)


def power(logs):
    return pl.DataFrame([weak_memory(seed) for seed in range(logs)]).select(
        pl.len().alias("logs"),
        pl.col("effect").mean().round(4).cast(pl.String).alias("mean M above the null"),
        (pl.col("verdict") == "present").mean().alias("found"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100, help="pattern-free logs of each shape")
    parser.add_argument("--planted", type=int, default=40, help="logs of each planted pattern")
    options = parser.parse_args()
    show(false_findings(options.logs))
    show(planted_findings(options.planted))
    show(power(options.logs))


if __name__ == "__main__":
    main()
