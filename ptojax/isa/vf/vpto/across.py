"""Instructions that work across the lanes of a register: reductions, shuffles and counting."""

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import MaskOf, Numeric
from ptojax.isa.vf.enums import IndexOrder, PackPart
from ptojax.isa.vf.operation import among, one_type
from ptojax.isa.vf.ops import loads, masks, reductions, shuffles
from ptojax.isa.vf.ops.addressing import BLOCKS
from ptojax.isa.vf.record import Mask, RegInstr, Register
from ptojax.isa.vf.vpto.masks import HALVES, written_half
from ptojax.isa.vf.vpto.spelling import (
    Placeholder,
    Spellings,
    Statement,
    Typed,
    Use,
    as_lane,
    choice,
    option,
    plain,
    values_of,
)
from ptojax.numerics.dtypes import ALL, BF16, INTEGERS, NUMBERS, U8, U16, UNSIGNED, find_dtype

FAMILY = Spellings()
_REDUCIBLE = tuple(dtype for dtype in NUMBERS if dtype is not BF16)
_ORDERS = {"ASC": IndexOrder.INCREASE_ORDER, "DESC": IndexOrder.DECREASE_ORDER}
_HISTOGRAMS = {op.mnemonic: op for op in (reductions.CHISTV2, reductions.DHISTV2)}
FAMILY.writes(*reductions.REDUCTIONS, "vcbmax", "vcbmin", "vcpadd", "vintlv", "vdintlv", "vselr")(plain)


@FAMILY.reads(*reductions.REDUCTIONS)
def _reduce(use: Use, src: Register, mask: Mask) -> object:
    dtype = one_type(_REDUCIBLE, src=src)
    arguments, groups = (src, mask.of(dtype)), BLOCKS if use.name.startswith("vcg") else 1
    if use.name == "vcadd" and dtype in INTEGERS and use.dtype in INTEGERS and use.dtype.size == 2 * dtype.size:
        return use.vf.emit(reductions.WIDE_VCADD, arguments, use.dtype, dtype=use.dtype, groups=groups)
    return use.vf.emit(reductions.REDUCTIONS[use.name], arguments, dtype, groups=groups)


@FAMILY.writes("vcadd.wide")
def _write_wide_sum(instr: RegInstr) -> Statement:
    return Statement("vcadd", values_of(instr))


@FAMILY.reads("vcbmax", "vcbmin")
def _extreme_and_places(use: Use, src: Register, mask: Mask) -> object:
    op, dtype = reductions.VCBMAX if use.name == "vcbmax" else reductions.VCBMIN, one_type(_REDUCIBLE, src=src)
    return use.vf.emit(op, [src, mask.of(dtype)], dtype, MaskOf(dtype))


@FAMILY.reads("vcpadd")
def _pairs(use: Use, src: Register, mask: Mask) -> object:
    return reductions.pair_reduce_sum.build(use.vf, src, mask)


@FAMILY.reads(*_HISTOGRAMS)
def _histogram(use: Use, acc: Register, src: Register, mask: Mask, bin: int) -> object:
    if bin not in (0, 1) or (acc.dtype.size, src.dtype.size) != (2, 1):
        raise PtoError("it takes counts of 16 bits, samples of 8, a mask, and a bin of 0 or 1")
    arguments = acc.seen_as(U16), src.seen_as(U8), mask.of(U8)
    return use.vf.emit(_HISTOGRAMS[use.name], arguments, U16, first=128 * int(bin))


@FAMILY.writes(*_HISTOGRAMS)
def _write_histogram(instr: RegInstr) -> Statement:
    return Statement(instr.mnemonic, [*values_of(instr), Typed(option(instr, "first") // 128, "i32")])


@FAMILY.reads("vci")
def _count(use: Use, start: Numeric, *, order: str = "ASC") -> object:
    return shuffles.arange.build(use.vf, as_lane(start, use.dtype), use.dtype, choice("order", order, _ORDERS))


@FAMILY.writes("vci")
def _write_count(instr: RegInstr) -> Statement:
    return plain(instr)._replace(attributes={"order": "ASC" if option(instr, "steps").step > 0 else "DESC"})


@FAMILY.reads("vintlv", "vdintlv")
def _weave(use: Use, lhs: Register, rhs: Register) -> object:
    return (shuffles.interleave if use.name == "vintlv" else shuffles.de_interleave).build(use.vf, lhs, rhs)


@FAMILY.reads("vintlvv2", "vdintlvv2")
def _weave_half(use: Use, lhs: Register, rhs: Register, part: str) -> object:
    half = choice("the part", part, {"LOWER": 0, "HIGHER": 1})
    targets, unused = use.vf.targets, use.vf.fresh("unused$")
    use.vf.targets = [unused, *targets] if half else [*targets, unused]
    return _weave(use._replace(name=use.name.removesuffix("v2")), lhs, rhs)[half]


@FAMILY.reads("vselr")
def _pick(use: Use, src: Register, indices: Register) -> object:
    dtype = one_type(tuple(x for x in ALL if x.size < 8), src=src)
    among(tuple(x for x in INTEGERS if x.size == dtype.size), "indices", indices.dtype)
    return use.vf.emit(loads.VSELR, [src, indices.seen_as(UNSIGNED[dtype.size])], dtype)


@FAMILY.reads("vpack")
def _pack(use: Use, src: Register, part: str) -> object:
    return shuffles.pack.build(use.vf, src, use.dtype, choice("the part", part, HALVES))


@FAMILY.writes("vpack")
def _write_pack(instr: RegInstr) -> Statement:
    (src,) = values_of(instr)
    return Statement("vpack", [src.seen_as(UNSIGNED[2 * src.dtype.size]), written_half(instr)])


@FAMILY.reads("vsunpack", "vzunpack")
def _unpack(use: Use, src: Register, part: int) -> object:
    if part not in (0, 1):
        raise PtoError(f"part must be 0 or 1, not {part}")
    extended = find_dtype(f"{'i' if use.name == 'vsunpack' else 'u'}{one_type(INTEGERS, src=src).bits}")
    return shuffles.unpack.build(use.vf, src.seen_as(extended), use.dtype, list(PackPart)[part])


@FAMILY.writes("vunpack")
def _write_unpack(instr: RegInstr) -> Statement:
    (src,) = values_of(instr)
    name = "vzunpack" if src.dtype in UNSIGNED.values() else "vsunpack"
    return Statement(name, [src, Typed(int(option(instr, "is_upper")))])


@FAMILY.reads("vusqz")
def _active_before(use: Use, unread: Register, mask: Mask) -> object:
    return masks.unsqueeze.build(use.vf, mask, use.dtype)


@FAMILY.writes("vusqz")
def _write_active_before(instr: RegInstr) -> Statement:
    return Statement("vusqz", [Placeholder(instr.results[0].dtype), *values_of(instr)])
