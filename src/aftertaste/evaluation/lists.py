"""Top-k lists, under the source's own ids."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import polars as pl

from aftertaste.evaluation.methods import resolve
from aftertaste.log.grouping import count, group
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.model import Diffusion
from aftertaste.recommenders.methods import Method, MethodLike
from aftertaste.recommenders.ranking.engine import rank
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Bools, Int32s, Int64s
from aftertaste.runtime.errors import InputError, Unsupported, check_count
from aftertaste.runtime.options import RunOptions, require_memory, running

_BYTES_PER_ROW = 100


def recommend(
    log: Log,
    method: MethodLike = "hybrid",
    *,
    k: int = 10,
    users: str | int | Iterable[str | int] | None = None,
    explain: bool = False,
    repeats: bool = False,
    min_rating: float | None = None,
    paper: bool = False,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Train a method on the whole log, and list each user's best items.

    The summary has the columns `user rank item score source`, and then the items' attributes.
    `source` is "popular" where the best-seller list stands in: for unknown users, and past the
    last item that the method reaches. Otherwise it is "model".

    Args:
        method: A name such as "hybrid(0.16)", or a model.
        k: The length of each list.
        users: The ids to make lists for. By default, all of the log's.
        explain: Add `because`, the user's own item that gives most of the score, and
            `because_share`, how much of it. For the diffusion methods.
        repeats: List a user's own items too.
        min_rating: Events rated lower make no link. Their items are not offered to that user.
        paper: Default to the paper's lowest rating of 3.
        seed: Orders items whose scores are equal.
    """
    with running(**run):
        check_count("-k", k)
        chosen, threshold = resolve(method), log.link_threshold(min_rating, paper)
        model = chosen.build()
        if explain and not isinstance(model, Diffusion):
            raise InputError(
                f"--explain needs a diffusion method, such as hybrid or recency; got {chosen.name}."
            )
        train = log.rated_at_least(threshold)
        if not len(train):
            raise Unsupported("No event makes a link. Use a larger log, or a lower --min-rating.")
        ids, wanted = _numbered(log, users)
        length = min(k, log.n_items)
        require_memory(_BYTES_PER_ROW * length * len(wanted), "Listing", "name fewer users")
        lister = _Lister(log, train, length, repeats, seed)

        linked = np.zeros(len(ids), bool)
        linked[: log.n_users] = train.links.user_degrees > 0
        lists = lister.top(chosen, wanted[linked[wanted]])
        unreached = 0 if isinstance(model, Diffusion) else None
        lists = lists.filter(pl.col("score") > (-np.inf if unreached is None else unreached))
        if explain and isinstance(model, Diffusion):
            pairs = lists["user"].to_numpy(), lists["item"].to_numpy()
            model.fit(train)
            reasons = model.reasons(train, *pairs)
            because, share = reasons.because, reasons.share
            lists = lists.with_columns(because=log.item_ids.gather(because), because_share=share)
        lists = _filled(lists, lister.knowing(ids), wanted, linked, unreached)
        lists = _in_order(lists, wanted, len(ids)).filter(pl.col("rank") <= length)

        strangers = int(np.count_nonzero(~linked[wanted]))
        note = f"{strangers:,} of the users have no link in the log, and get the popular list."
        settings = {"method": chosen.name, "k": k, "explain": explain, "repeats": repeats}
        return Result(
            "recommend",
            _named(lists, ids, log),
            settings=settings | {"min_rating": threshold, "paper": paper, "seed": seed},
            log=log.outline(),
            notes=(note,) if strangers else (),
            inputs=log.origin.files,
        )


@dataclass(frozen=True, eq=False)
class _Lister:
    log: Log
    train: Log
    k: int
    repeats: bool
    seed: int

    def top(self, method: Method, users: Int32s) -> pl.DataFrame:
        """Rows of `user`, `item` and `score`, each user's best first."""
        # Items rated too low are candidates to the engine, so lists grow until enough are left.
        length = self.k if len(self.train) == len(self.log) else 2 * self.k
        parts = []
        while True:
            rows = self._ranked(method, users, min(length, self.log.n_items))
            wanted = rows.filter(~self._rated_too_low(rows))
            listed, kept = (_counts(each, self.log.n_users)[users] for each in (rows, wanted))
            users = users[(kept < self.k) & (listed == length)]
            parts.append(wanted.filter(~pl.col("user").is_in(pl.Series(users).implode())))
            if not len(users):
                return pl.concat(parts)
            length *= 8

    def knowing(self, ids: pl.Series) -> "_Lister":
        """With further users, who have no events."""
        if len(ids) == self.log.n_users:
            return self
        return replace(
            self, log=replace(self.log, user_ids=ids), train=replace(self.train, user_ids=ids)
        )

    def _ranked(self, method: Method, users: Int32s, k: int) -> pl.DataFrame:
        nothing = Links(np.zeros(self.log.n_users + 1, np.int64), users[:0], self.log.n_items)
        [ranking] = rank(
            [method], self.train, nothing, k=k, repeats=self.repeats, users=users, seed=self.seed
        )
        assert ranking.top_items is not None and ranking.top_scores is not None
        rows = {"item": ranking.top_items.ravel(), "score": ranking.top_scores.ravel()}
        return pl.DataFrame({"user": np.repeat(users, k)} | rows).filter(pl.col("item") >= 0)

    def _rated_too_low(self, rows: pl.DataFrame) -> Bools:
        if len(self.train) == len(self.log):
            return np.zeros(len(rows), bool)
        pairs = rows["user"].to_numpy(), rows["item"].to_numpy()
        return (self.log.links.find(*pairs) >= 0) & (self.train.links.find(*pairs) < 0)


def _numbered(log: Log, users: str | int | Iterable[str | int] | None) -> tuple[pl.Series, Int32s]:
    """The log's ids followed by any unknown ones, and the numbers of the users asked for."""
    if users is None:
        return log.user_ids, np.arange(log.n_users, dtype=np.int32)
    several = isinstance(users, Iterable) and not isinstance(users, str)
    texts = [str(user) for user in (users if several else [users])]  # type: ignore[union-attr]
    if not texts:
        raise InputError("users names nobody. Give at least one id, or leave the option out.")
    asked = pl.Series("id", texts).unique(maintain_order=True)
    ids = pl.concat([log.user_ids, asked.filter(~asked.is_in(log.user_ids.implode()))])
    return ids, asked.cast(pl.Enum(ids)).to_physical().cast(pl.Int32).to_numpy()


def _counts(rows: pl.DataFrame, users: int) -> Int64s:
    return count(rows["user"].to_numpy(), users)


def _filled(
    lists: pl.DataFrame, lister: _Lister, wanted: Int32s, linked: Bools, unreached: int | None
) -> pl.DataFrame:
    """Short lists go on with popular items. A user with links keeps the model's score for them."""
    lists = lists.with_columns(source=pl.lit("model"))
    short = wanted[_counts(lists, len(linked))[wanted] < lister.k]
    if not len(short):
        return lists
    popular = lister.top(resolve("popularity"), short)
    popular = popular.join(lists, on=["user", "item"], how="anti", maintain_order="left")
    has_links = pl.Series(linked[popular["user"].to_numpy()])
    score = pl.when(has_links).then(unreached).otherwise("score")
    return pl.concat(
        [lists, popular.with_columns(score=score, source=pl.lit("popular"))], how="diagonal"
    )


def _in_order(lists: pl.DataFrame, wanted: Int32s, users: int) -> pl.DataFrame:
    """With ranks, and with the users in the order in which they were asked for."""
    place = np.empty(users, np.int32)
    place[wanted] = np.arange(len(wanted))
    starts, rows = group(place[lists["user"].to_numpy()], len(wanted))
    ranks = np.arange(1, len(rows) + 1) - np.repeat(starts[:-1], np.diff(starts))
    return lists[rows].with_columns(rank=ranks)


def _named(lists: pl.DataFrame, ids: pl.Series, log: Log) -> pl.DataFrame:
    named = lists.with_columns(
        user=ids.gather(lists["user"]), item=log.item_ids.gather(lists["item"])
    )
    first = ["user", "rank", "item", "score", "source"]
    named = named.select(*first, pl.exclude(first))
    for attribute in log.item_attributes:
        name = attribute.name
        while name in named:
            name = f"item_{name}"
        named = named.with_columns(attribute.gather(lists["item"]).alias(name))
    return named
