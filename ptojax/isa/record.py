"""Private. The record that defines an instruction, once, for front ends, engines, the printer and the checks."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from ptojax.errors import Finding, Kind, PtoError, Severity, SourceLine, listing
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.steps import Bound, Mode, Step, bind
from ptojax.numerics.dtypes import DType, mismatch_hint
from ptojax.targets import TARGETS, Target

Operands: TypeAlias = Any
"""One use's operands: a named tuple whose fields are the record's operand names."""


class Pipe(StrEnum):
    """A core's queues. Each runs in order, and beside the others."""

    S = "PIPE_S"
    V = "PIPE_V"
    M = "PIPE_M"
    MTE1 = "PIPE_MTE1"
    MTE2 = "PIPE_MTE2"
    MTE3 = "PIPE_MTE3"
    FIX = "PIPE_FIX"
    ALL = "PIPE_ALL"


class Operand(NamedTuple):
    name: str
    role: Literal["in", "out", "tmp", "attribute"]
    kind: Literal["tile", "mask", "window", "scalar", "scalar or tile", "integer", "program"] | type[StrEnum] = "tile"
    """A mask is a tile of packed bits. Scalars, windows and `in` and `out` tiles have the instruction's type."""

    def choose(self, given: object, instruction: str) -> StrEnum:
        """The member of this attribute's enumeration that a user gave by name or by value."""
        assert not isinstance(self.kind, str)
        for member in self.kind:
            if isinstance(given, str) and given in (member.name, member.value):
                return member
        raise PtoError(f"{instruction}: {self.name} must be {listing(self.kind)}, not {given!r}")


class Rule(NamedTuple):
    name: str
    kind: Kind
    targets: tuple[Target, ...]
    broken: Callable[[Operands, Target], str | None]
    """What is wrong, naming the operand, or None."""
    source: str
    """What the rule rests on: a file of the vendor's, or our own choice."""
    severity: Severity = "error"
    on_arrays: bool = False
    """The rule reads only input types and attributes, so it binds the pure function too."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Instruction:
    name: str
    summary: str
    operands: tuple[Operand, ...]
    """In the order of the C++ intrinsic."""
    pipe: Pipe | Callable[[Operands], Pipe]
    cost_class: Literal["none", "scalar", "sync", "transfer", "vector"]
    meaning: Callable[..., Any] | None = None
    """The pure function of the `in` operands, with attributes and `flush` as keywords. None if no data moves."""
    meaning_on: Mapping[Target, Callable[..., Any]] = field(default_factory=dict)
    """Targets on which the meaning is another."""
    types: Mapping[Target, tuple[DType, ...]] | None = None
    rules: tuple[Rule, ...] = ()
    scratch_on: tuple[Target, ...] = ()
    """The targets that use the `tmp` operand. The others accept any tile and leave it alone."""
    inspect: Callable[[Operands, Target, SourceLine], Iterable[Finding]] = lambda *_: ()
    """Faults inside the instruction, which have lines of their own."""
    effects: Callable[["Instruction", Operands, Mode], Iterable[Step]] = lambda *_: ()

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def pack(self) -> Callable[..., Operands]:
        return namedtuple("Operands", [operand.name for operand in self.operands])

    @cached_property
    def typed_operands(self) -> tuple[str, ...]:
        """The operands that share the instruction's element type, sources first."""
        names = {
            role: [o.name for o in self.operands if o.role == role and o.kind not in ("mask", "integer")]
            for role in ("in", "out")
        }
        return (*names["in"], *names["out"])

    def pipe_of(self, operands: Operands) -> Pipe:
        return self.pipe if isinstance(self.pipe, Pipe) else self.pipe(operands)

    def function(self, operands: Operands, mode: Mode) -> Bound:
        """The meaning, with everything but the data filled in."""
        meaning = self.meaning_on.get(mode.target, self.meaning)
        assert meaning is not None
        attributes = {o.name: getattr(operands, o.name) for o in self.operands if o.role == "attribute"}
        return bind(meaning, flush=mode.flush, **attributes)

    def steps(self, operands: Operands, mode: Mode) -> list[Step]:
        steps = self.effects(self, operands, mode)
        return [step for step in steps if step.faults or any(all(write.valid) for write in step.writes)]

    def places(self, operands: Operands, target: Target) -> Iterator[tuple[str, TileRef | Window]]:
        """The tiles and windows that `target` touches, by operand name."""
        for operand, given in zip(self.operands, operands, strict=True):
            if isinstance(given, TileRef | Window):
                if operand.role != "tmp" or target in self.scratch_on:
                    yield operand.name, given
            elif isinstance(given, tuple) and operand.kind == "tile":
                yield from ((f"{operand.name}[{index}]", tile) for index, tile in enumerate(given))

    def broken_rules(self, operands: Operands, target: Target, on_arrays: bool = False) -> Iterator[tuple[Rule, str]]:
        for rule in self._rules_on[target]:
            if (rule.on_arrays or not on_arrays) and (fault := rule.broken(operands, target)):
                yield rule, f"{self.name} on {target}: {fault} [rule {rule.name}]"

    @cached_property
    def _rules_on(self) -> dict[Target, list[Rule]]:
        rules = [Rule("inside", "out-of-bounds", TARGETS, self._leaves_its_owner, "our choice"), *self.rules]
        if self.types is not None:
            rules.insert(0, Rule("element-type", "constraint", TARGETS, self._has_bad_type, "`types`", on_arrays=True))
        return {target: [rule for rule in rules if target in rule.targets] for target in TARGETS}

    def _has_bad_type(self, operands: Operands, target: Target) -> str | None:
        assert self.types is not None
        given = [(name, x.dtype) for name in self.typed_operands if (x := getattr(operands, name)) is not None]
        first, dtype = given[0]
        for name, other in given[1:]:
            if other is not dtype:
                return f"{name} is {other} but {first} is {dtype}; they must have one type{mismatch_hint(dtype, other)}"
        if dtype not in self.types[target]:
            return f"{first} must be {listing(self.types[target])}, not {dtype}"
        return None

    def _leaves_its_owner(self, operands: Operands, target: Target) -> str | None:
        for name, place in self.places(operands, target):
            if isinstance(place, Window):
                if outside := place.outside or place.overrun:
                    return f"{name} lies outside its tensor: {outside}"
            elif place.parent_end is not None and (excess := place.footprint.end - place.parent_end) > 0:
                return f"the valid region of {name}, a sub-view, ends {excess} bytes outside its parent"
        return None
