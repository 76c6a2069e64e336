"""The steps of a planted log that go event by event. `bounds` delimits each user's events."""

import numpy as np

from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.streams import draw_below, draw_uniform, shuffle_range

SPAN = 730 * 86_400  # seconds from the first day to the last
ERAS = 10  # stretches of that span, each with its own items in fashion
_SHORTEST_BREAK = 3600  # seconds: well over the gap that ends a session
_TRIES = 30  # draws from a pool, before it counts as used up for that user


@kernel
def lay_out_times(
    bounds: Int64s, opens: Bools, pauses: Float64s, breaks: Float64s, seconds: Out[Int64s]
) -> None:
    """Spread each user's sessions over the span, in proportion to the breaks before them.

    An event that `opens` a session comes after its entry of `breaks`, a relative weight. Any other
    comes after its entry of `pauses`, in seconds.
    """
    for user in range(len(bounds) - 1):
        total = breaks[bounds[user + 1] - 1]  # after the last session
        for event in range(bounds[user], bounds[user + 1]):
            total += breaks[event] * opens[event]
        clock = 0.0
        for event in range(bounds[user], bounds[user + 1]):
            rest = _SHORTEST_BREAK + breaks[event] / total * SPAN
            clock += rest if opens[event] else pauses[event]
            seconds[event] = int(clock)


@kernel
def carry_over(
    bounds: Int64s,
    opens: Bools,
    moods: Float64s,
    memory: float,
    mood_share: float,
    persistence: float,
    states: Out[Float64s],
) -> None:
    """Turn independent normal values into a mood for each session plus a walk within it.

    Args:
        opens: Whether each event opens a session.
        moods: Standard normal shocks of the mood, read where a session opens.
        memory: The walk's correlation from one event to the next.
        mood_share: The mood's share of the variance.
        persistence: The mood's correlation from one session to the next.
        states: The walk's shocks, which the result replaces.
    """
    mood = walk = 0.0
    for user in range(len(bounds) - 1):
        for event in range(bounds[user], bounds[user + 1]):
            if opens[event]:
                kept = persistence if event > bounds[user] else 0.0
                mood = kept * mood + np.sqrt(1 - kept * kept) * moods[event]
                walk = states[event]
            else:
                walk = memory * walk + np.sqrt(1 - memory * memory) * states[event]
            states[event] = np.sqrt(mood_share) * mood + np.sqrt(1 - mood_share) * walk


@kernel
def choose_items(
    bounds: Int64s,
    pool_of: Int64s,
    starts: Int64s,
    items: Int32s,
    cumulative: Float64s,
    state: np.uint64,
    turns: Out[Int64s],
    owner: Out[Int64s],
    chosen: Out[Int32s],
) -> None:
    """Draw each event's item from its pool, without repeating one while others are left.

    Args:
        pool_of: Each event's pool. Pool p is `items[starts[p]:starts[p + 1]]`.
        cumulative: The running sum of the weights of `items`, from 0.
        state: The random stream.
        turns: Scratch, which starts as 0, 1, 2, …: the order in which events choose.
        owner: Scratch, one an item, which starts as −1: the last user to have chosen it.
        chosen: Each event's item.
    """
    for user in range(len(bounds) - 1):
        # In time order, popular items would run out first, and that would look like memory.
        state = shuffle_range(state, turns, bounds[user], bounds[user + 1])
        for turn in range(bounds[user], bounds[user + 1]):
            event = turns[turn]
            state, item = _draw_new(state, pool_of[event], starts, items, cumulative, owner, user)
            while item < 0 or (owner[item] == user and turn - bounds[user] < len(owner)):
                state, item = draw_below(state, len(owner))
            owner[item] = user
            chosen[event] = item


@kernel
def follow_items(
    bounds: Int64s,
    follows: Bools,
    cluster_of: Int32s,
    starts: Int64s,
    items: Int32s,
    cumulative: Float64s,
    state: np.uint64,
    owner: Out[Int64s],
    chosen: Out[Int32s],
) -> None:
    """Redraw the events that `follows` marks from the cluster of the item before them.

    `cluster_of` is each item's pool. The other arguments are those of `choose_items`.
    """
    for user in range(len(bounds) - 1):
        for event in range(bounds[user], bounds[user + 1]):
            owner[chosen[event]] = user
        for event in range(bounds[user] + 1, bounds[user + 1]):
            if follows[event]:
                cluster = np.int64(cluster_of[chosen[event - 1]])
                state, item = _draw_new(state, cluster, starts, items, cumulative, owner, user)
                if item >= 0:
                    owner[item] = user
                    chosen[event] = item


@kernel
def repeat_events(
    bounds: Int64s, replays: Bools, returns: Bools, state: np.uint64, source: Out[Int64s]
) -> None:
    """Point each marked event's `source`, at first itself, at the earlier event that it repeats.

    `replays` marks those that repeat the previous one, and `returns` those that repeat any, drawn
    from the stream `state`.
    """
    for user in range(len(bounds) - 1):
        for event in range(bounds[user] + 1, bounds[user + 1]):
            if replays[event]:
                source[event] = source[event - 1]
            elif returns[event]:
                state, earlier = draw_below(state, event - bounds[user])
                source[event] = source[bounds[user] + earlier]


@helper
def _draw_new(
    state: np.uint64,
    pool: int,
    starts: Int64s,
    items: Int32s,
    cumulative: Float64s,
    owner: Int64s,
    user: int,
) -> tuple[np.uint64, int]:
    """An item of the pool that the user lacks, by weight, or -1 if none turns up."""
    first, last = starts[pool], starts[pool + 1]
    for _ in range(_TRIES if last > first else 0):
        state, uniform = draw_uniform(state)
        target = cumulative[first] + uniform * (cumulative[last] - cumulative[first])
        low, size = first, last - first
        while size > 1:
            half = size >> 1
            low += half * (cumulative[low + half] <= target)
            size -= half
        if owner[items[low]] != user:
            return state, int(items[low])
    return state, -1
