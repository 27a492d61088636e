"""Turns a stretch of steps into blocks: a body, with where in memory its inputs come from and its results go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ptojax.engine.step.actions import Operand, Placed
from ptojax.engine.step.bodies import Body, Call, Constant, Fill, Input, Mask, Node, Select, body_of
from ptojax.engine.step.forwarding import Meeting, Selection, meeting
from ptojax.engine.step.memory import Access
from ptojax.isa.regions import Pair
from ptojax.numerics.dtypes import UNSIGNED

_MOST_BYTES = 1 << 20
"""Of one operand. A step that takes more, such as a whole table, runs alone, and then need not copy it."""


class Port(NamedTuple):
    """A region that a block reads or writes, and the value that it holds."""

    step: int
    """Counted from the start of the stretch. Its offset moves a window."""
    memory: int
    access: Access
    value: int = -1


@dataclass(frozen=True, eq=False)
class Block:
    steps: range
    """In the stretch."""
    body: Body | None
    """None if the steps can only run one by one."""
    reads: tuple[Port, ...]
    writes: tuple[Port, ...] = ()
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
        known = {(x.step, x.access, y.step, y.access): how for (x, y), how in zip(self._pairs, meetings, strict=True)}
        blocks, draft = list[Block](), _Draft(0, known)
        for number, placed in enumerate(self._steps):
            if _stands_alone(placed):
                reads = tuple(x for x in _reads(number, placed) if x.access.blocks)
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
    return action.step.is_output or is_unusual


class _Draft:
    def __init__(self, first: int, meetings: dict[Any, Meeting]) -> None:
        self._first, self._meetings, self._count, self._register_work = first, meetings, 0, 0
        self._nodes: list[Node] = []
        self._reads: dict[Any, Port] = {}
        self._writes: dict[Any, Port] = {}
        self._sizes: list[int] = []
        self._words: list[int] = []

    def is_tangled(self, step: int, placed: Placed) -> bool:
        return any(self._last_write(read)[1] == "tangled" for read in _reads(step, placed))

    def add(self, step: int, placed: Placed) -> None:
        action, sources, destinations = placed
        values = [
            self._read(Port(step, memory, x)) if isinstance(x, Access) else self._constant(x, given.dtype)
            for x, memory, given in zip(action.reads, sources, action.step.reads, strict=True)
        ]
        if action.function:
            operands = tuple(map(self._masked, values, action.reads))
            first = self._node(Call(action.function, operands, self._sized(action.step.sizes)), len(action.writes))
            self._register_work += action.register_work
        else:
            first = self._copied(values[0], action.reads[0], action.writes[0].region.box)
        for value, (memory, access) in enumerate(zip(destinations, action.writes, strict=True), first):
            port = Port(step, memory, access, value)
            self._writes.pop(_place(port), None)
            self._writes[_place(port)] = port

    def finished(self, stop: int) -> Block:
        body, ports = body_of(tuple(self._nodes)), (tuple(x.values()) for x in (self._reads, self._writes))
        steps, numbers = range(self._first, stop), (tuple(self._sizes), tuple(self._words), self._register_work)
        return Block(steps, body if body.functions else None, next(ports), next(ports), *numbers)

    def _last_write(self, read: Port) -> tuple[int, Meeting]:
        for write in reversed(self._writes.values()):
            if write.memory != read.memory:
                continue
            key = read.step, read.access, write.step, write.access
            if how := self._meetings[key] if write.access.is_global else meeting(read.access, write.access):
                return write.value, how
        return -1, None

    def _read(self, read: Port) -> int:
        (value, how), region = self._last_write(read), read.access.region
        if isinstance(how, Selection):
            return self._node(Select(value, how, region.box))
        if _place(read) not in self._reads:
            self._reads[_place(read)] = read._replace(value=self._node(Input(region.dtype.size, region.box)))
        return self._reads[_place(read)].value

    def _constant(self, value: NDArray[Any], dtype: Any) -> int:
        node = Constant(len(self._words), Operand(dtype, value.shape))
        self._words += value.ravel().view(UNSIGNED[min(value.itemsize, 4)].numpy).tolist()
        return self._node(node)

    def _masked(self, value: int, read: Access | NDArray[Any]) -> int:
        return self._node(Mask(value, self._sized(read.region.valid)[0])) if isinstance(read, Access) else value

    def _copied(self, value: int, read: Access | NDArray[Any], box: Pair) -> int:
        if not isinstance(read, Access):
            return self._node(Fill(value, box))
        return value if read.region.box == box else self._node(Select(value, Selection(0, read.region.box[1]), box))

    def _sized(self, sizes: Sequence[int]) -> range:
        self._sizes += sizes
        return range(len(self._sizes) - len(sizes), len(self._sizes))

    def _node(self, node: Node, values: int = 1) -> int:
        """Its first value."""
        self._nodes.append(node)
        self._count += values
        return self._count - values


def _place(port: Port) -> Any:
    """Equal for ports that are sure to have the same bytes."""
    return port[:3] if port.access.is_global else port[1:3]
