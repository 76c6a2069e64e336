"""Other libraries' models, as recommenders. Each library is imported when its adapter is made."""

import copy
import warnings
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from aftertaste.log.links import first_events
from aftertaste.log.log import SECOND, Log
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.errors import InputError, check_count
from aftertaste.runtime.options import current_run


class _Factors:
    """One of implicit's matrix factorisations, trained on the links."""

    uses_order = False

    def __init__(self, factors: int, seed: int, options: dict[str, Any]) -> None:
        check_count("factors", factors)
        check_count("seed", seed, least=0)
        self.options = {"factors": factors, "random_state": seed} | options
        try:
            with warnings.catch_warnings(action="ignore"):  # about BLAS threads, which fit limits
                self._model()  # so that a bad option is refused before any work is done
        except TypeError as error:
            raise InputError(f"implicit does not take these options: {error}.") from error

    def _model(self) -> Any:
        raise NotImplementedError

    def fit(self, log: Log) -> None:
        from scipy.sparse import csr_matrix

        with serial_blas():
            model = self._model()
            model.fit(csr_matrix(log.matrix()), show_progress=False)
        self.user_factors, self.item_factors = model.user_factors, model.item_factors
        self.unseen = log.links.item_degrees == 0

    def score(self, users: Int32s) -> Float32s:
        scores = self.user_factors[users] @ self.item_factors.T
        scores[:, self.unseen] = -np.inf  # their zeros would beat every negative score
        return scores


class ALS(_Factors):
    """implicit's alternating least squares. Further options go to `AlternatingLeastSquares`."""

    def __init__(self, factors: int = 32, *, seed: int = 0, **options: Any) -> None:
        # Rows are solved apart, so the number of threads changes no result.
        super().__init__(factors, seed, {"num_threads": current_run().jobs} | options)

    def _model(self) -> Any:
        return _library("implicit.cpu.als").AlternatingLeastSquares(**self.options)


class BPR(_Factors):
    """implicit's Bayesian personalised ranking. Further options go to its class of that name."""

    def __init__(self, factors: int = 32, *, seed: int = 0, **options: Any) -> None:
        # Its threads update shared factors without locks, so only one gives a repeatable result.
        super().__init__(factors, seed, {"num_threads": 1} | options)

    def _model(self) -> Any:
        return _library("implicit.cpu.bpr").BayesianPersonalizedRanking(**self.options)


class LensKit:
    """A LensKit scorer, such as `ItemKNNScorer(feedback="implicit")`, in its standard pipeline.

    It is trained on each link's first event, with the rating if every such event has one. Items
    that it gives no score come last.
    """

    def __init__(self, scorer: Any, *, seed: int = 0) -> None:
        _library("lenskit")
        check_count("seed", seed, least=0)
        self.scorer, self.seed = scorer, seed

    def fit(self, log: Log) -> None:
        import pandas as pd
        from lenskit import topn_pipeline
        from lenskit.data import ItemList, from_interactions_df
        from lenskit.training import TrainingOptions

        first = first_events(log)
        links = pd.DataFrame({"user_id": log.user[first], "item_id": log.item[first]})
        if log.rating is not None and not np.isnan(log.rating[first]).any():
            links["rating"] = log.rating[first]
        if log.time is not None:
            links["timestamp"] = log.time[first] // (SECOND if log.order == "time" else 1)
        dataset = from_interactions_df(links)
        self.pipeline = topn_pipeline(copy.deepcopy(self.scorer))
        self.pipeline.train(dataset, TrainingOptions(rng=self.seed))
        self.items, self.n_items = ItemList.from_vocabulary(dataset.items), log.n_items

    def score(self, users: Int32s) -> Float64s:
        from lenskit import score

        scores = np.full((len(users), self.n_items), -np.inf)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "no query items")  # a user unseen in training
            for row, user in zip(scores, users.tolist(), strict=True):
                scored = score(self.pipeline, user, self.items)
                row[scored.ids()] = scored.scores()
        scores[np.isnan(scores)] = -np.inf
        return scores


def _library(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        extra = module.partition(".")[0]
        raise InputError(
            f"This method needs the library {extra} ({error}). Install it with "
            f"pip install 'aftertaste[{extra}]'."
        ) from error
