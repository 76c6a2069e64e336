"""What all commands share: sorting options into groups, guarding outputs, and printing."""

import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import typer
from typer.core import TyperCommand

from aftertaste.cli.options import ANALYSIS, READING, RUNNING, SHOWING, Options
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.runtime.errors import InputError, check_count, printable
from aftertaste.runtime.paths import expand_home

if TYPE_CHECKING:
    from aftertaste.log.log import Log
    from aftertaste.results.result import Result

_Command = Callable[..., "Result"]
_INPUT_OPTIONS = ("test", "lists", "model", "histories", "candidates", "exclude", "items")
_THREAD_VARIABLES = (
    "POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)  # fmt: skip


@dataclass(frozen=True)
class Call:
    """The options that were given."""

    options: dict[str, Any]  # for the analysis
    reading: dict[str, Any]
    output: str | None
    inputs: list[str]
    written: list[str] = field(default_factory=list)  # by the command itself, and not as a result

    def scan(self, file: str, in_parts: bool = False) -> Scan:
        if file == "demo" and not Path(file).exists() and not self.reading:
            from aftertaste.simulation.planted import demo_log

            return Scan(demo_log(self.options.get("seed", 0)), {}, in_parts)
        return Scan(file, cast(ReadOptions, self.reading), in_parts)

    def read(self, file: str) -> "Log":
        from aftertaste.reading.read import as_log

        return as_log(self.scan(file))


class _Strict(TyperCommand):
    """Left alone, the parser would keep the last of an option's values, and ignore the others."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} is given {times} times. Give it once.")
        return super().parse_args(ctx, args)


def command(
    app: typer.Typer, analysis: str, *, showing: Options = SHOWING, reading: Options = READING
) -> Callable[[_Command], _Command]:
    """Register a function of a `Call` and its own arguments. `analysis` names its options."""
    own = {name: ANALYSIS[name] for name in analysis.split()}
    groups = (showing, own, reading, RUNNING)

    def register(function: _Command) -> _Command:
        _, *arguments = inspect.signature(function).parameters.values()

        def run(**values: Any) -> None:
            shown, options, read, run_options = (_given(values, group) for group in groups)
            files = [values[argument.name] for argument in arguments]
            tables = read.get("attributes"), read.get("user_attributes")
            inputs = _paths(*files, *tables, *map(options.get, _INPUT_OPTIONS))
            call = Call(options, read, shown.get("output"), inputs)
            _execute(function, call, files, shown, run_options, saves="export" in showing)

        added = [option.parameter(name) for group in groups for name, option in group.items()]
        run.__signature__ = inspect.Signature([*arguments, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in (*arguments, *added)}
        app.command(function.__name__, help=function.__doc__, cls=_Strict)(run)
        return function

    return register


def _given(values: Mapping[str, Any], group: Options) -> dict[str, Any]:
    return {name: values[name] for name in group if values[name] is not None}


def _paths(*values: str | list[str] | None) -> list[str]:
    names = [name for value in values for name in (value if isinstance(value, list) else [value])]
    return [str(expand_home(name)) for name in names if name]


def _execute(
    function: _Command,
    call: Call,
    files: list[Any],
    shown: dict[str, Any],
    run_options: dict[str, Any],
    *,
    saves: bool,
) -> None:
    """With `saves`, OUT is for the result. Otherwise the command writes a log there itself."""
    if "jobs" in run_options:
        _bound_libraries(run_options["jobs"])
    # Imported here, so that --help needs none of them.
    from aftertaste.reading.writing import check_log_output
    from aftertaste.reporting import saving, terminal
    from aftertaste.runtime.options import running

    output = call.output or (_default_page(function.__name__) if not shown.get("json") else None)
    formats = {name: shown[name] for name in ("tables", "figures") if name in shown}
    if output:
        (saving.check_destination if saves else check_log_output)(output, call.inputs)
    saving.check_export(shown.get("export"), call.inputs, **formats)
    with running(**run_options):
        result = function(call, *files)
        if "title" in shown:
            result = result.noting(title=shown["title"])
        if output and saves and output not in call.written:
            result.save(output, show_users=shown.get("show_users", False))
        if "export" in shown:
            result.export(shown["export"], **formats)
    if shown.get("json"):
        print(result.to_json())
    else:
        terminal.show(result)
    sys.stdout.flush()
    written = [f"Wrote {path}" for path in (output, shown.get("export")) if path]
    for remark in (*terminal.remarks(result), *map(printable, written)):
        print(remark, file=sys.stderr)


def _bound_libraries(jobs: int) -> None:
    """Libraries read these as they are imported, and Polars at no other time."""
    check_count("--jobs", jobs)
    for name in _THREAD_VARIABLES:
        given = os.environ.get(name, "")
        os.environ[name] = str(min(jobs, int(given)) if given.isdecimal() else jobs)


def _default_page(command_name: str) -> str | None:
    """A free name for the commands whose product is a page: no file is replaced unasked."""
    if command_name not in ("demo", "report", "reproduce", "compare"):
        return None
    names = (f"{command_name}{f'-{number}' if number > 1 else ''}.html" for number in count(1))
    return next(name for name in names if not Path(name).exists())
