"""The memories of many cases that run in lockstep.

A tile's value stays in the form in which it was made, for as long as every reader wants just that region. So a chain
of instructions copies nothing, and waits for none of its calls.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step.memory import Access, aligned
from ptojax.isa.regions import Block, Memory
from ptojax.numerics.bits import POISON_BYTE
from ptojax.numerics.host import to_numpy

_MOST_HELD = 32
"""In one memory."""


class Place(NamedTuple):
    memory: Memory
    access: Access


class CaseMemories:
    """Values are unsigned bits, with a row for each case. Padded, they have `width` rows and are zero unless valid."""

    def __init__(
        self,
        cases: int,
        width: int,
        ends: Mapping[Memory, int],
        tensors: Mapping[Memory, NDArray[Any]],
        written: Sequence[Memory],
    ) -> None:
        """`ends` says how many bytes the trace needs of each. A tensor may have one row for all the cases."""
        self.cases, self.width, self._ends = cases, width, ends
        self._bytes: dict[Memory, NDArray[np.uint8]] = {}
        self._held: defaultdict[Memory, dict[Access, Any]] = defaultdict(dict)
        """Padded values that have yet to be put into the bytes. No two of them overlap."""
        for memory, tensor in tensors.items():
            rows = np.ascontiguousarray(tensor).reshape(len(tensor), -1).view(np.uint8)
            size, end = rows.shape[1], ends.get(memory, 0)
            if memory in written or size < end:
                given, rows = rows, np.empty((cases, max(size, end)), np.uint8)
                rows[:, :size], rows[:, size:] = given, POISON_BYTE
            self._bytes[memory] = rows

    def tensor(self, memory: Memory, like: NDArray[Any]) -> NDArray[Any]:
        rows = np.ascontiguousarray(self._bytes[memory][:, : like[:1].nbytes])
        return np.ndarray((self.cases, *like.shape[1:]), like.dtype, rows)

    def free(self, memory: Memory) -> None:
        self._bytes.pop(memory, None)
        self._held.pop(memory, None)

    def padded(self, place: Place, offset: int) -> Any:
        if (held := self._held[place.memory].get(place.access)) is not None:
            return held
        self._settle(place)
        bits = aligned((self.width, *place.access.region.box), place.access.word)
        for block in place.access.blocks:
            bits[: self.cases, *block.where].reshape(-1, *block.shape)[...] = self._view(place, block, offset)
        return bits

    def write(self, place: Place, offset: int, padded: Any) -> None:
        if place.access.is_global:
            self._store(place, offset, padded)
            return
        held = self._held[place.memory]
        held.pop(place.access, None)
        self._settle(place, and_all=len(held) == _MOST_HELD)
        held[place.access] = padded

    def copy(self, source: Place, destination: Place, offset: int) -> None:
        value, ours, theirs = self.padded(source, offset), source.access.region, destination.access.region
        if (ours.box, ours.valid) == (theirs.box, theirs.valid):
            self.write(destination, offset, value)
        else:
            self._settle(destination)
            self._store(destination, offset, value)

    def fill(self, place: Place, offset: int, scalars: NDArray[Any]) -> None:
        self._settle(place)
        for block in place.access.blocks:
            self._view(place, block, offset)[...] = scalars.view(place.access.word).reshape(-1, 1, 1, 1, 1)

    def _settle(self, place: Place, and_all: bool = False) -> None:
        """Puts into the bytes the values that may overlap this place."""
        held, start, end = self._held[place.memory], place.access.start, place.access.end
        for access in [x for x in held if and_all or (x.start < end and start < x.end)]:
            self._store(Place(place.memory, access), 0, held.pop(access))

    def _store(self, place: Place, offset: int, padded: Any) -> None:
        # If XLA runs out of memory, this raises, where NumPy would wait for the array for ever.
        bits = padded if isinstance(padded, np.ndarray) else to_numpy(jax.block_until_ready(padded))
        bits = bits.view(place.access.word)
        for block in place.access.blocks:
            self._view(place, block, offset)[...] = bits[: self.cases, *block.where].reshape(-1, *block.shape)

    def _view(self, place: Place, block: Block, offset: int) -> NDArray[Any]:
        memory, access = place
        if (rows := self._bytes.get(memory)) is None:
            rows = self._bytes[memory] = np.full((self.cases, self._ends[memory]), POISON_BYTE, np.uint8)
        start = access.region.base + block.offset + offset * access.is_global
        strides = rows.shape[1] * (len(rows) > 1), *block.strides
        return np.ndarray((self.cases, *block.shape), access.word, rows, start, strides)
