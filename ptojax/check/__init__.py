"""Finds the faults that pass on a simulator and fail on a chip. It reads a trace, and needs no data."""

from collections.abc import Iterator, Sequence

from ptojax.check.memory_effects import Execution, executions_of
from ptojax.check.pairing import flags_left_set, unpaired_mutexes, with_deadlocks_joined
from ptojax.check.races import Races
from ptojax.check.unwritten import Unwritten
from ptojax.errors import Finding
from ptojax.targets import Target
from ptojax.trace.trace import Trace


def findings(trace: Trace) -> list[Finding]:
    """Those made while recording, then races and unwritten reads in the order of the trace, one for each cause."""
    executions = executions_of(trace)
    races = Races(trace, executions)
    found = [*races.findings, *_inside_calls(executions, trace.target)]
    # Past a wait that never ends, writes are missing from the trace for that reason alone.
    if not any(finding.kind == "deadlock" for finding in trace.findings):
        found += Unwritten(trace.target, executions, excused=races.early_reads).findings
    in_order = (finding for _, finding in sorted(found, key=lambda timed: timed[0]))
    # An error may have stopped a core short of its waits.
    unpaired = [] if trace.first_error else [*unpaired_mutexes(trace), *flags_left_set(trace, races.pipes)]
    return [*with_deadlocks_joined(trace.findings), *in_order, *unpaired]


def _inside_calls(executions: Sequence[Execution], target: Target) -> Iterator[tuple[int, Finding]]:
    causes = set()
    for time, (instr, effects, _) in enumerate(executions):
        for kind, severity, text, sources in effects.remarks if effects else ():
            if (cause := (kind, sources or instr.source)) not in causes:
                causes.add(cause)
                yield time, Finding(kind, severity, f"{instr.op} on {target}: {text}", (*sources, instr.source))
