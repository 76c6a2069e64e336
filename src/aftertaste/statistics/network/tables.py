"""The detail tables of `structure`."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from aftertaste.inference.bins import bin_centres, degree_bins
from aftertaste.inference.estimates import Estimate
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Arrays
from aftertaste.statistics.network.measures import NodeValues
from aftertaste.statistics.network.replicates import Null


def node_tables(log: Log, values: NodeValues) -> dict[str, pl.DataFrame]:
    links = values.links
    size = {"users": links.n_users, "items": links.n_items, "links": len(links)}
    users = {
        "user": log.users_of(),
        "degree": links.user_degrees,
        "mean_item_degree": values.mean_item_degree,
        "inter_similarity": values.of_users,
    }
    items = {
        "item": log.items_of(),
        "degree": links.item_degrees,
        "inter_similarity": values.of_items,
    }
    return {
        "size": pl.DataFrame([size | {"sparsity": len(links) / links.n_users / links.n_items}]),
        "users": pl.DataFrame(users).fill_nan(None),
        "items": pl.DataFrame(items).fill_nan(None),
    }


def distribution_table(observed: Arrays, nulls: Mapping[str, Null], width: float) -> pl.DataFrame:
    """P(d): the share of users in each bin, from the first that any network fills."""
    table = pl.concat(_by_bin("distribution", observed, nulls))
    first = pl.col("bin").filter(pl.col("value") > 0).min()
    return table.filter(pl.col("bin") >= first).select(
        "network",
        d_low=pl.col("bin") * width,
        d_high=(pl.col("bin") + 1) * width,
        share="value",
        low=pl.col("low").clip(0, 1),
        high=pl.col("high").clip(0, 1),
    )


def similarity_table(
    values: NodeValues, observed: Arrays, nulls: Mapping[str, Null]
) -> pl.DataFrame:
    tables = []
    for side, degrees in (("user", values.links.user_degrees), ("item", values.links.item_degrees)):
        table = pl.concat(_by_bin(side, observed, nulls)).drop_nulls("value")
        bins = table["bin"].to_numpy()
        nodes = np.bincount(degree_bins(degrees[degrees > 1]))[bins]
        table = table.with_columns(side=pl.lit(side), degree=bin_centres(bins), nodes=nodes)
        tables.append(table.rename({"value": "inter_similarity"}))
    columns = "side", "network", "bin", "degree", "nodes", "inter_similarity", "low", "high"
    return pl.concat(tables).select(columns)


def mixing_table(nulls: Mapping[str, Null]) -> pl.DataFrame:
    """The trial run's overlaps or, without one, the replicates' mean."""
    rows = [
        (name, attempts, overlap, mixing.mixed)
        for name, mixing in ((name, null.mixing) for name, null in nulls.items())
        for attempts, overlap in mixing.curve or [(mixing.swaps_per_link, mixing.overlap)]
    ]
    schema = {"null": str, "swaps_per_link": float, "overlap": float, "mixed": bool}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _by_bin(key: str, observed: Arrays, nulls: Mapping[str, Null]) -> Iterator[pl.DataFrame]:
    """Each network's value in each bin and, for a null, where one more replicate would fall."""
    networks = {"observed": [observed]} | {name: null.replicates for name, null in nulls.items()}
    bins = max(len(each[key]) for replicates in networks.values() for each in replicates)
    for name, replicates in networks.items():
        draws = np.array([np.pad(each[key], (0, bins - len(each[key]))) for each in replicates])
        rows = [Estimate.of_next_draw(column).columns() for column in draws.T]
        yield (
            pl.DataFrame(rows)
            .fill_nan(None)
            .select(pl.lit(name).alias("network"), pl.int_range(bins).alias("bin"), pl.all())
        )
