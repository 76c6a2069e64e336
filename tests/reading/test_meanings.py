"""What columns and values mean: guests, labels, "not rated", and rows that only look ordered."""

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.reporting.findings.describe import findings


def rated(counts, **options):
    ratings = np.repeat(list(counts), list(counts.values()))
    return at.read(
        {"user": np.arange(len(ratings)), "item": ratings * 0, "rating": ratings}, **options
    )


STARS = {1: 10, 2: 20, 3: 60, 4: 90, 5: 70}


@pytest.mark.parametrize(
    ("scale", "unrated"),
    [(STARS, {0: 200}), ({6: 9, 7: 9, 9: 9, 10: 9}, {0: 6}), (STARS, {-1: 1}), (STARS, {99: 3}),
     (STARS, {-999: 40, 0: 200}), ({-9.5: 5, 0: 9, 9: 5}, {99: 30}), ({0: 1, **STARS}, {}),
     ({-1: 50, 1: 50}, {}), ({0: 90, 1: 10}, {}), ({0: 500, 1: 90, 2: 30, 3: 9, 4: 2}, {}),
     ({40: 5, 75: 9, 99: 5}, {}), (dict.fromkeys(range(6), 50), {}), ({1: 3, 9: 5}, {}),
     ({20: 5, 60: 9, 100: 5}, {-99: 3}), ({4: 5, 12: 9, 20: 5}, {99: 3}), (STARS, {255: 9}),
     ({-100: 5, -99: 9, 80: 5}, {}), ({20: 5, 127: 9, 200: 5, 255: 5}, {})],
)  # fmt: skip
def test_values_off_the_scale_are_missing_ratings(scale, unrated):
    log = rated(scale | unrated)
    assert np.isnan(log.rating).sum() == sum(unrated.values())
    assert set(log.rating[~np.isnan(log.rating)]) == set(scale)


def test_a_zero_that_may_be_either_is_refused_with_both_cures():
    with pytest.raises(at.InputError, match="unrated=0"):
        rated({0: 40, **STARS})
    assert np.isnan(rated({0: 40, **STARS}, unrated=0).rating).sum() == 40
    assert not np.isnan(rated({0: 40, **STARS}, unrated="none").rating).any()


@pytest.mark.parametrize(
    ("counts", "is_rating"), [([24, 12, 4, 4, 4], True), ([60, 25, 9, 4, 1], False)]
)
def test_low_ratings_are_told_from_play_counts(read, counts, is_rating):
    values = np.repeat([1, 2, 3, 4, 5], counts)
    content = "".join(f"{n % 7},{n},{value}\n" for n, value in enumerate(values))
    if is_rating:
        assert read(content).rating.tolist() == values.tolist()
    else:
        with pytest.raises(at.InputError, match="no header"):
            read(content)


def test_what_was_shown_and_not_chosen_is_no_event():
    events = {"user": list("aabb"), "item": list("xyxy"), "label": [0, 1, 0, 0]}
    log = at.read(events)
    assert (len(log), sum(log.origin.left_out.values())) == (1, 3)
    assert len(at.read(events, where="label>=0")) == len(at.read(events, rating="label")) == 4
    assert len(at.read(events | {"label": ["EMI", "0", "Sony", "1"]})) == 4


@pytest.mark.parametrize("guest", ["NA", "guest", None, "-1"])
def test_each_session_of_a_guest_is_a_user(guest):
    users = [guest, guest, "73", guest, "73", guest]
    log = at.read({"user": users, "session": [1, 1, 2, 3, 4, 5], "item": list("xyxzyx")})
    assert log.user_ids.to_list() == ["73", "guest 1", "guest 3", "guest 5"]


def test_a_user_who_is_only_named_like_a_placeholder_stays_one():
    users = ["NA", "NA", "ann", "ann", "ann"]
    assert at.read({"user": users, "session": range(5), "item": list("xyxzy")}).n_users == 2


def test_a_missing_number_is_no_user():
    log = at.read({"user": ["1", "NA", "2", "NA"], "item": list("xyxz")})
    assert (log.n_users, log.origin.left_out) == (2, {"no user": 2})


def test_the_user_column_that_is_filled_is_taken():
    events = {"user_id": [None, None, "m"], "user_pseudo_id": list("abc"), "item_id": list("xyx")}
    assert at.read(events).origin.roles["user"] == "user_pseudo_id"


def test_sessions_are_users_only_where_no_column_could_be():
    events = {"session_id": [1, 1, 2, 2], "item": list("xyzx"), "price": [1, 2, 3, 1]}
    assert at.read(events).origin.roles["user"] == "session_id"
    with pytest.raises(at.InputError, match="`user`"):
        at.read(events | {"person": list("aabb")})


def test_usual_names():
    for user in "household_id", "Member_number":
        events = {user: [1], "Date": ["15-09-2020"], "itemDescription": ["tea 1"]}
        assert list(at.read(events).origin.roles.values()) == [user, "itemDescription", "Date"]


def unordered():
    random = np.random.default_rng(0)
    weights = 1 / np.arange(1, 201) ** 0.8
    sets = [random.choice(200, 20, replace=False, p=weights / weights.sum()) for _ in range(150)]
    items = np.concatenate([random.permutation(each) for each in sets])
    return pl.DataFrame({"user": np.repeat(np.arange(150), 20), "item": items}), random


def test_one_order_for_everybody_is_no_order():
    events, random = unordered()
    slot = pl.Series(random.permutation(200)[events["item"]])
    assert at.read(events).order == "file"
    assert at.read(events.sort("user", slot)).order == "none"
    assert at.read(events.sort("user", slot), file_order=True).order == "file"


def test_a_true_sequence_keeps_its_order():
    random = np.random.default_rng(0)
    cycle = random.permutation(30)
    items = cycle[(random.integers(30, size=(100, 1)) + np.arange(30)) % 30]
    assert at.read({"user": np.repeat(np.arange(100), 30), "item": items.ravel()}).order == "file"


def test_rows_that_are_nearly_sorted_by_a_value_have_no_order():
    events, random = unordered()
    events = events.with_columns(plays=random.random(len(events)))
    assert at.read(events).order == "file"
    two_runs = events.sort("user", pl.int_range(pl.len()) % 2, "plays")  # 18 steps of 19 rise
    assert at.read(two_runs).order == "none"


def test_baskets_are_no_fault_but_batches_are():
    baskets = np.arange(600) // 5
    events = {"user": baskets % 4, "item": np.arange(600) % 47, "time": 10**9 + 1000 * baskets}

    def cautions(table):
        return [each.short for each in findings(at.describe(table)) if each.verdict == "caution"]

    assert {"81% of consecutive events share a time.", "69% of events are repeats."} <= set(
        cautions(events)
    )
    assert not any("%" in short for short in cautions(events | {"basket_id": baskets}))
