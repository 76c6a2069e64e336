from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import aftertaste as at
from tests.logs import make_log, small_logs
from tests.naive import sequences as naive

LOGS = small_logs(users=3, min_events=25)
SHORTEST = 6


def analysed(log, **options):
    assume(naive.histories(log, SHORTEST))
    return at.memory(log, min_events=SHORTEST, ties="file", replicates=2, jobs=1, **options)


def observed(result, statistic, series, null="user"):
    return result.summary.filter(statistic=statistic, series=series, null=null).row(0, named=True)


@given(LOGS, st.sampled_from(["rating", "quality", "residual"]), st.booleans())
def test_memory_and_durations_follow_their_definitions(log, name, paper):
    assume(np.ptp(log.rating) > 0 and log.n_users > 1 and log.n_items > 1)
    result = analysed(log, series=name, paper=paper, core=True)
    entries = {
        user: naive.series(log, events, name, paper)
        for user, events in naive.histories(log, SHORTEST).items()
    }
    assume(min(map(len, entries.values())) >= SHORTEST)
    expected = {user: naive.memory(own, paper) for user, own in entries.items()}
    found = dict(result.tables["user_memory"]["user", "memory"].drop_nulls().iter_rows())
    assert found == pytest.approx({u: m for u, m in expected.items() if m is not None}, abs=1e-6)
    runs = Counter(r for own in entries.values() for r in naive.durations([x for _, x in own]))
    durations = result.tables["durations"].filter(pl.col("count") > 0)
    assert dict(durations["duration", "count"].iter_rows()) == runs


@pytest.fixture(scope="module")
def small():
    log = at.planted(
        users=12, items=30, events=400, shortest=20, longest=60, returns=0.3, memory=0.4
    )
    return log, naive.histories(log, 20), at.memory(log, paper=True, min_events=20, ties="file")


def test_each_users_sessions_biases_and_pace(small):
    log, histories, result = small
    for row in result.tables["users"].to_dicts():
        events = histories[row["user"]]
        selecting, rating = naive.biases(log, events)
        gaps = np.diff(log.time[events]) / 1e9
        expected = {
            "events": len(events), "sessions": len(naive.sessions(log, events)),
            "sigma_ss": selecting.std(), "sigma_rs": rating.std(), "mean_gap": gaps.mean(),
            "burstiness": naive.burstiness(gaps),
        }  # fmt: skip
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_longer_lags_and_repeats(small):
    log, histories, result = small
    ratings = [log.rating[events] for events in histories.values()]
    for lag, found in (
        result.tables["lags"].filter(series="rating")["lag", "autocorrelation"].rows()
    ):
        each = [naive.correlation(list(zip(own, own[lag:], strict=False))) for own in ratings]
        assert found == pytest.approx(np.mean([m for m in each if m is not None]), abs=1e-6)
    shares = [np.mean(np.diff(log.item[events]) == 0) for events in histories.values()]
    assert observed(result, "repeats", "item")["observed"] == pytest.approx(np.mean(shares))


def test_the_null_is_that_of_every_order():
    ratings = [1, 5, 2, 4, 4, 3]
    log = make_log([0] * 6, range(6), ratings, range(6))
    every = [naive.correlation(list(pairwise(order))) for order in permutations(ratings)]
    result = at.memory(log, series="rating", core=True, min_events=6, replicates=4000)
    draws = result.tables["draws"]["value"]
    assert set(draws.round(5)) <= set(np.round(every, 5))
    assert draws.mean() == pytest.approx(np.mean(every), abs=4 * np.std(every) / 4000**0.5)


@pytest.mark.parametrize(
    ("name", "users", "rating", "quality", "sigmas"),
    [("ml100k", 364, 0.21023, 0.42963, [0.5095, 0.9911]),
     ("ml1m", 2945, 0.19754, 0.49762, [0.4707, 0.9707])],
)  # fmt: skip
def test_reference_values_under_the_papers_settings(request, name, users, rating, quality, sigmas):
    log = request.getfixturevalue(name)
    result = at.memory(log, series=["rating", "quality"], paper=True, ties="file", replicates=2)
    series = result.tables["series"]
    assert series["users"].to_list() == [users, users]
    assert series["memory"].to_list() == pytest.approx([rating, quality], abs=5e-6)
    assert result.tables["biases"]["sigma"].to_list() == pytest.approx(sigmas, abs=5e-5)
    if name == "ml100k":
        assert series["durations"].to_list() == [29_147, 23_851]
        assert series["long_share", "long_event_share"].row(1) == pytest.approx(
            (0.0486, 0.2962), abs=5e-5
        )


def test_reference_values_by_default(ml100k):
    result = at.memory(ml100k, series=["rating", "quality"], ties="file", core=True, replicates=2)
    assert result.tables["series"]["users"].to_list() == [943, 943]
    assert result.tables["series"]["memory"].to_list() == pytest.approx(
        [0.15866, 0.34275], abs=5e-6
    )


def test_threads_and_parts_change_nothing(tmp_path, monkeypatch):
    # As on a large log, there are several blocks, and the sample leaves users out.
    monkeypatch.setattr("aftertaste.papers.memory.passes.BLOCK_EVENTS", 12_500)
    monkeypatch.setattr("aftertaste.papers.memory.sampling._FEWEST_EVENTS", 20_000)
    log = at.planted(users=300, events=30_000, memory=0.2)
    one, two = (at.memory(log, replicates=5, jobs=jobs) for jobs in (1, 2))
    assert one.summary.equals(two.summary)
    for part in range(3):
        log.take(log.user % 3 == part).save(tmp_path / f"{part}.parquet")
    in_parts = at.memory(tmp_path, replicates=5, reading={})
    assert_frame_equal(in_parts.summary, one.summary, abs_tol=1e-9)


def test_order_inside_whole_days_is_not_called_negligible():
    result = at.memory(at.planted(resolution=86_400, memory=0.5), series="rating")
    within = observed(result, "memory", "rating", "session")
    assert within["verdict"] == "undecided"
    assert "not recorded" in within["note"]


def test_runs_within_a_category():
    kinds = [step // 5 % 3 for step in range(30)] * 20
    users = np.repeat(range(20), 30)
    log = make_log(users, [*range(30)] * 20, seconds=range(600), genre=[f"g{k}" for k in kinds])
    test = observed(at.memory(log, series="genre"), "same_category", "genre")
    assert (test["observed"], test["verdict"]) == (pytest.approx(24 / 29), "present")
    assert test["null_mean"] == pytest.approx(9 / 29, abs=0.01)


def priced(spell):
    events = at.planted(users=30, items=100, events=1200).to_frame()
    items = events["item"].unique().sort()
    prices = [spell(900.5 + 25 * number) for number in range(len(items))]
    return at.read(events, attributes=pl.DataFrame({"item": items, "price": prices}))


@pytest.mark.parametrize(
    "spell",
    ["{:,.2f}".format, "${}".format, " {}".format, lambda x: f"{x:.2f} €".replace(".", ",")],
)
def test_prices_are_numbers_however_they_are_typed(spell):
    typed, clean = (at.memory(priced(each), series="price", core=True) for each in (spell, float))
    assert_frame_equal(typed.summary, clean.summary)


def test_a_comma_that_may_mark_thousands_is_not_guessed():
    log = priced("{:,.0f}".format)
    with pytest.raises(at.InputError, match="'price' holds '1,"):
        at.memory(log, series="price")
    result = at.memory(log)
    assert "price" not in result.summary["series"]
    assert "thousands" in result.skipped["The series 'price'"]


def test_such_a_comma_is_found_in_a_later_part(tmp_path):
    for user, last in enumerate(["999", "1,000"]):
        prices = [*map(str, range(29)), last]
        part = {"user": [user] * 30, "item": range(30), "time": range(30), "price": prices}
        pl.DataFrame(part).write_parquet(tmp_path / f"{user}.parquet")
    with pytest.raises(at.InputError, match="'price' holds '1,000'"):
        at.memory(tmp_path, series="price", reading={})


@pytest.mark.parametrize("n", [2, 3])
def test_item_transitions(small, n):
    log, histories, result = small
    expected = naive.gram_rate([log.item[events] for events in histories.values()], n)
    assert observed(result, f"repeated_{n}grams", "item")["observed"] == pytest.approx(expected)


def test_anchoring_is_the_slope_without_item_and_session_effects():
    log = at.planted(users=60, items=60, events=1800, shortest=20, anchoring=0.5)
    result = at.memory(log, paper=True, min_events=20, ties="file", replicates=2)
    expected = naive.anchoring(log, naive.histories(log, 20).values())
    assert observed(result, "anchoring", "quality", "session")["observed"] == pytest.approx(
        expected, abs=0.005
    )


def test_qualities_that_are_all_noise_give_no_anchoring():
    logs = (at.rewire(at.planted(seed=seed, users=200, events=10_000)) for seed in range(6))
    results = (at.memory(log, nulls="session", replicates=9) for log in logs)
    slopes = [observed(each, "anchoring", "quality", "session")["effect"] for each in results]
    assert abs(np.mean(slopes)) < 0.035  # three standard errors; uncorrected, it is 0.08


def test_memory_across_sessions_is_that_of_session_means():
    ratings = np.random.default_rng(0).integers(1, 6, (8, 7, 3))
    events = np.arange(ratings.size)
    log = make_log(events // 21, events, ratings.ravel(), session=(events // 3).astype(str))
    expected = np.mean([naive.correlation(list(pairwise(own))) for own in ratings.mean(axis=2)])
    test = observed(at.memory(log, series="rating"), "memory", "rating", "session-order")
    assert test["observed"] == pytest.approx(expected, abs=1e-6)
