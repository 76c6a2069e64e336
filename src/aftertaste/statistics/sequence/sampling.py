"""A seeded sample of users, for what cannot be merged from small summaries."""

import io
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from aftertaste.inference.sampling import priorities, sample_users
from aftertaste.log.columns import Columns
from aftertaste.log.ids import encode
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Arrays, Int64s, UInt64s, distinct, starts_of
from aftertaste.runtime.options import require_memory
from aftertaste.statistics.sequence.blocks import Block, GlobalStats, Users
from aftertaste.statistics.sequence.order import require_room_for_order
from aftertaste.statistics.sequence.plan import MemoryPlan

_FEWEST_EVENTS, _MOST_EVENTS, _SHARE = 250_000, 2_000_000, 0.02
_LONGEST_COUNTED = 5000  # events of one history, so that a bot cannot fill the sample
BYTES_AN_EVENT = 250


def sample_limit(user_hashes: UInt64s, lengths: Int64s, plan: MemoryPlan) -> int:
    """The highest priority number in the sample. It holds whole histories, and at least one."""
    eligible = lengths >= plan.min_events
    priority, lengths = priorities(user_hashes[eligible], plan.seed), lengths[eligible]
    if not len(priority):
        return 0
    chosen = np.ones(len(lengths), bool)
    if not plan.exact:
        wanted = np.clip(_SHARE * lengths.sum(), _FEWEST_EVENTS, _MOST_EVENTS)
        sizes = np.minimum(lengths, _LONGEST_COUNTED)
        chosen = sample_users(user_hashes[eligible], wanted, plan.seed, sizes)
    elif not plan.core:
        require_memory(
            BYTES_AN_EVENT * lengths.sum(), "Counting every user's transitions", "leave out --exact"
        )
    if not plan.core:
        require_room_for_order(lengths[chosen], plan.exact)
    return int(priority[chosen].max())


def summarise_block(block: Block) -> Arrays:
    """The block's sampled users, and their events, as tables."""
    histories = block.histories
    plan, log = block.plan, block.log
    limit = np.uint64(block.global_stats.sample_limit)
    chosen = priorities(histories.user_hashes, plan.seed) <= limit
    if not chosen.any():
        return {}
    places = np.repeat(chosen, histories.lengths)
    rows = histories.rows[places]
    events: Arrays = {"item": log.item[rows]}
    events |= {} if log.rating is None else {"rating": log.rating[rows]}
    events |= {} if log.time is None else {"time": log.time[rows]}
    events |= {} if histories.opens_visit is None else {"opens": histories.opens_visit[places]}
    named = dict.fromkeys([*plan.series, *plan.categories, *filter(None, [plan.strata])])
    tables = {
        "users": pl.DataFrame({"id": log.user_ids, "events": histories.lengths}).filter(chosen),
        "events": pl.DataFrame(events),
        "columns": log.columns[rows].select([name for name in named if name in log.columns]),
    }
    return {name: array for each in tables.items() for name, array in _packed(*each).items()}


def sample_block(totals: Arrays, like: Log, plan: MemoryPlan, global_stats: GlobalStats) -> Block:
    """All the sampled users as one block, numbered alike however the log was cut into parts."""
    users, events, columns = (_unpacked(totals, name) for name in ("users", "events", "columns"))
    user, user_ids = encode(users["id"])
    item, attributes = events["item"].to_numpy(), like.item_attributes
    session = None
    if like.session_column is not None:
        session = max(["session", *columns.columns, *attributes.columns], key=len) + " number"
        columns = pl.DataFrame([*columns, events["opens"].cum_sum().alias(session)])
    log = replace(
        like,
        user=np.repeat(user, users["events"].to_numpy()),
        item=item,
        user_ids=user_ids,
        rating=events["rating"].to_numpy() if "rating" in events else None,
        time=events["time"].to_numpy() if "time" in events else None,
        columns=Columns.of(columns),
        session_column=session,
    )
    by_user = log.take(np.argsort(log.user, kind="stable")).compact()
    return Block(Users(by_user, in_order=True), plan, global_stats.of_items(distinct(item)))


def _packed(name: str, table: pl.DataFrame) -> Arrays:
    """Tasks return numbers only, so a table travels as the bytes of an Arrow stream."""
    stream = io.BytesIO()
    labels = pl.selectors.enum() | pl.selectors.categorical()
    table.with_columns(labels.cast(pl.String)).write_ipc_stream(stream)
    data = np.frombuffer(stream.getvalue(), np.uint8)
    return {f"each.sample.{name}": data, f"each.sample_size.{name}": np.array([len(data)])}


def _unpacked(totals: Arrays, name: str) -> pl.DataFrame:
    data, starts = totals.pop(f"each.sample.{name}"), starts_of(totals[f"each.sample_size.{name}"])
    streams = (data[start:stop].tobytes() for start, stop in pairwise(starts))
    return pl.concat(map(pl.read_ipc_stream, streams), how="diagonal_relaxed", rechunk=True)
