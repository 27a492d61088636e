"""Pointers into global and on-chip memory, and addresses as integers."""

from ptojax.builder.core import CoreBuilder
from ptojax.builder.tiles import MAX_BYTES, TileHandle
from ptojax.builder.windows import advanced, cast
from ptojax.errors import PtoError, listing
from ptojax.frontends.asm.frame import Frame, Handler, Pointer
from ptojax.frontends.asm.tree import Item, Op, shown
from ptojax.frontends.asm.types import GlobalType, ScalarType
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.numerics.dtypes import DType
from ptojax.targets import LOCATIONS

_TENSOR_SPACING = 1 << 52
"""Between the addresses that tensors and unplaced tiles are given. It is more than any holds."""


def pointer_into(frame: Frame, item: Item, space: str) -> Window:
    if (pointer := _as_pointer(frame, item).window).memory.space != space:
        raise PtoError(f"{shown(item)} must point into {space} memory, not into {pointer.memory.space} memory")
    return pointer


def at_address(builder: CoreBuilder, space: str, address: int, dtype: DType) -> Pointer:
    if space not in LOCATIONS:
        raise PtoError(f"a pointer's memory must be {listing((GLOBAL, *LOCATIONS))}, not {space}")
    if not 0 <= address < MAX_BYTES:
        raise PtoError(f"{address:#x} is not an address in {space} memory")
    return Pointer(cast(Window(Memory(space, builder.owner_of(space)), address, dtype, (), ()), dtype))


def addresses_named(frame: Frame, memory: Memory) -> set[int]:
    """The numbers that this core has made into pointers so far. Kernels do so where a buffer starts."""
    named: set[int] = frame.core.settings.setdefault(("addresses", memory), set())
    return named


def _add(frame: Frame, op: Op) -> Pointer:
    item, count = op.inputs(2)
    pointer = frame.of_kind(item, Pointer, "a pointer")
    width = kind.width if op.types and isinstance(kind := op.types[0], GlobalType) else 1
    return pointer._replace(window=advanced(pointer.window, frame.integer(count) * width))


def _cast(frame: Frame, op: Op) -> Pointer | int:
    (item,) = op.inputs(1)
    if op.result_types and isinstance(op.result_types[-1], ScalarType):
        return _to_integer(frame, op)
    if isinstance(frame.value(item), int):
        return _from_integer(frame, op)
    kind, pointer = op.last_type(GlobalType, "a pointer type"), _as_pointer(frame, item)
    if kind.space != pointer.window.memory.space and pointer.window.memory.space in (GLOBAL, *LOCATIONS):
        raise PtoError(f"{op.name} cannot move a pointer from {pointer.window.memory.space} to {kind.space} memory")
    return pointer._replace(window=cast(pointer.window, kind.dtype))


def _as_pointer(frame: Frame, item: Item) -> Pointer:
    """A tile or a view stands for its first element."""
    if isinstance(given := frame.value(item), TileHandle):
        return Pointer(Window(given.ref.memory, given.ref.start, given.ref.dtype, (), ()), given.ref)
    if isinstance(given, Window):
        return Pointer(Window(*given[:3], (), ()))
    return frame.of_kind(item, Pointer, "a pointer, a tile or a view")


def _to_integer(frame: Frame, op: Op) -> int:
    return address_of(frame, *frame.pointer(op.inputs(1)[0])[:2])


def address_of(frame: Frame, memory: Memory, start: int) -> int:
    if memory.owner is None:
        return start
    if memory not in (memories := frame.core.settings.setdefault("addressed", [])):
        memories.append(memory)
    return int((memories.index(memory) + 1) * _TENSOR_SPACING + start)


def addressed_by(frame: Frame, address: int) -> Memory | None:
    """The tensor or unplaced tile that it lies in, if any."""
    number, memories = address // _TENSOR_SPACING, frame.core.settings.get("addressed", [])
    return memories[number - 1] if 0 < number <= len(memories) else None


def _from_integer(frame: Frame, op: Op) -> Pointer:
    address, kind = frame.integer(op.inputs(1)[0]), op.last_type(GlobalType, "a pointer type")
    (number, start), memories = divmod(address, _TENSOR_SPACING), frame.core.settings.get("addressed", [])
    if 0 < number <= len(memories):
        return Pointer(cast(Window(memories[number - 1], start, kind.dtype, (), ()), kind.dtype))
    if kind.space == GLOBAL:
        raise PtoError(f"{address:#x} is not the address of an element of a tensor; it must come from pto.ptrtoint")
    pointer = at_address(frame.builder, kind.space, address, kind.dtype)
    addresses_named(frame, pointer.window.memory).add(address)
    return pointer


HANDLERS: dict[str, Handler] = {
    "addptr": _add,
    **dict.fromkeys(("castptr", "tile_buf_addr", "tensor_view_addr"), _cast),
    "ptrtoint": _to_integer,
    "inttoptr": _from_integer,
}
