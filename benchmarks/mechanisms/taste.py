"""Lasting taste of several kinds, without order."""

import numpy as np

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism
from benchmarks.mechanisms.trends import fading


def _favourites(rng, lengths, weights):
    return parts.distinct_draws(
        rng, lengths, weights, rng.integers(len(weights), size=len(lengths))
    )


@mechanism("taste")
def favourite_genre(rng, events):
    """Each user has a favourite genre, 10 times as likely."""
    lengths = parts.history_lengths(rng, events * 9 // 8)
    return parts.table(*_favourites(rng, lengths, parts.genre_weights(rng, 10)))


@mechanism("taste")
def weak_taste(rng, events):
    """A favourite genre 3 times as likely, in a dense log."""
    lengths = parts.history_lengths(rng, events * 4 // 3, mean=80, spread=0.4)
    return parts.table(*_favourites(rng, lengths, parts.genre_weights(rng, 3, 300, 6)))


@mechanism("taste")
def latent_taste(rng, events):
    """Users and items are points in four dimensions, and users choose those on their side."""
    affinity = rng.normal(size=(200, 4)) @ rng.normal(0, 0.6, size=(4, parts.ITEMS))
    lengths = parts.history_lengths(rng, events * 5 // 4)
    return parts.table(*_favourites(rng, lengths, parts.zipf(rng) * np.exp(affinity)))


@mechanism("taste")
def taste_in_ratings(rng, events):
    """Everybody chooses alike, but rates half of the genres a star and a half above the rest."""
    lengths = parts.history_lengths(rng, events * 5 // 4, mean=60)
    when, item = parts.distinct_draws(rng, lengths, parts.zipf(rng, 500))
    liking = rng.permuted(np.tile([0.75, -0.75], (when.users, 2)), axis=1)
    return parts.table(when, item, rating=parts.stars(rng, item, liking[when.user, item % 4]))


@mechanism("taste", "trends")
def taste_and_trends(rng, events):
    """A favourite genre among items that fade in ten days."""
    when = parts.ordinary(rng, events)
    weights, now = fading(rng, when, parts.ITEMS, 10)
    favourite = rng.integers(parts.GENRES, size=when.users)[when.user]
    by_genre = weights.reshape(len(weights), -1, parts.GENRES).transpose(0, 2, 1)
    liked = parts.draw_rows(rng, by_genre.reshape(-1, by_genre.shape[2]), now * 10 + favourite)
    item = np.where(
        rng.random(len(when)) < 0.5,
        liked * parts.GENRES + favourite,
        parts.draw_rows(rng, weights, now),
    )
    return parts.table(when, item, once=True)


@mechanism("taste", "visit")
def taste_and_visits(rng, events):
    """Each visit has a genre, which half of the time is the user's favourite."""
    when = parts.ordinary(rng, events)
    favourite = rng.integers(parts.GENRES, size=when.users)[when.user[parts.opens(when.visit)]]
    other = rng.integers(parts.GENRES, size=when.visits)
    genre = np.where(rng.random(when.visits) < 0.5, favourite, other)
    item = parts.draw_rows(rng, parts.genre_weights(rng, 30), genre[when.visit])
    return parts.table(when, item, once=True)


@mechanism("trends", open_to_debate=["taste"])
def community_news(rng, events):
    """Eight communities, each of which reads only its own news."""
    when = parts.ordinary(rng, events, days=90)
    weights, now = fading(rng, when, 8 * 200, 4)
    community = rng.integers(8, size=when.users)[when.user]
    article = parts.draw_rows(rng, weights.reshape(-1, 200), now * 8 + community)
    return parts.table(when, community * 200 + article, once=True)


@mechanism("taste")
def using_up_a_genre(rng, events):
    """A small favourite genre, 60 times as likely, which users exhaust before all others."""
    lengths = parts.history_lengths(rng, events * 3, mean=180, spread=0.4)
    return parts.table(*_favourites(rng, lengths, parts.genre_weights(rng, 60, 300, exponent=0.5)))


@mechanism("taste")
def unordered_taste(rng, events):
    """A favourite genre 5 times as likely, in a file sorted by user and item."""
    lengths = parts.history_lengths(rng, events * 9 // 8)
    frame = parts.table(*_favourites(rng, lengths, parts.genre_weights(rng, 5)))
    return frame.drop("time").sort("user", "item")


@mechanism("taste")
def many_niches(rng, events):
    """Forty niches, in histories of about nine events without times."""
    lengths = parts.history_lengths(rng, events * 9 // 8, mean=9, spread=0.5, shortest=6)
    weights = parts.genre_weights(rng, 40, genres=40, exponent=0.5)
    when, item = _favourites(rng, lengths, weights)
    return parts.table(when, parts.shuffled_within(rng, when.user, item)).drop("time")


@mechanism("taste")
def hits_or_niches(rng, events):
    """Some users keep to the hits and others roam the long tail, however active they are."""
    when, hits = parts.ordinary(rng, events), parts.zipf(rng, exponent=1)
    leaning = rng.integers(5, size=when.users)[when.user]
    return parts.table(
        when, parts.draw_rows(rng, hits ** np.linspace(0.2, 1.2, 5)[:, None], leaning)
    )


@mechanism("taste", "order", "visit")
def taste_and_binges(rng, events):
    """The genre stays 7 times in 10. A fresh one is the user's favourite 4 times in 10."""
    when = parts.ordinary(rng, events)
    favourite = rng.integers(parts.GENRES, size=when.users)[when.user]
    other = rng.integers(parts.GENRES, size=len(when))
    fresh = np.where(rng.random(len(when)) < 0.4, favourite, other)
    genre = parts.follow(when.user, fresh, rng.random(len(when)) < 0.7, lambda same: same)
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 50), genre))


@mechanism("taste", open_to_debate=["visit"])
def taste_in_two_stores(rng, events):
    """A favourite genre, inside two stores with their own catalogues."""
    when = parts.ordinary(rng, events)
    store = rng.integers(2, size=when.users)[when.user]
    favourite = rng.integers(5, size=when.users)[when.user]
    item = parts.draw_rows(rng, parts.genre_weights(rng, 6, 500, 5), favourite) + 500 * store
    return parts.table(when, item, once=True, store=np.array(["north", "south"])[store])


@mechanism("taste", "trends")
def taste_among_news(rng, events):
    """A favourite section 6 times as likely, for readers who stay ten days among fading news."""
    when = parts.ordinary(rng, events, days=90, lifetime=10)
    weights, now = fading(rng, when, 750, 3)
    weights = weights[:, None] * np.where(np.arange(750) % 5 == np.arange(5)[:, None], 6, 1)
    rows = now * 5 + rng.integers(5, size=when.users)[when.user]
    return parts.table(when, parts.draw_rows(rng, weights.reshape(-1, 750), rows), once=True)
