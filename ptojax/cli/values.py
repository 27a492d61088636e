"""What the VALUE in a command's NAME=VALUE stands for."""

import os
import re
import zlib
from contextlib import suppress
from math import prod
from tokenize import TokenError
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from jax import ShapeDtypeStruct
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims, listing
from ptojax.numerics.dtypes import DType, find_dtype

MAX_MADE_BYTES = 16 << 30
_TENSOR = re.compile(r"((?:-?[0-9]{1,18}x)*)([a-z]\w*)")
_SOURCE = re.compile(r"(random|zeros|.*\.(?:npy|npz|bin))(?::([^:]+))?", re.IGNORECASE | re.DOTALL)
_UNREADABLE = OSError, ValueError, SyntaxError, EOFError, TokenError, BadZipFile, zlib.error, MemoryError, RuntimeError


class Fill(NamedTuple):
    """A tensor that is yet to be made. What its text leaves open, the kernel may know."""

    kind: str
    shape: tuple[int, ...] | None
    dtype: DType | None


def file_behind(text: str) -> str | None:
    match = _SOURCE.fullmatch(text)
    return match[1] if match and "." in match[1] else None


def read_value(name: str, text: str, declared: DType | None = None) -> Any:
    """A number, a word, an array, a `Fill` or a `ShapeDtypeStruct`. `declared` is the type that the kernel states."""
    if match := _SOURCE.fullmatch(text):
        source, detail, suffix = match[1], match[2], match[1].rpartition(".")[2].lower()
        if suffix == "npz":
            return _typed(name, _from_archive(name, source, detail), declared)
        shape, dtype = _tensor(name, detail) if detail else (None, declared)
        if suffix in ("random", "zeros"):
            return Fill(suffix, shape, dtype)
        array = _from_npy(name, source, dtype) if suffix == "npy" else _from_raw(name, source, dtype)
        if shape and prod(shape) != array.size:
            raise PtoError(f"{name}: {source!r} holds {array.size} elements, but {dims(shape)} is {prod(shape)}")
        return array.reshape(shape or array.shape)
    for parse in (int, lambda digits: int(digits, 0), float, {"True": True, "False": False}.__getitem__):
        with suppress(ValueError, KeyError):
            return parse(text)
    if (match := _TENSOR.fullmatch(text)) and match[1]:
        shape, dtype = _tensor(name, text)
        return ShapeDtypeStruct(shape, dtype.numpy)
    return text


def archive_names(path: str) -> list[str]:
    with _archive("", path) as archive:
        return list(archive.files)


def make(name: str, kind: str, tensor: ShapeDtypeStruct, seed: int) -> NDArray[Any]:
    """Random floats lie in [-1, 1), and random integers in [0, 8), so that they can serve as indices."""
    if prod(tensor.shape) * tensor.dtype.itemsize > MAX_MADE_BYTES:
        raise PtoError(
            f"{name} would be {dims(tensor.shape)}; {kind} makes at most {MAX_MADE_BYTES} bytes, so give a file"
        )
    if kind == "zeros":
        return np.zeros(tensor.shape, tensor.dtype)
    generator = np.random.default_rng([seed, *name.encode(errors="replace")])
    if tensor.dtype.kind in "iu":
        return np.asarray(generator.integers(0, 8, tensor.shape), tensor.dtype)
    return np.asarray(generator.random(tensor.shape, np.float32) * 2 - 1, tensor.dtype)


def _tensor(name: str, text: str) -> tuple[tuple[int, ...] | None, DType]:
    if not (match := _TENSOR.fullmatch(text)):
        raise PtoError(f"{name}: expected a type, or a shape and type as in 64x64xf16, not {text!r}")
    shape = tuple(map(int, match[1].split("x")[:-1]))
    if min(shape, default=0) < 0:
        raise PtoError(f"{name}: a shape cannot be negative, as in {text!r}")
    return shape or None, find_dtype(match[2])


def _typed(name: str, array: NDArray[Any], dtype: DType | None) -> NDArray[Any]:
    """NumPy saves the types that it lacks, such as bf16, as plain bytes."""
    if array.dtype.kind != "V":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
    if dtype is None or dtype.size != array.itemsize:
        raise PtoError(
            f"{name}: the file has untyped {array.itemsize}-byte elements; name their type, as in x.npy:bf16"
        )
    return array.view(dtype.numpy)


def _from_npy(name: str, path: str, dtype: DType | None) -> NDArray[Any]:
    try:
        return _typed(name, np.asarray(np.lib.format.open_memmap(path, mode="r")), dtype)
    except _UNREADABLE as error:
        raise PtoError(f"{name}: cannot read {path!r} as a .npy file: {error}") from None


def _archive(name: str, path: str) -> np.lib.npyio.NpzFile:
    try:
        return np.lib.npyio.NpzFile(path)  # type: ignore[arg-type]
    except _UNREADABLE as error:
        raise PtoError(f"{name}{': ' * bool(name)}cannot read {path!r} as a .npz file: {error}") from None


def _from_archive(name: str, path: str, key: str | None) -> NDArray[Any]:
    with _archive(name, path) as archive:
        key = key or (archive.files[0] if len(archive.files) == 1 else name)
        if key not in archive.files:
            have = listing(archive.files or ["nothing"], "and")
            raise PtoError(f"{name}: {path!r} has no array {key!r}, only {have}; choose one as in {path}:NAME")
        try:
            return np.asarray(archive[key])
        except _UNREADABLE as error:
            raise PtoError(f"{name}: cannot read {key!r} from {path!r}: {error}") from None


def _from_raw(name: str, path: str, dtype: DType | None) -> NDArray[Any]:
    if dtype is None:
        raise PtoError(f"{name}: a raw file has no type; give one, as in {path}:64x64xf16")
    try:
        if (size := os.path.getsize(path)) % dtype.size or not size:
            raise PtoError(f"{name}: {path!r} has {size} bytes, which is no whole number of {dtype} elements")
        return np.asarray(np.memmap(path, np.uint8, mode="r")).view(dtype.numpy)
    except (OSError, ValueError) as error:
        raise PtoError(f"{name}: cannot read {path!r}: {getattr(error, 'strerror', error)}") from None
