"""Which kinds of core run a kernel that was built for both, and what each leaves out.

Such a kernel is often meant for vector cores alone, and indexes its work by block. So ptojax first guesses that, and
starts again when the cube does work, or when the kernel shows that it expects pairs of vector cores.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from ptojax.builder.core import Common, CoreBuilder, Prepared, missing_pipe
from ptojax.builder.leniency import Concession
from ptojax.cc.architecture import BOTH, CoreKind
from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.scalars import GET_VALUE, SET_VALUE
from ptojax.launch.launch import Launch
from ptojax.trace.cores import PIPE_OWNERS

Launcher: TypeAlias = Callable[[set[CoreKind], Callable[[Common, int], CoreBuilder]], Launch]
"""Records a launch on those kinds of core, with builders from that function."""
_TRIPS_PER_BLOCK = 64
"""A core of a guess may poll for one of the other kind, so it soon gives up."""


class _NeedsKinds(BaseException):
    """Ends a wrong guess. Without `kinds`, the launch is mixed."""

    def __init__(self, *kinds: CoreKind) -> None:
        self.kinds = kinds


@dataclass
class _Lines:
    """What the cores of a launch have met, by source line and the kind of core that it is for."""

    is_guess: bool
    issued: set[tuple[SourceLine | None, CoreKind | None]] = field(default_factory=set)
    left_out: dict[tuple[SourceLine | None, CoreKind | None], Finding] = field(default_factory=dict)
    of_either: set[SourceLine | None] = field(default_factory=set)
    """Where the cube has done what a vector core could. It is the cube's work only if no vector core comes there."""

    @property
    def has_work_for_cube(self) -> bool:
        return any((line, "vector") not in self.issued for line in self.of_either)


def launched_on_its_kinds(on: Launcher) -> Launch:
    lines = _Lines(is_guess=True)
    try:
        _try_the_cube(on, lines)
        launch = _without_the_cube(on, lines)
    except _NeedsKinds as needed:
        lines = _Lines(is_guess=False)
        launch = on(set(needed.kinds or BOTH), partial(_MixedBuildCore, lines))
    if not launch.trace.first_error:  # a core that stopped early may have been on its way to those lines
        lost = (finding for key, finding in lines.left_out.items() if key not in lines.issued)
        launch.trace = replace(launch.trace, findings=(*launch.trace.findings, *lost))
    return launch


def expect_kinds(builder: CoreBuilder, *kinds: CoreKind) -> None:
    """The kernel has shown which kinds of core it is for. Without `kinds`, it is for both."""
    if isinstance(builder, _MixedBuildCore) and builder.lines.is_guess:
        raise _NeedsKinds(*kinds)


def _try_the_cube(on: Launcher, lines: _Lines) -> None:
    """A cube that fails in the vector cores' code has shown no work of its own. Any other failure comes again."""
    with suppress(PtoError):
        if not on({"cube"}, partial(_MixedBuildCore, lines)).trace.first_error:
            return
    if not lines.left_out:
        raise _NeedsKinds


def _without_the_cube(on: Launcher, lines: _Lines) -> Launch:
    """The vector cores may fail for want of what the cube does."""
    try:
        launch = on({"vector"}, partial(_MixedBuildCore, lines))
    except PtoError:
        if not lines.has_work_for_cube:
            raise
    if lines.has_work_for_cube:
        raise _NeedsKinds
    return launch


class _MixedBuildCore(CoreBuilder):
    """Code outside the tests of a kind is compiled for both, and each leaves out what is the other's."""

    minds_lines = True

    def __init__(self, lines: _Lines, common: Common, number: int) -> None:
        super().__init__(common, number)
        assert self.kind
        self.lines, self._lacks = lines, [pipe for pipe, owner in PIPE_OWNERS.items() if owner != self.kind]
        self._within_reach: set[tuple[SourceLine | None, str]] = set()
        if lines.is_guess and (self.kind == "cube" or lines.has_work_for_cube):
            self.recorder.patience = _TRIPS_PER_BLOCK * (self.blocks + 8)

    def prepare(self, op: Instruction, stated: Operands, concessions: Sequence[Concession]) -> Prepared | None:
        if op.cost_class == "sync" and op is not SIGNAL:
            if any(pipe in self._lacks for pipe in stated):
                return None
        elif op.cost_class != "none":
            if self._leaves_out(op, stated):
                return None
            if self.lines.is_guess and self.kind == "cube":
                if op is SIGNAL or op is SET_VALUE:
                    self.lines.of_either.add(self.line)
                elif op.cost_class in ("transfer", "cube"):
                    raise _NeedsKinds
        return super().prepare(op, stated, concessions)

    def read(self, element: Window, is_cached: bool = True, is_atomic: bool = False) -> Any:
        return super().read(element, is_cached, is_atomic) if self._reaches(element) else 0

    def issue_read(self, element: Window, is_cached: bool = True, is_atomic: bool = False) -> int:
        self._reaches(element)  # notes the line, if the value was foreseen on another
        return super().issue_read(element, is_cached, is_atomic)

    def foresee(self, memory: Memory, start: int, most: int) -> bytes:
        return super().foresee(memory, start, most) if (self.line, memory.space) in self._within_reach else b""

    def _reaches(self, element: Window) -> bool:
        place = self.line, element.memory.space
        if place not in self._within_reach and not self._leaves_out(GET_VALUE, GET_VALUE.pack(element)):
            self._within_reach.add(place)
        return place in self._within_reach

    def _leaves_out(self, op: Instruction, operands: Operands) -> bool:
        owner = (
            self.kind if op is SIGNAL else self.owner_of_pipe(op, operands) or _owner_of_memory(operands) or self.kind
        )
        if owner == self.kind:
            self.lines.issued.add((self.line, owner))
        elif (self.line, owner) not in self.lines.left_out:
            assert owner and self.line
            needed = (
                op.pipe_of(operands, self.target)
                if self.owner_of_pipe(op, operands)
                else f"the memory of a {owner} core"
            )
            fault = f"{op} on {self.target}: it needs {needed}, which a {self.kind} core lacks, so it does nothing"
            self.lines.left_out[self.line, owner] = missing_pipe(fault, owner, self.line)
        return owner != self.kind


def _owner_of_memory(operands: Operands) -> CoreKind | None:
    spaces = {x.memory.space for x in operands if isinstance(x, TileRef | Window)} - {GLOBAL}
    return "vector" if "vec" in spaces else "cube" if spaces else None
