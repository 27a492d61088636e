"""The modes of TMOV, TEXTRACT and TINSERT, which make one move into several or widen it."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any

from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError, dims
from ptojax.isa.forms import read_attribute
from ptojax.isa.regions import Pair, round_up
from ptojax.isa.roles import attribute
from ptojax.numerics.host import as_integer
from ptojax.targets import FRACTAL_ROWS

MOVES = frozenset(f"{stem}{suffix}" for stem in ("TMOV", "TEXTRACT", "TINSERT") for suffix in ("", "_FP"))
_SPLIT_COLUMNS = 32
"""The columns that are split between the vector cores are first rounded up to a multiple of this."""


class MoveMode(StrEnum):
    """The vendor's `AccToVecMode`, in its order, and then its `TInsertMode`."""

    VEC0 = "single_mode_vec0"
    VEC1 = "single_mode_vec1"
    SPLIT_M = "dual_mode_split_m"
    SPLIT_N = "dual_mode_split_n"
    SPLIT2 = "split2"
    SPLIT4 = "split4"


def is_to_packed(given: Mapping[str, Any]) -> bool:
    """A packed tile has less than its declared shape, so a move of a whole tile into it takes only a corner."""
    dst, src = given["dst"], given["src"]
    return isinstance(dst, TileHandle) and dst.is_packed and dst.shape == getattr(src, "shape", None)


def in_mode(name: str, given: Mapping[str, Any], stated: Any) -> list[Mapping[str, Any]]:
    """The arguments, by operand name, of each plain move that a move in this mode amounts to."""
    mode = read_attribute(attribute("mode", MoveMode), stated, name)
    dst, src = given.get("dst"), given["src"]
    is_tiles = isinstance(dst, TileHandle) and isinstance(src, TileHandle)
    route = (src.space, given["dst"].space) if is_tiles else None
    if mode in (MoveMode.SPLIT2, MoveMode.SPLIT4):
        if name != "TINSERT" or route != ("vec", "mat") or src.ref.layout != "nz":
            raise PtoError(f"{name}: mode {mode} is for TINSERT from an nz tile in vec memory to mat memory")
        rows, columns = src.ref.valid
        return [{**given, "src": src.view(valid=(min(round_up(rows, FRACTAL_ROWS), src.ref.shape[0]), columns))}]
    if route != ("acc", "vec"):
        raise PtoError(f"{name}: mode {mode} is for a move from acc to vec memory")
    if mode in (MoveMode.SPLIT_M, MoveMode.SPLIT_N):
        is_scaled = "fp" in given or given.get("pre_quant") is not None
        if is_scaled or given["dst"].ref.dtype is not src.ref.dtype or given["dst"].ref.layout == "col_major":
            raise PtoError(f"{name}: mode {mode} neither scales nor converts, and dst must not be col_major")
    return list(to_vector_cores(name, given, mode))


def to_vector_cores(name: str, given: Mapping[str, Any], mode: MoveMode) -> Iterator[Mapping[str, Any]]:
    """An accumulator goes to the same place in one vector core, or half of it to each."""
    dst = given["dst"]
    parts = {int(mode is MoveMode.VEC1): given}
    if mode in (MoveMode.SPLIT_M, MoveMode.SPLIT_N):
        parts = {sub_block: _half(name, given, mode, sub_block) for sub_block in (0, 1)}
    for sub_block, part in parts.items():
        if dst.builder.core_id.kind == "cube":
            yield {**part, "dst": part["dst"].on_vector_core(sub_block)}
        elif not sub_block:  # with no vector cores, nothing could read the second part
            yield part


def evened(valid: Pair, mode: MoveMode) -> Pair:
    """The least that covers `valid` and can be split in this mode."""
    rows, columns = valid
    return (round_up(rows, 2), columns) if mode is MoveMode.SPLIT_M else (rows, round_up(columns, _SPLIT_COLUMNS))


def _half(name: str, given: Mapping[str, Any], mode: MoveMode, sub_block: int) -> Mapping[str, Any]:
    dst, src, is_extract = given["dst"], given["src"], name.startswith("TEXTRACT")
    rows, columns = src.ref.valid
    if dst.ref.block and not is_extract:
        rows, columns = src.ref.shape[0], round_up(columns, FRACTAL_ROWS)
    rows, columns = evened((rows, columns), mode)
    if mode is MoveMode.SPLIT_M:
        rows, top, left = rows // 2, sub_block * rows // 2, 0
    else:
        columns, top, left = columns // 2, 0, sub_block * columns // 2
    if is_extract:
        top += as_integer("index_row", given.get("index_row", 0))
        left += as_integer("index_col", given.get("index_col", 0))
    sizes = max(min(rows, src.shape[0] - top), 0), max(min(columns, src.shape[1] - left), 0)
    if not dst.ref.holds(sizes):
        raise PtoError(f"{dims(sizes)} of the accumulator go to each dst, which is only {dims(dst.shape)}")
    if is_extract:
        return {**given, "dst": dst.view(valid=sizes), "index_row": top, "index_col": left}
    part = src.part((top, left), sizes)
    return {**given, "src": part, "dst": dst if name.startswith("TINSERT") else dst.view(valid=sizes)}
