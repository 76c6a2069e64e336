"""Other libraries' models, as recommenders. Each library is imported when its adapter is made."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from aftertaste.log.links import first_events
from aftertaste.log.log import NO_TIME, SECOND, Log
from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Int32s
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
    """ALS is the implicit library's matrix factorisation by alternating least squares.

    Further options go to `AlternatingLeastSquares`.
    """

    def __init__(self, factors: int = 32, *, seed: int = 0, **options: Any) -> None:
        # Rows are solved apart, so the number of threads changes no result.
        super().__init__(factors, seed, {"num_threads": current_run().jobs} | options)

    def _model(self) -> Any:
        return _library("implicit.cpu.als").AlternatingLeastSquares(**self.options)


class BPR(_Factors):
    """BPR is the implicit library's Bayesian personalised ranking.

    Further options go to `BayesianPersonalizedRanking`.
    """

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


class RecTools:
    """A RecTools model, such as `SASRecModel(epochs=20)` or `EASEModel()`, trained on the events.

    A transformer can also score histories that it was not trained on. Items that the model does
    not know come last, and a user of whom it knows nothing gets the popular items.
    """

    def __init__(self, model: Any, *, seed: int = 0) -> None:
        base = _library("rectools.models.base").ModelBase
        if not isinstance(model, base):
            raise InputError(f"RecTools takes a model, such as SASRecModel(); got {model!r}.")
        check_count("seed", seed, least=0)
        self.model, self.seed = model, seed
        self.is_transformer = hasattr(model, "data_preparator")
        if self.is_transformer:
            self.score_histories = self._by_embeddings

    def fit(self, log: Log) -> None:
        self.log, self.dataset = log, _rectools_dataset(_rectools_events(log))
        with _seeded_torch(self.seed) if self.is_transformer else serial_blas():
            self.fitted = copy.deepcopy(self.model)
            self.fitted.fit(self.dataset)

    def score(self, users: Int32s) -> Float32s:
        if self.is_transformer:
            return self._by_embeddings(self.log, users)
        known = np.unique(users[self.log.links.user_degrees[users] > 0])
        scores = np.full((len(known), self.log.n_items), -np.inf, np.float32)
        if len(known):
            lists = self.fitted.recommend(known, self.dataset, self.log.n_items, False)
            scores[np.searchsorted(known, lists["user_id"]), lists["item_id"]] = lists["score"]
        return self._or_popular(users, known, scores)

    def _by_embeddings(self, histories: Log, users: Int32s) -> Float32s:
        """What `recommend` computes, without its table of one row for each user and item."""
        preparator, network = self.fitted.data_preparator, self.fitted.lightning_model
        items = preparator.get_known_item_ids().astype(np.int32)
        asked = np.isin(histories.user, users) & np.isin(histories.item, items)
        if not asked.any():
            return self._or_popular(users, users[:0], np.empty((0, self.log.n_items), np.float32))
        events = _rectools_events(histories, asked)
        # A model that reads times, such as HSTU, takes each user's last row for the request and
        # drops its item. So a row is added for the request, at the time of the user's last event.
        requests = events.groupby("user_id", as_index=False)[["datetime", "weight"]].max()
        context = requests if preparator.add_unix_ts else None
        with _seeded_torch(self.seed):
            dataset = _rectools_dataset(events)
            dataset = preparator.transform_dataset_u2i(dataset, requests["user_id"].values, context)
            batches = preparator.get_dataloader_recommend(dataset, self.fitted.recommend_batch_size)
            vectors = network._get_user_item_embeddings(batches, self.fitted.recommend_torch_device)
        of_user, of_item = (each.detach().cpu().numpy() for each in vectors)
        if network.torch_model.similarity_module.distance.value == "cosine":
            of_user, of_item = (
                each / np.linalg.norm(each, axis=1, keepdims=True).clip(1e-8)
                for each in (of_user, of_item)
            )
        by_number = np.zeros((self.log.n_items, of_item.shape[1]), np.float32)
        by_number[items] = of_item[preparator.n_item_extra_tokens :]
        known = dataset.user_id_map.external_ids
        scores = of_user[np.argsort(known)] @ by_number.T
        scores[:, np.setdiff1d(np.arange(self.log.n_items), items)] = -np.inf
        return self._or_popular(users, np.sort(known), scores)

    def _or_popular(self, users: Int32s, known: Int32s, scores: Float32s) -> Float32s:
        """A row for each of `users`, from the rows of the `known` ones, whose numbers rise."""
        degrees = self.log.links.item_degrees
        popular = np.where(degrees > 0, degrees, -np.inf).astype(np.float32)
        rows = np.where(np.isin(users, known), np.searchsorted(known, users), len(known))
        return np.vstack([scores, popular])[rows]


def sasrec(*, seed: int = 0, **options: Any) -> RecTools:
    """SASRec is RecTools' transformer that predicts each next item.

    The options go to `SASRecModel`.
    """
    return _transformer("SASRecModel", seed, options)


def bert4rec(*, seed: int = 0, **options: Any) -> RecTools:
    """BERT4Rec is RecTools' transformer that predicts masked items.

    The options go to `BERT4RecModel`.
    """
    return _transformer("BERT4RecModel", seed, options)


def _transformer(name: str, seed: int, options: dict[str, Any]) -> RecTools:
    models = _library("rectools.models")
    _library("pytorch_lightning", extra="rectools")
    try:
        with _seeded_torch(seed):
            return RecTools(getattr(models, name)(**options), seed=seed)
    except (TypeError, ValueError) as error:
        raise InputError(f"RecTools does not take these options: {error}.") from error


def _rectools_events(log: Log, rows: Bools | slice = slice(None)) -> Any:
    """RecTools sorts by time, and stably, so tied events keep the order of the log's rows."""
    import pandas as pd

    times = np.arange(len(log), dtype=np.int64) * SECOND if log.time is None else log.time
    if (undated := times == NO_TIME).any():
        times = np.where(undated, times[~undated].min(initial=0), times)
    events = {"user_id": log.user, "item_id": log.item, "datetime": times.view("datetime64[ns]")}
    return pd.DataFrame({name: column[rows] for name, column in events.items()} | {"weight": 1.0})


def _rectools_dataset(events: Any) -> Any:
    return _library("rectools.dataset").Dataset.construct(events)


@contextmanager
def _seeded_torch(seed: int) -> Iterator[None]:
    """Repeatable and quiet. The caller's random streams are put back afterwards."""
    import torch

    lightning, numpy_state = logging.getLogger("pytorch_lightning"), np.random.get_state()  # noqa: NPY002
    level = lightning.level
    with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (BERT4Rec draws its masks from the global stream)
        lightning.setLevel(logging.ERROR)
        try:
            yield
        finally:
            lightning.setLevel(level)
            np.random.set_state(numpy_state)  # noqa: NPY002


def _library(module: str, extra: str | None = None) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        extra = extra or module.partition(".")[0]
        raise InputError(
            f"This method needs the library {extra} ({error}). Install it with "
            f"pip install 'aftertaste[{extra}]'."
        ) from error
