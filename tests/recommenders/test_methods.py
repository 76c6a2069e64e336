"""From names, classes, instances and factories to methods."""

import re
from functools import partial
from pathlib import Path

import pytest

import aftertaste as at
from aftertaste.holdout.tasks import Task
from aftertaste.recommenders.methods import resolve
from aftertaste.recommenders.models.builtin import BUILT_IN, Builder
from aftertaste.reporting.methods import paragraph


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


def test_the_guides_built_in_needs_one_listing_line(monkeypatch, tmp_path):
    guide = (Path(__file__).parents[2] / "docs/your-recommender.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", guide, re.S)[1], names := {})
    monkeypatch.setitem(BUILT_IN, "loyalty", Builder(names["Loyalty"], "A. Author, Loyalty."))
    log = at.planted(users=60, items=40, events=900, returns=0.3)
    result = at.evaluate(log, "loyalty", split="random")
    assert result.summary["method"].to_list() == ["loyalty"]
    assert "loyalty" in " ".join(result.answers["answer"])
    written = paragraph(at.recommend(log, "loyalty"))
    mark = written.cite("A. Author, Loyalty.")
    assert f"Loyalty ranks items by their events per user {mark}." in written.text
    model = at.train(log, "loyalty")
    assert at.load_model(model.save(tmp_path / "a.model")).recommend().equals(model.recommend())
    assert set(model.recommend()["reason"]) == {"repeats"}
