"""The order headline on logs whose mechanism is known, and its sentences against its numbers."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import aftertaste as at
from aftertaste.papers.memory.plan import shortest_history
from aftertaste.patterns.order.decision import decide
from aftertaste.reporting import analyses
from aftertaste.reporting.findings.memory_headline import headline
from aftertaste.reporting.findings.order_words import predictors
from benchmarks.calibration import order
from benchmarks.mechanisms import MECHANISMS

EVENTS = 8000
LOOKALIKES = {
    "news": {"date"},
    "community-news": {"date"},
    "growing-up": {"experience"},
    "weekly-course": {"tenure"},
    "timetables-by-taste": {"time-of-day"},
    "sorted-by-rating": {"sorting"},
    "sorted-by-name": {"sorting"},
    "sorted-by-department": {"sorting"},
    "till-pair": {"items"},
}
ORDERLESS = [
    "using-up-hits-heavily", "genre-each-visit", "baskets", "restocking", "duplicated-rows",
    "replays", "crawler", "anonymous-baskets", "mood-each-visit", "coffee-breaks",
]  # fmt: skip
ORDERED = {
    "weak-chain": ("within-session", "transition"),
    "rising-chain": ("within-session", "transition"),
    "anonymous-genre-cycle": ("within-session", "transition"),
    "small-site-chain": ("within-session", "transition"),
    "untimed-chain": ("history", "transition"),
    "basket-chain": ("across-sessions", "kind"),
    "rating-memory": ("within-session", "level"),
    "lingering-mood": ("across-sessions", "level"),
    "chain-and-trends": ("within-session", "transition"),
}


@cache
def result_of(name):
    return order.result(MECHANISMS[name].log(EVENTS, seed=8))


def found(result):
    return [row for row in predictors(result) if row["verdict"] == "present"]


@pytest.mark.parametrize("name", ORDERED)
def test_order_is_found_on_its_own_scale_and_no_other(name):
    shown = [(row["scale"], row["statistic"]) for row in found(result_of(name))]
    assert ORDERED[name] in shown
    assert {scale for scale, _ in shown} == {ORDERED[name][0]}


@pytest.mark.parametrize("name", ORDERLESS)
def test_no_order_is_found_where_there_is_none(name):
    assert headline(result_of(name)).verdict != "present"


@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_lookalike_wins_comparisons_and_is_named_for_what_it_is(name):
    strongest = max(predictors(result_of(name)), key=lambda row: row["low"])
    assert strongest["low"] > 0.5
    assert strongest["explained_by"] in LOOKALIKES[name]
    assert not found(result_of(name))


def test_the_pair_that_a_verdict_would_rest_on_is_named_by_its_titles():
    titles = pl.DataFrame({"item": [1000, 1001], "title": ["Fuel", "Fuel rebate"]})
    log = at.read(MECHANISMS["till-pair"].frame(EVENTS, seed=8), attributes=titles)
    answer = headline(order.result(log)).answer
    assert "rests on a few items" in answer
    assert "“Fuel” then “Fuel rebate”" in answer


def test_a_small_sorted_export_passes_for_order_no_more_often_than_alpha():
    logs = (MECHANISMS["sorted-by-department"].log(3000, seed) for seed in range(40))
    assert np.mean([bool(found(order.result(log))) for log in logs]) <= 0.05


def test_a_verdict_does_not_rest_on_a_farm_of_bots():
    frame = MECHANISMS["popularity"].frame(EVENTS, seed=8).drop("time", "rating")
    rows = np.arange(2400)  # eight bots go round one loop, each from its own start
    bots = pl.DataFrame({"user": 9000 + rows // 300, "item": rows % 337 * 7})
    result = order.result(at.read(pl.concat([frame, bots])))
    assert not found(result)
    assert "users" in {row["explained_by"] for row in predictors(result)}


def test_a_giant_history_counts_for_its_start_alone():
    frame = MECHANISMS["untimed-chain"].frame(12_000, seed=8)
    bot = pl.DataFrame({"user": -1, "item": np.random.default_rng(0).integers(1000, size=100_000)})
    result = order.result(at.read(pl.concat([frame, bot], how="vertical_relaxed")))
    assert found(result)[0]["comparisons"] < 6 * 13_000


def test_ratings_that_swing_are_order_in_the_other_direction():
    frame = MECHANISMS["rating-memory"].frame(EVENTS, seed=8)
    flip = pl.int_range(pl.len()) % 2 == 0
    swinging = frame.with_columns(
        rating=pl.when(flip).then(7 - pl.col("rating")).otherwise("rating")
    )
    result = order.result(at.read(swinging))
    assert all(row["effect"] < 0 for row in found(result))
    assert "swing away" in headline(result).answer
    check_sentences(result)


def test_anchoring_is_order():
    result = order.result(at.planted(users=200, events=10_000, anchoring=0.5))
    assert "a rating is higher after a better item" in headline(result).answer.lower()


def test_an_attribute_is_a_predictor_and_strata_confine_the_comparisons():
    genres = pl.DataFrame({"item": np.arange(1000), "genre": [f"g{i % 10}" for i in range(1000)]})
    log = at.read(MECHANISMS["sticky-genre"].frame(EVENTS, seed=8), attributes=genres)
    assert ("label", "genre") in {(r["statistic"], r["series"]) for r in found(order.result(log))}
    assert not found(order.result(log, strata="genre"))


def test_tied_rows_have_an_order_only_if_the_file_is_trusted():
    frame = MECHANISMS["weak-chain"].frame(EVENTS, seed=8)
    log = at.read(frame.with_columns(pl.col("time").dt.truncate("1d")))
    untrusted = headline(order.result(log))
    assert (untrusted.verdict, "not recorded" in untrusted.answer) == ("undecided", True)
    assert headline(order.result(log, ties="file")).verdict == "present"


def test_a_large_log_without_order_gets_a_plain_no():
    result = order.result(MECHANISMS["anonymous-baskets"].log(30_000, seed=8))
    assert headline(result).verdict == "negligible"
    check_sentences(result)


def test_order_is_not_ruled_out_where_no_step_recurs():
    frame = MECHANISMS["anonymous-baskets"].frame(30_000, seed=8)
    finding = headline(order.result(at.read(frame.with_columns(item=pl.int_range(pl.len()) * 7))))
    assert finding.verdict == "undecided"
    assert "hardly ever take the same step" in finding.answer


def test_order_that_is_not_recorded_is_never_ruled_out():
    result = result_of("baskets")
    tables = {"order": result.tables["order"].with_columns(verdict=pl.lit("negligible"))}
    finding = headline(replace(result, tables=tables, decisions={"order": decide(tables, {})}))
    assert finding.verdict == "undecided"
    assert "not recorded" in finding.short


@pytest.mark.parametrize(
    ("lengths", "shortest"),
    [
        ([5] * 20 + [100], 20),
        ([5] * 21 + [100], 5),
        ([3, 4, 5] * 500 + [1_000_000], 3),
        ([3] + [9] * 9, 9),
        ([1, 2], 3),
    ],
)
def test_the_shortest_history_suits_the_log(lengths, shortest):
    assert shortest_history(np.array(lengths)) == shortest


def check_sentences(result):
    finding, rows = headline(result), predictors(result)
    opening = {"present": "Yes", "negligible": "No.", "undecided": "Cannot tell"}[finding.verdict]
    assert finding.answer.startswith(opening)
    assert finding.short.startswith(opening)
    assert len(finding.short.split()) <= 27
    assert (finding.verdict == "present") == bool(found(result))
    assert not re.search(r"\bnan\b|None", finding.answer + finding.short)
    for row in found(result):
        assert row["p_value"] <= 0.05
        assert row["effect_low"] * row["effect_high"] > 0
    if finding.verdict == "present":
        lead = max(found(result), key=lambda row: abs(row["effect"]))
        rates = map(float, re.findall(r"([\d.]+)%", finding.answer))
        assert pytest.approx(50 + 100 * abs(lead["observed"] - 0.5), abs=0.5) in list(rates)
        assert ("strongly" in finding.short) == (abs(lead["effect"]) >= 0.1)
        assert ("a little" in finding.short) == (abs(lead["effect"]) < 0.03)
        scales = {row["scale"] for row in found(result)}
        assert ("within sessions" in finding.short) == ("within-session" in scales)
    else:
        assert not finding.advice
        assert ("looks like order" in finding.short) == any(row["explained_by"] for row in rows)
    if finding.verdict == "negligible":
        assert all(row["effect_low"] > -0.02 and row["effect_high"] < 0.02 for row in rows)
        assert "not recorded" not in finding.answer
    for bound in re.findall(r"more than ([\d.]+) points", finding.answer):
        ends = [100 * abs(row[end]) for row in rows for end in ("effect_low", "effect_high")]
        assert min(abs(float(bound) - end) for end in ends) <= 0.05


@pytest.mark.parametrize("name", [*ORDERED, *ORDERLESS, *LOOKALIKES])
def test_the_headline_follows_from_its_numbers(name):
    check_sentences(result_of(name))


@pytest.mark.parametrize("seed", range(12))
def test_every_sentence_of_small_and_odd_logs_follows_from_the_log(seed):
    random = np.random.default_rng(seed)
    dials = {
        name: 0.7 for name in ("order", "memory", "trends", "repeats") if random.random() < 0.5
    }
    users = int(random.choice([3, 12, 60]))
    frame = at.planted(seed=seed, users=users, items=80, events=25 * users, **dials).to_frame()
    dropped = [[], ["time"], ["rating"], ["time", "rating"]][seed % 4]
    result = at.memory(frame.drop(dropped), replicates=19, jobs=1)
    check_sentences(result)
    findings = analyses.findings(result)
    words = [text for each in findings for text in (each.question, each.answer, each.advice)]
    words += [chart.reading for chart in analyses.charts(result)]
    assert not re.search(r"\bnan\b|None|\bbuild|recommend|use several", " ".join(words))
    if "time" in dropped:
        assert not re.search("session|visit", " ".join(words), re.I)
    if "rating" in dropped:
        assert not re.search("rating|quality", " ".join(words), re.I)


def test_memory_gives_the_calibrated_headline_on_any_workers_and_from_parts(tmp_path):
    frame = MECHANISMS["item-chain"].frame(3000, seed=8).with_columns(rating=pl.col("item") % 5 + 1)
    for (part,), rows in frame.group_by(pl.col("user") % 3):
        rows.write_parquet(tmp_path / f"{part}.parquet")
    short = order.result(at.read(frame))
    for source, jobs in (frame, 1), (at.scan(tmp_path, in_parts=True), 3):
        whole = at.memory(source, replicates=2, jobs=jobs)
        for table in "order", "transitions":
            assert_frame_equal(whole.tables[table], short.tables[table])
        assert whole.answers.row(0)[:3] == ("order", "present", headline(short).answer)
        assert whole.decisions["order"] == short.decisions["order"]
    assert at.plot(whole, "order").axes[0].get_xlabel().startswith("Picks out")


def test_segments_of_users_are_compared_on_the_headline_s_figure():
    plain = MECHANISMS["popularity"].frame(3000, seed=8).drop("rating")
    chained = MECHANISMS["item-chain"].frame(3000, seed=8)
    frame = pl.concat(
        part.with_columns(pl.col("user") * 2 + index, app=pl.lit(app))
        for index, (app, part) in enumerate([("web", plain), ("radio", chained)])
    )
    table = at.memory(frame, by="app", replicates=2).tables["segments"]
    table = table.filter(statistic="order", series="item")
    rates = dict(table["segment", "value"].rows())
    assert rates["web"] == pytest.approx(0.5, abs=0.02)
    assert rates["radio"] > 0.6
    assert table["verdict"].to_list() == ["present", "present"]


def test_a_result_without_the_test_of_order_claims_none():
    saved = at.load(Path(__file__).parents[2] / "results" / "version-1.aftertaste")
    old = next(part for _, part in saved.walk() if part.kind == "memory")
    core = at.memory(at.planted(users=60, items=200, events=3000, memory=0.5), core=True)
    for result, cure in (old, "again"), (core, "--core"):
        passed = result.summary.with_columns(verdict=pl.lit("present"))
        finding = headline(replace(result, summary=passed))
        assert (finding.verdict, finding.chart) == ("undecided", "")
        assert "differ from shuffled" in finding.short
        assert cure in finding.advice
    nothing = replace(core, summary=core.summary.with_columns(verdict=pl.lit("negligible")))
    assert "no difference showed" in headline(nothing).short


def test_movielens_shows_order_within_sessions(ml100k):
    assert {row["scale"] for row in found(order.result(ml100k))} == {"within-session"}
