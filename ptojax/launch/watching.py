"""What the tiles of a line held each time that it ran, in any language."""

import ast
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError, SourceLine, counted, dims
from ptojax.files import failing_as, read_source, write_atomically
from ptojax.isa.operands import TileRef
from ptojax.isa.simt.call import SIMT
from ptojax.isa.vf.call import VF
from ptojax.launch.defaults import DEFAULTS
from ptojax.launch.probing import Values, Visit
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.host import integer_between
from ptojax.statements import is_python, lines_of
from ptojax.trace.cores import CoreId
from ptojax.trace.probes import Look, Probe, Probes
from ptojax.trace.table import Row

MAX_BYTES = 1 << 30
MOST_PRINTED = 4
"""For each line in each launch."""


class WatchedLines(NamedTuple):
    """Those of one statement."""

    file: str | None
    numbers: range

    def meet(self, file: str, numbers: range) -> bool:
        is_shared = max(numbers.start, self.numbers.start) < min(numbers.stop, self.numbers.stop)
        return is_shared and self.file in (None, os.path.realpath(file))

    def __str__(self) -> str:
        return f"{self.file}:{self.numbers.start}" if self.file else f"line {self.numbers.start}"


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(Mapping[str, Any]):
    """A line's tiles by name, as NumPy arrays of their valid regions, just after it has run once."""

    file: str
    line: int
    launch: int
    """From 0, among the launches that reached a watched line."""
    core: int
    """The number of its block, which the three cores of a mixed block share."""
    sub_block: int | None
    """On a vector core of a mixed block, which of the two it is."""
    trip: int
    """How often the line had run before, on this core in this launch."""
    _values: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        vector = "" if self.sub_block is None else f", vector {self.sub_block}"
        title = f"{self.file}:{self.line}, launch {self.launch}, core {self.core}{vector}, trip {self.trip}"
        return "\n".join([title, *(_in_brief(name, value) for name, value in self.items())])


class Watch(Sequence[Snapshot]):
    """What `ptojax.watch` gives: the snapshots so far, in the order in which they were taken."""

    def __init__(self, lines: Iterable[str | int], cores: Any, trips: Any, keeps: bool, prints: bool) -> None:
        self._lines = tuple(map(_watched_lines, lines))
        self._cores, self._trips = _chosen("core", cores), _chosen("trip", trips)
        self._keeps, self._prints = keeps, prints
        self._snapshots: list[Snapshot] = []
        self._launches = self._bytes = self._taken = 0

    def __enter__(self) -> Self:
        DEFAULTS.watches += (self,)
        return self

    def __exit__(self, *exception: object) -> None:
        DEFAULTS.watches = tuple(other for other in DEFAULTS.watches if other is not self)

    @overload
    def __getitem__(self, index: int) -> Snapshot: ...
    @overload
    def __getitem__(self, index: slice) -> list[Snapshot]: ...
    def __getitem__(self, index: int | slice) -> Snapshot | list[Snapshot]:
        return self._snapshots[index]

    def __len__(self) -> int:
        return len(self._snapshots)

    def __repr__(self) -> str:
        return f"<Watch of {', '.join(map(str, self._lines))}: {counted(len(self), 'snapshot')}>"

    def save(self, path: str | PathLike[str]) -> None:
        """As an `.npz` file, under keys such as `a.line12.launch0.core0.trip3`. bf16 and 8-bit floats become f32."""
        has_files = len({x.file for x in self}) > 1
        arrays: dict[str, Any] = {}
        for x in self:
            core = f"core{x.core}" + ("" if x.sub_block is None else f".vector{x.sub_block}")
            place = f"{Path(x.file).name}." * has_files + f"line{x.line}.launch{x.launch}.{core}.trip{x.trip}"
            arrays |= {f"{name}.{place}": _in_numpy_types(np.asarray(value)) for name, value in x.items()}
        write_atomically({Path(path): lambda file: np.savez(file, **arrays)})

    def _visits(self, probes: Probes) -> list[Visit]:
        sighting = _Sighting(self, probes.core_ids)
        offered = probes.listed if probes.has_watches else _probes_of(probes, self._lines)
        visits = [visit for probe in offered for visit in sighting.visits(probe)]
        self._launches += sighting.is_reached
        return visits

    def _add(self, snapshot: Snapshot) -> None:
        self._taken += 1
        if self._keeps:
            self._bytes += sum(np.asarray(value).nbytes for value in snapshot.values())
            if self._bytes > MAX_BYTES:
                where = SourceLine(snapshot.file, snapshot.line)
                raise PtoError(f"a watch holds at most {MAX_BYTES >> 30} GiB; choose a core or a trip", where)
            self._snapshots.append(snapshot)


def watch(
    line: str | int, *more: str | int, core: int | Iterable[int] | None = None, trip: int | Iterable[int] | None = None
) -> Watch:
    """Inside `with`, collect the tiles of a kernel's line each time that it runs: `watch("k.py:12", core=0, trip=3)`.

    A line is "FILE:LINE", or a number for that line of any file. A trip counts, from 0, the times that the line has
    run on one core in one launch. The result is a sequence of snapshots, each of which maps names to NumPy arrays.
    """
    return Watch((line, *more), core, trip, keeps=True, prints=False)


class _Sighting:
    """One watch in one launch."""

    def __init__(self, watch: Watch, core_ids: Sequence[CoreId]) -> None:
        self._watch, self._core_ids, self._launch = watch, core_ids, watch._launches
        self._trips, self._planned, self._shown = Counter[Any](), Counter[SourceLine](), Counter[SourceLine]()
        self._is_ours: dict[SourceLine, bool] = {}
        self.is_reached = False

    def visits(self, probe: Probe) -> Iterator[Visit]:
        """Only a run tells the trips inside a vector function. Elsewhere, what is not wanted need not be run to."""
        lines, cores = [look.line for look in probe.looks if self._is_watched(look)], self._watch._cores
        self.is_reached |= bool(lines)
        if not lines or (cores is not None and self._core_ids[probe.core].block not in cores):
            return
        if probe.call:
            receive = partial(self._receive, probe.core, None)
            yield Visit(probe, receive, lambda: any(self._has_room(self._shown[line]) for line in lines))
        elif (trip := self._next_trip(probe.core, lines[0])) is not None and self._has_room(self._planned[lines[0]]):
            self._planned[lines[0]] += 1
            yield Visit(probe, partial(self._receive, probe.core, trip))

    def _is_watched(self, look: Look) -> bool:
        if (line := look.line) not in self._is_ours:
            numbers = range(line.number, line.number + 1)
            self._is_ours[line] = any(lines.meet(line.file, numbers) for lines in self._watch._lines)
        return look.action is None and self._is_ours[line]

    def _has_room(self, taken: int) -> bool:
        """One more than is printed shows that there are more."""
        return self._watch._keeps or taken <= MOST_PRINTED

    def _next_trip(self, core: int, line: SourceLine) -> int | None:
        trip, self._trips[core, line] = self._trips[core, line], self._trips[core, line] + 1
        return trip if self._watch._trips is None or trip in self._watch._trips else None

    def _receive(self, core: int, trip: int | None, look: Look, values: Values) -> None:
        if trip is None and (not self._is_watched(look) or (trip := self._next_trip(core, look.line)) is None):
            return
        block, kind, sub_block = self._core_ids[core]
        flat = dict(item for name in values for item in _flattened(name, values[name]))
        snapshot = Snapshot(*look.line[:2], self._launch, block, sub_block if kind == "vector" else None, trip, flat)
        self._watch._add(snapshot)
        self._shown[look.line] += 1
        if self._watch._prints and self._shown[look.line] <= MOST_PRINTED:
            print(snapshot, flush=True)
        elif self._watch._prints and self._shown[look.line] == MOST_PRINTED + 1:
            advice = "choose among them with --watch-core and --watch-trip, or save all with --watch-out"
            print(f"{look.line}, launch {self._launch}: the other times are not shown; {advice}", flush=True)


def _probes_of(probes: Probes, watched: Sequence[WatchedLines]) -> Iterator[Probe]:
    """One for each time that a line runs: its instructions in a row, until one of them comes again."""
    table = probes.instrs.table
    numbers = [n for n, x in enumerate(table.sources) if any(y.meet(x.file, range(x[1], x[1] + 1)) for y in watched)]
    runs: list[list[int]] = []
    for event in np.flatnonzero(np.isin(table.source, numbers)).tolist():
        goes_on = (
            runs and runs[-1][-1] == event - 1 and all(x[event - 1] == x[event] for x in (table.core, table.source))
        )
        if goes_on and all(table.rows[table.row[x]].op is not table.rows[table.row[event]].op for x in runs[-1]):
            runs[-1].append(event)
        else:
            runs.append([event])
    for run in runs:
        tiles = _by_name(probes.tile_names, [table.rows[table.row[event]] for event in run])
        yield Probe(run[-1] + 1, table.core[run[0]], (Look(table.sources[table.source[run[0]]], tiles),))


def _by_name(tile_names: Mapping[str, str], rows: Sequence[Row]) -> dict[str, TileRef]:
    """A tile that has no name, or shares it with another view, goes by that of its operand."""
    tiles: dict[str, TileRef] = {}
    for row in rows:
        operands = row.operands
        named = zip(operands.program.tiles, operands.tiles, strict=True) if row.op is VF else operands._asdict().items()
        named = zip(operands.program.places, operands.places, strict=True) if row.op is SIMT else named
        for operand, tile in named:
            if isinstance(tile, TileRef):
                name = tile_names.get(tile.name, operand).removeprefix("%")
                tiles[name if tiles.get(name, tile) == tile else operand] = tile
    return tiles


def _watched_lines(given: str | int) -> WatchedLines:
    if not isinstance(given, str):
        number = integer_between("a watched line", given, 1, 2**31)
        return WatchedLines(None, range(number, number + 1))
    file, _, digits = given.rpartition(":")
    if not (file and digits.isdecimal() and len(digits) < 10):
        raise PtoError(f"a watch takes FILE:LINE, such as kernel.py:42, not {given!r}")
    number, source = int(digits), read_source(file)
    if not is_python(file):
        if not 1 <= number <= len(lines_of(file)):
            raise PtoError(f"cannot watch {given}: the file has no such line")
        return WatchedLines(os.path.realpath(file), range(number, number + 1))
    with failing_as(f"cannot read {file!r}", SyntaxError, ValueError):
        tree = ast.parse(source)
    for node in ast.walk(tree):
        is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
        if is_simple and number in (numbers := range(node.lineno, node.end_lineno + 1)):  # type: ignore[attr-defined]
            return WatchedLines(os.path.realpath(file), numbers)
    raise PtoError(f"a watch needs a line with an assignment or a call, which {given} is not")


def _chosen(name: str, given: Any) -> frozenset[int] | range | None:
    if given is None or isinstance(given, range):
        return given
    numbers = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return frozenset(integer_between(name, number, 0, 2**63) for number in numbers)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Its arrays and numbers."""
    if isinstance(value, np.ndarray | np.generic | int | float):
        yield name, value
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for position, item in enumerate(value):
            yield from _flattened(f"{name}[{position}]", item)
    elif isinstance(value, SimpleNamespace):
        for field, item in vars(value).items():
            yield from _flattened(f"{name}.{field}", item)


def _in_numpy_types(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy would save the others as untyped bytes."""
    return array if array.dtype.isbuiltin == 1 else array.astype(np.float32)


def _in_brief(name: str, value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"  {name} = {value}"
    if value.dtype == bool:
        return f"  {name}: mask, {value.sum()} of {value.size} set\n    {''.join(map(str, value.astype(int)))}"
    numbers = _in_numpy_types(value)
    known = numbers[numbers == numbers]
    facts = [f"{dims(value.shape)} {find_dtype(value.dtype)}"]
    facts += [f"from {known.min()!s} to {known.max()!s}"] if known.size else []
    facts += [f"{value.size - known.size} NaN"] if known.size < value.size else []
    corners = np.array2string(numbers, 116, precision=4, threshold=16, edgeitems=3, prefix="    ")
    return f"  {name}: {', '.join(facts)}\n    {corners}"
