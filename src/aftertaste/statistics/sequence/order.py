"""The test of order on the sample of histories, and its tables in the log's own ids."""

import numpy as np
import polars as pl

from aftertaste.inference.sampling import sample_users
from aftertaste.inference.statistic import Answer
from aftertaste.log.titles import item_titles
from aftertaste.runtime.arrays import Bools, Int32s
from aftertaste.runtime.options import require_memory
from aftertaste.statistics.order.analysis import find_order
from aftertaste.statistics.order.cues import ranks
from aftertaste.statistics.order.scales import Sequences
from aftertaste.statistics.sequence.blocks import Block

_LONGEST = 1000  # events of a history, unless there are too few users to fill `_ENOUGH`
_ENOUGH, _MOST_EVENTS = 250_000, 500_000
_BYTES_AN_EVENT = 1200


def answer(sample: Block, alpha: float) -> Answer:
    """The tables `order` and `transitions`."""
    sequences = sequences_of(sample, _tested_events(sample))
    require_memory(_BYTES_AN_EVENT * len(sequences.user), "The test of order")
    order = find_order(sequences, alpha, sample.plan.seed)
    found, steps = Answer(tables={"order": order.tests}), order.transitions
    if len(steps):
        log, titles = sample.log, item_titles(sample.log)
        named = {name: log.items_of(steps[name]) for name in ("item", "next_item")}
        if titles is not None:
            named["title"] = titles.gather(steps["item"])
            named["next_title"] = titles.gather(steps["next_item"])
        found.tables["transitions"] = steps.with_columns(**named)
    return found


def sequences_of(block: Block, kept: Bools) -> Sequences:
    plan, log = block.plan, block.log
    user = np.unique(block.owners()[kept], return_inverse=True)[1].astype(np.int32)
    return Sequences(
        user,
        block.items[kept],
        None if block.times is None else block.times[kept],
        None if block.opens_session is None else block.opens_session[kept],
        sessions_from_gaps=log.session_column is None,
        ties_are_ordered=plan.ties != "random",
        has_clock=log.order == "time",
        stratum=None if block.history_strata is None else _numbered(block.history_strata[kept]),
        numbers={name: ranks(series.values[kept]) for name, series in block.series.items()},
        labels={name: _labels(block, name)[kept] for name in plan.categories},
    )


def _tested_events(sample: Block) -> Bools:
    """The start of each history, so that no bot fills the test; of a large sample, a part."""
    owners, lengths = sample.owners(), np.diff(sample.starts)
    longest = max(_LONGEST, _ENOUGH // len(lengths))
    kept = np.arange(len(sample)) - sample.starts[owners] < longest
    if sample.plan.exact:
        return kept
    sizes = np.minimum(lengths, longest)
    return kept & sample_users(sample.user_hashes, _MOST_EVENTS, sample.plan.seed, sizes)[owners]


def _labels(block: Block, name: str) -> Int32s:
    codes, texts = block.log.categories(name)
    return np.where((texts == "").to_numpy()[codes], -1, codes)[block.events].astype(np.int32)


def _numbered(values: np.ndarray) -> np.ndarray:
    return pl.Series(values).rank("dense").to_numpy().astype(np.int64)
