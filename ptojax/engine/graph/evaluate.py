"""Runs a plan on JAX values."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.engine.graph.canvas import Valid, deposit, extract
from ptojax.engine.graph.plan import Input, Node, Piece, Plan, Read, Size, View
from ptojax.isa.regions import ceil_div
from ptojax.numerics.bits import (
    Value,
    broadcast,
    corner,
    delivered,
    dtype_of,
    fit,
    keep,
    poison,
    rearrange,
    refuse_gradient,
    reinterpret,
)
from ptojax.numerics.dtypes import DType


@partial(jax.jit, static_argnums=0)
def evaluate(plan: Plan, inputs: list[Value], sizes: Array) -> tuple[Value, ...]:
    graph = _Graph(plan.nodes, inputs, sizes)
    for node in plan.nodes:
        graph.compute(node)
    results = (rearrange(partial(jnp.reshape, shape=shape), graph.read(read, None)) for read, shape in plan.results)
    return tuple(map(delivered, results))


class _Graph:
    def __init__(self, nodes: tuple[Node, ...], inputs: list[Value], sizes: Array) -> None:
        self._nodes, self._inputs, self._sizes = nodes, inputs, sizes
        self._results: list[tuple[Value, ...]] = []

    def compute(self, node: Node) -> None:
        operands = [self._operand(read, node) for read in node.reads]
        if node.function is None:
            results = broadcast(operands[0], node.box) if isinstance(node.reads[0], Input) else operands[0]
        else:
            operands = refuse_gradient(node.refusal, node.source, operands) if node.refusal else operands
            results = node.function(*operands, *map(self._size, node.sizes))
        self._results.append(results if isinstance(results, tuple) else (results,))

    def read(self, read: Read, reader: Node | None) -> Value:
        view, pieces, unit, base = read
        if base is None:
            top, left = (ours - theirs for ours, theirs in zip(view.origin, pieces[0].view.origin, strict=True))
            return rearrange(lambda x: fit(x[top:, left:], view.box), self._value(pieces[0]))
        if isinstance(base, Input):
            canvas = reinterpret(_guarded(rearrange(jnp.ravel, self._inputs[base.position]), unit, reader), unit)
        else:
            canvas = poison((ceil_div(base, unit.size),), unit)
        for piece in pieces:
            value = _guarded(self._value(piece), unit, reader or self._nodes[piece.node])
            canvas = deposit(canvas, value, piece.view, unit, self._valid(piece.view))
        return extract(canvas, view, unit)

    def _operand(self, read: Read | Input, node: Node) -> Value:
        if isinstance(read, Input):
            return self._inputs[read.position]
        value, valid = self.read(read, node), self._valid(read.view)
        return keep(corner(value.shape, *valid), value) if valid and node.function else value

    def _value(self, piece: Piece) -> Value:
        return self._results[piece.node][piece.result]

    def _valid(self, view: View) -> Valid:
        return view.valid and (self._size(view.valid[0]), self._size(view.valid[1]))

    def _size(self, size: Size | int) -> Any:
        return self._sizes[size.position] if isinstance(size, Size) else size


def _guarded(value: Value, unit: DType, reader: Node | None) -> Value:
    """`value`, about to be taken as `unit`."""
    if reader and value.dtype != unit.numpy and dtype_of(value).is_float:
        reason = f"it takes bytes written as {dtype_of(value)} as another type"
        value = (
            lax.stop_gradient(value) if reader.is_piecewise_constant else refuse_gradient(reason, reader.source, value)
        )
    return value
