"""Follows the bytes of on-chip memory that a program has set without reading anything, as a fill does.

They are the same whatever the data, so reading one needs neither the launch's arrays nor its other instructions.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from math import prod
from typing import NamedTuple

from ptojax.engine.step.actions import Placed, perform, placed_actions
from ptojax.engine.step.memory import Access, Memories, access_to
from ptojax.isa.regions import Memory, Region
from ptojax.isa.steps import Mode
from ptojax.numerics.dtypes import U8
from ptojax.trace.table import Row

_MOST_ROWS = 1 << 14
_LONGEST_KEPT = 1 << 12
"""The cache of rows holds the bytes of each write, unless they are more than this and do not repeat."""


class _Write(NamedTuple):
    memory: Memory
    start: int
    end: int
    pattern: bytes | None
    """It repeats from start to end. None if the bytes are not known, or only some of them are written."""


class Constants:
    def __init__(self, mode: Mode, refusal: str) -> None:
        self._mode, self._refusal = mode, refusal
        self._held: dict[Memory, tuple[bytearray, bytearray]] = {}
        """The bytes, and for each of them whether it is known."""
        self._writes_of = lru_cache(_MOST_ROWS)(self._writes)

    def follow(self, rows: Iterable[Row]) -> None:
        """Takes the instructions in the order in which they run."""
        for memory, start, end, pattern in chain.from_iterable(map(self._writes_of, rows)):
            if (held := self._held.get(memory)) is None:
                if pattern is None:
                    continue
                held = self._held[memory] = bytearray(), bytearray()
            values, known = held
            if len(known) < end:
                values += bytes(end - len(known))
                known += bytes(end - len(known))
            if pattern is None:
                known[start:end] = bytes(end - start)
            else:
                values[start:end], known[start:end] = pattern * ((end - start) // len(pattern)), b"\1" * (end - start)

    def read(self, memory: Memory, start: int, most: int) -> bytes:
        """The bytes from `start` up to the first that is not known."""
        values, known = self._held.get(memory, (b"", b""))
        end = known.find(0, start, start + most)
        return bytes(values[start : start + most if end < 0 else end])

    def _writes(self, row: Row) -> list[_Write]:
        scratch = Memories({}, self._refusal, "poison")
        return [
            _Write(scratch.numbered[number], access.start, access.end, _pattern(placed, scratch))
            for placed in placed_actions(row, self._mode, scratch, self._refusal)
            for access, number in zip(placed.action.writes, placed.destinations, strict=True)
            if not access.is_global and access.start < access.end
        ]


def _pattern(placed: Placed, scratch: Memories) -> bytes | None:
    action = placed.action
    if len(action.writes) != 1 or action.step.faults or any(isinstance(x, Access) for x in action.reads):
        return None
    (access,), (number,) = action.writes, placed.destinations
    region, size = access.region, access.end - access.start
    if prod(region.valid) * region.dtype.bits != 8 * size:
        return None
    perform(placed, 0, scratch)
    flat = Region.rows(region.memory, access.start, U8, size, (1, size), (1, size))
    written = scratch.read(number, access_to(flat), 0, (1, size)).tobytes()
    first = written[: region.dtype.size]
    return first if written == first * (size // len(first)) else written if size <= _LONGEST_KEPT else None
