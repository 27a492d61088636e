"""The steps of a launch in order, as a sequence of blocks on actual memories."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step.actions import Action, Function, Placed
from ptojax.engine.step.blocks import Block, Port, Stretch, stretch_of
from ptojax.engine.step.bodies import Input, Term
from ptojax.engine.step.memory import Access
from ptojax.engine.step.stretches import LOAD, MOVE, STORE, stretches
from ptojax.trace.table import Instrs

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Site:
    """A block on particular memories. Its ports give their numbers in the machine."""

    block: Block
    steps: list[Placed]
    """Of its whole stretch."""
    reads: dict[Port, Input | None]
    writes: dict[Port, Term]
    visits: int = 0


class Schedule(NamedTuple):
    sites: list[Site]
    """One for each visit, in order."""
    firsts: list[int]
    """For each visit, the step with which its stretch starts."""
    offsets: list[int]
    times: NDArray[np.int64]
    cores: NDArray[np.uint32]
    """For each step, its offset, and the time and the core of its instruction."""

    def only(self, visits: Sequence[int]) -> "Schedule":
        return self._replace(sites=[self.sites[x] for x in visits], firsts=[self.firsts[x] for x in visits])


def schedule(instrs: Instrs, actions_of: Callable[[int, int], list[Placed]]) -> Schedule:
    """`actions_of` takes the number of a row, and the time of its first use."""
    table, events = instrs.table, np.asarray(instrs.events, np.int64)
    rows = np.asarray(table.row)[events]
    distinct, first_uses = np.unique(rows, return_index=True)
    steps, starts, counts = list[Placed](), np.zeros(len(table.rows), np.int64), np.zeros(len(table.rows), np.int32)
    for time, row in sorted(zip(first_uses.tolist(), distinct.tolist(), strict=True)):
        actions = actions_of(row, time)
        starts[row], counts[row] = len(steps), len(actions)
        steps += actions
    times = np.repeat(np.arange(len(rows)), counts[rows])
    numbers = starts[rows[times]] + np.arange(len(times)) - np.searchsorted(times, times)
    offsets, cores = (np.asarray(column)[events[times]] for column in (table.offset, table.core))
    found = Schedule([], [], offsets.tolist(), times, cores)
    _visit(found, steps, numbers)
    return found


def _visit(found: Schedule, steps: list[Placed], numbers: NDArray[np.int64]) -> None:
    met: dict[bytes, _PlacedStretch] = {}
    for start, stop in _stretches(steps, numbers, found.cores):
        if (stretch := met.get(key := numbers[start:stop].tobytes())) is None:
            stretch = met[key] = _PlacedStretch([steps[number] for number in numbers[start:stop].tolist()])
        for block in stretch.shared.blocks(found.offsets, start):
            site = stretch.sites.get(block) or stretch.new_site(block)
            site.visits += 1
            found.sites.append(site)
            found.firsts.append(start)


def _stretches(steps: list[Placed], numbers: NDArray[np.int64], cores: NDArray[np.uint32]) -> Iterator[tuple[int, int]]:
    known: dict[Function, int] = {}
    kinds = np.array([_kind(x.action, known) for x in steps], np.int64)[numbers]
    turns, cuts = (np.flatnonzero(cores[1:] != cores[:-1]) + 1).tolist(), dict[bytes, list[tuple[int, int]]]()
    for start, stop in pairwise([0, *turns, len(cores)] if len(cores) else []):
        if (key := kinds[start:stop].tobytes()) not in cuts:
            cuts[key] = stretches(kinds[start:stop])
        for first, last in cuts[key]:
            yield start + first, start + last


def _kind(action: Action, known: dict[Function, int]) -> int:
    if action.function:
        return known.setdefault(action.function, len(known))
    is_load = isinstance(source := action.reads[0], Access) and source.is_global
    return STORE if action.writes[0].is_global else LOAD if is_load else MOVE


class _PlacedStretch:
    def __init__(self, steps: list[Placed]) -> None:
        own = {-1: -1}
        renumbered = (
            Placed(action, *(tuple([own.setdefault(x, len(own) - 1) for x in each]) for each in numbers))
            for action, *numbers in steps
        )
        self.shared: Stretch = stretch_of(tuple(renumbered))
        self.sites: dict[Block, Site] = {}
        self._steps, self._memories = steps, [*own][1:]

    def new_site(self, block: Block) -> Site:
        self.sites[block] = Site(block, self._steps, self._in_machine(block.reads), self._in_machine(block.writes))
        return self.sites[block]

    def _in_machine(self, ports: Mapping[Port, T]) -> dict[Port, T]:
        return {Port(step, self._memories[memory], access): x for (step, memory, access), x in ports.items()}
