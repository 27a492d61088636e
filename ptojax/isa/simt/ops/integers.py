"""Integer arithmetic, which wraps, and choosing between two values."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ptojax.isa.simt.record import ANY, BIT, WHOLE, CostClass, ThreadOp
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, select
from ptojax.numerics.dtypes import I32, I64
from ptojax.numerics.elements import CmpMode
from ptojax.numerics.int64 import Int64Pair, on_integers

PREDICATES = ("eq", "ne", *(sign + mode for sign in "su" for mode in ("lt", "le", "gt", "ge")))
SIGNS = ("signed", "unsigned")


def with_sign(x: Value, sign: str) -> Value:
    """The same bits, which arithmetic will take as `sign` says. A float or an i1 stays as it is."""
    if isinstance(x, Int64Pair):
        return Int64Pair(x.low, x.high, sign == "signed")
    return x.astype(f"{'u' * (sign != 'signed')}int{8 * x.dtype.itemsize}") if x.dtype.kind in "iu" else x


def as_sign(function: Callable[..., Value], sign: str, *operands: Value, **options: Any) -> Value:
    return with_sign(function(*(with_sign(x, sign) for x in operands), **options), "signed")


def _binary(
    name: str, function: Callable[..., Value], sign: str = "signed", cost: CostClass = "simple", **options: Any
) -> ThreadOp:
    def meaning(a: Value, b: Value) -> Value:
        return as_sign(function, sign, a, b, flush=False, **options)

    return ThreadOp(f"arith.{name}", "TT>T", WHOLE, meaning, cost)


def _rounded_quotient(a: Value, b: Value, *, upwards: bool, flush: bool) -> Value:
    def quotient(a: Array, b: Array) -> Array:
        is_short = (lax.rem(a, b) != 0) & (((a < 0) == (b < 0)) == upwards)
        whole, step = lax.div(a, b), is_short.astype(a.dtype)
        return jnp.where(b == 0, ~b, whole + step if upwards else whole - step)

    return on_integers(quotient, a, b)


def _compare(a: Value, b: Value, *, predicate: str) -> Array:
    sign = "unsigned" if predicate[0] == "u" else "signed"
    if a.dtype == BIT.numpy and sign == "signed":  # with a sign, true is -1
        a, b = b, a
    return elements.compare(with_sign(a, sign), with_sign(b, sign), CmpMode(predicate[-2:].upper()), flush=False)


def _high_half(a: Array, b: Array) -> Array:
    """From the products of half words, none of which overflows."""
    half = 4 * a.dtype.itemsize
    (a0, a1), (b0, b1) = ((x & (1 << half) - 1, x >> half) for x in (a, b))
    middle = a1 * b0 + lax.shift_right_logical(a0 * b0, jnp.full_like(a, half))
    return a1 * b1 + (middle >> half) + (a0 * b1 + (middle & (1 << half) - 1) >> half)


def _multiply_high(a: Value, b: Value, *, sign: str) -> Value:
    return as_sign(lambda a, b: on_integers(_high_half, a, b), sign, a, b)


def _multiply_wide(a: Array, b: Array, *, sign: str) -> Value:
    return Int64Pair((a * b).astype(jnp.uint32), jnp.asarray(_multiply_high(a, b, sign=sign)).astype(jnp.uint32))


def _permute_bytes(high: Array, low: Array, selector: Array) -> Array:
    """Three bits of each of the selector's first four nibbles number a byte, from the lowest of `low`."""
    result = jnp.zeros_like(low)
    for position in range(4):
        chosen = selector >> 4 * position & 7
        result |= (jnp.where(chosen < 4, low, high) >> 8 * (chosen & 3) & 0xFF) << 8 * position
    return result


def _reversed_bits(x: Array) -> Array:
    bits = 8 * x.dtype.itemsize
    for span in (1 << level for level in range(bits.bit_length() - 1)):
        low = (2**bits - 1) // (2**span + 1)  # the lower half of each stretch of twice `span` bits
        x = (x & low) << span | x >> span & low
    return x


FAMILY = (
    _binary("addi", elements.add),
    _binary("subi", elements.subtract),
    _binary("muli", elements.multiply),
    *(
        op
        for sign in SIGNS
        for op in (
            _binary(f"div{sign[0]}i", elements.divide, sign, "function"),
            _binary(f"ceildiv{sign[0]}i", _rounded_quotient, sign, "function", upwards=True),
            _binary(f"rem{sign[0]}i", elements.remainder, sign, "function", floors=False),
            _binary(f"shr{sign[0]}i", elements.shift, sign, is_left=False),
            _binary(f"min{sign[0]}i", elements.minimum, sign),
            _binary(f"max{sign[0]}i", elements.maximum, sign),
        )
    ),
    _binary("floordivsi", _rounded_quotient, cost="function", upwards=False),
    _binary("shli", elements.shift, is_left=True),
    ThreadOp("arith.andi", "TT>T", (BIT, *WHOLE), lambda a, b: on_integers(jnp.bitwise_and, a, b)),
    ThreadOp("arith.ori", "TT>T", (BIT, *WHOLE), lambda a, b: on_integers(jnp.bitwise_or, a, b)),
    ThreadOp("arith.xori", "TT>T", (BIT, *WHOLE), lambda a, b: on_integers(jnp.bitwise_xor, a, b)),
    ThreadOp("arith.cmpi", "TT>b", (BIT, *WHOLE), _compare, options=("predicate",)),
    ThreadOp("arith.select", "bTT>T", ANY, select),
    ThreadOp("math.absi", "T>T", WHOLE, lambda x: elements.absolute(x, flush=False)),
    ThreadOp("math.ctpop", "T>T", WHOLE, lambda x: on_integers(lax.population_count, x)),
    ThreadOp("math.ctlz", "T>T", WHOLE, lambda x: on_integers(lax.clz, x)),
    ThreadOp("math.cttz", "T>T", WHOLE, lambda x: on_integers(lambda x: lax.population_count(~x & x - 1), x)),
    ThreadOp("ptojax.brev", "T>T", WHOLE, lambda x: on_integers(_reversed_bits, x)),
    ThreadOp("pto.mulhi", "TT>T", (I32, I64), _multiply_high, options=("sign",)),
    ThreadOp("pto.mul_i32toi64", "ww>l", (), _multiply_wide, options=("sign",)),
    ThreadOp("pto.prmt", "www>w", (), _permute_bytes),
)
