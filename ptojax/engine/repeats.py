"""Loops issue the same instructions again and again, but for where their windows start. Their steps are made once."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import numpy as np

from ptojax.isa.effects import steps_of
from ptojax.isa.operands import Scalar, Window
from ptojax.isa.record import Instruction
from ptojax.isa.regions import GLOBAL
from ptojax.isa.steps import Mode, Step
from ptojax.trace.instr import Instr

_MOST_REMEMBERED = 1 << 14
Prepared = TypeVar("Prepared")


def is_idle(op: Instruction) -> bool:
    """Whether no use of `op` has steps."""
    return op.effects is None and op.meaning is None


class Repeats(Generic[Prepared]):
    def __init__(self, mode: Mode, prepare: Callable[[Step], Prepared]) -> None:
        self._mode, self._prepare = mode, prepare
        self._known: dict[Hashable, tuple[int, list[Prepared], Instr]] = {}

    def steps(self, instr: Instr) -> tuple[list[Prepared], int]:
        """The prepared steps of some instruction like this one, and how many bytes on its global regions must move."""
        key, starts = list(instr.operands), []
        for position, given in enumerate(key):
            if type(given) is Window and given.memory.space == GLOBAL:
                starts.append(given.start)
                key[position] = given.memory, given.start - starts[0], given[2:]
            elif type(given) is Scalar:
                key[position] = _contents(given)
            elif type(given) is tuple:
                key[position] = tuple(_contents(x) if type(x) is Scalar else x for x in given)
        start, like = starts[0] if starts else 0, (instr.op, *key)
        known = self._known.get(like)
        if known is None:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            steps = [*map(self._prepare, steps_of(instr.op, instr.operands, self._mode))]
            known = self._known[like] = start, steps, instr  # which keeps alive what the key names by `id`
        return known[1], start - known[0]


def _contents(scalar: Scalar) -> tuple[Any, ...]:
    value = scalar.value
    return scalar.dtype, (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else id(value)
