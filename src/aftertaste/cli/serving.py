"""The files that `train` and `recommend` read and write."""

import csv
from dataclasses import replace
from pathlib import Path

import aftertaste as at
from aftertaste.cli.calls import Call
from aftertaste.recommenders.methods import resolve
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import check_output
from aftertaste.serving.storage import savable_name
from aftertaste.serving.training import is_model_file

# These choose among the training log's events, and would empty a file of a few new ones.
_TRAINING_ONLY = ("since", "until", "k_core", "max_events", "attributes", "user_attributes")


def train(call: Call, file: str) -> Result:
    options = dict(call.options)
    path, anonymous = options.pop("model_file"), options.pop("anonymous", False)
    check_output(path, call.inputs)
    if "method" in options:
        savable_name(resolve(options["method"]))  # before the training, not after it
    log = call.scan(file, options.pop("in_parts", False))
    model = at.train(log, split=options.pop("trained_for", None), **options)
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
    options, trained = dict(call.options), is_model_file(file)
    reading = {name: value for name, value in call.reading.items() if name not in _TRAINING_ONLY}
    unused = call.reading.keys() - (reading.keys() if "histories" in options else set())
    if trained and unused:
        flag = min(unused).replace("_", "-")
        raise InputError(f"The model is trained already. Leave out --{flag}, or train anew.")
    for name in options.keys() & {"candidates", "exclude"}:
        options[name] = _first_column(options[name], call.reading.get("encoding", "utf-8-sig"))
    if "histories" in options:
        reading["file_order"] = True
        options["histories"] = at.read(options["histories"], **reading)
    return at.recommend(file if trained else call.read(file), **options)


def _first_column(file: str, encoding: str) -> list[str]:
    """A header needs no care: it is one more id that the model does not know."""
    path = Path(file).expanduser()
    delimiter = "\t" if path.suffix == ".tsv" else ","
    try:
        with path.open(encoding=encoding, newline="") as lines:
            return [row[0].strip() for row in csv.reader(lines, delimiter=delimiter) if row]
    except (OSError, UnicodeError, LookupError, csv.Error) as error:
        raise InputError(
            f"Could not read {file!r} as text with an item's id on each line ({error})."
        ) from error
