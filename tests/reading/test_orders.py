"""Exports of orders: values on an order's first row only, and positions in a basket."""

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading.sources import text

WHOLE = pl.DataFrame(
    [
        (f"#{order}", f"c{order % 7}", "paid" if order % 3 else "open", 1_700_000_000 + order, item)
        for order in range(40)
        for item in range(order % 4 + 1)
    ],
    schema=["Name", "customer", "status", "time", "product"],
    orient="row",
)


def once(*names):
    return WHOLE.with_columns(pl.when(pl.col("Name").is_first_distinct()).then(pl.col(names)))


def events(log):
    return sorted(log.to_frame().select("user", "item", "time", "session").rows())


@pytest.mark.parametrize(
    "names",
    [("customer", "time", "status"), ("customer",), ("time",), ("Name", "customer", "time")],
)
def test_every_row_gets_its_orders_cells(read, monkeypatch, names):
    whole = read(WHOLE.write_csv(), session="Name", where="status=paid")
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    with pytest.raises(at.InputError, match="session='Name'"):
        read(once(*names).write_csv())
    log = read(once(*names).write_csv(), session="Name", where="status=paid")
    assert events(log) == events(whole)
    assert log.origin.left_out == whole.origin.left_out


def test_an_order_with_a_usual_name_needs_no_option_and_its_rows_may_lie_anywhere():
    rows = once("customer", "time").sample(fraction=1, shuffle=True, seed=0)
    assert events(at.read(rows.rename({"Name": "order_id"}))) == events(
        at.read(WHOLE, session="Name")
    )


def test_a_guests_order_takes_no_other_customer():
    rows = {"order_id": [1, 1, 2, 2, 3, 3], "user": ["a", None, None, None, "b", None]}
    log = at.read(rows | {"item": list("xyxyxy")})
    assert (log.to_frame()["user"].to_list(), log.origin.left_out) == (list("aabb"), {"no user": 2})


def test_a_customer_under_an_unusual_name_is_not_passed_over():
    with pytest.raises(at.InputError, match="`user`"):
        at.read(once("customer", "time").rename({"Name": "order_id", "customer": "Email"}))


def test_such_parquet_is_read_whole(tmp_path):
    once("customer", "time").write_parquet(path := tmp_path / "log.parquet")
    with pytest.raises(at.InputError, match="every row"):
        at.describe(at.scan(path, in_parts=True, session="Name"))
    assert at.describe(at.scan(path, session="Name")).summary["events"].item() == len(WHOLE)


def baskets(position, size=4, step=1):
    random = np.random.default_rng(0)
    items = np.concatenate([random.choice(50, size, replace=False) for _ in range(30)])
    rows = np.arange(30 * size)
    return pl.DataFrame({"order_id": rows // size, "item": items, position: rows % size * step + 1})


@pytest.mark.parametrize(
    ("name", "step"), [("add_to_cart_order", 1), ("line_number", 10), ("pos", 1), ("nth", 1)]
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_position_in_the_basket_is_offered_as_the_time(name, step, shuffled):
    rows = baskets(name, step=step)
    saved = rows.sample(fraction=1, shuffle=shuffled, seed=0)
    origin = at.read(saved).origin
    assert f"--time {name!r}" in (origin.no_order or origin.notes[0])
    log = at.read(saved, time=name)
    assert log.order == "counter"
    assert log.to_frame().sort("user", "time")["item"].equals(rows["item"])


def test_a_position_that_starts_again_for_a_user_is_no_time_and_no_sort():
    rows = baskets("add_to_cart_order", size=20).with_columns(user=pl.col("order_id") // 3)
    log = at.read(rows)
    assert (log.order, log.origin.notes) == ("file", ())


def test_a_condition_on_an_orders_status_holds_for_all_its_rows():
    orders = {
        "Name": ["#1", "#1", "#2", "#2", "#3"],
        "customer": ["a", "a", "b", "b", "a"],
        "status": ["paid", None, "voided", None, "paid"],
        "sku": ["tea", "jam", "tea", "rug", "mug"],
    }
    log = at.read(orders, session="Name", where="status=paid")
    assert log.item_ids.gather(log.item).to_list() == ["tea", "jam", "mug"]
