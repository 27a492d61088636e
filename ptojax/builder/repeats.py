"""Remembers what a call came to, so that a loop which makes it again, with its window moved on, need only issue it."""

import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptojax.builder.core import CoreBuilder, Prepared
from ptojax.builder.tiles import TileHandle
from ptojax.errors import SourceLine
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL
from ptojax.targets import BLOCK_BYTES

_MOST_CALLS = 4096
"""On one core. A kernel that makes new tiles on every trip never repeats a call."""
_bits_of = struct.Struct("d").pack


@dataclass(slots=True)
class KnownCall:
    prepared: Prepared
    is_in_phase: bool
    start: int
    """Where its window started."""
    room: int
    """The furthest that the window can start and stay inside its array."""
    line: SourceLine | None
    """The only line for which it holds, if preparing it reported something."""


def identify(name: Hashable, args: Sequence[Any]) -> tuple[Hashable | None, Window | None]:
    """A key that is equal for calls that differ only in where their one window starts, or None; and that window."""
    key: list[Any] = [name]
    window = None
    for x in args:
        if (kind := type(x)) is TileHandle:
            key.append(x.ref)
            if x.is_packed:  # how much of a source it takes follows from the declared shapes
                key += [x.shape for x in args if type(x) is TileHandle]
        elif kind is int or isinstance(x, str) or x is None:
            key.append(x)
        elif kind is Window:
            if window or x.outside or x.slack or x.memory.space != GLOBAL:
                return None, None
            key.append((x.memory, x.start % BLOCK_BYTES, x.dtype, x.shape, x.strides))
            window = x
        elif kind is float or kind is bool:
            key.append((kind, _bits_of(x)))
        elif isinstance(x, np.generic):
            key.append((x.dtype, x.tobytes()))
        else:
            return None, None
    return tuple(key), window


def remember(
    builder: CoreBuilder,
    key: Hashable,
    window: Window | None,
    prepared: Prepared,
    is_in_phase: bool,
    line: SourceLine | None,
) -> None:
    start, room = (window.start, window.memory.size - window.end + window.start) if window else (0, 0)
    if 0 <= start <= room:
        if len(builder.known_calls) >= _MOST_CALLS:
            builder.known_calls.clear()
        builder.known_calls[key] = KnownCall(prepared, is_in_phase, start, room, line)


def repeat(
    builder: CoreBuilder, known: KnownCall, window: Window | None, waits: tuple[int, ...], line: SourceLine
) -> tuple[int] | None:
    """Issue a call again, and give its event. None if it must be prepared anew."""
    start = window.start if window else 0
    if not 0 <= start <= known.room or (known.line and known.line != line):
        return None
    return builder.emit(known.prepared, waits, known.is_in_phase, start - known.start, line)
