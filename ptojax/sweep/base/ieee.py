"""IEEE 754 formats, with their arithmetic worked out on bit patterns in integers."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax


class Binary(NamedTuple):
    """An IEEE 754 format of at most 32 bits. Its methods take and give int32 bit patterns."""

    exponent_bits: int
    fraction_bits: int

    @property
    def sign_bit(self) -> int:
        return self.exponent_bits + self.fraction_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def infinity(self) -> int:
        return (1 << self.exponent_bits) - 1 << self.fraction_bits

    @property
    def nan(self) -> int:
        return self.infinity | 1 << self.fraction_bits - 1

    def split(self, bits: Array) -> tuple[Array, Array]:
        """Sign and magnitude."""
        return bits >> self.sign_bit & 1, bits & (1 << self.sign_bit) - 1

    def unpack(self, magnitude: Array) -> tuple[Array, Array]:
        """Integers such that the finite number is `digits * 2**scale`."""
        exponent = jnp.maximum(magnitude >> self.fraction_bits, 1)
        return magnitude - (exponent - 1 << self.fraction_bits), exponent - self.bias - self.fraction_bits

    def pack(self, digits: Array, scale: Array) -> Array:
        """The magnitude nearest to `digits * 2**scale`, ties to even. `digits` is below 2**30."""
        exponent = jnp.maximum(31 - lax.clz(digits) + scale + self.bias, 1)
        excess = exponent - self.bias - self.fraction_bits - scale
        drop = jnp.clip(excess, 1, 31)
        rounded = digits + ((1 << drop - 1) - 1) + (digits >> drop & 1) >> drop
        kept = jnp.where(excess > 0, rounded, digits << jnp.clip(-excess, 0, 31))
        finite = (exponent - 1 << self.fraction_bits) + kept
        return jnp.where(digits == 0, 0, jnp.where(exponent > 2 * self.bias, self.infinity, finite))

    def multiply(self, a: Array, b: Array) -> Array:
        (a_sign, a), (b_sign, b) = self.split(a), self.split(b)
        big, small = jnp.maximum(a, b), jnp.minimum(a, b)
        (a, a_scale), (b, b_scale) = self.unpack(a), self.unpack(b)
        digits, scale = (a * b, 0) if self.fraction_bits < 15 else _long_product(a, b)
        magnitude = jnp.where(big == self.infinity, big, self.pack(digits, a_scale + b_scale + scale))
        invalid = (big > self.infinity) | ((big == self.infinity) & (small == 0))
        return jnp.where(invalid, self.nan, (a_sign ^ b_sign) << self.sign_bit | magnitude)

    def distance(self, a: Array, b: Array) -> Array:
        """`|a - b|`."""
        (a_sign, a), (b_sign, b) = self.split(a), self.split(b)
        big, small, cancels = jnp.maximum(a, b), jnp.minimum(a, b), a_sign == b_sign
        (big_digits, scale), (small_digits, small_scale) = self.unpack(big), self.unpack(small)
        guard, gap = 4, jnp.minimum(scale - small_scale, 30)
        aligned = small_digits << guard >> gap
        aligned |= aligned << gap != small_digits << guard
        total = (big_digits << guard) + jnp.where(cancels, -aligned, aligned)
        magnitude = jnp.where(big == self.infinity, big, self.pack(total, scale - guard))
        return jnp.where((big > self.infinity) | (cancels & (small == self.infinity)), self.nan, magnitude)


HALF, SINGLE = Binary(5, 10), Binary(8, 23)


def _long_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The top 30 bits of a product of 24-bit integers, the last of them set if any below it is, and their scale."""
    a_shift, b_shift = lax.clz(a) - 8, lax.clz(b) - 8
    a, b = a << a_shift, b << b_shift
    low = (a & 0xFFF) * (b & 0xFFF)
    middle = (a >> 12) * (b & 0xFFF) + (a & 0xFFF) * (b >> 12) + (low >> 12)
    inexact = (middle & 0x3F) | (low & 0xFFF) != 0
    return ((a >> 12) * (b >> 12) << 6) + (middle >> 6) | inexact, 18 - a_shift - b_shift
