"""The route of a model saved without its users: the whole operator S, as a sparse matrix."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion.walks import Walk
from aftertaste.recommenders.operators.degrees import sum_rows
from aftertaste.recommenders.ranking.batches import ScoreRows, UserBatch
from aftertaste.recommenders.ranking.collector import RankSpec
from aftertaste.recommenders.ranking.reasons import largest_terms
from aftertaste.recommenders.ranking.scorers import DenseScorer
from aftertaste.runtime.arrays import Arrays, Float32s, Float64s, Int32s
from aftertaste.runtime.options import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ENTRY_BYTES = 16


class StoredOperator:
    """It takes the place of a `LinkOperator`, and is its own one route."""

    def __init__(self, operator: "csr_array") -> None:
        self.operator, self.rows = operator, DenseScorer(operator.shape[0])
        self.layout, self.task_bytes = self.rows.layout, self.rows.task_bytes

    @classmethod
    def of(cls, links: Links, user_weights: Float32s) -> "StoredOperator":
        paths = sum_rows(links.transposed, links.user_degrees)
        entries = np.minimum(paths, links.n_items).sum()
        cure = "train auto, which keeps few neighbours an item"
        require_memory(_ENTRY_BYTES * entries, "Saving this diffusion without its users", cure)
        weighted = links.matrix()
        weighted.data = user_weights[links.users()]
        operator = links.transposed.matrix() @ weighted
        operator.sort_indices()  # the order of a row would show which items one user chose
        return cls(operator)

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_items: int) -> "StoredOperator":
        from scipy.sparse import csr_array

        rows = arrays["operator"], arrays["indices"], arrays["indptr"]
        return cls(csr_array(rows, shape=(n_items, n_items)))

    def arrays(self) -> Arrays:
        operator = self.operator
        return {"operator": operator.data, "indices": operator.indices, "indptr": operator.indptr}

    def route(self, history_links: Links, users: Int32s, walks: int) -> "StoredOperator":
        return self

    def blocks(self, history_links: Links, users: Int32s) -> list[slice]:
        return self.rows.blocks(users)

    def scores(self, batch: UserBatch, walk: Walk, spec: RankSpec) -> Iterator[ScoreRows]:
        resource = batch.own.matrix()
        resource.data = walk.resource(batch)
        yield ScoreRows.whole(
            batch, (resource @ self.operator).toarray() * walk.target, self.layout
        )

    def strongest_sources(
        self, history_links: Links, resource: Float64s, user: Int32s, item: Int32s
    ) -> tuple[Int32s, Float64s]:
        return largest_terms(history_links, resource, user, item, lambda *pair: self.operator[pair])
