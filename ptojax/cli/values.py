"""What the VALUE in a command's NAME=VALUE stands for."""

import re
from collections.abc import Mapping
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

import numpy as np
from jax import ShapeDtypeStruct
from numpy.typing import NDArray

from ptojax.cli.arrays import archive_keys, read_npy, read_npz, read_raw
from ptojax.errors import PtoError, dims, listing
from ptojax.numerics.dtypes import ALL, U8, DType, find_dtype

MAX_MADE_BYTES = 16 << 30
_DRAWN_AT_ONCE = 1 << 16
_TRAVEL_AS_U8 = {dtype for dtype in ALL if dtype.numpy == U8.numpy} - {U8}
"""A kernel cannot tell arrays of these apart."""
_NULL = ("none", "null", "nullptr")
_TENSOR = re.compile(r"((?:-?[0-9]{1,18}x)*)([a-z]\w*)")
_SOURCE = re.compile(r"(random|zeros|.*\.(?:npy|npz|bin))(?::([^:]+(?::[^:]+)?))?", re.IGNORECASE | re.DOTALL)


class Fill(NamedTuple):
    """A tensor that is yet to be made. What its text leaves open, the kernel may know."""

    kind: str
    shape: tuple[int, ...] | None
    dtype: DType | None


def file_behind(text: str) -> str | None:
    match = _SOURCE.fullmatch(text)
    return match[1] if match and "." in match[1] else None


def read_value(name: str, text: str, declared: DType | None = None, is_pointer: bool = False) -> Any:
    """A number, a word, None, an array, a `Fill` or a `ShapeDtypeStruct`. `declared` is the kernel's type for it."""
    if is_pointer and text.lower() in _NULL:  # for any other parameter, these are words like the rest
        return None
    for parse in (int, lambda digits: int(digits, 0), float, {"True": True, "False": False}.__getitem__):
        with suppress(ValueError, KeyError):
            return parse(text)
    try:
        if match := _SOURCE.fullmatch(text):
            return _from_source(name, match[1], match[2], declared)
        if (match := _TENSOR.fullmatch(text)) and match[1]:
            shape, dtype = _tensor(text, declared)
            return ShapeDtypeStruct(shape, dtype.numpy)
    except PtoError as error:
        raise PtoError(f"{name}: {error}") from None
    return text


def make(fills: Mapping[str, tuple[str, ShapeDtypeStruct]], seed: int) -> dict[str, NDArray[Any]]:
    """`fills` holds each tensor's kind and type. All are allocated first, so that a lack of memory shows at once."""
    for name, (kind, tensor) in fills.items():
        if prod(size or 1 for size in tensor.shape) * tensor.dtype.itemsize > MAX_MADE_BYTES:
            fault = f"{name} would be {dims(tensor.shape)}"
            raise PtoError(f"{fault}; {kind} makes at most {MAX_MADE_BYTES} bytes, so give a file")
    arrays = {name: np.zeros(tensor.shape, tensor.dtype) for name, (_, tensor) in fills.items()}
    for name, (kind, _) in fills.items():
        if kind == "random":
            _randomise(arrays[name].reshape(-1), np.random.default_rng([seed, *name.encode(errors="replace")]))
    return arrays


def _randomise(flat: NDArray[Any], generator: np.random.Generator) -> None:
    """Floats lie in [-1, 1), and integers in [0, 8), so that they can serve as indices. Both are drawn wider."""
    for start in range(0, flat.size, _DRAWN_AT_ONCE):
        part = flat[start : start + _DRAWN_AT_ONCE]
        if flat.dtype.kind in "iu":
            part[:] = generator.integers(0, 8, part.size)
        else:
            part[:] = generator.random(part.size, np.float32) * 2 - 1


def _from_source(name: str, source: str, detail: str | None, declared: DType | None) -> Fill | NDArray[Any]:
    suffix, key = source.rpartition(".")[2].lower(), ""
    if suffix == "npz":
        key, detail = _key_and_detail(name, source, detail or "")
    shape, given = _tensor(detail, declared) if detail else (None, None)
    if suffix in ("random", "zeros"):
        return Fill(suffix, shape, given or declared)
    if suffix == "bin":
        array = read_raw(source, given or declared)
    else:
        array = read_npz(source, key, given, declared) if suffix == "npz" else read_npy(source, given, declared)
    if shape and prod(shape) != array.size:
        raise PtoError(f"{source!r} holds {array.size} elements, but {dims(shape)} is {prod(shape)}")
    return array.reshape(shape or array.shape)


def _key_and_detail(name: str, path: str, text: str) -> tuple[str, str]:
    """`text` is KEY, TYPE or KEY:TYPE."""
    keys, (key, _, detail) = archive_keys(path), text.partition(":")
    if not detail and key not in keys and key.rpartition("x")[2] in map(str, ALL):
        key, detail = "", key
    key = key or (keys[0] if len(keys) == 1 else name)
    if key not in keys:
        have = listing(keys or ["nothing"], "and")
        raise PtoError(f"{path!r} has no array {key!r}, only {have}; choose one as in {path}:NAME")
    return key, detail


def _tensor(text: str, declared: DType | None) -> tuple[tuple[int, ...] | None, DType]:
    if not (match := _TENSOR.fullmatch(text)):
        raise PtoError(f"expected a type, or a shape and type as in 64x64xf16, not {text!r}")
    shape, dtype = tuple(map(int, match[1].split("x")[:-1])), find_dtype(match[2])
    if min(shape, default=0) < 0:
        raise PtoError(f"a shape cannot be negative, as in {text!r}")
    if declared is not dtype and {declared, dtype} <= _TRAVEL_AS_U8:
        raise PtoError(f"the kernel takes {declared}, not {dtype}")
    return shape or None, dtype
