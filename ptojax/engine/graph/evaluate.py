"""Runs a plan on JAX values."""

from collections import Counter
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.engine.graph.batches import Each, common, for_each, pick
from ptojax.engine.graph.canvas import Valid, deposit, extract
from ptojax.engine.graph.plan import Count, Group, Input, Numbers, Piece, Plan, Read, Size, View
from ptojax.engine.graph.short_rows import computed_flat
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
    sharing,
)
from ptojax.numerics.convert import nearest
from ptojax.numerics.dtypes import DType


@lru_cache(maxsize=256)  # JAX's own cache would keep thousands of programs, of megabytes each
def compiled(plan: Plan) -> Any:
    """A function from the plan's inputs and run-time sizes to its results."""
    return jax.jit(partial(_evaluate, plan))


def _evaluate(plan: Plan, inputs: list[Value], sizes: Array) -> tuple[Value, ...]:
    graph = _Graph(plan, inputs, sizes)
    for number, group in enumerate(plan.groups):
        graph.compute(number, group)
    results = (rearrange(partial(jnp.reshape, shape=shape), graph.final(read)) for read, shape in plan.results)
    return tuple(delivered(computed_flat(result)) for result in results)


class _Parts(NamedTuple):
    """What one operand is made from: the value itself, or the pieces of it that are yet to be put together."""

    values: list[Any]
    valids: list[Valid]
    """Of those pieces."""
    valid: Valid


class _Graph:
    def __init__(self, plan: Plan, inputs: list[Value], sizes: Array) -> None:
        self._groups, self._sizes, self._readers = plan.groups, sizes, _readers(plan)
        self._values: dict[Hashable, Callable[[], Value]] = {}
        for position, value in enumerate(inputs):
            self._keep(position, value)

    def compute(self, number: int, group: Group) -> None:
        operands = [self._parts(read, group) for read in group.reads]
        member = partial(_run_member, group, [*map(self._count, group.sizes)])
        for result, value in enumerate(for_each(member, operands, group.members)):
            self._keep((number, result), value)

    def final(self, read: Read) -> Value:
        return self._from_tensor(read, None) if read.canvas else _cut(self._picked(read.pieces[0]), read)

    def _keep(self, name: Hashable, value: Value) -> None:
        self._values[name] = sharing(value) if self._readers[name] > 2 else lambda: value

    def _parts(self, read: Read | Numbers, group: Group) -> _Parts:
        if isinstance(read, Numbers):
            values = [self._values[position]() for position in read.positions]
            if len(values) > 1:
                return _Parts([Each(rearrange(lambda *each: jnp.stack(each), *values))], [], None)
            return _Parts([Each(values[0]) if read.is_stacked else common(values[0], group.members)], [], None)
        valid = self._each_valid(read.view)
        if not isinstance(read.canvas, Input):
            valids = [self._each_valid(piece.view) for piece in read.pieces if read.canvas is not None]
            return _Parts([*map(self._each_value, read.pieces)], valids, valid)
        shifts = set(read.view.shifts)
        if len(shifts) > 1 or read.view.tiles:
            return _Parts([Each(self._from_tensor(read, group))], [], valid)
        # All members read one window, such as a table, which must not be copied for each.
        view = read.view._replace(base=shifts.pop(), shifts=(), wraps=True) if shifts else read.view
        return _Parts([common(self._from_tensor(read._replace(view=view), group), group.members)], [], valid)

    def _from_tensor(self, read: Read, reader: Group | None) -> Value:
        assert isinstance(read.canvas, Input)
        flat = rearrange(jnp.ravel, self._values[read.canvas.position]())
        canvas = reinterpret(_guarded(flat, read.unit, reader), read.unit)
        for piece in read.pieces:
            value = _guarded(self._picked(piece), read.unit, reader or self._groups[piece.group])
            canvas = deposit(canvas, value, piece.view, read.unit, self._valid(piece.view))
        return extract(canvas, read.view, read.unit)

    def _picked(self, piece: Piece) -> Value:
        return pick(self._values[piece.group, piece.result](), self._groups[piece.group].members, piece.members)

    def _each_value(self, piece: Piece) -> Value | Each:
        if len(set(piece.members)) > 1:
            return Each(self._picked(piece))
        return common(self._picked(piece._replace(members=piece.members[:1])), len(piece.members))

    def _each_valid(self, view: View) -> Any:
        return (valid := self._valid(view)) and tuple(Each(count) if np.ndim(count) else count for count in valid)

    def _valid(self, view: View) -> Valid:
        return view.valid and (self._count(view.valid[0]), self._count(view.valid[1]))

    def _count(self, count: Count) -> Any:
        if not isinstance(count, Size):
            return count if isinstance(count, int) else np.array(count, np.int32)
        first, members = count.position, count.members
        return self._sizes[first] if members == 1 else self._sizes[first : first + members]


def _readers(plan: Plan) -> Counter[Hashable]:
    """How often each input and each result of a group is read."""
    readers: Counter[Hashable] = Counter()
    for read in (*(read for group in plan.groups for read in group.reads), *(read for read, _ in plan.results)):
        if isinstance(read, Numbers):
            readers.update(read.positions)
        else:
            readers.update(piece[:2] for piece in read.pieces)
            readers.update(read.canvas if isinstance(read.canvas, Input) else ())
    return readers


def _run_member(group: Group, sizes: list[Any], operands: list[_Parts]) -> tuple[Value, ...]:
    values = [_operand(read, parts, group) for read, parts in zip(group.reads, operands, strict=True)]
    if group.function is None:
        return (values[0],)
    values = refuse_gradient(group.refusal, group.source, values) if group.refusal else values
    results = group.function(*values, *sizes)
    return results if isinstance(results, tuple) else (results,)


def _operand(read: Read | Numbers, parts: _Parts, group: Group) -> Value:
    if isinstance(read, Numbers):
        return _scalar(parts.values[0], read.dtype, group)
    value: Value
    if isinstance(read.canvas, Input):
        value = parts.values[0]
    elif read.canvas is None:
        value = _cut(parts.values[0], read)
    else:
        canvas = poison((ceil_div(read.canvas, read.unit.size),), read.unit)
        for piece, written, valid in zip(read.pieces, parts.values, parts.valids, strict=True):
            canvas = deposit(canvas, _guarded(written, read.unit, group), piece.view, read.unit, valid)
        value = extract(canvas, read.view, read.unit)
    return keep(corner(value.shape, *parts.valid), value) if parts.valid and group.function else value


def _scalar(value: Value, dtype: DType, group: Group) -> Value:
    """A wider number is rounded only once it is spread over the lanes, so that its gradient adds up in its own type."""
    is_wider = value.dtype != dtype.numpy
    if group.function is None:
        value = broadcast(value, group.box)
    elif is_wider and group.is_lanewise:
        tiles = (read.view.box for read in group.reads if isinstance(read, Read) and read.view.dtype is dtype)
        value = broadcast(value, next(tiles, ()))
    return nearest(value, dtype, flush=False) if is_wider else value


def _cut(whole: Value, read: Read) -> Value:
    top, left = (ours - theirs for ours, theirs in zip(read.view.origin, read.pieces[0].view.origin, strict=True))
    return rearrange(lambda x: fit(x[top:, left:], read.view.box), whole)


def _guarded(value: Value, unit: DType, reader: Group | None) -> Value:
    """`value`, about to be taken as `unit`."""
    if reader and value.dtype != unit.numpy and dtype_of(value).is_float:
        reason = f"it takes bytes written as {dtype_of(value)} as another type"
        value = (
            lax.stop_gradient(value) if reader.is_piecewise_constant else refuse_gradient(reason, reader.source, value)
        )
    return value
