"""What came just before matters, in several ways."""

import numpy as np

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism
from benchmarks.mechanisms.trends import fading

# A chain also makes the items of a visit go together, which a model may gain from.
_VISIT = ["visit"]


def chained(rng, groups, fresh, share, successors=3, items=parts.ITEMS):
    """With chance `share`, an event takes one of the previous item's few successors."""
    table = rng.integers(items, size=(items, successors))

    def successor(previous):
        return table[previous, rng.integers(successors, size=len(previous))]

    return parts.follow(groups, fresh, rng.random(len(groups)) < share, successor)


def _chain_in(rng, when, groups, share):
    fresh = parts.draw(rng, parts.zipf(rng), len(when))
    return parts.table(when, chained(rng, groups, fresh, share))


@mechanism("order", open_to_debate=_VISIT)
def item_chain(rng, events):
    """A Markov chain over items, which runs on from visit to visit."""
    when = parts.ordinary(rng, events)
    return _chain_in(rng, when, when.user, 0.6)


@mechanism("order", open_to_debate=_VISIT)
def weak_chain(rng, events):
    """One event in ten follows from the item before it in the visit."""
    when = parts.ordinary(rng, events)
    return _chain_in(rng, when, when.visit, 0.1)


@mechanism("order", open_to_debate=_VISIT)
def anonymous_chain(rng, events):
    """A chain, in anonymous sessions of three to five events."""
    when = parts.anonymous(rng, events)
    return _chain_in(rng, when, when.visit, 0.6)


@mechanism("order", open_to_debate=_VISIT)
def untimed_chain(rng, events):
    """A chain in a file without times, whose rows are in order."""
    when = parts.ordinary(rng, events)
    return _chain_in(rng, when, when.user, 0.4).drop("time")


@mechanism("order", open_to_debate=_VISIT)
def rising_chain(rng, events):
    """Nine steps in ten go up by one to three item ids, so that visits look sorted."""
    when = parts.ordinary(rng, events)

    def successor(previous):
        return (previous + rng.integers(1, 4, len(previous))) % parts.ITEMS

    fresh = rng.integers(parts.ITEMS, size=len(when))
    return parts.table(
        when, parts.follow(when.visit, fresh, rng.random(len(when)) < 0.9, successor)
    )


@mechanism("order", open_to_debate=_VISIT)
def sequels(rng, events):
    """Series of five parts with consecutive ids. Half of the time, the next part comes next."""
    when = parts.ordinary(rng, events)
    fresh = 5 * parts.draw(rng, parts.zipf(rng, parts.ITEMS // 5, exponent=0.5), len(when))

    def successor(previous):
        return np.where(previous % 5 < 4, previous + 1, rng.choice(fresh, len(previous)))

    item = parts.follow(when.user, fresh, rng.random(len(when)) < 0.5, successor)
    return parts.table(when, item, once=True)


@mechanism("order", "visit")
def sticky_genre(rng, events):
    """Inside a visit, the genre stays for another event 6 times in 10."""
    when = parts.ordinary(rng, events, visit_size=10)
    fresh = rng.integers(parts.GENRES, size=len(when))
    genre = parts.follow(when.visit, fresh, rng.random(len(when)) < 0.6, lambda same: same)
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 50), genre))


@mechanism("order", "visit")
def basket_chain(rng, events):
    """Baskets whose rows share a time. Seven in ten take the genre after the last basket's."""
    when = parts.ordinary(rng, events, pause=0)
    owner = when.user[parts.opens(when.visit)]
    after = np.roll(np.arange(parts.GENRES), 1)
    fresh = rng.integers(parts.GENRES, size=when.visits)
    genre = parts.follow(owner, fresh, rng.random(when.visits) < 0.7, after.take)
    item = parts.draw_rows(rng, parts.genre_weights(rng, 50), genre[when.visit])
    return parts.table(when, item, session=when.visit).filter(parts.firsts(when.visit, item))


@mechanism("order")
def rating_memory(rng, events):
    """Choices follow popularity, but a rating leans towards the one before it in the visit."""
    when = parts.ordinary(rng, events, visit_size=10)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    noise = 0.8 * parts.autoregressive(rng, when.visit, 0.3)
    return parts.table(when, item, rating=parts.stars(rng, item, noise=noise))


@mechanism("order", open_to_debate=_VISIT)
def lingering_mood(rng, events):
    """A mood lifts or lowers a visit's ratings, and lingers into the next visit."""
    when = parts.ordinary(rng, events, visit_size=3)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    mood = 0.6 * parts.autoregressive(rng, when.user[parts.opens(when.visit)], 0.6)
    return parts.table(when, item, rating=parts.stars(rng, item, mood[when.visit]))


@mechanism("order", "trends", open_to_debate=_VISIT)
def chain_and_trends(rng, events):
    """Three events in ten follow a chain, and the rest take items that fade in ten days."""
    when = parts.ordinary(rng, events)
    fresh = parts.draw_rows(rng, *fading(rng, when, parts.ITEMS, 10))
    return parts.table(when, chained(rng, when.visit, fresh, 0.3))


@mechanism("order", "taste", open_to_debate=_VISIT)
def chain_and_taste(rng, events):
    """Three events in ten follow a chain, and the rest lean to a favourite genre."""
    when = parts.ordinary(rng, events)
    favourite = rng.integers(parts.GENRES, size=when.users)[when.user]
    fresh = parts.draw_rows(rng, parts.genre_weights(rng, 10), favourite)
    return parts.table(when, chained(rng, when.visit, fresh, 0.3))


@mechanism("order", open_to_debate=_VISIT)
def anonymous_genre_cycle(rng, events):
    """Sessions of three to five events, in which seven steps in ten go on to the next genre."""
    when = parts.anonymous(rng, events)
    after = np.roll(np.arange(parts.GENRES), 1)
    fresh = rng.integers(parts.GENRES, size=len(when))
    genre = parts.follow(when.visit, fresh, rng.random(len(when)) < 0.7, after.take)
    return parts.table(when, parts.draw_rows(rng, parts.genre_weights(rng, 50), genre))


@mechanism("order", open_to_debate=["visit", "repeats"])
def small_site_chain(rng, events):
    """A Markov chain over only twelve pages."""
    when = parts.ordinary(rng, events, visit_size=8)
    fresh = parts.draw(rng, parts.zipf(rng, 12), len(when))
    return parts.table(when, chained(rng, when.visit, fresh, 0.5, successors=2, items=12))
