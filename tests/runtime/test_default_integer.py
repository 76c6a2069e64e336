"""Results do not depend on NumPy's default integer, which has 32 bits in NumPy 1 on Windows."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np


def results():
    import aftertaste as at  # not before the imitation is installed
    from aftertaste.recommenders.adapters import _rectools_events

    log = at.planted(users=80, items=100, events=2000, taste=0.5, order=0.3, returns=0.2)
    untimed = at.read(log.to_frame().select("user", "item"))
    long = at.planted(users=2000, items=2000, events=120_000, ratings=False)
    return {
        "planted": log.item.tolist(),
        "activity": at.describe(log).tables["activity"].write_json(),
        "lists": at.train(log).recommend(3).write_json(),
        "untimed lists": at.train(untimed).recommend(3).write_json(),
        "recency": at.train(untimed, "recency").recommend(3).write_json(),
        "memory": at.memory(log).summary.write_json(),
        "pairs": at.pairs(log).summary.write_json(),
        "windows": at.rewire(long, windows=20_000).item[::100].tolist(),  # events × windows > 2**31
        "times for RecTools": _rectools_events(untimed)["datetime"].astype(np.int64).tolist(),
    }


def test_results_are_the_same_with_a_narrow_default_integer():
    code = """
import json
from tests import narrow_integers
narrow_integers.install()
from tests.runtime.test_default_integer import results
print(json.dumps(results()))"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert json.loads(printed) == results()
