"""The statistics that `structure` tests, in the order of its summary."""

from typing import Any

from aftertaste.inference.statistic import Statistic
from aftertaste.papers.network.inter_similarity import ItemInterSimilarity, UserInterSimilarity
from aftertaste.papers.network.taste_diversity import TasteDiversity

PAPER_STATISTICS: list[Statistic[Any]] = [
    TasteDiversity(),
    UserInterSimilarity(),
    ItemInterSimilarity(),
]
STATISTICS: list[Statistic[Any]] = [
    *PAPER_STATISTICS,
]
