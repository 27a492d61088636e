"""What the two directions share: a statement's operands, and the tables of readers and writers."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar, get_args

import numpy as np

from ptojax.errors import PtoError, listing
from ptojax.isa.vf.builder import Builder, MaskOf, Numeric, Pointer, UnalignRegister
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.operation import describe
from ptojax.isa.vf.record import Mask, Number, RegInstr, Register, Span, Table
from ptojax.numerics.dtypes import FLOATS, U8, UNSIGNED, DType

T = TypeVar("T")
Scalar: TypeAlias = Numeric | Register
"""One that a scope has loaded from memory fills a register."""


@dataclass(frozen=True)
class Address:
    """A pointer to elements of `dtype`, `offset` bytes into one of the function's tiles."""

    noun = "a pointer"
    tile: str
    dtype: DType
    offset: Integer = 0
    likely_end: int | None = None
    """As for a `Table`."""

    @classmethod
    def of(cls, place: Span | Table) -> Self:
        return cls(place.tile, place.dtype, place.offset)

    def moved(self, vf: Builder, count: Integer, unit: int | None = None) -> Self:
        """By so many elements, or units of another size."""
        return replace(self, offset=vf.compute("+", self.offset, vf.compute("*", count, unit or self.dtype.size)))

    @property
    def in_bytes(self) -> Pointer:
        return Pointer(self.tile, U8, None, self.offset)


class Indexed(NamedTuple):
    """To write: an address as `%pointer[%offset]`. Some statements give the offset's type, and others do not."""

    address: Address
    offset_type: str | None = None


class Typed(NamedTuple):
    """To write: an integer of this type. Without one it is an index, whose type the statement leaves out."""

    value: Integer
    type: str | None = None


class Placeholder(NamedTuple):
    """To write: an operand that the syntax asks for and the instruction does not read, or a result that it lacks."""

    kind: "DType | MaskOf | Address | str"
    """A register's type, a mask's, a pointer like this one, or the text of a type."""


ALIGN = Placeholder("!pto.align")


class Statement(NamedTuple):
    """To write. Without `results` it has the instruction's registers and masks."""

    name: str
    operands: Sequence[Register | Mask | Number | Address | Indexed | Typed | Placeholder | str]
    attributes: Mapping[str, Any] = {}
    results: Sequence[Any] | None = None
    into: Register | None = None
    """The old value of a register whose inactive lanes are kept."""


class Use(NamedTuple):
    """To read: what a statement says besides its operands and attributes."""

    vf: Builder
    name: str
    results: Sequence[DType | MaskOf | None]
    """The type of each. Those of pointers, integers and alignment states say nothing new."""

    @property
    def dtype(self) -> DType:
        """That of the first result, which is a register."""
        if not self.results or not isinstance(self.results[0], DType):
            raise PtoError("its first result must have the type of a register")
        return self.results[0]

    @property
    def mask(self) -> MaskOf:
        if not self.results or not isinstance(self.results[0], MaskOf):
            raise PtoError("its first result must have the type of a mask")
        return self.results[0]


Reader: TypeAlias = Callable[..., Any]
"""Takes a `Use`, the operands and, by keyword, the attributes. Its annotations say what each may be."""
Writer: TypeAlias = Callable[[RegInstr], Statement]
_NOUNS = {Register: "a register", Mask: "a mask", Address: "a pointer", UnalignRegister: "an alignment state"}
_NOUNS |= {int: "an integer", float: "a float", str: "a string"}


@dataclass
class Spellings:
    readers: dict[str, Reader] = field(default_factory=dict)
    """By the name of a statement."""
    writers: dict[str, Writer] = field(default_factory=dict)
    """By the mnemonic of an instruction."""

    @classmethod
    def joined(cls, families: Iterable[Self]) -> Self:
        whole = cls()
        for family in families:
            whole.readers |= family.readers
            whole.writers |= family.writers
        return whole

    def reads(self, *names: str) -> Callable[[Reader], Reader]:
        return lambda reader: self.readers.update(dict.fromkeys(names, reader)) or reader

    def writes(self, *mnemonics: str) -> Callable[[Writer], Writer]:
        return lambda writer: self.writers.update(dict.fromkeys(mnemonics, writer)) or writer

    def read(self, use: Use, operands: Sequence[Any], attributes: Mapping[str, Any]) -> list[Any]:
        """Emits the statement's instruction, and gives the values of its results."""
        reader = self.readers[use.name]
        signature = _signature(reader)
        try:
            given = signature.bind(*operands, **attributes).arguments
        except TypeError as error:
            raise PtoError(f"{error}; it takes {', '.join(signature.parameters) or 'nothing'}") from None
        for name, value in given.items():
            annotation = signature.parameters[name].annotation
            if not isinstance(value, kinds := get_args(annotation) or (annotation,)):
                nouns = [_NOUNS[kind] for kind in kinds if kind in _NOUNS]
                is_counted = isinstance(value, Expr) and int in kinds
                wanted = "known before the scope runs" if is_counted else f"{listing(nouns)}, not {describe(value)}"
                raise PtoError(f"{name} must be {wanted}")
        made = reader(use, *operands, **attributes)
        return [] if made is None else list(made) if isinstance(made, tuple) else [made]


@cache
def _signature(reader: Reader) -> inspect.Signature:
    return inspect.Signature(list(inspect.signature(reader).parameters.values())[1:])


def plain(instr: RegInstr) -> Statement:
    """For an instruction that is written with its mnemonic and its arguments as they stand."""
    return Statement(instr.mnemonic, values_of(instr))


def values_of(instr: RegInstr) -> list[Any]:
    return [x for x in instr.arguments if not isinstance(x, Span | Table)]


def option(instr: RegInstr, name: str, default: Any = None) -> Any:
    return dict(instr.function.keywords).get(name, default)


def choice(what: str, given: str, choices: Mapping[str, T]) -> T:
    if given not in choices:
        raise PtoError(f"{what} must be {listing(choices)}, not {given}")
    return choices[given]


def word_for(value: Any, choices: Mapping[str, Any]) -> str:
    return next(word for word, meant in choices.items() if meant == value)


def as_lane(scalar: Any, dtype: DType) -> Any:
    """An integer has no sign of its own here, and stands for the bits of a type that has no scalars."""
    if not isinstance(scalar, int):
        return scalar
    if dtype in FLOATS:
        raise PtoError(f"the scalar must be {dtype}, not an integer")
    return np.array(scalar % (1 << 8 * dtype.size), UNSIGNED[dtype.size].numpy).view(dtype.numpy)
