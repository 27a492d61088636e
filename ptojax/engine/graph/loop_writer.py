"""Writes down a loop: one group for each role, with run-time sizes for all that differs from trip to trip."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain
from typing import TypeVar

from ptojax.engine.graph.flow import FlowStep, ReachingWrites
from ptojax.engine.graph.folding import Folded, Share
from ptojax.engine.graph.grouping import canvas_of
from ptojax.engine.graph.history import Write
from ptojax.engine.graph.operands import GroupWriter
from ptojax.engine.graph.plan import (
    INPUTS,
    Carried,
    Count,
    Input,
    Loop,
    Numbers,
    Output,
    Pick,
    Piece,
    Read,
    Shared,
    Size,
    Sliced,
    Stretch,
    View,
)
from ptojax.engine.graph.plan_writer import Home, PlanWriter
from ptojax.engine.graph.stores import Placing
from ptojax.isa.operands import Scalar

_T = TypeVar("_T")
_Rows = Sequence[Sequence[int]]
"""Some numbers for each trip."""

_MOST_SLACK = 2
"""How much more room a value may take, for having equally many members on every trip."""


class LoopWriter(GroupWriter):
    """A role with fewer members on some trip repeats its last there. So it computes nothing new, not even a NaN."""

    def __init__(self, outside: PlanWriter, folded: Folded) -> None:
        super().__init__(outside.specialise, folded.trips)
        self._outside, self._nodes, self._roles = outside, outside.nodes, folded.roles
        self._inputs: dict[Shared | Sliced | Carried, int] = {}
        self._sizes: list[list[int]] = [[] for _ in range(folded.trips)]
        self._tables: dict[tuple[tuple[int, ...], ...], Size] = {}
        self._places = {
            share.group: (role, trip) for role, row in enumerate(folded.roles) for trip, share in enumerate(row)
        }
        """Each group's role, and the last trip on which it runs."""

    def loop(self, number: int, wanted: Mapping[int, Mapping[int, set[int]]]) -> Loop:
        groups = tuple(self.group(self._uses(role)) for role in self._roles)
        results = tuple(self._outputs(number, wanted))
        sizes, first = self._outside.sizes, len(self._outside.sizes)
        sizes += chain(*self._sizes)
        return Loop(self._trips, tuple(self._inputs), range(first, len(sizes)), groups, results)

    def pick(self, writes: Sequence[Write]) -> Pick:
        group, result = self._nodes.source_of(writes[-1])
        if group not in self._places:
            return self._from_outside(writes)
        (role, last), rows = self._places[group], self._by_trip(writes)
        lag = self._trips - 1 - last
        members = [[self._nodes.seats[write.step].member for write in row] for row in rows[lag:]]
        if not lag:
            return self._from_role(role, result, members)
        first = [self._outside.pick(row) for row in rows[:lag]]
        members[:0] = map(self._outside.members, rows[:lag])
        distinct = [sorted(set(row)) for row in members]
        carried = _padded(distinct)
        first = [pick._replace(members=row) for pick, row in zip(first, carried, strict=False)]
        position = self._input(Carried(tuple(first), self._from_role(role, result, carried[lag:])))
        return self._among(INPUTS, position, distinct, members)

    def numbers(self, scalars: Sequence[Scalar]) -> Numbers:
        rows, width = self._by_trip([id(scalar.value) for scalar in scalars]), len(scalars) // self._trips
        if any(row != rows[0] for row in rows):
            return Numbers((self._input(Sliced(self._outside.numbers(scalars))),), width > 1, scalars[0].dtype)
        width = width if len(set(rows[0])) > 1 else 1
        return Numbers((self._input(Shared(self._outside.numbers(scalars[:width]))),), width > 1, scalars[0].dtype)

    def _count(self, counts: Sequence[int]) -> Count:
        if not self.specialise:
            return self._size(self._by_trip(counts))
        return counts[0] if len(set(counts)) == 1 else self._fixed_if_alike(self._by_trip(counts))

    def _from_tensor(self, reads: Sequence[ReachingWrites]) -> Read:
        patches, unit = [*map(self._nodes.patch, self._by_trip(reads))], canvas_of(reads[0]).unit
        writes = ([*chain(*batches)] for batches in zip(*(patch.batches for patch in patches), strict=True))
        pieces = tuple(map(Piece, map(self.pick, writes), map(self._steady_view, patches[0].stores)))
        start = self._count([patch.stretch.start // unit.size for patch in patches])
        tensor = Input(self._input(Shared(self._outside.tensors[reads[0].region.memory])))
        stretch = Stretch(start, len(patches[0].stretch) // unit.size)
        return Read(self._steady_view(patches[0].loads), pieces, unit, tensor, stretch)

    def _steady_view(self, placing: Placing) -> View:
        return self._view(placing._replace(valids=placing.valids * self._trips))

    def _uses(self, role: list[Share]) -> list[FlowStep]:
        rows = zip(role, _padded([share.members for share in role]), strict=True)
        return [self._nodes.groups[share.group].uses[member] for share, members in rows for member in members]

    def _from_outside(self, writes: Sequence[Write]) -> Pick:
        pick, members = self._outside.pick(writes[:1]), self._by_trip(self._outside.members(writes))
        distinct, every = [sorted(set(row)) for row in members], sorted(set(chain(*members)))
        if len(dealt := tuple(chain(*_padded(distinct)))) <= _MOST_SLACK * len(every):
            return self._among(INPUTS, self._input(Sliced(pick._replace(members=dealt))), distinct, members)
        return self._among(INPUTS, self._input(Shared(pick._replace(members=tuple(every)))), [every], members)

    def _from_role(self, role: int, result: int, members: _Rows) -> Pick:
        """Nothing reads what is picked on the trips after those of `members`."""
        return self._among(role, result, [share.members for share in self._roles[role]], members)

    def _among(self, group: int, result: int, held: _Rows, members: _Rows) -> Pick:
        """`held` says which members a value has on each trip, or on all. A trip without `members` may take any."""
        among, width = max(map(len, held)), max(map(len, members))
        positions = [{member: position for position, member in enumerate(row)} for row in held]
        positions *= self._trips // len(held)
        rows = {trip: [positions[trip][member] for member in row] for trip, row in enumerate(members) if row}
        if width <= among and all(
            row == [min(position, len(positions[trip]) - 1) for position in range(width)] for trip, row in rows.items()
        ):
            return Pick(group, result, among, tuple(range(width)))
        spare = next(iter(rows.values()))
        return Pick(group, result, among, self._fixed_if_alike([rows.get(trip, spare) for trip in range(self._trips)]))

    def _outputs(self, number: int, wanted: Mapping[int, Mapping[int, set[int]]]) -> Iterator[Output]:
        own = ((role, row) for role, row in enumerate(self._roles) if row[0].group != row[-1].group)
        results = ((role, row, x) for role, row in own for x in sorted({x for g, _ in row for x in wanted.get(g, ())}))
        for position, (role, shares, result) in enumerate(results):
            rows = [sorted(wanted.get(share.group, {}).get(result, ())) for share in shares]
            width, total = max(map(len, rows)), sum(map(len, rows))
            is_dense = width * self._trips <= _MOST_SLACK * total
            offsets = [*accumulate((width if is_dense else len(row) for row in rows[:-1]), initial=0)]
            among = offsets[-1] + width
            for share, row, offset in zip(shares, rows, offsets, strict=True):
                members = {member: offset + place for place, member in enumerate(row)}
                self._outside.homes[share.group, result] = Home((number, position, among), members)
            box, dtype = self._nodes.value_type(shares[0].group, result)
            yield Output(
                self._from_role(role, result, _padded(rows)),
                among,
                box,
                dtype,
                None if is_dense else self._count(offsets),
            )

    def _input(self, given: Shared | Sliced | Carried) -> int:
        return self._inputs.setdefault(given, len(self._inputs))

    def _fixed_if_alike(self, rows: _Rows) -> tuple[int, ...] | Size:
        table = tuple(map(tuple, rows))
        if len(set(table)) == 1:
            return table[0]
        if table not in self._tables:
            self._tables[table] = self._size(table)
        return self._tables[table]

    def _size(self, rows: _Rows) -> Size:
        for sizes, row in zip(self._sizes, rows, strict=True):
            sizes += row
        return Size(len(self._sizes[0]) - len(rows[0]), len(rows[0]))

    def _by_trip(self, each: Sequence[_T]) -> list[Sequence[_T]]:
        width = len(each) // self._trips
        return [each[first : first + width] for first in range(0, len(each), width)]


def _padded(rows: _Rows) -> list[tuple[int, ...]]:
    """Made equally long by repeating their last entries. An empty row stays empty."""
    width = max(map(len, rows))
    return [(*row, *[*row[-1:]] * (width - len(row))) for row in rows]
