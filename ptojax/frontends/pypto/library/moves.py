"""Moves between tiles, which may belong to another core of the block."""

from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import AccToVecMode, expect
from ptojax.frontends.pypto.library.fixpipe import draining
from ptojax.frontends.pypto.memory import PlacedTile, pair
from ptojax.isa.regions import Pair, round_up

_SPLIT_COLUMNS = 32
"""The columns that are split between the vector cores are first rounded up to a multiple of this."""


def move(
    core: Core,
    dst_tile: Any,
    src_tile: Any,
    offset: Any = None,
    *,
    acc_to_vec_mode: Any = None,
    relu_pre_mode: Any = None,
    scale: Any = None,
) -> None:
    dst, src = expect("dst_tile", dst_tile, PlacedTile), expect("src_tile", src_tile, PlacedTile)
    origin = None if offset is None else pair("offset", offset)
    name, options = draining("TEXTRACT", src, dst.dtype, scale, relu_pre_mode)
    if (src.space, dst.space) == ("acc", "vec"):
        mode = expect("acc_to_vec_mode", acc_to_vec_mode or AccToVecMode.SingleModeVec0, AccToVecMode)
        return _drain(core, dst, src, origin, mode, name, options)
    if acc_to_vec_mode is not None:
        raise PtoError(f"acc_to_vec_mode is for a move from acc to vec memory, not from {src.space} to {dst.space}")
    if src.space == "acc":
        raise PtoError(f"pl.move takes an accumulator only to vec memory, not to {dst.space}")
    stored = _seen_as_stored(dst, src)
    is_larger = stored.shape != src.shape and stored.shape[0] >= src.shape[0] and stored.shape[1] >= src.shape[1]
    if (origin and is_larger) or (stored is not dst and stored.shape == src.shape):
        return insert(core, dst, src, origin or (0, 0))
    if origin:
        return core.call("TEXTRACT", dst, src, *origin)
    if dst.shape != src.shape:
        raise PtoError(f"dst_tile is {dims(dst.shape)} but src_tile is {dims(src.shape)}; for a part, give an offset")
    return core.call("TMOV", dst, src)


def insert(core: Core, dst_tile: Any, src_tile: Any, offset: Any) -> None:
    dst, src = expect("dst_tile", dst_tile, PlacedTile), expect("src_tile", src_tile, PlacedTile)
    core.call("TINSERT", _seen_as_stored(dst, src), src, *pair("offset", offset))


def _seen_as_stored(dst: PlacedTile, src: PlacedTile) -> PlacedTile:
    """From vec to mat memory fractals are copied as they are, so that NZ into ZN transposes."""
    is_mirrored = (src.space, dst.space) == ("vec", "mat") and {src.ref.layout, dst.ref.layout} == {"nz", "zn"}
    return dst.transposed() if is_mirrored else dst


def _drain(
    core: Core, dst: PlacedTile, src: PlacedTile, origin: Pair | None, mode: AccToVecMode, name: str, options: Any
) -> None:
    """The valid region of the accumulator goes to one vector core, or half of it to each."""
    (rows, columns), (top, left) = dst.ref.valid if origin else src.ref.valid, origin or (0, 0)
    if mode is AccToVecMode.DualModeSplitM or mode is AccToVecMode.DualModeSplitN:
        if "fp" in options or origin:
            raise PtoError("a move that splits between the vector cores takes neither an offset nor a tile of scales")
        if mode is AccToVecMode.DualModeSplitM:
            src.set_valid((round_up(rows, 2), columns))
            rows = src.ref.valid[0] // 2
            parts = {0: (0, 0), 1: (rows, 0)}
        else:
            src.set_valid((rows, round_up(columns, _SPLIT_COLUMNS)))
            columns = src.ref.valid[1] // 2
            parts = {0: (0, 0), 1: (0, columns)}
    else:
        parts = {int(mode is AccToVecMode.SingleModeVec1): (top, left)}
    if rows > dst.shape[0] or columns > dst.shape[1]:
        raise PtoError(f"{dims((rows, columns))} of the accumulator go to dst_tile, which is only {dims(dst.shape)}")
    for sub_block, (row, column) in parts.items():
        if core.core_id.kind == "cube" or not sub_block:  # with no vector section, nothing could read the second
            part = dst.on_vector_core(sub_block) if core.core_id.kind == "cube" else dst
            core.call(name, part.view(valid=(rows, columns)), src, index_row=row, index_col=column, **options)


FUNCTIONS = {"move": move, "insert": insert}
