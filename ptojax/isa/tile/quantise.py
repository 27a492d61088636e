"""Quantising to 8-bit integers and to the MX formats, and back."""

from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.errors import dims
from ptojax.isa.record import Basis, Instruction, Note, Operand, Operands, rule, types
from ptojax.isa.regions import ceil_div, round_up
from ptojax.isa.roles import TMP, attribute, for_each_row, result, source
from ptojax.isa.rules import one_of
from ptojax.isa.sizes import COLS, ROWS, Size
from ptojax.isa.tile.limits import quantise as limits
from ptojax.isa.tile.limits.kinds import trailing
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, broadcast, dtype_of, fit, rearrange, to_bits
from ptojax.numerics.convert import convert, nearest
from ptojax.numerics.dtypes import F4E2M1, F8E4M3, F32, I8, U8, DType
from ptojax.numerics.floats import FORMATS, to_double, to_single
from ptojax.numerics.formats import VFRoundMode, encode
from ptojax.targets import A2A3, FRACTAL_ROWS, MX_GROUP, Target


class QuantType(StrEnum):
    INT8_SYM = "INT8_SYM"
    INT8_ASYM = "INT8_ASYM"
    MXFP8 = "MXFP8"
    MXFP4_E2M1 = "MXFP4_E2M1"


class ScaleAlgorithm(StrEnum):
    """OCP scales by the maximum's exponent, so that it may saturate. NV rounds the scale up, so that it fits."""

    OCP = "OCP"
    NV = "NV"


class VecStoreMode(StrEnum):
    ND = "ND"
    NZ = "NZ"


_SOURCE = "a2a3/TQuant.hpp a5/TQuant.hpp"
_RESULT_TYPES = {
    QuantType.INT8_SYM: (I8,),
    QuantType.INT8_ASYM: (U8,),
    QuantType.MXFP8: (F8E4M3, I8, U8),
    QuantType.MXFP4_E2M1: (F4E2M1,),
}


def _dequantise(src: Array, scale: Array, offset: Array, *, flush: bool) -> Value:
    centred = elements.subtract(nearest(src, F32, flush), broadcast(offset, src.shape), flush=flush)
    return elements.multiply(centred, broadcast(scale, src.shape), flush=flush)


TDEQUANT = Instruction(
    name="TDEQUANT",
    summary="dst = (src - offset) * scale, with an offset and a scale for each row.",
    operands=(result("dst"), source("src", type="S"), for_each_row("scale", F32), for_each_row("offset", F32)),
    recipe=("broadcast", "convert", "binary", "multiply"),
    meaning=_dequantise,
    types=types("i8,i16:f32", "i8,i16:f32"),
    stages={A2A3: limits.dequantise_stages},
    rules=limits.DEQUANTISE_RULES,
)


def _quantise(src: Array, scale: Array, offset: Array | None, *, dtype: DType, flush: bool) -> Value:
    scaled = elements.multiply(src, broadcast(scale, src.shape), flush=flush)
    if offset is not None:
        scaled = elements.add(scaled, broadcast(offset, src.shape), flush=flush)
    return convert(scaled, F32, dtype, VFRoundMode.CAST_RINT, True, flush)


@rule("result-type", on_arrays=True, source=_SOURCE)
def _result_type(o: Operands, target: Target) -> str | None:
    """dst is i8 for INT8_SYM, u8 for INT8_ASYM, f8e4m3 or bytes for MXFP8, and f4e2m1 for MXFP4_E2M1."""
    allowed = _RESULT_TYPES[o.quant_type]
    return None if o.dst.dtype in allowed else f"dst must be {allowed[0]} for {o.quant_type}, not {o.dst.dtype}"


@rule("offset", on_arrays=True, source=_SOURCE)
def _has_offset(o: Operands, target: Target) -> str | None:
    """There is an offset for INT8_ASYM, and none for INT8_SYM."""
    is_asymmetric = o.quant_type is QuantType.INT8_ASYM
    if is_asymmetric == (o.offset is not None):
        return None
    return f"{o.quant_type} {'needs an' if is_asymmetric else 'takes no'} offset"


TQUANT = Instruction(
    name="TQUANT",
    summary="dst = src * scale + offset, rounded to nearest even and saturated, with a scale and offset for each row.",
    operands=(
        result("dst", (~ROWS, ~COLS)),
        source("src", type="S"),
        for_each_row("scale", F32),
        TMP.optional(),
        for_each_row("offset", F32).optional(),
        attribute("quant_type", QuantType),
    ),
    applies=lambda o: (
        (o.quant_type is QuantType.INT8_ASYM and o.offset is not None)
        or (o.quant_type is QuantType.INT8_SYM and o.offset is None)
    ),
    recipe=("broadcast", "other", "multiply", "convert", "convert"),
    meaning=_quantise,
    result_type=lambda o: _RESULT_TYPES[o["quant_type"]][0],
    gradient="refused",
    types=types("f32:i8,u8", "f32:i8,u8"),
    rules=(
        one_of("quant_type", QuantType.INT8_SYM, QuantType.INT8_ASYM)._replace(source=_SOURCE),
        _result_type,
        _has_offset,
        *limits.QUANTISE_RULES,
    ),
    may_overlap=trailing("dst", "src", "scale offset"),
    scratch={A2A3: limits.quantise_scratch},
    spoils={A2A3: ("src",)},
    example={
        "quant_type": "INT8_ASYM",
        "dst": {"dtype": "u8"},
        "scale": {"layout": "col_major"},
        "offset": {"layout": "col_major"},
    },
)


def _shared_exponent(largest: Array, element: DType, algorithm: ScaleAlgorithm, flush: bool) -> Array:
    """The f8e8m0 code for a group, from the f32 bits of its largest magnitude."""
    top_exponent, top = (8, 448.0) if element is F8E4M3 else (2, 6.0)
    if algorithm is ScaleAlgorithm.OCP:
        code = jnp.maximum(largest >> 23, top_exponent) - top_exponent
    else:
        factor = jnp.full(largest.shape, 1 / top, jnp.float32)
        ratio = to_bits(
            jnp.asarray(elements.multiply(lax.bitcast_convert_type(largest, jnp.float32), factor, flush=flush))
        )
        code = jnp.where(ratio <= 1 << 22, 0, jnp.minimum(ratio + 0x7FFFFF >> 23, 254))
    return jnp.where(FORMATS[F32].is_nan(largest), 255, code).astype(jnp.int32)


def _in_type_of(src: Array, single: Array) -> Array:
    """f32 bits in a tile of the source's type. 16-bit tiles hold bf16, even if they are f16."""
    return lax.bitcast_convert_type(single if src.dtype.itemsize == 4 else (single >> 16).astype(jnp.uint16), src.dtype)


def _quantise_groups(
    src: Array,
    *,
    quant_type: QuantType,
    scale_alg: ScaleAlgorithm,
    grp_axis: int,
    interleave: bool,
    dtype: DType,
    exp_type: DType,
    flush: bool,
) -> tuple[Array, ...]:
    element, lines = _RESULT_TYPES[quant_type][0], jnp.moveaxis(elements.operand_bits(src, flush), grp_axis, 1)
    single = to_single(fit(lines, (len(lines), round_up(lines.shape[1], MX_GROUP))), dtype_of(src))
    groups = single.reshape(len(lines), -1, MX_GROUP)
    largest = FORMATS[F32].magnitude(groups).max(axis=2)
    code = _shared_exponent(largest, element, scale_alg, flush)
    is_nan = code == 255
    scaling = jnp.where(is_nan, FORMATS[F32].nan, jnp.maximum(254 - code << 23, 1 << 22).astype(jnp.uint32))
    with jax.enable_x64(True):
        codes = encode(to_double(groups, F32) * to_double(scaling, F32)[..., None], element, saturate=True)
    codes = jnp.where(is_nan[..., None], 0x7F if element is F8E4M3 else 7, codes).reshape(single.shape)
    results = (
        lax.bitcast_convert_type(codes, dtype.numpy),
        lax.bitcast_convert_type(code.astype(jnp.uint8), exp_type.numpy),
        *(_in_type_of(src, bits) for bits in (largest, scaling)),
    )
    dst, exp, *per_group = (jnp.moveaxis(x, 1, grp_axis) for x in results)
    return dst, jnp.asarray(rearrange(_pairs_side_by_side, exp)) if interleave else exp, *per_group


def _pairs_side_by_side(exp: Array) -> Array:
    return jnp.stack([exp[0::2], exp[1::2]], axis=2).reshape(len(exp) // 2, -1)


@rule("interleave", on_arrays=True, source="a5/TQuant.hpp")
def _whole_pairs(o: Operands, target: Target) -> str | None:
    """With interleave, grp_axis is 0, and the rows of src and its valid rows are multiples of 64."""
    if not o.interleave or not (o.grp_axis or o.src.shape[0] % 64 or o.src.valid[0] % 64):
        return None
    given = f"{o.grp_axis} and {o.src.valid[0]} valid rows of {o.src.shape[0]}"
    return f"interleave needs a grp_axis of 0 and multiples of 64 rows in src, not {given}"


def _groups(size: Size, axis: int, may_interleave: bool) -> Size:
    def count(known: Any) -> int:
        groups = ceil_div(size.of(known), MX_GROUP if known["grp_axis"] == axis else 1)
        return (ceil_div(groups, 2), 2 * groups)[axis] if may_interleave and known["interleave"] else groups

    return ~Size(f"{size}/{MX_GROUP} if grp_axis is {axis}, else {size}", count)


def _is_flat(o: Operands, name: str) -> bool:
    return bool(getattr(o, name).shape[0] == 1 or (name != "exp" and o.grp_axis == 1))


def _for_each_group(name: str, letter: str) -> Operand:
    extent = _groups(ROWS, 0, name == "exp"), _groups(COLS, 1, name == "exp")
    return result(name, extent, letter, is_dense=partial(_is_flat, name=name))


_FLAT = {"shape": (1, 32), "valid": (1, 26)}
TQUANT_MX = Instruction(
    name="TQUANT",
    summary="dst = src in an MX format. Each group of 32 along grp_axis gets an exponent, a maximum and a factor.",
    operands=(
        result("dst", (~ROWS, ~COLS)),
        source("src", type="S"),
        _for_each_group("exp", "E"),
        _for_each_group("max", "S"),
        _for_each_group("scaling", "S"),
        attribute("quant_type", QuantType),
        attribute("scale_alg", ScaleAlgorithm, ScaleAlgorithm.OCP),
        attribute("grp_axis", "integer", 1),
        attribute("interleave", "flag", False),
    ),
    applies=lambda o: o.quant_type in (QuantType.MXFP8, QuantType.MXFP4_E2M1),
    recipe=TQUANT.recipe,
    meaning=_quantise_groups,
    statics=lambda o, _: {"exp_type": o.exp.dtype},
    result_type=lambda o: _RESULT_TYPES[o["quant_type"]][0],
    gradient="refused",
    types=types(a5="floats:f8e4m3,i8,u8:f8e8m0,u8 f16,bf16:f4e2m1:f8e8m0,u8", cpu_sim="f32:f4e2m1:f8e8m0,u8"),
    rules=(
        one_of("quant_type", QuantType.MXFP8, QuantType.MXFP4_E2M1)._replace(source="a5/TQuant.hpp"),
        one_of("grp_axis", 0, 1)._replace(source="a5/TQuant.hpp"),
        _result_type,
        _whole_pairs,
        *limits.GROUP_RULES,
    ),
    may_overlap=limits.narrows_in_place,
    notes=(
        Note(Basis.DOCS, "With interleave, each two rows of exp become one, whose columns they take in turn."),
        Note(Basis.TEST, "One NaN makes its whole group NaN, which in f4e2m1 is code 7. Zeros keep their sign."),
        Note(
            Basis.SOURCE,
            "Groups follow each other without gaps in a tile of one row, and along axis 1 in max and scaling. For a"
            " 16-bit source those two hold bf16 bits.",
        ),
        Note(
            Basis.CHOICE,
            "Each result keeps its own rows. a5 spaces those of dst, and of an exp of one row, by the shape of src,"
            " which is what C++ kernels get.",
        ),
    ),
    example={"quant_type": "MXFP8", "cols": 64, "dst": {"dtype": "f8e4m3"}, "max": _FLAT, "scaling": _FLAT},
)


def _quantise_for_cube(src: Array, *, dtype: DType, exp_type: DType, cols: Any, flush: bool) -> tuple[Array, ...]:
    dst, exp, *per_group = _quantise_groups(
        src,
        quant_type=QuantType.MXFP8,
        scale_alg=ScaleAlgorithm.OCP,
        grp_axis=1,
        interleave=False,
        dtype=dtype,
        exp_type=exp_type,
        flush=flush,
    )
    groups = jnp.maximum(cols // MX_GROUP, 1)
    positions = jnp.arange(exp.shape[0])[:, None] * groups + jnp.arange(exp.shape[1])
    band, within = jnp.divmod(positions, FRACTAL_ROWS * groups)
    row, column = FRACTAL_ROWS * band + within // 2 % FRACTAL_ROWS, within // (2 * FRACTAL_ROWS) * 2 + within % 2
    return dst, exp, *per_group, jnp.asarray(rearrange(lambda x: x.at[row, column].get(mode="clip"), exp))


@rule("whole-fractals", on_arrays=True, source="cpu/TQuant.hpp")
def _whole_fractals(o: Operands, target: Target) -> str | None:
    """The valid rows of src are a multiple of 16, and its valid columns of 64."""
    if not (o.src.valid[0] % FRACTAL_ROWS or o.src.valid[1] % (2 * MX_GROUP)):
        return None
    return f"the valid shape of src is {dims(o.src.valid)}; for NZ it must be a multiple of 16x64"


_ROW_GROUPS = ~ROWS, ~COLS.over(MX_GROUP)
TQUANT_NZ = replace(
    TQUANT_MX,
    summary="TQUANT to MXFP8 along the rows, where exp_zz also gets the exponents in the order that the cube takes.",
    operands=(
        *TQUANT_MX.operands[:2],
        result("exp", _ROW_GROUPS, "E", is_dense=lambda o: o.exp.shape[0] == 1),
        *(result(name, _ROW_GROUPS, "S", is_dense=lambda o: True) for name in ("max", "scaling")),
        result("exp_zz", _ROW_GROUPS, "E", is_dense=lambda o: True),
        attribute("quant_type", QuantType),
        attribute("store_mode", VecStoreMode),
    ),
    applies=lambda o: True,
    meaning=_quantise_for_cube,
    types=types(a5="floats:f8e4m3,i8,u8:f8e8m0,u8"),
    rules=(
        one_of("quant_type", QuantType.MXFP8)._replace(source="cpu/TQuant.hpp"),
        one_of("store_mode", VecStoreMode.NZ)._replace(source="cpu/TQuant.hpp"),
        _whole_fractals,
        limits.only_documented,
    ),
    notes=(
        Note(
            Basis.SOURCE,
            "The bytes of exp_zz are those of a zz tile of scales, in fractals of 16x2. dst stays row-major.",
        ),
        Note(
            Basis.DOCS,
            "a5 has this form, though only the vendor's CPU simulator has code for it. For a chip, use TMOV on exp.",
        ),
    ),
    example={
        **TQUANT_MX.example,
        "store_mode": "NZ",
        "rows": 16,
        **{name: {"shape": (1, 32), "valid": (1, 32)} for name in ("max", "scaling", "exp_zz")},
    },
)

FAMILY = (TQUANT, TQUANT_MX, TQUANT_NZ, TDEQUANT)
