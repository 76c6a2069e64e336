from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.sparse import csr_array
from scipy.stats import binom, binomtest, norm

import aftertaste as at
from aftertaste.patterns.pairs.analysis import q_values
from aftertaste.patterns.pairs.counting import candidate_pairs
from aftertaste.patterns.pairs.expectation import Chance, Trend
from aftertaste.patterns.pairs.occasions import occasions_of
from benchmarks.calibration.pairs import WITHOUT_PAIRS, found_pairs, with_pairs
from benchmarks.mechanisms import MECHANISMS
from tests.logs import make_log, small_logs
from tests.naive import pairs as naive


def chance_of(log, occasions):
    return Chance.of(Chance.sums(99, [], log, occasions), 99, [])


def expectations(log, occasions):
    left, right = (
        csr_array((rows.data, rows.indices, rows.indptr), (len(rows.indptr) - 1, 99)).toarray()
        for rows in chance_of(log, occasions).factors
    )
    return left.astype(float) @ right.T


@pytest.mark.parametrize("relation", ["together", "users", "next"])
@given(log=small_logs(users=14, items=9, min_events=10, max_events=90))
def test_every_pair_above_its_expectation_is_counted(relation, log):
    log = replace(log, time=np.arange(len(log)))
    user, item = log.user.tolist(), log.item.tolist()
    counts = {
        "together": naive.together(zip(user, item, strict=True)),
        "users": naive.together(zip(item, user, strict=True)),
        "next": naive.steps(zip(user, item, log.time, strict=True)),
    }[relation]
    occasions = occasions_of(log, relation, "random", 0)
    expected = expectations(log, occasions)
    left, right = occasions.left.links.item_degrees, occasions.right.links.item_degrees
    p_values = {
        (a, b): binom.sf(n - 1, most := min(left[a], right[b]), min(expected[a, b] / most, 1))
        for (a, b), n in counts.items()
        if n >= 2 and n - expected[a, b] > norm.isf(0.4) * np.sqrt(expected[a, b])
    }
    found = candidate_pairs(occasions, chance_of(log, occasions), 0.4)
    listed = list(zip(found["first"], found["second"], strict=True))
    assert set(listed) == {pair for pair, p in p_values.items() if p <= 0.4}
    assert found["observed"].tolist() == [counts[pair] for pair in listed]
    assert found["p_value"] == pytest.approx([p_values[pair] for pair in listed])


@given(small_logs(min_events=20))
def test_a_trends_lift_is_its_definition(log):
    occasions = occasions_of(log, "together", "random", 0)
    links = occasions.left.links
    if links.user_degrees.max() < 2:
        return
    period = (occasions.left.events % 3).astype(np.int32)
    first, second = np.array(list(naive.together(zip(links.users(), links.items, strict=True)))).T
    listed = list(zip(links.users(), links.items, period, strict=True))
    sums = Trend.sums("", occasions, [period], 3)
    lifts = Trend.of("", sums, [links.item_degrees]).lift(first.copy(), second.copy())
    literal = [naive.trend_lift(listed, a, b) for a, b in zip(first, second, strict=True)]
    assert lifts == pytest.approx(literal, rel=1e-4)


@given(st.lists(st.floats(0, 1), max_size=12))
def test_q_values(p_values):
    assert q_values(np.array(p_values), 20) == pytest.approx(naive.q_values(p_values, 20))


def test_it_agrees_with_a_slow_rewiring_test():
    events, planted = with_pairs(MECHANISMS["popularity"].frame(events=8000, seed=1), 10, 1)
    activity = (3 * pl.col("item").n_unique().over("user").log(2)).floor()
    log = at.read(events.select("user", "item", activity=activity))
    rewired = (at.rewire(log, strata="activity", seed=seed) for seed in range(60))
    mean = sum(map(naive.common_users, rewired)) / 60
    expected = expectations(log, occasions_of(log, "together", "random", 0))
    frequent = np.triu(mean > 5, 1)
    assert np.median(expected[frequent] / mean[frequent]) == pytest.approx(1, abs=0.02)
    assert np.quantile(np.abs(expected[frequent] / mean[frequent] - 1), 0.95) < 0.15
    observed = naive.common_users(log)
    tested = np.triu_indices(log.n_items, 1)
    most = np.minimum.outer(log.links.item_degrees, log.links.item_degrees)
    tails = binom.sf(observed - 1, most, np.clip(mean, 0.05, most) / most)
    p_values = np.where(observed >= 2, tails, 1)[tested]
    slow = q_values(p_values, len(p_values)) <= 0.05
    ids = log.item_ids.cast(pl.String).to_numpy()
    by_rewiring = {frozenset(ids[[a, b]]) for a, b in np.array(tested).T[slow]}
    found = found_pairs(log)
    assert found | by_rewiring <= planted
    assert len(found ^ by_rewiring) <= 1 < len(found)


def test_pairs_of_items_that_many_users_have_are_found():
    random = np.random.default_rng(0)
    chosen = random.random((200, 80)) < 0.4
    assert at.pairs(csr_array(chosen)).summary.is_empty()
    chosen[:140, 1] = chosen[:140, 0]
    (found,) = at.pairs(csr_array(chosen)).summary.iter_rows(named=True)
    assert (found["item"], found["other"]) == (0, 1)
    share = binomtest(found["observed"], min(chosen.sum(axis=0)[:2]))
    wilson = share.n * np.array(share.proportion_ci(method="wilson")) / found["expected"]
    assert [found["lift_low"], found["lift_high"]] == pytest.approx(wilson)


@pytest.mark.parametrize("relation", ["together", "visit", "next"])
def test_parts_of_users_give_the_pairs_of_the_whole_log(relation, monkeypatch, tmp_path):
    events = at.planted(users=400, items=150, events=14_000, taste=0.9, order=0.4, trends=0.1)
    events = events.to_frame()
    bot = events.head(140).with_columns(
        user=pl.lit("bot"), item=events["item"].unique().sort()[:140]
    )
    path = at.read(pl.concat([events, bot])).save(tmp_path / "events.parquet")
    monkeypatch.setattr("aftertaste.patterns.pairs.occasions._LARGE", 100)
    monkeypatch.setattr("aftertaste.patterns.pairs.periods._MOST_TIMES", 3000)
    options = {"relation": relation, "top": 100, "min_rating": 2, "fdr": 0.3}
    whole = at.pairs(path, **options)
    assert len(whole.summary) > 10
    assert whole.settings["windows"] > 10
    monkeypatch.setattr("aftertaste.reading.regrouping._MOST_ROWS", 3000)
    monkeypatch.setattr("aftertaste.patterns.pairs.analysis._BLOCK_EVENTS", 2000)
    for source in (path, at.scan(path, in_parts=True)):
        found = at.pairs(source, **options)
        assert_frame_equal(found.summary, whole.summary)
        assert (found.settings, found.notes) == (whole.settings, whole.notes)


def test_a_rating_that_leaves_no_link_is_refused():
    with pytest.raises(at.Unsupported, match="min_rating"):
        at.pairs(make_log([1, 2], [1, 1], [3, 4]), min_rating=5)


@pytest.mark.parametrize("name", WITHOUT_PAIRS)
def test_trends_and_long_tails_make_no_pairs(name):
    log = MECHANISMS[name].log(events=20_000, seed=3)
    for relation in ("together", "visit", "next", "users"):
        assert at.pairs(log, relation=relation).summary.is_empty(), relation


def test_trends_would_make_pairs_without_their_times():
    events = MECHANISMS["short-lived-users"].frame(events=20_000, seed=3)
    assert len(found_pairs(events.select("user", "item"))) > 100


@pytest.fixture(scope="module")
def sequels():
    random = np.random.default_rng(0)
    histories = [[*random.choice(40, 6, replace=False)] for _ in range(300)]
    for history in histories[:60]:
        history[2:4] = "<one> & only", "two\x07"
    users = np.repeat(range(300), 6)
    log = make_log([f"secret-{user}" for user in users], [i for each in histories for i in each])
    return replace(log, item_attributes=pl.DataFrame({"Title": "The " + log.item_ids}))


def test_a_step_has_a_direction_a_size_and_titles(sequels):
    result = at.pairs(sequels, relation="next")
    best = result.summary.row(0, named=True)
    assert (best["item"], best["other"], best["observed"]) == ("<one> & only", "two\x07", 60)
    wilson = 60 * np.array(binomtest(60, 60).proportion_ci(method="wilson")) / best["expected"]
    assert [best["lift_low"], best["lift_high"]] == pytest.approx(wilson)
    assert "The <one> & only then The two" in result.answers["answer"][0]
    assert at.pairs(sequels, relation="next", jobs=1).summary.equals(result.summary)


def test_the_edge_list_is_graphml(sequels, tmp_path):
    result = at.pairs(sequels, relation="next")
    graph = ElementTree.parse(result.save(tmp_path / "pairs.graphml")).find("{*}graph")
    edge = graph.find("{*}edge")
    assert graph.get("edgedefault") == "directed"
    assert len(graph.findall("{*}edge")) == len(result.summary)
    assert edge.get("source") == "<one> & only"
    assert edge.find("{*}data[@key='weight']").text == "60"
    with pytest.raises(at.InputError, match="pairs"):
        at.describe(sequels).save(tmp_path / "log.graphml")


def test_a_page_of_users_pairs_names_nobody(tmp_path):
    random = np.random.default_rng(0)
    items = [random.choice(500, 20, replace=False) for _ in range(100)]
    log = make_log([f"secret-{n // 20}" for n in range(2020)], np.concatenate([*items, items[0]]))
    result = at.pairs(log, relation="users")
    assert result.summary["user", "other"].rows() == [("secret-0", "secret-100")]
    assert "secret-" not in result.save(tmp_path / "pairs.html").read_text(encoding="utf-8")


def test_a_bot_is_left_out_and_counted():
    log = make_log(["bot"] * 6000 + ["a", "a", "b", "b"], [*range(6000), 1, 2, 1, 2])
    result = at.pairs(log)
    assert result.settings["tested"] == 1
    assert result.notes[0].endswith(": 1.")


def test_sharp_trends_make_no_pairs_in_a_large_log():
    for seed in range(100, 103):
        assert not found_pairs(MECHANISMS["short-lived-users"].frame(events=200_000, seed=seed))


@pytest.mark.parametrize("name", ["unequal-activity", "using-up-hits-heavily"])
def test_hits_make_no_pairs_by_sharing_early_visits(name):
    assert at.pairs(
        MECHANISMS[name].log(events=100_000, seed=7), relation="visit"
    ).summary.is_empty()


def test_items_that_share_visits_are_found():
    events = MECHANISMS["unequal-activity"].frame(events=20_000, seed=7)
    events, planted = with_pairs(events, 10, 7)
    found = found_pairs(events, relation="visit")
    assert found <= planted and len(found) >= 8
