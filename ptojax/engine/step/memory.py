"""The bytes of a machine's memories, and moving a region's elements in and out of them."""

import mmap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from jax import ShapeDtypeStruct
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.isa.regions import GLOBAL, Block, Memory, Region
from ptojax.numerics.dtypes import UNSIGNED
from ptojax.numerics.host import is_traced, to_numpy
from ptojax.numerics.unwritten import Unwritten, unwritten_bytes

_ALIGNMENT = 64
_HUGE_PAGES_FROM = 4 << 20
"""NumPy would ask for those. A virtual machine that gives free memory back takes six times as long to supply them."""


@dataclass(frozen=True, eq=False, slots=True)
class Access:
    """A region, but for which memory it lies in. In a tensor, each use adds its own offset."""

    region: Region
    blocks: tuple[Block, ...]
    start: int
    end: int
    word: np.dtype[Any]
    is_global: bool


def access_to(region: Region) -> Access:
    return _access(Region(Memory(region.memory.space), *region[1:]))


@lru_cache(maxsize=1 << 14)
def _access(region: Region) -> Access:
    (blocks, span), word = region.blocks(), UNSIGNED[region.dtype.size].numpy
    return Access(region, blocks, region.start, region.base + span, word, region.memory.space == GLOBAL)


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that JAX can use without copying them."""
    if (size := prod(shape) * np.dtype(dtype).itemsize) >= _HUGE_PAGES_FROM:
        with suppress(OSError):  # NumPy then says that memory has run out
            return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _ALIGNMENT)


def concrete(array: Any, refusal: str) -> NDArray[Any]:
    if is_traced(array):
        raise PtoError(refusal)
    return to_numpy(array)


def with_data(memory: Memory, tensor: Any) -> Any:
    if isinstance(tensor, ShapeDtypeStruct):
        raise PtoError(f"{memory.owner} is a ShapeDtypeStruct, but its data is needed")
    return tensor


class Memories:
    """Each has a number. On-chip memory grows as it is reached, and a tensor is copied only if it is written."""

    def __init__(self, tensors: Mapping[Memory, Any], refusal: str, unwritten: Unwritten) -> None:
        self._tensors, self._refusal, self._unwritten = tensors, refusal, unwritten
        self._numbers: dict[Memory, int] = {}
        self.numbered: list[Memory] = []
        self._bytes: dict[int, NDArray[np.uint8]] = {}
        self._owned: set[int] = set()

    def number(self, memory: Memory) -> int:
        if (number := self._numbers.setdefault(memory, len(self.numbered))) == len(self.numbered):
            self.numbered.append(memory)
        return number

    def free(self, number: int) -> None:
        self._bytes.pop(number, None)

    def tensor(self, memory: Memory) -> NDArray[Any]:
        """It shares no bytes with the array that was given."""
        given = self._tensors[memory]
        return np.ndarray(given.shape, given.dtype, self.own(self.number(memory)))

    def read(self, number: int, access: Access, offset: int, shape: tuple[int, ...]) -> NDArray[Any]:
        """The bits of the valid corner, padded with zeros to `shape`. They may be a view."""
        if len(access.blocks) == 1 and shape == access.region.valid:
            memory, base = self._reach(number, access, offset)
            return access.blocks[0].over(memory, base, access.word).reshape(shape)
        bits = np.zeros(shape, access.word)
        self.read_into(bits, number, access, offset)
        return bits

    def read_into(self, bits: NDArray[Any], number: int, access: Access, offset: int) -> None:
        memory, base = self._reach(number, access, offset)
        for block in access.blocks:
            bits[block.where].reshape(block.shape)[...] = block.over(memory, base, access.word)

    def write(self, number: int, access: Access, offset: int, bits: NDArray[Any]) -> None:
        if access.is_global and number not in self._owned:
            self.own(number)
        memory, base = self._reach(number, access, offset)
        for block in access.blocks:
            block.over(memory, base, access.word)[...] = bits[block.where].reshape(block.shape) if bits.ndim else bits

    def own(self, number: int) -> NDArray[np.uint8]:
        """A tensor's bytes, in a copy that may be written."""
        if number not in self._owned:
            given = self._bytes[number] if number in self._bytes else self._grown(number, 0)
            self._bytes[number] = aligned(given.shape, np.uint8)
            self._bytes[number][...] = given
            self._owned.add(number)
        return self._bytes[number]

    def _reach(self, number: int, access: Access, offset: int) -> tuple[NDArray[np.uint8], int]:
        """The memory, and the base of the region in it."""
        shift, held = offset if access.is_global else 0, self._bytes.get(number)
        if held is None or len(held) < access.end + shift:
            held = self._grown(number, access.end + shift)
        return held, access.region.base + shift

    def _grown(self, number: int, end: int) -> NDArray[np.uint8]:
        memory, held = self.numbered[number], self._bytes.get(number)
        if held is not None:
            earlier, held = held, unwritten_bytes(self._unwritten, max(end, 2 * len(held)), memory)
            held[: len(earlier)] = earlier
        elif memory.space == GLOBAL:
            tensor = concrete(with_data(memory, self._tensors[memory]), self._refusal)
            held = np.ascontiguousarray(tensor).reshape(-1).view(np.uint8)
        else:
            held = unwritten_bytes(self._unwritten, max(end, memory.size), memory)
        self._bytes[number] = held
        return held
