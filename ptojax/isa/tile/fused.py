"""Several operations in one instruction."""

from collections.abc import Callable
from functools import partial

from jax import Array

from ptojax.isa.overlaps import lies_exactly_on
from ptojax.isa.record import Basis, Instruction, Note, Operands, types
from ptojax.isa.regions import Pair
from ptojax.isa.roles import SCALAR, SRC0, SRC1, TMP, result, scalar, source
from ptojax.isa.rules import not_empty
from ptojax.isa.tile.convert import saturating
from ptojax.isa.tile.lanes import lanewise
from ptojax.isa.tile.limits.convert import stays_behind
from ptojax.isa.tile.limits.lanewise import with_a_scalar, with_two_tiles
from ptojax.isa.tile.limits.temporaries import Form, scratch_apart, scratch_form
from ptojax.isa.tile.unary import REALS
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, dtype_of
from ptojax.numerics.convert import convert, nearest
from ptojax.numerics.dtypes import F16, F32, I32, DType
from ptojax.numerics.formats import VFRoundMode
from ptojax.numerics.functions import multiply_add
from ptojax.targets import A2A3, Target, by_target

_PRODUCT_NOTES = (
    Note(Basis.DOCS, "a5 does not round the product, as on the register instruction that it uses. Nor does cpu_sim."),
    Note(Basis.TEST, "a2a3 rounds an f16 product before it adds. That it also rounds an f32 one is our choice."),
)
_NAN_STAYS = Note(Basis.CHOICE, "NaN stays NaN.")


def _plus_third(a: Value, b: Value, c: Value, *, first: Callable[..., Value], flush: bool) -> Value:
    return elements.add(first(a, b, flush=flush), c, flush=flush)


TADDC, TSUBC, TADDSC, TSUBSC = (
    lanewise(
        f"T{stem}{suffix}",
        f"dst = src0 {sign} {second.name} + {third.name}.",
        partial(_plus_third, first=first),
        *(SRC0, second, third),
        cost="other",
        types=types(cpu_sim="numbers"),
        notes=(Note(Basis.CHOICE, "Each of the two steps rounds."),),
    )
    for suffix, second, third in (("C", SRC1, source("src2")), ("SC", SCALAR, SRC1))
    for stem, sign, first in (("ADD", "+", elements.add), ("SUB", "-", elements.subtract))
)


def _add_product(dst: Value, a: Value, b: Value, *, first: Callable[..., Value], flush: bool) -> Value:
    return first(nearest(a, dtype_of(dst), flush), nearest(b, dtype_of(dst), flush), dst, flush=flush)


def _rectified(*operands: Value, first: Callable[..., Value], flush: bool) -> Value:
    return elements.relu(first(*operands, flush=flush), flush=flush)


_MULTIPLY_ADD: dict[Target, Callable[..., Value]] = by_target(
    a2a3=partial(_plus_third, first=elements.multiply), a5=multiply_add, cpu_sim=multiply_add
)
_ADD_PRODUCT, _RECTIFIED_MULTIPLY_ADD = (
    {target: partial(then, first=first) for target, first in _MULTIPLY_ADD.items()}
    for then in (_add_product, _rectified)
)
_accumulating = partial(
    lanewise, dst=result("dst", role="inout"), cost="other", types=REALS, rules=with_two_tiles(), notes=_PRODUCT_NOTES
)
TMULADDDST = _accumulating("TMULADDDST", "dst = src0 * src1 + dst.", _ADD_PRODUCT, SRC0, SRC1)
TAXPY = _accumulating(
    "TAXPY",
    "dst = src0 * scalar + dst.",
    _ADD_PRODUCT,
    *(source("src0", type="S"), scalar("scalar", "S")),
    types=types("f16:f16,f32 f32:f32", "f16:f16,f32 f32:f32"),
    rules=with_a_scalar("a2a3/TAxpy.hpp", lambda o: o.dst.dtype is o.src0.dtype),
)
TFUSEDMULADD = _accumulating("TFUSEDMULADD", "dst = dst * src0 + src1.", _MULTIPLY_ADD, SRC0, SRC1)
TFUSEDMULADDRELU = _accumulating(
    "TFUSEDMULADDRELU",
    "dst = max(dst * src0 + src1, 0).",
    _RECTIFIED_MULTIPLY_ADD,
    *(SRC0, SRC1),
    notes=(*_PRODUCT_NOTES, Note(Basis.TEST, "It rectifies, although the manual's formula does not."), _NAN_STAYS),
)
TSUBRELU = lanewise(
    "TSUBRELU",
    "dst = max(src0 - src1, 0).",
    partial(_rectified, first=elements.subtract),
    *(SRC0, SRC1),
    cost="other",
    types=REALS,
    rules=with_two_tiles(),
    notes=(_NAN_STAYS,),
)


def _narrowed(a: Value, b: Value, *, first: Callable[..., Value], dtype: DType, flush: bool) -> Value:
    rectified = _rectified(nearest(a, F32, flush), nearest(b, F32, flush), first=first, flush=flush)
    return convert(rectified, F32, dtype, VFRoundMode.CAST_RINT, not dtype.is_float, flush)


def _narrowing(name: str, sign: str, first: Callable[..., Value], file: str) -> Instruction:
    return lanewise(
        name,
        f"dst = max(src0 {sign} src1, 0), converted to nearest even.",
        partial(_narrowed, first=first),
        *(source("src0", type="S"), source("src1", type="S")),
        cost="other convert",
        types=types("f32:f16 f16,i16:i8", "f32:f16 f16,i16:i8"),
        rules=(not_empty("dst")._replace(source=f"a2a3/{file} a5/{file}"),),
        may_overlap=stays_behind,
        notes=(
            Note(
                Basis.TEST, "It works in f32. a5's source rounds an f16 sum first, which can move an i8 result by one."
            ),
            Note(Basis.SOURCE, "An i8 result saturates; an f16 one overflows to infinity."),
        ),
    )


TADDRELUCONV = _narrowing("TADDRELUCONV", "+", elements.add, "TAddReluConv.hpp")
TSUBRELUCONV = _narrowing("TSUBRELUCONV", "-", elements.subtract, "TSubReluConv.hpp")


def _dequantised_sum(a: Array, b: Array, deq_scale: Array, *, flush: bool) -> Value:
    scaled = elements.multiply(nearest(a + b, F32, flush), deq_scale, flush=flush)
    return saturating(elements.relu(scaled, flush=flush), F32, F16, VFRoundMode.CAST_RINT, flush)


def _sums(o: Operands) -> Pair:
    return o.dst.valid[0], I32.size * o.dst.valid[1]


_DEQUANTISING = "a2a3/TAddDeqRelu.hpp"
TADDDEQRELU = lanewise(
    "TADDDEQRELU",
    "dst = max((src0 + src1) * deq_scale, 0), converted to nearest even.",
    _dequantised_sum,
    *(source("src0", type="S"), source("src1", type="S"), scalar("deq_scale", F32), TMP),
    cost="other convert",
    types=types("i32:f16", "i32:f16"),
    rules=(
        not_empty("dst")._replace(source=f"{_DEQUANTISING} a5/TAddDeqRelu.hpp"),
        scratch_form(
            _DEQUANTISING, "tmp is row-major i32, and valid wherever dst is.", lambda o: Form(o.dst.valid, dtype=I32)
        ),
        scratch_apart(_DEQUANTISING, _sums, A2A3, unless=lambda o, x: x == "src1" and lies_exactly_on(o.tmp, o.src1)),
    ),
    scratch={A2A3: _sums},
    may_overlap=stays_behind,
    example={"tmp": {"dtype": "i32"}},
    spoils={A2A3: ("src0", "src1")},
    notes=(Note(Basis.TEST, "The result saturates."), _NAN_STAYS),
)

FAMILY = (
    *(TADDC, TSUBC, TADDSC, TSUBSC, TMULADDDST, TAXPY, TFUSEDMULADD, TFUSEDMULADDRELU),
    *(TSUBRELU, TADDRELUCONV, TSUBRELUCONV, TADDDEQRELU),
)
