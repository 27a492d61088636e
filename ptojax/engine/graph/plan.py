"""Resolves each read in a trace to the writes that it sees. The plan holds no data, so it keys the compiled code."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import SourceLine
from ptojax.isa.operands import GLOBAL, Memory, Pair, Region, Scalar
from ptojax.isa.steps import Bound, Mode, Step
from ptojax.numerics.dtypes import DType, find_dtype
from ptojax.trace.instr import Instr


class Input(NamedTuple):
    """A tensor or scalar, by its position among the inputs."""

    position: int


class Size(NamedTuple):
    """A run-time integer, by its position among the sizes."""

    position: int


class View(NamedTuple):
    """A region of a canvas, a flat stretch of memory. `start` and `pitch` are in bytes."""

    start: int
    dtype: DType
    pitch: int
    box: Pair
    valid: tuple[Size, Size] | None
    """None if the whole box is valid."""
    wraps: bool
    """Whether valid rows run over the edge of the canvas, taken as rows of `pitch` bytes."""
    rows_overlap: bool


class Piece(NamedTuple):
    """One result of an earlier node, and where it was written."""

    node: int
    result: int
    view: View


class Read(NamedTuple):
    view: View
    pieces: tuple[Piece, ...]
    """Oldest first."""
    canvas: Input | int | None
    """What lies under the pieces: a tensor, or so many bytes of poison. None if the one piece is just what is read."""


class Node(NamedTuple):
    function: Bound | None
    reads: tuple[Read | Input, ...]
    sizes: tuple[Size | int, ...]
    box: Pair
    """Of its first write."""
    is_piecewise_constant: bool
    source: SourceLine


class Plan(NamedTuple):
    nodes: tuple[Node | None, ...]
    """None where no result depends on the step."""
    results: tuple[tuple[Read, tuple[int, ...]], ...]


def make_plan(
    instrs: Sequence[Instr], tensors: Mapping[Memory, Any], results: Sequence[Memory], mode: Mode, specialise: bool
) -> tuple[Plan, list[Any], list[int]]:
    """The plan, its inputs and its run-time sizes.

    Valid sizes are left to run time, so that traces which differ only in them share a plan. With `specialise`, for use
    under a JAX transformation, full regions need no mask and loops have fixed lengths, which `grad` requires.
    """
    planner = _Planner(tensors, specialise)
    for instr in instrs:
        for step in instr.op.steps(instr.operands, mode):
            planner.add(step, instr.source)
    reads = [planner.resolve(_whole(memory, tensors[memory])) for memory in results]
    shapes = [tuple(tensors[memory].shape) for memory in results]
    return Plan(_needed(planner.nodes, reads), tuple(zip(reads, shapes, strict=True))), planner.inputs, planner.sizes


def _whole(memory: Memory, tensor: Any) -> Region:
    row = (1, prod(tensor.shape))
    return Region(memory, 0, find_dtype(tensor.dtype), memory.size, row, row)


def _needed(nodes: list[Node], results: list[Read]) -> tuple[Node | None, ...]:
    needed = {piece.node for read in results for piece in read.pieces}
    for number in reversed(range(len(nodes))):
        if number in needed:
            needed.update(piece.node for read in nodes[number].reads if isinstance(read, Read) for piece in read.pieces)
    return tuple(node if number in needed else None for number, node in enumerate(nodes))


class _Planner:
    def __init__(self, tensors: Mapping[Memory, Any], specialise: bool) -> None:
        self.nodes: list[Node] = []
        self.inputs = list(tensors.values())
        self.sizes: list[int] = []
        self._tensors = {memory: Input(position) for position, memory in enumerate(tensors)}
        self._specialise = specialise
        self._writes: defaultdict[Memory, dict[Region, tuple[int, int]]] = defaultdict(dict)
        """For each memory, oldest first: the node and result last written to a region."""

    def add(self, step: Step, source: SourceLine) -> None:
        reads = tuple(self._input(read) if isinstance(read, Scalar) else self.resolve(read) for read in step.reads)
        sizes = step.sizes if self._specialise else tuple(map(self._size, step.sizes))
        for result, region in enumerate(step.writes):
            self._writes[region.memory].pop(region, None)
            self._writes[region.memory][region] = len(self.nodes), result
        self.nodes.append(Node(step.function, reads, sizes, step.writes[0].box, step.is_piecewise_constant, source))

    def resolve(self, region: Region) -> Read:
        seen = self._visible_writes(region)
        canvas: Input | int | None
        if region.memory.space == GLOBAL:
            origin, canvas = 0, self._tensors[region.memory]
        elif len(seen) == 1 and _holds(seen[0], region):
            origin, canvas = region.start, None
        else:
            origin = min(other.start for other in (region, *seen))
            canvas = max(other._replace(valid=other.box).end for other in (region, *seen)) - origin
        writers = self._writes[region.memory]
        pieces = tuple(Piece(*writers[write], self._view(write, origin)) for write in seen)
        return Read(self._view(region, origin), pieces, canvas)

    def _visible_writes(self, region: Region) -> list[Region]:
        """The writes of which `region` still holds a byte, oldest first."""
        seen: list[Region] = []
        unexplained = None
        start, end = region.start, region.end
        for write in reversed(self._writes[region.memory]):
            if write.start >= end or write.end <= start:
                continue
            if _holds(write, region):
                return [write, *reversed(seen)] if unexplained is None or unexplained.any() else seen[::-1]
            if unexplained is None:
                unexplained = np.zeros(end - start, bool)
                _rows(unexplained, region, 0)[...] = True
            if _explain(unexplained, write, start):
                seen.append(write)
        return seen[::-1]

    def _view(self, region: Region, origin: int) -> View:
        start, (rows, columns) = region.start - origin, region.valid
        valid = None if self._specialise and region.valid == region.box else (self._size(rows), self._size(columns))
        wraps, rows_overlap = start % region.pitch + region.row_bytes > region.pitch, region.row_bytes > region.pitch
        return View(start, region.dtype, region.pitch, region.box, valid, wraps, rows_overlap)

    def _size(self, size: int) -> Size:
        self.sizes.append(size)
        return Size(len(self.sizes) - 1)

    def _input(self, scalar: Scalar) -> Input:
        self.inputs.append(scalar.value)
        return Input(len(self.inputs) - 1)


def _holds(write: Region, read: Region) -> bool:
    """Whether `read` is a corner of `write`."""
    same_grid = (write.start, write.dtype, write.pitch) == (read.start, read.dtype, read.pitch)
    return same_grid and write.valid[0] >= read.valid[0] and write.valid[1] >= read.valid[1]


def _rows(flags: NDArray[np.bool_], region: Region, start: int) -> NDArray[np.bool_]:
    return np.ndarray((region.valid[0], region.row_bytes), bool, flags, start, (region.pitch, 1))


def _explain(unexplained: NDArray[np.bool_], write: Region, origin: int) -> bool:
    """Clear the flags of the bytes that `write` covers, and say whether any was set. Flag 0 is byte `origin`."""
    written = np.zeros(write.end - write.start, bool)
    _rows(written, write, 0)[...] = True
    flags = unexplained[max(write.start - origin, 0) : write.end - origin]
    hits = flags & written[max(origin - write.start, 0) :][: len(flags)]
    flags ^= hits
    return bool(hits.any())
