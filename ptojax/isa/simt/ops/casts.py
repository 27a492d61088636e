"""Constants, and conversions between types."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.errors import PtoError, SourceLine
from ptojax.isa.simt.ops.integers import with_sign
from ptojax.isa.simt.record import ANY, BIT, NIBBLES, STORED, WHOLE, ThreadOp
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, dtype_of, refuse_gradient, reinterpret, select, to_bits
from ptojax.numerics.convert import convert
from ptojax.numerics.dtypes import BF16, F8E4M3, F8E5M2, F32, FLOATS, HIF8, I64, UNSIGNED, DType
from ptojax.numerics.floats import FORMATS
from ptojax.numerics.formats import VFRoundMode
from ptojax.numerics.int64 import Int64Pair, halved

ROUNDINGS = {
    "r": VFRoundMode.CAST_RINT,
    "a": VFRoundMode.CAST_ROUND,
    "f": VFRoundMode.CAST_FLOOR,
    "c": VFRoundMode.CAST_CEIL,
    "z": VFRoundMode.CAST_TRUNC,
    "o": VFRoundMode.CAST_ODD,
    "h": VFRoundMode.CAST_HYBRID,
}
CONVERTED = (*WHOLE, *FLOATS, F8E4M3, F8E5M2, HIF8, *NIBBLES)


def check_rounding(target: DType | None, letter: str) -> None:
    if letter not in "ah" if target is HIF8 else letter == "h":
        raise PtoError("a conversion to hif8 rounds ties away from zero or is hybrid, and no other is hybrid")


def _constant(*, bits: int, dtype: DType, lanes: int) -> Value:
    if dtype is I64:
        return Int64Pair(jnp.full(lanes, np.uint32(bits % 2**32)), jnp.full(lanes, np.uint32(bits >> 32)))
    words = jnp.full(lanes, np.array(bits, UNSIGNED[dtype.size].numpy))
    return words != 0 if dtype is BIT else lax.bitcast_convert_type(words, dtype.numpy)


def resized(x: Value, dtype: DType, sign: str) -> Value:
    """An integer, cut or extended."""
    if isinstance(x, Int64Pair):
        return x if dtype is I64 else resized(x.low, dtype, sign)
    if dtype is BIT:
        return x.astype(jnp.uint8) & 1 == 1
    whole: Any = -x.astype(jnp.int8) if x.dtype == BIT.numpy and sign == "signed" else with_sign(x, sign)
    if dtype is not I64:
        return jnp.asarray(whole, dtype.numpy)
    return Int64Pair(whole.astype(jnp.uint32), jnp.where(whole < 0, np.uint32(2**32 - 1), np.uint32(0)))


def same_bits(x: Value, *, dtype: DType, source: SourceLine) -> Value:
    if x.dtype != dtype.numpy and dtype_of(x).is_float:
        x = refuse_gradient(f"it takes the bits of {dtype_of(x)} as {dtype}", source, x)
    return reinterpret(x, dtype)


def _from_integer(x: Value, dtype: DType, mode: VFRoundMode, saturates: bool, sign: str, flush: bool) -> Value:
    whole = resized(x, I64, sign)
    assert isinstance(whole, Int64Pair)
    if not isinstance(x, Int64Pair) or sign == "signed":
        return convert(whole, I64, dtype, mode, saturates, flush)
    # From 2^63 on, half of it is converted, with its last bit kept so that it rounds as the whole would.
    is_large, half = x.high >> 31 == 1, Int64Pair(x.low >> 1 | x.high << 31 | x.low & 1, x.high >> 1)
    result = convert(select(is_large, half, x), I64, dtype, mode, saturates, flush)
    if dtype not in (F32, BF16):  # half of it has overflowed the others already
        return result
    return select(is_large, elements.add(result, result, flush=flush), result)


def _to_integer(x: Array, kind: DType, dtype: DType, mode: VFRoundMode, sign: str, flush: bool) -> Value:
    """It saturates, and NaN gives zero."""
    if sign == "signed" or dtype is not I64:
        target = dtype if sign == "signed" else UNSIGNED[dtype.size]
        return with_sign(convert(x, kind, target, mode, True, flush), "signed")
    single = jnp.asarray(x if kind is F32 else convert(x, kind, F32, VFRoundMode.CAST_RINT, False, flush))
    wrapped = convert(jnp.where(single > 0, single, 0), F32, I64, mode, False, flush)
    least = convert(single, F32, UNSIGNED[4], mode, True, flush)  # which also rounds a subnormal upwards
    chosen = select(single < 1, resized(least, I64, "unsigned"), wrapped)
    return select(single >= 2.0**64, halved(np.full(x.shape, -1, np.int64)), chosen)


def _convert(
    x: Any, *, round: str, sat: bool, sign: str, types: tuple[DType], dtype: DType, source: SourceLine, flush: bool
) -> Value:
    (kind,), mode = types, ROUNDINGS[round]
    if kind in WHOLE or kind is BIT:
        return _from_integer(x, dtype, mode, sat, sign, flush)
    if dtype in WHOLE:
        return _to_integer(lax.stop_gradient(x), kind, dtype, mode, sign, flush)
    if kind not in FLOATS or dtype not in FLOATS:
        x = refuse_gradient(f"it converts {kind} to {dtype}", source, x)
    result = convert(x, kind, dtype, mode, False, flush)
    if not sat or kind not in FLOATS:
        return result
    is_finite = FORMATS[kind].magnitude(to_bits(x)) < FORMATS[kind].infinity
    return select(is_finite, convert(x, kind, dtype, mode, True, flush), result)


def _resizing(name: str, sign: str) -> ThreadOp:
    def meaning(x: Value, *, dtype: DType) -> Value:
        return resized(x, dtype, sign)

    return ThreadOp(f"arith.{name}", "T>R", (BIT, *WHOLE), meaning, "none", results=(BIT, *WHOLE))


def _as_in_c(name: str, types: tuple[DType, ...], results: tuple[DType, ...]) -> ThreadOp:
    def meaning(x: Value, *, types: tuple[DType], dtype: DType, source: SourceLine, flush: bool) -> Value:
        sign, mode = "unsigned" if "ui" in name else "signed", "z" if dtype in WHOLE else "r"
        return _convert(x, round=mode, sat=False, sign=sign, types=types, dtype=dtype, source=source, flush=flush)

    return ThreadOp(f"arith.{name}", "T>R", types, meaning, results=results)


FAMILY = (
    ThreadOp("arith.constant", ">R", ANY, _constant, "none", options=("bits",)),
    *(_resizing(name, "unsigned" if name == "extui" else "signed") for name in ("extsi", "extui", "trunci")),
    *(_as_in_c(name, (BIT, *WHOLE), FLOATS) for name in ("sitofp", "uitofp")),
    *(_as_in_c(name, FLOATS, WHOLE) for name in ("fptosi", "fptoui")),
    *(_as_in_c(name, FLOATS, FLOATS) for name in ("extf", "truncf")),
    ThreadOp("arith.bitcast", "T>R", (*STORED, *NIBBLES), same_bits, "none", results=(*STORED, *NIBBLES)),
    ThreadOp("pto.convert", "T>R", CONVERTED, _convert, options=("round", "sat", "sign"), results=CONVERTED),
)
