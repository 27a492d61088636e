"""Private. The meaning of a vector function: a pure function of the memory that it points at. Loops stay loops."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.isa.vf.program import Address, Argument, Block, Index, Loop, Program, RegInstr
from ptojax.isa.vf.record import MASK_BYTES, Kind, lanes
from ptojax.numerics.bits import Held, Value, dtype_of, hold, reinterpret, release
from ptojax.numerics.dtypes import U8, DType
from ptojax.targets import REGISTER_BYTES


class Pointer(NamedTuple):
    """Where one of a function's tiles starts: in which of its buffers, and at which byte."""

    buffer: int
    start: int
    dtype: DType


def execute(
    *operands: Any, program: Program, pointers: tuple[Pointer, ...], written: tuple[int, ...], flush: bool
) -> tuple[Value, ...]:
    """`operands` are the buffers, one row each, then the sizes. Returns the buffers listed in `written`."""
    split = len(operands) - len(program.sizes)
    buffers, sizes = operands[:split], dict(zip(program.sizes, operands[split:], strict=True))
    types = [dtype_of(buffer) for buffer in buffers]
    # The last register of a tail may hang over the end, under a mask.
    held = [jax.tree.map(partial(_pad, count=lanes(dtype_of(buffer))), hold(buffer)) for buffer in buffers]
    _Machine(dict(zip(program.tiles, pointers, strict=True)), written, flush, types, held, sizes).run(program.body)
    return tuple(release(jax.tree.map(partial(_unpad, count=buffers[i].shape[1]), held[i])) for i in written)


def _pad(row: Array, count: int) -> Array:
    return jnp.pad(row[0], (0, count))


def _unpad(flat: Array, count: int) -> Array:
    return flat[None, :count]


def _mask_at(mask: Array, count: int) -> Array:
    """A mask of any width as `count` lanes. A lane is active if the first of its bits is set."""
    if len(mask) >= count:
        return mask[:: len(mask) // count]
    return jnp.pad(mask[:, None], ((0, 0), (0, count // len(mask) - 1))).ravel()


class _Machine(NamedTuple):
    pointers: dict[str, Pointer]
    written: tuple[int, ...]
    flush: bool
    types: list[DType]
    buffers: list[Held]
    """Converting a buffer inside a loop would copy all of it on every trip."""
    names: dict[str, Any]
    """Registers, loop counters and sizes."""

    def run(self, block: Block) -> None:
        for statement in block:
            if isinstance(statement, Loop):
                self._loop(statement)
            else:
                self._instruction(statement)

    def _loop(self, loop: Loop) -> None:
        def trip(counter: Array, carried: dict[int, Held]) -> dict[int, Held]:
            buffers = [carried.get(i, buffer) for i, buffer in enumerate(self.buffers)]
            self._replace(buffers=buffers, names=self.names | {loop.counter: counter}).run(loop.body)
            return {i: buffers[i] for i in carried}

        carried = {i: self.buffers[i] for i in self.written}
        for i, buffer in lax.fori_loop(0, loop.trips.evaluate(self.names), trip, carried).items():
            self.buffers[i] = buffer

    def _instruction(self, instr: RegInstr) -> None:
        op, dtype, registers, arguments = instr
        values = [self._read(x, kind, dtype) for x, kind in zip(arguments, op.operands.values(), strict=True)]
        results = op.meaning(*values, dtype=dtype, flush=self.flush)
        if op.results == ("memory",):
            assert isinstance(arguments[0], Address)
            self._store(arguments[0], results)
        else:
            self.names.update(zip(registers, results if len(registers) > 1 else [results], strict=True))

    def _read(self, argument: Argument, kind: Kind, dtype: DType) -> Any:
        if isinstance(argument, Address):
            size, dtype = (REGISTER_BYTES, dtype) if kind == "memory" else (MASK_BYTES, U8)
            buffer, start = self._locate(argument)
            count = size // self.types[buffer].size
            cut = partial(lax.dynamic_slice_in_dim, start_index=start, slice_size=count, allow_negative_indices=False)
            return reinterpret(release(jax.tree.map(cut, self.buffers[buffer])), dtype)
        if isinstance(argument, Index):
            return argument.evaluate(self.names)
        if isinstance(argument, int):
            return argument
        if kind == "register":
            return reinterpret(self.names[argument], dtype)
        return _mask_at(self.names[argument], lanes(dtype) if kind == "mask" else REGISTER_BYTES)

    def _store(self, address: Address, value: Value) -> None:
        buffer, start = self._locate(address)
        paste = partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0, allow_negative_indices=False)
        self.buffers[buffer] = jax.tree.map(paste, self.buffers[buffer], hold(reinterpret(value, self.types[buffer])))

    def _locate(self, address: Address) -> tuple[int, Any]:
        """The buffer, and the index of the addressed element in it."""
        buffer, start, dtype = self.pointers[address.tile]
        unit = self.types[buffer].size
        return buffer, start // unit + address.offset.evaluate(self.names) * (dtype.size // unit)
