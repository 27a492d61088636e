"""Matrix products on the cube."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from ptojax.errors import dims, listing
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, Rule, rule, types
from ptojax.isa.roles import attribute, result, source
from ptojax.isa.rules import one_of
from ptojax.isa.sizes import ONE, Size
from ptojax.isa.tile.convert import RoundMode
from ptojax.isa.tile.limits.matmul import SOURCES, bias_is_a_row, in_left_layout
from ptojax.isa.tile.views import SCALE_ADDRESS_SHIFT
from ptojax.numerics.bits import from_bits, to_bits
from ptojax.numerics.convert import decoded
from ptojax.numerics.dtypes import F8E8M0, F16, F32, FLOATS, I8, DType
from ptojax.numerics.elements import result_bits
from ptojax.numerics.floats import FORMATS, from_double
from ptojax.numerics.slopes import matrix_product
from ptojax.targets import A5, CHIPS, MX_GROUP, TARGETS, Target

_MAX_SIZE = 4095
TF32_BITS = 10
ROWS_OF_A, _K, _N = Size("m"), Size("k"), Size("n")
Shortening = tuple[int, RoundMode]
"""How many fraction bits of an f32 operand count, and how it is rounded to them."""


def _shortened(bits: Array, fraction_bits: int, mode: RoundMode) -> Array:
    dropped = 23 - fraction_bits
    tie_goes_up = 1 if mode is RoundMode.CAST_ROUND else bits >> dropped & 1
    rounded = bits + ((1 << dropped - 1) - 1) + tie_goes_up >> dropped << dropped
    return jnp.where(FORMATS[F32].is_nan(bits), bits, rounded)


def _factor(bits: Array, dtype: DType, shortening: Shortening | None, flush: bool) -> Array:
    if dtype is I8:
        return lax.bitcast_convert_type(bits, jnp.int8).astype(jnp.float64)
    return decoded(_shortened(bits, *shortening) if shortening and dtype is F32 else bits, dtype, flush)


def _scales(codes: Array, axis: int, count: int) -> Array:
    """2 to the power of each code less 127, for each element of its group."""
    codes = jnp.repeat(codes, MX_GROUP, axis=axis)
    codes = lax.slice_in_dim(codes, 0, count, axis=axis).astype(jnp.int64)
    return jnp.where(codes == 255, jnp.nan, lax.bitcast_convert_type(codes + (1023 - 127) << 52, jnp.float64))


def _rounded_halves(products: Array, addend: Array | None = None) -> Array:
    """The bits of a sum of f16 products plus an f32, with no care for subnormals, which takes half the time.

    The sum is a multiple of 2^-48. Unless it is zero, a subnormal addend is lost in it, and the result is not one.
    """
    if addend is None:
        return jnp.where(products == 0, 0, to_bits(products.astype(jnp.float32)))
    total = products + lax.bitcast_convert_type(addend, jnp.float32).astype(jnp.float64)
    return jnp.where(
        products == 0, jnp.where(addend == FORMATS[F32].sign, 0, addend), to_bits(total.astype(jnp.float32))
    )


def _exact(
    given: Mapping[str, Array], *, types: Mapping[str, DType], shortening: Shortening | None, flush: bool
) -> Array:
    """From the bits of the operands, by name, the result."""
    addends = [given[name] for name in ("acc", "bias") if name in given]
    with jax.enable_x64(True):
        a, b = (_factor(given[name], types[name], shortening, flush) for name in "ab")
        if "a_scale" in given:
            a, b = a * _scales(given["a_scale"], 1, a.shape[1]), b * _scales(given["b_scale"], 0, a.shape[1])
        total = lax.dot(a, b, precision=lax.Precision.HIGHEST)
        if types["a"] is I8:
            return lax.bitcast_convert_type(sum(addends, to_bits(total.astype(jnp.int32))), jnp.int32)
        if types["a"] is F16:
            bits = _rounded_halves(total, *(result_bits(x, F32, flush) for x in addends))
        else:
            total = sum((decoded(x, F32, flush) for x in addends), total)
            bits = from_double(jnp.where(total == 0, 0.0, total))
    return lax.bitcast_convert_type(result_bits(FORMATS[F32].canonical(bits), F32, flush), jnp.float32)


def product(*operands: Array | None, names: tuple[str, ...], types: Any, shortening: Any, flush: bool) -> Array:
    given = {name: x for name, x in zip(names, operands, strict=True) if x is not None}
    dtypes = dict(zip(names, types, strict=True))
    # One product at a time: the order of XLA's sums cannot then depend on the batch, and the f64 copies stay in cache.
    exact = sequential_vmap(partial(_exact, types=dtypes, shortening=shortening, flush=flush))
    total: Array = exact({name: to_bits(x) for name, x in given.items()})
    if dtypes["a"] is I8:
        return total
    formula = jnp.zeros_like(total)
    if dtypes["a"] in FLOATS:
        formula = matrix_product(*(given[name].astype(jnp.float32) for name in "ab"))
    return from_bits(to_bits(total), sum((given[name] for name in ("acc", "bias") if name in given), formula))


def _sized(a_gives_m: bool, a_gives_k: bool) -> Rule:
    @rule("size", *CHIPS, on_arrays=True, source=SOURCES)
    def is_in_range(o: Operands, target: Target) -> str | None:
        """m, k and n are 1 to 4,095."""
        sizes = o.a.valid[0] if a_gives_m else 1, o.a.valid[1] if a_gives_k else o.b.valid[0], o.b.valid[1]
        if all(1 <= size <= _MAX_SIZE for size in sizes):
            return None
        return f"a is {dims(o.a.valid)} and b {dims(o.b.valid)}; each valid size must be 1 to {_MAX_SIZE}"

    return is_in_range


@rule("in-place", *CHIPS, source=SOURCES)
def _accumulates_in_place(o: Operands, target: Target) -> str | None:
    """Placed, acc and dst have one address. The chip adds to whatever dst holds."""
    if o.acc is None or o.acc.memory.is_private or o.dst.memory.is_private or o.acc.start == o.dst.start:
        return None
    return f"acc at {o.acc.start:#x} and dst at {o.dst.start:#x} must have one address, as the chip adds to dst"


@rule("mx-depth", A5, source="a5/TMatmul.hpp")
def _whole_pairs_of_groups(o: Operands, target: Target) -> str | None:
    """The shape of a has a multiple of 64 columns."""
    return f"a has {o.a.shape[1]} columns; the number must be a multiple of 64" if o.a.shape[1] % 64 else None


@rule("scale-address", A5, severity="warning", source="a5/TMatmul.hpp a5/TGetScaleAddr.hpp")
def _scales_beside(o: Operands, target: Target) -> str | None:
    """Placed, scales lie at a sixteenth of their matrix's address, where the chip looks for them."""
    for name in "ab":
        matrix, scales = getattr(o, name), getattr(o, f"{name}_scale")
        wanted = matrix.start >> SCALE_ADDRESS_SHIFT
        if not (matrix.memory.is_private or scales.memory.is_private) and scales.start != wanted:
            return f"{name}_scale is at {scales.start:#x}, but the chip reads it at {wanted:#x}; see TGET_SCALE_ADDR"
    return None


_OF_OPERANDS = {"acc": _accumulates_in_place, "bias": bias_is_a_row}
_EXACT = Note(
    Basis.CHOICE,
    "Products are exact, and are summed in f64 and rounded once. A chip's order is not published, so its last bits may"
    " differ. Only where f64 itself loses bits can the result depend on the platform or the tiles' shapes, and never"
    " on the batch.",
)


def multiplying(name: str, summary: str, rows: Size, *middle: str, **more: Any) -> Instruction:
    """`middle` names the operands after dst. A `?` marks one that may be left out."""
    a_gives_k = rows is ROWS_OF_A or "a_scale" in middle
    known = {
        "acc": source("acc", (~rows, ~_N), spaces=("acc",), layouts=("nz",)),
        "a": source("a", (rows, _K if a_gives_k else ~_K), "A", spaces=("left",), layouts=()),
        "b": source("b", (~_K if a_gives_k else _K, _N), "B", spaces=("right",), layouts=("zn",)),
        "a_scale": source("a_scale", (~rows, ~_K.over(MX_GROUP)), F8E8M0, spaces=("scale_left",), layouts=()),
        "b_scale": source("b_scale", (~_K.over(MX_GROUP), ~_N), F8E8M0, spaces=("scale_right",), layouts=()),
        "bias": source("bias", (~ONE, ~_N), spaces=("bias",)),
    }
    sources = [known[x[:-1]].optional() if x.endswith("?") else known[x] for x in middle]
    rules = [_sized(rows is ROWS_OF_A, a_gives_k), in_left_layout("a", "a5/TMatmul.hpp", A5)]
    rules += [_OF_OPERANDS[x.name] for x in sources if x.name in _OF_OPERANDS]
    rules += more.pop("rules", ())
    return Instruction(
        name=name,
        summary=summary + ("" if rows is ROWS_OF_A else " Only the first row of a is used."),
        operands=(
            result("dst", (~rows, ~_N), spaces=("acc",), layouts=("nz",)),
            *sources,
            attribute("shortening", "program", None, "state", is_pure=False),
        ),
        pipe=Pipe.M,
        cost_class="cube",
        meaning=partial(product, names=tuple(x.name for x in sources)),
        state=lambda o, settings: {"shortening": settings.get("shortening")},
        gradient=lambda o: "passes" if o.a.dtype in FLOATS else "refused",
        rules=tuple(rules),
        notes=(_EXACT,),
        example={"m": 13, "k": 64, "n": 29},
        **more,
    )


_USUAL = "f16:f16:f32 bf16:bf16:f32 f32:f32:f32 i8:i8:i32"
TYPES_ON_A5, SCALED_TYPES = f"{_USUAL} fp8:fp8:f32 hif8:hif8:f32", "fp8:fp8:f32 fp4:fp4:f32"
_PLAIN = types(_USUAL, TYPES_ON_A5)
_SCALED = "a", "a_scale", "b", "b_scale"
_PRODUCTS = tuple(
    op
    for stem, rows in (("TMATMUL", ROWS_OF_A), ("TGEMV", ~ONE))
    for op in (
        multiplying(stem, "dst = a @ b.", rows, "a", "b", types=_PLAIN),
        multiplying(f"{stem}_ACC", "dst = acc + a @ b.", rows, "acc", "a", "b", types=_PLAIN),
        multiplying(f"{stem}_BIAS", "dst = a @ b + bias.", rows, "a", "b", "bias", types=_PLAIN),
        *(
            multiplying(
                f"{stem}_MX",
                f"dst = {formula}, with a scale for each 32 along k.",
                rows,
                *names,
                types=types(a5=SCALED_TYPES),
                rules=(_whole_pairs_of_groups, _scales_beside),
                applies=applies,
            )
            for formula, names, applies in (
                ("a @ b + bias", (*_SCALED, "bias?"), lambda o: o.a.memory.space != "acc"),
                ("acc + a @ b", ("acc", *_SCALED), lambda o: o.acc.memory.space == "acc"),
            )
        ),
    )
)
PRODUCTS = {op.name: op for op in reversed(_PRODUCTS)}
_ACC = PRODUCTS["TMATMUL_ACC"]
TMATMUL_IN_PLACE = replace(
    _ACC,
    summary="dst = dst + a @ b.",
    operands=(_ACC.operands[0]._replace(role="inout"), *_ACC.operands[2:]),
    rules=tuple(x for x in _ACC.rules if x is not _accumulates_in_place),
)


def _shortening(short_float: str, fraction_bits: int, *notes: Note, **more: Any) -> Instruction:
    able = [target for target in TARGETS if target.short_float == short_float]

    def sets(o: Operands, target: Target) -> Mapping[str, Any]:
        return {"shortening": (fraction_bits, o.round_mode) if o.enable else None} if target in able else {}

    return Instruction(
        name=f"SET{short_float}MODE",
        summary=f"Make this core's later f32 products on {listing(able, 'and')} round their operands to"
        f" {fraction_bits} fraction bits.",
        operands=(attribute("enable", "flag"), attribute("round_mode", RoundMode, RoundMode.CAST_ROUND)),
        pipe=Pipe.S,
        cost_class="scalar",
        sets=sets,
        rules=(one_of("round_mode", RoundMode.CAST_ROUND, RoundMode.CAST_RINT),),
        notes=(Note(Basis.TEST, "The number of bits. CAST_ROUND takes ties away from zero."), *notes),
        example={"enable": True},
        **more,
    )


SETHF32MODE = _shortening("HF32", 11, types=types("f32"))
SETTF32MODE = _shortening("TF32", TF32_BITS, Note(Basis.DOCS, "On a2a3 it is legal and does nothing."))

FAMILY = (*_PRODUCTS, TMATMUL_IN_PLACE, SETHF32MODE, SETTF32MODE)
