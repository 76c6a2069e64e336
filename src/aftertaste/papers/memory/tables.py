"""Building the tables of `memory`."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from aftertaste.inference.estimates import Estimate
from aftertaste.runtime.arrays import Float64s


def frame(**columns: Any) -> pl.DataFrame:
    """A table whose undefined numbers are null."""
    return pl.DataFrame(columns).fill_nan(None)


def by_series(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The tables end to end, with each one's name in a first column, `series`."""
    return pl.concat(
        table.insert_column(
            0, pl.repeat(name, len(table), dtype=pl.String, eager=True).alias("series")
        )
        for name, table in tables.items()
    )


def mean_interval(sums: Float64s) -> dict[str, float]:
    """A mean over users and its 95% interval, from `cluster_sums`."""
    return Estimate.of_clusters(sums).columns("mean")
