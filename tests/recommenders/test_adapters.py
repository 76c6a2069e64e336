"""Run against the real libraries. LensKit's tests skip without it: `.ci/lenskit` runs them."""

import sys

import numpy as np
import pytest

import aftertaste as at
from aftertaste.recommenders.models.adapters import ALS, BPR, LensKit


def implicit_model(adapter):
    pytest.importorskip("implicit")
    return lambda seed=0: adapter(8, seed=seed)


def lenskit_model(name):
    pytest.importorskip("lenskit")
    from lenskit.als import ImplicitMFScorer
    from lenskit.knn import ItemKNNScorer

    if name == "knn":
        return lambda seed=0: LensKit(ItemKNNScorer(feedback="implicit"), seed=seed)
    return lambda seed=0: LensKit(ImplicitMFScorer(embedding_size=8, weight=5), seed=seed)


MODELS = {
    "als": lambda: implicit_model(ALS),
    "bpr": lambda: implicit_model(
        lambda factors, seed: BPR(factors, seed=seed, learning_rate=0.05)
    ),
    "lenskit-knn": lambda: lenskit_model("knn"),
    "lenskit-mf": lambda: lenskit_model("mf"),
}


@pytest.fixture(scope="module")
def log():
    return at.planted(users=200, items=200, events=5000, taste=0.8, groups=4, returns=0.1)


def scores(model, log):
    model.fit(log)
    return model.score(np.arange(log.n_users, dtype=np.int32))


@pytest.mark.parametrize("name", MODELS)
def test_it_finds_planted_taste(log, name):
    differences = at.evaluate(log, {name: MODELS[name]()}).tables["differences"]
    assert differences.filter(metric="ranking_score")["high"][0] < -0.05


@pytest.mark.parametrize("name", ["als", "bpr", "lenskit-mf"])
def test_the_seed_decides_the_scores(log, name):
    make = MODELS[name]()
    first = scores(make(), log)
    assert np.array_equal(first, scores(make(), log))
    assert not np.array_equal(first, scores(make(seed=1), log))


@pytest.mark.parametrize("name", MODELS)
def test_unseen_items_come_last_and_unseen_users_get_scores(log, name):
    found = scores(MODELS[name]()(), log.take((log.item != 3) & (log.user != 5)))
    assert found.shape == (log.n_users, log.n_items)
    assert not np.isnan(found).any()
    assert np.isneginf(found[:, 3]).all()


def test_als_ranks_as_implicit_itself_does(log):
    make = MODELS["als"]()
    from scipy.sparse import csr_matrix

    own, matrix = make()._model(), csr_matrix(log.matrix())
    own.fit(matrix, show_progress=False)
    expected, _ = own.recommend(0, matrix[0], N=5)
    lists = at.recommend(log, make, k=5, users=log.user_ids[0]).summary
    assert lists["item"].to_list() == log.item_ids.gather(expected).to_list()


def test_lenskit_ranks_as_its_own_pipeline_does(log):
    model = MODELS["lenskit-knn"]()()
    from lenskit import recommend

    lists = at.recommend(log, model, k=5, users=log.user_ids[0]).summary
    model.fit(log)
    expected = recommend(model.pipeline, 0, 5).ids()
    assert lists["item"].to_list() == log.item_ids.gather(expected).to_list()


def test_a_lenskit_model_can_be_attributed(log):
    summary = at.attribute(log, MODELS["lenskit-knn"](), replicates=3).summary
    assert summary.filter(metric="ranking_score", rung="taste")["step_high"][0] < -0.05


def test_a_bad_option_is_refused_at_once():
    pytest.importorskip("implicit")
    with pytest.raises(at.InputError, match="epochs"):
        ALS(epochs=3)


@pytest.mark.parametrize(
    ("module", "make", "extra"),
    [("implicit.cpu.als", ALS, "implicit"), ("lenskit", lambda: LensKit(None), "lenskit")],
)
def test_a_missing_library_names_its_extra(monkeypatch, module, make, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(at.InputError, match=rf"aftertaste\[{extra}\]"):
        make()
