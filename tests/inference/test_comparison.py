import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aftertaste.inference.verdicts import Comparison, judge


def compared(observed, draws, band=0.02, **options):
    return Comparison("memory", "rating", "user", observed, np.array(draws, float), band, **options)


def literal_max_t(values):
    """Step-down max-T. One column a test; row 0 is the log."""
    scores = abs(values - values.mean(axis=0)) / values.std(axis=0)
    remaining, p_values, floor = list(np.argsort(-scores[0])), {}, 0
    while remaining:
        test = remaining[0]
        exceeding = sum(max(row[remaining]) >= scores[0, test] for row in scores)
        floor = p_values[test] = max(floor, exceeding / len(scores))
        remaining.pop(0)
    return [p_values[test] for test in sorted(p_values)]


@given(st.integers(0, 1000), st.integers(1, 6))
def test_max_t_matches_its_twin(seed, tests):
    values = np.random.default_rng(seed).normal(size=(20, tests))
    values[0] *= 2
    rows = judge([compared(column[0], column[1:]) for column in values.T], correction="max-t")
    assert rows["p_value"].to_list() == pytest.approx(literal_max_t(values))


def test_the_t_route_is_a_prediction_interval_with_holms_correction():
    draws = np.array([0.9, 1.0, 1.1, 1.05, 0.95])
    rows = judge([compared(1.5, draws), compared(1.2, draws)], correction="t")
    spread = draws.std(ddof=1) * np.sqrt(1 + 1 / 5)
    raw = 2 * stats.t.sf(np.array([0.5, 0.2]) / spread, 4)
    assert rows["p_value"].to_list() == pytest.approx([2 * raw[0], raw[1]])
    assert rows["null_high"][0] == pytest.approx(1 + stats.t.ppf(0.975, 4) * spread)


@pytest.mark.parametrize(("correction", "replicates"), [("max-t", 99), ("t", 5)])
def test_false_findings_stay_at_five_percent_over_many_tests(correction, replicates):
    random = np.random.default_rng(0)

    def finds_something():
        tests = [compared(random.normal(), random.normal(size=replicates), 0) for _ in range(6)]
        return "present" in judge(tests, correction=correction)["verdict"]

    assert 0.025 < np.mean([finds_something() for _ in range(600)]) < 0.075


@pytest.mark.parametrize(
    ("observed", "spread", "options", "verdict"),
    [
        (0.1, 0.005, {}, "present"),
        (-0.1, 0.005, {}, "present"),
        (0.01, 0.001, {}, "negligible"),  # beyond the null, and too small to matter
        (0.0, 0.05, {}, "undecided"),
        (0.0, 0.001, {"untestable": "Order is not recorded."}, "undecided"),
        (0.0, 0.0, {}, "negligible"),
        (np.nan, 0.001, {}, "undecided"),
    ],
)
def test_verdicts(observed, spread, options, verdict):
    draws = spread * stats.norm.ppf(np.arange(1, 100) / 100)
    rows = judge([compared(observed, draws, **options)], correction="max-t")
    assert rows["verdict"].item() == verdict


def test_a_relative_effect_is_a_share_of_the_null():
    row = judge([compared(55, [49, 50, 51], relative=True)], correction="t").row(0, named=True)
    assert row["effect"] == pytest.approx(0.1)
