"""Packing a task for Dask workers, with its large arrays set apart so that each travels once.

Successive maps share most of their arrays. A report on MovieLens-1M sends a worker 260 MB in this
way, and 480 MB if each of its 18 maps is pickled whole.
"""

import io
import pickle
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from aftertaste.runtime.fingerprints import array_digest, is_users_module

_SMALLEST_APART = 64 * 1024  # bytes


class Parcel:
    """An array that is aligned as it arrives, once for all tasks. Kernels assume alignment."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = np.require(array, requirements="A")

    def __reduce__(self) -> tuple[type["Parcel"], tuple[np.ndarray]]:
        return Parcel, (self.array,)

    def __sizeof__(self) -> int:
        """What Dask counts against a worker's memory."""
        return self.array.nbytes


def pack(value: object) -> tuple[bytes, dict[str, Parcel]]:
    """The value without its large arrays, and those arrays by digest."""
    stream = io.BytesIO()
    packer = _Packer(stream)
    try:
        packer.dump(value)
    finally:
        for module in packer.by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue(), packer.arrays


def unpack(skeleton: bytes, arrays: Mapping[str, Parcel]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, digest: str) -> np.ndarray:
            return arrays[digest].array

    return Unpacker(io.BytesIO(skeleton)).load()


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.arrays: dict[str, Parcel] = {}
        self.by_value: list[Any] = []

    def persistent_id(self, value: Any) -> str | None:
        if type(value) is np.ndarray and value.dtype != object and value.nbytes >= _SMALLEST_APART:
            digest = array_digest(value)
            self.arrays[digest] = Parcel(value)
            return digest
        # Workers cannot import a module that lies only in the user's folder, so its code goes too.
        is_own = isinstance(value, type | FunctionType) and is_users_module(value.__module__)
        module = sys.modules.get(value.__module__) if is_own else None
        if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.by_value.append(module)
        return None
