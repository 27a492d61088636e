"""The integers of a vector function that depend on its loops: expressions, and what they evaluate to."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import lax

from ptojax.errors import PtoError


class Runtime(int):
    """An integer that the vendor's compiler would not know. Compiled code takes it as an operand."""


@dataclass(frozen=True)
class Expr:
    """An operator of `OPERATORS`, `if` or `unsigned`, with its operands. Without any, it is the name of a variable.

    `unsigned` gives its operand, which must not be negative.
    """

    op: str
    operands: tuple["Integer", ...] = ()

    @cached_property
    def height(self) -> int:
        return 1 + max((x.height for x in self.operands if isinstance(x, Expr)), default=0)

    @cached_property
    def terms(self) -> int:
        return sum(x.terms if isinstance(x, Expr) else 1 for x in self.operands) or 1


Integer: TypeAlias = Expr | int
ZERO = Expr("+", (0, 0))
"""As an operand, it is part of the program, where a plain number would become a parameter."""


def variables_of(expr: Integer) -> set[str]:
    if not isinstance(expr, Expr):
        return set()
    return set[str]().union(*map(variables_of, expr.operands)) if expr.operands else {expr.op}


def quotient(a: int, b: int) -> int:
    """As in C: towards zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": quotient,
    "%": lambda a, b: a - b * quotient(a, b),
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "min": min,
    "max": max,
}
_ON_DEVICE: dict[str, Any] = {**OPERATORS, "//": lax.div, "%": lax.rem, "min": jnp.minimum, "max": jnp.maximum}


def on_host(expr: Integer, variables: Mapping[str, int]) -> int:
    """The exact value. It raises wherever `on_device` would give another."""
    if not isinstance(expr, Expr):
        value = expr
    elif not expr.operands:
        if expr.op not in variables:
            raise PtoError(f"{expr.op} is read before anything has been assigned to it")
        value = variables[expr.op]
    elif expr.op == "if":
        value = on_host(expr.operands[1 if on_host(expr.operands[0], variables) else 2], variables)
    elif expr.op == "unsigned":
        if (value := on_host(expr.operands[0], variables)) < 0:
            raise PtoError(
                f"{value} is taken as unsigned, so it does not fit in 32 bits with a sign, as integers here must"
            )
    else:
        a, b = on_host(expr.operands[0], variables), on_host(expr.operands[1], variables)
        if (b == 0 and expr.op in ("//", "%")) or (expr.op in ("<<", ">>") and not 0 <= b < 32):
            raise PtoError(f"{a} {expr.op} {b} is not defined")
        value = OPERATORS[expr.op](a, b)
    if not -(2**31) <= value < 2**31:
        raise PtoError(f"{value} does not fit in 32 bits, as addresses and loop-dependent integers must")
    return value


def on_device(expr: Integer, variables: Mapping[str, Any]) -> Any:
    """An int32 array, or an `int` if every variable in it is one."""
    if not isinstance(expr, Expr):
        return expr
    if not expr.operands:
        return variables[expr.op]
    operands = [on_device(operand, variables) for operand in expr.operands]
    if expr.op == "unsigned":
        return operands[0]
    if expr.op != "if" and all(isinstance(x, int) for x in operands) and (operands[1] or expr.op not in ("//", "%")):
        return int(OPERATORS[expr.op](*operands))
    arrays = [jnp.asarray(x, jnp.int32) for x in operands]
    return jnp.where(arrays[0] != 0, *arrays[1:]) if expr.op == "if" else _ON_DEVICE[expr.op](*arrays).astype(jnp.int32)
