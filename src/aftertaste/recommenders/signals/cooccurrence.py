"""Signals from which items occur together, in any order. `taste` and `visit` are made of them.

Both start from links between *baskets* and items, where a basket is all of a user's items for
`taste`, and one visit's for `visit`. With n a basket's size and k an item's degree, the sparse
operator has four channels, each from a sum over the baskets that hold both β and α:

    diffusion   Σ 1/n  / √(kβ kα)
    cosine      Σ 1/√n / √(kβ kα)
    its square, which stresses one close item over many far ones
    log(1 + Σ 1)

Beside it stand EASE, on links divided by (n k)^¼, and an embedding of links divided by √(n k).
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators import embeddings
from aftertaste.recommenders.operators.degrees import power
from aftertaste.recommenders.operators.head import Head, with_longer_catalogue
from aftertaste.recommenders.operators.precision import narrow
from aftertaste.recommenders.operators.recount import count_pairs_with, replace_pairs
from aftertaste.recommenders.operators.ridge import ease_weights
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.operators.sparse import SparseOperator
from aftertaste.recommenders.operators.tiles import check_narrow_tiles
from aftertaste.recommenders.signals.family import (
    Features,
    Totals,
    Training,
    pairs_in,
    prefixed,
    unprefixed,
)
from aftertaste.recommenders.signals.recent_events import ItemSets
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Float64s,
    Int32s,
    Int64s,
    Out,
    bin_sums,
    lengths_of,
)
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import generator, shuffle_range, stream_key

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHANNELS = 4
DIFFUSION, COSINE = 0, 1
_NARROWEST = 32  # window over a large basket's shuffled items
_SEARCHED = 1024  # entries of a row that generate candidates
_RIDGES, _THOROUGH_RIDGES = (10.0,), (3.0, 30.0)  # of EASE
_LINKS_A_DIMENSION = 2500


def fit(links: Links, training: Training) -> Arrays:
    """The operators, each item's `damping` 1/√k, and whether the model is `thorough`.

    Without order these signals are all that `auto` has, so it is thorough: it takes more of them.
    """
    degrees, budget, thorough = links.item_degrees, training.budget, not training.histories.ordered
    damping = power(degrees, -0.5).astype(np.float32)
    fitted = {"damping": damping, "thorough": np.array([thorough])}
    fitted |= prefixed("pairs", count(links, training).arrays())
    if budget.dense_items:
        head = Head.most_popular(degrees, budget.dense_items)
        fitted |= prefixed("ease", _ease(links, head, _THOROUGH_RIDGES if thorough else _RIDGES))
    matrix = _weighted(links, damping)
    head = Head.most_popular(degrees, budget.embedded_items)
    dimensions = int(np.clip(len(links) // _LINKS_A_DIMENSION, 32, budget.dimensions))
    random = generator(training.seed, "vectors")
    searched = thorough or not budget.dense_items
    embedding = embeddings.fit(matrix, head, dimensions, random, searched=searched)
    return fitted | prefixed("vectors", embedding)


def update(fitted: Arrays, links: Links, training: Training) -> Arrays:
    """EASE stays as it is, and so lacks the new items."""
    assert training.grown is not None
    damping = power(links.item_degrees, -0.5).astype(np.float32)
    pairs = prefixed("pairs", recounted(pairs_in(fitted), links, training).arrays())
    fitted = with_longer_catalogue(fitted, links.n_items) | pairs | {"damping": damping}
    embedding = unprefixed("vectors", fitted)
    size = max(training.budget.embedded_items, len(embedding["items"]))
    head, matrix = Head.most_popular(links.item_degrees, size), _weighted(links, damping)
    return fitted | prefixed(
        "vectors", embeddings.folded_in(embedding, matrix, head, training.grown)
    )


def tally(fitted: Arrays, links: Links, training: Training, rarity: Float32s) -> Arrays:
    """The embedding gets one step of subspace iteration, XᵀXV, which adds over baskets."""
    matrix = _weighted(links, rarity)
    moments = embeddings.moments(unprefixed("vectors", fitted), matrix)
    sums = prefixed("pairs", pair_sums(links, training, rarity).arrays())
    return sums | {
        "degrees": links.item_degrees,
        "moments": moments / rarity[fitted["vectors.items"], None],
    }


def totalled(fitted: Arrays, totals: Totals) -> Arrays:
    """EASE stays the sample's, whose most popular items have many events."""
    sums, embedding = totals.sums, unprefixed("vectors", fitted)
    pairs = normalised(pairs_in(sums), sums["degrees"])
    damping = power(np.maximum(sums["degrees"], sums["degrees"] > 0), -0.5).astype(np.float32)
    moments = sums["moments"] * power(sums["degrees"], -0.5)[embedding["items"], None]
    vectors = prefixed("vectors", embeddings.spanning(embedding, moments))
    return prefixed("pairs", pairs.arrays()) | vectors | {"damping": damping}


def recounted(
    pairs: SparseOperator, links: Links, training: Training, apart: Int32s | None = None
) -> SparseOperator:
    assert training.grown is not None
    fresh = count(links, training, apart)
    return replace_pairs(pairs, fresh, training.grown, links.item_degrees, COSINE, training.budget)


def count(links: Links, training: Training, apart: Int32s | None = None) -> SparseOperator:
    """The sparse operator or, in an update, its pairs with a grown item.

    Two links with the same value in `apart` make no pair.
    """
    damping = power(links.item_degrees, -0.5).astype(np.float32)
    return normalised(pair_sums(links, training, damping, apart), links.item_degrees)


def pair_sums(
    links: Links, training: Training, priority: Float32s, apart: Int32s | None = None
) -> SparseOperator:
    sizes = np.maximum(links.user_degrees, 2).astype(np.float64)
    window = int(min(max(training.budget.pairs / 2 / len(links), _NARROWEST), sizes.max()))
    # A window over shuffled items samples a large basket's pairs, and the weights make up for it.
    shuffled = np.arange(len(links), dtype=np.int32)
    _shuffle_rows(stream_key(training.seed, "pairs"), links.starts, shuffled)
    missed = np.maximum(sizes - window, 1)
    scale = 1 / (1 - missed * (missed - 1) / (sizes * (sizes - 1)))
    return count_pairs_with(
        training.grown,
        links.starts,
        links.items[shuffled],
        by_offset=np.ones((2 * window + 1, 3), np.float32),
        by_sequence=(scale[:, None] * sizes[:, None] ** [-0.5, -1.0, 0.0]).astype(np.float32),
        priority=priority,
        budget=training.budget,
        apart=None if apart is None else apart[shuffled],
    )


def normalised(sums: SparseOperator, degrees: Int64s | Float64s) -> SparseOperator:
    damping = power(degrees, -0.5).astype(np.float32)
    both = np.repeat(damping, lengths_of(sums.indptr)) * damping[sums.items]
    cosine, diffusion, plain = sums.values.T
    channels = diffusion * both, cosine * both, (cosine * both) ** 2, np.log1p(plain)
    return replace(sums, values=narrow(np.stack(channels, axis=1)))


def rows(fitted: Arrays, own: ItemSets) -> dict[str, SignalRows]:
    pairs, ease, damping = pairs_in(fitted), unprefixed("ease", fitted), fitted["damping"][own.item]
    found = {"diffusion": pairs.rows(own.profiles(), DIFFUSION, _SEARCHED)}
    for ridge, tiles in sorted(unprefixed("ridge", ease).items()):
        found[f"ease {ridge}"] = Head.from_arrays(ease).rows(own.profiles(np.sqrt(damping)), tiles)
    if fitted["thorough"] or not ease:
        found["vectors"] = embeddings.rows(unprefixed("vectors", fitted), own.profiles(damping))
    if fitted["thorough"]:
        # Heat conduction divides by the candidate's degree, and mass diffusion by the own item's.
        heat = pairs.rows(own.profiles(1 / damping.clip(1e-6)), DIFFUSION, _SEARCHED)
        found["heat"] = heat.times(fitted["damping"])
        found["mass"] = pairs.rows(own.profiles(damping), DIFFUSION, _SEARCHED)
        found["two hops"] = pairs.two_hops(own.profiles(), COSINE)
    return found


def features(fitted: Arrays, own: ItemSets, candidates: Int32s) -> Features:
    """Each channel, under own items weighted by powers of their degree and by how well liked."""
    damping, requests = fitted["damping"][own.item], len(candidates)
    weightings = [np.ones_like(damping), damping]
    if fitted["thorough"]:
        weightings += [damping**2, 1 / damping.clip(1e-6)]
    if "rated" in fitted:
        rated = ~np.isnan(own.rating)
        sums = bin_sums(own.request[rated], own.rating[rated], requests)
        means = sums / np.bincount(own.request[rated], minlength=requests).clip(1)
        weightings.append(np.nan_to_num(own.rating - means[own.request]).astype(np.float32))
    embedding = unprefixed("vectors", fitted)
    scores = {
        "pairs": pairs_in(fitted).at(own.profiles(np.stack(weightings, axis=1)), candidates),
        "vectors": embeddings.features(embedding, [own.profiles(damping)], candidates),
    }
    return Features(scores, {"size": np.log1p(lengths_of(own.indptr))[:, None]})


def sources(fitted: Arrays, own: ItemSets, candidates: Int32s) -> Int32s:
    return pairs_in(fitted).sources(own.profiles(), DIFFUSION, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    check_array(fitted["damping"], np.float32, n_items, least=0)
    check_array(fitted["thorough"], np.bool_, 1)
    pairs_in(fitted).check(n_items, CHANNELS)
    embeddings.check(unprefixed("vectors", fitted), n_items)
    if ease := unprefixed("ease", fitted):
        head = Head.from_arrays(ease)
        head.check(n_items)
        for tiles in unprefixed("ridge", ease).values():
            check_narrow_tiles(tiles, len(head), len(head))


def _weighted(links: Links, damping: Float32s) -> "csr_array":
    matrix = links.matrix()
    matrix.data *= power(links.user_degrees, -0.5)[links.users()] * damping[links.items]
    return matrix


def _ease(links: Links, head: Head, ridges: tuple[float, ...]) -> Arrays:
    columns = head.column[links.items]
    kept = columns >= 0
    among = Links.from_pairs(links.users()[kept], columns[kept], links.n_users, len(head))
    weights = power(links.user_degrees, -0.25), power(among.item_degrees, -0.25)
    tiles = {f"ridge.{ridge:g}": narrow(ease_weights(among, *weights, ridge)) for ridge in ridges}
    return head.arrays() | tiles


@kernel
def _shuffle_rows(state: np.uint64, starts: Int64s, values: Out[Int32s]) -> None:
    for row in range(len(starts) - 1):
        state = shuffle_range(state, values, starts[row], starts[row + 1])
