from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.recommenders.models.ease import Ease
from tests.logs import make_log, small_logs
from tests.naive.reasons import contributions


@given(small_logs(), st.integers(1, 9), st.booleans(), st.sampled_from([None, 4]))
def test_lists_hold_the_best_items_and_the_reason_for_each(log, k, repeats, min_rating):
    events = log.to_frame()["user", "item", "rating"].rows()
    links = {(user, item) for user, item, rating in events if rating >= (min_rating or 0)}
    if not links:
        return
    barred = {event[:2] for event in events} - (links if repeats else set())
    options = {"k": k, "repeats": repeats, "min_rating": min_rating}
    lists = at.recommend(log, "hybrid(0.3)", explain=True, **options).summary
    for user in log.user_ids:
        rows = lists.filter(user=user)
        allowed = [item for item in log.item_ids if (user, item) not in barred]
        assert rows["rank"].to_list() == list(range(1, min(k, len(allowed)) + 1))
        assert rows["item"].n_unique() == len(rows) and set(rows["item"]) <= set(allowed)
        if not any(link[0] == user for link in links):
            assert set(rows["source"]) <= {"popular"}
            continue
        linked = [item for item in allowed if any(link[1] == item for link in links)]
        parts = {item: contributions(links, user, item, 0.3) for item in linked}
        scores = sorted((sum(parts.get(item, {}).values()) for item in allowed), reverse=True)
        assert rows["score"].to_list() == pytest.approx(scores[:k], rel=1e-5)
        for row in rows.filter(source="model").to_dicts():
            own = parts[row["item"]]
            assert own[row["because"]] == pytest.approx(max(own.values()), rel=1e-5)
            assert row["because_share"] * row["score"] == pytest.approx(max(own.values()), rel=1e-5)


def test_unknown_users_get_the_popular_list_marked_as_such():
    log = make_log(["7", "7", "b", "b", "c", "c", "d"], "xyyzyzw")
    result = at.recommend(log, "hybrid", k=2, users=["007", 7, "007", "d"])
    assert result.summary["user", "rank", "item", "source"].rows() == [
        ("007", 1, "y", "popular"), ("007", 2, "z", "popular"),
        ("7", 1, "z", "model"), ("7", 2, "w", "popular"),
        ("d", 1, "y", "popular"), ("d", 2, "z", "popular"),
    ]  # fmt: skip
    assert result.notes[0] == "Users with no known link, who get the popular list: 1."
    assert at.recommend(log, "hybrid", k=1, users="nobody").summary["item"].to_list() == ["y"]


def test_attributes_are_joined_and_never_replace_a_column():
    log = make_log("aab", "xyx")
    log = replace(log, item_attributes=pl.DataFrame({"title": ["X", "Y"], "rank": [8, 9]}))
    row = at.recommend(log, "hybrid", users="b").summary.row(0, named=True)
    assert (row["item"], row["rank"], row["title"], row["item_rank"]) == ("y", 1, "Y", 9)


def test_a_user_who_disliked_the_best_sellers_still_gets_a_full_list():
    items = np.arange(60)
    others = [(f"u{user}", item, 5) for user in range(60) for item in items[: user + 1]]
    critic = [("critic", item, 1) for item in items[:50]] + [("critic", 59, 5)]
    log = make_log(*zip(*others, *critic, strict=True))
    lists = at.recommend(log, "popularity", k=2, users="critic", min_rating=3).summary
    assert lists["item"].to_list() == ["50", "51"]


def test_buy_again_says_which_items_are_repeats():
    lists = at.recommend(make_log("aaabb", "xxyyz"), "buy-again", users="a", explain=True).summary
    assert lists["item", "reason", "because"].rows() == [
        ("x", "repeats", "x"), ("y", "repeats", "y"), ("z", "popularity", None),
    ]  # fmt: skip


def test_recency_gives_its_reasons_by_its_own_weights():
    log = make_log("aabbb", "xyxyz", seconds=[1, 2, 1, 2, 3])
    [row] = at.train(log, "recency(1, floor=1e-9)").recommend(users="a").to_dicts()
    assert (row["item"], row["because"]) == ("z", "y")
    assert row["because_share"] == pytest.approx(2 / 3)


def test_ease_names_the_own_item_with_the_largest_weight():
    log = at.planted(users=60, items=40, events=700, taste=0.7, groups=3)
    model = Ease(user=0)
    model.fit(log)
    own = np.unique(log.item[log.user == 0])
    one_each = replace(log.take(slice(len(own))), user=np.arange(len(own), dtype="i4"), item=own)
    terms = model.score_histories(one_each, one_each.user).clip(0)
    for row in (
        at.train(log, "ease(user=0)", repeats=False).recommend(3, users=log.user_ids[0]).to_dicts()
    ):
        given = terms[:, log.item_numbers([row["item"]])[0]]
        assert row["because"] == log.items_of(own)[int(given.argmax())]
        assert row["because_share"] == pytest.approx(given.max() / given.sum(), rel=1e-4)


def test_own_items_are_offered_where_choosing_again_is_common():
    again = make_log("aaaabb", "xxxyyz", seconds=range(6))
    result = at.recommend(again, "buy-again", k=1, users="a")
    assert result.summary["item"].to_list() == ["x"] and "33% of events" in result.notes[0]
    new = at.recommend(again, "buy-again", k=1, users="a", repeats=False)
    assert new.summary["item"].to_list() == ["z"] and not new.notes
    doubled_rows = make_log("aaaabb", "xxxyyz", seconds=[0, 0, 0, 3, 4, 5])
    assert not at.train(doubled_rows, "buy-again").settings["repeats"]


def test_a_page_names_users_only_when_asked(tmp_path):
    result = at.recommend(make_log(["Zoe", "Zoe", "Yann"], ["tea", "jam", "tea"]), "hybrid")
    page = result.save(tmp_path / "lists.html").read_text(encoding="utf-8")
    assert "1 different item, for 1 user" in page and "Yann" not in page
    assert "Yann" in result.save(tmp_path / "lists.html", show_users=True).read_text("utf-8")
