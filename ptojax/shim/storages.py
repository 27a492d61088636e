"""The torch tensors whose addresses a script has taken, and the faults of native launches that it has yet to see."""

from collections import deque
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

_BY_ADDRESS: WeakValueDictionary[int, Any] = WeakValueDictionary()
_LATEST: deque[Any] = deque(maxlen=32)
"""Scripts take the address of a temporary tensor, which works on a chip as freed memory is not used again at once."""
PENDING: list[BaseException] = []
"""A launch through ctypes cannot raise, so the next use of torch does."""


def remember(storage: Any) -> None:
    _BY_ADDRESS[storage.data_ptr()] = storage
    _LATEST.append(storage)


def storage_at(address: int) -> tuple[int, NDArray[np.uint8]] | None:
    """The address and the bytes of the storage that holds this address."""
    for storage in list(_BY_ADDRESS.values()):
        if 0 <= address - storage.data_ptr() < storage.nbytes():
            import torch

            return storage.data_ptr(), torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
    return None


def synchronise(device: object = None) -> None:
    _LATEST.clear()
    raise_pending()


def raise_pending() -> None:
    if PENDING:
        first, PENDING[:] = PENDING[0], []
        raise first
