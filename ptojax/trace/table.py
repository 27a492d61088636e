"""Holds a program as a table of its distinct instructions, and columns of integers that say where each is used.

Loops issue the same instructions again and again, but for where their windows start. So whatever follows from an
instruction alone is worked out once for its row, and a use adds its offset to the addresses in global memory.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, overload

from numpy.typing import NDArray

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.regions import Memory
from ptojax.isa.stages import Stage
from ptojax.targets import Target
from ptojax.trace.likeness import Likeness, key_of, moved


class Instr(NamedTuple):
    """One use of an instruction."""

    op: Instruction
    operands: Operands
    core: int
    source: SourceLine
    event: int
    """The number by which later instructions wait for this one."""
    pipe: Pipe
    waits: tuple[int, ...] = ()
    stated: Operands | None = None
    """The operands as the program gave them, where a launch that is not strict has changed them."""


@dataclass(eq=False, slots=True)
class Row:
    """Its windows are moved back by whole blocks, and only within their arrays, so its uses break the same rules."""

    op: Instruction
    operands: Operands
    stated: Operands | None
    pipe: Pipe
    stages: tuple[Stage, ...]


class Table:
    """Each column has an entry for each use, in program order. A use's position there is its event."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.sources: list[SourceLine] = []
        self.distances: list[tuple[int, ...]] = [()]
        """How far back the events lie for which a use waits."""
        self.row, self.source, self.distance = array("I"), array("I"), array("I")
        """Indices into those three lists."""
        self.core, self.offset = array("I"), array("q")
        self.source_order: list[tuple[int, int, int]] = []
        """Where a compiler has reordered the source: an event, a core, and the rank there of what that issues next."""

    def __len__(self) -> int:
        return len(self.row)

    def waits(self, event: int) -> tuple[int, ...]:
        number = self.distance[event]
        return tuple(event - distance for distance in self.distances[number]) if number else ()

    def instr(self, event: int) -> Instr:
        row, offset, source = self.rows[self.row[event]], self.offset[event], self.sources[self.source[event]]
        operands, stated = moved(row.operands, offset), row.stated and moved(row.stated, offset)
        return Instr(row.op, operands, self.core[event], source, event, row.pipe, self.waits(event), stated)

    def program(self) -> "Instrs":
        """Every use, in the order in which the program gave them, even if a deadlock held it back."""
        return Instrs(self, range(len(self)))


class Instrs(Sequence[Instr]):
    """Uses from a table, in some order. An `Instr` is made each time that one is asked for; a time is an index here."""

    def __init__(self, table: Table, events: Sequence[int]) -> None:
        self.table, self.events = table, events
        self._distinct: tuple[int, list[Row]] = 0, []
        """With the number of events that they are for, which grows while a launch is recorded."""

    def __len__(self) -> int:
        return len(self.events)

    @overload
    def __getitem__(self, time: int) -> Instr: ...
    @overload
    def __getitem__(self, time: slice) -> "Instrs": ...
    def __getitem__(self, time: int | slice) -> "Instr | Instrs":
        return Instrs(self.table, self.events[time]) if isinstance(time, slice) else self.table.instr(self.events[time])

    def __iter__(self) -> Iterator[Instr]:
        return map(self.table.instr, self.events)

    def column(self, column: Sequence[int]) -> Iterator[int]:
        return map(column.__getitem__, self.events)

    def rows(self) -> Iterator[Row]:
        return map(self.table.rows.__getitem__, self.column(self.table.row))

    def sources(self) -> Iterator[SourceLine]:
        return map(self.table.sources.__getitem__, self.column(self.table.source))

    def uses(self) -> Iterator[tuple[int, Row, int, int]]:
        """The time, row, core and offset of each."""
        return zip(count(), self.rows(), self.column(self.table.core), self.column(self.table.offset))

    def distinct_rows(self) -> list[Row]:
        if self._distinct[0] != len(self):
            self._distinct = len(self), [self.table.rows[x] for x in dict.fromkeys(self.column(self.table.row))]
        return self._distinct[1]

    def last_uses(self, memories: Callable[[Row], Iterable[Memory]]) -> dict[int, list[Memory]]:
        """By time, those of the rows' `memories` that are never used again. A kernel may make a tile on every trip."""
        times, found = dict(zip(self.rows(), count())), defaultdict(list)
        last = {memory: times[row] for row in sorted(times, key=times.__getitem__) for memory in memories(row)}
        for memory, time in last.items():
            found[time].append(memory)
        return found


class Stretch(NamedTuple):
    """The columns of some consecutive uses."""

    row: "array[int]"
    source: "array[int]"
    distance: "array[int]"
    core: "array[int]"
    offset: "array[int]"


class TableWriter:
    """Fills a table. It holds the indexes that find repeats, which a finished trace can do without."""

    def __init__(self, target: Target) -> None:
        self.table, self._target = Table(), target
        self._rows: defaultdict[Instruction, dict[Hashable, int]] = defaultdict(dict)
        self._sources: dict[SourceLine, int] = {}
        self._distances: dict[tuple[int, ...], int] = {(): 0}

    def row_of(
        self, op: Instruction, operands: Operands, stated: Operands | None = None, likeness: Likeness | None = None
    ) -> tuple[int, int]:
        """The number of the row, and the offset."""
        rows, likeness = self.table.rows, likeness or Likeness(op, operands)
        offset, count = likeness.offset, len(rows)
        key = likeness.key if stated is None else (likeness.key, key_of(stated, offset))
        if (number := self._rows[op].setdefault(key, count)) == count:
            pipe, stages = op.pipe_of(operands, self._target), op.stages_of(operands, self._target)
            if offset:
                operands, stated = moved(operands, -offset), stated and moved(stated, -offset)
            rows.append(Row(op, operands, stated, pipe, stages))
        return number, offset

    def row_like(self, model: Row, operands: Operands, stated: Operands | None, has_scalars: bool) -> int:
        """The number of a row that differs from `model` only in which tiles it has. That is quicker to find."""
        rows, key = self.table.rows, key_of(operands, 0) if has_scalars else operands
        number = self._rows[model.op].setdefault(key if stated is None else (key, key_of(stated, 0)), len(rows))
        if number == len(rows):
            rows.append(Row(model.op, operands, stated, model.pipe, model.stages))
        return number

    def append(self, row: int, offset: int, core: int, source: SourceLine, waits: tuple[int, ...]) -> None:
        table = self.table
        if (line := self._sources.get(source)) is None:
            line = _added(source, self._sources, table.sources)
        table.distance.append(self._distance(len(table.row), waits) if waits else 0)
        table.row.append(row)
        table.source.append(line)
        table.core.append(core)
        table.offset.append(offset)

    def stretch(self, count: int) -> Stretch:
        """The latest uses."""
        table = self.table
        return Stretch(*(x[-count:] for x in (table.row, table.source, table.distance, table.core, table.offset)))

    def extend(self, stretch: Stretch) -> None:
        table, (row, source, distance, core, offset) = self.table, stretch
        table.row += row
        table.source += source
        table.distance += distance
        table.core += core
        table.offset += offset

    def amend(self, event: int, offset: int, waits: tuple[int, ...]) -> None:
        self.table.offset[event], self.table.distance[event] = offset, self._distance(event, waits) if waits else 0

    def _distance(self, event: int, waits: tuple[int, ...]) -> int:
        back = tuple([event - earlier for earlier in waits])
        return self._distances.get(back) or _added(back, self._distances, self.table.distances)


def as_column(typecode: str, values: NDArray[Any]) -> "array[int]":
    return array(typecode, values.astype(typecode).tobytes())


def _added(value: Any, numbers: dict[Any, int], values: list[Any]) -> int:
    numbers[value] = len(values)
    values.append(value)
    return numbers[value]
