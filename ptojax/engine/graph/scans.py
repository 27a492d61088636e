"""Runs the loops and the piles of a plan with `lax.scan`. Whatever enters or leaves a trip is held as its bits."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.engine.graph.canvas import Valid, deposit, stretch_of, with_stretch
from ptojax.engine.graph.plan import Carried, Count, Input, Loop, Numbers, Output, Pick, Pile, Shared, Sliced
from ptojax.numerics.bits import Held, Value, from_bits, hold, is_half, poison, rearrange, release, to_bits
from ptojax.numerics.dtypes import DType


class Trip(Protocol):
    def picked(self, chosen: Pick) -> Value: ...
    def count(self, count: Count) -> Any: ...


def run_loop(
    loop: Loop,
    given: Callable[[Pick | Input | Numbers], Value],
    sizes: Array,
    body: Callable[[list[Value], Array], Trip],
) -> list[Value]:
    """`given` has the values outside, and `body` runs a trip on its inputs and sizes."""
    inputs, outputs = dict(enumerate(loop.inputs)), dict(enumerate(loop.results))
    shared = {at: _captured(given(x.source)) for at, x in inputs.items() if isinstance(x, Shared)}
    dealt = {at: _dealt(given(x.source), loop.trips) for at, x in inputs.items() if isinstance(x, Sliced)}
    carried = {at: x for at, x in inputs.items() if isinstance(x, Carried)}
    offsets = {at: x.offset for at, x in outputs.items() if x.offset is not None}

    def trip(state: Any, own: Any) -> tuple[Any, Any]:
        (queues, buffers), (slices, sizes) = state, own
        held = slices | {at: queue[0] for at, queue in queues.items()}
        values = body([shared[at]() if at in shared else release(held[at]) for at in inputs], sizes)
        queues = {at: [*queues[at][1:], hold(values.picked(x.next))] for at, x in carried.items()}
        left = {at: _with_members(values.picked(x.pick), x) for at, x in outputs.items()}
        buffers = {at: _placed(buffer, left.pop(at), values.count(offsets[at])) for at, buffer in buffers.items()}
        return (queues, buffers), left

    queues = {at: [hold(given(pick)) for pick in x.first] for at, x in carried.items()}
    buffers = {at: _blank(outputs[at]) for at in offsets}
    (_, buffers), stacks = lax.scan(trip, (queues, buffers), (dealt, sizes.reshape(loop.trips, -1)), loop.trips)
    kept = buffers | jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), stacks)
    return [
        release(jax.tree.map(lambda x: x[0], kept[at]) if x.members == 1 else kept[at]) for at, x in outputs.items()
    ]


def lay_pile(canvas: Value, pile: Pile, laid: Sequence[tuple[Value, Valid]], unit: DType) -> Value:
    """`laid` has the values of each piece, for all trips, and their valid sizes."""

    def trip(held: Held, own: Any) -> tuple[Held, None]:
        canvas = release(held)
        for piece, stretch, (_, valid), (value, start) in zip(pile.pieces, pile.stretches, laid, own, strict=True):
            under = stretch_of(canvas, start, stretch.length)
            canvas = with_stretch(canvas, deposit(under, release(value), piece.view, unit, valid), start)
        return hold(canvas), None

    starts = (np.array(stretch.start, np.int32) for stretch in pile.stretches)
    dealt = [(_dealt(value, pile.trips), start) for (value, _), start in zip(laid, starts, strict=True)]
    return release(lax.scan(trip, hold(canvas), dealt)[0])


def _captured(value: Value) -> Callable[[], Value]:
    """Gives the value to each trip. Their gradients of a 16-bit float add up in f32."""
    if isinstance(value, Array) and is_half(value):
        bits, wide = to_bits(value), value.astype(jnp.float32)
        return lambda: from_bits(bits, wide.astype(value.dtype))
    held = hold(value)
    return lambda: release(held)


def _dealt(value: Value, trips: int) -> Held:
    """With a leading axis for the trips. A trip's lone member has no axis of its own."""
    width = value.shape[0] // trips
    return hold(value if width == 1 else rearrange(lambda x: x.reshape(trips, width, *x.shape[1:]), value))


def _with_members(value: Value, output: Output) -> Held:
    return hold(value if output.pick.width > 1 else rearrange(lambda x: x[None], value))


def _blank(output: Output) -> Held:
    return hold(poison((output.members, *output.box), output.dtype))


def _placed(buffer: Held, part: Held, offset: Any) -> Held:
    """The part never comes from the buffer, so XLA may update that in place."""
    placed: Held = jax.tree.map(
        lambda x, y: lax.dynamic_update_slice_in_dim(x, y, offset, 0, allow_negative_indices=False), buffer, part
    )
    return placed
