import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.recommenders.methods import resolve
from aftertaste.recommenders.operators.ridge import ease_weights
from aftertaste.recommenders.operators.tiles import untiled
from tests.logs import small_logs
from tests.naive import recommenders as naive


def scores(method, log):
    model = resolve(method).build()
    model.fit(log)
    return model.score(np.arange(log.n_users, dtype=np.int32))


@given(small_logs(min_events=2), st.sampled_from([(12, 0.25, 0.25), (0.5, 0, 0)]))
def test_ease_is_a_ridge_regression_for_each_item(log, parameters):
    train = log.take(slice(1, None))
    expected = naive.ease(train, *parameters)
    np.testing.assert_allclose(scores(f"ease{parameters}", train), expected, atol=1e-5)


@pytest.mark.parametrize("ridge", [2, 0.01], ids=["single precision", "double precision"])
@pytest.mark.parametrize("users", [30, 120])
def test_ease_over_several_tiles_with_few_users_or_many(users, ridge):
    log = at.planted(users=users, items=70, events=700)
    expected = naive.ease(log, ridge, 0.25, 0.25)
    np.testing.assert_allclose(scores(f"ease({ridge})", log), expected, atol=1e-5)


def test_ease_inverts_a_singular_gram_matrix_under_the_least_ridge():
    links = at.planted(users=50, items=70, events=700).links
    matrix = links.matrix().toarray().astype(float) / 3
    gram = matrix.T @ matrix
    inverse = np.linalg.inv(gram + 1e-6 * gram.diagonal().mean() * np.eye(len(gram)))
    tiles = ease_weights(links, np.ones(links.n_users), np.full(len(gram), 1 / 3), 1e-6)
    expected = np.eye(len(gram)) - inverse / inverse.diagonal()
    np.testing.assert_allclose(untiled(tiles, *gram.shape), expected, atol=1e-4)


def test_ease_refuses_a_catalogue_that_cannot_fit():
    with pytest.raises(at.InputError, match="`k_core"):
        at.evaluate(at.planted(), "ease", memory_limit="5MB")


@given(small_logs())
def test_recency_is_the_hybrid_on_a_fading_resource(log):
    expected = naive.scores(log, "hybrid", 0.4, naive.recent_resource(log, 1.5, 0.01))
    found = scores("recency(1.5, 0.4, 0.01)", log)
    np.testing.assert_allclose(found, expected.astype(float), rtol=1e-5)


def test_recency_needs_an_order():
    with pytest.raises(at.Unsupported, match="order"):
        at.evaluate(at.read(at.planted().matrix()), "recency", split="random")


def test_recency_triples_mass_diffusion_on_the_next_item(ml1m):
    result = at.evaluate(ml1m, ["mass-diffusion", "recency"], split="leave-last-out", splits=5)
    plain, recent = result.summary["ndcg"]
    assert plain == pytest.approx(0.026, abs=0.002)
    assert recent >= 3 * plain


def test_mass_diffusion_agrees_with_similaripys_untruncated_p3alpha():
    similaripy = pytest.importorskip("similaripy")
    log = at.planted(users=200, items=150, events=4000, taste=0.4)
    matrix = log.matrix().astype(np.float32)
    walks = similaripy.p3alpha(matrix.T.tocsr(), alpha=1, k=log.n_items, verbose=False)
    expected = matrix @ walks.toarray()
    np.testing.assert_allclose(scores("mass-diffusion", log), expected, rtol=1e-4, atol=1e-7)
