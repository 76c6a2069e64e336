"""A request's time: which visit goes on, and what is popular then."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from tests.serving.shop import DAYS, checkouts, day, event

MINUTE, NOON = timedelta(minutes=1), day(DAYS, 12)


@pytest.fixture(scope="module")
def model():
    return at.train(checkouts(spread=MINUTE))


def first(model, histories, **when):
    return model.recommend(1, users=4, histories=histories, **when)["item"].item()


@pytest.mark.parametrize(("minutes", "expected"), [(0, "b3"), (29, "b3"), (31, "s4"), (9000, "s4")])
def test_a_visit_goes_on_if_its_last_event_is_just_before_now(model, minutes, expected):
    assert first(model, event(4, "a3", NOON), now=NOON + minutes * MINUTE) == expected


def test_without_now_the_machines_clock_decides(model):
    machine = datetime.now(UTC).replace(tzinfo=None)
    assert first(model, event(4, "a3", NOON)) == "s4"
    assert first(model, event(4, "a3", machine - 5 * MINUTE)) == "b3"
    assert first(model, event(4, "a3", machine + 120 * MINUTE)) == "b3"  # a zone's local time
    assert first(model, event(4, "a3", machine - 40 * MINUTE)) == "s4"


@pytest.mark.parametrize("when", [{}, {"now": NOON}, {"now": day(3)}])
def test_events_without_times_are_the_visit_that_goes_on(model, when):
    assert first(model, ["a3"], **when) == "b3"
    assert first(model, None, **when) == "s4"


def test_the_last_basket_of_the_log_is_not_open():
    events = pl.concat([checkouts(spread=MINUTE), event(4, "a3", NOON)])
    assert first(at.train(events), None) == "s4"


def test_after_a_checkout_the_list_serves_a_cart_and_a_new_visit():
    events = checkouts()
    again = events.gather_every(20).with_columns(pl.col("time") + 5 * MINUTE, session=pl.lit("x"))
    model = at.train(pl.concat([events, again.with_columns(item=pl.lit("s0"))]))

    def listed(minutes):
        when = NOON + minutes * MINUTE
        return model.recommend(10, users=4, histories=event(4, "a3", NOON), now=when)

    during, soon_after, later = (dict(listed(x).select("item", "score").rows()) for x in (0, 5, 60))
    assert during["b3"] > 0.5 > later.get("b3", 0) and later["s4"] > during.get("s4", 0)
    assert soon_after["b3"] == pytest.approx(during["b3"] / 2, abs=0.1)
    assert soon_after["s4"] > 0.1


@pytest.mark.parametrize(
    "now",
    [
        NOON.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=9))),
        NOON.isoformat(),
        np.datetime64(NOON),
        NOON.replace(tzinfo=UTC).timestamp(),
    ],
)
def test_now_may_have_any_usual_form(model, now):
    new = event(4, "a3", NOON - 29 * MINUTE)
    assert model.recommend(histories=new, now=now).equals(model.recommend(histories=new, now=NOON))


@pytest.mark.parametrize("now", ["soon", datetime(9999, 1, 1), [1, 2]])
def test_a_now_that_is_no_time_is_refused(model, now):
    with pytest.raises(at.InputError, match="now"):
        model.recommend(users=4, now=now)


def test_where_times_are_dates_a_visit_lasts_its_day():
    model = at.train(checkouts().with_columns(pl.col("time").dt.date()).drop("session"))
    today = pl.DataFrame({"user": [4], "item": ["a3"], "time": [date(2024, 3, 1)]})
    assert first(model, today, now=datetime(2024, 3, 1, 17)) == "b3"
    assert first(model, today, now=datetime(2024, 3, 2, 9)) == "s4"


def test_a_new_visitor_gets_what_is_popular_now():
    random, size = np.random.default_rng(0), 12_000
    days = np.sort(random.uniform(0, 60, size))
    item = np.where(random.random(size) < 0.5, days // 3, random.integers(100, 140, size))
    item = np.where((days < 20) & (random.random(size) < 0.5), 100, item).astype(int)
    events = {"user": random.integers(3000, size=size), "item": item, "time": 1.7e9 + 86_400 * days}
    for method, expected in {"auto": 19, "popularity": 100}.items():
        lists = at.train(events, method).recommend(1, users="stranger")
        assert lists.select("item", "source").row(0) == (expected, "popular")


def test_a_log_without_times_says_that_now_changes_nothing():
    events = checkouts().select("user", "item")
    result = at.recommend(events, "hybrid", users=4, now=NOON)
    assert any("changes nothing" in note for note in result.notes)


def test_a_user_who_is_asked_for_may_be_new_and_choose_a_new_item(model):
    lists = model.recommend(users=999, histories=event(999, "unknown", NOON), now=NOON)
    assert lists.equals(model.recommend(users=999, now=NOON))


@pytest.mark.skipif(sys.platform != "linux", reason="forks by default only on Linux")
def test_forked_workers_serve_a_loaded_model(model, tmp_path):
    """With a table too, unless their parent has started Polars' threads."""
    model.save(tmp_path / "shop.model")
    code = """
import json, multiprocessing, sys
from datetime import datetime
import polars as pl
import aftertaste as at

model, now = at.load_model(sys.argv[1]), datetime(2024, 3, 1)

def work(table):
    try:
        new = [{"user": 4, "item": "a3", "time": now}] if table else ["a3", "unknown", 5]
        model.recommend(users="stranger", candidates=["a1", "a2"], exclude={4: ["a1"]})
        return model.recommend(1, users=4, histories=new, now=now).to_dicts()[0]["item"]
    except at.InputError as error:
        return str(error)

def forked():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map_async(work, [False, True]).get(timeout=60)

work(False)
before = forked()
pl.DataFrame({"x": range(10**5)}).sort("x").group_by("x").len()
print(json.dumps([before, forked()]))"""
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "shop.model"])
    before, after = json.loads(output)
    assert before == ["b3", "b3"]
    assert after[0] == "b3" and "forked" in after[1]
