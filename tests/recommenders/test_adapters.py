"""Run against the real libraries. Those that need PyTorch have their own scripts in `.ci`."""

import sys
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.recommenders import adapters
from aftertaste.recommenders.adapters import ALS, BPR, LensKit, RecTools, bert4rec, sasrec
from aftertaste.recommenders.methods import resolve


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


def rectools_model(name):
    pytest.importorskip("rectools")
    from rectools.models import EASEModel

    if name == "ease":
        return lambda seed=0: RecTools(EASEModel(regularization=50), seed=seed)
    small = {"n_blocks": 1, "n_factors": 16, "session_max_len": 20, "lr": 0.02, "batch_size": 32}
    make = (
        partial(sasrec, epochs=12)
        if name == "sasrec"
        else partial(bert4rec, epochs=40, mask_prob=0.5)
    )
    return partial(make, n_heads=1, **small)


MODELS = {
    **{f"rectools-{n}": partial(rectools_model, n) for n in ("ease", "sasrec", "bert4rec")},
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
    differences = at.evaluate(log, {name: MODELS[name]()}, split="random").tables["differences"]
    assert differences.filter(metric="ranking_score")["high"][0] < -0.05


@pytest.mark.parametrize("name", ["als", "bpr", "lenskit-mf", "rectools-bert4rec"])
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
    lists = at.recommend(log, make, k=5, repeats=False, users=log.user_ids[0]).summary
    assert lists["item"].to_list() == log.item_ids.gather(expected).to_list()


def test_lenskit_ranks_as_its_own_pipeline_does(log):
    model = MODELS["lenskit-knn"]()()
    from lenskit import recommend

    lists = at.recommend(log, model, k=5, repeats=False, users=log.user_ids[0]).summary
    model.fit(log)
    expected = recommend(model.pipeline, 0, 5).ids()
    assert lists["item"].to_list() == log.item_ids.gather(expected).to_list()


@pytest.mark.parametrize("distance", ["dot", "cosine"])
@pytest.mark.parametrize("name", ["rectools-sasrec", "rectools-bert4rec"])
def test_a_transformer_ranks_as_its_library_does(log, name, distance):
    model = MODELS[name]()(epochs=1, similarity_module_kwargs={"distance": distance})
    model.fit(log.take(np.random.default_rng(0).permutation(len(log))))
    users = np.array([9, 2, 5], np.int32)
    expected = model.fitted.recommend(users, model.dataset, 5, False)
    for user, found in zip(users, model.score(users), strict=True):
        own = expected[expected["user_id"] == user]
        assert np.argsort(-found)[:5].tolist() == own["item_id"].tolist()


def test_a_rectools_transformer_serves_a_session_as_it_does_a_known_user(log):
    model = at.train(log, partial(MODELS["rectools-sasrec"](), epochs=2), ties="file")
    own = log.to_frame().filter(user=log.users_of()[4]).sort("time", maintain_order=True)
    known = model.recommend(users=own["user"][0])["item"]
    assert model.recommend(histories=own["item"])["item"].equals(known)
    assert not model.recommend(histories=own["item"].reverse())["item"].equals(known)
    assert not resolve(MODELS["rectools-ease"]()).scores_histories


def counting_log(timed=True, users=120, items=20):
    """Each user's next item is the last plus one. Also, the item that each would choose next."""
    user, step = np.divmod(np.arange(users * 8), 8)
    events = pl.DataFrame({"user": user, "item": (user + step) % items})
    times = pl.Series(1_700_000_000 + 1000 * user + 60 * step)
    log = at.read(events.with_columns(timestamp=times) if timed else events)
    return log, (np.arange(users) + 8) % items


@pytest.mark.parametrize("timed", [True, False])
def test_rectools_hstu_sees_each_users_last_event(timed):
    pytest.importorskip("rectools")
    from rectools.models import HSTUModel

    log, following = counting_log(timed)
    small = {"n_blocks": 1, "n_heads": 1, "n_factors": 16, "session_max_len": 6, "batch_size": 32}
    model = RecTools(HSTUModel(epochs=15, lr=0.02, **small))
    found = scores(model, log)
    assert np.mean(found.argmax(axis=1) == following) > 0.95
    assert np.allclose(model.score(np.array([7, 3], np.int32)), found[[7, 3]], atol=1e-5)


class FakeTransformer:
    """As much of RecTools as the adapter calls. It predicts the last item it sees, plus one."""

    n_item_extra_tokens, recommend_batch_size, recommend_torch_device = 0, 1, None

    def __init__(self, add_unix_ts):
        self.add_unix_ts, self.data_preparator, self.lightning_model = add_unix_ts, self, self
        dot = SimpleNamespace(distance=SimpleNamespace(value="dot"))
        self.torch_model = SimpleNamespace(similarity_module=dot)

    def fit(self, events):
        self.items = np.unique(events["item_id"])

    def get_known_item_ids(self):
        return self.items

    def transform_dataset_u2i(self, events, users, context=None):
        import pandas as pd

        events = pd.concat([events, context]).sort_values("datetime", kind="stable")
        return SimpleNamespace(events=events, user_id_map=SimpleNamespace(external_ids=users))

    def get_dataloader_recommend(self, dataset, batch_size):
        sessions = dataset.events.groupby("user_id")["item_id"].agg(list)
        return [session[:-1] if self.add_unix_ts else session for session in sessions]

    def _get_user_item_embeddings(self, sessions, device):
        of_item = np.eye(len(self.items))
        of_user = of_item[[(int(session[-1]) + 1) % len(of_item) for session in sessions]]
        return FakeTensor(of_user), FakeTensor(of_item)


class FakeTensor:
    def __init__(self, array):
        self.numpy = lambda: array
        self.detach = self.cpu = lambda: self


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("reads_times", [True, False])
def test_a_transformer_that_reads_times_gets_a_row_for_the_request(monkeypatch, reads_times, timed):
    library = SimpleNamespace(
        ModelBase=FakeTransformer, Dataset=SimpleNamespace(construct=lambda events: events)
    )
    monkeypatch.setattr(adapters, "_library", lambda module: library)
    monkeypatch.setattr(adapters, "_seeded_torch", nullcontext)
    log, following = counting_log(timed)
    found = scores(RecTools(FakeTransformer(reads_times)), log)
    assert np.array_equal(found.argmax(axis=1), following)


def test_rectools_is_named_with_its_options_and_refuses_bad_ones():
    pytest.importorskip("rectools")
    assert resolve("sasrec(epochs=7, loss=gBCE)").build().model.epochs == 7
    with pytest.raises(at.InputError, match="depth"):
        resolve("sasrec(depth=3)")


def test_a_lenskit_model_can_be_attributed(log):
    summary = at.attribute(log, MODELS["lenskit-knn"](), replicates=3).summary
    assert summary.filter(metric="ranking_score", rung="taste")["step_high"][0] < -0.05


def test_a_bad_option_is_refused_at_once():
    pytest.importorskip("implicit")
    with pytest.raises(at.InputError, match="epochs"):
        ALS(epochs=3)


@pytest.mark.parametrize(
    ("module", "make", "extra"),
    [
        ("implicit.cpu.als", ALS, "implicit"),
        ("lenskit", lambda: LensKit(None), "lenskit"),
        ("rectools.models", sasrec, "rectools"),
    ],
)
def test_a_missing_library_names_its_extra(monkeypatch, module, make, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(at.InputError, match=rf"aftertaste\[{extra}\]"):
        make()
