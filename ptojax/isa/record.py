"""The record that defines an instruction, once, for front ends, engines, the printer and the checks."""

import inspect
from collections import namedtuple
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple, TypeAlias

from ptojax.errors import Finding, Kind, Severity, SourceLine
from ptojax.isa.operands import Layout, TileRef, Window
from ptojax.isa.regions import Pair
from ptojax.isa.sizes import SAME, WHOLE, Extent
from ptojax.isa.stages import Pipe as Pipe
from ptojax.isa.stages import Stage, read_stages
from ptojax.isa.steps import Mode, Step
from ptojax.numerics.dtypes import DType, type_group
from ptojax.targets import CHIPS, TARGETS, Target, by_target

Operands: TypeAlias = Any
"""One use's operands: a named tuple whose fields are the record's operand names. An absent one is None."""
Role: TypeAlias = Literal["in", "out", "inout", "merge", "tmp", "attribute", "state"]
"""`merge` is a result that keeps some of what it held. `state` is an attribute that the kernel does not pass."""
Signature: TypeAlias = tuple[DType, ...]
"""A type for each of an instruction's letters."""
Way: TypeAlias = Literal[
    "lanes", "broadcast", "repeated_row", "row_reduce", "column_reduce", "by_row", "copy", "transpose", "gather", "sort"
]
VectorOperation: TypeAlias = Literal[
    "unary", "scalar", "binary", "multiply", "divide", "function", "compare", "select", "convert", "other"
]
MaskMode: TypeAlias = Literal["leaves a count", "needs lanes"]
"""The vector mask is a set of lanes or a count. A use may leave it as a count, or take it for lanes unasked."""
LETTERS = "ABSTKIE"
"""The letters that stand for types, in the order in which a signature lists them."""
REQUIRED: Any = inspect.Parameter.empty


class Basis(StrEnum):
    """What a claim about a chip rests on."""

    TEST = "hardware test"
    SOURCE = "vendor's source"
    DOCS = "documentation"
    CHOICE = "our choice"


class Note(NamedTuple):
    basis: Basis
    text: str


class Operand(NamedTuple):
    name: str
    role: Role
    kind: Any = "tile"
    """A place: "tile", "mask" (a tile of packed bits), "image" or "window". A number: "scalar", "scalar or tile" or
    "words" (a few). An attribute: "integer", "integers", "flag", "pad", "program" or an enumeration."""
    type: str | DType | None = "T"
    """A letter, which stands for one type wherever it occurs in the instruction, or a type, or None for any."""
    extent: Extent | None = SAME
    """The rows and columns touched, or None for the valid region, whatever it is."""
    default: Any = REQUIRED
    spaces: tuple[str, ...] = ("vec",)
    """Where a tile may be. Empty, anywhere."""
    layouts: tuple[Layout, ...] = ("row_major",)
    is_dense: Callable[[Operands], bool] = lambda _: False
    """Whether the rows of the extent follow each other without gaps, whatever the tile's shape."""
    is_pure: bool = True
    """False for an attribute that means nothing outside a kernel, which the pure function does not take."""
    is_positional: bool = True
    """False for an attribute that is given only by name."""

    @property
    def is_read(self) -> bool:
        return self.role in ("in", "inout", "merge")

    @property
    def is_written(self) -> bool:
        return self.role in ("out", "inout", "merge")

    @property
    def is_place(self) -> bool:
        return self.kind in ("tile", "mask", "image", "window")

    def optional(self) -> "Operand":
        return self._replace(default=None)


class Rule(NamedTuple):
    name: str
    kind: Kind
    text: str
    """What must hold."""
    broken: Callable[[Operands, Target], str | None]
    """What is wrong, naming the operand, or None."""
    targets: tuple[Target, ...] = TARGETS
    basis: Basis = Basis.SOURCE
    severity: Severity = "error"
    on_arrays: bool = False
    """The rule reads only types, valid shapes and attributes, so it binds the pure function too."""
    source: str = ""
    """The vendor's files that it rests on, under pto-isa's `include/pto` or its `npu` folder, with spaces between."""
    is_for_check: bool = False
    """Only `check` applies it, to a use that keeps the other rules. So the use still runs, and has a meaning."""
    spares_assembly: bool = False
    """It binds callers of the C++ library, and the assembler works round it. Only for a rule that `is_for_check`."""


class Borrowing(NamedTuple):
    """Bytes at a fixed address that an instruction overwrites, though no operand names them."""

    start: int
    size: Callable[[Operands], int]
    """0 for a use that needs none."""
    space: str = "vec"


def rule(
    name: str, *targets: Target, facts: Mapping[Target, Any] | None = None, kind: Kind = "constraint", **more: Any
) -> Callable[[Callable[..., Any]], Rule]:
    """Makes a rule, for every target unless some are named, from a function and its docstring.

    With `facts`, it is for their targets, and the function is given the target's entry in place of the target.
    """

    def make(check: Callable[..., Any]) -> Rule:
        broken = (lambda o, target: check(o, facts[target])) if facts else check
        return Rule(name, kind, " ".join(str(check.__doc__).split()), broken, (*(facts or targets or TARGETS),), **more)

    return make


def chip_rule(name: str, source: str, *targets: Target, **more: Any) -> Callable[[Callable[..., Any]], Rule]:
    """Makes a rule that only `check` applies, for both chips unless some are named."""
    return rule(name, *targets or CHIPS, source=source, is_for_check=True, **more)


def types(a2a3: str = "", a5: str = "", cpu_sim: str = "") -> dict[Target, tuple[Signature, ...]]:
    """`f16,f32:i32` lets the first letter be f16 or f32 where the second is i32. cpu_sim adds to the chips' types."""

    def parse(text: str) -> tuple[Signature, ...]:
        entries = ([type_group(names) for names in entry.split(":")] for entry in text.split())
        return tuple(dict.fromkeys(signature for groups in entries for signature in product(*groups)))

    return by_target(a2a3=parse(a2a3), a5=parse(a5), cpu_sim=parse(f"{cpu_sim} {a5} {a2a3}"))


@dataclass(frozen=True, eq=False, kw_only=True)
class Instruction:
    """One form of an instruction. Where the C++ intrinsic has overloads that differ in meaning, they share a name."""

    name: str
    summary: str
    operands: tuple[Operand, ...]
    """In the order of the C++ intrinsic. Its template arguments come last, as attributes."""
    applies: Callable[[Operands], bool] = lambda _: True
    """Tells this form from another that takes the same kinds of operand."""
    pipe: Pipe | Callable[[Operands, Target], Pipe] = Pipe.V
    """The one on which it takes its turn and its time."""
    stages: Mapping[Target, Callable[[Operands], str]] = field(default_factory=dict)
    """Where a use also works on other pipes or sets flags, its course, as `isa/stages.py` spells it. Otherwise ""."""
    cost_class: Literal["none", "scalar", "sync", "transfer", "vector", "cube"] = "vector"
    recipe: tuple[Way, *tuple[VectorOperation, ...]] | None = None
    """Its cost within vec memory: how the vector unit goes about it, and what it does to each 256 bytes, in turn."""
    meaning: Callable[..., Any] | Mapping[Target, Callable[..., Any]] | None = None
    """The pure function of the operands that are read, or one for each target. None if no data moves.

    It also gets each keyword that it declares: attributes, named sizes (at run time), `statics`, `flush`, the `shape`
    and `dtype` of the first result, and the `types` of the sources.
    """
    statics: Callable[[Operands, Target], Mapping[str, Hashable]] = lambda *_: {}
    result_type: Callable[[Mapping[str, Any]], DType] | None = None
    """From the sources' letters and the attributes, the type that the pure function gives unless told another."""
    is_lanewise: bool = False
    """Each element of a result depends on the same position of the sources, so arrays may have any rank."""
    gradient: Literal["passes", "zero", "refused"] | Callable[[Operands], Literal["passes", "refused"]] = "passes"
    fault: str | None = None
    """What only running can find. The meaning's last result says whether it happened."""
    types: Mapping[Target, tuple[Signature, ...]] | None = None
    """A target with none does not have the instruction."""
    rules: tuple[Rule, ...] = ()
    scratch: Mapping[Target, Callable[[Operands], Pair] | None] = field(default_factory=dict)
    """The targets that use `tmp`, and the rows and bytes in each that they need. None leaves that to `rules`."""
    spoils: Mapping[Target, tuple[str, ...]] = field(default_factory=dict)
    """Sources that a target overwrites."""
    mask_mode: Mapping[Target, Callable[[Operands], MaskMode | None]] = field(default_factory=dict)
    borrows: Mapping[Target, Borrowing] = field(default_factory=dict)
    may_overlap: Callable[[Operands, Target], bool] = lambda *_: False
    """Whether a use is known to work although a result overlaps a source other than exactly in place."""
    state: Callable[[Operands, Mapping[str, Any]], Mapping[str, Any]] | None = None
    """The `state` operands, from the others and the core's settings."""
    sets: Callable[[Operands, Target], Mapping[str, Any]] | None = None
    """The core's settings that it changes."""
    binds: Callable[[Operands], TileRef] | None = None
    """For an instruction that only points its first operand at other bytes: that tile afterwards."""
    inspect: Callable[[Operands, Target, SourceLine], Iterable[Finding]] = lambda *_: ()
    """Faults inside the instruction, which have lines of their own."""
    effects: Callable[["Instruction", Operands, Mode], Iterable[Step]] | None = None
    """Its steps, unless they are just to read the operands' extents, apply the meaning and write the results."""
    notes: tuple[Note, ...] = ()
    example: Mapping[str, Any] = field(default_factory=dict)
    """What a legal use needs besides the usual: sizes, attributes, and a dict of properties for an operand."""

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def pack(self) -> Callable[..., Operands]:
        """Makes one use's operands. Those left out take their defaults."""
        defaults = [None if operand.default is REQUIRED else operand.default for operand in self.operands]
        return namedtuple("Operands", [operand.name for operand in self.operands], defaults=defaults)

    @cached_property
    def sources(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.is_read)

    @cached_property
    def results(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.is_written)

    @cached_property
    def attributes(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.role in ("attribute", "state"))

    @cached_property
    def typed(self) -> tuple[Operand, ...]:
        """The operands that have a type, sources first."""
        ordered = sorted(self.operands, key=lambda operand: (not operand.is_place, operand.role != "in"))
        return tuple(operand for operand in ordered if operand.type is not None)

    @cached_property
    def letters(self) -> tuple[str, ...]:
        return tuple(letter for letter in LETTERS if any(operand.type == letter for operand in self.typed))

    @cached_property
    def shaped(self) -> tuple[tuple[str, Extent], ...]:
        """The extents, by operand name."""
        return tuple((operand.name, operand.extent) for operand in self.operands if operand.extent and operand.is_place)

    def pipe_of(self, operands: Operands, target: Target) -> Pipe:
        return self.pipe if isinstance(self.pipe, Pipe) else self.pipe(operands, target)

    def stages_of(self, operands: Operands, target: Target) -> tuple[Stage, ...]:
        return read_stages(self.stages[target](operands)) if target in self.stages else ()

    def is_on(self, target: Target) -> bool:
        return self.types is None or bool(self.types[target])

    def places(self, operands: Operands, target: Target) -> Iterator[tuple[str, TileRef | Window]]:
        """The tiles and windows that `target` touches, by operand name."""
        for operand, given in zip(self.operands, operands, strict=True):
            if type(given) is TileRef or type(given) is Window:
                if operand.role != "tmp" or target in self.scratch:
                    yield operand.name, given
            elif type(given) is tuple and operand.kind == "tile":
                yield from ((f"{operand.name}[{index}]", tile) for index, tile in enumerate(given))

    def sizes(self, operands: Operands, are_bounds: bool = False) -> dict[str, Any]:
        """The named sizes, with what else formulas read. As bounds, they are the most that the tiles' shapes allow."""
        known = {operand.name: getattr(operands, operand.name) for operand in self.attributes}
        for name, extent in self.shaped:
            if (place := getattr(operands, name)) is None:
                continue
            for axis, size in enumerate(extent):
                if not are_bounds:
                    if size.names:
                        known.setdefault(size.text, place.valid[axis])
                elif size.formula is None and size is not WHOLE and not self.operand[name].is_dense(operands):
                    most = place.shape[axis] if isinstance(place, TileRef) else place.valid[axis]
                    known[size.text] = min(most, known.get(size.text, most))
        if self.typed and (first := getattr(operands, self.typed[0].name)) is not None:
            known["itemsize"] = first.dtype.size
        return known

    @cached_property
    def operand(self) -> dict[str, Operand]:
        return {operand.name: operand for operand in self.operands}


def measure(extent: Extent, place: TileRef | Window, known: Mapping[str, Any]) -> Pair:
    """The rows and columns of `place` that `extent` stands for."""
    whole = place.shape if isinstance(place, TileRef) else place.valid
    rows, columns = (whole[axis] if size is WHOLE else size.of(known) for axis, size in enumerate(extent))
    return rows, columns
