"""The test of M, the correlation of a user's series with itself one step on (Hou et al. 2014).

The statistic is the mean of M over the users for whom it is defined. `series` computes each M.
"""

from functools import partial

from aftertaste.inference.statistic import Measure
from aftertaste.inference.sums import defined_sums
from aftertaste.nulls.null import Null, Replicate
from aftertaste.papers.memory import drift
from aftertaste.papers.memory.blocks import Block, Context, SequenceStatistic
from aftertaste.papers.memory.distributions import memory_histogram
from aftertaste.papers.memory.series import Repeats, Series, count_durations
from aftertaste.runtime.arrays import Arrays, Float64s, UInt32s

_DRAWS_BINNED = 10  # enough for a smooth histogram of the null's M


class Memory(SequenceStatistic):
    """Where whole sessions move, it is the M of session means, less the site's drift."""

    name, noun = "memory", "the memory M"
    question = "Does one value predict the next?"
    higher = "A value stays nearer the last one"
    lower = "A value swings further from the last one"
    definition = "Memory M is the correlation of a user's series with itself one step on."
    in_core = True

    def prepare(self, data: Block, null: Null) -> Measure | None:
        if not data.series:
            return None
        if drift.moves_sessions(null):
            return partial(_of_sessions, _session_means(data))
        return partial(_of_events, data)

    def details(self, data: Block, null: Null) -> Measure | None:
        return partial(_distributions, data) if null.name == "user" else None

    def by_event(self, data: Block, null: Null) -> Measure | None:
        return None if drift.moves_sessions(null) else partial(_by_step, data)

    def why_untestable(self, sums: Float64s, null: str, context: Context) -> str | None:
        return drift.why_too_few(sums[:, 1].max(), context) if null == "session-order" else None


def scans(replicate: Replicate, block: Block) -> dict[str, tuple[Float64s, UInt32s]]:
    """`Series.scan` of each series, which all the statistics that need it share."""
    order = replicate.order
    return {name: series.scan(order) for name, series in block.series.items()}


def _of_events(block: Block, replicate: Replicate) -> Arrays:
    scanned = replicate.once(scans, block)
    return {name: defined_sums(correlations[0]) for name, (correlations, _) in scanned.items()}


def _by_step(block: Block, replicate: Replicate) -> Arrays:
    order = replicate.order
    return {name: block.by_row(each.memory_by_step(order)) for name, each in block.series.items()}


def _distributions(block: Block, replicate: Replicate) -> Arrays:
    """The null's side of the tables in `distributions`."""
    found: Arrays = {}
    for name, (correlations, ends) in replicate.once(scans, block).items():
        found[f"each.null_memory.{name}"] = defined_sums(correlations[0]).T
        found[f"null_durations.{name}"] = count_durations(ends, block.series[name].longest)
        if replicate.index < _DRAWS_BINNED:
            found[f"null_memories.{name}"] = memory_histogram(correlations[0])
    return found


def _session_means(block: Block) -> dict[str, Series]:
    """Each series as one mean a session, less the level of each event's time window."""
    item = block.histories.item
    sessions, levels = drift.Sessions.of(block), block.global_stats.window_means
    bounds, window = sessions.bounds, drift.windows_of(block)[0]
    repeats = Repeats(item[bounds[:-1]], item[bounds[1:] - 1], block.repeats.possible)
    return {
        name: sessions.means(each.values - levels[name][window] if levels else each.values, repeats)
        for name, each in block.series.items()
    }


def _of_sessions(means: dict[str, Series], replicate: Replicate) -> Arrays:
    order = replicate.once(drift.session_order)
    return {name: defined_sums(series.memory(order)) for name, series in means.items()}
