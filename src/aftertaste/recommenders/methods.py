"""From what a caller names or passes to a maker of fresh models."""

import ast
import copy
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias

from aftertaste.holdout.tasks import Task
from aftertaste.recommenders.models.builtin import ADAPTED, BUILT_IN, Builder
from aftertaste.recommenders.protocol import HistoryRecommender, Recommender
from aftertaste.runtime.errors import InputError

_CALL = re.compile(r"([^()]+?)\s*(?:\((.*)\))?")
_NEEDED = "A recommender needs the methods fit(log) and score(users)"


@dataclass(frozen=True)
class Method:
    """A recommender that can be trained any number of times, on any worker."""

    name: str
    make: Callable[[], Recommender]
    uses_order: bool = True  # false where the model surely reads neither times nor order
    task: Task | None = None

    @property
    def scores_histories(self) -> bool:
        """Whether a fitted model can score events that it was not trained on."""
        return isinstance(self.build(), HistoryRecommender)

    def for_task(self, task: Task) -> "Method":
        """The same method, whose models are told what they will be asked to do."""
        return replace(self, task=task)

    def build(self) -> Recommender:
        """A fresh, unfitted model."""
        model: object = self.make()
        if isinstance(model, type) or not isinstance(model, Recommender):
            raise InputError(f"{self.name} made a {type(model).__name__}. {_NEEDED}.")
        if self.task is not None and hasattr(model, "set_task"):
            model.set_task(self.task)
        return model


MethodLike: TypeAlias = str | Method | Recommender | Callable[[], Recommender]


def resolve(method: MethodLike) -> Method:
    """Understand a name such as "hybrid(0.16)", "package.module:factory", a class, a factory or
    an instance."""
    if isinstance(method, Method):
        return method
    if not isinstance(method, str):
        return _from_object(method, getattr(method, "__name__", type(method).__name__))
    text = method.strip()
    call = _CALL.fullmatch(text)
    if call is None:
        raise InputError(f"--method must look like hybrid or hybrid(0.16); got {method!r}.")
    name, arguments = call[1], call[2] or ""
    if ":" in name:
        found = _imported(name)
        return _from_object(_bound(text, found, arguments) if arguments else found, text)
    builder = _named(name, {**BUILT_IN, **ADAPTED})
    make = _bound(text, builder.make, arguments)
    try:
        model = make()  # so that a bad parameter is refused before any work is done
    except InputError as error:
        raise InputError(f"--method {text}: {error.message}") from error
    return Method(text, make, _uses_order(model))


def _named(name: str, builders: Mapping[str, Builder]) -> Builder:
    if name not in builders:
        guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, builders, 1))
        raise InputError(
            f"--method must be one of {', '.join(builders)}, or package.module:factory for your "
            f"own model; got {name!r}.{guess}"
        )
    return builders[name]


def _bound(text: str, make: Any, arguments: str) -> Callable[[], Recommender]:
    """`make` with the comma-separated values, and `name=value` pairs, filled in."""
    if not callable(make):
        raise InputError(f"--method {text} is not a class or function, so it takes no parameters.")
    signature = inspect.signature(make)
    spelt = {name.rstrip("_"): name for name in signature.parameters}
    values, named = [], {}
    for argument in filter(None, map(str.strip, arguments.split(","))):
        name, equals, value = map(str.strip, argument.rpartition("="))
        if equals:
            name = name.replace("-", "_")
            named[spelt.get(name, name)] = _literal(value)
        else:
            values.append(_literal(value))
    try:
        signature.bind(*values, **named)
    except TypeError as error:
        raise InputError(
            f"--method {text}: {error}. Its parameters: {', '.join(spelt) or 'none'}."
        ) from error
    return partial(make, *values, **named)


def _literal(text: str) -> Any:
    """A number, truth value or quoted string; anything else stands for its own text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _imported(path: str) -> Any:
    module_name, _, attribute = path.partition(":")
    module_name = module_name.removesuffix(".py")
    if not all(map(str.isidentifier, f"{module_name}.{attribute}".split("."))):
        raise InputError(f"--method must look like package.module:factory; got {path!r}.")
    # A console script, unlike `python -m`, does not look in the current folder.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = import_module(module_name)
    except Exception as error:
        raise InputError(
            f"--method {path}: importing {module_name} failed ({type(error).__name__}: {error}). "
            "The module must be installed, or lie in the current folder."
        ) from error
    try:
        return attrgetter(attribute)(module)
    except AttributeError as error:
        raise InputError(
            f"--method {path}: {module_name} has no {attribute}. Name a class, or a function that "
            "returns a model."
        ) from error


def _from_object(found: Any, name: str) -> Method:
    if isinstance(found, Method):
        return found
    if isinstance(found, Recommender) and not isinstance(found, type):
        return Method(name, partial(_copied, found), _uses_order(found))
    if not callable(found):
        raise InputError(
            f"--method must be a name, a model, or a class or function that makes one; got "
            f"{name}. {_NEEDED}."
        )
    make = _bound(name, found, "")
    # Only the model that a factory makes may know, so one is made, but not trained.
    return Method(name, make, _uses_order(found) and _uses_order(Method(name, make).build()))


def _uses_order(found: object) -> bool:
    """Whether a model, class or factory may read order: it does, unless it says otherwise."""
    if isinstance(found, partial) and not hasattr(found, "uses_order"):
        return _uses_order(found.func)
    return bool(getattr(found, "uses_order", True))


def _copied(model: Recommender) -> Recommender:
    try:
        return copy.deepcopy(model)
    except Exception as error:
        raise InputError(
            f"Each fit needs a fresh model, and this {type(model).__name__} cannot be copied "
            f"({error}). Pass its class, or a function that returns a new one."
        ) from error
