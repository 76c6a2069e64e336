"""Running several analyses, of which a log may support only some, on one log or several."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from aftertaste.log.log import Log
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError, Unsupported

Logs: TypeAlias = Log | Iterable[Log] | Mapping[str, Log]


def run_sections(
    analyses: Mapping[str, Callable[[], Result]],
) -> tuple[dict[str, Result], dict[str, str]]:
    """The results by name, and the reason for each analysis that the log cannot support."""
    parts: dict[str, Result] = {}
    skipped: dict[str, str] = {}
    for name, analyse in analyses.items():
        try:
            parts[name] = analyse()
        except Unsupported as reason:
            skipped[name] = reason.message
    return parts, skipped


def by_name(logs: Logs) -> dict[str, Log]:
    """Logs that share a name, as many a `ratings.csv` does, get their folder's or a number."""
    given = list(logs.values() if isinstance(logs, Mapping) else _each(logs))
    if not given or not all(isinstance(log, Log) for log in given):
        raise InputError("Give one log or more. Read each first, with at.read.")
    if isinstance(logs, Mapping):
        return {str(name): log for name, log in logs.items()}
    uses = Counter(log.origin.name for log in given)
    named: dict[str, Log] = {}
    for number, log in enumerate(given, start=1):
        name, files = log.origin.name, log.origin.files
        if uses[name] > 1 and files:
            name = f"{files[0].absolute().parent.name}/{name}"
        named[f"{name} ({number})" if name in named else name] = log
    return named


def _each(logs: Log | Iterable[Log]) -> Iterable[Log]:
    return [logs] if isinstance(logs, Log) else logs
