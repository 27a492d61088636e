"""Unaligned loads and stores, and the AR register, which counts the bytes that squeezes have stored.

Bytes move at once here, so an alignment state only says whether the statements come in a legal order. An instruction
does not keep its own, and is written with a placeholder.
"""

from dataclasses import replace

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import UnalignRegister
from ptojax.isa.vf.integers import Integer
from ptojax.isa.vf.operation import one_type
from ptojax.isa.vf.ops import loads, shuffles, stores
from ptojax.isa.vf.ops.shuffles import address_register
from ptojax.isa.vf.record import Mask, RegInstr, Register, Span, lanes
from ptojax.isa.vf.vpto.memory import accessed, of_table, table_at
from ptojax.isa.vf.vpto.spelling import (
    ALIGN,
    Address,
    Indexed,
    Placeholder,
    Spellings,
    Statement,
    Typed,
    Use,
    choice,
    option,
    values_of,
    word_for,
)
from ptojax.numerics.dtypes import ALL, I32, U8

FAMILY = Spellings()
STORED = "ptojax.stored"
"""An attribute of vsqz: the mode of the vstur that stores its result. The assembler and the reader work it out."""
_MODES = {"POST_UPDATE": True, "NO_POST_UPDATE": False}


class AnyAlignment(UnalignRegister):
    """What a placeholder stands for."""


def _continued(state: UnalignRegister, is_for_store: bool) -> UnalignRegister:
    if not isinstance(state, AnyAlignment) and state.is_for_store != is_for_store:
        raise PtoError(f"its alignment state must come from pto.{'init_align' if is_for_store else 'vldas'}")
    return state


def _holding_back(use: Use, state: UnalignRegister) -> UnalignRegister:
    _continued(state, is_for_store=True).unflushed = use.vf.source
    return state


def _require_ar(name: str) -> None:
    choice("the special register", name, {"AR": None})


@FAMILY.reads("vldas")
def _prime(use: Use, source: Address) -> UnalignRegister:
    use.vf.emit(loads.VLDAS, [Span(source.tile, use.vf.integer(source.offset), source.dtype, 1, source.dtype.size)])
    return UnalignRegister(is_for_store=False)


@FAMILY.writes("vldas")
def _write_prime(instr: RegInstr) -> Statement:
    return Statement("vldas", [Address.of(instr.accesses[0])], results=[ALIGN])


@FAMILY.reads("vldus")
def _load(use: Use, source: Address, state: UnalignRegister, increment: Integer = 0) -> object:
    span = Span(source.tile, use.vf.integer(source.offset), use.dtype, lanes(use.dtype), use.dtype.size)
    results = use.vf.emit(loads.VLDUS, [span], use.dtype), _continued(state, False), source.moved(use.vf, increment)
    return results[: max(len(use.results), 2)]


@FAMILY.writes("vldus")
def _write_load(instr: RegInstr) -> Statement:
    return Statement("vldus", [Address.of(instr.accesses[0]), ALIGN], results=[*instr.results, ALIGN])


@FAMILY.reads("uvld")
def _prime_and_load(use: Use, source: Address, offset: Integer) -> object:
    start, targets, use.vf.targets = source.moved(use.vf, offset), use.vf.targets, []
    state, use.vf.targets = _prime(use, start), targets
    return _load(use, start, state)[0]


@FAMILY.reads("init_align")
def _start_storing(use: Use) -> object:
    return stores.unalign_reg_for_store.build(use.vf)


@FAMILY.reads("vstus")
def _store(use: Use, state: UnalignRegister, count: Integer, value: Register, destination: Address) -> object:
    """The count is of the pointer's elements."""
    if value.dtype.size != destination.dtype.size:
        value = value.seen_as(destination.dtype)
    stores.store_anywhere(use.vf, destination.in_bytes, use.vf.integer(destination.offset), value, count)
    return (_holding_back(use, state), destination.moved(use.vf, count))[: max(len(use.results), 1)]


@FAMILY.writes("vstus")
def _write_store(instr: RegInstr) -> Statement:
    value, count = values_of(instr)
    return Statement("vstus", [ALIGN, count, value, Address.of(instr.accesses[0])], results=[ALIGN])


@FAMILY.reads("pstu")
def _store_mask(use: Use, state: UnalignRegister, value: Mask, destination: Address) -> object:
    dtype = one_type(tuple(x for x in ALL if x.size in (2, 4)), destination=destination)  # type: ignore[arg-type]
    span = Span(destination.tile, use.vf.integer(destination.offset), U8, lanes(dtype) // 8, dtype.size)
    use.vf.emit(stores.PSTU, [value.of(dtype)], span)
    return _holding_back(use, state), destination.moved(use.vf, span.size, 1)


@FAMILY.writes("pstu")
def _write_store_mask(instr: RegInstr) -> Statement:
    (mask,) = values_of(instr)
    address = replace(Address.of(instr.accesses[0]), dtype=mask.dtype)
    return Statement("pstu", [ALIGN, mask, address], results=[ALIGN, Placeholder(address)])


@FAMILY.reads("vstas", "vstar")
def _flush(use: Use, state: UnalignRegister, destination: Address, offset: Integer = 0) -> object:
    _continued(state, is_for_store=True).unflushed = None
    use.vf.emit(stores.VSTAS, ())
    return destination.moved(use.vf, offset) if use.results else None


@FAMILY.writes("vstas")
def _write_flush(instr: RegInstr) -> Statement:
    return Statement("vstas", [ALIGN, Placeholder(Address("", U8)), Typed(0, "i32")])


@FAMILY.reads("vsqz")
def _squeeze(use: Use, src: Register, mask: Mask, *, stored: str = "") -> object:
    dtype = one_type(tuple(x for x in ALL if x.size < 8), src=src)
    if not stored:
        return use.vf.emit(shuffles.VSQZ, [src, mask.of(dtype)], dtype)
    special, is_counted = address_register(use.vf), choice(STORED, stored, _MODES)
    return use.vf.emit(shuffles.VSQZ, [src, mask.of(dtype), special], dtype, special, is_counted=is_counted)


@FAMILY.writes("vsqz")
def _write_squeeze(instr: RegInstr) -> Statement:
    return Statement("vsqz", values_of(instr), {STORED: _mode(instr)} if instr.accesses else {})


def _mode(instr: RegInstr) -> str:
    return word_for(option(instr, "is_counted", True), _MODES)


@FAMILY.reads("vstur")
def _store_squeezed(
    use: Use, state: UnalignRegister, value: Register, destination: Address, mode: str, *, likely_end: int | None = None
) -> UnalignRegister:
    table = table_at(use, replace(destination, dtype=value.dtype), value.dtype.size, likely_end)
    use.vf.emit(stores.VSTUR, [value, address_register(use.vf)], table, is_counted=choice("mode", mode, _MODES))
    return _holding_back(use, state)


@FAMILY.writes("vstur")
def _write_store_squeezed(instr: RegInstr) -> Statement:
    table = instr.accesses[-1]
    return Statement("vstur", [ALIGN, *values_of(instr), Address.of(table), _mode(instr)], of_table(table), [ALIGN])


@FAMILY.reads("sprclr")
def _clear(use: Use, register: str) -> None:
    _require_ar(register)
    shuffles.clear_spr.build(use.vf)


@FAMILY.writes("sprclr")
def _write_clear(instr: RegInstr) -> Statement:
    return Statement("sprclr", ["AR"])


@FAMILY.reads("sprsti", "sprsts")
def _store_count(use: Use, register: str, destination: Address, offset: Integer) -> object:
    _require_ar(register)
    start, *moved = accessed(use, 0, destination, offset, I32.size if use.name == "sprsti" else 1)
    use.vf.emit(stores.SPRSTS, [address_register(use.vf)], Span(destination.tile, start, I32, 1, I32.size))
    return (*moved,)


@FAMILY.writes("sprsts")
def _write_store_count(instr: RegInstr) -> Statement:
    return Statement("sprsti", ["AR", Indexed(Address.of(instr.accesses[-1]), "i32")])
