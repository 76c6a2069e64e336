"""Items without any event: `python -m benchmarks.new_items DATA`.

Every tenth of Beauty's items is taken out of the training events, and left in the attributes. Users
whose last item is one of those get a list through `recommend`, among the new items alone.
"""

import argparse
from pathlib import Path

import polars as pl

import aftertaste as at
from benchmarks.tables import header, row


def recall(lists, targets):
    return len(lists.join(targets, on=["user", "item"])) / len(targets)


def measure(data, seed, validation):
    events = at.read(data / "sequences/beauty.txt.gz").to_frame([]).select("user", "item")
    events = events.cast(pl.Int64).with_row_index("step")
    is_last, is_new = pl.col("user").is_last_distinct(), pl.col("item") % 10 == 0
    events = events.remove(is_last) if validation else events
    past, targets = events.remove(is_last | is_new), events.filter(is_last, is_new)
    items = pl.read_csv(data / "items/beauty.csv.gz")
    new, options = items.filter(is_new), {"method": f"auto(seed={seed})", "ties": "file"}
    at_training = at.train(at.read(past, time="step", attributes=items), **options)
    without = at.train(at.read(past, time="step", attributes=items.remove(is_new)), **options)
    models = {"At training": at_training, "By update": without.update(past[-1:], attributes=new)}
    users = targets["user"].filter(targets["user"].is_in(past["user"].implode()))
    for name, model in models.items():
        among = model.recommend(users=users, candidates=new["item"], explain=False)
        usual = model.recommend(explain=False).select(is_new.mean()).item()
        row(name, str(seed), f"{recall(among, targets):.3f}", f"{usual:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--validation", action="store_true", help="predict the last item but one")
    options = parser.parse_args()
    header("New items come", "Seed", "Recall@10 among the new", "Their share of ordinary lists")
    for seed in options.seeds:
        measure(options.data, seed, options.validation)


if __name__ == "__main__":
    main()
