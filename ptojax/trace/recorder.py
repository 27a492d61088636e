"""Runs a kernel's own code once for each core, and records the instructions that it issues."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from greenlet import GreenletExit

from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.isa.checks import broken_rules
from ptojax.isa.operands import Window
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.memory import GET_VALUE
from ptojax.targets import BLOCK_BYTES, Target
from ptojax.trace.capacity import capacity_findings
from ptojax.trace.cores import CoreId
from ptojax.trace.instr import Instr
from ptojax.trace.scheduler import Scheduler
from ptojax.trace.trace import Trace
from ptojax.trace.turns import Turns

ReadBack: TypeAlias = Callable[[Sequence[Instr], Window], Any]
"""Gives one element of memory as it stands after the instructions issued so far."""


class Recorder:
    def __init__(
        self,
        target: Target,
        core_ids: tuple[CoreId, ...],
        max_instructions: int,
        read_back: ReadBack,
        keeps_program_order: bool = False,
    ) -> None:
        self.target, self.core_ids = target, core_ids
        self.counts: Counter[Hashable] = Counter()
        self.tile_serials = count()
        self.limit, self._read_back = max_instructions, read_back
        self._turns = Turns()
        self._scheduler = Scheduler(target, core_ids, keeps_program_order, on_resume=self._turns.wake)
        self._recorded = 0
        self._settings: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        self._clean: dict[Hashable, Operands] = {}
        self._clean_by_identity: dict[int, Operands] = {}
        self._findings: dict[Hashable, tuple[int, Finding]] = {}

    def record(self, name: str, body: Callable[[], None]) -> Trace:
        self._turns.run(partial(self._run_core, body), len(self.core_ids), unstick=self._scheduler.overtake)
        while self._scheduler.overtake():
            pass
        instrs = tuple(self._scheduler.issued)
        # A stream that stopped at an error leaves the others waiting, which is no fault of theirs.
        stuck = () if self._has_errors() else self._scheduler.deadlocks()
        for instr, finding in (*capacity_findings(instrs, self.target), *stuck):
            self.report(finding, position=instr.event)
        findings = tuple(finding for _, finding in sorted(self._findings.values(), key=lambda found: found[0]))
        return Trace(
            name,
            self.target,
            self.core_ids,
            instrs,
            findings,
            unissued=self._scheduler.unissued,
            signals=self._scheduler.signals,
        )

    def emit(
        self,
        core: int,
        op: Instruction,
        operands: Operands,
        source: SourceLine,
        waits: tuple[int, ...],
        stated: Operands | None = None,
    ) -> int:
        """Record one instruction with the rules that it breaks, and return its event."""
        event = self._recorded
        if event >= self.limit:
            raise PtoError(f"the kernel issues over {self.limit} instructions; raise the limit with max_instructions=")
        if op.state:
            operands = operands._replace(**op.state(operands, self._settings[core]))
        if op.sets:
            self._settings[core].update(op.sets(operands, self.target))
        if id(operands) not in self._clean_by_identity:
            operands = self._checked(op, operands, source)
        self._recorded += 1
        self._scheduler.submit(Instr(op, operands, core, source, event, waits, stated))
        return event

    def report(self, finding: Finding, cause: Hashable = None, position: int | None = None) -> None:
        """Keep `finding`, unless an earlier trip or core met the same cause on the same line."""
        key = (cause, finding.kind, finding.severity, finding._sources)
        self._findings.setdefault(key, (self._recorded if position is None else position, finding))

    def read(self, core: int, element: Window, source: SourceLine) -> Any:
        self.emit(core, GET_VALUE, GET_VALUE.pack(element), source, ())
        if self._scheduler.is_halted(core):
            self._turns.pause(core)
        if self._has_errors():
            raise GreenletExit  # no `Exception`, so that a kernel's own `except` lets it through
        return self._read_back(self._scheduler.issued, element)

    def _checked(self, op: Instruction, operands: Operands, source: SourceLine) -> Operands:
        """Loops repeat their uses, so one that breaks no rule is checked once, and its repeats share its operands."""
        key = _likeness(op, operands)
        if key and (known := self._clean.get(key)) is not None:
            return known if known == operands else operands
        broken = broken_rules(op, operands, self.target)
        faults = [(Finding(rule.kind, rule.severity, fault, (source,)), id(rule)) for rule, fault in broken]
        faults += [(finding, 0) for finding in op.inspect(operands, self.target, source)]
        for finding, cause in faults:
            self.report(finding, cause or None)
        if not faults:
            self._clean_by_identity[id(operands)] = operands
            if key:
                self._clean[key] = operands
        return operands

    def _has_errors(self) -> bool:
        return any(finding._stops_run for _, finding in self._findings.values())

    def _run_core(self, body: Callable[[], None], core: int) -> None:
        _CURRENT.set(Stream(self, core))  # each core has a context of its own
        body()


def _likeness(op: Instruction, operands: Operands) -> Hashable:
    """All that rules look at. Of where a window starts, that is its alignment and whether it stays in its array."""
    if _holds_a_program(op):
        return None
    return op, *((x[0], x.start % BLOCK_BYTES, x[2:], x.overrun) if type(x) is Window else x for x in operands)


@cache
def _holds_a_program(op: Instruction) -> bool:
    return any(operand.kind == "program" for operand in op.operands)


class Stream(NamedTuple):
    """One core's part in a recording."""

    recorder: Recorder
    core: int

    @property
    def core_id(self) -> CoreId:
        return self.recorder.core_ids[self.core]

    def owner_of(self, location: str) -> int:
        """The core whose memory this one means. The cube means the first vector core's, and they mean the cube's."""
        _, kind, sub_block = self.core_id
        if kind is None or (location == "vec") == (kind == "vector"):
            return self.core
        return self.core + 1 if kind == "cube" else self.core - 1 - sub_block

    def tally(self, *action: Hashable) -> int:
        """How often this core has tallied `action` before."""
        self.recorder.counts[self.core, action] += 1
        return self.recorder.counts[self.core, action] - 1


_CURRENT: ContextVar[Stream | None] = ContextVar("stream", default=None)


def current_stream(user: str) -> Stream:
    stream = _CURRENT.get()
    if stream is None:
        raise PtoError(f"{user} works only inside a running kernel; decorate the function with @ptojax.kernel")
    return stream
