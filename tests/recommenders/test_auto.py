import pytest

import aftertaste as at


@pytest.fixture(scope="module")
def log():
    return at.planted(users=500, items=900, events=15_000, taste=0.6)


def test_the_dial_favours_niche_items(log):
    low, high = at.evaluate(log, ["auto(niche=1)", "auto(niche=8)"]).summary["niche_ranking_score"]
    assert high < low - 0.05


def test_the_published_split(data):
    train, test = (at.read(data / f"ml-100k/published-split-{p}.tsv") for p in ("train", "test"))
    found = at.evaluate(train, "auto", test=test).summary.row(0, named=True)
    assert found["ranking_score"] <= 0.080
    assert found["niche_ranking_score"] <= 0.36
