"""How often `structure`'s summary errs: `python -m benchmarks.calibration.structure`."""

import argparse

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.tables import show

SHAPES = {
    "dense": {"users": 200, "items": 150, "events": 6000},
    "sparse": {"users": 800, "items": 2000, "events": 5000, "activity": 1.2},
    "heavy tails": {
        "users": 400, "items": 600, "events": 5000, "activity": 1.5, "popularity": 1.2, "head": 1,
    },
    "brief users": {"users": 1500, "items": 300, "events": 4500, "activity": 0},
    "whole days": {"users": 300, "items": 400, "events": 5000, "resolution": 86_400},
    "tiny": {"users": 40, "items": 60, "events": 300},
}  # fmt: skip

PLANTED_SHAPE = {"users": 500, "items": 1000, "events": 15_000}
PATTERNS = {
    "popularity alone": {},
    "trends 0.3": {"trends": 0.3},
    "trends 0.6": {"trends": 0.6},
    "trends 0.9": {"trends": 0.9},
    "taste 0.3": {"taste": 0.3},
    "taste 0.4": {"taste": 0.4},
    "taste 0.7, trends 0.4": {"taste": 0.7, "trends": 0.4},
}


def pattern_free(shape, seed):
    """Rewired by single swaps, far longer than mixing takes, and so not by the route under test."""
    return at.rewire(at.planted(seed=seed, **SHAPES[shape]), swaps_per_link=100, seed=seed)


def false_findings(logs):
    rows = []
    for seed in range(logs):
        for shape in SHAPES:
            log = pattern_free(shape, seed)
            for replicates in (19, 5):
                tests = at.structure(log, replicates=replicates, seed=seed, jobs=1).summary
                covered = tests["observed"].is_between(tests["null_low"], tests["null_high"])
                rows.append(
                    {
                        "shape": shape,
                        "replicates": replicates,
                        "any present": (tests["verdict"] == "present").any(),
                        "any p ≤ 0.05": (tests["p_value"] <= 0.05).any(),
                        "coverage": covered.mean(),
                    }
                )
    table = pl.DataFrame(rows)
    table = pl.concat([table, table.with_columns(shape=pl.lit("all"))])
    groups = table.group_by("replicates", "shape", maintain_order=True)
    return groups.agg(pl.len().alias("logs"), pl.all().mean()).sort(
        "replicates", descending=True, maintain_order=True
    )


def planted_findings(logs):
    """The share of logs with a statistic present above each null."""
    rows = []
    for name, dials in PATTERNS.items():
        outcomes = []
        for seed in range(logs):
            log = at.planted(seed=seed, **PLANTED_SHAPE, **dials)
            result = at.structure(log, seed=seed, jobs=1)
            above = result.summary.filter(pl.col("effect") > 0, verdict="present")["null"]
            outcomes.append(["rewired" in above, "windowed" in above])
        rows.append([name, logs, *np.mean(outcomes, axis=0)])
    columns = ["planted", "logs", "above rewired", "above windowed"]
    return pl.DataFrame(rows, schema=columns, orient="row")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100, help="pattern-free logs of each shape")
    parser.add_argument("--planted", type=int, default=40, help="logs of each planted pattern")
    options = parser.parse_args()
    show(false_findings(options.logs))
    show(planted_findings(options.planted))


if __name__ == "__main__":
    main()
