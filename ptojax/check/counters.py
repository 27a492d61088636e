"""The counters behind events between cores. Each has four bits, and keeps its value from one launch to the next."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ptojax.check.clocks import Epoch
from ptojax.check.happens_before import HappensBefore
from ptojax.errors import Finding, Severity
from ptojax.isa.stages import Work
from ptojax.targets import MAX_PENDING_EVENTS
from ptojax.trace.pairing import is_cross_core_event
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

_CURE = f"let the sender wait for an answer at least every {MAX_PENDING_EVENTS} events"


@dataclass
class _Counter:
    sets: list[Epoch] = field(default_factory=list)
    waits: list[Epoch] = field(default_factory=list)
    overflow: Epoch | None = None
    """The first set that may come before the wait that makes room for it."""
    is_sure: bool = False
    """Some set comes before that wait whatever the timing."""
    may_stay: bool = False


class Counters:
    def __init__(self, trace: Trace, order: HappensBefore) -> None:
        self.watched = {row for row in trace.instrs.distinct_rows() if is_cross_core_event(row)}
        self._trace, self._order = trace, order
        self._counters: defaultdict[tuple[str, int | None], _Counter] = defaultdict(_Counter)
        """By signal and, for one among several cores, each of which has a counter, by core."""

    def visit(self, epoch: Epoch, row: Row, offset: int, work: Work | None) -> None:
        """For each of the `watched` rows."""
        o, follows = row.operands, self._order.follows_issue_of
        owner = epoch.core if o.among > 1 else None
        for counter in (self._counters[name, owner] for name in o.awaits):
            if len(counter.sets) > (too_many := len(counter.waits) + MAX_PENDING_EVENTS):
                counter.is_sure |= owner is None and not self._order.may_overtake(epoch, counter.sets[too_many])
            counter.waits.append(epoch)
        for counter in (self._counters[name, owner] for name in o.raises):
            needed = len(counter.sets) - MAX_PENDING_EVENTS
            if needed >= 0 and not (needed < len(counter.waits) and follows(epoch, counter.waits[needed])):
                counter.overflow = counter.overflow or epoch
            counter.sets.append(epoch)
            counter.may_stay = o.may_stay

    def findings(self) -> Iterator[tuple[int, Finding]]:
        """Once all have been visited. A launch that stopped short owes its waits to that."""
        causes = set[Hashable]()
        for (name, _), counter in () if self._trace.first_error else self._counters.items():
            if fault := _fault(counter):
                epoch, severity, text = fault
                waits = (self._trace.instrs[wait.time].source for wait in counter.waits[-1:])
                sources = self._trace.instrs[epoch.time].source, *waits
                if (cause := (severity, sources[0])) not in causes:
                    causes.add(cause)
                    yield epoch.time, Finding("deadlock", severity, f"on {self._trace.target}, {name} {text}", sources)


def _fault(counter: _Counter) -> tuple[Epoch, Severity, str] | None:
    sets, waits = len(counter.sets), len(counter.waits)
    tally = f"is set {_times(sets)} and awaited {_times(waits)}"
    overflows = f"its counter holds {MAX_PENDING_EVENTS}, and a chip that counts past that faults or hangs"
    if counter.overflow and sets - waits > MAX_PENDING_EVENTS:
        return counter.overflow, "error", f"{tally}; {overflows}; wait for each set, or set it less often"
    if counter.overflow:
        lead = f"{'is' if counter.is_sure else 'may be'} set over {MAX_PENDING_EVENTS} times ahead of its waits"
        return counter.overflow, "error" if counter.is_sure else "warning", f"{lead}; {overflows}; {_CURE}"
    if sets > waits and not counter.may_stay:
        outcome = "the rest stay on the chip, where a wait in the next launch would pass too early"
        return counter.sets[-1], "warning", f"{tally}; {outcome}; wait for each set before the kernel ends"
    return None


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
