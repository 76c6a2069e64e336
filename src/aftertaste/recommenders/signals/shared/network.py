"""Signals without order, from a network of items and the users, or visits, that hold them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.checks import check_array, check_tiles
from aftertaste.recommenders.diffusion.hubs import build_operator
from aftertaste.recommenders.diffusion.model import power
from aftertaste.recommenders.diffusion.vectors import padded
from aftertaste.recommenders.signals.shared import dense
from aftertaste.recommenders.signals.shared.context import Bag
from aftertaste.recommenders.signals.shared.family import Features, Training, part, prefixed
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.recommenders.signals.shared.sparse import History, Operator, count_pairs
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s, bin_sums
from aftertaste.runtime.streams import generator

CHANNELS = 4  # of the operator that `together` counts
_NARROWEST = 32  # window over a large holder's shuffled items
_SEARCHED = 1024  # entries of a row
_RIDGE, _RIDGES = 10.0, (3.0, 30.0)  # in units of the Gram matrix's mean diagonal
_LINKS_A_VECTOR = 2500


def fit(links: Links, training: Training) -> Arrays:
    degrees, effort = links.item_degrees, training.effort
    fitted = {"damping": power(degrees, -0.5).astype(np.float32)}
    # Without order, these signals are all that `auto` has, so it takes more of them.
    thorough = not training.events.ordered
    fitted["thorough"] = np.array([thorough])
    fitted |= prefixed("pairs", together(links, training).arrays())
    if effort.dense_items:
        head = dense.most_popular(degrees, effort.dense_items)
        fitted |= prefixed("ease", head | _ease(links, head, _RIDGES if thorough else [_RIDGE]))
    head = dense.most_popular(degrees, effort.vector_items)
    matrix = links.matrix()
    matrix.data *= power(links.user_degrees, -0.5)[links.users()] * fitted["damping"][links.items]
    rank = int(np.clip(len(links) // _LINKS_A_VECTOR, 32, effort.rank))
    random = generator(training.seed, "vectors")
    vectors = dense.singular_vectors(matrix[:, head["items"]], rank, random)
    return fitted | prefixed("vectors", head | vectors)


def together(links: Links, training: Training, apart: Int32s | None = None) -> Operator:
    """How often two items have one holder. Links with the same value in `apart` do not count.

    The channels are a diffusion, in which a holder of k items counts 1/k; the cosine, with 1/√k;
    its square, which stresses one close item over many far ones; and the count's logarithm.
    """
    sizes = np.maximum(links.user_degrees, 2).astype(np.float64)
    window = int(min(max(training.effort.pairs / 2 / len(links), _NARROWEST), sizes.max()))
    # A window over shuffled items samples a large holder's pairs, and the weights make up for it.
    random = generator(training.seed, "pairs").integers(2**31, size=len(links))
    shuffled = np.argsort((links.users().astype(np.int64) << 31) + random, kind="stable")
    missed = np.maximum(sizes - window, 1)
    scale = 1 / (1 - missed * (missed - 1) / (sizes * (sizes - 1)))
    by_holder = (scale[:, None] * sizes[:, None] ** [-0.5, -1.0, 0.0]).astype(np.float32)
    damping = power(links.item_degrees, -0.5).astype(np.float32)
    counts = count_pairs(
        links.starts,
        links.items[shuffled],
        np.ones((2 * window + 1, 3), np.float32),
        by_holder,
        damping,
        training.effort,
        None if apart is None else apart[shuffled],
    )
    both = np.repeat(damping, np.diff(counts.indptr)) * damping[counts.items]
    cosine, diffusion, plain = counts.values.T
    channels = diffusion * both, cosine * both, (cosine * both) ** 2, np.log1p(plain)
    return replace(counts, values=np.stack(channels, axis=1))


def rows(fitted: Arrays, bag: Bag) -> dict[str, Rows]:
    pairs, damping = Operator(**part("pairs", fitted)), fitted["damping"][bag.item]
    found, ease = {"diffusion": pairs.rows(alike(bag), 0, _SEARCHED)}, part("ease", fitted)
    for ridge, tiles in sorted(part("ridge", ease).items()):
        found[f"ease {ridge}"] = dense.ridge_rows(ease, tiles, _weighted(bag, np.sqrt(damping)))
    if fitted["thorough"] or not ease:
        found["vectors"] = dense.vector_rows(part("vectors", fitted), _weighted(bag, damping))
    if fitted["thorough"]:
        heat = pairs.rows(_weighted(bag, 1 / damping.clip(1e-6)), 0, _SEARCHED)
        found["heat"] = heat.times(fitted["damping"])
        found["mass"] = pairs.rows(_weighted(bag, damping), 0, _SEARCHED)
        found["two hops"] = pairs.two_hops(alike(bag), 1)
    return found


def features(fitted: Arrays, bag: Bag, candidates: Int32s) -> Features:
    damping, requests = fitted["damping"][bag.item], len(candidates)
    weightings = [np.ones_like(damping), damping]
    if fitted["thorough"]:
        weightings += [damping**2, 1 / damping.clip(1e-6)]
    if "rated" in fitted:
        rated = ~np.isnan(bag.rating)
        sums = bin_sums(bag.request[rated], bag.rating[rated], requests)
        usual = sums / np.bincount(bag.request[rated], minlength=requests).clip(1)
        weightings.append(np.nan_to_num(bag.rating - usual[bag.request]).astype(np.float32))
    history = _weighted(bag, np.stack(weightings, axis=1))
    vectors = part("vectors", fitted)
    strengths = {
        "pairs": Operator(**part("pairs", fitted)).at(history, candidates),
        "vectors": dense.vector_features(vectors, [_weighted(bag, damping)], candidates),
    }
    return Features(strengths, {"size": np.log1p(np.diff(bag.indptr))[:, None]})


def sources(fitted: Arrays, bag: Bag, candidates: Int32s) -> Int32s:
    return Operator(**part("pairs", fitted)).sources(alike(bag), 0, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    check_array(fitted["damping"], np.float32, n_items, least=0)
    check_array(fitted["thorough"], np.bool_, 1)
    Operator(**part("pairs", fitted)).check(n_items, CHANNELS)
    dense.check_vectors(part("vectors", fitted), n_items)
    if ease := part("ease", fitted):
        side = dense.check_head(ease, n_items)
        for tiles in part("ridge", ease).values():
            check_tiles(tiles, side, side)


def alike(bag: Bag) -> History:
    return _weighted(bag, np.ones(len(bag.item), np.float32))


def _weighted(bag: Bag, weights: Float32s) -> History:
    return History(bag.indptr, bag.item, weights)


def _ease(links: Links, head: Arrays, ridges: Sequence[float]) -> Arrays:
    """EASE (Steck 2019), as in the method `ease`, at each ridge."""
    side, columns = len(head["items"]), head["column"][links.items]
    kept = columns >= 0
    among = Links.from_pairs(links.users()[kept], columns[kept], links.n_users, side)
    tiles = build_operator(among, power(links.user_degrees, -0.5).astype(np.float32), padded(side))
    gram = tiles.reshape(len(tiles), padded(side), -1).transpose(1, 0, 2)
    of_item = power(among.item_degrees, -0.25).astype(np.float32)
    gram = gram.reshape(padded(side), -1)[:side, :side] * of_item * of_item[:, None]
    fitted = {}
    for ridge in ridges:
        weights = dense.inverse(gram, ridge * gram.diagonal().mean() + 1e-6)
        weights /= -weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        fitted[f"ridge.{ridge:g}"] = dense.tiled(weights)
    return fitted
