"""`auto`'s operators as the first format of model files held them."""

import re

import numpy as np

from aftertaste.recommenders.checks import check_array, require
from aftertaste.recommenders.operators.precision import narrow
from aftertaste.runtime.arrays import Arrays

_SINGLE = re.compile(
    r"(taste|visit|order)\."
    r"((pairs|across)\.values|ease\.ridge\..+|ridge\.weights"
    r"|(log )?vectors\.(projection|search|onward))"
)


def operators_from_format_1(state: Arrays) -> Arrays:
    """They were in single precision, and an embedding had its vectors a second time, untiled."""
    converted: Arrays = {}
    for name, array in state.items():
        if name.endswith("vectors.vectors"):
            check_array(array, np.float32, None, None)
            embedding = name.removesuffix(".vectors")
            require(f"{embedding}.search" in state, "an embedding that can be searched")
            converted[f"{embedding}.dimensions"] = np.array([array.shape[1]], np.int64)
        elif _SINGLE.fullmatch(name):
            check_array(array, np.float32, None, None)
            converted[name] = narrow(array)
        else:
            converted[name] = array
    return converted
