import numpy as np
import pytest
from scipy import stats

from aftertaste.inference.estimates import Estimate, cluster_sums, weighted_sum
from aftertaste.inference.verdicts import verdicts
from aftertaste.log.sampling import sample_users

VALUES = np.array([0.3, 1.9, np.nan, 1.1, 0.2, 4.0])
GIVEN = VALUES[~np.isnan(VALUES)]


@pytest.mark.parametrize(
    "estimate", [Estimate.of_mean(VALUES), Estimate.of_clusters(cluster_sums(VALUES))]
)
def test_a_mean_has_students_interval_and_test(estimate):
    expected = stats.ttest_1samp(GIVEN, 0)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert estimate.p_value() == pytest.approx(expected.pvalue)


def test_a_ratio_has_the_clustered_error_and_its_sums_add():
    weight = np.array([1.0, 4, 2, 1, 7])
    found = Estimate.of_clusters(
        cluster_sums(GIVEN[:2], weight[:2]) + cluster_sums(GIVEN[2:], weight[2:])
    )
    mean = GIVEN.sum() / weight.sum()
    error = np.sqrt(5 / 4 * np.square(GIVEN - mean * weight).sum()) / weight.sum()
    assert (found.value, found.standard_error) == pytest.approx((mean, error))
    assert found.degrees_of_freedom == 4


def test_a_difference_of_independent_means_is_welchs():
    other = np.array([2.0, 2.5, 3.1])
    found = weighted_sum([Estimate.of_mean(GIVEN), Estimate.of_mean(other)], [1, -1])
    expected = stats.ttest_ind(GIVEN, other, equal_var=False)
    assert found.value / found.standard_error == pytest.approx(expected.statistic)
    assert found.p_value() == pytest.approx(expected.pvalue)


def test_verdicts_use_the_estimates_own_degrees_of_freedom():
    rows = verdicts([Estimate(3, 1, 2), Estimate(), Estimate(-3, 1, 200)], [0.1] * 3, 0.05)
    assert rows["p_value"].to_list() == pytest.approx(
        [2 * stats.t.sf(3, 2), None, 4 * stats.t.sf(3, 200)]
    )
    assert rows["verdict"].to_list() == ["undecided", "undecided", "present"]


def test_a_sample_fills_its_size_and_holds_every_smaller_one():
    hashes = np.random.default_rng(0).integers(2**64, size=100, dtype=np.uint64)
    few, more = sample_users(hashes, 10, seed=1), sample_users(hashes, 61, 1, np.full(100, 2))
    assert (few.sum(), more.sum(), (few & more).sum()) == (10, 31, 10)
    assert sample_users(hashes[::-1], 10, seed=1)[::-1].tolist() == few.tolist()
    assert sample_users(hashes, 10, seed=2).tolist() != few.tolist()
