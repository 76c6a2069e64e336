"""What the simulators are built from: who comes when, weighted draws, and the final table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

START = 1_704_067_200  # 1 January 2024, in seconds
HOUR = 3600
DAY = 24 * HOUR
ITEMS = 1000
GENRES = 10


@dataclass(frozen=True)
class Schedule:
    """One entry an event, by user and then by time."""

    user: np.ndarray
    visit: np.ndarray  # numbered through the whole log
    time: np.ndarray  # seconds from the log's start

    def __len__(self):
        return len(self.user)

    @property
    def users(self):
        return self.user[-1] + 1

    @property
    def visits(self):
        return self.visit[-1] + 1


def opens(groups):
    """Whether each entry is the first of its run of equal values."""
    return np.r_[True, groups[1:] != groups[:-1]]


def steps(groups):
    """Each entry's position in its run of equal values."""
    index = np.arange(len(groups))
    return index - np.maximum.accumulate(np.where(opens(groups), index, 0))


def history_lengths(rng, events, mean=40, spread=0.6, shortest=4):
    lengths = rng.lognormal(0, spread, max(events // mean, 2))
    return np.maximum(np.rint(lengths * mean / lengths.mean()).astype(int), shortest)


def schedule(rng, lengths, visit_size=5, days=180, lifetime=None, pause=60):
    """Visits of random size at random times, their events about `pause` seconds apart.

    With a `lifetime`, each user is active for that many days only.
    """
    user = np.repeat(np.arange(len(lengths)), lengths)
    first = opens(user) | (rng.random(len(user)) < 1 / visit_size)
    visit, owner = np.cumsum(first) - 1, user[first]
    lifetime = lifetime or days
    joined = rng.random(len(lengths)) * (days - lifetime)
    begins = (joined[owner] + rng.random(len(owner)) * lifetime) * DAY
    begins = begins[np.lexsort((begins, owner))].astype(int)
    clock = np.cumsum(np.ceil(rng.uniform(0.2, 1.8, len(user)) * pause).astype(int))
    within = clock - clock[first][visit]
    # A visit waits until an hour after the last one has ended, so that a reader tells them apart.
    busy = np.maximum.reduceat(within, np.flatnonzero(first)) + HOUR
    earlier = np.cumsum(busy) - busy
    earlier -= earlier[opens(owner)][owner]
    apart = owner * 10**10
    begins = np.maximum.accumulate(begins - earlier + apart) - apart + earlier
    return Schedule(user, visit, begins[visit] + within)


def ordinary(rng, events, **options):
    """Histories of about 40 events."""
    return schedule(rng, history_lengths(rng, events), **options)


def anonymous(rng, events):
    """One visit a user, of three to five events."""
    return schedule(rng, rng.integers(3, 6, events // 4), visit_size=np.inf)


def zipf(rng, items=ITEMS, exponent=0.8):
    """Popularities that add up to 1, in random order so that ids tell nothing."""
    weights = rng.permutation(np.arange(1, items + 1) ** -float(exponent))
    return weights / weights.sum()


def draw(rng, weights, size):
    return rng.choice(len(weights), size, p=weights / weights.sum())


def draw_rows(rng, weights, rows):
    """For each entry of `rows`, a column drawn by that row of the matrix `weights`."""
    edges = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
    cells = np.searchsorted(edges, rows + rng.random(len(rows)))
    return np.clip(cells - rows * weights.shape[1], 0, weights.shape[1] - 1)


def genre_weights(rng, boost, items=ITEMS, genres=GENRES, exponent=0.8):
    """A row a genre, whose items are `boost` times as likely. Item i has genre i % genres."""
    inside = np.arange(items) % genres == np.arange(genres)[:, None]
    return zipf(rng, items, exponent) * np.where(inside, boost, 1.0)


def firsts(owner, item):
    """Whether each event is its owner's first with that item.

    Keeping these turns draws with replacement into draws without, in the order drawn.
    """
    return pl.Series(owner * (item.max() + 1) + item).is_first_distinct().to_numpy()


def stars(rng, item, shift=0.0, noise=None):
    """Ratings from 1 to 5: the item's quality, plus `shift`, plus noise."""
    quality = rng.normal(3.5, 0.45, item.max() + 1)
    noise = rng.normal(0, 0.8, len(item)) if noise is None else noise
    return np.clip(np.rint(quality[item] + shift + noise), 1, 5)


def table(when, item, once=False, **columns):
    """The events as a table. With `once`, nobody takes an item twice."""
    frame = pl.DataFrame({"user": when.user, "item": item, "time": START + when.time, **columns})
    frame = frame.with_columns(pl.from_epoch("time"))
    return frame.filter(firsts(when.user, item)) if once else frame


def distinct_draws(rng, lengths, weights, rows=None):
    """Each user's items without repeats, in the order drawn, and their schedule."""
    user = np.repeat(np.arange(len(lengths)), lengths)
    item = draw(rng, weights, len(user)) if rows is None else draw_rows(rng, weights, rows[user])
    kept = firsts(user, item)
    return schedule(rng, np.bincount(user[kept])), item[kept]


def shuffled_within(rng, groups, values):
    return values[np.lexsort((rng.random(len(groups)), groups))]


def origins(source):
    """Where each entry comes from in the end, if each is a copy of the one that `source` names."""
    while np.any(source != source[source]):
        source = source[source]
    return source


def follow(groups, fresh, follows, successor):
    """A chain in each run of `groups`: `successor(previous values)` where `follows`, else fresh."""
    values = fresh.copy()
    depth = steps(np.cumsum(opens(groups) | ~follows))
    for level in range(1, depth.max() + 1):
        here = np.flatnonzero(depth == level)
        values[here] = successor(values[here - 1])
    return values


def autoregressive(rng, groups, correlation):
    """Standard normal values, each correlated with the one before it in its run of `groups`."""
    fresh = rng.normal(size=len(groups))

    def successor(previous):
        return correlation * previous + rng.normal(0, (1 - correlation**2) ** 0.5, len(previous))

    return follow(groups, fresh, np.ones(len(groups), bool), successor)
