"""Runs a kernel's own code once for each core, and records the instructions that it issues."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from greenlet import GreenletExit

from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.isa.checks import broken_rules
from ptojax.isa.operands import Window
from ptojax.isa.record import Operands
from ptojax.targets import Target
from ptojax.trace.capacity import capacity_findings
from ptojax.trace.cores import CoreId
from ptojax.trace.likeness import Likeness, moved
from ptojax.trace.polls import Polls
from ptojax.trace.probes import Probes
from ptojax.trace.scheduler import Scheduler
from ptojax.trace.table import Instrs, Stretch, TableWriter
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
        self.max_instructions, self._read_back = max_instructions, read_back
        self.limit = max_instructions
        """The length that the table may reach."""
        self.patience = max(max_instructions // _LIMIT_PER_POLL, 1024)
        """The trips that polls may make in vain."""
        self._turns = Turns()
        self._writer = TableWriter(target)
        self.table, self.row_like, self.latest = self._writer.table, self._writer.row_like, self._writer.stretch
        self._scheduler = Scheduler(self.table, target, core_ids, keeps_program_order, self._turns.wake)
        self.issued = self._scheduler.issued
        self._polls = Polls(self.table)
        self.tile_names: dict[str, str] = {}
        self.probes = Probes(self._scheduler.issued, core_ids, self.tile_names)
        self.reports = 0
        """How often something has been reported, new or not."""
        self._clean_rows: set[int] = set()
        self._checked: set[tuple[int, SourceLine]] = set()
        self._findings: dict[Hashable, tuple[int, Finding]] = {}

    def record(
        self, name: str, body: Callable[[int], None], is_strict: bool = True, blocks: Iterable[int] | None = None
    ) -> Trace:
        """`body` takes the number of a core. `blocks`, all by default, is read only as each of them is to start."""
        scheduler = self._scheduler

        def scheduled(core: int) -> None:
            with suppress(GreenletExit):
                body(core)
            scheduler.catch_up()

        try:
            self._turns.run(
                scheduled, range(len(self.core_ids)) if blocks is None else self._cores_of(blocks), scheduler.unstick
            )
        except PtoError:
            self.probes.note_error(len(self.table))
            scheduler.catch_up()
            raise
        # A core that stopped at an error falls short of its signals and releases, which is no new fault.
        stuck, unpaired = scheduler.finish(is_cut_short=self._has_errors())
        for event, finding in (*capacity_findings(scheduler.issued, self.target, is_strict), *stuck):
            self.report(finding, position=event)
        findings = tuple(finding for _, finding in sorted(self._findings.values(), key=lambda found: found[0]))
        recorded = scheduler.issued, scheduler.edges, findings, unpaired
        return Trace(name, self.target, self.core_ids, *recorded, tile_names=self.tile_names)

    def _cores_of(self, blocks: Iterable[int]) -> Iterator[int]:
        each, count = len(self.core_ids) // (self.core_ids[-1].block + 1), 0
        for block in blocks:
            yield from range(block * each, (block + 1) * each)
            count += 1
        self._scheduler.make_do_with(count)

    def settle(self) -> bool:
        """Between two blocks, let those that have started run to their end. False if they need others for that."""
        return self._turns.settle(self._scheduler.overtake)

    def enter(
        self, likeness: Likeness, operands: Operands, stated: Operands | None, shift: int, source: SourceLine
    ) -> tuple[int, bool]:
        """Find or make a use's row, and report the rules that it breaks. Gives the row, and whether it breaks none."""
        row, _ = self._writer.row_of(likeness.op, operands, stated, likeness)
        if row in self._clean_rows:
            return row, True
        passed = likeness.passed(self.target)
        if broken_rules not in passed:
            if (row, source) in self._checked or not self._keeps_its_rules(row, moved(operands, shift), source):
                self._checked.add((row, source))
                self.reports += 1
                return row, False
            passed.add(broken_rules)
        self._clean_rows.add(row)
        return row, True

    def emit(self, row: int, offset: int, core: int, source: SourceLine, waits: tuple[int, ...]) -> int:
        """Record a use of a row, and return its event."""
        if (event := len(self.table.row)) >= self.limit:
            raise self._too_long()
        self._writer.append(row, offset, core, source, waits)
        return event

    def repeat(self, stretch: Stretch, position: int, offset: int, waits: tuple[int, ...]) -> int:
        """Record these uses again. The one at `position` takes `offset` and `waits`, and its event is returned."""
        event = len(self.table.row) + position
        self._writer.extend(stretch)
        if len(self.table.row) > self.limit:
            raise self._too_long()
        if waits or offset != stretch.offset[position] or stretch.distance[position]:
            self._writer.amend(event, offset, waits)
        return event

    def report(self, finding: Finding, cause: Hashable = None, position: int | None = None) -> None:
        """Keep `finding`, unless an earlier trip or core met the same cause on the same line."""
        self.reports += 1
        key = (cause, finding.kind, finding.severity, finding._sources)
        position = len(self.table) if position is None else position
        self._findings.setdefault(key, (position, finding))
        if finding._stops_run:
            self.probes.note_error(position)

    def read(self, event: int, element: Window) -> Any:
        """What the latest use, a get_value of `element`, gives."""
        core = self.table.core[event]
        self._scheduler.catch_up()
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

    def _keeps_its_rules(self, row: int, operands: Operands, source: SourceLine) -> bool:
        op = self.table.rows[row].op
        broken = broken_rules(op, operands, self.target)
        faults = [(Finding(rule.kind, rule.severity, fault, (source,)), id(rule)) for rule, fault in broken]
        faults += [(finding, 0) for finding in op.inspect(operands, self.target, source)]
        for finding, cause in faults:
            self.report(finding, cause or None)
            if finding._stops_run:
                self.probes.broken_rows.add(row)
        return not faults

    def _too_long(self) -> PtoError:
        advice = "raise the limit with max_instructions="
        return PtoError(f"the kernel issues over {self.max_instructions} instructions; {advice}")

    def _has_errors(self) -> bool:
        return any(finding._stops_run for _, finding in self._findings.values())
