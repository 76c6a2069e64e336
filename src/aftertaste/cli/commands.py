"""The commands. Each makes one library call."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import aftertaste as at
from aftertaste.cli.calls import Call, command
from aftertaste.cli.options import JSON, WRITING
from aftertaste.reporting.analyses import ANALYSES, Analysis
from aftertaste.runtime.files import check_output
from aftertaste.runtime.paths import expand_home
from aftertaste.runtime.version import VERSION

if TYPE_CHECKING:
    from aftertaste.log.log import Log
    from aftertaste.results.result import Result

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)

_LOG = "A log: a file, a folder of parts, or a name such as ml-100k or demo."
File = Annotated[str, typer.Argument(metavar="FILE", help=_LOG)]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help=_LOG)]
LogOrModel = Annotated[str, typer.Argument(metavar="FILE", help="A log, or a trained model.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"aftertaste {VERSION}")
        raise typer.Exit


@app.callback()
def aftertaste(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Which patterns in a log of choices are real, where they come from, and what a recommender
    can gain from each. Start with `aftertaste demo`."""


@command(app, "seed replicates paper", reading={})
def demo(call: Call) -> "Result":
    """The report, on a built-in simulated log."""
    from aftertaste.simulation.planted import demo_log

    return at.report(demo_log(call.options.get("seed", 0)), **call.options)


def _add_command(analysis: Analysis) -> None:
    def on_one(call: Call, file: File) -> "Result":
        options = dict(call.options)
        if analysis.takes("in_parts"):
            return analysis.run(call.scan(file, options.pop("in_parts", False)), **options)
        # A saved model knows how its later events are to be read.
        log = call.scan(file) if analysis.name == "evaluate" else call.read(file)
        if "cutoffs" in options:
            lengths = [each.strip() for each in ",".join(options.pop("cutoffs")).split(",")]
            options["k"] = [int(each) if each.isdecimal() else each for each in lengths]
        return analysis.run(log, **options)

    def on_several(call: Call, files: Files) -> "Result":
        return analysis.run([call.read(file) for file in files], **call.options)

    function: Callable[..., Result] = on_several if analysis.several_logs else on_one
    function.__name__, function.__doc__ = analysis.name, analysis.help
    command(app, analysis.options)(function)


for listed in ANALYSES.values():
    if listed.help:
        _add_command(listed)


@command(
    app,
    "model_file method anonymous target repeats trained_for min_rating ties paper seed in_parts",
    showing=JSON,
)
def train(call: Call, file: File) -> "Result":
    """Train a recommender on the whole log, and save it."""
    from aftertaste.cli import serving

    return serving.train(call, file)


@command(app, "model_file anonymous", showing=JSON)
def update(
    call: Call,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A trained model.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="New events.")],
) -> "Result":
    """Give a trained model new events, users and items, and save the new model."""
    from aftertaste.cli import serving

    return serving.update(call, model, file)


@command(
    app,
    "method k users histories now candidates exclude at_most explain repeats min_rating ties "
    "paper seed in_parts",
)
def recommend(call: Call, file: LogOrModel) -> "Result":
    """Each user's top-K list, from a log or from a trained model."""
    from aftertaste.cli import serving

    return serving.recommend(call, file)


@command(app, "items k candidates exclude at_most")
def similar(call: Call, file: LogOrModel) -> "Result":
    """Each item's substitutes."""
    from aftertaste.cli import serving

    return serving.for_items("similar", call, file)


@command(app, "items k candidates exclude at_most")
def together(call: Call, file: LogOrModel) -> "Result":
    """Each item's complements."""
    from aftertaste.cli import serving

    return serving.for_items("together", call, file)


@command(app, "items k repeats")
def audience(call: Call, file: LogOrModel) -> "Result":
    """The users who are likeliest to choose each item."""
    from aftertaste.cli import serving

    return serving.for_items("audience", call, file)


@command(app, "model per_user save_model min_events ties paper seed", showing=WRITING)
def simulate(call: Call, file: File) -> "Result":
    """A log of simulated users, from a model fitted to FILE."""
    options = dict(call.options)
    model_file = options.pop("save_model", None)
    log_file = expand_home(str(call.output)).resolve()
    if model_file and check_output(model_file, call.inputs).resolve() == log_file:
        raise at.InputError("--save-model and --output name the same file. Change one.")
    if Path(options.get("model", "")).suffix:
        from aftertaste.simulation.model_files import open_model

        model = open_model(expand_home(options["model"])).applied_to(call.read(file))
    else:
        model = at.fit(call.read(file), **options)
    if model_file:
        model.save(model_file)
    return _written(call, model.simulate(seed=options.get("seed", 0)))


@command(app, "within strata ties seed", showing=WRITING)
def shuffle(call: Call, file: File) -> "Result":
    """A null log, with order destroyed."""
    return _written(call, at.shuffle(call.read(file), **call.options))


@command(app, "swaps_per_link windows strata ratings min_rating paper seed", showing=WRITING)
def rewire(call: Call, file: File) -> "Result":
    """A null log, with taste destroyed and degrees kept."""
    return _written(call, at.rewire(call.read(file), **call.options))


@command(app, "", reading={})
def show(
    call: Call,
    file: Annotated[
        str, typer.Argument(metavar="RESULT", help="A saved result, or a trained model.")
    ],
) -> "Result":
    """Print, redraw or export a saved result, without computing."""
    from aftertaste.reporting.saving import load_to_show

    return load_to_show(file)


def _written(call: Call, log: "Log") -> "Result":
    at.write(log, str(call.output), inputs=call.inputs)
    described = at.describe(log)
    return replace(described, settings={**described.settings, "seed": 0, **call.options})
