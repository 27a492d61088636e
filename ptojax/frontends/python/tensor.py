"""Global tensors, and windows of them."""

from collections.abc import Iterator
from math import prod
from types import EllipsisType
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np

from ptojax.builder.calls import writing
from ptojax.builder.core import current_builder
from ptojax.builder.windows import advanced, cast, part_of, plain_part, strided_view
from ptojax.errors import PtoError, dims
from ptojax.isa.hints import ElementType, Number, Sizes
from ptojax.isa.operands import Window
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.host import as_integer, as_shape

Index: TypeAlias = SupportsIndex | slice | EllipsisType | None


class GlobalTensor:
    """An array argument, as a kernel sees it. Indexing gives a window: another `GlobalTensor` on the same memory.

    Unlike NumPy's, a slice is never cut short and a negative index never counts from the end. Using a window that
    leaves its tensor is an error.
    """

    def __init__(self, _window: Window) -> None:
        if not isinstance(_window, Window):
            raise PtoError("a GlobalTensor is not made by hand: pass an array to the kernel, and slice it there")
        self._window = _window

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._window.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of its elements."""
        return self._window.dtype.numpy

    @property
    def T(self) -> "GlobalTensor":
        """The window with its axes reversed. A column-major tile loads from, and stores to, such a window."""
        return GlobalTensor(self._window._replace(shape=self.shape[::-1], strides=self._window.strides[::-1]))

    def reshape(self, *shape: SupportsIndex | Sizes) -> "GlobalTensor":
        """A contiguous window under another shape. One size may be -1."""
        window = self._window
        given: Any = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape
        sizes = [as_integer("a size", size) for size in given]
        if sizes.count(-1) == 1 and (rest := -prod(sizes)) > 0:
            sizes[sizes.index(-1)] = self.size // rest
        if prod(sizes) != self.size or any(size < 0 for size in sizes):
            raise PtoError(f"cannot reshape a {dims(self.shape)} window of {self._name} to {dims(given)}")
        packed = Window.dense(*window[:4]).strides
        if any(size > 1 and a != b for size, a, b in zip(self.shape, window.strides, packed, strict=True)):
            raise PtoError(f"cannot reshape this {dims(self.shape)} window of {self._name}: it is not contiguous")
        return GlobalTensor(Window.dense(*window[:3], tuple(sizes))._replace(outside=window.outside))

    def view(
        self,
        shape: SupportsIndex | Sizes,
        strides: SupportsIndex | Sizes | None = None,
        offset: SupportsIndex = 0,
        dtype: ElementType | None = None,
    ) -> "GlobalTensor":
        """The memory from this window's first element on, as a C++ kernel would see it through a pointer.

        `offset` counts this window's elements, and `strides` those of `dtype`. Without strides, the view is dense.
        """
        base = advanced(self._window, as_integer("offset", offset))
        base = base if dtype is None else cast(base, find_dtype(dtype))
        return GlobalTensor(strided_view(base, as_shape(shape), None if strides is None else as_shape(strides)))

    def get_value(self, *index: SupportsIndex) -> Any:
        """One element, for the kernel's own code to use: an `int`, or a NumPy float."""
        return current_builder("get_value").read(self._element("get_value", index))

    def set_value(self, *index_and_value: Number) -> None:
        """Write one element from the kernel's own code."""
        *index, value = index_and_value or (None,)
        current_builder("set_value").issue(*writing(self._element("set_value", tuple(index)), value))

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "GlobalTensor":
        window, key = self._window, key if isinstance(key, tuple) else (key,)
        if part := plain_part(window, key):
            return GlobalTensor(part)
        items = self._spelled_out(key)
        for axis in (axis for axis, item in enumerate(items) if item is None):
            shape, strides = list(window.shape), list(window.strides)
            shape[axis:axis], strides[axis:axis] = [1], [window.dtype.size]
            window = window._replace(shape=tuple(shape), strides=tuple(strides))
        return GlobalTensor(part_of(window, list(map(self._pick, items, window.shape))))

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise PtoError(f"{self._name} cannot be assigned to; write it with TSTORE")

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["GlobalTensor"]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise PtoError(f"a window of {self._name} has no truth value; read an element with get_value")

    def __repr__(self) -> str:
        return f"<GlobalTensor {self._name}: {dims(self.shape)} {self._window.dtype}>"

    @property
    def _name(self) -> str:
        return str(self._window.memory.owner)

    def _element(self, user: str, index: tuple[Any, ...]) -> Window:
        if (element := self[index]._window).shape:
            raise PtoError(f"{user} takes {self.ndim} integers for this window of {self._name}")
        return element

    def _pick(self, item: Any, size: int) -> int | range:
        if not isinstance(item, slice):
            return range(1) if item is None else as_integer(f"an index of {self._name}", item)
        return as_range(item, size)

    def _spelled_out(self, key: tuple[Any, ...]) -> tuple[Any, ...]:
        """`key` with a full slice for each axis that it leaves out."""
        gaps = [position for position, item in enumerate(key) if item is Ellipsis]
        missing = self.ndim - sum(item is not None and item is not Ellipsis for item in key)
        if missing < 0 or len(gaps) > 1:
            raise PtoError(f"too many indices for a {dims(self.shape)} window of {self._name}")
        gap = gaps[0] if gaps else len(key)
        return (*key[:gap], *[slice(None)] * missing, *key[gap + 1 :])


def as_range(item: slice, size: int) -> range:
    if type(item.start) is type(item.stop) is int and item.step is None:
        return range(item.start, item.stop)
    first, stop, step = (
        default if given is None else as_integer("a slice bound", given)
        for given, default in ((item.start, 0), (item.stop, size), (item.step, 1))
    )
    if step < 1:
        raise PtoError(f"a window's step must be positive, not {step}")
    return range(first, stop, step)
