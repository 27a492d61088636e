"""A kernel's parameters as its compiler sees them, and Python's arguments as the bytes that they take."""

import struct
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.cpp.addresses import Arrays
from ptojax.frontends.cpp.traced import Traced
from ptojax.frontends.cpp.worker import BETWEEN_FIELDS, Task, Workers
from ptojax.isa.operands import Window
from ptojax.numerics.dtypes import FLOATS, INTEGERS, DType, find_dtype, mismatch_hint
from ptojax.numerics.host import is_traced, to_scalar

_UNTYPED = ("void", "u8", "i8", "bool", "u16")
"""Kernels cast pointers to these, and hosts pass 16-bit floats as uint16_t."""


class CppParameter(NamedTuple):
    type_name: str
    """Of what it points to, if it does. A class is "void"."""
    is_pointer: bool
    size: int

    @property
    def dtype(self) -> DType | None:
        """None for a pointer that says nothing of its elements."""
        is_unknown = self.type_name in (*_UNTYPED, "f64") if self.is_pointer else self.type_name in ("void", "f64")
        return None if is_unknown else find_dtype("u8" if self.type_name == "bool" else self.type_name)


def parameters_of(program: bytes) -> tuple[CppParameter, ...]:
    with closing(Workers(program)) as workers, workers.one() as worker:
        (message,) = worker.run(Task(b"describe"))
    described = (text.decode().split() for text in message.split(BETWEEN_FIELDS)[4:])
    return tuple(CppParameter(name, is_pointer == "1", int(size)) for _, name, is_pointer, size in described)


@dataclass
class Packed:
    """A launch's arguments as the kernel takes them, one after the other."""

    contents: bytearray = field(default_factory=bytearray)
    arrays: Arrays = field(default_factory=Arrays)
    traced: list[Traced] = field(default_factory=list)

    def add(self, name: str, parameter: CppParameter, given: Any, received: Any) -> None:
        """`received` is what the launch has made of `given`."""
        if parameter.is_pointer:
            address = 0 if given is None else self.arrays.address_of(_array(name, parameter.dtype, received))
            self.contents += struct.pack("=Q", address)
        elif (dtype := parameter.dtype) and dtype in FLOATS and is_traced(received):
            self.traced.append(Traced(len(self.contents), dtype, to_scalar(name, received, dtype)))
            self.contents += bytes(dtype.size)
        else:
            self.contents += _by_value(name, parameter, given, received)


def _by_value(name: str, parameter: CppParameter, given: Any, received: Any) -> bytes:
    if parameter.type_name == "void":
        contents = given.tobytes() if isinstance(given, np.void) else given
        if not isinstance(contents, bytes) or len(contents) != parameter.size:
            raise PtoError(f"{name} is a struct, so it takes its {parameter.size} bytes, as bytes or a NumPy record")
        return contents
    if isinstance(received, Window):
        raise PtoError(f"{name} is {parameter.type_name}, so it takes a number, not an array")
    if is_traced(received):
        raise PtoError(f"{name} is traced, but it may steer the kernel; make it static with functools.partial")
    if parameter.type_name == "bool" and not (isinstance(given, int | np.bool_ | np.integer) and given in (0, 1)):
        raise PtoError(f"{name} must be True or False, not {given!r}")
    if dtype := parameter.dtype:
        return bytes(to_scalar(name, received, dtype).tobytes())
    if not isinstance(given, int | float | np.number):
        raise PtoError(f"{name} must be a number, not {type(given).__name__}")
    return struct.pack("=d", given)


def _array(name: str, dtype: DType | None, given: Any) -> Window:
    if not isinstance(given, Window):
        raise PtoError(f"{name} is a pointer, so it takes an array or None, not {type(given).__name__}")
    if dtype and dtype.numpy != given.dtype.numpy:
        is_alike = {dtype, given.dtype} <= set(INTEGERS)
        if not (is_alike and dtype.size == given.dtype.size):
            raise PtoError(f"{name} takes {dtype}, not {given.dtype}{mismatch_hint(dtype, given.dtype)}")
    return given
