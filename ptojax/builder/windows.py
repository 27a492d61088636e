"""Pointers into global tensors, strided views of them, and windows of those. A pointer is a window with no axes."""

from collections.abc import Sequence
from math import prod
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.isa.operands import OutsideView, PastTheEnd, Window
from ptojax.numerics.dtypes import DType


def advanced(base: Window, elements: int) -> Window:
    return base._replace(start=base.start + elements * base.dtype.size)


def element_at(base: Window, position: int) -> Window:
    return Window(base.memory, base.start + position * base.dtype.size, base.dtype, (), ())


def cast(base: Window, dtype: DType) -> Window:
    if base.start % dtype.size:
        raise PtoError(f"the pointer is at byte {base.start}, so it is not on an element of {dtype}")
    return base._replace(dtype=dtype)


def strided_view(base: Window, shape: Sequence[int], strides: Sequence[int] | None = None) -> Window:
    """`strides` count elements. Without them, the view is dense."""
    if strides is None:
        view = Window.dense(*base[:3], tuple(shape))
    else:
        view = Window(*base[:3], tuple(shape), tuple([stride * base.dtype.size for stride in strides]))
    if len(view.strides) != len(shape) or min(view.shape + view.strides, default=0) < 0:
        given = f"{list(shape)}{'' if strides is None else f' and {list(strides)}'}"
        raise PtoError(f"a view's shape and strides must be equally long, and not negative, unlike {given}")
    return view


def part_of(view: Window, picks: Sequence[int | range], has_own_shape: bool = False) -> Window:
    """For each axis, an index, which drops it, or a range. Leaving the view is a fault only once the part is used.

    A view `has_own_shape` even if it holds all of its array, where the kernel was given only a pointer.
    """
    start, leaving, is_backwards, shape, strides = view.start, [], False, [], []
    for axis, (pick, size, stride) in enumerate(zip(picks, view.shape, view.strides, strict=True)):
        if isinstance(pick, range):
            first, is_backwards = pick.start, is_backwards or pick.stop < pick.start
            is_inside = 0 <= first <= pick.stop and (not pick or pick[-1] < size)
            shape.append(len(pick))
            strides.append(stride * pick.step)
        else:
            first, is_inside = pick, 0 <= pick < size
        if not is_inside:
            leaving.append(axis)
        start += first * stride
    touches = all(shape) or is_backwards  # an empty tail does not
    outside = view.outside or (_leaving(view, picks, leaving, has_own_shape) if leaving and touches else None)
    return Window(view.memory, start, view.dtype, tuple(shape), tuple(strides), outside)


def plain_part(view: Window, picks: Sequence[Any]) -> Window | None:
    """A quick way for the usual part, which lies inside the view: the first axes have integers or slices of them."""
    memory, start, dtype, sizes, strides, outside, _, _ = view
    if len(picks) > len(sizes):
        return None
    shape, axis = [*sizes], 0
    for pick in picks:
        if type(pick) is slice and pick.step is None:
            first, stop = 0 if pick.start is None else pick.start, shape[axis] if pick.stop is None else pick.stop
            if not (type(first) is type(stop) is int and 0 <= first <= stop <= shape[axis]):
                return None
            start += first * strides[axis]
            shape[axis] = stop - first
            axis += 1
        elif type(pick) is int and 0 <= pick < shape[axis]:
            start += pick * strides[axis]
            strides = strides[:axis] + strides[axis + 1 :]
            del shape[axis]
        else:
            return None
    return tuple.__new__(Window, (memory, start, dtype, tuple(shape), strides, outside, 0, None))


def box_in(view: Window, firsts: Sequence[Any], counts: Sequence[Any]) -> Window | None:
    """The same for a part with so many elements from a first one on each axis."""
    memory, start, dtype, sizes, strides, outside, _, _ = view
    for first, count, size, stride in zip(firsts, counts, sizes, strides):  # noqa: B905
        if not (type(first) is type(count) is int and 0 <= first <= first + count <= size):
            return None
        start += first * stride
    return tuple.__new__(Window, (memory, start, dtype, tuple(counts), strides, outside, 0, None))


def _leaving(view: Window, picks: Sequence[int | range], axes: list[int], has_own_shape: bool) -> str:
    spans = [x if isinstance(x, range) else range(x, x + 1) for x in picks]
    shown = [f"{x.start}:{x.stop}" if isinstance(x, range) else x for x in picks]
    where = " and ".join(f"{shown[axis]} on axis {axis}" for axis in axes)
    text = f"{where} of {view.memory.owner}, which is {dims(view.shape)} there"
    if has_own_shape or prod(view.shape) * view.dtype.size != view.memory.size:
        return OutsideView(text)
    if not all(0 <= x.start <= x.stop for x in spans):
        return text
    past = PastTheEnd(text)
    counts = [len(range(x.start, min(x.stop, size), x.step)) for x, size in zip(spans, view.shape, strict=True)]
    if all(counts):
        past.inside = {(len(spans[axis]), spans[axis].step * view.strides[axis]): counts[axis] for axis in axes}
    return past
