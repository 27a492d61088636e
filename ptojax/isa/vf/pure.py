"""Turns a `vf` operation's record into a pure function of arrays, by running it as a program of its own."""

from collections.abc import Callable
from enum import Enum
from inspect import Parameter
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ptojax.errors import PtoError, SourceLine, dims, listing
from ptojax.isa.pure import one_shape, publish
from ptojax.isa.steps import Mode, bind, jitted
from ptojax.isa.vf.addresses import reach
from ptojax.isa.vf.builder import FULL_VECTOR_MASK, Builder, Pointer
from ptojax.isa.vf.call import buffer_type, lookup_faults
from ptojax.isa.vf.machine import Anchor, Machine
from ptojax.isa.vf.operation import Operation, lacks_registers
from ptojax.isa.vf.program import Program
from ptojax.isa.vf.record import Mask, Register, lanes, mask_at, seen_as
from ptojax.numerics.bits import Value, broadcast, dtype_of, rearrange
from ptojax.numerics.dtypes import DType, find_dtype
from ptojax.numerics.host import ARRAY_TYPES, as_array, as_integer, element_type, in_form_of, is_traced, to_value
from ptojax.targets import REGISTER_BYTES

_NOWHERE = SourceLine("<pure function>", 0)
_MASK_LENGTHS = (32, 64, 128, 256)
_EXTRAS = {"dst": None, "src_dtype": None, "at": 0, "vec_mask": FULL_VECTOR_MASK}
_MEMORY = "memory"


def pure_function(op: Operation) -> Callable[..., Any]:
    own = [parameter.replace(annotation=Parameter.empty) for parameter in op.signature.parameters.values()]
    extras = [Parameter(name, Parameter.KEYWORD_ONLY, default=_EXTRAS[name]) for name in op.extras]
    return publish(op.name, op.summary, own + extras, lambda given, mode: _Call(op, given, mode).run())


class _Call:
    def __init__(self, op: Operation, given: dict[str, Any], mode: Mode) -> None:
        self._op, self._given, self._mode = op, given, mode
        self._title = f"vf.{op.name}"
        self._vf = Builder(_NOWHERE)
        self._vf.is_one_operation = True
        self._arrays: dict[str, Any] = {}
        self._memory: Any = None

    def run(self) -> Any:
        vf, given = self._vf, self._given
        if fault := lacks_registers(self._mode.target):
            raise PtoError(f"{self._title} on {self._mode.target}: {fault}")
        operands = {name: self._operand(name, given[name]) for name in self._op.signature.parameters}
        if "dst" in self._op.extras and given["dst"] is not None:
            vf.targets, vf.declared["dst"] = ("dst",), self._register("dst", as_array("dst", given["dst"]))
        vf.vector_mask = as_integer("vec_mask", given.get("vec_mask", FULL_VECTOR_MASK))
        made = self._op(vf, **operands)
        results = tuple(x for x in (made if isinstance(made, tuple) else [made]) if isinstance(x, Register | Mask))
        program = Program(() if self._memory is None else (_MEMORY,), (), tuple(vf.scalars), vf.block)
        if self._memory is not None and (results or "dst" in operands):  # a load, or a store
            values = self._on_memory(program, results)
        elif results:
            values = self._on_registers(program, results)
        else:
            return made
        wide = [x for x in (*self._arrays.values(), self._memory) if x is not None and x.dtype.itemsize == 8]
        shaped = tuple(in_form_of(next(iter(wide), None), value) for value in values)
        return shaped if len(shaped) > 1 else shaped[0]

    def _operand(self, name: str, value: Any) -> Any:
        kinds = self._op.kinds[name]
        choices = next((kind for kind in kinds if issubclass(kind, Enum)), None)
        if choices and isinstance(value, str):
            if value not in choices.__members__:
                raise PtoError(f"{self._title}: {name} must be {listing(choices.__members__)}, not {value!r}")
            return choices[value]
        if DType in kinds and value is not None:
            return find_dtype(value)
        if isinstance(value, list) and tuple in kinds:
            return tuple(value)
        if not isinstance(value, ARRAY_TYPES):
            return value
        if np.shape(value) == () and not set(kinds) <= {Register, Mask, type(None)}:
            return value if np.generic in kinds else as_integer(name, value)
        if Pointer in kinds and (Register not in kinds or self._given.get("mask") is not None):
            self._memory, columns = value, value.shape[1] if len(value.shape) == 2 else None
            return Pointer(_MEMORY, element_type(name, value), columns, as_integer("at", self._given["at"]))
        if Mask in kinds and Register not in kinds and value.dtype != bool:
            raise PtoError(f"{self._title}: {name} must be one bool per lane, not {value.dtype}")
        return self._register(name, value)

    def _register(self, name: str, array: Any) -> Register | Mask:
        self._arrays[name] = array
        if array.dtype == bool:
            return Mask(name, _length(array) if _length(array) in _MASK_LENGTHS else None)
        dtype = element_type(name, array)
        if name == "src" and self._given.get("src_dtype") is not None:
            dtype = find_dtype(self._given["src_dtype"])
            if dtype.numpy != array.dtype:
                raise PtoError(f"{self._title}: {dtype} travels as {dtype.numpy}, but src is {array.dtype}")
        return Register(name, dtype)

    def _misfit(self) -> str | None:
        """Why the arrays are not whole registers and masks, with the same leading axes, if they are not."""
        for name, array in self._arrays.items():
            allowed = _MASK_LENGTHS if array.dtype == bool else (lanes(dtype_of(array)),)
            if _length(array) not in allowed:
                return f"the last axis of {name} must have {listing(allowed)} lanes, not {_length(array)}"
        if len({array.shape[:-1] for array in self._arrays.values()}) > 1:
            shapes = (f"{name} is {dims(array.shape)}" for name, array in self._arrays.items())
            return f"{listing(shapes, 'and')}; their leading axes must agree"
        return None

    def _on_registers(self, program: Program, results: tuple[Register | Mask, ...]) -> list[Value]:
        arrays = {name: to_value(array) for name, array in self._arrays.items()}
        width = None
        if misfit := self._misfit():
            # Lane by lane, arrays of any shape will do: they are cut into registers.
            is_lanewise = self._op.is_lanewise and not (self._op.name == "full" and "src" in arrays)
            if not is_lanewise or self._given.get("cmp_dtype") is not None:
                raise PtoError(f"{self._title}: {misfit}")
            one_shape(self._title, arrays)
            registers = [x for x in (*results, *program.instructions[0].arguments) if isinstance(x, Register)]
            width = lanes(registers[0].dtype) if registers else REGISTER_BYTES
        function = bind(_batched, program=program, results=results, width=width, flush=self._mode.flush)
        values: list[Value] = jitted(function)(arrays, self._scalars())
        return values

    def _on_memory(self, program: Program, results: tuple[Register | Mask, ...]) -> list[Value]:
        size = prod(self._memory.shape) * self._memory.dtype.itemsize
        if misfit := self._misfit() or (
            any(len(x.shape) > 1 for x in self._arrays.values()) and "use jax.vmap for a batch"
        ):
            raise PtoError(f"{self._title}: {misfit}")
        extents, faults, _ = reach(program, ())
        for fault in faults:
            raise PtoError(f"{self._title}: {fault._message}")
        for _, _, first, _, stop in extents:
            if first < 0 or stop > size:
                raise PtoError(f"{self._title}: it reaches bytes {first} to {stop}, but the array has {size}")
        arrays = {name: to_value(array) for name, array in self._arrays.items()}
        function = bind(_with_memory, program=program, results=results, flush=self._mode.flush)
        values, stray = jitted(function)(to_value(self._memory), arrays | self._scalars())
        if not is_traced(stray) and stray:
            raise PtoError(f"{self._title}: {lookup_faults(program)[stray - 1][0]}")
        return list(values)

    def _scalars(self) -> dict[str, Value]:
        return {name: to_value(scalar.value) for name, scalar in self._vf.scalars.items()}


def _length(array: Any) -> int:
    return int(array.shape[-1]) if array.shape else 1


def _results(machine: Machine, results: tuple[Register | Mask, ...]) -> list[Value]:
    machine.run(machine.program.body)
    values = [machine.names[result.name] for result in results]
    return [
        machine.checked(x, r.dtype) if isinstance(r, Register) else mask_at(x, r.lanes or len(x))
        for x, r in zip(values, results, strict=True)
    ]


def _batched(
    arrays: dict[str, Value],
    scalars: dict[str, Value],
    *,
    program: Program,
    results: tuple[Register | Mask, ...],
    width: int | None,
    flush: bool,
) -> list[Value]:
    """Run on each register of the arrays' last axis, or, given a `width`, on their elements in runs of that many."""

    def one(registers: dict[str, Value]) -> list[Value]:
        return _results(Machine.start(program, (), [], scalars | registers, flush), results)

    if not arrays:
        return one({})
    shape = next(iter(arrays.values())).shape

    def cut(x: jax.Array) -> jax.Array:
        return (
            x.reshape(-1, x.shape[-1]) if width is None else jnp.pad(x.ravel(), (0, -x.size % width)).reshape(-1, width)
        )

    def join(x: jax.Array) -> jax.Array:
        return x.reshape(*shape[:-1], x.shape[-1]) if width is None else x.ravel()[: prod(shape)].reshape(shape)

    registers = {name: rearrange(cut, x) for name, x in arrays.items()}
    count = next(iter(registers.values())).shape[0]
    # Left to vmap, the gradient of a shared 16-bit float would add up in that type.
    registers |= {name: broadcast(x, (count,)) for name, x in scalars.items()}
    return [rearrange(join, x) for x in jax.vmap(one)(registers)]


def _with_memory(
    memory: Value, names: dict[str, Value], *, program: Program, results: tuple[Register | Mask, ...], flush: bool
) -> tuple[list[Value], jax.Array]:
    """The results of a load, or the memory after a store."""
    dtype, flat = dtype_of(memory), rearrange(jnp.ravel, memory)
    size, unit = flat.shape[0] * dtype.size, buffer_type(program, frozenset([_MEMORY]), dtype)
    padded = seen_as(rearrange(lambda x: jnp.pad(x, (0, -size % 8 // dtype.size)), flat), unit, _NOWHERE)
    machine = Machine.start(program, (Anchor(0, 0, size),), [padded], names, flush)
    if loaded := _results(machine, results):
        return loaded, machine.fault
    stored = seen_as(machine.contents(0), dtype, _NOWHERE)
    return [rearrange(lambda x: x[: flat.shape[0]].reshape(memory.shape), stored)], machine.fault
