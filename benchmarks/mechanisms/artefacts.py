"""Patterns that the till, the export or a robot made, and not the users."""

import numpy as np
import polars as pl

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism
from benchmarks.mechanisms.visits import sorted_within_visits, themed


def _exported(rng, events, rank):
    when = parts.ordinary(rng, events, visit_size=8, pause=0)
    item = sorted_within_visits(when, themed(rng, when), rank)
    when = parts.Schedule(when.user, when.visit, when.time + parts.steps(when.visit))
    return parts.table(when, item).filter(parts.firsts(when.visit, item))


@mechanism("visit")
def sorted_by_id(rng, events):
    """Baskets that an export sorted by item id, their rows a second apart."""
    return _exported(rng, events, np.arange(parts.ITEMS))


@mechanism("visit")
def sorted_by_name(rng, events):
    """The same, sorted by genre and then by a name that the log does not hold."""
    return _exported(rng, events, np.arange(parts.ITEMS) % parts.GENRES + rng.random(parts.ITEMS))


@mechanism("visit")
def sorted_by_department(rng, events):
    """Baskets sorted by department alone, with a department's items in random order."""
    return _exported(rng, events, np.arange(parts.ITEMS) % parts.GENRES)


@mechanism("visit")
def half_sorted(rng, events):
    """Baskets whose rows lie a minute apart. Half of the tills sort them by name."""
    when = parts.ordinary(rng, events, visit_size=8)
    item = themed(rng, when)
    by_name = sorted_within_visits(when, item, rng.permutation(parts.ITEMS))
    item = np.where(rng.random(when.visits)[when.visit] < 0.5, by_name, item)
    return parts.table(when, item).filter(parts.firsts(when.visit, item))


@mechanism("visit")
def ties_in_one_order(rng, events):
    """Whole days, with each day's rows in one order of the items for all users."""
    when = parts.ordinary(rng, events, visit_size=3, days=1000, pause=0)
    item = sorted_within_visits(when, themed(rng, when), rng.permutation(parts.ITEMS))
    when = parts.Schedule(when.user, when.visit, when.time // parts.DAY * parts.DAY)
    return parts.table(when, item, once=True)


@mechanism(open_to_debate=["repeats"])
def duplicated_rows(rng, events):
    """Popularity alone, with 4% of the rows written twice, time and rating included."""
    when, item = parts.distinct_draws(rng, parts.history_lengths(rng, events), parts.zipf(rng))
    item = parts.shuffled_within(rng, when.user, item)
    frame = parts.table(when, item, rating=parts.stars(rng, item))
    return frame[np.repeat(np.arange(len(when)), 1 + (rng.random(len(when)) < 0.04))]


@mechanism(open_to_debate=["visit", "repeats"])
def till_pair(rng, events):
    """Baskets by popularity. One in 25 is a fuel line, whose twin follows as its own basket."""
    when = parts.ordinary(rng, events, pause=0)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    frame = parts.table(when, item, session=when.visit)
    fuel = rng.random(when.visits)[when.visit] < 0.04
    pumped = frame.filter(fuel & parts.opens(when.visit))
    twin = pumped.with_columns(
        item=pl.lit(parts.ITEMS + 1, pl.Int64),
        time=pl.col("time") + pl.duration(minutes=2),
        session=pl.col("session") + when.visits,
    )
    pumped = pumped.with_columns(item=pl.lit(parts.ITEMS, pl.Int64))
    return pl.concat([frame.filter(~fuel), pumped, twin]).sort("user", "time", maintain_order=True)


@mechanism(open_to_debate=["repeats", "visit"])
def crawler(rng, events):
    """Popularity alone, and a robot with a tenth of the events that walks 200 items in a loop."""
    lengths = np.r_[parts.history_lengths(rng, events * 9 // 10), events // 10]
    when = parts.schedule(rng, lengths, visit_size=10)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    item[-lengths[-1] :] = np.resize(rng.permutation(parts.ITEMS)[:200], lengths[-1])
    return parts.table(when, item)


@mechanism(open_to_debate=["taste", "visit"])
def two_stores(rng, events):
    """Two stores, each with its own customers and catalogue. The column `store` says which."""
    when = parts.ordinary(rng, events)
    store = rng.integers(2, size=when.users)[when.user]
    weights = parts.zipf(rng) * (np.arange(parts.ITEMS) % 2 == np.arange(2)[:, None])
    item = parts.draw_rows(rng, weights, store)
    return parts.table(when, item, once=True, store=np.array(["north", "south"])[store])
