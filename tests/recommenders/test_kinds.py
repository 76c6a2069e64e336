"""What each kind of event is worth to a target."""

import numpy as np
import polars as pl
import pytest

import aftertaste as at

START = 1_700_000_000


@pytest.fixture(scope="module")
def funnel():
    """Simulated users view, cart and wish for an item each, in any order. A day later they buy the
    one in the cart."""
    random, rows = np.random.default_rng(0), []
    for user in range(1500):
        for day in np.sort(random.choice(30, 4, replace=False)) * 2:
            items, time = random.choice(200, 3, replace=False), START + 86_400 * day + 37 * user
            kinds = random.permutation(["view", "cart", "wish"])
            rows += [(user, items[at], kinds[at], time + at) for at in range(3)]
            rows.append((user, items[kinds == "cart"][0], "buy", time + 86_400))
    return pl.DataFrame(rows, ["user", "item", "event", "time"], orient="row")


@pytest.fixture(scope="module")
def model(funnel):
    return at.train(funnel, "auto(signals=repeats+kinds)", target="event=buy")


def visits(kinds, column="event"):
    rows = [
        (user, (user + 7 * at) % 200, kind, START + 86_400 * 61 + at)
        for user in range(50)
        for at, kind in enumerate(kinds)
    ]
    return pl.DataFrame(rows, ["user", "item", column, "time"], orient="row")


@pytest.mark.parametrize("kinds", ["cart view wish", "view cart wish", "view unheard-of cart"])
def test_the_item_in_the_cart_comes_first(model, kinds, tmp_path):
    new, now = visits(kinds.split()), START + 86_400 * 62
    expected = new.filter(event="cart")["item"].to_list()
    loaded = at.load_model(model.save(tmp_path / "shop.model"))
    for lists in (
        model.recommend(1, histories=new, now=now),
        loaded.recommend(1, histories=visits(kinds.split(), "event_type"), now=now),
        loaded.update(new).recommend(1, users=range(50), now=now),
    ):
        assert lists["item"].to_list() == expected


def test_a_purchase_in_the_same_second_as_its_view_is_new(model):
    viewed = model.update(visits(["view"]))
    bought = viewed.update(visits(["buy"]))
    assert bought.describe().summary["events"][0] == viewed.describe().summary["events"][0] + 50


def test_advise_measures_kinds_only_for_a_target(funnel):
    steps = at.advise(funnel, target="event=buy").summary.filter(task="next-visit")
    assert steps.filter(step="kinds")["verdict"].item() == "present"
    assert "kinds" not in at.advise(funnel.head(4000)).summary["step"]
