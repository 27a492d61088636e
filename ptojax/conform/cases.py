"""Reads a folder of vectors."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims
from ptojax.numerics.dtypes import UNSIGNED, DType, find_dtype

MAX_FILE_BYTES = 1 << 30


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
    try:
        files = sorted(path for path in folder.iterdir() if path.suffix == ".json")
    except OSError as error:
        raise PtoError(f"cannot read {str(folder)!r}: {error.strerror}") from None
    if not files:
        raise PtoError(f"{str(folder)!r} holds no vectors: there is no .json file in it")
    return files


def read_cases(path: Path) -> list[Case]:
    arrays_path = path.with_suffix(".npz")
    try:
        with zipfile.ZipFile(arrays_path) as archive:
            size = max(path.stat().st_size, sum(entry.file_size for entry in archive.infolist()))
        if size > MAX_FILE_BYTES:
            raise PtoError(f"{path}: over {MAX_FILE_BYTES} bytes of cases; split the file")
        listed = json.loads(path.read_bytes())
        with np.load(arrays_path) as arrays:
            if not isinstance(listed, list):
                raise ValueError("it must hold a list of cases")
            return list(_cases(path, listed, arrays))
    except OSError as error:
        raise PtoError(f"cannot read {str(error.filename or path)!r}: {error.strerror or error}") from None
    except (ValueError, RecursionError, zipfile.BadZipFile) as error:
        raise PtoError(f"{arrays_path if isinstance(error, zipfile.BadZipFile) else path}: {error}") from None


def _cases(path: Path, listed: list[Any], arrays: Mapping[str, Any]) -> Iterator[Case]:
    for position, case in enumerate(listed):
        try:
            operands = tuple(_operand(operand, arrays) for operand in case["operands"])
            if not any(operand.expect is not None for operand in operands):
                raise ValueError("no operand has an expected result")
            if case["compare"] != "bits" and (
                set(case["compare"]) not in ({"ulp"}, {"rtol", "atol"}) or min(map(float, case["compare"].values())) < 0
            ):
                raise ValueError(f'compare must be "bits", {{ulp}} or {{rtol, atol}}, not {case["compare"]!r}')
            texts = (str(case[key]) for key in ("id", "op", "target"))
            disputed = str(case["disputed"]) if "disputed" in case else None
            yield Case(*texts, operands, dict(case["attrs"]), case["compare"], disputed)  # type: ignore[call-arg, arg-type]
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, PtoError) as error:
            fault = f"{error} is missing" if isinstance(error, KeyError) else error
            raise PtoError(f"{path}: case {position}: {fault}") from None


def _operand(operand: Mapping[str, Any], arrays: Mapping[str, Any]) -> Recorded:
    name, role, dtype = str(operand["name"]), operand["role"], find_dtype(str(operand["dtype"]))
    word = UNSIGNED[dtype.size].numpy
    if role == "scalar":
        return Recorded(name, role, dtype, {}, np.array(int(operand["bits"]), word), None)
    if role not in ("in", "out", "inout", "tmp"):
        raise ValueError(f"{name} has the unknown role {role!r}")
    shape, valid = (tuple(map(int, operand[key])) for key in ("shape", "valid"))
    if len(shape) != 2 or not all(0 <= count <= most for count, most in zip(valid, shape, strict=True)):
        raise ValueError(f"{name} has the valid shape {dims(valid)} in a shape of {dims(shape)}")
    data, expect = (arrays[operand[key]] if key in operand else None for key in ("data", "expect"))
    for array in (data, expect):
        if array is not None and (array.shape, array.dtype) != (shape, word):
            raise ValueError(
                f"{name} is {dims(shape)} of {word}, but its array is {dims(array.shape)} of {array.dtype}"
            )
    if data is None and role in ("in", "inout"):
        raise ValueError(f"{name} has no data")
    properties = {key: operand[key] for key in ("loc", "layout", "pad") if key in operand}
    return Recorded(name, role, dtype, properties | {"shape": shape, "valid": valid}, data, expect)
