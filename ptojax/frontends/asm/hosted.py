"""Launches that a host program makes of a function in a `.pto` file that `ptojax cc` has linked into it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ptojax.builder.leniency import Concession
from ptojax.errors import PtoError
from ptojax.frontends.asm import read_kernel
from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.frontends.asm.types import GlobalType, ScalarType, Type
from ptojax.isa.operands import Window
from ptojax.launch.arguments import Arguments
from ptojax.launch.launch import Launch, Options
from ptojax.numerics.dtypes import DType

Resolver = Callable[[int, DType], Window]
"""Gives the place in one of the launch's arrays that an address stands for."""


def launch_from_host(
    path: str,
    text: str,
    name: str,
    arguments: Arguments,
    values: Sequence[bytes],
    pointer_at: Resolver,
    options: Options,
    concessions: tuple[Concession, ...],
) -> Launch:
    kernel = _kernel(path, text, name)
    parameters, own = kernel._program.entry.body.parameters, kernel._options
    if len(values) != len(parameters):
        raise PtoError(f"@{name} in {path} takes {len(parameters)} arguments, but the host passes {len(values)}")
    given = {
        x: _argument(f"%{x}", kind, value, pointer_at) for (x, kind), value in zip(parameters, values, strict=True)
    }
    options = own._replace(target=options.target, cores=options.cores, is_strict=options.is_strict)
    return kernel.recorded(arguments, given, options, concessions)


@lru_cache(maxsize=16)
def _kernel(path: str, text: str, name: str) -> AssemblyKernel:
    return read_kernel(text, path, name)


def _argument(name: str, kind: Type | None, value: bytes, pointer_at: Resolver) -> Any:
    is_pointer = isinstance(kind, GlobalType) and kind.shape is None
    if not is_pointer and not isinstance(kind, ScalarType):
        raise PtoError(f"a host can pass only pointers and numbers, and {name} is neither")
    if len(value) != (size := (kind.bits + 7) // 8 if isinstance(kind, ScalarType) else 8):
        raise PtoError(f"{name} has {size} bytes, but the host declares it with {len(value)}")
    if isinstance(kind, GlobalType):
        return pointer_at(int.from_bytes(value, "little"), kind.dtype)
    assert isinstance(kind, ScalarType)
    return (
        np.frombuffer(value, kind.dtype.numpy)[0] if kind.is_float and kind.dtype else int.from_bytes(value, "little")
    )
