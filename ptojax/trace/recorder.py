"""Runs a kernel's own code once for each core, and records the instructions that it issues."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

from greenlet import GreenletExit

from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.isa.checks import broken_rules
from ptojax.isa.operands import Window
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.scalars import GET_VALUE
from ptojax.targets import Target
from ptojax.trace.capacity import capacity_findings
from ptojax.trace.cores import CoreId
from ptojax.trace.pairing import Unpaired
from ptojax.trace.polls import Polls
from ptojax.trace.scheduler import Scheduler
from ptojax.trace.table import Instrs, TableWriter
from ptojax.trace.trace import Trace
from ptojax.trace.turns import Turns

ReadBack: TypeAlias = Callable[[Instrs, Window], Any]
"""Gives one element of memory as it stands after the instructions issued so far."""
_LIMIT_PER_POLL = 32
"""A poll may go on in vain for this many times fewer trips than a launch may have instructions."""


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
        self.limit, self._read_back = max_instructions, read_back
        self.patience = max(max_instructions // _LIMIT_PER_POLL, 1024)
        """The trips that polls may make in vain."""
        self._turns = Turns()
        self._writer = TableWriter(target)
        self._scheduler = Scheduler(self._writer.table, target, core_ids, keeps_program_order, self._turns.wake)
        self._polls = Polls(self._writer.table)
        self._settings: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        self._clean_rows: set[int] = set()
        self._findings: dict[Hashable, tuple[int, Finding]] = {}

    def record(self, name: str, body: Callable[[int], None], is_strict: bool = True) -> Trace:
        """`body` takes the number of a core."""
        scheduler, unpaired = self._scheduler, list[Unpaired]()
        self._turns.run(body, len(self.core_ids), scheduler.unstick)
        while scheduler.unstick():
            pass
        # A core that stopped at an error or a deadlock falls short of its signals and releases, which is no new fault.
        stuck = [] if self._has_errors() else list(scheduler.deadlocks())
        if not (stuck or self._has_errors()):
            stuck += scheduler.passed_mutexes.values()
            unpaired += scheduler.pairing.leftovers(scheduler.passed_mutexes)
        for event, finding in (*capacity_findings(scheduler.issued, self.target, is_strict), *stuck):
            self.report(finding, position=event)
        findings = tuple(finding for _, finding in sorted(self._findings.values(), key=lambda found: found[0]))
        return Trace(name, self.target, self.core_ids, scheduler.issued, scheduler.edges, findings, tuple(unpaired))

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
        event = len(self._writer.table)
        if event >= self.limit:
            raise PtoError(f"the kernel issues over {self.limit} instructions; raise the limit with max_instructions=")
        if op.state:
            operands = operands._replace(**op.state(operands, self._settings[core]))
        if op.sets:
            self._settings[core].update(op.sets(operands, self.target))
        row, offset = self._writer.row_of(op, operands, stated)
        if row not in self._clean_rows and self._keeps_its_rules(op, operands, source):
            self._clean_rows.add(row)
        self._writer.append(row, offset, core, source, waits)
        self._scheduler.submit(event)
        return event

    def report(self, finding: Finding, cause: Hashable = None, position: int | None = None) -> None:
        """Keep `finding`, unless an earlier trip or core met the same cause on the same line."""
        key = (cause, finding.kind, finding.severity, finding._sources)
        self._findings.setdefault(key, (len(self._writer.table) if position is None else position, finding))

    def read(self, core: int, element: Window, source: SourceLine, is_cached: bool) -> Any:
        event = self.emit(core, GET_VALUE, GET_VALUE.pack(element, is_cached), source, ())
        if self._scheduler.is_halted(core):
            self._turns.pause(core)
        if self._has_errors():
            raise GreenletExit  # no `Exception`, so that a kernel's own `except` lets it through
        value = self._read_back(self._scheduler.issued, element)
        if self._polls.is_polling(event, value):
            self._give_way(core, element, value)
        return value

    def _give_way(self, core: int, element: Window, value: Any) -> None:
        if self._polls.in_vain > self.patience:
            place = f"byte {element.start} of {element.memory.owner or f'{element.memory.space} memory'}"
            fault = f"{self.core_ids[core]} keeps reading {value} at {place}, and no core changes it"
            raise PtoError(f"{fault}; if this loop does end, raise the limit with max_instructions=")
        self._turns.give_way()
        while self._scheduler.overtake():  # the store that it awaits may stand behind a wait on another pipe
            pass

    def _keeps_its_rules(self, op: Instruction, operands: Operands, source: SourceLine) -> bool:
        broken = broken_rules(op, operands, self.target)
        faults = [(Finding(rule.kind, rule.severity, fault, (source,)), id(rule)) for rule, fault in broken]
        faults += [(finding, 0) for finding in op.inspect(operands, self.target, source)]
        for finding, cause in faults:
            self.report(finding, cause or None)
        return not faults

    def _has_errors(self) -> bool:
        return any(finding._stops_run for _, finding in self._findings.values())
