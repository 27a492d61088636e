"""torch tensors in the NZ format. As on a chip, kernels see their bytes in fractals, and torch sees plain matrices."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims
from ptojax.isa.regions import round_up
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS
from ptojax.trace.blame import calling_line


class Format(IntEnum):
    NCHW = 0
    ND = 2
    FRACTAL_NZ = 29
    NCDHW = 30


_IN_FRACTALS: WeakKeyDictionary[torch.UntypedStorage, tuple[int, int, int]] = WeakKeyDictionary()
"""For each storage, how many matrices it holds, their rows, and the bytes of a row."""
_ON_STORED_BYTES = frozenset({"__get__", "data_ptr", "detach", "dim", "numel", "numpy", "size", "untyped_storage"})
"""These either read no element, or are how a launch gets at the bytes."""


def npu_format_cast(tensor: torch.Tensor, acl_format: int | torch.Tensor) -> torch.Tensor:
    wanted = get_npu_format(acl_format) if isinstance(acl_format, torch.Tensor) else acl_format
    if wanted == Format.FRACTAL_NZ == get_npu_format(tensor):
        return tensor
    return empty_with_format(tensor.shape, tensor.dtype, acl_format=wanted).copy_(tensor)


def empty_with_format(
    size: Sequence[int], dtype: torch.dtype | None = None, *, device: object = None, acl_format: int = Format.ND
) -> torch.Tensor:
    if acl_format not in tuple(Format):
        raise PtoError(f"the format {acl_format!r} is not supported, only ND (2) and FRACTAL_NZ (29)", calling_line())
    if acl_format != Format.FRACTAL_NZ:
        return torch.empty(tuple(size), dtype=dtype, device="npu")
    if len(size) < 2:
        raise PtoError(f"the NZ format takes two axes or more, not {dims(size)}", calling_line())
    element = (dtype or torch.get_default_dtype()).itemsize
    matrices, rows, row_bytes = layout = prod(size[:-2]), size[-2], size[-1] * element
    padded = matrices * round_up(rows, FRACTAL_ROWS) * round_up(row_bytes, BLOCK_BYTES)
    tensor = torch.empty(padded // element, dtype=dtype, device="npu")[: prod(size)].view(tuple(size)).detach()
    _IN_FRACTALS[tensor.untyped_storage()] = layout
    return tensor


def get_npu_format(tensor: torch.Tensor) -> Format:
    if tensor.untyped_storage() in _IN_FRACTALS:
        return Format.FRACTAL_NZ
    return {4: Format.NCHW, 5: Format.NCDHW}.get(tensor.dim(), Format.ND)


def on_matrices(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a function of torch, with the NZ tensors among its arguments rearranged for as long as it runs."""
    if not _IN_FRACTALS or getattr(function, "__name__", "") in _ON_STORED_BYTES:
        return function(*args, **kwargs)
    with _as_matrices({x for x in _storages([*args, *kwargs.values()]) if x in _IN_FRACTALS}):
        return function(*args, **kwargs)


def _storages(values: Sequence[Any]) -> Iterator[torch.UntypedStorage]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _storages(value)
        elif isinstance(value, torch.Tensor) and value.layout is torch.strided:
            yield value.untyped_storage()


@contextmanager
def _as_matrices(storages: set[torch.UntypedStorage]) -> Iterator[None]:
    arrays = [(torch.empty(0, dtype=torch.uint8).set_(x).numpy(), _IN_FRACTALS[x]) for x in storages]
    for stored, (matrices, rows, row_bytes) in arrays:
        padded = _padded(matrices, rows, row_bytes)
        fractals = _fractals(padded)
        fractals[...] = stored.reshape(fractals.shape)
        stored[: matrices * rows * row_bytes] = padded[:, :rows, :row_bytes].ravel()
    try:
        yield
    finally:
        for stored, (matrices, rows, row_bytes) in arrays:
            padded = _padded(matrices, rows, row_bytes)
            padded[:, :rows, :row_bytes] = stored[: matrices * rows * row_bytes].reshape(matrices, rows, row_bytes)
            stored[:] = _fractals(padded).ravel()


def _padded(matrices: int, rows: int, row_bytes: int) -> NDArray[np.uint8]:
    return np.zeros((matrices, round_up(rows, FRACTAL_ROWS), round_up(row_bytes, BLOCK_BYTES)), np.uint8)


def _fractals(padded: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A view in the stored order: all the rows of one block of columns, and then the next block."""
    return padded.reshape(*padded.shape[:2], padded.shape[2] // BLOCK_BYTES, BLOCK_BYTES).swapaxes(1, 2)
