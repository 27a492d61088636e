"""Moves between tiles, which may belong to another core of the block."""

from typing import Any

from ptojax.builder.moves import MoveMode, evened, to_vector_cores
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import AccToVecMode, expect
from ptojax.frontends.pypto.library.fixpipe import draining, is_phased
from ptojax.frontends.pypto.memory import PlacedTile, pair
from ptojax.isa.regions import Pair

_MODES = dict(zip(AccToVecMode, MoveMode, strict=False))


def move(
    core: Core,
    dst_tile: Any,
    src_tile: Any,
    offset: Any = None,
    *,
    acc_to_vec_mode: Any = None,
    relu_pre_mode: Any = None,
    scale: Any = None,
    phase: Any = None,
) -> None:
    dst, src = expect("dst_tile", dst_tile, PlacedTile), expect("src_tile", src_tile, PlacedTile)
    origin = None if offset is None else pair("offset", offset)
    leaving = {"relu_pre_mode": relu_pre_mode, "scale": scale, "phase": phase}
    name, options = _leaving("TMOV" if origin is None else "TEXTRACT", dst, src, **leaving)
    if (src.space, dst.space) == ("acc", "vec"):
        mode = expect("acc_to_vec_mode", acc_to_vec_mode or AccToVecMode.SingleModeVec0, AccToVecMode)
        return _drain(core, dst, src, origin, mode, name, options)
    if acc_to_vec_mode is not None:
        raise PtoError(f"acc_to_vec_mode is for a move from acc to vec memory, not from {src.space} to {dst.space}")
    if src.ref.image:
        return core.call("TEXTRACT", dst, src, *pair("offset", offset))
    stored = _seen_as_stored(dst, src)
    is_larger = stored.shape != src.shape and stored.shape[0] >= src.shape[0] and stored.shape[1] >= src.shape[1]
    if (origin and is_larger) or (stored is not dst and stored.shape == src.shape):
        return insert(core, dst, src, origin or (0, 0), **leaving)
    if origin:
        return core.call(name, dst, src, **_corner(origin), **options)
    if dst.shape != src.shape and src.space != "acc":
        raise PtoError(f"dst_tile is {dims(dst.shape)} but src_tile is {dims(src.shape)}; for a part, give an offset")
    return core.call(name, dst, src, **options)


def insert(
    core: Core,
    dst_tile: Any,
    src_tile: Any,
    offset: Any,
    *,
    relu_pre_mode: Any = None,
    scale: Any = None,
    phase: Any = None,
) -> None:
    dst, src = expect("dst_tile", dst_tile, PlacedTile), expect("src_tile", src_tile, PlacedTile)
    name, options = _leaving("TINSERT", dst, src, relu_pre_mode, scale, phase)
    core.call(name, _seen_as_stored(dst, src), src, **_corner(pair("offset", offset)), **options)


def _leaving(
    name: str, dst: PlacedTile, src: PlacedTile, relu_pre_mode: Any, scale: Any, phase: Any
) -> tuple[str, dict[str, Any]]:
    """The intrinsic and its options, of which only an accumulator takes any."""
    if (is_in_phase := is_phased(phase)) and src.space != "acc":
        raise PtoError(f"phase needs a tile in Acc memory, not in {src.space}")
    name, options = draining(name, src, dst.dtype, scale, relu_pre_mode)
    return name, options | {"is_in_phase": is_in_phase}


def _corner(origin: Pair | None) -> dict[str, Any]:
    return dict(zip(("index_row", "index_col"), origin or (), strict=False))


def _seen_as_stored(dst: PlacedTile, src: PlacedTile) -> PlacedTile:
    """From vec to mat memory fractals are copied as they are, so that NZ into ZN transposes."""
    is_mirrored = (src.space, dst.space) == ("vec", "mat") and {src.ref.layout, dst.ref.layout} == {"nz", "zn"}
    return dst.transposed() if is_mirrored else dst


def _drain(
    core: Core, dst: PlacedTile, src: PlacedTile, origin: Pair | None, mode: AccToVecMode, name: str, options: Any
) -> None:
    """The valid region of the accumulator goes to one vector core, or half of it to each."""
    shared, corner = _MODES[mode], _corner(origin)
    if shared in (MoveMode.SPLIT_M, MoveMode.SPLIT_N):
        if "fp" in options:
            raise PtoError("a move that splits between the vector cores takes no tile of scales")
        src.set_valid(evened(src.ref.valid, shared))
    elif not origin:
        if not dst.ref.holds(src.ref.valid):
            raise PtoError(f"{dims(src.ref.valid)} of the accumulator go to dst_tile, which is only {dims(dst.shape)}")
        dst = dst.view(valid=src.ref.valid)
    for part in to_vector_cores(name, {"dst": dst, "src": src, **corner}, shared):
        core.call(name, part["dst"], part["src"], **{key: part[key] for key in corner}, **options)


FUNCTIONS = {"move": move, "insert": insert}
