"""The files that `train`, `update` and the commands that make lists read and write."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import aftertaste as at
from aftertaste.cli.calls import Call
from aftertaste.log.names import find
from aftertaste.reading.clauses import clauses
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.reading.scanning import is_large
from aftertaste.recommenders.methods import resolve
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import check_output
from aftertaste.runtime.paths import expand_home
from aftertaste.serving import storage, updating
from aftertaste.serving.model import Model
from aftertaste.serving.storage import savable_name
from aftertaste.serving.training import is_model_file

_OF_ANY_FILE = ("item", "encoding", "delimiter", "header", "sheet", "layout")
_OF_EVENTS = (
    "user", "rating", "time", "session", "unrated", "time_format", "time_unit", "file_order",
    "where", "drop_repeats",
)  # fmt: skip
_OF_TRAINING = ("method", "min_rating", "ties", "paper", "seed")


def train(call: Call, file: str) -> Result:
    options = dict(call.options)
    path, anonymous = options.pop("model_file"), options.pop("anonymous", False)
    check_output(path, call.inputs)
    if "method" in options:
        savable_name(resolve(options["method"]))  # before the training, not after it
    log = call.scan(file, options.pop("in_parts", False))
    model = at.train(log, split=options.pop("trained_for", None), **options)
    return _saved(model, path, anonymous)


def update(call: Call, model_file: str, file: str) -> Result:
    path, reading = call.options["model_file"], dict(call.reading)
    anonymous = call.options.get("anonymous", False)
    # The new model may replace the old, which is the first input, as long as it holds all of it.
    check_output(path, call.inputs if anonymous else call.inputs[1:])
    attributes = reading.pop("attributes", None)
    _refuse_unused(reading, {*_OF_EVENTS, *_OF_ANY_FILE})
    events = Scan(file, cast(ReadOptions, reading))
    contents, notes = updating.update(storage.load(expand_home(model_file)), events, attributes)
    result = _saved(Model(contents), path, anonymous)
    return replace(result, notes=(*notes, *result.notes))


def _refuse_unused(reading: Mapping[str, Any], usable: set[str]) -> None:
    if unused := reading.keys() - usable:
        flag = min(unused).replace("_", "-")
        raise InputError(f"The model is trained already. Leave out --{flag}, or train anew.")


def _saved(model: Model, path: str, anonymous: bool) -> Result:
    model.save(path, anonymous=anonymous)
    user = "sampled user" if model.sampled else "user"
    holds = (
        "no user's id or history, but sums over users for items and pairs of items. Those of an "
        "item that few users chose still show what else those few chose."
        if anonymous
        else f"every {user}'s id and history. --anonymous leaves them out."
    )
    described = model.describe()
    return replace(described, notes=(*described.notes, f"Wrote {path}. It holds {holds}"))


def recommend(call: Call, file: str) -> Result:
    model, options = _request(call, file)
    histories, in_parts = options.get("histories"), options.pop("in_parts", False)
    if model and histories and "users" not in options and _is_parquet(call.output):
        given = replace(options.pop("histories"), in_parts=in_parts)
        if options.keys().isdisjoint(_OF_TRAINING) and (in_parts or is_large(given)):
            call.written.append(cast(str, call.output))
            return model.write_lists(cast(str, call.output), given, **options)
        options["histories"] = histories
    if in_parts:
        raise InputError("--in-parts is for a trained model, --histories and -o FILE.parquet.")
    return at.recommend(model or call.read(file), **options)


def for_items(kind: str, call: Call, file: str) -> Result:
    """`similar`, `together` or `audience`. They use no method, so a log gets the quickest."""
    model, options = _request(call, file)
    model = model or at.train(call.read(file), "popularity")
    items = options.pop("items", None)
    if kind == "audience" and "where" in options:
        raise InputError("audience lists users, so it takes no --where on items. Use --for.")
    return model._lists_for_items(kind, items[0] if items and len(items) == 1 else items, **options)


def _request(call: Call, file: str) -> tuple[Model | None, dict[str, Any]]:
    """The trained model, if the file is one, and the options as the library takes them.

    With a trained model, the options of reading are for the files that it is given, except for the
    conditions on its items' attributes.
    """
    options, reading, model = dict(call.options), dict(call.reading), None
    files = options.keys() & {"histories", "candidates", "exclude"}
    if "at_most" in options:
        options["at_most"] = dict(map(_cap, options["at_most"]))
    if is_model_file(file):
        model = Model(storage.load(expand_home(file)))
        attributes = model._contents.records.events.item_attributes.columns
        for clause in clauses(reading.pop("where", ())):
            on_items = "histories" not in files or find(clause[0], attributes)
            (options if on_items else reading).setdefault("where", []).append("".join(clause))
        _refuse_unused(reading, {*_OF_EVENTS * ("histories" in files), *_OF_ANY_FILE * bool(files)})
    for name in files:
        taken = _OF_ANY_FILE + _OF_EVENTS * (name == "histories") if model else ()
        chosen = {key: value for key, value in reading.items() if key in taken}
        options[name] = Scan(options[name], cast(ReadOptions, chosen))
    return model, options


def _is_parquet(output: str | None) -> bool:
    return output is not None and output.lower().endswith(".parquet")


def _cap(text: str) -> tuple[str, int]:
    name, _, most = (part.strip() for part in text.rpartition("="))
    if not name or not most.isdecimal():
        raise InputError(f"--at-most must be an attribute, = and a number; got {text!r}.")
    return name, int(most)
