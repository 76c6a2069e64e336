"""Small logs for tests, typed out or drawn by Hypothesis."""

from dataclasses import replace

import numpy as np
import polars as pl
from hypothesis import strategies as st

from aftertaste.log.ids import encode
from aftertaste.log.log import NO_TIME, SECOND, Log


def make_log(users, items, ratings=None, seconds=None, **columns):
    """A log from lists. Without times, the order is the lists'."""
    user, user_ids = encode(pl.Series([str(each) for each in users], dtype=pl.String))
    item, item_ids = encode(pl.Series([str(each) for each in items], dtype=pl.String))
    times = None
    if seconds is not None:
        times = np.array([NO_TIME if s is None else int(s) * SECOND for s in seconds], np.int64)
    return Log(
        user=user,
        item=item,
        user_ids=user_ids,
        item_ids=item_ids,
        rating=None if ratings is None else np.array(ratings, float),
        time=times,
        order="file" if seconds is None else "time",
        columns=pl.DataFrame(columns),
        session_column="session" if "session" in columns else None,
    )


def with_values(histories, **columns):
    """The same histories, with other items, ratings or times at their positions."""
    by_row = np.argsort(histories.rows)
    log = replace(histories.log, **{name: values[by_row] for name, values in columns.items()})
    return replace(histories, log=log)


@st.composite
def small_logs(draw, users=6, items=8, min_events=1, max_events=60):
    """Logs with repeats, tied times and several sessions."""
    event = st.tuples(
        st.integers(0, users - 1),
        st.integers(0, items - 1),
        st.integers(1, 5),
        st.integers(0, 40).map(lambda step: 1_000_000_000 + 700 * step),
    )
    events = draw(st.lists(event, min_size=min_events, max_size=max_events))
    return make_log(*zip(*events, strict=True))
