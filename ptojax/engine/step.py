"""The step engine: memory is NumPy bytes, and each computation is one compiled call. It cannot be traced."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.isa.effects import steps_of
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import GLOBAL, Block, Memory, Pair, Region
from ptojax.isa.steps import Bound, Mode, Step, jitted
from ptojax.numerics.bits import POISON_BYTE
from ptojax.numerics.dtypes import UNSIGNED
from ptojax.numerics.host import is_traced, to_numpy
from ptojax.numerics.int64 import halved
from ptojax.trace.table import Instrs, Row
from ptojax.trace.toolchain import unplaced

Progress: TypeAlias = Callable[[int, int], None]
"""Is told how many of a launch's instructions have run, and how many there are."""
_PROGRESS: ContextVar[Progress | None] = ContextVar("progress", default=None)
_BETWEEN_REPORTS, _MOST_PREPARED = 4096, 1 << 14


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Inside, launches on the step engine report every few thousand instructions, and when they end."""
    token = _PROGRESS.set(progress)
    try:
        yield
    finally:
        _PROGRESS.reset(token)


class _Access(NamedTuple):
    region: Region
    blocks: tuple[Block, ...]
    span: int
    word: np.dtype[Any]
    is_global: bool

    @classmethod
    def of(cls, region: Region) -> "_Access":
        return cls(region, *region.blocks(), UNSIGNED[region.dtype.size].numpy, region.memory.space == GLOBAL)


@dataclass(slots=True)
class _Action:
    """A step, with all that need not be worked out again when it recurs."""

    step: Step
    reads: list[_Access | NDArray[Any]]
    writes: list[_Access]
    compiled: Callable[..., Any] | None = None


class Machine:
    def __init__(self, tensors: Mapping[Memory, Any], mode: Mode, refusal: str) -> None:
        """`refusal` is the error to give on meeting a value that JAX is tracing."""
        self._tensors, self._target, self._refusal = tensors, mode.target, refusal
        self._actions = lru_cache(_MOST_PREPARED)(partial(_actions, mode=mode, refusal=refusal))
        self._bytes: dict[Memory, NDArray[np.uint8]] = {}
        self._copied: set[Memory] = set()

    def run(self, instrs: Instrs, is_last: bool) -> None:
        """Only the last run prints, reports progress, and frees unplaced tiles as they fall out of use."""
        expiring = instrs.last_uses(partial(unplaced, target=self._target)) if is_last else {}
        progress = _PROGRESS.get() if is_last else None
        for position, row, _, shift in instrs.uses():
            if progress and position and not position % _BETWEEN_REPORTS:
                progress(position, len(instrs))
            try:
                for action in self._actions(row):
                    if is_last or not action.step.is_output:
                        self._perform(action, shift)
            except PtoError as error:
                raise error._at(instrs[position].source) from None
            for memory in expiring.get(position, ()):
                self._bytes.pop(memory, None)
        if progress:
            progress(len(instrs), len(instrs))

    def tensor(self, memory: Memory) -> Any:
        given = self._tensors[memory]
        return self._memory(memory, memory.size).view(given.dtype).reshape(given.shape)

    def read(self, region: Region) -> NDArray[Any]:
        """The valid corner. It may be a view."""
        return self._read(_Access.of(region), 0, region.valid).view(region.dtype.numpy)

    def _perform(self, action: _Action, shift: int) -> None:
        if action.step.function:
            results = self._compute(action, [self._operand(read, shift) for read in action.reads])
        elif isinstance(source := action.reads[0], _Access):
            bits = self._read(source, shift, source.region.valid)
            results = [bits.copy() if source.region.memory == action.writes[0].region.memory else bits]
        else:
            results = [source]
        for result, target in zip(results, action.writes, strict=True):
            self._write(target, shift, result.view(target.word))

    def _compute(self, action: _Action, arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
        step = action.step
        operands = [*map(halved, arrays), *map(np.int32, step.sizes)]
        if action.compiled is None:
            assert step.function
            action.compiled = _compiled(step.function, operands)
        computed = action.compiled(*operands)
        results = [*map(to_numpy, computed if isinstance(computed, tuple) else (computed,))]
        if step.is_output:
            jax.effects_barrier()
        if step.faults and (fault := results.pop()):
            message, line = step.faults[int(fault) - 1]
            raise PtoError(message, *filter(None, [line]))
        # JAX may hand an operand back as a result, which the first write could change.
        return [x.copy() if any(np.may_share_memory(x, array) for array in arrays) else x for x in results]

    def _operand(self, read: _Access | NDArray[Any], shift: int) -> NDArray[Any]:
        if not isinstance(read, _Access):
            return read
        return self._read(read, shift, read.region.box).view(read.region.dtype.numpy)

    def _read(self, access: _Access, shift: int, shape: Pair) -> NDArray[Any]:
        """The bits of the valid corner, padded with zeros to `shape`. They may be a view."""
        region, blocks, span, word, is_global = access
        base = region.base + shift * is_global
        memory = self._memory(region.memory, base + span)
        if len(blocks) == 1 and shape == region.valid:
            return blocks[0].over(memory, base, word).reshape(shape)
        bits = np.zeros(shape, word)
        for block in blocks:
            bits[block.where].reshape(block.shape)[...] = block.over(memory, base, word)
        return bits

    def _write(self, access: _Access, shift: int, bits: NDArray[Any]) -> None:
        region, blocks, span, word, is_global = access
        base = region.base + shift * is_global
        memory = self._memory(region.memory, base + span)
        if is_global and region.memory not in self._copied:
            memory = self._bytes[region.memory] = memory.copy()
            self._copied.add(region.memory)
        for block in blocks:
            block.over(memory, base, word)[...] = bits[block.where].reshape(block.shape) if bits.ndim else bits

    def _memory(self, memory: Memory, end: int) -> NDArray[np.uint8]:
        """The bytes of `memory`, at least up to `end`. On-chip memory grows as it is reached."""
        held = self._bytes.get(memory)
        if held is not None and len(held) >= end:
            return held
        if held is not None:
            held = np.pad(held, (0, max(end - len(held), len(held))), constant_values=POISON_BYTE)
        elif memory.space == GLOBAL:
            held = np.ascontiguousarray(_concrete(self._tensors[memory], self._refusal)).reshape(-1).view(np.uint8)
        else:
            held = np.full(max(end, memory.size), POISON_BYTE, np.uint8)
        self._bytes[memory] = held
        return held


def _actions(row: Row, mode: Mode, refusal: str) -> list[_Action]:
    return [_prepare(step, refusal) for step in steps_of(row.op, row.operands, mode)]


def _prepare(step: Step, refusal: str) -> _Action:
    reads = [_concrete(x.value, refusal) if isinstance(x, Scalar) else _Access.of(x) for x in step.reads]
    return _Action(step, reads, [*map(_Access.of, step.writes)])


def _concrete(array: Any, refusal: str) -> NDArray[Any]:
    if is_traced(array):
        raise PtoError(refusal)
    return to_numpy(array)


def _compiled(function: Bound, operands: list[Any]) -> Callable[..., Any]:
    slot = _slot(function, tuple((operand.shape, operand.dtype) for operand in operands))
    if not slot:
        # Compiled ahead of time, it gives concrete results even while a caller's `jit` is tracing something else.
        slot.append(jitted(function).lower(*operands).compile())
    return slot[0]


@lru_cache(maxsize=1024)
def _slot(function: Bound, types: tuple[Any, ...]) -> list[Callable[..., Any]]:
    return []
