"""Daily updates against nightly training, on simulated news: `python -m benchmarks.news`.

Thirty stories come out each day, in ten topics, and fade with a half-life of a day. A reader keeps
mostly to one topic. After four weeks, lists are asked for before each visit of every third day, for
two weeks.
"""

from datetime import datetime

import numpy as np
import polars as pl

from benchmarks.replay import DAY, replay
from benchmarks.tables import header, row

START, TOPICS = datetime(2024, 1, 1), 10


def news(readers=1500, days=42, seed=0):
    random, rows = np.random.default_rng(seed), []
    published = np.sort(random.uniform(-5, days, 30 * (days + 5)))
    appeal, topic = random.lognormal(size=len(published)), np.arange(len(published)) % TOPICS
    times = np.sort(random.uniform(0, days, readers * days // 4))
    for visit, time in enumerate(times):
        reader, age = random.integers(readers), time - published
        weights = (
            appeal * 0.5 ** age.clip(0) * (age > 0) * np.where(topic == reader % TOPICS, 15, 1)
        )
        stories = random.choice(len(weights), 3, replace=False, p=weights / weights.sum())
        rows += [(reader, x, START + (time + n / 1440) * DAY, visit) for n, x in enumerate(stories)]
    return pl.DataFrame(rows, ["user", "item", "time", "session"], orient="row")


def main():
    scores, *_ = replay(news(), START + 28 * DAY, days=14, every=3, nightly=True, jobs=1)
    header(f"{len(scores):,} visits", "NDCG@10")
    for name in ("events, now", "updates, now", "nightly, now"):
        row(name, f"{scores[name].mean():.4f}")


if __name__ == "__main__":
    main()
