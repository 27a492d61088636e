"""The body of a fused call: computations that pass values to each other, free of addresses, valid sizes and scalars.

Values are unsigned bits. A copy leaves no mark on a body, so trips that differ only in their copies share one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ptojax.engine.step.actions import Function, Operand
from ptojax.engine.step.forwarding import Selection
from ptojax.isa.regions import Pair
from ptojax.numerics.bits import Value, broadcast, corner, fit, fitted, keep, rearrange, reinterpret
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.numerics.floats import computed_once


@dataclass(frozen=True, order=True)
class Input:
    """What is taken from memory. Only its valid corner means anything."""

    number: int
    size: int
    box: Pair


@dataclass(frozen=True)
class Constant:
    """A scalar operand, from the words of the trip."""

    first_word: int
    operand: Operand


@dataclass(frozen=True)
class Result:
    call: int
    position: int


class Move(NamedTuple):
    selection: Selection | None
    """None spreads a scalar over the box."""
    box: Pair


class Term(NamedTuple):
    """A value, as copies have rearranged it."""

    source: Input | Constant | Result
    moves: tuple[Move, ...] = ()


class Call(NamedTuple):
    """It takes two of the trip's sizes for the valid corner of each operand that is no scalar, and then its own."""

    function: Function
    operands: tuple[Term, ...]
    sizes: int


@dataclass(frozen=True, eq=False)
class Body:
    calls: tuple[Call, ...]

    @property
    def functions(self) -> list[Function]:
        return [call.function for call in self.calls]


body_of = lru_cache(maxsize=4096)(Body)


class Trip:
    """Runs a body, and then gives the value of any term."""

    def __init__(self, body: Body, inputs: Mapping[Input, Value], sizes: Sequence[Any], words: Array) -> None:
        self._values: dict[Input | Result, Value] = {**inputs}  # type: ignore[dict-item]
        self._sizes, self._words = iter(sizes), words
        self.has_failed: Any = False
        for number, call in enumerate(body.calls):
            self._values |= {Result(number, position): x for position, x in enumerate(self._results(call))}

    def value(self, term: Term) -> Value:
        source = term.source
        value = _constant(self._words, source) if isinstance(source, Constant) else self._values[source]
        for selection, box in term.moves:
            value = (
                rearrange(partial(_rows, selection=selection, box=box), value) if selection else broadcast(value, box)
            )
        return value

    def _results(self, call: Call) -> list[Value]:
        function = call.function
        operands = [
            retyped(self._operand(x), kind.dtype) for x, kind in zip(call.operands, function.operands, strict=True)
        ]
        computed = function.bound(*operands, *(next(self._sizes) for _ in range(call.sizes)))
        results = [*computed] if isinstance(computed, tuple) else [computed]
        self.has_failed |= function.can_fail and results.pop() != 0
        return [as_bits(x, *kind) for x, kind in zip(results, function.results, strict=True)]

    def _operand(self, term: Term) -> Value:
        value = self.value(term)
        if isinstance(term.source, Constant) and not term.moves:
            return value
        rows, columns = next(self._sizes), next(self._sizes)
        is_full = type(rows) is type(columns) is int and (rows, columns) == value.shape
        return value if is_full else keep(corner(value.shape, rows, columns), value)


def _rows(x: Array, selection: Selection, box: Pair) -> Array:
    (start, pitch, is_turned), (rows, columns) = selection, box[::-1] if selection.is_turned else box
    if pitch == x.shape[1] and (start % pitch == 0 or start % pitch + columns <= pitch):
        lines = x[start // pitch :, start % pitch :]
    else:
        lines = fit(x.ravel()[start:], (rows * pitch,)).reshape(rows, pitch)
    return fit(lines, (rows, columns)).T if is_turned else fit(lines, box)


def _constant(words: Array, constant: Constant) -> Value:
    (dtype, shape), words = constant.operand, words[constant.first_word :]
    word, count = UNSIGNED[dtype.size], prod(shape)
    bits = reinterpret(words[: 2 * count], word) if word.size == 8 else words[:count].astype(word.numpy)
    return rearrange(partial(jnp.reshape, shape=shape), bits)


def as_bits(value: Value, dtype: DType, box: tuple[int, ...]) -> Value:
    """XLA would otherwise work a result out again for each reader, and for each element that it is spread over."""
    bits = rearrange(computed_once, retyped(value, UNSIGNED[dtype.size]))
    return fitted(bits, box) if bits.shape else broadcast(bits, box)


def retyped(value: Value, dtype: DType) -> Value:
    if isinstance(value, Array):
        return reinterpret(value, dtype)
    return type(value)(value.low, value.high, signed=dtype.numpy.kind == "i")
