"""Making masks, and computing with them."""

import re

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import MaskOf, Numeric
from ptojax.isa.vf.enums import PackPart
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.ops import logic, masks, shuffles
from ptojax.isa.vf.record import Mask, RegInstr, Register, lanes
from ptojax.isa.vf.vpto.spelling import (
    Placeholder,
    Spellings,
    Statement,
    Use,
    as_lane,
    choice,
    option,
    plain,
    values_of,
    word_for,
)
from ptojax.numerics.dtypes import U32, UNSIGNED, DType

FAMILY = Spellings()
HALVES = {"LOWER": PackPart.LOWER, "HIGHER": PackPart.UPPER}
_LOGIC = {"pand": logic.and_, "por": logic.or_, "pxor": logic.xor, "psel": logic.select}
FAMILY.writes(*_LOGIC, "pnot", "pmov")(plain)


def _widths(*stems: str) -> list[str]:
    return [f"{stem}_b{8 * size}" for stem in stems for size in UNSIGNED]


def _lane_type(use: Use) -> DType:
    return UNSIGNED[int(use.name.rpartition("_b")[2]) // 8]


def _sized(instr: RegInstr) -> str:
    return f"{instr.mnemonic}_b{8 * instr.results[0].dtype.size}"


def written_half(instr: RegInstr) -> str:
    return word_for(PackPart.UPPER if option(instr, "is_upper") else PackPart.LOWER, HALVES)


@FAMILY.reads(*_widths("pset", "pge"))
def _pattern(use: Use, pattern: str) -> object:
    if not re.fullmatch("PAT_(ALLF?|H|Q|M[34]|VL[0-9]{1,3})", pattern):
        raise PtoError(f"the pattern must be PAT_ and then ALL, ALLF, H, Q, M3, M4 or VL with a count, not {pattern}")
    dtype = _lane_type(use)
    return use.vf.emit(masks.PSET, (), MaskOf(dtype), pattern=pattern.removeprefix("PAT_"), count=lanes(dtype))


@FAMILY.writes("pset")
def _write_pattern(instr: RegInstr) -> Statement:
    return Statement(_sized(instr), [f"PAT_{option(instr, 'pattern')}"])


@FAMILY.reads(*_widths("plt"))
def _first_lanes(use: Use, count: Numeric) -> object:
    """It also gives what is left of the count, which is unsigned."""
    vf, dtype = use.vf, _lane_type(use)
    mask = masks.update_mask.build(vf, as_lane(count, U32), dtype)
    if not isinstance(count, int | Expr):
        return mask, None
    left = vf.compute("-", count, lanes(dtype))
    if isinstance(left, Expr):
        return mask, Expr("if", (vf.compute("<", count, 0), left, vf.compute("max", left, 0)))
    return mask, left if count < 0 else vf.compute("max", left, 0)  # type: ignore[operator]


@FAMILY.writes("plt")
def _write_first_lanes(instr: RegInstr) -> Statement:
    return Statement(_sized(instr), values_of(instr), results=[*instr.results, Placeholder("i32")])


@FAMILY.reads(*_widths("pltm"))
def _first_lanes_of_trip(use: Use, trip: Integer, bound: Integer) -> object:
    vf, dtype = use.vf, _lane_type(use)
    done = vf.compute("*", vf.compute("&", trip, 0xFFFF), lanes(dtype))
    return masks.update_mask.build(vf, vf.compute("max", vf.compute("-", bound, done), 0), dtype)


@FAMILY.reads(*_LOGIC)
def _logic(use: Use, src0: Mask, src1: Mask, mask: Mask) -> object:
    return _LOGIC[use.name].build(use.vf, src0, src1, mask)


@FAMILY.reads("pnot", "pmov")
def _of_one(use: Use, src: Mask, mask: Mask) -> object:
    return (logic.not_ if use.name == "pnot" else logic.move).build(use.vf, src, mask)


@FAMILY.reads("ppack", "punpack")
def _resize(use: Use, src: Mask, part: str) -> object:
    operation = shuffles.pack if use.name == "ppack" else shuffles.unpack
    return operation.build(use.vf, src, part=choice("the part", part, HALVES))


@FAMILY.writes("ppack", "punpack")
def _write_resize(instr: RegInstr) -> Statement:
    return Statement(instr.mnemonic, [values_of(instr)[0].whole, written_half(instr)])


@FAMILY.reads(*_widths("pintlv", "pdintlv"))
def _weave(use: Use, src0: Mask, src1: Mask) -> object:
    operation = shuffles.interleave if use.name.startswith("pintlv") else shuffles.de_interleave
    return operation.build(use.vf, src0, src1, _lane_type(use))


@FAMILY.writes("pintlv", "pdintlv")
def _write_weave(instr: RegInstr) -> Statement:
    return Statement(_sized(instr), [x.of(instr.results[0].dtype) for x in values_of(instr)])


@FAMILY.reads("movvp")
def _from_register(use: Use, src: Register, *, part: int = 0) -> object:
    return masks.mask_gen_with_reg_tensor.build(use.vf, src, part)


@FAMILY.writes("movvp")
def _write_from_register(instr: RegInstr) -> Statement:
    return plain(instr)._replace(attributes={"part": option(instr, "first") // lanes(instr.arguments[0].dtype)})


@FAMILY.reads("movp")
def _from_words(use: Use, word0: int, word1: int, word2: int, word3: int) -> object:
    if use.mask.dtype.size not in (2, 4):
        raise PtoError("it gives a mask of b16 or b32")
    words = [use.vf.number("word", as_lane(word, U32), U32) for word in (word0, word1, word2, word3)]
    return use.vf.emit(masks.MOVP, words, use.mask, first=0, size=use.mask.dtype.size)


FAMILY.writes("movp")(plain)
