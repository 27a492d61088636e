"""What flags and barriers need of a core. A flag is one bit, so it must be awaited before it is set again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ptojax.errors import Finding, SourceLine
from ptojax.isa.stages import Flag
from ptojax.isa.tile.sync import PIPE_BARRIER, SET_FLAG, WAIT_FLAG
from ptojax.trace.cores import PIPE_OWNERS
from ptojax.trace.pairing import Unpaired
from ptojax.trace.table import Instrs, Row
from ptojax.trace.trace import Trace

_Changes = Mapping[Row, Sequence[tuple[Flag, int]]]
"""The flags that each row sets, with 1, awaits, with -1, or sets and awaits, with 0."""


def flags_set_twice(trace: Trace) -> Iterator[Unpaired]:
    """Real kernels set a flag again without knowing that the wait has run, so it is enough that the wait stands first.

    A wait that stands later also does, if the set had to be held back for it.
    """
    changes = {row: found for row in trace.instrs.distinct_rows() if (found := _changes(row))}
    table = trace.instrs.table
    as_written = _doubles(table.program(), changes) if changes else {}
    as_run, lines = _doubles(trace.instrs, changes) if as_written else {}, set()
    for event, (flag, previous) in as_written.items():
        if event in as_run and table.source[event] not in lines:
            lines.add(table.source[event])
            first, second = table.instr(previous), table.instr(event)
            fault = f"it sets {flag}" + ("" if second.op is SET_FLAG else " for its own use")
            fault += f", which line {first.source.number} has set and nothing has yet awaited"
            outcome = "a flag is one bit, so the chip may lose one of the two, or hang"
            text = f"{second.op} on {trace.target}: {fault}; {outcome}; wait for it first, or take another id"
            yield Unpaired(Finding("deadlock", "warning", text, (first.source, second.source)), flag[:2])


def barrier_findings(trace: Trace) -> Iterator[tuple[int, Finding]]:
    """A barrier on a pipe that its core lacks has hung a chip, though not in every kernel."""
    kinds = [core_id.kind or trace.core_kind for core_id in trace.core_ids]
    barriers = {row for row in trace.instrs.distinct_rows() if row.op is PIPE_BARRIER and row.pipe in PIPE_OWNERS}
    lines = set[SourceLine]()
    for time, row, core, _ in trace.instrs.uses() if barriers and any(kinds) else ():
        if (
            row in barriers
            and kinds[core] != PIPE_OWNERS[row.pipe]
            and (line := trace.instrs[time].source) not in lines
        ):
            lines.add(line)
            text = f"a {kinds[core]} core lacks {row.pipe}, and may hang at its barrier; leave it out there [rule pipe]"
            yield time, Finding("constraint", "warning", f"{row.op} on {trace.target}: {text}", (line,))


def _changes(row: Row) -> list[tuple[Flag, int]]:
    if row.op is SET_FLAG or row.op is WAIT_FLAG:
        return [(Flag(*row.operands), 1 if row.op is SET_FLAG else -1)]
    return [(stage, 0) for stage in row.stages if isinstance(stage, Flag)]


def _doubles(instrs: Instrs, changes: _Changes) -> dict[int, tuple[Flag, int]]:
    """By event, the flag that it finds set, and the event that set it. One that is left set has its own finding."""
    balances, last_sets, found = Counter[tuple[int, Flag]](), dict[tuple[int, Flag], int](), {}
    for event, (_, row, core, _) in zip(instrs.events, instrs.uses(), strict=True):
        for flag, change in changes.get(row, ()):
            key = core, flag
            if change >= 0 and balances[key] > 0:
                found[event] = key, last_sets[key]
            if change > 0:
                last_sets[key] = event
            balances[key] += change
    return {event: (key[1], previous) for event, (key, previous) in found.items() if balances[key] <= 0}
