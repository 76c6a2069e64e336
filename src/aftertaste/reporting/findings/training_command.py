"""The command that trains the advised model, and reads the log as `advise` did."""

import shlex

from aftertaste.reading.options import as_typed
from aftertaste.results.result import Result

_DEFAULTS = {"target": None, "min_rating": None, "ties": "random", "seed": 0}  # of `train`


def training_command(result: Result) -> str:
    """It names every signal, as plain `auto` would take in any family that is added later."""
    settings = result.settings
    method = f"auto(signals={'+'.join(result.decisions['build'].about)})"
    options = {"repeats": settings["repeats"]} | {
        name: settings[name] for name, usual in _DEFAULTS.items() if settings[name] != usual
    }
    if settings["source"] is None:  # a table, or a log that was made in Python
        keywords = "".join(f", {name}={value!r}" for name, value in options.items())
        return f'at.train(log, {method!r}{keywords}).save("advised.model")'
    words = [word for name, value in options.items() for word in as_typed(name, value)]
    line = ["aftertaste", "train", *settings["source"], "--method", method, *words]
    return shlex.join([*line, "-o", "advised.model"])
