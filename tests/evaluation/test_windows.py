from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.evaluation.attribution.windows import TimedLinks, Windows, refined_windows
from aftertaste.log.links import first_events
from aftertaste.log.log import HOUR
from aftertaste.nulls.strata import time_windows
from benchmarks.mechanisms import MECHANISMS
from tests.logs import small_logs


@given(small_logs(min_events=20), st.integers(1, 4), st.booleans())
def test_agreement_matches_a_count_over_all_pairs(log, count, by_hour):
    events = first_events(log)
    hours = log.time[events] // HOUR % 24 * by_hour
    cells = zip(time_windows(log, events, count), hours, strict=True)
    links = list(zip(cells, log.user[events], log.item[events], strict=True))
    same = expected = 0
    for (cell, user, item), (other_cell, other_user, other_item) in permutations(links, 2):
        if cell == other_cell and user != other_user:
            same += item == other_item
            expected += (log.links.item_degrees[item] - 1) / (len(links) - 1)
    own = [np.mean([u == user for c, u, _ in links if c == cell]) for cell, user, _ in links]
    found = TimedLinks.of(log).agreement(Windows(count, ("hour",) * by_hour))
    assert (found.lift, found.own) == pytest.approx((same and same / expected, np.mean(own)))


@pytest.mark.parametrize("name", ["popularity", "favourite-genre", "item-chain", "baskets"])
def test_a_log_without_trends_keeps_its_twenty_windows(name):
    windows = refined_windows(MECHANISMS[name].log(events=20_000, seed=1))
    assert (windows.count, windows.cycles) == (20, ())


@pytest.mark.parametrize("name", ["news", "menus-by-hour"])
def test_fast_trends_are_neither_taste_nor_order(name):
    log = MECHANISMS[name].log(events=30_000, seed=2)

    def above_trends(**options):
        summary = at.attribute(log, "recency", budget=25, **options).summary
        rows = summary.filter(summary["rung"].is_in(["taste", "order"]))
        return rows.filter(metric="ranking_score")["share"].sum(), set(rows["verdict"])

    share, verdicts = above_trends()
    assert abs(share) < 0.06 and "present" not in verdicts
    assert name == "news" or above_trends(windows=20)[0] > 0.15


@pytest.mark.parametrize(
    ("name", "found"), [("taste-and-trends", False), ("chain-and-trends", True)]
)
def test_trends_that_taste_multiplies_are_not_order(name, found):
    result = at.attribute(MECHANISMS[name].log(events=30_000, seed=2), "recency", budget=5, seed=2)
    order = result.summary.filter(rung="order")
    assert (order["step_low"] * order["step_high"] > 0).any()
    assert ("present" in order["verdict"]) == found


def test_taste_among_trends_is_still_taste():
    log = MECHANISMS["taste-and-trends"].log(events=30_000, seed=1)
    result = at.attribute(log, "mass-diffusion", budget=3)
    verdicts = dict(result.summary.filter(metric="ndcg")["rung", "verdict"].rows())
    assert result.settings["windows"] > 20
    assert (verdicts["trends"], verdicts["taste"]) == ("present", "present")
