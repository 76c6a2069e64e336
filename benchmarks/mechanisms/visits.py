"""The items, or the ratings, of one visit go together. Nothing lasts, and no order matters."""

import numpy as np

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism


def themed(rng, when, boost=30):
    """Items from a genre that is drawn afresh for each visit."""
    genre = rng.integers(parts.GENRES, size=when.visits)
    return parts.draw_rows(rng, parts.genre_weights(rng, boost), genre[when.visit])


@mechanism("visit")
def genre_each_visit(rng, events):
    """A new genre each visit."""
    when = parts.ordinary(rng, events)
    return parts.table(when, themed(rng, when), once=True)


@mechanism("visit")
def baskets(rng, events):
    """Themed baskets, whose rows share one time."""
    when = parts.ordinary(rng, events, visit_size=8, pause=0)
    item = themed(rng, when)
    return parts.table(when, item, session=when.visit).filter(parts.firsts(when.visit, item))


@mechanism("visit")
def anonymous_baskets(rng, events):
    """One themed visit a user, of three to five events in no order."""
    when = parts.anonymous(rng, events)
    return parts.table(when, themed(rng, when))


@mechanism("visit", "repeats", open_to_debate=["taste"])
def restocking(rng, events):
    """Themed baskets, in which four items in ten repeat one of the user's latest."""
    when = parts.ordinary(rng, events, pause=0)
    index = np.arange(len(when))
    back = parts.steps(when.visit) + rng.geometric(0.25, len(when))
    again = (rng.random(len(when)) < 0.4) & (back <= parts.steps(when.user))
    item = themed(rng, when)[parts.origins(np.where(again, index - back, index))]
    return parts.table(when, item, session=when.visit).filter(parts.firsts(when.visit, item))


@mechanism(open_to_debate=["visit"])
def mood_each_visit(rng, events):
    """A new mood each visit lifts or lowers its ratings."""
    when = parts.ordinary(rng, events)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    mood = rng.normal(0, 0.6, when.visits)[when.visit]
    return parts.table(when, item, once=True, rating=parts.stars(rng, item, mood))


def sorted_within_visits(when, item, rank):
    return item[np.lexsort((rank[item], when.visit))]
