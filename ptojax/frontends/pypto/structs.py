"""Structs, their array fields, and named tuples. A struct is shared by reference, and its fields keep their types."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np

from ptojax.errors import PtoError, listing
from ptojax.frontends.pypto.declarations import BOOL, Held
from ptojax.frontends.pypto.scalars import converted
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import F32, I64, DType, find_dtype
from ptojax.numerics.host import ARRAY_TYPES, as_integer

MAX_ITEMS = 1 << 20
MAX_ITEM_NESTING = 32


class Record(Held):
    """What `pl.make_tuple` gives. It holds anything, and cannot change."""

    noun = "a named tuple"

    def __init__(self, name: str, fields: Mapping[str, Any]) -> None:
        self.name, self.fields = name, dict(fields)
        if not COLLECTIONS.isdisjoint(map(type, fields.values())):
            check_size(self)

    def get(self, field: str) -> Any:
        if field not in self.fields:
            raise PtoError(f"{self.name} has no field {field}, only {listing(self.fields, 'and')}")
        return self.fields[field]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fields.values())

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[_inside(index, len(self.fields))]


class Struct(Record):
    noun = "a struct"

    def __init__(self, name: str, fields: Mapping[str, Any]) -> None:
        self.types = {field: _type_of(value) for field, value in fields.items()}
        super().__init__(name, {field: _held(value, self.types[field]) for field, value in fields.items()})

    def set(self, field: str, value: Any) -> None:
        if type(value) is Runtime and self.types.get(field) is I64 and type(self.fields[field]) is Runtime:
            self.fields[field] = value
            return
        old, dtype = self.get(field), self.types[field]
        if isinstance(old, Array):
            if not isinstance(value, tuple | Array) or len(value) != len(old):
                raise PtoError(f"{self.name}.{field} is an array of {len(old)}, so it cannot become {describe(value)}")
            for index, item in enumerate(tuple(value)):
                old[index] = item
        else:
            self.fields[field] = converted(value, dtype) if dtype else _held(value, None)


class Array(Held):
    """A struct's field of several numbers, or what `pl.array` gives."""

    noun = "an array"

    def __init__(self, items: Any, dtype: DType) -> None:
        self.dtype, self._items = dtype, [converted(item, dtype) for item in items]

    @classmethod
    def unwritten(cls, size: int, dtype: DType) -> "Array":
        array = cls((), dtype)
        array._items = [None] * size
        return array

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        if (item := self._items[_inside(index, len(self))]) is None:
            raise PtoError(f"element {index} of the array is read before it is written")
        return item

    def __setitem__(self, index: Any, value: Any) -> None:
        self._items[_inside(index, len(self))] = converted(value, self.dtype)


COLLECTIONS = frozenset({tuple, Record, Struct, Array})


def copied(value: Any) -> Any:
    """A struct or array that changes apart from `value`. Anything else is given back."""
    if not isinstance(value, Struct | Array):
        return value
    twin = copy(value)
    if isinstance(twin, Array):
        twin._items = [*twin._items]
    else:
        twin.fields = {field: copied(item) for field, item in twin.fields.items()}
    return twin


def check_size(collection: tuple[Any, ...] | Record, times: int = 1) -> None:
    """Refuse `times` copies of a collection if, with all that it holds, they are too large or it is too deep."""
    layer: list[Any] = [collection]
    items = 0
    for _ in range(MAX_ITEM_NESTING):
        items += times * sum(len(x.fields if isinstance(x, Record) else x) for x in layer)
        if items > MAX_ITEMS:
            raise PtoError(f"a list or struct would hold over {MAX_ITEMS} items in all, the limit")
        if not (layer := [item for x in layer if type(x) is not Array for item in x if type(item) in COLLECTIONS]):
            return
    raise PtoError(f"lists and structs nest over {MAX_ITEM_NESTING} deep, the limit")


def _inside(index: Any, count: int) -> int:
    if not 0 <= (position := as_integer("an index", index)) < count:
        raise PtoError(f"index {position} is outside a list of {count}")
    return position


def _type_of(value: Any) -> DType | None:
    """The type of the numbers that a field holds, if it holds numbers."""
    if isinstance(value, Array):
        return value.dtype
    if isinstance(value, tuple):
        return _type_of(value[0]) if value else None
    if isinstance(value, int | float):
        return BOOL if isinstance(value, bool) else F32 if isinstance(value, float) else I64
    return find_dtype(value.dtype) if isinstance(value, ARRAY_TYPES) and not np.shape(value) else None


def _held(value: Any, dtype: DType | None) -> Any:
    if isinstance(value, Struct):
        return Struct(value.name, value.fields)
    if dtype is None:
        return value
    return Array(value, dtype) if isinstance(value, tuple | Array) else converted(value, dtype)
