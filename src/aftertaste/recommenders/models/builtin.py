"""The list of methods that have a name."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from aftertaste.recommenders import adapters
from aftertaste.recommenders.auto.model import Auto
from aftertaste.recommenders.models import diffusions
from aftertaste.recommenders.models.buy_again import BuyAgain, DecayedBuyAgain
from aftertaste.recommenders.models.ease import Ease
from aftertaste.recommenders.models.popularity import Popularity, RecentBestSellers
from aftertaste.recommenders.models.recency import recency
from aftertaste.recommenders.protocol import Recommender
from aftertaste.results import references


@dataclass(frozen=True)
class Builder:
    """A named method.

    `make` takes the parameters that the name takes in brackets, checks them, and must pickle. The
    first paragraph of its docstring is the method's sentence in a methods paragraph.
    """

    make: Callable[..., Recommender]
    reference: str | None = None


BUILT_IN: Mapping[str, Builder] = {
    "popularity": Builder(Popularity),
    "recent-best-sellers": Builder(RecentBestSellers),
    "buy-again": Builder(BuyAgain),
    "decayed-buy-again": Builder(DecayedBuyAgain),
    "item-cf": Builder(diffusions.item_cf),
    "mass-diffusion": Builder(diffusions.mass_diffusion),
    "heat-conduction": Builder(diffusions.heat_conduction),
    "hybrid": Builder(diffusions.hybrid, references.HYBRID),
    "biased-heat-conduction": Builder(diffusions.biased_heat_conduction),
    "preferential-diffusion": Builder(diffusions.preferential_diffusion),
    "balanced-diffusion": Builder(diffusions.balanced_diffusion),
    "ease": Builder(Ease, references.EASE),
    "recency": Builder(recency),
    "auto": Builder(Auto),
}

# These need another library.
ADAPTED: Mapping[str, Builder] = {
    "als": Builder(adapters.ALS),
    "bpr": Builder(adapters.BPR),
    "sasrec": Builder(adapters.sasrec),
    "bert4rec": Builder(adapters.bert4rec),
}


def methods_sentences(methods: Iterable[str], cite: references.Cite) -> Iterator[str]:
    """What each named method does, with its source. "hybrid(0.3)" counts as "hybrid"."""
    named = {**BUILT_IN, **ADAPTED}
    for name in dict.fromkeys(method.partition("(")[0].strip() for method in methods):
        if name in named and (about := inspect.getdoc(named[name].make)):
            sentence = " ".join(about.partition("\n\n")[0].split()).removesuffix(".")
            source = named[name].reference
            yield f"{sentence} {cite(source)}." if source else f"{sentence}."
