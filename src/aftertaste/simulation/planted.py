"""Simulated logs whose patterns are known, because each one is planted on request.

Each event draws an item by popularity from a pool: the catalogue, the user's group (taste), the
era's fashion (trends) or the previous item's cluster (order). Its rating, rounded into 1 to 5, is

    mean_rating + user's bias + 0.8 z + 0.5 (q + anchoring × previous q) + drift × (time − ½)

where q is the item's quality, z carries memory and mood, both are standard normal, and time runs
from 0 to 1. Users are simulated in blocks, in which `bounds` delimits each one's events.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.grouping import expand
from aftertaste.log.log import DAY, SECOND, Log, Origin
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, blocks_of, starts_of
from aftertaste.runtime.errors import InputError, check_between, check_count, check_finite
from aftertaste.runtime.forks import refuse_broken_fork
from aftertaste.runtime.options import require_memory
from aftertaste.runtime.streams import generator, stream_key
from aftertaste.runtime.tasks import for_each
from aftertaste.simulation import planting

_FIRST_DAY = 18_262 * DAY  # 2020-01-01
_BLOCK_EVENTS = 250_000  # that a thread takes at a time; each block has its own random stream
_BYTES_AN_EVENT = 24
_CLUSTER_SIZE = 20  # items, among which `order` keeps the next choice
_QUALITY_SPREAD, _NOISE_SPREAD, _USER_BIAS_SPREAD = 0.5, 0.8, 0.3  # standard deviations, in stars
_SHARES = ("taste", "trends", "order", "repeats", "memory", "mood", "persistence")


@dataclass(frozen=True, kw_only=True)
class Design:
    """The dials of a simulated log. Every pattern but popularity is off by default."""

    users: int = 500
    items: int = 1000
    events: int = 30_000
    activity: float = 0.7  # spread of log history lengths; 0 gives every user the same
    shortest: int = 1  # history
    longest: int | None = None  # history; by default, two thirds of the catalogue
    popularity: float = 0.8  # an item's weight is (rank + head) ** -popularity
    head: float = 10.0  # a larger one makes the most popular items more equal
    taste: float = 0.0  # share of choices made within the user's own group of items
    groups: int = 8
    trends: float = 0.0  # share of choices made among the items then in fashion
    order: float = 0.0  # share of choices that stay in the previous item's small cluster
    repeats: float = 0.0  # share of events that replay the previous one
    returns: float = 0.0  # share of events that go back to any earlier item of the user's
    session_length: float = 10.0  # mean events a session; 1 turns sessions off
    memory: float = 0.0  # step-to-step correlation, within a session, of quality and rating
    mood: float = 0.0  # share of their variance that a whole session has in common
    persistence: float = 0.0  # correlation of that mood from one session to the next
    drift: float = 0.0  # stars by which all ratings rise from the first day to the last
    anchoring: float = 0.0  # stars of rating for each star of the previous item's quality
    mean_rating: float = 3.3  # before rounding to 1 to 5
    resolution: int = 1  # of the clock, in seconds; 86400 gives whole days
    ratings: bool = True

    def __post_init__(self) -> None:
        for name in ("users", "items", "events", "shortest", "groups", "resolution"):
            check_count(name, getattr(self, name))
        for name in (*_SHARES, "returns"):
            check_between(name, getattr(self, name), 0, 1)
        for name in ("activity", "popularity", "head", "drift", "anchoring", "mean_rating"):
            check_finite(name, getattr(self, name))
        check_between("session_length", self.session_length, 1, np.inf)
        if not self.shortest <= self.events / self.users <= self.length_limit:
            raise InputError(
                f"{self.users:,} users with {self.shortest:,} to {self.length_limit:,} events each "
                f"cannot have {self.events:,} in all. Change the numbers of users, items or events."
            )

    @property
    def length_limit(self) -> int:
        return self.longest or max(1, 2 * self.items // 3)


def planted(*, seed: int = 0, **dials: Any) -> Log:
    """A simulated log with the patterns asked for.

    Choices by popularity alone are weighted draws without replacement, which is itself a faint
    pattern. For a log with none, rewire and shuffle the result once.

    Args:
        seed: Fixes the log.
        **dials: Its size, such as `users`, `items` and `events`, and the strength of each pattern,
            such as `taste`, `trends`, `order` and `memory`. `Design` lists them all.

    Returns:
        The log, with times and, unless `ratings=False`, ratings from 1 to 5.

    Raises:
        InputError: If a dial is out of its range, or the sizes do not fit together.

    Example:
        >>> at.planted(users=50, items=100, events=1000, taste=0.5)
        <Log 'simulated log': 1,000 events, 50 users, 100 items>
    """
    refuse_broken_fork()
    design = Design(**dials)
    require_memory(_BYTES_AN_EVENT * design.events, "This log", "ask for fewer events")
    random = generator(seed, "planted")
    starts = starts_of(_history_lengths(design, random))
    pools = _Pools.of(design, random)
    quality = random.normal(size=design.items)
    item = np.empty(design.events, np.int32)
    time = np.empty(design.events, np.int64)
    rating = np.empty(design.events if design.ratings else 0)

    def plant(block: tuple[int, int]) -> None:
        first, last = block
        events = slice(starts[first], starts[last])
        bounds = starts[first : last + 1] - starts[first]
        block_random = generator(seed, "planted", first)
        seconds, opens = _timeline(design, bounds, block_random)
        time[events] = _FIRST_DAY + seconds // design.resolution * design.resolution * SECOND
        states = _hidden_states(design, bounds, opens, block_random)
        chosen = _choices(design, pools, quality, bounds, seconds, states, block_random)
        replays = block_random.random(len(chosen)) < design.repeats
        returns = block_random.random(len(chosen)) < design.returns
        key = stream_key(seed, "repeats", first)
        source = np.arange(len(chosen), dtype=np.int64)
        planting.repeat_events(bounds, replays, returns, key, source)
        item[events] = chosen[source]
        if design.ratings:
            noise = _hidden_states(design, bounds, opens, block_random)
            stars = _ratings(design, bounds, quality[chosen], noise, seconds, opens, block_random)
            rating[events] = stars[source]

    for_each(plant, blocks_of(starts, _BLOCK_EVENTS), "Simulating")
    _cover_catalogue(item, design.items, random)
    return Log(
        user=expand(starts),
        item=item,
        user_ids=numbered_ids("u", design.users),
        item_ids=numbered_ids("i", design.items),
        rating=rating if design.ratings else None,
        time=time,
        order="time",
        origin=Origin("simulated log", "simulated", time_unit="seconds", simulated=True),
    ).compact()


def demo_log(seed: int = 0) -> Log:
    """A small log with some of everything, and with memory that ends when a session does."""
    log = planted(
        seed=seed, users=2000, items=1500, events=70_000, shortest=10, popularity=1.1, head=20,
        taste=0.45, trends=0.1, order=0.1, memory=0.45, session_length=12,
    )  # fmt: skip
    origin = replace(log.origin, paths={"source": "demo"})  # the command line's name for it
    return replace(log, origin=origin)


@dataclass(frozen=True)
class _Pools:
    """Sets of items to draw from by weight: everything, then groups, eras and clusters."""

    starts: Int64s  # pool p is `items[starts[p]:starts[p + 1]]`
    items: Int32s
    cumulative: Float64s  # the running sum of the weights of `items`, from 0
    first_group: int  # the number of the first pool of its kind
    first_era: int
    cluster_of: Int32s  # each item's pool

    @classmethod
    def of(cls, design: Design, random: np.random.Generator) -> "_Pools":
        weights = (random.permutation(design.items) + design.head) ** -design.popularity
        counts = [1, design.groups, planting.ERAS, -(-design.items // _CLUSTER_SIZE)]
        firsts = starts_of(np.array(counts))
        pools = [
            first + random.permutation(design.items) % count
            for first, count in zip(firsts, counts, strict=False)
        ]
        pool_of = np.concatenate(pools)
        items = (np.argsort(pool_of, kind="stable") % design.items).astype(np.int32)
        starts = starts_of(np.bincount(pool_of, minlength=firsts[-1]))
        cumulative = np.append(0, np.cumsum(weights[items]))
        return cls(starts, items, cumulative, firsts[1], firsts[2], pools[3].astype(np.int32))


def _history_lengths(design: Design, random: np.random.Generator) -> Int64s:
    """Events beyond `shortest` are shared out by lognormal weights, up to `length_limit`."""
    lengths = np.full(design.users, design.shortest)
    weights = random.lognormal(sigma=design.activity, size=design.users)
    while (missing := design.events - lengths.sum()) > 0:
        weights[lengths >= design.length_limit] = 0
        shares = np.diff(np.round(np.cumsum(weights) / weights.sum() * missing), prepend=0)
        lengths = np.minimum(lengths + shares.astype(np.int64), design.length_limit)
    return lengths


def _timeline(
    design: Design, bounds: Int64s, random: np.random.Generator
) -> tuple[Int64s, np.ndarray]:
    """Each event's second, and whether it opens a session."""
    opens = random.random(bounds[-1]) < 1 / design.session_length
    opens[bounds[:-1]] = True
    seconds = np.empty(bounds[-1], np.int64)
    # About half a minute, and always under the half hour that would end a session.
    pauses = np.minimum(random.lognormal(3.5, 1.2, bounds[-1]) + 1, 1500)
    planting.lay_out_times(bounds, opens, pauses, random.lognormal(0, 1.5, bounds[-1]), seconds)
    return seconds, opens


def _hidden_states(
    design: Design, bounds: Int64s, opens: np.ndarray, random: np.random.Generator
) -> Float64s:
    """Standard normal values that carry the planted memory and mood."""
    states = random.normal(size=bounds[-1])
    if design.memory or design.mood:
        moods = random.normal(size=bounds[-1])
        planting.carry_over(
            bounds, opens, moods, design.memory, design.mood, design.persistence, states
        )
    return states


def _choices(
    design: Design,
    pools: _Pools,
    quality: Float64s,
    bounds: Int64s,
    seconds: Int64s,
    states: Float64s,
    random: np.random.Generator,
) -> Int32s:
    """Each event's item: drawn from its pool, reordered for memory, and redrawn for `order`."""
    lengths, size = np.diff(bounds), bounds[-1]
    user = expand(bounds)
    own_group = pools.first_group + random.integers(design.groups, size=len(lengths))[user]
    era = np.minimum(seconds * planting.ERAS // planting.SPAN, planting.ERAS - 1)
    in_fashion = random.random(size) < design.trends
    pool = np.where(random.random(size) < design.taste, own_group, 0)
    pool[in_fashion] = pools.first_era + era[in_fashion]
    table = pools.starts, pools.items, pools.cumulative
    chosen = np.empty(size, np.int32)
    key = random.integers(2**64, dtype=np.uint64)
    turns, owner = np.arange(size, dtype=np.int64), np.full(design.items, -1, np.int64)
    planting.choose_items(bounds, pool, *table, key, turns, owner, chosen)
    if design.memory or design.mood:
        # The same items, in the order that makes their quality follow the hidden state.
        free = np.flatnonzero(~in_fashion)
        by_quality = free[np.lexsort((quality[chosen[free]], user[free]))]
        chosen[free[np.lexsort((states[free], user[free]))]] = chosen[by_quality]
    if design.order:
        follows = random.random(size) < design.order
        owner = np.full(design.items, -1, np.int64)
        planting.follow_items(bounds, follows, pools.cluster_of, *table, ~key, owner, chosen)
    return chosen


def _ratings(
    design: Design,
    bounds: Int64s,
    quality: Float64s,
    noise: Float64s,
    seconds: Int64s,
    opens: np.ndarray,
    random: np.random.Generator,
) -> Float64s:
    bias = np.repeat(random.normal(0, _USER_BIAS_SPREAD, len(bounds) - 1), np.diff(bounds))
    anchor = np.where(opens, 0, np.roll(quality, 1))
    stars = design.mean_rating + bias + _NOISE_SPREAD * noise
    stars += _QUALITY_SPREAD * (quality + design.anchoring * anchor)
    stars += design.drift * (seconds / planting.SPAN - 0.5)
    return np.clip(np.round(stars), 1, 5)


def _cover_catalogue(item: Int32s, items: int, random: np.random.Generator) -> None:
    """Give each item that nobody chose one event, taken from an item that has others."""
    keeper = np.full(items, -1, np.int32)
    keeper[item] = np.arange(len(item), dtype=np.int32)
    unchosen = np.flatnonzero(keeper < 0)
    if 0 < len(unchosen) <= len(item) - (items - len(unchosen)):
        spare = np.setdiff1d(np.arange(len(item)), keeper, assume_unique=True)
        item[random.choice(spare, len(unchosen), replace=False)] = unchosen


def numbered_ids(prefix: str, count: int) -> pl.Series:
    return (prefix + pl.int_range(1, count + 1, eager=True).cast(pl.String)).alias("id")
