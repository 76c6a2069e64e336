import numpy as np
import polars as pl
import pytest

import aftertaste as at
from tests.logs import make_log

TRAIN, TEST = make_log("aabbcc", "xyxzxw"), make_log("aabc", "zwyy")


def scored(rows, k=2, columns=("user", "item"), **options):
    lists = pl.DataFrame([tuple(row) for row in rows], list(columns), orient="row")
    return at.evaluate(TRAIN, test=TEST, lists=lists, k=k, **options)


def test_a_models_own_lists_score_as_the_model_does():
    log = at.planted(users=150, items=200, events=4000, taste=0.6)
    train, test = (log.take((log.time < np.median(log.time)) == early) for early in (True, False))
    test = test.take(train.links.user_degrees[test.user] > 0)
    lists = at.recommend(train, "mass-diffusion", k=10)
    summary = at.evaluate(train, "mass-diffusion", test=test, lists=lists).summary
    model, given = summary["ndcg", "recall", "hit_rate", "personalisation", "coverage"].rows()
    assert given == pytest.approx(model, abs=1e-3)
    assert summary["method"][1] == "lists" and summary["ranking_score"][1] is None


def test_a_case_worked_by_hand():
    # a's own x is passed over. The unknown q pushes b's y to second place. c has no list.
    result = scored(["ax", "az", "aw", "bq", "by", "dx"])
    second = 1 / np.log2(3)
    assert result.summary["ndcg", "recall"].row(0) == pytest.approx(((1 + second) / 3, 2 / 3))
    assert [note.partition(": ")[2][:2] for note in result.notes[1:4]] == ["1."] * 3


def test_under_repeats_own_items_keep_their_places():
    assert scored(["ax", "az", "aw"], repeats=True).summary["recall"][0] == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("column", "values"), [("rank", [10, 9]), (" Position", ["2", "1"]), ("Score", [0.1, 0.9])]
)
def test_ranks_and_scores_put_the_rows_in_order(column, values):
    rows = [("b", "w", values[0]), ("b", "y", values[1])]
    assert scored(rows, 1, ("user_id", "item_id", column)).summary["recall"][0] == 1 / 3


def test_a_third_column_of_unknown_meaning_must_not_contradict_the_rows():
    columns = "user", "item", "x"
    assert scored([("b", "y", 9), ("b", "w", 1)], 1, columns).summary["recall"][0] == 1 / 3
    with pytest.raises(at.InputError, match="rank or score"):
        scored([("a", "z", 1), ("a", "w", 9), ("b", "y", 9), ("b", "w", 1)], 1, columns)


def test_columns_may_have_the_logs_own_names():
    named = {"user": "who", "item": "what"}
    log = at.read(TRAIN.to_frame().rename(named), **named)
    lists = pl.DataFrame({"what": ["y"], "who": ["b"]})
    assert at.evaluate(log, test=TEST, lists=lists, k=1).summary["recall"][0] == 1 / 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["xa", "xb"], "No user"),
        (["aq", "ar"], "no item of the log"),
        (["az", "az"], "twice"),
        (["az", "by"], "longest list"),
        ([("a", "z"), ("a", "w"), (None, "y")], "row 3"),
    ],
)
def test_lists_that_cannot_be_meant_are_refused(rows, message):
    with pytest.raises(at.InputError, match=message):
        scored(rows)
