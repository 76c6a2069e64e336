"""How often `attribute` and `evaluate --by` find what a simulated log does not have, or miss it."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.mechanisms import MECHANISMS

TRENDS_ALONE = ("news", "site-drift", "short-lived-users", "menus-by-hour")
PLANTED = {"taste-and-trends": "taste", "chain-and-trends": "order"}


def rungs(name, seeds, windows=None):
    """In how many logs taste and order are `present`, and their mean shares of the NDCG."""
    found, shares = dict.fromkeys(("taste", "order"), 0), []
    for seed in seeds:
        log = MECHANISMS[name].log(events=30_000, seed=seed)
        summary = at.attribute(log, "recency", budget=25, windows=windows, seed=seed).summary
        raising = (pl.col("step") > 0) == (pl.col("metric") == "ndcg")
        present = summary.filter(raising, verdict="present")["rung"]
        for rung in found:
            found[rung] += rung in present
        shares.append(summary.filter(metric="ndcg")["share"].to_numpy()[-2:])
    return found, np.nanmean(shares, axis=0).round(2).tolist()


def random_segments(seeds):
    """In how many logs random labels of unequal frequency differ."""
    differing = dict.fromkeys(("user", "item", "event"), 0)
    for seed in seeds:
        log = MECHANISMS["favourite-genre"].log(events=20_000, seed=seed)
        random = np.random.default_rng(seed)
        owners = {"user": log.user, "item": log.item, "event": np.arange(len(log))}
        for level, owner in owners.items():
            labels = random.choice(4, owner.max() + 1, p=[0.6, 0.25, 0.1, 0.05])[owner]
            labelled = replace(log, columns=pl.DataFrame({"label": labels}))
            segments = at.evaluate(
                labelled, "item-cf", by="label", seed=seed, split="random"
            ).tables["segments"]
            differing[level] += "present" in segments["verdict"]
    return differing


def main(logs=20):
    seeds = range(100, 100 + logs)
    for name in (*TRENDS_ALONE, *PLANTED):
        print(name, "refined:", *rungs(name, seeds), flush=True)
    for name in ("news", "menus-by-hour"):
        print(name, "20 windows:", *rungs(name, seeds, windows=20), flush=True)
    print("random segments:", random_segments(range(100, 100 + 10 * logs)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
