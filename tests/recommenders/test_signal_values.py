"""Each family's signals, worked out by hand on logs of a few events."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.holdout.requests import Requests
from aftertaste.log.histories import Histories
from aftertaste.recommenders.auto.families import FittingPlan, Signals, fit_families
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.signals import FAMILIES
from tests.logs import make_log
from tests.naive.signals import bfloat16, whole

DAY = 24  # hours


def signals(family, events, now, *, in_visit=False, ratings=None, ordered=True):
    """A family's signals for every item, in the order of their names, as the first user asks.

    `events` are (user, items, hour): a visit's items, one letter each, which lie a second apart.
    The request comes at the hour `now`, and continues the user's last visit if `in_visit`.
    The signals that search the catalogue, before they are standardised, are under "search".
    """
    rows = [
        (user, item, round(3600 * hour) + step)
        for user, items, hour in events
        for step, item in enumerate(items)
    ]
    users, items, seconds = zip(*rows, strict=True)
    log = make_log(users, items, ratings, seconds)
    log = Histories.of_every_event(log if ordered else replace(log, time=None, order="none"))
    stop, time = log.starts[1:2], np.array([round(3600 * now) * 10**9])
    opened = log.visit_starts(stop - 1) if in_visit else stop
    requests = Requests(log, np.zeros(1, np.int32), stop, opened, time)
    fitted = fit_families(FittingPlan([family], True, True, Budget(), 0), log, requests)
    catalogue = np.arange(log.n_items, dtype=np.int32)[None]
    block = Signals(fitted, requests, True)
    found = block.features([family], catalogue)
    rows = FAMILIES[family].rows(fitted[family], block.recent)
    return {"search": {name: whole(each, log.n_items)[0] for name, each in rows.items()}} | {
        name.removeprefix(f"{family}.").removeprefix("at."): values[0].astype(float)
        for name, values in (found.scores | found.covariates).items()
    }


def near(values):
    return pytest.approx(np.array(values, float), abs=2e-3)


def standard(values):
    return (values - np.mean(values)) / np.std(values)


def test_popularity_counts_users_and_not_events():
    events = [(0, "aaab", 0), (1, "ab", 0), (2, "acc", 0)]
    found = signals("popularity", events, DAY, ratings=[5, 5, 5, 1, 5, 1, 1, 2, 2])
    assert found["popularity"] == near(standard(np.log([3.5, 2.5, 1.5])))
    assert np.exp(found["events a user"]) == near([(5 + 1) / (3 + 1), 1, (2 + 1) / (1 + 1)])
    # Each item's sum of ratings above the mean of 3, over its number of ratings and three more.
    assert found["quality"] == near(standard(np.array([6 / 8, -4 / 5, -2 / 5])))
    assert found["activity"] == near([np.log(1 + 4) / 2 - 1.5])
    assert not found["unseen"].any()


@pytest.mark.parametrize(
    ("cycle", "unit", "length"), [("hour", 1, 24), ("weekday", DAY, 7)], ids=["hour", "weekday"]
)
def test_an_items_lift_is_that_of_the_requests_own_hour_and_weekday(cycle, unit, length):
    """Item a has 6 events in one hour, or on one day, b has 2 in the next, and c 1 in each."""
    events = [(0, "aaaaaac", 3.5 * unit), (1, "bbc", 4.5 * unit)]
    totals = np.array([6, 2, 2])
    for slot, counts in {2: [0, 0, 0], 3: [6, 0, 1], 4: [0, 2, 1], 5: [0, 0, 0]}.items():
        share = (sum(counts) + 1) / (10 + length)  # of all events, with one more in every slot
        lifts = (np.array(counts) + 20 / length) / (totals * share + 20 / length)
        for within in (0, 0.99):
            found = signals("trends", events, (2 * length + slot + within) * unit)
            assert found[cycle] == near(np.log(lifts))


def test_trends_halve_at_four_fractions_of_the_logs_span():
    """The span is 864 hours. Item c was chosen an hour before its end, and d by the asker alone."""
    events = [(0, "d", 500), (1, "c", 863)]
    events += [(user, item, hour) for user in (2, 3) for item, hour in (("a", 0), ("b", 864))]
    half_lives = np.array([216, 36, 6, 1])[:, None]
    expected = np.array([2, 2, 1, 0]) * 0.5 ** (np.array([864, 0, 1, 364]) / half_lives)
    found = signals("trends", events, 864 + 1 / 3600)
    assert found["counts"] == near(expected)
    assert np.array([found["search"][f"recent {life}"] for life in (1, 2, 3)]) == near(
        np.log1p(10 * expected[1:])
    )


def test_an_items_return_rate_is_the_share_of_its_users_who_chose_it_again():
    """Two of a's three users return, and none of b's two or c's one: a third of all six links."""
    found = signals("repeats", [(0, "aaab", 0), (1, "aab", 0), (2, "ac", 0)], DAY)
    rates = (np.array([2, 0, 0]) + 5 / 3) / (np.array([3, 2, 1]) + 5)
    assert found["return rate"] == near(rates)
    assert found["count by return rate"] == near(rates * [3, 1, 0])
    assert found["user's return rate"] == near([2 / (4 + 1)])
    assert found["own"] == near([1, 1, 0])
    assert found["search"]["return rate"] == near(rates * [1, 1, 0])
    assert found["search"]["count"] == near([3, 1, 0])


def test_repeats_fade_by_visits_and_know_each_items_rhythm():
    events = [(0, "ab", 0), (0, "cdeb", DAY), (0, "a", 2 * DAY), (0, "ca", 3 * DAY)]
    found = signals("repeats", events, 4 * DAY)
    assert found.pop("search")["lately"][:3] == near([0.9**3 + 1.9, 0.9**3 + 0.81, 1.81])
    found = {name: each[:3] for name, each in found.items()}  # of a, b and c
    for decay in (0.5, 0.8, 0.93, 0.98):
        counts = [decay**3 + decay + 1, decay**3 + decay**2, decay**2 + 1]
        assert found[f"count at {decay}"] == near(counts)
    root = np.sqrt(2)
    parts = [0.8**3 / root + 0.8 + 1 / root, 0.8**3 / root + 0.8**2 / 2, 0.8**2 / 2 + 1 / root]
    assert found["part at 0.8"] == near(parts)
    assert found["share of visits"] == near([3 / 4, 2 / 4, 2 / 4])
    for unit, since, between in (
        ("visits", [1, 3, 1], [1.5, 1, 2]),
        ("steps", [1, 4, 2], [4, 4, 5]),
        ("hours", [25, 73, 25], [36, 24, 48]),
    ):
        assert found[f"{unit} since"] == near(np.log(since))
        assert found[f"{unit} between"] == near(np.log1p(between))
        assert found[f"{unit} from due"] == near(abs(np.log(since) - np.log1p(between)))


@pytest.mark.parametrize(("in_visit", "expected"), [(False, [0, 0, 0]), (True, [0, 1, 1])])
def test_repeats_know_what_the_open_visit_holds(in_visit, expected):
    found = signals("repeats", [(0, "ab", 0), (0, "bcc", DAY)], DAY + 0.1, in_visit=in_visit)
    assert found["in this visit"] == near(expected)
    assert found["visits from due"][0] == 0  # one event sets no usual gap


# The first user chose a yesterday and has x in an open visit. Others took a with b, and x with y.
SHOP = [(0, "a", 0), (0, "x", DAY), (1, "ab", 0), (2, "abc", 0), (3, "xy", 0), (4, "c", 0)]


@pytest.mark.parametrize(
    ("family", "item", "sizes", "degrees"),
    [("taste", 1, [2, 3], (3, 2)), ("taste", 2, [3], (3, 2)), ("visit", 4, [2], (2, 1))],
)
def test_pairs_are_weighed_by_their_holders_sizes_and_both_degrees(family, item, sizes, degrees):
    """`sizes` are those of the users, or visits, that hold the item with a, or with x."""
    found = signals(family, SHOP, DAY + 0.1, in_visit=True)["pairs"][:, item]
    both, sizes = np.sqrt(np.prod(degrees)), np.array(sizes)
    cosine = np.sum(sizes**-0.5) / both
    channels = np.array([np.sum(1 / sizes) / both, cosine, cosine**2, np.log1p(len(sizes))])
    channels = np.array([bfloat16(each) for each in channels])
    assert found == near([*channels, *channels / np.sqrt(degrees[0])])


def test_taste_reads_earlier_visits_and_visit_the_open_one():
    levels = standard(np.log(np.array([3, 2, 2, 2, 1]) + 0.5))  # of a, b, c, x and y
    for family, own, reached in (("taste", 0, [0, 1, 1, 1, 0]), ("visit", 3, [0, 0, 0, 0, 1])):
        found = signals(family, SHOP, DAY + 0.1, in_visit=True)
        assert (found["pairs"][0] > 0).tolist() == reached
        assert found["search"]["diffusion"] == near(found["pairs"][0])
        assert found["closeness: usual popularity"] == near([levels[own]])
        assert found["closeness: distance in popularity"] == near(abs(levels - levels[own]))
    closed = signals("visit", SHOP, 2 * DAY)
    assert not closed["pairs"].any() and not closed["closeness: distance in popularity"].any()


def test_taste_follows_liked_items_and_turns_from_disliked_ones():
    """The asker rated a two above their mean, and x two below."""
    events = [(0, "ax", 0), (1, "ab", 0), (2, "xy", 0)]
    pairs = signals("taste", events, DAY, ratings=[5, 1, 3, 3, 3, 3])["pairs"]
    diffusion = 1 / 2 / np.sqrt(2)
    assert pairs[-4, [1, 3]] == near([2 * diffusion, -2 * diffusion])


def test_order_weighs_a_step_by_its_length_its_age_and_both_items_counts():
    """The asker's history is a, then b. Another user went from a to b, c and d."""
    found = signals("order", [(0, "ab", 0), (1, "abcd", 0), (2, "d", 0)], DAY)
    last, before, fast, slow = found["pairs"].reshape(4, -1, 4)  # weightings × channels × items
    from_a = np.array([0, 2, 2**-0.8, 3**-0.8]) * 2**-0.6 * np.array([2, 2, 1, 2]) ** -0.4
    from_b = np.array([0, 0, 1, 2**-0.8]) * 2**-0.6 * np.array([2, 2, 1, 2]) ** -0.4
    near_either_way, after = 0, 1
    assert last[after] == near(from_b)
    assert before[after] == near(from_a)
    assert fast[after] == near(from_b + 0.6 * from_a)
    assert slow[after] == near(from_b + 0.88 * from_a)
    # Two users had a just before b, and a step backwards counts half.
    assert last[near_either_way] == near(from_b + np.array([2 * 0.5 / 2, 0, 0, 0]))
    assert found["search"]["after the last"] == near(last[after])
    assert found["search"]["after"] == near(fast[after])
    assert found["search"]["near"] == near(slow[near_either_way])


def test_without_order_taste_also_spreads_mass_and_heat():
    """From a, which has 3 users, to b, which has 2. Those two have 2 and 3 items."""
    events = [(0, "a", 0), (1, "ab", 0), (2, "abc", 0)]
    search, flow = signals("taste", events, DAY, ordered=False)["search"], 1 / 2 + 1 / 3
    assert search["diffusion"][1] == near(flow / np.sqrt(3 * 2))
    assert search["mass"][1] == near(flow / 3 / np.sqrt(2))
    assert search["heat"][1] == near(flow / 2)
