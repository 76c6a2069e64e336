"""The named diffusions. Each is a choice of the exponents in `Diffusion`'s formula."""

from aftertaste.recommenders.diffusion.model import Diffusion
from aftertaste.runtime.errors import check_between


def item_cf() -> Diffusion:
    """Item-based collaborative filtering counts the users that an item shares with one's own."""
    return Diffusion(source=0, target=0, user=0)


def mass_diffusion() -> Diffusion:
    """Mass diffusion shares a resource out equally, from one's items to users and on to items."""
    return hybrid(1)


def heat_conduction() -> Diffusion:
    """Heat conduction averages a temperature, from one's items to users and on to items."""
    return hybrid(0)


def hybrid(lambda_: float = 0.14) -> Diffusion:
    """The hybrid lies between heat conduction (λ = 0) and mass diffusion (λ = 1)."""
    check_between("lambda", lambda_, 0, 1)
    return Diffusion(source=lambda_, target=1 - lambda_)


def biased_heat_conduction(lambda_: float = 0.87) -> Diffusion:
    """Biased heat conduction divides by an item's degree to the power λ in the last step."""
    check_between("lambda", lambda_, 0, 2)
    return Diffusion(source=0, target=lambda_)


def preferential_diffusion(epsilon: float = -0.85) -> Diffusion:
    """Preferential diffusion shares the last step out by items' degrees to the power ε."""
    check_between("epsilon", epsilon, -2, 2)
    return Diffusion(source=1, target=-epsilon, preference=epsilon)


def balanced_diffusion(lambda_: float = 0.79) -> Diffusion:
    """Balanced diffusion divides by the degrees of both items, to the power λ."""
    check_between("lambda", lambda_, 0, 2)
    return Diffusion(source=lambda_, target=lambda_)
