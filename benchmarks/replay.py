"""A shop's days, replayed through `recommend` and `update`: `python -m benchmarks.replay DATA`.

It shares no code with `evaluate`, and so also checks it. A model is trained before a cut. For eight
weeks, a list is asked for just before each basket of every sixth day, and scored by NDCG@10. DATA
is laid out as in `SHOPS` below.
"""

import argparse
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.tables import header, row

K = 10
HALF_LIFE = timedelta(days=60)  # of the one-line rule
DAY = timedelta(days=1)


def grocer(data):
    """The households whose id divides by 3."""
    events = pl.read_parquet(data / "grocery/transactions.parquet")
    return events.filter(pl.col("household_id") % 3 == 0).select(
        user="household_id", item="product_id", time="transaction_timestamp", session="basket_id"
    )


def online_retail(data):
    """Known customers' purchases."""
    events = at.read(data / "online-retail/transactions.csv.gz").to_frame([])
    known = events.filter(~pl.col("user").cast(pl.String).str.starts_with("guest"))
    return known.with_columns(pl.col("time").dt.replace_time_zone(None))


SHOPS = {
    "grocer": (grocer, datetime(2017, 11, 6)),
    "online-retail": (online_retail, datetime(2011, 10, 10)),
}


def ndcg(listed, chosen):
    discounts = 1 / np.log2(np.arange(K) + 2)
    hits = [item in chosen for item in listed]
    return discounts[: len(hits)] @ hits / discounts[: len(chosen)].sum()


def between(events, since, until):
    return events.filter(pl.col("time").is_between(since, until, closed="left"))


def buy_again(history, now):
    weight = 0.5 ** ((now - pl.col("time")) / HALF_LIFE)
    return (
        history.group_by("item").agg(weight=weight.sum()).sort("weight", "item").tail(K).reverse()
    )


def replay(events, cut, days=56, every=6, nightly=False, **options):
    """A row for each basket of a returning user, with each way of asking as a column."""
    start = time.process_time()
    trained = updated = at.train(events.filter(pl.col("time") < cut), **options)
    seconds = {"train": time.process_time() - start, "update": []}
    of_user, found = events.partition_by("user", as_dict=True), []
    for number in range(days):
        day = cut + number * DAY
        today = between(events, day, day + DAY)
        baskets = today.group_by("user", "session").agg("item", pl.col("time").min()).sort("time")
        if number % every == 0 and nightly:
            retrained = at.train(events.filter(pl.col("time") < day), **options)
        for user, _, items, now in baskets.rows() if number % every == 0 else ():
            history = of_user[user,].filter(pl.col("time") < now)
            if history.is_empty():
                continue

            def ask(model, since, user=user, history=history, **when):
                new = history.filter(pl.col("time") >= since) if since else history.clear()
                new = new if len(new) else None
                return model.recommend(K, users=user, histories=new, explain=False, **when)

            lists = {
                "buy-again": buy_again(history, now),
                "no events": ask(trained, None),
                "events": ask(trained, cut),
                "no events, now": ask(trained, None, now=now),
                "events, now": ask(trained, cut, now=now),
                "updates": ask(updated, day),
                "updates, now": ask(updated, day, now=now),
            }
            if nightly:
                lists["nightly, now"] = ask(retrained, day, now=now)
            found.append({name: ndcg(each["item"], set(items)) for name, each in lists.items()})
        if len(today):
            start = time.process_time()
            updated = updated.update(today)
            seconds["update"].append(time.process_time() - start)
    return pl.DataFrame(found), seconds["train"], np.median(seconds["update"])


def agreement(events, cut):
    """What `evaluate` and `advise` say of lists before a visit, beside a replay of those days."""
    header("Call", "It says", "The replay", "Baskets")
    later = between(events, cut, cut + 14 * DAY)
    model = at.train(events.filter(pl.col("time") < cut), jobs=1)
    said = at.evaluate(later, {"auto": model}, jobs=1).tables["replay"]
    said = said.filter(task="next-visit", method="auto", updates=True)["ndcg"].item()
    found = replay(events, cut, days=14, every=1, jobs=1)[0]["updates, now"]
    row("`evaluate`", f"{said:.4f}", f"{found.mean():.4f}", len(found))

    advice = at.advise(events, jobs=1)
    said = advice.tables["advised"].filter(task="next-visit")["value"].item()
    method = f"auto(signals={'+'.join(advice.decisions['build'].about)})"
    cut = events["time"].dt.truncate("1d").quantile(0.8)  # where `advise` cuts
    days = (events["time"].max() - cut).days + 1
    found = replay(events, cut, days, every=1, method=method, jobs=1)[0]["updates, now"]
    row("`advise`", f"{said:.4f}", f"{found.mean():.4f}", len(found))
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=list(SHOPS))
    parser.add_argument("--nightly", action="store_true", help="also train again for each day")
    parser.add_argument("--agreement", action="store_true", help=agreement.__doc__)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.names:
        load, cut = SHOPS[name]
        if options.agreement:
            agreement(load(options.data), cut)
            continue
        method = f"auto(seed={options.seed})"
        scores, training, update = replay(
            load(options.data), cut, nightly=options.nightly, method=method, jobs=1
        )
        header(f"{name}: {len(scores):,} baskets", "NDCG@10")
        for values in scores:
            row(values.name, f"{values.mean():.4f}")
        print(
            f"\nTraining {training:.1f} CPU s, an update {update:.2f}: {training / update:.0f}×\n"
        )


if __name__ == "__main__":
    main()
