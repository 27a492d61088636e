"""Runs a plan on JAX values."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.engine.graph.canvas import Valid, corner, deposit, extract, fit
from ptojax.engine.graph.plan import Input, Node, Piece, Plan, Read, Size, View
from ptojax.isa.operands import ceil_div
from ptojax.numerics.bits import Value, broadcast, keep, poison, rearrange, refuse_gradient, reinterpret
from ptojax.numerics.dtypes import U8, DType


@partial(jax.jit, static_argnums=0)
def evaluate(plan: Plan, inputs: list[Value], sizes: Array) -> tuple[Value, ...]:
    graph = _Graph(inputs, sizes)
    for node in plan.nodes:
        graph.compute(node)
    return tuple(rearrange(partial(jnp.reshape, shape=shape), graph.read(read, None)) for read, shape in plan.results)


class _Graph:
    def __init__(self, inputs: list[Value], sizes: Array) -> None:
        self._inputs, self._sizes = inputs, sizes
        self._results: list[tuple[Value, ...]] = []

    def compute(self, node: Node) -> None:
        operands = [self._operand(read, node) for read in node.reads]
        if node.function is None:
            results = broadcast(operands[0], node.box) if isinstance(node.reads[0], Input) else operands[0]
        else:
            results = node.function(*operands, *map(self._size, node.sizes))
        self._results.append(results if isinstance(results, tuple) else (results,))

    def read(self, read: Read, reader: Node | None) -> Value:
        view, pieces, base = read
        if base is None:
            return rearrange(partial(fit, box=view.box), self._value(pieces[0]))
        unit = view.dtype if all(piece.view.dtype is view.dtype for piece in pieces) else U8
        if isinstance(base, Input):
            canvas = rearrange(jnp.ravel, self._inputs[base.position])
        else:
            canvas = poison((ceil_div(base, unit.size),), unit)
        for piece in pieces:
            valid = self._valid(piece.view, piece.view.dtype.size // unit.size)
            value = self._value(piece) if unit is piece.view.dtype else self._bytes(piece, view.dtype, reader)
            canvas = rearrange(partial(deposit, view=piece.view, valid=valid), canvas, value)
        return reinterpret(rearrange(partial(extract, view=view), canvas), view.dtype)

    def _operand(self, read: Read | Input, node: Node) -> Value:
        if isinstance(read, Input):
            return self._inputs[read.position]
        value, valid = self.read(read, node), self._valid(read.view)
        return keep(corner(value.shape, valid), value) if valid and node.function else value

    def _value(self, piece: Piece) -> Value:
        return self._results[piece.node][piece.result]

    def _bytes(self, piece: Piece, wanted: DType, reader: Node | None) -> Value:
        assert reader, "a tensor has one type"
        value, dtype = self._value(piece), piece.view.dtype
        if reader.is_piecewise_constant:
            value = lax.stop_gradient(value)
        elif dtype.is_float:
            mixed = "among bytes written as another type" if dtype is wanted else f"as {wanted}"
            value = refuse_gradient(f"it reads bytes written as {dtype} {mixed}", reader.source, value)
        return reinterpret(value, U8)

    def _valid(self, view: View, scale: int = 1) -> Valid:
        return view.valid and (self._size(view.valid[0]), scale * self._size(view.valid[1]))

    def _size(self, size: Size | int) -> Any:
        return self._sizes[size.position] if isinstance(size, Size) else size
