"""What everybody chooses changes with time. Nobody has a taste, or a memory."""

import numpy as np

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism


def fading(rng, when, items, days):
    """Weights with a row for every six hours, of items that appear and fade within `days`."""
    now = np.arange(when.time.max() // (6 * parts.HOUR) + 1) / 4
    age = now[:, None] - rng.uniform(-3 * days, now[-1], items)
    weights = rng.lognormal(0, 1, items) * np.exp(-np.abs(age) / days) * (age >= 0)
    return weights + 1e-12, when.time // (6 * parts.HOUR)


@mechanism("trends")
def news(rng, events):
    """Articles that fade in two days."""
    when = parts.ordinary(rng, events, days=90)
    return parts.table(when, parts.draw_rows(rng, *fading(rng, when, 1500, 2)), once=True)


@mechanism("trends")
def site_drift(rng, events):
    """Items that fade in a month, and ratings that rise by a star in half a year."""
    when = parts.ordinary(rng, events)
    item = parts.draw_rows(rng, *fading(rng, when, parts.ITEMS, 30))
    rating = parts.stars(rng, item, when.time / when.time.max() - 0.5)
    return parts.table(when, item, once=True, rating=rating)


@mechanism("trends")
def short_lived_users(rng, events):
    """Users who stay for two weeks, among items that fade in ten days."""
    when = parts.ordinary(rng, events, lifetime=14)
    return parts.table(when, parts.draw_rows(rng, *fading(rng, when, parts.ITEMS, 10)), once=True)


@mechanism("trends")
def menus_by_hour(rng, events):
    """Four menus that take turns through the day, and users who each keep their own hours."""
    when = parts.ordinary(rng, events, pause=240)
    first = parts.opens(when.visit)
    owner, begins = when.user[first], when.time[first]
    hour = (rng.uniform(0, 24, when.users)[owner] + rng.normal(0, 3, len(owner))) % 24
    moved = begins // parts.DAY * parts.DAY + (hour * parts.HOUR).astype(int) - begins
    when = parts.Schedule(when.user, when.visit, when.time + moved[when.visit])
    menus = parts.genre_weights(rng, 30, items=400, genres=4)
    item = parts.draw_rows(rng, menus, when.time % parts.DAY // (6 * parts.HOUR))
    return parts.table(when, item).sort("user", "time")


@mechanism("trends")
def live_schedule(rng, events):
    """One busy day, on which the ten items on air change every ten minutes."""
    when = parts.ordinary(rng, events, visit_size=10, days=1, pause=180)
    on_air = when.time // 600 * 10 + rng.integers(10, size=len(when))
    item = np.where(rng.random(len(when)) < 0.7, on_air, rng.choice(on_air, len(when)))
    return parts.table(when, rng.permutation(item.max() + 1)[item])


@mechanism(open_to_debate=["visit", "taste"])
def growing_up(rng, events):
    """Everybody moves from beginners' items to experts' as their history grows, and rates lower."""
    when = parts.ordinary(rng, events)
    stage = np.minimum(parts.steps(when.user) // 6, parts.GENRES - 1)
    item = parts.draw_rows(rng, parts.genre_weights(rng, 20), stage)
    return parts.table(when, item, rating=parts.stars(rng, item, 0.5 - stage / 8))
