"""New events, users and items for a trained model."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import aftertaste as at
from aftertaste.cli.commands import app
from aftertaste.recommenders.models.builtin import BUILT_IN
from tests.serving.shop import DAYS, checkouts, day, event

EVENTS, CUT, NOW = checkouts(spread=timedelta(minutes=1)), day(50), day(DAYS, 12)
OLD, NEW = (EVENTS.filter((pl.col("time") < CUT) == side) for side in (True, False))
COUNTING = [name for name in BUILT_IN if name != "auto"]


@pytest.fixture(scope="module")
def model():
    return at.train(OLD)


def lists(model):
    return model.recommend(5, now=NOW, explain=False).sort("user", "rank")


def history(model):
    log = model._contents.records.events
    return log.to_frame().sort("user", maintain_order=True).rows()


@pytest.mark.parametrize("method", COUNTING)
def test_an_updated_method_is_the_one_trained_on_everything(method):
    newcomer = pl.concat([event(999, "fresh", day(55)), event(999, "s1", day(56))])
    updated = at.train(OLD, method).update(pl.concat([NEW, newcomer]))
    expected = at.train(pl.concat([EVENTS, newcomer]), method)
    assert repr(updated) == repr(expected)
    np.testing.assert_allclose(lists(updated)["score"], lists(expected)["score"], 1e-3, 1e-5)


def test_the_old_model_still_serves(model):
    before = lists(model)
    assert not lists(model.update(NEW)).equals(before)
    assert lists(model).equals(before)


def test_the_same_events_again_change_nothing(model):
    once = model.update(NEW)
    for again in (NEW, EVENTS, OLD.head(5), NEW.clear()):
        twice = once.update(again)
        assert lists(twice).equals(lists(once)) and history(twice) == history(once)


@given(st.lists(st.integers(0, 3), min_size=40, max_size=40))
def test_events_take_their_place_in_whatever_order_they_come(batches):
    events = EVENTS.filter(pl.col("user") < 4).head(41)
    model = at.train(events.tail(1), "recency", repeats=True)
    for batch in events.head(40).with_columns(batch=pl.Series(batches)).partition_by("batch"):
        model = model.update(batch.drop("batch"))
    assert history(model) == history(at.train(events, "recency"))


def test_late_events_leave_the_clock_and_the_lists_nearly_alone(every_family):
    model = at.train(OLD)
    early, late = NEW.head(len(NEW) // 2), NEW.tail(-(len(NEW) // 2))
    in_order, swapped = model.update(early).update(late), model.update(late).update(early)
    trends = [x._contents.fitted.model.trained.families["trends"] for x in (in_order, swapped)]
    assert all(np.array_equal(trends[0][name], trends[1][name]) for name in trends[0])
    firsts = [lists(x).filter(rank=1)["item"] for x in (in_order, swapped)]
    assert (firsts[0] == firsts[1]).mean() > 0.95


def test_new_items_are_learnt_with_what_they_go_with(model, tmp_path):
    pairs = [
        event(user, item, day(51, 12 + step / 60), f"x{user}")
        for user in range(1000, 1012)
        for step, item in enumerate(["new a", "new b"])
    ]
    updated = model.update(pl.concat([NEW, *pairs]))
    for each in (updated, at.load_model(updated.save(tmp_path / "shop.model"))):
        assert each.recommend(1, histories=["new a"], now=NOW)["item"].item() == "new b"
        assert each.recommend(1, histories=["a3"], now=NOW)["item"].item() == "b3"
        assert each.recommend(1, users=1000, now=NOW)["source"].item() == "model"


def test_any_number_of_threads_gives_the_same_model(model):
    assert lists(model.update(NEW, jobs=1)).equals(lists(model.update(NEW, jobs=2)))


def test_attributes_describe_new_items_and_change_old_ones():
    titles = pl.DataFrame({"item": ["s1", "s2"], "title": ["Tea", "Jam"], "price": [2, 3]})
    model = at.train(at.read(OLD, attributes=titles), "popularity", repeats=True)
    changes = pl.DataFrame({"item": ["s2", "fresh", "later"], "title": ["Honey", "Figs", "Nuts"]})
    model = model.update(event(1, "fresh", NOW), attributes=changes).update(event(1, "later", NOW))
    found = model.recommend(users=1, candidates=["s1", "s2", "fresh", "later"], explain=False)
    assert sorted(found.select("item", "title", "price").rows()) == [
        ("fresh", "Figs", None), ("later", "Nuts", None), ("s1", "Tea", 2), ("s2", "Honey", 3),
    ]  # fmt: skip


def test_a_target_on_items_admits_the_new_ones_that_meet_it():
    def with_aisle(events):
        return events.with_columns(aisle=pl.col("item").str.head(1))

    model = at.train(with_aisle(OLD), "popularity", target="aisle=s", repeats=True)
    model = model.update(with_aisle(pl.concat([event(1, "soap", NOW), event(1, "axe", NOW)])))
    listed = model.recommend(100, users=1)["item"]
    assert "soap" in listed and listed.str.starts_with("s").all()


@pytest.mark.parametrize("repeats", [False, True])
def test_events_without_times_count_once(repeats):
    model = at.train({"user": [1, 1, 2], "item": [8, 7, 7]}, "buy-again", repeats=repeats)
    new = {"user": [1, 1, 3], "item": [8, 9, 9]}
    once = model.update(new)
    assert len(history(once)) == (6 if repeats else 5)
    assert history(once.update(new)) == history(once)


def test_conditions_of_the_log_hold_for_an_update():
    log = at.read(OLD.with_columns(status=pl.lit("paid")), where="status=paid")
    new = pl.concat([event(1, "x", NOW), event(1, "y", NOW)]).with_columns(
        status=pl.Series(["paid", "failed"])
    )
    model = at.train(log, "popularity")
    assert len(history(model.update(new))) == len(history(model)) + 1


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (["a1", "b1"], "name no user"),
        (NEW.drop("user"), "name no user"),
        (NEW.drop("time"), "has times"),
        ({1: ["a1"]}, "has times"),
        (NEW.rename({"user": "item", "item": "user"}), "exchanged"),
    ],
)
def test_events_that_cannot_join_the_log_are_refused(model, new, message):
    with pytest.raises(at.InputError, match=message):
        model.update(new)


def test_an_anonymous_model_is_not_updated(model, tmp_path):
    with pytest.raises(at.InputError, match="anonymous"):
        at.load_model(model.save(tmp_path / "public.model", anonymous=True)).update(NEW)


def test_a_model_of_the_first_format_is_updated():
    model = at.load_model(Path(__file__).parent / "version-1" / "recency.model")
    last = model._contents.records.events.to_frame().tail(1)
    updated = model.update(last.with_columns(user=pl.lit("newcomer")))
    assert updated.recommend(users="newcomer")["source"][0] == "model"


def test_the_command_replaces_the_model_and_no_other_input(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("shop.model")
    NEW.write_csv("new.csv")

    def run(line):
        return CliRunner().invoke(app, line.split())

    for refused in ("-o new.csv", "-o shop.model --anonymous", "-o shop.model --k-core 2"):
        assert isinstance(run(f"update shop.model new.csv {refused}").exception, at.InputError)
    assert f"events {len(NEW):,}" in run("update shop.model new.csv -o shop.model").output
    assert lists(at.load_model("shop.model")).equals(lists(model.update(NEW)))
    event(4, "a3", NOW).write_csv("cart.csv")
    asked = f"recommend shop.model --histories cart.csv -k 1 --json --now {NOW.isoformat()}"
    assert '"b3"' in run(asked).output
