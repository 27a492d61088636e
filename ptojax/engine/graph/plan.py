"""A trace as a graph of values. The plan holds no data, so it keys the compiled code."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from ptojax.engine.graph.history import History, Write
from ptojax.errors import SourceLine
from ptojax.isa.operands import GLOBAL, Memory, Pair, Region, Scalar
from ptojax.isa.steps import Bound, Mode, Step
from ptojax.numerics.dtypes import U8, DType, find_dtype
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
    unit: DType
    """The canvas's type: that of the view, which keeps gradients, unless some piece would split an element."""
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
    nodes: tuple[Node, ...]
    """The steps on which a result depends."""
    results: tuple[tuple[Read, tuple[int, ...]], ...]


def make_plan(
    instrs: Sequence[Instr], tensors: Mapping[Memory, Any], results: Sequence[Memory], mode: Mode, specialise: bool
) -> tuple[Plan, list[Any], list[int]]:
    """The plan, its inputs and its run-time sizes.

    Valid sizes are left to run time, so that traces which differ only in them share a plan. With `specialise`, for use
    under a JAX transformation, full regions need no mask and loops have fixed lengths, which `grad` requires.
    """
    history, steps = History(), []
    for instr in instrs:
        for step in instr.op.steps(instr.operands, mode):
            steps.append((step, instr.source, [history.seen_by(read) for read in step.reads]))
            history.add(len(steps) - 1, step.writes)
    wholes = [_whole(memory, tensors[memory]) for memory in results]
    finals = [history.seen_by(whole) for whole in wholes]

    needed = {write.step for writes in finals for write in writes}
    for number in reversed(range(len(steps))):
        if number in needed:
            needed.update(write.step for writes in steps[number][2] for write in writes)

    planner = _Planner(tensors, sorted(needed), specialise)
    nodes = tuple(planner.node(*steps[number]) for number in sorted(needed))
    reads = zip(map(planner.read, wholes, finals), (tuple(tensors[memory].shape) for memory in results), strict=True)
    return Plan(nodes, tuple(reads)), planner.inputs, planner.sizes


def _whole(memory: Memory, tensor: Any) -> Region:
    row, dtype = (1, prod(tensor.shape)), find_dtype(tensor.dtype)
    return Region(memory, 0, dtype, max(memory.size, dtype.size), row, row)


class _Planner:
    def __init__(self, tensors: Mapping[Memory, Any], steps: list[int], specialise: bool) -> None:
        self.inputs = list(tensors.values())
        self.sizes: list[int] = []
        self._tensors = {memory: Input(position) for position, memory in enumerate(tensors)}
        self._nodes = {step: node for node, step in enumerate(steps)}
        self._specialise = specialise

    def node(self, step: Step, source: SourceLine, seen: list[list[Write]]) -> Node:
        reads = tuple(
            self._input(read) if isinstance(read, Scalar) else self.read(read, writes)
            for read, writes in zip(step.reads, seen, strict=True)
        )
        sizes = step.sizes if self._specialise else tuple(map(self._size, step.sizes))
        return Node(step.function, reads, sizes, step.writes[0].box, step.is_piecewise_constant, source)

    def read(self, region: Region, writes: list[Write]) -> Read:
        canvas: Input | int | None
        if region.memory.space == GLOBAL:
            origin, canvas = 0, self._tensors[region.memory]
        elif len(writes) == 1 and writes[0].holds(region):
            origin, canvas = region.start, None
        else:
            regions = [region, *(write.region for write in writes)]
            origin = min(other.start for other in regions)
            canvas = max(other._replace(valid=other.box).end for other in regions) - origin
        pieces = tuple(Piece(self._nodes[w.step], w.result, self._view(w.region, origin)) for w in writes)
        edges = (
            x
            for w in writes
            for x in (
                w.region.start - origin,
                w.region.pitch,
                w.region.row_bytes,
                w.region.box[1] * w.region.dtype.size,
            )
        )
        unit = U8 if any(edge % region.dtype.size for edge in (*edges, region.memory.size)) else region.dtype
        return Read(self._view(region, origin), pieces, unit, canvas)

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
