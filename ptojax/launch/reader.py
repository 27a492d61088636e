"""Answers a kernel that reads memory while it is being recorded, and tells if other data gives the same answers."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from ptojax.engine.step import Machine
from ptojax.engine.step.constants import Constants
from ptojax.errors import PtoError
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.simt.call import SIMT, named_places
from ptojax.isa.steps import Mode
from ptojax.isa.tile.scalars import GET_VALUE, SET_VALUE
from ptojax.numerics.settings import usual_settings
from ptojax.trace.blame import STEERED_BY_TRACER
from ptojax.trace.table import Instrs, Row
from ptojax_lowering import lower


@dataclass
class Reads:
    """The elements that a recording read, with their values. Those that no data can change are left out."""

    given: dict[Window, Any] = field(default_factory=dict)
    """Those of tensors that nothing had written."""
    computed: list[tuple[int, Window, Any]] = field(default_factory=list)
    """The others, each after so many of the instructions `issued`."""
    issued: Instrs | None = None

    def __len__(self) -> int:
        return len(self.given) + len(self.computed)


class Reader:
    """It runs no more of the launch than it must."""

    def __init__(self, tensors: Mapping[Memory, Any], mode: Mode, is_lowered: bool) -> None:
        self._tensors, self._target, self._is_lowered = tensors, mode.target, is_lowered
        refusal = f"{STEERED_BY_TRACER}, so get_value cannot depend on it"
        self._machine, self._constants = Machine(tensors, mode, refusal), Constants(mode, refusal)
        self.reads = Reads()
        self._stored: set[Memory] = set()
        self._seen_rows: set[int] = set()
        self._scanned = self._followed = self._executed = 0

    def read(self, issued: Instrs, element: Window) -> Any:
        if element.memory.space == GLOBAL and element.memory not in self._stored_so_far(issued):
            if element not in self.reads.given:
                self.reads.given[element] = self._given(element)
            return self.reads.given[element]
        dtype = element.dtype
        if len(held := self.constants(issued, element.memory, element.start, dtype.size)) == dtype.size:
            value = np.frombuffer(held, dtype.numpy)[0]
            return value if dtype.is_float else int(value)
        value = self._computed(issued, len(issued), element)
        self.reads.computed.append((len(issued), element, value))
        self.reads.issued = issued
        return value

    def constants(self, issued: Instrs, memory: Memory, start: int, most: int) -> bytes:
        """The bytes from `start` on that no data can change. A lowering writes scratch that `issued` does not show."""
        if memory.space == GLOBAL or self._is_lowered:
            return b""
        rows, numbers = issued.table.rows, issued.table.row
        fresh = [rows[numbers[event]] for event in issued.events[self._followed :]]
        with _settings_for(fresh):
            self._constants.follow(fresh)
        self._followed += len(fresh)
        return self._constants.read(memory, start, most)

    def agrees_with(self, reads: Reads) -> bool:
        """It stops at the first that differs, since the instructions after it are not this launch's."""
        try:
            if not all(_is_same(self._given(element), value) for element, value in reads.given.items()):
                return False
            return not (issued := reads.issued) or all(
                _is_same(self._computed(issued, count, element), value) for count, element, value in reads.computed
            )
        except PtoError:
            return False  # recording says what is wrong, and where

    def _stored_so_far(self, issued: Instrs) -> set[Memory]:
        rows = set(issued[self._scanned :].column(issued.table.row)) - self._seen_rows
        self._scanned = len(issued)
        self._seen_rows |= rows
        self._stored |= stored_by(map(issued.table.rows.__getitem__, rows))
        return self._stored

    def _given(self, element: Window) -> Any:
        with jax.transfer_guard("allow"):
            return self._value(element)

    def _computed(self, issued: Instrs, count: int, element: Window) -> Any:
        fresh = issued[self._executed : count]
        with usual_settings() if element.memory.space == GLOBAL else _settings_for(fresh.rows()):
            try:
                self._machine.run(lower(fresh, self._target) if self._is_lowered else fresh, is_last=False)
            except PtoError as error:
                raise PtoError(error._message) from None  # the line at fault is the one that reads
            self._executed = count
            return self._value(element)

    def _value(self, element: Window) -> Any:
        dtype = element.dtype
        value = self._machine.read(Region.rows(element.memory, element.start, dtype, dtype.size, (1, 1), (1, 1)))
        return value[0, 0] if dtype.is_float else int(value[0, 0])


def _settings_for(rows: Iterable[Row]) -> AbstractContextManager[Any]:
    """Changing JAX's settings takes longer than all the rest of a read."""
    return nullcontext() if all(map(_needs_no_jax, rows)) else usual_settings()


def _needs_no_jax(row: Row) -> bool:
    if row.op is not SET_VALUE:
        return row.op is GET_VALUE
    return row.operands.dst.memory.space != GLOBAL and type(row.operands.scalar.value) is np.ndarray


def _is_same(a: Any, b: Any) -> bool:
    return bool(a.tobytes() == b.tobytes() if isinstance(a, np.generic) else a == b)


def stored_by(rows: Iterable[Row]) -> set[Memory]:
    """The tensors that `rows` write."""
    return {given.memory for row in rows for given, is_written in _given(row) if is_written and type(given) is Window}


def _given(row: Row) -> Iterable[tuple[Any, bool]]:
    if row.op is SIMT:
        return ((place, is_written) for _, place, is_written in named_places(row.operands))
    return zip(row.operands, (operand.is_written for operand in row.op.operands), strict=True)
