"""A parsed file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar, get_args

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.asm.types import Type
from ptojax.trace.cores import CoreKind


class Name(NamedTuple):
    """A use of a value, as in `%view[%r, %c]`."""

    text: str
    where: SourceLine
    indices: tuple[Any, ...] | None = None


class Bits(int):
    """A hexadecimal literal. For a float, it gives the bits."""


class Word(str):
    """A keyword, string, symbol or member of an enumeration."""


T = TypeVar("T")
Item: TypeAlias = Name | Word | int | float


def shown(item: Item) -> str:
    return f"%{item.text}" if isinstance(item, Name) else repr(item)


def as_pad(item: Any) -> Any:
    return float(item) if item in ("inf", "-inf", "nan", "-nan") else item


@dataclass(eq=False)
class Block:
    parameters: list[tuple[str, Type | None]]
    ops: list["Op"]
    statements: list[Any] | None = field(default=None, repr=False)
    """The same, once the interpreter has prepared them."""
    captured: dict[str, bool] = field(default_factory=dict)
    """For a vector scope's: the outer values that it uses, and whether each is a constant."""

    def walk(self) -> Iterator["Op"]:
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()

    def nesting(self, around: tuple[int, ...] = ()) -> Iterator[tuple[SourceLine, tuple[int, ...]]]:
        """For each operation inside another, the identities of the blocks around it."""
        for op in self.ops:
            yield from [(op.where, around)] * bool(around)
            for block in op.blocks:
                yield from block.nesting((*around, id(block)))


@dataclass(eq=False, slots=True)
class Op:
    name: str
    """Without `pto.`, in lower case."""
    where: SourceLine
    results: list[str]
    operands: list[Item] = field(default_factory=list)
    groups: dict[str, list[Item]] = field(default_factory=dict)
    """The operands behind a keyword, as in `ins(...)`, `sizes [...]` or `addr = %a`."""
    attributes: dict[str, Any] = field(default_factory=dict)
    types: list[Type] = field(default_factory=list)
    result_types: list[Type] = field(default_factory=list)
    """Those behind `->`, `to` or `outs`."""
    blocks: list[Block] = field(default_factory=list)

    def uses(self) -> Iterator[Name]:
        items = [*self.operands, *(item for group in self.groups.values() for item in group)]
        for item in items:
            if isinstance(item, Name):
                yield item
                items += item.indices or ()

    def has_only_names(self) -> bool:
        """No literal, and no brackets behind a name."""
        items = [*self.operands, *(item for group in self.groups.values() for item in group)]
        return all(isinstance(item, Name) and item.indices is None for item in items)

    def inputs(self, count: int, most: int | None = None) -> list[Item]:
        """Whether bare or in `ins(...)`. Like the accessors below, it refuses text that has another form."""
        items = self.operands + self.groups.get("ins", [])
        if not count <= len(items) <= (most or count):
            raise PtoError(f"{self.name} takes {count}{f' to {most}' if most else ''} operands, not {len(items)}")
        return items

    def group(self, key: str, count: int | None = None) -> list[Item]:
        if key not in self.groups:
            raise PtoError(f"{self.name} needs {key}")
        if count is not None and len(self.groups[key]) != count:
            raise PtoError(f"{key} must have {count} entries here, not {len(self.groups[key])}")
        return self.groups[key]

    def indices(self, item: Item, count: int) -> tuple[Item, ...]:
        if not isinstance(item, Name) or item.indices is None or len(item.indices) != count:
            raise PtoError(f"{self.name} needs {count} in brackets behind {shown(item)}")
        return item.indices

    def last_type(self, kind: type[T], noun: str) -> T:
        """That of the result."""
        stated = (self.result_types or self.types)[-1:]
        if not stated or not isinstance(stated[0], kind):
            raise PtoError(f"{self.name} must end with {noun}")
        return stated[0]


@dataclass(eq=False)
class Function:
    name: str
    where: SourceLine
    is_public: bool
    attributes: dict[str, Any]
    """Its own, over those of the modules around it."""
    body: Block
    is_fragment: bool = False
    """Statements outside any function. The values that they use without making them are its parameters."""
    fixed: dict[str, Any] = field(default_factory=dict)
    """In a printed trace, the numbers that it was recorded with, by parameter."""
    results: list[str] | None = None
    """The values that may be tiles for the caller, once a launch has worked them out."""
    has_marked_scopes: bool = False
    twin: "Function | None" = None
    """The function of this name in a module for the other kind of core."""

    @property
    def versions(self) -> list["Function"]:
        """The cube's comes first."""
        return sorted([self, self.twin], key=lambda x: str(x.core_kind)) if self.twin else [self]

    def version_for(self, kind: CoreKind | None) -> "Function":
        return self.twin if self.twin and self.twin.core_kind == kind else self

    @property
    def core_kind(self) -> CoreKind | None:
        """If it is for one kind of core."""
        return next((kind for kind in get_args(CoreKind) if kind == self.attributes.get("pto.kernel_kind")), None)
