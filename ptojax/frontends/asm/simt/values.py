"""What a thread's names hold: numbers, packs of numbers, pointers, and values from the kernel that launches it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ptojax.errors import PtoError
from ptojax.frontends.asm.types import OtherType, PackedType, ScalarType, Type
from ptojax.isa.simt.program import Var
from ptojax.isa.simt.record import BIT, signless
from ptojax.numerics.dtypes import I64, DType
from ptojax.trace.printing.spelling import ELEMENT_TYPES


class Pack(NamedTuple):
    """A short vector. Each element is a value of its own."""

    elements: tuple[Var, ...]


class Reference(NamedTuple):
    """A pointer. If it points at packs, each use says how long they are."""

    place: int
    offset: Var | None
    """In elements of `dtype` from the start of the place. None is 0."""
    dtype: DType


class Outer(NamedTuple):
    """An integer that the kernel knows. Each use says which type it has."""

    position: int


Held: TypeAlias = Var | Pack | Reference | Outer


def element_of(kind: Type | None) -> tuple[DType, int]:
    """The type in which a thread holds its elements, and how many it has. An f64 is only moved, as its bits."""
    if isinstance(kind, OtherType) and (dtype := ELEMENT_TYPES.get(kind.text.removeprefix("!pto."))):
        return (dtype, 2) if dtype.bits == 4 else (signless(dtype), 1)
    if isinstance(kind, PackedType):
        return signless(kind.dtype), kind.width
    if isinstance(kind, ScalarType) and (kind.dtype or kind.bits in (1, 64)):
        return signless(kind.dtype) if kind.dtype else BIT if kind.bits == 1 else I64, 1
    stated = kind.name if isinstance(kind, ScalarType) else kind.text if isinstance(kind, OtherType) else "this type"
    raise PtoError(f"a thread cannot hold a number of {stated}" if kind else "the type must be stated")


def packed(elements: Sequence[Var]) -> Var | Pack:
    return elements[0] if len(elements) == 1 else Pack(tuple(elements))


def rebuilt(models: Sequence[Held], variables: Iterator[Var]) -> list[Held]:
    """Values like `models`, made of `variables`."""
    return [
        model._replace(offset=next(variables))
        if isinstance(model, Reference)
        else packed([next(variables) for _ in (model.elements if isinstance(model, Pack) else [model])])
        for model in models
    ]
