"""Converting between element types. A 4-bit value takes a byte here; `pack_nibbles` joins them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.numerics import int64
from ptojax.numerics.bits import Value, dtype_of, from_bits, to_bits
from ptojax.numerics.dtypes import BF16, F8E8M0, F32, FLOATS, HIF8, I4, INTEGERS, DType
from ptojax.numerics.elements import operand_bits, result_bits
from ptojax.numerics.floats import FORMATS, from_single, to_double, to_single
from ptojax.numerics.formats import VFRoundMode, encode, encode_hif8, to_whole, values_of

WHOLE_NUMBERS = (*INTEGERS, I4)


def convert(value: Value, source: DType, target: DType, mode: VFRoundMode, saturate: bool, flush: bool) -> Value:
    """Between f16, bf16 and f32, gradients pass straight through."""
    if F8E8M0 in (source, target):
        assert isinstance(value, Array)
        return _from_scale(to_bits(value)) if source is F8E8M0 else _to_scale(to_bits(value))
    if source in FLOATS and target in FLOATS and source is not target and mode is VFRoundMode.CAST_RINT:
        rounded = nearest(value, target, flush)  # in 32-bit lanes, which are several times as fast
        assert isinstance(rounded, Array)
        return from_bits(FORMATS[target].saturated(to_bits(rounded)), rounded) if saturate else rounded
    with jax.enable_x64(True):
        if source in WHOLE_NUMBERS:
            whole = _widened(value, source)
            if target in WHOLE_NUMBERS:
                return _narrowed(jnp.clip(whole, *_limits(target)) if saturate else whole, target)
            double = _nearest_odd_double(whole)
        else:
            assert isinstance(value, Array)
            double = decoded(to_bits(value), source, flush)
            if target in WHOLE_NUMBERS:
                return _narrowed(_whole(double, target, mode, saturate), target)
        if target is HIF8:
            assert isinstance(value, Array)
            return encode_hif8(double, _threshold(value) if mode is VFRoundMode.CAST_HYBRID else None, saturate)
        bits = encode(double, target, mode, saturate or target.bits == 4)
    bits = FORMATS[target].flushed(bits) if flush and target in FLOATS else bits
    if source in FLOATS and target in FLOATS:
        assert isinstance(value, Array)
        return from_bits(bits, value.astype(target.numpy))
    return lax.bitcast_convert_type(bits, target.numpy)


def nearest(value: Value, target: DType, flush: bool) -> Value:
    """A number as the nearest of another type, ties to even."""
    source = dtype_of(value)
    if source is target:
        return value
    if not (isinstance(value, Array) and source in FLOATS and target in FLOATS):
        return convert(value, source, target, VFRoundMode.CAST_RINT, False, flush)
    bits = from_single(to_single(operand_bits(value, flush), source), target)
    return from_bits(result_bits(bits, target, flush), value.astype(target.numpy))


def pack_nibbles(codes: Array) -> Array:
    """Two to a byte, the first in the low half."""
    return codes[..., 0::2] | codes[..., 1::2] << 4


def unpack_nibbles(packed: Array) -> Array:
    return jnp.stack([packed & 15, packed >> 4], axis=-1).reshape(*packed.shape[:-1], -1)


def _limits(dtype: DType) -> tuple[int, int]:
    return (-8, 7) if dtype is I4 else (np.iinfo(dtype.numpy).min, min(np.iinfo(dtype.numpy).max, 2**63 - 1))


def _widened(value: Value, dtype: DType) -> Array:
    whole = int64.joined(value).astype(jnp.int64)
    return (whole ^ 8) - 8 if dtype is I4 else whole


def _narrowed(whole: Array, dtype: DType) -> Value:
    return int64.halved((whole & 15 if dtype is I4 else whole).astype(dtype.numpy))


def _nearest_odd_double(whole: Array) -> Array:
    """Where an f64 cannot hold the low bits, one bit remembers them, so that rounding again is right."""
    coarse = whole & ~0x7FF | jnp.where(whole & 0x7FF != 0, 0x800, 0)
    return jnp.where((whole >= 2**53) | (whole < -(2**53)), coarse, whole).astype(jnp.float64)


def decoded(bits: Array, dtype: DType, flush: bool) -> Array:
    """A float's bits as an f64. Call it with 64-bit types on."""
    if dtype in FLOATS:
        return to_double(FORMATS[dtype].flushed(bits) if flush else bits, dtype)
    return to_double(jnp.asarray(values_of(dtype).view(np.uint32))[bits], F32)


def _whole(x: Array, dtype: DType, mode: VFRoundMode, saturate: bool) -> Array:
    """Out of range, a number keeps its low bits unless it saturates. Infinity always does, and NaN is zero."""
    (least, most), whole = _limits(dtype), to_whole(jnp.where(jnp.isnan(x), 0, x), mode)
    low_bits = lax.rem(abs(whole), jnp.full_like(whole, 2.0**64)).astype(jnp.uint64).astype(jnp.int64)
    stops = jnp.isinf(x) | saturate
    wrapped = jnp.where(whole < 0, -low_bits, low_bits)
    return jnp.where(stops & (whole >= float(most)), most, jnp.where(stops & (whole <= float(least)), least, wrapped))


def _threshold(x: Array) -> Array:
    """Hybrid rounding draws its threshold from the source's own last bits."""
    bits = to_bits(x).astype(jnp.int64)
    return (bits & 0x3FFF) * 2.0**-14 if x.dtype == F32.numpy else (bits & 1) * 0.5 + 0.25


def _from_scale(codes: Array) -> Array:
    bits = jnp.where(codes == 255, FORMATS[BF16].nan, jnp.maximum(codes.astype(jnp.uint16) << 7, 0x40))
    return lax.bitcast_convert_type(bits, BF16.numpy)


def _to_scale(bits: Array) -> Array:
    exponent = jnp.where(FORMATS[BF16].is_nan(bits), 255, jnp.minimum(bits >> 7 & 255, 254))
    return lax.bitcast_convert_type(exponent.astype(jnp.uint8), F8E8M0.numpy)
