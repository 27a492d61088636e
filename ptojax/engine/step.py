"""The step engine: memory is NumPy bytes, and each computation is one compiled call. It cannot be traced."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.isa.effects import steps_of
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import GLOBAL, Memory, Pair, Region
from ptojax.isa.steps import Bound, Mode, Step, jitted
from ptojax.numerics.bits import POISON_BYTE
from ptojax.numerics.dtypes import UNSIGNED
from ptojax.numerics.host import is_traced, to_numpy
from ptojax.numerics.int64 import Int64Pair
from ptojax.trace.instr import Instr


class Machine:
    def __init__(self, tensors: Mapping[Memory, Any], mode: Mode, refusal: str) -> None:
        """`refusal` is the error to give on meeting a value that JAX is tracing."""
        self._tensors, self._mode, self._refusal = tensors, mode, refusal
        self._bytes: dict[Memory, NDArray[np.uint8]] = {}
        self._copied: set[Memory] = set()

    def run(self, instrs: Sequence[Instr], is_last: bool) -> None:
        """Only the last run prints, and frees unplaced tiles as they fall out of use."""
        steps = [(step, instr.source) for instr in instrs for step in steps_of(instr.op, instr.operands, self._mode)]
        last_use = {memory: position for position, (step, _) in enumerate(steps) for memory in _private(step)}
        for position, (step, source) in enumerate(steps):
            if step.is_output and not is_last:
                continue
            try:
                self._step(step)
            except PtoError as error:
                raise error._at(source) from None
            for memory in _private(step) if is_last else ():
                if last_use[memory] == position:
                    self._bytes.pop(memory, None)

    def tensor(self, memory: Memory) -> Any:
        given = self._tensors[memory]
        return self._memory(memory, memory.size).view(given.dtype).reshape(given.shape)

    def read(self, region: Region, shape: Pair | None = None) -> NDArray[Any]:
        """The valid corner, padded with zeros to `shape`. It may be a view."""
        views = list(region.views(self._memory(region.memory, region.end)))
        shape = shape or region.valid
        if len(views) == 1 and shape == region.valid:
            bits: NDArray[Any] = views[0][1].reshape(shape)
        else:
            bits = np.zeros(shape, UNSIGNED[region.dtype.size].numpy)
            for where, blocks in views:
                bits[where].reshape(blocks.shape)[...] = blocks
        return bits.view(region.dtype.numpy)

    def _step(self, step: Step) -> None:
        if step.function is None:
            source = step.reads[0]
            results = [self._concrete(source.value) if isinstance(source, Scalar) else self.read(source)]
            if isinstance(source, Region) and source.memory == step.writes[0].memory:
                results = [results[0].copy()]
        else:
            operands = [*map(self._operand, step.reads), *map(np.int32, step.sizes)]
            computed = _compiled(step.function, operands)(*operands)
            computed = computed if isinstance(computed, tuple) else (computed,)
            if step.is_output:
                jax.effects_barrier()
            if step.faults:
                *computed, fault = computed
                if fault:
                    message, line = step.faults[int(fault) - 1]
                    raise PtoError(message, *filter(None, [line]))
            results = list(map(to_numpy, computed))
        for result, region in zip(results, step.writes, strict=True):
            self._write(region, result.view(UNSIGNED[region.dtype.size].numpy))

    def _write(self, region: Region, bits: NDArray[Any]) -> None:
        if region.memory.space == GLOBAL and region.memory not in self._copied:
            self._bytes[region.memory] = self._memory(region.memory, region.end).copy()
            self._copied.add(region.memory)
        for where, blocks in region.views(self._memory(region.memory, region.end)):
            blocks[...] = bits[where].reshape(blocks.shape) if bits.ndim else bits

    def _operand(self, read: Region | Scalar) -> Any:
        if isinstance(read, Scalar):
            array = self._concrete(read.value)
        else:
            array = self.read(read, read.box)
            if read.memory.space != GLOBAL or read.memory in self._copied:
                array = array.copy()  # JAX may hand an operand back as a result, which the next write would change
        return Int64Pair._split(array) if read.dtype.size == 8 else array

    def _memory(self, memory: Memory, end: int) -> NDArray[np.uint8]:
        """The bytes of `memory`, at least up to `end`. On-chip memory grows as it is reached."""
        held = self._bytes.get(memory)
        if held is None and memory.space == GLOBAL:
            held = np.ascontiguousarray(self._concrete(self._tensors[memory])).reshape(-1).view(np.uint8)
        elif held is None:
            held = np.full(max(end, memory.size), POISON_BYTE, np.uint8)
        elif len(held) < end:
            held = np.pad(held, (0, max(end - len(held), len(held))), constant_values=POISON_BYTE)
        self._bytes[memory] = held
        return held

    def _concrete(self, array: Any) -> NDArray[Any]:
        if is_traced(array):
            raise PtoError(self._refusal)
        return to_numpy(array)


def _private(step: Step) -> set[Memory]:
    return {r.memory for r in (*step.reads, *step.writes) if isinstance(r, Region) and r.memory.is_private}


def _compiled(function: Bound, operands: list[Any]) -> Callable[..., Any]:
    slot = _slot(function, tuple((operand.shape, operand.dtype) for operand in operands))
    if not slot:
        # Compiled ahead of time, it gives concrete results even while a caller's `jit` is tracing something else.
        slot.append(jitted(function).lower(*operands).compile())
    return slot[0]


@lru_cache(maxsize=2048)
def _slot(function: Bound, types: tuple[Any, ...]) -> list[Callable[..., Any]]:
    return []
