"""False and true pairs on simulated logs: `python -m benchmarks.calibration.pairs`."""

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.mechanisms import MECHANISMS
from benchmarks.tables import header, row

WITHOUT_PAIRS = (
    "popularity", "unequal-activity", "using-up-hits-heavily", "news", "site-drift",
    "short-lived-users", "menus-by-hour",
)  # fmt: skip
_SEEDS = range(100, 110)


def with_pairs(events, count, seed):
    """`count` new items, each chosen along with one middling item by half of its users."""
    users = events.group_by("item").agg(n=pl.col("user").n_unique()).sort("n", "item")
    anchors = users.filter(pl.col("n") >= 30).head(count)["item"].cast(pl.String)
    events = events.with_columns(pl.col("item").cast(pl.String))
    followers = events.filter(pl.col("item").is_in(anchors.to_list()))
    followers = followers.filter(np.random.default_rng(seed).random(len(followers)) < 0.5)
    planted = {frozenset((item, f"with {item}")) for item in anchors}
    return pl.concat([events, followers.with_columns(item="with " + pl.col("item"))]), planted


def found_pairs(events, **options):
    found = at.pairs(events, **options).summary.select(pl.col("item", "other").cast(pl.String))
    return set(map(frozenset, found.iter_rows()))


def main():
    header("Mechanism", "Events", "Logs with any pair", "Planted pairs found", "False among found")
    for name in WITHOUT_PAIRS:
        for size in (20_000, 200_000):
            alarms, power, false = 0, [], []
            for seed in _SEEDS:
                events = MECHANISMS[name].frame(events=size, seed=seed)
                alarms += bool(found_pairs(events))
                events, planted = with_pairs(events, 50, seed)
                found = found_pairs(events)
                power += [pair in found for pair in planted]
                false.append(len(found - planted) / max(len(found), 1))
            shares = f"{np.mean(power):.0%}", f"{np.mean(false):.1%}"
            row(name, f"{size:,}", f"{alarms} of {len(_SEEDS)}", *shares)


if __name__ == "__main__":
    main()
