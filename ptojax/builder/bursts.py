"""Raw copies and fills, which are given pointers and counts of bytes in place of tiles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptojax.builder.core import CoreBuilder
from ptojax.errors import PtoError
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.regions import GLOBAL, Pair, round_up
from ptojax.isa.tile.bursts import COPIES, FILL
from ptojax.isa.tile.memory import Atomic
from ptojax.numerics.dtypes import U8, UNSIGNED, DType
from ptojax.targets import BLOCK_BYTES


class Side(NamedTuple):
    """Where the bursts of a copy lie."""

    pointer: Window
    pitch: int
    """The bytes from the start of one to the start of the next."""

    def moved(self, distance: int) -> "Side":
        return self._replace(pointer=shifted(self.pointer, distance))


def shifted(pointer: Window, distance: int) -> Window:
    return pointer._replace(start=pointer.start + distance)


def on_vector_core(builder: CoreBuilder, pointer: Window, sub_block: int) -> Window | None:
    """For a cube: the same place in that one of its vector cores. With none, nothing could read the second's."""
    if sub_block not in (0, 1):
        raise PtoError(f"a cube's vector cores are numbered 0 and 1, not {sub_block}")
    if not sub_block:
        return pointer
    if builder.core_id.kind is None:
        return None
    return pointer._replace(memory=pointer.memory._replace(core=builder.owner_of("vec") + 1))


def copy_bursts(builder: CoreBuilder, dst: Side, src: Side, count: int, length: int, padding: int = 0) -> None:
    """`count` bursts of `length` bytes. Each lands `padding` bytes after its place in `dst`."""
    route = src.pointer.memory.space, dst.pointer.memory.space
    if (op := COPIES.get(route)) is None:
        raise PtoError("no raw copy leads from {} memory to {} memory".format(*route))
    dst, options = dst.moved(padding), {"padding": padding} if padding else {}
    dtype = common_type(length, src, dst)
    for shape, (to, origin) in runs(count, length, dst, src):
        builder.issue(op, op.pack(place_of(to, dtype, shape), place_of(origin, dtype, shape), **options))


def store_atomically(
    builder: CoreBuilder, dst: Side, src: Side, count: int, length: int, atomic: Atomic, dtype: DType
) -> None:
    """From vec memory. The bytes count as `dtype`, whatever the pointers say."""
    if any(number % dtype.size for number in (length, dst.pointer.start, *[dst.pitch, src.pitch] * (count > 1))):
        raise PtoError(f"the bursts of an atomic store are not whole elements of {dtype}")
    op = COPIES["vec", GLOBAL]
    for shape, (to, origin) in runs(count, length, dst, src):
        builder.issue(op, op.pack(place_of(to, dtype, shape), place_of(origin, dtype, shape), atomic))


def copy_padded(
    builder: CoreBuilder, dst: Side, src: Side, count: int, length: int, margins: Pair, pad: bytes | None
) -> None:
    """With so many elements of `pad` before and after each burst, and more up to the end of its last block."""
    before, after = (margin * len(pad or b"") for margin in margins)
    copy_bursts(builder, dst, src, count, length, before)
    if pad and count and length:
        end = before + length
        if dst.pitch == end + after:  # bursts that touch are padded as one
            fill_bursts(builder, dst.moved(end), count, after, pad)
            fill_bursts(builder, dst.moved(count * dst.pitch), 1, -count * dst.pitch % BLOCK_BYTES, pad)
        else:
            fill_bursts(builder, dst.moved(end), count, round_up(end + after, BLOCK_BYTES) - end, pad)
        fill_bursts(builder, dst, count, before, pad)


def fill_bursts(builder: CoreBuilder, dst: Side, count: int, length: int, pattern: bytes) -> None:
    """Repeat `pattern`, of 1, 2 or 4 bytes, over each burst."""
    if any(number % len(pattern) for number in (dst.pointer.start, dst.pitch, length)):
        raise PtoError(f"the bytes to fill are not whole elements of {len(pattern)} bytes")
    own = dst.pointer.dtype
    dtype = own if own.bits == 8 * len(pattern) > 8 else UNSIGNED[len(pattern)]
    value = Scalar(dtype, np.frombuffer(pattern, dtype.numpy).reshape(()))
    for shape, (to,) in runs(count, length, dst):
        builder.issue(FILL, FILL.pack(place_of(to, dtype, shape), value))


def common_type(length: int, *sides: Side) -> DType:
    """That of a pointer, if whole elements of it move. Gradients pass only through copies that keep their type."""
    numbers = [length, *(number for side in sides for number in (side.pointer.start, side.pitch))]
    types = (side.pointer.dtype for side in sides if side.pointer.dtype.size > 1)
    return next((dtype for dtype in types if not any(number % dtype.size for number in numbers)), U8)


def runs(count: int, length: int, *sides: Side) -> Iterator[tuple[tuple[int, int], list[Side]]]:
    """All the bursts at once or, if they overlap, one by one."""
    if min(count, length, *(side.pitch for side in sides)) < 0:
        raise PtoError("the number of bursts, their length and the distances between them must not be negative")
    if count > 1 and all(side.pitch >= length > 0 for side in sides):
        yield (count, length), list(sides)
        return
    for burst in range(count if length else 0):
        yield (1, length), [Side(x.moved(burst * x.pitch).pointer, round_up(length, BLOCK_BYTES)) for x in sides]


def place_of(side: Side, dtype: DType, shape: tuple[int, int]) -> TileRef | Window:
    (memory, start, *_), (count, length) = side.pointer, shape
    valid = count, length // dtype.size
    if memory.space == GLOBAL:
        return Window(memory, start, dtype, valid, (side.pitch, dtype.size))
    end = start + (count - 1) * side.pitch + length
    return TileRef(
        "bursts", memory, start, dtype, (count, side.pitch // dtype.size), "row_major", valid, parent_end=end
    )
