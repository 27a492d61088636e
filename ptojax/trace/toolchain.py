"""The order that the toolchain adds within a core: among uses of unplaced tiles, or of all memory if it is asked to."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Pipe
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.simt.call import SIMT
from ptojax.isa.tile.queues import QUEUE, TPOP
from ptojax.isa.tile.views import TASSIGN
from ptojax.isa.vf.call import VF
from ptojax.targets import Target
from ptojax.trace.recording import Recording
from ptojax.trace.table import Row

_REMEMBERED = 8
_Visits = tuple[tuple[int, dict[Pipe, int]], ...]
"""The loops and branches that a core is in, each with the time of every pipe's last instruction there."""


class _Access(NamedTuple):
    memory: Memory
    is_write: bool
    start: int
    end: int
    pitch: int = 0
    width: int = 0
    """With a pitch, only so many bytes of each row are touched."""

    def moved(self, offset: int) -> "_Access":
        memory, is_write, start, end, pitch, width = self
        if not offset or memory.space != GLOBAL:
            return self
        return _Access(memory, is_write, start + offset, end + offset, pitch, width)

    def meets(self, other: "_Access") -> bool:
        if self.start >= other.end or other.start >= self.end:
            return False
        if not self.pitch or self.pitch != other.pitch:
            return True
        return (other.start - self.start) % self.pitch < self.width or (
            self.start - other.start
        ) % self.pitch < other.width


class _History:
    """One pipe's reads, or writes, of one memory. The older ones merge, which keeps the search short."""

    def __init__(self) -> None:
        self._recent: deque[tuple[_Access, int]] = deque()

    def add(self, access: _Access, time: int) -> None:
        if self._recent and self._recent[0][0] == access:
            self._recent.popleft()
        self._recent.appendleft((access, time))
        if len(self._recent) > _REMEMBERED:
            (oldest, _), (old, old_time) = self._recent.pop(), self._recent.pop()
            hull = _Access(old.memory, old.is_write, min(old.start, oldest.start), max(old.end, oldest.end))
            self._recent.append((hull, old_time))

    def latest(self, access: _Access) -> int | None:
        """A pipe runs in order, so waiting for this one covers the earlier ones."""
        for other, time in self._recent:
            if access.meets(other):
                return time
        return None


def unplaced(row: Row, target: Target) -> list[Memory]:
    """The memories whose uses the scheduler keeps in program order, as the toolchain would."""
    places = () if row.op.binds else row.op.places(row.operands, target)
    return [place.memory for _, place in places if place.memory.is_private]


def is_managed(memory: Memory) -> bool:
    """Two instructions of a core that touch only such memories cannot race."""
    return memory.owner is not None


def is_ordered_by_hand(trace: Recording) -> bool:
    """Whether it is assembly to which the assembler adds no synchronisation."""
    return trace.is_assembled and not trace.is_synchronised_by_toolchain


def popped_by_hand(trace: Recording) -> set[Memory]:
    """The tiles that assembly pops on a core whose tiles it places and orders itself.

    They have bytes of their own here, but on a chip they lie in the queue's buffer, and nothing orders them unasked.
    """
    if not is_ordered_by_hand(trace):
        return set()
    rows = trace.instrs.distinct_rows()
    placing = {row.operands.tile.memory.core for row in rows if row.op is TASSIGN}
    return {row.operands.dst.memory for row in rows if row.op is TPOP and row.operands.dst.memory.core in placing}


def toolchain_edges(trace: Recording, tiles_only: bool = False) -> Iterator[list[int]]:
    """For each instruction, the time of the last one on each pipe that shares bytes with it, where either writes.

    A plain run has no use for these, so they are not stored.
    """
    accesses = {row: _accesses(row, trace, tiles_only) for row in trace.instrs.distinct_rows()}
    if tiles_only and (by_hand := popped_by_hand(trace)):
        accesses = {row: [x for x in own if x.memory not in by_hand] for row, own in accesses.items()}
    histories: defaultdict[tuple[int, Memory], dict[tuple[Pipe, bool], _History]] = defaultdict(dict)
    for time, row, core, offset in trace.instrs.uses():
        if not accesses[row]:
            yield []
            continue
        own, latest = [(x.moved(offset), histories[core, x.memory]) for x in accesses[row]], dict[Pipe, int]()
        for access, known in own:
            for (pipe, is_write), history in known.items():
                if (is_write or access.is_write) and (earlier := history.latest(access)) is not None:
                    latest[pipe] = max(earlier, latest.get(pipe, 0))
        for access, known in own:
            if (key := (row.pipe, access.is_write)) not in known:
                known[key] = _History()
            known[key].add(access, time)
        yield list(latest.values())


def assembled_edges(trace: Recording) -> Iterator[list[int]]:
    """`toolchain_edges`, as the assembler's flags make them.

    A flag must be set as often as it is awaited. So where the waiting instruction lies outside a loop or branch
    around the earlier one, the flag is set only after that, and stands for all of its work on the pipe.
    """
    if not trace.nesting:
        yield from toolchain_edges(trace)
        return
    entered: list[tuple[Pipe, _Visits]] = []
    current = defaultdict[int, _Visits](tuple)
    uses = zip(trace.instrs.uses(), trace.instrs.sources(), toolchain_edges(trace), strict=True)
    for (time, row, core, _), source, edges in uses:
        around = trace.nesting.get(source, ())
        visits = current[core][: _shared(current[core], around)]
        current[core] = visits = (*visits, *((number, {}) for number in around[len(visits) :]))
        left = ((earlier, *entered[earlier]) for earlier in edges)
        yield [x if (depth := _shared(own, around)) == len(own) else own[depth][1][pipe] for x, pipe, own in left]
        entered.append((row.pipe, visits))
        for _, last in visits:
            last[row.pipe] = time


def _shared(visits: _Visits, around: tuple[int, ...]) -> int:
    depth = 0
    while depth < len(visits) and depth < len(around) and visits[depth][0] == around[depth]:
        depth += 1
    return depth


def _accesses(row: Row, trace: Recording, tiles_only: bool) -> list[_Access]:
    """Those of unplaced tiles, and of the windows that such tiles are moved to or from."""
    tiles, windows, orders_all = [], [], trace.is_synchronised_by_toolchain
    places = () if row.op.cost_class in ("sync", "none") else row.op.places(row.operands, trace.target)
    for position, (name, place) in enumerate(places):
        if row.op is VF:
            is_write = row.operands.program.tiles[position] in row.operands.program.written
        elif row.op is SIMT:
            is_write = position in row.operands.program.written
        else:
            is_write = row.op.operand[name].role != "in"
        if isinstance(place, Window):
            windows.append(_of_window(place, is_write))
        elif orders_all or place.memory.is_private:
            tiles.append(_Access(place.memory, is_write, place.start, _end(place)))
    found = [*tiles, *(x for x in windows if tiles or orders_all or x.memory.is_private)]
    return [x for x in found if not (tiles_only and x.memory.space in (GLOBAL, QUEUE))]


def _end(tile: TileRef) -> int:
    if tile.parent_end is not None:
        return tile.footprint.end
    return tile.start + (tile.memory.size if tile.memory.is_private else tile.size)


def _of_window(window: Window, is_write: bool) -> _Access:
    axes = sorted((stride, size) for size, stride in zip(window.shape, window.strides, strict=True) if size != 1)
    rows = (axes[1][0], axes[0][0] * axes[0][1]) if len(axes) == 2 else ()
    return _Access(window.memory, is_write, window.start, window.end, *rows)
