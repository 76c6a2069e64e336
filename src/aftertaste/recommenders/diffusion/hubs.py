"""The route for many users: the most popular items' rows of S are stored, and the rest pushed.

Those items are the *hubs*. On a dense log every item is one, and on a sparse one none. Columns hold
the items by falling degree, so the hubs come first. A user without a hub, who reaches few items,
gets a row that lists them. The others get whole rows.
"""

from collections.abc import Iterator

import numpy as np

from aftertaste.log.grouping import expand
from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion.pushing import Pusher
from aftertaste.recommenders.diffusion.walks import Walk
from aftertaste.recommenders.operators.simd import LANES, padded
from aftertaste.recommenders.operators.tiles import cooccurrence_tiles, gather, gather_scaled
from aftertaste.recommenders.ranking.batches import (
    SLICE_BYTES,
    ItemOrder,
    ScoreRows,
    UserBatch,
    rows_within,
)
from aftertaste.recommenders.ranking.collector import RankSpec
from aftertaste.runtime.arrays import (
    Bools,
    Float32s,
    Int32s,
    Int64s,
    aligned_zeros,
    bin_sums,
    blocks_of,
    ranges,
    slices,
    starts_of,
)
from aftertaste.runtime.options import require_memory

BLOCK_BYTES = 2**27  # the more users share a tile, the less often it is fetched from memory
LISTED_SHARE = 1 / 12  # of the catalogue, up to which listing what is reached beats a whole row
_LISTED_BYTES = 24  # for each listed score
_LINK_BYTES = 16  # to relabel the network
_TASK_STEPS = 2e8  # additions, as `_steps` counts them
_LINKS_TO_SCALE = 4  # to each hub, from which it pays to weight the tiles and not the links
_USER_STEPS = 2000  # so that a task has a bounded number of users


class Hubs:
    def __init__(self, links: Links, user_weights: Float32s, hubs: int) -> None:
        """`hubs` is a multiple of 32, and fits in 16 bits."""
        self.hubs, self.width = hubs, padded(links.n_items)
        # How many users' whole rows are made at once, and handed on at once; and how many listed
        # scores. Only the hubs' tiles make a large block of users pay.
        self.whole_rows = rows_within(BLOCK_BYTES if hubs else SLICE_BYTES, 4 * self.width)
        self.slice_rows = rows_within(SLICE_BYTES, 4 * self.width)
        self.listed_size = rows_within(4 * SLICE_BYTES, _LISTED_BYTES)
        most = min(self.whole_rows, links.n_users) * self.width
        listed = min(self.listed_size, links.n_users * self.width)
        nodes = links.n_users + links.n_items
        self.task_bytes = max(4 * most, _LISTED_BYTES * listed) + 8.0 * nodes
        require_memory(
            4 * hubs * self.width + _LINK_BYTES * len(links) + self.task_bytes, "Scoring"
        )
        self.layout = ItemOrder.by(-links.item_degrees)
        columns = self.layout.column[links.items]
        links = Links.from_pairs(links.users(), columns, links.n_users, links.n_items)
        self.operator = cooccurrence_tiles(links, user_weights, hubs)
        self.pusher = Pusher(links, user_weights) if links.item_degrees[hubs:].any() else None

    def blocks(self, history_links: Links, users: Int32s) -> list[slice]:
        if self.pusher is None:
            return slices(len(users), min(self.whole_rows, 1024 if self.width < 5000 else 4096))
        steps = self._steps(self.pusher, self._relabelled(history_links.rows(users)[0]))
        return [slice(*each) for each in blocks_of(starts_of(steps), _TASK_STEPS)]

    def scores(self, batch: UserBatch, walk: Walk, spec: RankSpec) -> Iterator[ScoreRows]:
        """First the users whose rows are listed, and then the others."""
        listed = np.zeros(len(batch), bool)
        if self.pusher is not None:
            own = self._relabelled(batch.own)
            paths = self.pusher.paths(own)
            with_hub = np.bincount(own.users()[own.items < self.hubs], minlength=len(batch)) > 0
            listed = (paths <= LISTED_SHARE * own.n_items) & ~with_hub
            rows = np.flatnonzero(listed)
            sizes = starts_of((paths + own.user_degrees + spec.k + 1).astype(np.int64)[rows])
            for first, last in blocks_of(sizes, self.listed_size):
                yield self._listed(self.pusher, batch[rows[first:last]], walk, spec)
        rows = np.flatnonzero(~listed)
        buffer = aligned_zeros(min(self.whole_rows, len(rows)) * self.width).reshape(-1, self.width)
        for block in slices(len(rows), self.whole_rows):
            yield from self._whole(batch[rows[block]], walk, buffer)

    def _whole(self, batch: UserBatch, walk: Walk, buffer: Float32s) -> Iterator[ScoreRows]:
        """Whole rows, made in `buffer`, and handed on in slices that stay in cache."""
        if self.hubs:
            self._from_hubs(batch, walk, buffer.reshape(-1))
        for rows in slices(len(batch), self.slice_rows):
            some, values = batch[rows], buffer[rows]
            if not self.hubs:
                values[:] = 0
            if self.pusher is not None:
                self.pusher.push_whole(*self._sources(some, walk, hubs=False), values)
            values[:, : len(walk.target)] *= walk.target
            values[:, len(walk.target) :] = np.nan
            yield ScoreRows.whole(some, values, self.layout)

    def _from_hubs(self, batch: UserBatch, walk: Walk, out: Float32s) -> None:
        """Overwrite `out` with what the batch's links to hubs give."""
        own, resource = self._sources(batch, walk, hubs=True)
        # Each row's columns are sorted, since a tile is read faster from front to back.
        keys = own.users() * np.int32(self.hubs) + own.items
        if walk.shares is None and len(own) >= _LINKS_TO_SCALE * self.hubs:
            columns = (np.sort(keys) % self.hubs).astype(np.uint16)
            weights = walk.source[self.layout.order[: self.hubs]]
            scaled = aligned_zeros(self.hubs * LANES)
            gather_scaled(own.starts, columns, weights, self.operator, scaled, out)
        else:
            rising = np.argsort(keys)
            gather(own.starts, own.items[rising], resource[rising], self.operator, False, out)

    def _listed(self, pusher: Pusher, batch: UserBatch, walk: Walk, spec: RankSpec) -> ScoreRows:
        """Rows list their own and probe items too, and enough others to fill a list."""
        own, probe = self._relabelled(batch.own), self._relabelled(batch.probe)
        spare = np.minimum(own.user_degrees + spec.k, len(spec.tie_order))
        spares = self.layout.column[spec.tie_order[ranges(np.zeros_like(spare), spare)]]
        required = Links.from_pairs(
            np.concatenate([own.users(), probe.users(), expand(starts_of(spare))]),
            np.concatenate([own.items, probe.items, spares]),
            len(batch),
            own.n_items,
        )
        indptr, columns, values = pusher.push_listed(own, walk.resource(batch), required)
        values *= walk.target[columns]
        places = _offsets(required, own), _offsets(required, probe)
        return ScoreRows(batch, values, indptr, self.layout.order, *places, columns)

    def _sources(self, batch: UserBatch, walk: Walk, *, hubs: bool) -> tuple[Links, Float32s]:
        """The batch's own links to hubs, or to other items, and their resource."""
        own, resource = self._relabelled(batch.own), walk.resource(batch)
        if self.pusher is None:
            return own, resource
        kept: Bools = (own.items < self.hubs) == hubs
        return own.where(kept), resource[kept]

    def _relabelled(self, links: Links) -> Links:
        """With columns for items. Rows keep their order, and so no longer rise."""
        return Links(links.starts, self.layout.column[links.items], links.n_items)

    def _steps(self, pusher: Pusher, own: Links) -> Int64s:
        """Roughly what each user costs, in vector or scalar additions."""
        of_link = np.where(own.items < self.hubs, self.width / 8, pusher.item_paths[own.items])
        steps = bin_sums(own.users(), of_link, own.n_users)
        steps = np.minimum(steps, len(pusher.links) + own.user_degrees * self.width)
        return (steps + np.minimum(4 * steps, self.width) + _USER_STEPS).astype(np.int64)


def _offsets(required: Links, links: Links) -> Int32s:
    """Where each link lies within its row of `required`."""
    rows = links.users()
    return (required.find(rows, links.items) - required.starts[rows]).astype(np.int32)
