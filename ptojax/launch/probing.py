"""Runs a launch as far as each of its probes, and gives them what the tiles then hold."""

from collections import UserDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step import Machine
from ptojax.errors import dims
from ptojax.isa.messages import overhearing
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Region
from ptojax.isa.simt.call import SIMT, named_places
from ptojax.isa.vf.call import SHOW_REGISTERS, VF
from ptojax.trace.probes import Look, Probe, Probes
from ptojax.trace.table import Instrs, Row

_NEVER = np.iinfo(np.int64).max


class Values(UserDict[str, Any]):
    """A look's values by name. An array is fetched when it is first asked for."""

    def __init__(self, values: Mapping[str, Any], fetch: Callable[[TileRef | Window], Any]) -> None:
        super().__init__(values)
        self._fetch = fetch

    def __getitem__(self, name: str) -> Any:
        self.data[name] = value = _with_places(self.data[name], self._fetch)
        return value


class Timing:
    """When the probes of a launch are due. A pipe that waits falls behind the program, and other pipes run ahead."""

    def __init__(self, probes: Probes) -> None:
        self.instrs = instrs = probes.instrs
        self._core_column, events = np.array(instrs.table.core), np.array(instrs.events, np.int64)
        is_unsound = np.isin(instrs.table.row, list(probes.broken_rows))
        if (first := probes.sound_events) is not None and first < len(is_unsound):
            is_unsound[first:] |= self._core_column[first:] == self._core_column[first]
        self._events = events[: np.append(np.flatnonzero(is_unsound[events]), len(events))[0]]
        self._times = np.full(len(instrs.table), _NEVER)
        self._times[self._events] = np.arange(len(self._events))
        self._cores: dict[int, tuple[NDArray[Any], ...]] = {}

    @property
    def sound(self) -> Instrs:
        """Those that run before the first that is faulty, or follows an error on its core."""
        return self.instrs[: len(self._events)]

    def due(self, probe: Probe) -> int | None:
        """How many instructions have run by then. None if the launch does not get so far."""
        table = self.instrs.table
        if probe.call:
            event = next(x for x in reversed(range(probe.events)) if table.rows[table.row[x]].op is VF)
            return None if self._times[event] == _NEVER else int(self._times[event])
        events, latest, _ = self._of_core(probe.core)
        time = latest[earlier - 1] if (earlier := np.searchsorted(events, probe.events)) else -1
        return None if time == _NEVER else int(time) + 1

    def overwritten(self, probe: Probe, due: int) -> dict[TileRef, int]:
        """Those of its tiles that a later line writes before it is due, each with the time of that."""
        events, _, earliest = self._of_core(probe.core)
        first = np.searchsorted(events, probe.events)
        later = self._times[events[first : np.searchsorted(earliest, due)]]
        ahead, found = np.sort(later[later < due]).tolist(), dict[TileRef, int]()
        tiles = [x for look in probe.looks for x in _places(tuple(look.values.values())) if isinstance(x, TileRef)]
        table, seen = self.instrs.table, set[int]()
        for time in ahead if tiles else ():
            if (row := table.row[self._events[time]]) not in seen:
                seen.add(row)
                for written in _tiles_written(table.rows[row]):
                    found |= {x: time for x in tiles if x not in found and x.region().overlaps(written.footprint)}
        return found

    def _of_core(self, core: int) -> tuple[NDArray[Any], ...]:
        """Its events, the latest time up to each, and the earliest from each on."""
        if core not in self._cores:
            events = np.flatnonzero(self._core_column == core)
            times = self._times[events]
            self._cores[core] = events, np.maximum.accumulate(times), np.minimum.accumulate(times[::-1])[::-1]
        return self._cores[core]


class Visit(NamedTuple):
    probe: Probe
    receive: Callable[[Look, Values], None]
    is_wanted: Callable[[], bool] = lambda: True
    """Asked when it is due."""


def pay_visits(machine: Machine, timing: Timing, visits: Sequence[Visit], prints: bool) -> int:
    """Runs as many instructions as they need, and says how many. With `prints`, those print as usual."""
    stops: defaultdict[int, list[Callable[[], None]]] = defaultdict(list)
    for visit in visits:
        if (due := timing.due(visit.probe)) is not None:
            early: dict[Any, Any] = {}
            for tile, time in timing.overwritten(visit.probe, due).items():
                stops[time].append(partial(_fetch_early, machine, tile, early))
            stops[due].append(partial(_pay, machine, visit, early))
    done = 0
    for time in sorted(stops):
        machine.run(timing.instrs[done:time], is_last=False, prints=prints)
        done = time
        for stop in stops.pop(time):
            stop()
    return done


def contents(machine: Machine, place: TileRef | Window) -> Any:
    """A tile's valid region, or a tensor. Of a pointer, the rest of its array."""
    if isinstance(place, TileRef):
        return machine.read(place.region()).copy()
    if place.overrun:
        return f"<{place.overrun}>"
    row = 1, ((place.end if place.shape else place.memory.size) - place.start) // place.dtype.size
    flat = machine.read(Region.rows(place.memory, place.start, place.dtype, place.memory.size, row, row))[0]
    return np.lib.stride_tricks.as_strided(flat, place.shape or None, place.strides or None).copy()


def without_contents(place: TileRef | Window) -> str:
    sizes, noun = (place.valid, "tile") if isinstance(place, TileRef) else (place.shape, "tensor")
    return f"<{dims(sizes)} {place.dtype} {noun} without data>"


def _fetch_early(machine: Machine, tile: TileRef, early: dict[Any, Any]) -> None:
    early[tile] = contents(machine, tile)


def _pay(machine: Machine, visit: Visit, early: Mapping[Any, Any]) -> None:
    def fetch(place: TileRef | Window) -> Any:
        return early[place] if place in early else contents(machine, place)

    (_, _, looks, call), registers = visit.probe, dict[str, Any]()
    if not visit.is_wanted():
        return
    if call is None:
        for look in looks:
            visit.receive(look, Values(look.values, fetch))
        return
    with overhearing() as heard:
        machine.perform(Row(SHOW_REGISTERS, call, None, Pipe.V, ()))
    for number, name, lanes in heard:
        if name:
            registers[name] = lanes if lanes.ndim else int(lanes)
        else:
            visit.receive(looks[number], Values({**looks[number].values, **registers}, fetch))
            registers.clear()


def _with_places(value: Any, change: Callable[[TileRef | Window], Any]) -> Any:
    if isinstance(value, TileRef | Window):
        return change(value)
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return tuple(_with_places(item, change) for item in value)
    if isinstance(value, SimpleNamespace):
        return type(value)(**{name: _with_places(item, change) for name, item in vars(value).items()})
    return value


def _places(value: Any) -> list[TileRef | Window]:
    found: list[TileRef | Window] = []
    _with_places(value, found.append)
    return found


def _tiles_written(row: Row) -> Iterator[TileRef]:
    if row.op is VF:
        program = row.operands.program
        yield from (x for name, x in zip(program.tiles, row.operands.tiles, strict=True) if name in program.written)
    if row.op is SIMT:
        yield from (x for _, x, is_written in named_places(row.operands) if is_written and isinstance(x, TileRef))
    for operand, given in zip(row.op.operands, row.operands, strict=True):
        if isinstance(given, TileRef) and operand.role != "in" and row.op.cost_class != "none":
            yield given
