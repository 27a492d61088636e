"""Float arithmetic and functions."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.isa.simt.record import CostClass, ThreadOp
from ptojax.numerics import elements, functions
from ptojax.numerics.bits import Value, dtype_of, from_bits, select, to_bits
from ptojax.numerics.dtypes import FLOATS
from ptojax.numerics.elementary import FORMULAS
from ptojax.numerics.elements import CmpMode
from ptojax.numerics.floats import FORMATS
from ptojax.numerics.formats import VFRoundMode

PREDICATES = ("false", "true", "ord", "uno", *(x + mode.lower() for x in "ou" for mode in CmpMode))
_WHOLE_NUMBERS = {
    "pto.ceil": VFRoundMode.CAST_CEIL,
    "pto.floor": VFRoundMode.CAST_FLOOR,
    "pto.rint": VFRoundMode.CAST_RINT,
    "pto.round": VFRoundMode.CAST_ROUND,
    "math.trunc": VFRoundMode.CAST_TRUNC,
}
_IN_MATH = "tan asin acos atan sinh cosh tanh asinh acosh atanh exp2 expm1 log2 log10 log1p cbrt erf erfc atan2"
_DIALECTS = dict.fromkeys(("sin", "cos"), "pto") | dict.fromkeys(_IN_MATH.split(), "math")


def _is_nan(x: Array) -> Array:
    return FORMATS[dtype_of(x)].is_nan(to_bits(x))


def extreme(a: Any, b: Any, *, is_max: bool, flush: bool) -> Value:
    """Of any type. A number beats NaN."""
    if dtype_of(a).is_float:
        a, b = select(_is_nan(a), b, a), select(_is_nan(b), a, b)
    return (elements.maximum if is_max else elements.minimum)(a, b, flush=flush)


def _compare(a: Array, b: Array, *, predicate: str, flush: bool) -> Array:
    has_nan = _is_nan(a) | _is_nan(b)
    if predicate in ("false", "true"):
        return jnp.full_like(has_nan, predicate == "true")
    if predicate in ("ord", "uno"):
        return has_nan == (predicate == "uno")
    return jnp.where(has_nan, predicate[0] == "u", elements.compare(a, b, CmpMode(predicate[1:].upper()), flush=flush))


def _copy_sign(x: Array, sign: Array, *, flush: bool) -> Array:
    form = FORMATS[dtype_of(x)]
    bits = form.magnitude(to_bits(x)) | to_bits(sign) & form.sign
    return from_bits(bits, jnp.where(bits == to_bits(x), x, -x))


def _next_after(x: Array, towards: Array, *, flush: bool) -> Array:
    """As the vendor's hardware test has it: a zero keeps its sign against the other, and NaN has all its bits set."""
    form, bits, other = FORMATS[dtype_of(x)], to_bits(x), to_bits(towards)
    grows = (form.order(other) > form.order(bits)) == (bits < form.sign)
    stepped = jnp.where(form.magnitude(bits) == 0, other & form.sign | 1, jnp.where(grows, bits + 1, bits - 1))
    stepped = jnp.where(form.order(bits) == form.order(other), bits, stepped)
    return from_bits(jnp.where(_is_nan(x) | _is_nan(towards), ~form.sign, stepped), x)


def _op(name: str, arity: int, function: Callable[..., Value], cost: CostClass = "simple", **options: Any) -> ThreadOp:
    def meaning(*operands: Array, flush: bool) -> Value:
        return function(*operands, flush=flush, **options)

    return ThreadOp(name, f"{'T' * arity}>T", FLOATS, meaning, cost)


FAMILY = (
    _op("arith.addf", 2, elements.add),
    _op("arith.subf", 2, elements.subtract),
    _op("arith.mulf", 2, elements.multiply),
    _op("arith.divf", 2, elements.divide, "function"),
    _op("arith.remf", 2, elements.remainder, "function", floors=False),
    _op("arith.negf", 1, elements.negate),
    _op("arith.maximumf", 2, elements.maximum),
    _op("arith.minimumf", 2, elements.minimum),
    *(
        _op(name, 2, extreme, is_max="max" in name)
        for name in ("pto.fmax", "pto.fmin", "arith.maxnumf", "arith.minnumf")
    ),
    ThreadOp("arith.cmpf", "TT>b", FLOATS, _compare, options=("predicate",)),
    _op("pto.absf", 1, elements.absolute),
    _op("pto.fma", 3, functions.multiply_add),
    _op("pto.sqrt", 1, functions.sqrt, "function"),
    _op("pto.exp", 1, functions.exp, "function"),
    _op("pto.log", 1, functions.log, "function"),
    _op("pto.pow", 2, functions.power, "function"),
    _op("math.rsqrt", 1, functions.rsqrt, "function"),
    _op("math.copysign", 2, _copy_sign),
    _op("ptojax.nextafter", 2, _next_after),
    *(_op(name, 1, functions.integral, round_mode=mode) for name, mode in _WHOLE_NUMBERS.items()),
    *(
        _op(f"{_DIALECTS.get(name, 'ptojax')}.{name}", arity, functions.rounded_once, "function", formula=x)
        for arity, formulas in FORMULAS.items()
        for name, x in formulas.items()
    ),
)
