"""The cache through which a core's own code reaches global memory.

Nothing keeps it in step with other cores, or with its own core's transfers. A read or a write of one element fetches a
whole line, and only `dcci`, or the end of the launch, surely writes that line back, all of it, and drops it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ptojax.check.clocks import Epoch
from ptojax.check.footprints import Footprint, Integers
from ptojax.check.happens_before import HappensBefore
from ptojax.check.memory_effects import WRITING, AccessKind, MemoryEffects, done_in
from ptojax.errors import Finding, Severity
from ptojax.isa.messages import SHOW_WINDOW
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.stages import Work
from ptojax.isa.tile.memory import TPRINT_WINDOW
from ptojax.isa.tile.scalars import FLUSH_CACHE, GET_VALUE, SET_VALUE
from ptojax.targets import CACHE_LINE_BYTES
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

_Place = tuple[Memory, int]
"""A line, by its first byte."""
_PRINTING = (SHOW_WINDOW, TPRINT_WINDOW)
"""They read through their own core's cache, and nothing is computed from what they see."""


class _Touch(NamedTuple):
    epoch: Epoch
    bytes: int
    """A bit for each byte of the line."""


@dataclass(slots=True)
class _Copy:
    """A line as one core's cache holds it."""

    store: _Touch | None = None
    """The core's last store into it, with the bytes of all of them."""
    missed: _Touch | None = None
    """The last write to memory that the copy may lack, with the bytes of all of them."""
    flush: Epoch | None = None


@dataclass(slots=True)
class _Line:
    copies: dict[int, _Copy] = field(default_factory=dict)
    """By core."""
    dirty: dict[int, _Copy] = field(default_factory=dict)
    """By core, its last copy that it has stored into, even if it has flushed that since."""
    writes: dict[Hashable, _Touch] = field(default_factory=dict)
    """The last of those that pass by the cache, for each set of bytes."""


class Caches:
    def __init__(self, trace: Trace, effects: Mapping[Row, MemoryEffects], order: HappensBefore) -> None:
        self.findings: list[tuple[int, Finding]] = []
        self._trace, self._effects, self._order = trace, effects, order
        self._causes: set[Hashable] = set()
        self._lines: defaultdict[_Place, _Line] = defaultdict(_Line)
        self._held: defaultdict[int, dict[_Place, _Copy]] = defaultdict(dict)
        """By core."""
        self._starts = _cached_lines(trace, effects)
        self._scalars = {row for row in effects if _is_cached(row) and row.operands[0].memory in self._starts}
        near = (row for row, x in effects.items() if self._starts and not x.memories.isdisjoint(self._starts))
        self.watched = {row for row in near if row.op not in _PRINTING}
        self.watched.update(row for row in trace.instrs.distinct_rows() if row.op is FLUSH_CACHE and self._starts)

    def visit(self, epoch: Epoch, row: Row, offset: int, work: Work | None) -> None:
        """For each of the `watched` rows."""
        if row.op is FLUSH_CACHE:
            line = row.operands.line
            self._flush(epoch, [(line.memory, line.start + offset)] if line else list(self._held[epoch.core]))
            return
        for access in done_in(work, row, self._effects[row].accesses):
            if access.footprint.memory in self._starts and access.kind not in (AccessKind.GATHER, AccessKind.SCATTER):
                for place, touched in self._lines_in(access.moved(offset).footprint):
                    self._access(place, _Touch(epoch, touched), access.kind in WRITING, row in self._scalars)

    def _lines_in(self, footprint: Footprint) -> Iterator[tuple[_Place, int]]:
        """Among those that some core caches, with the bytes of each."""
        (memory, base, runs), found = footprint, defaultdict[int, int](int)
        lines, starts, stops = self._starts[memory], base + runs.starts, base + runs.stops
        firsts, lasts = lines.searchsorted(starts - CACHE_LINE_BYTES, "right"), lines.searchsorted(stops)
        for run in np.flatnonzero(firsts < lasts):
            for line in lines[firsts[run] : lasts[run]].tolist():
                low, high = max(int(starts[run]) - line, 0), min(int(stops[run]) - line, CACHE_LINE_BYTES)
                found[line] |= (1 << high) - (1 << low)
        return (((memory, line), touched) for line, touched in found.items())

    def _flush(self, epoch: Epoch, places: list[_Place]) -> None:
        for place in places:
            if copy := self._held[epoch.core].pop(place, None):
                copy.flush = epoch
                del self._lines[place].copies[epoch.core]

    def _access(self, place: _Place, touch: _Touch, is_write: bool, is_cached: bool) -> None:
        line, (epoch, touched) = self._lines[place], touch
        own = (line.copies.get(epoch.core) or self._fetch(place, epoch)) if is_cached else None
        for copy in list(line.dirty.values()):
            if copy is not own and not (copy.flush and self._order.follows_issue_of(epoch, copy.flush)):
                self._meet_dirty(place, copy, touch, is_write, is_cached)
        if is_write:
            for copy in line.copies.values():
                if copy is not own:
                    copy.missed = _joined(copy.missed, touch)
        if own is None:
            if is_write:
                line.writes[touched] = touch
        elif is_write:
            own.store, line.dirty[epoch.core] = _joined(own.store, touch), own
            missed, own.missed = own.missed, None
            if missed and missed.bytes & ~own.store.bytes and not self._is_race(missed, touch):
                self._lost(place, epoch, missed.epoch)
        elif own.missed and own.missed.bytes & touched and not self._is_race(own.missed, touch):
            fault = f"{self._named(epoch)} may read an old value from its core's cache, as it held the line before"
            cure = "call dcci on the line before reading it again"
            self._report(place, f"{fault} {self._named(own.missed.epoch)} wrote to it; {cure}", own.missed.epoch, epoch)

    def _fetch(self, place: _Place, epoch: Epoch) -> _Copy:
        line = self._lines[place]
        copy = line.copies[epoch.core] = self._held[epoch.core][place] = _Copy()
        for write in line.writes.values():
            if not self._order.follows_issue_of(epoch, write.epoch):
                copy.missed = _joined(copy.missed, write)
        return copy

    def _meet_dirty(self, place: _Place, copy: _Copy, touch: _Touch, is_write: bool, is_cached: bool) -> None:
        assert copy.store
        (store, stored), (epoch, touched) = copy.store, touch
        if self._is_race(copy.store, touch):
            return
        if is_write:
            self._lost(place, store, epoch)
            del self._lines[place].dirty[store.core]
        elif stored & touched:
            fault = f"{self._named(epoch)} may read an old value, as what {self._named(store)} stores can stay in"
            self._report(place, f"{fault} that core's cache; call dcci on the line after the store", store, epoch)
        elif is_cached:
            own = self._lines[place].copies[epoch.core]
            own.missed = _joined(own.missed, copy.store)

    def _is_race(self, earlier: _Touch, later: _Touch) -> bool:
        """Then that is the finding, whatever the cache does."""
        is_own_code = earlier.epoch[1:] == later.epoch[1:]
        return (
            bool(earlier.bytes & later.bytes)
            and not is_own_code
            and self._order.may_overtake(later.epoch, earlier.epoch)
        )

    def _lost(self, place: _Place, store: Epoch, other: Epoch) -> None:
        fault = f"{self._named(store)} stores through its core's cache, which writes back the whole line"
        outcome = f"so it may undo what {self._named(other)} writes there"
        cure = f"keep them in different lines of {CACHE_LINE_BYTES} bytes, or order them and call dcci in between"
        first, second = sorted((store, other))
        self._report(place, f"{fault}, {outcome}; {cure}", first, second, "error")

    def _named(self, epoch: Epoch) -> str:
        return f"{self._trace.instrs[epoch.time].op} on {self._trace.core_ids[epoch.core]}"

    def _report(self, place: _Place, text: str, first: Epoch, second: Epoch, severity: Severity = "warning") -> None:
        (memory, start), sources = place, tuple(self._trace.instrs[epoch.time].source for epoch in (first, second))
        causes = {(memory, severity, source) for source in sources}
        if self._causes.isdisjoint(causes):
            where = f"on {self._trace.target}, in bytes [{start}, {start + CACHE_LINE_BYTES}) of {memory.owner}"
            self.findings.append((second.time, Finding("race", severity, f"{where}: {text}", sources)))
        self._causes |= causes


def _is_cached(row: Row) -> bool:
    return row.op in (GET_VALUE, SET_VALUE) and row.operands.is_cached and row.operands[0].memory.space == GLOBAL


def _cached_lines(trace: Trace, effects: Mapping[Row, MemoryEffects]) -> dict[Memory, Integers]:
    """Of each tensor that is written, the first bytes of the lines that enter some cache, in order."""
    written = {x.footprint.memory for each in effects.values() for x in each.accesses if x.kind in WRITING}
    rows = {row for row in effects if _is_cached(row) and row.operands[0].memory in written}
    starts: defaultdict[Memory, set[int]] = defaultdict(set)
    for _, row, _, offset in trace.instrs.uses() if rows else ():
        if row in rows:
            element = row.operands[0]
            starts[element.memory].add((element.start + offset) // CACHE_LINE_BYTES * CACHE_LINE_BYTES)
    return {memory: np.array(sorted(lines), np.int64) for memory, lines in starts.items()}


def _joined(earlier: _Touch | None, later: _Touch) -> _Touch:
    return _Touch(later.epoch, later.bytes | earlier.bytes) if earlier else later
