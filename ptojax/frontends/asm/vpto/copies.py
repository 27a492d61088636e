"""The `mte_` operations that move bursts of bytes as they are."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ptojax.builder.bursts import Side, copy_bursts, copy_padded
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler
from ptojax.frontends.asm.pointers import pointer_into
from ptojax.frontends.asm.scalars import as_element
from ptojax.frontends.asm.tree import Op
from ptojax.isa.regions import GLOBAL
from ptojax.targets import BLOCK_BYTES


def _trips(frame: Frame, op: Op, dst: Side, src: Side) -> Iterator[tuple[Side, Side]]:
    """Each `loop` clause has a count and two strides. The first is the innermost."""
    numbers = frame.integers(op.groups.get("loop", []))
    if len(numbers) % 3:
        raise PtoError("loop takes a count, the source's stride and the destination's")
    for trip in product(*map(range, numbers[-3::-3])):
        read, written = (int(np.dot(trip, numbers[side::3][::-1])) for side in (1, 2))
        yield dst.moved(written), src.moved(read)


def _load(frame: Frame, op: Op) -> None:
    source, destination, _, length = op.inputs(4)
    count, src_pitch, dst_pitch = frame.integers(op.group("nburst", 3))
    src, dst = (
        Side(pointer_into(frame, source, GLOBAL), src_pitch),
        Side(pointer_into(frame, destination, "vec"), dst_pitch),
    )
    value, *margins = op.groups.get("pad", [None])
    pad = None if value is None else as_element("pad", frame.value(value), dst.pointer.dtype).tobytes()
    before, after = frame.integers(margins) or (0, 0)
    for sides in _trips(frame, op, dst, src):
        copy_padded(frame.builder, *sides, count, frame.integer(length), (before, after), pad)


def _store(frame: Frame, op: Op) -> None:
    source, destination, length = op.inputs(3)
    count, src_pitch, dst_pitch = frame.integers(op.group("nburst", 3))
    src, dst = (
        Side(pointer_into(frame, source, "vec"), src_pitch),
        Side(pointer_into(frame, destination, GLOBAL), dst_pitch),
    )
    for sides in _trips(frame, op, dst, src):
        copy_bursts(frame.builder, *sides, count, frame.integer(length))


def _in_blocks(frame: Frame, op: Op) -> None:
    source, destination, blocks = op.inputs(3)
    length, (count, src_gap, dst_gap) = frame.integer(blocks), frame.integers(op.group("nburst", 3))
    src = Side(pointer_into(frame, source, "vec"), (length + src_gap) * BLOCK_BYTES)
    dst = Side(pointer_into(frame, destination, "vec"), (length + dst_gap) * BLOCK_BYTES)
    copy_bursts(frame.builder, dst, src, count, length * BLOCK_BYTES)


HANDLERS: dict[str, Handler] = {"mte_gm_ub": _load, "mte_ub_gm": _store, "mte_ub_ub": _in_blocks}
