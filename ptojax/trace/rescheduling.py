"""Makes the trace of a changed program, without running the kernel again."""

from dataclasses import replace

from ptojax.trace.scheduler import Scheduler
from ptojax.trace.table import Table
from ptojax.trace.trace import Trace


def rescheduled(trace: Trace, table: Table) -> Trace:
    """The same launch with another program. Its waits are paired, and its deadlocks found, afresh."""
    scheduler = Scheduler(table, trace.target, trace.core_ids, trace.is_synchronised_by_toolchain, lambda core: None)
    scheduler.catch_up()
    stuck, unpaired = scheduler.finish()
    deadlocks = {finding._sources: finding for _, finding in sorted(stuck, key=lambda x: x[0], reverse=True)}
    findings = *(x for x in trace.findings if x.kind != "deadlock"), *reversed(deadlocks.values())
    return replace(trace, instrs=scheduler.issued, edges=scheduler.edges, findings=findings, unpaired=unpaired)
