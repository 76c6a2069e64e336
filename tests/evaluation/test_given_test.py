"""A test set and lists that come from outside."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import aftertaste as at


@pytest.fixture(scope="module")
def halves():
    log = at.planted(users=150, items=100, events=4000, taste=0.6)
    signs = pl.Series(["-", "+", "@", "="]).gather(log.item % 4)
    events = log.to_frame().select("user", "time", item=signs + "x" + pl.col("item").cast(str))
    late = pl.col("time") > pl.col("time").quantile(0.7).over("user")
    return events.filter(~late), events.filter(late)


def ndcg(result):
    return result.summary["ndcg"].to_list()


def test_a_test_is_read_as_the_log_was_but_for_its_range(halves):
    early, late = (x.with_columns(kind=pl.lit("buy"), style="item", item=0) for x in halves)
    log = at.read(early, item="style", where="kind=buy", k_core=2, until="2200-01-01")
    views = late.with_columns(kind=pl.lit("view"), style=pl.col("style").reverse())
    mixed = at.evaluate(log, "hybrid", test=pl.concat([views, late]))
    assert ndcg(mixed) == ndcg(at.evaluate(log, "hybrid", test=at.read(late, item="style")))
    assert f"Rows left out of the test: {len(views):,} (--where kind)." in mixed.notes


def test_a_condition_on_attributes_holds_for_the_test(halves):
    early, late = halves
    items = pl.concat(halves).select("item").unique().with_columns(sign=pl.col("item").str.head(1))
    log = at.read(early, attributes=items, where="sign=@")
    kept = late.filter(pl.col("item").str.starts_with("@"))
    assert ndcg(at.evaluate(log, "hybrid", test=late)) == ndcg(
        at.evaluate(log, "hybrid", test=kept)
    )


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("columns", [("user", "item", "time"), ("user", "item")])
def test_a_test_inside_the_log_is_refused(halves, repeats, columns):
    everything = pl.concat(halves).unique(["user", "item"], maintain_order=True).select(columns)
    with pytest.raises(at.InputError, match="are rows of the log"):
        at.evaluate(everything, "popularity", test=everything[::7], repeats=repeats)


def test_a_few_rows_of_the_log_are_taken_out_of_the_test(halves):
    early, late = halves
    result = at.evaluate(early, "buy-again", test=pl.concat([late, early[:50]]), repeats=True)
    assert ndcg(result) == ndcg(at.evaluate(early, "buy-again", test=late, repeats=True))
    assert "Rows left out of the test: 50 (a row of the log)." in result.notes


def test_a_test_before_the_training_is_said_first(halves):
    early, late = halves
    result = at.evaluate(late, "hybrid", test=early)
    assert result.decisions["accuracy"].verdict == "undecided"
    backwards = result.answers.row(0, named=True)
    assert backwards["answer"].startswith("The test lies before the training")
    assert backwards["verdict"] == "caution"
    assert at.evaluate(early, "hybrid", test=late).answers["answer"][0].startswith("Yes")


@pytest.fixture(scope="module")
def lists(halves):
    return at.recommend(halves[0], "hybrid")


def scored(halves, lists):
    return ndcg(at.evaluate(halves[0], test=halves[1], lists=lists))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_our_own_files_score_as_the_table_does(halves, lists, tmp_path, suffix):
    assert scored(halves, lists.save(tmp_path / f"lists.{suffix}")) == scored(halves, lists)


@pytest.mark.parametrize(
    "names", [{"rank": "rec_rank", "score": "model_score"}, {"rank": "Rank in list"}]
)
def test_lists_that_are_sorted_by_item_are_taken_by_rank(halves, lists, names):
    table = lists.summary.select("user", "item", *names).rename(names).sort("item")
    assert scored(halves, table) == scored(halves, lists)


def test_a_row_a_user_holds_a_whole_list(halves, lists):
    table = lists.summary.group_by("user").agg(items="item")
    assert scored(halves, table) == scored(halves, lists)


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"a": "rank", "b": "score"},
        {"rec_rank": "rank", "sales_rank": pl.col("item").hash() % 99},
    ],
)
def test_lists_whose_order_is_not_clear_are_refused(halves, lists, columns):
    table = lists.summary.select("user", "item", **columns).sort("user", "item")
    with pytest.raises(at.InputError, match="rank or score"):
        scored(halves, table)


def test_several_systems_stand_side_by_side(halves, lists, shell):
    at.write(halves[0], "early.csv"), at.write(halves[1], "late.csv")
    popular = at.recommend(halves[0], "popularity")
    lists.save("a.csv"), popular.save("b.csv")
    line = "aftertaste evaluate early.csv --test late.csv --lists a.csv --lists b.csv --json"
    rows = json.loads(shell(f"{line} -o page.html")[1])["summary"]
    assert [row["method"] for row in rows] == ["a.csv", "b.csv"] and Path("page.html").exists()
    alone = [*scored(halves, lists), *scored(halves, popular)]
    np.testing.assert_allclose([row["ndcg"] for row in rows], alone)
    assert scored(halves, {"ours": lists, "theirs": popular}) == alone


def test_a_condition_on_users_attributes_holds_for_the_test(halves):
    early, late = halves
    even = pl.col("user").hash() % 2 == 0
    users = early.select("user").unique().with_columns(even=even)
    log = at.read(early, user_attributes=users, where="even=true")
    found, expected = (at.evaluate(log, "popularity", test=x) for x in (late, late.filter(even)))
    assert ndcg(found) == ndcg(expected)


@pytest.mark.parametrize("times", ["dropped", "rounded"])
def test_a_test_inside_a_log_with_repeats_is_refused_without_its_exact_times(halves, times):
    early, _ = halves
    log = pl.concat([early, early[::3].with_columns(pl.col("time").dt.offset_by("1d"))])
    test = early[::7].with_columns(pl.col("time").dt.truncate("1d"))
    with pytest.raises(at.InputError, match="are rows of the log"):
        at.evaluate(log, "popularity", test=test.drop("time") if times == "dropped" else test)


def test_a_test_without_users_is_refused(halves):
    with pytest.raises(at.InputError, match="names no user"):
        at.evaluate(halves[0], "popularity", test=halves[1].drop("user"))


def test_an_items_own_rating_does_not_order_the_lists(halves, lists):
    early, late = halves
    columns = {"rating": pl.col("item").hash() % 5, "score": -pl.col("rank")}
    rated = lists.summary.select("user", "item", **columns)
    found, expected = (at.evaluate(early, test=late, lists=x) for x in (rated, lists))
    assert ndcg(found) == ndcg(expected)
