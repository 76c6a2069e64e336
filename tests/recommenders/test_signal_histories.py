"""Which events a request's signals read: its own, and of a long history the latest."""

import numpy as np
import pytest

from aftertaste.holdout.requests import Requests
from aftertaste.log.histories import Histories
from aftertaste.recommenders.auto.families import FittingPlan, fit_families
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.signals import repeats
from aftertaste.recommenders.signals.recent_events import LONGEST, RecentEvents
from tests.logs import make_log


def requests_after(users, items, seconds):
    """One for each user, after the whole history."""
    histories = Histories.of_every_event(make_log(users, items, seconds=seconds))
    everybody = np.arange(histories.n_users, dtype=np.int32)
    return Requests.after(histories, everybody, histories.starts[1:], in_visit=False)


def test_a_long_history_is_cut_to_its_latest_events():
    items = ["a"] * 5 + ["b"] * (LONGEST - 1) + ["c"]
    recent = RecentEvents(requests_after([0] * len(items), items, range(len(items))))
    assert recent.item.tolist() == [1] * (LONGEST - 1) + [2]
    assert recent.steps_ago.tolist() == list(reversed(range(LONGEST)))


def test_the_visits_of_neighbouring_requests_keep_their_own_sizes():
    """Each user has one visit, of which an item is a half, a quarter or the whole."""
    requests = requests_after([0, 0, 1, 1, 1, 1, 2], "ababcda", range(7))
    plan = FittingPlan(["repeats"], True, True, Budget(), 0)
    fitted = fit_families(plan, requests.histories, requests)["repeats"]
    catalogue = np.tile(np.arange(4, dtype=np.int32), (3, 1))
    scores = repeats.features(fitted, RecentEvents(requests), catalogue).scores
    shares = np.array([[1 / 2, 1 / 2, 0, 0], [1 / 4] * 4, [1, 0, 0, 0]])
    assert scores["whole visits"] == pytest.approx(shares)
    assert scores["part at 0.8"] == pytest.approx(np.sqrt(shares))
