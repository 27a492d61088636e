"""The `arith` dialect, and a core's place in its launch.

An integer is a Python int, signed and wrapped to its type's width.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler, Shortcut, Step, describe
from ptojax.frontends.asm.tree import Bits, Item, Name, Op, Word, shown
from ptojax.frontends.asm.types import INDEX, PackedType, ScalarType
from ptojax.isa.regions import ceil_div
from ptojax.isa.vf.integers import OPERATORS
from ptojax.numerics import elements, functions
from ptojax.numerics.dtypes import FLOATS, I16, UNSIGNED, DType
from ptojax.numerics.host import is_traced, to_scalar

_BOOLEAN = ScalarType("i1", 1, None)


class Counts:
    """A `vector<4xi16>`, which a merge fills. It is kept in a tile."""

    tile: Any = None


def wrapped(number: int, bits: int) -> int:
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def as_element(name: str, number: Any, dtype: DType) -> Any:
    """A scalar operand. Integers have no sign of their own here, and a hexadecimal float is its bits."""
    if isinstance(number, int) and (isinstance(number, Bits) or not dtype.is_float):
        if not -(1 << 63) <= number < (1 << 8 * dtype.size if isinstance(number, Bits) else 1 << 64):
            raise PtoError(f"{name} cannot be {number:#x}, which {dtype} does not hold")
        return np.array(number % (1 << 8 * dtype.size), UNSIGNED[dtype.size].numpy).view(dtype.numpy)
    return to_scalar(name, number, dtype)


def typed(name: str, number: Any, kind: ScalarType) -> Any:
    """A constant or an argument as a value of `kind`."""
    if kind.is_float:
        if kind.dtype is None:
            raise PtoError(f"scalars of type {kind.name} are not supported")
        return as_element(name, number, kind.dtype)[()]
    if isinstance(number, np.ndarray | np.generic | jax.Array) and number.shape == () and number.dtype.kind in "iub":
        if is_traced(number):
            return number
        number = int(number)
    if not isinstance(number, int):
        raise PtoError(
            f"{name} must be an integer, not {number if isinstance(number, float | str) else describe(number)}"
        )
    if not -(1 << kind.bits - 1) <= number < 1 << kind.bits:
        raise PtoError(f"{name} cannot be {number}, which {kind.name} does not hold")
    return wrapped(int(number), kind.bits)


def _scalar_type(op: Op) -> ScalarType:
    return op.last_type(ScalarType, "a scalar type")


def _constant(frame: Frame, op: Op) -> Any:
    (literal,) = op.inputs(1)
    if isinstance(literal, Word) and literal.startswith("dense<") and op.types == [PackedType(I16, 4)]:
        return Counts()
    return typed("the constant", literal, _BOOLEAN if isinstance(literal, bool) else _scalar_type(op))


_SIGNED: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "divsi": OPERATORS["//"],
    "remsi": OPERATORS["%"],
    "floordivsi": operator.floordiv,
    "ceildivsi": ceil_div,
    "maxsi": max,
    "minsi": min,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
}
_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "divui": operator.floordiv,
    "remui": operator.mod,
    "ceildivui": ceil_div,
    "maxui": max,
    "minui": min,
    "shrui": operator.rshift,
}


def _of_integers(function: Callable[[int, int], int], is_signed: bool, frame: Frame, op: Op) -> int:
    items = [item for item in op.operands if not (isinstance(item, Word) and item.startswith("overflow<"))]
    if len(items) != 2:
        raise PtoError(f"{op.name} takes 2 operands, not {len(items)}")
    (a, b), bits = frame.integers(items), _scalar_type(op).bits
    if (b == 0 and ("div" in op.name or "rem" in op.name)) or (".sh" in op.name and not 0 <= b < bits):
        raise PtoError(f"{op.name} of {a} and {b} is not defined")
    return wrapped(function(a, b) if is_signed else function(a % (1 << bits), b % (1 << bits)), bits)


def _predicate(op: Op, word: Item, prefixes: str) -> Callable[[Any, Any], Any]:
    name = str(word)[-2:]
    if name not in ("eq", "ne", "lt", "le", "gt", "ge") or str(word)[:-2] not in ("", *prefixes):
        raise PtoError(f"{op.name} has no predicate {shown(word)}")
    return getattr(operator, name)  # type: ignore[no-any-return]


def _compare_integers(frame: Frame, op: Op) -> int:
    word, *items = op.inputs(3)
    (a, b), modulus = frame.integers(items), 1 << _scalar_type(op).bits
    return -int(_predicate(op, word, "su")(*((a % modulus, b % modulus) if str(word)[:1] == "u" else (a, b))))


def _float(frame: Frame, item: Item) -> Any:
    value = frame.value(item)
    if not any(getattr(value, "dtype", None) == dtype.numpy for dtype in FLOATS) or not hasattr(value, "ndim"):
        raise PtoError(f"{shown(item)} must be a float, not {describe(value)}")
    return value


def _compare_floats(frame: Frame, op: Op) -> int:
    word, *items = op.inputs(3)
    a, b = (float(_float(frame, item)) for item in items)
    holds = _predicate(op, word, "ou")(a, b)
    return -int(str(word)[:1] == "u" if math.isnan(a) or math.isnan(b) else holds)


def _of_floats(function: Callable[..., Any], count: int, frame: Frame, op: Op) -> Any:
    items = [item for item in op.operands if not (isinstance(item, Word) and item.startswith("fastmath<"))]
    if len(items) != count:
        raise PtoError(f"{op.name} takes {count} operands, not {len(items)}")
    values = [jnp.asarray(typed(shown(item), _float(frame, item), _scalar_type(op))) for item in items]
    if is_traced(values):
        return function(*values, flush=False)
    with jax.ensure_compile_time_eval():
        return np.asarray(function(*values, flush=False))[()]


def _convert(frame: Frame, op: Op) -> Any:
    (item,), source, target = op.inputs(1), [INDEX, *op.types][-1], _scalar_type(op)
    if not isinstance(source, ScalarType):
        raise PtoError(f"{op.name} converts only scalars")
    if op.name == "arith.bitcast" and source.is_float != target.is_float and source.bits == target.bits:
        if source.is_float:
            return int(np.asarray(_float(frame, item)).view(f"int{source.bits}"))
        return typed(shown(item), Bits(frame.integer(item) % (1 << source.bits)), target)
    if source.is_float and not target.is_float:
        if not math.isfinite(number := float(_float(frame, item))):
            raise PtoError(f"{op.name} of {number} is not defined")
        return typed(shown(item), int(number), target)
    if source.is_float:
        return typed(shown(item), _float(frame, item), target)
    whole = frame.integer(item) % (1 << source.bits) if "ui" in op.name else frame.integer(item)
    return typed(shown(item), float(whole), target) if target.is_float else wrapped(int(whole), target.bits)


def _select(frame: Frame, op: Op) -> Any:
    condition, first, second = op.inputs(3)
    return frame.value(first if frame.integer(condition) else second)


def _reinterpret(frame: Frame, op: Op) -> Any:
    """Between integers that differ only in whether they have a sign."""
    return wrapped(int(frame.integer(op.inputs(1)[0])), _scalar_type(op).bits)


def _quick_constant(op: Op, handler: Handler) -> Step | None:
    known: list[Any] = []

    def step(frame: Frame, op: Op, args: list[Any]) -> Any:
        if not known:
            known.append(handler(frame, op))
        return known[0]

    return step if all(isinstance(item, int | float) for item in op.operands) and not op.groups else None


def _quick_arithmetic(function: Callable[[int, int], int], op: Op, handler: Handler) -> Step | None:
    """For operands and results from 0 up to the type's largest, where signs and wrapping play no part."""
    if not (kind := _integer_type(op)) or len(op.operands) != 2 or not op.has_only_names():
        return None
    end = 1 << kind.bits - 1
    least, most = int("div" in op.name or "rem" in op.name), kind.bits if ".sh" in op.name else end

    def step(frame: Frame, op: Op, args: list[Any]) -> Any:
        a, b = args
        if type(a) is type(b) is int and 0 <= a < end and least <= b < most and 0 <= (c := function(a, b)) < end:
            return c
        return handler(frame, op)

    return step


def _quick_comparison(op: Op, handler: Handler) -> Step | None:
    if not (kind := _integer_type(op)) or [type(x) for x in op.operands] != [Word, Name, Name]:
        return None
    if op.operands[0] not in _PREDICATES or len(list(op.uses())) != 2:
        return None
    end, holds = 1 << kind.bits - 1, _predicate(op, op.operands[0], "su")

    def step(frame: Frame, op: Op, args: list[Any]) -> Any:
        a, b = args
        return -holds(a, b) if type(a) is type(b) is int and 0 <= a < end and 0 <= b < end else handler(frame, op)

    return step


def _quick_cast(op: Op, handler: Handler) -> Step | None:
    source, target = [INDEX, *op.types][-1], _integer_type(op)
    if not target or not isinstance(source, ScalarType) or source.is_float:
        return None
    end = 1 << min(source.bits, target.bits) - 1

    def step(frame: Frame, op: Op, args: list[Any]) -> Any:
        return args[0] if type(args[0]) is int and 0 <= args[0] < end else handler(frame, op)

    return step if len(op.operands) == 1 and op.has_only_names() else None


def _integer_type(op: Op) -> ScalarType | None:
    """That of the result, if the operation is written in the usual way."""
    kind = [None, *(op.result_types or op.types)][-1]
    return kind if isinstance(kind, ScalarType) and not kind.is_float and not op.groups else None


_PREDICATES = ("eq", "ne", *(sign + order for sign in "su" for order in ("lt", "le", "gt", "ge")))
SHORTCUTS: dict[str, Shortcut] = {
    "arith.constant": _quick_constant,
    "arith.cmpi": _quick_comparison,
    **{f"arith.{name}": partial(_quick_arithmetic, function) for name, function in (_SIGNED | _UNSIGNED).items()},
    **{f"arith.{name}": _quick_cast for name in ("index_cast", "index_castui", "extsi", "extui", "trunci")},
}
_CONVERSIONS = "index_cast index_castui extsi extui trunci sitofp uitofp fptosi fptoui extf truncf bitcast"
_FLOAT_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "arith.addf": (elements.add, 2),
    "arith.subf": (elements.subtract, 2),
    "arith.mulf": (elements.multiply, 2),
    "arith.divf": (elements.divide, 2),
    "arith.maximumf": (elements.maximum, 2),
    "arith.minimumf": (elements.minimum, 2),
    "arith.negf": (elements.negate, 1),
    "math.absf": (elements.absolute, 1),
    "math.sqrt": (functions.sqrt, 1),
}
HANDLERS: dict[str, Handler] = {
    "arith.constant": _constant,
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.select": _select,
    "builtin.unrealized_conversion_cast": _reinterpret,
    **{f"arith.{name}": partial(_of_integers, function, True) for name, function in _SIGNED.items()},
    **{f"arith.{name}": partial(_of_integers, function, False) for name, function in _UNSIGNED.items()},
    **{f"arith.{name}": _convert for name in _CONVERSIONS.split()},
    **{name: partial(_of_floats, *how) for name, how in _FLOAT_FUNCTIONS.items()},
}
QUERIES: dict[str, Handler] = {
    "get_block_idx": lambda frame, op: frame.builder.core_id.block,
    "get_block_num": lambda frame, op: frame.builder.blocks,
    "get_subblock_idx": lambda frame, op: frame.builder.core_id.sub_block,
    "get_subblock_num": lambda frame, op: 2 if frame.builder.core_id.kind == "vector" else 1,
}
