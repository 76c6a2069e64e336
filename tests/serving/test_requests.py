"""What a trained model makes of users, new events, candidates and exclusions."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aftertaste as at
from tests.logs import make_log, small_logs


@pytest.fixture(scope="module")
def events():
    log = at.planted(users=80, items=60, events=1200, taste=0.6, groups=3)
    times = pl.from_epoch(pl.int_range(len(log)) * 3600 + 10**9)
    frame = pl.DataFrame({"user": log.user + 100, "item": log.item + 500})
    return frame.cast(pl.Int64).with_columns(time=times)


@pytest.fixture(scope="module")
def model(events):
    return at.train(events, "recency")


def items(table):
    return table["item"].to_list()


def history(events, user):
    return items(events.filter(user=user))


def test_ids_come_back_in_their_type(model):
    table = model.recommend(3, users=["101", 102.0, 7])
    assert table["user"].to_list() == [101] * 3 + [102] * 3 + [7] * 3
    assert table["item"].dtype == table["because"].dtype == pl.Int64
    assert table["reason"].to_list() == ["taste"] * 6 + ["popularity"] * 3


def test_one_users_list_is_the_one_among_everybodys(model):
    alone, together = model.recommend(users=105), model.recommend().filter(user=105)
    assert alone["item", "because"].equals(together["item", "because"])
    np.testing.assert_allclose(alone["because_share"], together["because_share"], rtol=1e-5)


def test_a_session_is_scored_as_a_known_user_with_those_events(model, events):
    known, own = items(model.recommend(users=103)), history(events, 103)
    stranger = events.filter(user=103).with_columns(user=9)
    for given_ in own, np.array(own), pl.Series(own), {9: own}, stranger, stranger.reverse():
        assert items(model.recommend(histories=given_)) == known
    assert items(model.recommend(histories=own[::-1])) != known
    several = model.recommend(histories=[own[:2], own, []])
    assert items(several.filter(user=1)) == known
    assert set(several.filter(user=2)["source"]) == {"popular"}


def test_a_numbered_session_is_not_the_user_with_that_number():
    model = at.train(pl.DataFrame({"user": [0, 0, 1, 1], "item": [5, 6, 5, 7]}), "hybrid")
    assert set(items(model.recommend(histories=[5]))) == {6, 7}
    visit = pl.LazyFrame({"session_id": [1], "item": [5]})
    assert set(model.recommend(histories=visit)["user", "item"].rows()) == {(1, 6), (1, 7)}


def test_new_events_follow_those_that_the_model_has(model, events):
    new = items(model.recommend(2, users=103))
    expected = items(model.recommend(histories=history(events, 103) + new))
    later = [events["time"].max() + timedelta(days=day) for day in (1, 2)]
    table = pl.DataFrame({"user": 103, "item": new, "time": later})
    assert items(model.recommend(histories={103: new})) == expected
    assert items(model.recommend(users=103, histories=new)) == expected
    assert items(model.recommend(histories=table)) == expected
    assert items(model.recommend(users=103, histories=table.clear())) != expected


def test_events_that_the_model_has_are_not_counted_twice(events):
    model = at.train(events, "buy-again", repeats=True)
    known, own = model.recommend(users=103), history(events, 103)
    assert model.recommend(histories=events.filter(user=103)).equals(known)
    assert model.recommend(histories={103: own}).equals(known)
    again = model.recommend(histories={103: [own[0]] * len(own)})
    assert int(again["score"][0]) == own.count(own[0]) + len(own)


def test_unknown_items_are_left_out_of_new_events(model):
    assert model.recommend(histories=[501, "new"]).equals(model.recommend(histories=[501]))
    assert "lacks: 1." in at.recommend(model, histories=[501, "new"]).notes[0]


def test_a_new_low_rating_makes_no_link_and_bars_its_item():
    model = at.train(make_log("aabbc", "xyxzw", [5, 5, 5, 5, 5]), "hybrid", min_rating=3)
    new = pl.DataFrame({"user": "n", "item": ["x", "y"], "rating": [5, 1]})
    assert model.recommend(histories=new)["item", "source"].rows() == [
        ("z", "model"), ("w", "popular"),
    ]  # fmt: skip


@settings(max_examples=25)
@given(small_logs(), st.sampled_from(["buy-again", "hybrid", "ease"]), st.integers(0, 999))
def test_candidates_and_exclusions_only_strike_items_from_the_whole_list(log, method, seed):
    random, model = np.random.default_rng(seed), at.train(log, method)
    stock, banned = (log.item_ids.filter(random.random(log.n_items) < p) for p in (0.7, 0.2))
    whole = model.recommend(log.n_items).select("user", "item")
    kept = whole.filter(pl.col("item").is_in(set(stock) - set(banned)))
    found = model.recommend(2, candidates=stock, exclude=banned).select("user", "item")
    assert found.equals(kept.group_by("user", maintain_order=True).head(2))
    struck = whole.filter(random.random(len(whole)) < 0.6)
    kept = whole.join(struck, on=["user", "item"], how="anti", maintain_order="left")
    exclude = dict(struck.group_by("user").agg("item").rows())
    found = model.recommend(1, exclude=exclude).select("user", "item")
    assert found.equals(kept.group_by("user", maintain_order=True).head(1))


class Counts:
    def fit(self, log):
        self.matrix = log.matrix()

    def score(self, users):
        return (self.matrix[users] @ self.matrix.T @ self.matrix).toarray()


class CountsOfAnybody(Counts):
    def score_histories(self, histories, users):
        return (histories.matrix()[users] @ self.matrix.T @ self.matrix).toarray()


def test_a_model_sees_events_earliest_first_and_undated_new_ones_last():
    seen = []

    class Watched(CountsOfAnybody):
        def fit(self, log):
            super().fit(log)
            seen.append(log)

        def score_histories(self, histories, users):
            seen.append(histories)
            return super().score_histories(histories, users)

    model = at.train(make_log("aabb", "yxzw", seconds=[30, 10, 50, 60]), Watched)
    model.recommend(histories=make_log("aa", "wz", seconds=[40, 20]))
    model.recommend(histories={"a": ["z", "w"]})
    trained, _, undated = seen
    assert ["".join(log.items_of(log.item)) for log in seen] == ["xyzw", "xzyw", "xyzw"]
    assert ((undated.time - trained.time[0]) // 10**9).tolist() == [0, 20, 86_421, 86_422]


def test_an_external_model_serves_what_it_can(events, tmp_path):
    built_in, own = at.train(events, "item-cf"), at.train(events, Counts)
    assert items(own.recommend(users=[7, 104])) == items(built_in.recommend(users=[7, 104]))
    with pytest.raises(at.InputError, match="score_histories"):
        own.recommend(histories=[501])
    with pytest.raises(at.InputError, match="Counts cannot be saved"):
        own.save(tmp_path / "own.model")
    assert not list(tmp_path.iterdir())
    session = at.train(events, CountsOfAnybody).recommend(histories=[501, 502])
    assert items(session) == items(built_in.recommend(histories=[501, 502]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "`k`"),
        ({"users": []}, "names nobody"),
        ({"users": [[101]]}, "list of lists"),
        ({"candidates": ["tea"]}, "knows none"),
        ({"users": [101, 102], "histories": [501]}, "1 lists of items for 2 users"),
    ],
)
def test_a_bad_request_is_refused(model, options, message):
    with pytest.raises(at.InputError, match=message):
        model.recommend(**options)


def test_nothing_in_stock_gives_an_empty_table(model):
    assert model.recommend(candidates=[]).equals(model.recommend(users=101).clear())


def test_a_trained_model_takes_no_option_of_training(model):
    with pytest.raises(at.InputError, match="trained already"):
        at.recommend(model, "hybrid")
