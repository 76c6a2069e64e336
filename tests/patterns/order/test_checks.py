"""The rules that turn an effect into a verdict, on numbers chosen for each."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.inference.estimates import Estimate
from aftertaste.inference.verdicts import holm
from aftertaste.patterns.order.analysis import _tests, find_order
from aftertaste.patterns.order.checks import Checks
from aftertaste.patterns.order.comparisons import Outcomes
from aftertaste.patterns.order.predictors import Predictor
from aftertaste.patterns.order.scales import Covariates, scales_of
from aftertaste.runtime.streams import generator
from tests.logs import make_log


def points(value, error=0.01):
    return Estimate(value / 100, error / 100, 500)


EFFECT = points(10)
CLEAN = Checks(EFFECT, 0.01, {"date": points(0)}, Estimate(0.5, 0.001, 500), EFFECT, EFFECT)


@pytest.mark.parametrize(
    ("changes", "passes", "explanation"),
    [
        ({}, True, None),
        ({"controls": {"date": points(8.9)}}, True, "date"),
        ({"controls": {"date": points(9.1)}}, False, "date"),
        ({"controls": {"experience": points(4.8), "place": points(4.7)}}, True, None),
        ({"controls": {"date": points(4.8), "place": points(4.7)}}, False, None),
        ({"controls": {"date": points(3, error=4)}}, False, None),
        ({"ranked_share": Estimate(0.58, 0.001, 500)}, True, None),
        ({"ranked_share": Estimate(0.63, 0.001, 500)}, False, "sorting"),
        ({"ranked_share": Estimate(0.63, 0.1, 500)}, True, None),
        ({"without_items": points(3.4)}, True, None),
        ({"without_items": points(3.2)}, False, "items"),
        ({"without_users": points(3.2)}, False, "users"),
        ({"without_users": points(8, error=5)}, False, None),
    ],
)
def test_an_effect_of_ten_points_passes_or_fails_at_each_limit(changes, passes, explanation):
    checks = replace(CLEAN, **changes)
    assert checks.are_passed == passes
    assert checks.explanation == explanation


def test_only_a_fitted_predictor_has_its_variance_doubled():
    outcomes = Outcomes(np.array([3.0, 1, 2, 0]), np.ones(4), np.full(4, 10.0))
    errors = [
        Predictor(statistic, "item", None).effect(outcomes).standard_error
        for statistic in ("transition", "kind", "level")
    ]
    assert (np.array(errors) / outcomes.effect().standard_error) ** 2 == pytest.approx([2, 2, 1])


def test_p_values_are_corrected_for_the_number_of_predictors():
    random = np.random.default_rng(0)
    item = random.integers(40, size=1200)
    log = make_log((np.arange(1200) // 20).tolist(), item.tolist(), seconds=range(1200))
    covariates = Covariates({"price": random.random(40)[item]})
    tests = find_order(log, covariates, False, 0.05, 0).tests.drop_nulls("statistic")
    scales = scales_of(log, covariates, False, generator(0, "order", "units"))
    plain = [test.effect.p_value() for scale in scales for test in _tests(scale, 0)]
    assert tests["p_value"].to_list() == pytest.approx(holm(plain))
    assert min(holm(plain)) > min(plain)
