"""Pointing tiles at bytes. Nothing moves."""

from functools import partial
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, Rule, rule, types
from ptojax.isa.regions import Memory
from ptojax.isa.roles import ANYWHERE, attribute, result, source
from ptojax.isa.sizes import WHOLE_TILE
from ptojax.isa.tile.limits.tiles import whole_columns
from ptojax.numerics.bits import Value, rearrange, reinterpret
from ptojax.numerics.convert import unpack_nibbles
from ptojax.numerics.dtypes import DType
from ptojax.targets import Target

_pointing = partial(Instruction, pipe=Pipe.S, cost_class="none")
SCALE_ADDRESS_SHIFT = 4


def _aligned(name: str) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        tile = getattr(o, name)
        if tile.start % (step := max(target.tile_alignment, tile.dtype.size)):
            return f"{name} would start at byte {tile.start}, which is not a multiple of {step}"
        return None

    text = f"{name} starts at a multiple of 32 bytes; on cpu_sim, of an element."
    return Rule("address", "alignment", text, broken, source="common/tassign_check.hpp")


TASSIGN = _pointing(
    name="TASSIGN",
    summary="Place a tile at a byte address of its location. Tiles at one address share their bytes.",
    operands=(result("tile", None, None, **ANYWHERE), attribute("address", "integer")),
    binds=lambda o: o.tile._replace(memory=Memory(*o.tile.memory[:2]), start=o.address, parent_end=None),
    rules=(_aligned("tile"), whole_columns("tile", is_placed=True)),
    example={"address": 1024},
)


def _pointed(tile: TileRef, parent: TileRef, offset: int) -> TileRef:
    """In another location, which the rules refuse, it stays where it was."""
    if tile.memory.space != parent.memory.space:
        return tile
    end = parent.parent_end or parent.start + parent.size
    return tile._replace(memory=parent.memory, start=parent.start + offset, parent_end=end)


@rule("same-location", source="a2a3/TSubView.hpp a2a3/TReshape.hpp")
def _same_location(o: Operands, target: Target) -> str | None:
    """dst and src are in one memory."""
    here, there = o.dst.memory.space, o.src.memory.space
    return None if here == there else f"dst is in {here} memory but src in {there}"


@rule("origin", kind="out-of-bounds", basis=Basis.CHOICE, on_arrays=True)
def _origin_inside(o: Operands, target: Target) -> str | None:
    """The first element of dst is one of src."""
    if 0 <= o.index_row < o.src.shape[0] and 0 <= o.index_col < o.src.shape[1]:
        return None
    return f"row {o.index_row}, col {o.index_col} is outside src, which is {dims(o.src.shape)}"


@rule("pitch", severity="warning", source="a2a3/TSubView.hpp")
def _same_pitch(o: Operands, target: Target) -> str | None:
    """dst steps from row to row as src does. It keeps its own shape, so otherwise it is no rectangle of src."""
    if o.dst.region().axes == o.src.region().axes or o.dst.stored(o.dst.valid)[0] <= 1:
        return None
    return (
        f"dst steps {o.dst.pitch} bytes a row and src {o.src.pitch}, so dst is no rectangle of src;"
        " give dst the shape of src and a smaller valid region"
    )


def unchanged(src: Value) -> Value:
    return src


def rectangle(src: Value, *, index_row: int, index_col: int, shape: Any) -> Value:
    if index_row + shape[0] > src.shape[0] or index_col + shape[1] > src.shape[1]:
        raise PtoError(f"{dims(shape)} from row {index_row}, col {index_col} does not fit in {dims(src.shape)}")
    return rearrange(lambda x: x[index_row : index_row + shape[0], index_col : index_col + shape[1]], src)


TSUBVIEW = _pointing(
    name="TSUBVIEW",
    summary="Point dst at an element of src. dst keeps its own shape and valid region.",
    operands=(
        result("dst", None, **ANYWHERE),
        source("src", None, **ANYWHERE),
        attribute("index_row", "integer"),
        attribute("index_col", "integer"),
    ),
    meaning=rectangle,
    binds=lambda o: _pointed(o.dst, o.src, o.src.offset_of(o.index_row, o.index_col)),
    rules=(_same_location, _origin_inside, _aligned("dst"), _same_pitch),
    example={"index_row": 2, "index_col": 32, "dst": {"valid": (5, 20)}},
)


@rule("same-bytes", on_arrays=True, source="a2a3/TReshape.hpp")
def _same_bytes(o: Operands, target: Target) -> str | None:
    """dst and src have equally many bytes."""
    return None if o.dst.size == o.src.size else f"dst has {o.dst.size} bytes but src {o.src.size}"


@rule("same-kind", source="a2a3/TReshape.hpp")
def _both_fractal(o: Operands, target: Target) -> str | None:
    """Both layouts are fractal, or neither."""
    if bool(o.dst.block) == bool(o.src.block):
        return None
    return f"dst is {o.dst.layout} and src {o.src.layout}; both must be fractal, or neither"


def _reshaped(src: Value, *, shape: Any, dtype: DType) -> Value:
    flat: Any = reinterpret(rearrange(lambda x: x.reshape(-1), src), dtype)
    if dtype.bits == 4:
        return unpack_nibbles(flat.reshape(shape[0], -1))
    return rearrange(lambda x: x.reshape(shape), flat)


TRESHAPE = _pointing(
    name="TRESHAPE",
    summary="Point dst at the bytes of src, to see them under another shape, layout or type.",
    operands=(result("dst", WHOLE_TILE, **ANYWHERE), source("src", WHOLE_TILE, "S", **ANYWHERE)),
    meaning=_reshaped,
    result_type=lambda known: known["S"],
    gradient=lambda o: "passes" if o.dst.dtype is o.src.dtype else "refused",
    binds=lambda o: _pointed(o.dst, o.src, 0)._replace(parent_end=o.src.parent_end),
    rules=(_same_location, _same_bytes, _both_fractal),
    notes=(Note(Basis.SOURCE, "Later writes to either tile show in the other."),),
    example={"dst": {"shape": (8, 128)}, "src": {"shape": (16, 64)}},
)


def _beside(o: Operands) -> Any:
    if o.src.memory.is_private:
        return o.dst
    return o.dst._replace(memory=Memory(*o.dst.memory[:2]), start=o.src.start >> SCALE_ADDRESS_SHIFT, parent_end=None)


TGET_SCALE_ADDR = _pointing(
    name="TGET_SCALE_ADDR",
    summary="Place the scales dst where an MX product looks for those of src: at a sixteenth of its address.",
    operands=(
        result("dst", None, None, spaces=("scale_left", "scale_right"), layouts=()),
        source("src", None, spaces=("left", "right"), layouts=()),
    ),
    binds=_beside,
    types=types(a5="all"),
    notes=(Note(Basis.CHOICE, "While src is unplaced, dst keeps bytes of its own."),),
)

FAMILY = (TASSIGN, TSUBVIEW, TRESHAPE, TGET_SCALE_ADDR)
