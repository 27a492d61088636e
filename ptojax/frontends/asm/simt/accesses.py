"""A thread's pointers, and its statements that use memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, integer_attribute
from ptojax.frontends.asm.pointers import address_of
from ptojax.frontends.asm.simt.arithmetic import Reader, among, names_in, options_of, result_of, same_bits
from ptojax.frontends.asm.simt.translation import Translation
from ptojax.frontends.asm.simt.values import Held, Reference, packed
from ptojax.frontends.asm.tree import Item, Name, Op
from ptojax.frontends.asm.types import GlobalType, ScalarType
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.simt.call import SLOTS
from ptojax.isa.simt.ops import OPS
from ptojax.isa.simt.ops.memory import SLOT_COUNT, SLOT_PITCH
from ptojax.isa.simt.program import Var
from ptojax.isa.simt.record import BIT, SIGNLESS, ThreadOp, signless
from ptojax.numerics.dtypes import I8, I32, I64, U8, DType
from ptojax.targets import A5

_L1 = ("cache", "uncache")
_L2_LOADS = (
    *(way + priority for way in ("nm", "ids", "ex") for priority in ("fv", "lv", "prs", "pref")),
    *("na" + state for state in ("keep", "clean", "drop")),
)
_L2_STORES = (
    *(way + priority for way in ("nm", "wbh", "wts") for priority in ("fv", "lv", "prs", "red")),
    *("na" + state for state in ("ci", "pw", "pi", "red")),
)


def whole_memory(frame: Frame, memory: Memory, dtype: DType = U8) -> Window:
    """Nothing bounds a pointer but its memory."""
    size = memory.size if memory.owner else (frame.builder.target.capacity or A5.capacity or {})[memory.space]
    dtype = U8 if dtype.bits < 8 or size % dtype.size else dtype
    return Window.dense(memory, 0, dtype, (size // dtype.size,))


def _width(op: Op) -> int:
    """The elements in each pack that its pointer points at."""
    return next((kind.width for kind in op.types if isinstance(kind, GlobalType)), 1)


def _advanced(threads: Translation, op: Op, pointer: Reference, count: Item) -> Reference:
    packs, width = threads.widened(threads.number(count)), _width(op)
    return threads.advanced(pointer, packs if width == 1 else threads.with_constant("arith.muli", packs, width))


def _add(threads: Translation, op: Op) -> Held:
    pointer, count = op.inputs(2)
    return _advanced(threads, op, threads.reference(pointer), count)


def _cast(threads: Translation, op: Op) -> Held:
    (item,) = names_in(op, 1)
    if op.result_types and isinstance(op.result_types[-1], ScalarType):
        return _address(threads, threads.reference(item))
    kind = op.last_type(GlobalType, "a pointer type")
    pointer = value if isinstance(value := threads.value(item), Reference) else _at(threads, item, kind.space)
    if (space := threads.given(pointer.place).memory.space) != kind.space:
        raise PtoError(f"{op.name} cannot move a pointer from {space} to {kind.space} memory")
    offset = pointer.offset and threads.rescaled(pointer.offset, pointer.dtype.size, kind.dtype.size)
    return Reference(pointer.place, offset, signless(kind.dtype))


def _address(threads: Translation, pointer: Reference) -> Var:
    def start(frame: Frame, arguments: Sequence[Any]) -> int:
        place = find(frame, arguments)
        return address_of(frame, place.memory, place.start)

    find = threads.builder.places[pointer.place][1]
    base = threads.builder.size(("start", pointer.place), I64, start)
    threads.origins[base] = lambda: (pointer.place, base)
    offset = pointer.offset and threads.rescaled(pointer.offset, pointer.dtype.size, 1)
    return threads.emit("arith.addi", base, offset) if offset else base


def _at(threads: Translation, item: Name, space: str) -> Reference:
    """The bytes at an address."""
    address = threads.number(item)
    if origin := threads.origins.get(address):
        place, base = origin()
        if threads.given(place).memory.space == space:
            return Reference(place, threads.emit("arith.subi", address, base), I8)
    if space != "vec":
        raise PtoError(f"%{item.text} must be an address in vec memory, or one that was made from a pointer")
    place = threads.builder.place(
        "vec memory", lambda frame, _: whole_memory(frame, Memory("vec", frame.builder.owner_of("vec")))
    )
    return threads.advanced(Reference(place, None, I8), address)


def _check_hints(op: Op) -> None:
    """They change no value, and the cost model has no caches for threads."""
    takes = ("l1cache", "l2cache") if op.name in ("ldg", "stg") else ("l2cache",) * op.name.startswith("atomic_")
    for key in op.groups:
        if key not in takes:
            raise PtoError(f"{op.name} does not take {key}(...)")
        among(key, str(op.group(key, 1)[0]), _L1 if key == "l1cache" else _L2_LOADS if op.name == "ldg" else _L2_STORES)


def _offsets(threads: Translation, op: Op, item: Name, is_indexed: bool = True) -> tuple[Reference, list[Var]]:
    """Of each element of what is pointed at."""
    pointer = threads.reference(item)
    _check_hints(op)
    if op.name in ("ldg", "stg") and threads.given(pointer.place).memory.space != GLOBAL:
        raise PtoError(f"{op.name} takes a pointer into global memory")
    pointer = _advanced(threads, op, pointer, op.indices(item, 1)[0]) if is_indexed else pointer
    first = threads.offset(pointer)
    return pointer, [first, *(threads.with_constant("arith.addi", first, i) for i in range(1, _width(op)))]


def _stored(threads: Translation, op: Op, item: Name, pointer: Reference) -> tuple[Var, ...]:
    elements = threads.numbers(item, pointer.dtype)
    if elements[0].dtype.bits == 4:
        elements = (same_bits(threads, elements, I8, 1),)  # type: ignore[assignment]
    if (elements[0].dtype, len(elements)) != (_word(pointer), _width(op)):
        raise PtoError(f"%{item.text} must have the type that the pointer points at")
    return elements


def _word(pointer: Reference) -> DType:
    return I8 if pointer.dtype.bits == 4 else pointer.dtype


def _load(threads: Translation, op: Op) -> Held:
    pointer, offsets = _offsets(threads, op, names_in(op, 1)[0])
    elements = [threads.builder.emit("pto.load", x, dtype=_word(pointer), place=pointer.place) for x in offsets]
    return same_bits(threads, tuple(elements), pointer.dtype, 2) if pointer.dtype.bits == 4 else packed(elements)


def _store(threads: Translation, op: Op) -> None:
    value, item = names_in(op, 2)
    pointer, offsets = _offsets(threads, op, item)
    for offset, element in zip(offsets, _stored(threads, op, value, pointer), strict=True):
        threads.builder.emit("pto.store", offset, element, place=pointer.place)


def _atomic(record: ThreadOp, threads: Translation, op: Op) -> Held:
    item, *values = names_in(op, record.arity)
    pointer, offsets = _offsets(threads, op, item, is_indexed=False)
    operands = [_stored(threads, op, value, pointer) for value in values]
    emit = partial(threads.builder.emit, record.name, place=pointer.place, **options_of(record, op, ()))
    if _width(op) == 1 or record.name != "pto.atomic_cas":
        return packed([emit(*row) for row in zip(offsets, *operands, strict=True)])
    word = SIGNLESS.get(_width(op) * pointer.dtype.size, I64)  # a pack is compared as a whole
    words: list[Any] = [same_bits(threads, elements, word, 1) for elements in operands]
    found = emit(threads.rescaled(offsets[0], pointer.dtype.size, word.size), *words)
    return same_bits(threads, (found,), pointer.dtype, _width(op))


def _slot(threads: Translation, op: Op, dtype: DType) -> tuple[Var, int]:
    slot, words, count = integer_attribute(op.attributes, "slot"), 1 + (dtype is I64), threads.builder.threads
    if not 0 <= slot <= SLOT_COUNT - words or slot % words:
        raise PtoError(f"slot must be from 0 to {SLOT_COUNT - words}, and even for an i64, not {slot}")

    def find(frame: Frame, _: object) -> Window:
        return Window.dense(Memory(SLOTS, frame.builder.number), 0, I32, (count * SLOT_PITCH // I32.size,))

    return threads.emit("ptojax.slot", slot=slot, size=dtype.size), threads.builder.place("its slots", find)


def _keep(threads: Translation, op: Op) -> None:
    value = threads.number(names_in(op, 1)[0], result_of(op)[0])
    value = threads.emit("arith.extui", value, dtype=I8) if value.dtype is BIT else value
    offset, place = _slot(threads, op, value.dtype)
    threads.builder.emit("pto.store", offset, value, place=place)


def _resume(threads: Translation, op: Op) -> Held:
    held = I8 if (dtype := result_of(op)[0]) is BIT else dtype
    offset, place = _slot(threads, op, held)
    value = threads.emit("pto.load", offset, dtype=held, place=place)
    return threads.emit("arith.trunci", value, dtype=BIT) if dtype is BIT else value


READERS: dict[str, Reader] = {
    "addptr": _add,
    **dict.fromkeys(("castptr", "ptrtoint", "inttoptr"), _cast),
    **dict.fromkeys(("load", "ldg", "load_scalar"), _load),
    **dict.fromkeys(("store", "stg", "store_scalar"), _store),
    **{name.removeprefix("pto."): partial(_atomic, op) for name, op in OPS.items() if op.kind == "atomic"},
    "keep": _keep,
    "resume": _resume,
}
