"""A simulated shop, with checkouts of two kinds: staples, or a pair of items that go together."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2024, 1, 1)
DAYS, PAIRS = 60, 20


def checkouts(users=150, seed=0, spread=timedelta(0)):
    """User u has the staple `s{u % 30}`. `a{n}` and `b{n}` are bought together, `spread` apart."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        for day in random.choice(DAYS, 14, replace=False):
            time = START + timedelta(days=int(day), seconds=int(random.integers(30_000, 70_000)))
            pair = random.integers(PAIRS)
            items = [f"s{user % 30}"] if random.random() < 0.6 else [f"a{pair}", f"b{pair}"]
            rows += [(user, x, time + at * spread, f"{user}-{day}") for at, x in enumerate(items)]
    return pl.DataFrame(rows, ["user", "item", "time", "session"], orient="row").sort("time")


def day(number, hours=0):
    return START + timedelta(days=number, hours=hours)


def event(user, item, time, session="new"):
    return pl.DataFrame({"user": [user], "item": [item], "time": [time], "session": [session]})
