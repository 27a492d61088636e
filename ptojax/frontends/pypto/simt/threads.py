"""How a thread reaches the tiles, tensors and sizes of its launch."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.declarations import BOOL, Held
from ptojax.frontends.pypto.simt.numbers import Arithmetic, Number, held_as, type_of
from ptojax.isa.simt.builder import Finder
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import I64, DType


@dataclass(frozen=True)
class Elements(Held):
    """A tile or tensor, as a thread sees it."""

    noun = "a tile or tensor"
    members = ("shape", "dtype", "valid_shape")
    place: int
    shape: tuple[int, ...]
    steps: tuple[int, ...]
    """In elements."""
    dtype: DType
    valid: Callable[[], tuple[Number, ...]] | None

    @property
    def valid_shape(self) -> tuple[Number, ...]:
        if self.valid is None:
            raise PtoError("only a tile has a valid_shape")
        return self.valid()


class Threads(Arithmetic):
    def size(self, name: str, dtype: DType, find: Finder) -> Number:
        return Number(self.builder.size(name, held_as(dtype), find), dtype)

    def access(self, name: str, container: Any, index: Any, *values: Any, **options: Any) -> Any:
        """A load, store or atomic. Gives what memory held, unless it is a store."""
        if not isinstance(container, Elements):
            raise PtoError(f"a thread can index only a tile or tensor, not {describe(container)}")
        dtype, offset = container.dtype, self._offset(container, index if isinstance(index, tuple) else (index,))
        operands = (x.var for x in (offset, *(self.cast(x, dtype) for x in values)))
        found = self.builder.emit(name, *operands, dtype=held_as(dtype), place=container.place, **options)
        return found and Number(found, dtype)

    def _offset(self, container: Elements, indices: tuple[Any, ...]) -> Number:
        """An index that leaves its axis makes it -1, even if another row lies there."""
        shape, name = container.shape, self.builder.places[container.place][0]
        if any(isinstance(index, slice) for index in indices):
            raise PtoError(f"a thread cannot slice {name}; it takes one element, as in {name}[row, column]")
        if len(indices) != len(shape):
            raise PtoError(f"{name} is {dims(shape)}, so it takes {len(shape)} indices, not {len(indices)}")
        offset: Any = 0
        is_inside: Any = None
        for index, size, step in zip(indices, shape, container.steps, strict=True):
            if type_of(index).is_float:
                raise PtoError(f"an index must be an integer, not {type_of(index)}")
            if isinstance(index, int) and index == 0 < size:
                continue
            whole = self.cast(index, I64)
            term = whole if step == 1 else self.binary("*", whole, step)
            offset = self.binary("+", offset, term) if isinstance(offset, Number) else term
            if step != 1 or size != prod(shape) or not size:
                fits = self.emit("arith.cmpi", BOOL, whole, self.cast(size, I64), predicate="ult")
                is_inside = self.binary("&", is_inside, fits) if is_inside else fits
        return self.select(is_inside, offset, -1) if is_inside else self.cast(offset, I64)
