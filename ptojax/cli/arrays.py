"""Arrays in .npy, .npz and raw files."""

import io
import os
import re
from collections.abc import Mapping
from functools import partial
from math import prod
from pathlib import Path
from tokenize import TokenError
from types import SimpleNamespace
from typing import IO, Any, Literal, NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.files import BAD_ARCHIVE, failing_as, write_atomically
from ptojax.numerics.dtypes import BF16, F8E4M3, F8E5M2, F8E8M0, DType, find_dtype

_UNNAMED_BY_NUMPY = (BF16, F8E4M3, F8E5M2, F8E8M0)
_BAD_CONTENTS = (*BAD_ARCHIVE, ValueError, OverflowError, SyntaxError, TokenError)
_LONGEST_HEADER, _CHUNK_BYTES = 1 << 14, 1 << 20
_E5M2 = re.compile(rb"(?<='descr': ')[<>|]f1(?=')")
"""NumPy saves e5m2 under this name, and then cannot load it."""


class _Header(NamedTuple):
    length: int
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    dtype: np.dtype[Any]
    is_big_endian: bool


def read_npy(path: str, given: DType | None, declared: DType | None) -> NDArray[Any]:
    """`given` is the type that the user named, and `declared` the one that the kernel states."""
    with failing_as(f"cannot read {path!r} as a .npy file", *_BAD_CONTENTS), open(path, "rb") as file:
        header = _header(file)
        mapped = np.memmap(file, header.dtype, "r", header.length, header.shape, header.order)
    return _typed(np.asarray(mapped), header, given, declared, path)


def archive_keys(path: str) -> list[str]:
    with failing_as(f"cannot read {path!r} as a .npz file", *_BAD_CONTENTS), ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def read_npz(path: str, key: str, given: DType | None, declared: DType | None) -> NDArray[Any]:
    with failing_as(f"cannot read {key!r} from {path!r}", *_BAD_CONTENTS), ZipFile(path) as archive:
        member = archive.getinfo(key if key in archive.namelist() else f"{key}.npy")
        with archive.open(member) as file:
            header = _header(file)
            if (size := prod(header.shape) * header.dtype.itemsize) > member.file_size - header.length:
                raise ValueError("it is cut short")
            file.seek(header.length)
            data = np.empty(size, np.uint8)
            for start in range(0, size, _CHUNK_BYTES):
                data[start : start + _CHUNK_BYTES].data[:] = file.read(min(_CHUNK_BYTES, size - start))
        array = data.view(header.dtype).reshape(header.shape, order=header.order)
    return _typed(array, header, given, declared, f"{path}:{key}")


def read_raw(path: str, dtype: DType | None) -> NDArray[Any]:
    if dtype is None:
        raise PtoError(f"a raw file has no type; give one, as in {path}:64x64xf16")
    with failing_as(f"cannot read {path!r}", *_BAD_CONTENTS):
        if (size := os.path.getsize(path)) % dtype.size or not size:
            raise PtoError(f"{path!r} has {size} bytes, which is no whole number of {dtype} elements")
        return np.asarray(np.memmap(path, np.uint8, mode="r")).view(dtype.numpy)


def save_arrays(results: Mapping[str, NDArray[Any]], folder: Path, suffix: str, inputs: list[str]) -> dict[str, Path]:
    paths = {name: folder / f"{name}.{suffix}" for name in results}
    for name, path in paths.items():
        if os.path.exists(path) and any(path.samefile(source) for source in inputs):
            raise PtoError(f"saving {name} would overwrite the input {str(path)!r}; choose another --out")
    with failing_as(f"cannot make the folder {str(folder)!r}"):
        folder.mkdir(parents=True, exist_ok=True)
    write_atomically({path: partial(_write, results[name], suffix) for name, path in paths.items()})
    return paths


def summary_of(array: NDArray[Any], path: Path | None) -> dict[str, Any]:
    first = " ".join(map(str, array.flat[:6])) + " ..." * (array.size > 6)
    return {"dtype": find_dtype(array.dtype).name, "shape": array.shape, "file": path and str(path), "first": first}


def _write(array: NDArray[Any], suffix: str, file: IO[bytes]) -> None:
    """All goes through `file.write`. Given a real file, NumPy writes by itself, and can overlook a full disk."""
    if suffix == "bin":
        file.write(array.ravel().view(np.uint8).data)
    else:
        is_named = find_dtype(array.dtype) not in _UNNAMED_BY_NUMPY
        np.save(SimpleNamespace(write=file.write), array if is_named else array.view(f"V{array.itemsize}"))


def _header(file: IO[bytes]) -> _Header:
    start = io.BytesIO(file.read(_LONGEST_HEADER))
    version = npy.read_magic(start)
    text, is_e5m2 = _E5M2.subn(b"|V1", start.read().partition(b"}")[0], count=1)
    start.seek(npy.MAGIC_LEN)
    start.write(text)
    start.seek(npy.MAGIC_LEN)
    shape, is_fortran, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(start)
    if dtype.hasobject or min(shape, default=0) < 0:
        raise ValueError("it holds no array of numbers")
    is_big_endian = b"'>" in text  # the dtype of plain bytes has forgotten
    return _Header(start.tell(), shape, "F" if is_fortran else "C", F8E5M2.numpy if is_e5m2 else dtype, is_big_endian)


def _typed(
    array: NDArray[Any], header: _Header, given: DType | None, declared: DType | None, source: str
) -> NDArray[Any]:
    """A type only ever says what the bits mean. Values are never converted."""
    if array.dtype.kind == "V":  # as NumPy saves the types that it lacks
        if (dtype := given or declared) is None or dtype.size != array.itemsize:
            example = {1: "f8e4m3", 2: "bf16"}.get(array.itemsize, f"u{8 * array.itemsize}")
            fault = f"the file has untyped {array.itemsize}-byte elements" + (f", so not {dtype}" if dtype else "")
            raise PtoError(f"{fault}; name their type, as in {source}:{example}")
        if dtype.bits == 4:
            raise PtoError(f"the file has one value in each byte, but {dtype} has two; pack them, and save as uint8")
        words = array.view(f"{'>' if header.is_big_endian else '<'}u{dtype.size}")
        return words.astype(f"u{dtype.size}", copy=False).view(dtype.numpy)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.type)
    if given is None or given.numpy == array.dtype:
        return array
    # torch hands over the types that NumPy lacks as integers.
    holds_bits = given in _UNNAMED_BY_NUMPY or not given.is_float
    if not (holds_bits and array.dtype.kind in "iu" and array.itemsize == given.size):
        raise PtoError(f"the file holds {array.dtype}, not {given}; leave the type out, or convert the file")
    return array.view(given.numpy)
