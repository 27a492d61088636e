"""Arithmetic on two tiles, or a tile and a scalar. Integers wrap."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.isa.effects import usual_steps
from ptojax.isa.record import Basis, Instruction, Note, Operands, Rule, rule, types
from ptojax.isa.regions import Pair, ceil_div
from ptojax.isa.roles import SCALAR, SRC, SRC0, SRC1, TMP, scalar
from ptojax.isa.rules import overlap
from ptojax.isa.steps import Mode, Step, spoil
from ptojax.isa.tile.lanes import NAN_WINS, PRECISION, ROUNDED_ONCE, Precision, lanewise, with_scalar_form
from ptojax.isa.tile.limits import lanewise as limits
from ptojax.isa.tile.limits.kinds import has_elements, read_again
from ptojax.isa.tile.limits.temporaries import Form, scratch_apart, scratch_form
from ptojax.isa.tile.masks import compared_columns, mask_region, select_scratch
from ptojax.numerics import elements, functions
from ptojax.numerics.bits import Value, dtype_of, keep, select
from ptojax.numerics.convert import convert, nearest
from ptojax.numerics.dtypes import BF16, F32, I32, U8
from ptojax.numerics.formats import VFRoundMode
from ptojax.numerics.int64 import Int64Pair
from ptojax.targets import A2A3, A5, CPU_SIM, TARGETS, Target, by_target

USUAL = "f16,f32,i16,i32"
_WIDE = "f16,f32,i16,u16,i32,u32,longs"
MULTIPLY_TYPES, DIVIDE_TYPES = types(USUAL, f"bf16,{_WIDE}", "numbers"), types(USUAL, _WIDE, "numbers")
BY_ZERO = (
    Note(Basis.TEST, "Dividing a 64-bit integer by zero gives zero."),
    Note(Basis.CHOICE, "Dividing a narrower integer by zero gives all ones."),
)


def _unless_by_zero(result: Value, divisor: Value) -> Value:
    return keep((divisor.low | divisor.high) != 0, result) if isinstance(divisor, Int64Pair) else result


def divide(a: Value, b: Value, *, flush: bool) -> Value:
    return _unless_by_zero(elements.divide(a, b, flush=flush), b)


def _remainder(a: Value, b: Value, *, floors: bool, flush: bool) -> Value:
    return _unless_by_zero(elements.remainder(a, b, floors=floors, flush=flush), b)


def _simple(name: str, formula: str, element: Any, file: str, *rules: Rule, **more: Any) -> Iterator[Instruction]:
    """`file` and `rules` are those of the form with a scalar."""
    for_scalar = {"cost": "scalar", "flat_on": TARGETS, "rules": (*limits.with_a_scalar(f"a2a3/{file}.hpp"), *rules)}
    more = {"cost": "binary", "types": types(USUAL, "numbers"), "rules": limits.with_two_tiles()} | more
    return with_scalar_form(name, formula, element, for_scalar=for_scalar, **more)


TADD, TADDS = _simple("TADD", "{} + {}", elements.add, "TAddS")
TSUB, TSUBS = _simple("TSUB", "{} - {}", elements.subtract, "TSubS", limits.scalar_fits_a_float)
TMAX, TMAXS = _simple("TMAX", "max({}, {})", elements.maximum, "TMaxS", notes=(NAN_WINS,))
TMIN, TMINS = _simple("TMIN", "min({}, {})", elements.minimum, "TMins", notes=(NAN_WINS,))
TMUL, TMULS = _simple("TMUL", "{} * {}", elements.multiply, "TMulS", cost="multiply", types=MULTIPLY_TYPES)

_DIVIDING_RULES = limits.with_a_scalar("a2a3/TDivS.hpp", limits.has_floats)
_dividing = partial(
    lanewise,
    cost="divide",
    stages=limits.DIVIDING_STAGES,
    types=DIVIDE_TYPES,
    rules=_DIVIDING_RULES,
    notes=(ROUNDED_ONCE, *BY_ZERO),
    flat_on=TARGETS,
)
TDIV = _dividing(
    "TDIV",
    "dst = src0 / src1. Integers truncate.",
    divide,
    *(SRC0, SRC1, PRECISION),
    types=types("f16,f32", _WIDE, "numbers"),
    stages={},
    rules=limits.with_two_tiles(),
    flat_on=(),
)


def _divide_by_scalar(src: Value, divisor: Value, *, is_in_place: bool, flush: bool) -> Value:
    dtype = dtype_of(src)
    if not (is_in_place and dtype.is_float):
        return elements.divide(src, divisor, flush=flush)
    cast = partial(convert, mode=VFRoundMode.CAST_RINT, saturate=False, flush=flush)
    reciprocal = elements.divide(jnp.ones(src.shape, jnp.float32), cast(divisor, dtype, F32), flush=flush)
    return elements.multiply(src, cast(reciprocal, F32, dtype), flush=flush)


TDIVS = _dividing(
    "TDIVS",
    "dst = src / scalar. Integers truncate.",
    by_target(a2a3=_divide_by_scalar, a5=divide, cpu_sim=divide),
    *(SRC, SCALAR, PRECISION),
    statics=lambda o, _: {"is_in_place": o.dst[1:3] == o.src[1:3]},
    notes=(
        ROUNDED_ONCE,
        *BY_ZERO,
        Note(Basis.SOURCE, "In place, a2a3 multiplies floats by the rounded reciprocal."),
    ),
)


@rule("no-overlap", A2A3, kind="overlap", source="a2a3/TDivS.hpp")
def _floats_apart(o: Operands, target: Target) -> str | None:
    """A float dst must not overlap src: the chip fills dst with the dividend first."""
    fault = overlap(o, "dst", "src") if o.dst.dtype.is_float else None
    return fault and f"{fault}: the chip fills dst with the dividend first"


dividing_by_tile = partial(
    _dividing, types=types(USUAL, f"{_WIDE},i8,u8", "numbers"), rules=(_floats_apart, *_DIVIDING_RULES)
)
TDIVS_REVERSED = dividing_by_tile("TDIVS", "dst = scalar / src. Integers truncate.", divide, SCALAR, SRC, PRECISION)


def _floored_unless_long(a: Value, b: Value, *, flush: bool) -> Value:
    return _remainder(a, b, floors=dtype_of(a).size < 8, flush=flush)


def _remainder_scratch(o: Operands) -> Pair:
    columns = o.dst.shape[1]
    return 1, 4 * (columns + 2 * ceil_div(columns, 64) if "src1" in o._fields else o.dst.valid[1])


def _remainder_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    yield from usual_steps(op, o, mode)
    if mode.target in op.scratch and o.dst.dtype is I32 and not overlap(o, "dst", "src1"):
        yield spoil(o.src1.region())


def _sources_of(o: Operands) -> list[tuple[str, str]]:
    return [("dst", name) for name in o._fields if name.startswith("src")]


def _remainder_rules(source: str) -> tuple[Rule, ...]:
    def needed(o: Operands) -> list[tuple[str, str]]:
        return [pair for pair in _sources_of(o) if pair[1] != "src1" or o.dst.dtype is I32]

    return (
        read_again(source, "dst does not lie on the dividend, or on an i32 divisor.", needed, A2A3),
        scratch_form(
            source,
            "The valid columns of tmp cover the bytes that it needs, at four bytes to a column.",
            lambda o: Form((int("src" in o._fields), _remainder_scratch(o)[1] // 4)),
        ),
        scratch_apart(source, _remainder_scratch, A2A3),
    )


_floored = partial(_remainder, floors=True)
_EXACT_REMAINDER = Note(
    Basis.CHOICE,
    "The remainder is exact. Unless asked for high precision, a chip divides, multiplies and subtracts, and loses the"
    " bits that those round away.",
)
TREM, TREMS = with_scalar_form(
    "TREM",
    "{} modulo {}, with the divisor's sign",
    by_target(a2a3=_floored, a5=_floored_unless_long, cpu_sim=_floored),
    *(TMP, PRECISION),
    cost="divide convert multiply binary",
    types=types("f32,i32", _WIDE, "numbers"),
    rules=_remainder_rules("a2a3/TRem.hpp"),
    scratch={A2A3: _remainder_scratch},
    effects=_remainder_steps,
    for_scalar={
        "flat_on": (A5, CPU_SIM),
        "rules": (has_elements("dst", "a2a3/TRemS.hpp", A2A3), *_remainder_rules("a2a3/TRemS.hpp")),
        "effects": None,
    },
    notes=(
        _EXACT_REMAINDER,
        *BY_ZERO,
        Note(Basis.DOCS, "As the manual's formula has it, a float zero is +0, and an infinite divisor gives NaN."),
        Note(Basis.TEST, "On a5 an i64 remainder has the dividend's sign."),
        Note(Basis.SOURCE, "a2a3 leaves a tile of i32 divisors converted to f32. ptojax leaves poison."),
    ),
)
_truncated = partial(_remainder, floors=False)


def _dividend_less_product(a: Value, b: Value, *, flush: bool) -> Value:
    rest = _truncated(a, b, flush=flush)
    return rest if dtype_of(a).is_float else select(jnp.asarray(b) == 0, a, rest)


_SOURCES_APART = read_again("a2a3/TFmod.hpp a2a3/TFmodS.hpp", "dst does not lie on a source.", _sources_of, A2A3)
TFMOD, TFMODS = with_scalar_form(
    "TFMOD",
    "{} modulo {}, with the dividend's sign",
    by_target(a2a3=_truncated, a5=_dividend_less_product, cpu_sim=_truncated),
    PRECISION,
    cost="divide convert multiply binary",
    types=types("f32", "f16,f32,i16,u16,i32,u32", "numbers"),
    notes=(
        _EXACT_REMAINDER,
        Note(Basis.SOURCE, "On a5 an integer modulo zero is the dividend, whatever the quotient."),
        Note(Basis.CHOICE, "On cpu_sim it is all ones."),
    ),
    rules=(_SOURCES_APART,),
    for_scalar={
        "flat_on": (A5, CPU_SIM),
        "rules": (has_elements("dst", "a2a3/TFmodS.hpp", A2A3), _SOURCES_APART),
    },
)


@rule("precision", A5, on_arrays=True, source="a5/TPow.hpp")
def _power_types(o: Operands, target: Target) -> str | None:
    """bf16 needs high precision, which is for floats only."""
    if o.precision is Precision.HIGH_PRECISION:
        return None if o.dst.dtype.is_float else f"precision must be DEFAULT for {o.dst.dtype}"
    return "precision must be HIGH_PRECISION for bf16" if o.dst.dtype is BF16 else None


def _power_scratch(o: Operands) -> Pair:
    return (o.dst.valid[0], 4 * o.dst.valid[1]) if o.dst.dtype.is_float else (0, 0)


_POWER = "a2a3/TPow.hpp"
_POWER_RULES = (
    _power_types,
    limits.power_offsets,
    read_again(
        _POWER,
        "A float dst does not lie on the base, or odd powers of negative numbers lose their sign.",
        lambda o: _sources_of(o)[:1] if limits.has_floats(o) else (),
        A2A3,
        severity="warning",
    ),
    scratch_form(
        _POWER,
        "For floats, tmp is row-major, with the type and the valid shape of dst.",
        lambda o: Form(o.dst.valid, True, F32) if limits.has_floats(o) else None,
    ),
    scratch_apart(_POWER, _power_scratch, A2A3),
)
_EXPONENT_APART = read_again(
    _POWER, "A float dst does not lie on src1.", lambda o: _sources_of(o)[1:] if limits.has_floats(o) else (), A2A3
)
TPOW, TPOWS = with_scalar_form(
    "TPOW",
    "{} to the power of {}",
    functions.power,
    *(TMP, PRECISION),
    cost="function multiply function compare select",
    types=types("f32,ints", "floats,ints"),
    stages=limits.POWER_STAGES,
    rules=(*_POWER_RULES, _EXPONENT_APART),
    scratch={A2A3: _power_scratch},
    example={"rows": 13, "cols": 61, "tmp": {"valid": (13, 61)}},
    for_scalar={"rules": (*_POWER_RULES, *limits.with_a_scalar(None, limits.has_floats))},
    notes=(
        ROUNDED_ONCE,
        Note(Basis.TEST, "A 16-bit power is the f32 one, rounded again."),
        Note(Basis.TEST, "Zeros, infinities and NaN give what C's pow gives."),
        Note(Basis.CHOICE, "A negative integer power truncates."),
    ),
)


def _leaky(src: Array, slope: Array, *, flush: bool) -> Value:
    return elements.prelu(src, jnp.asarray(nearest(slope, dtype_of(src), flush=False)), flush=flush)


TLRELU = lanewise(
    "TLRELU",
    "dst = src if src > 0 else src * scalar. The scalar is first rounded to the type of src.",
    _leaky,
    SRC,
    scalar("scalar", F32),  # so that its gradient never passes through a 16-bit sum
    cost="scalar",
    types=types("f16,f32", "f16,f32", "floats"),
    rules=limits.with_a_scalar("a2a3/TLRelu.hpp"),
    flat_on=TARGETS,
)


@rule("scratch-type", A2A3, source="a2a3/TPrelu.hpp")
def _mask_type(o: Operands, target: Target) -> str | None:
    """tmp is a row-major u8 tile."""
    if o.tmp is None or (o.tmp.dtype is U8 and o.tmp.layout == "row_major"):
        return None
    given = o.tmp.layout if o.tmp.dtype is U8 else o.tmp.dtype
    return f"tmp holds the comparison mask, so it must be row-major u8 (uint8), not {given}"


@rule("scratch-rows", A2A3, kind="scratch", source="a2a3/TPrelu.hpp")
def _spare_row(o: Operands, target: Target) -> str | None:
    """tmp has more rows than dst has valid rows."""
    if o.tmp is None or (have := o.tmp.shape[0]) > (rows := o.dst.valid[0]):
        return None
    return f"tmp has {have} rows; it needs more than dst's {rows} valid rows, at least {rows + 1}"


@rule("scratch-valid-rows", A2A3, kind="scratch", severity="warning", basis=Basis.DOCS)
def _spare_row_is_valid(o: Operands, target: Target) -> str | None:
    """The spare row is valid. Only a debug build minds, and the vendor's own hardware test leaves it out."""
    if o.tmp is None or not o.tmp.valid[0] <= (rows := o.dst.valid[0]) < o.tmp.shape[0]:
        return None
    return f"tmp has {o.tmp.valid[0]} valid rows; the manual and a debug build want more than dst's {rows}"


@rule("scratch-width", A2A3, kind="scratch", source="a2a3/TPrelu.hpp a2a3/TCmps.hpp")
def _mask_width(o: Operands, target: Target) -> str | None:
    """A row of tmp holds a bit for each valid column."""
    if o.tmp is None or o.tmp.pitch >= (needed := compared_columns(o.src0.valid[1], o.src0.dtype, target) // 8):
        return None
    return f"a row of tmp has {o.tmp.pitch} bytes; a row of the mask needs {needed}"


@rule("no-overlap", A2A3, kind="overlap", basis=Basis.DOCS)
def _all_apart(o: Operands, target: Target) -> str | None:
    """No two operands overlap. Unplaced, src1 may be dst or src0, which cannot change the result."""
    pairs = [("dst", "src0"), ("dst", "tmp"), ("src0", "tmp"), ("src1", "tmp")]
    if not o.src1.memory.is_private:
        pairs += [("dst", "src1"), ("src0", "src1")]
    return next(filter(None, (overlap(o, *pair) for pair in pairs)), None)


def _prelu_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    yield from usual_steps(op, o, mode)
    if mode.target in op.scratch and o.tmp is not None:
        yield spoil(mask_region(o.tmp, o.src0, mode.target))
        yield spoil(select_scratch(o.tmp, o.dst)._replace(base=o.tmp.start + o.tmp.offset_of(o.dst.valid[0], 0)))


TPRELU = lanewise(
    "TPRELU",
    "dst = src0 if src0 > 0 else src0 * src1, with a slope for each element.",
    elements.prelu,
    *(SRC0, SRC1, TMP),
    cost="other",
    types=types("f16,f32", "f16,f32", "floats,i16,i32"),
    scratch={A2A3: None},
    rules=(_mask_type, _spare_row, _spare_row_is_valid, _mask_width, _all_apart),
    effects=_prelu_steps,
    example={"tmp": {"dtype": "u8"}},
)

FAMILY = (
    *(TADD, TADDS, TSUB, TSUBS, TMUL, TMULS, TDIV, TDIVS, TDIVS_REVERSED, TMAX, TMAXS, TMIN, TMINS),
    *(TREM, TREMS, TFMOD, TFMODS, TPOW, TPOWS, TLRELU, TPRELU),
)
