"""Every method that has a name: the built-in ones, `auto`, and other libraries' models."""

from aftertaste.evaluation.auto import Auto
from aftertaste.recommenders import methods
from aftertaste.recommenders.methods import Method, MethodLike
from aftertaste.recommenders.models.builtin import Builder

_FURTHER = {"auto": Builder(Auto)}


def resolve(method: MethodLike) -> Method:
    """Understand a name such as "hybrid(0.16)", "package.module:factory", a class, a factory or
    an instance."""
    return methods.resolve(method, _FURTHER)
