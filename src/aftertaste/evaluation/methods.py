"""Every method that has a name."""

from aftertaste.recommenders.methods import resolve

__all__ = ["resolve"]
