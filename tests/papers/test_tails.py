import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import aftertaste as at
from aftertaste.papers.tails.power_law import PowerLaw
from aftertaste.papers.tails.rivals import RIVALS
from aftertaste.reporting.findings.tail import findings
from tests.naive import tails as naive

pytestmark = pytest.mark.filterwarnings("error")


def row(result):
    return result.summary.row(0, named=True)


def ratios(result, column="normalised_ratio"):
    return dict(result.tables["ratios"].select("rival", column).iter_rows())


@pytest.fixture(scope="module")
def words(data):
    return np.loadtxt(data / "moby-dick" / "word-counts.txt")


@pytest.fixture(scope="module")
def moby(words):
    return at.fit_tail(words, replicates=999)


def test_moby_dick_matches_the_published_fit(moby):
    fit = row(moby)
    assert (fit["x_min"], fit["n_tail"], fit["verdict"]) == (7, 2958, "plausible")
    assert fit["alpha"] == pytest.approx(1.953, abs=5e-4)
    assert fit["ks"] == pytest.approx(0.00825, abs=5e-6)
    assert fit["p_value"] == pytest.approx(0.68, abs=0.04)
    # Published as 9.09. The geometric fit has a closed form, and powerlaw gives 9.14 too.
    assert ratios(moby)["geometric"] == pytest.approx(9.09, rel=0.01)


def test_the_published_lognormal_ratio_lies_short_of_the_maximum(words, moby):
    """The likelihood rises as μ falls, without end. The published 0.395 is on that ridge."""
    tail = words[words >= 7]

    def on_ridge(mu):
        def differences(sigma):
            rival = naive.rival_log_pmf("lognormal", {"mu": mu, "sigma": sigma}, 7, tail)
            return naive.log_pmf(row(moby)["alpha"], 7, tail) - rival

        best = optimize.minimize_scalar(lambda sigma: differences(sigma).sum(), bounds=(10, 100))
        return differences(best.x)

    early, late = on_ridge(-700), on_ridge(-1500)
    assert naive.normalised(early) > 0.395 > naive.normalised(late) > ratios(moby)["lognormal"]
    assert early.sum() > late.sum() > ratios(moby, "log_ratio")["lognormal"]
    assert ratios(moby, "favours")["lognormal"] == "neither"


@given(st.floats(1.01, 60), st.integers(1, 10**4), st.integers(0, 1000))
def test_survival_is_a_ratio_of_zeta_functions(alpha, x_min, beyond):
    x = np.array([x_min + beyond], float)
    mine = PowerLaw(float(x_min), alpha, 0, 0).survival(x)
    assert mine == pytest.approx(naive.survival(alpha, x_min, x), rel=1e-10, abs=0)


@given(st.integers(0, 1000), st.integers(20, 600), st.floats(0.5, 1.5))
def test_the_scan_agrees_with_a_literal_one(seed, size, sigma):
    values = np.ceil(np.random.default_rng(seed).lognormal(1, sigma, size))
    fit = row(at.fit_tail(values, rivals=(), replicates=0))
    assert (fit["x_min"], fit["alpha"], fit["ks"]) == pytest.approx(naive.fit(values), abs=1e-5)


def test_a_given_x_min_need_not_be_a_value():
    values = np.random.default_rng(0).geometric(0.2, 300) * 3
    fit = row(at.fit_tail(values, x_min=4, rivals=()))
    assert (fit["alpha"], fit["ks"]) == pytest.approx(naive.fit_from(values, 4), abs=1e-6)


@pytest.mark.parametrize("rival", RIVALS)
def test_each_rival_is_at_its_maximum_and_its_ratio_is_literal(rival):
    values = np.ceil(np.random.default_rng(1).lognormal(2, 1.5, 20_000))
    result = at.fit_tail(values, x_min=12, rivals=[rival], replicates=0)
    best = dict(result.tables["rival_parameters"].select("parameter", "value").iter_rows())
    tail = values[values >= 12]
    fitted = naive.rival_log_pmf(rival, best, 12, tail)
    differences = naive.log_pmf(row(result)["alpha"], 12, tail) - fitted
    assert ratios(result)[rival] == pytest.approx(naive.normalised(differences), rel=1e-6)
    for name, value in best.items():
        for nudged in (0.98 * value, 1.02 * value):
            assert naive.rival_log_pmf(rival, best | {name: nudged}, 12, tail).sum() < fitted.sum()


@pytest.mark.parametrize("alpha", [1.5, 3.5, 7])
def test_the_exponent_has_no_bound(alpha):
    fit = row(at.fit_tail(np.random.default_rng(2).zipf(alpha, 200_000), x_min=1, replicates=0))
    assert abs(fit["alpha"] - alpha) < 3 * fit["alpha_error"] < 0.02 * alpha


def test_true_power_laws_are_rejected_at_the_stated_rate():
    random = np.random.default_rng(3)
    fits = [
        at.fit_tail(random.zipf(2.2, 1000), rivals=(), replicates=19, seed=seed)
        for seed in range(100)
    ]
    p_values = np.array([row(fit)["p_value"] for fit in fits])
    assert 0.03 <= (p_values <= 0.1).mean() <= 0.18
    assert 0.44 < p_values.mean() < 0.62


def test_a_mixture_of_geometric_laws_is_not_taken_for_a_power_law():
    random = np.random.default_rng(4)
    values = random.geometric(np.where(random.random(50_000) < 0.9, 0.5, 0.05))
    assert row(at.fit_tail(values))["verdict"] != "plausible"
    result = at.fit_tail(values, x_min=1)
    assert row(result)["verdict"] == "rejected"
    assert min(ratios(result, "log_ratio").items(), key=lambda each: each[1])[0] == (
        "geometric-mixture"
    )
    assert next(findings(result)).answer.startswith("No")


def test_a_histogram_gives_the_same_as_its_values_for_any_jobs():
    values = np.random.default_rng(5).zipf(2, 5000)
    distinct, counts = np.unique(values, return_counts=True)
    counted = at.fit_tail([*distinct[::-1], 77_777], [*counts[::-1], 0], jobs=2)
    assert counted.summary.equals(at.fit_tail(values, jobs=1).summary)


@pytest.mark.parametrize(
    "histogram",
    [([1, 2], [1, 1]), ([1, 2], [10**9, 1]), ([1, 10**18], [3, 1]), (10**9 + np.arange(9), None)],
)
def test_extreme_histograms_give_a_result_that_can_be_shown(histogram):
    result = at.fit_tail(*histogram, replicates=19)
    assert row(result)["verdict"] != "plausible"
    assert np.isfinite(list(ratios(result).values())).all()
    assert result.to_json() and next(findings(result)).answer and at.plot(result).axes


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1, 2],), {}, "1 or more"),
        (([1.5, 2],), {}, "whole numbers"),
        (([1, np.nan],), {}, "whole numbers"),
        ((["a"],), {}, "numbers"),
        (([1, 2], [1]), {}, "one count for each"),
        (([],), {}, "two distinct"),
        (([4, 4],), {}, "two distinct"),
        (([1, 2, 3],), {"x_min": 3}, "Lower x_min"),
        (([1, 2, 3],), {"rivals": ["weibull"]}, "one of"),
    ],
)
def test_bad_input_gets_a_message(arguments, options, message):
    with pytest.raises(at.InputError, match=message):
        at.fit_tail(*arguments, **options)
