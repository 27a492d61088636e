"""The waits that the toolchain adds between one core's pipes, where a kernel leaves the ordering to it."""

from collections import deque
from typing import NamedTuple

from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Memory
from ptojax.trace.instr import Instr
from ptojax.trace.trace import Trace

_REMEMBERED = 8


class Access(NamedTuple):
    memory: Memory
    is_write: bool
    start: int
    end: int
    pitch: int = 0
    width: int = 0
    """With a pitch, only so many bytes of each row are touched."""

    def meets(self, other: "Access") -> bool:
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
        self._recent: deque[tuple[Access, int]] = deque()

    def add(self, access: Access, node: int) -> None:
        if self._recent and self._recent[0][0] == access:
            self._recent.popleft()
        self._recent.appendleft((access, node))
        if len(self._recent) > _REMEMBERED:
            (oldest, _), (old, old_node) = self._recent.pop(), self._recent.pop()
            hull = Access(old.memory, old.is_write, min(old.start, oldest.start), max(old.end, oldest.end))
            self._recent.append((hull, old_node))

    def latest(self, access: Access) -> int:
        """A pipe runs in order, so waiting for this node covers the earlier ones."""
        for other, node in self._recent:
            if access.meets(other):
                return node
        return 0


class Hazards:
    def __init__(self, trace: Trace) -> None:
        self._target, self._orders_all = trace.target, trace.is_synchronised_by_toolchain
        self._histories: dict[Memory, dict[tuple[Pipe, bool], _History]] = {}

    def accesses(self, instr: Instr) -> list[Access]:
        """Those of unplaced tiles, and of the windows that such tiles are moved to or from."""
        found, windows = [], []
        for name, place in instr.op.places(instr.operands, self._target):
            operand = instr.op.operand.get(name)
            is_write = operand.role != "in" if operand else _is_stored(instr, name)
            if isinstance(place, Window):
                windows.append(_of_window(place, is_write))
            elif self._orders_all or place.memory.is_private:
                found.append(Access(place.memory, is_write, place.start, _end(place)))
        return [*found, *(x for x in windows if found or self._orders_all or x.memory.is_private)]

    def conflicts(self, accesses: list[Access], pipe: Pipe) -> list[int]:
        """For each other pipe, the last node that must end first."""
        latest: dict[Pipe, int] = {}
        for access in accesses:
            for (other, is_write), history in self._histories.get(access.memory, {}).items():
                if other is not pipe and (is_write or access.is_write) and (node := history.latest(access)):
                    latest[other] = max(node, latest.get(other, 0))
        return list(latest.values())

    def record(self, accesses: list[Access], pipe: Pipe, node: int) -> None:
        for access in accesses:
            histories = self._histories.setdefault(access.memory, {})
            if (pipe, access.is_write) not in histories:
                histories[pipe, access.is_write] = _History()
            histories[pipe, access.is_write].add(access, node)


def _end(tile: TileRef) -> int:
    if tile.parent_end is not None:
        return tile.footprint.end
    return tile.start + (tile.memory.size if tile.memory.is_private else tile.size)


def _is_stored(instr: Instr, name: str) -> bool:
    """Whether a vector function writes `tiles[n]`."""
    program = instr.operands.program
    tile = program.tiles[int(name.removeprefix("tiles[")[:-1])]
    return any(place.tile == tile and place in x.results for x in program.instructions for place in x.accesses)


def _of_window(window: Window, is_write: bool) -> Access:
    axes = sorted((stride, size) for size, stride in zip(window.shape, window.strides, strict=True) if size != 1)
    end = window.start + sum((size - 1) * stride for stride, size in axes) + window.dtype.size
    if len(axes) != 2:
        return Access(window.memory, is_write, window.start, end)
    return Access(window.memory, is_write, window.start, end, axes[1][0], axes[0][0] * axes[0][1])
