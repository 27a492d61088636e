"""The meaning of a launch: a pure function of the memory that it is given.

Threads are an axis of every value. They all take each operation together, and a mask says for which of them it counts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.errors import SourceLine
from ptojax.isa.effects import keywords_of
from ptojax.isa.simt.buffers import NOWHERE, gathered, scattered, updated
from ptojax.isa.simt.ops.casts import resized
from ptojax.isa.simt.program import Block, Branch, Loop, Program, ThreadInstr, Var, Vars, written_in
from ptojax.isa.steps import Bound
from ptojax.numerics.bits import (
    Held,
    Value,
    broadcast,
    dtype_of,
    hold,
    poison,
    rearrange,
    refuse_gradient,
    release,
    select,
)
from ptojax.numerics.buffers import materialised
from ptojax.numerics.dtypes import DType
from ptojax.numerics.int64 import Int64Pair

MAX_TRIPS = 1 << 18
"""Of all the loops of one launch together. Threads that make a trip at once count as one."""


class Anchor(NamedTuple):
    """Where one of a program's places lies: in which buffer, and between which of its bytes."""

    buffer: int
    start: int
    end: int


class _Counts(NamedTuple):
    fault: Array
    """0, or the number of the first, counting from 1."""
    trips: Array
    clock: Array


def faults_of(program: Program) -> tuple[tuple[str, SourceLine], ...]:
    """What only running can find, in the order of their numbers."""
    strays = (
        (f"out-of-bounds error: a thread of {program.name} indexes outside {program.places[x.place or 0]}", x.source)
        for x in program.accesses
    )
    endless = f"the loops of {program.name} make over {MAX_TRIPS} trips in one launch, the limit"
    return (*strays, *((endless, loop.source) for loop in program.loops))


def words_of(sizes: Sequence[int]) -> tuple[int, ...]:
    """Compiled code takes each integer as its low and its high 32 bits."""
    return tuple((word + 2**31) % 2**32 - 2**31 for size in sizes for word in (size, size >> 32))


def execute(
    *operands: Any,
    program: Program,
    anchors: tuple[Anchor, ...],
    written: tuple[int, ...],
    flush: bool,
    trips: tuple[tuple[int, int], ...] = (),
) -> tuple[Value, ...]:
    """`operands` are the buffers, one row each, the scalars and the words of the sizes.

    Returns the buffers listed in `written`, and then the number of a fault, if any is possible. After a fault they are
    all poison, as compiled code cannot raise. `trips` bounds some loops, by number. Only those have derivatives.
    """
    count, split = 1 + max((x.buffer for x in anchors), default=-1), len(operands) - 2 * len(program.sizes)
    rows, words = operands[:count], [jnp.asarray(x, jnp.int32).astype(jnp.uint32) for x in operands[split:]]
    sizes = (resized(Int64Pair(words[2 * i], words[2 * i + 1]), x.dtype, "signed") for i, x in enumerate(program.sizes))
    given = zip(program.scalars + program.sizes, (*operands[count:split], *sizes), strict=True)
    values = {var: broadcast(value, (program.lanes,)) for var, value in given}
    buffers = {number: jax.tree.map(jnp.ravel, hold(row)) for number, row in enumerate(rows)}
    buffers |= {number: jax.tree.map(materialised, buffers[number]) for number in written}
    faults = {id(x): number for number, x in enumerate((*program.accesses, *program.loops), 1)}
    machine = _Machine(program, anchors, flush, dict(trips), faults, values, buffers, _Counts(*[jnp.int32(0)] * 3))
    machine.run(program.body, jnp.arange(program.lanes) < program.threads)
    fault, results = machine.counts.fault, (release(machine.buffers[number]) for number in written)
    checked = [rearrange(jnp.atleast_2d, select(fault == 0, x, poison(x.shape, dtype_of(x)))) for x in results]
    return (*checked, fault) if faults else tuple(checked)


@dataclass
class _Machine:
    program: Program
    anchors: tuple[Anchor, ...]
    flush: bool
    trips: Mapping[int, int]
    faults: Mapping[int, int]
    """The number of each statement's fault, by its identity."""
    values: dict[Var, Value]
    buffers: dict[int, Held]
    counts: _Counts

    def run(self, block: Block, active: Array) -> list[Value]:
        for statement in block.statements:
            if isinstance(statement, Branch):
                self._branch(statement, active)
            elif isinstance(statement, Loop):
                self._loop(statement, active)
            elif (result := self._perform(statement, active)) is not None and statement.result:
                self.values[statement.result] = result
        return [self.values[var] for var in block.gives]

    def _assign(self, variables: Vars, values: Any) -> None:
        self.values.update(zip(variables, values, strict=True))

    def _branch(self, branch: Branch, active: Array) -> None:
        holds = jnp.asarray(self.values[branch.condition])
        sides = self.run(branch.then, active & holds), self.run(branch.otherwise, active & ~holds)
        self._assign(branch.results, map(partial(select, holds), *sides))

    def _loop(self, loop: Loop, active: Array) -> None:
        stored = sorted({self.anchors[place].buffer for place in written_in(loop.head, loop.body)})

        def trip(state: Any) -> Any:
            active, carried, results, buffers, counts = state
            inner = replace(self, values=dict(self.values), buffers=self.buffers | buffers, counts=counts)
            inner._assign(loop.carried, map(release, carried))
            holds, *passed = inner.run(loop.head, active)
            results = [hold(select(active, new, release(old))) for new, old in zip(passed, results, strict=True)]
            active &= jnp.asarray(holds)
            inner.counts = inner.counts._replace(trips=inner.counts.trips + active.any())
            inner._fail(loop, inner.counts.trips > MAX_TRIPS)
            inner._assign(loop.received, passed)
            carried = [hold(x) for x in inner.run(loop.body, active)]
            active &= inner.counts.fault == 0
            return active, carried, results, {number: inner.buffers[number] for number in stored}, inner.counts

        carried = [hold(self.values[var]) for var in loop.initial]
        results = [hold(_zeros(var.dtype, self.program.lanes)) for var in loop.results]
        state: Any = active, carried, results, {number: self.buffers[number] for number in stored}, self.counts
        if loop.number in self.trips:
            state = lax.fori_loop(0, self.trips[loop.number], lambda _, state: trip(state), state)
        else:
            state = lax.while_loop(lambda state: state[0].any(), trip, state)
            reason = "the trips of this loop are not known before it runs"
            state = *state[:2], *refuse_gradient(reason, loop.source, state[2:])
        _, _, results, buffers, self.counts = state
        self.buffers |= buffers
        self._assign(loop.results, map(release, results))

    def _fail(self, statement: ThreadInstr | Loop, happens: Array) -> None:
        is_first = happens & (self.counts.fault == 0)
        self.counts = self.counts._replace(fault=jnp.where(is_first, self.faults[id(statement)], self.counts.fault))

    def _perform(self, instr: ThreadInstr, active: Array) -> Value | None:
        operands = [self.values[var] for var in instr.operands]
        if instr.op.is_access:
            return self._access(instr, active, *operands)
        if instr.op.kind == "clock":
            self.counts = self.counts._replace(clock=self.counts.clock + active.any())
            return resized(jnp.full(len(active), self.counts.clock), instr.dtype, "signed")
        if instr.op.meaning is None:  # threads that are always together need no barrier
            return None
        more = {"active": active} if "active" in keywords_of(instr.op.meaning) else {}
        result: Value = _traced_once(self.program.function(instr, self.flush))(*operands, **more)
        return result

    def _access(self, instr: ThreadInstr, active: Array, offsets: Any, *operands: Value) -> Value | None:
        number, start, end = self.anchors[instr.place or 0]
        buffer, size = self.buffers[number], instr.dtype.size
        unit = release(buffer).dtype.itemsize
        is_inside = (offsets.high == 0) & (offsets.low < (end - start) // size)
        self._fail(instr, (active & ~is_inside).any())
        if end - start < size:
            return _zeros(instr.dtype, len(active))
        positions = jnp.where(
            active & is_inside, start // unit + offsets.low.astype(jnp.int32) * (size // unit), NOWHERE
        )
        if instr.op.kind == "load":
            return gathered(buffer, positions, instr.dtype, instr.source)
        if instr.op.kind == "store":
            self.buffers[number] = scattered(buffer, positions, operands[0], instr.source)
            return None
        update = _traced_once(self.program.function(instr, self.flush))
        self.buffers[number], found = updated(buffer, positions, update, operands, instr.source)
        return found


def _zeros(dtype: DType, lanes: int) -> Value:
    words = jnp.zeros(lanes, jnp.uint32)
    return Int64Pair(words, words) if dtype.size == 8 else jnp.zeros(lanes, dtype.numpy)


@lru_cache(maxsize=1024)
def _traced_once(function: Bound) -> Any:
    return jax.jit(function, inline=True)
