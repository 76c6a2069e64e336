"""What every recommender must do."""

from importlib.util import find_spec

import numpy as np
import pytest

import aftertaste as at
from aftertaste.recommenders.methods import resolve
from aftertaste.recommenders.models.builtin import BUILT_IN
from tests.logs import make_log

_IMPLICIT = pytest.mark.skipif(not find_spec("implicit"), reason="needs the extra `implicit`")
METHODS = [
    *BUILT_IN,
    "auto(ndcg)",
    *(pytest.param(m, marks=_IMPLICIT) for m in ("als", "bpr")),
]

pytestmark = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def log():
    return at.planted(users=300, items=150, events=7000, taste=0.7, groups=4, popularity=1.0)


def scores(method, train, users):
    model = resolve(method).build()
    assert isinstance(model, at.Recommender)
    model.fit(train)
    return np.asarray(model.score(np.array(users, np.int32)))


def test_everybody_gets_numbers_and_an_unseen_item_is_never_favoured(method, log):
    found = scores(method, log.take((log.user != 0) & (log.item != 0)), range(20))
    assert found.shape == (20, log.n_items)
    assert not np.isnan(found).any()
    assert np.all(found[:, :1] <= found)


def test_a_users_scores_do_not_depend_on_the_batch(method, log):
    alone, together = scores(method, log, [7]), scores(method, log, [9, 7, 3])
    np.testing.assert_allclose(alone[0], together[1], rtol=1e-4, atol=1e-5)


def test_it_beats_chance_on_any_number_of_threads(method, log):
    one, two = (at.evaluate(log, method, jobs=jobs, split="random").summary for jobs in (1, 2))
    assert one.equals(two)
    assert one["ranking_score_high"].item() < 0.5


def test_lists_are_the_best_new_items(method, log):
    found, own = scores(method, log, [5])[0], log.item[log.user == 5]
    listed = at.recommend(log, method, k=5, repeats=False, users=log.user_ids[5]).summary["item"]
    items = [log.item_ids.index_of(item) for item in listed]
    np.testing.assert_allclose(found[items], -np.sort(-np.delete(found, own))[:5], rtol=1e-4)


def test_one_event_is_enough_to_fit(method):
    assert scores(method, make_log([0], [0], seconds=[0]), [0]).shape == (1, 1)
