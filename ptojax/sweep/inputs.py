"""Inputs, made on the device by hashing (seed, case, operand, lane). A case is the same in whatever chunk it runs."""

from math import prod
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.numerics.dtypes import F16, F32, UNSIGNED, DType
from ptojax.sweep.reference import HALF, SINGLE, Binary

Words: TypeAlias = tuple[Array, ...]
"""An array as unsigned bit patterns, low word first. Only 64-bit types take two."""

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


def _mix(x: Array) -> Array:
    """A bijection on 32 bits, with the constants of MurmurHash3's finaliser."""
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


def _noise(seed: Array, case: Array, stream: int, shape: tuple[int, ...]) -> Array:
    key = _mix(_mix(_mix(seed) + case) + np.uint32(stream + 1) * np.uint32(0x10001))
    lanes = jnp.arange(prod(shape), dtype=jnp.uint32).reshape(shape)
    # The key enters twice, so that no case is a shifted copy of another.
    return _mix((lanes * _GOLDEN_RATIO + key) ^ _mix(key))


def _pick(choice: Array, otherwise: Array, *options: Any) -> Array:
    """`options[choice]`, or `otherwise` past their end."""
    for number, option in enumerate(options):
        otherwise = jnp.where(choice == number, np.uint32(option) if isinstance(option, int) else option, otherwise)
    return otherwise


def _floats(form: Binary, noise: Array, dice: Array) -> Array:
    """Exponent and fraction take their edge values independently, which gives both zeros, subnormals, limits,
    infinities and NaNs. Numbers near 1 with short fractions give exact results, ties and cancellation."""
    top, ones = 2 * form.bias + 1, (1 << form.fraction_bits) - 1
    exponent, fraction = noise >> form.fraction_bits & top, noise & ones
    near_one = form.bias - 3 + (exponent & 7)
    exponent = _pick(dice & 15, jnp.where(dice & 8 == 0, exponent, near_one), 0, 1, top - 1, top)
    fraction = _pick(
        dice >> 4 & 7, fraction, 0, jnp.where(dice & 128 == 0, np.uint32(1), ones), fraction & ~(ones >> 3) & ones
    )
    return noise & np.uint32(1 << form.sign_bit) | exponent << form.fraction_bits | fraction


def _word(noise: Array, dice: Array) -> Array:
    """As halves of an integer, these give zero, the limits, and borrows across bit 32."""
    return _pick(dice & 7, noise, 0, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, noise & 3)


def generate(seed: Array, case: Array, operand: int, dtype: DType, shape: tuple[int, ...]) -> Words:
    first, second, third = (_noise(seed, case, 3 * operand + stream, shape) for stream in range(3))
    if dtype.size == 8:
        return _word(first, third), _word(second, third >> 8)
    bits = (
        _floats(HALF, first, first >> 16) if dtype is F16 else _floats(SINGLE, first, second) if dtype is F32 else first
    )
    return (bits.astype(UNSIGNED[dtype.size].numpy),)
