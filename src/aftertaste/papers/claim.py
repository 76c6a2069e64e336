"""One claim, and the lookups that measuring it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from aftertaste.results.result import Result

Measured: TypeAlias = tuple[str, bool]  # the value in words, and whether the claim holds


@dataclass(frozen=True)
class Claim:
    statement: str
    paper_value: str
    criterion: str
    analysis: str  # the kind of result that `measure` reads
    measure: Callable[[Result], Measured]


class Untested(Exception):
    """The log lacks what the claim is about."""


def rows(result: Result, table: str, *columns: str, **where: Any) -> pl.DataFrame:
    """Those columns of the matching rows, where all are defined."""
    found = result.summary if table == "summary" else result.tables.get(table, pl.DataFrame())
    if not {*columns, *where} <= set(found.columns):
        raise Untested
    found = found.filter(True, **where).select(columns).drop_nulls().drop_nans()
    if found.is_empty():
        raise Untested
    return found


def values(result: Result, table: str, *columns: str, **where: Any) -> tuple[Any, ...]:
    return rows(result, table, *columns, **where).row(0)


def rank_correlation(pair: pl.DataFrame, sign: int) -> Measured:
    """Whether the first two columns go together in this direction, at the 5% level."""
    from scipy.stats import spearmanr

    first, second, *_ = pair
    if min(first.n_unique(), second.n_unique()) < 3:
        raise Untested
    test = spearmanr(first, second)
    return f"{test.statistic:+.2f}", bool(sign * test.statistic > 0 and test.pvalue < 0.05)


def all_of(**parts: Measured) -> Measured:
    words = "; ".join(f"{name.replace('_', ' ')} {text}" for name, (text, _) in parts.items())
    return words, all(holds for _, holds in parts.values())
