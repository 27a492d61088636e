"""One core while its program runs: what it has been set to, and the way by which instructions reach the recorder."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from ptojax.builder.leniency import CONCESSIONS, UNASSERTED, Concession, is_idle
from ptojax.errors import Finding, Kind, PtoError, Severity, SourceLine
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.vf.builder import FULL_VECTOR_MASK
from ptojax.isa.vf.call import VF
from ptojax.trace.blame import calling_line
from ptojax.trace.cores import PIPE_OWNERS, CoreKind
from ptojax.trace.recorder import Recorder


@dataclass
class Common:
    """What the cores of one launch have in common."""

    recorder: Recorder
    is_strict: bool
    """As the vendor's debug build is. Otherwise it makes the concessions of `leniency`."""
    core_kind: CoreKind | None
    """That of every core, unless the launch is mixed."""
    entries: dict[str, Any] = field(default_factory=dict)
    """The shape and element size of each entry of a queue, as the first end to use it saw them."""
    arrivals: Counter[Hashable] = field(default_factory=Counter)
    """How many cores have reached each barrier that counts them."""
    tile_numbers: Iterator[int] = field(default_factory=count)


class Prepared(NamedTuple):
    """An instruction that is ready to be issued, any number of times."""

    op: Instruction
    operands: Operands
    stated: Operands | None = None
    """The operands as the program gave them, if a concession has changed them."""


class CoreBuilder:
    def __init__(self, common: Common, number: int) -> None:
        self.recorder, self.number, self.common = common.recorder, number, common
        self.target, self.core_id = self.recorder.target, self.recorder.core_ids[number]
        self.blocks = self.recorder.core_ids[-1].block + 1
        self.kind = self.core_id.kind or common.core_kind
        """None has every pipe."""
        self.line: SourceLine | None = None
        """A front end that reads its source says here where it is. Otherwise Python's stack does."""
        self.concessions = () if common.is_strict else CONCESSIONS[self.target]
        self.mask_words, self.counts_lanes = (-1, -1), False
        """The vector mask, as its high and low words. If it counts lanes, the low word is their number."""
        self.modes_set: defaultdict[int, deque[Any]] = defaultdict(deque)
        """By event, the modes in which this core has set it for its own kind, and not yet waited for it."""
        self._tallies: Counter[Hashable] = Counter()
        self._last_in_phase: dict[Hashable, tuple[int]] = {}

    @property
    def vector_mask(self) -> int:
        high, low = (word % 2**64 for word in self.mask_words)
        return FULL_VECTOR_MASK >> max(128 - low, 0) if self.counts_lanes else high << 64 | low

    def owner_of(self, location: str) -> int:
        """The core whose memory this one means. The cube means the first vector core's, and they mean the cube's."""
        _, kind, sub_block = self.core_id
        if kind is None or (location == "vec") == (kind == "vector"):
            return self.number
        return self.number + 1 if kind == "cube" else self.number - 1 - sub_block

    def tally(self, *action: Hashable) -> int:
        """How often this core has tallied `action` before."""
        self._tallies[action] += 1
        return self._tallies[action] - 1

    def issue(
        self, op: Instruction, operands: Operands, waits: tuple[int, ...] = (), is_in_phase: bool = False
    ) -> tuple[int, ...]:
        """The events by which later instructions wait for it: its own or, if it does nothing, those that it awaits."""
        prepared = self.prepare(op, operands, self.concessions)
        return self.emit(prepared, waits, is_in_phase) if prepared else waits

    def prepare(self, op: Instruction, stated: Operands, concessions: Sequence[Concession]) -> Prepared | None:
        """Reports what is amiss for this core and this launch. None if the instruction does nothing."""
        if self.kind and op.cost_class != "sync":
            self._check_pipe(op, stated)
        unasserted = UNASSERTED[self.target].get(op)
        if not (concessions or unasserted) or op.cost_class in ("sync", "none"):
            return Prepared(op, stated)

        def warn(kind: Kind, fault: str, severity: Severity = "warning") -> None:
            line, is_survivable = self.line or calling_line(), severity == "error"
            self.recorder.report(Finding(kind, severity, f"{op} on {self.target}: {fault}", (line,), is_survivable))

        operands = unasserted(op, stated, warn) if unasserted else stated
        for concession in concessions:
            operands = concession(op, operands, warn)
        if concessions and is_idle(op, operands):
            return None
        return Prepared(op, operands, None if operands is stated else stated)

    def emit(self, prepared: Prepared, waits: tuple[int, ...] = (), is_in_phase: bool = False) -> tuple[int]:
        """With `is_in_phase`, the chip's unit flag puts it behind the last such use of its accumulator."""
        op, operands, stated = prepared
        if op.cost_class == "vector" and op is not VF:
            self.mask_words = -1, -1  # a tile instruction sets the mask for itself
        if is_in_phase:
            accumulator = _accumulator(operands)
            waits += self._last_in_phase.get(accumulator, ())
        event = (self.recorder.emit(self.number, op, operands, self.line or calling_line(), waits, stated),)
        if is_in_phase and accumulator:
            self._last_in_phase[accumulator] = event
        return event

    def read(self, element: Window, is_cached: bool = True) -> Any:
        """One element of memory, as it stands after what has been issued."""
        return self.recorder.read(self.number, element, self.line or calling_line(), is_cached)

    def warn(self, kind: Kind, message: str, line: SourceLine | None = None) -> None:
        self.recorder.report(Finding(kind, "warning", message, (line or self.line or calling_line(),)))

    def report_missing_pipe(self, fault: str, owner: CoreKind) -> None:
        self.recorder.report(missing_pipe(fault, owner, self.line or calling_line()))

    def owner_of_pipe(self, op: Instruction, operands: Operands) -> CoreKind | None:
        """The kind of core that alone has the pipe for this use, if one does."""
        pipe, source = op.pipe_of(operands, self.target), getattr(operands, "src", None)
        if pipe is not Pipe.MTE3:
            return PIPE_OWNERS.get(pipe)
        return "cube" if isinstance(source, TileRef) and source.memory.space == "mat" else "vector"

    def _check_pipe(self, op: Instruction, operands: Operands) -> None:
        if (owner := self.owner_of_pipe(op, operands)) not in (None, self.kind):
            fault = (
                f"{op} on {self.target}: it needs {op.pipe_of(operands, self.target)}, which a {self.kind} core lacks"
            )
            self.report_missing_pipe(fault, owner)


def missing_pipe(fault: str, owner: CoreKind, line: SourceLine) -> Finding:
    """The program still has a meaning, so the run goes on."""
    return Finding("constraint", "error", f"{fault}; run it on a {owner} core [rule pipe]", (line,), True)


def _accumulator(operands: Operands) -> Hashable:
    tiles = (x for x in operands if isinstance(x, TileRef) and x.memory.space == "acc")
    return next(((tile.memory, tile.start) for tile in tiles), None)


CURRENT: ContextVar[CoreBuilder] = ContextVar("builder")
"""For front ends whose calls do not pass it along. Each core runs in a context of its own."""


def current_builder(user: str) -> CoreBuilder:
    if (builder := CURRENT.get(None)) is None:
        raise PtoError(f"{user} works only inside a running kernel; decorate the function with @ptojax.kernel")
    return builder
