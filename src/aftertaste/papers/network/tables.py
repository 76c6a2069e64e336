"""The detail tables of `structure`."""

from collections.abc import Mapping

import polars as pl

from aftertaste.inference.estimates import Estimate, table
from aftertaste.inference.statistic import Measured
from aftertaste.log.summaries import padded
from aftertaste.nulls.rewire.links import Mixing
from aftertaste.papers.network.nodes import NetworkData, mean_item_degrees


def node_tables(network: NetworkData) -> dict[str, pl.DataFrame]:
    log, links, (of_users, of_items) = network.log, network.log.links, network.similarity()
    size = {"users": links.n_users, "items": links.n_items, "links": len(links)}
    users = {
        "user": log.users_of(),
        "degree": links.user_degrees,
        "mean_item_degree": mean_item_degrees(links),
        "inter_similarity": of_users,
    }
    items = {"item": log.items_of(), "degree": links.item_degrees, "inter_similarity": of_items}
    return {
        "size": pl.DataFrame([size | {"sparsity": len(links) / links.n_users / links.n_items}]),
        "users": pl.DataFrame(users).fill_nan(None),
        "items": pl.DataFrame(items).fill_nan(None),
    }


def mixing_table(mixings: Mapping[str, Mixing]) -> pl.DataFrame:
    """The trial run's overlaps or, without one, the replicates' mean."""
    rows = [
        (name, attempts, overlap, mixing.mixed)
        for name, mixing in mixings.items()
        for attempts, overlap in mixing.curve or [(mixing.swaps_per_link, mixing.overlap)]
    ]
    schema = {"null": str, "swaps_per_link": float, "overlap": float, "mixed": bool}
    return pl.DataFrame(rows, schema=schema, orient="row")


def curves(measured: Mapping[str, Measured], detail: str) -> pl.DataFrame:
    """Each network's value in each bin and, for a null, where one more replicate would fall."""
    networks = {"observed": next(iter(measured.values())).observed[detail]}
    networks |= {null: each.drawn[detail] for null, each in measured.items()}
    bins = max(draws.shape[1] for draws in networks.values())
    return table(
        {"network": name, "bin": number} | Estimate.of_next_draw(column).columns()
        for name, draws in networks.items()
        for number, column in enumerate(padded(draws, len(draws), bins).T)
    )
