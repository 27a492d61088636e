"""Finds the operands of the cube that a chip would read from other bytes than it wrote them to.

ptojax puts each element where the tile's shape says. The cube knows no shapes: it packs its factors and its result by
m, k and n, in whole fractals. The moves and stores around it step by the shape or by the valid shape, each in its own
way. So two maps of each memory say which write of a fractal lies where, here and on a chip, and a read compares them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.check.memory_effects import is_broken
from ptojax.check.messages import operand_name
from ptojax.errors import Finding, dims
from ptojax.isa.operands import TRANSPOSED, Layout, TileRef
from ptojax.isa.regions import Memory, Pair, Region, ceil_div, round_up
from ptojax.isa.tile import reach
from ptojax.isa.tile.conv import TIMG2COL
from ptojax.isa.tile.fixpipe import is_queued
from ptojax.isa.tile.queues import TPUSH
from ptojax.isa.tile.raw import RAW
from ptojax.numerics.dtypes import F32
from ptojax.targets import FRACTAL_ROWS, MX_GROUP, Target, by_target
from ptojax.trace.table import Instr, Row
from ptojax.trace.trace import Trace


class _Habits(NamedTuple):
    drains: dict[str, str]
    """By what a reader of acc memory steps: the "shape", the "valid" shape, that only if "compact", or "either".

    With "either", the vendor's code steps by the shape if the valid shape is a constant in C++, which we cannot know.
    """
    unfolds_packed: bool
    """TIMG2COL packs its result. Otherwise a setting decides, which the trace does not hold."""
    may_align_k: bool
    """SetKAligned, which the trace does not hold either, makes a product round the k of f32 factors up to 16."""


_HABITS: dict[Target, _Habits | None] = by_target(
    a2a3=_Habits({"TSTORE": "compact", "queue": "compact"}, unfolds_packed=True, may_align_k=True),
    a5=_Habits(
        {"TSTORE": "compact", "queue": "either", "TMOV": "either", "TEXTRACT": "compact", "TINSERT": "valid"},
        unfolds_packed=False,
        may_align_k=False,
    ),
    cpu_sim=None,
)
_FRACTAL_BYTES = {"acc": 1024, "left": 512, "right": 512, "scale_left": 32, "scale_right": 32}
_LAYOUTS: dict[str, Layout] = {"acc": "nz", "right": "zn", "scale_left": "zz", "scale_right": "nn"}
_NOWHERE = Memory("")
_Cells = NDArray[np.intp]


class _Placing(NamedTuple):
    """Where a chip has a rectangle of a tile."""

    shape: Pair
    """As if the tile had this one."""
    region: Region
    cells: _Cells
    """For each fractal, its address in units of a fractal."""


class _Use(NamedTuple):
    name: str
    tile: TileRef
    is_write: bool
    here: _Placing
    on_chip: tuple[_Placing, ...]
    """A read is right if any of these is. Of a write with none, nothing is known."""
    by_setting: _Placing | None = None
    """How a read goes if the kernel has made a setting."""
    heeds_compact: bool = True

    @property
    def is_plain(self) -> bool:
        return not self.on_chip or any(np.array_equal(x.cells, self.here.cells) for x in self.on_chip)


def packing_findings(trace: Trace) -> Iterator[tuple[int, Finding]]:
    uses = _uses_that_matter(trace)
    sizes = defaultdict[Memory, int](int)
    for use in (use for some in uses.values() for use in some):
        ends = (int(x.cells.max()) + 1 for x in (use.here, *use.on_chip, use.by_setting) if x)
        sizes[use.tile.memory] = max(sizes[use.tile.memory], *ends)
    maps, causes = {memory: _Maps(size) for memory, size in sizes.items()}, set[Hashable]()
    for time, row, _, _ in trace.instrs.uses() if uses else ():
        for use in uses.get(row, ()):
            if use.is_write:
                maps[use.tile.memory].write(time, use)
            elif fault := maps[use.tile.memory].first_wrong(use):
                writer, reader = trace.instrs[fault.time], trace.instrs[time]
                if (cause := (writer.source, reader.source, use.name)) not in causes:
                    causes.add(cause)
                    yield time, _finding(trace, writer, reader, use, fault)


def _uses_that_matter(trace: Trace) -> dict[Row, list[_Use]]:
    """Those of the memories in which a chip has something elsewhere than ptojax."""
    habits, target = _HABITS[trace.target], trace.target
    if habits is None or not any(row.op.cost_class == "cube" for row in trace.instrs.table.rows):
        return {}
    has_errors = trace.first_error is not None
    rows = (row for row in trace.instrs.table.rows if row.op.cost_class in ("cube", "transfer"))
    uses = {row: [*_uses(row, target, habits)] for row in rows if not (has_errors and is_broken(row, target))}
    odd = {use.tile.memory for some in uses.values() for use in some if not use.is_plain}
    return {row: kept for row, some in uses.items() if (kept := [x for x in some if x.tile.memory in odd])}


def _uses(row: Row, target: Target, habits: _Habits) -> Iterator[_Use]:
    src, dst = (getattr(row.operands, name, None) for name in ("src", "dst"))
    if row.op in RAW:  # it names its bytes itself, so they lie here where they do on a chip
        uses = []
    elif row.op.cost_class == "cube":
        uses = [*_of_product(row, target, habits)]
    elif isinstance(src, TileRef) and src.memory.space == "acc":
        uses = [_of_drain(row, target, habits)]
    elif isinstance(dst, TileRef) and isinstance(src, TileRef) and dst.memory.space in _FRACTAL_BYTES:
        uses = [_of_feed(row, target, habits)]
    else:
        uses = []
    return (use for use in uses if use.here.cells.size)


def _of_product(row: Row, target: Target, habits: _Habits) -> Iterator[_Use]:
    o, sizes = row.operands, row.op.sizes(row.operands)
    m, k, n, is_gemv = sizes.get("m", 1), sizes["k"], sizes["n"], "m" not in sizes

    def packed(name: str, used: Pair, is_write: bool = False) -> _Use:
        return _use(name, tile := getattr(o, name), is_write, used, target, [_packed(tile, used, target)])

    if is_gemv:
        yield _use("a", o.a, False, (1, k), target, [(1, o.a.shape[1])])
    elif habits.may_align_k and o.a.dtype is F32:
        aligned = round_up(m, FRACTAL_ROWS), round_up(k, FRACTAL_ROWS)
        yield packed("a", (m, k))._replace(by_setting=_use("a", o.a, False, (m, k), target, [aligned]).on_chip[0])
    else:
        yield packed("a", (m, k))
    yield packed("b", (k, n))
    if "b_scale" in o._fields:
        yield packed("b_scale", (ceil_div(k, MX_GROUP), n))
        yield from [] if is_gemv else [packed("a_scale", (m, ceil_div(k, MX_GROUP)))]
    if "acc" in o._fields or row.op.operand["dst"].is_read:
        yield packed("acc" if "acc" in o._fields else "dst", (m, n))
    yield packed("dst", (m, n), is_write=True)


def _of_feed(row: Row, target: Target, habits: _Habits) -> _Use:
    o, dst = row.operands, row.operands.dst
    rows, columns = packed = _packed(dst, dst.valid, target)
    if row.op is TIMG2COL:
        return _use("dst", dst, True, dst.valid, target, [packed] * habits.unfolds_packed)
    if reach.is_vector(o):
        return _use("dst", dst, True, (1, dst.valid[1]), target, [(1, dst.shape[1])])
    if not reach.packs(row.op.name, o, target):
        return _use("dst", dst, True, dst.shape, target, [dst.shape])
    if reach.transposes(o) and dst.memory.space == "left":
        columns = round_up(columns, FRACTAL_ROWS)
    return _use("dst", dst, True, dst.valid, target, [(rows, columns)])


def _of_drain(row: Row, target: Target, habits: _Habits) -> _Use:
    o, src, stem = row.operands, row.operands.src, row.op.name.removesuffix("_FP")
    is_to_tile = isinstance(o.dst, TileRef)
    if row.op is TPUSH or (is_to_tile and is_queued(o.dst)):
        stem, is_to_tile = "queue", False
    habit = habits.drains.get(stem, "shape")
    if is_to_tile and (o.dst.layout == "nz" or (o.dst.memory.space == "mat" and stem != "TMOV")):
        habit = "shape"
    valid = (row.stated or o).src.valid
    packed = _packed(src, valid, target)
    choices = {"shape": [src.shape], "valid": [packed], "either": [src.shape, packed]}
    shapes = choices.get(habit) or [packed if src.compact == 1 else src.shape]
    if stem == "TEXTRACT":
        use = _use("src", src, False, o.dst.valid, target, shapes, (o.index_row, o.index_col))
    else:
        use = _use("src", src, False, src.valid, target, shapes)
    if is_to_tile and habit in ("valid", "either") and src.parent_end is not None:
        use = use._replace(on_chip=(*use.on_chip, *_as_half(src, target)))
    return use._replace(heeds_compact=habit != "shape")


def _as_half(part: TileRef, target: Target) -> tuple[_Placing, ...]:
    """A move that is split between the vector cores is recorded as two, of sub-views. The chip steps by the whole."""
    assert part.parent_end is not None
    whole = part._replace(start=part.parent_end - part.size)
    stripe, row = divmod((part.start - whole.start) // (part.block * part.dtype.size), part.shape[0])
    shapes = [_packed(part, (halves * part.valid[0], part.shape[1]), target) for halves in (1, 2)]
    return _use("src", whole, False, part.valid, target, shapes * (stripe >= 0), (row, stripe * part.block)).on_chip


def _as_on_chip(tile: TileRef, target: Target) -> TileRef:
    """The cube has one layout for each memory, whatever a tile declares."""
    space = tile.memory.space
    block = _FRACTAL_BYTES[space] // FRACTAL_ROWS // tile.dtype.size
    return tile._replace(name="", memory=_NOWHERE, layout=_LAYOUTS.get(space, target.left_layout), block=block)


def _packed(tile: TileRef, sizes: Pair, target: Target) -> Pair:
    return reach.whole_fractals(_as_on_chip(tile, target), sizes)


def _use(
    name: str, tile: TileRef, is_write: bool, used: Pair, target: Target, shapes: list[Pair], origin: Pair = (0, 0)
) -> _Use:
    real = _as_on_chip(tile, target)
    step, cell = reach.whole_fractals(real, (1, 1)), _FRACTAL_BYTES[tile.memory.space]
    here = _placing(tile._replace(name="", memory=_NOWHERE), origin, used, step, cell)
    on_chip = (_placing(real._replace(shape=shape), origin, used, step, cell) for shape in shapes)
    return _Use(name, tile, is_write, here, tuple(on_chip))


@lru_cache(maxsize=4096)
def _placing(tile: TileRef, origin: Pair, used: Pair, step: Pair, cell: int) -> _Placing:
    region = tile.part(*origin, used, used)
    firsts = (np.arange(first, first + count, size) for first, count, size in zip(origin, used, step, strict=True))
    paired = int(tile.layout not in TRANSPOSED) if tile.dtype.bits == 4 else None
    down, across = (region.axes[axis].offset(x // 2 if axis == paired else x) for axis, x in enumerate(firsts))
    return _Placing(tile.shape, region, (tile.start + down[:, None] + across) // cell)


class _Fault(NamedTuple):
    time: int
    write: _Use
    fractal: Pair
    """Among those that are read."""
    is_sure: bool


class _Maps:
    """A fractal's mark is the time of its write, and its number within that write."""

    def __init__(self, size: int) -> None:
        self._here, self._on_chip = np.full(size, -1), np.full(size, -1)
        self._numbers = np.arange(size * FRACTAL_ROWS)
        self._times: dict[int, int] = {}
        """By a tile's start, that of its last write. What is left of an earlier one is padding to any reader."""
        self._writes: dict[int, _Use] = {}

    def write(self, time: int, use: _Use) -> None:
        self._writes.pop(self._times.get(use.tile.start, -1), None)
        self._times[use.tile.start] = time
        cells = use.here.cells.ravel()
        self._here[cells] = marks = self._numbers[: cells.size] + time * self._numbers.size
        for placing in use.on_chip:
            self._on_chip[placing.cells.ravel()] = marks
            self._writes[time] = use

    def first_wrong(self, use: _Use) -> _Fault | None:
        fault = None
        for placing in use.on_chip[::-1]:
            if not (fault := self._first_wrong(use, placing)):
                return None
        return fault and fault._replace(is_sure=not use.by_setting or bool(self._first_wrong(use, use.by_setting)))

    def _first_wrong(self, use: _Use, placing: _Placing) -> _Fault | None:
        meant, found = self._here[use.here.cells], self._on_chip[placing.cells]
        if not (differs := meant != found).any():
            return None
        times = meant // self._numbers.size
        for time in np.unique(times[differs]).tolist():
            if (write := self._writes.get(time)) is None:
                continue
            wrong, written = differs & (times == time), write.on_chip[0].region
            if (written.base, written.axes) == (placing.region.base, placing.region.axes):
                wrong &= found // self._numbers.size != time  # the two agree on a chip, unless another came between
            if wrong.any():
                row, column = np.argwhere(wrong)[0].tolist()
                return _Fault(time, write, (row, column), True)
        return None


def _finding(trace: Trace, writer: Instr, reader: Instr, read: _Use, fault: _Fault) -> Finding:
    step = _packed(read.tile, (1, 1), target := trace.target)
    row, column = (number * size for number, size in zip(fault.fractal, step, strict=True))
    taken, put = read.on_chip[0].shape, fault.write.on_chip[0].shape
    cure = _cure(read, fault.write, reader, writer)
    if not fault.is_sure:
        cure = f"call SetKAligned, if the kernel does not already, or make k a multiple of {FRACTAL_ROWS}"
    text = (
        f"{reader.op} on {target}: the chip reads {operand_name(trace, read.name, read.tile)} as if its shape were"
        f" {dims(taken)}, but {writer.op} wrote it as if it were {dims(put)}, so it takes the wrong elements,"
        f" first at row {row}, col {column}; {cure} [rule packing]"
    )
    return Finding("constraint", "error" if fault.is_sure else "warning", text, (writer.source, reader.source))


def _cure(read: _Use, write: _Use, reader: Instr, writer: Instr) -> str:
    taken, put = read.on_chip[0].shape, write.on_chip[0].shape
    if (taken[0] == 1) != (put[0] == 1):
        return "give TGEMV a row that was moved from a tile of one row, and TMATMUL one that was moved from fractals"
    if read.tile.start != write.tile.start or (taken == put and read.tile.memory.space == "acc"):
        return "let each product fill all rows of a tile, or of a band of its columns"
    if reader.op.cost_class == writer.op.cost_class:
        return "give the left factors of both products equally many valid rows"
    mover, move, sizes = (writer, write, taken) if reader.op.cost_class == "cube" else (reader, read, put)
    if move.on_chip[0].shape != move.tile.shape:
        return f"make its valid shape in {mover.op} that of the product"
    if not move.heeds_compact:
        return f"give it the shape {dims(sizes)}, as {mover.op} ignores whether it is compact"
    return f"make it compact, with the valid shape of the product, or give it the shape {dims(sizes)}"
