"""Scalar arithmetic. Constants follow Python, as the vendor's parser does; run-time values follow its generated C."""

import ast
import operator
import struct
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import BOOL, stored_as
from ptojax.isa.vf.integers import OPERATORS, Expr, Runtime
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import BF16, F16, F32, DType
from ptojax.numerics.host import is_traced, to_scalar
from ptojax.trace.blame import STEERED_BY_TRACER

MAX_BITS = 1 << 16
INTEGERS = frozenset({int, Runtime})
SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_IN_PYTHON = OPERATORS | {"/": operator.truediv, "//": operator.floordiv, "%": operator.mod}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_SHORT_FLOATS = {F16.numpy, BF16.numpy}
_NUMBERS: tuple[Any, ...] = (int, float, np.generic, np.ndarray, jax.Array)


def is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return not isinstance(value, (Runtime, np.generic, np.ndarray, jax.Array))


def exact(number: float | np.generic) -> tuple[Any, Any]:
    """A key that tells 0.0 from -0.0 and 1 from 1.0 and True, and under which a NaN equals itself."""
    if isinstance(number, np.generic):
        return number.dtype, number.tobytes()
    return type(number), struct.pack("d", number) if isinstance(number, float) else number


def at_run_time(value: Any) -> Any:
    """`value` as the vendor's compiler sees it once it can no longer fold it."""
    if isinstance(value, int):
        return Runtime(value)
    return np.float32(value) if isinstance(value, float) else value


def converted(value: Any, dtype: DType) -> Any:
    """`value` as C converts it: a float loses its fraction, and an integer its high bits."""
    if not isinstance(value, _NUMBERS) or np.shape(value):
        raise PtoError(f"expected a number, not {describe(value)}")
    if dtype.is_float and isinstance(value, int) and value.bit_length() <= 64:
        value = _rounded_to_odd(value, 53 if dtype is F32 else 24)
    if dtype is F32 and isinstance(value, np.generic) and value.dtype in _SHORT_FLOATS:
        return value.astype(np.float32)  # by way of a Python float, a signalling NaN would change
    if dtype.is_float or is_traced(value):
        return to_scalar("the value", value, stored_as(dtype))[()]
    if dtype is BOOL:
        return Runtime(bool(value))
    if not isinstance(value, int) and not np.isfinite(np.float64(value)):
        raise PtoError(f"{value} cannot become {dtype}")
    lowest = int(np.iinfo(dtype.numpy).min)
    return Runtime((int(value) - lowest) % 2**dtype.bits + lowest)


def _rounded_to_odd(value: int, bits: int) -> float:
    """Rounding this further gives what rounding `value` at once would."""
    dropped = max(value.bit_length() - bits, 0)
    return float((value >> dropped | bool(value & (1 << dropped) - 1)) << dropped)


def compute(op: str, a: Any, b: Any) -> Any:
    if (type(a) is Runtime or type(b) is Runtime) and op != "/" and isinstance(a, int) and isinstance(b, int):
        return on_integers(op, a, b)
    if not (isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS)):
        if op in ("==", "!=") or (op in ("+", "*") and isinstance(a, tuple)):
            return _IN_PYTHON[op](a, b)
        raise PtoError(f"{op} is not supported between {describe(a)} and {describe(b)}")
    if op == "<<" and isinstance(b, int) and b > 127:
        raise PtoError(f"a shift by {b} bits is not supported")
    if is_constant(a) and is_constant(b):
        if op == "*" and isinstance(a, int) and isinstance(b, int):
            _check_bits(a.bit_length() + b.bit_length())
        return _IN_PYTHON[op](a, b)
    if any(is_traced(x) and x.dtype.kind in "iub" for x in (a, b)):
        raise PtoError(f"{STEERED_BY_TRACER}, and a traced integer can only be passed to a vf operation as it is")
    if op not in ("+", "-", "*", "/", "//", "%", "min", "max", *COMPARISONS):
        raise PtoError(f"{op} is not supported on floats")
    if op in ("min", "max") and is_traced(a, b):
        return jnp.where(b < a if op == "min" else b > a, b, a)
    with np.errstate(all="ignore"):
        if op in ("min", "max") and isinstance(a, np.generic) and type(a) is type(b) and a.dtype in _SHORT_FLOATS:
            return (min if op == "min" else max)(a, b, key=np.float32)  # one of the two, so that a NaN keeps its bits
        result = _IN_PYTHON[op](*(x if isinstance(x, jax.Array) else np.float32(x) for x in (a, b)))
        if isinstance(result, np.bool_):
            return Runtime(result)
        # Of two 16-bit floats, the result has the first one's type.
        is_short = op not in COMPARISONS and all(getattr(x, "dtype", None) in _SHORT_FLOATS for x in (a, b))
        return result.astype(a.dtype) if is_short else result


def absolute(value: Any) -> Any:
    if isinstance(value, Expr):
        return Expr("max", (value, Expr("-", (0, value))))
    if isinstance(value, int):
        return abs(value) if is_constant(value) else on_integers("+", abs(value), 0)
    return abs(_float(value))


def rounded(value: Any, upwards: bool) -> Any:
    """A float stays one, of its own type."""
    if isinstance(value, int | Expr):
        return int(value) if isinstance(value, bool) else value
    library: Any = jnp if is_traced(value) else np
    whole = (library.ceil if upwards else library.floor)(_float(value))
    return float(whole) if isinstance(value, float) else whole


def quotient_upwards(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return -(-a // b) if is_constant((a, b)) else on_integers("+", -(-a // b), 0)
    if not isinstance(a, Expr) and not isinstance(b, Expr):
        return compute("*", compute("//", compute("*", a, -1), b), -1)
    if not all(isinstance(x, int | Expr) for x in (a, b)):
        raise PtoError(f"only integers combine with a loop counter, not {describe(a)} and {describe(b)}")
    both = tuple(x if isinstance(x, Expr) else int(x) for x in (a, b))
    rest = Expr("%", both)  # the quotient is truncated, so it lacks one if this has the divisor's sign
    return Expr(
        "+", (Expr("//", both), Expr("if", (Expr(">", (both[1], 0)), Expr(">", (rest, 0)), Expr("<", (rest, 0)))))
    )


def _float(value: Any) -> Any:
    if not isinstance(value, _NUMBERS) or np.shape(value):
        raise PtoError(f"expected a number, not {describe(value)}")
    if is_traced(value) and value.dtype.kind in "iub":
        raise PtoError(STEERED_BY_TRACER)
    return value


def power(a: int | float, b: int | float) -> Any:
    if isinstance(a, int):
        _check_bits(a.bit_length() * b)
    return a**b


def _check_bits(bits: float) -> None:
    if bits > MAX_BITS:
        raise PtoError(f"a constant would have over {MAX_BITS} bits, the limit")


def on_integers(op: str, a: int, b: int) -> Runtime:
    if op in ("<<", ">>") and not 0 <= b < 64:
        raise PtoError(f"a shift by {b} bits is not supported")
    result = (_IN_PYTHON if a >= 0 <= b else OPERATORS)[op](a, b)
    return Runtime(result if -(2**63) <= result < 2**63 else (result + 2**63) % 2**64 - 2**63)
