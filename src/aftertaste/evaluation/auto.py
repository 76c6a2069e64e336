"""`auto`: blend or pick methods on a validation split that is cut from training alone."""

from dataclasses import dataclass

import numpy as np

from aftertaste.evaluation.blend import EASES, Blend
from aftertaste.evaluation.metrics import ACCURACY, Ranks, item_classes
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.splits import Rule, Split, split_log
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.methods import Method, resolve
from aftertaste.recommenders.models.ease import ease_bytes
from aftertaste.recommenders.ranking.engine import rank
from aftertaste.recommenders.ranking.scorers import BuiltIn, Scorer
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.errors import Unsupported, check_between, check_choice, check_count
from aftertaste.runtime.options import require_memory

_DIFFUSIONS = (
    "popularity", "item-cf", "mass-diffusion", "hybrid", "hybrid(0.3)", "hybrid(0.6)",
    "preferential-diffusion", "balanced-diffusion", "balanced-diffusion(0.6)",
)  # fmt: skip
_EASES = ("ease", "ease(3)", "ease(20, 0, 0)")
# Fixed limits, not the machine's: the same log must give the same model anywhere.
_MOST_EASE_ITEMS = 12_000
_FEWEST_BLEND_LINKS = 500
_SAMPLING = Sampling(precision=0.005, affordable=1e10)


@dataclass
class Auto(BuiltIn):
    """Blends for the ranking score; picks one method for any other `metric`, or where the
    catalogue is too large for EASE. Links to niche items count `niche` times."""

    metric: str = "ranking_score"
    niche: float = 2.0
    k: int = 10
    seed: int = 0

    uses_order = False

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, ACCURACY)
        check_between("niche", self.niche, 0, 100)
        check_count("k", self.k)

    def fit(self, log: Log) -> None:
        super().fit(log)
        self.model = self._chosen(log)
        self.model.fit(log)

    def scorer(self, users: Int32s, histories: Log) -> Scorer:
        return self.model.scorer(users, histories)

    def _chosen(self, log: Log) -> BuiltIn:
        try:
            validation = split_log(log, Rule(), seed=self.seed, bare=True)
        except Unsupported:  # too few links to hold any out
            return _built(resolve("popularity"))
        with_ease = log.n_items <= _MOST_EASE_ITEMS
        enough = len(validation.probe) >= _FEWEST_BLEND_LINKS
        if with_ease and enough and self.metric == "ranking_score":
            require_memory(_blend_bytes(log.links), "auto", "name a method such as hybrid")
            return Blend(validation, self.niche, self.seed)
        if (users := _SAMPLING.draw(validation, self.seed)) is not None:
            validation = validation.of_users(users)
        methods = [resolve(name) for name in _DIFFUSIONS + _EASES * with_ease]
        rankings = rank(methods, validation.train, validation.probe)
        merits = [self._merit(Ranks.of(each, validation.probe), validation) for each in rankings]
        return _built(methods[int(np.argmax(merits))])

    def _merit(self, ranks: Ranks, validation: Split) -> float:
        niche = item_classes(validation.train.links.item_degrees)["niche"]
        overall, of_niche = (
            each.accuracy(self.k)[self.metric].mean() for each in (ranks, ranks.among(niche))
        )
        merit = overall + (self.niche - 1) * niche[ranks.item].mean() * np.nan_to_num(of_niche)
        return -merit if self.metric == "ranking_score" else merit


def _built(method: Method) -> BuiltIn:
    model = method.build()
    assert isinstance(model, BuiltIn)
    return model


def _blend_bytes(links: Links) -> float:
    return ease_bytes(links) + 4.0 * (len(EASES) - 1) * links.n_items**2
