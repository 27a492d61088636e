"""One translation of a SIMT function: its program so far, and what its names hold."""

from collections.abc import Callable, Sequence
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame
from ptojax.frontends.asm.simt.values import Held, Outer, Pack, Reference, element_of
from ptojax.frontends.asm.tree import Item, Name, shown
from ptojax.frontends.asm.types import Type
from ptojax.isa.simt.builder import Builder
from ptojax.isa.simt.call import Place, span_of
from ptojax.isa.simt.program import Var
from ptojax.numerics.dtypes import I64, DType

_NOWHERE = -(2**56)
"""The offset of a pointer that is not on an element of its type. Any access through it is out of bounds."""


class Translation:
    def __init__(self, builder: Builder, frame: Frame, arguments: Sequence[Any]) -> None:
        self.builder, self.frame, self.arguments = builder, frame, arguments
        self.values: dict[str, Held] = {}
        self.origins: dict[Var | Outer, Callable[[], tuple[int, Var]]] = {}
        """For an integer that is an address in a tensor, what gives the place and the address of its start."""
        self.literals: dict[Var, int] = {}

    def emit(self, name: str, *operands: Var, **options: Any) -> Var:
        result: Var = self.builder.emit(name, *operands, **options)
        if result and result.dtype is I64 and (found := [self.origins[x] for x in operands if x in self.origins]):
            self.origins[result] = found[0]
        return result

    def with_constant(self, name: str, operand: Var, number: int) -> Var:
        return self.emit(name, operand, self.builder.constant(number, operand.dtype))

    def given(self, place: int) -> Place:
        found: Place = self.builder.places[place][1](self.frame, self.arguments)
        return found

    def value(self, item: Item) -> Held:
        if not isinstance(item, Name):
            raise PtoError(f"expected a %value, not {shown(item)}")
        return self.values[item.text]

    def numbers(self, item: Item, dtype: DType = I64) -> tuple[Var, ...]:
        """The elements of a pack, or else one number. `dtype` is for an integer whose type only its use tells."""
        if isinstance(item, int) and not dtype.is_float:
            return (self.builder.constant(item, dtype),)
        if isinstance(value := self.value(item), Reference):
            raise PtoError(f"{shown(item)} must be a number, not a pointer")
        return value.elements if isinstance(value, Pack) else (self.typed(value, dtype),)

    def number(self, item: Item, dtype: DType = I64) -> Var:
        if len(elements := self.numbers(item, dtype)) != 1:
            raise PtoError(f"{shown(item)} must be one number, not a vector")
        return elements[0]

    def typed(self, value: Var | Outer, dtype: DType) -> Var:
        if isinstance(value, Var):
            return value
        var = self.builder.size(value, I64 if dtype.is_float else dtype, lambda _, arguments: arguments[value.position])
        if origin := self.origins.get(value):
            self.origins[var] = origin
        return var

    def passed(self, item: Item, kind: Type | None) -> Held:
        """A value that goes to another block."""
        value = self.value(item)
        return self.typed(value, element_of(kind)[0] if kind else I64) if isinstance(value, Outer) else value

    def reference(self, item: Item) -> Reference:
        if not isinstance(value := self.value(item), Reference):
            raise PtoError(f"{shown(item)} must be a pointer")
        return value

    def offset(self, pointer: Reference) -> Var:
        return pointer.offset or self.builder.constant(0, I64)

    def widened(self, number: Var) -> Var:
        return number if number.dtype is I64 else self.emit("arith.extsi", number, dtype=I64)

    def advanced(self, pointer: Reference, by: Var) -> Reference:
        """`by` counts elements, not packs."""
        by = self.widened(by)
        return pointer._replace(offset=self.emit("arith.addi", pointer.offset, by) if pointer.offset else by)

    def rescaled(self, offset: Var, size: int, wanted: int) -> Var:
        """An offset in elements of `size` bytes, in those of `wanted`."""
        if size == wanted:
            return offset
        if size > wanted:
            return self.with_constant("arith.muli", offset, size // wanted)
        rest, zero = self.with_constant("arith.andi", offset, wanted // size - 1), self.builder.constant(0, I64)
        whole = self.with_constant("arith.shrsi", offset, (wanted // size).bit_length() - 1)
        is_aligned = self.emit("arith.cmpi", rest, zero, predicate="eq")
        return self.emit("arith.select", is_aligned, whole, self.builder.constant(_NOWHERE, I64))

    def flattened(self, values: Sequence[Held], models: Sequence[Held]) -> tuple[Var, ...]:
        """The numbers that make up `values`, which take the place of `models` at the end of a branch or trip."""
        if len(values) != len(models):
            raise PtoError(f"{len(values)} values are passed on where {len(models)} are needed")
        variables: list[Var] = []
        for value, model in zip(values, models, strict=True):
            if isinstance(value, Reference) and isinstance(model, Reference):
                ours, theirs = ((span_of(self.given(x.place)), x.dtype) for x in (value, model))
                if ours != theirs:
                    raise PtoError("threads can choose only between pointers of one type into one tensor or memory")
                variables.append(self.offset(value))
            elif type(value) is not type(model):
                raise PtoError("a number, a vector and a pointer cannot take each other's place")
            else:
                variables += value.elements if isinstance(value, Pack) else [value]  # type: ignore[list-item]
        return tuple(variables)
