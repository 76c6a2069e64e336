import numpy as np
import pytest
from scipy.optimize import minimize

import aftertaste as at
from aftertaste.evaluation import auto, blend
from aftertaste.recommenders.diffusion.model import Diffusion


@pytest.fixture(scope="module")
def log():
    return at.planted(users=500, items=900, events=15_000, taste=0.6)


def test_the_weights_minimise_the_logistic_loss():
    random = np.random.default_rng(0)
    differences = random.normal(0.3, 1, (4, 500)).astype(np.float32)
    weights = random.integers(1, 3, 500).astype(float)

    def loss(w):
        return np.average(np.logaddexp(0, -w @ differences), weights=weights) + 5e-5 * w @ w

    assert blend._logistic(differences, weights) == pytest.approx(
        minimize(loss, [0] * 4).x, abs=1e-3
    )


def test_the_dial_favours_niche_items(log):
    low, high = at.evaluate(log, ["auto(niche=1)", "auto(niche=8)"]).summary["niche_ranking_score"]
    assert high < low - 0.05


def test_a_large_catalogue_gets_a_diffusion(log, monkeypatch):
    monkeypatch.setattr(auto, "_MOST_EASE_ITEMS", 100)
    model = auto.Auto()
    model.fit(log)
    assert isinstance(model.model, Diffusion)


def test_the_published_split(data):
    train, test = (at.read(data / f"ml-100k/published-split-{p}.tsv") for p in ("train", "test"))
    found = at.evaluate(train, "auto", test=test).summary.row(0, named=True)
    assert found["ranking_score"] <= 0.080
    assert found["niche_ranking_score"] <= 0.36
