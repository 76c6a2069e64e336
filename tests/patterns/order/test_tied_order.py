import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.patterns.order.sorting import TiedOrder, tied_order
from benchmarks.mechanisms import MECHANISMS


def test_ties_in_one_order_are_found_until_the_rows_are_shuffled():
    frame = MECHANISMS["ties-in-one-order"].frame(8000)
    found = tied_order(at.read(frame))
    tied = frame.select(pl.len().over("user", "time") > 1).to_series().mean()
    assert found.verdict == "present"
    assert found.agreement > 0.95  # a few days hold two visits, each sorted by itself
    assert found.tied_share == pytest.approx(tied)
    mixed = tied_order(at.read(frame.sample(fraction=1, shuffle=True, seed=0)))
    assert mixed.verdict == "negligible"
    assert mixed.agreement == pytest.approx(0.5, abs=0.06)


def test_agreement_is_the_mean_over_pairs_of_the_share_of_users_that_agree():
    days = {"u": "ab", "v": "ab", "w": "ba", "x": "cd", "y": "cd", "z": "ef"}
    rows = [(user, item, "2024-03-01") for user, items in days.items() for item in items]
    found = tied_order(at.read(pl.DataFrame(rows, ["user", "item", "time"], orient="row")))
    assert (found.pairs, found.verdict) == (2, "undecided")
    assert found.agreement == pytest.approx((1 / 3 + 1) / 2)


def test_a_true_chain_behind_coarse_times_is_no_leak():
    frame = MECHANISMS["item-chain"].frame(8000).with_columns(pl.col("time").dt.truncate("1d"))
    found = tied_order(at.read(frame))
    assert found.agreement > 0.6
    assert found.verdict == "undecided"


def test_a_sort_by_id_is_found_where_no_two_users_share_a_pair():
    item = np.sort(np.random.default_rng(0).permutation(3000).reshape(-1, 3)).ravel()
    frame = pl.DataFrame({"user": np.arange(3000) // 3, "item": item, "time": "2024-03-01"})
    found = tied_order(at.read(frame))
    assert (found.pairs, found.ranked_share, found.verdict) == (0, 1, "present")


@pytest.mark.parametrize("name", ["popularity", "untimed-chain"])
def test_a_log_without_ties_has_no_leak(name):
    assert tied_order(MECHANISMS[name].log(2000)) == TiedOrder()


def test_beauty_has_the_leak_and_movielens_has_not(data, ml100k):
    assert tied_order(at.read(data / "sequences" / "beauty-timed.csv.gz")).verdict == "present"
    assert tied_order(ml100k).verdict != "present"
