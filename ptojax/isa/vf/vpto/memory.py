"""Aligned loads and stores, gathers and scatters.

A statement with one more result than usual post-updates: it accesses its pointer as it is, and gives it moved on.
"""

from dataclasses import replace
from typing import Any

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import MaskOf
from ptojax.isa.vf.enums import MemBarMode, StoreDist
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.operation import among, one_type
from ptojax.isa.vf.ops import loads, stores
from ptojax.isa.vf.ops.addressing import move_blocks
from ptojax.isa.vf.record import MASK_BYTES, Mask, RegInstr, Register, Span, Table, lanes
from ptojax.isa.vf.vpto.spelling import (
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
from ptojax.numerics.dtypes import ALL, INTEGERS, U16, U32, UNSIGNED, DType
from ptojax.targets import BLOCK_BYTES

FAMILY = Spellings()


def _each(kind: str, *widths: int) -> list[str]:
    return [f"{kind}_B{bits}" for bits in widths]


_SIZED_LOADS = [*_each("BRC", 8, 16, 32), *_each("US", 8, 16), *_each("DS", 8, 16), *_each("UNPK", 8, 16, 32)]
_LOADS = {x: x for x in ("NORM", *_SIZED_LOADS, *_each("E2B", 16, 32), "UNPK4")} | {"BRC_BLK": "BLK"}
_DOUBLE_LOADS = {x: x for x in (*_each("DINTLV", 8, 16, 32), "BDINTLV")}
_STORES = {
    dist.name.replace("FIRST_ELEMENT", "1PT").replace("PACK", "PK"): dist
    for dist in StoreDist
    if "_B" in dist.name and not dist.name.startswith("INTLV")
}
_DOUBLE_STORES = {name: StoreDist[name] for name in _each("INTLV", 8, 16, 32)}
_MASK_STORES = {"NORM": MASK_BYTES, "PK": MASK_BYTES // 2}


def accessed(use: Use, usual: int, pointer: Address, offset: Integer, unit: int | None = None) -> tuple[Any, ...]:
    """The byte to access, and then the moved pointer if the statement has more than its `usual` results."""
    moved = pointer.moved(use.vf, offset, unit)
    return (use.vf.integer(pointer.offset), moved) if len(use.results) > usual else (use.vf.integer(moved.offset),)


def _span(instr: RegInstr) -> Span:
    span = instr.accesses[0]
    assert isinstance(span, Span)
    return span


@FAMILY.reads("vlds")
def _load(use: Use, source: Address, offset: Integer, *, dist: str = "NORM") -> object:
    start, *moved = accessed(use, 1, source, offset)
    return loads.load_registers(use.vf, source.tile, start, use.dtype, choice("dist", dist, _LOADS)), *moved


@FAMILY.reads("vldsx2")
def _load_two(use: Use, source: Address, offset: Integer, dist: str) -> object:
    start, *moved = accessed(use, 2, source, offset)
    return *loads.load_registers(use.vf, source.tile, start, use.dtype, choice("dist", dist, _DOUBLE_LOADS)), *moved


@FAMILY.writes("vlds")
def _write_load(instr: RegInstr) -> Statement:
    span, kind, dists = _span(instr), option(instr, "dist"), _LOADS | _DOUBLE_LOADS
    dist = word_for(kind if kind in dists.values() else f"{kind}_B{8 * span.dtype.size}", dists)
    if len(instr.results) == 2:
        return Statement("vldsx2", [Indexed(Address.of(span), "index"), dist])
    return Statement("vlds", [Indexed(Address.of(span))], {} if dist == "NORM" else {"dist": dist})


@FAMILY.reads("vsts")
def _store(use: Use, value: Register, destination: Address, offset: Integer, mask: Mask, *, dist: str = "") -> object:
    start, *moved = accessed(use, 0, destination, offset)
    how = choice("dist", dist, _STORES) if dist not in ("", "NORM") else StoreDist.NORM
    stores.store_register(use.vf, destination.in_bytes, start, value, mask, how)
    return (*moved,)


@FAMILY.reads("vstsx2")
def _store_two(
    use: Use, even: Register, odd: Register, destination: Address, offset: Integer, dist: str, unread: Mask
) -> None:
    stores.store_pair(
        use.vf, destination.moved(use.vf, offset).in_bytes, even, odd, choice("dist", dist, _DOUBLE_STORES)
    )


@FAMILY.writes("vsts")
def _write_store(instr: RegInstr) -> Statement:
    (src, *rest), address, step = values_of(instr), Address.of(_span(instr)), option(instr, "step", 0)
    bits, unread = 8 * src.dtype.size, Placeholder(MaskOf(src.dtype))
    if step:
        dist = f"{ {1: 'NORM', 2: 'PK', 4: 'PK4'}[step] }_B{bits * step}"
        return Statement("vsts", [src, Indexed(address), *rest], {"dist": dist} if step > 1 else {})
    if rest:
        return Statement("vstsx2", [src, *rest, Indexed(address, "index"), f"INTLV_B{bits}", unread])
    return Statement("vsts", [src, Indexed(address), unread], {"dist": f"1PT_B{bits}"})


@FAMILY.reads("vsldb")
def _load_blocks(use: Use, source: Address, block_stride: Integer, repeat_stride: Integer, mask: Mask) -> object:
    start, *moved = accessed(use, 1, source, repeat_stride, BLOCK_BYTES)
    place = replace(source, offset=start).in_bytes
    return move_blocks(use.vf, place, _narrow(use.dtype), mask, (block_stride, 0), False).seen_as(use.dtype), *moved


def _narrow(dtype: DType) -> DType:
    """Blocks move whole, so 64-bit lanes go as pairs of words."""
    return U32 if dtype.size == 8 else dtype


@FAMILY.reads("vsstb")
def _store_blocks(
    use: Use, value: Register, destination: Address, block_stride: Integer, repeat_stride: Integer, mask: Mask
) -> object:
    start, *moved = accessed(use, 0, destination, repeat_stride, BLOCK_BYTES)
    place = replace(destination, offset=start).in_bytes
    move_blocks(use.vf, place, value.seen_as(_narrow(value.dtype)), mask, (block_stride, 0), False)
    return (*moved,)


@FAMILY.writes("vsldb", "vsstb")
def _write_blocks(instr: RegInstr) -> Statement:
    (*stored, mask), (first, second, *_) = values_of(instr), instr.accesses
    stride = Expr("//", (Expr("-", (second.offset, first.offset)), BLOCK_BYTES))
    return Statement(instr.mnemonic, [*stored, Address.of(first), Typed(stride, "i16"), Typed(0, "i16"), mask])


@FAMILY.reads("plds", "pldi")
def _load_mask(use: Use, source: Address, offset: Integer, dist: str) -> object:
    unit = min(choice("dist", dist, loads.MASK_BYTES_READ), BLOCK_BYTES)
    start, *moved = accessed(use, 1, source, offset, unit if use.name == "pldi" else 1)
    return loads.load_mask(use.vf, source.tile, start, use.mask, dist), *moved


@FAMILY.writes("plds")
def _write_load_mask(instr: RegInstr) -> Statement:
    span = _span(instr)
    return Statement("plds", [Indexed(Address.of(span), "index"), word_for(span.size, loads.MASK_BYTES_READ)])


@FAMILY.reads("psts", "psti")
def _store_mask(use: Use, value: Mask, destination: Address, offset: Integer, dist: str) -> object:
    unit = choice("dist", dist, _MASK_STORES)
    start, *moved = accessed(use, 0, destination, offset, unit if use.name == "psti" else 1)
    stores.store_bits(use.vf, destination.tile, start, value, is_packed=dist == "PK")
    return (*moved,)


@FAMILY.writes("psts")
def _write_store_mask(instr: RegInstr) -> Statement:
    span, (mask,) = _span(instr), values_of(instr)
    return Statement("psts", [mask.whole, Indexed(Address.of(span), "index"), word_for(span.size, _MASK_STORES)])


def table_at(use: Use, pointer: Address, alignment: int, likely_end: int | None) -> Table:
    end = pointer.likely_end if likely_end is None else likely_end
    return Table(pointer.tile, use.vf.integer(pointer.offset), pointer.dtype, alignment, end)


def of_table(table: Span | Table) -> dict[str, int]:
    """The attributes that a printed trace needs."""
    return {"ptojax.likely_end": table.likely_end} if isinstance(table, Table) and table.likely_end is not None else {}


def _indices(register: Register, allowed: tuple[DType, ...]) -> Register:
    sizes = [dtype.size for dtype in allowed]
    among(tuple(x for x in INTEGERS if x.size in sizes), "offsets", register.dtype)
    return register.seen_as(UNSIGNED[register.dtype.size])


@FAMILY.reads("vgather2", "vgather2_bc")
def _gather(use: Use, source: Address, offsets: Register, mask: Mask, *, likely_end: int | None = None) -> object:
    dtype, table = source.dtype, table_at(use, source, BLOCK_BYTES, likely_end)
    indices = _indices(offsets, (U32,) if use.name == "vgather2_bc" else loads.index_types(dtype))
    if use.dtype.size not in (dtype.size, max(dtype.size, 2)):
        raise PtoError(f"it cannot gather {dtype} into a register of {use.dtype}")
    arguments = table, indices, mask.of(UNSIGNED[max(indices.dtype.size, dtype.size)])
    return use.vf.emit(loads.VGATHER2, arguments, use.dtype, count=lanes(dtype))


@FAMILY.reads("vgatherb")
def _gather_blocks(
    use: Use, source: Address, offsets: Register, mask: Mask, *, likely_end: int | None = None
) -> object:
    table = table_at(use, replace(source, dtype=use.dtype), BLOCK_BYTES, likely_end)
    arguments = table, _indices(offsets, (U32,)), mask.of(use.dtype)
    return use.vf.emit(loads.VGATHERB, arguments, use.dtype, size=use.dtype.size)


@FAMILY.writes("vgather2", "vgatherb")
def _write_gather(instr: RegInstr) -> Statement:
    (table,), (indices, mask) = instr.accesses, values_of(instr)
    is_spread = instr.op is loads.VGATHER2 and indices.dtype not in loads.index_types(table.dtype)
    return Statement(
        "vgather2_bc" if is_spread else instr.mnemonic, [Address.of(table), indices, mask], of_table(table)
    )


@FAMILY.reads("vscatter")
def _scatter(
    use: Use, value: Register, destination: Address, offsets: Register, mask: Mask, *, likely_end: int | None = None
) -> None:
    dtype = one_type(tuple(x for x in ALL if x.size == destination.dtype.size), value=value)
    table = table_at(use, replace(destination, dtype=dtype), BLOCK_BYTES, likely_end)
    indices = _indices(offsets, loads.index_types(dtype))
    use.vf.emit(stores.VSCATTER, [value, indices, mask.of(U16 if dtype.size == 1 else dtype)], table)


@FAMILY.writes("vscatter")
def _write_scatter(instr: RegInstr) -> Statement:
    (table,), (value, indices, mask) = instr.accesses, values_of(instr)
    return Statement("vscatter", [value, Address.of(table), indices, mask], of_table(table))


@FAMILY.reads("mem_bar")
def _fence(use: Use, kind: str) -> None:
    loads.mem_bar.build(use.vf, choice("the barrier", kind, MemBarMode.__members__))


@FAMILY.writes("mem_bar")
def _write_fence(instr: RegInstr) -> Statement:
    return Statement("mem_bar", [option(instr, "mode")])
