"""Runs a plan on JAX values."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.engine.graph.batches import Each, common, for_each, pick, pick_at_run_time
from ptojax.engine.graph.canvas import Valid, deposit, extract, stretch_of
from ptojax.engine.graph.plan import (
    INPUTS,
    Count,
    Group,
    Input,
    Loop,
    Numbers,
    Pick,
    Piece,
    Pile,
    Plan,
    Read,
    Size,
    View,
    names_read,
)
from ptojax.engine.graph.scans import lay_pile, run_loop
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
    graph = _Graph(plan.groups, [read for read, _ in plan.results], inputs, sizes)
    results = (rearrange(partial(jnp.reshape, shape=shape), graph.final(read)) for read, shape in plan.results)
    return tuple(delivered(computed_flat(result)) for result in results)


class _Parts(NamedTuple):
    """What one operand is made from: the value itself, or the pieces of it that are yet to be put together."""

    values: list[Any]
    valids: list[Valid]
    """Of those pieces."""
    valid: Valid


class _Graph:
    """The values of a plan's groups, or of those of one trip."""

    def __init__(
        self, groups: Sequence[Group | Loop], finals: Sequence[Read | Pick], inputs: list[Value], sizes: Array
    ) -> None:
        self._groups, self._sizes = groups, sizes
        self._readers = Counter(name for reader in (*groups, *finals) for name in names_read(reader))
        self._values: dict[tuple[int, int], Callable[[], Value]] = {}
        self._keep(INPUTS, inputs)
        for number, group in enumerate(groups):
            self._keep(number, self._loop(group) if isinstance(group, Loop) else self._group(group))

    def final(self, read: Read) -> Value:
        return self._from_tensor(read, None) if read.canvas else _cut(self.picked(_plain(read)[0].pick), read)

    def picked(self, chosen: Pick) -> Value:
        value, members = self._values[chosen.group, chosen.result](), chosen.members
        if isinstance(members, Size):
            return pick_at_run_time(value, chosen.among, self.count(members))
        return pick(value, chosen.among, members)

    def given(self, source: Pick | Input | Numbers) -> Value:
        if isinstance(source, Pick):
            return self.picked(source)
        values = [self._values[name]() for name in names_read(source)]
        return rearrange(lambda *each: jnp.stack(each), *values) if len(values) > 1 else values[0]

    def count(self, count: Count) -> Any:
        if not isinstance(count, Size):
            return count if isinstance(count, int) else np.array(count, np.int32)
        first, members = count.position, count.members
        return self._sizes[first] if members == 1 else self._sizes[first : first + members]

    def _keep(self, group: int, values: Sequence[Value]) -> None:
        for result, value in enumerate(values):
            is_shared = self._readers[group, result] > 2
            self._values[group, result] = sharing(value) if is_shared else partial(lambda same: same, value)

    def _group(self, group: Group) -> Sequence[Value]:
        operands = [self._parts(read, group) for read in group.reads]
        return for_each(partial(_run_member, group, [*map(self.count, group.sizes)]), operands, group.members)

    def _loop(self, loop: Loop) -> Sequence[Value]:
        sizes = self._sizes[loop.sizes.start : loop.sizes.stop]
        return run_loop(loop, self.given, sizes, partial(_Graph, loop.groups, loop.picks_from_body()))

    def _parts(self, read: Read | Numbers, group: Group) -> _Parts:
        if isinstance(read, Numbers):
            value, is_each = self.given(read), read.is_stacked or len(read.positions) > 1
            return _Parts([Each(value) if is_each else common(value, group.members)], [], None)
        valid = self._each_valid(read.view)
        if not isinstance(read.canvas, Input):
            valids = [self._each_valid(piece.view) for piece in _plain(read) if read.canvas is not None]
            return _Parts([self._each_value(piece.pick) for piece in _plain(read)], valids, valid)
        shifts = set(read.view.shifts)
        if len(shifts) > 1 or read.view.tiles:
            return _Parts([Each(self._from_tensor(read, group))], [], valid)
        # All members read one window, such as a table, which must not be copied for each.
        view = read.view._replace(base=shifts.pop(), shifts=(), wraps=True) if shifts else read.view
        return _Parts([common(self._from_tensor(read._replace(view=view), group), group.members)], [], valid)

    def _from_tensor(self, read: Read, reader: Group | None) -> Value:
        def laid(piece: Piece) -> tuple[Value, Valid]:
            value = _guarded(self.picked(piece.pick), read.unit, reader or self._writer(piece.pick))
            return value, self._valid(piece.view)

        assert isinstance(read.canvas, Input)
        canvas = reinterpret(_guarded(rearrange(jnp.ravel, self.given(read.canvas)), read.unit, reader), read.unit)
        if read.stretch:
            canvas = stretch_of(canvas, self.count(read.stretch.start), read.stretch.length)
        for piece in read.pieces:
            if isinstance(piece, Pile):
                canvas = lay_pile(canvas, piece, [*map(laid, piece.pieces)], read.unit)
            else:
                value, valid = laid(piece)
                canvas = deposit(canvas, value, piece.view, read.unit, valid)
        return extract(canvas, read.view, read.unit)

    def _writer(self, chosen: Pick) -> Group:
        group = self._groups[chosen.group]
        return group.groups[group.results[chosen.result].pick.group] if isinstance(group, Loop) else group

    def _each_value(self, chosen: Pick) -> Value | Each:
        members = chosen.members
        if not isinstance(members, Size) and len(set(members)) == 1:
            return common(self.picked(chosen._replace(members=members[:1])), len(members))
        return Each(self.picked(chosen)) if chosen.width > 1 else self.picked(chosen)

    def _each_valid(self, view: View) -> Any:
        return (valid := self._valid(view)) and tuple(Each(count) if np.ndim(count) else count for count in valid)

    def _valid(self, view: View) -> Valid:
        return view.valid and (self.count(view.valid[0]), self.count(view.valid[1]))


def _plain(read: Read) -> list[Piece]:
    """Only a tensor has piles on it."""
    return [piece for piece in read.pieces if isinstance(piece, Piece)]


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
        for piece, written, valid in zip(_plain(read), parts.values, parts.valids, strict=True):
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
    top, left = (ours - theirs for ours, theirs in zip(read.view.origin, _plain(read)[0].view.origin, strict=True))
    return rearrange(lambda x: fit(x[top:, left:], read.view.box), whole)


def _guarded(value: Value, unit: DType, reader: Group | None) -> Value:
    """`value`, about to be taken as `unit`."""
    if reader and value.dtype != unit.numpy and dtype_of(value).is_float:
        reason = f"it takes bytes written as {dtype_of(value)} as another type"
        value = (
            lax.stop_gradient(value) if reader.is_piecewise_constant else refuse_gradient(reason, reader.source, value)
        )
    return value
