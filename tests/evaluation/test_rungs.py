"""The arithmetic of attribution, against formulas written out."""

import numpy as np
import pytest
from scipy import stats

from aftertaste.evaluation.attribution.rungs import Ablation, Decomposition
from aftertaste.inference.estimates import Observations

USERS, DRAWS = 60, 5


def step_interval(kept, destroyed):
    real = Observations(np.arange(USERS, dtype=np.int32), kept[0])
    rungs = Decomposition(real, np.zeros((1, USERS)), {"taste": Ablation(kept, destroyed)}, 1)
    row = rungs.steps()["taste"].columns()
    return row["value"], (row["high"] - row["low"]) / 2


def over_users(kept, destroyed):
    differences = (kept - destroyed).mean(axis=0)
    return stats.t.ppf(0.975, USERS - 1) * stats.sem(differences)


def over_draws(destroyed):
    """Where one more draw of the null would fall."""
    return stats.t.ppf(0.975, DRAWS - 1) * destroyed.mean(axis=1).std(ddof=1) * np.sqrt(1.2)


@pytest.mark.parametrize(("between_users", "between_draws"), [(1, 0.01), (0.01, 1)])
def test_a_step_takes_the_wider_of_its_two_intervals(between_users, between_draws):
    random = np.random.default_rng(0)
    kept = 3 + between_users * random.normal(size=(1, USERS))
    destroyed = np.ones((DRAWS, USERS)) + between_draws * random.normal(size=(DRAWS, 1))
    narrow, wide = sorted([over_users(kept, destroyed), over_draws(destroyed)])
    assert wide > 5 * narrow
    assert step_interval(kept, destroyed) == pytest.approx((kept.mean() - destroyed.mean(), wide))


def test_one_draw_leaves_the_interval_over_users():
    kept, destroyed = np.random.default_rng(0).random((2, 1, USERS))
    assert step_interval(kept, destroyed)[1] == pytest.approx(over_users(kept, destroyed))
