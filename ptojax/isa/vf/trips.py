"""Proves on the host, from exact addresses, which instructions of a loop may run for all its trips at once.

Those run one after another, in program order. The others are **ordered**: they run afterwards, trip by trip.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.vf.control_flow import follow
from ptojax.isa.vf.integers import on_host, variables_of
from ptojax.isa.vf.lattice import Lattice
from ptojax.isa.vf.program import Block, Branch, Loop
from ptojax.isa.vf.record import Argument, Mask, Number, RegInstr, Register, Span, Table
from ptojax.targets import REGISTER_BYTES

_MOST_PASSES, _FEW_TRIPS = 8, 64
Grid: TypeAlias = NDArray[np.int32]
"""An integer for each trip. It has an axis for each loop around it, outermost first."""


class Placement(NamedTuple):
    """A tile's buffer, the byte of it at which the tile starts, and that buffer's length and element size."""

    buffer: int
    start: int
    length: int
    unit: int


@dataclass(eq=False)
class Trips:
    """Every run of one instruction."""

    instr: RegInstr
    integers: dict[str, Grid]
    """The variables that it reads."""
    starts: Grid
    """The first element in its buffer of each of its accesses, along one more axis."""
    is_ordered: bool = False
    late: frozenset[str] = frozenset()
    """The registers and masks whose values, at this point, only the ordered instructions can give."""

    @property
    def span(self) -> Span:
        """The first. Any others differ from it only in their offsets."""
        span = self.instr.accesses[0]
        assert isinstance(span, Span)
        return span


@dataclass(eq=False)
class Nest:
    """A loop that makes `count` trips whenever it is entered, without its branches and assignments."""

    count: int
    body: tuple["Trips | Nest", ...]
    late: frozenset[str] = frozenset()
    """As for an instruction, at the end of a trip."""

    @property
    def ordered(self) -> list[Trips]:
        return [part for part in self.body if isinstance(part, Trips) and part.is_ordered]

    @property
    def given(self) -> frozenset[str]:
        """The registers and masks that it writes."""
        return frozenset[str]().union(*(names_in(trips.instr.results) for trips in self.instructions()))

    @property
    def carried(self) -> frozenset[str]:
        """The registers and masks that one trip leaves for the next to read."""
        inherited = written = frozenset[str]()
        for trips in self.instructions():
            inherited |= names_in(trips.instr.arguments) - written
            written |= names_in(trips.instr.results)
        return inherited & written

    def instructions(self) -> Iterator[Trips]:
        for part in self.body:
            yield from part.instructions() if isinstance(part, Nest) else [part]


class _Sequential(Exception):
    """The loop has to run trip by trip."""


def plan(
    statement: Loop | RegInstr, integers: Mapping[str, int], tiles: Mapping[str, Placement]
) -> Trips | Nest | None:
    """How to run a statement that no loop lies around, or None if it can only run trip by trip."""
    survey = _Survey(dict(integers), tiles)
    try:
        follow((statement,), survey.integers, survey.note_run, survey.note_entry)
        if isinstance(statement, RegInstr):
            return None if (single := survey.trips(statement, ())).is_ordered else single
        nest = survey.nest(statement, ())
        _order_by_registers(nest, is_outermost=True)
        while early := _first_too_early(nest, tiles):
            early.is_ordered = True
            _order_by_registers(nest, is_outermost=True)
    except _Sequential:
        return None
    return None if nest.body and len(nest.ordered) == len(nest.body) else nest


@dataclass
class _Survey:
    """What following a loop shows. Its tables are keyed by identity, as two statements may be equal."""

    integers: dict[str, int]
    tiles: Mapping[str, Placement]
    entries: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """A block's trips, each time that it is entered."""
    runs: dict[int, list[tuple[dict[str, int], list[int]]]] = field(default_factory=lambda: defaultdict(list))
    """The integers and the starts, each time that an instruction runs."""

    @cached_property
    def most_trips(self) -> int:
        """A value takes a register for each trip, and must stay in proportion to the function's memory."""
        sizes = {tile.buffer: tile.length * tile.unit for tile in self.tiles.values()}
        return max(_MOST_PASSES * sum(sizes.values()) // REGISTER_BYTES, _FEW_TRIPS)

    def note_entry(self, block: Block, trips: int, depth: int) -> None:
        entries = self.entries[id(block)]
        entries.append(trips)
        if block and len(entries) * trips > self.most_trips:
            raise _Sequential

    def note_run(self, instr: RegInstr) -> None:
        self.runs[id(instr)].append((dict(self.integers), [*map(self._start, instr.accesses)]))

    def nest(self, loop: Loop, shape: tuple[int, ...]) -> Nest:
        count = self._trips_of(loop.body, shape)
        return Nest(count, tuple(self._parts(loop.body, (*shape, count))) if count else ())

    def _start(self, place: Span | Table) -> int:
        tile = self.tiles[place.tile]
        start = tile.start + on_host(place.offset, self.integers)
        if start < 0 or (isinstance(place, Span) and start + place.size > tile.length * tile.unit):
            raise _Sequential
        return start // tile.unit

    def _trips_of(self, block: Block, shape: tuple[int, ...]) -> int:
        """They must be the same on every trip of the loops around it."""
        entries = self.entries[id(block)]
        if not (block and entries):
            return 0
        if entries != entries[:1] * prod(shape):
            raise _Sequential
        return entries[0]

    def _parts(self, block: Block, shape: tuple[int, ...]) -> Iterator[Trips | Nest]:
        for statement in block:
            if isinstance(statement, Loop) and (inner := self.nest(statement, shape)).body:
                yield inner
            elif isinstance(statement, Branch):
                for side in (statement.then, statement.otherwise):
                    yield from self._parts(side, shape) if self._trips_of(side, shape) else ()
            elif isinstance(statement, RegInstr) and statement.results:
                yield self.trips(statement, shape)

    def trips(self, instr: RegInstr, shape: tuple[int, ...]) -> Trips:
        known, starts = zip(*self.runs[id(instr)], strict=True)
        read = [x.value for x in instr.arguments if isinstance(x, Number)] + [x.offset for x in instr.accesses]
        names = sorted(set[str]().union(*map(variables_of, read)) & known[0].keys())
        integers = {name: np.array([each[name] for each in known], np.int32).reshape(shape) for name in names}
        grid = np.array(starts, np.int32).reshape(*shape, len(instr.accesses))
        return Trips(instr, integers, grid, is_ordered=not self._is_regular(instr, grid))

    def _is_regular(self, instr: RegInstr, starts: Grid) -> bool:
        """Whether it only loads from known places, or only stores to ones that form a lattice."""
        spans = [place for place in instr.accesses if isinstance(place, Span)]
        if len(spans) < len(instr.accesses):
            return False
        if not any(isinstance(place, Span) for place in instr.results):
            return True
        width = spans[0].size // self.tiles[spans[0].tile].unit
        return instr.accesses == instr.results and Lattice.of(starts, width) is not None


def names_in(places: tuple[Argument, ...]) -> frozenset[str]:
    return frozenset(place.name for place in places if isinstance(place, Register | Mask))


def _order_by_registers(nest: Nest, is_outermost: bool) -> None:
    """Order each instruction that touches what is carried, or that reads what an ordered one gave."""
    late = carried = nest.carried

    def must_wait(trips: Trips) -> bool:
        return bool(names_in(trips.instr.arguments) & late or names_in(trips.instr.results) & carried)

    for part in nest.body:
        if isinstance(part, Nest):
            if any(map(must_wait, part.instructions())):
                raise _Sequential
            _order_by_registers(part, is_outermost=False)
            late -= part.given
            continue
        part.is_ordered, part.late = part.is_ordered or must_wait(part), late
        if part.is_ordered and part.instr.accesses and not is_outermost:
            raise _Sequential  # under `vmap`, each trip of the outer loops would have a memory of its own
        late = late | names_in(part.instr.results) if part.is_ordered else late - names_in(part.instr.results)
    nest.late = late


def _first_too_early(nest: Nest, tiles: Mapping[str, Placement]) -> Trips | None:
    """An instruction that would overtake an access to the same element, where one of the two is a store."""
    in_turn = list(nest.instructions())
    turns = {trips: len(in_turn) if trips.is_ordered else turn for turn, trips in enumerate(in_turn)}
    stored = [tiles[x.tile] for trips in in_turn for x in trips.instr.results if isinstance(x, Span | Table)]
    # For each element, the latest turn of the stores so far, and of all accesses so far.
    latest = {tile.buffer: np.zeros((2, tile.length), np.int32) for tile in stored}
    for trips, index in _in_program_order(nest, ()):
        for position, place in enumerate(trips.instr.accesses):
            tile, start = tiles[place.tile], trips.starts[index][position]
            if tile.buffer not in latest:
                continue
            stop = start + place.size // tile.unit if isinstance(place, Span) else tile.length
            (stores, accesses), is_store = latest[tile.buffer][:, start:stop], place in trips.instr.results
            if (accesses if is_store else stores).max(initial=0) > turns[trips]:
                if trips not in nest.body:
                    raise _Sequential
                return trips
            np.maximum(accesses, turns[trips], out=accesses)
            if is_store:
                stores[:] = turns[trips]
    return None


def _in_program_order(nest: Nest, outer: tuple[int, ...]) -> Iterator[tuple[Trips, tuple[int, ...]]]:
    for trip in range(nest.count):
        for part in nest.body:
            if isinstance(part, Nest):
                yield from _in_program_order(part, (*outer, trip))
            else:
                yield part, (*outer, trip)
