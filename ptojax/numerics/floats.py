"""IEEE float operations, rounded once, on bit patterns.

XLA flushes subnormals, fuses neighbouring operations and picks NaNs freely. So arithmetic runs in a wider type where
nothing is subnormal, and results leave as integers with one NaN, which the optimiser cannot see through.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.numerics.dtypes import BF16, F16, F32, FLOATS, UNSIGNED, DType

_cast = lax.bitcast_convert_type


@dataclass(frozen=True)
class Format:
    """A float type's landmarks, as unsigned integers of its width."""

    sign: np.unsignedinteger[Any]
    infinity: np.unsignedinteger[Any]
    nan: np.unsignedinteger[Any]

    def magnitude(self, bits: Array) -> Array:
        return bits & ~self.sign

    def is_nan(self, bits: Array) -> Array:
        return self.magnitude(bits) > self.infinity

    def is_positive(self, bits: Array) -> Array:
        """`x > 0`: true for subnormals, false for NaN."""
        return bits - 1 < self.infinity

    def canonical(self, bits: Array) -> Array:
        return jnp.where(self.is_nan(bits), self.nan, bits)

    def flushed(self, bits: Array) -> Array:
        """Subnormals become zero of their sign."""
        return jnp.where(bits & self.infinity == 0, bits & self.sign, bits)

    def saturated(self, bits: Array) -> Array:
        """Infinity becomes the largest number of its sign, and NaN becomes zero."""
        return jnp.where(self.is_nan(bits), 0, bits - (self.magnitude(bits) == self.infinity))

    def order(self, bits: Array) -> Array:
        """An integer that compares as the number does. Both zeros give 0."""
        magnitude = self.magnitude(bits).astype(jnp.int32)
        return jnp.where(bits >= self.sign, -magnitude, magnitude)

    def from_rank(self, rank: Array) -> Array:
        """The bits that have this `rank`."""
        unsigned = self.sign.dtype
        return jnp.where(rank < 0, (~rank).astype(unsigned) | self.sign, rank.astype(unsigned))

    def rank(self, bits: Array) -> Array:
        """As `order`, but with -0 below +0."""
        signed = _cast(bits, np.dtype(f"int{8 * bits.dtype.itemsize}")).astype(jnp.int32)
        return signed ^ (signed >> 31) & int(~self.sign)


FORMATS = {x: Format(*np.array([-0.0, np.inf, np.nan], x.numpy).view(UNSIGNED[x.size].numpy)) for x in FLOATS}
_SINGLE = FORMATS[F32]


def rounded(operation: Callable[..., Array], dtype: DType, *operands: Array) -> Array:
    """The bits of `operation` (one of + - * /) on operands given as bits, rounded to nearest even."""
    if dtype is F16 and operation is jnp.divide:  # a GPU only approximates an f32 quotient
        quickly, surely = (partial(way, operation, dtype) for way in (_in_single, _in_double))
        single = lax.platform_dependent(*operands, cpu=quickly, default=surely)
    elif dtype is F16:  # as f32, no f16 operand or result is subnormal
        single = _in_single(operation, dtype, *operands)
    elif operation in (jnp.add, jnp.subtract):
        single = _sum(operation, *(to_single(bits, dtype) for bits in operands))
    elif operation is jnp.multiply:
        single = _product(*(to_single(bits, dtype) for bits in operands))
    elif operation is jnp.divide and dtype is F32:
        return _quotient(*operands)
    else:
        single = _in_double(operation, dtype, *operands)
    # Rounding again is harmless: each wider type has over twice the digits.
    return from_single(single, dtype)


def _in_single(operation: Callable[..., Array], dtype: DType, *operands: Array) -> Array:
    return _cast(operation(*(_cast(to_single(bits, dtype), jnp.float32) for bits in operands)), jnp.uint32)


def _in_double(operation: Callable[..., Array], dtype: DType, *operands: Array) -> Array:
    with jax.enable_x64(True):
        return from_double(operation(*(to_double(bits, dtype) for bits in operands)))


def _product(a: Array, b: Array) -> Array:
    """An f32 product. Only the lesser operand needs care: if the greater is subnormal too, the result is zero."""
    sizes = _SINGLE.magnitude(a), _SINGLE.magnitude(b)
    greater, lesser = jnp.maximum(*sizes), jnp.minimum(*sizes)
    with jax.enable_x64(True):
        size = from_double(_cast(greater, jnp.float32).astype(jnp.float64) * to_double(lesser, F32))
    return size | (a ^ b) & _SINGLE.sign


def _sum(operation: Callable[..., Array], a: Array, b: Array) -> Array:
    """An f32 sum or difference in 32-bit lanes, which are twice as fast as f64.

    Subnormals matter only if both operands are below 2^-100. Those are added in units of the least subnormal.
    """
    are_tiny = jnp.maximum(_SINGLE.magnitude(a), _SINGLE.magnitude(b)) < 27 << 23

    def scaled(bits: Array) -> Array:
        in_units = jnp.where(_is_subnormal(bits), _counted(bits), bits + (149 << 23))
        return _cast(jnp.where(are_tiny, in_units, bits), jnp.float32)

    total = _cast(operation(scaled(a), scaled(b)), jnp.uint32)
    size = _SINGLE.magnitude(total)
    # Below 2^23 units, adding 2^23 leaves the count in the fraction.
    subnormal = _cast(_cast(size, jnp.float32) + 2.0**23, jnp.uint32) - (150 << 23) | total & _SINGLE.sign
    return jnp.where(are_tiny, jnp.where(size < 150 << 23, subnormal, total - (149 << 23)), total)


def _quotient(a: Array, b: Array) -> Array:
    """An f32 quotient. Its special cases are told from the operands, as XLA would store one that is read twice."""
    top, bottom = _SINGLE.magnitude(a), _SINGLE.magnitude(b)
    is_nan = _SINGLE.is_nan(a) | _SINGLE.is_nan(b) | (top == bottom) & ((top == 0) | (top == _SINGLE.infinity))
    with jax.enable_x64(True):
        x, y = to_double(top, F32), to_double(bottom, F32)
        # A subnormal is counted in units of the least. Adding 2^23 rounds the count, and leaves it in the fraction.
        is_tiny = x < y * 2.0**-126
        total = x / jnp.where(is_tiny, y * 2.0**-149, y) + jnp.where(is_tiny, np.float64(2.0**23), np.float64(0))
        size = _cast(total.astype(jnp.float32), jnp.uint32) - jnp.where(is_tiny, np.uint32(150 << 23), np.uint32(0))
    return jnp.where(is_nan, _SINGLE.nan, size | (a ^ b) & _SINGLE.sign)


def _is_subnormal(bits: Array) -> Array:
    return bits & _SINGLE.infinity == 0


def _counted(bits: Array) -> Array:
    """An f32 subnormal times 2^149, which is its bits read as an integer."""
    return _cast(_cast(_SINGLE.magnitude(bits), jnp.int32).astype(jnp.float32), jnp.uint32) | bits & _SINGLE.sign


def computed_once(bits: Array) -> Array:
    """The same bits, which XLA will store rather than work out again for each reader.

    It never repeats a division. This one is by 1, which only the code generator notices, so it costs nothing.
    """
    return lax.div(bits, (bits | 1) & 1)


def opaque(dtype: DType, *operands: Array) -> list[Array]:
    """Operands, as bits, that XLA cannot recognise as constant or broadcast, since each now depends on them all.

    It would drop an added zero, and divide by multiplying with a reciprocal. If one is NaN, they all become so.
    """
    form, hidden = FORMATS[dtype], lax.optimization_barrier(jnp.broadcast_arrays(*operands))
    has_nan = reduce(jnp.logical_or, map(form.is_nan, hidden))
    return [jnp.where(has_nan, form.nan, bits) for bits in hidden]


def to_single(bits: Array, dtype: DType) -> Array:
    """The f32 bits of the same number."""
    if dtype is F16:
        return _cast(_cast(bits, jnp.float16).astype(jnp.float32), jnp.uint32)
    return bits.astype(jnp.uint32) << 8 * (4 - dtype.size)


def from_single(bits: Array, dtype: DType) -> Array:
    """Round f32 bits to `dtype`, ties to even."""
    if dtype is F16:
        return FORMATS[F16].canonical(_cast(_cast(bits, jnp.float32).astype(jnp.float16), jnp.uint16))
    bits = _SINGLE.canonical(bits)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(jnp.uint16) if dtype is BF16 else bits


def to_double(bits: Array, dtype: DType) -> Array:
    """The same number as an f64. Call it with 64-bit types on."""
    bits = to_single(bits, dtype)
    if dtype is F16:  # the select keeps LLVM from merging the two conversions into one that is not vectorised
        return _cast(_SINGLE.canonical(bits), jnp.float32).astype(jnp.float64)
    subnormal = _is_subnormal(bits)
    single = _cast(jnp.where(subnormal, _counted(bits), bits), jnp.float32)
    return single.astype(jnp.float64) * jnp.where(subnormal, np.float64(2.0**-149), np.float64(1))


def from_double(double: Array) -> Array:
    """The bits of the nearest f32. Call it with 64-bit types on."""
    bits = _cast(double.astype(jnp.float32), jnp.uint32)
    # The last place of 2^-97 is 2^-149, so adding it rounds to a subnormal and leaves its bits at the bottom.
    subnormal = _cast(abs(double) + 2.0**-97, jnp.uint64).astype(jnp.uint32)
    return jnp.where(_is_subnormal(bits), subnormal | bits & _SINGLE.sign, bits)
