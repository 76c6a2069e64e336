from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from polars.testing import assert_frame_equal

import aftertaste as at
from aftertaste.inference.segments import Segments
from aftertaste.nulls.null import Data, Replicate
from aftertaste.papers.memory import passes
from aftertaste.papers.network.link_cycles import link_cycles
from aftertaste.reporting.analyses import charts, findings
from aftertaste.reporting.findings import segments
from aftertaste.reporting.page import render_page
from benchmarks.calibration.segments import in_halves, shortened
from benchmarks.mechanisms import MECHANISMS
from tests.logs import make_log, small_logs
from tests.naive import segments as naive
from tests.naive.recommenders import adjacency

USERS, LENGTH, MONTH = 120, 40, 31 * 86_400
USER, STEP = np.divmod(np.arange(USERS * LENGTH), LENGTH)
TOWN = np.array(["north", "south", "west"])[USER % 3]
QUICK = {"series": "rating", "core": True, "replicates": 19}


def planted(sticky=False, narrow=False):
    """Where `sticky`, a rating copies the last. Where `narrow`, a user keeps to one genre."""
    random = np.random.default_rng(0)
    ratings = random.normal(size=len(USER))
    for event in np.flatnonzero(sticky & (STEP > 0) & (random.random(len(USER)) < 0.7)):
        ratings[event] = ratings[event - 1]
    items = np.ravel([random.permutation(60)[:LENGTH] for _ in range(USERS)])
    items = 4 * items + np.where(narrow, USER % 4, random.integers(4, size=len(USER)))
    times = 86_400 + STEP // 10 * MONTH + STEP * 60
    mail = [f"person{user}@example.org" for user in USER]
    return make_log(USER, items, ratings, times, town=TOWN, mail=mail, kind=items % 3)


def outliers(result, **equal):
    rows = result.tables["segments"].filter(verdict="present", **equal)
    return sorted(set(rows["segment"]))


def segment_rows(result, **equal):
    return result.summary.filter(pl.col("segment") != "all", **equal)


def test_memory_that_one_town_has_is_found_there():
    log = planted(sticky=TOWN == "south")
    result, whole = at.memory(log, by="town", **QUICK), at.memory(log, **QUICK)
    assert_frame_equal(result.summary.filter(segment="all").drop("segment"), whole.summary)
    own = whole.tables["user_memory"]["memory"].to_numpy().reshape(-1, 3).mean(axis=0)
    rows = segment_rows(result)
    assert rows["observed"].to_list() == pytest.approx(own)
    assert rows["effect"].to_list() == pytest.approx(rows["observed"] - rows["null_mean"])
    assert [verdict == "present" for verdict in rows["verdict"]] == [False, True, False]
    assert outliers(result) == ["south"]
    answer = result.answers.filter(question="segments").row(0, named=True)
    assert answer["verdict"] == "present"
    assert answer["answer"].startswith(
        "Yes. The likeness of consecutive choices in rating is higher in “south”"
    )
    assert findings(result)[0] == findings(whole)[0]
    assert "split by town into 3 segments" in render_page(result)


def test_a_change_in_one_month_is_placed_in_time():
    log = planted(sticky=STEP // 10 != 2)
    result = at.memory(log, by="month", **QUICK)
    parts = np.array([naive.step_parts(own) for own in log.rating.reshape(USERS, LENGTH)])
    expected = [parts[:, np.arange(1, LENGTH) // 10 == month].mean() for month in range(4)]
    assert segment_rows(result)["observed"].to_list() == pytest.approx(expected)
    assert outliers(result) == ["1970-03"]
    assert "is lower in “1970-03” than in the rest" in result.answers["answer"][-1]
    assert [chart.name for chart in charts(result)][-2:] == ["segments", "turnover"]
    assert at.plot(result, "segments").axes and at.plot(result, "turnover").axes


def test_steps_within_a_category_are_split_by_their_later_event():
    log = planted()
    result = at.memory(log, by="month", categories="kind", **QUICK)
    stays = np.diff(log.column("kind").to_numpy().reshape(USERS, LENGTH)) == 0
    expected = [stays[:, np.arange(1, LENGTH) // 10 == month].mean() for month in range(4)]
    found = segment_rows(result, statistic="same_category")["observed"]
    assert found.to_list() == pytest.approx(expected)


@pytest.mark.parametrize("by", ["town", "kind", "month"])
def test_blocks_of_users_change_nothing(monkeypatch, by):
    log = planted(sticky=TOWN == "south")
    whole = at.memory(log, by=by, **QUICK)
    monkeypatch.setattr(passes, "BLOCK_EVENTS", 1500)
    assert_frame_equal(at.memory(log, by=by, **QUICK).tables["segments"], whole.tables["segments"])


@pytest.mark.parametrize(
    ("by", "narrow", "place"), [("town", TOWN == "west", "west"), ("month", STEP >= 10, "1970-01")]
)
def test_taste_in_some_segments_is_placed(by, narrow, place):
    result = at.structure(planted(narrow=narrow), by=by, replicates=5)
    assert outliers(result, statistic="user_inter_similarity", null="rewired") == [place]


def test_a_log_that_never_changes_shows_no_change():
    log = MECHANISMS["buying-again"].log(events=12_000, seed=0)
    result = at.structure(log, by="quarter", replicates=2)
    assert len(segment_rows(result).drop_nulls("effect")) and not outliers(result)


def test_new_item_ids_show_in_the_turnover():
    log = planted()
    items = np.where(STEP >= 20, log.item + 1000, log.item)
    result = at.memory(make_log(USER, items, log.rating, log.time // 10**9), by="month", **QUICK)
    answer = next(each.answer for each in findings(result) if each.chart == "turnover")
    assert "In 1970-03, new items jump from " in answer and answer.endswith("of events to 100%.")


def test_a_segment_of_items_has_the_mean_of_its_items():
    result = at.structure(planted(), by="kind", replicates=2)
    values = result.tables["items"]["inter_similarity"].to_numpy().reshape(-1, 3)
    rows = segment_rows(result, statistic="item_inter_similarity", null="rewired")
    assert rows["observed"].to_list() == pytest.approx(values.mean(axis=0))
    assert not outliers(result)


@given(small_logs())
def test_cycles_through_each_link_follow_the_definition(log):
    assert link_cycles(Replicate(Data(log))).tolist() == naive.link_cycles(adjacency(log))


def copies(log):
    """A count, so it grows with a segment's size."""
    return np.sum(np.diff(log.rating) == 0)


@pytest.mark.parametrize(
    ("by", "sticky", "place"), [("town", TOWN == "west", "west"), ("month", STEP >= 30, "1970-04")]
)
def test_a_function_of_your_own_is_split_too(by, sticky, place):
    log = planted(sticky=sticky)
    result = at.null_test(log, copies, "user", by=by, replicates=5)
    assert outliers(result) == [place]
    assert segment_rows(result, segment=place)["observed"].item() == copies(log.take(sticky))


def test_size_alone_makes_no_difference():
    log = replace(planted(sticky=True), columns=pl.DataFrame({"group": USER % 6 == 0}))
    result = at.null_test(log, copies, "user", by="group", replicates=5)
    large, small = segment_rows(result)["effect"]
    assert large > 4 * small and not outliers(result)


def test_a_label_that_names_one_person_stays_off_the_page():
    result = at.memory(planted(), by="mail", **QUICK)
    assert "example.org" not in render_page(result) + result.to_json()
    assert result.answers.filter(question="segments")["verdict"].item() == "undecided"


def test_a_whole_logs_effect_can_have_the_error_of_a_sample_of_users():
    result = at.memory(planted(sticky=TOWN == "west"), by=Segments(), **QUICK)
    each = result.tables["user_memory"].select(pl.col("memory") - pl.col("null_mean")).to_series()
    error = result.tables["over_users"]["standard_error"].item()
    assert error == pytest.approx(each.std() / USERS**0.5, rel=0.05)
    assert "segment" not in result.summary


def said(result):
    return result.answers.filter(question="segments")["answer"].item()


def test_the_same_taste_in_longer_histories_is_no_difference():
    log = MECHANISMS["favourite-genre"].log(events=20_000, seed=0)
    result = at.structure(log, by="activity", replicates=2)
    assert result.decisions["segments"].reason == "unsure"
    table = result.tables["segments"]
    assert table.drop_nulls("p_value")["statistic"].unique().to_list() == ["lasting_taste"]
    assert "Histories were cut to matched lengths" in said(result)
    assert "Left out of the verdict, since the segments differ in the length" in said(result)


def test_memory_is_compared_on_the_starts_of_histories():
    """Everybody's ratings stick from the 21st on, which only long histories reach."""
    log = planted(sticky=STEP >= 20).take((TOWN != "south") | (STEP < 20))
    result = at.memory(log, by="town", **QUICK)
    north, south, _ = segment_rows(result)["effect"]
    assert north > south + 0.2 and not outliers(result)
    assert result.tables["segments"]["matched_length"].to_list() == [20] * 3
    assert result.decisions["segments"].reason == "unsure"


def test_memory_in_the_shorter_histories_is_still_found():
    log = planted(sticky=TOWN == "south").take((TOWN != "south") | (STEP < 20))
    result = at.memory(log, by="town", **QUICK | {"core": False, "replicates": 5})
    assert outliers(result, statistic="order", series="rating") == ["south"]
    assert "south" in outliers(result, statistic="memory")
    for subject in segments.compared([result]).filter(verdict="present")["subject"]:
        assert subject[1:] in said(result)
    assert " is higher in “south”." in said(result)


@pytest.mark.parametrize(
    ("times", "left_out"),
    [
        (STEP // 10 * MONTH // 2 + STEP * 60, {"user": "span", "session": None}),
        (STEP // 5 * MONTH + STEP * 60, {"user": "visits", "session": "visits"}),
    ],
)
def test_what_a_cut_cannot_match_is_left_out(times, left_out):
    log, south = planted(), TOWN == "south"
    times = np.where(south, 86_400 + times, log.time // 10**9)
    log = make_log(USER, log.item, log.rating, times, town=TOWN).take(~south | (STEP < 20))
    result = at.memory(log, by="town", nulls=list(left_out), **QUICK)
    assert dict(result.tables["segments"].select("null", "unmatched").rows()) == left_out


def test_a_series_that_is_left_out_is_still_compared_in_its_order():
    log, south = planted(), TOWN == "south"
    times = np.where(south, 86_400 + STEP // 5 * MONTH + STEP * 60, log.time // 10**9)
    log = make_log(USER, log.item, log.rating, times, town=TOWN).take(~south | (STEP < 20))
    table = at.memory(log, by="town", series="rating", replicates=2).tables["segments"]
    assert set(table.drop_nulls("p_value")["series"]) == {"item", "rating"}


def test_without_times_a_history_spans_rows_of_the_file():
    result = at.memory(MECHANISMS["untimed-news"].log(8000), by="activity", core=True, replicates=2)
    assert set(result.tables["segments"]["unmatched"]) == {"span"}


def test_a_function_of_your_own_only_describes_segments_of_unequal_lengths():
    log = planted(sticky=True).take((TOWN != "south") | (STEP < 20))
    result = at.null_test(log, copies, "user", by="town", replicates=5)
    assert result.decisions["segments"].reason == "unmatched"
    assert said(result).startswith("Cannot tell: the segments by town have unlike histories")
    assert at.plot(result, "segments").axes


def test_segments_that_are_surely_alike_get_a_no():
    frame = in_halves(MECHANISMS["popularity"].frame(events=100_000, seed=0), seed=0)
    result = at.structure(at.read(shortened(frame, pl.col("group") == 0)), by="group", replicates=2)
    assert said(result).startswith("No. Like with like")
