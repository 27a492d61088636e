"""Reads a folder of vectors."""

import json
import reprlib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims
from ptojax.files import BAD_ARCHIVE, failing_as
from ptojax.numerics.dtypes import UNSIGNED, DType, find_dtype

MAX_FILE_BYTES = 1 << 30
_JSON_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "text"}


class Recorded(NamedTuple):
    """One operand. Arrays are bit patterns of the full shape."""

    name: str
    role: str
    dtype: DType
    properties: Mapping[str, Any]
    data: NDArray[Any] | None
    expect: NDArray[Any] | None


class Case(NamedTuple):
    id: str
    op: str
    target: str
    operands: tuple[Recorded, ...]
    attributes: Mapping[str, Any]
    compare: Any
    disputed: str | None

    @property
    def is_required(self) -> bool:
        return self.disputed is None or self.disputed.startswith("docs erratum")


def vector_files(folder: Path) -> list[Path]:
    with _blaming(folder):
        files = sorted(path for path in folder.iterdir() if path.suffix == ".json")
    if not files:
        raise PtoError(f"{str(folder)!r} holds no vectors: there is no .json file in it")
    return files


def read_cases(path: Path) -> list[Case]:
    arrays_path = path.with_suffix(".npz")
    with _blaming(arrays_path), zipfile.ZipFile(arrays_path) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
    with _blaming(path):
        if max(path.stat().st_size, unpacked) > MAX_FILE_BYTES:
            raise ValueError(f"over {MAX_FILE_BYTES} bytes of cases; split the file")
        listed = json.loads(path.read_bytes())
        if not isinstance(listed, list) or not listed:
            raise ValueError("it must hold a list of cases, with at least one")
    with _blaming(arrays_path), np.load(arrays_path) as stored:
        arrays = dict(stored)
    cases = []
    for position, case in enumerate(listed):
        try:
            cases.append(_case(_checked("a case", case, dict), arrays))
        except (KeyError, PtoError) as error:
            fault = f"{error} is missing" if isinstance(error, KeyError) else error
            raise PtoError(f"{path}: case {position}: {fault}") from None
    return cases


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    bad_contents = (*BAD_ARCHIVE, ValueError, MemoryError, TokenError)
    with failing_as(str(path), *bad_contents), failing_as(f"cannot read {str(path)!r}"):
        yield


def _checked(name: str, given: Any, kind: type) -> Any:
    if not isinstance(given, kind):
        raise PtoError(f"{name} must be {_JSON_NAMES[kind]}, not {reprlib.repr(given)}")
    return given


def _case(case: Mapping[str, Any], arrays: Mapping[str, Any]) -> Case:
    listed = _checked("operands", case["operands"], list)
    operands = tuple(_operand(_checked("an operand", operand, dict), arrays) for operand in listed)
    names = [operand.name for operand in operands]
    if twice := [name for name in names if names.count(name) > 1]:
        raise PtoError(f"two operands are called {twice[0]}")
    if not any(operand.expect is not None for operand in operands):
        raise PtoError("no operand has an expected result")
    if (compare := case["compare"]) != "bits" and not _is_tolerance(compare):
        raise PtoError(f'compare must be "bits", or {{ulp}} or {{rtol, atol}} with numbers from 0, not {compare!r}')
    name, op, target = (_checked(key, case[key], str) for key in ("id", "op", "target"))
    disputed = None if case.get("disputed") is None else _checked("disputed", case["disputed"], str)
    return Case(name, op, target, operands, _checked("attrs", case["attrs"], dict), compare, disputed)


def _is_tolerance(given: Any) -> bool:
    has_keys = isinstance(given, dict) and set(given) in ({"ulp"}, {"rtol", "atol"})
    return has_keys and all(type(bound) in (int, float) and 0 <= bound < 2**64 for bound in given.values())


def _operand(operand: Mapping[str, Any], arrays: Mapping[str, Any]) -> Recorded:
    name, role, type_name = (_checked(f"an operand's {key}", operand[key], str) for key in ("name", "role", "dtype"))
    dtype = find_dtype(type_name)
    word = UNSIGNED[dtype.size].numpy
    if role == "scalar":
        bits, most = operand["bits"], np.iinfo(word).max
        if type(bits) is not int or not 0 <= bits <= most:
            raise PtoError(f"bits of {name} must be an integer from 0 to {most}, not {bits!r}")
        return Recorded(name, role, dtype, {}, np.array(bits, word), None)
    if role not in ("in", "out", "inout", "tmp"):
        raise PtoError(f"{name} has the unknown role {role!r}")
    shape, valid = (_pair(f"{key} of {name}", operand[key]) for key in ("shape", "valid"))
    if not all(0 <= count <= most for count, most in zip(valid, shape, strict=True)):
        raise PtoError(f"{name} has the valid shape {dims(valid)} in a shape of {dims(shape)}")
    data, expect = (_array(name, operand.get(key), arrays, shape, word) for key in ("data", "expect"))
    if data is None and role in ("in", "inout"):
        raise PtoError(f"{name} has no data")
    properties = {key: _checked(f"{key} of {name}", operand[key], str) for key in ("loc", "layout") if key in operand}
    properties |= {"shape": shape, "valid": valid} | ({"pad": operand["pad"]} if "pad" in operand else {})
    return Recorded(name, role, dtype, properties, data, expect)


def _pair(name: str, given: Any) -> tuple[int, ...]:
    if not isinstance(given, list) or [type(count) for count in given] != [int, int]:
        raise PtoError(f"{name} must be two integers, not {given!r}")
    return tuple(given)


def _array(name: str, key: Any, arrays: Mapping[str, Any], shape: tuple[int, ...], word: Any) -> NDArray[Any] | None:
    if key is None:
        return None
    if not isinstance(key, str) or not isinstance(array := arrays.get(key), np.ndarray):
        raise PtoError(f"{name} names the array {key!r}, which is not in the .npz file")
    if (array.shape, array.dtype.newbyteorder("=")) != (shape, word):
        raise PtoError(f"{name} is {dims(shape)} of {word}, but its array is {dims(array.shape)} of {array.dtype}")
    return array.astype(word, order="C", copy=False)
