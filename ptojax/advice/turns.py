"""A flag is one bit, so a chip may hang if it is set again before its wait has run.

Real kernels often leave that to timing, and `check` lets them. But advice must not make the timing go wrong.
"""

from collections import defaultdict
from collections.abc import Iterator

from ptojax.check.clocks import Epoch
from ptojax.check.overtaking import settled_order
from ptojax.cost.timing import Schedule
from ptojax.isa.stages import Flag
from ptojax.isa.tile.sync import SET_FLAG, WAIT_FLAG
from ptojax.trace.trace import Trace


def set_early(schedule: Schedule) -> Iterator[Flag]:
    """The flags to which that happens in an estimate."""
    graph, ends = schedule.part.graph, defaultdict[tuple[int, Flag], tuple[list[float], list[float]]](lambda: ([], []))
    uses = graph.uses()
    for node in (node for nodes in graph.streams.values() for node in nodes):
        row, core, _ = uses[graph.times[node] or 0]
        if row.op is SET_FLAG or row.op is WAIT_FLAG:
            ends[core, row.operands][row.op is WAIT_FLAG].append(schedule.ends[node])
    for (_, flag), (sets, waits) in ends.items():
        if any(again < awaited for again, awaited in zip(sets[1:], waits, strict=False)):
            yield Flag(*flag)


def left_to_timing(trace: Trace) -> Iterator[Flag]:
    """The flags to which it could happen, as nothing orders a wait before the next set."""
    order, waits = settled_order(trace, is_serial=False), dict[tuple[int, Flag], Epoch]()
    for epoch, row, _, _ in order.walk():
        if row.op is WAIT_FLAG:
            waits[epoch.core, row.operands] = epoch
        elif row.op is SET_FLAG and (wait := waits.get((epoch.core, row.operands))) and order.may_overtake(epoch, wait):
            yield Flag(*row.operands)
