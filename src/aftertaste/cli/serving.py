"""The files that `train` and `recommend` read and write."""

from dataclasses import replace
from typing import cast

import aftertaste as at
from aftertaste.cli.calls import Call
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.recommenders.methods import resolve
from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import check_output
from aftertaste.serving.storage import savable_name
from aftertaste.serving.training import is_model_file

_OF_ANY_FILE = ("item", "encoding", "delimiter", "header", "sheet", "layout")
_OF_EVENTS = (
    "user", "rating", "time", "session", "unrated", "time_format", "time_unit", "file_order",
    "where", "drop_repeats",
)  # fmt: skip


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
    """With a trained model, the options of reading are for the files that it is given."""
    options, trained = dict(call.options), is_model_file(file)
    files = options.keys() & {"histories", "candidates", "exclude"}
    usable = set(_OF_EVENTS * ("histories" in files) + _OF_ANY_FILE * bool(files))
    if trained and (unused := call.reading.keys() - usable):
        flag = min(unused).replace("_", "-")
        raise InputError(f"The model is trained already. Leave out --{flag}, or train anew.")
    for name in files:
        taken = _OF_ANY_FILE + _OF_EVENTS * (name == "histories") if trained else ()
        reading = {key: value for key, value in call.reading.items() if key in taken}
        options[name] = Scan(options[name], cast(ReadOptions, reading))
    return at.recommend(file if trained else call.read(file), **options)
