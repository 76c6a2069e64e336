"""Users who follow nothing but popularity, or their own past items."""

import numpy as np

from benchmarks.mechanisms import parts
from benchmarks.mechanisms.mechanism import mechanism


@mechanism()
def popularity(rng, events):
    """Independent draws by fixed popularity, with ratings."""
    when = parts.ordinary(rng, events)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    return parts.table(when, item, rating=parts.stars(rng, item))


@mechanism()
def using_up_hits(rng, events):
    """Fixed popularity, drawn without repeats and left in draw order."""
    lengths = parts.history_lengths(rng, events * 5 // 4, mean=60)
    return parts.table(*parts.distinct_draws(rng, lengths, parts.zipf(rng, exponent=1)))


@mechanism()
def using_up_hits_heavily(rng, events):
    """The same, by users who take a third of the catalogue. Hits are rated higher."""
    weights = parts.zipf(rng, 600, exponent=1.1)
    lengths = parts.history_lengths(rng, events * 3, mean=600, spread=0.7)
    when, item = parts.distinct_draws(rng, lengths, weights)
    shift = 0.3 * np.log(weights[item] * len(weights))
    return parts.table(when, item, rating=parts.stars(rng, item, shift))


@mechanism()
def unequal_activity(rng, events):
    """Draws without repeats, shuffled, with very unequal activity and 5,000 items."""
    lengths = parts.history_lengths(rng, events * 4 // 3, spread=1.4, shortest=2)
    when, item = parts.distinct_draws(rng, lengths, parts.zipf(rng, 5000, exponent=1))
    return parts.table(when, parts.shuffled_within(rng, when.user, item))


@mechanism(min_rating=4)
def lenient_raters(rng, events):
    """Lenient and strict raters, who choose alike."""
    when, item = parts.distinct_draws(rng, parts.history_lengths(rng, events), parts.zipf(rng))
    item = parts.shuffled_within(rng, when.user, item)
    leniency = rng.normal(0, 0.8, when.users)
    return parts.table(when, item, rating=parts.stars(rng, item, leniency[when.user]))


@mechanism("repeats")
def buying_again(rng, events):
    """Four events in ten return to a random earlier item of the user's own."""
    when = parts.ordinary(rng, events)
    index, step = np.arange(len(when)), parts.steps(when.user)
    again = (rng.random(len(when)) < 0.4) & (step > 0)
    source = np.where(again, index - np.ceil(rng.random(len(when)) * step).astype(int), index)
    return parts.table(when, parts.draw(rng, parts.zipf(rng), len(when))[parts.origins(source)])


@mechanism("repeats")
def replays(rng, events):
    """One event in four plays the last item again, and gives it the same rating."""
    when = parts.ordinary(rng, events)
    again = rng.random(len(when)) < 0.25
    source = parts.follow(when.visit, np.arange(len(when)), again, lambda previous: previous)
    item = parts.draw(rng, parts.zipf(rng), len(when))
    return parts.table(when, item[source], rating=parts.stars(rng, item)[source])
