"""A core may set one event from several pipes, and the counter takes the sets in whatever order they fire.

So the nth wait shows some work to have finished only if fewer than n of the sets can fire without it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator

from ptojax.check.clocks import Times
from ptojax.check.happens_before import HappensBefore
from ptojax.trace.pairing import is_cross_core_event
from ptojax.trace.trace import Trace

_MOST_WALKS = 4
"""What one wait shows bears on later sets, and they on it in turn. Each walk follows that one step further."""


def settled_order(trace: Trace, is_serial: bool, is_wary: bool = False) -> HappensBefore:
    """One that has yet to be walked."""
    rivals, shown = [] if is_serial else _rival_sets(trace), dict[int, Times]()
    for _ in range(_MOST_WALKS if rivals else 0):
        order = HappensBefore(trace, is_serial, shown, is_wary)
        deque(order.walk(), maxlen=0)
        previous, shown = shown, dict(pair for times in rivals for pair in _shown_by_rank(order, times))
        if shown == previous:
            break
    return HappensBefore(trace, is_serial, shown, is_wary)


def _rival_sets(trace: Trace) -> list[list[int]]:
    """The times at which a core sets an event, for each that it sets from several pipes."""
    sets = {row for row in trace.instrs.distinct_rows() if is_cross_core_event(row)}
    times, pipes = defaultdict(list), defaultdict(set)
    for time, row, core, _ in trace.instrs.uses() if sets else ():
        if row in sets and (names := row.operands.raises):
            times[core, names].append(time)
            pipes[core, names].add(row.pipe)
    return [times[key] for key in times if len(pipes[key]) > 1]


def _shown_by_rank(order: HappensBefore, times: list[int]) -> Iterator[tuple[int, Times]]:
    """For each set whose wait shows something else of its core's pipes than the set itself would."""
    alone = [order.finished(time).own for time in times]
    by_rank = zip(*map(sorted, zip(*alone, strict=True)), strict=True)
    return ((time, ranked) for time, own, ranked in zip(times, alone, by_rank, strict=True) if ranked != own)
