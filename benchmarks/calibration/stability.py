"""Does the advice hold on real logs? `python -m benchmarks.calibration.stability DATA`.

Across seeds, a run should advise the commonest set or say that it is a close call. It is *steady*
only if that close call names every step in which it departs from the set.
Across disjoint halves of the users, the two advised gains *agree* if their difference is within its
95% interval.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import aftertaste as at
from benchmarks.tables import header, row

LOGS = (
    "ml-100k/u.data",
    "ml-latest-small/ratings.csv",
    "sequences/beauty-timed.csv.gz",
    "retailrocket/train.csv.gz",
)


def across_seeds(log, seeds):
    """The commonest set, the runs that advise it, those or a close call, and the steady ones."""
    runs = [at.advise(log, seed=seed, jobs=1).decisions for seed in seeds]
    sets = [run["build"].about for run in runs]
    usual, same = Counter(sets).most_common(1)[0]
    close = [set(run["close-call"].about if "close-call" in run else ()) for run in runs]
    both = list(zip(sets, close, strict=True))
    warned = sum(steps == usual or bool(named) for steps, named in both)
    return usual, same, warned, sum(set(steps) ^ set(usual) <= named for steps, named in both)


def halves_agree(log, seed):
    """For each task."""
    first = np.random.default_rng(seed).random(log.n_users)[log.user] < 0.5
    one, other = (
        at.advise(log.take(half).compact(), seed=seed, jobs=1).tables["advised"]
        for half in (first, ~first)
    )
    return [
        abs(x["gain"] - x["gain_right"])
        <= np.hypot(x["gain_high"] - x["gain"], x["gain_high_right"] - x["gain_right"])
        for x in one.join(other, on="task").to_dicts()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    header(
        "Log", "Commonest set", "The same, of 5", "Or a close call", "Steady", "Halves that agree"
    )
    for name in LOGS:
        log = at.read(data / name)
        usual, *counts = across_seeds(log, range(5))
        agree = [each for seed in range(3) for each in halves_agree(log, seed)]
        row(name, "+".join(usual), *counts, f"{sum(agree)} of {len(agree)}")


if __name__ == "__main__":
    main()
