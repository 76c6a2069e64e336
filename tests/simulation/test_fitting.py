from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given

import aftertaste as at
from aftertaste.reporting.findings.models import findings
from aftertaste.simulation.comparison import _judged, compare_models
from aftertaste.simulation.rating_histories import MemorySummary
from benchmarks.models import halves, measure, misses
from tests.logs import make_log, small_logs

pytestmark = pytest.mark.filterwarnings("error")

MODELS = ("markov", "mood")


@pytest.fixture(scope="module")
def log():
    return at.planted(users=300, items=600, events=24_000, memory=0.5, mood=0.3)


@pytest.fixture(scope="module")
def models(log):
    return {"markov": at.fit(log, "markov"), "mood": at.fit(log)}


@pytest.fixture(scope="module")
def compared(log):
    return compare_models(log, jobs=1)


@pytest.mark.parametrize(
    ("name", "sigmas"), [("ml100k", (0.5095, 0.9911)), ("ml1m", (0.4707, 0.9707))]
)
def test_the_sigmas_match_the_reference(request, name, sigmas):
    model = at.fit(request.getfixturevalue(name), paper=True, ties="file")
    assert tuple(model.parameters.values()) == pytest.approx(sigmas, abs=5e-5)


def test_the_papers_model_misses_ml1m_as_the_reference_says(ml1m):
    summary = compare_models(ml1m, paper=True, ties="file").summary
    quality = summary.filter(model="markov", series="quality").row(0, named=True)
    assert (quality["simulated"], quality["ks"]) == pytest.approx((0.90, 0.25), abs=0.01)
    assert summary["verdict"].to_list() == ["misses", "misses", "fits", "fits"]


def test_mood_fitted_on_half_of_ml1m_fits_the_other_half(ml1m):
    fitted, held_out = halves(ml1m)
    simulated = at.fit(fitted, "mood").applied_to(held_out).simulate(seed=1)
    assert [abs(m) < 0.02 > ks for _, _, m, ks in misses(held_out, simulated)] == [True, True]


@pytest.mark.parametrize(
    "path",
    [
        "ml-100k/u.data",
        "ml-latest-small/ratings.csv",
        "movietweetings-100k/ratings.dat",
        "amazon/ratings-2014.csv",
    ],
)
def test_mood_fits_the_smaller_logs(data, path):
    verdicts = compare_models(at.read(data / path)).summary.filter(model="mood")["verdict"]
    assert verdicts.to_list() == ["fits", "fits"]


def test_moods_parameters_are_recovered_from_its_own_log(models):
    truth = {"quality_strength": 0.7, "quality_persistence": 0.8, "quality_carry_over": 0.5}
    found = at.fit(models["mood"].with_parameters(**truth).simulate(), "mood").parameters
    assert {name: found[name] for name in truth} == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_a_simulated_log_has_new_users_the_real_sizes_and_memory(log, models, name):
    simulated = models[name].simulate(seed=1)
    assert set(simulated.user_ids).isdisjoint(log.user_ids)
    assert sorted(np.bincount(simulated.user)) == sorted(np.bincount(log.user))
    assert np.isin(simulated.time, log.time).mean() < 0.01
    assert set(simulated.item_ids) <= set(log.item_ids) and len(simulated.links) == len(log)
    assert set(simulated.rating) == set(log.rating) and simulated.origin.simulated
    assert all(memory > 0.1 for memory, _ in measure(simulated).values())
    assert simulated.to_frame().equals(models[name].simulate(seed=1, jobs=1).to_frame())
    assert not simulated.to_frame().equals(models[name].simulate(seed=2).to_frame())


def test_the_default_model_is_mood_and_keeps_the_logs_memory(log, models):
    assert at.fit(log, paper=True).name == at.fit(log, per_user=True).name == "markov"
    assert all(abs(miss) < 0.03 for _, _, miss, _ in misses(log, models["mood"].simulate()))


def test_without_a_mood_nothing_of_the_real_order_is_left(models):
    simulated = models["mood"].with_parameters(quality_strength=0, rating_strength=0).simulate()
    assert all(abs(memory) < 0.04 for memory, _ in measure(simulated).values())


def test_the_order_of_tied_times_does_not_change_a_simulated_mood(log, models):
    hourly = replace(log, time=log.time // (3600 * 10**9) * (3600 * 10**9))
    simulated = models["mood"].applied_to(hourly).simulate()
    as_filed, at_random = (measure(simulated, ties=t)["quality"][0] for t in ("file", "random"))
    assert as_filed == pytest.approx(at_random, abs=0.015) and at_random > 0.2


@given(small_logs().filter(lambda small: len(set(small.rating)) > 1))
def test_mood_keeps_the_users_numbers_of_events_and_of_items(models, small):
    before, after = (
        sorted(zip(np.bincount(each.user), each.links.user_degrees, strict=True))
        for each in (small, models["mood"].applied_to(small).simulate())
    )
    assert before == after


def test_each_user_can_have_their_own_sigma(log):
    model = at.fit(log, per_user=True, min_events=60)
    own = model.tables["users"]
    assert (own["sigma_ss"].is_null().to_numpy() == (np.bincount(log.user) < 60)).all()
    wanted = np.where(own["events"] > 60, 0.1, 1.0)
    model = replace(model, tables={**model.tables, "users": own.with_columns(sigma_ss=wanted)})
    found = at.fit(model.simulate(), per_user=True, min_events=3).tables["users"]
    long, short = (found.filter((pl.col("events") > 60) == each) for each in (True, False))
    assert long["sigma_ss"].median() < short["sigma_ss"].median() / 2


def test_the_sweeps_run_from_strong_to_weak_memory(compared):
    for sweep in compared.tables["sweep"].partition_by("series"):
        assert sweep["sigma"].is_sorted() and sweep["memory"][1:].is_sorted(descending=True)
        assert sweep["memory"][0] > 0.7 and sweep["memory"][-1] < 0.1


@pytest.mark.parametrize(
    ("shift", "short", "verdict"),
    [(0.01, 5000, "fits"), (0.03, 5000, "undecided"), (-0.05, 5000, "misses"),
     (0.05, 5000, "misses"), (0, 5300, "undecided"), (0, 5400, "misses")],
)  # fmt: skip
def test_a_model_is_judged_by_its_miss_beyond_the_band_and_the_noise(shift, short, verdict):
    memories = np.tile([0.2, 0.4], 50)
    observed = MemorySummary(memories, np.array([0, 5000, 5000]))
    row = _judged(observed, MemorySummary(memories + shift, np.array([0, short, 10_000 - short])))
    figures = row["miss"], row["miss_noise"], row["ks"], row["ks_noise"]
    assert figures == pytest.approx((shift, 1.96 * 0.1 / 10, short / 10_000 - 0.5, 1.36 / 100))
    assert row["verdict"] == verdict


def test_the_comparison_does_not_depend_on_jobs(log, compared):
    assert compare_models(log, jobs=2).summary.equals(compared.summary)


def test_the_comparison_can_be_shown(compared):
    assert next(findings(compared)).answer.startswith("No")
    assert len(at.plot(compared).axes) == 4 and compared.to_json()


def test_missing_ratings_and_times_are_allowed(log):
    frame = log.to_frame().with_columns(pl.col("time").dt.epoch("s")).to_dict(as_series=False)
    frame["rating"][::7] = [np.nan] * len(frame["rating"][::7])
    frame["time"][::5] = [None] * len(frame["time"][::5])
    holed = make_log(*frame.values())
    for name in MODELS:
        simulated = at.fit(holed, name).simulate()
        assert len(simulated) == len(holed) and simulated.time.min() >= log.time.min()
        assert np.isnan(simulated.rating).mean() == pytest.approx((name == "mood") / 7, abs=0.01)
        assert measure(simulated)["quality"][0] > 0.1


def test_a_log_without_times_has_no_carry_over(log):
    parameters = compare_models(replace(log, time=None, order="file")).tables["parameters"]
    unknown = parameters.filter(pl.col("value").is_null())["parameter"]
    assert unknown.to_list() == ["quality_carry_over", "rating_carry_over"]


def test_a_tiny_log_gets_an_answer():
    tiny = make_log("aaabbb", "xyzzyx", [1, 3, 5, 4, 2, 2], range(6))
    result = compare_models(tiny, min_events=3)
    assert len(list(findings(result))) == 2 and at.plot(result).axes


@pytest.mark.parametrize("analyse", [at.fit, lambda log: at.fit(log, "markov"), compare_models])
def test_a_log_that_cannot_be_modelled_says_why(log, analyse):
    for unfit, message in [
        (replace(log, rating=None), "`rating"),
        (replace(log, time=None, order="none"), "order"),
        (replace(log, rating=np.full(len(log), 4.0)), "ratings that vary"),
        (log.take(np.arange(0)), "`min_events"),
        (log.take(np.arange(1)), "`min_events"),
        (log.take(log.user == np.bincount(log.user).argmax()), "share items"),
    ]:
        with pytest.raises(at.Unsupported, match=message):
            analyse(unfit)


def test_bad_options_are_refused(log, models):
    for call, message in [
        (lambda: at.fit(log, "arima"), "`model"),
        (lambda: at.fit(log, "mood", per_user=True), "`per_user"),
        (lambda: at.fit(log, min_events=0), "`min_events"),
        (lambda: models["mood"].simulate(seed=-1), "`seed"),
        (lambda: models["mood"].with_parameters(quality_strength=2), "from 0 to 1"),
        (lambda: models["markov"].with_parameters(sigma_ss=np.nan), "sigma_ss"),
        (lambda: models["markov"].with_parameters(sigma=1), "parameters are"),
    ]:
        with pytest.raises(at.InputError, match=message):
            call()
