"""One core while its program runs: what it has been set to, and the way by which instructions reach the recorder."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from ptojax.builder.leniency import CONCESSIONS, UNASSERTED, Concession, is_idle, overreading
from ptojax.errors import Finding, Kind, PtoError, Severity, SourceLine
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.regions import Memory
from ptojax.isa.simt.call import SIMT
from ptojax.isa.tile.scalars import GET_VALUE
from ptojax.isa.tile.sync import GET_BUF, RLS_BUF
from ptojax.isa.vf.builder import FULL_VECTOR_MASK
from ptojax.isa.vf.call import VF
from ptojax.trace.blame import calling_line
from ptojax.trace.cores import PIPE_OWNERS, CoreKind
from ptojax.trace.likeness import Likeness
from ptojax.trace.recorder import Recorder
from ptojax.trace.table import Instrs, Stretch

Locks: TypeAlias = tuple[tuple[Operands, Operands], ...]
"""For each mutex, the operands that take it and those that release it."""
_ALL_LANES = -1, -1
_MOST_KEPT = 4096


@dataclass
class Common:
    """What the cores of one launch have in common."""

    recorder: Recorder
    is_strict: bool
    """As the vendor's debug build is. Otherwise it makes the concessions of `leniency`."""
    core_kind: CoreKind | None
    """That of every core, unless the launch is mixed."""
    allows_overread: bool
    constants: Callable[[Instrs, Memory, int, int], bytes]
    """After some instructions, at most so many bytes of a memory from a start, as far as no data can change them."""
    entries: dict[str, Any] = field(default_factory=dict)
    """The shape and element size of each entry of a queue, as the first end to use it saw them."""
    arrivals: Counter[Hashable] = field(default_factory=Counter)
    """How many cores have reached each barrier that counts them."""
    tiles_made: int = 0

    def tile_name(self) -> str:
        self.tiles_made += 1
        return f"t{self.tiles_made - 1}"

    def tile_names(self, first: int) -> list[str]:
        """Those given out since there were `first`."""
        return [f"t{number}" for number in range(first, self.tiles_made)]


@dataclass(slots=True, eq=False)
class Prepared:
    """An instruction that is ready to be issued, any number of times."""

    op: Instruction
    operands: Operands
    stated: Operands | None = None
    """The operands as the program gave them, if a concession has changed them."""
    likeness: Likeness | None = None
    era: object = None
    """That of the core which last issued it, unless it broke a rule. While that era lasts, the rest holds."""
    row: int = 0
    offset: int = 0
    sets_mask: bool = False
    locked: tuple[Locks, SourceLine, Stretch] | None = None
    """The uses that it last made between mutexes."""


class CoreBuilder:
    minds_lines = False
    """True where `prepare` must see each call once on each line, so that no other line or core can stand in."""

    def __init__(self, common: Common, number: int) -> None:
        self.recorder, self.number, self.common = common.recorder, number, common
        self.target, self.core_id = self.recorder.target, self.recorder.core_ids[number]
        self.blocks = self.recorder.core_ids[-1].block + 1
        self.kind = self.core_id.kind or common.core_kind
        """None has every pipe."""
        self.line: SourceLine | None = None
        """A front end that reads its source says here where it is. Otherwise Python's stack does."""
        self.concessions = () if common.is_strict else CONCESSIONS[self.target]
        self.mask_words, self.counts_lanes = _ALL_LANES, False
        """The vector mask, as its high and low words. If it counts lanes, the low word is their number."""
        self.modes_set: defaultdict[int, deque[Any]] = defaultdict(deque)
        """By event, the modes in which this core has set it for its own kind, and not yet waited for it."""
        self.known_calls: dict[Hashable, Any] = {}
        """What its own calls came to."""
        self.settings: dict[str, Any] = {}
        """What instructions have set for later ones."""
        self.era = object()
        """It lasts until the settings change."""
        self._syncs: dict[Hashable, Prepared] = {}
        self._reads: dict[Hashable, Prepared] = {}
        self._tallies: Counter[Hashable] = Counter()
        self._last_in_phase: dict[Hashable, tuple[int]] = {}

    @cached_property
    def templates(self) -> dict[Hashable, Any]:
        """It shares them with the cores of any launch that treat instructions as it does."""
        leniency = self.concessions, self.common.is_strict, self.common.allows_overread
        alike: Any = type(self), self.target, self.kind, self.core_id[1:], leniency
        return _templates(alike)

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

    def name_tile(self, tile: TileRef, name: str) -> None:
        """Say what the user's source calls it, unless it has a name already."""
        self.recorder.tile_names.setdefault(tile.name, name)

    def tally(self, *action: Hashable) -> int:
        """How often this core has tallied `action` before."""
        self._tallies[action] += 1
        return self._tallies[action] - 1

    def issue(
        self, op: Instruction, operands: Operands, waits: tuple[int, ...] = (), is_in_phase: bool = False
    ) -> tuple[int, ...]:
        """The events by which later instructions wait for it: its own or, if it does nothing, those that it awaits."""
        if op.cost_class == "sync" and not self.minds_lines:
            return self.emit(self._synchronising(op, operands), waits)
        prepared = self.prepare(op, operands, self.concessions)
        return self.emit(prepared, waits, is_in_phase) if prepared else waits

    def issue_as_one(self, op: Instruction, parts: Iterable[Operands], is_in_phase: bool) -> None:
        """The parts of what a chip does in one instruction. In phase, the first one's accumulator stands for all."""
        accumulator = None
        for operands in parts:
            events = self.issue(op, operands, is_in_phase=is_in_phase and not accumulator)
            accumulator = accumulator or _accumulator(operands)
            if is_in_phase and events:
                self._last_in_phase[accumulator] = (events[-1],)

    def prepare(self, op: Instruction, stated: Operands, concessions: Sequence[Concession]) -> Prepared | None:
        """Reports what is amiss for this core and this launch. None if the instruction does nothing."""
        if op.cost_class == "sync":
            return Prepared(op, stated)
        likeness, reports = Likeness(op, stated), self.recorder.reports
        passed, check = likeness.passed(self.target), (self.kind, concessions, self.common.allows_overread)
        if check in passed:
            return Prepared(op, stated, None, likeness)
        if self.kind:
            self._check_pipe(op, stated)
        operands = stated if op.cost_class == "none" else self._conceded(op, stated, concessions)
        if operands is not stated:
            return None if operands is None else Prepared(op, operands, stated)
        if self.recorder.reports == reports:
            passed.add(check)
        return Prepared(op, stated, None, likeness)

    def _conceded(self, op: Instruction, operands: Operands, concessions: Sequence[Concession]) -> Operands | None:
        def warn(kind: Kind, fault: str, severity: Severity = "warning") -> None:
            line, is_survivable = self.line or calling_line(), severity == "error"
            self.recorder.report(Finding(kind, severity, f"{op} on {self.target}: {fault}", (line,), is_survivable))

        if self.common.allows_overread:
            operands = overreading(op, operands)
        if unasserted := UNASSERTED[self.target].get(op):
            operands = unasserted(op, operands, warn)
        for concession in concessions:
            operands = concession(op, operands, warn)
        return None if concessions and is_idle(op, operands) else operands

    def emit(
        self,
        prepared: Prepared,
        waits: tuple[int, ...] = (),
        is_in_phase: bool = False,
        shift: int = 0,
        line: SourceLine | None = None,
    ) -> tuple[int]:
        """With `is_in_phase`, the chip's unit flag puts it behind the last such use of its accumulator.

        Its window is moved on by `shift` bytes, which must be whole blocks and keep it inside its array.
        """
        line = line or self.line or calling_line()
        if prepared.era is not self.era:
            self._enter(prepared, shift, line)
        if prepared.sets_mask:
            self.mask_words = _ALL_LANES
        if is_in_phase:
            accumulator = _accumulator(prepared.operands)
            waits += self._last_in_phase.get(accumulator, ())
        event = (self.recorder.emit(prepared.row, prepared.offset + shift, self.number, line, waits),)
        if is_in_phase and accumulator:
            self._last_in_phase[accumulator] = event
        return event

    def emit_locked(self, prepared: Prepared, locks: Locks, is_in_phase: bool = False, shift: int = 0) -> None:
        """Between taking some mutexes and releasing them. A repeat copies all those uses at once."""
        line, known = self.line or calling_line(), prepared.locked
        if not (known and prepared.era is self.era and known[0] == locks and known[1] == line):
            is_repeat = prepared.era is self.era
            for lock, _ in locks:
                self.emit(self._synchronising(GET_BUF, lock))
            self.emit(prepared, (), is_in_phase, shift)
            for _, lock in locks:
                self.emit(self._synchronising(RLS_BUF, lock))
            if is_repeat:
                prepared.locked = locks, line, self.recorder.latest(2 * len(locks) + 1)
            return
        if prepared.sets_mask:
            self.mask_words = _ALL_LANES
        accumulator = _accumulator(prepared.operands) if is_in_phase else None
        waits = self._last_in_phase.get(accumulator, ()) if accumulator else ()
        event = self.recorder.repeat(known[2], len(locks), prepared.offset + shift, waits)
        if accumulator:
            self._last_in_phase[accumulator] = (event,)

    def _synchronising(self, op: Instruction, operands: Operands) -> Prepared:
        if (prepared := self._syncs.get((op, operands))) is None:
            keep(self._syncs, (op, operands), prepared := Prepared(op, operands))
        return prepared

    def _enter(self, prepared: Prepared, shift: int, line: SourceLine) -> None:
        """Find its row, under the core's settings, and change those."""
        op, operands, likeness, era = prepared.op, prepared.operands, prepared.likeness, self.era
        for name, value in op.state(operands, self.settings).items() if op.state else ():
            if value is not getattr(operands, name):
                operands, likeness = operands._replace(**{name: value}), None
        if op.sets and not (changes := op.sets(operands, self.target)).items() <= self.settings.items():
            self.settings.update(changes)
            self.era = object()
        likeness = likeness or Likeness(op, operands)
        prepared.row, is_clean = self.recorder.enter(likeness, operands, prepared.stated, shift, line)
        prepared.era, prepared.offset, prepared.locked = era if is_clean else None, likeness.offset, None
        prepared.sets_mask = sets_mask(op)

    def was_in_phase(self, event: int) -> bool:
        """For the latest."""
        return (event,) in self._last_in_phase.values()

    def read(self, element: Window, is_cached: bool = True, is_atomic: bool = False) -> Any:
        """One element of memory, as it stands after what has been issued."""
        return self.recorder.read(self.issue_read(element, is_cached, is_atomic), element)

    def foresee(self, memory: Memory, start: int, most: int) -> bytes:
        """Just after a read, bytes that further reads would give while this core only gets and sets other elements."""
        return self.common.constants(self.recorder.issued, memory, start, most)

    def issue_read(self, element: Window, is_cached: bool = True, is_atomic: bool = False) -> int:
        """Gives its event. That is all that a read takes whose value was foreseen."""
        key = element, is_cached, is_atomic
        if (prepared := self._reads.get(key)) is None:
            prepared = Prepared(GET_VALUE, GET_VALUE.pack(element, is_cached, is_atomic))
            keep(self._reads, key, prepared)
        return self.emit(prepared)[0]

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


@lru_cache(maxsize=16)
def _templates(alike: Hashable) -> dict[Hashable, Any]:
    return {}


def sets_mask(op: Instruction) -> bool:
    """A tile instruction sets the vector mask for itself."""
    return op.cost_class == "vector" and op not in (VF, SIMT)


def keep(known: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    """Add to a cache. A kernel may never repeat itself, so there is a bound."""
    if len(known) >= _MOST_KEPT:
        known.clear()
    known[key] = value


def missing_pipe(fault: str, owner: CoreKind, line: SourceLine) -> Finding:
    """The program still has a meaning, so the run goes on."""
    return Finding("constraint", "error", f"{fault}; run it on a {owner} core [rule pipe]", (line,), True)


def _accumulator(operands: Operands) -> Hashable:
    tiles = (x for x in operands if isinstance(x, TileRef) and x.memory.space == "acc")
    return next(((tile.memory, tile.start) for tile in tiles), None)


CURRENT: ContextVar[CoreBuilder] = ContextVar("builder")
"""For front ends whose calls do not pass it along. Each core runs in a context of its own."""


NAMING: ContextVar[bool] = ContextVar("naming", default=False)
"""Whether anyone may ask for the names of tiles. Where finding them takes time, a plain run does without."""


@contextmanager
def naming(is_wanted: bool = True) -> Iterator[None]:
    token = NAMING.set(is_wanted)
    try:
        yield
    finally:
        NAMING.reset(token)


def current_builder(user: str) -> CoreBuilder:
    if (builder := CURRENT.get(None)) is None:
        raise PtoError(f"{user} works only inside a running kernel; decorate the function with @ptojax.kernel")
    return builder
