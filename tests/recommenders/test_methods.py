"""From names, classes, instances and factories to methods."""

from functools import partial

import pytest

from aftertaste.evaluation.methods import resolve
from aftertaste.recommenders.protocol import Task


class Silent:
    def __init__(self, depth=1):
        self.depth = depth

    def fit(self, log):
        pass

    def score(self, users):
        pass


class Blind(Silent):
    uses_order = False


def blind_instance():
    model = Silent()
    model.uses_order = False
    return model


def blind_factory():
    return Silent()


blind_factory.uses_order = False


@pytest.mark.parametrize(
    "method",
    [Blind, Blind(), blind_instance(), blind_instance, blind_factory, partial(blind_factory),
     lambda: Blind(2), "hybrid"],
)  # fmt: skip
def test_a_model_that_reads_no_order_is_believed(method):
    assert resolve(method).uses_order is False


@pytest.mark.parametrize("method", [Silent, Silent(), lambda: Silent(2), "recency"])
def test_any_other_model_may_read_order(method):
    assert resolve(method).uses_order is True


def test_a_model_is_told_its_task_before_it_is_trained():
    class Told(Silent):
        def set_task(self, task):
            self.task = task

    task = Task(repeats=True)
    assert resolve(Told).for_task(task).build().task is task
