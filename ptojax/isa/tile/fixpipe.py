"""What the FIX pipe does to an accumulator on its way out: scale, convert and rectify."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ptojax.isa.operands import TileRef
from ptojax.isa.record import Basis, Instruction, Note, Operands, rule, types
from ptojax.isa.roles import attribute, scalar, source
from ptojax.isa.sizes import COLS, ONE
from ptojax.isa.tile.convert import saturating
from ptojax.numerics import elements
from ptojax.numerics.bits import Value
from ptojax.numerics.convert import convert, nearest
from ptojax.numerics.dtypes import F32, FLOATS, I8, I16, I32, U8, U64, DType
from ptojax.numerics.formats import VFRoundMode
from ptojax.numerics.int64 import Int64Pair
from ptojax.targets import Target

QUEUED = "queued "
"""Starts the name of a tile that only stands for what a queue makes of an accumulator. No chip has that tile."""
_ACCUMULATOR = source("src", type="S", spaces=("acc",), layouts=("nz",))
_RELU = attribute("relu", "flag", False)
_PRE_QUANT = scalar("pre_quant", U64).optional()
_FP = source("fp", (~ONE, ~COLS), U64, spaces=("scaling",))
_RINT = VFRoundMode.CAST_RINT

_PLAIN = "f32:floats i32:i32"
_ON_A2A3, _ON_A5 = "f32:i8,u8 i32:i8,u8,f16,i16", "f32:floats,i8,u8,f8e4m3,hif8 i32:i8,u8,f16,bf16"
_PLAIN_TYPES, _QUANTISED_TYPES = types(_PLAIN, _PLAIN), types(_ON_A2A3, _ON_A5)

_WORD = Note(
    Basis.TEST,
    "A quantisation word holds an f32 scale in its low half, of which the low 13 bits are ignored; for i16, a shift"
    " less one in bits 32 to 35; and for an 8-bit integer, a signed offset in bits 37 to 45 and, in bit 46, whether the"
    " result is signed. Scaled results round to nearest even and saturate.",
)


def is_queued(tile: TileRef) -> bool:
    return tile.name.startswith(QUEUED)


@rule("pre-quant", on_arrays=True, source="a2a3/common.hpp a5/common.hpp")
def _needs_word(o: Operands, target: Target) -> str | None:
    """Without pre_quant, f32 becomes a float and i32 stays i32. With it, the types are those of the `_FP` form."""
    pair = o.src.dtype, o.dst.dtype
    if o.pre_quant is None:
        is_plain = pair in _PLAIN_TYPES[target]
        return None if is_plain else f"from {pair[0]} to {pair[1]} it needs pre_quant, a quantisation word"
    return None if pair in _QUANTISED_TYPES[target] else f"from {pair[0]} to {pair[1]} it takes no pre_quant"


def used_bits(factor: Array) -> Array:
    """Of the bits of an f32 scale or slope."""
    return factor >> 13 << 13


def shifted(src: Array, high: Array) -> Array:
    return src >> (high & 15).astype(jnp.int32) + 1


def offset_byte(whole: Array, high: Array, *, relu: bool) -> Array:
    """The high half of the word gives the offset, and says whether the result is signed."""
    offset, is_signed = lax.bitcast_convert_type(high << 18, jnp.int32) >> 23, high >> 14 & 1 == 1
    whole = jnp.clip(whole, -256, 255) + offset
    return jnp.clip(whole, jnp.where(is_signed & (not relu), -128, 0), jnp.where(is_signed, 127, 255))


def drain(src: Array, word: Int64Pair | None, *, dtype: DType, relu: bool, flush: bool) -> Value:
    if word is None:
        converted = nearest(src, dtype, flush)
        return elements.relu(converted, flush=flush) if relu else converted
    low, high = (jnp.broadcast_to(half, src.shape) for half in (word.low, word.high))
    if dtype is I16:
        return jnp.clip(shifted(src, high), 0 if relu else -(2**15), 2**15 - 1).astype(jnp.int16)
    scale = lax.bitcast_convert_type(used_bits(low), jnp.float32)
    scaled = elements.multiply(nearest(src, F32, flush), scale, flush=flush)
    if dtype not in (I8, U8):
        return saturating(elements.relu(scaled, flush=flush) if relu else scaled, F32, dtype, _RINT, flush)
    return offset_byte(jnp.asarray(convert(scaled, F32, I32, _RINT, True, flush)), high, relu=relu).astype(dtype.numpy)


def draining_forms(plain: Instruction, subjects: tuple[str, str], **more: Any) -> tuple[Instruction, Instruction]:
    """The form of `plain` that takes an accumulator, and the `_FP` instruction. `subjects` start their summaries."""
    dst, src, *attributes = plain.operands
    src = _ACCUMULATOR._replace(extent=src.extent)
    common = replace(
        plain,
        applies=lambda o: o.src.memory.space == "acc",
        gradient=lambda o: "passes" if o.dst.dtype in FLOATS else "refused",
        **more,
    )
    by_word = replace(
        common,
        summary=f"{subjects[0]} an accumulator, scaled by pre_quant, converted and rectified.",
        operands=(dst, src, _PRE_QUANT, *attributes, _RELU),
        types=types(f"{_PLAIN} {_ON_A2A3}", f"{_PLAIN} {_ON_A5}"),
        rules=(*common.rules, _needs_word),
        notes=(*more.get("notes", ()), _WORD),
    )
    by_column = replace(
        common,
        name=f"{plain}_FP",
        summary=f"{subjects[1]} an accumulator, scaled by fp, converted and rectified.",
        operands=(dst, src, _FP, *attributes, _RELU),
        types=_QUANTISED_TYPES,
        notes=(*more.get("notes", ()), _WORD, Note(Basis.TEST, "fp has a word for each column.")),
    )
    return by_word, by_column
