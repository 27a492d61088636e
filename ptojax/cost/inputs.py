"""All that the cost of one use of an instruction depends on."""

from functools import cache
from math import prod
from typing import Any, NamedTuple

from ptojax.errors import PtoError
from ptojax.isa.operands import TRANSPOSED, TileRef, Window
from ptojax.isa.record import Instruction, Operand, Operands
from ptojax.isa.regions import GLOBAL, Pair
from ptojax.isa.tile.lanes import Precision
from ptojax.isa.tile.queues import QUEUE
from ptojax.isa.tile.tables import Coalesce
from ptojax.isa.tile.windows import is_matrix
from ptojax.numerics.dtypes import DType

Route = tuple[str, str]
"""The memory read and the memory written."""


class CostInputs(NamedTuple):
    """The fields typed `Any` may be arrays."""

    op: Instruction
    dtype: DType
    dst_dtype: DType
    rows: Any
    cols: Any
    is_dense: Any = True
    """No gaps lie between the rows on the chip."""
    route: Route = ("vec", "vec")
    depth: Any = 1
    """Of a product, k. Of a transfer, how many matrices it moves."""
    is_strided: Any = False
    """Gaps lie between the rows in global memory."""
    is_cut: bool = False
    """A matrix becomes fractals on the way."""
    is_precise: bool = False
    absent: tuple[str, ...] = ()
    """The optional sources that are left out."""

    @property
    def recipe(self) -> tuple[str, tuple[str, ...], int]:
        """The way and the operations that the instruction states, and the bits of a lane while they run."""
        if self.op.recipe is None:
            raise PtoError(f"the cost model has no rule for {self.op}")
        way, operations = self.op.recipe[0], self.op.recipe[1:]
        return way, operations, max(self.dtype.bits, self.dst_dtype.bits if "convert" in operations else 0)


def cost_inputs(op: Instruction, o: Operands) -> CostInputs:
    """For an instruction that works on tiles."""
    if op.cost_class == "cube":
        return CostInputs(op, o.a.dtype, o.dst.dtype, o.a.valid[0], o.b.valid[1], depth=o.a.valid[1])
    return _transfer(op, o) if op.cost_class == "transfer" else _vector(op, o)


@cache
def data_operands(op: Instruction) -> tuple[Operand, ...]:
    """The places that hold its numbers, sources first: no masks and no scratch."""
    places = (x for x in op.operands if x.is_place and x.kind != "mask" and x.role != "tmp")
    return tuple(sorted(places, key=lambda x: x.role != "in"))


def _lines(tile: TileRef, pair: Pair) -> Pair:
    return pair[::-1] if tile.layout in TRANSPOSED else pair


def _vector(op: Instruction, o: Operands) -> CostInputs:
    given = [(x.name, getattr(o, x.name)) for x in data_operands(op)]
    tiles = [tile for _, tile in given if tile is not None]
    largest = max(tiles, key=lambda tile: tile.valid[0] * tile.valid[1])
    if op.is_lanewise and op.results[0].kind != "mask":
        largest = getattr(o, op.results[0].name) or largest
    rows, cols = _lines(largest, largest.valid)
    return CostInputs(
        op,
        tiles[0].dtype,
        tiles[-1].dtype,
        rows,
        cols,
        all(_lines(tile, tile.shape)[1] == cols for tile in tiles),
        (tiles[0].memory.space, tiles[-1].memory.space),
        is_precise=getattr(o, "precision", None) is Precision.HIGH_PRECISION,
        absent=tuple(name for name, tile in given if tile is None),
    )


def _transfer(op: Instruction, o: Operands) -> CostInputs:
    dst, src = o.dst, getattr(o, "src", o.dst)  # a fill costs what a copy within its memory does
    route = _space(src), _space(dst)
    if isinstance(dst, TileRef) and isinstance(src, TileRef):
        moved = src if op.operands[0].role == "inout" else dst
        rows, cols = _lines(moved, moved.valid)
        is_dense = _lines(dst, dst.shape)[1] == cols == _lines(src, src.shape)[1]
        return CostInputs(op, src.dtype, dst.dtype, rows, cols, is_dense, route)
    tile, window = (dst, src) if isinstance(dst, TileRef) else (src, dst)
    rows, cols = tile.stored(tile.valid)
    use = CostInputs(op, window.dtype, window.dtype, rows, cols, route=route)
    if coalesce := getattr(o, "coalesce", None):
        use = use._replace(is_strided=True)
        return use if coalesce is Coalesce.ROW else use._replace(rows=use.rows * use.cols, cols=1)
    if window.memory.space == QUEUE or not window.shape:
        return use
    axes = [axis for axis in zip(window.shape, window.strides, strict=True) if axis[0] != 1] or [(1, 0)]
    count, cols = prod(window.shape), next((size for size, stride in axes if stride == window.dtype.size), 1)
    span = sum((size - 1) * stride for size, stride in axes) + window.dtype.size
    is_plain = not tile.image and (len(window.shape) <= 2 or is_matrix(window, tile))
    return use._replace(
        rows=count // max(cols, 1),
        cols=cols,
        depth=prod(window.shape[:-2]) if is_plain else 1,
        is_strided=span > count * window.dtype.size,
        is_cut=is_plain and bool(tile.block),
    )


def _space(place: TileRef | Window) -> str:
    return GLOBAL if place.memory.space == QUEUE else place.memory.space
