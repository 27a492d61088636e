"""Conversions, and the instructions that end in one."""

from ptojax.errors import PtoError, listing
from ptojax.isa.vf.builder import Numeric
from ptojax.isa.vf.enums import CastLayout
from ptojax.isa.vf.operation import among, one_type
from ptojax.isa.vf.ops.arithmetic import VTRC, lanewise
from ptojax.isa.vf.ops.casts import CONVERSIONS, VCVT, exp_sub, muls_cast, round_modes
from ptojax.isa.vf.record import Mask, RegInstr, Register
from ptojax.isa.vf.vpto.spelling import Spellings, Statement, Use, as_lane, choice, option, plain, values_of, word_for
from ptojax.numerics.dtypes import BF16, F8E4M3, F8E5M2, F16, F32, FLOATS, I16, U32, DType
from ptojax.numerics.formats import VFRoundMode

FAMILY = Spellings()
_ROUNDINGS = {
    letter: VFRoundMode(f"CAST_{name}")
    for letter, name in zip("RAFCZOH", ("RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD", "HYBRID"), strict=True)
}
_HALVES = {"EVEN": 0, "ODD": 1}
_PARTS = {1: {"EVEN": 0}, 2: _HALVES, 4: {f"P{number}": number for number in range(4)}}
"""By how many narrow lanes share a wide one's bytes."""
_BYTE_FLOATS = (F8E4M3, F8E5M2)


def _parts(source: DType, target: DType) -> dict[str, int]:
    return _PARTS[max(source.bits, target.bits) // min(source.bits, target.bits)]


def _rounding(word: str, allowed: list[VFRoundMode]) -> VFRoundMode:
    return choice("rnd", word.removeprefix("ROUND_"), {x: mode for x, mode in _ROUNDINGS.items() if mode in allowed})


@FAMILY.reads("vcvt")
def _convert(use: Use, src: Register, mask: Mask, *, rnd: str = "", sat: str = "NOSAT", part: str = "") -> object:
    source = one_type(tuple(CONVERSIONS), src=src)
    targets = CONVERSIONS[source] + (_BYTE_FLOATS if source in (F16, BF16) else ())
    modes = round_modes(source, target := among(targets, f"from {source}, the result", use.dtype))
    modes += [VFRoundMode.CAST_ROUND, VFRoundMode.CAST_TRUNC] * (target in _BYTE_FLOATS)
    parts, part = _parts(source, target), part.removeprefix("PART_")
    if not part and len(parts) > 1:
        raise PtoError(f"from {source} to {target} it needs a part: {listing(parts)}")
    saturates = choice("sat", sat, {"SAT": True, "NOSAT": False}) or (source, target) == (I16, U32)
    return use.vf.emit(
        VCVT,
        [src, mask.of(source)],
        target,
        line=use.vf.source,
        types=(source, target),
        position=choice("part", part, parts | _HALVES) if part else 0,
        mode=_rounding(rnd, modes) if rnd else modes[0],
        saturate=saturates,
    )


@FAMILY.writes("vcvt")
def _write_conversion(instr: RegInstr) -> Statement:
    types, mode = option(instr, "types"), option(instr, "mode")
    attributes = {"rnd": word_for(mode, _ROUNDINGS)} if round_modes(*types) != [mode] else {}
    attributes |= {"sat": "SAT"} if option(instr, "saturate") else {}
    if len(parts := _parts(*types)) > 1:
        attributes["part"] = word_for(option(instr, "position"), parts)
    return plain(instr)._replace(attributes=attributes)


@FAMILY.reads("vtrc")
def _to_whole(use: Use, src: Register, mask: Mask, rnd: str) -> Register:
    one_type(FLOATS, src=src)
    return lanewise(use.vf, VTRC, [src], mask, round_mode=_rounding(rnd, [_ROUNDINGS[x] for x in "RAFCZ"]))


@FAMILY.writes("vtrc")
def _write_to_whole(instr: RegInstr) -> Statement:
    return Statement("vtrc", [*values_of(instr), word_for(option(instr, "round_mode"), _ROUNDINGS)])


@FAMILY.reads("vmulscvt")
def _scale_and_convert(use: Use, src: Register, scalar: Numeric, mask: Mask, rnd: str, part: str) -> object:
    _rounding(rnd, [VFRoundMode.CAST_ROUND])
    layout = CastLayout(choice("part", part, _HALVES))
    return muls_cast.build(use.vf, src, as_lane(scalar, F32), mask, use.dtype, layout)


@FAMILY.reads("vexpdif")
def _exp_of_difference(use: Use, src: Register, most: Register, mask: Mask, part: str) -> object:
    return exp_sub.build(use.vf, src, most, mask, CastLayout(choice("part", part, _HALVES)))


@FAMILY.writes("vmulscvt", "vexpdif")
def _write_fused(instr: RegInstr) -> Statement:
    src, other, mask = values_of(instr)
    words = ["A"] * (instr.mnemonic == "vmulscvt") + [word_for(option(instr, "position"), _HALVES)]
    return Statement(instr.mnemonic, [src, other, mask.of(src.dtype), *words])


@FAMILY.reads("vbitcast")
def _same_bytes(use: Use, src: Register) -> Register:
    return src.seen_as(use.dtype)


@FAMILY.reads("pbitcast")
def _same_bits(use: Use, src: Mask) -> Mask:
    return src.of(use.mask.dtype)
