"""Finds the tiles that a call of a vector function only overwrites.

Its step reads every tile that it writes, since a masked store keeps old lanes. That makes each trip of a kernel's loop
depend on the one before. Where no data steers the masks, the host can follow them and learn which bytes are written.
"""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ptojax.isa.regions import Pair, Region
from ptojax.isa.steps import Bound, Step, bind
from ptojax.isa.vf.control_flow import follow
from ptojax.isa.vf.execute import execute
from ptojax.isa.vf.integers import on_host
from ptojax.isa.vf.machine import Anchor
from ptojax.isa.vf.program import Program
from ptojax.isa.vf.record import Mask, Number, RegInstr, Register, Span, lanes, mask_at
from ptojax.numerics.bits import Value, fit, poison, rearrange


class _Rectangle(NamedTuple):
    """Evenly spaced runs of a buffer's elements."""

    first: int
    pitch: int
    shape: Pair


def without_stale_reads(step: Step) -> Step:
    """A step of the same effect. If it overwrites a rectangle of a tile unseen, it writes just that, and reads none."""
    if step.function is None or step.function.function is not execute or step.faults:
        return step
    keywords: dict[str, Any] = dict(step.function.keywords)
    reads, writes, written = list(step.reads), list(step.writes), keywords["written"]
    buffers = tuple((number, x.box[1], x.dtype.size) for number, x in zip(written, writes, strict=True))
    rectangles = _overwritten(keywords["program"], keywords["anchors"], buffers, step.sizes)
    for result, (number, rectangle) in enumerate(zip(written, rectangles, strict=True)):
        if rectangle:
            (first, pitch, shape), whole, size = rectangle, writes[result], writes[result].dtype.size
            reads[number] = whole._replace(valid=(0, 0))
            writes[result] = Region.rows(
                whole.memory, whole.base + first * size, whole.dtype, pitch * size, shape, shape
            )
    function = bind(_cut_out, function=step.function, rectangles=rectangles)
    return step._replace(function=function, reads=tuple(reads), writes=tuple(writes)) if any(rectangles) else step


def _cut_out(*operands: Any, function: Bound, rectangles: tuple[_Rectangle | None, ...]) -> tuple[Value, ...]:
    def cut(row: Array, rectangle: _Rectangle) -> Array:
        first, pitch, (rows, columns) = rectangle
        return fit(row[0, first:], (rows * pitch,)).reshape(rows, pitch)[:, :columns]

    pairs = zip(function(*operands), rectangles, strict=True)
    return tuple(rearrange(partial(cut, rectangle=rectangle), row) if rectangle else row for row, rectangle in pairs)


@lru_cache(maxsize=1024)
def _overwritten(
    program: Program, anchors: tuple[Anchor, ...], buffers: tuple[tuple[int, int, int], ...], sizes: tuple[int, ...]
) -> tuple[_Rectangle | None, ...]:
    """`buffers` gives the number, the length and the element size of each that is written."""
    flags = {number: np.zeros(length * size, bool) for number, length, size in buffers}
    _mark_written(program, dict(zip(program.tiles, anchors, strict=True)), sizes, flags)
    return tuple(_rectangle(flags[number], size) if number in flags else None for number, _, size in buffers)


def _rectangle(flags: NDArray[np.bool_], size: int) -> _Rectangle | None:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    starts, stops = edges[0::2] // size, edges[1::2] // size
    lengths, pitches = set((stops - starts).tolist()), set(np.diff(starts).tolist())
    if len(lengths) != 1 or len(pitches) > 1 or (edges % size).any():
        return None
    return _Rectangle(int(starts[0]), max(pitches or lengths), (len(starts), max(lengths)))


def _mark_written(
    program: Program, anchors: dict[str, Anchor], sizes: tuple[int, ...], flags: dict[int, NDArray[np.bool_]]
) -> None:
    """`flags` has one for each byte, by buffer. A buffer whose old contents may matter is dropped from it."""
    integers, masks = dict(zip(program.sizes, sizes, strict=True)), dict[str, bytes | None]()

    def value_of(argument: Any) -> bytes | int | None:
        if isinstance(argument, Number) and argument.value.op not in program.scalars and not argument.dtype.is_float:
            return on_host(argument.value, integers) if argument.dtype.size < 8 else None
        return masks.get(argument.name) if isinstance(argument, Mask) else None

    def flags_of(span: Span) -> NDArray[np.bool_]:
        number, start, _ = anchors[span.tile]
        start += on_host(span.offset, integers)
        return flags.get(number, np.ones(0, bool))[start : start + span.size]

    def visit(instr: RegInstr) -> None:
        for argument in instr.arguments:
            if isinstance(argument, Span) and not flags_of(argument).all():
                flags.pop(anchors[argument.tile].buffer, None)
        if all(isinstance(place, Register) for place in instr.results):
            return
        is_store = all(isinstance(place, Span) for place in instr.results)
        known = tuple(0 if is_store and isinstance(x, Register) else value_of(x) for x in instr.arguments)
        outcomes: list[Any] = [None] * len(instr.results) if None in known else _lanes(instr, known)
        for place, active in zip(instr.results, outcomes, strict=True):
            if isinstance(place, Mask):
                masks[place.name] = None if active is None else active.tobytes()
            elif isinstance(place, Span) and active is None:
                flags.pop(anchors[place.tile].buffer, None)
            elif isinstance(place, Span) and len(written := flags_of(place)):
                written |= active[: len(written)]

    follow(program.body, integers, visit)


@lru_cache(maxsize=4096)
def _lanes(instr: RegInstr, known: tuple[Any, ...]) -> list[Any]:
    """For each result, the mask's lanes or the bytes that are stored. Whatever is stored, those stay the same."""
    finest = max((len(x) for x in known if isinstance(x, bytes)), default=0)

    def value(argument: Any, given: Any) -> Any:
        if isinstance(argument, Register):
            return poison((lanes(argument.dtype),), argument.dtype)
        if isinstance(argument, Mask):
            return mask_at(jnp.frombuffer(given, bool), argument.lanes or finest)
        return np.array(given).astype(argument.dtype.numpy)

    with jax.ensure_compile_time_eval():
        results = instr.function(*map(value, instr.arguments, known), flush=False)
    return [
        np.broadcast_to(x[1], place.count).repeat(place.dtype.size) if isinstance(place, Span) else np.asarray(x)
        for place, x in zip(instr.results, [results] if len(instr.results) == 1 else results, strict=True)
    ]
