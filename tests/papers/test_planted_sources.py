import pytest

import aftertaste as at
from benchmarks.calibration import memory as calibration


@pytest.mark.parametrize("pattern", calibration.PATTERNS)
def test_a_planted_source_is_named_and_no_other(pattern):
    dials, sources = calibration.PATTERNS[pattern]
    assert calibration.named_sources(dials, seed=1000) == sources


def test_a_weak_memory_is_found():
    test = calibration.weak_memory(seed=1000)
    assert test["effect"] == pytest.approx(0.05, abs=0.015)
    assert test["verdict"] == "present"


def test_few_pattern_free_logs_show_anything():
    logs = [
        calibration.pattern_free(shape, seed) for shape in calibration.SHAPES for seed in (1, 2)
    ]
    alarms = sum("present" in at.memory(log).summary["verdict"] for log in logs)
    assert alarms <= 2  # at a rate of 5%, three of twelve come once in fifty runs
