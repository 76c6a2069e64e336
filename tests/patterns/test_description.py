from hypothesis import given
from hypothesis import strategies as st

from aftertaste.patterns import description
from tests.logs import make_log

EVENT = st.tuples(
    st.integers(0, 2),
    st.integers(0, 5),
    st.none() | st.integers(0, 3),
    st.sampled_from([None, *"abc"]),
)


@given(st.lists(EVENT, min_size=1, max_size=30))
def test_tied_steps_are_the_events_beyond_the_first_at_each_time(events):
    users, items, seconds, sessions = zip(*events, strict=True)
    found = description._tied_steps(make_log(users, items, seconds=seconds, session=sessions))
    timed = [(user, time) for user, _, time, _ in events if time is not None]
    inside = [((u, s), time) for u, _, time, s in events if time is not None and s is not None]
    for name, rows in {"steps": timed, "steps_in_sessions": inside}.items():
        assert found[name].tolist() == [len(rows) - len(set(rows)), len(rows) - len(dict(rows))]
