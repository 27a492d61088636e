"""Runs the trips of a loop that do not depend on each other as one operation: a `vmap` of the same instructions.

Inside such a loop, a value has an axis for each loop around it, outermost first, and then its lanes. An axis along
which it does not vary has length 1, or is left out if no later one varies.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.isa.vf.control_flow import follow
from ptojax.isa.vf.integers import on_host
from ptojax.isa.vf.lattice import Lattice
from ptojax.isa.vf.machine import Machine
from ptojax.isa.vf.program import Block, Branch, Loop
from ptojax.isa.vf.record import Mask, RegInstr, Register, Span, seen_as
from ptojax.isa.vf.trips import Grid, Nest, Placement, Trips, names_in, plan
from ptojax.numerics.bits import Held, Value, hold, rearrange, release, select


class _Inputs(NamedTuple):
    """What an instruction reads besides memory. An integer is an array of one lane."""

    registers: dict[str, Held]
    integers: dict[str, Any]

    def give_to(self, machine: Machine) -> None:
        machine.names.update({name: release(held) for name, held in self.registers.items()})
        machine.names.update({name: lane[0] for name, lane in self.integers.items()})


def run_vectorised(machine: Machine, block: Block) -> None:
    """As `machine.run`, but careless of gradients. The function's sizes must be Python integers."""
    _Vectoriser(machine).run(block)


class _Vectoriser:
    """Its own stores make new buffers, so there are hazards only in what it leaves to the machine."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._names = machine, machine.names
        self._integers = {name: machine.names[name] for name in machine.program.sizes}
        layouts = [(length, dtype.size) for length, dtype in machine.layouts]
        self._tiles = {name: Placement(x.buffer, x.start, *layouts[x.buffer]) for name, x in machine.anchors.items()}

    def run(self, block: Block) -> None:
        for statement in block:
            if isinstance(statement, Branch):
                self.run(statement.then if on_host(statement.condition, self._integers) else statement.otherwise)
                continue
            if isinstance(statement, Loop) or (isinstance(statement, RegInstr) and statement.results):
                self._statement(statement)
            follow((statement,), self._integers)

    def _statement(self, statement: Loop | RegInstr) -> None:
        if part := plan(statement, self._integers, self._tiles):
            self._part(part, depth=0)
        else:
            self._names.update(self._integers)
            self._machine.run((statement,))

    def _part(self, part: Trips | Nest, depth: int) -> None:
        """`depth` loops lie around it."""
        if isinstance(part, Nest):
            self._nest(part, depth)
        elif isinstance(part.instr.results[0], Span):
            self._store(part, depth)
        else:
            self._compute(part, depth)

    def _nest(self, nest: Nest, depth: int) -> None:
        waiting = []
        for part in nest.body:
            if isinstance(part, Trips) and part.is_ordered:
                waiting.append(self._inputs(part))
            else:
                self._part(part, depth + 1)
        for name in sorted(nest.given - nest.late):
            self._names[name] = rearrange(partial(_last_trip, axis=depth), self._names[name])
        if waiting:
            self._machine.adopt(self._in_order(nest, waiting, depth))

    def _in_order(self, nest: Nest, waiting: list[_Inputs], depth: int) -> Any:
        """The state that the ordered instructions leave."""
        block = tuple(trips.instr for trips in nest.ordered)
        self._machine.set_apart(block)

        def scan(carried: _Inputs, waiting: list[_Inputs]) -> Any:
            start = self._for_one_trip(carried)
            start.hazards = start.hazards if start.stored_by(block) else set()

            def trip(number: Array, state: Any) -> Any:
                inner = start.restored(state)
                for instr, inputs in zip(block, waiting, strict=True):
                    jax.tree.map(partial(_one_trip, number=number), inputs).give_to(inner)
                    inner.perform(instr)
                return inner.state(block)

            names, buffers, fault = lax.fori_loop(0, nest.count, trip, start.state(block))
            return {name: names[name] for name in nest.late}, buffers, None if depth else fault

        names, buffers, fault = _over_trips(scan, (_Inputs(self._held(nest.carried), {}), waiting), depth)
        return names, buffers, self._machine.fault if depth else fault

    def _compute(self, trips: Trips, depth: int) -> None:
        instr, spans = trips.instr, trips.instr.accesses

        def one(inputs: _Inputs, loaded: Held) -> list[Held]:
            windows = {x: rearrange(partial(_share, i, len(spans)), release(loaded)) for i, x in enumerate(spans)}
            results = zip(instr.results, self._for_one_trip(inputs).results(instr, windows), strict=True)
            return [hold(x if isinstance(place, Mask) else seen_as(x, place.dtype, instr)) for place, x in results]

        loaded = hold(self._loaded(trips, _without_repeats(trips.starts))) if spans else None
        for place, result in zip(instr.results, _over_trips(one, (self._inputs(trips), loaded), depth), strict=True):
            assert isinstance(place, Register | Mask)
            self._names[place.name] = release(result)

    def _store(self, trips: Trips, depth: int) -> None:
        instr, span, buffers = trips.instr, trips.span, self._machine.buffers
        number, width = self._machine.extent(span)

        def one(inputs: _Inputs, old: Held) -> Held:
            values, active = zip(*self._for_one_trip(inputs).results(instr), strict=True)
            new = seen_as(rearrange(lambda *parts: jnp.concatenate(parts), *values), span.dtype, instr)
            merged = select(jnp.concatenate([jnp.broadcast_to(x, span.count) for x in active]), new, release(old))
            return hold(seen_as(merged, self._machine.layouts[number][1], instr))

        stored = _over_trips(one, (self._inputs(trips), hold(self._loaded(trips, trips.starts))), depth)
        lattice = Lattice.of(trips.starts, width)
        assert lattice
        buffers[number] = jax.tree.map(lattice.replaced, buffers[number], stored)

    def _loaded(self, trips: Trips, starts: Grid) -> Value:
        """What the instruction's spans hold, one after another."""
        number, width = self._machine.extent(trips.span)
        lattice = Lattice.of(starts, width)

        def read(buffer: Array) -> Array:
            windows = lattice.read(buffer) if lattice else buffer[starts[..., None] + np.arange(width, dtype=np.int32)]
            return windows.reshape(*starts.shape[:-1], -1)

        return seen_as(release(jax.tree.map(read, self._machine.buffers[number])), trips.span.dtype, trips.instr)

    def _inputs(self, trips: Trips) -> _Inputs:
        integers = {name: _without_repeats(grid[..., None]) for name, grid in trips.integers.items()}
        return _Inputs(self._held(names_in(trips.instr.arguments) - trips.late), integers)

    def _held(self, names: frozenset[str]) -> dict[str, Held]:
        return {name: hold(self._names[name]) for name in names if name in self._names}

    def _for_one_trip(self, inputs: _Inputs) -> Machine:
        machine = replace(self._machine, names={name: self._names[name] for name in self._machine.program.scalars})
        inputs.give_to(machine)
        return machine


def _over_trips(function: Callable[..., Any], operands: tuple[Any, ...], depth: int) -> Any:
    """Map `function` over the first `depth` loops, wherever its operands vary."""
    leaves, structure = jax.tree.flatten(operands)
    if not depth or all(x.ndim == 1 for x in leaves):
        return function(*operands)

    def inner(*leaves: Array) -> Any:
        return _over_trips(function, jax.tree.unflatten(structure, leaves), depth - 1)

    axes = [0 if x.ndim > 1 and len(x) > 1 else None for x in leaves]
    leaves = [x[0] if x.ndim > 1 and len(x) == 1 else x for x in leaves]
    if 0 in axes:
        return jax.vmap(inner, axes)(*leaves)
    return jax.tree.map(lambda x: x[None], inner(*leaves))


def _without_repeats(grid: Grid) -> Grid:
    """Of each axis along which it does not vary, one entry. The last axis is left alone."""
    for axis in range(grid.ndim - 1):
        if not np.diff(grid, axis=axis).any():
            grid = grid.take([0], axis)
    return grid


def _one_trip(x: Array, number: Array) -> Array:
    if x.ndim == 1:
        return x
    return x[0] if len(x) == 1 else lax.dynamic_index_in_dim(x, number, keepdims=False, allow_negative_indices=False)


def _last_trip(x: Array, axis: int) -> Array:
    return lax.index_in_dim(x, -1, axis, keepdims=False) if x.ndim > axis + 1 else x


def _share(position: int, count: int, x: Array) -> Array:
    return x.reshape(count, -1)[position]
