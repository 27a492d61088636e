"""Remembers what a call came to, so that a loop which makes it again, with its window moved on, need only issue it."""

import struct
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ptojax.builder.core import Prepared
from ptojax.builder.tiles import TileHandle
from ptojax.errors import SourceLine
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL
from ptojax.targets import BLOCK_BYTES

_bits_of = struct.Struct("d").pack


class KnownCall(NamedTuple):
    prepared: Prepared
    is_in_phase: bool
    start: int
    room: int
    line: SourceLine | None
    """These three are as in its template."""


def identify(name: Hashable, args: Sequence[Any]) -> tuple[Hashable | None, Window | None]:
    """A key that is equal for calls that differ only in where their one window starts, or None; and that window."""
    key: list[Any] = [name]
    window = None
    for x in args:
        if (kind := type(x)) is TileHandle:
            key.append(ref := x.ref)
            if ref.compact:
                key.append(x.declared)
        elif kind is int or isinstance(x, str):
            key.append(x)
        elif (part := key_of(x)) is None or (kind is Window and window):
            return None, None
        else:
            key.append(part)
            window = x if kind is Window else window
    return tuple(key), window


def key_of(given: Any) -> tuple[Any, ...] | None:
    """For an argument that is no tile, if it is simple enough. It tells 0.0 from -0.0, and 1 from 1.0 and True."""
    if (kind := type(given)) is Window:
        memory, start, dtype, shape, strides, outside, slack, _ = given
        is_simple = memory.space == GLOBAL and not (outside or slack)
        return (memory, start % BLOCK_BYTES, dtype, shape, strides) if is_simple else None
    if kind is float or kind is bool:
        return kind, _bits_of(given)
    if given is None or isinstance(given, str):
        return kind, given
    return (given.dtype, given.tobytes()) if isinstance(given, np.generic) else None
