"""What `structure` decides from its null networks. The test of taste decides for itself."""

import polars as pl

from aftertaste.inference.decision import Decisions, decide_added_tests, of_every_null
from aftertaste.results.result import Result

_STATISTICS = "user_inter_similarity", "item_inter_similarity", "taste_diversity"
_NULLS = "rewired", "windowed", "finely-windowed"
_BUILT_IN = pl.col("statistic").is_in(_STATISTICS) & pl.col("null").is_in(_NULLS)


def decide_structure(result: Result) -> Decisions:
    """Each of the paper's statistics is a topic, and must lie on one side of all its nulls."""
    tests = pl.concat([result.summary, result.tables["finer_windows"]]).filter(_BUILT_IN)
    for name in _STATISTICS:
        if rows := tests.filter(statistic=name).to_dicts():
            yield name, of_every_null(rows)
    yield from decide_added_tests(result, _BUILT_IN, headline="taste")
