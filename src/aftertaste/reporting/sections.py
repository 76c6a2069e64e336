"""Running several analyses, of which a log may support only some, on one log or several."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from functools import partial
from importlib import import_module
from typing import TypeAlias

from aftertaste.log.log import Log
from aftertaste.reading.read import LogLike, as_log
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError, Unsupported
from aftertaste.runtime.machine import release_freed_memory
from aftertaste.runtime.tasks import side_by_side

Logs: TypeAlias = LogLike | Iterable[LogLike] | Mapping[str, LogLike]


def run_sections(
    analyses: Mapping[str, Callable[[], Result]], at_once: int = 1
) -> tuple[dict[str, Result], dict[str, str]]:
    """The results by name, and the reason for each analysis that the log cannot support."""
    if at_once > 1:  # SciPy's packages import each other, which is not safe on two threads at once
        import_module("scipy.optimize")
    outcomes = side_by_side([partial(_attempt, each) for each in analyses.values()], at_once)
    named = dict(zip(analyses, outcomes, strict=True))
    parts = {name: each for name, each in named.items() if isinstance(each, Result)}
    return parts, {name: each for name, each in named.items() if isinstance(each, str)}


def _attempt(analyse: Callable[[], Result]) -> Result | str:
    try:
        return analyse()
    except Unsupported as reason:
        return reason.message
    finally:
        release_freed_memory()


def by_name(logs: Logs) -> dict[str, Log]:
    """Logs that share a name, as many a `ratings.csv` does, get their folder's or a number."""
    several = isinstance(logs, list | tuple | Iterator | ValuesView)
    sources = logs.values() if isinstance(logs, Mapping) else logs if several else [logs]
    given = [as_log(source) for source in sources]
    if not given:
        raise InputError("Give one log or more.")
    if isinstance(logs, Mapping):
        return dict(zip(map(str, logs), given, strict=True))
    uses = Counter(log.origin.name for log in given)
    named: dict[str, Log] = {}
    for number, log in enumerate(given, start=1):
        name, files = log.origin.name, log.origin.files
        if uses[name] > 1 and files:
            name = f"{files[0].absolute().parent.name}/{name}"
        named[f"{name} ({number})" if name in named else name] = log
    return named
