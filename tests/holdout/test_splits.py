from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.evaluation.given_test import GivenTest
from aftertaste.holdout.splits import (
    Rule,
    given_split,
    in_history_order,
    split_log,
)
from aftertaste.holdout.targets import target_items
from tests.evaluation.cases import events_of, pairs_of
from tests.logs import make_log, small_logs
from tests.naive import splits as naive

IN_TIME = {
    "leave-last-out": naive.leave_last,
    "leave-last-session-out": lambda events, **more: naive.leave_last(
        events, sessions=True, **more
    ),
    "global-time": lambda events, **more: naive.global_time(events, 0.3, **more),
}


def aligned(log, test):
    given = GivenTest.read(test, log)
    return given.log, given.test


@pytest.mark.parametrize("name", IN_TIME)
@given(small_logs(items=20, min_events=15), st.sampled_from([1, 3]), st.booleans(), st.booleans())
def test_splits_in_time_match_their_twins(name, log, min_rating, repeats, targeted):
    log = replace(log, columns=pl.DataFrame({"kind": np.where(log.item % 2, "view", "buy")}))
    rule = Rule(name, 0.3, "kind=buy" if targeted else None, repeats, min_rating, "file")
    train, held = IN_TIME[name](
        events_of(log), min_rating=min_rating, target=lambda e: not (targeted and e[1] % 2)
    )
    known = {event[:2] for event in train}
    probe = {event[:2] for event in held} - (set() if repeats else known)
    if not train or not probe:
        with pytest.raises(at.InputError):
            split_log(log, rule)
        return
    split = split_log(log, rule)
    assert sorted(events_of(split.train)) == sorted(train)
    assert pairs_of(split.probe) == probe
    assert split.repeated == sum(event[:2] in known for event in held)
    assert np.array_equal(log.item[split.sources], split.probe.items)


@given(small_logs(items=20, min_events=15), st.integers(0, 9), st.booleans())
def test_a_random_split_parts_whole_links(log, seed, bare):
    if len(log.links) < 4:
        return
    split = split_log(log, Rule(probe_share=0.3), seed=seed, bare=bare)
    train, probe = pairs_of(split.train.links), pairs_of(split.probe)
    assert not train & probe
    assert train | probe == pairs_of(log.links)
    assert len(probe) == round(0.3 * len(log.links))
    assert len(split.train) == sum(event[:2] in train for event in events_of(log))
    assert (split.train.time is None) == bare


def test_every_link_is_equally_likely_to_be_held_out():
    log = make_log([0, 0, 0, 0, 0, 0, 1, 1, 2], [0, 0, 0, 0, 1, 2, 0, 1, 2])
    held = [pairs_of(split_log(log, Rule(probe_share=0.5), seed=s).probe) for s in range(300)]
    for pair in pairs_of(log.links):
        assert sum(pair in each for each in held) == pytest.approx(150, abs=30)


def test_under_repeats_a_random_split_parts_events():
    log = at.planted(users=50, items=100, events=2000, returns=0.5)
    split = split_log(log, Rule(repeats=True))
    assert len(split.train) == 1800
    assert 0 < split.repeated < 200
    assert pairs_of(split.train.links) & pairs_of(split.probe)


@pytest.mark.parametrize("name", ["random", *IN_TIME])
def test_the_order_of_rows_changes_no_split(name):
    log = at.planted(users=50, items=100, events=2000, resolution=86_400)
    mixed = log.take(np.random.default_rng(0).permutation(len(log)))
    one, other = (split_log(each, Rule(name)) for each in (log, mixed))
    assert events_of(one.train) == events_of(other.train)
    assert pairs_of(one.probe) == pairs_of(other.probe)


def test_tied_times_do_not_hold_out_the_last_id_or_train_in_its_order():
    log = make_log(np.repeat(range(200), 4), np.tile(range(4), 200), seconds=[5] * 800)
    split = split_log(log, Rule("leave-last-out"))
    assert split.probe.item_degrees.min() > 30
    assert (np.diff(split.train.item.reshape(200, 3)) > 0).mean() == pytest.approx(0.5, abs=0.1)


def test_events_without_a_time_stay_in_training():
    log = make_log("aaa", "xyz", seconds=[None, 1, 2])
    for name in ("leave-last-out", "global-time"):
        split = split_log(log, Rule(name))
        assert (split.train.item.tolist(), split.probe.items.tolist()) == ([0, 1], [2])


def test_a_given_test_log_is_matched_by_text():
    log = make_log(["a", "a", "b"], ["7", "007", "9"])
    log = replace(log, item_attributes=pl.DataFrame({"title": ["seven", "nine", "Bond"]}))
    split = given_split(*aligned(log, make_log("bcab", ["007", "8", "7", "8"])), Rule())
    users, items = split.train.user_ids, split.train.item_ids
    assert items.to_list() == ["7", "9", "007", "8"]
    assert split.train.item_attributes["title"].to_list() == ["seven", "nine", "Bond", None]
    assert {(users[u], items[i]) for u, i in pairs_of(split.probe)} == {
        ("b", "007"), ("b", "8"), ("c", "8"),
    }  # fmt: skip
    assert split.repeated == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "global-time"}, "`time"),
        ({"split": "leave-last-session-out"}, "`session"),
        ({"split": "last"}, "`split"),
        ({"probe_share": 1}, "`probe_share"),
        ({"target": "kind"}, "`target` must be"),
        ({"target": "sort=buy"}, "`target` names"),
        ({"target": "kind=sell"}, "matches no event"),
        ({"split": "leave-last-out"}, "`repeats"),
    ],
)
def test_what_cannot_be_split_is_refused_with_the_cure(options, message):
    with pytest.raises(at.InputError, match=message):
        split_log(make_log("aaa", "xyx", kind=["view", "view", "buy"]), Rule(**options))


@pytest.mark.parametrize(("test", "side"), [(("xy", "ab"), "item"), (("cd", "xy"), "user")])
def test_a_test_log_with_other_ids_is_refused(test, side):
    with pytest.raises(at.InputError, match=f"no {side} in common"):
        aligned(make_log("ab", "xy"), make_log(*test))


def test_items_that_only_the_test_has_keep_their_attributes():
    log = replace(make_log("ab", "xy"), item_attributes=pl.DataFrame({"aisle": ["1", "2"]}))
    test = replace(make_log("ab", "yz"), item_attributes=pl.DataFrame({"aisle": ["2", "2"]}))
    split = given_split(*aligned(log, test), Rule(target="aisle=2"))
    assert pairs_of(split.probe) == {(0, 1), (1, 2)}
    assert split.candidates.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("users", "seconds", "split"),
    [
        ("ab", [9, 9], "global-time"),
        ("ab", [3, 9], "leave-last-out"),
        ("aabb", [3, 3, 9, 9], "leave-last-session-out"),
        ("ab", [0, 9], "random"),
        ("ab", None, "leave-last-out"),
        ("aabb", None, "random"),
    ],
)
def test_a_given_test_is_likened_to_the_split_that_would_make_it(users, seconds, split):
    log = make_log("aabb", "xyxy", seconds=[1, 2, 5, 6])
    test = make_log(users, "xzxz"[: len(users)], seconds=seconds)
    assert GivenTest.read(test, log).resembled_split == split


@pytest.mark.parametrize(
    ("values", "candidates"),
    [("aabbaa", [True, False, True]), ("aabbab", None), ("abbbbb", None)],
)
def test_a_column_limits_the_candidates_only_if_it_restates_the_item(values, candidates):
    log = make_log("uvuvuv", "xxyyzz", aisle=list(values))
    items = target_items(log, "aisle=a")
    assert (None if items is None else items.tolist()) == candidates
    assert target_items(make_log("uvw", "xyz", aisle=list("aab")), "aisle=a") is None


@pytest.mark.parametrize(
    ("target", "held"),
    [
        ("rating=5", "bz"),
        ("stars=5.0", "bz"),
        ({"rating": [4, 5]}, "ay bz"),
        ("item=y", "ay"),
        ("user=a", "ay"),
        (["rating!=1", "user!=a"], "bz"),
    ],
)
def test_a_target_may_name_the_rating_user_or_item(target, held):
    rows = {"user": list("aabb"), "item": list("xyxz"), "stars": [1, 4, 1, 5], "time": [1, 2, 3, 4]}
    log = at.read(pl.DataFrame(rows), rating="stars")
    probe = split_log(log, Rule("leave-last-out", target=target)).probe
    assert {log.user_ids[u] + log.item_ids[i] for u, i in pairs_of(probe)} == set(held.split())


def test_a_model_sees_the_files_order_of_ties_only_when_asked():
    log = make_log(np.repeat(range(200), 4), np.tile(range(4), 200), seconds=[5] * 800)
    rising = {
        ties: (np.diff(in_history_order(log, ties).item.reshape(200, 4)) > 0).mean()
        for ties in ("random", "file")
    }
    assert rising == {"random": pytest.approx(0.5, abs=0.08), "file": 1}
