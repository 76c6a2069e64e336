import pytest

import aftertaste as at
from tests.logs import make_log

DAY = 86_400


def test_decayed_buy_again_halves_own_events_and_then_follows_popularity():
    days = [0, 0, 0, 20, 20, 20, 20]
    log = make_log("aaaabbc", "xxxyzwz", seconds=[DAY * (20_000 + day) for day in days])
    lists = at.train(log, "decayed-buy-again(10)", repeats=True).recommend(users="a")
    assert lists["item"].to_list() == ["y", "x", "z", "w"]
    assert lists["score"][:2].to_list() == pytest.approx([1, 0.75], abs=1e-5)


@pytest.mark.parametrize(("half_life", "best"), [(7, "new"), (70, "old")])
def test_recent_best_sellers_count_each_user_once_at_their_latest(half_life, best):
    items, days = ["old"] * 3 + ["new"] * 3, [0, 0, 0, 0, 14, 14]
    log = make_log("abcddd", items, seconds=[DAY * (20_000 + day) for day in days])
    model = at.train(log, f"recent-best-sellers({half_life})")
    assert model.recommend(1, users="stranger")["item"].item() == best
