"""Random streams, keyed on what they are for and never on which worker draws from them.

Kernels use SplitMix64: its whole state is one integer, so a stream for each (seed, replicate,
user) costs nothing to start.
"""

import hashlib

import numpy as np
import polars as pl

from aftertaste.runtime.arrays import Int64s, Out, UInt8s, UInt64s, starts_of
from aftertaste.runtime.errors import check_count
from aftertaste.runtime.jit import helper, kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)


def stream_key(seed: int, *purpose: str | int) -> np.uint64:
    """The first state of the stream for one purpose, such as `(seed, "shuffle", replicate)`."""
    check_count("--seed", seed, least=0)
    text = "\0".join(map(str, (seed, *purpose)))
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """The same, for code outside kernels."""
    return np.random.default_rng(int(stream_key(seed, *purpose)))


def hash_ids(ids: pl.Series) -> UInt64s:
    """A hash of each id's text that no library version, platform or partitioning changes."""
    texts = ids.cast(pl.Binary).to_list()  # `ids.str` starts threads, which no fork survives
    lengths, hashes = np.fromiter(map(len, texts), np.int64), np.empty(len(ids), np.uint64)
    _hash_texts(np.frombuffer(b"".join(texts), np.uint8), starts_of(lengths), hashes)
    return hashes


@helper
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def branch(key: np.uint64, name: np.uint64) -> np.uint64:
    """The first state of the stream that `name`, such as a user's hash, has under `key`."""
    return scramble(key ^ scramble(name + _STEP))


@helper
def draw_bits(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Like every draw, this returns the next state and then the value."""
    state += _STEP
    return state, scramble(state)


@helper
def draw_uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """A number in [0, 1)."""
    state, bits = draw_bits(state)
    return state, float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@helper
def draw_below(state: np.uint64, bound: int) -> tuple[np.uint64, int]:
    """A whole number in [0, bound)."""
    state, uniform = draw_uniform(state)
    return state, int(uniform * bound)


@helper
def draw_normal(state: np.uint64) -> tuple[np.uint64, float]:
    state, radius = draw_uniform(state)
    state, turn = draw_uniform(state)
    return state, np.sqrt(-2.0 * np.log(1.0 - radius)) * np.cos(2.0 * np.pi * turn)


@helper
def shuffle_range(state: np.uint64, values: np.ndarray, start: int, stop: int) -> np.uint64:
    """Put `values[start:stop]` in uniformly random order, and return the next state."""
    for last in range(stop - 1, start, -1):
        state, offset = draw_below(state, last - start + 1)
        values[last], values[start + offset] = values[start + offset], values[last]
    return state


@kernel
def _hash_texts(text: UInt8s, starts: Int64s, hashes: Out[UInt64s]) -> None:
    for index in range(len(hashes)):
        state = _STEP
        for position in range(starts[index], starts[index + 1]):
            state = scramble(state + _STEP + np.uint64(text[position]))
        hashes[index] = state
