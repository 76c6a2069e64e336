"""The advised set and its close calls, for models whose accuracy is typed out."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from aftertaste.evaluation.advice.choice import choose
from aftertaste.evaluation.advice.models import Models
from aftertaste.inference.estimates import Estimate


@dataclass(frozen=True)
class Model:
    points: float
    error: float

    def over(self, other):
        gain = self.points - other.points
        return Estimate(gain, self.error if gain else 0.0, 1000)


class Task:
    """Each step adds its gain, whatever the others. The full model scores 100."""

    band, test = 5, SimpleNamespace(task="next-item")
    full, lacking, gain, shortfall = Models.full, Models.lacking, Models.gain, Models.shortfall

    def __init__(self, **gains):
        self.gains, self.steps, self.models = gains, tuple(gains), {}

    def with_steps(self, steps):
        points = 100 - sum(gain for step, gain in self.gains.items() if step not in steps)
        return self.models.setdefault(points, Model(points, error=1.0))


@pytest.mark.parametrize(
    ("gains", "steps", "close_calls"),
    [
        ({"repeats": 40, "order": 1}, ("repeats",), ()),
        ({"repeats": 40, "order": 4}, ("repeats",), ("order",)),
        ({"repeats": 40, "order": 6}, ("repeats", "order"), ("order",)),
        ({"repeats": 40, "order": 9}, ("repeats", "order"), ()),
        # Of two steps that cannot both be spared, the cheaper stays. Neither is sure.
        ({"trends": 4, "order": 4}, ("trends",), ("trends", "order")),
    ],
)
def test_the_cheapest_set_and_how_sure_it_is(gains, steps, close_calls):
    choice = choose([Task(**gains)], alpha=0.05)
    assert (choice.steps, choice.close_calls) == (steps, close_calls)
