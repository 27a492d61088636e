"""What a second buffer would save, for the tiles that one pipe fills while another may still be reading them.

New buffers need new flags. So the changed trace has none within a core, and waits just where its bytes meet, as the
toolchain would make it.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ptojax.advice.items import Item
from ptojax.advice.outline import Statement
from ptojax.advice.program import Program
from ptojax.advice.timeline import Events
from ptojax.advice.trials import Trials
from ptojax.check.memory_effects import WRITING, AccessKind, effects_of
from ptojax.check.unwritten import Unwritten
from ptojax.errors import counted, listing
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.regions import Memory
from ptojax.isa.stages import Pipe
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.sync import PIPE_BARRIER, SYNCALL
from ptojax.trace.capacity import unplaced_peaks
from ptojax.trace.edges import EdgeKind
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

WORTH_TELLING = 0.01
"""Of the launches' time."""
_NEXT_TO_NOTHING = 0.002
_MOST_LINES = 16
"""With more lines that fill tiles, none is tried without, and only the first are named."""
_FAR = 1 << 21
"""A placed tile's second buffer is taken to lie so far on, past the end of any memory."""


class Buffer(NamedTuple):
    """The bytes of a tile, and of those that overlap it."""

    memory: Memory
    start: int
    end: int


def buffer_items(trials: Trials, cycles: float) -> list[tuple[Item, float]]:
    """Each with what it saves of `cycles`, which the launches take once they follow the other advice."""
    reuses = cache(_Reuse)

    @cache
    def priced(lines: frozenset[Statement], is_whole: bool = False) -> float:
        return sum(float(x.cycles) for x in trials.estimates(lambda each: reuses(each).doubled(lines), is_whole))

    parts = [reuses(program) for subject in trials.subjects for program in subject.parts]
    stages, fillings = defaultdict[Pipe, set[Statement]](set), sum((x.fillings for x in parts), Counter[Statement]())
    for statement, pipe in (filler for part in parts for filler in part.fillers.items()):
        stages[pipe].add(statement)
    every = frozenset(fillings)
    if not every or priced(every) >= (single := priced(frozenset())) * (1 - WORTH_TELLING):
        return []
    by_buffers, best = dict[Hashable, frozenset[Statement]](), single
    for lines in dict.fromkeys([*map(frozenset, stages.values()), every]):  # one pipe's tiles, and then all
        if (least := priced(lines)) >= (best if lines == every else single) - single * WORTH_TELLING:
            continue
        for line in sorted(lines, key=lambda x: (fillings[x], x.start)) if len(lines) <= _MOST_LINES else ():
            lines -= {line} if priced(lines - {line}) <= least + single * _NEXT_TO_NOTHING else set()
        if all(reuses(x).starts_afresh(lines) for x in trials.programs(is_whole=False)):
            buffers = frozenset(buffer for part in parts for buffer in part.filled_by(lines))
            by_buffers[buffers] = max(
                by_buffers.get(buffers, lines), lines, key=lambda x: sum(map(fillings.__getitem__, x))
            )
            best = min(best, least)
    chosen = by_buffers.values()
    savings = {lines: cycles - priced(lines, not trials.are_whole) for lines in chosen}
    wholes = [reuses(program) for program in trials.wholes] if chosen else []
    worthwhile = ((lines, saved) for lines, saved in savings.items() if saved >= cycles * WORTH_TELLING)
    return [(_item(wholes, sorted(lines, key=lambda x: x.start)), saved) for lines, saved in worthwhile]


def _item(reuses: Sequence["_Reuse"], lines: Sequence[Statement]) -> Item:
    names = list(dict.fromkeys(name for reuse in reuses for name in reuse.names(lines)))
    tiles = f"tile{'s' * (len(names) > 1)} {listing(names, 'and')}" if names else "the tile"
    pipes = listing(dict.fromkeys(x.fillers[line].name for x in reuses for line in lines if line in x.fillers), "and")
    rooms = sorted((room for reuse in reuses for room in reuse.rooms(lines)), key=lambda x: (not x.fits, x.needed))
    worst = {room.space: room for room in rooms}.values()
    sizes = listing(
        (f"{counted(x.needed, 'byte')} of {x.space} memory, of which {x.free:,} are free" for x in worst), "and"
    )
    verdict = "fits" if all(x.fits for x in worst) else "does not fit"
    fault = f"{pipes} cannot refill {tiles} until the last contents have been read"
    cure = f"a second buffer{' for each' * (len(names) > 1)} {verdict}, as it takes {sizes}"
    return Item("buffer", f"{fault}; {cure}", tuple(x.start for x in lines[:_MOST_LINES]))


class _Room(NamedTuple):
    space: str
    needed: int
    free: int
    fits: bool


class _Reuse:
    """When each buffer of a program is filled anew."""

    def __init__(self, program: Program) -> None:
        self._program, self._trace = program, program.trace
        places = (x for row in program.effects for _, x in row.op.places(row.operands, self._trace.target))
        self._buffers = _merged([place for place in places if isinstance(place, TileRef)])
        self._touched = {row: self._buffers_of(row) for row in program.effects}
        self._fills = defaultdict[Buffer, dict[int, Statement]](dict)
        """The events that overwrite what another pipe was the last to read."""
        self.fillers: dict[Statement, Pipe] = {}
        readers = dict[Buffer, Pipe]()
        for event, row, core, _ in program.table.program().uses():
            for buffer, is_read in self._touched.get(row, {}).items():
                if is_read:
                    readers[buffer] = row.pipe
                elif readers.pop(buffer, row.pipe) is not row.pipe and buffer.memory.core == core:
                    self._fills[buffer][event] = statement = program.statement_of(event)
                    self.fillers[statement] = row.pipe
        self.fillings = Counter(statement for fills in self._fills.values() for statement in fills.values())

    def doubled(self, lines: Collection[Statement]) -> Trace:
        """The buffers that these fill change places with their seconds at each filling."""
        program, chosen, kept = self._program, self.filled_by(lines), self._kept
        rows, numbers = list(program.table.rows), program.rows[kept].tolist()
        away, known = set[Buffer](), dict[tuple[int, frozenset[Buffer]], int]()
        for position, event in enumerate(kept.tolist() if chosen else ()):
            if touched := self._touched.get(row := rows[numbers[position]]):
                away ^= {x for x in touched if x in chosen and event in self._fills[x]}
                if moved := frozenset(away.intersection(touched)):
                    numbers[position] = known.setdefault((numbers[position], moved), len(rows))
                    if numbers[position] == len(rows):
                        rows.append(
                            replace(row, operands=row.operands._make(self._moved(x, moved) for x in row.operands))
                        )
        trace = program.of_uses(kept, np.array(numbers), kept, rows).trace
        return replace(trace, is_synchronised_by_toolchain=True)

    def starts_afresh(self, lines: Collection[Statement]) -> bool:
        """Whether nothing that those buffers held is used after a filling. If it were, a second would lack it."""

        def unwritten(trace: Trace) -> int:
            return len(Unwritten(trace, effects_of(trace), excused=set()).findings)

        found = unwritten(self.doubled(lines))
        return not found or found <= unwritten(self.doubled(()))

    def names(self, lines: Collection[Statement]) -> Iterator[str]:
        """As those lines call the tiles."""
        for buffer, event in self.filled_by(lines).items():
            row = self._program.table.rows[self._program.rows[event]]
            places = (x for _, x in row.op.places(row.operands, self._trace.target) if isinstance(x, TileRef))
            names = (self._trace.tile_names.get(x.name) for x in places if self._buffer_at(x.memory, x.start) == buffer)
            yield from islice(filter(None, names), 1)

    def rooms(self, lines: Collection[Statement]) -> Iterator[_Room]:
        """For each memory of each core."""
        target, sizes = self._trace.target, defaultdict[Memory, list[int]](list)
        for memory, start, end in self.filled_by(lines):
            sizes[Memory(memory.space, memory.core)].append(end - start)
        unplaced = unplaced_peaks(self._trace.instrs, self._trace.instrs.distinct_rows(), target)
        for memory, needed in sizes.items():
            assert target.capacity
            limit = target.capacity[memory.space] - unplaced.get(memory.space, (0,))[0]
            edges = [0, *(edge for x in self._buffers.get(memory, ()) for edge in x[1:]), limit]
            holes = [max(end - start, 0) for start, end in zip(edges[::2], edges[1::2], strict=True)]
            free = sum(holes)
            for size in sorted(needed, reverse=True):
                holes[holes.index(min((x for x in holes if x >= size), default=max(holes)))] -= size
            yield _Room(memory.space, sum(needed), free, min(holes) >= 0)

    @cached_property
    def _kept(self) -> Events:
        """All but the synchronisation within a core. What stands beside a signal stays, as it may be for that."""
        program, edges, where = self._program, self._trace.edges, self._program.where
        stretches, is_signal = np.zeros(len(program), np.int64), where(lambda x: x.op is SIGNAL or x.op is SYNCALL)
        stretches[program.by_core] = np.cumsum(
            where(lambda x: x.op.cost_class not in ("sync", "none"))[program.by_core]
        )
        is_beside = np.isin(stretches, stretches[is_signal])
        stays = (
            where(lambda x: x.op.cost_class != "sync") | is_signal | (is_beside & where(lambda x: x.op is PIPE_BARRIER))
        )
        flags = np.array([edges.earlier, edges.later], np.int64)[:, np.asarray(edges.kind) == EdgeKind.FLAG]
        stays[flags[:, is_beside[flags].all(axis=0)]] = True
        return np.flatnonzero(stays)

    def filled_by(self, lines: Collection[Statement]) -> dict[Buffer, int]:
        """Each with the first event in which one of those lines fills it."""
        firsts = {
            buffer: next((at for at, x in fills.items() if x in lines), None) for buffer, fills in self._fills.items()
        }
        return {buffer: event for buffer, event in firsts.items() if event is not None}

    def _buffers_of(self, row: Row) -> dict[Buffer, bool]:
        """With whether it reads each."""
        found: dict[Buffer, bool] = {}
        for kind, (memory, base, runs) in self._program.effects[row].accesses:
            if kind is not AccessKind.BORROW and (buffer := self._buffer_at(memory, base + int(runs.starts[0]))):
                found[buffer] = found.get(buffer, False) or kind not in WRITING
        return found

    def _buffer_at(self, memory: Memory, byte: int) -> Buffer | None:
        listed = self._buffers.get(memory, [])
        position = bisect_right(listed, byte, key=lambda buffer: buffer.start)
        return listed[position - 1] if position and byte < listed[position - 1].end else None

    def _moved(self, given: Any, buffers: Collection[Buffer]) -> Any:
        if type(given) is tuple:
            return tuple(self._moved(x, buffers) for x in given)
        if not isinstance(given, TileRef | Window) or self._buffer_at(given.memory, given.start) not in buffers:
            return given
        if given.memory.is_private:
            return given._replace(memory=given.memory._replace(owner=f"second {given.memory.owner}"))
        if isinstance(given, TileRef) and given.parent_end is not None:
            given = given._replace(parent_end=given.parent_end + _FAR)
        return given._replace(start=given.start + _FAR)


def _merged(tiles: Sequence[TileRef]) -> dict[Memory, list[Buffer]]:
    def extent(tile: TileRef) -> Buffer:
        if tile.memory.is_private:
            return Buffer(tile.memory, 0, tile.memory.size)
        return Buffer(tile.memory, tile.start, tile.parent_end or tile.start + tile.size)

    found = defaultdict[Memory, list[Buffer]](list)
    for buffer in sorted({extent(tile) for tile in tiles}, key=lambda x: x[1:]):
        listed = found[buffer.memory]
        if listed and buffer.start < listed[-1].end:
            listed[-1] = listed[-1]._replace(end=max(buffer.end, listed[-1].end))
        else:
            listed.append(buffer)
    return dict(found)
