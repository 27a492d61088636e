"""The body of a fused call: steps that pass values to each other, free of addresses, valid sizes and scalars.

Values are unsigned bits. Each node gives one, in order, except that a call gives one for each result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import prod
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array

from ptojax.engine.step.actions import Function, Operand
from ptojax.engine.step.forwarding import Selection
from ptojax.isa.regions import Pair
from ptojax.numerics.bits import Value, broadcast, corner, fit, fitted, keep, rearrange, reinterpret
from ptojax.numerics.dtypes import UNSIGNED, DType


@dataclass(frozen=True)
class Input:
    """The next of the body's inputs. Only its valid corner means anything."""

    size: int
    box: Pair


@dataclass(frozen=True)
class Constant:
    """A scalar operand, from the words of the trip."""

    first_word: int
    operand: Operand


@dataclass(frozen=True)
class Fill:
    value: int
    box: Pair


@dataclass(frozen=True)
class Select:
    value: int
    selection: Selection
    box: Pair


@dataclass(frozen=True)
class Mask:
    """Zero outside the corner that two of the trip's sizes give."""

    value: int
    first_size: int


@dataclass(frozen=True)
class Call:
    function: Function
    values: tuple[int, ...]
    sizes: range


Node: TypeAlias = Input | Constant | Fill | Select | Mask | Call


@dataclass(frozen=True, eq=False)
class Body:
    nodes: tuple[Node, ...]
    inputs: tuple[Input, ...]
    functions: tuple[Function, ...]


@lru_cache(maxsize=4096)
def body_of(nodes: tuple[Node, ...]) -> Body:
    inputs = tuple(node for node in nodes if isinstance(node, Input))
    return Body(nodes, inputs, tuple(node.function for node in nodes if isinstance(node, Call)))


def evaluate(body: Body, inputs: Sequence[Value], sizes: Sequence[Any], words: Array) -> tuple[list[Value], Any]:
    """Every value, and whether a step has failed."""
    values, given, has_failed = list[Value](), iter(inputs), False
    for node in body.nodes:
        match node:
            case Input():
                values.append(next(given))
            case Constant(first, operand):
                values.append(_constant(words[first:], operand))
            case Fill(value, box):
                values.append(broadcast(values[value], box))
            case Select(value, selection, box):
                values.append(selected(values[value], selection, box))
            case Mask(value, first):
                values.append(_masked(values[value], sizes[first], sizes[first + 1]))
            case Call(function, operands, own):
                results = _call(function, [values[x] for x in operands], [sizes[x] for x in own])
                has_failed |= function.can_fail and results.pop() != 0
                values += (_as_bits(x, *kind) for x, kind in zip(results, function.results, strict=True))
    return values, has_failed


def selected(value: Value, selection: Selection, box: Pair) -> Value:
    return rearrange(partial(_rows, selection=selection, box=box), value)


def _rows(x: Array, selection: Selection, box: Pair) -> Array:
    (start, pitch, is_turned), (rows, columns) = selection, box[::-1] if selection.is_turned else box
    if pitch == x.shape[1] and (start % pitch == 0 or start % pitch + columns <= pitch):
        lines = x[start // pitch :, start % pitch :]
    else:
        lines = fit(x.ravel()[start:], (rows * pitch,)).reshape(rows, pitch)
    return fit(lines, (rows, columns)).T if is_turned else fit(lines, box)


def _constant(words: Array, operand: Operand) -> Value:
    size, count = operand.dtype.size, prod(operand.shape)
    bits = reinterpret(words[: 2 * count], UNSIGNED[8]) if size == 8 else words[:count].astype(UNSIGNED[size].numpy)
    return rearrange(partial(jnp.reshape, shape=operand.shape), bits)


def _masked(value: Value, rows: Any, columns: Any) -> Value:
    is_full = type(rows) is type(columns) is int and (rows, columns) == value.shape
    return value if is_full else keep(corner(value.shape, rows, columns), value)


def _call(function: Function, bits: list[Value], sizes: list[Any]) -> list[Any]:
    results = function.bound(
        *(_retyped(x, kind.dtype) for x, kind in zip(bits, function.operands, strict=True)), *sizes
    )
    return [*results] if isinstance(results, tuple) else [results]


def _as_bits(value: Value, dtype: DType, box: tuple[int, ...]) -> Value:
    bits = _retyped(value, UNSIGNED[dtype.size])
    return fitted(bits, box) if bits.shape else broadcast(bits, box)


def _retyped(value: Value, dtype: DType) -> Value:
    if isinstance(value, Array):
        return reinterpret(value, dtype)
    return type(value)(value.low, value.high, signed=dtype.numpy.kind == "i")
