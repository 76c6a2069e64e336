"""Max-T over tests that have different numbers of draws."""

import numpy as np
import pytest

from aftertaste.inference.verdicts import Comparison, judge


def test_groups_with_different_numbers_of_draws_share_alpha():
    """The log lies beyond every draw, so alone the tests would have p = 1/25 and 1/100."""
    comparisons = [
        Comparison("memory", "rating", null, 10.0, np.linspace(-1, 1, draws), 0.02)
        for null, draws in (("user", 24), ("session", 99))
    ]
    rows = judge(comparisons, correction="max-t")
    assert rows["p_value"].to_list() == pytest.approx([2 / 25, 2 / 100])
    assert rows["verdict"].to_list() == ["undecided", "present"]
