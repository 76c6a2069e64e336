"""What kinds of event are worth: `python -m benchmarks.funnel DATA`.

Three models predict later purchases: one that is trained on purchases alone, one on all events
alike, and one with `target`. Each is trained before a cut, updated every week, and asked through
`recommend` before each visit that holds a purchase, and just before each purchase within a visit.
"""

import argparse
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.replay import between, ndcg
from benchmarks.tables import header, row

TARGET = "event=buy"
WEEK, GAP = timedelta(days=7), timedelta(minutes=30)


def simulated(users=2000, items=600, seed=0):
    """Users view what is striking and what suits them, cart the latter, and buy most of that."""
    random, rows = np.random.default_rng(seed), []
    striking, sells = random.dirichlet(np.full(items, 0.3)), random.beta(1, 2, items)
    for user in range(users):
        suits, cart = np.flatnonzero(np.arange(items) % 20 == user % 20), []
        for day in np.sort(random.choice(90, 6, replace=False)):
            events = [(item, "buy") for item in cart if random.random() < 0.6]
            viewed = [*random.choice(items, 4, p=striking), *random.choice(suits, 2)]
            events += [(item, "view") for item in random.permutation(viewed)]
            cart = [item for item in viewed[4:] if random.random() < sells[item]]
            events += [(item, "cart") for item in cart]
            start = 1_700_000_000 + 86_400 * day + random.integers(80_000)
            rows += [(user, *event, start + 60 * step) for step, event in enumerate(events)]
    table = pl.DataFrame(rows, ["user", "item", "event", "time"], orient="row")
    return table.with_columns(pl.from_epoch("time"))


def retailrocket(data):
    return pl.read_csv(data / "retailrocket/train.csv.gz").with_columns(pl.from_epoch("time"))


def requests(events):
    """Each has a `user`, a `time`, the `items` that are bought next, and whether it `opens`."""
    pause = pl.col("time").diff().over("user")
    events = events.sort("user", "time").with_columns(visit=(pause.fill_null(WEEK) > GAP).cum_sum())
    events = events.with_columns(start=pl.col("time").min().over("visit"))
    bought = events.filter(event="buy")
    before = bought.group_by("user", time="start").agg(items="item", opens=True)
    within = bought.filter(pl.col("time") > pl.col("start"))
    return pl.concat([before, within.group_by("user", "time").agg(items="item", opens=False)])


def replay(events, share=0.2, **options):
    cut = events["time"].quantile(1 - share, "lower")
    asked, found = requests(events), []
    for name, seen, target in (
        ("Purchases alone", events.filter(event="buy"), None),
        ("All events alike", events, None),
        ("`target`", events, TARGET),
    ):
        past, of_user = seen.filter(pl.col("time") < cut), seen.partition_by("user", as_dict=True)
        model = at.train(past, target=target, repeats=True, **options)
        for week in pl.datetime_range(cut, events["time"].max(), WEEK, eager=True):
            for user, now, items, opens in between(asked, week, week + WEEK).rows():
                new = between(of_user.get((user,), seen.clear()), week, now)
                new = new if len(new) else None
                lists = model.recommend(users=user, histories=new, now=now, explain=False)
                found.append((name, opens, ndcg(lists["item"], set(items))))
            model = model.update(between(seen, week, week + WEEK))
    return pl.DataFrame(found, ["model", "opens", "ndcg"], orient="row")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    header("Log", "Trained on", "Before a visit", "Within one")
    for log, events in {"Simulated": simulated(), "RetailRocket": retailrocket(data)}.items():
        for scores in replay(events, jobs=1).partition_by("model"):
            parts = (scores.filter(opens=opens)["ndcg"] for opens in (True, False))
            row(log, scores["model"][0], *(f"{x.mean():.3f} ({len(x):,})" for x in parts))


if __name__ == "__main__":
    main()
