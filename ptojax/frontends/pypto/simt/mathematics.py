"""The scalar functions of `pl.simt`. Each takes the thread's `Arithmetic` first."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import BOOL, data_type
from ptojax.frontends.pypto.simt.numbers import Arithmetic, Number, sign_of, type_of
from ptojax.isa.simt.ops import OPS
from ptojax.numerics.dtypes import F32, I32, I64, U32, U64, UNSIGNED
from ptojax.numerics.elementary import FORMULAS

_Function: TypeAlias = Callable[..., Number]
_SAME_NAMES = {"sqrt", "rsqrt", "exp", "log", "pow", "fma", "floor", "ceil", "trunc", "copysign", "nextafter", "brev"}
_SAME_NAMES.update(*FORMULAS.values())
_OPERATIONS = {short: name for name in OPS if (short := name.partition(".")[2]) in _SAME_NAMES}
_OPERATIONS |= {"fmod": "arith.remf", "max_nan": "arith.maximumf", "min_nan": "arith.minimumf", "mul_hi": "pto.mulhi"}


def _plain(name: str) -> _Function:
    forms: dict[int, _Function] = {
        1: lambda thread, value, /: thread.applied(name, value),
        2: lambda thread, lhs, rhs, /: thread.applied(name, lhs, rhs),
        3: lambda thread, x, y, z, /: thread.applied(name, x, y, z),
        4: lambda thread, x, y, z, w, /: thread.applied(name, x, y, z, w),
    }
    return forms[OPS[name].arity]


def _rounding(name: str) -> _Function:
    def rounded(thread: Arithmetic, value: Any, /, *, dtype: Any = None) -> Number:
        whole = thread.applied(f"pto.{name}", value)
        return whole if dtype is None else thread.cast(whole, data_type("dtype", dtype))

    return rounded


def _counting(name: str) -> _Function:
    return lambda thread, value, /: thread.cast(thread.applied(name, value), I32)


def _unordered(relation: str) -> _Function:
    return lambda thread, lhs, rhs, /: thread.applied("arith.cmpf", lhs, rhs, gives=BOOL, predicate=f"u{relation}")


def _classifying(predicate: str) -> _Function:
    """By how its magnitude compares with infinity."""
    return lambda thread, value, /: thread.applied(
        "arith.cmpf", thread.applied("pto.absf", value), math.inf, gives=BOOL, predicate=predicate
    )


def _averaging(carry: int) -> _Function:
    def average(thread: Arithmetic, lhs: Any, rhs: Any, /) -> Number:
        a, b = _words(thread, lhs, rhs)
        return thread.cast(thread.binary(">>", thread.binary("+", thread.binary("+", a, carry), b), 1), a.dtype)

    return average


def _words(thread: Arithmetic, *values: Any) -> list[Number]:
    numbers = thread.alike(*values)
    if numbers[0].dtype not in (I32, U32):
        raise PtoError(f"it takes i32 or u32, not {numbers[0].dtype}")
    return numbers


def signbit(thread: Arithmetic, value: Any, /) -> Number:
    if not (dtype := type_of(value)).is_float:
        raise PtoError(f"pl.simt.signbit takes a float, not {dtype}")
    return thread.cast(
        thread.binary(">>", thread.same_bits(thread.number(value), UNSIGNED[dtype.size]), dtype.bits - 1), I32
    )


def ilogb(thread: Arithmetic, value: Any, /) -> Number:
    """Zero and NaN give the least i32, and infinity the greatest."""
    exponent = thread.applied("ptojax.logb", value)
    return thread.select(thread.binary("==", exponent, exponent), thread.cast(exponent, I32), -(2**31))


def ldexp(thread: Arithmetic, value: Any, exponent: Any, /) -> Number:
    return thread.cast(
        thread.applied("ptojax.scalbn", thread.cast(value, F32), thread.cast(exponent, F32)), type_of(value)
    )


def fdim(thread: Arithmetic, lhs: Any, rhs: Any, /) -> Number:
    is_above = thread.applied("arith.cmpf", lhs, rhs, gives=BOOL, predicate="ugt")
    return thread.select(is_above, thread.applied("arith.subf", lhs, rhs), 0)


def ffs(thread: Arithmetic, value: Any, /) -> Number:
    """The position of the lowest bit that is set, from 1, or else 0."""
    position = thread.cast(thread.binary("+", thread.applied("math.cttz", value), 1), I32)
    return thread.select(thread.cast(value, BOOL), position, 0)


def mul24(thread: Arithmetic, lhs: Any, rhs: Any, /) -> Number:
    a, b = (
        thread.binary(">>", thread.binary("<<", x, thread.cast(8, x.dtype)), thread.cast(8, x.dtype))
        for x in _words(thread, lhs, rhs)
    )
    return thread.binary("*", a, b)


def mul_i32_to_i64(thread: Arithmetic, lhs: Any, rhs: Any, /) -> Number:
    a, b = _words(thread, lhs, rhs)
    return thread.applied("pto.mul_i32toi64", a, b, gives=I64 if sign_of(a.dtype) == "signed" else U64)


def sad(thread: Arithmetic, lhs: Any, rhs: Any, addend: Any, /) -> Number:
    a, b = _words(thread, lhs, rhs)
    return thread.binary(
        "+",
        thread.cast(addend, U32),
        thread.cast(thread.binary("-", thread.binary("max", a, b), thread.binary("min", a, b)), U32),
    )


FUNCTIONS: dict[str, _Function] = {
    **{short: _plain(name) for short, name in _OPERATIONS.items()},
    **{function.__name__: function for function in (signbit, ilogb, ldexp, fdim, ffs, mul24, mul_i32_to_i64, sad)},
    **{name: _rounding(name) for name in ("rint", "round")},
    **{name: _classifying(x) for name, x in (("isnan", "uno"), ("isinf", "oeq"), ("isfinite", "olt"))},
    **{f"{relation}u": _unordered(relation) for relation in ("eq", "lt", "le", "gt", "ge")},
    "scalbn": ldexp,
    "popcount": _counting("math.ctpop"),
    "clz": _counting("math.ctlz"),
    "hadd": _averaging(0),
    "rhadd": _averaging(1),
    "abs": lambda thread, value, /: thread.absolute(thread.number(value)),
    "min": lambda thread, lhs, rhs, /: thread.binary("min", *thread.alike(lhs, rhs)),
    "max": lambda thread, lhs, rhs, /: thread.binary("max", *thread.alike(lhs, rhs)),
    "rcp": lambda thread, value, /: thread.applied("arith.divf", 1, value),
    "saturate": lambda thread, value, /: thread.applied("pto.fmin", thread.applied("pto.fmax", value, 0), 1),
    "fma_relu": lambda thread, x, y, z, /: thread.applied("arith.maximumf", thread.applied("pto.fma", x, y, z), 0),
    "byte_perm": lambda thread, lhs, rhs, selector, /: thread.applied(
        "pto.prmt", *(thread.cast(x, U32) for x in (rhs, lhs, selector))
    ),
}
