"""The built-in methods. Each function's parameters are those that its name takes in brackets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from aftertaste.recommenders.diffusion.model import Diffusion
from aftertaste.recommenders.models.baselines import BuyAgain, Popularity
from aftertaste.recommenders.models.ease import Ease
from aftertaste.recommenders.models.recency import Recency
from aftertaste.recommenders.protocol import Recommender
from aftertaste.runtime.errors import check_between


@dataclass(frozen=True)
class Builder:
    """A named method. `make` must pickle, and checks its parameters when it is called."""

    make: Callable[..., Recommender]
    uses_order: bool = False


def item_cf() -> Diffusion:
    return Diffusion(source=0, target=0, user=0)


def mass_diffusion() -> Diffusion:
    return hybrid(1)


def heat_conduction() -> Diffusion:
    return hybrid(0)


def hybrid(lambda_: float = 0.14) -> Diffusion:
    check_between("lambda", lambda_, 0, 1)
    return Diffusion(source=lambda_, target=1 - lambda_)


def biased_heat_conduction(lambda_: float = 0.87) -> Diffusion:
    check_between("lambda", lambda_, 0, 2)
    return Diffusion(source=0, target=lambda_)


def preferential_diffusion(epsilon: float = -0.85) -> Diffusion:
    check_between("epsilon", epsilon, -2, 2)
    return Diffusion(source=1, target=-epsilon, preference=epsilon)


def balanced_diffusion(lambda_: float = 0.79) -> Diffusion:
    check_between("lambda", lambda_, 0, 2)
    return Diffusion(source=lambda_, target=lambda_)


def recency(half_life: float = 2.0, lambda_: float = 0.3, floor: float = 0.003) -> Recency:
    check_between("half_life", half_life, 0.1, 1e6)
    check_between("lambda", lambda_, 0, 1)
    check_between("floor", floor, 1e-9, 1e3)
    return Recency(source=lambda_, target=1 - lambda_, half_life=half_life, floor=floor)


BUILT_IN: Mapping[str, Builder] = {
    "popularity": Builder(Popularity),
    "buy-again": Builder(BuyAgain),
    "item-cf": Builder(item_cf),
    "mass-diffusion": Builder(mass_diffusion),
    "heat-conduction": Builder(heat_conduction),
    "hybrid": Builder(hybrid),
    "biased-heat-conduction": Builder(biased_heat_conduction),
    "preferential-diffusion": Builder(preferential_diffusion),
    "balanced-diffusion": Builder(balanced_diffusion),
    "ease": Builder(Ease),
    "recency": Builder(recency, uses_order=True),
}
