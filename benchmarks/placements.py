"""Each placement against the obvious baseline: `python -m benchmarks.placements DATA`.

A model is trained before a cut, and its lists are judged on the next eight weeks. `--validation`
moves the cut eight weeks back; all constants were chosen there. The baselines and the measures
share no code with the library. docs/placements.md defines the measures.
"""

import argparse
import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.replay import SHOPS, between
from benchmarks.tables import header, row

K, AUDIENCE, PAGES, SHELF = 10, 50, 500, 100
WEEKS = timedelta(weeks=8)


def grocer(data):
    """Events, attributes, and the attributes that give an item's kind and its title."""
    events = pl.read_parquet(data / "grocery/transactions.parquet").select(
        user="household_id", item="product_id", time="transaction_timestamp", session="basket_id"
    )
    items = pl.read_parquet(data / "grocery/products.parquet").rename({"product_id": "item"})
    return events, items, pl.col("product_category"), "product_type"


def online_retail(data):
    """Known customers' purchases. An item's kind is the last word of its title."""
    events = at.read(data / "online-retail/transactions.csv.gz").to_frame()
    events = events.filter(~pl.col("user").str.starts_with("guest")).with_columns(
        pl.col("time").dt.replace_time_zone(None)
    )
    items = events.sort("time").group_by("item").agg(pl.first("Description", "UnitPrice"))
    kind = pl.col("Description").str.extract(r"(\w+)\W*$")
    return events.select("user", "item", "time", "session"), items, kind, "Description"


LOGS = {"grocer": grocer, "online-retail": online_retail}


def best(table, key, listed, k=K):
    """Each key's k rows of highest `score`."""
    ordered = table.sort(key, "score", listed, descending=[False, True, False])
    return ordered.group_by(key).head(k).select(key, listed)


def pairs(events, pages, within):
    """How many baskets, or users, have both a page's item and another."""
    links = events.select(within, "item").unique()
    both = links.join(pages, on="item").join(links.rename({"item": "other"}), on=within)
    return both.filter(pl.col("item") != pl.col("other")).group_by("item", "other").len("both")


class Shop:
    def __init__(self, name, data, validation, folder):
        events, items, kind, self.title = LOGS[name](data)
        cut = SHOPS[name][1] - WEEKS * validation
        self.before = events.filter(pl.col("time") < cut)
        self.after, self.cut = between(events, cut, cut + WEEKS), cut
        path = folder / f"{name}-{cut:%F}.model"
        if not path.exists():
            at.train(at.read(self.before, attributes=items), jobs=1).save(path)
        self.model = at.load_model(path)
        self.anonymous = at.load_model(self.model.save(folder / "anonymous.model", anonymous=True))
        self.plain = at.train(self.before, "popularity")
        sales = self.before.group_by("item").agg(baskets=pl.n_unique("session")).sort("item")
        self.items = sales.join(items.select("item", kind=kind), on="item", how="left")
        self.others = self.items.rename({"item": "other", "kind": "its kind", "baskets": "its"})
        self.top = sales.top_k(20, by="baskets")["item"].implode()
        self.owned = self.before.select("user", "item").unique()
        # Pages are drawn by the root of their sales, so that the head and the tail both count.
        sold = sales.filter(
            pl.col("baskets") >= 5, pl.col("item").is_in(self.after["item"].implode())
        )
        chances = np.sqrt(sold["baskets"].to_numpy().astype(float))
        drawn = np.random.default_rng(0).choice(len(sold), PAGES, False, chances / chances.sum())
        self.pages = sold[drawn].select("item")

    def described(self, lists):
        both = (
            lists.select("item", "other").join(self.items, on="item").join(self.others, on="other")
        )
        return both.with_columns(alike=pl.col("kind").eq_missing(pl.col("its kind")))

    def looks(self, lists):
        """The shares of places that go to the item's kind, and to the 20 best sellers."""
        found = self.described(lists)
        return f"{found['alike'].mean():.0%}", f"{found['other'].is_in(self.top).mean():.1%}"

    def as_histories(self):
        ids = self.pages["item"]
        found = self.model.recommend(K + 1, histories=[[x] for x in ids], explain=False, jobs=1)
        found = found.select(item=ids.gather(found["user"]), other="item")
        return found.filter(pl.col("item") != pl.col("other")).group_by("item").head(K)

    def cosine(self, within):
        sizes = self.before.group_by("item").agg(n=pl.n_unique(within))
        found = pairs(self.before, self.pages, within).join(sizes, on="item")
        found = found.join(sizes.rename({"item": "other", "n": "m"}), on="other")
        root = (pl.col("n").cast(float) * pl.col("m")).sqrt()
        return best(found.with_columns(score=pl.col("both") / (root + 10)), "item", "other")


def similar(shop):
    ids, after = shop.pages["item"], shop.after
    buyers = shop.owned.join(shop.pages, on="item")
    new = after.join(shop.owned, on=["user", "item"], how="anti").rename({"item": "other"})
    switches = buyers.join(new, on="user").join(after, on=["session", "item"], how="anti")
    switches = shop.described(switches).filter("alike").group_by("item", "other").len()
    switches = switches.with_columns(share=pl.col("len") / pl.sum("len").over("item"))
    kin = shop.items.join(shop.pages, on="item").join(
        shop.others, left_on="kind", right_on="its kind"
    )
    kin = kin.filter(pl.col("item") != pl.col("other")).with_columns(score="its")
    ways = {
        "`recommend(histories=[item])`": shop.as_histories(),
        "Cosine of users": shop.cosine("user"),
        "Best sellers of the kind": best(kin, "item", "other"),
        "`similar`": shop.model.similar(ids, K, jobs=1),
        "`similar`, anonymous": shop.anonymous.similar(ids, K, jobs=1),
        "`similar`, no attributes": shop.plain.similar(ids, K, jobs=1),
    }
    header("Substitutes", "Switches", "Same kind", "Top 20")
    for name, lists in ways.items():
        caught = switches.join(lists, on=["item", "other"])["share"].sum()
        row(name, f"{caught / switches['item'].n_unique():.1%}", *shop.looks(lists))


def together(shop):
    ids, later = shop.pages["item"], shop.after.select("session", "item").unique()
    later = later.with_columns(partners=pl.len().over("session") - 1)
    sizes = later.group_by("item").agg(pl.sum("partners"), n=pl.len())
    shares = sizes.select(other="item", share=pl.col("n") / len(later))
    observed = pairs(shop.after, shop.pages, "session")
    counts = pairs(shop.before, shop.pages, "session").with_columns(score="both")
    ways = {
        "`recommend(histories=[item])`": shop.as_histories(),
        "Counts of baskets": best(counts, "item", "other"),
        "Cosine of baskets": shop.cosine("session"),
        "`together`": shop.model.together(ids, K, jobs=1),
        "`together`, anonymous": shop.anonymous.together(ids, K, jobs=1),
        "`together`, no attributes": shop.plain.together(ids, K, jobs=1),
    }
    header("Complements", "Attached", "Beyond chance", "Of other kinds", "Same kind", "Top 20")
    for name, lists in ways.items():
        found = shop.described(lists).join(sizes, on="item").join(shares, on="other")
        found = found.join(observed, on=["item", "other"], how="left").fill_null(0)
        attached = found["both"] / found["n"]
        beyond = attached - found["partners"] * found["share"] / found["n"]
        sums = attached.sum(), beyond.sum(), beyond.filter(~found["alike"]).sum()
        row(name, *(f"{each / PAGES:.3f}" for each in sums), *shop.looks(lists))


def audience(shop):
    ids, bought = shop.pages["item"], shop.after.select("item", "user").unique()
    counts = shop.before.group_by("item", "user").len("own")
    grid = shop.pages.join(shop.before.group_by("user").len(), how="cross")
    grid = grid.join(counts, on=["item", "user"], how="left").fill_null(0)
    grid = grid.with_columns(score=pl.col("own") + pl.col("len") / len(shop.before))
    ways = {
        "Counts of purchases, then of all events": [
            best(each, "item", "user", AUDIENCE) for each in (grid, grid.filter(own=0))
        ],
        "`audience`": [
            shop.model.audience(ids, AUDIENCE, repeats=x, jobs=1) for x in (True, False)
        ],
    }
    header("Audiences", "Precision", "Precision, `repeats=False`")
    hits = []
    for name, both in ways.items():
        found = [lists.join(bought, on=["item", "user"])["item"] for lists in both]
        hits.append(np.array([[(each == x).sum() / AUDIENCE for x in ids] for each in found]))
        row(name, *(f"{each:.4f}" for each in hits[-1].mean(axis=1)))
    gains = hits[1] - hits[0]
    errors = 1.96 * gains.std(axis=1) / np.sqrt(PAGES)
    row("Gain", *(f"{a:.4f} ± {b:.4f}" for a, b in zip(gains.mean(axis=1), errors, strict=True)))


def home(shop):
    bought = shop.after.select("user", "item").unique().join(shop.owned, on="user", how="semi")
    users = bought.select("user").unique().sort("user")
    sellers = shop.owned.group_by("item").len("score")
    unseen = users.join(sellers.top_k(1000, by="score"), how="cross")
    unseen = unseen.join(shop.owned, on=["user", "item"], how="anti")
    # Each user's shelf holds items that sold after the cut, some of them for the first time.
    sold = shop.after["item"].sort()
    shelves = users.select(pl.col("user").repeat_by(SHELF).explode())
    shelves = shelves.with_columns(item=sold.sample(len(shelves), with_replacement=True, seed=0))
    shelves = shelves.unique(maintain_order=True)

    def ask(**rules):
        return shop.model.recommend(K, users=users, now=shop.cut, explain=False, jobs=1, **rules)

    by_sales = shelves.join(sellers, on="item", how="left").fill_null(0)
    ways = {
        "`recommend`": ask(),
        f"`at_most`, 2 of a {shop.title}": ask(at_most={shop.title: 2}),
        "Unseen best sellers": best(unseen, "user", "item"),
        "`repeats=False`": ask(repeats=False),
        "`repeats=False`, with that cap": ask(repeats=False, at_most={shop.title: 2}),
        "Own shelf, by sales": best(by_sales, "user", "item"),
        "Own shelf, as `candidates`": ask(candidates=shelves),
    }
    header("Home pages", "Precision", "Items", "Three of a title")
    for name, lists in ways.items():
        crowded = "–"
        if shop.title in lists:
            most = lists.drop_nulls(shop.title).group_by("user", shop.title).len()
            crowded = f"{most.filter(pl.col('len') >= 3)['user'].n_unique() / len(users):.0%}"
        precision = len(lists.join(bought, on=["user", "item"])) / (K * len(users))
        row(name, f"{precision:.4f}", f"{lists['item'].n_unique():,}", crowded)


def speed(shop):
    header("Call", "One item, ms", "In a batch, ms an item")
    for name in "similar", "together", "audience":
        ask, ids = getattr(shop.model, name), shop.pages["item"].to_list()
        ask(ids[0])
        start = time.process_time()
        ask(ids, jobs=1)
        middle = time.process_time()
        for each in ids:
            ask(each)
        seconds = time.process_time() - middle, middle - start
        row(f"`{name}`", *(f"{1000 * each / PAGES:.1f}" for each in seconds))


MEASURES = {each.__name__: each for each in (similar, together, audience, home, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=list(LOGS))
    parser.add_argument("--only", choices=MEASURES, action="append")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--models", type=Path, help="a folder in which to keep trained models")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        for name in options.names:
            shop = Shop(name, options.data, options.validation, options.models or Path(temporary))
            for measure in options.only or MEASURES:
                print(f"\n{name}\n")
                MEASURES[measure](shop)


if __name__ == "__main__":
    main()
