"""Which patterns in a log of choices are real, and what a recommender can gain from each.

Names are imported on first use, so that `aftertaste --help` starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aftertaste.runtime import forks as _forks  # noqa: F401 (it must see every fork)
from aftertaste.runtime.errors import InputError as InputError
from aftertaste.runtime.errors import Unsupported as Unsupported
from aftertaste.runtime.version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from aftertaste.evaluation.advice.analysis import advise as advise
    from aftertaste.evaluation.attribution.analysis import attribute as attribute
    from aftertaste.evaluation.dependence import dependence as dependence
    from aftertaste.evaluation.evaluate import evaluate as evaluate
    from aftertaste.inference.null_test import null_test as null_test
    from aftertaste.inference.statistic import Statistic as Statistic
    from aftertaste.log.log import Log as Log
    from aftertaste.migrations import load as load
    from aftertaste.nulls.null import Null as Null
    from aftertaste.nulls.rewire.events import Rewire as Rewire
    from aftertaste.nulls.rewire.events import rewire as rewire
    from aftertaste.nulls.shuffle import Shuffle as Shuffle
    from aftertaste.nulls.shuffle import shuffle as shuffle
    from aftertaste.papers.memory.analysis import memory as memory
    from aftertaste.papers.network.analysis import structure as structure
    from aftertaste.papers.tails.fit import fit_tail as fit_tail
    from aftertaste.patterns.description import describe as describe
    from aftertaste.patterns.pairs.analysis import pairs as pairs
    from aftertaste.reading.read import read as read
    from aftertaste.reading.scanning import scan as scan
    from aftertaste.reading.writing import write as write
    from aftertaste.recommenders.protocol import Recommender as Recommender
    from aftertaste.reporting.comparison import compare as compare
    from aftertaste.reporting.plotting import plot as plot
    from aftertaste.reporting.report import report as report
    from aftertaste.reporting.reproduction import reproduce as reproduce
    from aftertaste.results.result import Result as Result
    from aftertaste.serving.model import Model as Model
    from aftertaste.serving.training import load_model as load_model
    from aftertaste.serving.training import recommend as recommend
    from aftertaste.serving.training import train as train
    from aftertaste.simulation.comparison import compare_models as compare_models
    from aftertaste.simulation.fitting import fit as fit
    from aftertaste.simulation.planted import planted as planted

_HOMES = {
    "Log": "log.log",
    "Null": "nulls.null",
    "Model": "serving.model",
    "Recommender": "recommenders.protocol",
    "Result": "results.result",
    "Rewire": "nulls.rewire.events",
    "Shuffle": "nulls.shuffle",
    "Statistic": "inference.statistic",
    "advise": "evaluation.advice.analysis",
    "attribute": "evaluation.attribution.analysis",
    "compare": "reporting.comparison",
    "compare_models": "simulation.comparison",
    "dependence": "evaluation.dependence",
    "describe": "patterns.description",
    "evaluate": "evaluation.evaluate",
    "fit": "simulation.fitting",
    "fit_tail": "papers.tails.fit",
    "load": "migrations",
    "load_model": "serving.training",
    "memory": "papers.memory.analysis",
    "null_test": "inference.null_test",
    "pairs": "patterns.pairs.analysis",
    "planted": "simulation.planted",
    "plot": "reporting.plotting",
    "read": "reading.read",
    "recommend": "serving.training",
    "report": "reporting.report",
    "reproduce": "reporting.reproduction",
    "rewire": "nulls.rewire.events",
    "scan": "reading.scanning",
    "shuffle": "nulls.shuffle",
    "structure": "papers.network.analysis",
    "train": "serving.training",
    "write": "reading.writing",
}

__all__ = ["InputError", "Unsupported", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'aftertaste' has no attribute {name!r}")
    return getattr(import_module(f"aftertaste.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
