"""The rules that turn an edge into a verdict, on numbers chosen for each."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.inference.estimates import Estimate
from aftertaste.inference.verdicts import holm
from aftertaste.statistics.order.analysis import find_order
from aftertaste.statistics.order.cues import Cue, cues_of
from aftertaste.statistics.order.scales import Sequences, scales_of
from aftertaste.statistics.order.trials import Checks, Setting, Trial


def points(value, error=0.01):
    return Estimate(value / 100, error / 100, 500)


EDGE = points(10)
CUE = Cue("kind", "item", score=None)
CLEAN = Checks({"date": points(0)}, Estimate(0.5, 0.001, 500), EDGE, EDGE)


@pytest.mark.parametrize(
    ("changes", "passes", "explanation"),
    [
        ({}, True, None),
        ({"stand_ins": {"date": points(5.9)}}, True, "date"),
        ({"stand_ins": {"date": points(6.1)}}, False, "date"),
        ({"stand_ins": {"date": points(4.8), "community": points(4.7)}}, True, None),
        ({"stand_ins": {"date": points(4.8), "place": points(4.7)}}, False, None),
        ({"stand_ins": {"date": points(3, error=4)}}, False, None),
        ({"agreement": Estimate(0.58, 0.001, 500)}, True, None),
        ({"agreement": Estimate(0.63, 0.001, 500)}, False, "sorting"),
        ({"agreement": Estimate(0.63, 0.1, 500)}, True, None),
        ({"without_items": points(3.4)}, True, None),
        ({"without_items": points(3.2)}, False, "items"),
        ({"without_users": points(3.2)}, False, "users"),
        ({"without_users": points(8, error=5)}, False, None),
    ],
)
def test_an_edge_of_ten_points_passes_or_fails_at_each_limit(changes, passes, explanation):
    checks = replace(CLEAN, **changes)
    assert checks.are_passed(EDGE, CUE) == passes
    assert checks.explanation(EDGE) == explanation


def random_histories():
    random = np.random.default_rng(0)
    user, item = (
        np.arange(1200, dtype=np.int32) // 20,
        random.integers(40, size=1200, dtype=np.int32),
    )
    return Sequences(user, item, numbers={"price": random.random(40)[item]})


def test_only_a_learned_cue_has_its_variance_doubled():
    (scale,) = scales_of(random_histories(), np.random.default_rng(0))
    setting = Setting(scale, 0)
    trials = [Trial(setting, cue) for cue in cues_of(scale, setting.vectors)]
    factors = [
        (each.edge.standard_error / each.record.edge().standard_error) ** 2 for each in trials
    ]
    assert factors == pytest.approx([2, 2, 1])


def test_p_values_are_corrected_for_the_number_of_cues():
    order = find_order(random_histories(), 0.05, 0)
    edges = [record.edge() for record in order.records]
    learned = order.tests["statistic"].is_in(["transition", "kind"])
    plain = [
        replace(edge, standard_error=edge.standard_error * 2 ** (doubled / 2)).p_value()
        for edge, doubled in zip(edges, learned, strict=True)
    ]
    assert order.tests["p_value"].to_list() == pytest.approx(holm(plain))
    assert min(holm(plain)) > min(plain)
