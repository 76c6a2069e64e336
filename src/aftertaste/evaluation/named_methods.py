"""The methods that a call names, and which of them are baselines or the caller's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from aftertaste.holdout.tasks import Task
from aftertaste.recommenders.methods import Method, MethodLike, resolve
from aftertaste.recommenders.models.builtin import BUILT_IN
from aftertaste.recommenders.protocol import Recommender
from aftertaste.runtime.errors import InputError

Methods: TypeAlias = MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike]

POPULARITY, BUY_AGAIN = "popularity", "buy-again"
RECENT_BEST_SELLERS, DECAYED_BUY_AGAIN = "recent-best-sellers", "decayed-buy-again"
_RULES = (BUY_AGAIN, RECENT_BEST_SELLERS, DECAYED_BUY_AGAIN)
PAPER_METHODS = (POPULARITY, "item-cf", "mass-diffusion", "heat-conduction", "hybrid")


def baselines(repeats: bool, replay: bool = False) -> tuple[str, ...]:
    """The lists that need no model, which any model must beat."""
    shared = (POPULARITY, RECENT_BEST_SELLERS) if replay else (POPULARITY,)
    own = (BUY_AGAIN, DECAYED_BUY_AGAIN) if replay else (BUY_AGAIN,)
    return (*shared, *own) if repeats else shared


def is_own(method: Method) -> bool:
    """Whether the method is the caller's or another library's, and not built in."""
    return method.name.partition("(")[0].strip() not in BUILT_IN


def subjects(methods: Sequence[str], own: Sequence[str]) -> list[str]:
    """What an evaluation is about: the caller's own models, or else the personal methods."""
    rivals = [name for name in methods if name != POPULARITY]
    return list(own) or [name for name in rivals if name not in _RULES] or rivals


def read_pairs_only(methods: Iterable[Method]) -> bool:
    """Whether users and items are all that these methods need of a training log."""
    return not any(method.uses_order or is_own(method) for method in methods)


def resolve_all(methods: Methods, task: Task | None = None) -> list[Method]:
    """One method, several, or a mapping from the names that results should use to methods."""
    resolved = _resolved(methods)
    return resolved if task is None else [method.for_task(task) for method in resolved]


def _resolved(methods: Methods) -> list[Method]:
    if isinstance(methods, str | Recommender) or not isinstance(methods, Iterable):
        return [resolve(methods)]
    if isinstance(methods, Mapping):
        resolved = [replace(resolve(each), name=str(name)) for name, each in methods.items()]
    else:
        resolved = [resolve(each) for each in methods]
    names = [method.name for method in resolved]
    if not names:
        raise InputError("--method names no method. Give one, or leave the option out.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"--method {twice[0]} is given twice. Drop one or, in Python, pass a dictionary that "
            "gives each model a name of its own."
        )
    return resolved
