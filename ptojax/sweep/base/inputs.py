"""Inputs, made on the device by hashing (seed, case, operand, lane). A case is the same in whatever chunk it runs."""

from math import prod

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.numerics.dtypes import BF16, F8E4M3, F8E5M2, F8E8M0, F16, F32, INTEGERS, UNSIGNED, DType
from ptojax.sweep.base.arrays import Words
from ptojax.sweep.base.ieee import HALF, SINGLE, Binary

_GOLDEN_RATIO = np.uint32(0x9E3779B9)
_FORMATS = {F16: HALF, BF16: Binary(8, 7), F32: SINGLE, F8E4M3: Binary(4, 3), F8E5M2: Binary(5, 2)}


def mix(x: Array) -> Array:
    """A bijection on 32 bits, with the constants of MurmurHash3's finaliser."""
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


def noise(seed: Array, case: Array, stream: int, shape: tuple[int, ...]) -> Array:
    key = mix(mix(mix(seed) + case) + np.uint32(stream + 1) * np.uint32(0x10001))
    lanes = jnp.arange(prod(shape), dtype=jnp.uint32).reshape(shape)
    # The key enters twice, so that no case is a shifted copy of another.
    return mix((lanes * _GOLDEN_RATIO + key) ^ mix(key))


def _floats(form: Binary, random: Array, dice: Array) -> Array:
    """Exponent and fraction take their edge values independently, which gives both zeros, subnormals, limits,
    infinities and NaNs. Numbers near 1 with short fractions give exact results, ties and cancellation."""
    word = np.uint16 if random.itemsize == 2 else np.uint32
    top, ones = word(2 * form.bias + 1), word((1 << form.fraction_bits) - 1)
    exponent, fraction = random >> form.fraction_bits & top, random & ones
    edge = (dice & 1) | -(dice >> 1 & 1) & top - 1  # 0, 1, top - 1 or top
    exponent = jnp.where(dice & 8 == 0, jnp.where(dice & 4 == 0, edge, exponent), form.bias - 3 + (exponent & 7))
    edge = -(dice >> 4 & 1) & (-(dice >> 7 & 1) & ones | 1)  # 0, 1 or all ones
    fraction = jnp.where(dice & 96 == 0, edge, jnp.where(dice & 112 == 32, fraction & ~(ones >> 3), fraction))
    sign: Array = random & word(1 << form.sign_bit)
    return sign | exponent << form.fraction_bits | fraction


def _word(random: Array, dice: Array, bits: int = 32) -> Array:
    """Zero, the limits and small numbers. As halves of a 64-bit integer, they also give borrows across bit 32."""
    # In arithmetic, as LLVM makes branches of a chain of selects, which it then does not vectorise.
    edge = -(dice & 1) ^ (dice & 2) << bits - 2
    return jnp.where(dice & 4 == 0, edge, jnp.where(dice & 3 == 0, random & 3, random))


def generate(seed: Array, case: Array, operand: int, dtype: DType, shape: tuple[int, ...]) -> Words:
    first, second, third = (noise(seed, case, 3 * operand + stream, shape) for stream in range(3))
    if dtype.size == 8:
        return _word(first, third), _word(second, third >> 8)
    first, dice = (first, second) if dtype.size == 4 else (x.astype(jnp.uint16) for x in (first, first >> 16))
    if dtype in _FORMATS:
        first = _floats(_FORMATS[dtype], first, dice)
    elif dtype in INTEGERS:
        # Numbers up to twice the width serve as shift counts and powers.
        first = jnp.where(dice & 7 == 5, first & 2 * dtype.bits - 1, _word(first, dice, dtype.bits))
    return (first.astype(UNSIGNED[dtype.size].numpy),)


def generate_mostly_tame(seed: Array, case: Array, operand: int, dtype: DType, shape: tuple[int, ...]) -> Words:
    """For results that depend on many elements, nearly all of which would otherwise be NaN.

    Of four cases, one is as `generate` makes it, one keeps a 64th of those floats, and two have only numbers near 1.
    """
    wild = generate(seed, case, operand, dtype, shape)
    random = noise(seed, case, 3 * operand + 2, shape)
    if dtype is F8E8M0:
        tame = 124 + (random & 7)
    elif form := _FORMATS.get(dtype):
        exponent = form.bias - 2 + (random >> form.fraction_bits & 3)
        tame = random & np.uint32(1 << form.sign_bit | (1 << form.fraction_bits) - 1) | exponent << form.fraction_bits
    else:
        return wild
    is_wild = (case % 4 == 0) | ((case % 4 == 2) & (random >> 25 & 63 == 0))
    return (jnp.where(is_wild, wild[0], tame.astype(wild[0].dtype)),)


def indices(seed: Array, case: Array, operand: int, dtype: DType, shape: tuple[int, ...], choices: range) -> Words:
    chosen = noise(seed, case, 3 * operand, shape) % np.uint32(len(choices)) * np.uint32(choices.step)
    return (chosen, jnp.zeros_like(chosen)) if dtype.size == 8 else (chosen.astype(UNSIGNED[dtype.size].numpy),)


def finite(words: Words, dtype: DType) -> Words:
    """Infinities and NaNs become numbers of the next lower exponent."""
    if not dtype.is_float:
        return words
    form = _FORMATS.get(dtype, Binary(8, 0))
    return (jnp.where(words[0] & form.infinity == form.infinity, words[0] ^ 1 << form.fraction_bits, words[0]),)
