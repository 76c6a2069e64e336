"""An anonymous file shows no time more finely than the hour."""

import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import aftertaste as at
from aftertaste.log.log import DAY, HOUR, SECOND
from aftertaste.recommenders.models.builtin import BUILT_IN
from aftertaste.recommenders.signals import trends
from tests.logs import make_log
from tests.serving.test_storage import FROZEN, SESSIONS, members


def shop(seed):
    """Simulated. An event has an hour to itself, and only its place in that hour has this seed."""
    random = np.random.default_rng(0)
    hours = 450_000 + 2 * np.sort(random.permutation(600)[:400])
    users, items = random.integers(40, size=400), random.zipf(1.4, 400) % 90
    seconds = 3600 * hours + np.random.default_rng(seed).integers(3600, size=400)
    return make_log(users, items, seconds=seconds)


def anonymous(model, folder):
    return members(model.save(folder / "open.model", anonymous=True))


def differing(one, other):
    return {name for name in one | other if one[name] != other[name]}


@pytest.mark.parametrize("method", [name for name in BUILT_IN if name != "auto"])
@pytest.mark.parametrize("order", ["time", "counter"])
def test_moving_events_within_their_hours_changes_no_byte(method, order, tmp_path):
    logs = (replace(shop(seed), order=order) for seed in (1, 2))
    assert not differing(*(anonymous(at.train(log, method), tmp_path) for log in logs))


@pytest.mark.parametrize(
    ("method", "split"),
    [
        ("auto", None),
        ("auto", "random"),
        ("auto", "global-time"),
        ("auto(signals=repeats+order)", "leave-last-out"),
        ("auto(signals=repeats+order)", "leave-last-session-out"),
    ],
)
def test_in_auto_it_changes_only_weights_that_all_items_share(
    method, split, tmp_path, every_family
):
    files = (anonymous(at.train(shop(seed), method, split=split), tmp_path) for seed in (1, 2))
    shared = r"method/[a-z-]+\.(for lists|for ranks|ranker\.)"
    assert not [name for name in differing(*files) if not re.match(shared, name)]


@pytest.mark.parametrize("split", ["leave-last-out", "leave-last-session-out"])
def test_a_model_that_keeps_events_is_refused(split, tmp_path, every_family):
    with pytest.raises(at.InputError, match="Train it without"):
        anonymous(at.train(shop(1), split=split), tmp_path)


def test_a_log_of_one_hour_shows_only_that_hour(tmp_path):
    logs = (make_log("aabbc", "xyxzy", seconds=7200 + np.arange(5) * step) for step in (7, 11))
    assert not differing(*(anonymous(at.train(log), tmp_path) for log in logs))


def test_dated_sessions_get_the_full_models_lists(tmp_path):
    log = shop(1)
    model, end = at.train(log, repeats=True), log.time.max() // SECOND
    opened = at.load_model(model.save(tmp_path / "open.model", anonymous=True))
    new = make_log("ppqqrr", [1, 2] * 3, seconds=end + np.array([-9000, -5000, -9, 9, 4000, 9000]))
    assert_frame_equal(opened.recommend(histories=new), model.recommend(histories=new))


@pytest.mark.parametrize("name", ["auto-anonymous", "recency"])
def test_a_file_of_the_first_format_loses_its_exact_times_when_saved_again(name, tmp_path):
    old = at.load_model(FROZEN / f"{name}.model")
    found = anonymous(old, tmp_path)
    assert json.loads(members(FROZEN / f"{name}.model")["model.json"])["last_time"] % HOUR
    assert json.loads(found["model.json"])["last_time"] % HOUR == 0
    again = at.load_model(tmp_path / "open.model")
    assert not differing(anonymous(again, tmp_path), found) - {"model.json"}
    lists = (set(model.recommend(histories=SESSIONS)["item"]) for model in (old, again))
    assert len(set.symmetric_difference(*lists)) <= 2
    if name == "auto-anonymous":
        now, end, times, counts, rates = (
            np.load(io.BytesIO(found[f"method/{key}.npy"]))
            for key in ("now", "trends.end", "trends.times", "trends.counts", "trends.rates")
        )
        assert now % HOUR == end % HOUR == 1 and np.all(times == end - 1)
        days = (np.log(counts[counts[:, 2] > 1e-30, :3]) / rates[:3]) / DAY
        np.testing.assert_allclose(days, days.round(), atol=1e-3)


def test_exact_counts_of_events_in_one_day_become_alike():
    rates, last = np.log(2) / DAY / np.array([40, 7, 1, 0.2]), 1000 * DAY + 1234 * SECOND
    ages = last - (990 * DAY + np.array([[1], [9], [23]]) * HOUR)
    fitted = {"grain": np.ones(1, int), "end": np.array([last + 1]), "times": np.full(3, last)}
    fitted |= {"rates": rates, "counts": np.exp(-rates * ages).astype("f4")}
    found = trends.without_exact_times(fitted)["counts"]
    np.testing.assert_allclose(found, np.tile(np.exp(-rates * 10 * DAY), (3, 1)), rtol=1e-5)
