import re
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import aftertaste as at
from aftertaste.patterns.taste import analysis
from aftertaste.patterns.taste.decision import TABLE, decide
from aftertaste.patterns.taste.table import Rates, tabulate
from aftertaste.reporting.analyses import findings
from aftertaste.reporting.findings import taste
from aftertaste.results.result import Result
from benchmarks.calibration.taste import headline, result
from benchmarks.mechanisms import MECHANISMS
from tests.logs import small_logs

EVENTS = 12_000


@pytest.mark.parametrize(
    ("name", "verdict", "words"),
    [
        ("weak-taste", "present", "earlier choices"),
        ("taste-in-ratings", "present", "in ratings"),
        ("taste-and-binges", "present", "allows for trends"),
        ("taste-among-news", "present", "allows for trends"),
        ("unordered-taste", "present", "has no order"),
        ("many-niches", "present", "has no real times"),
        ("taste-in-two-stores", "present", "strong"),
        ("passing-readers", None, "trends left in"),
        ("menus-by-hour", None, "trends left in"),
        ("weekly-timetable", None, "trends left in"),
        ("genre-each-visit", None, "Items do go together"),
        ("long-binges", None, "Items do go together"),
        ("restarting-chain", None, "Repeats"),
        ("heavy-users-dig-deeper", None, "coin"),
        ("sharp-and-careless-raters", None, "ratings"),
        ("anonymous-baskets", "undecided", "Items do go together"),
        ("paused-sessions", "undecided", "second visit"),
        ("first-and-last-step", "undecided", "Without the few items"),
        ("two-stores", "caution", "the column 'store'"),
        ("regional-shelves", "caution", "the column 'region'"),
        ("usual-store", "caution", "the column 'store'"),
        ("merged-sites", "caution", "break in the network (3 parts"),
    ],
)
def test_mechanisms_are_named_as_what_they_are(name, verdict, words):
    found = headline(MECHANISMS[name].log(EVENTS, seed=1))
    assert found.verdict in ([verdict] if verdict else ["negligible", "undecided"])
    assert words in found.answer
    assert ("trends left in" in found.answer) <= MECHANISMS[name].truth["trends"]


@pytest.mark.parametrize("column", ["session_id", "position"])
def test_sessions_without_times_cannot_show_taste(column):
    frame = MECHANISMS["anonymous-baskets"].frame(4000).drop("time")
    if column == "position":
        log = at.read(frame.with_columns(step=pl.int_range(pl.len()).over("user")))
    else:
        frame = MECHANISMS["favourite-genre"].frame(4000).rename({"user": column})
        log = at.read(frame, user=column)
    assert re.match("Cannot tell: .* visit.*Items do go together", headline(log).short)


def test_a_genre_column_does_not_explain_taste_away_unless_it_is_asked_to():
    frame = MECHANISMS["favourite-genre"].frame(EVENTS).with_columns(genre=pl.col("item") % 10)
    assert headline(at.read(frame)).verdict == "present"
    inside = headline(at.read(frame), strata="genre")
    assert inside.verdict != "present" and "inside each value of genre" in inside.answer


def test_structure_gives_this_headline_whatever_the_threshold_and_the_workers():
    log = at.planted(users=150, items=200, events=4000, taste=0.5, trends=0.2)
    expected = result(log)
    for options in ({"jobs": 1}, {"jobs": 3, "min_rating": 4}):
        found = at.structure(log, replicates=2, **options)
        assert found.tables[TABLE].equals(expected.summary)
        assert findings(found)[0] == taste.headline(expected)
        assert found.decisions["taste"] == expected.decisions["taste"]
    rate = f"{expected.summary['rate'][0]:.0%}"
    assert rate in [text.get_text() for text in at.plot(found, taste.CHART).axes[0].texts]


def test_the_order_of_the_rows_changes_nothing():
    log = at.planted(users=100, items=200, events=2500, taste=0.5, resolution=86_400)
    for each in (log, replace(log, time=None, order="none")):
        mixed = each.take(np.random.default_rng(0).permutation(len(log)))
        assert result(each).summary.equals(result(mixed).summary)


def test_a_huge_log_is_sampled():
    with patch.object(analysis, "_SAMPLE", 5000):
        found = analysis.lasting_taste(MECHANISMS["favourite-genre"].log(EVENTS))
    users = int(re.search(r"sample of (\d+) users", found.notes[0])[1])
    row = found.tables[TABLE].row(0, named=True)
    assert row["verdict"] == "present" and row["users"] <= users < 160


@given(small_logs(users=40, items=10, min_events=200, max_events=400), st.booleans())
@settings(max_examples=10)
def test_any_log_gets_the_same_answer_twice(log, ordered):
    log = log if ordered else replace(log, time=None, order="none")
    assert headline(log) == headline(log)


def test_a_row_is_a_widened_t_interval():
    rates = np.append(np.random.default_rng(0).beta(1.3, 1, 200), np.nan)
    row = tabulate([Rates("lasting", each, rates) for each in ("choices", "ratings")], 0.05, 0)
    mean, error = np.nanmean(rates), 1.2 * stats.sem(rates[:-1])
    assert row["low", "high"].row(0) == pytest.approx(stats.t.interval(0.95, 199, mean, error))
    assert row["p_value"][0] == pytest.approx(2 * 2 * stats.t.sf((mean - 0.5) / error, 199))


@st.composite
def tables(draw):
    """Any table that the analysis could give, and many that it could not."""

    def drawn(test, series, reason=None, **more):
        users, mean = draw(st.sampled_from([5, 40, 300, 5000])), draw(st.floats(0.4, 0.9))
        mean = draw(st.sampled_from([mean, 0.5 + (mean - 0.5) / 5]))
        rates = mean + 0.1 * np.resize([-1, 1], users)
        return Rates(test, series, rates, gap=2, reason=reason, **more)

    tests = [drawn(test, "choices") for test in ("adjacent", "with-trends")]
    for series in draw(st.sampled_from([["choices"], ["choices", "ratings"]])):
        reason = draw(st.sampled_from([None, None, None, "fades", "few-contributors", "divided"]))
        division = draw(st.sampled_from([{"columns": ("store",)}, {"parts": 2}]))
        tests.append(drawn("lasting", series, reason, **division if reason == "divided" else {}))
        if reason == "divided":
            tests.append(Rates("pooled", series, np.resize([0.8, 1], 100)))
        tests.append(drawn("without-largest", series))
    return tabulate(tests, draw(st.sampled_from([0.05, 0.009])), 0.2)


@given(tables(), st.sampled_from(["time", "counter", "file", "none"]))
@settings(max_examples=150)
def test_every_sentence_follows_from_its_numbers(table, order):
    saved = Result(
        "structure", table, {TABLE: table}, {"strata": None}, {"order": order, "roles": {}}
    )
    saved = replace(saved, decisions={"taste": decide(saved.tables, saved.settings)})
    found, lasting = taste.headline(saved), table.filter(test="lasting").drop_nulls("rate")
    clear = lasting.filter(
        pl.col("reason").is_null(), pl.col("rate") > 0.55, pl.col("low") > 0.5, verdict="present"
    )
    opening = re.match("Yes|No|Cannot tell", found.short)[0]
    assert found.answer.startswith(opening) and len(found.short.split()) <= 22
    assert (opening == "Yes") == (found.verdict == "present") == bool(len(clear))
    assert len(clear) == len(lasting.filter(verdict="present"))
    if opening == "Yes":
        best = clear["rate"].max()
        size = "strong" if best >= 0.75 else "moderate" if best >= 0.6 else "weak"
        assert f"a {size} one" in found.short and f"{best:.1%}" in found.answer
        assert ("allows for trends" in found.answer) == (order == "time")
        assert ("taste too" in found.answer) == (len(clear) == 2)
    elif found.verdict == "negligible":
        assert opening == "No" and "choices" in lasting["series"] and lasting["high"].max() < 0.55
        assert ("too little" in found.short) == (lasting["low"].max() > 0.5)
    elif opening == "No":
        assert lasting.filter(reason="divided")["high"].min() < 0.55 and "'store'" in found.short
    for words, test in (("Items do go together", "adjacent"), ("trends left in", "with-trends")):
        if words in found.answer:
            assert table.filter(test=test)["low"].item() > 0.5
    numbers = {
        f"{each:.1%}" for name in ("rate", "low", "high") for each in table[name].drop_nulls()
    }
    assert set(re.findall(r"\d+\.\d%", found.answer)) <= numbers
    assert ("earlier" in found.answer) <= (order != "none")


def lasting(rate, series="choices", users=5000, **more):
    return Rates("lasting", series, rate + 0.1 * np.resize([-1, 1], users), **more)


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ([lasting(0.6), lasting(0.8, "ratings")], "present predicts choices"),
        ([lasting(0.5, reason="divided"), lasting(0.8, "ratings")], "present predicts ratings"),
        ([lasting(0.5, reason="divided", parts=2)], "caution break choices"),
        ([lasting(0.5, reason="divided")], "caution column choices"),
        ([lasting(0.54, users=20, reason="divided")], "caution column-unclear choices"),
        ([lasting(0.6, reason="few-contributors")], "undecided few-contributors choices"),
        ([lasting(0.6, reason="fades")], "undecided fades choices"),
        ([lasting(0.52, users=20, reason="fades")], "undecided imprecise choices"),
        ([lasting(0.53), lasting(0.52, "ratings", 20)], "undecided imprecise ratings"),
        ([lasting(0.5, users=0, reason="one-visit")], "undecided one-visit choices"),
        ([lasting(0.9, users=5), lasting(0.5, "ratings")], "undecided few-users choices"),
        ([lasting(0.5), lasting(0.53, "ratings")], "negligible too-small ratings"),
        ([lasting(0.5)], "negligible no-effect choices"),
    ],
)
def test_each_rule_of_the_decision(tests, expected):
    found = decide({TABLE: tabulate(tests, 0.05, 0)}, {})
    assert [found.verdict, found.reason, *found.about] == expected.split()
    (effect,) = (test.effect for test in tests if test.series in found.about)
    if effect.is_defined:
        assert (found.estimate, found.low) == pytest.approx((effect.value, effect.low))


def test_the_headline_words_the_stored_decision():
    found = result(MECHANISMS["favourite-genre"].log(3000))
    stored = replace(found.decisions["taste"], verdict="undecided", reason="fades")
    assert taste.headline(found).verdict == "present"
    assert "fades" in taste.headline(replace(found, decisions={"taste": stored})).short


def test_a_result_of_the_first_release_claims_no_taste():
    old = at.load(Path(__file__).parents[2] / "results" / "version-1.aftertaste").parts["structure"]
    found = findings(old)[0]
    assert found.verdict == "undecided" and "saved without the test" in found.short
    assert not list(taste.methods_text(old))


def test_movielens_has_taste_in_choices_and_in_ratings(ml100k):
    assert result(ml100k).summary.filter(test="lasting")["verdict"].to_list() == ["present"] * 2


@pytest.mark.parametrize(("name", "opening"), [("beauty", "Yes"), ("diginetica", "Cannot tell")])
def test_real_sequences(data, name, opening):
    assert headline(at.read(data / "sequences" / f"{name}.txt.gz")).short.startswith(opening)


def test_segments_say_which_users_have_the_taste():
    tasteful, plain = (MECHANISMS[name].frame(5000, 1) for name in ("favourite-genre", "crawler"))
    plain = plain.with_columns(pl.col("user") + 1000)
    frame = pl.concat([tasteful, plain]).with_columns(member=pl.col("user") < 1000)
    found = at.structure(frame, by="member", replicates=2)
    rows = found.tables["segments"].filter(statistic=TABLE).sort("segment")
    assert rows["verdict"].to_list() == ["present"] * 2
    assert rows["low"][0] < 0.5 < rows["high"][0] and rows["low"][1] > 0.65
    assert found.tables[TABLE].equals(result(at.read(frame)).summary)


def test_a_chain_that_never_levels_off_is_marked():
    row = result(MECHANISMS["long-binges"].log(EVENTS, seed=1)).summary.row(0, named=True)
    assert row["reason"] == "fades" and row["gap"] >= 12


@pytest.mark.parametrize(("returning", "reason"), [(12, "few-users"), (2, "one-visit")])
def test_a_small_log_is_not_called_one_of_single_visits(returning, reason):
    user, step = np.indices((22, 10)).reshape(2, -1)
    time = 10**9 + 10**6 * user + step + 86_400 * (step > 4) * (user < returning)
    events = {"user": user, "item": (user + 3 * step) % 40, "time": time}
    assert at.structure(events, replicates=2).decisions["taste"].reason == reason
