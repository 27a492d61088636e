"""A trace as a graph of values. The plan holds no data, so it keys the compiled code."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

from ptojax.engine.graph.history import History, Write
from ptojax.errors import SourceLine
from ptojax.isa.effects import steps_of
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import GLOBAL, Axis, Memory, Pair, Region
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
    """A region of a canvas, a flat stretch of memory. `base` is in bytes."""

    base: int
    dtype: DType
    axes: tuple[Axis, Axis]
    origin: Pair
    box: Pair
    valid: tuple[Size, Size] | None
    """None if the whole box is valid."""
    form: Literal["rows", "columns", "scattered"]
    """Whether rows are contiguous and evenly spaced, or columns are. The two fields below speak of those lines."""
    wraps: bool
    """Whether valid lines run over the edge of the canvas, taken as a grid of lines."""
    lines_overlap: bool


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
    """What lies under the pieces: a tensor, or so many bytes of poison. None if the one piece holds what is read."""


class Node(NamedTuple):
    function: Bound | None
    reads: tuple[Read | Input, ...]
    sizes: tuple[Size | int, ...]
    box: Pair
    """Of its first write."""
    is_piecewise_constant: bool
    refusal: str | None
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
        for step in steps_of(instr.op, instr.operands, mode):
            steps.append((step, instr.source, [history.seen_by(read) for read in step.reads]))
            history.add(len(steps) - 1, step.writes)
    wholes = [_whole(memory, tensors[memory]) for memory in results]
    finals = [history.seen_by(whole) for whole in wholes]

    needed = {write.step for writes in finals for write in writes}
    needed.update(number for number, (step, _, _) in enumerate(steps) if step.is_output)
    for number in reversed(range(len(steps))):
        if number in needed:
            needed.update(write.step for writes in steps[number][2] for write in writes)

    planner = _Planner(tensors, sorted(needed), specialise)
    nodes = tuple(planner.node(*steps[number]) for number in sorted(needed))
    reads = zip(map(planner.read, wholes, finals), (tuple(tensors[memory].shape) for memory in results), strict=True)
    return Plan(nodes, tuple(reads)), planner.inputs, planner.sizes


def _whole(memory: Memory, tensor: Any) -> Region:
    row, dtype = (1, prod(tensor.shape)), find_dtype(tensor.dtype)
    return Region.rows(memory, 0, dtype, max(memory.size, dtype.size), row, row)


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
        box = step.writes[0].box if step.writes else (0, 0)
        return Node(step.function, reads, sizes, box, step.is_piecewise_constant, step.refusal, source)

    def read(self, region: Region, writes: list[Write]) -> Read:
        canvas: Input | int | None
        if region.memory.space == GLOBAL:
            origin, canvas = 0, self._tensors[region.memory]
        elif len(writes) == 1 and writes[0].holds(region):
            origin, canvas = region.base, None
        else:
            regions = [region, *(write.region for write in writes)]
            origin = min(other.start for other in regions)
            canvas = max(other._replace(valid=other.box).end for other in regions) - origin
        pieces = tuple(Piece(self._nodes[w.step], w.result, self._view(w.region, origin)) for w in writes)
        size = region.dtype.size
        splits = region.memory.size % size or any(_splits(write.region, origin, size) for write in writes)
        return Read(self._view(region, origin), pieces, U8 if splits else region.dtype, canvas)

    def _view(self, region: Region, origin: int) -> View:
        rows, columns = region.valid
        valid = None if self._specialise and region.valid == region.box else (self._size(rows), self._size(columns))
        lines = region if region.is_row_major else region.T
        pitch, length = max(lines.axes[0].stride, 1), lines.valid[1] * region.dtype.size
        form: Any = "rows" if region.is_row_major else "columns" if lines.is_row_major else "scattered"
        if not lines.axes[0].stride:
            form = "scattered"
        wraps, overlap = (region.start - origin) % pitch + length > pitch, length > pitch
        layout = region.base - origin, region.dtype, region.axes, region.origin, region.box
        return View(*layout, valid, form, wraps and form != "scattered", overlap and form != "scattered")

    def _size(self, size: int) -> Size:
        self.sizes.append(size)
        return Size(len(self.sizes) - 1)

    def _input(self, scalar: Scalar) -> Input:
        self.inputs.append(scalar.value)
        return Input(len(self.inputs) - 1)


def _splits(write: Region, origin: int, size: int) -> bool:
    """Whether an edge of `write` can fall inside an element of `size` bytes, counted from `origin`."""
    lines = write if write.is_row_major else write.T
    if not lines.is_row_major:
        edges = [write.dtype.size, *(step for axis in write.axes for step in (axis.stride, axis.jump))]
    else:
        edges = [lines.axes[0].stride, lines.valid[1] * write.dtype.size, lines.box[1] * write.dtype.size]
    return any(edge % size for edge in (write.start - origin, *edges))
