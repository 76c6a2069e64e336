"""How each kind of result is shown.

A kind's sentences live in `findings/<kind>.py` and its charts in `figures/<kind>.py`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from aftertaste.results.finding import Finding
from aftertaste.results.result import Result

TITLES = {
    "attribute": "Accuracy by cause",
    "compare": "Logs side by side",
    "dependence": "What recommenders depend on",
    "describe": "The log",
    "evaluate": "Recommenders",
    "memory": "Order and memory",
    "models": "Preference models",
    "recommend": "Recommendations",
    "repeats": "Recommenders, with repeats allowed",
    "report": "Report",
    "reproduce": "The papers' claims",
    "structure": "Taste",
    "tail": "Power-law fit",
}


def findings(result: Result) -> list[Finding]:
    return provided(result, "findings", "findings")


def provided(result: Result, package: str, function: str) -> list[Any]:
    """What the kind's module in `package` yields; nothing if the kind has none."""
    module = f"aftertaste.reporting.{package}.{result.kind}"
    if result.kind not in TITLES or find_spec(module) is None:
        return []
    return list(getattr(import_module(module), function)(result))
