"""Ways in which a user's earlier events resemble their later ones without any taste."""

import numpy as np

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism
from benchmarks.mechanisms.trends import fading


def _genre_runs(rng, groups, stays):
    fresh = rng.integers(parts.GENRES, size=len(groups))
    return parts.follow(groups, fresh, rng.random(len(groups)) < stays, lambda same: same)


@mechanism("order", "visit")
def long_binges(rng, events):
    """The genre stays for another event 9 times in 10, from visit to visit too."""
    when = parts.ordinary(rng, events)
    genre = _genre_runs(rng, when.user, 0.9)
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 50), genre))


@mechanism("order", open_to_debate=["visit"])
def short_untimed_binges(rng, events):
    """The genre stays 7 times in 10, in histories of about nine events without times."""
    when = parts.schedule(rng, parts.history_lengths(rng, events, mean=9, spread=0.5, shortest=5))
    genre = _genre_runs(rng, when.user, 0.7)
    item = parts.draw_rows(rng, parts.genre_weights(rng, 50), genre)
    return parts.table(when, item).drop("time")


@mechanism("trends")
def passing_readers(rng, events):
    """Readers who stay for three days, among articles that fade in two."""
    lengths = parts.history_lengths(rng, events, mean=15)
    when = parts.schedule(rng, lengths, visit_size=3, days=90, lifetime=3)
    return parts.table(when, parts.draw_rows(rng, *fading(rng, when, 1500, 2)), once=True)


@mechanism("trends")
def weekend_shoppers(rng, events):
    """A genre for each weekday, and users who mostly come on one day of the week."""
    when = parts.ordinary(rng, events)
    first = parts.opens(when.visit)
    day = when.time[first] // parts.DAY
    usual = rng.integers(7, size=when.users)[when.user[first]]
    moved = (usual - day % 7) * (rng.random(when.visits) < 0.8) * parts.DAY
    when = parts.Schedule(when.user, when.visit, when.time + moved[when.visit])
    genres = parts.genre_weights(rng, 10, genres=7)
    item = parts.draw_rows(rng, genres, when.time // parts.DAY % 7)
    return parts.table(when, item).sort("user", "time")


@mechanism()
def sharp_and_careless_raters(rng, events):
    """Some raters follow the items' quality closely and others hardly, and some are lenient."""
    lengths = parts.history_lengths(rng, events * 5 // 4, mean=60)
    when, item = parts.distinct_draws(rng, lengths, parts.zipf(rng, 500))
    item = parts.shuffled_within(rng, when.user, item)
    quality = rng.normal(0, 0.7, 500)[item] * rng.uniform(0, 2, when.users)[when.user]
    rating = rng.normal(3.7, 0.8, when.users)[when.user] + quality + rng.normal(0, 0.6, len(item))
    return parts.table(when, item, rating=np.clip(np.rint(rating), 1, 5))


@mechanism("visit")
def paused_sessions(rng, events):
    """One themed visit a user, which one in ten interrupts for an hour."""
    when = parts.schedule(rng, rng.integers(6, 15, events // 10), visit_size=np.inf)
    genre = rng.integers(parts.GENRES, size=when.users)[when.user]
    paused = (rng.random(when.users) < 0.1)[when.user] & (parts.steps(when.user) >= 4)
    when = parts.Schedule(when.user, when.visit, when.time + paused * parts.HOUR)
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 30), genre))


@mechanism(open_to_debate=["visit"])
def regional_shelves(rng, events):
    """Five regions, named in the column `region`, that sell the same items in unlike amounts."""
    when = parts.ordinary(rng, events)
    region = rng.integers(5, size=when.users)[when.user]
    weights = parts.zipf(rng) * rng.lognormal(0, 1, (5, parts.ITEMS))
    device = rng.integers(3, size=when.users)[when.user]
    return parts.table(when, parts.draw_rows(rng, weights, region), device=device, region=region)


@mechanism(open_to_debate=["visit"])
def merged_sites(rng, events):
    """Three sites in one file, which no column tells apart. One event in 200 crosses over."""
    when = parts.ordinary(rng, events)
    site = rng.integers(3, size=when.users)[when.user]
    site = np.where(rng.random(len(when)) < 0.005, (site + 1) % 3, site)
    weights = parts.zipf(rng) * (np.arange(parts.ITEMS) % 3 == np.arange(3)[:, None])
    return parts.table(when, parts.draw_rows(rng, weights, site))


@mechanism()
def unordered_long_tail(rng, events):
    """Draws without repeats and with very unequal activity, in a file sorted by user and item."""
    lengths = parts.history_lengths(rng, events * 4 // 3, mean=50, spread=1.2)
    when, item = parts.distinct_draws(rng, lengths, parts.zipf(rng, 2000, exponent=1.1))
    return parts.table(when, item).drop("time").sort("user", "item")


@mechanism("order", "repeats", open_to_debate=["visit"])
def restarting_chain(rng, events):
    """Four events in ten keep the last one's genre, and three go back to an earlier item."""
    when = parts.ordinary(rng, events)
    item, step = parts.draw(rng, parts.zipf(rng, 300), len(when)), parts.steps(when.user)
    chance, back, shelf = rng.random((3, len(when)))
    for level in range(1, step.max() + 1):
        here = np.flatnonzero(step == level)
        earlier = item[here - 1 - (back[here] * level).astype(int)]
        same_genre = item[here - 1] % parts.GENRES + parts.GENRES * (30 * shelf[here]).astype(int)
        cases = [chance[here] < 0.3, chance[here] < 0.7]
        item[here] = np.select(cases, [earlier, same_genre], item[here])
    return parts.table(when, item)


@mechanism()
def heavy_users_dig_deeper(rng, events):
    """The more events a user has, the less their choices follow popularity."""
    lengths = parts.history_lengths(rng, events * 5 // 4, spread=1.2)
    exponents = np.linspace(1.3, 0.1, 12)[:, None]
    rows = np.minimum(2 * np.log(lengths), 11).astype(int)
    when, item = parts.distinct_draws(rng, lengths, parts.zipf(rng, 2000, 1) ** exponents, rows)
    return parts.table(when, parts.shuffled_within(rng, when.user, item))


@mechanism(open_to_debate=["order", "visit"])
def first_and_last_step(rng, events):
    """Popularity alone, between a line that opens one of two plans and the line that closes it."""
    when = parts.schedule(rng, parts.history_lengths(rng, events, mean=8), visit_size=2)
    item, first = parts.draw(rng, parts.zipf(rng), len(when)), parts.opens(when.user)
    plan = parts.ITEMS + rng.integers(2, size=when.users)
    item[first], item[np.roll(first, -1)] = plan, plan + 2
    return parts.table(when, item)
