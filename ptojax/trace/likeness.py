"""Tells when two uses of an instruction are alike, so that what was worked out for one holds for the other."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.targets import BLOCK_BYTES, Target

_COMPOUND = frozenset((Window, Scalar, tuple))


class Likeness:
    """Uses with one `key` differ only in their `offset`, the whole blocks by which their windows are moved on."""

    __slots__ = ("_passed", "key", "offset", "op")

    def __init__(self, op: Instruction, operands: Operands, passed: set[Hashable] | None = None) -> None:
        self.op, self.offset, self.key, self._passed = op, 0, operands, passed
        for x in operands:
            if type(x) in _COMPOUND:
                self.offset = _offset(operands)
                self.key = key_of(operands, self.offset)
                break

    def passed(self, target: Target) -> set[Hashable]:
        """The checks that found nothing in a use like this, on any core or launch. Whoever makes a check adds it.

        No check depends on which tiles it is given, but only on what they are and on which of them share a memory.
        """
        if self._passed is None:
            try:
                self._passed = _passed(self.op, target, _anonymous(self.key, []))
            except _Traced:
                self._passed = set()
        return self._passed


def key_of(operands: Operands, offset: int) -> tuple[Any, ...]:
    return tuple([_compared(x, offset) if type(x) in _COMPOUND else x for x in operands])


def moved(operands: Operands, offset: int) -> Operands:
    if not offset:
        return operands
    return operands._make([_moved(x, offset) if type(x) is Window else x for x in operands])


def _moved(window: Window, offset: int) -> Window:
    if window.memory.space != GLOBAL:
        return window
    return tuple.__new__(Window, (window.memory, window.start + offset) + window[2:])  # noqa: RUF005


def _offset(operands: Operands) -> int:
    start = None
    for x in operands:
        if type(x) is Window and x.memory.space == GLOBAL:
            if x.slack or x.overrun:
                return 0
            start = x.start if start is None else min(start, x.start)
    return start - start % BLOCK_BYTES if start and 0 < start < 1 << 63 else 0  # an empty window may start anywhere


class _Identity(int):
    """Stands for a value that JAX holds. Its row keeps it alive."""


class _Traced(Exception):
    pass


def _compared(given: Any, offset: int) -> Hashable:
    if type(given) is Window:
        return _moved(given, -offset) if offset else given
    if type(given) is not Scalar:
        return key_of(given, offset)
    value = given.value
    return given.dtype, (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else _Identity(id(value))


def _anonymous(key: tuple[Any, ...], memories: list[Memory]) -> tuple[Any, ...]:
    """The key without what tells one tile, array or core from another."""
    parts = []
    for x in key:
        if type(x) is TileRef:
            memories.append(memory := x.memory)
            x = x[2:], x.name.rstrip("0123456789"), memories.index(memory), memory[0], memory[2] is None, memory[3]
        elif type(x) is Window:
            memories.append(memory := x.memory)
            x = x[1:], memories.index(memory), memory[0], memory[2] is None, memory[3]
        elif type(x) is tuple:
            x = _anonymous(x, memories)
        elif type(x) is _Identity:
            raise _Traced
        parts.append(x)
    return tuple(parts)


@lru_cache(maxsize=8192)
def _passed(op: Instruction, target: Target, anonymous: Hashable) -> set[Hashable]:
    return set()
