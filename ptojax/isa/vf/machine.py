"""Runs a vector function's program on JAX values, trip by trip. Loops stay loops."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.isa.steps import Bound
from ptojax.isa.vf.hazards import find_hazards
from ptojax.isa.vf.integers import on_device
from ptojax.isa.vf.program import Assign, Block, Branch, Loop, Program, walk
from ptojax.isa.vf.record import Argument, Mask, Number, Place, RegInstr, Register, Span, Table, lanes, mask_at, seen_as
from ptojax.numerics.bits import Held, Value, dtype_of, hold, keep, poison, rearrange, release, select, sharing
from ptojax.numerics.buffers import materialised
from ptojax.numerics.convert import convert, nearest
from ptojax.numerics.dtypes import I32, DType
from ptojax.numerics.formats import VFRoundMode
from ptojax.targets import REGISTER_BYTES


class Anchor(NamedTuple):
    """Where one of a function's tiles lies: in which buffer, and between which of its bytes."""

    buffer: int
    start: int
    end: int


@dataclass
class Machine:
    program: Program
    anchors: dict[str, Anchor]
    layouts: list[tuple[int, DType]]
    """Each buffer's length and type."""
    flush: bool
    buffers: dict[int, Held]
    """Converting a buffer inside a loop would copy all of it on every trip."""
    names: dict[str, Any]
    """Registers, masks, scalars and integers."""
    fault: Array
    hazards: set[RegInstr]

    @classmethod
    def start(
        cls, program: Program, anchors: tuple[Anchor, ...], buffers: list[Value], names: dict[str, Any], flush: bool
    ) -> Self:
        layouts = [(buffer.shape[0], dtype_of(buffer)) for buffer in buffers]
        # Even an access that never runs is compiled, and must fit.
        room = [max(2 * lanes(dtype) - length, 0) for length, dtype in layouts]
        held = {i: jax.tree.map(partial(jnp.pad, pad_width=(0, room[i])), hold(x)) for i, x in enumerate(buffers)}
        places = dict(zip(program.tiles, anchors, strict=True))
        written = {places[tile].buffer for tile in program.written}
        units = {name: layouts[x.buffer][1].size for name, x in places.items() if x.buffer in written}
        return cls(program, places, layouts, flush, held, names, jnp.int32(0), find_hazards(program.body, units))

    def contents(self, number: int) -> Value:
        length, dtype = self.layouts[number]
        value = release(jax.tree.map(lambda buffer: buffer[:length], self.buffers[number]))
        return self.checked(value, dtype)

    def checked(self, value: Value, dtype: DType) -> Value:
        return select(self.fault == 0, value, poison(value.shape, dtype)) if self.program.lookups else value

    def run(self, block: Block) -> None:
        self.set_apart(block)
        self._block(block)

    def set_apart(self, block: Block) -> None:
        """Give what `block` stores to a buffer of its own. XLA would take a copy of another tile for that tile."""
        for number in self.stored_by(block):
            self.buffers[number] = jax.tree.map(materialised, self.buffers[number])

    def stored_by(self, block: Block) -> list[int]:
        places = (place for x in walk(block) if isinstance(x, RegInstr) for place in x.results)
        return sorted({self.anchors[place.tile].buffer for place in places if isinstance(place, Span | Table)})

    def _block(self, block: Block) -> None:
        for statement in block:
            if isinstance(statement, RegInstr):
                self.perform(statement)
            elif isinstance(statement, Assign):
                self.names[statement.name] = on_device(statement.value, self.names)
            elif isinstance(statement, Loop):
                self._loop(statement)
            else:
                self._branch(statement)

    def _loop(self, loop: Loop) -> None:
        start, stop, step = (on_device(bound, self.names) for bound in loop.bounds)
        counts_from_zero = type(start) is type(step) is int and (start, step) == (0, 1)
        trips = stop if counts_from_zero else (stop - start + step - 1) // step
        outside = sharing((self.names, self.buffers))

        def trip(number: Array, state: Any) -> Any:
            names, buffers = outside()
            inner = replace(self, names=names, buffers=buffers).restored(state)
            inner.names[loop.counter] = start + step * number.astype(jnp.int32)
            inner._block(loop.body)
            return inner.state((loop,))

        self.adopt(lax.fori_loop(0, trips, trip, self.state((loop,))))

    def _branch(self, branch: Branch) -> None:
        def take(block: Block, state: Any) -> Any:
            inner = self.restored(state)
            inner._block(block)
            return inner.state((branch,))

        sides = partial(take, branch.then), partial(take, branch.otherwise)
        self.adopt(lax.cond(on_device(branch.condition, self.names) != 0, *sides, self.state((branch,))))

    def state(self, scope: Block) -> Any:
        """All that `scope` may change, in shapes that do not depend on whether it has."""
        names: dict[str, Any] = {}
        for statement in walk(scope):
            if isinstance(statement, Assign | Loop):
                name = statement.name if isinstance(statement, Assign) else statement.counter
                names[name] = jnp.asarray(self.names.get(name, 0), jnp.int32)
            for place in statement.results if isinstance(statement, RegInstr) else ():
                if isinstance(place, Mask):
                    names[place.name] = mask_at(self._lookup(place), REGISTER_BYTES)
                elif isinstance(place, Register):
                    names[place.name] = hold(self._lookup(place))
        return names, {number: self.buffers[number] for number in self.stored_by(scope)}, self.fault

    def restored(self, state: Any) -> Self:
        machine = replace(self, names=dict(self.names), buffers=dict(self.buffers))
        machine.adopt(state)
        return machine

    def adopt(self, state: Any) -> None:
        names, buffers, self.fault = state
        self.names.update({name: release(held) for name, held in names.items()})
        self.buffers.update(buffers)

    def _lookup(self, register: Register | Mask) -> Any:
        if register.name in self.names:
            return self.names[register.name]
        if isinstance(register, Mask):
            return jnp.ones(REGISTER_BYTES, bool)
        return poison((lanes(register.dtype),), register.dtype)

    def perform(self, instr: RegInstr) -> None:
        results = self.results(instr)
        if instr in self.hazards:
            results = jax.tree.map(_apart, results)
        for place, result in zip(instr.results, results, strict=True):
            self._write(place, result, instr)

    def results(self, instr: RegInstr, windows: Mapping[Any, Value] = {}) -> Sequence[Any]:
        """`windows` holds the spans that have been read already."""
        finest = max((len(self._lookup(x)) for x in instr.arguments if isinstance(x, Mask)), default=0)
        values = [windows[x] if x in windows else self._read(x, instr, finest) for x in instr.arguments]
        has_tables = any(isinstance(x, Table) for x in instr.arguments)
        function = instr.function if has_tables or not instr.results else _traced_once(instr.function)
        results: Sequence[Any] = function(*values, flush=self.flush)
        return [results] if len(instr.results) == 1 else results

    def _read(self, argument: Argument, instr: RegInstr, finest: int) -> Any:
        if isinstance(argument, Register):
            return seen_as(self._lookup(argument), argument.dtype, instr)
        if isinstance(argument, Mask):
            return mask_at(self._lookup(argument), argument.lanes or finest)
        if isinstance(argument, Number):
            if argument.value.op in self.program.scalars:
                return nearest(self.names[argument.value.op], argument.dtype, flush=False)
            whole = jnp.asarray(on_device(argument.value, self.names), jnp.int32)
            return convert(whole, I32, argument.dtype, VFRoundMode.CAST_RINT, saturate=False, flush=False)
        if isinstance(argument, Table):
            return partial(self._take, argument, instr)
        number, start, count = self._window(argument)
        cut = partial(lax.dynamic_slice_in_dim, start_index=start, slice_size=count, allow_negative_indices=False)
        return seen_as(release(jax.tree.map(cut, self.buffers[number])), argument.dtype, instr)

    def _write(self, place: Place, result: Any, instr: RegInstr) -> None:
        if isinstance(place, Register | Mask):
            self.names[place.name] = result if isinstance(place, Mask) else seen_as(result, place.dtype, instr)
        elif isinstance(place, Table):
            self._put(place, instr, *result)
        else:
            (values, active), (number, start, _) = result, self._window(place)
            merged = select(active, seen_as(values, place.dtype, instr), self._read(place, instr, 0))
            paste = partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0, allow_negative_indices=False)
            held = hold(seen_as(merged, self.layouts[number][1], instr))
            self.buffers[number] = jax.tree.map(paste, self.buffers[number], held)

    def extent(self, span: Span) -> tuple[int, int]:
        """The buffer, and how many of its elements `span` covers."""
        number = self.anchors[span.tile].buffer
        return number, span.size // self.layouts[number][1].size

    def _window(self, span: Span) -> tuple[int, Any, int]:
        """The buffer, and the start and length of `span` in its elements."""
        number, start, _ = self.anchors[span.tile]
        unit = self.layouts[number][1].size
        offset = jnp.asarray(start + on_device(span.offset, self.names), jnp.int32)
        return number, offset >> unit.bit_length() - 1, span.size // unit

    def _positions(self, table: Table, instr: RegInstr, indices: Array, active: Array) -> tuple[int, Array, Array]:
        """The buffer, the elements of it that make up each indexed one, and which lanes stay inside the tile."""
        number, start, end = self.anchors[table.tile]
        unit, size = self.layouts[number][1].size, table.dtype.size
        base = jnp.asarray(start + on_device(table.offset, self.names), jnp.int32)
        inside = indices.astype(jnp.uint32) < (jnp.maximum(end - base, 0) // size).astype(jnp.uint32)
        strays = (active & ~inside).any() & (self.fault == 0)
        self.fault = jnp.where(strays, jnp.int32(self.program.lookups.index(instr) + 1), self.fault)
        first = (base + jnp.where(inside, indices, 0).astype(jnp.int32) * size) // unit
        return number, (first[:, None] + jnp.arange(size // unit, dtype=jnp.int32)).ravel(), active & inside

    def _take(self, table: Table, instr: RegInstr, indices: Array, active: Array) -> Value:
        number, positions, live = self._positions(table, instr, indices, active)
        taken = release(jax.tree.map(lambda buffer: buffer[positions], self.buffers[number]))
        return keep(live, seen_as(taken, table.dtype, instr))

    def _put(self, table: Table, instr: RegInstr, indices: Array, values: Value, active: Array) -> None:
        number, positions, live = self._positions(table, instr, indices, active)
        superseded = jnp.triu((indices[:, None] == indices) & live, 1).any(axis=1)
        stays = jnp.repeat(live & ~superseded, len(positions) // len(live))

        def scatter(buffer: Array, new: Array) -> Array:
            return buffer.at[jnp.where(stays, positions, len(buffer))].set(new, mode="drop")

        held = hold(seen_as(values, self.layouts[number][1], instr))
        self.buffers[number] = jax.tree.map(scatter, self.buffers[number], held)


@lru_cache(maxsize=1024)
def _traced_once(function: Bound) -> Callable[..., Any]:
    return jax.jit(function, static_argnames="flush", inline=True)


def _apart(result: Any) -> Any:
    return rearrange(materialised, result) if isinstance(result, Array) else result
