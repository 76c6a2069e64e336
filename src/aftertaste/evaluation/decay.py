"""How fast a model that is trained once, and never again, loses accuracy from period to period."""

import numpy as np
import polars as pl

from aftertaste.evaluation.by_segment import SegmentedRanks
from aftertaste.evaluation.metrics import band
from aftertaste.inference.estimates import UNIT, table
from aftertaste.inference.segments import Segments
from aftertaste.inference.verdicts import verdicts
from aftertaste.runtime.errors import Unsupported

_FEWEST_PERIODS = 3  # one to train on, and two to compare


def freezing_moment(periods: Segments) -> int:
    """The start of the middle period."""
    assert periods.starts is not None
    if len(periods) < _FEWEST_PERIODS:
        raise Unsupported(
            f"It needs {_FEWEST_PERIODS} periods or more. Give a shorter one to --by."
        )
    return int(periods.starts[len(periods) // 2])


def decay_table(frozen: SegmentedRanks, method: str, k: int, alpha: float) -> pl.DataFrame:
    """A row for each period after training: its share of hits, and the change from the first."""
    found = frozen.contrasts(method, "hits", k)[1]
    periods = np.flatnonzero(found.testable).tolist()
    if len(periods) < 2:
        raise Unsupported("Fewer than two periods after training have enough users to compare.")
    first = periods[0]
    changes = [found.difference(each, np.arange(len(found)) == first) for each in periods]
    rows = table(
        {"method": method, "segment": frozen.segments.labels[each], "age": each - first + 1}
        | {"users": int(found.users[each])}
        | found.estimate(each).columns(limits=UNIT)
        | change.columns("change", "change_")
        for each, change in zip(periods, changes, strict=True)
    )
    bands = [band("hits", found.estimate(first).value)] * len(periods)
    return rows.hstack(verdicts(changes, bands, alpha))
