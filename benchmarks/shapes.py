"""Simulated logs in the shapes that the benchmarks use."""

import os
from pathlib import Path

import aftertaste as at

_PATTERNS = {"taste": 0.3, "memory": 0.3}

SHAPES = {
    # Like MovieLens-1M.
    "dense1m": {
        "users": 6040, "items": 3700, "events": 1_000_000, "shortest": 20, "longest": 2300,
        "activity": 1.1, "popularity": 1.5, "head": 75, **_PATTERNS,
    },
    # Like the second paper's Amazon sample.
    "sparse2m": {
        "users": 99_622, "items": 645_056, "events": 2_040_000, "longest": 4800,
        "activity": 1.67, "popularity": 0.76, "head": 16, **_PATTERNS,
    },
    # Like MovieLens-10M.
    "dense10m": {
        "users": 69_878, "items": 10_677, "events": 10_000_000, "shortest": 20, "longest": 7300,
        "activity": 1.2, "popularity": 1.45, "head": 70, **_PATTERNS,
    },
    # Like the Netflix Prize.
    "dense100m": {
        "users": 480_000, "items": 17_770, "events": 100_000_000, "longest": 11_000,
        "activity": 1.2, "popularity": 1.45, "head": 130, **_PATTERNS,
    },
    "brief-users": {"users": 1_000_000, "items": 50_000, "events": 3_000_000, "activity": 0},
    "one-user": {"users": 1, "items": 50_000, "events": 1_000_000, "longest": 1_000_000},
    "universal-item": {
        "users": 100_000, "items": 20_000, "events": 1_000_000, "shortest": 3, "head": 0.01,
        "popularity": 1.2,
    },
    "many-repeats": {
        "users": 10_000, "items": 200, "events": 1_000_000, "longest": 2000, "returns": 0.7,
        "repeats": 0.1, "taste": 0.3,
    },
}  # fmt: skip

MAIN_SHAPES = ("dense1m", "sparse2m", "dense10m")


def generate(shape):
    if shape == "ml-100k":  # the one real log: from AFTERTASTE_DATA, or downloaded
        folder = os.environ.get("AFTERTASTE_DATA")
        return at.read(Path(folder, shape, "u.data") if folder else shape)
    return at.planted(seed=0, **SHAPES[shape])
