"""A few unnamed users, whose own series and durations the figures show.

The *typical* user has the median M, summed over the main series, of those whose history is about
as long as the paper's example. Durations are also shown for the users at three levels of activity.
"""

import numpy as np
import polars as pl

from aftertaste.inference.statistic import Answer
from aftertaste.papers.memory.blocks import Block
from aftertaste.papers.memory.series import Series
from aftertaste.papers.memory.tables import by_series, frame

_TYPICAL_LENGTH = 464  # the paper's example user's
_CANDIDATES = 15  # of about that length, of whom the one with the median M is shown
_LONGEST_SHOWN = 500
_ACTIVITY_QUANTILES = (0.5, 0.9, 1.0)


def answer(sample: Block) -> Answer:
    histories = sample.histories
    series = {n: Series(histories.starts, sample.series[n].values) for n in sample.plan.main_series}
    if not series:
        return Answer()
    memory, lengths = sum(each.memory() for each in series.values()), histories.lengths
    usable = np.lexsort((histories.user_hashes, lengths))
    usable = usable[~np.isnan(np.asarray(memory)[usable])]
    if not len(usable):
        return Answer()
    near = usable[
        np.argsort(np.abs(lengths[usable] - _TYPICAL_LENGTH), kind="stable")[:_CANDIDATES]
    ]
    typical = near[np.argsort(np.asarray(memory)[near].round(9), kind="stable")[len(near) // 2]]
    by_activity = [usable[int(share * (len(usable) - 1))] for share in _ACTIVITY_QUANTILES]
    chosen = dict.fromkeys([typical, *by_activity])
    durations = {
        name: pl.concat(_durations(each, user, index) for index, user in enumerate(chosen, start=1))
        for name, each in series.items()
    }
    values = {name: _history(each, typical) for name, each in series.items()}
    return Answer(tables={"example": by_series(values), "example_durations": by_series(durations)})


def _alone(series: Series, user: int) -> Series:
    values = series.values[series.starts[user] : series.starts[user + 1]]
    return Series(np.array([0, len(values)]), values)


def _history(series: Series, user: int) -> pl.DataFrame:
    values = _alone(series, user).values[:_LONGEST_SHOWN]
    table = frame(step=np.arange(len(values)) + 1, value=values, mean=series.means[user])
    return table.drop_nulls()


def _durations(series: Series, user: int, example: int) -> pl.DataFrame:
    alone = _alone(series, user)
    counts = alone.durations()
    seen = np.flatnonzero(counts)
    return frame(
        example=example, events=len(alone.values), duration=seen, share=counts[seen] / counts.sum()
    )
