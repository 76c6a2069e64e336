"""`auto`'s family `content`, and the items that only it can list."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import aftertaste as at
from aftertaste.recommenders.operators import terms
from aftertaste.recommenders.operators.rows import Profiles
from aftertaste.recommenders.operators.terms import TermIndex

ITEMS, KINDS, DAY = 6000, 300, 86_400
START = 1_700_000_000


def described(items, vectors=False):
    kind = np.asarray(items) % KINDS
    if vectors:
        points = np.random.default_rng(0).normal(size=(KINDS, 24))
        return pl.DataFrame({"item": items, "vector": points[kind].tolist()})
    return pl.DataFrame({"item": items, "title": [f"plain kind{x} thing" for x in kind]})


def simulated_shop(seed=0):
    """Each user keeps to one kind, whose items come out over time. Few are chosen twice."""
    random, rows = np.random.default_rng(seed), []
    for user in range(1200):
        for day in np.sort(random.choice(100, 5, replace=False)):
            item = user % KINDS + KINDS * random.integers(10 + day // 10)
            rows.append((user, item, START + DAY * day + user))
    return pl.DataFrame(rows, ["user", "item", "time"], orient="row").unique(
        ["user", "item"], keep="first", maintain_order=True
    )


EVENTS = simulated_shop()
NEW = list(range(ITEMS, ITEMS + KINDS))


def share_of_own_kind(lists):
    return (lists["item"] % KINDS == lists["user"] % KINDS).mean()


@pytest.fixture(scope="module", params=[False, True], ids=["titles", "vectors"])
def vectors(request):
    return request.param


@pytest.fixture(scope="module")
def model(vectors):
    return at.train(at.read(EVENTS, attributes=described(range(ITEMS), vectors)))


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 9))
def test_the_index_against_dense_products(seed, n_items, n_terms):
    random = np.random.default_rng(seed)
    dense = random.choice([0, 0, 0.25, 0.5], (n_items, n_terms)).astype(np.float32)
    index = TermIndex.of(csr_array(dense), random.integers(3, size=n_items), random.random(n_items))
    index.check()
    dense *= (dense > 0).sum(axis=0) > 1
    items = random.integers(-1, n_items, (3, 4), dtype=np.int32)
    candidates = random.integers(n_items, size=(3, 5), dtype=np.int32)
    own = dense[items] * (items >= 0)[..., None]
    expected = np.einsum("rct,rit->rci", dense[candidates], own)
    assert index.cosines(items, candidates) == pytest.approx(expected)
    weights = (items >= 0).ravel().astype(np.float32)
    rows = index.rows(Profiles(np.arange(4) * 4, items.ravel().clip(0), weights))
    assert rows.at(candidates, n_items) == pytest.approx(expected.sum(axis=2))


def test_a_common_term_reaches_best_sellers_and_new_items_in_turn(monkeypatch):
    monkeypatch.setattr(terms, "_LONGEST", 2)
    degrees, lots = np.array([1, 9, 0, 5, 0, 0]), np.array([0, 0, 0.1, 0, 0.9, 0.5])
    graph = TermIndex.of(csr_array(np.ones((6, 1), np.float32)), degrees, lots).graph
    assert graph.items[graph.indptr[6] :].tolist() == [1, 4, 3, 5]


def test_lists_follow_the_content_and_hold_items_without_events(model, vectors, tmp_path):
    lists = model.recommend()
    assert share_of_own_kind(lists) > 0.95 > 0.7 > share_of_own_kind(at.train(EVENTS).recommend())
    assert (~lists["item"].is_in(EVENTS["item"].implode())).mean() > 0.3
    because = lists.filter(reason="content")["because"]
    assert len(because) and (
        vectors or share_of_own_kind(lists.with_columns(item="because")) > 0.95
    )
    loaded = at.load_model(model.save(tmp_path / "shop.model"))
    assert loaded.recommend().equals(lists)


def test_new_items_are_seldom_listed_where_they_are_seldom_chosen():
    settled = EVENTS.with_columns(pl.col("item") % 10 + KINDS * (pl.col("item") // KINDS))
    log = at.read(settled, attributes=described(range(ITEMS + 5 * KINDS)))
    lists = at.train(log, repeats=False).recommend()
    assert (lists["item"] >= ITEMS).mean() < 0.02


def test_an_update_brings_new_items_on_their_merits(model, vectors):
    updated = model.update(EVENTS[-1:], attributes=described(NEW, vectors))
    assert share_of_own_kind(updated.recommend(1, candidates=NEW)) > 0.95


def test_an_update_without_attributes_lists_no_undescribed_item(model):
    updated = model.update(EVENTS[-1:], attributes=pl.DataFrame({"item": [-1], "colour": [None]}))
    assert -1 not in updated.recommend(100, users=range(20))["item"]


def test_an_update_follows_changed_attributes(model, vectors):
    shifted = described(range(1, ITEMS + 1), vectors).with_columns(item=pl.col("item") - 1)
    moved = pl.concat([described(range(KINDS * 19), vectors), shifted[KINDS * 19 :]])
    lists = model.update(EVENTS[-1:], attributes=moved).recommend(
        1, candidates=range(KINDS * 19, ITEMS)
    )
    assert share_of_own_kind(lists.with_columns(pl.col("item") + 1)) > 0.9


@pytest.mark.parametrize("options", [{"where": "user<600"}, {"k_core": 2}])
def test_items_that_a_filter_took_do_not_come_back_as_new(options):
    log = at.read(EVENTS, attributes=described(range(ITEMS)), **options)
    about = at.train(log, "auto(signals=content)").describe()
    assert any("since the log is filtered" in note for note in about.notes)
    assert f"{log.n_items:,} items" in repr(at.train(log, "auto(signals=content)"))


def test_advise_credits_content_unless_it_is_shuffled():
    titles = described(range(ITEMS))
    advice = at.advise(at.read(EVENTS, attributes=titles))
    assert "content" in advice.decisions["build"].about
    assert advice.tables["advised"]["unknown"][0] > 0.3
    assert "went to items that the model had no event of" in " ".join(str(advice).split())
    shuffled = titles.with_columns(pl.col("title").shuffle(0))
    steps = at.advise(at.read(EVENTS, attributes=shuffled)).summary
    assert steps.filter(step="content")["gain"].to_list() == [0]
