from dataclasses import replace

import numpy as np
import pytest

import aftertaste as at
from aftertaste.inference.loop import draw_and_measure, measure_statistics, measured
from aftertaste.log.summaries import merge
from aftertaste.nulls.null import Data
from tests.logs import make_log


class Counter:
    def draw(self, index):
        return index


@pytest.mark.parametrize("per_task", [1, 2, 9])
def test_draws_keep_a_row_each_and_the_rest_is_added(per_task):
    def measure(name, index):
        return {"draws.x": np.ones(index + 1), "each.y": np.array([index, 1])}

    nulls = {"a": Counter(), "b": Counter()}
    found = draw_and_measure(measure, nulls, {"a": 3, "b": 2}, per_task=per_task)
    assert found["a"]["draws.x"].tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    assert (found["a"]["each.y"].tolist(), found["b"]["each.y"].tolist()) == ([3, 3], [1, 2])


class FirstRating(at.Statistic):
    name, reads_order = "first_rating", True

    def prepare(self, data, null):
        ratings, firsts = data.log.rating[data.histories.rows], data.histories.starts[:-1]
        return lambda each: {"": [ratings[each.order[firsts]], np.ones(len(firsts))]}


class Doubled(at.Null):
    name = "doubled"

    def draw(self, log, random):
        return replace(log, rating=2 * log.rating)


def rising_log(users):
    return make_log(np.repeat(users, 5), list("abcde") * len(users), [1, 2, 3, 4, 5] * len(users))


def test_sums_add_over_blocks_of_users():
    statistic, nulls = FirstRating(), [at.Shuffle()]
    whole, *blocks = (
        measure_statistics(Data(rising_log(users)), [statistic], nulls, 7, purpose="test")[0]
        for users in ([1, 2, 3], [1], [2, 3])
    )
    sums = measured(whole, statistic, nulls)["user"].sums[""]
    assert sums.shape == (8, 2)
    assert sums[0].tolist() == [3, 3] and sums[1:, 0].mean() > 6
    assert measured(merge(blocks), statistic, nulls)["user"].sums[""].tolist() == sums.tolist()


def test_a_statistic_of_order_also_runs_under_a_null_that_draws_logs():
    statistic, nulls = FirstRating(), [Doubled(), Doubled().then(Doubled())]
    totals, _ = measure_statistics(Data(rising_log([1, 2])), [statistic], nulls, 2, purpose="test")
    found = statistic.answer(measured(totals, statistic, nulls), None).comparisons
    assert [(each.null, each.observed, each.draws.tolist()) for each in found] == [
        ("doubled", 1, [2, 2]),
        ("doubled + doubled", 1, [4, 4]),
    ]
