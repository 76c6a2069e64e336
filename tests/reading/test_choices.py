"""Returns, refunds, removals and unclicked impressions are no events, and are counted."""

import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading.sources.table import SAMPLE_ROWS
from aftertaste.reporting.findings.describe import findings

RETURNS = """InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID
101,A1,2,2024-03-01 10:00,7
101,B2,1,2024-03-01 10:00,7
C102,A1,-2,2024-03-03 09:00,7
103,B2,1,2024-03-04 12:00,8
C104,D4,-1,2024-03-05 12:00,8
"""


def kept(column, values, **options):
    """The numbers of the rows that are events."""
    events = {"user": ["a"] * len(values), "item": range(len(values)), column: values}
    log = at.read(events, **options)
    assert len(log) + sum(log.origin.left_out.values()) == len(values)
    return log.to_frame()["item"].to_list()


def test_a_return_is_no_choice_and_is_counted(read):
    log = read(RETURNS)
    assert (len(log), len(log.links), log.item_ids.to_list()) == (3, 3, ["A1", "B2"])
    assert log.origin.left_out == {"a return, by 'Quantity'": 2}
    assert len(read(RETURNS, where="quantity!=0")) == 5
    assert len(read(RETURNS, where="CustomerID=8")) == 1


@pytest.mark.parametrize(
    "name",
    ["qty", "Units", "quantity_ordered", "OrderQty", "Lineitem quantity", "units_sold", "Menge",
     "amount", "UnitPrice", "line_total", "net_sales", "Amount (USD)", "properties.quantity"],
)  # fmt: skip
def test_quantities_and_amounts_by_other_names(name):
    assert kept(name, [2, -1, 0, None]) == [0, 2, 3]


@pytest.mark.parametrize(
    "name", ["discount", "discount.amount", "stock_quantity", "profit", "longitude", "value"]
)
def test_other_negative_numbers_are_no_returns(name):
    assert kept(name, [2, -1]) == [0, 1]


def test_beside_a_quantity_an_amount_decides_nothing():
    assert len(at.read({"user": [1], "item": [1], "qty": [1], "amount": [-0.5]})) == 1


def test_negative_numbers_as_people_and_ledgers_write_them():
    negative = ["-2", "−2", "(2)", "2-", "-1,234", "-$3.50", "$-3.50", "($3.50)", "$ (1,200.00)"]
    negative += ["3,50- €", "-3,50 EUR", "3.50 CR", " - 2 ", "-2 pcs", "-1e3"]
    others = ["2", "$3.50", "-", "-0.00", "(0)", "1e-05", "10-20", "2 (boxed)", "n/a", None]
    assert kept("amount", others + negative) == list(range(len(others)))


def test_refunds_and_removals_are_left_out_unless_they_are_asked_for():
    chosen = ["view", "add_to_cart", "purchase", "Return of the Owl", None]
    undone = ["refund", "remove_from_cart", "Order Refunded", "Product Removed", "RETURN", "cancel"]
    for name in "event", "ecommerce_action_type", "Transaction Type", "type":
        assert kept(name, chosen + undone) == [0, 1, 2, 3, 4]
    assert kept("event", chosen + undone, where="event=refund") == [5]
    assert kept("event", chosen + undone, where="event!=view") == [1, 2, 3, 4]
    assert kept("is_return", [False, True]) == [0]


@pytest.mark.parametrize(
    ("name", "usual", "odd"),
    [("qty", "1", "-1"), ("qty", None, "(1)"), ("clicked", None, "0"), ("clicked", "2", "0"),
     ("label", None, "0"), ("clicked", "Yes", "No"), ("event", "buy", "refund")],
)  # fmt: skip
def test_the_first_rows_do_not_decide(name, usual, odd):
    assert len(kept(name, [usual] * SAMPLE_ROWS + [odd])) == SAMPLE_ROWS
    assert kept(name, [odd, usual]) == [1]


def test_in_parts_too(read, tmp_path):
    pl.read_csv(RETURNS.encode()).write_parquet(path := tmp_path / "log.parquet")
    result = at.describe(at.scan(path, in_parts=True))
    assert result.log["left_out"] == {"a return, by 'Quantity'": 2}
    assert result.summary["events"].item() == 3


@pytest.mark.parametrize("kinds", [2, 30])
def test_several_kinds_of_event_get_a_caution(kinds):
    names = [f"kind {n}" for n in range(kinds)]
    events = {"user": [1] * kinds, "item": range(kinds), "ecommerce_action_type": names}
    shorts = [each.short for each in findings(at.describe(events))]
    assert f"Events of {kinds} kinds count alike." in shorts


def test_a_model_leaves_the_returns_out_of_new_events():
    model = at.train({"user": [1, 1, 2], "item": list("xyz"), "qty": [1, 1, 1]}, "popularity")
    new = {"user": [9, 9], "item": ["x", "y"], "qty": [1, -1]}
    assert set(model.recommend(3, histories=new)["item"]) == {"y", "z"}
