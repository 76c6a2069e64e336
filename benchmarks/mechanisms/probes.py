"""Logs that each call on one check of the tests of order and taste, and show what it is for."""

import numpy as np

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism
from benchmarks.mechanisms.trends import fading
from benchmarks.mechanisms.visits import themed


def _at_own_hours(rng, when, spread):
    """The same visits, each moved to within about `spread` hours of its user's usual time."""
    first = parts.opens(when.visit)
    owner, begins = when.user[first], when.time[first]
    hour = (rng.uniform(0, 24, when.users)[owner] + rng.normal(0, spread, len(owner))) % 24
    moved = begins // parts.DAY * parts.DAY + (hour * parts.HOUR).astype(int) - begins
    return parts.Schedule(when.user, when.visit, when.time + moved[when.visit])


@mechanism(open_to_debate=["repeats", "visit", "taste"])
def bot_farm(rng, events):
    """Popularity alone, and one user in 30 a robot that walks the same loop of 300 items."""
    when = parts.ordinary(rng, events, visit_size=10)
    is_robot = (np.arange(when.users) % 30 == 0)[when.user]
    place = rng.integers(300, size=when.users)[when.user] + parts.steps(when.user)
    looped = rng.permutation(parts.ITEMS)[place % 300]
    return parts.table(
        when, np.where(is_robot, looped, parts.draw(rng, parts.zipf(rng), len(when)))
    )


@mechanism(open_to_debate=["visit", "taste"])
def weekly_course(rng, events):
    """Each week since a user joined has its own genre, however often they come."""
    lengths = parts.history_lengths(rng, events, spread=0.9)
    when = parts.schedule(rng, lengths, visit_size=2, days=400, lifetime=70)
    week = (when.time - when.time[parts.opens(when.user)][when.user]) // (7 * parts.DAY)
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 30), week % 10))


@mechanism(open_to_debate=["visit"])
def landing_and_checkout(rng, events):
    """A visit's first two events lean to one genre, and its last two to another."""
    when = parts.ordinary(rng, events, visit_size=8)
    early, late = parts.steps(when.visit) < 2, parts.steps(when.visit[::-1])[::-1] < 2
    genre = np.select([early, late], [0, 1], rng.integers(2, parts.GENRES, len(when)))
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 50), genre))


@mechanism("taste", open_to_debate=["visit"])
def four_syllabuses(rng, events):
    """Four kinds of user, each of which goes through its own five genres as its history grows."""
    when = parts.ordinary(rng, events)
    stage = np.minimum(parts.steps(when.user) // 8, 4)
    genre = 5 * rng.integers(4, size=when.users)[when.user] + stage
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 60, genres=20), genre))


@mechanism("trends", open_to_debate=["visit"])
def news_menus_and_stages(rng, events):
    """An event follows the news, the hour's menu or the user's stage, each a third of the time."""
    when = _at_own_hours(rng, parts.ordinary(rng, events, days=60, pause=400), 3)
    news = parts.draw_rows(rng, *fading(rng, when, 400, 4))
    menu = parts.draw_rows(rng, parts.genre_weights(rng, 50, 240, 12), when.time // 7200 % 12)
    stage = np.minimum(parts.steps(when.user) // 6, 9)
    staged = parts.draw_rows(rng, parts.genre_weights(rng, 50, 200), stage)
    item = np.choose(rng.integers(3, size=len(when)), [news, 400 + menu, 640 + staged])
    return parts.table(when, item).sort("user", "time")


@mechanism("trends")
def daily_timetable(rng, events):
    """Five items for every quarter of an hour, daily, and users who keep their own times."""
    when = _at_own_hours(rng, parts.ordinary(rng, events, days=365, pause=300), 0.5)
    on_air = when.time % parts.DAY // 900 * 5 + rng.integers(5, size=len(when))
    item = np.where(rng.random(len(when)) < 0.7, on_air, rng.integers(480, size=len(when)))
    return parts.table(when, rng.permutation(480)[item]).sort("user", "time")


@mechanism("trends")
def weekly_timetable(rng, events):
    """A genre for every hour of the week, and users who each come at about their own hour."""
    when = parts.ordinary(rng, events, days=700)
    first, week = parts.opens(when.visit), 7 * parts.DAY
    owner, begins = when.user[first], when.time[first]
    hour = rng.uniform(0, 168, when.users)[owner] + rng.normal(0, 0.5, len(owner))
    moved = begins // week * week + (hour % 168 * parts.HOUR).astype(int) - begins
    when = parts.Schedule(when.user, when.visit, when.time + moved[when.visit])
    genre = rng.integers(parts.GENRES, size=168)[when.time % week // parts.HOUR]
    item = parts.draw_rows(rng, parts.genre_weights(rng, 10), genre)
    return parts.table(when, item).sort("user", "time")


@mechanism("trends", "taste")
def timetables_by_taste(rng, events):
    """Four kinds of user, each with its own three items for every quarter of an hour, daily."""
    when = _at_own_hours(rng, parts.ordinary(rng, events, days=365, pause=300), 2)
    slot = when.time % parts.DAY // 900
    slot = np.where(rng.random(len(when)) < 0.6, slot, rng.integers(96, size=len(when)))
    kind = rng.integers(4, size=when.users)[when.user]
    item = 288 * kind + 3 * slot + rng.integers(3, size=len(when))
    item = np.where(rng.random(len(when)) < 0.9, item, rng.integers(1152, size=len(when)))
    return parts.table(when, rng.permutation(1152)[item]).sort("user", "time")


@mechanism(open_to_debate=["visit"])
def sorted_by_rating(rng, events):
    """Popularity alone. Half of the visits were imported with their best ratings first."""
    when = parts.ordinary(rng, events, visit_size=10)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    rating = parts.stars(rng, item)
    is_sorted = rng.random(when.visits)[when.visit] < 0.5
    rows = np.lexsort((-rating * is_sorted, when.visit))
    return parts.table(when, item[rows], rating=rating[rows])


@mechanism("visit")
def coffee_breaks(rng, events):
    """A new genre each visit. One step in twelve is a break of 45 minutes."""
    when = parts.ordinary(rng, events, visit_size=8)
    breaks = np.cumsum((rng.random(len(when)) < 1 / 12) & ~parts.opens(when.visit))
    delay = (breaks - breaks[parts.opens(when.user)][when.user]) * 2700
    when = parts.Schedule(when.user, when.visit, when.time + delay)
    return parts.table(when, themed(rng, when))


@mechanism("visit")
def numbered_baskets(rng, events):
    """A few large themed baskets a user, with the basket's number in place of a time."""
    when = parts.schedule(rng, parts.history_lengths(rng, events, mean=25), visit_size=12)
    number = when.visit - when.visit[parts.opens(when.user)][when.user]
    return parts.table(when, themed(rng, when)).with_columns(time=number)


@mechanism("trends")
def untimed_news(rng, events):
    """Readers who stay ten days among fading news, in a file in order of time but without times."""
    when = parts.ordinary(rng, events, visit_size=3, days=90, lifetime=10)
    frame = parts.table(when, parts.draw_rows(rng, *fading(rng, when, 1000, 3)), once=True)
    return frame.sort("time").drop("time")


@mechanism(open_to_debate=["visit"])
def usual_store(rng, events):
    """Four stores with unlike shelves, named in a column. Four visits in five are to the usual."""
    when = parts.ordinary(rng, events)
    usual = rng.integers(4, size=when.users)[when.user[parts.opens(when.visit)]]
    store = np.where(rng.random(when.visits) < 0.8, usual, rng.integers(4, size=when.visits))
    weights = parts.zipf(rng) * rng.lognormal(0, 1.5, (4, parts.ITEMS))
    store = store[when.visit]
    return parts.table(when, parts.draw_rows(rng, weights, store), store=store)


@mechanism()
def many_sites(rng, events):
    """Sites of 20 users each in one file, which share no item, and which no column names."""
    when = parts.ordinary(rng, events)
    item = 100 * (when.user // 20) + parts.draw(rng, parts.zipf(rng, 100), len(when))
    return parts.table(when, item)


@mechanism("taste", open_to_debate=["order", "visit"])
def drifting_taste(rng, events):
    """A favourite genre that changes about once in 150 events, in histories of about 120."""
    when = parts.schedule(rng, parts.history_lengths(rng, events, mean=120))
    fresh = rng.integers(parts.GENRES, size=len(when))
    genre = parts.follow(when.user, fresh, rng.random(len(when)) > 1 / 150, lambda same: same)
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 10), genre))


@mechanism("order")
def faint_rating_memory(rng, events):
    """A rating leans a little towards the one before it in the visit."""
    when = parts.ordinary(rng, events, visit_size=10)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    noise = 0.8 * parts.autoregressive(rng, when.visit, 0.06)
    return parts.table(when, item, rating=parts.stars(rng, item, noise=noise))
