"""Finds the faults that pass on a simulator and fail on a chip. It reads a trace, and needs no data."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ptojax.check.caches import Caches
from ptojax.check.counters import Counters
from ptojax.check.entries import entry_findings
from ptojax.check.flags import barrier_findings, flags_set_twice
from ptojax.check.happens_before import HappensBefore
from ptojax.check.masks import mask_findings
from ptojax.check.memory_effects import MemoryEffects, effects_of
from ptojax.check.packing import packing_findings
from ptojax.check.pairing import leftovers, with_deadlocks_joined
from ptojax.check.races import Races
from ptojax.check.reordering import reordering_findings
from ptojax.check.rules import rule_findings
from ptojax.check.unwritten import Unwritten
from ptojax.errors import Finding
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

_READINGS = rule_findings, packing_findings, entry_findings, mask_findings, barrier_findings
"""Each needs only the trace, and gives findings with their times."""


def findings(trace: Trace) -> list[Finding]:
    """Those made while recording, then the others in the order of the trace, one for each cause."""
    effects = effects_of(trace)
    races = Races(trace, effects)
    caches, counters = Caches(trace, effects, races.order), Counters(trace, races.order)
    _walk(races.order, caches, counters, races)  # races last, as they go on as if what they find were cured
    found = [timed for read in _READINGS for timed in read(trace)]
    found += [*races.findings, *caches.findings, *counters.findings()]
    found += [*_inside_calls(trace, effects), *reordering_findings(trace, effects)]
    # Past a wait that never ends, writes are missing from the trace for that reason alone.
    if not any(finding.kind == "deadlock" and finding._stops_run for finding in trace.findings):
        found += Unwritten(trace, effects, excused=races.early_reads).findings
    in_order = (finding for _, finding in sorted(found, key=lambda timed: timed[0]))
    racing = {race.pipes for race in races.by_lines.values()}
    unpaired = [] if trace.first_error else leftovers([*trace.unpaired, *flags_set_twice(trace)], racing)
    return [*with_deadlocks_joined(trace.findings), *in_order, *unpaired]


def races_in(trace: Trace, effects: Mapping[Row, MemoryEffects]) -> Races:
    """Only those, which takes less time."""
    races = Races(trace, effects)
    _walk(races.order, races)
    return races


def _walk(order: HappensBefore, *readers: Races | Caches | Counters) -> None:
    """One walk serves all that ask what is ordered."""
    visits = defaultdict(list)
    for reader in readers:
        for row in reader.watched:
            visits[row].append(reader.visit)
    for epoch, row, offset, work in order.walk() if visits else ():
        for visit in visits.get(row, ()):
            visit(epoch, row, offset, work)


def _inside_calls(trace: Trace, effects: Mapping[Row, MemoryEffects]) -> Iterator[tuple[int, Finding]]:
    causes = set()
    for time, (row, source) in enumerate(zip(trace.instrs.rows(), trace.instrs.sources(), strict=True)):
        for remark in effects[row].remarks if row in effects else ():
            if (cause := (remark.kind, remark.severity, remark._sources or source)) not in causes:
                causes.add(cause)
                text = f"{row.op} on {trace.target}: {remark._message}"
                yield time, Finding(remark.kind, remark.severity, text, (*remark._sources, source))
