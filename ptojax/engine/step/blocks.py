"""Turns a stretch of steps into blocks: a body, with where in memory its inputs come from and its results go."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from ptojax.engine.step.actions import Operand, Placed
from ptojax.engine.step.bodies import Body, Call, Constant, Input, Move, Result, Term, body_of
from ptojax.engine.step.forwarding import Meeting, Selection, meeting
from ptojax.engine.step.memory import Access
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Pair
from ptojax.numerics.dtypes import UNSIGNED
from ptojax.numerics.host import to_numpy

_MOST_BYTES = 1 << 20
"""Of one operand. A step that takes more, such as a whole table, runs alone, and then need not copy it."""


class Port(NamedTuple):
    """A region that a step reads or writes."""

    step: int
    """Counted from the start of the stretch. Its offset moves a window."""
    memory: int
    access: Access


@dataclass(frozen=True, eq=False)
class Block:
    steps: range
    """In the stretch."""
    body: Body | None
    """None if the steps can only run one by one."""
    reads: Mapping[Port, Input | None]
    """Those that see nothing that the block writes. Only steps that run one by one need those without an input."""
    writes: Mapping[Port, Term] = field(default_factory=dict)
    """In order, without those that the block itself replaces."""
    sizes: tuple[int, ...] = ()
    words: tuple[int, ...] = ()
    register_work: int = 0


class Stretch:
    """Its steps number their memories in the order in which they meet them, so that all cores share it."""

    def __init__(self, steps: tuple[Placed, ...]) -> None:
        self._steps, self._pairs = steps, [*_reads_after_writes(steps)]
        self._blocks = lru_cache(maxsize=64)(self._translate)

    def blocks(self, offsets: Sequence[int], first: int) -> list[Block]:
        """For the steps with the offsets from `first` on. It matters only how their loads meet their stores."""
        meetings = [
            meeting(x.access, y.access, offsets[first + x.step] - offsets[first + y.step]) for x, y in self._pairs
        ]
        return self._blocks(tuple(meetings))

    def _translate(self, meetings: tuple[Meeting, ...]) -> list[Block]:
        known = dict(zip(self._pairs, meetings, strict=True))
        blocks, draft = list[Block](), _Draft(0, known)
        for number, placed in enumerate(self._steps):
            if _stands_alone(placed):
                reads = dict.fromkeys(_reads(number, placed))
                blocks += draft.finished(number), Block(range(number, number + 1), None, reads)
                draft = _Draft(number + 1, known)
                continue
            if draft.is_tangled(number, placed):
                blocks.append(draft.finished(number))
                draft = _Draft(number, known)
            draft.add(number, placed)
        return [block for block in (*blocks, draft.finished(len(self._steps))) if block.steps]


stretch_of = lru_cache(maxsize=1024)(Stretch)


def _reads(step: int, placed: Placed) -> list[Port]:
    pairs = zip(placed.sources, placed.action.reads, strict=True)
    return [Port(step, memory, x) for memory, x in pairs if isinstance(x, Access)]


def _reads_after_writes(steps: Sequence[Placed]) -> Iterator[tuple[Port, Port]]:
    stores: defaultdict[int, list[Port]] = defaultdict(list)
    for number, placed in enumerate(steps):
        if not _stands_alone(placed):
            yield from ((read, write) for read in _reads(number, placed) for write in stores[read.memory])
            for memory, access in zip(placed.destinations, placed.action.writes, strict=True):
                stores[memory] += [Port(number, memory, access)] * access.is_global


def _stands_alone(placed: Placed) -> bool:
    action = placed.action
    regions = [x.region for x in (*action.reads, *action.writes) if isinstance(x, Access)]
    is_unusual = any(
        prod(x.box) * x.dtype.size > _MOST_BYTES or not (0 < x.valid[0] <= x.box[0] and 0 < x.valid[1] <= x.box[1])
        for x in regions
    )
    copies_words = not action.function and isinstance(source := action.reads[0], np.ndarray) and source.ndim > 0
    return action.step.is_output or is_unusual or copies_words


class _Unnumbered(NamedTuple):
    """A term whose source may still be a region or a scalar. Those that computations use are numbered first."""

    source: Port | Scalar | Result
    box: tuple[int, ...]
    moves: tuple[Move, ...] = ()

    def moved(self, selection: Selection | None, box: Pair) -> "_Unnumbered":
        changes_nothing = box == self.box and selection == (0, box[1], False)
        return self if changes_nothing else _Unnumbered(self.source, box, (*self.moves, Move(selection, box)))


class _Draft:
    def __init__(self, first: int, meetings: dict[Any, Meeting]) -> None:
        self._first, self._meetings, self._register_work = first, meetings, 0
        self._calls: list[Call] = []
        self._reads: dict[Any, Port] = {}
        self._writes: dict[Any, tuple[Port, _Unnumbered]] = {}
        self._inputs: dict[Port, Input] = {}
        self._sizes: list[int] = []
        self._words: list[int] = []

    def is_tangled(self, step: int, placed: Placed) -> bool:
        return any(self._forwarded(read) == "tangled" for read in _reads(step, placed))

    def add(self, step: int, placed: Placed) -> None:
        action, sources, destinations = placed
        values = [
            self._read(Port(step, memory, x)) if isinstance(x, Access) else _Unnumbered(given, x.shape)  # type: ignore[arg-type]
            for x, memory, given in zip(action.reads, sources, action.step.reads, strict=True)
        ]
        boxes = [x.region.box for x in action.writes]
        if action.function:
            self._calls.append(Call(action.function, tuple(map(self._term, values)), len(action.step.sizes)))
            self._sizes += (size for x in action.reads if isinstance(x, Access) for size in x.region.valid)
            self._sizes += action.step.sizes
            self._register_work += action.register_work
            results = [_Unnumbered(Result(len(self._calls) - 1, position), box) for position, box in enumerate(boxes)]
        else:
            results = [values[0].moved(Selection(0, values[0].box[1]) if values[0].box else None, boxes[0])]
        for port, value in zip(map(partial(Port, step), destinations, action.writes), results, strict=True):
            self._writes.pop(_place(port), None)
            self._writes[_place(port)] = port, value

    def finished(self, stop: int) -> Block:
        steps = range(self._first, stop)
        if not self._calls:
            return Block(steps, None, dict.fromkeys(self._reads.values()))
        writes = {port: self._term(value) for port, value in self._writes.values()}
        reads = {port: self._inputs.get(port) for port in self._reads.values()}
        numbers = tuple(self._sizes), tuple(self._words), self._register_work
        return Block(steps, body_of(tuple(self._calls)), reads, writes, *numbers)

    def _forwarded(self, read: Port) -> _Unnumbered | Literal["tangled"] | None:
        for write, value in reversed(self._writes.values()):
            if write.memory != read.memory:
                continue
            if how := self._meetings[read, write] if write.access.is_global else meeting(read.access, write.access):
                return how if isinstance(how, str) else value.moved(how, read.access.region.box)
        return None

    def _read(self, read: Port) -> _Unnumbered:
        if isinstance(value := self._forwarded(read), _Unnumbered):
            return value
        return _Unnumbered(self._reads.setdefault(_place(read), read), read.access.region.box)

    def _term(self, value: _Unnumbered) -> Term:
        source = value.source
        if isinstance(source, Port):
            new = Input(len(self._inputs), source.access.word.itemsize, source.access.region.box)
            return Term(self._inputs.setdefault(source, new), value.moves)
        if isinstance(source, Scalar):
            array, first = to_numpy(source.value), len(self._words)
            self._words += array.ravel().view(UNSIGNED[min(array.itemsize, 4)].numpy).tolist()
            return Term(Constant(first, Operand(source.dtype, array.shape)), value.moves)
        return Term(source, value.moves)


def _place(port: Port) -> Any:
    """Equal for ports that are sure to have the same bytes."""
    return port if port.access.is_global else port[1:]
